"""Compiles the C files for this very processor. Without a compiler that has OpenMP, torch does their work."""

import ctypes
import logging
import os
import shlex
import subprocess
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from arc.task import digest
from debate.models.local import assets

FOLDER = Path(__file__).parent
FLAGS = ["-O3", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-fopenmp", "-fPIC"]


def library(dtype: torch.dtype) -> ctypes.CDLL | None:
    return start(dtype).result()


@cache
def start(dtype: torch.dtype) -> Future[ctypes.CDLL | None]:
    """Starts the compiler in a thread, so that it works while the model loads."""
    pool = ThreadPoolExecutor(1)
    compiled = pool.submit(load_or_warn, dtype)
    pool.shutdown(wait=False)
    return compiled


def load_or_warn(dtype: torch.dtype) -> ctypes.CDLL | None:
    if not suits(dtype):
        return None
    compiler = os.environ.get("CC") or "cc"
    try:
        return load([*shlex.split(compiler), *FLAGS, f"-DPER_WORD={per_word(dtype)}"])
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        cause = cause_of(error, compiler)
        logging.getLogger("debate").warning(f"Local models run more slowly without their C routines: {cause}")
        return None


def cause_of(error: Exception, compiler: str) -> str:
    if isinstance(error, subprocess.CalledProcessError):
        lines = error.stderr.strip().splitlines() or [f"exit status {error.returncode}"]
        # GCC ends a failed link with a line of collect2's, which names no cause.
        errors = [line for line in lines if "error" in line.lower() and not line.startswith("collect2")]
        return f"{compiler} failed with: {(errors or lines)[0][:300]}"
    if isinstance(error, FileNotFoundError) and error.filename in compiler.split():
        return f"there is no compiler named {error.filename}. Install one that has OpenMP, such as gcc."
    return f"they could not be built or loaded: {error}"


def run(command: list[str | Path]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout


def suits(dtype: torch.dtype) -> bool:
    """Tells whether the C files suit this type. Torch keeps bfloat16 where it can use Intel's AMX or ARM's vectors."""
    abilities = torch.cpu.get_capabilities()
    has_its_vectors = abilities.get("avx512_bf16") and not abilities.get("amx_bf16")
    return dtype == torch.float32 or (dtype == torch.bfloat16 and bool(has_its_vectors))


def per_word(dtype: torch.dtype) -> int:
    return 4 // dtype.itemsize


def load(compiler: list[str]) -> ctypes.CDLL:
    # The macros name the compiler's version and the processor's instructions, so machines can share one cache.
    macros = run([*compiler, "-dM", "-E", "-x", "c", os.devnull])
    sources = [file.read_text() for file in sorted(FOLDER.glob("*.[ch]"))]
    name = f"{digest(compiler, sorted(macros.splitlines()), sources)}.so"
    if kept := assets.find(name):  # which checks it: loading a damaged library can kill the process
        with suppress(OSError):
            return ctypes.CDLL(str(kept))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        built = Path(folder, name)
        run([*compiler, "-shared", *FOLDER.glob("*.c"), "-o", built])
        assets.keep(name, built.read_bytes())
        return ctypes.CDLL(str(built))


def routines(dtype: torch.dtype) -> ctypes.CDLL:
    compiled = library(dtype)
    assert compiled, "the caller has asked `library` before"
    return compiled


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


def address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())
