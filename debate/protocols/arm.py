"""Plays one arm on a puzzle and returns its record."""

import asyncio
import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from arc import InputError
from debate.agents.turn import TurnRunner
from debate.protocols.agreement import AGREED
from debate.protocols.attempts import Attempts
from debate.protocols.background import Exited, Watch
from debate.protocols.panel import Panel, PanelLog, StandIn, TooManyTurns
from debate.protocols.waves import Halted
from debate.settings import extensions
from debate.store.records import ArmRecord, Turn, TurnId, standing


@dataclass(frozen=True)
class Arm:
    """An arm is a named protocol with its parameters and its verdict. The method and the controls are all arms."""

    name: str
    protocol: Callable[..., Any]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    verdict: str | None = None
    """The name of a shipped verdict, or None for the run's own."""
    stand_in: StandIn | None = None
    """A function that gives what readers are shown in place of each turn. With None they read the turn itself."""
    turn_limit: int | None = None
    seats: Sequence[str] | None = None
    """The model of each agent, if these are not the run's."""
    planned_rounds: int = 0
    """The rounds at which the arm is scored if it can stop early. With 0, that is the panel's `rounds`."""


class EndlessProtocol(InputError):
    """A protocol reached the limit on turns."""


async def play(arm: Arm, runner: TurnRunner) -> ArmRecord:
    """Runs the arm's protocol and returns the record of its turns.

    If a call fails, the protocol is stopped and the record is incomplete. A mistake in the protocol is raised as an
    InputError that names its line, after the calls in flight have arrived.
    """
    log = PanelLog()
    panel = Panel(runner, log, arm.seats or runner.settings.seats, arm.turn_limit, arm.stand_in)
    waves, place = log.waves, extensions.definition_of(arm.protocol)
    returned = None
    with Watch() as watch:
        try:
            returned = await call_protocol(arm, panel)
            check_nothing_is_left(log, watch, place)
        except BaseException as error:
            current = asyncio.current_task()
            is_interrupted = isinstance(error, asyncio.CancelledError) and current and current.cancelling()  # by Ctrl-C
            if is_interrupted or isinstance(error, KeyboardInterrupt | GeneratorExit):
                close_unstarted(log)
                raise
            if not (waves.is_halted and isinstance(error, Halted | BaseExceptionGroup)):  # a TaskGroup of halted turns
                waves.fail(as_mistake(error, place, runner.payer.task))
        await waves.finish()
        await watch.end_all()
    close_unstarted(log)
    if isinstance(waves.failure, TooManyTurns):
        raise EndlessProtocol(
            f"{place}: it passed the limit of {arm.turn_limit} turns on one puzzle; end it sooner, or raise --max-turns"
        )
    if waves.failure:
        raise waves.failure
    return record_of(arm, log, arm.planned_rounds or panel.rounds, returned, f"{place}, on task {runner.payer.task}")


async def call_protocol(arm: Arm, panel: Panel) -> object:
    started = arm.protocol(panel, **copy.deepcopy(dict(arm.parameters)))  # each puzzle gets its own copy
    if not inspect.isawaitable(started):
        raise TypeError("a protocol is an `async def`")
    return await started


def check_nothing_is_left(log: PanelLog, watch: Watch, place: str) -> None:
    """Raises if a protocol that has returned left an exception unseen, or a turn or a task unfinished."""
    if log.waves.is_halted:
        return
    if unseen := watch.unseen_errors():
        raise unseen[0]
    for turn, line in log.asked:
        if inspect.getcoroutinestate(turn) != inspect.CORO_CLOSED and not watch.is_cancelling:
            where = extensions.line_of(line) if extensions.is_users_file(line.filename) else place
            raise InputError(f"{where}: the protocol ended without awaiting this turn; put `await` before it")
    if watch.is_running:
        raise InputError(f"{place}: it ended while a task that it had started was still running; await that task")


def close_unstarted(log: PanelLog) -> None:
    """Closes the turns that were never started, so that Python does not warn that they were never awaited."""
    for turn, _ in log.asked:
        if inspect.getcoroutinestate(turn) == inspect.CORO_CREATED:
            turn.close()


def as_mistake(error: BaseException, place: str, task: str) -> InputError:
    """Turns what a protocol raised into an InputError that names the task and the lines.

    A protocol may refuse its settings with an InputError of its own, and that is returned unchanged.
    """
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, InputError):
        return error
    cause = error.__cause__ if isinstance(error, Exited) and error.__cause__ else error
    mistake = InputError(extensions.describe_mistake(cause, place, task))
    mistake.__cause__ = cause
    return mistake


def record_of(arm: Arm, log: PanelLog, rounds: int, returned: object, place: str) -> ArmRecord:
    """Builds the arm's record from what the protocol did and returned. Raises InputError if it took no usable turn."""
    every = sorted(log.waves.turns.values(), key=lambda turn: turn.id)
    turns = [turn for turn in every if turn.seat >= 0]
    if not turns and returned is None:
        raise InputError(f"{place}: it asked for no turn; is each panel.turn(…) awaited?")
    has_failed = any(turn.ending == "failed" for turn in turns)
    if isinstance(returned, Attempts) and returned.first and returned.second is None:
        returned = returned.first
    ids = None if has_failed else returned_ids(returned, log.waves.turns, place)
    used = {*(id for turn in turns for id in turn.reads), *(ids or ())}
    made_up = [*(turn for turn in every if turn.seat < 0), *filter(None, log.stand_ins.values())]
    planted = sorted((turn for turn in made_up if turn.id in used), key=lambda turn: turn.id)
    if has_failed:
        return ArmRecord(turns=turns, planted=planted, verdict=arm.verdict)
    if ids is None and not standing(turns):
        raise InputError(f"{place}: no agent of the panel gave an answer, so it must return a helper's turn")
    stops_by_it = not log.went_on_after_agreeing
    agreement = log.agreement if stops_by_it else None
    return ArmRecord(
        turns=turns,
        planted=planted,
        returned=ids,
        in_order=isinstance(returned, Attempts),
        ended=log.ended if stops_by_it or log.ended != AGREED else "",
        agreement=agreement,
        planned_rounds=rounds if agreement else 0,
        verdict=arm.verdict,
    )


def returned_ids(returned: object, taken: Mapping[TurnId, Turn], place: str) -> list[TurnId] | None:
    """Returns the ids of the turns that a protocol returned, or None if it returned None."""
    if returned is None:
        return None
    turns = [returned] if isinstance(returned, Turn) else returned
    if not (isinstance(turns, list | tuple) and all(isinstance(turn, Turn) for turn in turns)):
        kind = type(returned).__name__
        if isinstance(returned, list | tuple):
            kind += f" of {next(type(each).__name__ for each in returned if not isinstance(each, Turn))}"
        raise InputError(
            f"{place}: it returned a value of the type {kind}; return a turn, a list of turns, Attempts or None"
        )
    for turn in turns:
        if turn.id not in taken:
            raise InputError(f"{place}: it returned a turn that this panel did not give")
        if not taken[turn.id].is_scored:
            kind = "in prose, from panel.ask" if turn.is_prose else "about a helper's own puzzle"
            raise InputError(f"{place}: it returned a turn {kind}, which is no answer to the task")
    return [turn.id for turn in turns]
