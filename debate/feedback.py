"""How a program did on the training pairs, in bounded space."""

from arc import Grid, Puzzle
from arc.grid import shape
from debate.records import Answer, Trial

MAX_PAIRS = 10
MAX_CELLS = 6
MAX_ERROR = 250


def feedback(answer: Answer | None, puzzle: Puzzle) -> str:
    if answer is None or not answer.trials:
        return "There was no program to run."
    trials = enumerate(zip(answer.trials[:MAX_PAIRS], puzzle.train, strict=False), 1)
    lines = [f"Example {number}: {describe(trial, pair.output)}" for number, (trial, pair) in trials]
    return "\n".join([f"It passed {answer.passed} of {len(answer.trials)}.", *lines])


def describe(trial: Trial, expected: Grid) -> str:
    if trial.grid is None:
        return (trial.error or "")[:MAX_ERROR]
    if trial.passed:
        return "passed"
    if len(set(map(len, trial.grid))) > 1:
        return "wrong shape: its rows differ in length"
    if shape(trial.grid) != shape(expected):
        return "wrong shape: {}×{} instead of {}×{} (rows×columns)".format(*shape(trial.grid), *shape(expected))
    wrong = [
        f"[{y}][{x}] is {cell} instead of {expected[y][x]}"
        for y, row in enumerate(trial.grid)
        for x, cell in enumerate(row)
        if cell != expected[y][x]
    ]
    return f"{len(wrong)} cell(s) differ: {', '.join(wrong[:MAX_CELLS])}{' and more' * (len(wrong) > MAX_CELLS)}"
