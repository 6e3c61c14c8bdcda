"""Gets each reply exactly once: from the store, from a call already in flight, from a batch, or by sending it."""

import asyncio
import logging
import random
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from arc import InputError
from debate.calls.batch_sender import Batcher
from debate.calls.budget import Budget, Payers
from debate.calls.call import INVENTED, Call, Payer
from debate.calls.claims import Claims
from debate.calls.crowding import Crowd
from debate.calls.failures import Failures
from debate.calls.pacing import Pace, Slots
from debate.calls.shutdown import Brake
from debate.models.chat import FAILED, Fault, Overlong, Rejected, Reply, Stop, Transient, UnknownModel
from debate.models.recording import Recording
from debate.settings.options import Options
from debate.store.store import Store

FIRST_BACKOFF = 0.25
MAX_BACKOFF = 60
# A throttled call gets at most this many times the attempts that --retries allows.
MOST_ATTEMPTS_WHEN_THROTTLED = 4
# Another client may have crowded a call that we sent alone, so it is sent this often before it counts as too long.
ATTEMPTS_ALONE = 3
CLAIM_POLL = 0.2
SECONDS_BETWEEN_NOTICES = 15
SECONDS_TO_DISK = 0.25
log = logging.getLogger("debate")


class ProgramRunner(Protocol):
    """What the caller needs of the executor that runs the programs in a run's replies."""

    def sandbox(self) -> object:
        """Starts the sandbox unless it runs already. Raises InputError if programs cannot be run."""

    @property
    def is_busy(self) -> bool:
        """Whether any programs are running. More calls may follow when they end."""


class Caller:
    """Gets the replies for the runs of one command, and stores each reply as soon as it arrives."""

    def __init__(
        self,
        store: Store,
        options: Options,
        models: Payers,
        runners: Mapping[str, ProgramRunner] | None = None,
    ) -> None:
        """`models` maps each run to its models by name, and `runners` maps each run with programs to what runs them."""
        self.store = store
        self.runners = runners or {}
        self.retries, self.offline = options.retries, options.offline
        self.brake = Brake()
        self.claims = Claims(store)
        self.budget = Budget(store, models, options.cap, in_tokens=options.cap_unit == "tokens")
        self.slots = Slots(options.concurrency)
        self.paces: defaultdict[str, Pace] = defaultdict(lambda: Pace(options.requests_per_minute))
        self.crowds: defaultdict[str, Crowd] = defaultdict(lambda: Crowd(options.concurrency))
        self.flying: dict[str, asyncio.Task[Reply]] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.last_fault = ""
        self.failures = Failures()
        self.asked = 0
        self.next_notice = 0.0
        self.flush: asyncio.Task[None] | None = None

        def activity() -> int | None:
            is_computing = any(runner.is_busy for runner in self.runners.values())
            return None if is_computing or len(self.flying) > len(self.batcher.waiting) else self.asked

        self.batcher = Batcher(store, self.budget, self.brake, options, self.claims.owner, activity)

    async def get(self, call: Call, payer: Payer) -> Reply:
        self.asked += 1
        key = call.key
        stored = self.store.reply(key)
        if not stored and isinstance(call.model.model, Recording):  # Others paid for it, so nothing is booked.
            stored = await call.model.model.reply(call.request, call.seed)
            self.store.put_call(key, call.model.name, call.request, stored)
        if stored or self.offline:
            return stored or FAILED
        if any(INVENTED in message.text for message in call.request.messages):
            raise InputError(
                "the protocol kept a reply from its trial on invented replies and put it in a real prompt, so the run "
                "has no score. Keep no state outside the protocol's function, such as a list that it adds to."
            )
        if key not in self.flying:
            self.flying[key] = asyncio.create_task(self.obtain(call, payer))
            self.flying[key].add_done_callback(lambda _: self.flying.pop(key))
        return await self.flying[key]

    def is_stopped(self, call: Call) -> bool:
        return bool(self.brake.stop) or call.model.identity in self.failures.given_up

    async def obtain(self, call: Call, payer: Payer) -> Reply:
        """Gets a reply that is not stored yet: from a batch, by sending the call, or from another process."""
        key = call.key
        try:
            while not self.is_stopped(call):
                if payer.run in self.runners:  # Nobody should pay for a program that could not be run.
                    self.runners[payer.run].sandbox()
                if call.model.batched or self.batcher.holds(key):
                    return await self.reply_or_failure(self.batched, call, payer)
                async with self.slots.hold(payer.rank):
                    if not self.is_stopped(call) and self.claims.take(key):
                        try:
                            return await self.reply_or_failure(self.with_retries, call, payer)
                        finally:
                            self.claims.release(key)
                stored = self.store.reply(key)  # Another process held the claim, and may have stored the reply.
                if stored:
                    return stored
                if not self.is_stopped(call):
                    await self.brake.pause(CLAIM_POLL)
        except sqlite3.Error as error:
            self.brake.halt(Stop(self.store.trouble(error)))
        except UnknownModel as stop:
            self.failures.given_up.setdefault(call.model.identity, stop)
        except Stop as stop:
            self.brake.halt(stop)
        return self.store.reply(key) or FAILED

    async def reply_or_failure(self, send: Callable[[Call, str], Awaitable[Reply]], call: Call, payer: Payer) -> Reply:
        """Calls `send`, and turns a fault that outlasted the retries into a failed reply, which fails only one task."""
        model = call.model.identity
        replies_before = self.failures.replies[model]
        try:
            reply = await send(call, payer.run)
        except (Transient, Rejected) as fault:
            self.last_fault = str(fault)
            self.counts[payer.run]["failed"] += 1
            self.failures.note_failure(model, payer, fault, replies_before)
            return Reply(ending="failed", text=str(fault) or type(fault).__name__)
        if reply.ending != "failed":
            self.counts[payer.run]["sent"] += 1
            self.failures.note_reply(model)
        return reply

    async def batched(self, call: Call, run: str) -> Reply:
        """Gets a reply through a batch. A line that expired or met a transient fault is sent again in the next wave.

        The attempts of earlier starts count too, because under --no-wait each start makes only one.
        """
        while True:
            try:
                return await self.batcher.get(call, run)
            except Transient as fault:
                self.last_fault = str(fault)
                if self.budget.ledger.failed_attempts(run, call.key) > self.retries:
                    raise
                self.counts[run]["retried"] += 1

    async def with_retries(self, call: Call, run: str) -> Reply:
        """Sends a call, and retries it with backoff after transient faults.

        The call keeps its slot while it waits, so that a struggling server gets fewer requests.
        """
        model = call.model.identity
        pace, allowed, attempts = self.paces[model], self.retries + 1, 0
        while True:
            replies_before = self.failures.replies[model]
            try:
                return await self.with_room(call, run)
            except Transient as fault:
                self.last_fault = str(fault)
                pace.hold_back(fault.wait if fault.throttled else 0)
                attempts += 1
                if attempts >= min(allowed, MOST_ATTEMPTS_WHEN_THROTTLED * (self.retries + 1)):
                    raise
                self.counts[run]["retried"] += 1
                await self.wait_to_retry(call, fault, max(fault.wait, backoff(attempts)))
                # A call that is throttled while others get through is only queueing, so it gets an extra attempt.
                allowed += fault.throttled and self.failures.replies[model] > replies_before

    async def with_room(self, call: Call, run: str) -> Reply:
        """Sends a call. If other calls may have left it no room at the server, it sends it again among fewer."""
        crowd, attempts_alone = self.crowds[call.model.address], 0
        while True:
            async with crowd.join() as visit:
                while not self.brake.stop and (delay := self.paces[call.model.identity].delay()):
                    await self.brake.pause(delay)
                try:
                    return await self.attempt(call, run)
                except Overlong as fault:
                    attempts_alone += visit.most_at_once == 1
                    if not fault.may_be_crowded or attempts_alone == ATTEMPTS_ALONE:
                        raise
                    self.counts[run]["retried"] += 1
                    if visit.most_at_once == 1:
                        await self.brake.pause(backoff(attempts_alone))
                    elif crowd.thin_out(visit):
                        log.warning(
                            f"{visit.most_at_once} calls did not fit together in the context of {call.model.name}, "
                            f"so it now gets at most {crowd.limit} at once."
                        )

    async def wait_to_retry(self, call: Call, fault: Transient, seconds: float) -> None:
        if time.monotonic() >= self.next_notice:
            self.next_notice = time.monotonic() + SECONDS_BETWEEN_NOTICES
            log.warning(f"{call.model.name}: {fault}. Waiting {seconds:.3g} s to try again.")
        await self.brake.pause(seconds)

    async def attempt(self, call: Call, run: str) -> Reply:
        """Books one attempt, sends it, and stores the reply and its cost in one transaction."""
        booking = await self.budget.reserve(run, call)
        if self.is_stopped(call):
            self.budget.settle(booking, "unbilled")
            return FAILED
        try:
            with self.brake.sending():
                reply = await call.model.model.reply(call.request, seed=int(call.key[:15], 16))
        except BaseException as fault:
            self.budget.settle(booking, "unbilled" if isinstance(fault, Fault) and not fault.billed else "broken")
            self.counts[run]["failed"] += isinstance(fault, Stop) and not isinstance(fault, Rejected)
            raise
        stored = call.model.for_the_store(reply)
        with self.store.transaction():
            self.budget.settle(booking, "answered", reply.usage)
            self.store.put_call(call.key, call.model.name, call.request, stored)
        self.flush = self.flush or asyncio.create_task(self.flush_soon())
        return stored

    async def flush_soon(self) -> None:
        """Flushes the store to disk shortly, in another thread.

        A commit already survives the death of the process. The flush makes it survive a power cut too.
        """
        await asyncio.sleep(SECONDS_TO_DISK)
        self.flush = None
        await asyncio.to_thread(self.store.flush)

    async def close(self) -> None:
        """Abandons any calls that are still in flight, while the store is open to book them, and closes the caller."""
        if self.flying:
            self.brake.stop = Stop("Interrupted.")
        tasks = [*self.flying.values(), *filter(None, [self.flush, self.batcher.task])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.store.flush()
        await self.batcher.close()
        self.claims.close()


def backoff(attempts: int) -> float:
    """Returns the seconds to wait after this many failed attempts."""
    return min(MAX_BACKOFF, FIRST_BACKOFF * 2.0 ** min(attempts - 1, 10)) * random.uniform(0.5, 1)
