"""Loads the user's own Python from FILE.py:NAME, and says where in it a mistake lies."""

import re
import sys
import sysconfig
import traceback
import types
from functools import cache
from pathlib import Path
from typing import Any

from arc import InputError
from arc.files import expanded
from arc.task import digest

REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)", re.I)
OUR_FOLDERS = [Path(__file__).parents[2] / package for package in ("arc", "sandbox", "debate", "plots")]
# sys.exit() in a user's function is a mistake like any other, and must not end the run before replies are stored.
MISTAKES = (Exception, SystemExit)
MOST_FRAMES = 10


def is_reference(value: object) -> bool:
    return isinstance(value, str) and REFERENCE.fullmatch(value) is not None


def load(reference: str) -> Any:
    """Returns the object that FILE.py:NAME names."""
    file, _, name = reference.rpartition(":")
    path = expanded(file)
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    module = run_file(path.resolve(), path.read_bytes())
    if not hasattr(module, name):
        raise InputError(f"{file} defines no {name}")
    return getattr(module, name)


def own_function(given: Any) -> Any:
    """Returns the user's function that a setting holds or names, or None for a shipped value."""
    if not is_reference(given):
        return given if callable(given) else None
    function = load(given)
    if not callable(function):
        raise InputError(f"{given} is not a function")
    return function


@cache
def run_file(path: Path, source: bytes) -> types.ModuleType:
    """Runs a file as a module.

    It compiles the source, because cached bytecode can miss an edit made within a second.
    """
    module = types.ModuleType(f"{path.stem}_{digest(str(path))[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    try:
        exec(compile(source, path, "exec"), vars(module))
    except MISTAKES as error:
        raise InputError(describe_mistake(error, str(path))) from error
    return module


@cache
def is_users_file(filename: str) -> bool:
    """Says whether a file is the user's, and not ours, Python's or an installed library's."""
    installed = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
    path = Path(filename)
    if filename.startswith("<frozen") or "site-packages" in path.parts:
        return False
    return not any(path.is_relative_to(folder) for folder in [*OUR_FOLDERS, *installed])


def definition_of(function: Any) -> str:
    """Says where a function is defined, for a mistake that has no line of its own."""
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}, in {code.co_name}" if code else name_of(function)


def line_of(frame: traceback.FrameSummary) -> str:
    return f"{frame.filename}, line {frame.lineno}, in {frame.name}"


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # a functools.partial
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def describe_mistake(error: BaseException, otherwise: str, task: str = "") -> str:
    """Describes an error in one line, with the stack's frames in the user's files, or else with `otherwise`."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    places = list(dict.fromkeys(map(line_of, reversed(frames)))) or [otherwise]  # a recursion repeats its frames
    fault = f"{places[0]}: {type(error).__name__}: {str(error)[:300]}".removesuffix(": ")
    context = [f"called from {place}" for place in places[1:MOST_FRAMES]] + [f"on task {task}"] * bool(task)
    return f"{fault} ({'; '.join(context)})" if context else fault
