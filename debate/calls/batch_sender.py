"""Implements --batch: it gathers the calls that are ready into a wave, submits the wave, and waits for it.

A command without --batch also waits here for any of its calls that is already in a batch.
"""

import asyncio
import json
import logging
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from debate.calls.batch_results import BatchCollector, Outcomes, QueueFull
from debate.calls.budget import Budget
from debate.calls.call import Call
from debate.calls.shutdown import Brake
from debate.models.chat import FAILED, Misconfigured, Overlong, Reply, Stop, Transient
from debate.models.providers import Endpoint
from debate.models.queues import queue_of
from debate.models.server import Server
from debate.settings.options import Options
from debate.store.batch_records import Batches, BatchLine, BatchRecord
from debate.store.database import OWNERS, is_held
from debate.store.store import Store

FIRST_POLL, LONGEST_POLL = 0.2, 60
SECONDS_BETWEEN_NOTICES = 600
MOST_FAILED_POLLS = 30
PASSING_STATUSES = (408, 409, 425, 429)
# This allows for a line's id, method and URL.
BYTES_AROUND_A_LINE = 200
# This is more iterations of the event loop than pass between a reply and the call that follows it.
QUIET_TURNS = 60
CANCELLED = "A batch was cancelled, or ended by another command. Run the same command to submit what is left."
log = logging.getLogger("debate")


@dataclass
class Waiter:
    """Holds a call that waits for a batch, with the future that receives its reply."""

    call: Call
    run: str
    outcome: asyncio.Future[Reply]


class Batcher:
    """Gathers calls into waves, submits each wave as one or more batches, and delivers the replies."""

    def __init__(
        self,
        store: Store,
        budget: Budget,
        brake: Brake,
        options: Options,
        owner: str,
        activity: Callable[[], int | None],
    ) -> None:
        """`activity` returns a number that changes with each new call, or None while other work may lead to one."""
        self.store, self.budget, self.brake, self.waits = store, budget, brake, options.wait
        self.owner, self.activity = owner, activity
        self.batches = Batches(store)
        self.collector = BatchCollector(store, options.timeout, owner, budget.models)
        self.waiting: dict[str, Waiter] = {}
        self.task: asyncio.Task[None] | None = None
        self.most_at_once: dict[Endpoint, int] = {}
        """The most calls to put in a wave, for each endpoint whose queue has been full."""
        self.followed: set[str] = set()
        self.last_logged: dict[str, tuple[str, float]] = {}
        self.failed_polls: Counter[str] = Counter()
        """For each batch, how many times in a row its provider could not be reached."""

    def holds(self, key: str) -> bool:
        return self.batches.of_key(key) is not None

    async def get(self, call: Call, run: str) -> Reply:
        """Returns the call's reply, or raises the fault of its line in the batch, such as Transient or Rejected."""
        if self.batches.was_overlong(call.key):
            raise Overlong("a batch has refused it as too long")
        waiter = self.waiting[call.key] = Waiter(call, run, asyncio.get_running_loop().create_future())
        if self.task is None or self.task.done():
            self.task = asyncio.create_task(self.serve())
        return await waiter.outcome

    async def serve(self) -> None:
        """Submits and follows waves until no call is waiting or the run stops. Any call still waiting then fails."""
        try:
            while self.waiting and not self.brake.stop:
                await self.until_the_wave_is_whole()
                is_submitted = not self.awaited() and await self.submit_wave()
                await self.follow(poll_first=not is_submitted)
        except Stop as stop:
            self.brake.halt(stop)
        except sqlite3.Error as error:
            self.brake.halt(Stop(self.store.trouble(error)))
        finally:
            self.deliver(dict.fromkeys(self.waiting, FAILED))

    async def until_the_wave_is_whole(self) -> None:
        """Waits until new calls have stopped arriving, so that the wave holds every call that is ready."""
        quiet, before = 0, self.activity()
        while quiet < QUIET_TURNS and not self.brake.stop:
            await asyncio.sleep(0.02 if before is None else 0)
            now = self.activity()
            quiet, before = (quiet + 1 if now is not None and now == before else 0), now

    def awaited(self) -> list[BatchRecord]:
        """Returns the open batches that hold a call for which this command is waiting."""
        names = set(map(self.batches.of_key, self.waiting))
        return [batch for batch in self.batches.open() if batch.name in names]

    async def submit_wave(self) -> bool:
        """Submits the waiting calls, and returns whether it tried to submit any batch.

        Calls that do not fit under --max-cost, or in a queue that has been full, wait for the next wave.
        """
        self.deliver({key: reply for key in self.waiting if (reply := self.store.reply(key))})
        by_server: defaultdict[Any, list[Waiter]] = defaultdict(list)
        for key, waiter in list(self.waiting.items()):
            if waiter.call.model.batched:
                by_server[waiter.call.model.model].append(waiter)
            else:  # Another process has collected its batch, which had no reply to this call.
                self.deliver({key: FAILED})
        is_submitted = False
        for server, waiters in by_server.items():
            server.client  # noqa: B018 (fail on a missing API key before anything is recorded)
            for bodies in split(server, waiters[: self.most_at_once.get(server.endpoint)]):
                batch = None if self.brake.stop else self.record(server, bodies)
                if batch:
                    await self.submit(server, batch, bodies)
                    is_submitted = True
        free = [waiter for key, waiter in self.waiting.items() if self.needs_sending(key)]
        if free and not is_submitted and not self.brake.stop:
            raise self.budget.exhausted(free[0].call)
        if self.waiting and not is_submitted:
            await self.brake.pause(FIRST_POLL)
        return is_submitted

    def needs_sending(self, key: str) -> bool:
        """Says whether the call still has to be sent: it is not answered, in a batch, or in flight elsewhere."""
        claimant = self.store.one("SELECT owner FROM claims WHERE key = ?", key)
        is_claimed = claimant and is_held(self.store.folder / OWNERS / claimant)
        return not (is_claimed or self.holds(key) or self.store.one("SELECT 1 FROM calls WHERE key = ?", key))

    def record(self, server: Server, bodies: dict[str, Any]) -> BatchRecord | None:
        """Books the calls and records them as a batch, or returns None if no call can be sent.

        Calls that exceed the budget, or that another process has taken, are removed from `bodies`.
        """
        lines = []
        with self.store.transaction():
            for key in list(bodies):
                call, run = self.waiting[key].call, self.waiting[key].run
                booking = self.budget.book(run, call) if self.needs_sending(key) else None
                if booking:
                    lines.append(BatchLine(key, call.model.name, call.request, booking.id))
                else:
                    del bodies[key]
            batch = self.batches.record(server.endpoint, self.owner, lines) if lines else None
        self.store.flush()
        return batch

    async def submit(self, server: Server, batch: BatchRecord, bodies: dict[str, Any]) -> None:
        try:
            remote = await queue_of(server).submit(batch.name, bodies)
        except server.errors as error:
            fault = server.explain(error)
            log.warning(f"Submitting a batch failed ({fault}).")
            # After a server error or a broken connection the batch may still exist, so it is kept and searched for.
            if 400 <= getattr(error, "status_code", 0) < 500 or (isinstance(fault, Stop) and not fault.billed):
                if not isinstance(fault, Stop | Transient):  # no single call is to blame
                    fault = Misconfigured(f"{server.endpoint.provider} refused to take a batch ({fault}).")
                self.deliver(self.collector.release(batch, fault))
                await self.brake.pause(getattr(fault, "wait", 0) or FIRST_POLL)
            return
        self.batches.identify(batch, remote)
        self.collector.accepted[batch.name] = time.time()
        log.warning(f"Submitted {batch.size:,} call(s) to {server.endpoint.provider} as {remote}.")

    async def follow(self, poll_first: bool) -> None:
        """Polls until every awaited batch has ended, so that the next wave is complete."""
        pause, self.followed = FIRST_POLL, set(filter(self.holds, self.waiting))
        while not self.brake.stop:
            for batch in self.awaited() if poll_first else []:
                await self.check(batch)
            self.notice_what_others_collected()
            left = self.awaited()
            if not left or self.brake.stop:
                return
            if not self.waits:
                calls = sum(batch.size for batch in left)
                raise Stop(f"{calls:,} call(s) wait in {len(left)} batch(es). Run the same command later to go on.")
            await self.brake.pause(pause)
            pause, poll_first = min(LONGEST_POLL, 1.5 * pause), True

    def notice_what_others_collected(self) -> None:
        """Delivers the replies that other commands have collected.

        It raises Stop if a call has left its batch without a reply: another command may have cancelled the batch, and
        this one must not submit it again.
        """
        gone = {key: self.store.reply(key) for key in self.followed & self.waiting.keys() if not self.holds(key)}
        self.deliver({key: reply for key, reply in gone.items() if reply})
        if None in gone.values():
            raise Stop(CANCELLED)

    async def check(self, batch: BatchRecord) -> None:
        """Polls one batch, logs its state, and delivers its outcomes.

        If the queue was full, the next wave is halved.
        """
        server = self.collector.server(batch.endpoint)
        try:
            state, outcomes, unreadable = await self.collector.check(batch)
            self.failed_polls[batch.name] = 0
        except server.errors as error:
            state, outcomes, unreadable = self.after_failed_poll(batch, server, error), {}, None
        if unreadable:
            self.brake.halt(Stop(unreadable_batch_message(self.batches.named(batch.name), unreadable)))
        logged, when = self.last_logged.get(batch.name, ("", 0.0))
        if state != logged or time.monotonic() - when > SECONDS_BETWEEN_NOTICES:
            self.last_logged[batch.name] = state, time.monotonic()
            log.warning(f"Batch at {batch.endpoint.provider}: {state}.")
        if batch.size > 1 and any(isinstance(outcome, QueueFull) for outcome in outcomes.values()):
            self.most_at_once[batch.endpoint] = batch.size // 2
            self.followed -= outcomes.keys()
            return  # The calls go on waiting, and this does not count as an attempt.
        if outcomes and batch.endpoint in self.most_at_once:  # the queue may only have been full of other work
            self.most_at_once[batch.endpoint] *= 2
        if FAILED in outcomes.values():
            self.brake.halt(Stop(CANCELLED))
        self.deliver(outcomes)

    def after_failed_poll(self, batch: BatchRecord, server: Server, error: Exception) -> str:
        """Returns the batch's state in words if waiting may help, and otherwise raises Stop."""
        fault, status = server.explain(error), getattr(error, "status_code", None) or 0
        if status == 404 and batch.remote:
            raise Stop(
                f"{batch.endpoint.provider} does not know the batch {batch.remote}. Use the key that submitted it. "
                "If the batch was deleted, `debate cancel --forget` drops it."
            ) from None
        if status in (401, 403) and isinstance(fault, Stop):
            raise fault from None
        self.failed_polls[batch.name] += 1
        is_lasting = 400 <= status < 500 and status not in PASSING_STATUSES
        if is_lasting or self.failed_polls[batch.name] >= MOST_FAILED_POLLS:
            raise Stop(unreadable_batch_message(batch, str(fault))) from None
        return f"cannot be reached for now ({fault})"

    def deliver(self, outcomes: Outcomes) -> None:
        for key, outcome in outcomes.items():
            waiter = self.waiting.pop(key, None)
            if waiter is None or waiter.outcome.done():
                continue
            if isinstance(outcome, Reply):
                waiter.outcome.set_result(outcome)
            else:
                waiter.outcome.set_exception(outcome)

    async def close(self) -> None:
        await self.collector.close()


def unreadable_batch_message(batch: BatchRecord, cause: str) -> str:
    return (
        f"The batch {batch.remote or batch.name} cannot be read ({cause}). None of its calls was sent again. "
        "Run the same command later, or drop the batch with `debate cancel --forget` to buy its missing calls again."
    )


def split(server: Server, waiters: Sequence[Waiter]) -> Iterator[dict[str, Any]]:
    """Splits calls into batches within the provider's limits. Each batch maps call keys to request bodies."""
    queue, size = queue_of(server), 0
    bodies: dict[str, Any] = {}
    for waiter in waiters:
        body = server.wire(waiter.call.request).body(streamed=False)
        length = len(json.dumps(body)) + BYTES_AROUND_A_LINE
        if bodies and (len(bodies) == queue.most_lines or size + length > queue.most_bytes):
            yield bodies
            bodies, size = {}, 0
        bodies[waiter.call.key] = body
        size += length
    yield bodies
