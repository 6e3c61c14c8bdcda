"""The cases of scripts/benchmark_fairness.py: a protocol, its settings and its simulated agents."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from simulated_agents import Agents
from simulation import Simulation

from arc import Puzzle
from debate import Candidate, Panel, Turn
from debate.protocols.control import Control
from debate.protocols.controls.voting import Voting
from debate.protocols.matching import Matcher
from debate.running.setup import Setup
from debate.settings.catalogue import LIBRARY


@dataclass(frozen=True)
class FairnessCase:
    name: str
    simulation: Simulation
    truth: float | None = None
    """The method's score less voting's, where that is known."""


def case(name: str, agents: Agents, truth: float | None = None, /, **settings: Any) -> FairnessCase:
    return FairnessCase(name, Simulation({"agents": 3, "rounds": 3} | settings, agents), truth)


# Protocols as a user might write them


async def until_passing(panel: Panel, *, passes: int = 1, most: int = 10) -> None:
    """Draws fresh agents until so many programs pass. Nobody reads anything."""
    turns = [await panel.turn(panel.agents[0])]
    while len(turns) < most and sum(bool(turn.answer and turn.answer.passes_all) for turn in turns) < passes:
        turns.append(await panel.turn(panel.seat()))


async def aggregator(panel: Panel) -> None:
    """All agents but one answer, and that one reads them."""
    *others, last = panel.agents
    await panel.turn(last, reads=await asyncio.gather(*map(panel.turn, others)))


def latest_wins(candidates: list[Candidate], puzzle: Puzzle) -> list[Candidate]:
    return sorted(candidates, key=lambda each: max(turn.id for turn in each.turns), reverse=True)


async def pooled_debate(panel: Panel, *, stops: str = "never") -> list[Turn]:
    """Debates, and puts the answers of all rounds to the vote. It `stops` by one of the rules of `has_ended`."""
    latest = await asyncio.gather(*map(panel.turn, panel.agents))
    turns = list(latest)
    while not has_ended(panel, turns, stops) and latest[0].round < panel.rounds:
        latest = await asyncio.gather(*(panel.turn(agent, reads=latest) for agent in panel.agents))
        turns += latest
    return turns


def has_ended(panel: Panel, turns: Sequence[Turn], rule: str) -> bool:
    first, second, *_ = [*sorted(Counter(str(turn.grid()) for turn in turns).values(), reverse=True), 0]
    match rule:
        case "when `panel.agree` finds a lead":
            return panel.agree(turns, lead=len(panel.agents))
        case "when `panel.agree` finds one grid":
            return panel.agree(turns)
        case "on a lead":
            return first - second >= len(panel.agents)
        case "on a long lead":
            return first - second >= 3 * len(panel.agents)
        case "on a majority":
            return first > len(turns) / 2
        case "on a pass":
            return any(turn.answer and turn.answer.passes_all for turn in turns)
        case "by chance":
            return panel.random.random() < 0.4
    return False


# Ways to make a run unfair, which the checks must catch


def with_voting_changed(setup: Setup, **changes: Callable[[Voting], object]) -> None:
    """Each change is given the voting control, and returns what replaces its attribute of that name."""
    make_controls = setup.controls

    def controls() -> list[Control]:
        made = make_controls()
        voting = next(control for control in made if isinstance(control, Voting))
        for name, change in changes.items():
            setattr(voting, name, change(voting))
        return made

    setup.controls = controls  # type: ignore[method-assign]


class StingyMatcher(Matcher):
    def samples_by_wave(self, task: str) -> list[float]:
        return [samples / 3 for samples in super().samples_by_wave(task)]


def starve_voting(setup: Setup) -> None:
    def stingy(voting: Voting) -> dict[str, Matcher]:
        return {arm: StingyMatcher(each.settings, each.currency, each.voters) for arm, each in voting.matchers.items()}

    with_voting_changed(setup, matchers=stingy)


def forbid_stopping(setup: Setup) -> None:
    with_voting_changed(setup, how_to_stop=lambda _: lambda: (None, "never"))


def hand_down_the_verdict(setup: Setup) -> None:
    with_voting_changed(setup, verdict_under=lambda _: lambda _settings: None)


def sabotaged(fair: FairnessCase, name: str, sabotage: Callable[[Setup], None]) -> FairnessCase:
    return replace(fair, name=name, simulation=replace(fair.simulation, sabotage=sabotage))


def stopping(rule: str, agents: Agents, truth: float | None = None, *, direct: bool, rounds: int = 5) -> FairnessCase:
    name = f"stops {rule}, {'grids' if direct else 'programs'}"
    shape = {"agents": 2, "rounds": rounds, "direct": direct}
    return case(name, agents, truth, protocol=pooled_debate, parameters={"stops": rule}, **shape)


FRESH = Agents()
RARELY_RIGHT = Agents(solvable=0.08)
COPYING = Agents(copying=1)
FOLLOWING = Agents(copying=0.5)
# A second look helps these agents, with or without reading. So a method can beat voting, and only `alone` tells why.
RETHINKING = Agents(later_draws=12)
TAUGHT = Agents(gain_from_reading=0.15)
# Without overfitting, a turn at twice the cost that passes as often as two samples is worth exactly two.
DEARER = Agents(later_cost=2, later_draws=2, overfitting=0)
CHEAPER = Agents(later_cost=0.5, later_draws=0.5, overfitting=0)
# Two agents' two rounds then cost as much as five samples, so one of two models gives an odd one.
ODD = Agents(later_cost=1.5, later_draws=1.5, overfitting=0)
POOLED_GRIDS: dict[str, Any] = {"protocol": pooled_debate, "direct": True}
TWO_BY_SIX: dict[str, Any] = {"stop_early": True, "agents": 2, "rounds": 6}

UNTIL_PASSING = case("fresh agents until a program passes", FRESH, 0, protocol=until_passing, agents=1)
AGGREGATOR = case(
    "an aggregator repeats the best program, and the latest turn wins",
    COPYING,
    protocol=aggregator,
    verdict=latest_wins,
    agents=7,
)

WITHOUT_EFFECT = [
    UNTIL_PASSING,
    AGGREGATOR,
    case("debate, programs", FRESH, 0),
    case("debate, programs, 3% solved", RARELY_RIGHT, 0),
    case("debate, grids, all rounds vote", FRESH, 0, **POOLED_GRIDS),
    case("`--stop-early`, programs, 2 × 6", FRESH, 0, **TWO_BY_SIX),
    case("`--stop-early --quorum 2`", FRESH, 0, stop_early=True, quorum=2),
    case("`--stop-early`, grids, agents follow their peers", FOLLOWING, stop_early=True, direct=True),
    case("`escalate`, programs, 4 × 3", FRESH, 0, protocol="escalate", agents=4),
    stopping("when `panel.agree` finds a lead", FRESH, 0, direct=True),
    stopping("when `panel.agree` finds one grid", FRESH, direct=True),
    stopping("on a lead", FRESH, 0, direct=True),
    stopping("on a long lead", FRESH, direct=True, rounds=8),
    stopping("on a pass", FRESH, 0, direct=False),
    stopping("by chance", FRESH, direct=False),
    case("later turns at half the cost", CHEAPER, 0),
    case("later turns at twice the cost", DEARER, 0, rounds=2),
    case("tools, with fewer steps when right", FRESH, 0, tools="python"),
    case("a judge", FRESH, 0, verdict="judge", judge_model="dear", rounds=2),
    case("mixed panel, dear model first", ODD, 0, model=["dear", "weak"], agents=2, rounds=2),
    case("mixed panel, weak model first", ODD, 0, model=["weak", "dear"], agents=2, rounds=2),
    case("debate, programs, 3% solved, `--repeats 2`", RARELY_RIGHT, 0, repeats=2),
    case("debate, grids, all rounds vote, `--repeats 3`", FRESH, 0, repeats=3, rounds=2, **POOLED_GRIDS),
    case("mixed panel, `--repeats 2`", ODD, 0, model=["dear", "weak"], agents=2, rounds=2, repeats=2),
]

# A method that takes only programs is tried with those alone.
IN_THE_LIBRARY = [
    case(f"`{name}`, {'grids' if direct else 'programs'}", RETHINKING, protocol=name, direct=direct)
    for name in LIBRARY
    for direct in (False, True)
    if not (direct and name == "evolve")
]

WITH_A_GAIN = [
    case("debate, programs", TAUGHT, 0.15),
    case("debate, grids, all rounds vote", TAUGHT, 0.15, **POOLED_GRIDS),
    case("`--stop-early`, programs", TAUGHT, 0.15, stop_early=True),
    stopping("on a pass", TAUGHT, direct=False),
]

UNFAIR = [
    sabotaged(AGGREGATOR, "the aggregator, against voting with a third of the spend", starve_voting),
    sabotaged(AGGREGATOR, "the aggregator, against voting under its own verdict", hand_down_the_verdict),
    sabotaged(UNTIL_PASSING, "fresh agents until a pass, against voting that cannot stop", forbid_stopping),
]
