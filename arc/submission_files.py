"""Reads a submission: Kaggle's JSON file, the CSV file of its first competition, or ARC Prize's folder."""

import csv
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any
from unicodedata import normalize
from urllib.parse import quote

from arc.errors import InputError
from arc.files import file_stem, json_files, read_json, read_limited

ATTEMPTS = ("attempt_1", "attempt_2")
CSV_HEADER = re.compile(r'"?output_id"? *([,;\t]) *"?output\b', re.I)
CSV_ID = re.compile(r"(.+)_([0-9]{1,2})")
CSV_GRID = re.compile(r"\|(?:[0-9]+\|)+")


def read_submission(path: Path, ids: Collection[str]) -> dict[str, Any]:
    """Returns each task's entries in the layout of Kaggle's file.

    For a folder, `ids` are the tasks that its files may be named after.
    """
    if path.is_dir():
        return by_task(read_folder(path), ids)
    body = read_csv(path) if path.suffix.lower() == ".csv" else read_json(path)
    if not isinstance(body, dict):
        raise InputError(f"{path}: not a submission, which maps task ids to lists of attempts")
    return body


def read_folder(path: Path) -> dict[str, Any]:
    """Returns the content of each file by its name. A folder of several submissions is refused, and not mixed up."""
    files: dict[str, Any] = {}
    for name, entries in json_files(path):
        stem = normalize("NFC", name.stem)
        if stem in files:
            raise InputError(f"{path} has several files named {name.name}; name one submission, such as {name.parent}")
        files[stem] = entries
    return files


def by_task(files: dict[str, Any], ids: Collection[str]) -> dict[str, Any]:
    """Maps task ids to the contents of the files that are named after them.

    It takes the spelling that matches the most files, because earlier exports percent-encoded every name. Names are
    normalised, because macOS may store an accent as a separate character.
    """
    ways: list[Callable[[str], str]] = [file_stem, str, lambda id: quote(id, safe=" ")]
    spellings = [{normalize("NFC", spell(id)): id for id in ids} for spell in ways]
    id_of = max(spellings, key=lambda names: len(names.keys() & files))
    return {id_of.get(name, name): entries for name, entries in files.items()}


def read_csv(path: Path) -> dict[str, Any]:
    lines = read_limited(path).decode("utf-8-sig", "replace").strip().splitlines()
    header = CSV_HEADER.match(lines[0]) if lines else None
    if not header:
        raise InputError(f"{path}: a CSV submission is in UTF-8, and its first line is output_id,output")
    try:
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines[1:], delimiter=header[1])]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    attempts: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
    for number, row in enumerate(rows, 2):
        if not any(row):
            continue
        place = CSV_ID.fullmatch(row[0])
        if not place or int(place[2]) in attempts[place[1]]:
            raise InputError(f"{path}, line {number}: needs an id such as 00576224_0, which no other line has")
        attempts[place[1]][int(place[2])] = "".join(row[1:2]).split()
    if any(len(given) > len(ATTEMPTS) for tests in attempts.values() for given in tests.values()):
        logging.getLogger("arc").warning(f"{path}: third attempts are left out, because the score is now pass@2.")
    return {id: [entry_of(tests.get(test, [])) for test in range(max(tests) + 1)] for id, tests in attempts.items()}


def entry_of(attempts: list[str]) -> dict[str, object]:
    """Converts the attempts on a CSV line to grids. One that is not a grid stays text, and so counts as malformed."""
    return {
        name: [list(map(int, row)) for row in text.strip("|").split("|")] if CSV_GRID.fullmatch(text) else text
        for name, text in zip(ATTEMPTS, attempts, strict=False)
    }
