"""Imports ahead of time every module that a program or a cell could ask for.

Only Landlock can let a child open the libraries' files and no others. Without it a child may open no file at all.
"""

import importlib
import pkgutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

# These act when they are imported, need a screen, or serve only to build and test software.
LEFT_OUT = set(
    """
    __main__ antigravity this idlelib tkinter turtle turtledemo
    conftest distutils ensurepip f2py lib2to3 pydoc_data test tests venv _precompute _pyinstaller
    """.split()
)


def import_libraries() -> None:
    """Imports all of numpy, scipy and the standard library. The first two must have been imported already."""
    # Other packages are hidden, as they are under Landlock. Some of scipy's modules would otherwise import torch.
    standard, everywhere = Path(sysconfig.get_path("stdlib")).resolve(), sys.path[:]
    sys.path[:] = [path for path in everywhere if Path(path).is_relative_to(standard) and "-packages" not in path]
    for name in ["numpy", "scipy", *sorted(sys.stdlib_module_names)]:
        import_with_submodules(name)
    sys.path[:] = everywhere


def import_with_submodules(name: str) -> None:
    if name.rpartition(".")[2] in LEFT_OUT:
        return
    with suppress(Exception):  # A module may be meant for another system, or need a package that is not installed.
        module = importlib.import_module(name)
        for submodule in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
            import_with_submodules(submodule.name)
