"""Groups runs that differ in one respect: the sizes of a method, or the wordings of its prompt."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from arc import InputError
from arc.metrics import metric_named
from arc.stats import interval
from arc.task import digest
from debate.analysis.result import Result
from debate.analysis.scoring import Scores
from debate.settings.fields import Frozen
from debate.store.spec import ADDITIONS, flat, varying

USUAL_SIZES = ("agents", "rounds")
WORDINGS = ("task_wording", "format_wording")
# Student's t for 95%, by a setting's number of wordings.
T_QUANTILES = {2: 12.706, 3: 4.303}


class Family(NamedTuple):
    """Holds a method and its runs on one set of tasks. Each run has a different size."""

    name: str
    runs: list[Result]


def by_method(results: Sequence[Result], free: Sequence[str]) -> list[list[Result]]:
    """Groups results by method. `free` names the settings in which a method's runs may differ, beside its own sizes."""
    may_differ = {*free, *ADDITIONS, "task_ids", *(["identities"] if "model" in free else [])}
    order = {result.run: place for place, result in enumerate(results)}
    members = []
    for group in alike(fullest_first(results), may_differ):
        by_size = {digest(size_of(result, free)): result for result in reversed(group)}
        members.append(sorted(by_size.values(), key=lambda result: order[result.run]))
    return sorted(members, key=lambda runs: order[runs[0].run])


def fullest_first(results: Sequence[Result]) -> list[Result]:
    """Puts first the run to keep, of those that hold the same debates, such as with and without controls."""
    return sorted(results, key=lambda result: (not result.complete, -result.tasks_scored, result.run))


def alike(results: Sequence[Result], may_differ: Collection[str], own_sizes: bool = True) -> list[list[Result]]:
    """Groups results so that any two in a group differ at most in these ways. A group keeps the results' order.

    With `own_sizes` they may also differ in the parameters that their protocol declares as sizes.
    """
    groups: list[list[Result]] = []
    # A run that renders few templates may fit several groups. So it comes last, and joins those with its own templates.
    for result in sorted(results, key=lambda result: -len(result.spec.rendered or ())):
        free = {*may_differ, *(result.provenance.sizes if own_sizes else ())}
        fitting = [group for group in groups if all(result.differences(each) <= free for each in group)]
        if fitting:
            min(fitting, key=lambda group: group[0].spec.own_templates != result.spec.own_templates).append(result)
        else:
            groups.append([result])
    order = {result.run: place for place, result in enumerate(results)}
    return [sorted(group, key=lambda result: order[result.run]) for group in groups]


def template_names(results: Sequence[Result]) -> dict[str, str]:
    """Returns a short name for each run's own templates, by the run's id. Those that no run rendered are left out."""
    rendered = {name for result in results for name in result.spec.own_templates_for(result.spec)}
    own = {result.run: result.spec.own_templates for result in results}
    return {run: digest({name: each[name] for name in rendered & each.keys()})[:8] for run, each in own.items()}


def checked_sizes(sizes: str | None, stored: Collection[Mapping[str, Any]]) -> list[str]:
    """Returns the names in a value of --size. It is enough for one of the stored runs to have a name."""
    if not sizes:
        return list(USUAL_SIZES)
    names = [name.strip().replace("-", "_") for name in sizes.split(",")]
    parameters = {name for settings in stored for name in flat({"parameters": settings["parameters"]})}
    for name in names:
        if name in ("protocol", "seed", *ADDITIONS) or not any(name in flat(settings) for settings in stored):
            examples = ", ".join([*USUAL_SIZES, *sorted(parameters), "max-tokens"])
            raise InputError(f"--size {name}: a size is a setting or a parameter of these runs, such as {examples}")
    return names


def other_sizes(results: Sequence[Result], free: Sequence[str]) -> list[str]:
    """Returns the further sizes that were swept: --max-tokens, and the parameters that are whole numbers."""
    by_protocol = defaultdict(list)
    for result in results:
        settings = {name: result.settings[name] for name in ("parameters", "max_tokens")}
        numbers = {
            name: value
            for name, value in flat(settings).items()
            if type(value) is int and name not in result.provenance.sizes
        }
        by_protocol[result.settings["protocol"], tuple(result.settings["model"])].append(numbers)
    return list(dict.fromkeys(name for runs in by_protocol.values() for name in varying(runs, ignore=free)))


def size_of(result: Result, free: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in flat(result.settings).items() if name in (*free, *result.provenance.sizes)}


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

    It gives the `mean`, `standard_deviation`, `standard_error` and `interval`, on the tasks that all have scored.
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
