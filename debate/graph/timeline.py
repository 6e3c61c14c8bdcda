"""Describes one arm of a case in the order in which things happened. The terminal and the report share its words."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from arc import Grid
from debate.analysis.labels import arm_title
from debate.analysis.transcript import Transcript
from debate.protocols.control import control_of
from debate.settings.experiment import JUDGED
from debate.store.records import DEBATE, Ruling, Turn, TurnId
from debate.verdicts.candidates import Candidate, candidates_of, contending
from debate.verdicts.judges import Brief, in_order

SIGHTS = {"puzzle": "", "test": "sees only the test input", "nothing": "sees nothing of the puzzle"}
OTHER_PUZZLE = "works on a puzzle of its own"
SHOWN = {
    "usual": "",
    "answers": "It was shown their answers without the reasoning.",
    "results": "It was also shown how their programs did on the examples.",
}


class Hearing(NamedTuple):
    """One ruling of a judge, with the candidates in the order in which they were numbered for it."""

    ruling: Ruling
    candidates: list[Candidate]

    def number_of(self, grid: Grid | None) -> int | None:
        return next((number for number, each in enumerate(self.candidates, 1) if each.grid == grid), None)

    @property
    def outcome(self) -> str:
        """Says what the judge did, as in "chose candidate 2, then candidate 1"."""
        ruling = self.ruling
        if ruling.failed:
            return "is still to be answered"
        if not ruling.calls:
            return "could not be asked, because the candidates did not fit its window"
        if not ruling.order:
            return "gave a reply that could not be read"
        numbers = list(map(self.number_of, ruling.order))
        return "made a choice" if None in numbers else "chose " + ", then ".join(f"candidate {n}" for n in numbers)


class Timeline:
    """Puts the turns of one arm in order, and names who took them, what they read and how it all ended."""

    def __init__(self, case: Transcript, arm: str = DEBATE) -> None:
        self.case, self.arm, self.record = case, arm, case.arms[arm]
        self.verdict = self.record.verdict or case.settings.verdict
        self.has_verdict = self.record.complete and control_of(arm).IS_SCORED

    @property
    def title(self) -> str:
        """The arm's name as tables give it, such as "each agent alone"."""
        return arm_title(self.arm, self.case.run.settings.model_dump())

    @cached_property
    def waves(self) -> list[list[Turn]]:
        """The turns, grouped into the waves in which they were asked for, earliest first."""
        turns = sorted(self.record.turns, key=lambda turn: (turn.wave, turn.id))
        return [list(wave) for _, wave in groupby(turns, lambda turn: turn.wave)]

    @cached_property
    def helper_names(self) -> dict[int, str]:
        """Each helper's name by its seat. Helpers that share a name are numbered."""
        seats = defaultdict(set)
        for turn in self.record.turns:
            if turn.helper:
                seats[turn.helper].add(turn.seat)
        return {
            seat: f"{name} #{number}" if len(theirs) > 1 else name
            for name, theirs in seats.items()
            for number, seat in enumerate(sorted(theirs), 1)
        }

    def speaker(self, turn: Turn) -> str:
        """Names who took a turn, as in "agent 2" or "critic #1"."""
        if turn.seat < 0:
            return f"a turn from task {turn.borrowed_from}" if turn.borrowed_from else "a planted turn"
        return self.helper_names.get(turn.seat, f"agent {turn.seat + 1}")

    def name(self, turn: Turn) -> str:
        """Names a turn, as in "agent 2 in round 1"."""
        return self.speaker(turn) if turn.seat < 0 else f"{self.speaker(turn)} in round {turn.round}"

    def names(self, turns: Iterable[Turn]) -> str:
        return ", ".join(map(self.name, turns))

    def about(self, turn: Turn) -> str:
        """Describes the agent: its model, role and view, whether it is a helper, and what is hidden from it."""
        parts = [self.case.describe(turn), "a helper" if turn.helper else "", self.sight(turn)]
        return ", ".join(filter(None, parts))

    def sight(self, turn: Turn) -> str:
        """Says what is hidden from the agent, if anything."""
        return ", ".join(filter(None, [self.other_puzzles.get(turn.other_puzzle, OTHER_PUZZLE), SIGHTS[turn.sees]]))

    @cached_property
    def other_puzzles(self) -> dict[str | None, str]:
        """Describes the puzzles that a helper is often given, by their hashes."""
        puzzle = self.case.puzzle
        held_out = {puzzle.holding_out(index).hash: index + 1 for index in range(len(puzzle.train))}
        return {None: ""} | {hash: f"is tested on example {number}" for hash, number in held_out.items()}

    def reads(self, turn: Turn) -> list[str]:
        """Names each turn that this one was shown, with the label under which it stood."""
        names = [self.name(self.record.by_id[id]) for id in turn.reads]
        return [f'{name} as "{label}"' for name, label in zip(names, turn.labels, strict=False)] or names

    def shown(self, turn: Turn) -> str:
        """Says what a turn was shown of the turns that it read, if the protocol chose that."""
        return SHOWN[turn.show] if turn.reads else ""

    def is_returned(self, turn: TurnId) -> bool:
        return turn in (self.record.returned or ())

    def ending(self) -> list[str]:
        """Returns a sentence on why the protocol ended and one on what it returned, where those are known."""
        record, returned = self.record, self.record.returned_turns
        if not record.complete:
            return ["It is incomplete, because a call is still to be answered."]
        sentences = []
        if record.ended:
            sentences.append(f"It ended because {record.ended.rstrip('.')}.")
        elif record.agreement:
            sentences.append("It took all its turns, and did not stop early.")
        elif record.last_round < record.planned_rounds:
            sentences.append(f"It ended after round {record.last_round} of {record.planned_rounds}.")
        if returned == []:
            sentences.append("The protocol returned no turn, so it has no answer.")
        elif returned and record.in_order:
            sentences.append(
                f"The protocol's attempts are the answers of {' and then '.join(map(self.name, returned))}."
            )
        elif returned and len(returned) == 1:
            sentences.append(f"The protocol returned the answer of {self.names(returned)}.")
        elif returned:
            sentences.append(f"The protocol returned {len(returned)} turns for the verdict to rank.")
        return sentences

    def backers(self, grid: Grid, test: int) -> list[Turn]:
        """Returns the turns that gave a grid, among those whose answers count."""
        record = self.record
        counted = record.returned_turns
        if counted is None:
            counted = [turn for turn in record.turns if turn.read_by and not turn.helper]
        return [turn for turn in counted if turn.grid(test) == grid]

    def candidates(self, test: int) -> list[Candidate]:
        """Returns the candidates that a judge chose from."""
        turns = contending(self.record, self.record.turns, self.case.run.pool)
        return candidates_of(turns, test, self.case.seed, self.case.puzzle)

    def hearings(self, test: int) -> list[Hearing]:
        """Returns the judge's rulings on a test input, each with the candidates as they were numbered for it."""
        rulings = [ruling for ruling in self.record.judgements if ruling.test == test]
        briefs = [Brief(candidate, "", "", "") for candidate in self.candidates(test)] if rulings else []
        return [
            Hearing(ruling, [brief.candidate for brief in in_order(briefs, number)] if briefs else [])
            for number, ruling in enumerate(rulings)
        ]

    def tie(self, test: int) -> str:
        """Returns a sentence on the tie for the first attempt at a test input, or "" if there was no tie."""
        tied = len(self.case.ranker(self.arm).decide(test).leaders)
        return f"{tied} grids were tied for first place, so attempt 1 was drawn by lot." if tied > 1 else ""

    def judges_part(self, test: int) -> str:
        """Says what part the judge had in the first attempt, which it often did not choose.

        Returns "" if the arm has no judge.
        """
        if self.verdict not in JUDGED or not self.has_verdict:
            return ""
        rulings, attempts = [each.ruling for each in self.hearings(test)], self.case.ranked(test, self.arm)
        if not attempts:
            return "The judge was not asked, because no turn gave a grid."
        if self.record.in_order:
            return "The judge was not asked, because the protocol chose the attempts."
        if not rulings:
            earlier = " Attempt 2 is an earlier answer, which the judge is not shown." if len(attempts) > 1 else ""
            return f"The judge was not asked, because the final answers do not differ.{earlier}"
        backing = sum(ruling.choice == attempts[0] for ruling in rulings)
        if not any(ruling.choice for ruling in rulings):
            return "The judge chose nothing, so the vote decided."
        if not backing:
            return "Attempt 1 is not the judge's first choice."
        return f"{backing} of {len(rulings)} rulings chose attempt 1." if rulings[1:] else "The judge chose attempt 1."
