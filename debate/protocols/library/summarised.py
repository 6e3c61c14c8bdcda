"""Debate through summaries, after Du et al., "Improving Factuality and Reasoning in Language Models through Multiagent
Debate" (arXiv 2305.14325).

Here one summary of all replies is written for each round, so an agent finds its own reply in it too. The summariser is
not shown the puzzle, so that it reports the replies and does not become one more solver.
"""

import asyncio

from debate import Panel

SIZES = ("agents", "rounds")


async def summarised(panel: Panel) -> None:
    """A debate in which the agents read a summary of each round in place of the replies."""
    latest = await asyncio.gather(*map(panel.turn, panel.agents))
    turns = list(latest)
    for _ in range(1, panel.rounds):
        if panel.stop_early and panel.agree(turns):
            return
        shuffled = enumerate(panel.random.sample(latest, len(latest)), 1)
        replies = {panel.template("summarised", part="solver", number=number): turn for number, turn in shuffled}
        summariser = panel.helper("summariser", sees="nothing")
        summary = await panel.ask(summariser, panel.template("summarised", part="summarise"), replies)
        reads = {panel.template("summarised", part="summariser"): summary}
        say = panel.template("summarised", part="answer")
        latest = await asyncio.gather(*(panel.turn(agent, reads, say) for agent in panel.agents))
        turns += latest
    if not (panel.stop_early and panel.agree(turns)):
        panel.ends_because("the rounds ran out")
