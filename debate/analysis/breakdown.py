"""Breaks the scores down by kind of puzzle, family of rules and seed. This is exploratory, and not tested."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean, stdev

from arc.difference import Standard, paired
from arc.fresh.names import read_id
from arc.metrics import bare_name, metric_named, score_name
from arc.stats import interval
from debate.analysis.score_table import LARGEST, SIZES, ScoreTable
from debate.analysis.scoring import mean_of
from debate.protocols.control import arm_name
from debate.settings.fields import Frozen
from debate.store.records import DEBATE, SOLO, VOTING
from debate.store.run import Run

ORDER = ["all agree", "split", "no program passes", *SIZES.values(), LARGEST]


class Part(Frozen):
    by: str
    """`opening`, `size` or `model`."""
    group: str
    against: str
    metric: str
    tasks: int
    first: float
    second: float
    difference: float
    interval: tuple[float, float]
    exploratory: bool = True


class OverSeeds(Frozen):
    """Says how much an arm's final score moves from one repeat to the next, on the same tasks."""

    metric: str
    scores: dict[str, float]
    """By seed."""
    mean: float
    standard_deviation: float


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


def breakdown(table: ScoreTable, run: Run, arms: Collection[str], metric: str) -> list[Part]:
    """Returns the difference within each group. A task counts once in each group that any of its cases falls in."""
    metric = score_name(metric)
    control = VOTING if VOTING in arms and metric.startswith("verdict.") else SOLO
    ways = [("opening", control, metric), ("size", control, metric)]
    ways.append(("model", SOLO, f"agents.{bare_name(metric)}"))
    order = [*ORDER, *run.settings.seats]
    parts = []
    for by, arm, name in ways:
        pairs = pairs_by_group(table, by, arm) if arm in arms else {}
        for group in sorted(pairs, key=order.index):
            first, second = zip(*pairs[group], strict=True)
            found = paired(first, second, Standard(reach=metric_named(name).reach))
            figures = {field: getattr(found, field) for field in ("tasks", "difference", "interval")}
            figures |= {"first": fmean(first), "second": fmean(second)}
            parts.append(Part(by=by, group=group, against=arm_name(arm), metric=name, **figures))
    return parts


def pairs_by_group(table: ScoreTable, by: str, control: str) -> dict[str, list[tuple[float, float]]]:
    pairs = defaultdict(list)
    for ours, theirs in zip(table.final(DEBATE), table.final(control), strict=True):
        for group in ours.parts.get(by, {}).keys() & theirs.parts.get(by, {}).keys():
            pairs[group].append((ours.parts[by][group], theirs.parts[by][group]))
    return pairs


def over_seeds(table: ScoreTable, arms: Collection[str], metric: str) -> dict[str, OverSeeds]:
    """Returns the spread of each of these arms, if the run has several repeats."""
    by_arm = {arm: mean_of(row.parts.get("seed", {}) for row in table.final(arm)) for arm in arms}
    return {
        arm: OverSeeds(
            metric=score_name(metric),
            scores=scores,
            mean=fmean(scores.values()),
            standard_deviation=stdev(scores.values()),
        )
        for arm, scores in by_arm.items()
        if len(scores) > 1
    }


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
