"""Defines the commands that work on a store and call no model. Each imports what it needs only when it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import debate
from arc.metrics import CHOICES
from arc.selection import DEFAULT_SOURCE
from arc.terminal import PATH, json_option, out_option, price_option, verdict_option, where_option
from debate.cli.flags import complete_run, run_argument

EXPORTS = ["kaggle", "arcprize", "study", "jsonl", "csv", "chat", "bundle"]
RESCORING = ("out", "metric", "price", "verdict")
incomplete_option = click.option(
    "--include-incomplete", is_flag=True, help="Also use incomplete runs, as far as they got."
)
metric_option = click.option(
    "--metric", type=click.Choice(CHOICES), help="Score by this metric; agents.* is the agents' mean."
)
sort_option = click.option("--sort", metavar="COLUMN", help="Sort by this column; -score puts the highest first.")


def rescoring_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return metric_option(price_option(verdict_option(out_option(command))))


def opened(flags: dict[str, Any]) -> "debate.Runs":
    return debate.load(**{name: flags[name] for name in RESCORING})


@click.command()
@where_option
@sort_option
@rescoring_options
@json_option
def runs(where: tuple[str, ...], sort: str | None, as_json: bool, **flags: Any) -> None:
    """List the stored runs, and what has been paid."""
    from debate.cli.runs_command import list_runs

    list_runs(opened(flags), where, sort, as_json)


@click.command()
@run_argument
@click.argument("task", required=False)
@click.option("--prompts", is_flag=True, help="Also print exactly what was sent.")
@click.option("--source", is_flag=True, help="Print the source code of the run's protocol and verdict.")
@rescoring_options
@json_option
def show(run: str, task: str | None, prompts: bool, source: bool, as_json: bool, **flags: Any) -> None:
    """Print everything about a run, or one task's transcript.

    RUN is a run's name, its id, or the first characters of its id. The id of a search shows its race.
    """
    from debate.cli.show import show_run, show_task

    if source and (task or as_json or prompts):
        raise click.UsageError("--source takes a run alone, without a task, --prompts or --json")

    if task and as_json:
        raise click.UsageError("--json is for a whole run; `export --format jsonl` gives the turns")
    if source:
        from debate.cli.exchange_commands import show_source

        show_source(flags["out"], run)
    elif task:
        show_task(opened(flags), run, task, prompts)
    else:
        show_run(opened(flags), run, as_json)


@click.command()
@run_argument
@click.argument("others", nargs=-1, required=True, shell_complete=complete_run)
@click.option(
    "--margin",
    type=float,
    metavar="POINTS",
    help="A smaller difference than this counts as none. Default: the runs' own margin.",
)
@incomplete_option
@rescoring_options
@json_option
def compare(
    run: str, others: tuple[str, ...], margin: float | None, include_incomplete: bool, as_json: bool, **flags: Any
) -> None:
    """Test one run against others, task by task.

    The test is in the runs' metric, or in exact if theirs differ, unless --metric names another.
    """
    from debate.cli.show import compare_runs

    compare_runs(opened(flags), run, list(others), as_json, margin=margin, include_incomplete=include_incomplete)


@click.command()
@click.argument("ids", nargs=-1, metavar="[RUN]…", shell_complete=complete_run)
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "latex", "csv"]),
    help="The default follows the suffix of --to, or is markdown.",
)
@click.option("--to", type=PATH, metavar="FILE", help="Write to this file instead of standard output.")
@click.option("--against", metavar="RUN", help="The baseline for differences: a run, or with --at-cost a protocol.")
@click.option("--at-cost", metavar="SPEND", help="Score each method at this spend per task: 0.10, or 20000tokens.")
@click.option(
    "--size",
    metavar="NAME,NAME",
    help="With --at-cost, what makes a method larger, beside the sizes that it declares. Default: agents,rounds.",
)
@click.option("--columns", metavar="NAME,NAME", help="Show these columns or settings, as in name,agents,score,cost.")
@click.option("--split", type=click.Choice(["dev", "test"]), help="Keep only the runs on this half of the tasks.")
@where_option
@sort_option
@incomplete_option
@rescoring_options
def table(ids: tuple[str, ...], form: str | None, to: Path | None, against: str | None, **flags: Any) -> None:
    """Write a table of runs, or of methods at one cost."""
    from debate.cli.table_command import scored, table_of, write_table
    from debate.reading.choosing import chosen

    if flags["size"] and flags["at_cost"] is None:
        raise click.UsageError("--size is for --at-cost")
    with opened(flags) as whole:
        listed = chosen(whole.public(), ids, flags["where"], flags["sort"])
        results = scored(listed, flags["split"], flags["include_incomplete"])
        made = table_of(whole, results, against, flags["columns"], flags["at_cost"], flags["size"])
        write_table(whole, made, form, to)


@click.command()
@click.argument("ids", nargs=-1, metavar="[RUN]…", shell_complete=complete_run)
@click.option("--format", "form", required=True, type=click.Choice(EXPORTS), help="What to write.")
@click.option("--to", required=True, type=PATH, help="The file to write, or for arcprize and study the folder.")
@incomplete_option
@out_option
def export(ids: tuple[str, ...], form: str, to: Path, include_incomplete: bool, out: Path) -> None:
    """Export a submission, turns, training examples or a bundle.

    A bundle can hold several runs. If none is named, it holds all of them.
    """
    from debate.cli.exchange_commands import export_bundle, export_run

    if form == "bundle":
        export_bundle(out, ids, to)
    elif len(ids) == 1:
        export_run(out, ids[0], form, to, include_incomplete)
    else:
        raise click.UsageError(f"--format {form} takes one RUN; only a bundle holds several")


@click.command("import")
@click.argument("path", type=PATH)
@click.option(
    "--data", default=DEFAULT_SOURCE, metavar="SOURCE", show_default=True, help="Where to find the study's tasks."
)
@click.option("--unconfined", is_flag=True, help="Run the study's programs even if this system cannot confine them.")
@out_option
@json_option
def import_study(path: Path, data: str, unconfined: bool, out: Path, as_json: bool) -> None:
    """Import the original study's folders, or a bundle, as runs.

    PATH is one of the study's folders, a folder that holds several, or a bundle.
    """
    from debate.cli.exchange_commands import import_runs

    import_runs(out, path, data, as_json, unconfined)


@click.command()
@click.argument("sources", nargs=-1, required=True, type=PATH, metavar="STORE…")
@out_option
def merge(sources: tuple[Path, ...], out: Path) -> None:
    """Copy other stores' or bundles' runs into this store."""
    from debate.cli import housekeeping

    housekeeping.merge(out, sources)


@click.command()
@run_argument
@click.argument("name")
@out_option
def rename(run: str, name: str, out: Path) -> None:
    """Name a run. An empty NAME removes its name."""
    from debate.cli import housekeeping

    housekeeping.rename(out, run, name)


@click.command("rm")
@click.argument("ids", nargs=-1, required=True, metavar="RUN…", shell_complete=complete_run)
@click.option("--replies", is_flag=True, help="Also remove the paid replies that no other run uses.")
@out_option
def remove(ids: tuple[str, ...], replies: bool, out: Path) -> None:
    """Remove runs. Their paid replies are kept unless you add --replies."""
    from debate.cli import housekeeping

    housekeeping.remove(out, ids, replies)


ALL = (runs, show, compare, table, export, import_study, merge, rename, remove)
