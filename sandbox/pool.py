"""Runs programs on a pool of fork servers, and returns their outcomes to the caller."""

import json
import os
import queue
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sandbox.interpreter import Interpreter
from sandbox.worker import Halted, SandboxUnavailable, Worker

DEFAULT_WORKERS = min(8, os.cpu_count() or 1)


@dataclass(frozen=True)
class Limits:
    """Holds the CPU time and the memory that a program may use on each input."""

    cpu_seconds: float = 5.0
    """The seconds of CPU time. A program may sleep or block for as long again."""
    memory_mb: int = 1024
    """The MiB of memory, beyond what the libraries take."""


@dataclass(frozen=True)
class Outcome:
    """Holds what a program gave for one input: a value of plain data, or an error."""

    value: Any = None
    """What the function returned."""
    error: str | None = None
    """The error with its line, or None."""
    printed: str = ""
    """What the program printed."""


class Sandbox:
    """Runs untrusted programs, up to `workers` at once. Several threads may call `run` at the same time.

    `layers` lists its active layers of protection. `restrict=False` drops the restrictions on the Python language.
    """

    def __init__(
        self,
        limits: Limits | None = None,
        *,
        workers: int | None = None,
        restrict: bool = True,
        unconfined: bool = False,
    ) -> None:
        """Raises SandboxUnavailable if programs could reach files or the network, unless `unconfined` allows that."""
        if not hasattr(os, "fork"):
            raise SandboxUnavailable("programs cannot be contained on this system; use Linux, macOS or WSL")
        self.limits = limits or Limits()
        self.workers = workers or DEFAULT_WORKERS
        self._restrict = restrict
        self._closed = threading.Event()
        # The queue is last in, first out, so another worker starts only when all started ones are busy.
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for _ in range(self.workers):
            self._idle.put(worker := Worker(self._closed, unconfined))
        self._warm = worker
        self.layers = ["process", *["RestrictedPython"] * restrict, *worker.start()]

    def run(self, source: str, inputs: Sequence[Any], entry: str | Sequence[str] = "solve") -> list[Outcome]:
        """Calls the program's function `entry`, or the first of several that it defines, on each input."""
        job = {
            "source": source,
            "entries": [entry] if isinstance(entry, str) else list(entry),
            "restrict": self._restrict,
            "cpu_seconds": self.limits.cpu_seconds,
            "memory_mb": self.limits.memory_mb,
        }
        outcomes: list[Outcome] = []
        worker = self._idle.get()
        try:
            # One process takes the inputs in turn. If an input ends it, a new process takes the remaining ones.
            while left := list(inputs[len(outcomes) :]):
                child = worker.spawn(job | {"inputs": left, "runs": len(left)})
                try:
                    for _ in left:
                        outcomes.append(to_outcome(child.next_line()))
                except Halted as reason:
                    outcomes.append(Outcome(error=str(reason)))
                finally:
                    child.end()
        finally:
            self._idle.put(worker)
        return outcomes

    def interpreter(self, **variables: Any) -> Interpreter:
        """Returns an interpreter that starts with these variables, which are plain data.

        The limits apply to each cell.
        """
        return Interpreter(self._warm, variables, self.limits.cpu_seconds, self.limits.memory_mb)

    def close(self) -> None:
        self._closed.set()
        workers = [self._idle.get() for _ in range(self.workers)]
        for worker in workers:
            worker.stop()
            self._idle.put(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def to_outcome(line: bytes) -> Outcome:
    """Parses and checks a program's result. It comes from the program's own process, so it cannot be trusted."""
    try:
        outcome = Outcome(**json.loads(line))
        if isinstance(outcome.error, str | None) and isinstance(outcome.printed, str):
            return outcome
    except (ValueError, TypeError, RecursionError):
        pass
    raise Halted("RuntimeError: the program's result could not be read")
