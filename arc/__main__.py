"""Defines `python -m arc`, which draws tasks and scores submissions."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import click

from arc.claims import advice, claim
from arc.difference import Standard, paired
from arc.errors import InputError
from arc.files import file_stem
from arc.fresh.names import CAVEAT, draw_named, levels_of
from arc.outputs import drafts
from arc.selection import choose_in_half, select_tasks
from arc.sources import SET_NAMES
from arc.stats import interval
from arc.submission import SubmissionScores, score_submission, split_for
from arc.task import Split
from arc.terminal import CONTEXT, PATH, exit_status, json_option, printable, say, version_option

DATA_HELP = f"{SET_NAMES}, or a path."
MOST_ON_A_SHEET = 50
split_option = click.option("--split", "half", type=click.Choice(["dev", "test"]), help="Only this half of the tasks.")
n_data_option = click.option("--n-data", type=int, metavar="N", help="The N tasks that a run's --n-data takes.")
tasks_option = click.option(
    "--tasks",
    "ids",
    default="",
    metavar="ID,ID",
    callback=lambda _context, _option, text: [id.strip() for id in text.split(",") if id.strip()],
    help="Only these tasks.",
)


@click.group(context_settings=CONTEXT, no_args_is_help=False)
@version_option
def commands() -> None:
    """Draw ARC tasks and score submissions."""


@commands.command()
@click.option("--to", type=PATH, required=True, metavar="DIR", help="The folder to write.")
@click.option("--data", metavar="SOURCE", help=DATA_HELP)
@split_option
@n_data_option
@tasks_option
@click.option("--sheet", is_flag=True, help="Draw all tasks in one picture, sheet.png.")
def images(to: Path, data: str | None, half: Split | None, n_data: int | None, ids: list[str], sheet: bool) -> None:
    """Draw each task as a PNG."""
    from arc.images import draw_puzzle, draw_sheet

    tasks = select_tasks(data, n_data, ids, half)
    if sheet and len(tasks) > MOST_ON_A_SHEET:
        raise InputError(f"--sheet takes up to {MOST_ON_A_SHEET} tasks; choose them with --n-data or --tasks")
    with drafts() as draft_of:
        if sheet:
            draw_sheet(tasks).save(draft_of(to / "sheet.png"), "PNG")
        else:
            for task in tasks:
                draw_puzzle(task.puzzle, task.solutions).save(draft_of(to / f"{file_stem(task.id)}.png"), "PNG")
    print(printable(f"Drew {len(tasks)} task(s) in {to}"))


@commands.command()
@click.argument("submission", type=PATH)
@click.argument("other", type=PATH, required=False)
@click.option("--data", required=True, metavar="SOURCE", help=DATA_HELP)
@split_option
@n_data_option
@tasks_option
@json_option
def score(
    submission: Path,
    other: Path | None,
    data: str,
    half: Split | None,
    n_data: int | None,
    ids: list[str],
    as_json: bool,
) -> None:
    """Score a submission by ARC Prize's rule, pass@2, or compare two.

    SUBMISSION is a Kaggle file, in JSON or CSV, or an ARC Prize folder. OTHER is a second one, compared task by task.
    """
    if draw_named(data):
        split, tasks, available = None, select_tasks(data, n_data, ids, half), None
    else:
        split, whole = split_for(submission, data)
        tasks = choose_in_half(whole, data, n_data, ids, half)
        available = len(choose_in_half(whole, data, None, (), half))
    scores = score_submission(submission, tasks)
    report, line = describe(submission, scores)
    report["split"] = split
    lines = [f"Scored against the split {split} of {data}.", line] if split else [line]
    if other:
        other_scores = score_submission(other, tasks)
        report["other"], other_line = describe(other, other_scores)
        difference = paired(scores.by_task, other_scores.by_task, Standard(tasks_available=available))
        said = claim(difference, str(submission), str(other), "pass@2")
        sentence = " ".join([said, *advice(difference)])
        sides = {"first": fmean(scores.by_task), "second": fmean(other_scores.by_task)}
        words = {"conclusive": difference.is_conclusive, "claim": said, "sentence": sentence}
        report["comparison"] = asdict(difference.settled()) | sides | words
        lines += [other_line, sentence]
    if levels_of(task.id for task in tasks):
        report["caveats"] = [CAVEAT]
        lines.append(CAVEAT)
    print(json.dumps(report, indent=2) if as_json else printable("\n".join(lines)))


def describe(path: Path, scores: SubmissionScores) -> tuple[dict[str, object], str]:
    """Returns a submission's figures as JSON fields and as a line of text.

    If tasks are missing or unknown, or attempts are malformed, it also prints a warning.
    """
    if scores.missing or scores.foreign or scores.malformed:
        say(
            f"{path}: {scores.missing} task(s) missing and {scores.malformed} attempt(s) that are no grid count as "
            f"failed; {scores.foreign} task(s) outside --data are ignored."
        )
    tasks, mean, solved = len(scores.by_task), fmean(scores.by_task), sum(scores.by_task)
    low, high = interval(scores.by_task)
    line = f"{path}: pass@2 {mean:.2%}, {solved:g} of {tasks} (95% interval {low:.1%} to {high:.1%})"
    return {"pass@2": mean, "tasks": tasks, "solved": solved, "interval": (low, high), "missing": scores.missing}, line


def main() -> int:
    return exit_status(commands)


if __name__ == "__main__":
    sys.exit(main())
