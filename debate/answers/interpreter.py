"""Finds the cells of code that an agent wants run during a turn, and runs them in the sandbox's interpreter."""

import asyncio
import re
import textwrap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, Protocol

from arc.task import digest
from debate.answers.grids import ANSWER_TAG
from debate.answers.notation import is_bare_grid
from debate.answers.programs import DEFINES_ANSWER
from debate.models.chat import storable
from debate.store.store import Store
from sandbox import CellOutcome, Interpreter, Limits

FENCED_CELL = re.compile(
    r"^[ \t]*```[ \t]*+(python3?|py|tool_code)?[ \t]*+(run)?[ \t]*\r?\n(.*?)```", re.S | re.M | re.I
)


class Threads:
    """Runs the sandbox's blocking calls off the event loop. `busy` counts those that have not yet returned."""

    def __init__(self, count: int) -> None:
        self.pool = ThreadPoolExecutor(count)
        self.busy = 0

    async def run(self, function: Callable[..., Any], *arguments: object) -> Any:
        self.busy += 1
        try:
            return await asyncio.wrap_future(self.pool.submit(function, *arguments))
        finally:
            self.busy -= 1

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)


class Cells(Protocol):
    """The interface for running one turn's cells, which `Notebook` and the dry run's stand-in both have."""

    async def run(self, name: str, source: str) -> CellOutcome:
        """Runs one cell. `name` identifies it by the key of its reply and its position in that reply."""

    def close(self) -> None: ...


class Notebook:
    """Runs one turn's cells in one interpreter. It stores each outcome, because that enters the next prompt."""

    def __init__(
        self, store: Store, limits: Limits, open_interpreter: Callable[[], Interpreter], threads: Threads
    ) -> None:
        self.store, self.limits, self.threads = store, asdict(limits), threads
        self.open_interpreter = open_interpreter
        self.interpreter: Interpreter | None = None
        self.skipped: list[tuple[str, CellOutcome]] = []
        """The cells whose outcomes came from the store, and of which the interpreter has not yet been told."""

    async def run(self, name: str, source: str) -> CellOutcome:
        key = digest("cell", name, source, self.limits)
        stored = self.store.outcomes(key)
        if stored is not None:
            self.skipped.append((source, CellOutcome(**stored)))
            return CellOutcome(**stored)
        self.interpreter = self.interpreter or self.open_interpreter()
        while self.skipped:
            self.interpreter.remember(*self.skipped.pop(0))
        outcome = await self.threads.run(self.interpreter.run, source)
        fields = {name: storable(value) if isinstance(value, str) else value for name, value in asdict(outcome).items()}
        return CellOutcome(**self.store.keep_outcomes(key, self.limits, fields))

    def close(self) -> None:
        if self.interpreter:
            self.interpreter.close()


def fenced_cells(reply: str, direct: bool) -> list[str]:
    """Returns the code of the blocks that are marked `run`.

    Models often leave the mark out. So if a reply has neither a marked block nor an answer, every Python block counts.
    """
    blocks = [block for block in FENCED_CELL.finditer(reply) if block[3].strip()]
    cells = [block[3] for block in blocks if block[2]]
    if not cells and not has_answer(reply, direct):
        cells = [block[3] for block in blocks if block[1] and not is_bare_grid(block[3])]
    return [textwrap.dedent(cell).strip() for cell in cells]


def has_answer(text: str, direct: bool) -> bool:
    """Says whether the text declares an answer: a grid in its tags, or the function that a program must define."""
    return bool((ANSWER_TAG if direct else DEFINES_ANSWER).search(text))
