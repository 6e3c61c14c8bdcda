"""Implements `debate solve`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from arc import Grid, InputError, Task
from arc.disguise import original_of
from arc.files import expanded
from arc.selection import select_tasks
from arc.terminal import say
from debate.analysis.transcript import Outcome
from debate.calls.blocking import wait_for
from debate.cli.ending import calls_of, command
from debate.cli.flags import given_values
from debate.cli.progress import Bar
from debate.cli.run_command import run_or_plan
from debate.cli.transcript_text import side_by_side
from debate.display.solved import agreement_on, cost_of_answers, list_of_outcomes, not_finished, totals_of
from debate.display.terminal import out, print_json, table_of, wrapped
from debate.exchange.inputs import inputs_named_by
from debate.exchange.submissions import check_place, two_of, write_kaggle
from debate.graph.timeline import Timeline
from debate.reading.solution import solution_of
from debate.running.solving import Solved, for_solving, solve_all
from debate.settings import sweeps
from debate.settings.config import build
from debate.settings.groups import FOR_MEASURING, TaskSettings
from debate.settings.options import Options

MOST_TASKS_DRAWN = 5


def solve_tasks(source: str, flags: dict[str, Any], to: Path | None, dry_run: bool, as_json: bool) -> int:
    """Returns the exit status. Only the flags choose among the tasks, since a config file speaks of other ones."""
    if not source.strip():  # It would stand for the default set.
        raise InputError("an empty text names no tasks")
    choice = build(TaskSettings, {"tasks": flags["tasks"] or (), "n_data": flags["n_data"]})
    tasks = select_tasks(source, choice.n_data, choice.tasks)
    values = {name: value for name, value in given_values(flags).items() if name not in FOR_MEASURING}
    [given] = sweeps.experiments(values, sweep=False, wordings=False)
    experiment, options = for_solving(given, tasks), build(Options, values)
    if to:
        check_place(to, expanded(source), expanded(options.out), inputs_named_by(experiment))
    if dry_run:
        return run_or_plan([experiment], values, dry_run, as_json, several=False)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # Ray prints there when a node is lost
        solved = wait_for(solve_all(experiment, options, Bar()))
    result = solved.result
    if to and result.complete:
        write_kaggle({task.id: submitted(task, solved) for task in tasks}, to)
    if as_json:
        print_json(as_object(solved))
    elif result.complete:
        print_solved(solved, options, to)
    if not result.complete:
        say(f"{not_finished(result)} {f'{to} was not written.' if to else ''} {result.stopped}")
    return 0 if result.complete else 1


def submitted(task: Task, solved: Solved) -> list[list[Grid]]:
    if task.id in solved.result.skipped_tasks:
        return [two_of([]) for _ in task.puzzle.tests]
    return [two_of(outcome.attempts) for outcome in solved.outcomes[task.id]]


def as_object(solved: Solved) -> dict[str, Any]:
    result, outcomes = solved
    fields = {name: getattr(result, name) for name in ("run", "complete", "stopped", "calls", "cost_usd")}
    solutions = {id: asdict(solution_of(tests)) for id, tests in outcomes.items()}
    return fields | {"skipped_tasks": result.skipped_tasks, "solutions": solutions if result.complete else None}


def print_solved(solved: Solved, options: Options, to: Path | None) -> None:
    result, outcomes = solved
    if len(outcomes) <= MOST_TASKS_DRAWN:
        for id, tests in outcomes.items():
            draw_task(id, tests)
    else:
        out(*table_of(list_of_outcomes(outcomes)), "")
        out(
            wrapped(f"Add --tasks ID to draw a task's attempts{'' if to else ', or --to FILE.json to write them all'}.")
        )
    out(wrapped(f"{calls_of([result])}. {cost_of_answers(result)}"))
    out(f"Details: {command('debate show', options, result.run, next(iter(outcomes), 'TASK'))}")
    if to:
        out(f"Wrote {to}")
    out("", wrapped(totals_of(result, outcomes)), style="bold")


def draw_task(id: str, outcomes: Sequence[Outcome]) -> None:
    for index, outcome in enumerate(outcomes):
        out(f"══ {id}" + (f", test {index + 1}" if len(outcomes) > 1 else ""), style="bold")
        given = original_of(outcome.case.task).puzzle.tests[index]
        attempts = [(f"attempt {number}", grid) for number, grid in enumerate(outcome.attempts, 1)]
        side_by_side(("test input", given), *attempts)
        out(*map(wrapped, support_for(outcome)), "")


def support_for(outcome: Outcome) -> list[str]:
    """Returns a sentence on who backs each attempt, and one on how far the agents agreed."""
    if not outcome.attempts:
        return ["There is no answer, because no turn that counted gave a grid."]
    timeline, test = Timeline(outcome.case), outcome.test
    stored = enumerate(timeline.attempts(test), 1)  # Turns hold these grids, which may be disguised.
    backing = [f"Attempt {number}: {timeline.backing(grid, test)}" for number, grid in stored]
    return list(filter(None, [*backing, agreement_on(outcome), timeline.judges_part(test), timeline.tie(test)]))
