"""Tests the mean of paired differences ("gaps") between bounded scores, and gives its interval at any level.

The interval holds every mean that a score test does not reject. The test takes its variance from the most likely
distribution that has that mean. That distribution may give weight to the largest possible gap even if no task showed
it, so a few tasks with small gaps cannot rule out a rare large one. For gaps of −1, 0 and 1, the result is Tango's
interval, slightly widened.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import NormalDist, fmean

import numpy as np

NORMAL = NormalDist()
DRAWS = 20_000
TINY = 1e-15
# The most extreme possible gap gets this count. It matters only for a mean that the observed gaps alone cannot give.
UNSEEN = 1e-9
# Wins come in whole steps, which leaves dips in the coverage. So the mean is corrected by this share of one win.
CONTINUITY = 0.25
STRONGEST_PULL, WEAKEST_PULL = -60.0, 30.0


class Gaps:
    """Tests the gaps between two methods' scores. There is one gap for each task, between −`reach` and `reach`."""

    def __init__(self, gaps: Sequence[float], reach: float = 1.0) -> None:
        # Round the gaps, because means of equal scores can differ in their last bit and would then count as wins.
        self.values = [round(gap, 12) for gap in gaps]
        self.reach = reach
        self.mean = round(fmean(self.values), 10) + 0.0

    @cached_property
    def sides(self) -> "tuple[ScoreTest, ScoreTest]":
        return ScoreTest(self.values, self.reach), ScoreTest([-gap for gap in self.values], self.reach)

    @cached_property
    def z_of_zero(self) -> float:
        """Returns the score test's distance, in standard errors, between the observed mean and 0."""
        return self.sides[self.mean < 0].z_at(0.0) if self.mean else 0.0

    @cached_property
    def p_value(self) -> float:
        """Returns the two-sided p-value for a mean of 0.

        The sign-flip test is exact for plain wins and losses. For other gaps it can mistake skew for an effect, so the
        larger of its p-value and the score test's is used.
        """
        flipped = sign_flip(self.values)
        if all(abs(gap) in (0, self.reach) for gap in self.values):
            return flipped
        return max(flipped, 2 * NORMAL.cdf(-self.z_of_zero))

    def bounds(self, tail: float) -> tuple[float, float]:
        """Returns a lower and an upper bound, each of which misses the true mean with a chance of about `tail`."""
        z = -NORMAL.inv_cdf(tail)
        return self.sides[0].bound(z), -self.sides[1].bound(z)

    def interval(self, level: float) -> tuple[float, float]:
        """Returns the two-sided interval, which leaves out 0 exactly when the p-value is below `level`."""
        low, high = self.bounds(level / 2)
        is_significant = self.p_value < level
        if is_significant == (low > 0 or high < 0):
            return low, high
        # The sign-flip test and the score test disagree. Move the end that faces 0 by the difference between them.
        z = -NORMAL.inv_cdf(level / 2) + self.z_of_zero + NORMAL.inv_cdf(max(self.p_value, 1e-300) / 2)
        end = self.sides[self.mean < 0].bound(z)
        end = max(end, math.ulp(1.0)) if is_significant else min(end, 0.0)
        return (low, -end) if self.mean < 0 else (end, high)


class WideGaps:
    """Tests gaps whose mean is less sure than they show by themselves: its standard error is `factor` times theirs."""

    def __init__(self, gaps: Sequence[float], reach: float, factor: float) -> None:
        self.plain, self.factor = FarGaps(gaps, reach), factor
        self.values, self.mean = self.plain.values, self.plain.mean
        self.p_value = rescaled(self.plain.p_value, 1 / factor)

    def bounds(self, tail: float) -> tuple[float, float]:
        return self.plain.bounds(rescaled(2 * tail, self.factor) / 2)

    def interval(self, level: float) -> tuple[float, float]:
        return self.plain.interval(rescaled(level, self.factor))


class FarGaps(Gaps):
    """Gaps whose p-value goes on falling where the sign-flip test has run out of draws.

    That test gives no less than 1 in 20,001. Widening would turn this floor into 0.02 or more, however large the gain.
    """

    @cached_property
    def p_value(self) -> float:
        squares = math.fsum(gap**2 for gap in self.values) or 1.0
        flipped_at_most = 2 * math.exp(-(math.fsum(self.values) ** 2) / (2 * squares))  # Hoeffding's inequality
        return min(super().p_value, max(flipped_at_most, 2 * NORMAL.cdf(-self.z_of_zero)))


def rescaled(chance: float, factor: float) -> float:
    """Returns the two-sided chance of lying `factor` times as many standard errors from the mean."""
    return max(TINY, 2 * NORMAL.cdf(factor * NORMAL.inv_cdf(max(chance, TINY) / 2)))


class ScoreTest:
    """Applies the score test to means below the observed one. For means above it, the gaps are negated first.

    The most likely distributions for those means form a family with one parameter, `pull`. The lower that is, the more
    weight goes to the lowest gaps, and the lower the mean.
    """

    def __init__(self, gaps: Sequence[float], reach: float) -> None:
        self.tasks, self.mean, self.reach = len(gaps), fmean(gaps), reach
        values, counts = np.unique(gaps, return_counts=True)
        self.values, self.counts = np.append(values, -reach), np.append(counts, UNSEEN)

    def at(self, pull: float) -> tuple[float, float]:
        """Returns the mean at this `pull`, and how many standard errors the observed mean lies above it."""
        weights = self.counts / (self.values + self.reach + math.exp(pull))
        weights /= weights.sum()
        mean = float(weights @ self.values)
        variance = float(weights @ (self.values - mean) ** 2)
        excess = self.mean - mean - CONTINUITY * self.reach / self.tasks
        return mean, excess / math.sqrt(variance / self.tasks) if excess > 0 else 0.0

    def bound(self, z: float) -> float:
        """Returns the mean that lies `z` standard errors below the observed one."""
        if self.mean <= -self.reach:
            return -self.reach
        return max(-self.reach, self.at(lowest_pull(lambda pull: self.at(pull)[1] < z))[0])

    def z_at(self, mean: float) -> float:
        """Returns how many standard errors the observed mean lies above `mean`."""
        return self.at(lowest_pull(lambda pull: self.at(pull)[0] >= mean))[1]


def lowest_pull(holds: Callable[[float], bool]) -> float:
    """Finds by bisection the lowest `pull` at which a condition holds. It must hold for every higher one too."""
    strong, weak = STRONGEST_PULL, WEAKEST_PULL
    for _ in range(40):
        middle = (strong + weak) / 2
        strong, weak = (strong, middle) if holds(middle) else (middle, weak)
    return weak


def sign_flip(gaps: Sequence[float]) -> float:
    """Returns the p-value of the sign-flip test: the chance of a sum this far from 0 if every sign were random.

    It is exact unless the gaps have too many different sizes. It is then estimated from seeded random draws.
    """
    sizes, counts = np.unique([abs(gap) for gap in gaps if gap], return_counts=True)
    far = abs(math.fsum(gaps)) - 1e-9
    if len(sizes) > 1 and math.prod(int(count) + 1 for count in counts) > DRAWS:
        rng = np.random.default_rng(0)
        drawn = np.zeros(DRAWS)
        for size, count in zip(sizes, counts, strict=True):
            drawn += size * (2 * rng.binomial(count, 0.5, DRAWS) - count)
        return (int(np.sum(np.abs(drawn) >= far)) + 1) / (DRAWS + 1)
    sums, chances = np.zeros(1), np.ones(1)
    for size, count in zip(sizes, map(int, counts), strict=True):
        sums = np.add.outer(sums, size * (2 * np.arange(count + 1) - count)).ravel()
        chances = np.outer(chances, [math.comb(count, wins) / 2**count for wins in range(count + 1)]).ravel()
    return min(1.0, float(chances[np.abs(sums) >= far].sum()))
