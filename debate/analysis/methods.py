"""Groups runs into methods. A method is one protocol with its parameters and other settings, at several sizes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from arc import InputError
from arc.task import digest
from debate.analysis.labels import Settings, count, flat, mode_of, models_of, setting_text, told_apart, varying
from debate.analysis.result import Result
from debate.protocols.method import as_typed
from debate.settings.groups import DEFAULT_TOPOLOGY
from debate.store.spec import ADDITIONS

USUAL_SIZES = ("agents", "rounds")


class Family(NamedTuple):
    """Holds a method and its runs on one set of tasks. Each run has a different size."""

    name: str
    runs: list[Result]
    sizes: list[str]
    """For each run, the sizes in which it differs from the others, as in "agents=3"."""
    conditions: dict[str, Any]
    """What its runs share beside the protocol and its parameters, such as the model and the tasks."""

    @property
    def protocol(self) -> str:
        return str(self.runs[0].settings["protocol"])


def families_of(results: Sequence[Result], free: Sequence[str]) -> list[Family]:
    """Groups results by method. `free` names the settings in which a method's runs may differ, beside its own sizes."""
    templates = template_names(results)

    def conditions(result: Result) -> dict[str, Any]:
        return conditions_of(result, free) | {"templates": templates[result.run]}

    # Of two runs that hold the same debates, such as one with controls and one without, the fuller is kept.
    fullest_first = sorted(results, key=lambda result: (not result.complete, -result.tasks_scored, result.run))
    may_differ = {*free, *ADDITIONS, "task_ids", *(["identities"] if "model" in free else [])}
    order = {result.run: place for place, result in enumerate(results)}
    members = []
    for group in alike(fullest_first, may_differ):
        by_size = {digest(size_of(result, free)): result for result in reversed(group)}
        members.append(sorted(by_size.values(), key=lambda result: order[result.run]))
    members.sort(key=lambda runs: order[runs[0].run])
    firsts = [runs[0] for runs in members]
    names = names_of(firsts, list(map(conditions, firsts)), free)
    return [
        Family(name, runs, sizes_in_words(runs, free), conditions(runs[0]))
        for name, runs in zip(names, members, strict=True)
    ]


def alike(results: Sequence[Result], may_differ: Collection[str]) -> list[list[Result]]:
    """Groups results so that any two in a group differ at most in these ways. A group keeps the results' order."""
    groups: list[list[Result]] = []
    # A run that renders few templates may fit several groups. So it comes last, and joins those with its own templates.
    for result in sorted(results, key=lambda result: -len(result.spec.rendered or ())):
        free = {*may_differ, *result.provenance.sizes}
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


def checked_sizes(sizes: str | None, stored: Collection[Settings]) -> list[str]:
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
        by_protocol[result.settings["protocol"], models_of(result.settings)].append(numbers)
    return list(dict.fromkeys(name for runs in by_protocol.values() for name in varying(runs, ignore=free)))


def size_of(result: Result, free: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in flat(result.settings).items() if name in (*free, *result.provenance.sizes)}


def parameters_of(result: Result, free: Sequence[str]) -> dict[str, Any]:
    parameters = flat({"parameters": result.settings["parameters"]})
    topology = {} if result.settings["topology"] == DEFAULT_TOPOLOGY else {"topology": result.settings["topology"]}
    return {name: value for name, value in (parameters | topology).items() if name not in size_of(result, free)}


def conditions_of(result: Result, free: Sequence[str]) -> dict[str, Any]:
    """Returns what a method's runs must share, in the order in which it is used to tell methods' names apart."""
    left_out = {"protocol", "parameters", "topology", *ADDITIONS, *free}
    settings = {name: value for name, value in result.settings.items() if name not in left_out}
    identities = {} if "model" in free else result.provenance.identities
    return (
        {name: settings[name] for name in ("model", "direct") if name in settings}
        | settings
        | {"split": result.provenance.split, "tasks": result.tasks_hash[:8], "pool": result.pool}
        | {"endpoint": digest(identities)[:4]}
    )


def names_of(methods: Sequence[Result], shared: Sequence[dict[str, Any]], free: Sequence[str]) -> list[str]:
    """Names each method by its protocol and parameters, its model where models differ, and what else sets it apart."""
    codes = [each.settings["protocol"].partition("@")[2] or "shipped" for each in methods]
    conditions = [{"code": code} | own for code, own in zip(codes, shared, strict=True)]
    names = []
    for result in methods:
        words = [result.settings["protocol"].partition("@")[0]]
        words += [
            f"{name}={as_typed(value)}" for name, value in parameters_of(result, free).items() if value is not None
        ]
        for describe in (mode_of,) if "model" in free else (models_of, mode_of):
            if len({describe(other.settings) for other in methods}) > 1:
                words.append(describe(result.settings))
        names.append(", ".join(words))
    for setting in conditions[0] if conditions else ():
        if setting == "tasks":
            names = told_apart(names, [count(each.tasks, "task") for each in methods])
        names = told_apart(
            names, [f"{setting.replace('_', ' ')}={setting_text(setting, each[setting])}" for each in conditions]
        )
    return names


def sizes_in_words(runs: Sequence[Result], free: Sequence[str]) -> list[str]:
    # A protocol may have none of the sizes that were asked for.
    sizes = [size_of(result, free) or size_of(result, USUAL_SIZES) for result in runs]
    differing = list(sizes[0]) if len(sizes) == 1 else varying(sizes)
    return [", ".join(f"{name}={setting_text(name, size.get(name))}" for name in differing) for size in sizes]
