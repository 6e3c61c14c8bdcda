"""Simulated worlds for a search, and a replay of its race on tasks that every candidate has played once."""

import asyncio
import math
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from simulated_agents import HOPELESS, Agents, Nature
from simulation import METRIC, NO_REPLIES, NO_STORE, PRICES, Collector, SimulatedRunner, task_of

import debate
from arc import Task
from debate.analysis.racing import Standings, step_after
from debate.analysis.scoring import Scorer
from debate.analysis.transcript import Transcript
from debate.models.absent import OBJECT
from debate.models.chat import Reply, Request
from debate.models.roster import Roster
from debate.running.scheduler import Scheduler
from debate.running.setup import Setup
from debate.settings.options import Options
from debate.store.records import DEBATE, Answer, Turn
from debate.store.store import Store

MODELS = {name: {"model": OBJECT + name, "price": price} for name, price in PRICES.items()}


@dataclass(frozen=True)
class UnequalAgents(Agents):
    """Agents whose skill depends on their model."""

    draws: dict[str, float] = field(default_factory=dict)
    """A model is right as often as the best of so many usual samples."""
    on_hard_tasks: dict[str, float] = field(default_factory=dict)
    """A model's chance on the tasks that no usual sample solves."""

    def answer(
        self, rng: random.Random, nature: Nature, model: str, round: int, reads: Sequence[Turn], direct: bool
    ) -> Answer:
        usual, draws = nature.difficulty, self.draws.get(model, 1)
        right, passing = (1 - (1 - chance) ** draws for chance in (usual.right, usual.passing))
        if usual is HOPELESS:
            right = passing = self.on_hard_tasks.get(model, 0)
        own = usual._replace(right=right, passing=passing, rival=usual.rival * (1 - right) / (1 - usual.right))
        return super().answer(rng, nature._replace(difficulty=own), "usual", round, reads, direct)


@dataclass(frozen=True)
class StoringRunner(SimulatedRunner):
    """Also stores a reply for each call, as a real search reads those when it scores its runs."""

    async def take_turn(self, *asked: Any) -> Turn:
        turn = await super().take_turn(*asked)
        for call in turn.receipts if self.store.writable else []:
            self.store.put_call(call.key, call.model, Request(messages=()), Reply(text=turn.text, usage=call.usage))
        return turn


@dataclass(frozen=True)
class World:
    """Some candidates, the agents who take their turns, and the most that the winner may cost."""

    candidates: Sequence[dict[str, Any]]
    agents: Agents
    at_cost: float | None = None

    def experiments(self, tasks: Sequence[Task]) -> list[debate.Experiment]:
        usual = {"model": "usual", "models": MODELS, "direct": True, "data": tasks}
        return [debate.Experiment(**usual | each) for each in self.candidates]

    @contextmanager
    def simulated(self, kind: type[SimulatedRunner]) -> Iterator[None]:
        """Lets the simulated agents take every turn of a run. Outlines, which belong to no run, stay as they are."""
        real = Setup.runner

        def runner(setup: Setup, key: Any, store: Store, replies: Any, payer: Any, programs: Any) -> Any:
            if not payer.run:
                return real(setup, key, store, replies, payer, programs)
            given: Any = (setup.prompts, key.task.puzzle, key.seed, [], store, setup.models, replies, payer, None)
            return kind(*given, agents=self.agents, nature=self.agents.nature_of(key.task.id))

        with patch.object(Setup, "runner", runner):
            yield

    def search(self, tasks: Sequence[Task]) -> debate.Search:
        """Runs a whole real search, with its store and its test."""
        with tempfile.TemporaryDirectory() as folder, self.simulated(StoringRunner):
            return debate.search(self.experiments(tasks), self.at_cost, out=folder)


class Outcome(NamedTuple):
    winner: int | None
    stays: list[int]
    """How many tasks each candidate played."""
    dollars: float


class Pool:
    """Holds what every candidate of a world did on some tasks, as the real scheduler played them."""

    def __init__(self, world: World, tasks: list[Task]) -> None:
        self.at_cost = world.at_cost
        self.scores, self.costs = np.zeros((2, len(tasks), len(world.candidates)))
        users: list[defaultdict[tuple[str, float], list[int]]] = [defaultdict(list) for _ in tasks]
        for number, experiment in enumerate(world.experiments(tasks)):
            setup, collector = Setup(experiment, tasks, Roster(Options())), Collector()
            setup.run = setup.run.model_copy(update={"id": str(number)})
            with (
                tempfile.TemporaryDirectory() as folder,
                Store(Path(folder), create=True) as store,
                world.simulated(SimulatedRunner),
            ):
                asyncio.run(Scheduler(store, Options(), NO_REPLIES, {}, collector).play([setup]))
            for place, task in enumerate(tasks):
                [case] = collector.cases[task.id].values()
                self.scores[place, number] = Scorer(Transcript(NO_STORE, setup.run, task, case), 0).at_end(DEBATE)[
                    METRIC
                ]
                for call in {(call.key, call.usage.cost_usd or 0.0) for call in case.calls() if call.usage}:
                    users[place][call].append(number)
                    self.costs[place, number] += call[1]
        self.sharers = sorted({tuple(each) for calls in users for each in calls.values()})
        """Each set of candidates that shares a call."""
        columns = {each: column for column, each in enumerate(self.sharers)}
        self.shared_costs = np.zeros((len(tasks), len(self.sharers)))
        for place, calls in enumerate(users):
            for (_, dollars), each in calls.items():
                self.shared_costs[place, columns[tuple(each)]] += dollars

    def race(self, order: Sequence[int], kind: type[Standings], step: Callable[[int, int], int]) -> Outcome:
        """Replays a race over the tasks at these places."""
        count = self.scores.shape[1]
        standings, stays = kind(range(count), len(order), self.at_cost), [0] * count
        while standings.played < len(order) and not (standings.played and standings.is_decided):
            for place in order[standings.played : standings.played + step(standings.played, len(order))]:
                standings.add(self.scores[place], self.costs[place])
            for each in standings.still_in:
                stays[each] = standings.played
            standings.drop()
        # A call is paid for if any of those who share it was still in.
        reach = np.array([max(stays[each] for each in sharers) for sharers in self.sharers])
        is_paid = np.arange(len(order))[:, None] < reach
        return Outcome(standings.leader(), stays, float(self.shared_costs[list(order)][is_paid].sum()))

    def is_a_hit(self, winner: int | None) -> bool:
        """Says whether a winner is within 2 points of the best that fits, on all tasks of the pool."""
        true = self.scores.mean(axis=0)
        fits = self.costs.mean(axis=0) <= (self.at_cost or math.inf)
        return winner is not None and bool(true[winner] >= true[fits].max() - 0.02)


class AgentOpt(Standings):
    """Drops a candidate whose mean plus one standard error is below another's mean less one.

    AgentOpt knows no limit on cost, so here it is given our test of that, and shares its calls as our race does.
    """

    def is_beaten(self, candidate: int, rival: int) -> bool:
        def error(each: int) -> float:
            variance = self.scores.products[each, each] / self.played - self.score(each) ** 2
            return math.sqrt(max(0.0, variance) / (self.played - 1))

        return self.score(candidate) + error(candidate) < self.score(rival) - error(rival)


RULES: dict[str, tuple[type[Standings], Callable[[int, int], int]]] = {
    "sweep": (Standings, lambda played, tasks: tasks),
    "ours": (Standings, lambda played, tasks: step_after(played, batched=False)),
    "batches": (Standings, lambda played, tasks: step_after(played, batched=True)),
    "AgentOpt": (AgentOpt, lambda played, tasks: played + tasks // 10),  # a tenth, and then twice the last batch
}


def tasks_of(seed: str, count: int) -> list[Task]:
    return [task_of(f"{seed}-{number}") for number in range(count)]


def panel(protocol: str, agents: int, rounds: int = 1, **parameters: object) -> dict[str, Any]:
    return {"protocol": protocol, "agents": agents, "rounds": rounds, "parameters": parameters}


def for_each_model(methods: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [method | {"model": model} for model in PRICES for method in methods]


EIGHT = [
    *(panel("vote", agents) for agents in (1, 3, 5)),
    *(panel("debate", agents, 2) for agents in (2, 3)),
    panel("aggregate", 3, 2),
    panel("mixture", 3, layers=1),
    panel("escalate", 4, 2),
]
NINETEEN_MORE = [
    *(panel("vote", agents) for agents in (2, 4, 7)),
    *(panel("debate", *size) for size in ((1, 2), (2, 3), (4, 2))),
    *(panel("aggregate", *size) for size in ((2, 2), (2, 3), (4, 2))),
    *(panel("mixture", agents, layers=layers) for agents, layers in ((2, 1), (2, 2), (4, 1))),
    *(panel("escalate", *size) for size in ((4, 1), (3, 2), (8, 1))),
    *(panel("reconcile", agents, 2) for agents in (2, 3)),
    panel("summarised", 2, 2),
    panel("refine", 1, 2),
]
USUAL = UnequalAgents(draws={"weak": 0.5, "dear": 1.4}, later_cost=1.5, copying=0.3, gain_from_reading=0.04)
TUNED_ON = {
    "24 candidates": World(for_each_model(EIGHT), USUAL, at_cost=0.035),
    "81 candidates": World(for_each_model(EIGHT + NINETEEN_MORE), USUAL, at_cost=0.035),
}
NOT_TUNED_ON = {
    "close candidates": World(for_each_model(EIGHT), UnequalAgents(draws={"weak": 0.9, "dear": 1.1}, copying=0.5)),
    "a dear one wins": World(
        for_each_model(EIGHT), UnequalAgents(draws={"weak": 0.6, "dear": 1.3}, later_draws=1.5, later_cost=3)
    ),
    "good only on hard tasks": World(
        for_each_model(EIGHT), UnequalAgents(draws={"weak": 0.7}, on_hard_tasks={"dear": 0.3}, copying=0.3)
    ),
    "few tasks solved": World(
        for_each_model(EIGHT), UnequalAgents(draws={"weak": 0.5, "dear": 1.5}, solvable=0.3, copying=0.3), at_cost=0.03
    ),
}
# Whatever these agents read, each turn is a fresh sample, so no method can be better than a vote.
NO_EFFECT = World(
    [
        panel("debate", 2, 2),
        panel("debate", 3, 2),
        panel("aggregate", 2, 2),
        panel("escalate", 4, 1),
        panel("escalate", 3, 2),
        panel("vote", 4),
    ],
    Agents(),
)
