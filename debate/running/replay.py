"""Plays a run's functions again on its stored turns, without any call, to see whether they still make that run.

A spec cannot hold everything that a function depends on, such as a file that it reads or a list that it keeps. In a
replay, every arm must ask for the same requests and give the same rankings.
"""

from collections.abc import Collection
from dataclasses import dataclass

from debate.agents.agent import Agent
from debate.agents.peer_view import with_stored_text
from debate.agents.turn import Dialogue, TurnRunner, as_asked
from debate.answers.execution import Programs
from debate.calls.call import Call, Payer
from debate.models.chat import Reply, Request
from debate.prompts.conversations import Past
from debate.prompts.prompts import Cue
from debate.protocols.arm import Arm, play
from debate.running.setup import CaseKey, Setup
from debate.settings.extensions import name_of
from debate.store.addresses import are_the_same_models
from debate.store.records import ArmRecord, Case, Turn, TurnId
from debate.store.store import Store
from debate.verdicts.rulings import with_rulings

ASKED = {"model", "helper", "sees", "other_puzzle", "is_prose", "reads", "labels", "say"}
# The rule by which the method stops decides how voting does, so it counts even where the turns are the same.
ENDING = {"returned", "in_order", "agreement", "ended"}
OF_READING = ("share", "feedback")
OF_THE_MODEL = {"temperature", "max_tokens", "reasoning_effort", "params"}


class Diverged(Exception):
    """The protocol asked for a turn that the stored arm does not hold."""


class NoReplies:
    """Takes the caller's place in a replay, where any call means that the protocol has diverged."""

    async def get(self, call: Call, payer: Payer) -> Reply:
        raise Diverged


@dataclass(frozen=True)
class ReplayingRunner(TurnRunner):
    """Answers each turn with the stored one, after checking that the same was asked.

    Replies are not read again, so a later change to how they are read cannot make the run look stale.
    """

    stored: ArmRecord

    async def take_turn(self, agent: Agent, round: int, past: Past, cue: Cue) -> Turn:
        asked = as_asked(agent, round, cue)
        turn = self.stored.by_id.get(asked.id)
        if turn is None or any(getattr(turn, name) != getattr(asked, name) for name in ASKED):
            raise Diverged
        if turn.receipts:
            sent = self.store.request(turn.receipts[0].key)
            if not could_send(self.dialogue_for(agent, round, past, cue), sent):
                raise Diverged
        return with_stored_text(turn, self.store, self.prompts)


def could_send(dialogue: Dialogue, sent: Request) -> bool:
    """Says whether the stored request is this dialogue's, either whole or shortened to fit."""
    while (request := dialogue.request()).messages != sent.messages:
        if not dialogue.shorten():
            return False
    return all(getattr(request, name) == getattr(sent, name) for name in OF_THE_MODEL)


async def reproduces(setup: Setup, store: Store, programs: Programs | None, only: Collection[str] = ()) -> bool:
    """Says whether a setup's functions and settings give its stored run, on all tasks or `only` on some."""
    # An outline may lack the turns that read, if chance or the memory decides whether there are any.
    reads_otherwise = any(getattr(setup.settings, name) != getattr(setup.run.settings, name) for name in OF_READING)
    if not (setup.has_own_functions or setup.run.helper_identities or setup.settings.shots or reads_otherwise):
        return True  # The spec holds all that shipped functions depend on.
    stored = store.find_run(setup.run.id) or setup.run
    known = {*setup.experiment.models, setup.settings.judge_model}
    helpers = {name: identity for name, identity in stored.helper_identities.items() if name in known}
    if not are_the_same_models(helpers, {name: setup.models[name].identity for name in helpers}):
        return False
    # Go backwards, so that any state that passes between tasks gives other prompts than the first time.
    for task in reversed([task for task in setup.tasks if task.id in only or not only]):
        for case in store.cases(setup.run, task.id):
            key, payer = CaseKey(task, case.tests, case.seed), Payer(setup.run.id, task.id)
            if not await case_repeats(case, setup, setup.runner(key, store, NoReplies(), payer, programs)):
                return False
    return True


async def case_repeats(case: Case, setup: Setup, runner: TurnRunner) -> bool:
    controls = [] if setup.run.spec.retired else setup.controls()  # a retired run's may have been other ones
    for arm in [setup.arm, *(arm for control in controls for arm in control.arms_as_stored(case.arms))]:
        stored = case.arms.get(arm.name)
        if stored and stored.complete:  # An incomplete one is played again in any case.
            stored = with_helpers_moved(stored, setup.settings.agents - setup.run.settings.agents)
            if not await arm_repeats(arm, setup, ReplayingRunner(**vars(runner), stored=stored)):
                return False
    return True


async def arm_repeats(arm: Arm, setup: Setup, runner: ReplayingRunner) -> bool:
    """Says whether one arm asks for the stored turns, ends in the same way and gets the same rulings."""
    stored = runner.stored
    try:
        again = await play(arm, runner)
    except Diverged:
        return False
    if len(again.turns) != len(stored.turns) or any(getattr(again, name) != getattr(stored, name) for name in ENDING):
        return False
    if planted_answers_of(again) != planted_answers_of(stored):
        return False
    if setup.own_verdict is None:
        return True
    return (await with_rulings(again, runner, setup.own_verdict, setup.run.pool)).rulings == stored.rulings


def planted_answers_of(record: ArmRecord) -> list[object]:
    """Returns the programs and grids that a protocol planted and returned. No request shows a change in those."""
    return [turn.answer and (turn.answer.program or turn.answer.grids) for turn in record.planted_answers]


def with_helpers_moved(record: ArmRecord, seats: int) -> ArmRecord:
    """Returns a record as it would be with so many more agents, after whom the helpers are seated."""
    if not seats:
        return record
    moved = {turn.id: TurnId(turn.round, turn.seat + seats) for turn in record.turns if turn.helper}

    def new_ids(ids: list[TurnId]) -> list[TurnId]:
        return [moved.get(id, id) for id in ids]

    turns = [
        turn.model_copy(update={"seat": moved.get(turn.id, turn.id).seat, "reads": new_ids(turn.reads)})
        for turn in record.turns
    ]
    return ArmRecord(**record.parts() | {"turns": turns, "returned": record.returned and new_ids(record.returned)})


def not_repeatable(setup: Setup) -> str:
    """Says why a run gets no score, if its functions do not reproduce what they have just played."""
    functions = [None if setup.method.is_shipped else setup.method.function, setup.own_verdict]
    return (
        f"{' or '.join(name_of(each) for each in functions if each)} did something else when a task was played again "
        "on the same replies, so the run has no score. Either it reads state that passes between tasks, such as a list "
        "that it adds to, or it depends on the clock, on timing or on a generator other than panel.random. To learn "
        "from other tasks, use --memory."
    )
