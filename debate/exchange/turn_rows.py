"""Exports every turn of a run as one row of JSON lines or CSV."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from arc import Grid
from arc.disguise import Disguised
from arc.outputs import write_text
from arc.spreadsheets import CSV_ENCODING, csv_lines
from arc.views import ORIGINAL
from debate.analysis.summaries import own_result
from debate.analysis.transcript import Transcript, all_transcripts
from debate.exchange.submissions import say_what_is_left_out
from debate.models.chat import Reply
from debate.reading.frames import outcome_of
from debate.reading.unmasking import unmasked
from debate.store.records import ArmRecord, Turn, TurnId
from debate.store.run import Run
from debate.store.store import Store


def rows(store: Store, run: Run) -> Iterator[dict[str, Any]]:
    """Yields a row for each turn of each arm, and for each ruling of a judge.

    - `run`, `task`, `tests`, `seed`, `arm`: The transcript and the arm to which the turn belongs.
    - `protocol`, `parameters`: The run's protocol and its parameters. A list of mixed types is written as JSON text.
    - `round`, `wave`: The turn's round, and its place in the order of events.
    - `agent`, `judge`: The agent's number from 1. It is null for a judge's ruling, and for a planted turn.
    - `model`, `role`, `view`, `helper`, `sees`: Who took the turn, and how they saw the task.
    - `other_puzzle`: A hash of the helper's own puzzle, if it had one.
    - `reads`: The turns that the agent read, each with any `label`. One that no agent took is `planted`. In the
      placebo, `borrowed_from` and `call` say where its text came from.
    - `say`, `show`, `prose`: What the agent was told, which parts of `reads` it saw, and whether prose was asked for.
    - `call`, `prompt`, `reply`, `thinking`: The key of the turn's first call, what was sent and what came back.
    - `steps`, `further_replies`: The code that the agent ran, and the replies of calls that extracted its answer.
    - `returned`, `attempt`: Whether the protocol returned this turn, and 1 or 2 if it ordered the attempts.
    - `ended`, `verdict`: Why the arm ended on this task, and which verdict picks its final answer.
    """
    say_what_is_left_out(run, "their turns are not written")
    given = run.settings.as_dict()["parameters"]
    parameters = {name: value if has_one_type([value]) else json.dumps(value) for name, value in given.items()}
    votes = own_result(store, run).strongest_vote if run.votes else {}
    for stored in all_transcripts(store, run, votes=votes):
        case, judges_view = unmasked(stored), stored.task.view if isinstance(stored.task, Disguised) else ORIGINAL
        for arm, debate in case.arms.items():
            place = {"run": run.id, "task": case.task.id, "tests": case.tests, "seed": case.seed, "arm": arm}
            course: dict[str, Any] = {"ended": debate.ended or None, "verdict": debate.verdict or run.settings.verdict}
            course |= {"protocol": run.settings.protocol, "parameters": parameters}
            for turn in [*debate.planted_answers, *debate.turns]:
                yield place | describe(case, debate, turn, case.solutions) | course
            last_wave = max((turn.wave for turn in debate.turns), default=0)
            for ruling in debate.judgements:
                if ruling.calls:
                    solutions = case.solutions and [case.solutions[ruling.test]]
                    as_turn = ruling.as_turn(debate.last_round).model_copy(update={"view": judges_view})
                    judged = describe(case, debate, as_turn, solutions)
                    judged |= {"tests": [case.tests[ruling.test]], "agent": None, "judge": True, "wave": last_wave + 1}
                    yield place | judged | course


def has_one_type(column: list[Any]) -> bool:
    """Says whether these JSON values, and their parts, fit a column of a typed table such as Arrow's."""
    values = [value for value in column if value is not None]
    kinds = {float if type(value) is int else type(value) for value in values}
    if kinds == {list}:
        return has_one_type([item for value in values for item in value])
    if kinds == {dict}:
        return all(has_one_type([value.get(key) for value in values]) for key in set().union(*values))
    return len(kinds) <= 1


def describe(case: Transcript, debate: ArmRecord, turn: Turn, solutions: list[Grid] | None) -> dict[str, Any]:
    replies = list(map(case.reply, turn.calls)) or [Reply()]
    sent = case.request(turn.receipts[0]).messages if turn.receipts else ()
    returned = debate.returned or []
    return {
        "round": turn.round,
        "agent": turn.seat + 1 if turn.seat >= 0 else None,
        "model": turn.model,
        "call": turn.receipts[0].key if turn.receipts else None,
        "prompt": [{"role": message.role, "content": message.text} for message in sent],
        "reply": replies[0].text,
        "thinking": replies[0].thinking,
        "further_replies": [reply.text for reply in replies[1:]],
        **outcome_of(turn, solutions),
        "reads": [what_was_read(debate, *each) for each in zip_longest(turn.reads, turn.labels)],
        "say": turn.say,
        "role": turn.role,
        "view": None if turn.view == ORIGINAL else turn.view._asdict(),
        "steps": [
            {"reply": case.reply(step.call).text, "cells": [cell.model_dump() for cell in step.cells]}
            for step in turn.steps
        ],
        "wave": turn.wave,
        "helper": turn.helper,
        "sees": turn.sees,
        "other_puzzle": turn.other_puzzle,
        "show": turn.show,
        "prose": turn.is_prose,
        "returned": turn.id in returned,
        "attempt": 1 + returned.index(turn.id) if debate.in_order and turn.id in returned else None,
        "judge": False,
    }


def what_was_read(debate: ArmRecord, id: TurnId, label: str | None) -> dict[str, Any]:
    read = debate.by_id[id]
    known: dict[str, Any] = {"helper": read.helper, "label": label, "borrowed_from": read.borrowed_from}
    if id.seat < 0:
        known["planted"] = True
    if read.borrowed_from and read.calls:
        known["call"] = read.calls[0].key
    place = {"round": id.round, "agent": id.seat + 1 if id.seat >= 0 else None}
    return place | {name: value for name, value in known.items() if value is not None}


def jsonl(store: Store, run: Run, to: Path) -> Path:
    return write_text(to, (json.dumps(row) + "\n" for row in rows(store, run)))


def turns_csv(store: Store, run: Run, to: Path) -> Path:
    return write_text(to, csv_lines(rows(store, run)), CSV_ENCODING)
