"""Makes every comparison, and sets the levels at which it is tested. Only --sequential looks more than once."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean, pvariance
from typing import NamedTuple, Self

from arc import InputError
from arc.difference import LEVEL, Difference, Pair, Standard, against_the_strongest, paired_together
from arc.metrics import bare_name, checked_metric, metric_named, score_name
from debate.analysis import notes
from debate.analysis.notes import Note, about, distinct
from debate.analysis.score_table import Row, counts_in, total_spend
from debate.settings.fields import Frozen
from debate.store.run import Run

SHARES = (0.25, 0.5, 0.75, 1)
# Two-sided. Together they give a false finding a chance of at most 0.05.
LEVELS = (0.0031, 0.0105, 0.0213, 0.0365)
# One-sided, for "no difference". Early looks can seldom say that, which leaves more of the 0.05 for the last.
MARGIN_TAILS = (0.0031, 0.0105, 0.0213, 0.045)


class TaskScore(NamedTuple):
    score: float
    cost_usd: float | None
    tokens: float | None


@dataclass(frozen=True)
class Series:
    """One side of a comparison. Its tasks go by their content, so that copies of one task count once."""

    name: str
    tasks: Mapping[str, TaskScore]
    copy_input: Mapping[str, float] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    """What became of its turns."""
    notes: Sequence[Note] = ()
    corrected: Mapping[str, float] = field(default_factory=dict)
    """For interpolated scores, each less what the task's spend beyond the budget would buy. Only the spread counts."""

    @classmethod
    def of(cls, name: str, rows: Sequence[Row], metric: str, own_notes: Sequence[Note] = ()) -> Self:
        copies = defaultdict(list)
        for row in rows:
            copies[row.content].append(row)

        def mean(content: str, score: str) -> float:
            return fmean(row.expected[score] for row in copies[content])

        metric, counts = score_name(checked_metric(metric)), counts_in(rows)
        tasks = {content: TaskScore(mean(content, metric), **total_spend(same)) for content, same in copies.items()}
        copied = {content: mean(content, f"copy_input.{bare_name(metric)}") for content in copies}
        return cls(name, tasks, copied, counts, distinct([*notes.lost_turns(counts), *own_notes]))

    def scores_on(self, tasks: Sequence[str]) -> list[float]:
        return [self.tasks[task].score for task in tasks]


class Side(Frozen):
    name: str
    score: float
    tokens: float | None
    cost_usd: float | None
    was_tried: bool = True
    """False if it lost most of its turns, or most of those after the opening round."""


class Comparison(Frozen, Difference):
    """Holds the test of two sides, paired by task."""

    metric: str
    """The metric of the test."""
    first: Side
    """The `name`, `score`, `tokens` and `cost_usd` of the first side."""
    second: Side
    """The same for the second. Controls are named "independent voting", "refining alone" and "reading a placebo"."""
    spend_ratio: float | None
    """The second side's spend divided by the first's."""
    copy_input: float
    """The score for copying the input, in that metric."""
    conclusive: bool
    """Whether the outcome is higher or lower. If it is, the counts of tasks needed are None."""
    primary: bool = False
    """Whether this is a run's comparison with voting."""
    arm: str | None = None
    """The control's arm, if the second side is one."""
    skipped: int = 0
    """How many tasks --skip-failed left out of either side."""
    notes: list[Note] = []
    """What weakens the comparison. A note without a subject is about the first side, or about both."""

    @property
    def is_informative(self) -> bool:
        """Whether it tells anything about the methods. Beating a side that lost most of its turns does not."""
        winner, loser = (self.first, self.second) if self.outcome == "higher" else (self.second, self.first)
        return self.outcome != "uninformative" and (loser.was_tried or not winner.was_tried)

    def with_notes(self, *more: Note) -> Self:
        return self.model_copy(update={"notes": distinct([*self.notes, *more])})


def compare(contests: Sequence[tuple[Series, Sequence[Series]]], metric: str, standard: Standard) -> list[Comparison]:
    """Compares each series with its rivals on the tasks that all have, and corrects for the number of contests.

    The first of the rivals must be the strongest. It is the second side, but to be higher a series must beat them all.
    """
    standard = replace(standard, reach=metric_named(metric).reach)
    tasks = [shared_tasks(first, rivals) for first, rivals in contests]
    pairs = [
        [pair_of(first, rival, on) for rival in rivals] for (first, rivals), on in zip(contests, tasks, strict=True)
    ]
    if all(len(each) == 1 for each in pairs):
        differences = paired_together([pair for [pair] in pairs], standard)
    else:
        standard = replace(standard, further_comparisons=standard.further_comparisons + len(contests) - 1)
        differences = [against_the_strongest(each, standard) for each in pairs]
    return [
        comparison_of(first, rivals[0], on, difference, score_name(metric))
        for (first, rivals), on, difference in zip(contests, tasks, differences, strict=True)
    ]


def shared_tasks(first: Series, rivals: Sequence[Series]) -> list[str]:
    shared = set(first.tasks).intersection(*(rival.tasks for rival in rivals))
    if not shared:
        raise InputError(f"{first.name} and {rivals[0].name} share no scored task")
    return sorted(shared)


def pair_of(first: Series, second: Series, tasks: Sequence[str]) -> Pair:
    ours, theirs = first.scores_on(tasks), second.scores_on(tasks)
    if not (first.corrected or second.corrected):
        return Pair(ours, theirs)
    scores = list(zip(tasks, ours, theirs, strict=True))
    corrected = [first.corrected.get(task, one) - second.corrected.get(task, other) for task, one, other in scores]
    return Pair(ours, theirs, widening([one - other for _, one, other in scores], corrected))


def widening(scores: Sequence[float], corrected: Sequence[float]) -> float:
    """Returns the factor by which uncertain costs raise a mean's standard error. It never narrows an interval."""
    # The 1 keeps a few tasks with equal scores from giving a huge ratio.
    plain, with_costs = (len(values) * pvariance(values) + 1 for values in (scores, corrected))
    return max(1.0, math.sqrt(with_costs / plain))


def comparison_of(first: Series, second: Series, tasks: Sequence[str], found: Difference, metric: str) -> Comparison:
    ours, theirs = side_of(first, tasks), side_of(second, tasks)
    is_at_limit = notes.distance_from_limit(ours.score, theirs.score) <= notes.AT_LIMIT
    if not found.is_conclusive and (is_at_limit or not (ours.was_tried and theirs.was_tried)):
        found = replace(found, outcome="uninformative")
    ratio, unit = spend_ratio(ours, theirs)
    copied = fmean(first.copy_input.get(task, 0.0) for task in tasks)
    remarks = [
        *first.notes,
        *about(second.name, second.notes),
        *notes.floor_or_ceiling(ours.score, theirs.score, copied),
        *about(second.name, notes.unequal_spend(ratio, unit)),
    ]
    if len(tasks) < max(len(first.tasks), len(second.tasks)):
        remarks.append(notes.note("fewer_tasks", tasks=len(tasks)))
    fields = {"metric": metric, "first": ours, "second": theirs, "spend_ratio": ratio, "copy_input": copied}
    return Comparison.model_validate(
        asdict(found.settled()) | fields | {"conclusive": found.is_conclusive, "notes": distinct(remarks)}
    )


def side_of(series: Series, tasks: Sequence[str]) -> Side:
    spend = total_spend([series.tasks[task] for task in tasks])
    score = fmean(series.scores_on(tasks))
    return Side(name=series.name, score=score, was_tried=notes.was_tried(series.counts), **spend)


def spend_ratio(first: Side, second: Side) -> tuple[float | None, str]:
    """Returns the second side's spend over the first's, and its unit."""
    if first.cost_usd and second.cost_usd:
        return second.cost_usd / first.cost_usd, "dollars"
    return second.tokens / first.tokens if first.tokens and second.tokens else None, "tokens"


class Look(Frozen):
    number: int
    tasks: int
    level: float
    margin_tail: float


def looks_of(run: Run) -> list[Look]:
    """Returns the interim analyses. If two have the same number of tasks, the later one is kept."""
    if not run.settings.sequential:
        return [Look(number=1, tasks=len(run.tasks), level=LEVEL, margin_tail=LEVEL / 2)]
    looks = [
        Look(number=number, tasks=math.ceil(share * len(run.tasks)), level=level, margin_tail=tail)
        for number, (share, level, tail) in enumerate(zip(SHARES, LEVELS, MARGIN_TAILS, strict=True), 1)
    ]
    return list({look.tasks: look for look in looks}.values())


def final_look(run: Run) -> Look:
    return next(look for look in looks_of(run) if look.tasks == (run.settled_after or len(run.tasks)))


def standard_of(run: Run, margin: float | None = None) -> Standard:
    """Returns the significance levels for a run's comparisons, given its last look and a margin in points."""
    look = final_look(run)
    return Standard(look.level, (margin or run.margin) / 100, look.margin_tail, tasks_available=run.tasks_available)


def standard_among(runs: int, look: Look | None, margin: float, tasks_available: int | None) -> Standard:
    """Returns the levels for one of several runs that are shown together. Each gets an equal share of the level."""
    standard = Standard(margin=margin, further_comparisons=runs - 1, tasks_available=tasks_available)
    if look is None:
        return standard
    # The levels of the looks add up to more than LEVEL. That is sound at their own size, but not at a fraction of it.
    scale = LEVEL / sum(LEVELS)
    return replace(standard, level=scale * look.level, margin_tail=scale * look.margin_tail)
