"""Cancels batches, and stores the replies that they had finished, because those are paid for."""

import asyncio
import logging

from debate.calls.batch_results import BatchCollector
from debate.calls.batch_sender import FIRST_POLL
from debate.models.chat import Reply, Stop
from debate.models.queues import queue_of
from debate.store.batch_records import Batches, BatchRecord
from debate.store.store import Store

TIMEOUT = 600
LONGEST_POLL = 15


async def cancel_batches(store: Store, run: str | None, forget: bool) -> tuple[int, int]:
    """Cancels all open batches, or those with calls of one run. Returns the numbers of batches and of replies kept."""
    collector = BatchCollector(store, TIMEOUT, None, models={})
    batches = Batches(store).open(run)
    try:
        # One batch that cannot be cancelled must not leave the others running.
        ends = await asyncio.gather(*(cancel(collector, batch, forget) for batch in batches), return_exceptions=True)
    finally:
        await collector.close()
    kept = 0
    for end in ends:
        if isinstance(end, BaseException):
            raise end
        kept += end
    return len(batches), kept


async def cancel(collector: BatchCollector, batch: BatchRecord, forget: bool) -> int:
    """Cancels the batch and waits until it has ended. Returns the number of replies kept."""
    server, pause, is_asked, kept = collector.server(batch.endpoint), FIRST_POLL, False, 0
    while collector.batches.keys(batch):
        try:
            state, outcomes, trouble = await collector.check(collector.batches.named(batch.name))
            kept += sum(isinstance(each, Reply) and each.ending != "failed" for each in outcomes.values())
            if not (outcomes or trouble):
                is_asked = is_asked or await ask_to_cancel(collector, collector.batches.named(batch.name))
                logging.getLogger("debate").warning(f"Waiting for a batch to end: {state}.")
                await asyncio.sleep(pause)
                pause = min(LONGEST_POLL, 2 * pause)
        except server.errors as error:
            is_unknown = getattr(error, "status_code", None) == 404
            trouble = "it was deleted, or submitted under another key" if is_unknown else str(server.explain(error))
        if trouble:
            fault = Stop(
                f"Cannot collect the batch {batch.remote or batch.name} ({trouble}). "
                "--forget drops it, though it may be billed.",
                billed=True,
            )
            if not forget:
                raise fault
            collector.release(batch, fault)
    return kept


async def ask_to_cancel(collector: BatchCollector, batch: BatchRecord) -> bool:
    """Asks the provider to cancel a batch, and returns whether it did ask.

    A batch that was identified only by its size and age may be someone else's, so it is not cancelled.
    """
    if not batch.remote or batch.guessed:
        return False
    server = collector.server(batch.endpoint)
    try:
        await queue_of(server).cancel(batch.remote)
    except server.errors as error:
        if collector.is_still_to_appear(batch, error):
            return False
        if getattr(error, "status_code", None) not in (400, 409):  # These statuses mean that the batch has just ended.
            raise
    return True
