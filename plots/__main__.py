"""Runs `python -m plots`, which draws a store's runs or writes its report."""

import gc
import math
import sys
import webbrowser
from itertools import chain
from pathlib import Path
from typing import Any

import click

import debate
from arc import InputError
from arc.files import expanded
from arc.metrics import CHOICES, METRICS
from arc.terminal import (
    CONTEXT,
    PATH,
    exit_status,
    out_option,
    price_option,
    printable,
    say,
    verdict_option,
    version_option,
    where_option,
)


@click.command(context_settings=CONTEXT)
@click.argument("report", required=False, type=click.Choice(["report"]), metavar="[report]")
@out_option
@click.option("--to", type=PATH, metavar="DIR", help="Where to write plots/ or report.html. Default: --out.")
@click.option("--agents", type=int, metavar="N", help="The agents at which rounds are compared. Default: 2, if run.")
@click.option("--rounds", type=int, metavar="N", help="The rounds at which agents are compared. Default: 2, if run.")
@click.option("--direct/--no-direct", default=None, help="Only runs that answer with grids, or only the others.")
@click.option("--model", "models", multiple=True, help="Only runs with a model whose name contains this; repeatable.")
@click.option("--run", "ids", multiple=True, metavar="RUN", help="Only this run; repeatable.")
@click.option("--split", type=click.Choice(["dev", "test"]), help="Only runs on this half of the tasks.")
@where_option
@click.option("--size", metavar="NAME,NAME", help="What a method's runs may differ in. Default: agents,rounds.")
@click.option(
    "--x", "axis", metavar="SETTING", help="Draw the score against this setting or parameter alone, such as layers."
)
@click.option("--lines", metavar="SETTING", help="With --x, a line for each value of this setting.")
@click.option(
    "--metric",
    type=click.Choice([*CHOICES, *(f"verdict.{name}" for name in METRICS)]),
    metavar="METRIC",
    help=f"{', '.join(METRICS)} scores the final answers; agents.soft and the like score the agents' "
    "own. Default: the runs' headline score.",
)
@price_option
@verdict_option
@click.option("--against", metavar="RUN", help="Take differences from this run, not from each run's own control.")
@click.option(
    "--width",
    type=click.FloatRange(2.5, 20),
    default=3.25,
    metavar="INCHES",
    show_default=True,
    help="The figures' width.",
)
@click.option("--soft-eval", is_flag=True, help="The same as --metric soft.")
@click.option("--include-incomplete", is_flag=True, help="Also draw incomplete runs, marked as partial.")
@click.option("--open", "opens", is_flag=True, help="With report, open it in the browser.")
@version_option
def draw(report: str | None, out: Path, to: Path | None, ids: tuple[str, ...], **flags: Any) -> None:
    """Draw the stored runs as PDF, SVG and PNG with captions and CSV, or with `report` as one HTML file."""
    from debate.reading.choosing import asks_for_candidates, chosen, without_candidates
    from plots import chart, selection
    from plots.overview import Choices
    from plots.race import race
    from plots.report import write_report

    if flags["opens"] and not report:
        raise click.UsageError("--open is for the report")
    chart.set_width(chart.COLUMN_INCHES if math.isnan(flags["width"]) else flags["width"])
    metric = flags["metric"] or ("soft" if flags["soft_eval"] else None)
    with debate.load(out, metric=metric, price=flags["price"], verdict=flags["verdict"]).public() as runs:
        wanted = ids or [id for id, settings in runs.settings().items() if passes_filters(settings, flags)]
        if not (ids or asks_for_candidates(flags["where"])):  # A race has a figure of its own.
            wanted = without_candidates(runs, wanted) or wanted
        results = chosen(runs, wanted, flags["where"]) if wanted else []
        results = [result for result in results if passes_filters(result.settings, flags)]
        results = [result for result in results if flags["split"] in (None, result.provenance.split)]
        results = list({result.run: result for result in results}.values())
        drawn = {result.run for result in selection.drawable(results, flags["include_incomplete"])}
        if left_out := [result.run for result in results if result.run not in drawn]:
            hint = "" if flags["include_incomplete"] else " (see --include-incomplete)"
            say(f"Left out of the figures, as incomplete or unscored: {', '.join(left_out)}{hint}.")
        if not (results if report else drawn):
            raise InputError(f"{out} holds no run to draw that passes these filters")

        together = runs.in_one_metric(results)
        results = together if flags["against"] else results
        has_axis = flags["axis"] or flags["lines"]
        effects = runs.effects(together, flags["against"]) if report or not has_axis else {}
        searches = selection.searches_of(runs, results)
        races = [] if has_axis else filter(None, map(race, searches))
        charts = chain(races, selection.all_charts(runs, results, together, effects, flags | {"ids": ids}))

        folder = expanded(to) if to else runs.folder.parent if runs.folder.is_file() else runs.folder
        if report:
            choices = Choices(flags["size"], flags["against"])
            written = write_report(runs, results, effects, choices, charts, folder, searches)
            print(printable(str(written)))
            if flags["opens"] and not webbrowser.open(written.resolve().as_uri()):
                say("No browser was found here; copy that file to a machine that has one.")
        else:
            saved = 0
            for each in charts:
                print(printable(str(each.save(folder / "plots"))))
                saved += 1
            if not saved:
                say("There is too little here to draw a figure. `python -m debate table` gives the scores.")


def passes_filters(settings: dict[str, Any], flags: dict[str, Any]) -> bool:
    """Says whether a run passes --model and --direct."""
    has_model = any(part.lower() in model.lower() for part in flags["models"] for model in settings["model"])
    return (has_model or not flags["models"]) and flags["direct"] in (None, settings["direct"])


def main() -> int:
    gc.set_threshold(50_000, 1_000)  # reading a run makes millions of small lists, and few cycles
    return exit_status(draw)


if __name__ == "__main__":
    sys.exit(main())
