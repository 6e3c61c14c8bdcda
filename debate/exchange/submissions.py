"""Exports a run's verdicts in the formats of Kaggle and ARC Prize. Of several repeats, only the first is written."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from arc import Grid, InputError, Task
from arc.files import file_stem
from arc.outputs import check_output, drafts, write_text
from arc.sources import solves
from arc.terminal import say
from debate.analysis.transcript import Transcript, outcomes_of
from debate.display.phrases import count
from debate.store.run import Run
from debate.store.store import Store

UNANSWERED = "they are written without an answer, and count as wrong"
# Kaggle needs a valid grid. A plainer one, such as [[0]], solves some tasks and would raise the run's score.
NO_ANSWER = [[0, 9, 1, 8, 2, 7, 3, 6, 4, 5]]


def say_what_is_left_out(run: Run, consequence: str) -> None:
    if run.skipped:
        tasks = f"{len(run.skipped)} of the run's {len(run.tasks)} tasks"
        say(f"{tasks} were left out because their calls kept failing, so {consequence}.")


def tasks_to_submit(store: Store, run: Run) -> Iterator[Task]:
    """Returns the run's tasks, including skipped ones, since a scorer needs an entry to count each as not solved."""
    return (store.task(run, id) for id in list(run.tasks)[: run.settled_after])


def verdicts(store: Store, run: Run, task: Task) -> Iterator[tuple[Transcript | None, list[Grid]]]:
    """Yields the debate and two attempts for each test input."""
    for outcome in outcomes_of(store, run, task):
        yield (outcome.case, two_of(outcome.attempts)) if outcome else (None, two_of([]))


def two_of(attempts: list[Grid]) -> list[Grid]:
    """Repeats a single attempt. A missing answer is [], which equals no solution."""
    return [attempts[0], attempts[-1]] if attempts else [[], []]


def kaggle(store: Store, run: Run, to: Path) -> Path:
    attempts = {task.id: [grids for _, grids in verdicts(store, run, task)] for task in tasks_to_submit(store, run)}
    say_what_is_left_out(run, UNANSWERED)
    return write_kaggle(attempts, to)


def write_kaggle(attempts: dict[str, list[list[Grid]]], to: Path) -> Path:
    """`attempts` has the two attempts for each test input of each task."""
    body = {
        id: [{"attempt_1": first or NO_ANSWER, "attempt_2": second or NO_ANSWER} for first, second in tests]
        for id, tests in attempts.items()
    }
    write_text(to, [json.dumps(body)])
    say_how_many_lack_an_answer(attempts, f"the grid {NO_ANSWER}")
    return to


def check_place(to: Path, source: Path, out: Path, inputs: Iterable[Path]) -> None:
    """Raises InputError unless a Kaggle file for the tasks in `source` can be written when the run has ended."""
    check_output(to, [source, out, *inputs])
    place = to.resolve()
    if to.suffix.lower() == ".csv":
        raise InputError(f"--to {to}: a submission is JSON, so its name cannot end in .csv")
    if place.is_relative_to(source.resolve()) or solves(place, source.resolve()):
        raise InputError(f"--to {to}: a file there would be read as a part of {source}; choose another place")
    if out.resolve().is_relative_to(place):
        raise InputError(f"--to {to}: the store needs that name for a folder; choose another")
    folder = next(parent for parent in place.parents if parent.exists())
    is_device = to.exists() and not to.is_file()
    if not (is_device or (folder.is_dir() and os.access(folder, os.W_OK))):
        raise InputError(f"--to {to}: {folder} is not a folder in which you can write")


def arcprize(store: Store, run: Run, to: Path) -> Path:
    if {file.stem for file in to.glob("*.json")} - {file_stem(id) for id in [*run.taken, *run.skipped]}:
        raise InputError(f"{to} holds files of other tasks, which would be scored with this run's; name another folder")
    attempts = {}
    with drafts() as draft_of:
        for task in tasks_to_submit(store, run):
            tests = list(verdicts(store, run, task))
            attempts[task.id] = [grids for _, grids in tests]
            entries = [arcprize_entry(run, index, case, grids) for index, (case, grids) in enumerate(tests)]
            draft_of(to / f"{file_stem(task.id)}.json").write_text(json.dumps(entries), encoding="utf-8")
    say_what_is_left_out(run, UNANSWERED)
    say_how_many_lack_an_answer(attempts, "an empty list")
    return to


def arcprize_entry(run: Run, index: int, case: Transcript | None, grids: list[Grid]) -> dict[str, Any]:
    # ARC Prize's scorer adds up the attempts' costs, so a debate's whole cost goes on its first attempt.
    paid = [case if case and case.tests[0] == index else None, None]
    first, second = (
        {"answer": grid, "metadata": metadata(run, index, grid, by, is_left_out=case is None)}
        for grid, by in zip(grids, paid, strict=True)
    )
    return {"attempt_1": first, "attempt_2": second}


def say_how_many_lack_an_answer(attempts: dict[str, list[list[Grid]]], stand_in: str) -> None:
    """`attempts` has the two attempts for each test input of each task."""
    firsts = [first for tests in attempts.values() for first, _ in tests]
    if missing := firsts.count([]):
        tasks = sum(any(not first for first, _ in tests) for tests in attempts.values())
        say(
            f"The run has no answer for {missing} of {count(len(firsts), 'test input')}, in {count(tasks, 'task')}. "
            f"Both attempts there are {stand_in}."
        )


def metadata(run: Run, index: int, grid: Grid, paid_by: Transcript | None, is_left_out: bool) -> dict[str, Any]:
    """Returns ARC Prize's metadata for one attempt, with the tokens and cost of the debate `paid_by`, if any."""
    usages = [call.usage for call in paid_by.debate.calls] if paid_by else []

    def total(name: str) -> Any:
        return sum(getattr(usage, name, None) or 0 for usage in usages)

    details = {"reasoning_tokens": total("reasoning"), "accepted_prediction_tokens": 0, "rejected_prediction_tokens": 0}
    return {
        "model": " + ".join(run.settings.model),
        "provider": "arc-debate",
        "start_timestamp": run.created,
        "end_timestamp": run.created,
        "choices": [{"index": 0, "message": {"role": "assistant", "content": json.dumps(grid)}}],
        "kwargs": run.settings.as_dict()
        | {"run": run.id, "cost_known": not is_left_out and all(u and u.cost_usd is not None for u in usages)}
        | {"left_out": is_left_out},
        "usage": {
            "prompt_tokens": total("prompt"),
            "completion_tokens": total("completion"),
            "total_tokens": total("prompt") + total("completion"),
            "completion_tokens_details": details,
        },
        "cost": {
            "prompt_cost": total("prompt_usd"),
            "completion_cost": total("cost_usd") - total("prompt_usd"),
            "total_cost": total("cost_usd"),
        },
        "pair_index": index,
    }
