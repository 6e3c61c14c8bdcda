"""Provides what settings are declared with: their base class, their marks and the types that several share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo
from pydantic_core import from_json, to_json

from arc import InputError
from arc.terminal import printable

Mark = TypeVar("Mark")
MAX_NAME = 200


class Frozen(BaseModel):
    """A value that cannot change and takes no unknown field."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class SettingGroup(Frozen):
    """Holds a group of settings. Each field's docstring is its help text."""

    model_config = ConfigDict(use_attribute_docstrings=True)


@dataclass(frozen=True)
class Before:
    """Marks a field of a request with the value at which it is left out of a call's key.

    Requests were sent with that value before the field existed. It never changes, even if the default does.
    """

    value: object


@dataclass(frozen=True)
class Unrecorded:
    """Marks a setting that a run does not store, because it decides no turn or its spec holds it in another form."""


@dataclass(frozen=True)
class Metavar:
    """Marks a setting with the word that stands for its value in --help."""

    text: str

    @classmethod
    def of(cls, choices: object, *others: str) -> "Metavar":
        return cls("|".join([*get_args(choices), *others]))


def mark_of(field: FieldInfo, kind: type[Mark]) -> Mark | None:
    return next((mark for mark in field.metadata if isinstance(mark, kind)), None)


def recorded_names(kind: type[BaseModel]) -> set[str]:
    return {name for name, field in kind.model_fields.items() if not mark_of(field, Unrecorded)}


def comma_separated(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [part.strip() for part in value.split(",") if part.strip()]


def path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


def storable(values: dict[str, Any]) -> dict[str, Any]:
    """Returns the values, or raises InputError if one cannot be stored as JSON and read back."""
    for name, value in values.items():
        try:
            from_json(to_json({name: value}))
        except ValueError as error:
            is_text = "surrogate" in str(error)
            fault = "has bytes that are not UTF-8" if is_text else "is nested too deeply, too large, or not plain data"
            raise InputError(f"the setting {printable(name)} {fault}") from None
    return values


def checked_name(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME and name.isprintable()) or name.startswith("-"):
        raise ValueError(f"a name has 1 to {MAX_NAME} printable characters, and does not begin with a hyphen")
    return name


Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Source = Annotated[str, BeforeValidator(path_as_text)]
Name = Annotated[str, AfterValidator(checked_name)]
