"""Limits how many calls are in flight, and how often each model is called."""

import asyncio
import heapq
import itertools
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slots:
    """Works as a semaphore that serves the lowest rank first, so that started tasks finish before new ones begin."""

    def __init__(self, count: int) -> None:
        self.free = count
        self.waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self.arrivals = itertools.count()

    @asynccontextmanager
    async def hold(self, rank: int) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        heapq.heappush(self.waiting, (rank, next(self.arrivals), granted))
        self.grant()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self.free += 1
                self.grant()

    def grant(self) -> None:
        while self.free > 0 and self.waiting:
            if not (granted := heapq.heappop(self.waiting)[2]).cancelled():
                self.free -= 1
                granted.set_result(None)


class Pace:
    """Spaces one model's requests evenly under a rate limit, and delays them all when its server asks for a wait."""

    def __init__(self, per_minute: float | None) -> None:
        self.spacing = 60 / per_minute if per_minute else 0.0
        self.earliest = 0.0

    def delay(self) -> float:
        """Returns the seconds to wait before asking again. If it returns 0, it counts a request as sent."""
        now = time.monotonic()
        if now < self.earliest:
            return self.earliest - now
        self.earliest = now + self.spacing
        return 0.0

    def hold_back(self, seconds: float) -> None:
        self.earliest = max(self.earliest, time.monotonic() + seconds)
