"""Each method's score at one spend for a task, interpolated between two of its runs.

The interpolated score is that of a real procedure: on each task, draw the dearer run with the chance that makes the
mean spend come out right, and the cheaper run otherwise. The runs and that chance follow from mean costs alone. A
task's own cost would not do, because a method that stops when it has succeeded is cheap where it is right.

The mean costs are measured on the same few tasks as the scores. Other tasks would have given other shares, so intervals
and tests are widened for that, by the delta method.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pvariance
from typing import Any, NamedTuple

from arc import InputError
from arc.difference import Difference, Standard
from arc.stats import interval
from debate.analysis.strongest_vote import against_the_strongest
from debate.verdicts.voting_rules import Unit

# A printed cost has three figures, so one that is typed back in counts as that run's.
ROUNDING = 0.005
SPEND = re.compile(r"\$?(?P<amount>[\d.e+-]+)\s*(?P<tokens>tokens)?")
Scores = Mapping[str, Any]
"""What `Runs.scores` gives: for each task its `score`, `cost_usd` and `tokens`."""


class TaskBudget(NamedTuple):
    amount: float
    unit: Unit

    @classmethod
    def of(cls, given: str) -> "TaskBudget":
        found = SPEND.fullmatch(given.strip())
        try:
            amount = float(found["amount"]) if found else 0.0
        except ValueError:
            amount = 0.0
        if not (found and 0 < amount < math.inf):
            raise InputError("--at-cost takes the dollars for one task, as in 0.10, or its tokens, as in 20000tokens")
        return cls(amount, "tokens" if found["tokens"] else "cost_usd")


@dataclass(frozen=True)
class AtCost:
    """Holds one method's scores at a budget."""

    spends: dict[str, float]
    """By run, the mean spend for a task. A run whose spend is unknown or zero is not among them."""
    weights: dict[str, float]
    """The share of each run that is used. It is empty if no runs lie on both sides of the budget."""
    scores: dict[str, float]
    """By task."""
    corrected: dict[str, float]
    """Each score less what the task's spend beyond the budget would buy. Only their spread is used."""

    @property
    def score(self) -> float:
        return fmean(self.scores.values())

    def interval(self, lowest_score: float = 0.0) -> tuple[float, float]:
        scores = list(self.scores.values())
        factor = widening(scores, list(self.corrected.values()))
        low, high = (self.score + factor * (end - self.score) for end in interval(scores, lowest_score))
        return max(lowest_score, low), min(1.0, high)


def at_cost(runs: Mapping[str, Scores], budget: TaskBudget) -> AtCost:
    """Interpolates one method's runs, which are given by id, on the tasks that all of them have scored."""
    tasks = sorted(set.intersection(*map(set, runs.values())))
    spends = {}
    for run, scores in runs.items():
        amounts = [getattr(scores[task], budget.unit) for task in tasks]
        if any(amounts) and None not in amounts:
            spends[run] = fmean(amounts)
    weights = weights_of(spends, budget.amount)
    if not weights:
        return AtCost(spends, {}, {}, {})

    def mixed(task: str, field: str) -> float:
        return sum(share * float(getattr(runs[run][task], field)) for run, share in weights.items())

    slope = 0.0
    if len(weights) == 2:
        cheap, dear = weights
        slope = fmean(runs[dear][task].score - runs[cheap][task].score for task in tasks) / (
            spends[dear] - spends[cheap]
        )
    scores = {task: round(mixed(task, "score"), 12) for task in tasks}  # or a sum of shares could pass 1
    corrected = {task: scores[task] - slope * (mixed(task, budget.unit) - budget.amount) for task in tasks}
    return AtCost(spends, weights, scores, corrected)


def weights_of(spends: Mapping[str, float], amount: float) -> dict[str, float]:
    """Returns the shares of the nearest run on either side. Among runs of equal cost, the id decides."""
    ranked = sorted(spends, key=lambda run: (abs(spends[run] - amount), run))
    below = next((run for run in ranked if spends[run] <= amount), None)
    above = next((run for run in ranked if spends[run] >= amount), None)
    if below is None or above is None or below == above:
        return {run: 1.0 for run in ranked[:1] if abs(spends[run] - amount) <= ROUNDING * amount}
    share = (amount - spends[below]) / (spends[above] - spends[below])
    return {below: 1 - share, above: share}


def widening(scores: Sequence[float], corrected: Sequence[float]) -> float:
    """Returns the factor by which the uncertain costs raise a mean's standard error. It never narrows an interval."""
    # The 1 keeps a few tasks with equal scores from giving a huge ratio.
    plain, with_costs = (len(values) * pvariance(values) + 1 for values in (scores, corrected))
    return max(1.0, math.sqrt(with_costs / plain))


def difference(method: AtCost, rivals: Sequence[AtCost], rows: int, reach: float = 1.0) -> Difference | None:
    """Tests a method against the strongest of the rivals, as one of so many rows, on the tasks that all have."""
    tasks = sorted(set(method.scores).intersection(*(rival.scores for rival in rivals)))
    if not tasks:
        return None
    best = max(rivals, key=lambda rival: rival.score)
    factor = widening(
        [method.scores[task] - best.scores[task] for task in tasks],
        [method.corrected[task] - best.corrected[task] for task in tasks],
    )
    ours, *theirs = ([side.scores[task] for task in tasks] for side in (method, *rivals))
    return against_the_strongest(ours, theirs, Standard(reach=reach, further_comparisons=rows - 1, widening=factor))
