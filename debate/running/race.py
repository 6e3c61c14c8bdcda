"""Plays a search's race. Each step is a sweep of the candidates that are still in, over the next few tasks.

A candidate's run grows by each step's tasks. Every decision rests on the steps that everyone has finished, so a later
start plans the same step again. A step that meets --max-cost stops the command and decides nothing.
"""

from collections.abc import Sequence

from arc import InputError, Task
from arc.metrics import score_name
from debate.analysis.racing import FIRST_BATCH, Standings, step_after
from debate.analysis.score_table import rows_of
from debate.analysis.search_result import Racer
from debate.analysis.transcript import transcripts
from debate.models.chat import Misconfigured
from debate.running.contender import Contender, set_aside
from debate.running.costing import billed_together
from debate.running.driver import Driver
from debate.running.line_up import LineUp
from debate.running.recorder import Recorder
from debate.running.setup import Setup
from debate.running.workplace import Workplace
from debate.store.candidacy import Exit
from debate.store.ledger import Ledger
from debate.store.records import Case
from debate.store.search_runs import left_out_by

SHARE_PLANNED = 0.85
"""A step is planned to use at most this share of the money left, because its tasks may be dearer than the last."""


class RaceRecorder(Recorder):
    """Stores the cases of a race, which scores them itself."""

    def score_finished_tasks(self, setup: Setup) -> None:
        pass

    def show_if_first(self, setup: Setup, case: Case) -> None:
        pass


class Race:
    def __init__(self, line_up: LineUp, workplace: Workplace) -> None:
        self.line_up, self.everyone = line_up, line_up.contenders
        self.store, self.options = workplace.store, workplace.options
        entry = self.everyone[0].entry
        self.unit = entry.unit
        numbers = [each.entry.number for each in self.everyone if each.entry.exit in (None, "won")]
        self.standings = Standings(numbers, entry.race_tasks, entry.at_cost)
        self.judged = 0
        self.stopped = ""
        """Why the race could not go on, if it has not ended."""
        for each in self.still_in[:1]:
            self.score_until(each.entry.judged)

    @property
    def still_in(self) -> list[Contender]:
        return [self.everyone[number] for number in self.standings.still_in]

    def score_until(self, count: int) -> None:
        """Scores the tasks that were played since the last step."""
        left_out = left_out_by(self.line_up.runs)
        for place in range(self.judged, count):
            if self.everyone[0].tasks[place].id in left_out:
                self.standings.skip()
                continue
            scores, costs = {}, {}
            for each in self.still_in:
                run, number = each.setup.run, each.entry.number
                *_, last = rows_of(transcripts(self.store, run, each.tasks[place]))
                scores[number] = last.expected[score_name(run.metric)]
                cost = getattr(last, self.unit)
                if cost is None and self.standings.at_cost:  # It would count as free.
                    raise InputError(f"--at-cost needs a price for every model that run {run.id} asks; give --price")
                costs[number] = cost or 0.0
            self.standings.add(scores, costs)
        for each in self.still_in:
            each.change_candidacy(judged=count)
        self.judged = count

    async def play(self, driver: Driver) -> None:
        """Plays until a candidate has won, none is left, or the race is stopped."""
        leaving: dict[int, Exit] = {}
        while True:
            with self.store.transaction():
                self.store_exits(leaving)
                count = self.judged + self.plan_step()
                for each in self.still_in:
                    each.store_with_first_tasks(count, self.store)
            if count == self.judged or not await self.play_step(driver, count):
                return
            self.score_until(count)
            leaving = self.standings.drop()
            driver.watcher.show_race(self.racers())

    async def play_step(self, driver: Driver, count: int) -> bool:
        """Plays the tasks that the runs were last given. Returns whether everyone has finished them."""
        setups, most = [each.setup for each in self.still_in], len(self.everyone[0].tasks)
        driver.watcher.begin_stage(f"Race step, tasks {self.judged + 1} to {count} of up to {most}")
        await driver.play(setups, start=self.judged)
        if unfinished := [(setup, task) for setup in setups for task in self.unfinished(setup)]:
            self.stopped = self.why_stopped(*unfinished[0], driver)
            return False
        for setup in setups:
            await driver.recorder.check(setup, [task.id for task in setup.tasks[self.judged :]])
        return True

    def unfinished(self, setup: Setup) -> list[Task]:
        run = setup.run
        tasks = [task for task in setup.tasks[self.judged :] if task.id not in run.skipped]
        return [task for task in tasks if not run.has_finished(task, self.store.cases(run, task.id))]

    def why_stopped(self, setup: Setup, task: Task, driver: Driver) -> str:
        if self.options.offline:
            return "Some calls of the race are missing from the store, and --offline sends none."
        stop = driver.stop_of(setup)
        if isinstance(stop, Misconfigured):
            raise InputError(str(stop))
        fault = next((case.fault for case in self.store.cases(setup.run, task.id) if case.fault), "no reply")
        return str(
            stop
            or f"A call failed on task {task.id} ({fault}). Run the same command to retry it, or add --skip-failed to "
            "race without such tasks."
        )

    def plan_step(self) -> int:
        """Returns how many tasks to play next. If that is none, it ends the race."""
        step = min(step_after(self.judged, self.line_up.is_batched), len(self.everyone[0].tasks) - self.judged)
        if not self.judged:
            return step
        if not step or self.standings.is_decided:
            self.end("behind" if self.standings.played else "unscored")
            return 0
        cap, unit = self.options.cap, self.options.cap_unit
        if cap is None or not (per_task := billed_together([each.outlay(self.store) for each in self.still_in], unit)):
            return step
        affordable = int(SHARE_PLANNED * self.money_left(cap) / per_task)
        if affordable < min(step, FIRST_BATCH if self.line_up.is_batched else 2):
            self.end("out_of_money")
            return 0
        return min(step, affordable)

    def money_left(self, cap: float) -> float:
        """Returns what the finished tasks have left, once the test of the dearest that may win is set aside."""
        unit, ledger = self.options.cap_unit, Ledger(self.store)
        earlier = list(self.line_up.earlier_runs)
        keys = {call.key for each in self.everyone for call in each.outlay(self.store).billed}
        dollars, tokens = ledger.paid_for(keys, [run.id for run in self.line_up.runs])
        spent = tokens + ledger.tokens(earlier) if unit == "tokens" else dollars + ledger.spent(earlier)
        dearest = max(each.cost_of_testing(each.outlay(self.store), unit) for each in self.still_in)
        return round(cap - spent - set_aside(cap, dearest, len(self.line_up.test_tasks)), 9)

    def end(self, exit_of_others: Exit) -> None:
        leader = self.standings.leader()
        self.store_exits({number: "won" if number == leader else exit_of_others for number in self.standings.still_in})

    def store_exits(self, exits: dict[int, Exit]) -> None:
        for number, exit in exits.items():
            self.everyone[number].change_candidacy(exit=exit)
            self.everyone[number].store_with_first_tasks(self.judged, self.store)

    def racers(self) -> Sequence[Racer]:
        """Returns the figures of those that are still in, from the leader down."""
        standings = self.standings
        return [
            Racer.so_far(self.everyone[number].setup.run, standings.score(number), standings.cost(number))
            for number in (standings.in_order() if standings.played else [])
        ]
