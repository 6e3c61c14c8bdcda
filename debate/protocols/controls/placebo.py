"""Tests whether it matters what peers say, or whether more text and a second look do as much.

This arm has the method's protocol, parameters and verdict. Each turn that is read is replaced by a turn of similar
length that the method took on another task of the run.
"""

import bisect
import pickle
import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from arc import InputError
from arc.task import digest
from arc.views import ORIGINAL
from debate.agents.peer_view import with_stored_text
from debate.agents.turn import TurnRunner
from debate.protocols.arm import Arm
from debate.protocols.control import Control, Slot, TryOut
from debate.store.records import Answer, ArmRecord, Case, Turn, TurnId

# A replacement is drawn by the seed from this many turns that are nearest in length.
NEAREST = 5


class Donor(NamedTuple):
    """A turn that can stand in for others. Donors sort by length, and then in an order that no timing can change."""

    length: int
    slot: Slot
    id: TurnId
    packed: bytes

    @property
    def turn(self) -> Turn:
        return pickle.loads(zlib.decompress(self.packed))  # type: ignore[no-any-return]


class Placebo(Control):
    ARM = "placebo"
    TITLE = "reading a placebo"
    WAITS = True

    def __post_init__(self) -> None:
        if len(self.run.tasks) < 2:
            raise InputError("--control placebo takes its texts from the run's other tasks, so it needs at least two")
        self.donors: dict[str, list[Donor]] = {"prose": [], "reply": [], "answer": []}
        """The method's turns, by the part that a reader can be shown, and measured by that part."""
        self.read_as_answers: set[TurnId] = set()
        """The places of the turns that some reader is shown without their reasoning."""

    def observe(self, slot: Slot, case: Case, runner: TurnRunner) -> None:
        for turn in case.debate.turns:
            spoken = turn if turn.text else with_stored_text(turn, runner.store, runner.prompts)
            packed = zlib.compress(pickle.dumps(spoken), 1)  # there may be tens of thousands
            for part in ("prose",) if turn.is_prose else ("reply", "answer"):
                self.donors[part].append(Donor(length_of(spoken, part, runner), slot, turn.id, packed))
            self.read_as_answers.update(turn.reads if turn.show == "answers" else ())

    def forget(self, task: str) -> None:
        self.donors = {kind: [each for each in held if each.slot.task != task] for kind, held in self.donors.items()}

    async def prepare(self, try_out: TryOut) -> None:
        for donors in self.donors.values():
            donors.sort()

    def arms(self, slot: Slot) -> list[Arm]:
        return [replace(self.method, name=self.ARM, stand_in=partial(self.borrowed, slot.task))]

    def arms_as_stored(self, stored: Mapping[str, ArmRecord]) -> list[Arm]:
        async def as_borrowed_then(turn: Turn, seat: int, runner: TurnRunner) -> Turn | None:
            borrowed = stored[self.ARM].by_id.get(TurnId(turn.round, seat))
            return borrowed and with_stored_text(borrowed, runner.store, runner.prompts)

        return [replace(self.method, name=self.ARM, stand_in=as_borrowed_then)]

    async def borrowed(self, task: str, turn: Turn, seat: int, runner: TurnRunner) -> Turn | None:
        """Returns a turn from another task to be read in place of `turn`, of the same kind if there is one.

        A borrowed program is run on this puzzle, so that any feedback is about this puzzle.
        """
        donor = self.donor_for(turn, "prose" if turn.is_prose else "reply", task, runner)
        donor = donor or self.donor_for(turn, "reply" if turn.is_prose else "prose", task, runner)
        if not donor:  # the first look of a small sequential run can have one task
            return None
        theirs, answer = donor.turn, donor.turn.answer
        if turn.id in self.read_as_answers and not turn.is_prose:
            answer = (self.donor_for(turn, "answer", task, runner) or donor).turn.answer
        borrowed = Turn(
            round=turn.round,
            seat=seat,
            model=theirs.model,
            is_prose=theirs.is_prose,
            view=ORIGINAL,
            calls=theirs.calls[:1],
            read_by=theirs.read_by,
            answer=await on_this_puzzle(answer, runner),
            borrowed_from=donor.slot.task,
        )
        # The text is made from the stored reply, so that a replay gets the same. Only a dry run's are not stored.
        is_stored = not borrowed.calls or runner.store.reply(borrowed.calls[0].key)
        if is_stored:
            return with_stored_text(borrowed, runner.store, runner.prompts)
        return borrowed.model_copy(update={"text": theirs.text})

    def donor_for(self, turn: Turn, part: str, task: str, runner: TurnRunner) -> Donor | None:
        nearest = nearest_to(length_of(turn, part, runner), self.donors[part], task)
        return nearest[int(digest(runner.seed, runner.puzzle.hash, turn.id), 16) % len(nearest)] if nearest else None


def length_of(turn: Turn, part: str, runner: TurnRunner) -> int:
    """Returns how many characters a reader is shown of the turn, or of its answer alone."""
    return len(runner.prompts.peer(turn, prose=part != "answer" and runner.settings.share == "reply"))


def nearest_to(length: int, donors: list[Donor], task: str) -> list[Donor]:
    """Returns the other tasks' donors that are nearest in length, leaving out any much further off than the nearest."""
    middle = bisect.bisect_left(donors, length, key=lambda donor: donor.length)
    found: list[Donor] = []
    for positions in (range(middle - 1, -1, -1), range(middle, len(donors))):
        others = (donors[position] for position in positions if donors[position].slot.task != task)
        found += [donor for _, donor in zip(range(NEAREST), others, strict=False)]
    found.sort(key=lambda donor: abs(donor.length - length))
    return [
        each for each in found[:NEAREST] if abs(each.length - length) <= abs(found[0].length - length) + length / 10
    ]


async def on_this_puzzle(answer: Answer | None, runner: TurnRunner) -> Answer | None:
    """Returns another task's answer as an answer to this puzzle. A program is run again, and a grid stays as it is."""
    given = answer and (answer.program or answer.grids[0])
    return await runner.answer_from(given) if given else None
