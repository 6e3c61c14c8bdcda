"""Lists the metrics. The flags, the scores, the intervals and the wording all follow from this one table."""

from collections.abc import Callable
from typing import NamedTuple

from arc.errors import InputError
from arc.grid import Grid
from arc.scores import exact, overlap, progress, soft


class Metric(NamedTuple):
    score: Callable[[Grid | None, Grid, Grid], float]
    """Scores one answer, given the solution and the test input."""
    title: str
    meaning: str
    """Words that can follow "Scores are"."""
    lowest: float = 0.0
    has_two_attempts: bool = False
    """True if a final answer counts as solved when either of its two attempts is exact."""

    @property
    def reach(self) -> float:
        """The widest possible gap between two scores."""
        return 1 - self.lowest


METRICS = {
    "exact": Metric(
        lambda answer, solution, _: exact(answer, solution), "solved", "the percentage of tasks solved exactly"
    ),
    "soft": Metric(
        lambda answer, solution, _: soft(answer, solution),
        "soft score",
        "the percentage of cells that are right, where a missing or extra cell counts as wrong",
    ),
    "overlap": Metric(
        lambda answer, solution, _: overlap(answer, solution),
        "overlap score",
        "the percentage of the solution's cells that are right",
    ),
    "progress": Metric(
        progress,
        "progress score",
        "the percentage of needed changes that were made, less the percentage of other cells that were spoiled",
        lowest=-1.0,
    ),
    "pass@2": Metric(
        lambda answer, solution, _: exact(answer, solution),
        "solved in two tries",
        "the percentage of tasks solved by one of two attempts",
        has_two_attempts=True,
    ),
}
CHOICES = (*METRICS, *(f"agents.{name}" for name, metric in METRICS.items() if not metric.has_two_attempts))
"""The values of --metric. A bare name scores the final answer, and agents.NAME the agents' own answers."""


def checked_metric(metric: str) -> str:
    choice = metric.removeprefix("verdict.")
    if choice not in CHOICES:
        raise InputError(f"there is no metric {metric}; the metrics are {', '.join(CHOICES)}")
    return choice


def bare_name(metric: str) -> str:
    """Returns "soft" for "soft", "verdict.soft" and "agents.soft"."""
    return metric.rpartition(".")[2]


def is_of_agents(metric: str) -> bool:
    """Says whether a metric scores the agents' own answers, and not the final answer."""
    return metric.startswith("agents.")


def metric_named(metric: str) -> Metric:
    return METRICS[bare_name(metric)]


def score_name(metric: str) -> str:
    """Returns a metric's name with whose answers it scores, as in "verdict.soft" for "soft"."""
    return metric if "." in metric else f"verdict.{metric}"
