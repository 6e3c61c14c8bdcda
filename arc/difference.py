"""Compares two methods task by task, and gives a decision and an interval that agrees with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, NamedTuple

from arc.stats import interval as interval_of_mean

LEVEL = 0.05
MARGIN = 0.05
Z_POWER = NormalDist().inv_cdf(0.8)
Outcome = Literal["higher", "lower", "no difference", "inconclusive", "uninformative"]
"""The decision of a comparison. A caller sets "uninformative" if it knows that no difference could have shown."""


class Pair(NamedTuple):
    """Holds two methods' scores on the same tasks."""

    first: Sequence[float]
    second: Sequence[float]
    widening: float = 1.0
    """The factor by which the standard error exceeds what the scores show, as when they are interpolated."""


@dataclass(frozen=True)
class Standard:
    """Holds the settings of a comparison: its significance level, its margin and the range of its scores."""

    level: float = LEVEL
    margin: float = MARGIN
    """A difference that is smaller than this counts as no difference."""
    margin_tail: float = LEVEL / 2
    """The accepted chance, on each side, of reporting "no difference" when the true difference equals the margin."""
    reach: float = 1.0
    """The largest difference that two scores can have on one task."""
    further_comparisons: int = 0
    """The number of comparisons made elsewhere, such as in other rows of a table. The correction covers them too."""
    tasks_available: int | None = None
    """The number of tasks in the data set. The advice never asks for more tasks than this."""


@dataclass(frozen=True)
class Difference:
    """Describes the result of a comparison: the first method's score minus the second's, paired by task."""

    tasks: int
    """The number of tasks that were compared."""
    difference: float
    """The first side's score minus the second's."""
    interval: tuple[float, float]
    """The interval of the difference. It leaves out 0 exactly when the outcome is higher or lower."""
    confidence: float
    """The confidence level of `interval`, which is the level at which `outcome` was decided."""
    wins: int
    """The number of tasks on which the first side scored higher."""
    losses: int
    """The number of tasks on which it scored lower."""
    p_value: float
    """The two-sided p-value, before any correction."""
    p_adjusted: float
    """The p-value after the correction for several comparisons."""
    corrected_for: int
    """The number of comparisons that `p_adjusted` and the interval allow for."""
    outcome: Outcome
    """It is "higher", "lower", "no difference", "inconclusive" or "uninformative"."""
    margin: float
    """The largest difference that counts as none, as a share of 1."""
    detectable: float | None
    """The smallest difference that this many tasks detect with 80% power, or None if they can detect none."""
    tasks_needed: int | None
    """The number of tasks that detect a difference as large as the margin with 80% power."""
    tasks_needed_range: tuple[int, int] | None
    """The lowest and highest `tasks_needed`, since the tasks only estimate how much the two methods differ."""
    tasks_for_no_difference: int | None
    """The number of tasks that show "no difference" with 80% power, if there is none."""
    tasks_available: int | None

    @property
    def is_conclusive(self) -> bool:
        return self.outcome in ("higher", "lower")

    def settled(self) -> "Difference":
        """Returns it as it is reported. A conclusive one needs no further tasks."""
        if not self.is_conclusive:
            return self
        return replace(self, tasks_needed=None, tasks_needed_range=None, tasks_for_no_difference=None)


def paired(first: Sequence[float], second: Sequence[float], standard: Standard | None = None) -> Difference:
    """Compares two methods, given one score of each for every task."""
    return paired_together([Pair(first, second)], standard)[0]


def paired_together(pairs: Sequence[Pair], standard: Standard | None = None) -> list[Difference]:
    """Makes several comparisons under Holm's correction.

    Each interval has the level at which its pair was tested, so an interval never disagrees with its decision.
    """
    from arc.gaps import Gaps, WideGaps  # Imported here, so that a run without comparisons need not load numpy.

    standard = standard or Standard()
    every = []
    for first, second, widening in pairs:
        values = [ours - theirs for ours, theirs in zip(first, second, strict=True)]
        every.append(Gaps(values, standard.reach) if widening == 1 else WideGaps(values, standard.reach, widening))
    differences = []
    p_values = [gaps.p_value for gaps in every] + [1.0] * standard.further_comparisons
    corrections = holm(p_values, standard.level)[: len(pairs)]
    for gaps, (p_adjusted, share) in zip(every, corrections, strict=True):
        tasks = len(gaps.values)
        level, tail = share * standard.level, share * standard.margin_tail
        outcome: Outcome = "inconclusive"
        interval, miss = gaps.interval(level), level
        if p_adjusted < standard.level:
            outcome = "higher" if gaps.mean > 0 else "lower"
        else:
            # Two one-sided bounds, widened to include 0, miss the true mean no more often than one of them does.
            low, high = interval if tail == level / 2 else gaps.bounds(tail)
            if -standard.margin < low and high < standard.margin:
                outcome, interval, miss = "no difference", (min(low, 0.0), max(high, 0.0)), max(level, tail)
        squares = [min(1.0, (gap / standard.reach) ** 2) for gap in gaps.values]
        # Add one imaginary task with the largest possible gap, because a small sample often shows no gap at all.
        mean_square = (sum(squares) + 1) / (tasks + 1) * standard.reach**2
        needed = [
            rounded_up(tasks_to_find(standard.margin, square, share * LEVEL, standard.reach))
            for square in (mean_square, *(end * standard.reach**2 for end in interval_of_mean(squares)))
        ]
        differing = (sum(squares) + 0.5) / (tasks + 1)
        difference = Difference(
            tasks=tasks,
            difference=gaps.mean,
            interval=interval,
            confidence=round(1 - miss, 6),
            wins=sum(gap > 0 for gap in gaps.values),
            losses=sum(gap < 0 for gap in gaps.values),
            p_value=gaps.p_value,
            p_adjusted=p_adjusted,
            corrected_for=len(p_values),
            outcome=outcome,
            margin=standard.margin,
            detectable=detectable(tasks, mean_square, level, standard.reach),
            tasks_needed=needed[0],
            tasks_needed_range=(min(needed), max(needed)),
            tasks_for_no_difference=rounded_up(
                tasks_to_rule_out(standard.margin / standard.reach, differing, share * LEVEL / 2)
            ),
            tasks_available=standard.tasks_available,
        )
        differences.append(difference)
    return differences


def against_the_strongest(pairs: Sequence[Pair], standard: Standard) -> Difference:
    """Returns one method's lead over the rival with the highest score, given its pair with each rival.

    The lead is only as sure as the least sure of its leads over all rivals, which needs no correction. A loss to any
    rival is a loss, and that is corrected for their number. The interval holds the smallest of the true leads.
    """
    by_rival = {tuple(pair.second): pair for pair in pairs}
    distinct = sorted(by_rival.values(), key=lambda pair: sum(pair.second), reverse=True)
    plain = [paired_together([pair], standard)[0] for pair in distinct]
    if len(plain) == 1:
        return plain[0]
    corrected = paired_together(distinct, standard)
    strongest, low = plain[0], min(each.interval[0] for each in plain)
    if losses := [each for each in corrected if each.outcome == "lower"]:
        high, p_adjusted = min(each.interval[1] for each in losses), min(each.p_adjusted for each in losses)
        high = max(high, strongest.difference)
        return replace(
            strongest, outcome="lower", interval=(low, high), p_adjusted=p_adjusted, corrected_for=len(plain)
        )
    if strongest.difference > 0:
        p_adjusted = max(each.p_adjusted for each in plain)
        tested = replace(strongest, interval=(low, strongest.interval[1]), p_adjusted=p_adjusted)
    else:
        high = strongest.interval[1] if strongest.outcome == "no difference" else corrected[0].interval[1]
        tested = replace(strongest, interval=(low, high), p_adjusted=corrected[0].p_adjusted, corrected_for=len(plain))
    if all(each.outcome == "higher" for each in plain):
        return tested
    is_within_the_margin = strongest.outcome == "no difference" and low > -standard.margin
    return replace(tested, outcome="no difference" if is_within_the_margin else "inconclusive")


def holm(p_values: Sequence[float], level: float) -> list[tuple[float, float]]:
    """Returns each p-value after Holm's correction, with the share of `level` at which it is tested."""
    corrections = [(1.0, 1.0)] * len(p_values)
    highest, share = 0.0, 1.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if highest < level:  # Once a test has failed, the later ones keep its level.
            share = 1 / (len(p_values) - rank)
        highest = max(highest, min(1.0, p_values[index] * (len(p_values) - rank)))
        corrections[index] = highest, share
    return corrections


def tasks_to_find(effect: float, mean_square: float, level: float, reach: float) -> float:
    """Returns the number of tasks that detect `effect` with 80% power.

    The last term makes up for the power that an exact test loses because the gaps come in whole steps.
    """
    mean_square = max(mean_square, effect * reach)  # The test allows for rare gaps of the largest possible size.
    z = -NormalDist().inv_cdf(level / 2)
    spread = z * math.sqrt(mean_square) + Z_POWER * math.sqrt(max(0.0, mean_square - effect**2))
    return (spread / effect) ** 2 + 2 * reach / effect


def tasks_to_rule_out(margin: float, differing: float, tail: float) -> float:
    """Returns the number of tasks that show "no difference" with 80% power.

    `differing` is the share of tasks on which the two methods differ. Wins and losses are taken as equally likely.
    """
    # The test takes its variance from the most likely chances of a win and a loss that differ by the margin.
    linear = 2 * margin - differing
    loss = (math.sqrt(linear**2 + 4 * differing * margin * (1 - margin)) - linear) / 4
    tested = -NormalDist().inv_cdf(tail) * math.sqrt(2 * loss + margin * (1 - margin))
    either_end = NormalDist().inv_cdf(0.9) * math.sqrt(differing)
    return ((tested + either_end) / margin) ** 2 + 0.5 / margin


def detectable(tasks: int, mean_square: float, level: float, reach: float) -> float | None:
    """Returns the smallest effect that this many tasks detect with 80% power, or None if they can detect none."""
    if tasks_to_find(reach, mean_square, level, reach) > tasks:
        return None
    missed, found = 0.0, reach
    for _ in range(30):
        effect = (missed + found) / 2
        if tasks_to_find(effect, mean_square, level, reach) <= tasks:
            found = effect
        else:
            missed = effect
    return round(found, 4)


def rounded_up(number: float) -> int:
    """Rounds a number up to two significant figures."""
    step = 10 ** max(0, int(math.log10(number)) - 1)
    return int(math.ceil(number / step) * step)
