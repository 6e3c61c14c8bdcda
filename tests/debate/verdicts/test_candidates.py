import random
from types import SimpleNamespace

from arc import Puzzle
from arc.task import digest
from debate.verdicts.candidates import candidates_of


def test_ties_break_in_the_order_that_stored_runs_have():
    rng, puzzle = random.Random(0), Puzzle([], [[[1]]])
    for seed in range(-3, 20):
        grids = [[[number, *rng.choices(range(10), k=3)] for _ in range(2)] for number in range(8)]
        turns = [SimpleNamespace(grid=lambda _, grid=grid: grid) for grid in grids]
        expected = sorted((digest(seed, puzzle.hash, grid), grid) for grid in grids)
        assert [each.grid for each in candidates_of(turns, 0, seed, puzzle)] == [grid for _, grid in expected]
