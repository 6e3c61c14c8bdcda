"""A debate that spends only where agents differ. It follows no one paper."""

import asyncio
from typing import Literal

from debate import Panel, Turn

SIZES = ("agents", "rounds")
# Once more agents are seated because the first ones differed, they can no longer all agree.
SHARE = 0.75


async def escalate(panel: Panel, *, topology: Literal["full", "ring", "star", "none"] = "full") -> None:
    """Two agents answer. While they differ, twice as many are asked, and at last they debate."""
    agents = panel.agents
    programs = max(panel.quorum, min(2, len(agents)))
    turns: list[Turn] = []
    asked = max(2, panel.quorum, len(panel.models))
    while len(turns) < len(agents):
        turns += await asyncio.gather(*map(panel.turn, agents[len(turns) : asked]))
        if panel.agree(turns, programs=programs, share=SHARE):
            return
        asked *= 2
    for _ in range(1, panel.rounds):
        latest = turns[-len(agents) :]
        turns += await asyncio.gather(*(panel.turn(each, reads=panel.peers(each, latest, topology)) for each in agents))
        if panel.agree(turns, programs=programs, share=SHARE):
            return
