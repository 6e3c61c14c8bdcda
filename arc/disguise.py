"""Disguises a task by turning, mirroring and recolouring it, so that a model is less likely to recall its answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

from arc.dice import Dice
from arc.grid import Grid
from arc.task import Task
from arc.views import COLOURS, View

GEOMETRIES = [(mirrored, turns) for mirrored in (False, True) for turns in range(4) if mirrored or turns]


@dataclass(frozen=True)
class Disguised(Task):
    """A disguised task shows changed grids.

    It keeps the original's hashes, so it is stored and paired as the original.
    """

    original: Task
    view: View

    @property
    def hash(self) -> str:
        return self.original.hash

    @property
    def content(self) -> str:
        return self.original.content

    @property
    def family(self) -> str:
        return self.original.family


def in_disguise(task: Task, seed: int | None) -> Task:
    """Returns the task as a run with --disguise SEED shows it, or as it is without a seed."""
    if seed is None:
        return task
    view = disguising_view(task, seed)
    solutions = task.solutions and list(map(view.grid, task.solutions))
    return Disguised(task.id, view.puzzle(task.puzzle), solutions, task, view)


def original_of(task: Task) -> Task:
    return task.original if isinstance(task, Disguised) else task


def without_any_disguise(*grids: Grid) -> bytes:
    """Returns a value that two groups of grids share if and only if one view turns the one group into the other.

    The order of the grids does not matter. Every order is tried, so a group must be small.
    """
    forms = []
    for turned in zip(*map(in_every_geometry, grids), strict=True):
        for order in permutations(turned):
            text = b"".join(order)
            seen = bytes(colour for colour in dict.fromkeys(text) if colour in COLOURS)
            forms.append(text.translate(bytes.maketrans(seen, bytes(range(len(seen))))))
    return min(forms)


def in_every_geometry(grid: Grid) -> Iterator[bytes]:
    """Yields a grid's cells in each of the eight ways to turn and mirror it, with / between rows and ; at the end."""
    for lines in (list(map(bytes, grid)), list(map(bytes, zip(*grid, strict=True)))):
        for cells in (b"/".join(lines), b"/".join(reversed(lines))):
            yield from (cells + b";", cells[::-1] + b";")


def disguising_view(task: Task, seed: int) -> View:
    """Returns a view that turns or mirrors the grids and changes every colour but black, the usual background.

    A store holds only the original tasks and the seed, so the view that a seed gives may never change.
    """
    dice = Dice("disguise", seed, task.family)
    mirrored, turns = dice.choice(GEOMETRIES)
    while True:
        colours = (0, *dice.shuffled(COLOURS[1:]))
        if all(colours[colour] != colour for colour in COLOURS[1:]):
            return View(mirrored, turns, colours)
