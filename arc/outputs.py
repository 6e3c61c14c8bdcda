"""Writes every file that a command puts out. None may replace data or an input, and none is ever half written."""

import json
import os
import re
import shutil
import tempfile
import tomllib
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from arc.errors import InputError
from arc.files import MAX_TEXT

STORE_FILE = "store.sqlite"
STORE_NAMES = re.compile(r"store\.(?:sqlite(?:-wal|-shm|-journal)?|lock)", re.I)
SQLITE_SIGNATURE, ZIP_SIGNATURE = b"SQLite format 3", b"PK\x03\x04"
INPUT_SUFFIXES = {".py": "a Python file", ".toml": "a config file", ".jinja": "a template", ".jinja2": "a template"}
# This matches JSON with a task's pairs in any layout, and Kaggle's solutions, which map each id to a list of grids.
TASKS = re.compile(r'\s*+(?:[\[{].*?"(?:input|examples)"\s*+:\s*+\[\s*+[\[{]|\{\s*+"[^"]*+"\s*+:(?:\s*+\[){3})', re.S)


@contextmanager
def drafts(is_bundle: bool = False) -> Iterator[Callable[[Path], Path]]:
    """Yields a function that takes an output's path, and returns the path at which to write its draft.

    The drafts replace their outputs when the block ends. If it fails, every earlier file stays as it was.
    """
    places: dict[Path, Path] = {}
    scratch: dict[Path, Path] = {}

    def draft_of(to: Path) -> Path:
        check_output(to, is_bundle=is_bundle)
        place = Path(os.path.realpath(to))
        if any(path.exists() and not path.is_file() for path in (to, place)):
            return to  # A pipe or a device, such as /dev/stdout, holds nothing to lose.
        if place.parent not in scratch:
            place.parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".draft-", dir=place.parent))
            scratch[place.parent] = Path(folder)
        return places.setdefault(place, scratch[place.parent] / place.name)

    with ExitStack() as stack:
        yield draft_of
        for place, draft in places.items():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if place.exists():
                shutil.copymode(place, draft)
        for place, draft in places.items():
            draft.replace(place)


def write_text(to: Path, pieces: Iterable[str], encoding: str = "utf-8") -> Path:
    with drafts() as draft_of, draft_of(to).open("w", encoding=encoding, newline="") as file:
        file.writelines(pieces)
    return to


def check_output(to: Path, inputs: Iterable[Path] = (), is_bundle: bool = False) -> None:
    """Raises InputError if an output may not be written at this path.

    Most inputs are known by their content, since no run records where they all lie. `inputs` names further ones. A
    bundle may replace a bundle that is not among those.
    """
    if what := protected_as(to, inputs, is_bundle):
        raise InputError(f"{to} is {what}, so nothing was written; the output needs a file of its own")


def protected_as(to: Path, inputs: Iterable[Path], is_bundle: bool) -> str | None:
    real = Path(os.path.realpath(to))
    if any(map(STORE_NAMES.fullmatch, [*to.parts, *real.parts])):
        return "part of a store"
    if real.is_dir():
        return "a folder"
    if not real.is_file():
        return None
    if any(os.path.isfile(each) and real.samefile(each) for each in inputs):  # noqa: PTH113 (this takes any text)
        return "an input of this command or of its runs"
    if not os.access(real, os.W_OK):
        return "read-only"
    for suffix, what in INPUT_SUFFIXES.items():
        if suffix in (to.suffix.lower(), real.suffix.lower()):
            return what
    return protected_content(real, is_bundle)


def protected_content(file: Path, is_bundle: bool) -> str | None:
    with file.open("rb") as opened:
        head = opened.read(MAX_TEXT)
    if head.startswith(SQLITE_SIGNATURE):
        return "a store or another database"
    if head.startswith(ZIP_SIGNATURE):
        return None if is_bundle and holds_a_store(file) else "a bundle or another zip archive"
    text = head.decode(json.detect_encoding(head), "replace")
    if TASKS.match(text):
        return "a file of tasks"
    with suppress(ValueError, RecursionError):
        if tomllib.loads(text):
            return "a config file"
    return None


def holds_a_store(file: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return STORE_FILE in archive.namelist()
    return False
