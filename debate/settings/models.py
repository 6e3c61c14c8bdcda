"""Declares the settings of a model."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from arc.grid import GridFormat
from debate.settings.fields import (
    Amount,
    Count,
    Metavar,
    SettingGroup,
    Source,
    Unrecorded,
    comma_separated,
    storable,
)

DEFAULT_MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
RECORDED = "recorded/"


def as_price(value: object) -> object:
    parts = comma_separated(value)
    if isinstance(parts, int | float) or (isinstance(parts, list) and len(parts) == 1):
        raise ValueError(f"takes IN,OUT for tokens; a recorded attempt is priced as in {RECORDED}PATH@0.50")
    return parts


Price = Annotated[tuple[Amount, ...], Field(min_length=2, max_length=4), BeforeValidator(as_price)]
Marker = Annotated[str, Field(min_length=1)]
Markers = Annotated[tuple[Marker, ...], Field(min_length=2, max_length=2), BeforeValidator(comma_separated)]


Tools = Literal["none", "python"]
ToolCalls = Literal["functions", "fenced"]
# What a named model can set for its own seats, beside its role.
STYLE = ("direct", "vision", "grid_format", "tools", "tool_calls")
VARIANT = re.compile(
    r"(.+?)(?:@temperature=(\d+(?:\.\d+)?(?:e[+-]\d+)?))?(?:@reasoning_effort=([\w-]+))?(?:@direct=(true|false))?",
    re.DOTALL,
)


def name_of_variant(
    model: str, temperature: float | None = None, reasoning_effort: str | None = None, direct: bool | None = None
) -> str:
    """Names a model that a helper uses with settings of its own, as in "gpt@temperature=0". It is another model."""
    name = model if temperature is None else f"{model}@temperature={abs(float(temperature))}".removesuffix(".0")
    name = name if reasoning_effort is None else f"{name}@reasoning_effort={reasoning_effort}"
    return name if direct is None else f"{name}@direct={json.dumps(direct)}"


def split_variant(name: str) -> tuple[str, dict[str, Any]]:
    """Returns the model of which a name is a variant, and the settings that differ. A plain name has none."""
    found = VARIANT.fullmatch(name)
    if not found:
        return name, {}
    plain, temperature, effort, direct = found.groups()
    changes = {
        "temperature": temperature and float(temperature),
        "reasoning_effort": effort,
        "direct": direct and direct == "true",
    }
    return plain, {setting: value for setting, value in changes.items() if value is not None}


def as_parameters(value: object) -> object:
    """Turns NAME=VALUE pairs into a dict. A value is read as JSON if it can be, and else as text."""
    if not isinstance(value, list):
        return value
    parameters = {}
    for pair in value:
        name, equals, text = str(pair).partition("=")
        if not equals:
            raise ValueError("takes NAME=VALUE")
        try:
            parameters[name] = json.loads(text)
        except ValueError:
            parameters[name] = text
        except RecursionError:
            raise ValueError(f"{name} is nested too deeply") from None
    return parameters


class ModelSettings(SettingGroup):
    """Holds the settings that apply to all models, unless a named model has its own value."""

    temperature: Amount | None = None
    """The sampling temperature. By default servers use their own, and local models use 0.7."""
    max_tokens: Count | None = None
    """The most tokens in one reply. The default is no limit for servers, 256 on a CPU and 2048 on a GPU."""
    reasoning_effort: Annotated[str | None, Metavar("LEVEL")] = None
    """How much a reasoning model thinks, in the provider's words: none, low, medium, high and so on."""
    param: Annotated[
        dict[str, Any], BeforeValidator(as_parameters), AfterValidator(storable), Metavar("NAME=VALUE")
    ] = {}
    """Send any other parameter with each request; may be repeated."""
    context_window: Count | None = None
    """Shorten conversations to about this many tokens. Without it they are shortened when a server refuses them."""
    price: Annotated[Price | None, Unrecorded(), Metavar("IN,OUT")] = None
    """Use this price instead of the list price, in dollars per million tokens: IN,OUT[,CACHE_READ[,CACHE_WRITE]]."""
    api: Annotated[Literal["chat", "responses", "messages"] | None, Unrecorded()] = None
    """The API to use with a server. The default is chat, unless the other settings need one of the others."""
    service_tier: Annotated[Literal["flex", "priority"] | None, Unrecorded()] = None
    """The provider's service tier. Flex is slower at half the price, and priority is faster at twice the price."""
    thinking_markers: Annotated[Markers | None, Metavar("OPEN,CLOSE")] = None
    """The two markers that a model puts around its thinking, if they are not recognised automatically."""
    device: Annotated[str | None, Unrecorded(), Metavar("DEVICE")] = None
    """Where a local model runs: cpu, mps, cuda or cuda:N. The default is the best one present."""
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """The number format of a local model. The default is the fastest safe one for the device."""
    quantize: Literal["4bit", "8bit"] | None = None
    """Quantize a local model's weights: 4bit saves memory, and 8bit is faster than float32 on an x86 CPU."""


class NamedModel(ModelSettings):
    """A model that a config file names, with an endpoint and settings of its own."""

    model: str
    """The model, as provider/name."""
    base_url: str | None = None
    """The model's endpoint. It is sent only the key in `key_env`."""
    key_env: str | None = None
    """The name of the environment variable that holds its key."""
    direct: bool | None = None
    """Whether its agents answer with a grid."""
    vision: bool | None = None
    """Whether they see a picture of the task."""
    grid_format: GridFormat | None = None
    """How grids are written for them."""
    tools: Tools | None = None
    """Whether they may run code."""
    tool_calls: ToolCalls | None = None
    """How they ask to run code."""
    role: Source | None = None
    """Their role."""
