"""Exports a run's good turns as chat examples, in the form that hosted fine-tuning takes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from arc import InputError
from arc.outputs import drafts
from arc.task import digest
from arc.terminal import say
from debate.analysis.transcript import Transcript, all_transcripts
from debate.models.chat import Message
from debate.store.records import Receipt, Turn
from debate.store.run import Run
from debate.store.store import Store

# Hosted services refuse fields that they do not know, so the examples' tasks stand in a file beside them.
TASKS_SUFFIX = ".tasks.json"


def write_chat(store: Store, run: Run, to: Path) -> Path:
    """Writes the examples to a file, and their tasks to a second file beside it."""
    if not any(good_calls(store, run)):
        raise InputError(f"no turn of run {run.id} was right or passed every training pair; there is nothing to write")
    tasks = {}
    with drafts() as draft_of, draft_of(to).open("w", encoding="utf-8") as file:
        for case, call in good_calls(store, run):
            example = example_of(case, call)
            file.write(json.dumps(example) + "\n")
            tasks[opening_key(example["messages"])] = {"task": case.task.id, "puzzle": case.task.family}
        draft_of(to.with_name(to.name + TASKS_SUFFIX)).write_text(json.dumps(tasks, indent=1), encoding="utf-8")
    if run.skipped:
        say(f"{len(run.skipped)} of the run's {len(run.tasks)} tasks were left out because their calls kept failing.")
    return to


def opening_key(messages: list[dict[str, Any]]) -> str:
    """Returns a hash of the opening message, which finds an example's task even after lines were moved or joined."""
    return digest(next((message.get("content") for message in messages if message["role"] == "user"), None))


def good_calls(store: Store, run: Run) -> Iterator[tuple[Transcript, Receipt]]:
    """Yields the call behind each good turn, once.

    The placebo control is left out, because its prompts would carry other tasks into the examples.
    """
    for case in all_transcripts(store, run):
        arms = [arm for arm in case.arms.values() if not any(turn.borrowed_from for turn in arm.planted)]
        turns = [turn for arm in arms for turn in arm.turns if is_good(case, turn)]
        # After a grammar retry or a second stage, the last call is the one that holds the answer.
        calls = {turn.calls[-1].key: turn.calls[-1] for turn in turns}
        yield from ((case, call) for call in calls.values())


def is_good(case: Transcript, turn: Turn) -> bool:
    """Says whether a turn is an example of solving the puzzle.

    A turn in prose has no answer, and a helper that was not shown its examples cannot have found their rule. An answer
    that came from a parser model or from a step of code is in no reply to learn from.
    """
    answer = turn.answer
    if answer is None or turn.sees != "puzzle" or turn.other_puzzle or turn.read_by in (None, "parser", "step"):
        return False
    return answer.grids == case.solutions or (bool(answer.trials) and answer.passed == len(answer.trials))


def example_of(case: Transcript, call: Receipt) -> dict[str, Any]:
    """Returns a call's conversation as an example in which only the last reply has weight."""
    from debate.models.completions import to_wire

    request = case.request(call)
    messages = [to_wire(message.model_copy(update={"echo": ""}), {}) for message in request.messages]
    for message in messages:
        if message["role"] == "assistant":
            message["weight"] = 0  # an earlier reply, which may be wrong
    example = {"messages": [*messages, to_wire(Message(role="assistant", text=case.reply(call).text), {})]}
    if any(message.images for message in request.messages):  # Readers of JSON lines need one type in a column.
        for message in example["messages"]:
            if isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
    if request.functions:
        example["tools"] = [{"type": "function", "function": function} for function in request.functions]
    return example
