"""Finds a recorded batch at its provider, polls it, and stores its results line by line."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from debate.calls.batch_download import Download
from debate.models.chat import FAILED, Fault, Misconfigured, Overlong, Reply, Transient, UnknownModel
from debate.models.configured import ConfiguredModel
from debate.models.providers import Endpoint
from debate.models.queues import ResultLine, queue_of
from debate.models.server import MISSHAPEN, Server
from debate.models.wire import InnerError
from debate.settings.models import ModelSettings
from debate.store.batch_records import Batches, BatchLine, BatchRecord
from debate.store.database import OWNERS, is_held
from debate.store.ledger import Ledger
from debate.store.store import Damaged, Store

# A provider may take this long to list a new batch, or to know its id.
SECONDS_TO_APPEAR = 30
SECONDS_BEFORE_READING_AGAIN = (0.5, 1.0, 2.0, 4.0)
Outcomes = dict[str, Reply | Fault]


class QueueFull(Transient):
    """The provider refused a batch because too many tokens would be in its queue at once."""


class NeverSubmitted(Exception):
    """A batch is recorded in the store, but it never reached its provider."""


class BatchReport(NamedTuple):
    """Holds what one check of a batch found."""

    state: str
    outcomes: Outcomes
    """The reply or the fault for each line that was taken out of the batch."""
    unreadable: str | None = None
    """The reason why the remaining lines could not be read. They stay in the batch, and their cost stays booked."""


class BatchCollector:
    """Checks batches at their providers, and moves their results into the store and the ledger."""

    def __init__(
        self, store: Store, timeout: float, owner: str | None, models: Mapping[str, Mapping[str, ConfiguredModel]]
    ) -> None:
        """`models` maps each run of this command to its models by name."""
        self.store, self.batches, self.ledger = store, Batches(store), Ledger(store)
        self.timeout, self.owner = timeout, owner
        self.models = {(run, name): model for run, named in models.items() for name, model in named.items()}
        self.servers: dict[Endpoint, Server] = {}
        self.foreign: defaultdict[str, set[str]] = defaultdict(set)
        """For each batch, the provider's ids that were guessed for it and proved to be other batches."""
        self.accepted: dict[str, float] = {}
        """When each batch of this command was accepted. After a long upload, that is well after it was recorded."""

    def server(self, endpoint: Endpoint) -> Server:
        if endpoint not in self.servers:
            self.servers[endpoint] = Server(endpoint, self.timeout)
        return self.servers[endpoint]

    def is_young(self, batch: BatchRecord) -> bool:
        return time.time() - self.accepted.get(batch.name, batch.created) <= SECONDS_TO_APPEAR

    def is_still_to_appear(self, batch: BatchRecord, error: Exception) -> bool:
        """Says whether the error only means that the provider does not know a new batch yet."""
        return getattr(error, "status_code", None) == 404 and self.is_young(batch)

    async def located(self, batch: BatchRecord) -> BatchRecord:
        """Returns the batch with its provider's id, and searches for that id if the submitter never received it.

        It does not search while another process is still submitting the batch. It raises NeverSubmitted if the provider
        has had time to list the batch and has not.
        """
        if batch.remote or (batch.owner != self.owner and is_held(self.store.folder / OWNERS / batch.owner)):
            return batch
        others = self.batches.certain_remotes() | self.foreign[batch.name]
        remote = await queue_of(self.server(batch.endpoint)).find(batch.name, batch.size, batch.created, others)
        guessed = batch.endpoint.api == "messages"
        self.batches.identify(batch, remote, guessed)
        if remote is None and not self.is_young(batch):
            raise NeverSubmitted
        return batch._replace(remote=remote, guessed=guessed)

    async def check(self, batch: BatchRecord) -> BatchReport:
        """Collects the batch if it has ended.

        Unreadable results are fetched a few more times, but never bought again.
        """
        report = await self.look_at(batch)
        for seconds in SECONDS_BEFORE_READING_AGAIN:
            if not report.unreadable:
                break
            await asyncio.sleep(seconds)
            with suppress(*self.server(batch.endpoint).errors):  # the outcomes so far must still be reported
                later = await self.look_at(self.batches.named(batch.name))
                report = later._replace(outcomes=report.outcomes | later.outcomes)
        return report

    async def look_at(self, batch: BatchRecord) -> BatchReport:
        """Polls the batch once, and collects its results if it has ended."""
        server = self.server(batch.endpoint)
        try:
            batch = await self.located(batch)
            if batch.remote is None:
                return BatchReport("not yet listed by its provider", {})
            progress = await queue_of(server).poll(batch.remote, batch.size)
        except NeverSubmitted:
            return BatchReport("never submitted", self.release(batch, Transient("a batch never reached its provider")))
        except MISSHAPEN:
            return BatchReport("its state is unknown", {}, f"what {server.url} says of it is not the state of a batch")
        except server.errors as error:
            if not self.is_still_to_appear(batch, error):
                raise
            return BatchReport("not yet listed by its provider", {})
        state = f"{batch.remote} is {progress.state}, {progress.done:,} of {batch.size:,} done"
        if not progress.ended:
            return BatchReport(state, {})
        if progress.fault:
            return BatchReport(state, self.release(batch, refusal_of(batch, progress.fault)))
        download = Download(progress, batch.size)
        await download.fetch(server)
        if self.holds_other_calls(download, batch):
            if not batch.guessed or batch.remote in self.foreign[batch.name]:
                return BatchReport(state, {}, "the download holds the results of other calls")
            self.foreign[batch.name].add(batch.remote)  # It was another batch of the same size and age.
            return await self.look_at(batch._replace(remote=None))
        outcomes = self.collect(batch, download)
        return BatchReport(state, outcomes, download.shortfall if self.batches.keys(batch) else None)

    def holds_other_calls(self, download: Download, batch: BatchRecord) -> bool:
        """Says whether the download belongs to another batch. That can be told only before any line is collected."""
        keys = self.batches.keys(batch)
        return bool(download.lines) and len(keys) == batch.size and keys.isdisjoint(download.lines)

    def release(self, batch: BatchRecord, fault: Fault) -> Outcomes:
        """Closes a batch in which no line was answered, and returns `fault` as the outcome of each line.

        If the fault says that the lines may be billed, their booked costs stay in the ledger.
        """
        with self.store.transaction():
            lines = self.batches.lines(batch)
            for line in lines:
                self.ledger.close(
                    line.entry, "broken" if fault.billed else "unbilled", None, None if fault.billed else 0.0
                )
                self.batches.remove(line.key)
        return {line.key: fault for line in lines}

    def collect(self, batch: BatchRecord, download: Download) -> Outcomes:
        """Stores the results. If the download is incomplete, only the lines that did arrive are taken."""
        is_whole = download.shortfall is None
        with self.store.transaction():
            lines = [line for line in self.batches.lines(batch) if is_whole or line.key in download.lines]
            outcomes = {line.key: self.collect_line(batch, line, download.line(line.key)) for line in lines}
        self.store.flush()
        return outcomes

    def collect_line(self, batch: BatchRecord, line: BatchLine, result: ResultLine) -> Reply | Fault:
        """Stores one line's reply, settles its cost in the ledger, and removes the line from its batch."""
        outcome = self.outcome_of(self.server(batch.endpoint), line, result)
        if isinstance(outcome, Reply) and outcome.usage:
            model, usage = self.model_of(line, batch.endpoint), outcome.usage.model_copy(update={"tier": "batch"})
            outcome = model.for_the_store(outcome.model_copy(update={"usage": usage}))
            self.ledger.close(line.entry, "answered", usage, None if usage.estimated else model.cost(usage))
            self.store.put_call(line.key, line.model, line.request, outcome)
        elif result.state in ("answered", "garbled"):
            self.ledger.close(line.entry, "broken", None, None)
        else:
            self.ledger.close(line.entry, "unbilled", None, 0.0)
        self.batches.remove(line.key, was_overlong=isinstance(outcome, Overlong))
        return outcome

    def model_of(self, line: BatchLine, endpoint: Endpoint) -> ConfiguredModel:
        """Returns the line's model at the price of the run that submitted it.

        That run may belong to another command.
        """
        run, price = self.ledger.run_of(line.entry), None
        if (run, line.model) not in self.models:
            with suppress(Damaged):
                stored = self.store.find_run(run)
                price = stored.prices.get(line.model) if stored else None
            listed_as = (endpoint.row.prices, endpoint.name) if endpoint.row.prices else None
            self.models[run, line.model] = ConfiguredModel(
                line.model, self.server(endpoint), ModelSettings(price=price), listed_as=listed_as, batched=True
            )
        return self.models[run, line.model]

    def outcome_of(self, server: Server, line: BatchLine, result: ResultLine) -> Reply | Fault:
        if result.state == "cancelled":
            return FAILED
        if result.state == "expired":
            return Transient("it expired in its batch")
        if result.state == "garbled" or (result.state == "answered" and not isinstance(result.body, dict)):
            return Transient("its line in the batch's results is garbled", billed=True)
        if result.state == "refused":
            return server.interpret(result.status, result.body, line.request)
        wire = server.wire(line.request)
        try:
            wire.add(result.body)
            return wire.reply() if wire.is_whole(closed=True) else Transient("its line holds no reply", billed=True)
        except (InnerError, *MISSHAPEN) as error:
            return server.explain(error, line.request)

    async def close(self) -> None:
        for server in self.servers.values():
            await server.close()


def refusal_of(batch: BatchRecord, reason: str) -> Fault:
    """Returns the fault that each call of a batch gets when the provider refuses the whole batch."""
    if "token_limit" in reason:
        return QueueFull(reason)
    if "model_not_found" in reason:
        return UnknownModel(f"{batch.endpoint.provider} has no model {batch.endpoint.name} for batches ({reason}).")
    return Misconfigured(f"The batch {batch.remote} was refused ({reason}).")
