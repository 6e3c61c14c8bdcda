"""Defines a run's spec, which is whatever decides its turns.

Whether two runs are the same, or are related in some way, is always a question about `Spec.differences`.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from arc.task import digest
from debate.settings.experiment import Experiment, Settings
from debate.settings.fields import Frozen
from debate.store.addresses import are_the_same_models
from debate.store.params import has_withheld_params, with_public_params

IMPORTED = "imported"
Retired = Literal["voting_rule", "pool", "templates"]
# In these a run differs from the same method on other tasks.
TASKS = frozenset({"tasks", "task_ids"})
# These add arms beside the method or decide when the run stops, and leave the method as it is.
ADDITIONS = frozenset({"controls", "control", "plant_wrong_peer", "prices", "voting_rule", "sequential", "stopping"})
Facts = frozenset[tuple[str, str]]


class Spec(Frozen):
    """Holds what decides a run's turns. Change it with `but`, since `model_copy` keeps the cached facts."""

    settings: Settings
    tasks: dict[str, str]
    """Maps each task's id to its hash, in the run's order."""
    identities: dict[str, str]
    """Maps each model's name to its identity: its endpoint, or its weights' revision and number format."""
    default_parameters: list[str] = []
    """The protocol's parameters that are at their defaults. They count as if the protocol did not have them."""
    as_if: dict[str, Any] = {}
    """For each setting that the protocol does not read, the usual value that stands for all others."""
    memory_hash: str | None = None
    """A hash of all that --memory holds."""
    own_templates: dict[str, str] = {}
    """A hash of each template that is not a shipped one, by name."""
    rendered: list[str] | None = None
    """The templates that the run has rendered. With None, any template counts."""
    prices: dict[str, tuple[float, ...]] = {}
    """The prices that the user gave, if they decide how many samples voting gets."""
    stopping: tuple[str, float] | None = None
    """The metric and the margin by which a sequential run stops."""
    retired: list[Retired] = []
    """The ways in which the run was played that are no longer offered. Each is a difference from every command."""

    def but(self, **changes: Any) -> "Spec":
        return Spec(**{name: getattr(self, name) for name in Spec.model_fields} | changes)

    def differences(self, other: "Spec") -> set[str]:
        """Returns the names of whatever differs between two specs.

        A name is that of a setting, a parameter or a retired way, or one of "code" (the text of a user's function),
        "tasks", "task_ids", "identities", "templates", "prices" and "stopping".
        """
        ours, theirs = self, other
        if self.lacks_params or other.lacks_params:
            ours, theirs = (spec.but(settings=with_public_params(spec.settings)) for spec in (self, other))
        # A name differs only if it differs both as it was given and in its effect.
        found = names_in(ours.as_given ^ theirs.as_given) & names_in(ours.in_effect ^ theirs.in_effect)
        found |= set(self.retired) ^ set(other.retired)
        if not are_the_same_models(self.identities, other.identities):
            found.add("identities")
        if self.own_templates_for(other) != other.own_templates_for(self):
            found.add("templates")
        return found

    @cached_property
    def lacks_params(self) -> bool:
        """True if the spec came in a bundle that withheld a parameter's text."""
        return has_withheld_params(self.settings)

    @cached_property
    def as_given(self) -> Facts:
        return self.facts(self.settings)

    @cached_property
    def in_effect(self) -> Facts:
        given = self.settings.parameters
        parameters = {name: value for name, value in given.items() if name not in self.default_parameters}
        return self.facts(self.settings.model_copy(update=self.as_if | {"parameters": parameters}))

    def facts(self, settings: Settings) -> Facts:
        """Returns each fact that can be compared by itself, as its name and its value in JSON."""
        values = flat(settings.as_dict())
        values["code"] = [values[name].partition("@")[2] for name in ("protocol", "verdict")]
        for name in ("protocol", "verdict"):  # the sign stays, so that a user's `vote` is not the shipped one
            values[name] = values[name].partition("@")[:2]
        values |= {"tasks": self.tasks_hash, "task_ids": digest(self.tasks)}
        values |= {"prices": self.prices, "stopping": self.stopping, "memory": [values["memory"], self.memory_hash]}
        return frozenset((name, json.dumps(value, sort_keys=True)) for name, value in values.items())

    def own_templates_for(self, other: "Spec") -> dict[str, str]:
        """Returns the user's templates that matter to both runs."""
        return {name: hash for name, hash in self.own_templates.items() if self.uses(name) and other.uses(name)}

    def uses(self, template: str) -> bool:
        return self.rendered is None or template in self.rendered

    @cached_property
    def tasks_hash(self) -> str:
        """A hash of the tasks, whatever their ids and their order."""
        return digest(sorted(self.tasks.values()))

    @property
    def is_imported(self) -> bool:
        return IMPORTED in self.identities.values()


def names_in(facts: Facts) -> set[str]:
    return {name for name, _ in facts}


def flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings with the protocol's parameters among them, each under its own name.

    A parameter that is named like a setting stands as `parameters.NAME`.
    """
    parameters = settings.get("parameters", {})
    named = {f"parameters.{name}" if name in TAKEN_NAMES else name: parameters[name] for name in parameters}
    return {name: value for name, value in settings.items() if name != "parameters"} | named


def varying(everyone: Sequence[Mapping[str, Any]], ignore: Iterable[str] = ()) -> list[str]:
    """Returns the names of the settings that differ among these."""
    # `control` and `controls` say the same, unless the runs have different controls.
    has_other_controls = len({tuple(one.get("control", ())) for one in everyone} - {()}) > 1
    left_out = {*ignore, "controls" if has_other_controls else "control"}
    left_out |= {"control"} if "controls" in ignore else set()
    names = [name for name in dict.fromkeys(name for one in everyone for name in one) if name not in left_out]
    return [name for name in names if any(other.get(name) != everyone[0].get(name) for other in everyone)]


TAKEN_NAMES = {*Experiment.model_fields, *TASKS, *ADDITIONS, "code", "identities", "templates", "pool"}
