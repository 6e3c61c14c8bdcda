"""Reads what a run came to on each test input of a task. Submissions and `solve` take their attempts from here."""

from typing import NamedTuple

from arc import Grid, Task
from arc.disguise import Disguised
from debate.analysis.transcript import Transcript, transcripts
from debate.store.records import DEBATE, Turn
from debate.store.run import Run
from debate.store.store import Store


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
