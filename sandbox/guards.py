"""Defines the built-ins and modules that a program may use."""

import builtins
import os
import sys
import sysconfig
from collections.abc import Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

from sandbox.policy import GUARD, INTERNALS

MODULES = """
    numpy numpy.fft numpy.linalg numpy.ma numpy.random scipy scipy.ndimage scipy.signal scipy.spatial scipy.stats
    __future__ abc array ast bisect cmath collections contextlib copy dataclasses decimal enum fractions functools
    graphlib heapq itertools json math numbers operator pprint queue random re statistics string textwrap time
    datetime hashlib logging traceback types typing warnings
""".split()
HIDDEN_BUILTINS = {"open", "input", "exec", "eval", "compile", "breakpoint", "help", "__loader__", "__spec__"}
FORBIDDEN_EVENTS = ("os.", "socket.", "subprocess.", "ctypes.", "shutil.", "mmap.", "pickle.")
# The worker imports through resolved paths, and a virtual environment may lie behind a link.
LIBRARIES = tuple({os.path.realpath(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")})


def is_allowed(module: str) -> bool:
    return module.partition(".")[0] in MODULES


def guard(value: Any) -> Any:
    """Returns the value unless it is a forbidden module. An allowed module may have imported one, such as `os`."""
    if type(value) is ModuleType and not is_allowed(value.__name__):
        raise AttributeError(f"{value.__name__} is not available to programs")
    return value


def guarded_getattr(owner: object, name: str, *default: object) -> Any:
    if name in INTERNALS:
        raise AttributeError(f"{name} is not available to programs")
    return guard(getattr(owner, name, *default))


def guarded_import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
) -> Any:
    """Imports a module if programs may use it. For `sys` it returns a harmless stand-in."""
    if name == "sys":
        shown = "exit float_info getrecursionlimit maxsize stderr stdout version_info".split()
        # The recursion limit is high already, and programs only ever want to raise it.
        return SimpleNamespace(setrecursionlimit=lambda _: None, **{item: getattr(sys, item) for item in shown})
    # numpy's C code imports its own helpers through the calling program's __import__.
    if level or not is_allowed(name):
        raise ImportError(f"{name} is not available; use numpy, scipy or the computing parts of the standard library")
    module = builtins.__import__(name, fromlist=fromlist or ())
    for item in fromlist or ():
        guarded_getattr(module, item, None)
    return module


def refuse_outside_access(event: str, arguments: tuple[Any, ...]) -> None:
    """Refuses access to files, sockets and processes, as an audit hook.

    It stops a careless `np.save` even in an unconfined sandbox.
    """
    if event == "open":
        path, _, flags = arguments
        is_module = isinstance(path, str) and path.startswith(LIBRARIES) and path.endswith((".py", ".pyc"))
        if not is_module or flags & (os.O_WRONLY | os.O_RDWR):
            raise PermissionError("programs cannot open files")
    elif event.startswith(FORBIDDEN_EVENTS) and event != "os.listdir":
        raise PermissionError(f"{event} is not available to programs")


BUILTINS = {name: value for name, value in vars(builtins).items() if name not in HIDDEN_BUILTINS} | {
    GUARD: guard,
    "getattr": guarded_getattr,
    "__import__": guarded_import,
}
