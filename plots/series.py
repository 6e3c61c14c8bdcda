"""Places runs on a figure's axes, and groups them into lines. The runs on one line differ only along those axes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from arc.metrics import is_of_agents
from arc.task import digest
from debate.analysis.methods import USUAL_SIZES, alike, fullest_first
from debate.analysis.result import Result
from debate.display.names import described, labels_of, split_labels, text_of, title_label
from debate.protocols.method import sizes_of
from debate.store.spec import ADDITIONS, flat
from plots.caption import marks_of

# What changes along with each of these axes.
BROUGHT_BY = {
    **dict.fromkeys(("endpoint", "model", "dtype", "quantize", "judge_model", "parser_model"), ("identities",)),
    "protocol": ("code", "templates"),
    "verdict": ("identities", "code", "judge_model"),
    "split": ("tasks", "count"),
}
Line = list[Result]


def facts_of(result: Result) -> dict[str, Any]:
    """Returns a run's value for everything that can be an axis, by name."""
    return {name: value for name, value in flat(result.settings).items() if name not in ADDITIONS} | {
        "split": result.provenance.split,
        "tasks": result.tasks_hash[:8],
        "pool": result.pool,
        "templates": digest(result.spec.own_templates)[:8],
        "endpoint": digest(result.provenance.identities)[:4],
    }


def place_on(axis: str, result: Result) -> Any:
    """Returns a run's value on an axis. Its agents and rounds are those that it really had, whatever the settings."""
    settings = result.settings
    if axis == "agents":
        return settings["agents"] if "agents" in sizes_of(settings["protocol"]) else None
    if axis == "rounds":  # One round may take several stages, such as a criticism and a rewrite.
        stages = len(result.by_round)
        return min(stages, settings["rounds"]) if "rounds" in sizes_of(settings["protocol"]) else stages
    if axis == "protocol":  # One with other parameters or other code counts as another.
        code = settings["protocol"].partition("@")[2]
        return text_of(title_label(settings, ("model", "direct", "size", "disguise"))) + (code and f" ({code})")
    return facts_of(result)[axis]


def has_axes(result: Result, axes: Sequence[str]) -> bool:
    """Says whether a run has a place on each axis. It has none on a parameter or a size that its protocol lacks."""
    return all(place_on(axis, result) if axis in USUAL_SIZES else axis in facts_of(result) for axis in axes)


def free_along(axes: Sequence[str], results: Sequence[Result]) -> set[str]:
    """Returns the axes, together with all else in which these runs may differ on one line."""
    free = {*axes, *(name for axis in axes for name in BROUGHT_BY.get(axis, ()))}
    if "protocol" in axes:
        free |= {name for result in results for name in flat({"parameters": result.settings["parameters"]})}
    if all(is_of_agents(result.score_name) for result in results):  # The pool bears only on final answers.
        free.add("pool")
    return free


def lines_along(axes: Sequence[str], results: Sequence[Result]) -> list[Line]:
    """Groups the runs that differ only along the axes. A line has one run at each place, in the results' order."""
    by_end = defaultdict(list)
    for result in fullest_first([result for result in results if has_axes(result, axes)]):
        by_end[result.look.tasks if result.look and result.look.tasks < result.tasks else None].append(result)
    same_debates = {*ADDITIONS, "task_ids"}
    may_differ = same_debates | free_along(axes, results)
    lines, displaced = [], []
    for group in (group for ended in by_end.values() for group in alike(ended, may_differ, own_sizes=False)):
        by_place: dict[str, Result] = {}
        for result in group:
            first = by_place.setdefault(digest([place_on(axis, result) for axis in axes]), result)
            # One that was only allowed more rounds adds nothing. A model at another endpoint starts another line.
            if first.differences(result) - same_debates - {"rounds", "pool"}:
                displaced.append(result)
        lines.append(list(by_place.values()))
    lines += lines_along(axes, displaced) if displaced else []
    order = {result.run: index for index, result in enumerate(results)}
    lines = [sorted(line, key=lambda result: order[result.run]) for line in lines]
    return sorted(lines, key=lambda line: order[line[0].run])


def line_labels(lines: Sequence[Line], axes: Sequence[str]) -> tuple[str, list[str]]:
    """Returns what the lines share, and what sets each apart. A line of one run has that run's name, if any."""
    without = free_along(axes, [result for line in lines for result in line])
    shared, rests = split_labels(labels_of(described([line[0] for line in lines]), without))
    names = [line[0].name if len(line) == 1 else None for line in lines]
    return shared, [
        (name or rest or shared) + marks_of(line) for name, rest, line in zip(names, rests, lines, strict=True)
    ]
