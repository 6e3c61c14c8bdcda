"""python -m arc: draw tasks and score submissions."""

import argparse
import json
import sys
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

from arc.selection import select_tasks
from arc.sources import BUNDLED
from arc.stats import interval, paired
from arc.submission import score_submission
from arc.task import Task
from arc.terminal import Parser, exit_status, printable, say


def parser() -> Parser:
    top = Parser(prog="python -m arc", description="Draw ARC tasks and score submissions.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    draw = commands.add_parser("images", help="draw each task as a PNG")
    draw.add_argument("--to", type=Path, required=True, metavar="DIR", help="the folder to write")
    draw.set_defaults(command=images)
    mark = commands.add_parser("score", help="give a submission's official score, or compare two")
    mark.add_argument("submission", type=Path, help="a Kaggle file or an ARC Prize folder")
    mark.add_argument("other", type=Path, nargs="?", help="a second submission, compared task by task")
    mark.add_argument("--json", action="store_true", help="print one JSON object")
    mark.set_defaults(command=score)
    for command in (draw, mark):
        command.add_argument("--data", required=command is mark, help=f"{', '.join(BUNDLED)}, or a path")
        command.add_argument("--n-data", type=int, metavar="N", help="the N tasks that a run's --n-data takes")
        command.add_argument("--tasks", default="", metavar="ID,ID", help="only these tasks")
    return top


def chosen_tasks(args: argparse.Namespace) -> list[Task]:
    return select_tasks(args.data, args.n_data, args.tasks.replace(",", " ").split())


def images(args: argparse.Namespace) -> None:
    from arc.images import draw_puzzle

    tasks = chosen_tasks(args)
    args.to.mkdir(parents=True, exist_ok=True)
    for task in tasks:
        draw_puzzle(task.puzzle, task.solutions).save(args.to / f"{quote(task.id, safe=' ')}.png")
    print(printable(f"Drew {len(tasks)} task(s) in {args.to}"))


def score(args: argparse.Namespace) -> None:
    tasks = chosen_tasks(args)
    paths = [path for path in (args.submission, args.other) if path]
    marks = [score_submission(path, tasks) for path in paths]
    reports, lines = [], []
    for path, mark in zip(paths, marks, strict=True):
        if mark.missing or mark.foreign or mark.malformed:
            say(
                f"{path}: {mark.missing} task(s) missing and {mark.malformed} attempt(s) that are no grid count as "
                f"failed; {mark.foreign} task(s) outside --data are ignored."
            )
        mean, solved, (low, high) = fmean(mark.by_task), sum(mark.by_task), interval(mark.by_task)
        reports.append(
            {"pass@2": mean, "tasks": len(tasks), "solved": solved, "interval": (low, high), "missing": mark.missing}
        )
        lines.append(f"{path}: pass@2 {mean:.2%}, {solved:g} of {len(tasks)} (95% interval {low:.1%} to {high:.1%})")
    report: dict[str, object] = dict(reports[0])
    if args.other:
        difference = paired(marks[0].by_task, marks[1].by_task)
        lines.append(difference.sentence(*map(str, paths)))
        report |= {"other": reports[1], "comparison": difference.reported(*map(str, paths))}
    print(json.dumps(report, indent=2) if args.json else printable("\n".join(lines)))


def main() -> int:
    def command() -> int:
        args = parser().parse_args()
        args.command(args)
        return 0

    return exit_status(command)


if __name__ == "__main__":
    sys.exit(main())
