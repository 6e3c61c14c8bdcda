"""Groups runs into methods. A method is one protocol with its parameters and other settings, at several sizes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from arc import InputError
from arc.task import digest
from debate.analysis.result import Result
from debate.store.spec import ADDITIONS, flat, varying

USUAL_SIZES = ("agents", "rounds")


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
