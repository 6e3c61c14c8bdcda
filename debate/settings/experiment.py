"""Defines an experiment as the user gives it, and its settings as they took effect."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import TypeAdapter, ValidationError, model_validator

from arc.metrics import is_of_agents
from debate.settings.catalogue import USUAL_CONTROLS
from debate.settings.fields import Metavar, Name, Unrecorded, recorded_names, storable
from debate.settings.groups import (
    AgentSettings,
    PanelSettings,
    PromptSettings,
    ProtocolSettings,
    SandboxSettings,
    ScoringSettings,
    TaskSettings,
    known_controls,
)
from debate.settings.models import RECORDED, STYLE, ModelSettings, NamedModel, split_variant

JUDGED = ("judge", "review")
Preset = Literal["study", "cheap", "strong"]
FOR_PROGRAMS = ("feedback", "disputes", "quorum")


def with_preset(values: dict[str, Any]) -> dict[str, Any]:
    """Fills in the preset's values where none is given. It leaves out those that the given values make useless."""
    name = values.get("preset")
    if name not in get_args(Preset):
        return values
    preset = tomllib.loads(Path(__file__).with_name("presets").joinpath(f"{name}.toml").read_text(encoding="utf-8"))
    unused: list[str] = []
    if all_give_grids(values):
        unused += FOR_PROGRAMS
    if switch(values.get("feedback")) is False:
        unused.append("disputes")
    if switch(values.get("stop_early")) is False:
        unused.append("quorum")
    return {key: value for key, value in preset.items() if key not in unused} | values


def all_give_grids(values: dict[str, Any]) -> bool:
    seated, named = values.get("model"), values.get("models")

    def gives_grids(name: object) -> bool:
        model = named.get(name) if isinstance(named, dict) and isinstance(name, str) else None
        own = dict(model) if isinstance(model, dict | NamedModel) else {}
        direct = values.get("direct") if own.get("direct") is None else own["direct"]
        return bool(switch(direct)) or str(own.get("model", name)).startswith(RECORDED)

    return all(map(gives_grids, seated if isinstance(seated, list | tuple) and seated else [seated]))


def switch(value: object) -> bool | None:
    """Reads a value as a boolean. It returns None for a missing or bad value, which the setting itself then refuses."""
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        return None


def standard_verdict(direct: bool) -> str:
    return "vote" if direct else "verified"


class Deciding(SandboxSettings, PromptSettings, ProtocolSettings, AgentSettings, PanelSettings, ModelSettings):
    """Joins the groups of settings that decide a run's turns. Pydantic lists the fields of the last base first."""


class Experiment(ScoringSettings, TaskSettings, Deciding):
    """Describes what to run. Its fields are the flags' names, with underscores. A bad value raises ValueError."""

    models: Annotated[dict[str, NamedModel], Unrecorded()] = {}
    """Named models, with their own endpoint, key variable, settings and price."""

    preset: Annotated[Preset | None, Unrecorded()] = None
    """Start from a shipped set of settings. Any setting that you give overrides it."""

    name: Annotated[Name | None, Unrecorded(), Metavar("TEXT")] = None
    """A name for the run, which works wherever its id does. A sweep adds what sets each run apart."""

    @model_validator(mode="before")
    @classmethod
    def fill_in(cls, values: Any) -> Any:
        """Applies the preset and --soft-eval, and by default seats enough agents for every model and role."""
        if not isinstance(values, dict):
            return values
        seated = [len(values[name]) for name in ("model", "role") if isinstance(values.get(name), list | tuple)]
        filled = with_preset(values)
        if switch(filled.get("soft_eval")):
            filled = {"metric": "soft"} | filled
        if seated and "agents" not in values:
            filled = filled | {"agents": max(filled.get("agents", cls.model_fields["agents"].default), *seated)}
        return filled

    @model_validator(mode="after")
    def check_seats(self) -> Self:
        for kind, count in (("models", len(self.model)), ("roles", len(self.role))):
            if count > self.agents:
                raise ValueError(f"{count} {kind} need at least {count} agents")
        if not -(2**63) <= self.seed <= 2**63 - self.repeats:
            raise ValueError("--seed must fit in 64 bits")
        if self.quorum > self.agents:
            raise ValueError(f"a --quorum of {self.quorum} needs at least as many agents")
        styles = [self.style_of(model) for model in self.model]
        for_programs = self.feedback or self.disputes or self.verdict == "verified" or self.quorum > 1
        if for_programs and all(style["direct"] for style in styles):
            raise ValueError(
                "--feedback, --disputes, --quorum and --verdict verified run programs, so they cannot go with --direct"
            )
        if self.answer_format in ("schema", "tool") and any(style["tools"] != "none" for style in styles):
            raise ValueError(f"--answer-format {self.answer_format} leaves no room for --tools; two-stage does")
        return self

    @model_validator(mode="after")
    def check_protocol(self) -> Self:
        if self.reviews > 1 and self.verdict != "review":
            raise ValueError("--reviews needs --verdict review")
        if "voting" in self.chosen_controls and "human" in self.model:
            raise ValueError("--controls needs many independent samples, which a human seat cannot give")
        if self.sequential and "voting" not in self.chosen_controls:
            raise ValueError("--sequential stops by the comparison with voting, so it needs --controls")
        if self.sequential and is_of_agents(self.metric):
            raise ValueError("--sequential needs a verdict's --metric: the agents' mean is not compared with voting")
        return self

    @property
    def chosen_controls(self) -> tuple[str, ...]:
        """The controls that --control and --controls name together."""
        return known_controls((*self.control, *(USUAL_CONTROLS if self.controls else ())))

    def is_recorded(self, model: object) -> bool:
        return isinstance(model, str) and getattr(self.models.get(model), "model", model).startswith(RECORDED)

    def style_of(self, model: object) -> dict[str, Any]:
        """Returns how one of the models answers: by a named model's own values, and else by the experiment's."""
        named = self.models.get(model) if isinstance(model, str) else None
        own = named.model_dump(include=set(STYLE), exclude_none=True) if named else {}
        if self.is_recorded(model):
            own |= {"direct": True, "tools": "none", "vision": False}
        return {name: getattr(self, name) for name in STYLE} | own


class Settings(Deciding):
    """Holds what a run stores of its experiment. Defaults are filled in, and names replace objects and functions."""

    model: tuple[str, ...]
    protocol: str = "debate"
    """A shipped name, or the fingerprint of a user's function, as is the verdict."""
    verdict: str
    judge_model: str | None
    parser_model: str | None
    models: dict[str, dict[str, Any]] = {}
    """Under each model's name, the settings in which the run's models differ."""

    @classmethod
    def of(cls, experiment: Experiment, **settled: Any) -> Self:
        given = {name: getattr(experiment, name) for name in recorded_names(Deciding)}
        given["feedback"] = experiment.feedback or experiment.disputes
        given |= {"control": experiment.chosen_controls, "controls": bool(experiment.chosen_controls)}
        verdict = experiment.verdict or standard_verdict((given | settled)["direct"])
        settings = cls(**given | {"verdict": verdict} | settled)
        storable(dict(settings))
        return settings

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=recorded_names(Settings))

    @property
    def seats(self) -> list[str]:
        """Each agent's model."""
        return [self.model[seat % len(self.model)] for seat in range(self.agents)]

    def own_values_of(self, model: str) -> dict[str, Any]:
        """Returns the settings in which a model differs from the run's."""
        plain, changes = split_variant(model)
        return self.models.get(model) or self.models.get(plain, {}) | changes

    def for_model(self, name: str) -> Self:
        """Returns the settings as they apply to one model's seats."""
        own = self.own_values_of(name)
        return self.model_copy(update={setting: own[setting] for setting in STYLE if setting in own})

    def markers_of(self, model: str) -> tuple[str, ...] | None:
        """Returns the markers that a model was declared to put around its thinking."""
        markers = self.own_values_of(model).get("thinking_markers", self.thinking_markers)
        return tuple(markers) if markers else None

    def role_of(self, seat: int, model: str) -> str | None:
        """Returns a seat's role. Seats beyond the panel's size repeat its roles."""
        roles = self.role or ("none",)
        role: str = self.own_values_of(model).get("role", roles[seat % self.agents % len(roles)])
        return None if role == "none" else role

    @property
    def has_grid_seat(self) -> bool:
        """Whether at least one agent answers with grids. `direct` means that all of them do."""
        return self.direct or any(own.get("direct") for own in self.models.values())

    @property
    def runs_code(self) -> bool:
        return not self.direct or any(self.for_model(name).tools != "none" for name in self.model)

    @property
    def has_voting(self) -> bool:
        return "voting" in self.control

    @property
    def has_judge(self) -> bool:
        """Whether the verdict asks a model. A protocol's helper may use `judge_model` under any verdict."""
        return self.verdict in JUDGED

    @property
    def asks_confidence(self) -> bool:
        return self.state_confidence or (self.verdict == "confidence" and not self.save_prob)
