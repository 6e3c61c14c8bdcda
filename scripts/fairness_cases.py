"""The cases of scripts/benchmark_fairness.py: a protocol, its settings and its simulated agents."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Any

from simulated_agents import Agents
from simulation import Simulation

from debate import Panel, Turn


def case(agents: Agents, /, **settings: Any) -> Simulation:
    return Simulation({"agents": 3, "rounds": 3} | settings, agents)


# Protocols as a user might write them


async def counting(panel: Panel, *, passes: int = 0, lead: int = 0, most: int = 12) -> None:
    """Draws fresh agents until so many programs pass, or until one grid leads by so many."""
    turns = [await panel.turn(panel.agents[0])]
    while len(turns) < most and not has_enough(turns, passes, lead):
        turns.append(await panel.turn(panel.seat()))


def has_enough(turns: Sequence[Turn], passes: int, lead: int) -> bool:
    if passes:
        return sum(bool(turn.answer and turn.answer.passes_all) for turn in turns) >= passes
    first, second, *_ = [*sorted(Counter(str(turn.grid()) for turn in turns if turn.answer).values())[::-1], 0, 0]
    return first - second >= lead


async def asking_again(panel: Panel) -> None:
    """A vote in which an agent whose reply was unreadable is asked once more."""
    turns = await asyncio.gather(*map(panel.turn, panel.agents))
    await asyncio.gather(*(panel.turn(panel.agents[turn.seat], say="Again.") for turn in turns if not turn.answer))


async def asking_a_helper(panel: Panel, *, only_in_doubt: bool = False) -> Turn:
    """Returns one plain answer of the judge's model, always or where the agents differ."""
    turns = await asyncio.gather(*map(panel.turn, panel.agents))
    if only_in_doubt and panel.agree(turns):
        return turns[0]
    return await panel.turn(panel.helper("expert", model="judge"))


async def pooled_debate(panel: Panel) -> list[Turn]:
    """Debates, and puts the answers of all rounds to the vote."""
    turns: list[Turn] = []
    for _ in range(panel.rounds):
        latest = turns[-len(panel.agents) :]
        turns += await asyncio.gather(*(panel.turn(agent, reads=latest) for agent in panel.agents))
    return turns


FRESH = Agents()
CACHED = Agents(cache_discount=0.9)
GRIDS: dict[str, Any] = {"direct": True}
WEAK_WITH_A_HELPER: dict[str, Any] = {"protocol": asking_a_helper, "model": "weak", "judge_model": "usual", **GRIDS}
ONE_STRONG: dict[str, Any] = {"model": ["usual", "weak", "weak"]}

# In these, no turn is better than a sample of its model.
WITHOUT_A_GAIN = {
    "a vote of 7 grids": case(FRESH, protocol="vote", agents=7, **GRIDS),
    "until a program passes": case(FRESH, protocol=counting, agents=1, parameters={"passes": 1}),
    "until two programs pass": case(FRESH, protocol=counting, agents=1, parameters={"passes": 2}),
    "until a grid leads by 3": case(FRESH, protocol=counting, agents=1, parameters={"lead": 3}, **GRIDS),
    "debate, programs": case(FRESH),
    "debate, programs, 3% solved": case(Agents(solvable=0.08)),
    "debate, grids, all rounds vote": case(FRESH, protocol=pooled_debate, **GRIDS),
    "`--stop-early`, programs": case(FRESH, stop_early=True, agents=2, rounds=6),
    "asking again if unreadable": case(Agents(unreadable=0.2), protocol=asking_again, agents=7, **GRIDS),
    "a stronger helper": case(FRESH, **WEAK_WITH_A_HELPER),
    "one strong and two weak agents who copy": case(Agents(copying=1), **ONE_STRONG),
    "a cache discount": case(CACHED),
    "tools, with fewer steps when right": case(FRESH, tools="python", rounds=2),
    "a stronger helper in doubt, with a cache": case(CACHED, parameters={"only_in_doubt": True}, **WEAK_WITH_A_HELPER),
    "a mixed panel that stops early, `--repeats 2`": case(FRESH, stop_early=True, repeats=2, rounds=2, **ONE_STRONG),
}
# Without reading, a debate that never stops is about 5 points behind the strongest rule, so it needs 20 to lead by 15.
WITH_A_GAIN = {
    "learning from peers, programs": case(Agents(gain_from_reading=0.2)),
    "learning from peers, grids": case(Agents(gain_from_reading=0.2), protocol=pooled_debate, **GRIDS),
    "learning from peers, `--stop-early`": case(Agents(gain_from_reading=0.15), stop_early=True),
}

SIZES = [{"agents": agents, "rounds": rounds} for agents in (2, 3, 5) for rounds in (1, 2, 3)]
METHODS = [{"protocol": name} for name in ("vote", "debate", "mixture", "aggregate", "refine", "escalate")]
SWEEPS = {
    "a sweep of nine sizes, grids": [case(FRESH, **size, **GRIDS) for size in SIZES],
    "a sweep of six methods, programs": [case(FRESH, **method) for method in METHODS],
    "a sweep of six methods, with a cache": [case(CACHED, **method, **GRIDS) for method in METHODS],
}
