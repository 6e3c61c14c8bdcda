"""Holds what an earlier run solved, and keeps each task from meeting itself there."""

from collections.abc import Sequence
from dataclasses import dataclass

from arc import Puzzle
from arc.disguise import without_any_disguise
from arc.task import digest


@dataclass(frozen=True)
class Remembered:
    """A puzzle of an earlier run, a program that passed its training pairs, and the reply that gave the program."""

    puzzle: Puzzle
    program: str
    text: str


class Memory:
    """Holds the entries of --memory. They never change, so that the tasks of a run stay independent."""

    def __init__(self, entries: Sequence[Remembered] = ()) -> None:
        self.entries = entries
        self.inputs = [inputs_of(entry.puzzle) for entry in entries]
        self.hash = digest([(entry.puzzle.hash, entry.program, entry.text) for entry in entries]) if entries else None

    def apart_from(self, puzzle: Puzzle) -> list[Remembered]:
        """Returns the entries that share no input grid with a puzzle, however it is turned or recoloured.

        That leaves out the puzzle under another id or in another edition, and any that has its test pair as an example.
        """
        own = inputs_of(puzzle) if self.entries else set()
        return [entry for entry, inputs in zip(self.entries, self.inputs, strict=True) if own.isdisjoint(inputs)]


def inputs_of(puzzle: Puzzle) -> set[bytes]:
    return set(map(without_any_disguise, puzzle.inputs))
