"""Decides who stays in a race. It keeps only sums, so a step takes no longer after many tasks than after few.

A candidate is dropped when it is unlikely to end ahead of a rival, once all tasks are played. These decisions
only choose a winner. They claim nothing, so they are not corrected for their number.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from debate.store.candidacy import Exit

FIRST_STEP, STEP, GROWTH = 4, 6, 0.1
"""The first step is short, since it finds those that cost far too much. Late steps grow with the tasks played."""
FIRST_BATCH, BATCH_GROWTH = 20, 2
STANDARD_ERRORS = 1.8
STANDARD_ERRORS_OF_COST = 1.3
IMAGINED_GAPS = 8
"""Two candidates count as having differed on this many more tasks, because a few tasks often show no gap at all."""
# A sum of costs that equals the limit may pass it by rounding.
ROUNDING = 1e-6


def step_after(played: int, batched: bool) -> int:
    """Returns how many tasks to play next. A batch can take a day, so its steps are few and large."""
    if batched:
        return max(FIRST_BATCH, BATCH_GROWTH * played)
    return max(STEP, int(GROWTH * played)) if played else FIRST_STEP


class Sums:
    """Holds each candidate's sum of one quantity over tasks, and for each pair the sum of their products."""

    def __init__(self, size: int) -> None:
        self.totals, self.products = np.zeros(size), np.zeros((size, size))

    def add(self, values: Mapping[int, float], candidates: Sequence[int]) -> None:
        row = np.zeros(len(self.totals))
        row[candidates] = [values[each] for each in candidates]
        self.totals += row
        self.products += np.outer(row, row)

    def gaps(self, one: int, other: int) -> tuple[float, float]:
        """Returns the sum of one's leads over the other, and the sum of their squares."""
        squares = self.products[one, one] + self.products[other, other] - 2 * self.products[one, other]
        return float(self.totals[one] - self.totals[other]), max(0.0, float(squares))


class Standings:
    """Holds the sums of the candidates that are still in. All of them have played the same tasks."""

    def __init__(self, candidates: Sequence[int], tasks: int, at_cost: float | None) -> None:
        self.still_in, self.tasks, self.at_cost = list(candidates), tasks, at_cost
        self.played = 0
        self.scores, self.costs = (Sums(max(candidates, default=0) + 1) for _ in range(2))

    def add(self, scores: Mapping[int, float], costs: Mapping[int, float]) -> None:
        """Adds one task, given each candidate's score and spend on it."""
        self.played += 1
        self.scores.add(scores, self.still_in)
        self.costs.add(costs, self.still_in)

    def skip(self) -> None:
        """Leaves a task out of the race."""
        self.tasks -= 1

    def score(self, candidate: int) -> float:
        return float(self.scores.totals[candidate] / self.played)

    def cost(self, candidate: int) -> float:
        return float(self.costs.totals[candidate] / self.played)

    @property
    def share_left(self) -> float:
        return 1 - self.played / self.tasks

    def error_of(self, total: float, squares: float) -> float:
        """Returns how far a mean of costs is likely to move, between now and the last task."""
        mean = total / self.played
        # Equal costs on a few tasks do not show that all tasks cost the same.
        variance = max(0.0, squares / self.played - mean**2) + mean**2 / self.played
        return math.sqrt(variance * self.share_left / self.played)

    def fits(self, candidate: int, doubt: float = 0) -> bool:
        """Says whether a candidate's mean cost, with so many standard errors added, is within the limit."""
        if self.at_cost is None:
            return True
        error = self.error_of(self.costs.totals[candidate], self.costs.products[candidate, candidate])
        return self.cost(candidate) + doubt * error <= self.at_cost * (1 + ROUNDING)

    def is_no_cheaper(self, candidate: int, rival: int) -> bool:
        """Says whether a candidate is likely to end with at least a rival's cost."""
        more, squares = self.costs.gaps(candidate, rival)
        return more / self.played >= STANDARD_ERRORS * self.error_of(more, squares)

    def in_order(self) -> list[int]:
        """Returns the candidates from the highest score down. Of two with one score, the cheaper comes first."""
        scores, costs = (each.totals.round(9).tolist() for each in (self.scores, self.costs))
        return sorted(self.still_in, key=lambda each: (-scores[each], costs[each], each))

    def leader(self) -> int | None:
        return next(filter(self.fits, self.in_order()), None) if self.played else None

    def is_beaten(self, candidate: int, rival: int) -> bool:
        """Says whether a candidate is unlikely to end ahead of a rival that is ahead of it now."""
        trail, squares = self.scores.gaps(rival, candidate)
        return trail >= STANDARD_ERRORS * math.sqrt((squares + IMAGINED_GAPS) * self.share_left)

    def drop(self) -> dict[int, Exit]:
        """Drops those that cost too much or are beaten, and returns why each has left."""
        if not self.played:
            return {}
        leaving: dict[int, Exit] = {}
        ahead: list[int] = []
        sure_to_fit = {each for each in self.still_in if self.fits(each, STANDARD_ERRORS_OF_COST)}
        for each in self.in_order():
            # A rival that may yet leave for its cost can beat only those that would then have to leave too.
            rivals = (rival for rival in ahead if rival in sure_to_fit or self.is_no_cheaper(each, rival))
            if not self.fits(each, -STANDARD_ERRORS_OF_COST):
                leaving[each] = "too_dear"
            elif any(self.is_beaten(each, rival) for rival in rivals):
                leaving[each] = "behind"
            else:
                ahead.append(each)
        self.still_in = sorted(ahead)
        return leaving

    @property
    def is_decided(self) -> bool:
        """Whether further tasks cannot change the outcome. A last candidate plays on only to show that it fits."""
        if len(self.still_in) != 1:
            return not self.still_in
        return self.at_cost is None or (self.played > 0 and self.fits(self.still_in[0], STANDARD_ERRORS_OF_COST))
