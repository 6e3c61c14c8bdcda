"""Reads the memory of --memory from the stored run that it names."""

from collections.abc import Sequence
from pathlib import Path

from arc import InputError, Puzzle, Task
from arc.disguise import original_of
from arc.views import ORIGINAL
from debate.agents.peer_view import seen_in, with_stored_text
from debate.agents.remembered import Memory, Remembered
from debate.prompts.prompts import Prompts
from debate.prompts.templating import Templates
from debate.store.records import Case, Receipt, Turn
from debate.store.run import MemorySource, Run
from debate.store.store import Store
from debate.verdicts.voting_rules import Spend


def read_memory(given: str | None, folder: Path) -> tuple[Memory, MemorySource | None]:
    """Returns what a run's method solved, and what that cost. The training pairs alone say what counts as solved."""
    if given is None:
        return Memory(), None
    entries: list[Remembered] = []
    originals: list[Puzzle] = []
    calls: list[Receipt] = []
    with Store(folder) as store:
        run = store.run(given)
        check_source(run, store)
        prompts = Prompts(run.settings, Templates())
        for task in store.tasks(run):
            cases = store.cases(run, task.id)
            calls += [call for case in cases for call in case.debate.calls]
            if passing := passing_turns(cases):
                entries.append(entry_of(task, passing[0], store, prompts))
                originals.append(original_of(task).puzzle)
    if not entries:
        raise InputError(f"--memory {given}: that run has no program that passed every training pair of its task")
    spend = Spend.of(calls)
    return Memory(entries, originals), MemorySource(run=run.id, cost_usd=spend.cost_usd, tokens=round(spend.tokens))


def check_source(run: Run, store: Store) -> None:
    if not store.is_finished(run):
        raise InputError(f"--memory: run {run.id} is incomplete, and a memory must not change; finish that run first")
    if run.memory:
        raise InputError(
            f"--memory: run {run.id} had a memory itself, through which a task could meet its own earlier answer"
        )


def passing_turns(cases: Sequence[Case]) -> list[Turn]:
    """Returns the method's turns whose programs pass, with those that it returned first."""
    returned = [turn for case in cases for turn in case.debate.returned_turns or []]
    turns = [*returned, *(turn for case in cases for turn in case.debate.turns)]
    return [turn for turn in turns if turn.is_scored and turn.read_by and turn.answer and turn.answer.passes_all]


def entry_of(task: Task, turn: Turn, store: Store, prompts: Prompts) -> Remembered:
    assert turn.answer and turn.answer.program
    text = seen_in(ORIGINAL, with_stored_text(turn, store, prompts), prompts).text
    return Remembered(task.puzzle, turn.answer.program, text)
