"""Scores of one answer against one solution. No answer scores 0."""

from collections.abc import Sequence
from itertools import zip_longest
from operator import eq

from arc.grid import Grid


def exact(answer: Grid | None, solution: Grid) -> float:
    return float(answer == solution)


def soft(answer: Grid | None, solution: Grid) -> float:
    """Matching cells over the positions that either grid covers, aligned top left."""
    return matches(answer, solution) / covered(answer, solution) if answer else 0.0


def overlap(answer: Grid | None, solution: Grid) -> float:
    """Matching cells over the solution's cells, which forgives an oversized answer."""
    return matches(answer or [], solution) / cells(solution)


def progress(answer: Grid | None, solution: Grid, given: Grid) -> float:
    """The share right of the cells that must change, less the share wrong of the rest. A copy scores 0."""
    if answer is None:
        return 0.0
    if list(map(len, given)) != list(map(len, solution)):
        # No cell has a counterpart to keep, so it is the part of the way from a copy's soft score to 1.
        copied = soft(given, solution)
        return max(-1.0, (soft(answer, solution) - copied) / (1 - copied))
    to_change = cells(solution) - matches(given, solution)
    to_keep = covered(answer, solution) - to_change  # cells beyond the solution had to stay empty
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


GRID_SCORES = {"exact": exact, "soft": soft, "overlap": overlap}
