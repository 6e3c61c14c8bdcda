"""Implements `debate table`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from arc import InputError
from arc.outputs import check_output, write_text
from arc.spreadsheets import CSV_ENCODING
from arc.terminal import say
from debate.analysis.at_cost import TaskBudget
from debate.analysis.labels import once_each
from debate.analysis.result import Result
from debate.analysis.runs import Runs
from debate.cli.buying import command_to_buy
from debate.exchange.inputs import inputs_of
from debate.exchange.method_table import MethodTable
from debate.exchange.paper import FORMATS, PaperTable
from debate.exchange.run_table import run_table

BY_SUFFIX = {".tex": "latex", ".csv": "csv"}


def scored(results: Sequence[Result], split: str | None, include_incomplete: bool) -> list[Result]:
    results = [result for result in results if split in (None, result.provenance.split)]
    kept = [result for result in results if result.final and (result.method_is_complete or include_incomplete)]
    if not kept:
        half = f" on the {split} half" if split else ""
        raise InputError(f"there is no complete, scored run{half} for a table; see --include-incomplete")
    if len(kept) < len(results):
        left_out = sorted({result.run for result in results} - {result.run for result in kept})
        say(f"These runs are left out, because they are incomplete or have no score: {', '.join(left_out)}.")
    return kept


def table_of(
    whole: Runs,
    results: Sequence[Result],
    against: str | None,
    columns: str | None,
    at_cost: str | None,
    sizes: str | None,
) -> PaperTable:
    runs = whole.public()
    results = runs.in_one_metric(results)
    metric, asked = runs.metric_of(results), columns.split(",") if columns else []
    if at_cost is not None:
        methods = MethodTable(runs, results, metric, TaskBudget.of(at_cost), sizes)
        table = methods.table(against, asked)
        for samples in dict.fromkeys(methods.lacking):
            say(f"Voting needs more samples of {samples.model} at this spend. Buy them, and list the new run too:")
            say(command_to_buy(whole, samples, methods.budget))
    else:
        table = run_table(runs, results, metric, against, asked)
    for warning in once_each([(result.name or result.run, result.warnings_beyond_caveats) for result in results]):
        say(warning)
    return table


def write_table(runs: Runs, table: PaperTable, form: str | None, to: Path | None) -> None:
    form = form or BY_SUFFIX.get(to.suffix.lower() if to else "", "markdown")
    text = FORMATS[form](table)
    if to is None:
        sys.stdout.buffer.write(text.encode())
        return
    check_output(to, inputs_of(runs._store))
    write_text(to, [text], CSV_ENCODING if form == "csv" else "utf-8")
    say(f"Wrote {to}")
