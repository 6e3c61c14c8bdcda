"""Turns a parsed answer into grids. Each program runs only once, in the sandbox and off the event loop."""

import asyncio
from dataclasses import asdict
from typing import Any, Protocol

from arc import Grid, InputError, Puzzle
from arc.grid import to_grid
from arc.task import digest
from debate.answers.extraction import answer_probability
from debate.answers.interpreter import Cells, Notebook, Threads
from debate.answers.parsed import ParsedAnswer
from debate.answers.programs import ENTRIES
from debate.models.chat import Reply, storable
from debate.store.records import Answer, Trial
from debate.store.store import Store
from sandbox import DEFAULT_WORKERS, Interpreter, Limits, Outcome, Sandbox

MAX_ERROR = 1000


class Programs(Protocol):
    """The interface for running programs, which `Executor` and the dry run's stand-in both have."""

    async def answer(self, program: str, puzzle: Puzzle) -> Answer: ...

    def notebook(self, puzzle: Puzzle) -> Cells: ...


async def to_answer(parsed: ParsedAnswer, reply: Reply, puzzle: Puzzle, programs: Programs | None) -> Answer:
    """Returns the answer with its grids and confidences. A program is run on the puzzle to get its grids."""
    if isinstance(parsed.value, str):
        assert programs, "code mode always has a sandbox"
        answer = await programs.answer(parsed.value, puzzle)
    else:
        answer = Answer(grids=[parsed.value for _ in puzzle.tests])
    whole, per_token = answer_probability(reply, parsed)
    return answer.model_copy(update={"stated": parsed.confidence, "probability": whole, "per_token": per_token})


class Executor:
    """Runs programs in the sandbox. It stores their outcomes, because feedback enters prompts and must not vary."""

    def __init__(self, store: Store, limits: Limits, unconfined: bool = False) -> None:
        self.store, self.limits, self.unconfined = store, limits, unconfined
        self.box: Sandbox | None = None
        self.refusal = ""
        self.threads = Threads(DEFAULT_WORKERS)
        self.running: dict[str, asyncio.Task[Any]] = {}

    def sandbox(self) -> Sandbox:
        """Returns the sandbox, or raises InputError. It starts on first use, because that takes a second."""
        if not self.box and not self.refusal:
            try:
                self.box = Sandbox(self.limits, unconfined=self.unconfined)
            except OSError as error:
                self.refusal = str(error)
        if not self.box:
            raise InputError(self.refusal)
        return self.box

    @property
    def layers(self) -> list[str]:
        """The sandbox's active layers. There are none until it has started."""
        return self.box.layers if self.box else []

    @property
    def is_busy(self) -> bool:
        return self.threads.busy > 0

    async def answer(self, program: str, puzzle: Puzzle) -> Answer:
        outcomes = await self.outcomes(program, puzzle)
        on_train, on_tests = outcomes[: len(puzzle.train)], outcomes[len(puzzle.train) :]
        trials = [
            Trial(grid=grid, error=error, passed=grid == pair.output)
            for (grid, error), pair in zip(on_train, puzzle.train, strict=True)
        ]
        grids, errors = zip(*on_tests, strict=True)
        return Answer(grids=list(grids), errors=list(errors), program=program, trials=trials)

    def notebook(self, puzzle: Puzzle) -> Cells:
        def open_interpreter() -> Interpreter:
            return self.sandbox().interpreter(train=[pair._asdict() for pair in puzzle.train], test_inputs=puzzle.tests)

        return Notebook(self.store, self.limits, open_interpreter, self.threads)

    async def outcomes(self, program: str, puzzle: Puzzle) -> Any:
        """Returns a grid or an error for each of the puzzle's inputs, from the store if the program has run before."""
        key = digest(program, puzzle.inputs, asdict(self.limits))
        stored = self.store.outcomes(key)
        if stored is not None:
            return stored
        if key not in self.running:
            self.running[key] = asyncio.create_task(self.execute(key, program, puzzle))
            self.running[key].add_done_callback(lambda _: self.running.pop(key))
        return await self.running[key]

    async def execute(self, key: str, program: str, puzzle: Puzzle) -> Any:
        outcomes = await self.threads.run(self.sandbox().run, program, puzzle.inputs, ENTRIES)
        return self.store.keep_outcomes(key, asdict(self.limits), list(map(grid_or_error, outcomes)))

    def close(self) -> None:
        self.threads.close()
        if self.box:
            self.box.close()


def grid_or_error(outcome: Outcome) -> tuple[Grid | None, str | None]:
    if outcome.error is not None:
        return None, storable(outcome.error[:MAX_ERROR])
    try:
        return to_grid(outcome.value, ragged=True), None
    except ValueError as error:
        return None, f"the result is no grid: {'it is None' if outcome.value is None else error}"
