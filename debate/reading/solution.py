"""Defines the answer to a task as `debate.solve` returns it, in the frame of the original task."""

from dataclasses import dataclass

from arc import Grid
from debate.analysis.transcript import Outcome
from debate.reading.unmasking import unmasked
from debate.store.records import Turn
from debate.verdicts.voting_rules import Spend


class Unfinished(RuntimeError):
    """`debate.solve` has no answer yet, because its run stopped. The message says why. The same call goes on."""


@dataclass(frozen=True)
class Solution:
    """Holds a method's answer to one task. Nothing in it says whether that answer is right."""

    attempts: list[list[Grid]]
    """For each test input up to two different grids, best first. There are none if no agent gave a grid."""
    program: str | None
    """The best program that gives the first attempt at the first test input, if any does."""
    passes_all: bool
    """Whether the first attempt at every test input comes from a program that passes every training pair."""
    cost_usd: float | None
    """What the calls behind this answer cost, whenever they were paid for. It is None if a price is unknown."""
    run: str
    """The id of the run that gave the answer."""


def solution_of(outcomes: list[Outcome]) -> Solution:
    """Puts together the outcomes on all test inputs of one task."""
    return Solution(
        attempts=[outcome.attempts for outcome in outcomes],
        program=best_program(outcomes[0]),
        passes_all=all(outcome.passes_all for outcome in outcomes),
        cost_usd=Spend.of([call for outcome in outcomes for call in outcome.case.debate.calls]).cost_usd,
        run=outcomes[0].case.run.id,
    )


def best_program(outcome: Outcome) -> str | None:
    """Returns the backer's program that passes the most pairs, and of those the one that gives most first attempts."""
    case = outcome.case
    firsts = [case.ranked(test)[:1] for test in range(len(case.tests))]

    def merit(turn: Turn) -> tuple[int, int]:
        passed = turn.answer.passed if turn.answer else 0
        return passed, sum(turn.grid(test) in first for test, first in enumerate(firsts))

    if not outcome.programs:
        return None
    answer = unmasked(case).debate.by_id[max(outcome.programs, key=merit).id].answer
    return answer.program if answer else None
