"""Holds a search's candidate while it is played, and says what testing it may cost."""

from dataclasses import dataclass, field
from typing import Any

from arc import Task
from debate.running.costing import Outlay, amount_of
from debate.running.setup import Setup
from debate.store.candidacy import Candidacy
from debate.store.records import Receipt
from debate.store.store import Store
from debate.verdicts.voting_rules import Unit

MOST_SET_ASIDE = 0.5
"""The share of --max-cost that the race leaves for the test, if that would cost more on all its tasks."""
BANK = 1.5
"""What the samples of one model for voting are allowed to cost, over the method's spend."""


@dataclass
class Contender:
    """A candidate as the race plays it."""

    setup: Setup
    tasks: list[Task]
    """All tasks of the race, as this candidate is shown them."""
    further_controls: int
    """How many arms its test has besides the method and voting."""
    calls: list[Receipt] = field(default_factory=list)
    """Its calls on the first `tasks_read` tasks."""
    tasks_read: int = 0

    @property
    def entry(self) -> Candidacy:
        assert self.setup.run.entry
        return self.setup.run.entry

    def outlay(self, store: Store) -> Outlay:
        """Returns its calls on the tasks that were judged, without those that it skipped."""
        run, judged = self.setup.run, self.entry.judged
        unread = [task.id for task in self.tasks[self.tasks_read : judged] if task.id not in run.skipped]
        self.calls += [call for task in unread for case in store.cases(run, task) for call in case.calls()]
        self.tasks_read = judged
        return Outlay.of(self.setup, self.calls, judged)

    def change_candidacy(self, **changes: Any) -> None:
        self.setup.run = self.setup.run.model_copy(update={"entry": self.entry.model_copy(update=changes)})

    def store_with_first_tasks(self, count: int, store: Store) -> None:
        """Makes its run one on the first `count` tasks, and stores that."""
        setup, held = self.setup, store.find_run(self.setup.run.id)
        had = list(held.tasks) if held else []
        setup.tasks = self.tasks[:count]
        run = setup.run.with_spec(tasks={task.id: task.hash for task in setup.tasks})
        skipped = [task for task in run.skipped if task in run.tasks]
        setup.run = run.model_copy(update={"cases": sum(map(run.cases_of, setup.tasks)), "skipped": skipped})
        store.put_run(setup.run, setup.tasks[len(had) :])
        store.remove_cases(run, had[count:])

    def cost_of_testing(self, outlay: Outlay, unit: Unit) -> float:
        """Returns what one held-out task may cost: the method, each further control, and each model's samples."""
        models = {call.model for call in outlay.billed}
        return amount_of(outlay.billed, unit) / outlay.tasks * (1 + self.further_controls + BANK * len(models))


def set_aside(cap: float, per_task: float, tasks: int) -> float:
    return min(MOST_SET_ASIDE * cap, per_task * tasks)
