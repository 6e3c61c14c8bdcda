"""Holds what the runs of one command share: the models, the store and the sandboxes."""

import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path

from arc import Task
from arc.files import expanded
from debate.answers.execution import Executor
from debate.models.roster import Roster
from debate.running.offline import best_setup, prepare_offline, rosters_for
from debate.running.setup import Setup
from debate.running.sweep_setup import prepare
from debate.settings.experiment import Experiment
from debate.settings.options import Options
from debate.store.database import FILENAME
from debate.store.merge import Merge
from debate.store.store import Store
from sandbox import Limits


class Workplace:
    """Opens each thing when it is first needed, so that experiments which are refused leave no store behind."""

    def __init__(self, options: Options, dry: bool, stack: AsyncExitStack) -> None:
        self.options, self.dry, self.stack = options, dry, stack
        self.roster = Roster(options)
        stack.push_async_callback(self.roster.close)
        self.executors: dict[Limits, Executor] = {}

    @cached_property
    def store(self) -> Store:
        """A dry run without a store gets a temporary one, as does an offline run that cannot write."""
        place, enter = expanded(self.options.out), self.stack.enter_context
        exists = place.is_file() or (place / FILENAME).exists()
        if self.dry and exists:
            return enter(Store(place))
        can_write = exists and place.is_dir() and os.access(place, os.W_OK)
        if not self.dry and (can_write or not self.options.offline):
            return enter(Store(place, create=True))
        scratch = enter(Store(Path(enter(tempfile.TemporaryDirectory())), create=True))
        if exists:
            with Store(place) as source:
                Merge(source, scratch).everything()
        return scratch

    def prepare(self, experiments: Sequence[Experiment]) -> list[Setup]:
        """Returns the setups of experiments that are to be played."""
        if self.options.offline:
            setups = prepare_offline(experiments, self.options, self.store)
        else:
            setups = prepare(experiments, self.roster)
        for limits in {setup.limits for setup in setups} - self.executors.keys():
            self.executors[limits] = Executor(self.store, limits, self.options.unconfined)  # it starts when first used
            self.stack.callback(self.executors[limits].close)
        return setups

    def setup(self, experiment: Experiment, tasks: list[Task]) -> Setup:
        """Returns a setup that is only tried out, and warns of nothing."""
        if not self.options.offline:
            return Setup(experiment, tasks, self.roster)
        stored = self.store.runs()
        return best_setup(experiment, tasks, rosters_for(self.options, stored), stored)


@asynccontextmanager
async def opened(options: Options, dry: bool = False) -> AsyncIterator[Workplace]:
    async with AsyncExitStack() as stack:
        yield Workplace(options, dry, stack)
