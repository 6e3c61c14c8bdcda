"""Carries out a search: a race on the dev half, and then one test of its winner on the other half."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from arc import InputError, Task
from arc.files import expanded
from debate.analysis.search_result import SearchPlan, search_result
from debate.analysis.voting_at_cost import TaskBudget
from debate.display.phrases import with_unit
from debate.display.search_sections import doubts_about, refusal_of
from debate.reading.searches import Search, on_any_tasks
from debate.running.costing import outlays_of, tasks_to_cost
from debate.running.line_up import LineUp, line_up, on_tasks
from debate.running.race import Contender, Race
from debate.running.recorder import Watcher
from debate.running.search_plan import plan_of
from debate.running.session import session_in
from debate.running.winner_file import write_winner
from debate.running.workplace import Workplace, opened
from debate.settings.experiment import Experiment
from debate.settings.groups import known_controls
from debate.settings.options import Options
from debate.store.activity import running_now
from debate.store.entry import HeldOutTest
from debate.store.ledger import Ledger
from debate.store.search_runs import tests_of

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
        return plan_of(self.contenders, outlays, len(self.line_up.test_tasks), self.options)

    async def run(self) -> Search:
        if running_now(self.store.folder) & {run.id for run in self.line_up.runs}:
            raise InputError(f"search {self.contenders[0].entry.search} is running already; let that command end")
        if spent := self.options.cap and self.spent_by(self.line_up.earlier_runs):
            amount = with_unit(spent, self.options.cap_unit)
            log.warning(f"The {amount} spent by an earlier version of this search counts against --max-cost.")
        self.reopen_if_the_cap_was_raised()
        reserve = 0.0 if any(each.entry.judged for each in self.contenders) else await self.begin()
        while any(each.entry.exit is None for each in self.contenders) and not self.stopped:
            await self.race(reserve)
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
        result = search_result(self.store, [self.store.run(run.id) for run in self.line_up.runs])
        return Search.of(result, folder.absolute(), experiment, file, self.calls, self.stopped)

    async def race(self, first_reserve: float) -> None:
        race = Race(self.contenders, self.workplace, len(self.line_up.test_tasks), self.other_payers)
        try:
            await race.play(self.watcher, first_reserve)
        except InputError as error:
            if not self.withdraw_those_refused(str(error)):
                raise
        self.calls, self.stopped = self.calls + race.calls, race.stopped

    def withdraw_those_refused(self, fault: str) -> bool:
        """Withdraws our own call at temperature 0 if its server takes no temperature. Says if there was one."""
        refused = [
            each
            for each in self.contenders
            if each.entry.recipe and "temperature" in each.entry.recipe.settings and "temperature" in fault.lower()
            if each.entry.exit is None and not self.store.finished_cases(each.setup.run)
            if any(model.identity.rpartition(" ")[2] in fault for model in each.setup.models.values())
        ]
        for each in refused:
            each.note(exit="refused")
            each.give(len(each.setup.tasks), self.store)
        return bool(refused)

    @property
    def winner(self) -> Contender | None:
        return next((each for each in self.contenders if each.entry.exit == "won"), None)

    @property
    def other_payers(self) -> list[str]:
        return [*self.line_up.earlier_runs, *tests_of(self.line_up.runs)]

    def spent_by(self, runs: Sequence[str]) -> float:
        ledger = Ledger(self.store)
        return ledger.tokens(runs) if self.options.cap_unit == "tokens" else ledger.spent(runs)

    async def begin(self) -> float:
        """Gives every candidate its first tasks, unless the plan is refused. Returns the money to set aside."""
        plan = await self.plan()
        if self.line_up.is_new:
            if refusal := refusal_of(plan):
                raise InputError(refusal)
            if doubts := doubts_about(plan):
                self.watcher.warn_before_paying(" ".join(doubts))
            with self.store.transaction():
                for each in self.contenders:
                    each.give(plan.first_step, self.store)
        return plan.set_aside

    def reopen_if_the_cap_was_raised(self) -> None:
        """Lets a race go on that ran out of money, if its winner's test has ended and there is more money now."""
        stopped = [each for each in self.contenders if each.entry.exit == "out_of_money"]
        winner = self.winner
        if stopped and not (winner and not self.has_more_money(winner)):
            with self.store.transaction():
                for each in filter(None, [winner, *stopped]):
                    each.note(exit=None)
                    each.give(each.entry.judged, self.store)

    def last_test(self, winner: Contender) -> HeldOutTest | None:
        """Returns the search's latest test, if that was this winner's."""
        latest = len(tests_of(self.line_up.runs))
        return next((test for test in winner.entry.tests if test.number == latest), None)

    def has_more_money(self, winner: Contender) -> bool:
        """Says whether the winner's test has ended under a lower cap than this command's."""
        test = self.last_test(winner)
        run = test and self.store.find_run(test.run)
        if not (test and run and self.store.is_finished(run)) or run.lacks_its_votes or test.cap is None:
            return False
        return self.options.cap is None or self.options.cap > test.cap

    def tasks_to_test(self, winner: Contender) -> int:
        """Returns how many tasks the test has. One that has begun keeps its size, and one that has ended too."""
        test = self.last_test(winner)
        if test and (run := self.store.find_run(test.run)):
            return len(run.tasks)
        most, cap = len(self.line_up.test_tasks), self.options.cap
        if cap is None or not winner.cost_of_testing:
            return most
        left = cap - self.spent_by([*self.other_payers, *(run.id for run in self.line_up.runs)])
        return max(0, min(most, int(left / winner.cost_of_testing + 1e-9)))

    async def test(self, winner: Contender) -> None:
        """Plays the winner on the test half, against voting."""
        count = self.tasks_to_test(winner)
        if not count:
            self.stopped = "--max-cost leaves nothing to test the winner with. Raise it and run the same command."
            return
        self.free_the_name(winner)
        session = await session_in(self.workplace, [self.test_of(winner, self.line_up.test_tasks[:count])])
        session.also_paying = [*self.other_payers, *(run.id for run in self.line_up.runs)]
        self.note_test(winner, session.asked[0].run.id)
        [result] = await session.run(self.watcher)
        self.calls.update({kind: result.calls[kind] for kind in ("sent", "failed", "retried")})
        self.stopped = result.stopped or ""

    def test_of(self, contender: Contender, tasks: Sequence[Task]) -> Experiment:
        given = self.line_up.given
        of_the_test = {name: getattr(given, name) for name in ("name", "sequential", "plant_wrong_peer")}
        of_the_test["control"] = known_controls(("voting", *given.chosen_controls))
        return on_tasks(contender.setup.experiment, "test", tasks).model_copy(update=of_the_test)

    def check_tests(self) -> None:
        """Refuses now whatever would keep a winner from being tested."""
        name, tasks = self.line_up.given.name, self.line_up.test_tasks
        if name and (holder := self.store.holder_of(name)) and holder not in self.other_payers:
            raise InputError(f"run {holder} is named {name}; choose another --name, or `rename` it")
        for each in self.contenders:
            self.workplace.setup(self.test_of(each, tasks), tasks)

    def free_the_name(self, winner: Contender) -> None:
        """Takes --name from the test of an earlier winner."""
        name, last = self.line_up.given.name, self.last_test(winner)
        holder = name and self.store.holder_of(name)
        if holder and holder in self.other_payers and not (last and last.run == holder):
            self.store.rename(holder, f"{name}-{holder}")

    def note_test(self, winner: Contender, run: str) -> None:
        """Stores which run tests the winner, before that sends a call."""
        last, cap = self.last_test(winner), self.options.cap
        earlier, number = winner.entry.tests, len(tests_of(self.line_up.runs)) + 1
        if last and last.run == run:
            earlier, number = earlier[:-1], last.number
            cap = None if cap is None or last.cap is None else max(cap, last.cap)
        winner.note(tests=[*earlier, HeldOutTest(run=run, number=number, cap=cap)])
        self.store.amend(winner.setup.run, "entry", winner.entry.model_dump(mode="json"))
