"""Multi-agent debate, after Du et al., "Improving Factuality and Reasoning in Language Models through Multiagent
Debate" (arXiv 2305.14325). There every agent reads every other, which is the default topology here.
"""

import asyncio
from typing import Literal

from debate import InputError, Panel

SIZES = ("agents", "rounds")


async def debate(panel: Panel, *, topology: Literal["full", "ring", "star", "none"] = "full") -> None:
    """All agents answer, and in each later round they read their peers and answer again."""
    if panel.quorum > 1 and not panel.stop_early:
        raise InputError("--quorum says when to stop, so it needs --stop-early or --protocol escalate")
    latest = await asyncio.gather(*map(panel.turn, panel.agents))
    turns = list(latest)
    while not (panel.stop_early and panel.agree(turns)) and latest[0].round < panel.rounds:
        latest = await asyncio.gather(
            *(panel.turn(agent, reads=panel.peers(agent, latest, topology)) for agent in panel.agents)
        )
        turns += latest
