"""Measures how much a score moves with the wording of the prompt, and how sure its mean over wordings is."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from arc.metrics import metric_named
from arc.stats import interval
from arc.task import digest
from debate.analysis.result import Result
from debate.analysis.scoring import Scores
from debate.settings.fields import Frozen

WORDINGS = ("task_wording", "format_wording")
# Student's t for 95%, by a setting's number of wordings.
T_QUANTILES = {2: 12.706, 3: 4.303}


class Spread(Frozen):
    runs: list[str]
    mean: float
    standard_deviation: float
    """The standard deviation of the runs' scores."""
    standard_error: float
    """The standard error of the mean, as if both the wordings and the tasks were drawn anew."""
    interval: tuple[float, float]


def over_wordings(results: Sequence[Result]) -> list[Spread]:
    """Returns the spread of `score`, for each set of runs that differ only in wording."""
    return [spread(group, f"panel.{group[0].metric}") for group in groups_of_wordings(results)]


def headlines_over_wordings(results: Sequence[Result]) -> list[Spread]:
    """Returns the spread of the headline score, for each set of runs that differ only in wording."""
    spreads = []
    for group in groups_of_wordings(results):
        expected = [{row.task: row.expected for row in result.table.final()} for result in group]
        spreads.append(spread_of(group, expected, group[0].score_name))
    return spreads


def groups_of_wordings(results: Sequence[Result]) -> list[list[Result]]:
    """Groups the runs that differ only in wording. A group is left out until all its runs have a score."""
    groups: defaultdict[str, dict[str, Result]] = defaultdict(dict)
    for result in results:
        others = {name: value for name, value in result.settings.items() if name not in WORDINGS}
        kind = digest(others, result.tasks_hash, result.score_name, result.provenance.identities, result.pool)
        groups[kind][result.run] = result
    several = [list(runs.values()) for runs in groups.values() if len(runs) > 1]
    return [group for group in several if all(result.score is not None for result in group)]


def spread(results: Sequence[Result], score: str) -> Spread:
    """Returns how a score such as `agents.soft` varies over two or more runs that differ in wording.

    It uses the tasks that all of the runs have scored.
    """
    return spread_of(results, [result.by_task for result in results], score)


def spread_of(results: Sequence[Result], scores_by_task: Sequence[Mapping[str, Scores]], score: str) -> Spread:
    shared = [task for task in scores_by_task[0] if all(task in each for each in scores_by_task)]
    table = [[each[task][score] for task in shared] for each in scores_by_task]
    by_run, by_task = list(map(fmean, table)), list(map(fmean, zip(*table, strict=True)))
    mean, least = fmean(by_run), metric_named(score).lowest

    # Nine runs are three wordings of one thing by three of another, not nine draws.
    errors, margins = [stdev(by_task) / math.sqrt(len(shared)) if len(shared) > 1 else 0.0], [0.0]
    for setting in WORDINGS:
        scores = defaultdict(list)
        for result, value in zip(results, by_run, strict=True):
            scores[result.settings[setting]].append(value)
        if len(scores) > 1:
            errors.append(stdev(map(fmean, scores.values())) / math.sqrt(len(scores)))
            margins.append(T_QUANTILES[len(scores)] * errors[-1])
    low, high = interval(by_task, least)
    return Spread(
        runs=[result.run for result in results],
        mean=mean,
        standard_deviation=stdev(by_run),
        standard_error=math.hypot(*errors),
        interval=(
            max(least, mean - math.hypot(mean - low, *margins)),
            min(1, mean + math.hypot(high - mean, *margins)),
        ),
    )
