"""Mixture-of-Agents, after Wang et al., "Mixture-of-Agents Enhances Large Language Model Capabilities"
(arXiv 2406.04692).

The paper fills each layer with different models; repeat --model to do so, and name the aggregator's with --judge-model.
`layers` does not count the aggregator. Each reader gets the layer before in an order of its own.
"""

import asyncio
from typing import Annotated

from pydantic import Field

from debate import Agent, Panel, Size, Turn


async def mixture(panel: Panel, *, layers: Annotated[int, Field(ge=1, le=100), Size] = 2) -> list[Turn]:
    """Layers of fresh agents each read the whole layer before, and one aggregator answers."""

    async def merge(agent: Agent, layer: list[Turn]) -> Turn:
        shuffled = enumerate(panel.random.sample(layer, len(layer)), 1)
        reads = {panel.template("mixture", part="solver", number=number): turn for number, turn in shuffled}
        return await panel.turn(agent, reads, panel.template("mixture", part="merge"))

    layer = answered = await asyncio.gather(*map(panel.turn, panel.agents))
    for number in range(2, layers + 1):
        fresh = [panel.helper(f"layer {number}", model=agent.model) for agent in panel.agents]
        layer = await asyncio.gather(*(merge(agent, layer) for agent in fresh))
        answered = layer if any(map(gives_a_grid, layer)) else answered
    final = await merge(panel.helper("aggregator", model="judge"), layer)
    if gives_a_grid(final):
        panel.ends_because("the aggregator answered")
        return [final]
    panel.ends_because("the aggregator gave no answer, so the verdict ranks the last layer that gave one")
    return answered


def gives_a_grid(turn: Turn) -> bool:
    return bool(turn.answer and any(turn.answer.grids))
