"""Turns settings that have several values into a list of experiments."""

import itertools
import re
from collections.abc import Callable, Collection
from typing import Any

from arc import InputError
from debate.settings.config import NOT_SWEPT, as_settings, build, underscored
from debate.settings.experiment import Experiment
from debate.settings.groups import DEFAULT_TOPOLOGY, ProtocolSettings
from debate.settings.options import Options

MAX_EXPERIMENTS = 1000
SEATED = ("model", "role", "control")
# A comma inside brackets or quotes belongs to a value in JSON.
COMMA_OR_JSON = re.compile(r'"(?:\\.|[^"\\])*"|[\[\]{},]')
ParametersOf = Callable[[Any], Collection[str]]
ALL_WORDINGS = {"task_wording": [1, 2, 3], "format_wording": [1, 2, 3]}


def experiments(
    values: dict[str, Any], *, sweep: bool, wordings: bool, parameters_of: ParametersOf = lambda _: ()
) -> list[Experiment]:
    """Returns the experiments that the values describe. In a sweep, each combination of alternatives is one.

    `parameters_of` names the parameters of a value of --protocol.
    """
    axes: dict[str, list[Any]] = {}
    for name, value in values.items():
        if not isinstance(value, str | list):
            continue
        if name in SEATED:
            axes[name] = panels(value)
        elif sweep and name in Experiment.model_fields.keys() - NOT_SWEPT:
            axes[name] = alternatives(value) if isinstance(value, str) else value
    for name in SEATED:
        if not sweep and len(axes.get(name, [])) > 1:
            raise InputError(f"--{name}: commas need `sweep`; repeat --{name} to have different {name}s")
    if sweep:
        axes["parameters"] = assignments(
            build(ProtocolSettings, {"parameters": values.get("parameters", {})}).parameters
        )
    if wordings:
        axes |= ALL_WORDINGS
    combinations = list(itertools.islice(itertools.product(*axes.values()), MAX_EXPERIMENTS + 1))
    if not 1 <= len(combinations) <= MAX_EXPERIMENTS:
        raise InputError(f"a sweep must have from 1 to {MAX_EXPERIMENTS} experiments")
    every = [build(Experiment, values | dict(zip(axes, each, strict=True))) for each in combinations]
    return with_their_own_parameters(every, parameters_of) if len(axes.get("protocol", [])) > 1 else every


def candidates(values: dict[str, Any], parameters_of: ParametersOf) -> list[Experiment]:
    """Returns the experiments of a search. Each [[candidate]] table is a sweep, and overrides the other values."""
    tables = values.get("candidate", [{}])
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise InputError("each candidate is a table of settings, under a line [[candidate]]")
    every = []
    for number, table in enumerate(tables, 1):
        own = as_settings(table, f"candidate {number}")
        if shared := sorted(own.keys() & Options.model_fields):
            raise InputError(f"candidate {number}: {shared[0]} holds for the whole search; put it at the top")
        method = {"protocol": "debate"} if "candidate" in values and "preset" not in values | own else {}
        every += experiments(method | values | own, sweep=True, wordings=False, parameters_of=parameters_of)
    return every


def assignments(parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns every combination of the values that --set gives."""
    axes = [
        json_alternatives(value) if isinstance(value, str) else value if isinstance(value, list) else [value]
        for value in parameters.values()
    ]
    combinations = itertools.islice(itertools.product(*axes), MAX_EXPERIMENTS + 1)
    return [dict(zip(parameters, each, strict=True)) for each in combinations]


def json_alternatives(text: str) -> list[str]:
    depth, start, parts = 0, 0, []
    for found in COMMA_OR_JSON.finditer(text):
        depth += (found[0] in ("[", "{")) - (found[0] in ("]", "}"))
        if found[0] == "," and depth <= 0:
            parts.append(text[start : found.start()])
            start = found.end()
    return [part.strip() for part in [*parts, text[start:]]]


def with_their_own_parameters(every: list[Experiment], parameters_of: ParametersOf) -> list[Experiment]:
    """Gives each parameter only to the protocols that have it. One that none has stays, and is refused later."""
    known = {name for each in every for name in parameters_of(each.protocol)}
    distinct: list[Experiment] = []
    for each in every:
        foreign = known - set(parameters_of(each.protocol))
        changes: dict[str, Any] = {
            "parameters": {name: value for name, value in each.parameters.items() if name not in foreign}
        }
        fitted = each.model_copy(update=changes | ({"topology": DEFAULT_TOPOLOGY} if "topology" in foreign else {}))
        if fitted not in distinct:
            distinct.append(fitted)
    return distinct


def alternatives(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def panels(given: str | list[Any]) -> list[tuple[str, ...]]:
    """Returns every panel that the values describe.

    A list has one entry per seat, and commas give a seat's alternatives.
    """
    seats = [given] if isinstance(given, str) else given
    return list(itertools.islice(itertools.product(*(alternatives(str(seat)) for seat in seats)), MAX_EXPERIMENTS + 1))


def one_step_from(around: str, every: list[Experiment]) -> list[Experiment]:
    """Returns the experiments that differ from the centre in at most one setting.

    `around` gives it as NAME=VALUE pairs.
    """
    pairs = (part.partition("=") for part in alternatives(around))
    centre = underscored({name: value for name, _, value in pairs})
    parameters = {name: centre.pop(name) for name in list(centre) if any(name in each.parameters for each in every)}
    unknown = sorted(centre.keys() - Experiment.model_fields.keys())
    if unknown:
        raise InputError(f"--around: there is no setting {unknown[0]}")
    middle = build(Experiment, every[0].model_dump() | centre)

    def steps(each: Experiment) -> int:
        in_settings = sum(getattr(each, name) != getattr(middle, name) for name in centre)
        return in_settings + sum(str(each.parameters.get(name, value)) != value for name, value in parameters.items())

    near = [each for each in every if steps(each) <= 1]
    if not near:
        raise InputError("--around leaves no experiment of this sweep")
    return near
