"""Finds a protocol's outline, which is the turns that it takes on the first case when every reply is invented.

Playing it refuses bad settings before any call, and shows which settings the protocol does not seem to read. Real
replies may lead a protocol elsewhere, so replay.py checks that afterwards.
"""

import traceback
from contextlib import suppress
from dataclasses import replace
from typing import Any

from arc import InputError, Puzzle
from arc.grid import to_grid
from debate.calls.call import Call, Payer
from debate.calls.interruption import Interrupted
from debate.models.chat import Reply, Usage
from debate.protocols.arm import EndlessProtocol, play
from debate.protocols.control import Slot
from debate.protocols.panel import Panel
from debate.running.invention import INVENTED_TOKENS, Inventor
from debate.running.replay import not_repeatable, planted_answers_of
from debate.running.setup import Setup
from debate.settings.experiment import Experiment
from debate.settings.extensions import is_users_file
from debate.store.records import ArmRecord, Turn
from debate.store.store import Store
from debate.verdicts.rulings import with_rulings

# These settings have an effect only through what a protocol does with its panel.
MAY_BE_UNREAD = ("agents", "rounds", "stop_early", "quorum", "judge_model", "topology", "share", "history", "feedback")
# A protocol that goes beyond these, and beyond its settings' size, is taken not to end on invented replies.
MOST_TURNS, MOST_ROUNDS = 1000, 50


class InventedReplies:
    """Takes the caller's place, and ignores the store, so that an outline is the same before and after a run."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.inventor = setup, Inventor()
        self.first_prompt = ""

    async def get(self, call: Call, payer: Payer) -> Reply:
        self.first_prompt = self.first_prompt or call.request.messages[0].text
        if call.round > max(MOST_ROUNDS, 2 * self.setup.settings.rounds):
            raise EndlessProtocol
        reply = self.inventor.reply(call, self.setup.prompts.for_model(call.model.name))
        return reply.model_copy(update={"usage": Usage(completion=INVENTED_TOKENS, cost_usd=0)})


async def find_outline(setup: Setup, store: Store) -> None:
    """Gives a setup its outline, and notes in its spec the settings that have no effect on it.

    Raises InputError if the protocol refuses its settings, or asks for other turns when it is played again.
    """
    replies = InventedReplies(setup)
    try:
        records = await play_first_case(setup, store, replies)
    except InputError as error:
        # It may wait for agreement, or expect something of a reply, which only real ones give.
        failed_on_a_reply = error.__cause__ and replies.first_prompt and may_come_from_a_reply(error.__cause__)
        if not (isinstance(error, EndlessProtocol) or failed_on_a_reply):
            raise
        return
    finally:
        setup.first_prompt = replies.first_prompt
    if not setup.method.is_shipped and not await has_outline(records, setup, store):
        raise InputError(not_repeatable(setup))
    setup.outline = records[0]
    rendered = set(setup.templates.rendered)
    as_if: dict[str, Any] = {}
    for name, usual in usual_values(setup, records[0]).items():
        if await has_outline(records, setup.under(setup.settings.model_copy(update=as_if | {name: usual})), store):
            as_if[name] = usual
    setup.templates.rendered &= rendered
    setup.asked = setup.asked.with_spec(as_if=as_if)


def may_come_from_a_reply(error: BaseException) -> bool:
    """Says whether real replies might spare a protocol this error.

    They cannot supply a missing name, or mend a misuse of the panel or its puzzle. A grid may be read from a reply.
    """
    if type(error) is NameError or isinstance(error, ImportError | Interrupted):
        return False
    if isinstance(error, AttributeError) and isinstance(error.obj, Panel | Puzzle):
        return False
    called = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not called or called[-1] is to_grid.__code__:
        return True
    # Python refuses wrong arguments in the caller's own frame, and begins its message with the function's name.
    names = [str(error)] if is_users_file(called[-1].co_filename) else [code.co_qualname for code in called]
    return not any(name.startswith((f"{Panel.__name__}.", f"{Puzzle.__name__}.")) for name in names)


def usual_values(setup: Setup, outline: ArmRecord) -> dict[str, Any]:
    """Returns a value to try in place of each setting: its default, and for the agents as many as took a turn."""
    usual = {name: Experiment.model_fields[name].default for name in MAY_BE_UNREAD}
    usual["agents"] = 1 + max((turn.seat for turn in outline.turns if not turn.helper), default=0)
    if outline.agreement or usual["agents"] > setup.settings.agents:  # `panel.agree` counts by the panel's size
        del usual["agents"]
    if setup.settings.has_judge:
        del usual["judge_model"]
    return {name: value for name, value in usual.items() if value != getattr(setup.settings, name)}


async def play_first_case(setup: Setup, store: Store, replies: InventedReplies) -> list[ArmRecord]:
    """Returns the record of the method, and those of the probes, which may use agents that the method does not."""
    key = next(setup.keys(setup.tasks))
    runner = setup.runner(key, store, replies, Payer("", key.task.id), replies.inventor)
    probes = [arm for each in setup.controls() if not each.IS_SCORED for arm in each.arms(Slot(key.task.id, 0))]
    limit = setup.roster.options.max_turns or max(MOST_TURNS, setup.arm.turn_limit or 0)
    method = await with_rulings(await play(replace(setup.arm, turn_limit=limit), runner), runner, None, setup.run.pool)
    return [method, *[await play(arm, runner) for arm in probes]]


async def has_outline(records: list[ArmRecord], setup: Setup, store: Store) -> bool:
    with suppress(InputError):
        played = await play_first_case(setup, store, InventedReplies(setup))
        return list(map(course_of, played)) == list(map(course_of, records))
    return False


def course_of(record: ArmRecord | None) -> object:
    """Returns what two plays share if they are the same: the calls, the returned turns and the way of ending."""

    def calls_of(turns: list[Turn]) -> list[list[str]]:
        return sorted([call.key for call in turn.receipts] for turn in turns)

    if record is None:
        return None
    returned = record.returned_turns or []
    answer = calls_of(returned), planted_answers_of(record), record.in_order and calls_of(returned[:1])
    return calls_of(record.turns), answer, record.ended, record.agreement
