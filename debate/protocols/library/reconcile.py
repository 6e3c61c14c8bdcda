"""ReConcile, after Chen et al. (arXiv 2309.13007).

The paper seats three different models; repeat --model to do so. Its agents are also shown examples of explanations that
convinced someone, which are left out here. Programs agree here only if they also pass every training pair. The opening
turns ask for a confidence, so they are not shared with voting.
"""

import asyncio
from collections import defaultdict
from functools import partial

from debate import InputError, Panel, Turn

SIZES = ("agents", "rounds")


async def reconcile(panel: Panel) -> list[Turn]:
    """Agents read the grouped answers until they agree, and vote by their confidence."""
    agents, words = panel.agents, partial(panel.template, "reconcile")
    if len(agents) < 2:
        raise InputError("reconcile needs --agents 2 or more")
    latest = await asyncio.gather(*(panel.turn(agent, say=words(part="open")) for agent in agents))
    turns = list(latest)
    while not panel.agree(turns, programs=len(agents)):
        if latest[0].round >= panel.rounds:
            is_weighted = any(stated_in(turn) is not None for turn in latest)
            panel.ends_because("the rounds ran out" + ("" if is_weighted else ", and no agent stated a confidence"))
            break
        groups = sorted(grouped(panel.random.sample(latest, len(latest))), key=len, reverse=True)
        reads = {
            words(part="solver", solver=turn.seat + 1, answer=number, confidence=stated_in(turn)): turn
            for number, group in enumerate(groups, 1)
            for turn in group
        }
        latest = await asyncio.gather(*(panel.turn(agent, reads, words(part="discuss")) for agent in agents))
        turns += latest
    groups = grouped(latest)
    weights = [sum(weight_of(stated_in(turn)) for turn in group) for group in groups]
    winners = [group for group, weight in zip(groups, weights, strict=True) if weight == max(weights)]
    return [turn for group in winners for turn in group] or latest


def grouped(turns: list[Turn]) -> list[list[Turn]]:
    """Groups the turns that give the same grids, and leaves out those that give none."""
    groups = defaultdict(list)
    for turn in turns:
        if turn.answer and any(turn.answer.grids):
            groups[str(turn.answer.grids)].append(turn)
    return list(groups.values())


def stated_in(turn: Turn) -> float | None:
    return turn.answer.stated if turn.answer else None


def weight_of(confidence: float | None) -> int:
    """Returns a vote's weight in tenths, so that ties are exact. Models overstate, so only near certainty is heavy."""
    if confidence is None or confidence <= 0.6:
        return 1
    return 3 if confidence < 0.8 else 5 if confidence < 0.9 else 8 if confidence < 1 else 10
