"""Runs experiments together, over one store and under one limit on calls and cost."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from arc import InputError
from arc.files import expanded
from debate.analysis.rescoring import Scoring
from debate.analysis.result import Result
from debate.analysis.search_result import detectable_by
from debate.analysis.summaries import keep_result, own_result
from debate.calls.budget import Payers
from debate.display.phrases import count, dollars
from debate.models.chat import Misconfigured
from debate.reading.origin import Origin
from debate.reading.worded import WordedResult
from debate.running.circumstances import note_sizes_of_sets
from debate.running.driver import Driver
from debate.running.dry_run import plan
from debate.running.estimate import Planned
from debate.running.lookup import Lookup, is_a_relative, under_other_templates
from debate.running.offline import imported_result, is_imported
from debate.running.outline import find_outline
from debate.running.recorder import Recorder, Watcher
from debate.running.resuming import has_nothing_to_do
from debate.running.setup import Setup
from debate.running.sweep_setup import settle_names, warn_of_duplicates
from debate.running.workplace import Workplace, opened
from debate.settings.experiment import Experiment
from debate.settings.options import Options
from debate.store.batch_records import Batches
from debate.store.ledger import Ledger
from debate.store.removal import forget_run
from debate.store.run import Run

log = logging.getLogger("debate")
MOST_TASKS_NAMED = 10


@dataclass
class Session:
    """The prepared experiments of one command, with the store and the sandboxes that they share."""

    asked: list[Setup]
    """The setup of each experiment that was asked for. Several may be the same run."""
    workplace: Workplace
    lookup: Lookup
    also_paying: Payers
    """Further runs whose spend counts against the cap, as those of a search's race do in its test."""
    new_runs: list[str] = field(default_factory=list)
    counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """What became of each run's calls."""

    def __post_init__(self) -> None:
        self.store, self.options, self.executors = (
            self.workplace.store,
            self.workplace.options,
            self.workplace.executors,
        )

    @property
    def setups(self) -> list[Setup]:
        """The setup that plays each distinct run."""
        return [self.lookup.players[id] for id in dict.fromkeys(setup.run.id for setup in self.asked)]

    async def warn_of_changed_templates(self, watcher: Watcher) -> None:
        stored = self.store.runs()
        earlier = {setup: under_other_templates(setup.run, stored) for setup in self.setups}
        reworded = {setup: run.id for setup, run in earlier.items() if run}
        plans = await plan(list(reworded), self.store, self.options, self.executors)
        again = sum(each.calls for each in plans.values())
        if again:
            watcher.warn_before_paying(
                f"The templates have changed since run {', '.join(reworded.values())}, "
                f"so {again} call(s) are new and will be paid for again."
            )

    async def run(self, watcher: Watcher) -> list[WordedResult]:
        """Plays all the runs, and returns a result for each run and each way in which it is scored."""
        started = time.monotonic()
        if not self.options.offline:
            await self.warn_of_changed_templates(watcher)
        driver = await self.play(watcher)
        while await self.lookup.part_those_that_differ(self.asked, driver.recorder.played):
            settle_names(self.asked, self.store, self.also_paying)
            driver = await self.play(watcher)
        seconds = time.monotonic() - started
        setups = self.scorings()
        results = [self.result(setup, driver.recorder) for setup in setups]
        stops = [None if each.complete else driver.stop_of(setup) for setup, each in zip(setups, results, strict=True)]
        if all(isinstance(stop, Misconfigured) for stop in stops):
            raise InputError(str(stops[0]))
        reasons = [str(stop or why_incomplete(result)) for stop, result in zip(stops, results, strict=True)]
        if self.options.offline and not driver.caller.brake.stop and not all(result.complete for result in results):
            reasons = [await self.missing_calls()] * len(results)
            for result in results:
                if result.run in self.new_runs and not result.complete:
                    forget_run(self.store, result.run)
        return [
            result.after(self.counts.pop(result.run, Counter()), seconds, reason)
            for result, reason in zip(results, reasons, strict=True)
        ]

    async def play(self, watcher: Watcher) -> Driver:
        """Stores the runs, and plays those that have work left."""
        note_sizes_of_sets(self.asked, self.store)
        for setup in self.setups:
            self.put_run(setup)
        to_play = [setup for setup in self.setups if not has_nothing_to_do(setup, self.store)]
        only_read = {setup.run.id for setup in to_play if self.options.offline} - set(self.new_runs)
        driver = Driver(self.workplace, self.setups, self.paying_runs(to_play), watcher, only_read=only_read)
        async with driver:
            await driver.play(to_play)
        for setup in to_play:
            self.counts[setup.run.id] += driver.caller.counts[setup.run.id]
        for setup in driver.recorder.played:
            await driver.recorder.check(setup)
            await self.lookup.confirm_unread_settings(setup)
        return driver

    def paying_runs(self, to_play: Sequence[Setup]) -> Payers:
        """Returns the runs whose spend counts against the cap, each with the models by which it is priced again.

        The cap belongs to the experiment and not to its id. So a corrected price, an edited function or a removed run
        does not start the count again.
        """
        own = {**self.also_paying, **{setup.run.id: setup.models if setup in to_play else {} for setup in self.setups}}
        if self.options.offline or self.options.max_cost is None:
            return own
        others = {run.id: run.spec for run in self.store.runs() if run.id not in own} | self.store.removed_specs()
        relatives = {
            id: setup.models for setup in self.setups for id, spec in others.items() if is_a_relative(spec, setup.run)
        }
        if spent := Ledger(self.store).spent(list(relatives)):
            log.warning(
                f"The {dollars(spent)} spent by run {', '.join(relatives)} counts against --max-cost, because that was "
                "an earlier run of this experiment."
            )
        return {**relatives, **own}

    def put_run(self, setup: Setup) -> None:
        """Stores the setup's run.

        Under --offline only the name of a stored run can change, so that trying other prices or scores leaves no trace.
        """
        is_new = self.store.find_run(setup.run.id) is None
        self.new_runs += [setup.run.id] if is_new else []
        self.free_the_name(setup.run)
        if is_new or not self.options.offline:
            self.store.put_run(setup.run, setup.tasks)
        else:
            self.store.rename(setup.run.id, setup.run.name)

    def free_the_name(self, run: Run) -> None:
        """Renames any other run that has this run's name, by appending its id."""
        holder = self.store.holder_of(run.name) if run.name else None
        if holder and holder != run.id:
            self.store.rename(holder, f"{run.name}-{holder}")
            log.warning(f"Run {run.id} takes over the name {run.name}, and run {holder} is now {run.name}-{holder}.")

    def result(self, setup: Setup, recorder: Recorder) -> WordedResult:
        """Returns a run's result under the scoring that this setup asks for."""
        run, asked = self.store.run(setup.run.id), setup.run
        prices = asked.prices if self.options.offline and asked.prices != run.prices else {}
        if prices or (asked.metric, asked.margin) != (run.metric, run.margin):
            result = own_result(self.store, run, Scoring(asked.metric, prices=prices, margin=asked.margin))
        else:
            result = keep_result(self.store, run, recorder.result(run))
        return WordedResult.of(result, Origin(expanded(self.options.out).absolute(), run.id, setup.experiment))

    async def missing_calls(self) -> str:
        """Returns a sentence on how many calls an offline run lacks."""
        plans = (await plan(self.setups, self.store, self.options, self.executors, may_sample=True)).values()
        calls = sum(each.calls for each in plans)
        missing = f"{'About ' if any(each.scale > 1 for each in plans) else ''}{count(calls, 'call')}"
        return f"{missing} {'is' if calls == 1 else 'are'} missing from the store, and --offline sends none."

    def scorings(self) -> list[Setup]:
        """Returns a setup for each run and each way in which it is to be scored."""
        ways: dict[object, Setup] = {}
        for setup in self.asked:
            ways.setdefault((setup.run.id, setup.run.metric, setup.run.margin), setup)
        return list(ways.values())


def why_incomplete(result: Result) -> str:
    """Says why a run is incomplete. If calls failed, it names their tasks and quotes the first error."""
    failing = list(result.failed_tasks)
    if not failing:
        if result.tasks_done and not result.turns["failed"]:
            return "No opening call succeeded, so this run says nothing about the model. `show` gives each turn."
        return "Some calls got no reply. Run the same command to go on."
    more = f" and {len(failing) - MOST_TASKS_NAMED} more" if len(failing) > MOST_TASKS_NAMED else ""
    remedy = ", or add --skip-failed to finish without them" if len(failing) < result.tasks else ""
    return (
        f"Calls failed on {count(len(failing), 'task')}: {', '.join(failing[:MOST_TASKS_NAMED])}{more} "
        f"({result.failed_tasks[failing[0]]}). Run the same command to retry them{remedy}."
    )


@asynccontextmanager
async def session(experiments: Sequence[Experiment], options: Options, dry: bool = False) -> AsyncIterator[Session]:
    """Prepares the experiments and opens their store. A dry session writes nothing.

    Everything that can be refused is checked here, before any call.
    """
    async with opened(options, dry) as workplace:
        yield await session_in(workplace, experiments, {})


async def session_in(workplace: Workplace, experiments: Sequence[Experiment], also_paying: Payers) -> Session:
    setups, store = workplace.prepare(experiments), workplace.store
    lookup = Lookup(store, workplace.executors)
    for setup in setups:
        await find_outline(setup, store)
        await lookup.find_run(setup)
    settle_names(setups, store, also_paying)
    warn_of_duplicates(setups)
    return Session(setups, workplace, lookup, also_paying)


async def run_all(
    experiments: Sequence[Experiment], options: Options, watcher: Watcher | None = None
) -> list[WordedResult]:
    """Returns a result for each distinct experiment, in their order. Imported runs are only read."""
    imported = {place: imported_result(each, options) for place, each in enumerate(experiments) if is_imported(each)}
    places = [place for place in range(len(experiments)) if place not in imported]
    played = {}
    if places:
        async with session([experiments[place] for place in places], options) as ready:
            results = await ready.run(watcher or Watcher())
            played = {
                places[ready.asked.index(setup)]: each for setup, each in zip(ready.scorings(), results, strict=True)
            }
    return [result for _, result in sorted((imported | played).items())]


async def estimate_all(experiments: Sequence[Experiment], options: Options) -> list[Planned]:
    async with session(experiments, options, dry=True) as ready:
        plans = await plan(ready.setups, ready.store, options, ready.executors, may_sample=True)
        waiting = Batches(ready.store).waiting([setup.run.id for setup in ready.setups])
        if waiting:
            log.warning(f"{waiting:,} of the calls to send wait in a batch already, and will not be sent again.")
    tested = [setup.run for setup in ready.setups if setup.settings.controls]
    for run in tested:  # The table at the end of a sweep corrects for its rows.
        plans[run.id].detectable = detectable_by(len(run.tasks), run.metric, tests=len(tested))
    return [Planned.of(setup.run, plans[setup.run.id]) for setup in ready.setups]
