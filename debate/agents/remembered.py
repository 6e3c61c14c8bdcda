"""Holds what an earlier run solved, and keeps each task from meeting itself there."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from arc import Puzzle
from arc.disguise import without_any_disguise
from arc.scores import cells
from arc.task import digest
from arc.views import COLOURS

# One view seldom fits this many small grids of two unrelated tasks. It often fits three.
ENOUGH_SMALL_GRIDS = 4


@dataclass(frozen=True)
class Remembered:
    """A puzzle of an earlier run, a program that passed its training pairs, and the reply that gave the program."""

    puzzle: Puzzle
    """The training pairs and test inputs of the earlier task."""
    program: str
    """The source of the program."""
    text: str
    """The reply that gave it."""


class Inputs:
    """Recognises a task by its input grids, under any id, order of pairs, edition or view.

    A small grid may have another colour in every cell, and then some view turns it into any other such grid. So one
    small grid counts only if it is the very same, and otherwise one view must fit several.
    """

    def __init__(self, shown: Puzzle, original: Puzzle) -> None:
        """The two puzzles differ under --disguise."""
        self.count = len(original.inputs)
        self.small = [grid for grid in original.inputs if cells(grid) <= len(COLOURS)]
        self.marks: set[object] = {without_any_disguise(grid) for grid in original.inputs if grid not in self.small}
        self.marks |= {tuple(map(tuple, grid)) for grid in (*shown.inputs, *original.inputs)}
        self.groups: dict[int, set[bytes]] = {}

    def groups_of(self, size: int) -> set[bytes]:
        if size not in self.groups:
            self.groups[size] = {without_any_disguise(*group) for group in combinations(self.small, size)}
        return self.groups[size]

    def overlap(self, other: "Inputs") -> bool:
        if not self.marks.isdisjoint(other.marks):
            return True
        size = max(1, min(ENOUGH_SMALL_GRIDS, self.count - 1, other.count - 1))  # an edition may have changed one
        return bool(self.small and other.small) and not self.groups_of(size).isdisjoint(other.groups_of(size))


class Memory:
    """Holds the entries of --memory. They never change, so that the tasks of a run stay independent."""

    def __init__(self, entries: Sequence[Remembered] = (), originals: Sequence[Puzzle] = ()) -> None:
        """`originals` are the entries' puzzles without their disguise."""
        self.entries = entries
        self.inputs = [Inputs(entry.puzzle, original) for entry, original in zip(entries, originals, strict=True)]
        self.hash = digest([(entry.puzzle.hash, entry.program, entry.text) for entry in entries]) if entries else None

    def apart_from(self, shown: Puzzle, original: Puzzle) -> list[Remembered]:
        """Returns the entries that are not this task in another form, and that show none of its inputs."""
        own = Inputs(shown, original)
        return [entry for entry, inputs in zip(self.entries, self.inputs, strict=True) if not own.overlap(inputs)]
