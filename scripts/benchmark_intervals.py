"""Checks the looks of --sequential and the intervals of soft scores on drawn differences whose true mean is known.

    python scripts/benchmark_intervals.py [--effort 1]

--effort scales the number of runs. Everything is seeded. It exits with 1 if a target is missed.
"""

import argparse
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from arc.difference import Difference, Standard, paired
from debate.analysis.comparison import LEVELS, MARGIN_TAILS, SHARES

MOST_TASKS = 400


def coverage(differences: list[Difference], truth: float) -> float:
    return fmean(each.interval[0] <= truth <= each.interval[1] for each in differences)


@cache
def decide(wins: int, losses: int, tasks: int, standard: Standard) -> Difference:
    ties = tasks - wins - losses
    return paired([1] * wins + [0] * (losses + ties), [0] * wins + [1] * losses + [0] * ties, standard)


@dataclass(frozen=True)
class Stopping:
    """What sequential runs reported, beside runs of a fixed size on the same tasks."""

    outcomes: dict[str, float]
    mean_tasks: float
    coverage: float
    fixed_power: float
    fixed_coverage: float


def with_looks(differing: float, effect: float, effort: float) -> Stopping:
    rng = random.Random(str([differing, effect]))
    weights = [(differing + effect) / 2, (differing - effect) / 2, 1 - differing]
    ended, fixed = [], []
    for _ in range(round(20_000 * effort)):
        drawn = rng.choices("+-=", weights, k=MOST_TASKS)
        fixed.append(decide(drawn.count("+"), drawn.count("-"), MOST_TASKS, Standard()))
        for share, level, tail in zip(SHARES, LEVELS, MARGIN_TAILS, strict=True):
            taken = drawn[: math.ceil(share * MOST_TASKS)]
            look = decide(taken.count("+"), taken.count("-"), len(taken), Standard(level, margin_tail=tail))
            if look.outcome != "inconclusive":
                break
        ended.append(look)
    counts = Counter(each.outcome for each in ended)
    return Stopping(
        outcomes={name: counts[name] / len(ended) for name in ("higher", "lower", "no difference")},
        mean_tasks=fmean(each.tasks for each in ended),
        coverage=coverage(ended, effect),
        fixed_power=fmean(each.outcome == "higher" for each in fixed),
        fixed_coverage=coverage(fixed, effect),
    )


def meets_its_targets(differing: float, effect: float, found: Stopping) -> bool:
    said = found.outcomes
    if effect == 0:
        holds = [said["higher"] + said["lower"] <= 0.05, differing != 0.1 or said["no difference"] >= 0.8]
    else:
        holds = [said["no difference"] <= 0.06, said["higher"] >= found.fixed_power - 0.04]
    is_quick = found.mean_tasks <= {0.1: 225, 0.15: 140}.get(effect, MOST_TASKS)
    return all(holds) and is_quick and min(found.coverage, found.fixed_coverage) >= 0.94


# A gap in a soft score, and its true mean.
SOFT_GAPS: dict[str, tuple[Callable[[random.Random], float], float]] = {
    "a few cells, and a tenth of the time 60 points": (
        lambda rng: rng.gauss(0, 0.01) + 0.6 * (rng.random() < 0.1),
        0.06,
    ),
    "nine small gains to one large loss": (lambda rng: 0.1 if rng.random() < 0.9 else -0.9, 0),
    "two unrelated scores": (lambda rng: rng.betavariate(0.9, 0.6) - rng.betavariate(0.9, 0.6), 0),
}


def soft_coverage(name: str, tasks: int, effort: float) -> float:
    rng, (draw, truth) = random.Random(name), SOFT_GAPS[name]
    runs = [paired([draw(rng) for _ in range(tasks)], [0] * tasks) for _ in range(round(2000 * effort))]
    return coverage(runs, truth)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--effort", type=float, default=1.0)
    effort, missed = parser.parse_args().effort, 0

    def report(row: str, is_met: bool) -> None:
        nonlocal missed
        missed += not is_met
        print(row if is_met else f"{row}  MISSED", flush=True)

    for differing, effect in [(0.2, 0), (0.2, 0.05), (0.2, 0.1), (0.2, 0.15), (0.1, 0), (0.1, 0.05)]:
        found = with_looks(differing, effect, effort)
        said = ", ".join(f"{name} {share:.1%}" for name, share in found.outcomes.items())
        row = (
            f"sequential, differing on {differing:.0%}, true {100 * effect:+.0f}: {said}; "
            f"{found.mean_tasks:.0f} tasks; covered {found.coverage:.1%}. "
            f"Fixed: higher {found.fixed_power:.1%}, covered {found.fixed_coverage:.1%}"
        )
        report(row, meets_its_targets(differing, effect, found))
    for name, tasks in itertools.product(SOFT_GAPS, [10, 100]):
        covered = soft_coverage(name, tasks, effort)
        report(f"soft, {name}, {tasks} tasks: covered {covered:.1%}", covered >= 0.94)
    return int(missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
