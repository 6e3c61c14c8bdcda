"""Adds up the calls that a run has still to send, and what they are likely to cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from debate.models.chat import Usage
from debate.running.experience import Pilot, Place, Range, mean_of
from debate.settings.fields import Frozen


class Estimate(Frozen):
    """What an experiment has still to send, and its likely cost. These are the fields of --dry-run --json."""

    run: str
    dry_run: bool = True
    calls: dict[str, int]
    tokens: dict[str, int]
    cost_usd: float | None
    cost_usd_range: tuple[float, float] | None
    cost_usd_at_cap: float | None
    basis: str
    sampled: bool
    first_prompt: str
    waves: int | None = None
    """Under --batch, how many batches must follow one another at most. Each can take a day."""


class Forecast(NamedTuple):
    """What one call will use, if replies are short, of the likely length, long, or as long as they may be."""

    low: Usage
    likely: Usage
    high: Usage
    at_cap: Usage


@dataclass
class Plan:
    """What a dry run has counted for one run."""

    first_prompt: str
    stored: set[str]
    scale: float = 1
    """How many cases each case of the dry run stands for."""
    forecasts: dict[str, Forecast] = field(default_factory=dict)
    """The calls that are still to be sent, by their keys."""
    places: dict[str, Place] = field(default_factory=dict)
    """The first place in its case at which each of those is asked for."""
    pilot: Pilot | None = None
    waves: Counter[object] = field(default_factory=Counter)
    """Under --batch, the batches that the longest case needs, for each look and each part of the run."""
    bases: set[str] = field(default_factory=set)

    @property
    def calls(self) -> int:
        return round(self.scale * len(self.forecasts))

    @cached_property
    def weights(self) -> dict[str, float]:
        """How many real calls each counted one stands for: the sample's scale, times the chance that it is needed."""
        chances = {place: self.pilot.chance_of(place) if self.pilot else 1 for place in set(self.places.values())}
        return {key: self.scale * (chances[self.places[key]] if key in self.places else 1) for key in self.forecasts}

    def tokens(self, kind: str) -> int:
        return round(sum(self.weights[key] * getattr(each.likely, kind) for key, each in self.forecasts.items()))

    def cost_at_cap(self) -> float | None:
        costs = [forecast.at_cap.cost_usd for forecast in self.forecasts.values()]
        return None if None in costs else round(self.scale * sum(filter(None, costs)), 10)

    def cost(self) -> Range | None:
        """Returns the estimated cost, or None if a price is unknown."""
        if any(forecast.likely.cost_usd is None for forecast in self.forecasts.values()):
            return None
        totals = [
            sum(self.weights[key] * (forecast[end].cost_usd or 0.0) for key, forecast in self.forecasts.items())
            for end in range(3)
        ]
        return Range(*(round(total * factor, 10) for total, factor in zip(totals, self.spread(), strict=True)))

    def spread(self) -> Range:
        """Returns the factors by which the cost may be off because the pilot's tasks differ in how far they got."""
        costs: defaultdict[Place, float] = defaultdict(float)
        for key, place in self.places.items():
            costs[place] += self.forecasts[key].likely.cost_usd or 0.0
        tasks = self.pilot.reached if self.pilot else []
        by_task = [sum(cost * task.get(place, 0.0) for place, cost in costs.items()) for task in tasks]
        if not any(by_task):
            return Range(1, 1, 1)
        low, likely, high = mean_of(by_task)
        # A few tasks can all miss a dear ending, so the high end also allows for one task that needs every call.
        high = max(high, mean_of([*by_task, sum(costs.values())]).high)
        return Range(low / likely, 1, high / likely)

    @property
    def basis(self) -> list[str]:
        """What the estimate rests on, in phrases for the user."""
        piloted = [f"the calls that this experiment needed on {len(self.pilot.reached)} tasks"] if self.pilot else []
        return [*sorted(self.bases), *piloted]

    def estimate(self, run: str) -> Estimate:
        cost = self.cost()
        return Estimate(
            run=run,
            calls={"to_send": self.calls, "stored": len(self.stored)},
            tokens={kind: self.tokens(kind) for kind in ("prompt", "completion")},
            cost_usd=cost.likely if cost else None,
            cost_usd_range=(cost.low, cost.high) if cost else None,
            cost_usd_at_cap=self.cost_at_cap(),
            basis="; ".join(self.basis),
            sampled=self.scale > 1,
            first_prompt=self.first_prompt,
            waves=self.waves.total() if self.waves else None,
        )


class Planned(NamedTuple):
    """A run's plan, together with the run's id and settings, and the number and hash of its tasks."""

    run: str
    settings: dict[str, Any]
    tasks: int
    tasks_hash: str
    plan: Plan
