"""Chooses the sample of tasks that a large dry run plays. It is spread evenly from the smallest to the largest task."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

from arc import Task
from arc.scores import cells
from debate.running.setup import Setup
from debate.store.store import Store

MOST_TURNS_PLAYED = 4000
FEWEST_TASKS = 5


class Sample(NamedTuple):
    """The part of an experiment that a dry run plays."""

    setup: Setup
    """A copy of the setup that has only the sampled tasks."""
    scale: float
    """How many cases each sampled case stands for."""


def sampled(setups: Sequence[Setup], store: Store) -> list[Sample]:
    """Returns a sample for each setup. Setups on the same tasks get the same one, so that shared calls count once."""
    count = max(FEWEST_TASKS, MOST_TURNS_PLAYED // sum(map(turns_of_a_task, setups)))
    finished = {setup: finished_tasks(setup, store) for setup in setups if len(setup.tasks) > count}
    samples = []
    for setup in setups:
        if setup not in finished or setup.run.settled_after is not None:
            samples.append(Sample(setup, 1))
            continue
        alike = [other for other in finished if other.run.tasks == setup.run.tasks]
        done = finished[setup].intersection(*(finished[other] for other in alike))
        samples.append(sample(setup, count, done))
    return samples


def finished_tasks(setup: Setup, store: Store) -> set[str]:
    held = store.finished_cases(setup.run)
    return {task.id for task in setup.tasks if held.get(task.id) == setup.run.cases_of(task)}


def turns_of_a_task(setup: Setup) -> int:
    settings = setup.settings
    steps = 1 + settings.tool_steps * any(settings.for_model(name).tools != "none" for name in settings.model)
    turns = len(setup.outline.turns) if setup.outline else settings.agents * settings.rounds
    arms = 1 + len(settings.control) + settings.has_voting  # voting takes about two samples for each turn
    remembered = len(setup.memory.entries)  # each program may be run on the task
    return max(1, turns + remembered) * settings.repeats * arms * steps


def sample(setup: Setup, count: int, done: set[str]) -> Sample:
    """Picks `count` of the tasks that are not `done`."""
    left = [task for task in setup.tasks if task.id not in done]
    smaller = copy.copy(setup)
    smaller.tasks = spread_by_size(left, count)
    return Sample(smaller, count_cases(setup, left) / count_cases(setup, smaller.tasks) if left else 1)


def spread_by_size(tasks: Sequence[Task], count: int) -> list[Task]:
    """Picks up to `count` tasks at even steps in their order by size."""
    by_size = sorted(tasks, key=lambda task: sum(cells(grid) for pair in task.puzzle.train for grid in pair))
    count = min(count, len(by_size))
    return [by_size[int((number + 0.5) * len(by_size) / count)] for number in range(count)]


def count_cases(setup: Setup, tasks: Sequence[Task]) -> int:
    return sum(map(setup.run.cases_of, tasks))
