"""Scores of one answer against one solution. No answer scores 0."""

from collections.abc import Sequence
from operator import eq

from arc.grid import Grid


def exact(answer: Grid | None, solution: Grid) -> float:
    return float(answer == solution)


def soft(answer: Grid | None, solution: Grid) -> float:
    """Matching cells over the positions that either grid covers, aligned top left."""
    if answer is None:
        return 0.0
    shared = sum(min(len(ours), len(theirs)) for ours, theirs in zip(answer, solution, strict=False))
    return matches(answer, solution) / (cells(answer) + cells(solution) - shared)


def overlap(answer: Grid | None, solution: Grid) -> float:
    """Matching cells over the solution's cells, which forgives an oversized answer."""
    return matches(answer or [], solution) / cells(solution)


def progress(answer: Grid | None, solution: Grid, given: Grid) -> float:
    """Of the solution's cells, the share right of those that must change, less the share wrong of the rest."""
    if answer is None:
        return 0.0
    to_keep = matches(given, solution)
    to_change = cells(solution) - to_keep
    rows = zip(answer, solution, given, strict=False)
    kept = sum(ours == right == before for row in rows for ours, right, before in zip(*row, strict=False))
    gained = (matches(answer, solution) - kept) / to_change if to_change else 0.0
    return gained - (1 - kept / to_keep if to_keep else 0.0)


def pass_at_2(attempts: Sequence[Grid | None], solution: Grid) -> float:
    return float(solution in attempts[:2])


def matches(one: Grid, other: Grid) -> int:
    return sum(sum(map(eq, ours, theirs)) for ours, theirs in zip(one, other, strict=False))


def cells(grid: Grid) -> int:
    return sum(map(len, grid))


GRID_SCORES = {"exact": exact, "soft": soft, "overlap": overlap}
