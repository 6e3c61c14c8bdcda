"""Builds settings from flags and a config file. Values arrive as text or TOML, and both are parsed alike."""

import json
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from arc import InputError
from arc.files import read_text
from debate.settings.experiment import Experiment
from debate.settings.groups import ProtocolSettings
from debate.settings.models import ModelSettings
from debate.settings.options import Options

Kind = TypeVar("Kind", bound=BaseModel)
FIELDS = Experiment.model_fields | Options.model_fields
# Their commas and lists make one value.
NOT_SWEPT = {"tasks", "price", "thinking_markers", "param", "parameters", "models", "name"}
# The one flag that is not named after its setting.
SET = "set"
FOR_A_SEARCH = ("at_cost", "candidate")


def flag(name: str) -> str:
    return "--" + (SET if name == "parameters" else name.replace("_", "-"))


def underscored(values: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in values.items()}


def with_config(flags: dict[str, Any], config: Path | None, further: Collection[str] = ()) -> dict[str, Any]:
    """Merges the config file's values with the flags. A flag overrides the file.

    `further` names the keys that the command takes besides the settings.
    """
    if config is None:
        return flags
    values = read_config(config, further)
    if flags.keys() & {"tasks", "n_data"}:  # either flag replaces the file's choice of tasks
        values = {name: value for name, value in values.items() if name not in ("tasks", "n_data")}
    if "param" in flags and isinstance(values.get("param"), dict):
        flags = flags | {"param": values["param"] | build(ModelSettings, {"param": flags["param"]}).param}
    if "parameters" in flags and "parameters" in values:
        given = [build(ProtocolSettings, {"parameters": each["parameters"]}).parameters for each in (values, flags)]
        flags = flags | {"parameters": given[0] | given[1]}
    return values | flags


def read_config(path: Path, further: Collection[str] = ()) -> dict[str, Any]:
    def refuse_date(value: object) -> None:
        raise InputError(f"{path}: {value} is read as a date or time, which no setting takes; put it in quotes")

    try:
        values = tomllib.loads(read_text(path))
        json.dumps(values, default=refuse_date)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return as_settings(values, path, further)


def as_settings(table: dict[str, Any], path: object, further: Collection[str] = ()) -> dict[str, Any]:
    """Returns a table of a config file under the names of the settings, and refuses a key that names none."""
    values = underscored(table)
    if SET in values:
        values["parameters"] = values.pop(SET)
    unknown = sorted(values.keys() - FIELDS - set(further))
    if unknown and unknown[0] in FOR_A_SEARCH:
        raise InputError(f"{path}: {unknown[0]} belongs at the top of a file for the command `search`")
    if unknown:
        raise InputError(f"{path}: there is no setting {unknown[0]}; the keys are the flags' names")
    models = values.get("models")
    if isinstance(models, dict):
        values["models"] = {name: underscored(row) if isinstance(row, dict) else row for name, row in models.items()}
    return values


def build(kind: type[Kind], values: dict[str, Any]) -> Kind:
    """Builds a class of settings from the values that are its fields. A bad value is refused under its flag's name."""
    try:
        return kind.model_validate({name: value for name, value in values.items() if name in kind.model_fields})
    except ValidationError as error:
        fault = error.errors()[0]
    message = fault["msg"].removeprefix("Value error, ")
    if not fault["loc"]:
        raise InputError(message)
    name = str(fault["loc"][0])
    if name == "models":
        raise InputError(f"{'.'.join(map(str, fault['loc']))}: {message}")
    has_several = isinstance(fault["input"], list) or "," in str(fault["input"])
    hint = "; for several values use `sweep`" if has_several and name not in NOT_SWEPT else ""
    raise InputError(f"{flag(name)}: {message}{hint}")
