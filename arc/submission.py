"""The official score of a submission: Kaggle's single file, or ARC Prize's folder with a file per task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from arc.errors import InputError
from arc.files import json_files, read_json
from arc.grid import Grid, to_answer
from arc.scores import pass_at_2
from arc.task import Task

ATTEMPTS = ("attempt_1", "attempt_2")


@dataclass(frozen=True)
class Marks:
    by_task: list[float]
    missing: int
    foreign: int
    malformed: int


def score_submission(path: Path, tasks: Sequence[Task]) -> Marks:
    """A task that the submission lacks counts as failed."""
    body = {name.stem: entries for name, entries in json_files(path)} if path.is_dir() else read_json(path)
    if not isinstance(body, dict):
        raise InputError(f"{path}: not a submission, which maps task ids to lists of attempts")
    ids = {task.id for task in tasks}
    if not ids & body.keys():
        raise InputError(f"{path}: none of its tasks is in --data")
    by_task, malformed = [], 0
    for task in tasks:
        if task.solutions is None:
            raise InputError(f"task {task.id} has no solutions to score against")
        given = attempts_by_test(body.get(task.id) or [], len(task.solutions), f"{path}, task {task.id}")
        grids: list[list[Grid | None]] = [[to_answer(attempt) for attempt in attempts] for attempts in given]
        malformed += sum(map(len, grids)) - sum(grid is not None for attempts in grids for grid in attempts)
        by_task.append(fmean(map(pass_at_2, grids, task.solutions)))
    return Marks(by_task, len(ids - body.keys()), len(body.keys() - ids), malformed)


def attempts_by_test(entries: Any, tests: int, place: str) -> list[list[Any]]:
    if not isinstance(entries, list):
        raise InputError(f"{place}: needs a list with one entry for each test input")
    attempts: list[list[Any]] = [[] for _ in range(tests)]
    for position, entry in enumerate(entries):
        if entry and not (isinstance(entry, dict) and entry.keys() & ATTEMPTS):
            raise InputError(f'{place}: entry {position + 1} needs "attempt_1" and "attempt_2"')
        for attempt in filter(None, ((entry or {}).get(name) for name in ATTEMPTS)):
            index = position
            if isinstance(attempt, dict):
                metadata = attempt.get("metadata")
                index = metadata.get("pair_index", position) if isinstance(metadata, dict) else position
                attempt = attempt.get("answer")
            if not isinstance(index, int) or index not in range(tests):
                raise InputError(f"{place}: answers a test input that the task lacks; is --data the right edition?")
            attempts[index] += [attempt] if attempt else []
    return attempts
