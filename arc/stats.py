"""Intervals and paired tests. The task is the unit throughout: pass one value per task."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import NormalDist, fmean, pvariance

Z = NormalDist().inv_cdf(0.975)
Z_POWER = NormalDist().inv_cdf(0.8)
LEVEL = 0.05
RESAMPLES = 20_000
SMALLEST_EFFECT = 0.05


def interval(values: Sequence[float], low: float = 0.0) -> tuple[float, float]:
    """A 95% interval for the mean of scores between `low` and 1, never of zero width.

    For scores of 0 or 1 it is Wilson's. Scores in between vary less, so they count as more tasks; the 1 added to
    both sums of squares keeps a few equal scores from reading as certainty.
    """
    scaled = [(value - low) / (1 - low) for value in values]
    mean = fmean(scaled)
    spread = (sum((value - mean) ** 2 for value in scaled) + 1) / (len(scaled) * mean * (1 - mean) + 1)
    count = len(scaled) / spread
    centre = (mean + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * math.sqrt(mean * (1 - mean) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    bounds = max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))
    return low + bounds[0] * (1 - low), low + bounds[1] * (1 - low)


@dataclass(frozen=True)
class Difference:
    """The first side's score less the second's, paired by task."""

    tasks: int
    first: float
    second: float
    difference: float
    interval: tuple[float, float]
    wins: int
    losses: int
    p_value: float
    p_adjusted: float
    tasks_needed: int

    @property
    def conclusive(self) -> bool:
        return self.p_adjusted < LEVEL

    def reported(self, first: str, second: str) -> dict[str, object]:
        return asdict(self) | {
            "conclusive": self.conclusive,
            "tasks_needed": None if self.conclusive else self.tasks_needed,
            "sentence": self.sentence(first, second),
        }

    def sentence(self, first: str, second: str) -> str:
        corrected = "" if self.p_adjusted == self.p_value else " after Holm's correction"
        p = "p < 0.001" if self.p_adjusted < 0.001 else f"p = {self.p_adjusted:.3f}"
        figures = (
            f"{100 * self.difference:+.1f} points on {self.tasks} task{'s' * (self.tasks != 1)} (95% interval "
            f"{100 * self.interval[0]:+.1f} to {100 * self.interval[1]:+.1f}; {p}{corrected})"
        )
        if self.conclusive:
            return f"{first} scored {'higher' if self.difference > 0 else 'lower'} than {second}: {figures}."
        size = "this size" if self.difference else f"{100 * SMALLEST_EFFECT:.0f} points"
        return (
            f"Inconclusive: {first} against {second} is {figures}; "
            f"about {self.tasks_needed:,} tasks would settle a difference of {size}."
        )


def paired(first: Sequence[float], second: Sequence[float]) -> Difference:
    # Rounded, because means of equal scores can differ in their last bit and would count as wins.
    gaps = [round(ours - theirs, 12) for ours, theirs in zip(first, second, strict=True)]
    p_value = sign_flip(gaps)
    return Difference(
        tasks=len(gaps),
        first=fmean(first),
        second=fmean(second),
        difference=round(fmean(gaps), 10) + 0.0,
        interval=gap_interval(gaps),
        wins=sum(gap > 0 for gap in gaps),
        losses=sum(gap < 0 for gap in gaps),
        p_value=p_value,
        p_adjusted=p_value,
        tasks_needed=tasks_needed(gaps),
    )


def sign_flip(gaps: Sequence[float]) -> float:
    """The two-sided p-value of the sum of the gaps, if each were as likely to have had the other sign."""
    import numpy as np
    from scipy import stats

    changed = sorted(gap for gap in gaps if gap)
    if len(changed) < 2:
        return 1.0
    if len({abs(gap) for gap in changed}) == 1:  # then the test is the binomial one, exact at any size
        return float(stats.binomtest(sum(gap > 0 for gap in changed), len(changed)).pvalue)
    test = stats.permutation_test(
        (changed,), np.sum, permutation_type="samples", n_resamples=RESAMPLES, batch=2000, rng=0
    )
    return float(test.pvalue)


def gap_interval(gaps: Sequence[float]) -> tuple[float, float]:
    """A percentile bootstrap in which a win and a loss of the largest size seen can also be drawn, at half weight.

    Without them, a sample that happens to hold no loss could never produce one, and sparse wins would look certain.
    """
    import numpy as np

    values, counts = np.unique(gaps, return_counts=True)
    largest = max(map(abs, gaps)) or 1
    values, weights = np.append(values, [-largest, largest]), np.append(counts, [0.5, 0.5])
    draws = np.random.default_rng(0).multinomial(len(gaps), weights / weights.sum(), size=RESAMPLES)
    low, high = np.quantile(draws @ values / len(gaps), [0.025, 0.975])
    return min(float(low), fmean(gaps)), max(float(high), fmean(gaps))


def tasks_needed(gaps: Sequence[float]) -> int:
    """About how many tasks give an 80% chance of a conclusive test, were the true gap the observed one."""
    effect = abs(round(fmean(gaps), 10))
    variance = pvariance(gaps) if effect else pvariance([*gaps, -1.0, 1.0])
    needed = (Z + Z_POWER) ** 2 * variance / (effect or SMALLEST_EFFECT) ** 2
    if changed := sum(gap != 0 for gap in gaps):
        needed = max(needed, 8 * len(gaps) / changed)  # fewer than six differing tasks can never reach p < 0.05
    needed = max(needed, 1.5 * len(gaps))
    step = 10 ** max(0, int(math.log10(needed)) - 1)
    return int(math.ceil(needed / step) * step)


def holm(differences: Sequence[Difference]) -> list[Difference]:
    """The same differences, with their p-values corrected for being tested together."""
    corrected = list(differences)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(corrected)), key=lambda index: corrected[index].p_value)):
        highest = max(highest, min(1.0, corrected[index].p_value * (len(corrected) - rank)))
        corrected[index] = replace(corrected[index], p_adjusted=highest)
    return corrected
