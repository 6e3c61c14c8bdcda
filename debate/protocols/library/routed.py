"""Routed aggregation, after Maheswaran et al., "Squeeze Evolve: Unified Multi-Model Orchestration for Verifier-Free
Evolution" (arXiv 2604.07725).

The population is --agents, and --rounds counts the opening samples. Give --model cheapest first. A group is routed by
its number of distinct answers alone, where the source can also use token probabilities, and sets its thresholds for
each task. If a merge gives no answer, a member of its group takes its place. The prompts are those of `aggregate`.
"""

import asyncio
from typing import Annotated

from pydantic import Field

from debate import Panel, Turn

SIZES = ("agents", "rounds")


async def routed(panel: Panel, *, k: Annotated[int, Field(ge=2)] = 3) -> list[Turn]:
    """Groups of up to k answers are merged, by a dearer model the more that they differ."""

    async def renew(step: int, group: list[Turn]) -> Turn:
        # A missing answer agrees with no other.
        distinct = len({grids_of(turn) or place for place, turn in enumerate(group)})
        best = max(group, key=lambda turn: (bool(grids_of(turn)), turn.answer.passed if turn.answer else 0))
        if distinct == 1:
            return best
        merger = panel.helper(f"step {step}", model=panel.models[min(distinct - 2, len(panel.models) - 1)])
        reads = {panel.template("aggregate", part="solver", number=at): turn for at, turn in enumerate(group, 1)}
        merged = await panel.turn(merger, reads, panel.template("aggregate", part="merge"))
        return merged if grids_of(merged) else best

    population = await asyncio.gather(*(panel.sample(panel.models[-1]) for _ in panel.agents))
    for step in range(2, panel.rounds + 1):
        groups = [panel.random.sample(population, min(k, len(population))) for _ in population]
        population = await asyncio.gather(*(renew(step, group) for group in groups))
    panel.ends_because("the rounds ran out")
    return population


def grids_of(turn: Turn) -> str:
    """Returns a text that turns share if they give the same grids. It is empty if the turn gives none."""
    return str(turn.answer.grids) if turn.answer and any(turn.answer.grids) else ""
