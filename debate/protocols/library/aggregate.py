"""Recursive Self-Aggregation, after Venkatraman et al., "Recursive Self-Aggregation Unlocks Deep Thinking in Large
Language Models" (arXiv 2509.26626).

The population N is --agents, and the steps T are --rounds, counting the opening samples. The verdict ranks the last
population. The paper also trains models to aggregate, which is not done here.
"""

import asyncio
from typing import Annotated

from pydantic import Field

from debate import Agent, InputError, Panel, Turn

SIZES = ("agents", "rounds")


async def aggregate(panel: Panel, *, k: Annotated[int, Field(ge=1)] = 2) -> list[Turn]:
    """Each round, fresh agents renew a population by merging k members drawn at random."""
    if k > len(panel.agents):
        raise InputError(f"aggregate cannot draw k={k} members from --agents {len(panel.agents)}; lower k with --set")

    async def merge(agent: Agent, population: list[Turn]) -> Turn:
        drawn = enumerate(panel.random.sample(population, k), 1)
        reads = {panel.template("aggregate", part="solver", number=number): turn for number, turn in drawn}
        return await panel.turn(agent, reads, panel.template("aggregate", part="merge" if k > 1 else "improve"))

    population = answered = await asyncio.gather(*map(panel.turn, panel.agents))
    for step in range(2, panel.rounds + 1):
        fresh = [panel.helper(f"step {step}", model=agent.model) for agent in panel.agents]
        population = await asyncio.gather(*(merge(agent, population) for agent in fresh))
        if any(turn.answer and any(turn.answer.grids) for turn in population):
            answered = population
    if answered is population:
        panel.ends_because("the rounds ran out")
    else:
        panel.ends_because("the last population gave no answer, so the verdict ranks an earlier one")
    return answered
