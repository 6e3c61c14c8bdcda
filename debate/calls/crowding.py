"""Sends fewer calls at once to a server whose calls share one context, as those of llama.cpp do by default.

When the calls in flight fill that context together, each is told that it was exceeded, although each would fit alone.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from debate.calls.pacing import Slots


@dataclass(eq=False)
class Visit:
    """One attempt's stay at a server."""

    most_at_once: int = 0
    """The most calls, this one included, that were in flight there at any time during the stay."""


class Crowd:
    """Limits the calls in flight at one server, and lowers the limit when they turn out not to fit together."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.slots = Slots(limit)
        self.visits: set[Visit] = set()

    @asynccontextmanager
    async def join(self) -> AsyncIterator[Visit]:
        async with self.slots.hold(rank=0):
            visit = Visit()
            self.visits.add(visit)
            for each in self.visits:
                each.most_at_once = max(each.most_at_once, len(self.visits))
            try:
                yield visit
            finally:
                self.visits.remove(visit)

    def thin_out(self, failed: Visit) -> bool:
        """Allows only half as many calls as were in flight during this visit. Returns whether the limit fell."""
        fall = max(0, self.limit - failed.most_at_once // 2)
        self.limit -= fall
        self.slots.free -= fall
        return fall > 0
