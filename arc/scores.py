"""Scores one answer against one solution. A missing answer scores 0."""

from collections.abc import Sequence
from itertools import zip_longest
from operator import eq

from arc.grid import Grid


def exact(answer: Grid | None, solution: Grid) -> float:
    return float(answer == solution)


def soft(answer: Grid | None, solution: Grid) -> float:
    """Returns the share of matching cells among the positions that either grid covers, aligned at the top left."""
    return matches(answer, solution) / covered(answer, solution) if answer else 0.0


def overlap(answer: Grid | None, solution: Grid) -> float:
    """Returns the share of the solution's cells that the answer matches. Extra cells in the answer cost nothing."""
    return matches(answer or [], solution) / cells(solution)


def cells_right(answer: Grid | None, solution: Grid) -> float:
    """Returns the share of right cells, or 0 if the answer has another shape."""
    has_the_shape = answer is not None and list(map(len, answer)) == list(map(len, solution))
    return overlap(answer, solution) if has_the_shape else 0.0


def progress(answer: Grid | None, solution: Grid, given: Grid) -> float:
    """Scores an answer against the input, so that a copy of the input scores 0.

    The score is the share of the cells that must change and are right, minus the share of the others that are wrong.
    """
    if answer is None:
        return 0.0
    if list(map(len, given)) != list(map(len, solution)):
        # The shapes differ, so no cell can be said to stay. Rescale the soft score so that a copy gets 0.
        copied = soft(given, solution)
        return max(-1.0, (soft(answer, solution) - copied) / (1 - copied))
    to_change = cells(solution) - matches(given, solution)
    to_keep = covered(answer, solution) - to_change  # Cells outside the solution should have stayed empty.
    rows = zip(answer, solution, given, strict=False)
    kept = sum(ours == right == before for row in rows for ours, right, before in zip(*row, strict=False))
    gained = (matches(answer, solution) - kept) / to_change if to_change else 0.0
    return gained - (1 - kept / to_keep if to_keep else 0.0)


def pass_at_2(attempts: Sequence[Grid | None], solution: Grid) -> float:
    return float(solution in attempts[:2])


def matches(one: Grid, other: Grid) -> int:
    return sum(sum(map(eq, ours, theirs)) for ours, theirs in zip(one, other, strict=False))


def covered(one: Grid, other: Grid) -> int:
    return sum(max(len(ours), len(theirs)) for ours, theirs in zip_longest(one, other, fillvalue=()))


def cells(grid: Grid) -> int:
    return sum(map(len, grid))
