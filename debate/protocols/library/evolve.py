"""Evolution of programs, after Berman's evolutionary test-time compute and Imbue's code evolution
(imbue.com/blog/2026-02-27-arc-agi-2-evolution).

It takes their common outline and copies neither system. Fitness comes from the training pairs alone, and no model rates
the programs. Parents are drawn by rank from all generations so far. Children take turns at revising one parent and at
combining several. It stops when --quorum programs pass every training pair and give the same grids.
"""

import asyncio
import random
from typing import Annotated, Literal

from pydantic import Field

from arc import cells_right
from debate import InputError, Panel, Size, Turn

NEEDS_PROGRAMS = "evolve scores programs, so no model can answer with grids; leave out --direct and recorded models"


async def evolve(
    panel: Panel,
    *,
    population: Annotated[int, Field(ge=1, le=1000), Size] | Literal["agents"] = "agents",
    generations: Annotated[int, Field(ge=1, le=100), Size] = 3,
    parents: Annotated[int, Field(ge=1)] = 2,
) -> list[Turn]:
    """Fresh agents see the fittest programs' results, and revise or combine them."""
    if panel.direct:
        raise InputError(NEEDS_PROGRAMS)
    size = len(panel.agents) if population == "agents" else population
    founders = [*panel.agents, *(panel.seat() for _ in range(len(panel.agents), size))][:size]
    turns = await asyncio.gather(*map(panel.turn, founders))
    if any(turn.answer and not turn.answer.program for turn in turns):
        raise InputError(NEEDS_PROGRAMS)

    async def child(generation: int, number: int, ranked: list[Turn]) -> Turn:
        # The kinds of work alternate by generation too, so that each model gets both, even in a population of one.
        drawn = draw(ranked, parents if (generation + number) % 2 else 1, panel.random)
        reads = {panel.template("evolve", part="parent", number=at): turn for at, turn in enumerate(drawn, 1)}
        say = panel.template("evolve", part="combine" if len(drawn) > 1 else "revise") if drawn else None
        fresh = panel.helper(f"generation {generation}", model=founders[number].model)
        return await panel.turn(fresh, reads, say, show="results")

    for generation in range(2, generations + 1):
        if panel.agree(turns):
            break
        shuffled = panel.random.sample(turns, len(turns))
        distinct = {turn.answer.program: turn for turn in shuffled if turn.answer}
        ranked = sorted(distinct.values(), key=lambda turn: fitness(turn, panel), reverse=True)
        turns += await asyncio.gather(*(child(generation, number, ranked) for number in range(size)))
    if not panel.agree(turns):
        panel.ends_because("the generations ran out")
    return turns


def fitness(turn: Turn, panel: Panel) -> tuple[int, float]:
    """Returns the training pairs that a program passes and, for ties, the sum of its shares of right cells."""
    assert turn.answer
    shares = 0.0
    for trial, pair in zip(turn.answer.trials, panel.puzzle.train, strict=True):
        shares += cells_right(trial.grid, pair.output)
    return turn.answer.passed, shares


def draw(ranked: list[Turn], count: int, generator: random.Random) -> list[Turn]:
    """Draws up to `count` different turns. Each is half as likely as the one that ranks just above it."""
    left, drawn = list(ranked), list[Turn]()
    while left and len(drawn) < count:
        [place] = generator.choices(range(len(left)), [0.5**place for place in range(len(left))])
        drawn.append(left.pop(place))
    return drawn
