"""Lists the files that a command reads, for those that no output could recognise by their content."""

from collections.abc import Iterator
from pathlib import Path

from debate.store.store import Store


def inputs_of(store: Store) -> Iterator[Path]:
    """Yields the store's own file, which may be a bundle, and its runs' role files, which are any plain text."""
    yield store.file
    for run in store.runs():
        yield from map(Path, run.access.get("role", []))
        yield from (Path(model["role"]) for model in run.access.get("models", {}).values() if "role" in model)
