"""Carries out a search: a race on the dev half, and then one test of its winner on the other half."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from arc import InputError, Task
from arc.files import expanded
from debate.analysis.search_result import SearchPlan, search_result
from debate.analysis.summaries import keep_result
from debate.analysis.voting_at_cost import TaskBudget
from debate.calls.budget import Budget, Payers
from debate.display.phrases import with_unit
from debate.display.search_sections import doubts_about, refusal_of
from debate.models.chat import Misconfigured, Stop
from debate.reading.searches import Search, on_any_tasks
from debate.running.contender import Contender
from debate.running.costing import outlays_of, tasks_to_cost
from debate.running.driver import Driver
from debate.running.line_up import LineUp, line_up, on_tasks
from debate.running.race import Race, RaceRecorder
from debate.running.recorder import Watcher
from debate.running.search_plan import plan_of
from debate.running.session import session_in
from debate.running.winner_file import write_winner
from debate.running.workplace import Workplace, opened
from debate.settings.experiment import Experiment
from debate.settings.groups import known_controls
from debate.settings.options import Options
from debate.store.activity import running_now
from debate.store.search_runs import test_of

log = logging.getLogger("debate")


def budget_of(at_cost: object) -> TaskBudget | None:
    return None if at_cost is None else TaskBudget.of(str(at_cost))


async def plan_search(experiments: Sequence[Experiment], at_cost: object, options: Options) -> SearchPlan:
    async with opened(options, dry=True) as workplace:
        return await Searcher(await line_up(experiments, budget_of(at_cost), workplace), workplace).plan()


async def run_search(
    experiments: Sequence[Experiment], at_cost: object, options: Options, watcher: Watcher | None = None
) -> Search:
    async with opened(options) as workplace:
        lined_up = await line_up(experiments, budget_of(at_cost), workplace)
        return await Searcher(lined_up, workplace, watcher or Watcher()).run()


@dataclass
class Searcher:
    """Takes a search from wherever the store has it to its end."""

    line_up: LineUp
    workplace: Workplace
    watcher: Watcher = field(default_factory=Watcher)
    calls: Counter[str] = field(default_factory=Counter)
    """What became of the calls of this command."""
    stopped: str = ""

    def __post_init__(self) -> None:
        self.store, self.options = self.workplace.store, self.workplace.options
        self.contenders = self.line_up.contenders

    async def plan(self) -> SearchPlan:
        self.check_tests()
        trials = [(each.setup, tasks_to_cost(each.tasks)) for each in self.contenders]
        outlays = await outlays_of(trials, self.store, self.options)
        return plan_of(self.line_up, outlays, self.options)

    async def run(self) -> Search:
        if running_now(self.store.folder) & {run.id for run in self.line_up.runs}:
            raise InputError(f"search {self.contenders[0].entry.search} is running already; let that command end")
        if spent := self.options.cap and self.spent_by(self.line_up.earlier_runs):
            amount = with_unit(spent, self.options.cap_unit)
            log.warning(f"The {amount} spent by an earlier version of this search counts against --max-cost.")
        if self.line_up.is_new:
            await self.check_plan()
        self.continue_if_out_of_money()
        while any(each.entry.exit is None for each in self.contenders) and not self.stopped:
            await self.race()
        winner = self.winner
        if winner:
            await self.test(winner)
        experiment = on_any_tasks(winner.setup.experiment) if winner else None
        folder = expanded(self.options.out)
        file = (
            write_winner(experiment, folder, self.contenders[0].entry.search)
            if experiment and self.store.folder == folder
            else None
        )
        candidates = [self.store.run(run.id) for run in self.line_up.runs]
        for run in candidates:
            keep_result(self.store, run)
        return Search.of(
            search_result(self.store, candidates), folder.absolute(), experiment, file, self.calls, self.stopped
        )

    async def race(self) -> None:
        race, setups = Race(self.line_up, self.workplace), [each.setup for each in self.contenders]
        async with Driver(self.workplace, setups, self.line_up.payers, self.watcher, RaceRecorder) as driver:
            try:
                await race.play(driver)
            except InputError:
                if not self.withdraw_those_refused(driver.caller.brake.stop):
                    raise
        self.calls, self.stopped = sum(driver.caller.counts.values(), self.calls), race.stopped

    def withdraw_those_refused(self, stop: Stop | None) -> bool:
        """Withdraws our own call at temperature 0 if its server takes no temperature. Says if there was one."""
        if not (isinstance(stop, Misconfigured) and "temperature" in stop.settings):
            return False
        refused = [
            each
            for each in self.contenders
            if each.entry.recipe and "temperature" in each.entry.recipe.settings
            if each.entry.exit is None and not self.store.finished_cases(each.setup.run)
            if any(model.identity == stop.model for model in each.setup.models.values())
        ]
        for each in refused:
            each.change_candidacy(exit="refused")
            each.store_with_first_tasks(len(each.setup.tasks), self.store)
        return bool(refused)

    @property
    def winner(self) -> Contender | None:
        return next((each for each in self.contenders if each.entry.exit == "won"), None)

    def spent_by(self, payers: Payers) -> float:
        """Returns what these runs have spent, at this command's prices and in the unit of its cap."""
        if self.options.offline:  # which leaves the ledger as it is
            payers = {id: {} for id in payers}
        return Budget(self.store, payers, None, in_tokens=self.options.cap_unit == "tokens").used()

    async def check_plan(self) -> None:
        plan = await self.plan()
        if refusal := refusal_of(plan):
            raise InputError(refusal)
        if doubts := doubts_about(plan):
            self.watcher.warn_before_paying(" ".join(doubts))

    def continue_if_out_of_money(self) -> None:
        """Lets the race decide again whether its money has run out, until its test begins."""
        stopped = [each for each in self.contenders if each.entry.exit == "out_of_money"]
        if stopped and not (self.options.offline or test_of(self.line_up.runs)):
            for each in filter(None, [self.winner, *stopped]):
                each.change_candidacy(exit=None)

    def tasks_to_test(self, winner: Contender) -> int:
        """Returns how many tasks the test has. One that has begun keeps its size, even if its run was removed."""
        test = winner.entry.test
        if begun := test and (self.store.find_run(test) or self.store.removed_specs().get(test)):
            return len(begun.tasks)
        most, cap = len(self.line_up.test_tasks), self.options.cap
        per_task = winner.cost_of_testing(winner.outlay(self.store), self.options.cap_unit)
        if cap is None or not per_task:
            return most
        return max(0, min(most, int((cap - self.spent_by(self.line_up.payers)) / per_task + 1e-9)))

    async def test(self, winner: Contender) -> None:
        """Plays the winner on the test half, against voting."""
        count, begun = self.tasks_to_test(winner), winner.entry.test
        if not count:
            self.stopped = "--max-cost leaves nothing to test the winner with. Raise it and run the same command."
            return
        experiment = self.as_a_test(winner, self.line_up.test_tasks[:count])
        session = await session_in(self.workplace, [experiment], self.line_up.payers)
        run = session.asked[0].run.id
        if begun not in (None, run):
            raise InputError(
                f"the winner has its test in run {begun}, whose controls or stopping rule were others; a search has "
                "one test, so give those again, or run the winner's file with --config"
            )
        if not self.options.offline:  # Otherwise no test begins.
            self.store_test(winner, run)
        self.watcher.begin_stage("Test")
        [result] = await session.run(self.watcher)
        if self.options.offline and result.complete:
            self.store_test(winner, run)
        self.calls.update({kind: result.calls[kind] for kind in ("sent", "failed", "retried")})
        self.stopped = result.stopped or ""

    def store_test(self, winner: Contender, run: str) -> None:
        winner.change_candidacy(test=run)
        self.store.amend(winner.setup.run, "entry.test", run)

    def as_a_test(self, contender: Contender, tasks: Sequence[Task]) -> Experiment:
        given = self.line_up.given
        of_the_test = {name: getattr(given, name) for name in ("name", "sequential", "plant_wrong_peer")}
        of_the_test["control"] = known_controls(("voting", *given.chosen_controls))
        return on_tasks(contender.setup.experiment, "test", tasks).model_copy(update=of_the_test)

    def check_tests(self) -> None:
        """Refuses now whatever would keep a winner from being tested."""
        name, tasks = self.line_up.given.name, self.line_up.test_tasks
        if (
            name
            and (holder := self.store.holder_of(name))
            and holder not in (*self.line_up.earlier_runs, test_of(self.line_up.runs))
        ):
            raise InputError(f"run {holder} is named {name}; choose another --name, or `rename` it")
        for each in self.contenders:
            self.workplace.setup(self.as_a_test(each, tasks), tasks)
