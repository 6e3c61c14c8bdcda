"""Describes how this machine reaches a run's tasks, models, templates and functions, for the run to store."""

from collections.abc import Mapping
from typing import Any

from arc.files import expanded
from arc.selection import DEFAULT_RULE, DEFAULT_SOURCE
from arc.terminal import printable
from debate.models.configured import ConfiguredModel
from debate.settings import extensions
from debate.settings.experiment import Experiment
from debate.settings.fields import storable

HOW_REACHED = {"api", "service_tier", "device"}


def access_of(experiment: Experiment, used: Mapping[str, ConfiguredModel]) -> dict[str, Any]:
    """Returns what is needed to run an experiment again, beyond its settings.

    Paths are made absolute, so that they also work from a notebook in another folder.
    """
    models = {}
    for name, model in used.items():
        named = experiment.models.get(name)
        given = named.model_dump(include={"base_url", "key_env", *HOW_REACHED}, exclude_none=True) if named else {}
        role = {"role": with_absolute_path(named.role)} if named and named.role else {}
        models[name] = given | role | {"model": with_absolute_path(model.spec)}
    access = experiment.model_dump(include={*HOW_REACHED, "split"}, exclude_none=True)
    for setting in ("protocol", "verdict"):
        if extensions.is_reference(getattr(experiment, setting)):
            access[setting] = with_absolute_path(getattr(experiment, setting))
    prompts = experiment.prompts and printable(str(expanded(experiment.prompts).absolute()))
    roles = list(map(with_absolute_path, experiment.role))
    return storable(access | {"models": models, "prompts": prompts, "role": roles})


def with_absolute_path(given: str) -> str:
    """Returns a file or FILE.py:NAME with its absolute path, and any other value unchanged."""
    path = expanded(given)
    return (
        printable(str(path.absolute())) if extensions.is_reference(given) or (path.suffix and path.is_file()) else given
    )


def source_name(experiment: Experiment) -> str:
    if isinstance(experiment.data, tuple):
        return "a list of tasks"
    if experiment.data is None and experiment.n_data is None and not experiment.tasks:
        return DEFAULT_RULE
    return printable(experiment.data or DEFAULT_SOURCE)  # a path need not be UTF-8
