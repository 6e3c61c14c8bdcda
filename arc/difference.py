"""Compares two methods task by task, and gives a decision, an interval that agrees with it, and a sentence for both."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import NormalDist, fmean
from typing import Literal

from arc.stats import interval as interval_of_mean

LEVEL = 0.05
MARGIN = 0.05
NOISE_DIGITS = 12
"""A difference that rounds to 0 at this many decimals comes from floating-point arithmetic alone."""
Z_POWER = NormalDist().inv_cdf(0.8)
Outcome = Literal["higher", "lower", "no difference", "inconclusive", "uninformative"]
"""The decision of a comparison. A caller sets "uninformative" if it knows that no difference could have shown."""
Pair = tuple[Sequence[float], Sequence[float]]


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
    widening: float = 1.0
    """The factor by which a difference's standard error exceeds what the scores show, as when they are interpolated."""


@dataclass(frozen=True)
class Difference:
    """Describes the result of a comparison: the first method's score minus the second's, paired by task."""

    tasks: int
    first: float
    second: float
    difference: float
    interval: tuple[float, float]
    confidence: float
    """The confidence level of `interval`, which is the level at which `outcome` was decided."""
    wins: int
    losses: int
    p_value: float
    p_adjusted: float
    corrected_for: int
    """The number of comparisons that `p_adjusted` and the interval allow for."""
    outcome: Outcome
    margin: float
    detectable: float | None
    """The smallest difference that this many tasks detect with 80% power, or None if they can detect none."""
    tasks_needed: int
    """The number of tasks that detect a difference as large as the margin with 80% power."""
    tasks_needed_range: tuple[int, int]
    """The lowest and highest `tasks_needed`, since the tasks only estimate how much the two methods differ."""
    tasks_for_no_difference: int
    """The number of tasks that show "no difference" with 80% power, if there is none."""
    tasks_available: int | None

    @property
    def conclusive(self) -> bool:
        return self.outcome in ("higher", "lower")

    def reported(self, first: str, second: str, metric: str) -> dict[str, object]:
        """Returns the comparison as JSON fields. A conclusive one has no advice on the number of tasks."""
        fields = asdict(self) | {"conclusive": self.conclusive, "claim": self.claim(first, second, metric)}
        del fields["tasks_available"]
        if self.conclusive:
            fields |= dict.fromkeys(("tasks_needed", "tasks_needed_range", "tasks_for_no_difference"))
        return fields | {"sentence": self.sentence(first, second, metric)}

    def sentence(self, first: str, second: str, metric: str) -> str:
        """Returns the claim, followed by advice on the number of tasks if the comparison is inconclusive."""
        claim = self.claim(first, second, metric)
        return f"{claim} {self.advice()}" if self.outcome == "inconclusive" else claim

    def claim(self, first: str, second: str, metric: str) -> str:
        """Says what the tasks show, and then gives the figures."""
        tasks = "this 1 task" if self.tasks == 1 else f"these {self.tasks:,} tasks"
        if self.conclusive:
            shown = f"On {tasks}, {first} scored {self.outcome} than {second}."
        elif self.outcome == "no difference":
            shown = f"On {tasks}, {first} is within {100 * self.margin:g} points of {second}."
        elif self.outcome == "uninformative":
            shown = f"Nothing can be learned from {tasks} about whether {first} beats {second}."
        else:
            shown = f"{tasks.capitalize()} cannot tell whether {first} beats {second}."
        return f"{shown} {self.gap_in_words(metric)} ({self.figures()})."

    def gap_in_words(self, metric: str) -> str:
        points, name = f"{in_points(self.difference, '+')[1:]} points", metric.rpartition(".")[2]
        differs = round(self.difference, NOISE_DIGITS) != 0
        if name == "exact" and not metric.startswith("agents."):
            if not (self.first or self.second):
                return "Neither solved a task"
            gap = f"{points} {'more' if self.difference > 0 else 'fewer'}" if differs else "just as many"
            return f"It solved {gap}"
        gap = f"{points} {'higher' if self.difference > 0 else 'lower'}" if differs else "the same"
        whose = "Its agents' mean" if metric.startswith("agents.") else "Its"
        return f"{whose} {name} score was {gap}"

    def figures(self) -> str:
        low, high = (in_points(end, "+", self.margin) for end in self.interval)
        p = "p < 0.001" if self.p_adjusted < 0.001 else f"p = {self.p_adjusted:.{4 if self.is_close else 3}f}"
        if self.corrected_for > 1:
            p += f", corrected for {self.corrected_for} comparisons"
        return f"{100 * self.confidence:.4g}% interval {low} to {high}; {p}"

    def advice(self) -> str:
        """Says how many tasks would settle the question, but never asks for more than the set has."""
        available, gap = self.tasks_available or math.inf, f"a difference of {100 * self.margin:g} points"
        more = rounded_up(self.tasks + 1)
        least, most = (max(more, tasks) for tasks in self.tasks_needed_range)
        for_none = max(more, self.tasks_for_no_difference)
        repeats = "--repeats makes each task's score less noisy"
        if most <= available:
            proviso = "" if self.tasks_available else ", if the set has that many"
            find = f"About {f'{least:,} to ' if least < most else ''}{most:,} tasks would detect {gap}{proviso}."
        elif least <= available:
            find = f"Detecting {gap} takes at least {least:,} tasks. If all {available:,} are not enough, {repeats}."
        else:
            find = f"The set has {available:,} task{'s' * (available != 1)}, too few to detect {gap}, but {repeats}."
        if for_none > available:
            return find
        return f"{find} If there is no difference, about {for_none:,} tasks would show that."

    @property
    def is_close(self) -> bool:
        """Says whether the p-value rounds to the significance level, so that it has to be shown with another digit."""
        return round(self.p_adjusted, 3) in (LEVEL, round(1 - self.confidence, 3))


def in_points(share: float, sign: str = "", margin: float = 0.0) -> str:
    """Shows a share of 1 in points, as in "10.8". With the sign "+" it is "+10.8".

    A figure that shows its sign gets up to three decimals if one would round it to 0 or to `margin`, as in "-0.04".
    """
    if round(share, NOISE_DIGITS) == 0:
        return f"{0:{sign}.1f}"
    avoided = (0, round(100 * margin, 9)) if sign or share < 0 else ()
    digits = next((digits for digits in (1, 2) if round(100 * abs(share), digits) not in avoided), 3)
    return f"{100 * share:{sign}.{digits}f}"


def paired(first: Sequence[float], second: Sequence[float], standard: Standard | None = None) -> Difference:
    """Compares two methods, given one score of each for every task."""
    return paired_together([(first, second)], standard)[0]


def paired_together(pairs: Sequence[Pair], standard: Standard | None = None) -> list[Difference]:
    """Makes several comparisons under Holm's correction.

    Each interval has the level at which its pair was tested, so an interval never disagrees with its decision.
    """
    from arc.gaps import Gaps, WideGaps  # Imported here, so that a run without comparisons need not load numpy.

    standard = standard or Standard()
    by_task = [[ours - theirs for ours, theirs in zip(*pair, strict=True)] for pair in pairs]
    every = [
        Gaps(gaps, standard.reach) if standard.widening == 1 else WideGaps(gaps, standard.reach, standard.widening)
        for gaps in by_task
    ]
    differences = []
    p_values = [gaps.p_value for gaps in every] + [1.0] * standard.further_comparisons
    corrections = holm(p_values, standard.level)[: len(pairs)]
    for (first, second), gaps, (p_adjusted, share) in zip(pairs, every, corrections, strict=True):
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
        mean_square = (sum(squares) + 1) / (len(first) + 1) * standard.reach**2
        needed = [
            rounded_up(tasks_to_find(standard.margin, square, share * LEVEL, standard.reach))
            for square in (mean_square, *(end * standard.reach**2 for end in interval_of_mean(squares)))
        ]
        differing = (sum(squares) + 0.5) / (len(first) + 1)
        difference = Difference(
            tasks=len(first),
            first=fmean(first),
            second=fmean(second),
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
            detectable=detectable(len(first), mean_square, level, standard.reach),
            tasks_needed=needed[0],
            tasks_needed_range=(min(needed), max(needed)),
            tasks_for_no_difference=rounded_up(
                tasks_to_rule_out(standard.margin / standard.reach, differing, share * LEVEL / 2)
            ),
            tasks_available=standard.tasks_available,
        )
        differences.append(difference)
    return differences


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
