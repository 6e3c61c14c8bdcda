"""Adds up the calls that a run has still to send, and what they are likely to cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from debate.models.chat import Usage
from debate.running.experience import Pilot, Place, Range, mean_of
from debate.settings.fields import Frozen
from debate.store.records import holds_samples
from debate.store.run import Run

# Invented samples never stop a vote. Real ones let it spend more on the other tasks, so more are needed in all.
SAMPLES_NEEDED = Range(1, 1.25, 2)


class Estimate(Frozen):
    """What an experiment has still to send, and its likely cost. These are the fields of --dry-run --json."""

    run: str
    """The id that the run would have."""
    dry_run: bool = True
    """It is always true."""
    calls: dict[str, int]
    """The number of calls `to_send`, and the number that are already `stored`."""
    tokens: dict[str, int]
    """The `prompt` and `completion` tokens of the calls to send."""
    cost_usd: float | None
    """The best estimate in dollars, or None if a price is unknown."""
    cost_usd_range: tuple[float, float] | None
    """The two ends of the likely range."""
    cost_usd_at_cap: float | None
    """The cost if every reply reaches --max-tokens. It is None without that flag."""
    basis: str
    """What the estimate rests on, in words."""
    sampled: bool
    """Whether the figures were scaled up from a sample of the tasks."""
    first_prompt: str
    """The text of the first prompt."""
    waves: int | None = None
    """Under --batch, how many batches must follow one another at most. Each can take a day."""
    detectable: float | None = None
    """With controls, the smallest difference from them that its tasks are likely to detect, as a share of 1."""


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
    reached: Counter[Place] = field(default_factory=Counter)
    """The number of calls at each place, in all `cases` that were played to their end."""
    cases: int = 0
    pilot: Pilot | None = None
    waves: Counter[object] = field(default_factory=Counter)
    """Under --batch, the batches that the longest case needs, for each look and each part of the run."""
    bases: set[str] = field(default_factory=set)
    detectable: float | None = None

    @property
    def calls(self) -> int:
        return round(self.scale * len(self.forecasts))

    @cached_property
    def weights(self) -> dict[str, float]:
        """How many real calls each counted one stands for: the sample's scale, times how often it is needed."""
        needs = {place: self.need_for(place) for place in set(self.places.values())}
        return {key: self.scale * (needs[self.places[key]] if key in self.places else 1) for key in self.forecasts}

    def need_for(self, place: Place) -> float:
        """Returns how many real calls there are likely to be at a place, for each that the dry run made there."""
        if self.pilot and self.reached[place]:
            return self.pilot.calls_at(place) * self.cases / self.reached[place]
        return SAMPLES_NEEDED.likely if holds_samples(place.arm) else 1

    def is_a_sample(self, key: str) -> bool:
        return key in self.places and holds_samples(self.places[key].arm)

    def tokens(self, kind: str) -> int:
        return round(sum(self.weights[key] * getattr(each.likely, kind) for key, each in self.forecasts.items()))

    def cost_at_cap(self) -> float | None:
        costs = {key: forecast.at_cap.cost_usd for key, forecast in self.forecasts.items()}
        most = ((cost or 0.0) * (SAMPLES_NEEDED.high if self.is_a_sample(key) else 1) for key, cost in costs.items())
        return None if None in costs.values() else round(self.scale * sum(most), 10)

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
        """Returns the factors by which the cost may be off, because it is not known how many calls are needed."""
        costs: defaultdict[Place, float] = defaultdict(float)
        for key, place in self.places.items():
            costs[place] += self.forecasts[key].likely.cost_usd or 0.0
        total = sum(costs.values())
        if self.pilot:
            each = {place: cost / max(1, self.reached[place]) for place, cost in costs.items()}
            by_task = [sum(cost * task.get(place, 0) for place, cost in each.items()) for task in self.pilot.reached]
            low, likely, high = mean_of(by_task)
            # A few tasks can all miss a dear ending, so the high end also allows for one task that needs every call.
            high = max(high, mean_of([*by_task, total / max(1, self.cases)]).high)
        else:
            samples = sum(cost for place, cost in costs.items() if holds_samples(place.arm))
            low, likely, high = (total + samples * (need - 1) for need in SAMPLES_NEEDED)
        return Range(low / likely, 1, high / likely) if likely else Range(1, 1, 1)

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
            detectable=self.detectable,
            waves=self.waves.total() if self.waves else None,
        )


class Planned(NamedTuple):
    """A run's plan, together with the run's id and settings, and the number and hash of its tasks."""

    run: str
    settings: dict[str, Any]
    tasks: int
    tasks_hash: str
    plan: Plan
    models: list[str]
    """Its seated models, its judge and those of its helpers."""

    @classmethod
    def of(cls, run: Run, plan: Plan) -> "Planned":
        models = [model for model in run.identities if model != run.settings.parser_model]
        return cls(run.id, run.settings.as_dict(), len(run.tasks), run.spec.tasks_hash, plan, models)
