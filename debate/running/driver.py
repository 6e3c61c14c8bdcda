"""Drives the scheduler with real calls, for a sweep and for a search's race alike."""

from collections.abc import Collection, Sequence
from typing import Self

from arc import InputError
from debate.calls.budget import Payers
from debate.calls.caller import Caller
from debate.models.chat import Misconfigured, Stop
from debate.models.human import Human
from debate.running.recorder import Recorder, Watcher
from debate.running.scheduler import Scheduler
from debate.running.setup import Setup
from debate.running.workplace import Workplace
from debate.store.activity import marked_as_running
from debate.store.integrity import calls_of

# Playing a run can change these fields, because it may open a helper's model.
OF_THE_MODELS = {"helper_identities", "prices", "access", "trained_on"}


class Driver:
    """Holds the caller and the recorder of some runs. Inside `async with`, the runs are marked as running."""

    def __init__(
        self,
        workplace: Workplace,
        setups: Sequence[Setup],
        payers: Payers,
        watcher: Watcher,
        recorder_class: type[Recorder] = Recorder,
        only_read: Collection[str] = (),
    ) -> None:
        """`only_read` has the ids of the runs whose stored record is to stay as it is."""
        store, options, executors = workplace.store, workplace.options, workplace.executors
        self.store, self.executors, self.watcher, self.only_read = store, executors, watcher, only_read
        runners = {setup.run.id: executors[setup.limits] for setup in setups if setup.runs_code}
        self.caller = Caller(store, options, {} if options.offline else payers, runners)
        self.recorder = recorder_class(store, self.caller, watcher, executors)
        self.scheduler = Scheduler(store, options, self.caller, executors, self.recorder)
        self.mark = marked_as_running(store.folder, [setup.run.id for setup in setups])

    async def __aenter__(self) -> Self:
        self.mark.__enter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.caller.close()
        finally:
            self.mark.__exit__(None, None, None)

    async def play(self, setups: Sequence[Setup], start: int = 0) -> None:
        """Plays each setup's tasks, without the first `start`. Raises InputError if the settings are at fault."""
        cases = sum(setup.run.cases_of(task) for setup in setups for task in setup.tasks[start:])
        has_human = any(isinstance(each.model, Human) for setup in setups for each in setup.models.values())
        self.watcher.start(cases, self.caller, has_human)
        try:
            await self.scheduler.play(setups, start)
        finally:
            self.watcher.close()
            for setup in setups:
                self.store_what_was_used(setup)
        if self.recorder.unforeseen:
            raise self.recorder.unforeseen[0]
        if isinstance(stop := self.caller.brake.stop, Misconfigured):
            raise InputError(str(stop)) from stop.__cause__

    def store_what_was_used(self, setup: Setup) -> None:
        """Stores the models that a run's helpers have turned out to use, and the layers of a sandbox that started."""
        used = setup.run.model_dump(mode="json", include=OF_THE_MODELS) if setup.run.helper_identities else {}
        if setup.runs_code and (layers := self.executors[setup.limits].layers):
            used["sandbox_layers"] = layers
            setup.run = setup.run.model_copy(update={"sandbox_layers": list(layers)})
        if setup.run.id not in self.only_read:
            for name, value in used.items():
                self.store.amend(setup.run, name, value)

    def stop_of(self, setup: Setup) -> Stop | None:
        """Returns why an incomplete run stopped: the whole command was halted, or one of the run's models failed."""
        models = {name: model.identity for name, model in setup.models.items()}
        with_replies = [models[name] for name in models.keys() & calls_of(self.store, setup.run.id).values()]
        return self.caller.brake.stop or self.caller.failures.verdict_on(models.values(), with_replies)
