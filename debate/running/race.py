"""Plays a search's race. Each step is a sweep of the candidates that are still in, over the next few tasks.

A candidate's run grows by each step's tasks. What the race has decided is stored in the same transaction as that
growth, so a later start goes on with the step that was under way.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from arc import InputError, Task
from arc.metrics import score_name
from debate.analysis.racing import FIRST_BATCH, Standings, step_after
from debate.analysis.score_table import rows_of
from debate.analysis.search_result import Racer
from debate.analysis.transcript import transcripts
from debate.calls.budget import OverTheCap
from debate.calls.caller import Caller
from debate.models.chat import Misconfigured
from debate.models.configured import ConfiguredModel
from debate.running.costing import Outlay, amount_of, billed_together
from debate.running.recorder import Recorder, Watcher
from debate.running.scheduler import Scheduler
from debate.running.setup import Setup
from debate.running.workplace import Workplace
from debate.store.activity import marked_as_running
from debate.store.entry import Entry, Exit
from debate.store.integrity import calls_of
from debate.store.records import Case, Receipt
from debate.store.store import Store
from debate.verdicts.voting_rules import Unit

MOST_SET_ASIDE = 0.5
"""The share of --max-cost that the race leaves for the test, if that would cost more on all its tasks."""
BANK = 1.5
"""What the samples of one model for voting are allowed to cost, over the method's spend."""
SHARE_PLANNED = 0.85
"""A step is planned to use at most this share of the money left, because its tasks may be dearer than the last."""


@dataclass
class Contender:
    """A candidate as the race plays it."""

    setup: Setup
    tasks: list[Task]
    """All tasks of the race, as this candidate is shown them."""
    billed: float = 0.0
    """What its judged tasks cost, in the unit of --max-cost."""
    paid_models: set[str] = field(default_factory=set)
    last_step: Outlay | None = None
    further_controls: int = 0
    """How many arms its test has besides the method and voting."""

    @property
    def entry(self) -> Entry:
        assert self.setup.run.entry
        return self.setup.run.entry

    def note(self, **changes: Any) -> None:
        self.setup.run = self.setup.run.model_copy(update={"entry": self.entry.model_copy(update=changes)})

    def give(self, count: int, store: Store) -> None:
        """Makes its run one on the first `count` tasks, and stores that."""
        setup, held = self.setup, store.find_run(self.setup.run.id)
        setup.tasks = self.tasks[:count]
        run = setup.run.with_spec(tasks={task.id: task.hash for task in setup.tasks})
        skipped = [task for task in run.skipped if task in run.tasks]
        setup.run = run.model_copy(update={"cases": sum(map(run.cases_of, setup.tasks)), "skipped": skipped})
        store.put_run(setup.run, setup.tasks[len(held.tasks) if held else 0 :])
        for task in held.tasks.keys() - run.tasks.keys() if held else ():
            store.db.execute("DELETE FROM cases WHERE run = ? AND task = ?", (run.id, task))

    def count_in(self, outlay: Outlay, unit: Unit) -> None:
        self.last_step = outlay
        self.billed += amount_of(outlay.billed, unit)
        self.paid_models |= {call.model for call in outlay.billed}

    @property
    def cost_of_testing(self) -> float:
        return cost_of_testing(self.billed / self.entry.judged, len(self.paid_models), self.further_controls)


def cost_of_testing(per_task: float, models: int, further_controls: int) -> float:
    """Returns what one held-out task may cost: the method, each further control, and each model's samples."""
    return per_task * (1 + further_controls + BANK * models)


def set_aside(cap: float, per_task: float, tasks: int) -> float:
    return min(MOST_SET_ASIDE * cap, per_task * tasks)


def has_price(model: ConfiguredModel) -> bool:
    """Says whether a model's calls cost a known number of dollars above nothing."""
    if model.recorded:
        return getattr(model.model, "has_price", True)
    return not model.is_free and bool(model.settings.price or model.is_listed)


def unit_of(entry: Entry, setups: Sequence[Setup]) -> Unit:
    """Returns the unit of --at-cost. Without that, costs only break ties, and are in dollars if all models have any."""
    if entry.at_cost:
        return entry.at_cost[1]
    return "cost_usd" if all(has_price(model) for setup in setups for model in setup.models.values()) else "tokens"


class RaceRecorder(Recorder):
    """Stores the cases of a race, which scores them itself."""

    def score_finished_tasks(self, setup: Setup) -> None:
        pass

    def show_if_first(self, setup: Setup, case: Case) -> None:
        pass


class Race:
    def __init__(
        self, contenders: Sequence[Contender], workplace: Workplace, test_tasks: int, also_paying: Sequence[str]
    ) -> None:
        self.everyone, self.workplace, self.test_tasks = contenders, workplace, test_tasks
        self.store, self.options, self.also_paying = workplace.store, workplace.options, also_paying
        entry = contenders[0].entry
        self.unit = unit_of(entry, [each.setup for each in contenders])
        numbers = [each.entry.number for each in contenders if each.entry.exit in (None, "won")]
        self.standings = Standings(numbers, entry.race_tasks, entry.at_cost[0] if entry.at_cost else None)
        self.judged = 0
        self.leaving: dict[int, Exit] = {}
        """Those that the last look has dropped, until that is stored."""
        self.is_batched = any(model.batched for each in contenders for model in each.setup.models.values())
        self.calls: Counter[str] = Counter()
        self.stopped = ""
        """Why the race could not go on, if it has not ended."""
        for each in self.still_in[:1]:
            self.read_until(each.entry.judged)

    @property
    def still_in(self) -> list[Contender]:
        return [self.everyone[number] for number in self.standings.still_in]

    def read_until(self, count: int) -> None:
        """Scores the tasks that were played since the last look. A task that anyone had to skip counts for nobody."""
        calls: dict[int, list[Receipt]] = {number: [] for number in self.standings.still_in}
        for place in range(self.judged, count):
            scores, costs = {}, {}
            for number in calls:
                run, task = self.everyone[number].setup.run, self.everyone[number].tasks[place]
                if task.id in run.skipped:
                    continue
                cases = transcripts(self.store, run, task)
                *_, last = rows_of(cases)
                own = [call for case in cases for call in case.debate.calls]
                calls[number] += own
                scores[number] = last.expected[score_name(run.metric)]
                cost = getattr(last, self.unit)
                if cost is None and self.standings.at_cost:  # It would count as free.
                    raise InputError(f"--at-cost needs a price for every model that run {run.id} asks; give --price")
                costs[number] = cost or 0.0
            if len(scores) == len(calls):
                self.standings.add(scores, costs)
            else:
                self.standings.skip()
        for number, own in calls.items() if count > self.judged else ():
            contender = self.everyone[number]
            contender.count_in(Outlay.of(contender.setup, own, count - self.judged), self.options.cap_unit)
        self.judged = count

    async def play(self, watcher: Watcher, first_reserve: float) -> None:
        """Plays until a candidate has won, none is left, or the race is stopped."""
        store, executors = self.store, self.workplace.executors
        setups = [each.setup for each in self.everyone]
        paying: dict[str, Mapping[str, ConfiguredModel]] = {id: {} for id in self.also_paying}
        paying |= {setup.run.id: setup.models for setup in setups}
        runners = {setup.run.id: executors[setup.limits] for setup in setups if setup.runs_code}
        caller = Caller(store, self.options, {} if self.options.offline else paying, runners)
        recorder = RaceRecorder(store, caller, watcher, executors)
        scheduler = Scheduler(store, self.options, caller, executors, recorder)
        try:
            with marked_as_running(store.folder, [setup.run.id for setup in setups]):
                await self.play_steps(scheduler, recorder, first_reserve)
        finally:
            await caller.close()
            self.calls = sum(caller.counts.values(), self.calls)
        for setup in recorder.played:
            await recorder.check(setup)

    async def play_steps(self, scheduler: Scheduler, recorder: RaceRecorder, first_reserve: float) -> None:
        budget, cap = recorder.caller.budget, self.options.cap
        count = len(self.still_in[0].setup.tasks)
        while True:
            if cap is not None:
                budget.cap = cap - (self.reserve(cap) if self.judged else first_reserve)
            if count == self.judged:
                with self.store.transaction():
                    count = self.plan_step(None if budget.cap is None else budget.cap - budget.used())
            if count == self.judged:
                return
            if not await self.play_step(scheduler, recorder):
                return
            self.read_until(count)
            self.look()
            recorder.watcher.show_race(self.racers())

    async def play_step(self, scheduler: Scheduler, recorder: RaceRecorder) -> bool:
        """Plays the tasks that the runs were last given. Returns whether everyone has finished them."""
        setups, caller, watcher = [each.setup for each in self.still_in], recorder.caller, recorder.watcher
        cases = sum(setup.run.cases_of(task) for setup in setups for task in setup.tasks[self.judged :])
        watcher.start(cases, caller, interactive=False)
        try:
            await scheduler.play(setups, start=self.judged)
        finally:
            watcher.close()
        if recorder.unforeseen:
            raise recorder.unforeseen[0]
        if isinstance(caller.brake.stop, Misconfigured):
            raise InputError(str(caller.brake.stop)) from caller.brake.stop.__cause__
        unfinished = [(setup, task) for setup in setups for task in self.unfinished(setup)]
        if unfinished and isinstance(caller.brake.stop, OverTheCap) and self.standings.played:
            with self.store.transaction():
                self.end("out_of_money")
        elif unfinished:
            self.stopped = self.why_stopped(unfinished, caller)
        return not unfinished

    def unfinished(self, setup: Setup) -> list[Task]:
        run = setup.run
        tasks = [task for task in setup.tasks[self.judged :] if task.id not in run.skipped]
        return [task for task in tasks if not run.has_finished(task, self.store.cases(run, task.id))]

    def why_stopped(self, unfinished: Sequence[tuple[Setup, Task]], caller: Caller) -> str:
        if isinstance(caller.brake.stop, OverTheCap):
            return "--max-cost does not pay for the first tasks of the race. Raise it and run the same command."
        if self.options.offline:
            return "Some calls of the race are missing from the store, and --offline sends none."
        setup, task = unfinished[0]
        models = {name: model.identity for name, model in setup.models.items()}
        with_replies = [models[name] for name in models.keys() & calls_of(self.store, setup.run.id).values()]
        stop = caller.brake.stop or caller.failures.verdict_on(models.values(), with_replies)
        if isinstance(stop, Misconfigured):
            raise InputError(str(stop))
        fault = next((case.fault for case in self.store.cases(setup.run, task.id) if case.fault), "no reply")
        return str(
            stop
            or f"A call failed on task {task.id} ({fault}). Run the same command to retry it, or add --skip-failed to "
            "race without such tasks."
        )

    def look(self) -> None:
        """Notes who leaves after the tasks so far. That is stored together with the next step."""
        for each in self.still_in:
            each.note(judged=self.judged)
        self.leaving = self.standings.drop()
        for number, exit in self.leaving.items():
            self.everyone[number].note(exit=exit)

    def plan_step(self, money: float | None) -> int:
        """Gives the candidates their next tasks, or ends the race. Returns how many tasks they now have."""
        for number in self.leaving:
            self.everyone[number].give(self.judged, self.store)
        self.leaving = {}
        step = min(step_after(self.judged, self.is_batched), len(self.everyone[0].tasks) - self.judged)
        if not step or self.standings.is_decided:
            self.end("behind")
            return self.judged
        outlays = [each.last_step for each in self.still_in if each.last_step]
        if money is not None and (per_task := billed_together(outlays, self.options.cap_unit)):
            affordable = int(SHARE_PLANNED * money / per_task)
            if affordable < min(step, FIRST_BATCH if self.is_batched else 2):
                self.end("out_of_money")
                return self.judged
            step = min(step, affordable)
        for each in self.still_in:
            each.give(self.judged + step, self.store)
        return self.judged + step

    def end(self, exit_of_others: Exit) -> None:
        leader = self.standings.leader()
        for each in self.still_in:
            each.note(exit="won" if each.entry.number == leader else exit_of_others)
            each.give(self.judged, self.store)

    def reserve(self, cap: float) -> float:
        """Returns the money that is set aside for testing the dearest candidate that may still win."""
        dearest = max((each.cost_of_testing for each in self.still_in), default=0.0)
        return set_aside(cap, dearest, self.test_tasks)

    def racers(self) -> list[Racer]:
        """Returns the figures of those that are still in, from the leader down."""
        standings = self.standings
        return [
            Racer.so_far(self.everyone[number].setup.run, standings.score(number), standings.cost(number), self.unit)
            for number in (standings.in_order() if standings.played else [])
        ]
