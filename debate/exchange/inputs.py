"""Lists the files that a command reads, for those that no output could recognise by their content."""

from collections.abc import Iterator
from pathlib import Path

from arc.files import expanded
from debate.models.recording import RecordedSpec
from debate.settings.experiment import Experiment
from debate.settings.models import RECORDED
from debate.store.store import Store


def inputs_of(store: Store) -> Iterator[Path]:
    """Yields the store's own file, which may be a bundle, and its runs' role files, which are any plain text."""
    yield store.file
    for run in store.runs():
        yield from map(Path, run.access.get("role", []))
        yield from (Path(model["role"]) for model in run.access.get("models", {}).values() if "role" in model)


def inputs_named_by(experiment: Experiment) -> Iterator[Path]:
    """Yields the role files of an experiment that has not run yet, and the submissions that its models replay."""
    named = experiment.models.values()
    yield from (expanded(role) for role in [*experiment.role, *(each.role for each in named)] if role)
    for model in [*experiment.model, *(each.model for each in named)]:
        if isinstance(model, str) and model.startswith(RECORDED):
            yield RecordedSpec.of(model).path
