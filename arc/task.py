"""Defines a task: a puzzle, which anyone may see, and its solutions, which only the scorer may see."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from arc.grid import Grid

Split = Literal["dev", "test"]


def digest(*values: object) -> str:
    """Returns a hash of JSON values that is the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


class Pair(NamedTuple):
    """A pair is one example: an input grid and the output grid that the rule makes of it."""

    input: Grid
    output: Grid


@dataclass(frozen=True)
class Puzzle:
    """A puzzle is the part of a task that agents may see: the training pairs and the test inputs."""

    train: list[Pair]
    tests: list[Grid]

    @cached_property
    def hash(self) -> str:
        return digest(self.train, self.tests)

    @property
    def inputs(self) -> list[Grid]:
        return [pair.input for pair in self.train] + self.tests

    def only(self, tests: Sequence[int]) -> "Puzzle":
        """Returns the puzzle with only the test inputs that have these indices."""
        if list(tests) == list(range(len(self.tests))):
            return self  # This keeps the cached hash.
        return Puzzle(self.train, [self.tests[index] for index in tests])

    def holding_out(self, index: int) -> "Puzzle":
        """Returns the puzzle that lacks this training pair, and has its input as the only test input."""
        others = list(self.train)
        if not -len(others) <= index < len(others):
            raise IndexError(f"the puzzle has no training pair {index}, but only {len(others)}, counted from 0")
        held_out = others.pop(index)
        return Puzzle(others, [held_out.input])


@dataclass(frozen=True)
class Task:
    """A task is a puzzle with an id and, if they are known, the solution for each test input."""

    id: str
    puzzle: Puzzle
    solutions: list[Grid] | None

    @cached_property
    def hash(self) -> str:
        return digest(self.puzzle.hash, self.solutions)

    @cached_property
    def content(self) -> str:
        """Returns a hash that ignores the id and the order of pairs, which differ between editions of ARC."""
        tests = zip(self.puzzle.tests, self.solutions or [[]] * len(self.puzzle.tests), strict=True)
        return digest(sorted(self.puzzle.train), sorted(tests))

    @property
    def family(self) -> str:
        """Returns a hash of the training pairs in any order.

        It finds a task under another id, or with other test inputs.
        """
        return digest(sorted(self.puzzle.train))


def half_of(task: Task) -> Split:
    """Says which half a task is in. Published results depend on this, so it never changes.

    Only the training pairs decide it, so a task is in the same half under any id, and in any edition or set.
    """
    return "test" if int(digest("split", task.family), 16) % 2 else "dev"
