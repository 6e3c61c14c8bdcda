"""Answers tasks without solutions. That is an ordinary run of an experiment's method alone, which is then read back."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from arc import InputError, Puzzle, Task
from arc.sources import checked_tasks, parse_task
from debate.analysis.transcript import Outcome, outcomes_of
from debate.display.wording import sentences_of
from debate.reading.solution import Solution, Unfinished, solution_of
from debate.reading.worded import WordedResult
from debate.running.recorder import Watcher
from debate.running.session import session
from debate.settings.experiment import Experiment
from debate.settings.groups import FOR_MEASURING
from debate.settings.options import Options

log = logging.getLogger("debate")


class Solved(NamedTuple):
    result: WordedResult
    outcomes: dict[str, list[Outcome]]
    """By task, the outcome on each test input. It lacks skipped tasks, and is empty unless the run is complete."""


def for_solving(experiment: Experiment, tasks: Sequence[Task]) -> Experiment:
    """Returns the experiment that plays the method once on these tasks. Their solutions are left behind here."""
    usual = {name: Experiment.model_fields[name].default for name in FOR_MEASURING}
    return experiment.model_copy(update=usual | {"data": tuple(Task(task.id, task.puzzle, None) for task in tasks)})


async def solve_all(experiment: Experiment, options: Options, watcher: Watcher) -> Solved:
    """Runs an experiment that `for_solving` made."""
    async with session([experiment], options) as ready:
        [result] = await ready.run(watcher)
        outcomes = {}
        if result.complete:
            run = ready.store.run(result.run)
            for task in ready.store.tasks(run):
                outcomes[task.id] = list(filter(None, outcomes_of(ready.store, run, task)))
    for warning in sentences_of(note for note in result.notices if note.kind != "unscored"):
        log.warning(warning)
    return Solved(result, outcomes)


async def solve_one(given: Any, experiment: Experiment, options: Options) -> Solution:
    if not isinstance(experiment, Experiment):
        raise InputError('the second argument of solve is a debate.Experiment, such as Experiment(model="openai")')
    task = as_task(given)
    result, outcomes = await solve_all(for_solving(experiment, [task]), options, Watcher())
    if task.id not in outcomes:
        raise Unfinished(result.stopped or "The task was left out, because its calls kept failing.")
    return solution_of(outcomes[task.id])


def as_task(given: Any) -> Task:
    """Checks a task in any of the forms that `debate.solve` takes. One without an id is named after its puzzle."""
    if isinstance(given, Task):
        return given
    if isinstance(given, Puzzle):
        [task] = checked_tasks([Task("given", given, None)])
    elif isinstance(given, dict):
        task = parse_task("given", given, "the task")
    else:
        raise InputError('solve takes one task: an arc.Task, an arc.Puzzle, or a dict with "train" and "test"')
    return replace(task, id=task.puzzle.hash[:8])
