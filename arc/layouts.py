"""Converts the various layouts of task files into the official one, which has "train" and "test"."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from arc.errors import InputError
from arc.files import JsonLines

MOST_PAIRS_TO_TRAIN = 4
ID_KEYS = ("id", "task_id", "uid", "name")


class UncheckedTask(NamedTuple):
    """Holds one task of a file, which has not been checked yet."""

    id: str
    body: Any
    place: str
    """The file and the position of the task, for error messages."""
    was_split: bool
    """True if the file gave only a list of pairs, and the last of them was made the test."""


def entries_in(name: PurePath, body: Any) -> Iterator[UncheckedTask]:
    """Yields the tasks of a file. It may hold one task, a mapping from ids to tasks, or a task on each line or item."""
    if isinstance(body, JsonLines):
        if are_pairs(list(body.values())):
            yield entry(name.stem, list(body.values()), str(name))
        else:
            yield from entries_of_records(name, {f"line {number}": record for number, record in body.items()})
    elif isinstance(body, list) and any(map(is_task, body)) and not are_pairs(body):
        yield from entries_of_records(name, {f"item {number}": record for number, record in enumerate(body, 1)})
    elif is_mapping_of_tasks(body):
        yield from (entry(id, task, f"{name}, task {id}") for id, task in body.items())
    else:
        yield entry(name.stem, body, str(name))


def entries_of_records(name: PurePath, records: dict[str, Any]) -> Iterator[UncheckedTask]:
    """Yields the tasks in a file's lines or items. One without an id is named after the file and its position."""
    key = id_key(list(records.values()))
    for position, (where, record) in enumerate(records.items(), 1):
        place = f"{name}, {where}"
        if key is None and is_mapping_of_tasks(record) and "task" not in record:
            yield from (entry(id, task, place) for id, task in record.items())
            continue
        body = record["task"] if isinstance(record, dict) and is_task(record.get("task")) else record
        yield entry(str(record[key]) if key else f"{name.stem}-{position}", body, place)


def id_key(records: list[Any]) -> str | None:
    """Returns the key under which every record has its id.

    A "name" that repeats names a generator, and is not an id.
    """
    for key in ID_KEYS:
        ids = [record.get(key) if isinstance(record, dict) else None for record in records]
        if all(isinstance(id, str | int) and id != "" for id in ids) and (key != "name" or len(set(ids)) == len(ids)):
            return key
    return None


def is_task(body: Any) -> bool:
    return are_pairs(body) or (isinstance(body, dict) and ("train" in body or "examples" in body))


def is_mapping_of_tasks(body: Any) -> bool:
    if not isinstance(body, dict):
        return False
    has_pairs_of_its_own = any(isinstance(body.get(part), list) for part in ("train", "test", "examples"))
    return not has_pairs_of_its_own and any(map(is_task, body.values()))


def are_pairs(body: Any) -> bool:
    """Says whether the body is a plain list of pairs without "train" and "test", as task generators write them."""
    return isinstance(body, list) and len(body) > 1 and all(isinstance(each, dict) and "input" in each for each in body)


def entry(id: str, body: Any, place: str) -> UncheckedTask:
    """Returns a task in the official layout. If it has only a list of pairs, the last pair becomes the test."""
    if are_pairs(body):
        body = {"examples": body}
    if not isinstance(body, dict) or "train" in body or not isinstance(body.get("examples"), list):
        return UncheckedTask(id, body, place, was_split=False)
    pairs = [
        dict(zip(("input", "output"), pair, strict=True)) if isinstance(pair, list) and len(pair) == 2 else pair
        for pair in body["examples"]
    ]
    if body.get("test"):
        return UncheckedTask(id, {"train": pairs, "test": body["test"]}, place, was_split=False)
    if len(pairs) < 2:
        raise InputError(f'{place}: "examples" needs at least two pairs, because the last one is the test')
    return UncheckedTask(id, {"train": pairs[:-1][:MOST_PAIRS_TO_TRAIN], "test": pairs[-1:]}, place, was_split=True)
