"""Breaks a run's scores down by family of fresh tasks. This is exploratory, so nothing here is tested."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from arc.fresh.names import read_id
from arc.metrics import metric_named, score_name
from arc.stats import interval
from debate.analysis.score_table import ScoreTable
from debate.settings.fields import Frozen
from debate.store.records import DEBATE


class FamilyScores(Frozen):
    """The final scores on the tasks of one family of rules."""

    family: str
    tasks: int
    metric: str
    score: float
    interval: tuple[float, float]
    """The score and its interval are the method's."""
    controls: dict[str, float]
    """Each complete control's score, by its arm."""


def by_family(table: ScoreTable, arms: Sequence[str], metric: str) -> list[FamilyScores]:
    """Returns the families in the order of their names. Tasks that are not fresh have none."""
    metric = score_name(metric)
    scores: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for arm in dict.fromkeys([DEBATE, *arms]):
        for row in table.final(arm):
            if (fresh := read_id(row.task)) and metric in row.expected:
                scores[fresh.family][arm].append(row.expected[metric])
    return [
        FamilyScores(
            family=family,
            tasks=len(by_arm[DEBATE]),
            metric=metric,
            score=fmean(by_arm[DEBATE]),
            interval=interval(by_arm[DEBATE], metric_named(metric).lowest),
            controls={arm: fmean(values) for arm, values in by_arm.items() if arm != DEBATE},
        )
        for family, by_arm in sorted(scores.items())
    ]
