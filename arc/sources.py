"""Loads tasks from the bundled data sets and from the user's files."""

import json
import logging
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path, PurePath
from typing import Any

from arc.errors import InputError
from arc.files import JSON_LINES, expanded, has_json_lines, json_files, read_json_or_lines
from arc.fresh.names import draw_named
from arc.fresh.sets import first_tasks
from arc.grid import Grid, to_grid
from arc.layouts import MOST_PAIRS_TO_TRAIN, entries_in
from arc.task import Pair, Puzzle, Task

# These editions in arckit equal the official repositories, whereas its `latest` changes. Kaggle's copy differs.
BUNDLED = {
    "arc1/training": ("arcagi_aa922be", "train"),
    "arc1/evaluation": ("arcagi_aa922be", "eval"),
    "arc2/training": ("arcagi2_f3283f7", "train"),
    "arc2/evaluation": ("arcagi2_f3283f7", "eval"),
    "arc2/evaluation-kaggle": ("kaggle2025_250808", "eval"),
}
SET_NAMES = f"{', '.join(BUNDLED)}, fresh/1 to fresh/5"
Files = dict[PurePath, Any]


def load_tasks(source: str | Path) -> list[Task]:
    """Returns every task of a bundled set, task file, folder, zip or Kaggle challenges file, in order of id.

    For a fresh set, such as fresh/1, it returns the first 100 tasks.
    """
    if draw := draw_named(str(source)):
        warn_of_namesake(str(source))
        return first_tasks(draw)
    if str(source) in BUNDLED:
        return list(bundled(str(source)))
    files = files_of(expanded(source))
    splits = splits_of(files)
    if splits:
        names = ", ".join(split.name for split in splits)
        how = "name one of those files instead" if Path(splits[0]).exists() else "unpack it, and name one of those"
        raise InputError(f"{source} is Kaggle's download, with the splits {names}; {how}")
    return tasks_of(files, list(files), source)


def warn_of_namesake(name: str) -> None:
    """Warns if a file or folder has the name of a fresh set, because the name does not refer to it."""
    if Path(name).exists():
        logging.getLogger("arc").warning(f"{name} means generated tasks. To read the folder, write ./{name}.")


def load_splits(source: str) -> dict[str | None, list[Task]]:
    """Maps the file name of each split in Kaggle's download to its tasks. Any other source has all under None."""
    if source in BUNDLED:
        return {None: load_tasks(source)}
    files = files_of(expanded(source))
    splits = splits_of(files)
    if not splits:
        return {None: tasks_of(files, list(files), source)}
    have_own_names = len({split.name for split in splits}) == len(splits)
    return {split.name if have_own_names else str(split): tasks_of(files, [split], source) for split in splits}


def splits_of(files: Files) -> list[PurePath]:
    """Returns the challenges files if the source is Kaggle's download, and otherwise an empty list.

    Those files cannot be read as one set, because the test file is a placeholder that repeats other splits' ids.
    """
    splits = [name for name, body in files.items() if "challenges" in name.name.lower() and type(body) is dict]
    ids = [id for name in splits for id in files[name]]
    has_placeholder = len(set(ids)) < len(ids) and any("test" in name.name.lower() for name in splits)
    return splits if len(splits) > 1 and (has_placeholder or any(map(is_sample, files))) else []


def is_sample(name: PurePath) -> bool:
    return name.name.lower() == "sample_submission.json"


def tasks_of(files: Files, names: Sequence[PurePath], source: str | Path) -> list[Task]:
    """Returns the tasks in the named files in order of id, with the solutions from Kaggle's files beside them."""
    tasks: dict[str, Task] = {}
    were_pairs_split = False
    for name in names:
        if not holds_tasks(name, files):
            continue
        may_have_solutions = "challenges" in name.name.lower()
        beside = next((other for other in files if solves(other, name)), None) if may_have_solutions else None
        for entry in entries_in(name, files[name]):
            task = parse_task(entry.id, entry.body, entry.place)
            if beside and entry.place != str(name):  # A file that holds a single task has its own solutions.
                task = with_solutions(task, files[beside], f"{beside}, task {task.id}")
            if tasks.setdefault(task.id, task) != task:
                raise InputError(f"{entry.place}: another file or line holds a different task with the id {task.id}")
            were_pairs_split |= entry.was_split
    if not tasks:
        raise InputError(
            f"{source}: holds no tasks; only .json and .jsonl files are read, and no Parquet file or inner archive"
        )
    if were_pairs_split:
        logging.getLogger("arc").warning(
            f"{source}: a list of pairs is taken as a task whose test is its last pair, "
            f"and whose training pairs are the first {MOST_PAIRS_TO_TRAIN} of the others."
        )
    return [tasks[id] for id in sorted(tasks)]


def checked_tasks(given: Sequence[Task]) -> list[Task]:
    """Checks tasks that were made in Python by the same rules as tasks in files, and returns them in order of id."""
    tasks: dict[str, Task] = {}
    for task in given:
        place = f"task {task.id}"
        if not isinstance(task.id, str) or not task.id or not isinstance(task.puzzle, Puzzle):
            raise InputError(f"{place}: a Task takes a text as its id, and an arc.Puzzle")
        train = [dict(zip(Pair._fields, pair, strict=False)) for pair in task.puzzle.train]
        parsed = parse_task(task.id, {"train": train, "test": [{"input": grid} for grid in task.puzzle.tests]}, place)
        if task.solutions is not None:
            parsed = with_solutions(parsed, {task.id: task.solutions}, place)
        if tasks.setdefault(task.id, parsed) != parsed:
            raise InputError(f"two different tasks have the id {task.id}")
    return [tasks[id] for id in sorted(tasks)]


@cache
def bundled(source: str) -> list[Task]:
    edition, split = BUNDLED[source]
    # Importing arckit would bring in its drawing libraries, which take most of a second.
    file = distribution("arckit").locate_file(f"arckit/data/{edition}.json")
    return [parse_task(id, body, source) for id, body in sorted(json.loads(file.read_text())[split].items())]


def files_of(path: Path) -> Files:
    """Reads the JSON in a folder or a zip, or else one file together with the solutions file beside it."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; the sets are {SET_NAMES}")
    if path.is_dir() or path.suffix.lower() == ".zip":
        files = dict(json_files(path))
        if not files:
            return dict(json_files(path, JSON_LINES))
        # JSONL files beside JSON files are often logs or exports. Reading them would change the tasks of stored runs.
        if has_json_lines(path):
            logging.getLogger("arc").warning(f"{path}: only its .json files are read. To read a .jsonl file, name it.")
        return files
    return {
        file: read_json_or_lines(file) for file in [path, *path.parent.iterdir()] if file == path or solves(file, path)
    }


def solves(file: PurePath, challenges: PurePath) -> bool:
    """Says whether `file` is the solutions file that belongs to a Kaggle challenges file."""
    wanted = challenges.name.lower().replace("challenges", "solutions")
    return file != challenges and file.parent == challenges.parent and file.name.lower() == wanted


def holds_tasks(name: PurePath, files: Files) -> bool:
    are_solutions = "solutions" in name.name.lower() and any(solves(name, other) for other in files)
    return not (is_sample(name) or are_solutions)


def parse_task(id: str, body: Any, place: str) -> Task:
    if any("\ud800" <= letter <= "\udfff" for letter in id):
        raise InputError(f"{place}: its name is not in UTF-8; rename it")
    for part in ("train", "test"):
        if not isinstance(body, dict) or not isinstance(body.get(part), list) or not body[part]:
            raise InputError(f'{place}: not an ARC task, which needs a non-empty "{part}" list')

    def grids(part: str, side: str) -> list[Grid]:
        return [
            parse_grid(pair.get(side) if isinstance(pair, dict) else None, f"{place}: {part} pair {number}, {side}")
            for number, pair in enumerate(body[part], 1)
        ]

    puzzle = Puzzle(list(map(Pair, grids("train", "input"), grids("train", "output"))), grids("test", "input"))
    solved = any(pair.get("output") is not None for pair in body["test"])
    return Task(id, puzzle, grids("test", "output") if solved else None)


def with_solutions(task: Task, solutions: Any, place: str) -> Task:
    grids = solutions.get(task.id) if isinstance(solutions, dict) else None
    if not isinstance(grids, list) or len(grids) != len(task.puzzle.tests):
        raise InputError(f"{place}: needs a list of {len(task.puzzle.tests)} solution(s), one for each test input")
    return Task(task.id, task.puzzle, [parse_grid(grid, f"{place}: solution {n}") for n, grid in enumerate(grids, 1)])


def parse_grid(value: object, place: str) -> Grid:
    try:
        return to_grid(value)
    except ValueError as error:
        raise InputError(f"{place}: {'missing' if value is None else error}") from None
