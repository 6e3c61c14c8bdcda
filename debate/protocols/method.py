"""Loads the protocol that an experiment tests, whether shipped or a user's, and checks its parameters."""

import importlib
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast, get_args

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from arc import InputError
from debate.settings import extensions
from debate.settings.catalogue import LIBRARY
from debate.settings.experiment import Experiment
from debate.settings.groups import DEFAULT_TOPOLOGY, Topology
from debate.store.fingerprint import fingerprint

# --topology is another way to write --set topology=…, and is stored as a setting of its own.
TOPOLOGY = "topology"
MAX_DEPTH = 100


class Size:
    """Marks a parameter that makes a protocol larger, as in `layers: Annotated[int, Size] = 2`.

    Tables and figures take runs that differ only in sizes as one method.
    """


@dataclass(frozen=True)
class Method:
    """The method under test: a protocol's name, its function and the parameters that were set."""

    name: str
    """The name of a shipped protocol, or the fingerprint of a user's function."""
    function: Callable[..., Any]
    given: dict[str, Any]
    """The parameters that the user set, converted to the types that the function takes."""

    @classmethod
    def of(cls, experiment: Experiment) -> "Method":
        function = function_of(experiment.protocol)
        name = experiment.protocol if experiment.protocol in LIBRARY else name_of_own(function)
        asked = dict(experiment.parameters)
        if experiment.topology != DEFAULT_TOPOLOGY:
            if TOPOLOGY not in parameters_of(function):
                raise InputError(f"--topology is for protocols with that parameter; {name} decides who reads whom")
            asked.setdefault(TOPOLOGY, experiment.topology)
        return cls(name, function, checked(asked, function, name.partition("@")[0]))

    @property
    def is_shipped(self) -> bool:
        """True for a shipped protocol, and for a verbatim copy of one."""
        return self.name in LIBRARY

    @property
    def defaults(self) -> dict[str, Any]:
        """Returns the defaults as JSON. Those that JSON cannot hold are left out, and the fingerprint covers them."""
        defaults = {}
        for name, parameter in parameters_of(self.function).items():
            if parameter.default is not parameter.empty and is_plain(parameter.default):
                defaults[name] = to_jsonable_python(parameter.default)
        return defaults

    @property
    def arguments(self) -> dict[str, Any]:
        """Returns the function's arguments: the given values, and the default lists and dicts.

        Those defaults are passed so that each puzzle gets its own copy. An empty one is not passed, because the
        function may use it as a log.
        """
        defaults = {name: each.default for name, each in parameters_of(self.function).items() if is_plain(each.default)}
        return {
            name: value for name, value in defaults.items() if value and isinstance(value, list | dict)
        } | self.given

    @property
    def at_default(self) -> list[str]:
        """Returns the names of the parameters that have their default values, whether or not they were set."""
        given = to_jsonable_python(self.given)
        return [name for name, default in self.defaults.items() if given.get(name, default) == default]

    @property
    def sizes(self) -> list[str]:
        """Returns the names of the parameters that are marked as sizes."""
        sizes = []
        for name, parameter in parameters_of(self.function).items():
            with suppress(NameError, AttributeError, SyntaxError):  # `checked` reports it if the parameter is set
                sizes += [name] if is_size(annotation_of(parameter, self.function)) else []
        return sizes

    def as_settings(self) -> dict[str, Any]:
        """Returns what a run stores of the method."""
        parameters = self.defaults | to_jsonable_python(self.given)
        settings: dict[str, Any] = {"protocol": self.name, "parameters": parameters}
        if self.defaults.get(TOPOLOGY) == DEFAULT_TOPOLOGY and parameters[TOPOLOGY] in get_args(Topology):
            settings[TOPOLOGY] = parameters.pop(TOPOLOGY)
        return settings


def name_of_own(function: Callable[..., Any]) -> str:
    """Returns the fingerprint of a user's protocol, or the name of the shipped one that it copies."""
    own, namesake = fingerprint(function), extensions.name_of(function).replace("_", "-")
    return namesake if namesake in LIBRARY and own == fingerprint(function_of(namesake)) else own


def function_of(protocol: Any) -> Callable[..., Any]:
    """Returns the function that a value of --protocol stands for."""
    is_shipped = protocol in LIBRARY
    found = (
        getattr(module_of(protocol), protocol.replace("-", "_")) if is_shipped else extensions.own_function(protocol)
    )
    return cast(Callable[..., Any], found)


def module_of(name: str) -> Any:
    return importlib.import_module(f"debate.protocols.library.{name.replace('-', '_')}")


def summary_of(function: Callable[..., Any]) -> str:
    """Returns the first paragraph of a protocol's docstring, on one line."""
    return " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())


def method_name(protocol: str) -> str:
    """Returns a protocol's name without the hash that a user's function is stored under."""
    return protocol.partition("@")[0]


def sizes_of(name: str) -> tuple[str, ...]:
    """Returns those of "agents" and "rounds" that a label of this protocol gives. A library file may name its own."""
    return getattr(module_of(name), "SIZES", ("agents",)) if name in LIBRARY else ("agents",)


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    with suppress(ValueError, TypeError):  # a callable may have no signature
        return {
            name: each
            for name, each in inspect.signature(function).parameters.items()
            if each.kind is each.KEYWORD_ONLY
        }
    return {}


def described(function: Callable[..., Any]) -> list[str]:
    """Returns each parameter as in "k=2", or with its name alone if it has no default."""
    return [
        name if parameter.default is parameter.empty else f"{name}={as_typed(parameter.default)}"
        for name, parameter in parameters_of(function).items()
    ]


def as_typed(value: object) -> str:
    """Writes a value as a user would type it after --set, or as "…" if it cannot be typed."""
    if not is_plain(value):
        return "…"
    plain = to_jsonable_python(value)
    return plain if isinstance(plain, str) else json.dumps(plain)


def is_plain(value: object, depth: int = 0) -> bool:
    """Says whether a value can be stored as JSON and is the same in every process."""
    if depth > MAX_DEPTH:
        return False
    if isinstance(value, list | tuple):
        return all(is_plain(item, depth + 1) for item in value)
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_plain(item, depth + 1) for key, item in value.items())
    if isinstance(value, set | frozenset) or hasattr(value, "__next__"):
        return False
    with suppress(PydanticSerializationError, ValueError):
        return bool(json.dumps(to_jsonable_python(value), allow_nan=False))
    return False


def checked(asked: dict[str, Any], function: Callable[..., Any], protocol: str) -> dict[str, Any]:
    """Returns the values converted to their parameters' types.

    A bad, unknown or missing one raises an InputError that lists the protocol's parameters.
    """
    known = parameters_of(function)
    listed = f"its parameters are {', '.join(described(function))}"
    if not known:
        listed = "it has none. A protocol's parameters stand after a *, as in (panel, *, k: int = 2)"
    values = {}
    for name, value in asked.items():
        if name not in known:
            raise InputError(f"--set {name}: {protocol} has no such parameter; {listed}")
        try:
            values[name] = converted(value, known[name], function)
        except ValidationError as error:
            hint = "; for several values use `sweep`" if "," in str(value) else ""
            raise InputError(
                f"--set {name}={value}: {error.errors()[0]['msg']}{hint}; for {protocol} {listed}"
            ) from None
        except (PydanticUserError, NameError, AttributeError, SyntaxError):
            raise InputError(f"--set {name}: its annotation in {protocol} names no type that can be set") from None
        if not is_plain(values[name]):
            raise InputError(f"--set {name}: a value is a finite number, a text, or a list or dict of those; {listed}")
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name not in values:
            raise InputError(f"{protocol} needs --set {name}=VALUE; {listed}")
    return values


def annotation_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    names = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    return eval(parameter.annotation, names) if isinstance(parameter.annotation, str) else parameter.annotation


def is_size(annotation: object) -> bool:
    return annotation is Size or isinstance(annotation, Size) or any(map(is_size, get_args(annotation)))


def converted(value: object, parameter: inspect.Parameter, function: Callable[..., Any]) -> object:
    """Converts a value to its parameter's type. A string is read as JSON if that gives another allowed type."""
    annotation = annotation_of(parameter, function)
    if annotation is parameter.empty:
        annotation = type(parameter.default) if isinstance(parameter.default, str | int | float) else Any
    adapter: TypeAdapter[object] = TypeAdapter(annotation)
    if isinstance(value, str):
        with suppress(ValidationError):
            parsed = adapter.validate_json(value.strip(), strict=True)
            if not isinstance(parsed, str):
                return parsed
    return adapter.validate_python(value)
