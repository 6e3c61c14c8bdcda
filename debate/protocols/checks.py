"""Checks the puzzles, views and answers that a protocol hands to its panel, and makes copies that it cannot change."""

from arc import Grid, InputError, Pair, Puzzle
from arc.grid import to_grid
from arc.views import COLOURS, View
from debate.models.chat import storable


def checked_puzzle(given: object, own: Puzzle) -> Puzzle:
    """Returns a helper's puzzle. `own` is the panel's."""
    if not isinstance(given, Puzzle):
        raise TypeError(f"puzzle takes an arc.Puzzle, such as panel.puzzle.holding_out(0), not {type(given).__name__}")
    puzzle = Puzzle([Pair(*map(to_grid, pair)) for pair in given.train], list(map(to_grid, given.tests)))
    if not puzzle.tests:
        raise ValueError("a helper's puzzle needs a test input")
    if any(pair.input in own.tests and pair not in own.train for pair in puzzle.train):
        raise ValueError("a helper's puzzle cannot have an output for the test input as a training pair")
    return puzzle


def checked_view(given: object) -> View:
    if not isinstance(given, View) or sorted(given.colours) != list(COLOURS):
        raise TypeError("view takes an arc.View, whose colours are the digits 0 to 9 in some order")
    return View(bool(given.mirrored), given.quarter_turns % 4, tuple(given.colours))


def as_lists(given: object) -> object:
    """Turns arrays and tuples into lists, as the sandbox does with what a program returns."""
    if hasattr(given, "tolist"):
        return given.tolist()
    return list(map(as_lists, given)) if isinstance(given, list | tuple) else given


def checked_answer(given: object, has_several_tests: bool, tests: int) -> str | list[Grid]:
    """Returns a planted answer as a program, or as a grid for each of so many test inputs."""
    if isinstance(given, str):
        return storable(given)
    given = as_lists(given)
    match given:
        case [[[*_], *_], *_]:
            if len(given) != tests:
                raise ValueError(f"plant() got {len(given)} grid(s) for {tests} test input(s)")
            return list(map(to_grid, given))
    grid = to_grid(given)
    if has_several_tests:
        raise InputError("some tasks have several test inputs, so plant() takes a list with a grid for each")
    return [grid]
