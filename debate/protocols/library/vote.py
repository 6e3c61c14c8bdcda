"""Self-consistency, after Wang et al. (arXiv 2203.11171).

The paper takes the most frequent answer. Here --verdict decides: by default grids are counted, and programs are ranked
by the training pairs that they pass before their votes count. --verdict vote gives the plain count for programs too.
"""

import asyncio

from debate import Panel, Turn


async def vote(panel: Panel) -> list[Turn]:
    """Each agent answers once without reading any other, and the answers are put to a vote."""
    samples = await asyncio.gather(*map(panel.turn, panel.agents))
    panel.ends_because("every agent had answered")
    return samples
