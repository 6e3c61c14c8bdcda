"""Plays the cases of several experiments, a bounded number at a time."""

import asyncio
import itertools
import sys
import zlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Protocol

from debate.agents.turn import TurnRunner
from debate.analysis.comparison import looks_of
from debate.answers.execution import Programs
from debate.calls.call import Payer, Replies
from debate.calls.pacing import Slots
from debate.protocols.arm import Arm, play
from debate.protocols.control import Control, Slot, Take, control_of
from debate.protocols.controls.voting import Voting
from debate.running.resuming import kept_case
from debate.running.setup import CaseKey, Setup
from debate.settings.options import Options
from debate.store.records import DEBATE, ArmRecord, Case, Vote
from debate.store.store import Store
from debate.store.stored_keys import StoredKeys
from debate.verdicts.rulings import with_rulings
from sandbox import Limits

MOST_PREPARED = 0.95
"""A control only estimates its progress, so that never reaches the end while it prepares."""
EARLY_SHARE = 0.7
"""The share of a control's work that its early arms usually are."""


class CaseSink(Protocol):
    """Receives the scheduler's cases. `Recorder` does that in a real run, and `DryRun` in a dry run."""

    def note(self, setup: Setup, case: Case) -> None:
        """Takes a case as far as it has been played. A case that waits for a control is noted again after that."""

    def advance(self, setup: Setup, arm: str, cases: float) -> None:
        """Learns of an arm's progress, in cases. The method and each control that waits have an equal share."""

    def fail(self, error: Exception) -> None:
        """Takes an exception that a case raised. The cases under way go on, unless this method raises too."""

    def is_stopped(self, setup: Setup) -> bool: ...

    def is_settled(self, setup: Setup, tasks: int) -> bool:
        """Says whether a sequential run ends at the interim analysis after this many tasks."""

    def skip(self, setup: Setup, tasks: Sequence[str]) -> None:
        """Leaves these tasks out of the run."""

    def note_votes(self, setup: Setup, votes: list[Vote]) -> None:
        """Takes the sizes of the run's voting rules, or an empty list while they are being found."""

    async def note_played(self, setup: Setup, task: str) -> None:
        """Learns that the method has just been played on a case of this task, and was not taken from the store."""


class Scheduler:
    """Holds what the experiments of one command share, and limits how many cases are played at once."""

    def __init__(
        self, store: Store, options: Options, replies: Replies, programs: Mapping[Limits, Programs], sink: CaseSink
    ) -> None:
        self.store, self.options, self.replies, self.programs, self.sink = store, options, replies, programs, sink
        # There is room for twice as many cases as calls in flight, so that calls go on while some cases wait for the
        # sandbox. Under --batch there is no limit, because a batch takes every call that is ready.
        self.room = Slots(sys.maxsize if options.batch else 2 * options.concurrency)
        self.stored_keys = StoredKeys(store)
        self.ranks = itertools.count()

    async def play(self, setups: Sequence[Setup], start: int = 0) -> None:
        """Plays each setup's tasks, without the first `start` of them."""
        await asyncio.gather(*(ExperimentPlayer(self, setup).play(start) for setup in setups))

    async def run_jobs(self, setup: Setup, jobs: Iterable[tuple[int, Callable[[], Awaitable[None]]]]) -> None:
        """Runs the jobs, and starts each only when there is room, so that memory does not grow with the run.

        Each job comes with the position of its task. The earliest task of any experiment gets the room, so that a cap
        on the cost leaves all experiments with about the same first tasks.
        """
        running: set[asyncio.Task[None]] = set()
        for position, job in jobs:
            room = AsyncExitStack()
            await room.enter_async_context(self.room.hold(position))
            if self.sink.is_stopped(setup):
                await room.aclose()
                break
            task = asyncio.create_task(self.run_job(job, room))
            running.add(task)
            task.add_done_callback(running.discard)
            await asyncio.sleep(0)  # so that the first calls go out before the last prompts are written
        await asyncio.gather(*running)

    async def run_job(self, job: Callable[[], Awaitable[None]], room: AsyncExitStack) -> None:
        async with room:
            try:
                await job()
            except Exception as error:
                self.sink.fail(error)


class Unprepared(Exception):
    """A control could not play all that it needs in order to size its arms."""


class ExperimentPlayer:
    """Plays one experiment, from each interim analysis (a "look") to the next.

    First the method plays every case, together with the controls that need nothing else. Then come the controls that
    wait for the method's records on all tasks.
    """

    def __init__(self, scheduler: Scheduler, setup: Setup) -> None:
        self.scheduler, self.setup, self.sink = scheduler, setup, scheduler.sink
        self.order = {task.id: position for position, task in enumerate(setup.tasks)}
        self.stored_as = scheduler.stored_keys.for_run(setup.run)
        self.controls = setup.controls()
        self.later_controls = [control for control in self.controls if control.WAITS]
        self.share = 1 / (1 + len(self.later_controls))
        self.prepared: defaultdict[Control, float] = defaultdict(float)
        """The share of its work that each later control has done while it prepared."""
        self.keys: dict[Slot, CaseKey] = {}
        self.unfinished: set[Slot] = set()
        self.unobserved: set[Slot] = set()
        """The cases that the later controls have not yet seen, because the method has not ended on them."""
        self.held: dict[Slot, bytes] = {}
        """The cases for the later controls. They are compressed, because there may be thousands."""
        self.lacking: dict[Slot, list[Control]] = {}
        """The later controls that each case still waits for."""
        # A vote has one size for all tasks, so it is sized again at each look, and whenever a case is played anew.
        is_looking = setup.settings.sequential and setup.run.settled_after is None
        self.must_size = setup.run.lacks_its_votes or (is_looking and bool(setup.run.votes))
        self.failing = set(setup.run.skipped)
        self.failed_before: set[str] = set()

    async def run_jobs(self, job: Callable[[Slot], Awaitable[None]], slots: Iterable[Slot]) -> None:
        in_order = sorted((self.order[slot.task], slot) for slot in slots)
        await self.scheduler.run_jobs(self.setup, [(position, partial(job, slot)) for position, slot in in_order])

    async def play(self, start: int) -> None:
        taken, positions = start, itertools.count()
        for look in looks_of(self.setup.run):
            keys = {
                Slot(key.task.id, next(positions)): key for key in self.setup.keys(self.setup.tasks[taken : look.tasks])
            }
            slots = [slot for slot in keys if slot.task not in self.setup.run.skipped]
            self.keys |= keys
            taken, self.unfinished, self.unobserved = look.tasks, set(slots), set(slots)
            await self.run_jobs(self.play_method, slots)
            self.skip_failing()
            if self.unobserved:  # a later control needs every debate, or a rerun would give it other arms
                return
            await self.play_later_controls()
            if self.unfinished or (self.setup.settings.sequential and self.sink.is_settled(self.setup, taken)):
                return

    async def play_later_controls(self) -> None:
        voting = next((control for control in self.later_controls if isinstance(control, Voting)), None)
        self.must_size |= any(voting in controls for controls in self.lacking.values())
        if voting and self.must_size:
            if self.setup.run.votes:
                self.sink.note_votes(self.setup, [])
            self.unfinished |= self.held.keys()
            for slot in self.held:
                self.lacking[slot] = list(dict.fromkeys([voting, *self.lacking.get(slot, [])]))
        for control in self.later_controls:  # one after another, so that a cap leaves the first ones complete
            if not await self.prepare(control):
                continue
            if control is voting:
                self.sink.note_votes(self.setup, voting.votes)
            slots = [slot for slot, lacking in self.lacking.items() if control in lacking]
            await self.run_jobs(partial(self.play_later, control), slots)
            self.skip_failing()

    async def play_method(self, slot: Slot) -> None:
        """Plays the method and the controls that do not wait on one case, unless the stored case can be kept."""
        key, store = self.keys[slot], self.scheduler.store
        stored = store.case(self.setup.run, key.task.id, key.tests[0], key.seed)
        if stored and stored.fault:
            self.failed_before.add(slot.task)
        runner = self.runner(slot)
        case = stored and kept_case(stored, store, self.setup, self.scheduler.options.offline)
        is_new = not case
        if not case:
            arms = {DEBATE: await self.play_with_rulings(self.setup.arm, runner)}
            for control in self.controls if arms[DEBATE].complete else []:
                if not control.WAITS:
                    arms |= await self.play_control(control, slot, runner)
            case = Case(task=slot.task, tests=key.tests, seed=key.seed, arms=arms, waits=bool(self.later_controls))
        if case.debate.complete:
            for control in self.later_controls:
                control.observe(slot, case, runner)
            self.unobserved.discard(slot)
        if case.waits:
            self.lacking[slot] = list(self.later_controls)
        self.note(slot, case, runner)
        if is_new:
            await self.sink.note_played(self.setup, slot.task)
        if is_new and case.debate.complete and self.scheduler.options.cap is None:  # A cap is for the method first.
            await self.play_early_arms(slot, runner)
        self.sink.advance(self.setup, DEBATE, self.share if case.waits else 1)

    async def play_early_arms(self, slot: Slot, runner: TurnRunner) -> None:
        for control in self.later_controls:
            if await asyncio.gather(*(play(arm, runner) for arm in control.early_arms(slot))):
                self.count_as_prepared(control, EARLY_SHARE / len(self.keys), len(self.keys))

    def count_as_prepared(self, control: Control, share_of_its_work: float, cases: int) -> None:
        done = min(share_of_its_work, MOST_PREPARED - self.prepared[control])
        self.prepared[control] += done
        self.sink.advance(self.setup, control.ARM, done * self.share * cases)

    async def prepare(self, control: Control) -> bool:
        """Prepares a control that waits, and tries again if failing tasks were skipped. Returns whether it is ready."""
        while any(control in each for each in self.lacking.values()) and not self.sink.is_stopped(self.setup):
            with suppress(Unprepared):
                await control.prepare(partial(self.try_out, control))
                return True
            if not self.skip_failing():
                break
        return False

    async def try_out(self, control: Control, arms: Mapping[Slot, list[Arm]], take: Take) -> None:
        """Plays arms for a control without storing them. Raises Unprepared if any of them did not finish."""
        left = set(arms)

        async def play_in_part(slot: Slot) -> None:
            runner = self.runner(slot)
            records = await asyncio.gather(*(play(arm, runner) for arm in arms[slot]))
            if all(record.complete for record in records):
                left.discard(slot)
                for record in records:
                    self.count_as_prepared(control, take(slot, record), len(self.held))
            else:
                self.note(slot, self.unpacked(slot), runner)

        await self.run_jobs(play_in_part, left)
        if left:
            raise Unprepared

    async def play_later(self, control: Control, slot: Slot) -> None:
        """Plays a control that a case waits for, and puts its arms into the case."""
        case, runner = self.unpacked(slot), self.runner(slot)
        arms = {name: arm for name, arm in case.arms.items() if control_of(name) is not type(control)}
        arms |= await self.play_control(control, slot, runner)
        order = [Control, *map(type, self.controls)]
        arms = dict(sorted(arms.items(), key=lambda pair: order.index(control_of(pair[0]))))
        self.lacking[slot] = [each for each in self.lacking[slot] if each is not control]
        self.sink.advance(self.setup, control.ARM, case.waits * self.share * (1 - self.prepared[control]))
        self.note(slot, case.model_copy(update={"arms": arms, "waits": bool(self.lacking[slot])}), runner)

    async def play_control(self, control: Control, slot: Slot, runner: TurnRunner) -> dict[str, ArmRecord]:
        arms = control.arms(slot)
        records = await asyncio.gather(*(self.play_with_rulings(arm, runner) for arm in arms))
        return {arm.name: each for arm, each in zip(arms, records, strict=True)}

    async def play_with_rulings(self, arm: Arm, runner: TurnRunner) -> ArmRecord:
        """Plays an arm, and gets the rulings that its verdict needs."""
        record = await play(arm, runner)
        if not control_of(arm.name).IS_SCORED:
            return record
        return await with_rulings(record, runner, self.setup.own_verdict, self.setup.run.pool)

    def note(self, slot: Slot, case: Case, runner: TurnRunner) -> None:
        """Hands a case to the sink, and keeps track of whether it has failed, waits or is finished."""
        if runner.faults:
            case = case.model_copy(update={"fault": runner.faults[-1]})
            self.failing.add(slot.task)
        self.sink.note(self.setup, case)
        if self.later_controls:
            self.held[slot] = zlib.compress(case.model_dump_json(exclude_defaults=True).encode(), 1)
        if case.complete and not self.lacking.get(slot):
            self.unfinished.discard(slot)

    def skip_failing(self) -> bool:
        """Under --skip-failed, leaves out the tasks on which a call has failed. Returns whether there were any."""
        failing = self.failing - set(self.setup.run.skipped)
        is_all = len(self.failing) == len(self.setup.tasks)
        if not (self.scheduler.options.skip_failed and failing) or is_all or self.sink.is_stopped(self.setup):
            return False
        self.sink.skip(self.setup, [task.id for task in self.setup.tasks if task.id in self.failing])
        for slot in [slot for slot in self.keys if slot.task in failing]:
            self.unfinished.discard(slot)
            self.unobserved.discard(slot)
            self.held.pop(slot, None)
            self.lacking.pop(slot, None)
        for control, task in itertools.product(self.later_controls, failing):
            control.forget(task)
        return True

    def runner(self, slot: Slot) -> TurnRunner:
        setup, scheduler = self.setup, self.scheduler
        payer = Payer(setup.run.id, slot.task, next(scheduler.ranks), slot.task in self.failed_before, self.stored_as)
        programs = scheduler.programs.get(setup.limits)
        return setup.runner(self.keys[slot], scheduler.store, scheduler.replies, payer, programs)

    def unpacked(self, slot: Slot) -> Case:
        return Case.model_validate_json(zlib.decompress(self.held[slot]))
