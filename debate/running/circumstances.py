"""Records the size of the set from which a run took its tasks, which its settings lack."""

from collections.abc import Sequence

from arc.fresh.names import levels_of
from debate.running.setup import Setup
from debate.running.sweep_setup import with_tasks
from debate.store.store import Store


def note_sizes_of_sets(setups: Sequence[Setup], store: Store) -> None:
    """Adds the size of its task set to each run, which keeps it when it is later run on a list of the same tasks."""
    for setup, available in zip(setups, sizes_of_sets(setups), strict=True):
        stored = store.find_run(setup.run.id) or setup.run
        most = available and max(available, stored.tasks_available or 0)
        setup.run = setup.run.model_copy(update={"tasks_available": most})


def sizes_of_sets(setups: Sequence[Setup]) -> list[int | None]:
    """Returns how many tasks each run could have taken, or None for fresh tasks, of which more can be made.

    A set is read again only if the run took a part of it.
    """
    fixed = [setup for setup in setups if not levels_of(setup.run.tasks)]
    parts = [setup for setup in fixed if takes_a_part(setup)]
    wholes = with_tasks([setup.experiment.model_copy(update={"n_data": -1, "tasks": ()}) for setup in parts])
    tasks = {setup: whole for setup, (_, whole) in zip(parts, wholes, strict=True)}
    return [len(tasks.get(setup, setup.tasks)) if setup in fixed else None for setup in setups]


def takes_a_part(setup: Setup) -> bool:
    experiment = setup.experiment
    return experiment.data is None or bool(experiment.tasks) or experiment.n_data not in (None, -1)
