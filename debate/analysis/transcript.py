"""Gives access to a stored case: its task, its texts, its verdicts and the attempts that it came to."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from arc import Grid, Puzzle, Task
from arc.disguise import Disguised
from arc.views import ORIGINAL
from debate.analysis.rescoring import AS_STORED, Scoring
from debate.models.chat import Reply, Request
from debate.store.records import DEBATE, ArmRecord, Case, Receipt, Turn, Vote, holds_samples
from debate.store.run import Run
from debate.store.store import Store
from debate.verdicts.ranking import Ranker
from debate.verdicts.voting_rules import arm_of, offset_of

Votes = Mapping[str, Vote]
"""The voting rules to apply to a case's samples, by the name that each one's arm is to have."""
NO_VOTES: Votes = MappingProxyType({})


class Transcript:
    """One puzzle as it was put to the panel under one seed.

    It has the `task`, the `seed`, and in `tests` the positions of its test inputs among the task's. Wherever a method
    takes a `test`, that counts within `tests`. `arms` holds the method and its controls by name, and voting's samples
    under `samples:MODEL`. `complete` says whether every arm has ended.
    """

    def __init__(
        self, store: Store, run: Run, task: Task, case: Case, scoring: Scoring = AS_STORED, votes: Votes = NO_VOTES
    ) -> None:
        self.store, self.run, self.case = store, run, case
        self.scoring, self.settings = scoring, scoring.settings_of(run)
        self.task, self.tests, self.seed = task, case.tests, case.seed
        self.votes = votes
        self.arms = with_votes(case, votes)
        self.complete = case.complete
        self._replies: dict[str, Reply] = {}

    @property
    def debate(self) -> ArmRecord:
        """The record of the method, with its `turns` and a judge's `rulings`."""
        return self.arms[DEBATE]

    @property
    def shown_arms(self) -> list[str]:
        """The method and its controls, without the samples from which the votes are taken."""
        return [name for name in self.arms if not holds_samples(name)]

    @cached_property
    def puzzle(self) -> Puzzle:
        """The training pairs, with the test inputs of this transcript."""
        return self.task.puzzle.only(self.tests)

    @property
    def solutions(self) -> list[Grid] | None:
        """The solutions to those test inputs, if they are known."""
        return self.task.solutions and [self.task.solutions[index] for index in self.tests]

    def final_turns(self, arm: str = DEBATE) -> list[Turn]:
        """Returns each agent's last turn."""
        return self.arms[arm].final_turns

    def ranked(self, test: int = 0, arm: str = DEBATE, turns: Sequence[Turn] | None = None) -> list[Grid]:
        """Returns the verdict's grids, best first. With `turns`, which are the arm's first few, it ranks only those."""
        return self.ranker(arm).decide(test, turns).ranked

    def ranker(self, arm: str) -> Ranker:
        return Ranker(self.settings, self.run.pool, self.arms[arm], self.puzzle, self.seed)

    def adopted_from(self, turn: Turn, test: int = 0, arm: str = DEBATE) -> list[int]:
        """Returns the seats whose grid a turn took over, in place of the agent's own or as its first answer."""
        debate = self.arms[arm]
        grid, before = turn.grid(test) if turn.is_scored else None, debate.before(turn)
        if grid is None or (before and before.grid(test) == grid):
            return []
        read = [debate.by_id[id] for id in turn.reads if id.seat != turn.seat]
        return sorted({each.seat for each in read if each.is_scored and each.grid(test) == grid})

    def describe(self, turn: Turn) -> str:
        """Names the turn's model, with its role and view if it has any."""
        view, parts = turn.view, [turn.model]
        if turn.role:
            parts.append(f"as {turn.role}")
        if view != ORIGINAL:
            geometry = ["mirrored"] if view.mirrored else []
            geometry += [f"turned {90 * view.quarter_turns}° clockwise"] if view.quarter_turns else []
            parts.append(f"seeing it {', '.join([*geometry, 'with 0123456789 as '])}{''.join(map(str, view.colours))}")
        return ", ".join(parts)

    def request(self, call: Receipt) -> Request:
        """Returns exactly what was sent in one of a turn's `calls`."""
        return self.store.request(call.key)

    def reply(self, call: Receipt) -> Reply:
        """Returns what was received in one of a turn's `calls`. A stored turn's text is here."""
        if call.key not in self._replies:
            self._replies[call.key] = self.store.reply(call.key) or Reply()
        return self._replies[call.key]


def with_votes(case: Case, votes: Votes) -> dict[str, ArmRecord]:
    """Returns a case's arms, and after the method's those of the votes for which it has the samples."""
    if not votes:
        return case.arms
    samples = {arm.turns[0].model: arm.turns for name, arm in case.arms.items() if holds_samples(name) and arm.complete}
    held = {name: arm_of(vote, samples, offset_of(case)) for name, vote in votes.items()}
    return {DEBATE: case.debate} | {name: arm for name, arm in held.items() if arm} | case.arms


def opening_of(record: ArmRecord) -> list[Turn]:
    """Returns the turns up to the first round in which anyone was asked for an answer."""
    return record.until(next((turn.round for turn in record.turns if turn.is_scored), record.last_round))


def transcripts(
    store: Store, run: Run, task: Task, scoring: Scoring = AS_STORED, votes: Votes = NO_VOTES
) -> list[Transcript]:
    cases = [scoring.of_case(store, run, task, case) for case in store.cases(run, task.id)]
    return [Transcript(store, run, task, case, scoring, votes) for case in cases]


def all_transcripts(
    store: Store, run: Run, scoring: Scoring = AS_STORED, votes: Votes = NO_VOTES
) -> Iterator[Transcript]:
    for task in store.tasks(run):
        yield from transcripts(store, run, task, scoring, votes)


class Outcome(NamedTuple):
    """What a finished debate came to on one test input. `test` counts within the debate's own test inputs."""

    case: Transcript
    test: int
    attempts: list[Grid]
    """Up to two grids, with any disguise taken off."""
    backers: list[Turn]
    """The turns that counted for the first attempt, as they are stored."""

    @classmethod
    def of(cls, case: Transcript, test: int) -> "Outcome":
        attempts = case.ranked(test)[:2]
        backers = [turn for turn in case.ranker(DEBATE).contenders if turn.grid(test) in attempts[:1]]
        if isinstance(case.task, Disguised):
            attempts = list(map(case.task.view.inverse().grid, attempts))
        return cls(case, test, attempts, backers)

    @property
    def programs(self) -> list[Turn]:
        """The backers that gave a program."""
        return [turn for turn in self.backers if turn.answer and turn.answer.program]

    @property
    def passes_all(self) -> bool:
        return any(turn.answer and turn.answer.passes_all for turn in self.backers)

    @property
    def last_turns(self) -> list[Turn]:
        """The last answering turn of each agent and of each helper."""
        return list({turn.seat: turn for turn in self.case.debate.turns if turn.is_scored}.values())

    @property
    def agreeing(self) -> int:
        """How many of the last turns hold the first attempt."""
        first = self.case.ranked(self.test)[:1]
        return sum(turn.grid(self.test) in first for turn in self.last_turns)


def outcomes_of(store: Store, run: Run, task: Task) -> list[Outcome | None]:
    """Returns the first repeat's outcome for each test input. It is None if that is unfinished or was skipped."""
    cases = [] if task.id in run.skipped else transcripts(store, run, task)
    finished = [case for case in cases if case.seed == run.settings.seed and case.debate.complete]
    found = {index: Outcome.of(case, test) for case in finished for test, index in enumerate(case.tests)}
    return [found.get(index) for index in range(len(task.puzzle.tests))]
