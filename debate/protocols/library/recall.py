"""Reuse of programs that solved other tasks, after Eric Pang's "Efficient Evolutionary Program Synthesis" (2025,
github.com/epang080516/arc_agi).

Pang's library grows while it runs, over several passes through the tasks. This one is the frozen --memory and there is
one pass, so that the tasks stay independent. It holds only programs that passed their own task's training pairs.
"""

import asyncio
import math
from functools import partial
from statistics import fmean
from typing import Annotated

from pydantic import Field

from arc import cells_right
from debate import Agent, InputError, Panel, Turn


async def recall(panel: Panel, *, shown: Annotated[int, Field(ge=1, le=100)] = 2) -> list[Turn]:
    """Programs that solved other tasks are tried, and the closest are shown to the agents."""
    if not panel.has_memory:
        raise InputError("recall needs --memory RUN, an earlier run that wrote programs")
    words = partial(panel.template, "recall")
    programs = dict.fromkeys(entry.program for entry in panel.memory)
    tried = await asyncio.gather(*(panel.plant(words(part="origin"), program) for program in programs))
    if passing := [turn for turn in tried if turn.answer and turn.answer.passes_all and all(turn.answer.grids)]:
        panel.ends_because("a remembered program passed every training pair")
        return passing

    async def solve(agent: Agent) -> Turn:
        left, reads = dict(weights), dict[str, Turn]()
        while left and len(reads) < shown:
            [drawn] = panel.random.choices(list(left), list(left.values()))
            reads[words(part="solver", number=len(reads) + 1)] = drawn
            del left[drawn]
        return await panel.turn(agent, reads, words(part="adapt") if reads else None, show="results")

    weights = {turn: math.exp(score_of(turn, panel)) for turn in tried}
    turns = await asyncio.gather(*map(solve, panel.agents))
    panel.ends_because("no remembered program passed, so the agents answered")
    return turns


def score_of(turn: Turn, panel: Panel) -> float:
    """Returns the training pairs that a program passes, plus its mean share of right cells."""
    assert turn.answer
    results = zip(turn.answer.trials, panel.puzzle.train, strict=True)
    return turn.answer.passed + fmean(cells_right(trial.grid, pair.output) for trial, pair in results)
