"""Estimates what candidates spend on a task, by a dry run of their methods on a few tasks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple

from arc import Task
from debate.running.dry_run import DryRun
from debate.running.dry_run_sample import spread_by_size
from debate.running.scheduler import Scheduler
from debate.running.setup import Setup
from debate.settings.options import Options
from debate.store.records import Case, Receipt
from debate.store.store import Store
from debate.verdicts.voting_rules import Spend, Unit

TASKS_COSTED = 3


class Outlay(NamedTuple):
    """Holds the calls that a candidate made, or would make, on some tasks."""

    calls: list[Receipt]
    tasks: int
    billed: list[Receipt]
    """Those that count against --max-cost. Others have paid for a recorded model's."""

    @classmethod
    def of(cls, setup: Setup, calls: Sequence[Receipt], tasks: int) -> "Outlay":
        return cls(list(calls), tasks, [call for call in calls if not setup.models[call.model].recorded])

    def per_task(self, unit: Unit) -> float:
        return amount_of(self.calls, unit) / self.tasks


def amount_of(calls: Iterable[Receipt], unit: Unit) -> float:
    """Adds up calls, each once."""
    return getattr(Spend.of(list(calls)), unit) or 0.0


def billed_together(outlays: Sequence[Outlay], unit: Unit) -> float:
    """Returns what one more task costs for all these candidates, which share their calls."""
    return amount_of((call for each in outlays for call in each.billed), unit) / outlays[0].tasks


def tasks_to_cost(tasks: Sequence[Task]) -> list[Task]:
    return spread_by_size(tasks, TASKS_COSTED)


class Costing(DryRun):
    """A dry run that keeps the receipts of each method, whether its replies were stored or invented."""

    def __init__(self, store: Store, setups: Sequence[Setup]) -> None:
        super().__init__(store, setups, {})
        self.calls: defaultdict[str, list[Receipt]] = defaultdict(list)

    def note(self, setup: Setup, case: Case) -> None:
        self.calls[setup.run.id] += case.debate.calls


async def outlays_of(asked: Sequence[tuple[Setup, list[Task]]], store: Store, options: Options) -> list[Outlay]:
    """Returns what each setup would spend on some tasks. Raises InputError if one cannot be played."""
    trials = [copy(setup) for setup, _ in asked]
    for number, (trial, (_, tasks)) in enumerate(zip(trials, asked, strict=True)):
        trial.tasks = tasks
        trial.run = trial.asked.model_copy(update={"id": f"trial {number}"})  # which has no stored case
    costing = Costing(store, trials)
    await Scheduler(store, options, costing, costing.inventors, costing).play(trials)
    if costing.failures:
        raise costing.failures[0]
    return [Outlay.of(trial, costing.calls[trial.run.id], len(trial.tasks)) for trial in trials]
