"""Computes the official score of a submission."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from arc.errors import InputError
from arc.grid import Grid, to_answer
from arc.scores import pass_at_2
from arc.sources import load_splits, load_tasks
from arc.submission_files import ATTEMPTS, read_submission
from arc.task import Task

# The two editions have the same ids, but five tasks have one more test input in Kaggle's.
EDITIONS = {"arc2/evaluation": "the official", "arc2/evaluation-kaggle": "Kaggle's"}


class Attempt(NamedTuple):
    """Holds one attempt as a submission gives it. Its test input and its number are counted from 0."""

    test: int
    number: int
    answer: Any
    metadata: Any


@dataclass(frozen=True)
class SubmissionScores:
    """Holds a submission's score on each task, with counts of missing tasks, unknown tasks and malformed attempts."""

    by_task: list[float]
    missing: int
    foreign: int
    malformed: int


def score_submission(path: Path, tasks: Sequence[Task]) -> SubmissionScores:
    """Scores a submission by pass@2. A task that the submission lacks counts as failed."""
    ids = {task.id for task in tasks}
    body = read_submission(path, ids)
    if not ids & body.keys():
        raise InputError(f"{path}: none of its tasks is in --data")
    refuse_other_edition(path, body, tasks)
    by_task, malformed = [], 0
    for task in tasks:
        if task.solutions is None:
            raise InputError(f"task {task.id} has no solutions to score against")
        given = attempts_by_test(body.get(task.id) or [], len(task.solutions), f"{path}, task {task.id}")
        grids: list[list[Grid | None]] = [[to_answer(attempt) for attempt in attempts] for attempts in given]
        malformed += sum(map(len, grids)) - sum(grid is not None for attempts in grids for grid in attempts)
        by_task.append(fmean(map(pass_at_2, grids, task.solutions)))
    return SubmissionScores(by_task, len(ids - body.keys()), len(body.keys() - ids), malformed)


def split_for(path: Path, source: str) -> tuple[str | None, list[Task]]:
    """Returns the name and tasks of the split that the submission fits. Only Kaggle's download has named splits."""
    splits = load_splits(source)
    if None in splits:
        return None, splits[None]
    answered = read_submission(path, {task.id for tasks in splits.values() for task in tasks})

    def fit(name: str | None) -> tuple[int, bool, int]:
        tasks = splits[name]
        return sum(task.id in answered for task in tasks), bool(tasks[0].solutions), -len(tasks)

    taken = max(splits, key=fit)
    for name, tasks in splits.items():
        if {task.id for task in tasks} == answered.keys() and len(tasks) < len(splits[taken]):
            logging.getLogger("arc").warning(
                f"{path} answers exactly the tasks of {name}, which has no solutions, so it is scored on all "
                f"{len(splits[taken])} tasks of {taken}. Give --tasks to score it on fewer."
            )
    return taken, splits[taken]


def refuse_other_edition(path: Path, body: dict[str, Any], tasks: Sequence[Task]) -> None:
    """Raises InputError if the numbers of test inputs show that the submission is for another edition of the tasks."""
    given = {task.id: len(body[task.id]) for task in tasks if isinstance(body.get(task.id), list) and body[task.id]}
    if given.items() <= counts_of_tests(tasks).items():
        return
    for source, whose in EDITIONS.items():
        counts = counts_of_tests(load_tasks(source))
        if given.items() <= counts.items():
            raise InputError(
                f"{path} is for {whose} edition of ARC-AGI-2 evaluation, which has {sum(counts.values())} test inputs; "
                f"score it with --data {source}"
            )


def counts_of_tests(tasks: Sequence[Task]) -> dict[str, int]:
    return {task.id: len(task.puzzle.tests) for task in tasks}


def attempts_by_test(entries: Any, tests: int, place: str) -> list[list[Any]]:
    """Returns the answers that were given to each test input of a task."""
    answers: list[list[Any]] = [[] for _ in range(tests)]
    for attempt in attempts_in(entries, tests, place):
        answers[attempt.test] += [attempt.answer] if attempt.answer else []
    return answers


def attempts_in(entries: Any, tests: int, place: str) -> Iterator[Attempt]:
    """Yields a task's attempts that are not null, from entries in Kaggle's or ARC Prize's format."""
    if not isinstance(entries, list):
        raise InputError(f"{place}: needs a list with one entry for each test input")
    for position, entry in enumerate(entries):
        if entry and not (isinstance(entry, dict) and entry.keys() & ATTEMPTS):
            raise InputError(f'{place}: entry {position + 1} needs "attempt_1" and "attempt_2"')
        for number, given in enumerate(map((entry or {}).get, ATTEMPTS)):
            if not given:
                continue
            answer, metadata = (
                (given.get("answer"), given.get("metadata")) if isinstance(given, dict) else (given, None)
            )
            test = metadata.get("pair_index", position) if isinstance(metadata, dict) else position
            if not isinstance(test, int) or test not in range(tests):
                raise InputError(f"{place}: answers a test input that the task lacks; is --data the right edition?")
            yield Attempt(test, number, answer, metadata)
