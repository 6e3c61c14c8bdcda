"""Exports a run in the original study's format."""

import json
import re
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from arc import InputError
from arc.files import read_json
from arc.grid import to_text
from arc.outputs import write_text
from arc.scores import overlap
from arc.terminal import say
from arc.views import ORIGINAL
from debate.analysis.transcript import Transcript, all_transcripts
from debate.answers.extraction import read_answer
from debate.display.names import models_of
from debate.exchange.study_format import FILENAME, FOLDER, entry_key
from debate.exchange.submissions import say_what_is_left_out
from debate.models.chat import Message, Reply
from debate.reading.unmasking import unmasked
from debate.settings.experiment import Settings, standard_verdict
from debate.store.records import PLANTED, Agreement, ArmRecord, Turn
from debate.store.run import Run
from debate.store.store import Store
from sandbox import Limits

SEVERAL_GRIDS = "a planted answer with several grids"


def export(store: Store, run: Run, to: Path) -> Path:
    body, lost = {}, what_is_lost(run)
    for case in map(unmasked, all_transcripts(store, run)):
        if case.seed == run.settings.seed and case.debate.complete:
            body[entry_key(case.task.id, case.tests[0])] = entry(case)
            has_grids = any(map(is_a_grid, case.debate.planted_answers))
            if has_grids and len(case.tests) > 1 and SEVERAL_GRIDS not in lost:
                lost.append(SEVERAL_GRIDS)
    if not body:
        raise InputError(f"run {run.id} has no finished debate to write")
    file = file_for(run, to)
    if file != to and file.exists() and read_json(file) != body:  # the name tells only some of the settings
        raise InputError(f"{file} holds other debates; name another folder")
    write_text(file, [json.dumps(body)])
    say_what_is_left_out(run, "they are not written")
    if lost:
        say(f"The study format cannot hold {' or '.join(lost)}, so an import may not give this run's figures.")
    return file


def file_for(run: Run, to: Path) -> Path:
    if to.suffix == ".json":
        return to
    if FOLDER.fullmatch(to.name):
        return to / FILENAME
    settings = run.settings
    model = re.sub(r"[^\w.+-]", "", models_of(settings.as_dict()))
    mode = "_direct" if settings.has_grid_seat else ""
    return to / f"ARC_gen_agents{settings.agents}_rounds{settings.rounds}_{model}{mode}" / FILENAME


def what_is_lost(run: Run) -> list[str]:
    """Names whatever a run's scores rest on that the format has no place for."""
    settings = run.settings
    is_mixed = settings.has_grid_seat and not settings.direct
    limits, usual = (settings.cpu_seconds, settings.memory_mb), Limits()
    losses = {
        f"the verdict {settings.verdict}": settings.verdict != standard_verdict(settings.direct),
        "the programs of a mixed panel": is_mixed,
        "a verdict among the last answers alone": run.pool != "all",
        "other limits on programs": not settings.direct and limits != (usual.cpu_seconds, usual.memory_mb),
        "the controls": settings.controls,
        "the disguise": settings.disguise is not None,
        "the probe": settings.plant_wrong_peer,
    }
    return [name for name, is_lost in losses.items() if is_lost]


def is_a_grid(turn: Turn) -> bool:
    return bool(turn.answer and not turn.answer.program)


def is_written_as_a_grid(turn: Turn, settings: Settings) -> bool:
    """Says whether a turn's answer is exported as a grid. In a mixed panel, programs stand as their grids."""
    return settings.has_grid_seat or settings.for_model(turn.model).direct or is_a_grid(turn)


def with_planted_answers_seated(debate: ArmRecord) -> ArmRecord:
    """Returns the record with a helper for each planted turn that was returned, since the format has only replies."""
    free_seat = 1 + max((turn.seat for turn in debate.turns), default=-1)
    seated = {
        turn.id: turn.model_copy(update={"seat": seat, "helper": PLANTED})
        for seat, turn in enumerate(debate.planted_answers, free_seat)
    }
    returned = debate.returned and [seated[id].id if id in seated else id for id in debate.returned]
    silence = Turn(round=1, seat=0, model=PLANTED, helper=PLANTED, is_prose=True)  # a debate needs a reply
    return ArmRecord(**debate.parts() | {"turns": [*debate.turns, *seated.values()] or [silence], "returned": returned})


def entry(case: Transcript) -> dict[str, Any]:
    """Returns one debate as an entry of the study's file."""
    debate, settings = with_planted_answers_seated(case.debate), case.run.settings
    solutions = list(enumerate(case.solutions or []))
    scores = [overlap(turn.grid(test), solution) for turn in case.final_turns() for test, solution in solutions]
    chats: list[list[dict[str, Any]]] = [[] for _ in range(1 + max(turn.seat for turn in debate.turns))]
    in_table = is_table(case) and settings.disguise is None  # a table cannot say that a prompt shows other grids
    for turn in debate.turns:
        sent = case.request(turn.receipts[0]).messages if turn.receipts else [Message(role="user", text="")]
        new_messages = sent[-1:] if chats[turn.seat] else sent
        chats[turn.seat] += [{"role": message.role, "content": message.text} for message in new_messages]
        chats[turn.seat].append(
            reply_line(case, turn) | (peers_of(turn, settings.agents) if in_table else place_of(turn, settings))
        )

    # The verdict counts passing programs first under a quorum, also where the protocol does not stop by one.
    agreement = debate.agreement
    if settings.quorum > 1 and not (agreement and agreement.programs > 1):
        agreement = Agreement(programs=settings.quorum)
    ours: dict[str, Any] = {
        "returned": None if debate.returned is None else list(map(list, debate.returned)),
        "in_order": debate.in_order or None,
        "ended": debate.ended or None,
        "agreement": agreement and agreement.model_dump(),
        "seed": case.seed or None,
        "direct": None if in_table and settings.direct == settings.has_grid_seat else settings.has_grid_seat,
    }
    theirs = {"score": fmean(scores) if scores else None, "gen": chats}
    return theirs | {name: value for name, value in ours.items() if value is not None}


def peers_of(turn: Turn, agents: int) -> dict[str, Any]:
    """Returns the field `peers` for a turn that did not read all other agents, as the format otherwise assumes."""
    return {"peers": [id.seat for id in turn.reads]} if turn.round > 1 and len(turn.reads) < agents - 1 else {}


def place_of(turn: Turn, settings: Settings) -> dict[str, Any]:
    """Returns the fields that describe a turn in a debate that is not a table. Planted turns are left out."""
    unusual = {
        "wave": turn.wave != turn.round and turn.wave,
        "helper": turn.helper,
        "sees": turn.sees != "puzzle" and turn.sees,
        "other_puzzle": turn.other_puzzle,
        "direct": not settings.has_grid_seat and is_written_as_a_grid(turn, settings),
        "show": turn.show != "usual" and turn.show,
        "prose": turn.is_prose,
        "labels": [label for label, id in zip(turn.labels, turn.reads, strict=False) if id.seat >= 0],
        "say": turn.say,
        "viewed": turn.view != ORIGINAL,
    }
    place = {"round": turn.round, "reads": [list(id) for id in turn.reads if id.seat >= 0]}
    return place | {name: value for name, value in unusual.items() if value}


def is_table(case: Transcript) -> bool:
    """Says whether all agents, and nobody else, answered together in each round and read only the round before."""
    debate, agents = case.debate, case.run.settings.agents
    is_full = [turn.id for turn in debate.turns] == list(product(range(1, debate.last_round + 1), range(agents)))
    is_plain = all(
        turn.wave == turn.round and not (turn.helper or turn.is_prose or turn.labels) for turn in debate.turns
    )
    reads = [(id, turn) for turn in debate.turns for id in turn.reads]
    return (
        is_full
        and is_plain
        and not debate.planted_answers
        and all(id.round == turn.round - 1 and id.seat >= 0 for id, turn in reads)
    )


def reply_line(case: Transcript, turn: Turn) -> dict[str, Any]:
    """Returns a turn's reply as a message of the study's format.

    An import reads every reply as free text. If that would not give the turn's own answer, the answer is appended. If
    it would find one where the turn had none, the reply is marked as empty or refused.
    """
    reply = case.reply(turn.calls[0]) if turn.calls else Reply()
    line: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if turn.ending != "stop":
        line["ending"] = turn.ending
    if turn.steps:
        line["steps"] = [[cell.model_dump() for cell in step.cells] for step in turn.steps]
    if turn.is_prose:
        return line
    direct = is_written_as_a_grid(turn, case.run.settings)
    given = None
    if turn.answer and turn.read_by:
        given = turn.grid() if direct else turn.answer.program
    as_text = read_answer(reply, direct=direct)
    if given and (as_text is None or as_text.value != given):
        written = f"```python\n{given}\n```" if isinstance(given, str) else f"<answer>\n{to_text(given)}\n</answer>"
        line["content"] = f"{closed(reply.text)}\n\n{written}"
        if not read_answer(Reply(text=line["content"], ending=turn.ending), direct=direct):
            line.pop("ending", None)  # a further call got the answer that the reply itself did not finish
    elif as_text and not given:
        line["ending"] = "refused" if turn.ending == "refused" else "empty"
    return line


def closed(text: str) -> str:
    """Returns the text with any open code fence and thinking block closed, so that what is appended can be read."""
    if text.count("```") % 2:
        text += "\n```"
    if text.count("<think>") > text.count("</think>"):
        text += "</think>"
    return text
