"""Enforces --max-cost. An attempt's highest possible cost is booked before it is sent, so a kill cannot lose it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from debate.calls.call import Call
from debate.models.chat import Stop, Usage
from debate.models.configured import ConfiguredModel
from debate.settings.models import split_variant
from debate.store.ledger import RANDOM_BITS, Attempt, Ledger, State
from debate.store.store import Store

# Once a model has billed more tokens than its cap, calls in flight need this many times their booked cost as room.
HEADROOM = 3
Payers = Mapping[str, Mapping[str, ConfiguredModel]]
"""The runs whose spend counts against a cap, each with the models, by name, by which that is priced again."""


NOTABLE_MARKUP = 1.1


class Booking(NamedTuple):
    """Holds an attempt's row in the ledger, with its highest possible usage and the dollars booked for it."""

    id: int
    model: ConfiguredModel
    bound: Usage
    usd: float


@dataclass
class BillingHistory:
    """Holds what a model's bills have shown so far. This matters if its token cap is not known to limit its bill."""

    replies: int = 0
    in_flight: int = 0
    most_completion: int = 0
    """The most completion tokens in any reply that exceeded its token cap."""
    markup: float = 1.0
    """The highest ratio so far between the provider's own charge and the cost at our price."""


def sent_at(entry: Attempt) -> datetime:
    return datetime.fromtimestamp((entry.id >> RANDOM_BITS) / 1e6, UTC)


class Budget:
    """Books the cost of each attempt in the ledger, and lets a call be sent only if it fits under the cap."""

    def __init__(self, store: Store, models: Payers, cap: float | None, in_tokens: bool = False) -> None:
        """The cap applies to the runs in `models` together. What a run spent stays as it is if it has no models."""
        self.store, self.ledger, self.models, self.cap = store, Ledger(store), models, cap
        self.in_tokens = in_tokens
        self.tokens = self.ledger.tokens(list(models)) if in_tokens else 0.0
        """The tokens that are used or booked. They are added up here, since the ledger keeps no sum of them."""
        self.history: defaultdict[str, BillingHistory] = defaultdict(BillingHistory)
        self.open: dict[int, float] = {}
        self.settled = asyncio.Event()
        self.queue = asyncio.Lock()
        for run, named in models.items():
            for entry in self.ledger.entries(run) if named else []:
                if entry.usage and entry.model in named:
                    self.learn(named[entry.model], entry.bound, entry.usage)
        self.rebook(unanswered=False)

    def rebook(self, unanswered: bool) -> None:
        """Books earlier attempts again, using the current prices and everything that the bills have shown.

        A list price is taken from the day of the attempt. If a model has no price, its bookings stay as they are.
        """
        with self.store.transaction():
            for run, named in self.models.items():
                for entry in self.ledger.entries(run, unanswered) if named else []:
                    model = named.get(entry.model) or named.get(split_variant(entry.model)[0])
                    if model and model.cost(entry.bound) is not None:
                        self.ledger.rebook(entry.id, self.charge(model, entry.bound, entry.usage, sent_at(entry)))

    def charge(self, model: ConfiguredModel, bound: Usage, usage: Usage | None, when: datetime | None = None) -> float:
        """Returns the dollars to book for an attempt.

        If the usage is unknown, or is only our estimate and the provider named no charge, the worst case is booked.
        """
        known = max(model.cost(usage, when) or 0.0, usage.cost_usd or 0.0) if usage else 0.0
        if usage and (not usage.estimated or usage.cost_usd):
            return known
        history = self.history[model.identity]
        worst = bound.model_copy(update={"completion": max(bound.completion, history.most_completion)})
        return max(known, history.markup * (model.cost(worst, when) or 0.0))

    def learn(self, model: ConfiguredModel, bound: Usage, usage: Usage) -> bool:
        """Notes what a bill shows about a model. Returns True if it was larger than any booking so far allowed for."""
        history, ours = self.history[model.identity], model.cost(usage)
        before = (history.most_completion, history.markup)
        history.replies += 1
        if usage.completion > bound.completion > 0:
            history.most_completion = max(history.most_completion, usage.completion)
        if ours and usage.cost_usd and not usage.estimated:
            if model.settings.price and history.markup <= NOTABLE_MARKUP < usage.cost_usd / ours:
                logging.getLogger("debate").warning(
                    f"{model.name} charged {usage.cost_usd / ours:.1f} times what its price gives. The cap counts the "
                    "charge, but results and --at-cost use the price, so correct that."
                )
            history.markup = max(history.markup, usage.cost_usd / ours)
        return (history.most_completion, history.markup) != before

    async def reserve(self, run: str, call: Call) -> Booking:
        """Books an attempt, or raises Stop if it cannot fit under the cap.

        If it does not fit yet, this waits for the calls in flight, which usually cost less than was booked for them.
        """
        async with self.queue:
            while True:
                booking = self.book(run, call) if self.may_send_another(call.model) else None
                if booking:
                    self.open[booking.id] = booking.usd
                    self.history[call.model.identity].in_flight += 1
                    return booking
                if not self.open:
                    raise self.exhausted(call)
                self.settled.clear()
                await self.settled.wait()

    def may_send_another(self, model: ConfiguredModel) -> bool:
        """Says whether another call to this model may be in flight.

        If its token cap may not limit its bill, the first call goes alone, and each reply makes room for one more.
        """
        history = self.history[model.identity]
        return self.cap is None or model.is_bounded or model.is_free or history.in_flight <= history.replies

    def book(self, run: str, call: Call) -> Booking | None:
        """Books an attempt at its highest possible cost, or returns None if it does not fit under the cap."""
        model, bound = call.model, call.model.bound(call.request)
        usd = self.charge(model, bound, None)
        room = usd
        if self.history[model.identity].most_completion and self.open:
            room = HEADROOM * (usd + sum(self.open.values()))
        if self.in_tokens:
            room = bound.tokens
        with self.store.transaction():
            if self.cap is not None and room and round(self.used() + room, 9) > self.cap:
                return None
            self.tokens += bound.tokens
            return Booking(self.ledger.open(run, call.key, model.name, bound, usd), model, bound, usd)

    def settle(self, booking: Booking, state: State, usage: Usage | None = None) -> None:
        """Records how an attempt ended and what it cost, and wakes the call that is waiting for room."""
        if self.open.pop(booking.id, None) is not None:
            self.history[booking.model.identity].in_flight -= 1
        self.settled.set()
        is_news = usage is not None and self.learn(booking.model, booking.bound, usage)
        usd = 0.0 if state == "unbilled" else self.charge(booking.model, booking.bound, usage)
        self.ledger.close(booking.id, state, usage, usd)
        self.tokens += (0 if state == "unbilled" else (usage or booking.bound).tokens) - booking.bound.tokens
        if is_news:
            self.rebook(unanswered=True)

    def spent(self) -> float:
        return self.ledger.spent(list(self.models))

    def used(self) -> float:
        """Returns what is spent or booked, in the unit of the cap."""
        return self.tokens if self.in_tokens else self.spent()

    def exhausted(self, call: Call) -> Stop:
        if self.in_tokens:
            return Stop(
                f"Stopped at --max-cost {self.cap:.0f}tokens: {self.used():,.0f} are used, and the next call might "
                "not fit. Raise it and run the same command to go on."
            )
        worst = self.charge(call.model, call.model.bound(call.request), None)
        return Stop(
            f"Stopped at --max-cost ${self.cap:g}: up to ${self.spent():.4f} is spent, and the next call "
            f"could cost ${worst:.4f}. Raise it and run the same command to go on."
        )
