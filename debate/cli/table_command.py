"""Implements `debate table`."""

import sys
from collections.abc import Sequence
from math import inf
from pathlib import Path

from arc import InputError
from arc.outputs import check_output, write_text
from arc.spreadsheets import CSV_ENCODING
from arc.terminal import say
from debate.analysis.at_cost import MethodAtCost, MethodsAtCost
from debate.analysis.methods import by_method, checked_sizes
from debate.analysis.voting_at_cost import TaskBudget
from debate.cli.buying import command_to_buy
from debate.display.documents import FORMATS
from debate.display.method_table import advice_on_gaps, against_voting, method_table, why_no_spend
from debate.display.names import families_of
from debate.display.run_table import run_table
from debate.display.sections import Section
from debate.display.wording import once_each
from debate.exchange.inputs import inputs_of
from debate.reading.runs import Runs
from debate.reading.worded import WordedResult

BY_SUFFIX = {".tex": "latex", ".csv": "csv"}


def scored(results: Sequence[WordedResult], split: str | None, include_incomplete: bool) -> list[WordedResult]:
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
    results: Sequence[WordedResult],
    against: str | None,
    columns: str | None,
    at_cost: str | None,
    sizes: str | None,
) -> Section:
    runs = whole.public()
    results = runs.in_one_metric(results)
    asked = columns.split(",") if columns else []
    if at_cost is None:
        table = run_table(results, runs.effects(results, against), asked)
    else:
        free = checked_sizes(sizes, runs.settings().values())
        table = table_at_cost(whole, results, TaskBudget.of(at_cost), free, against, asked)
    for warning in once_each([(result.name or result.run, result.notices_beyond_conclusion) for result in results]):
        say(warning)
    return table


def table_at_cost(
    whole: Runs,
    results: Sequence[WordedResult],
    budget: TaskBudget,
    sizes: list[str],
    against: str | None,
    asked: list[str],
) -> Section:
    runs = whole.public()
    scored = MethodsAtCost(families_of(results, sizes), results, runs.transcripts, budget)
    if not any(method.found.spends for method in scored.methods):
        raise InputError(why_no_spend(results, budget))
    baseline = None if against is None else baseline_named(against, scored.methods, runs, sizes)
    table = method_table(scored, scored.against(baseline) if baseline else against_voting(scored), sizes, asked)
    for advice in advice_on_gaps(scored, sizes):
        say(advice)
    if baseline and not baseline.found.scores:
        say(f"There are no differences, because {baseline.family.name} has no score at this spend.")
    for samples in scored.lacking:
        lack = f"Voting needs more samples of {samples.model} at this spend."
        if line := command_to_buy(whole, samples, budget):
            say(f"{lack} Buy them, and list the new run too:")
            say(line)
        else:
            say(lack)
    return table


def baseline_named(against: str, methods: Sequence[MethodAtCost], runs: Runs, sizes: Sequence[str]) -> MethodAtCost:
    """Returns the method of a protocol, or of a run. Of several with that protocol, it is the strongest."""
    named = [each for each in methods if each.family.runs[0].method == against]
    named = named or [each for each in methods if len(by_method([*each.family.runs, runs[against]], sizes)) == 1]
    if not named:
        raise InputError(f"--against {against}: that run's method is not in this table")
    return max(named, key=lambda each: each.found.score if each.found.scores else -inf)


def write_table(runs: Runs, table: Section, form: str | None, to: Path | None) -> None:
    form = form or BY_SUFFIX.get(to.suffix.lower() if to else "", "markdown")
    text = FORMATS[form](table)
    if to is None:
        sys.stdout.buffer.write(text.encode())
        return
    check_output(to, inputs_of(runs._store))
    write_text(to, [text], CSV_ENCODING if form == "csv" else "utf-8")
    say(f"Wrote {to}")
