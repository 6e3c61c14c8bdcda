"""Stores and scores the cases of a real run as they finish, and decides when the run stops."""

import logging
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from arc import InputError
from debate.analysis.conclusion import against_controls, finding_of
from debate.analysis.result import Result
from debate.analysis.search_result import Racer
from debate.analysis.summaries import own_result, result_of
from debate.analysis.tally import Tally
from debate.analysis.transcript import Transcript, transcripts
from debate.answers.execution import Programs
from debate.calls.caller import Caller
from debate.display.names import arm_title
from debate.models.chat import Misconfigured, Stop
from debate.running.replay import not_repeatable, reproduces
from debate.running.setup import Setup
from debate.store.records import Case, Vote
from debate.store.run import Run
from debate.store.store import Store
from sandbox import Limits

TASKS_CHECKED = 4


class Watcher:
    """Receives a run's progress. This base class only logs warnings, and the command line's subclass shows it all."""

    def warn_before_paying(self, message: str) -> None:
        logging.getLogger("debate").warning(message)

    def begin_stage(self, title: str) -> None:
        """Learns which part of a search the progress from the next `start` on is about."""

    def start(self, cases: int, caller: Caller, interactive: bool) -> None:
        pass

    def advance(self, arm: str, cases: float) -> None:
        """Learns that work worth so many cases was done, and the title of the arm that did it."""

    def close(self) -> None:
        """Learns that no more calls will be sent."""

    def show_race(self, still_in: Sequence[Racer]) -> None:
        """Receives the candidates that are still in a search's race after a step, from the leader down."""

    def show_first(self, debate: Transcript) -> None:
        """Receives the first finished debate of a run with a local model, while others are still to come."""


class Recorder:
    """Takes the scheduler's cases in a real run, as `DryRun` does in a dry run."""

    def __init__(self, store: Store, caller: Caller, watcher: Watcher, programs: Mapping[Limits, Programs]) -> None:
        self.store, self.caller, self.watcher, self.programs = store, caller, watcher, programs
        self.unforeseen: list[Exception] = []
        self.tallies: dict[str, Tally] = {}
        self.has_shown_one = False
        self.finished: Counter[tuple[str, str]] = Counter()
        """How many cases of each run and task this command has finished."""
        self.played: defaultdict[Setup, list[str]] = defaultdict(list)
        """For each setup, the task of each case on which the method was played, in the order in which they ended."""

    def note(self, setup: Setup, case: Case) -> None:
        if setup.has_new_templates:
            setup.note_what_was_used()
            self.store.amend(setup.run, "spec.rendered", setup.run.spec.rendered)
        self.store.put_case(setup.run, case)
        self.finished[setup.run.id, case.task] += case.complete
        self.show_if_first(setup, case)
        if not setup.settings.has_voting:  # its sizes, and a sequential run's tasks, are known only at the end
            self.score_finished_tasks(setup)

    def advance(self, setup: Setup, arm: str, cases: float) -> None:
        self.watcher.advance(arm_title(arm, {"protocol": setup.settings.protocol}), cases)

    def show_if_first(self, setup: Setup, case: Case) -> None:
        if self.has_shown_one or not case.debate.complete or setup.run.cases == 1:
            return
        if any(model.local for model in setup.models.values()) and self.caller.counts[setup.run.id]["sent"]:
            self.has_shown_one = True
            held = transcripts(self.store, setup.run, self.store.task(setup.run, case.task))
            self.watcher.show_first(next(each for each in held if (each.tests, each.seed) == (case.tests, case.seed)))

    def score_finished_tasks(self, setup: Setup) -> None:
        """Scores the finished tasks in the run's order. Doing so while calls are in flight saves a wait at the end."""
        run = setup.run
        if run.id not in self.tallies:
            self.tallies[run.id] = Tally(self.store, run)
        tally = self.tallies[run.id]
        while tally.tasks_added < len(setup.tasks):
            task = setup.tasks[tally.tasks_added]
            if self.finished[run.id, task.id] < run.cases_of(task):
                return
            tally.add(task)

    def result(self, run: Run) -> Result:
        """Returns the result of a run as it is stored, and reuses the scores so far."""
        begun = self.tallies.get(run.id)
        if not begun or begun.metric != run.metric:
            return own_result(self.store, run)
        begun.run = run  # as it is stored, with its date and its sandbox
        return result_of(begun.finished())

    def note_votes(self, setup: Setup, votes: list[Vote]) -> None:
        setup.run = setup.run.model_copy(update={"votes": votes})
        self.store.amend(setup.run, "votes", [vote.model_dump() for vote in votes])

    async def note_played(self, setup: Setup, task: str) -> None:
        """Checks the first tasks whenever the number of played cases has doubled, so that a bad run ends early."""
        played = self.played[setup]
        played.append(task)
        if len(played) >= TASKS_CHECKED and len(played).bit_count() == 1:
            await self.check(setup, played[:TASKS_CHECKED])

    async def check(self, setup: Setup, tasks: Sequence[str] = ()) -> None:
        """Replays some tasks, or all. If the user's functions do not repeat themselves, the run gets no score."""
        if setup.has_own_functions and not await reproduces(setup, self.store, self.programs.get(setup.limits), tasks):
            setup.run = setup.run.model_copy(update={"refusal": not_repeatable(setup)})
            self.store.amend(setup.run, "refusal", setup.run.refusal)
            raise InputError(setup.run.refusal)

    def fail(self, error: Exception) -> None:
        """Stops the run after an error. It does so through the caller, which lets the calls in flight arrive."""
        if isinstance(error, InputError):
            stop: Stop = Misconfigured(str(error))
            stop.__cause__ = error.__cause__
        else:
            stop = Stop(self.store.trouble(error) if isinstance(error, sqlite3.Error) else str(error))
        if not isinstance(error, InputError | sqlite3.Error | OSError):
            self.unforeseen.append(error)
        self.caller.brake.halt(stop)

    def is_stopped(self, setup: Setup) -> bool:
        given_up = self.caller.failures.given_up
        return bool(self.caller.brake.stop) or any(model.identity in given_up for model in setup.models.values())

    def skip(self, setup: Setup, tasks: Sequence[str]) -> None:
        setup.run = setup.run.model_copy(update={"skipped": list(tasks)})
        self.store.amend(setup.run, "skipped", tasks)

    def is_settled(self, setup: Setup, tasks: int) -> bool:
        """Says whether a sequential run ends after this many tasks, and stores that. A stored decision is final."""
        if setup.run.settled_after is not None:
            return setup.run.settled_after == tasks
        so_far = Tally(self.store, setup.run.model_copy(update={"settled_after": tasks})).finished()
        finding = finding_of(against_controls(so_far.table, so_far.run, so_far.comparable_arms))
        if finding in (None, "inconclusive", "uninformative") and tasks < len(setup.tasks):
            return False
        self.store.settle(setup.run, tasks)
        return True
