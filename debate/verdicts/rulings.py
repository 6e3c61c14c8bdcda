"""Gets the rulings that an arm's verdict needs, from a judge or a user's function. They are stored with the arm."""

import asyncio
import copy
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from arc import Grid, InputError, Puzzle
from debate.agents.turn import TurnRunner
from debate.settings import extensions
from debate.store.records import ArmRecord, Pool, Ruling
from debate.verdicts.candidates import Candidate, candidates_of, contending, pooled
from debate.verdicts.judges import choice_among, reviews_of

Verdict = Callable[[list[Candidate], Puzzle], Any]
JUDGES = {"judge": choice_among, "review": reviews_of}


async def with_rulings(record: ArmRecord, runner: TurnRunner, function: Verdict | None, pool: Pool) -> ArmRecord:
    """Returns the record with the rulings that its verdict needs.

    Only a judge and a user's function give rulings. `function` is the run's verdict if the user wrote it.
    """
    verdict = record.verdict or runner.settings.verdict
    rulings = []
    if record.complete and verdict in JUDGES:
        rulings = [] if record.in_order else await judges_rulings(verdict, record, runner, pool)
    elif record.complete and function and record.verdict is None:
        rulings = await functions_rulings(function, record, runner.puzzle, runner.seed, pool, runner.payer.task)
    return record.model_copy(update={"rulings": rulings})


async def judges_rulings(verdict: str, record: ArmRecord, runner: TurnRunner, pool: Pool) -> list[Ruling]:
    """Asks the judge about each test input that has several candidates. To save money it rules only at the end."""
    turns, disputes = contending(record, record.turns, pool), []
    for test in range(len(runner.puzzle.tests)):
        candidates = candidates_of(turns, test, runner.seed, runner.puzzle)
        if len(candidates) > 1:
            disputes.append(JUDGES[verdict](candidates, test, runner))
    return [ruling for rulings in await asyncio.gather(*disputes) for ruling in rulings]


async def functions_rulings(
    function: Verdict, record: ArmRecord, puzzle: Puzzle, seed: int, pool: Pool, task: str
) -> list[Ruling]:
    """Calls a user's verdict after each round, since it costs nothing."""
    sizes = sorted({len(record.until(round)) for round in range(1, record.last_round + 1)})
    rulings = []
    for size, test in itertools.product(sizes, range(len(puzzle.tests))):
        candidates = candidates_of(pooled(record, record.turns[:size], pool), test, seed, puzzle)
        order = await ranked_by(function, candidates, puzzle.only([test]), task) if candidates else []
        rulings.append(Ruling(test=test, order=order, turns=size))
    return rulings


async def ranked_by(function: Verdict, candidates: Sequence[Candidate], puzzle: Puzzle, task: str) -> list[Grid]:
    """Returns the grids as a user's function ranks them. It gets copies, so it cannot change what is scored."""
    place = extensions.definition_of(function)
    try:
        returned = function(copy.deepcopy(list(candidates)), copy.deepcopy(puzzle))
        returned = await returned if inspect.isawaitable(returned) else returned
        ranked = list(returned) if hasattr(returned, "__iter__") else None
    except extensions.MISTAKES as error:
        raise InputError(extensions.describe_mistake(error, place, task)) from error
    grids = [candidate.grid for candidate in candidates]
    if ranked is None or not all(isinstance(each, Candidate) and each.grid in grids for each in ranked):
        raise InputError(f"{place}: a verdict must return a list of the candidates that it was given, best first")
    return [grids[position] for position in dict.fromkeys(grids.index(each.grid) for each in ranked)]
