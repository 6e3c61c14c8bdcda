"""Implements `debate runs`, which lists, filters and sorts the runs and says what they have cost."""

import itertools
from collections.abc import Sequence
from typing import Any

from arc import InputError
from arc.fresh.names import CAVEAT
from debate.display.list_sections import list_of_runs
from debate.display.names import full_titles
from debate.display.phrases import as_text, count, dollars, setting_text
from debate.display.terminal import out, print_json, table_of, wrapped
from debate.reading.frames import run_row
from debate.reading.runs import Runs
from debate.reading.worded import WordedResult
from debate.store.ledger import Ledger

# The list shows the headline score, which the data frame calls `expected_score`. Its `score` is the agents' mean.
ALIASES = {"cost": "cost_usd", "id": "run", "score": "expected_score", "mean": "score"}


def list_runs(runs: Runs, where: Sequence[str], sort: str | None, as_json: bool) -> None:
    with runs:
        results, running, paid = chosen(runs, (), where, sort), runs.running(), runs.paid()
        attempts, booked = Ledger(runs._store).unconfirmed()
    if as_json:
        more = [{"running": each.run in running, "paid_usd": paid.get(each.run, 0.0)} for each in results]
        print_json([result.model_dump() | fields for result, fields in zip(results, more, strict=True)])
        return
    if results:
        out(*table_of(list_of_runs(results, full_titles(results), running)), "")
    said = [] if results else ["There is no such run." if where else "There are no runs yet."]
    if any(len(result.arms) > 1 for result in results):
        said.append("A run's cost and turns are those of its method, without the controls.")
    share = f", {dollars(sum(paid.get(each.run, 0.0) for each in results))} of it by these runs" if where else ""
    said.append(f"Paid in all: {dollars(sum(paid.values()))}{share}. A call that several runs share counts once.")
    if any(note.kind in ("replayed", "partly_replayed") for result in results for note in result.notes):
        said.append("Replayed attempts are not in that sum, because others paid for them.")
    if any(result.cost_usd is None for result in results):
        said.append("Calls of unknown price are not in that sum.")
    out(wrapped(" ".join(said)))
    if attempts:
        out(
            wrapped(
                f"{dollars(booked)} of that is the most that {count(attempts, 'attempt')} can cost. "
                "Their real cost is not known, because they wait in a batch, broke off or reported no usage."
            )
        )
    if fresh := [result.name or result.run for result in results if result.by_family]:
        out(wrapped(CAVEAT if len(fresh) == len(results) else f"{', '.join(fresh)}: {CAVEAT}"))


def chosen(runs: Runs, ids: Sequence[str], where: Sequence[str], sort: str | None) -> list[WordedResult]:
    """Returns the runs that meet the conditions, in order. Both name columns of the runs' data frame."""
    results, running = runs.results(ids or None), runs.running()
    rows = {result.run: run_row(result) | {"running": result.run in running} for result in results}
    # A parameter of one protocol is a column for all runs, and empty for those of other protocols.
    columns = dict.fromkeys(name for row in rows.values() for name in row)
    rows = {run: columns | row for run, row in rows.items()}
    for condition in where:
        name, equals, wanted = condition.partition("=")
        if not equals:
            raise InputError("--where takes COLUMN=VALUE, as in agents=3 or model=gpt")
        results = [result for result in results if matches(name, value_in(rows[result.run], name), wanted)]
    if sort:
        values = {result.run: value_in(rows[result.run], sort.removeprefix("-")) for result in results}
        known = [result for result in results if values[result.run] is not None]
        known.sort(key=lambda result: values[result.run], reverse=sort.startswith("-"))
        results = known + [result for result in results if values[result.run] is None]
    return results


def value_in(row: dict[str, Any], given: str) -> Any:
    name = given.strip().replace("-", "_")
    name = ALIASES.get(name, name)
    if name not in row:
        others = ["name", *itertools.dropwhile("complete".__ne__, row)]
        raise InputError(
            f"there is no column {given}; there are the settings, the protocols' parameters, and {', '.join(others)}"
        )
    return row[name]


def matches(name: str, value: Any, wanted: str) -> bool:
    """Says whether a value is one of the comma-separated `wanted`. A name or a model need only contain one."""
    text = as_text(value).lower()
    alternatives = [each.strip().lower() for each in wanted.split(",")]
    if name.strip() in ("name", "model"):
        return value is not None and any(each in text for each in alternatives if each)
    return not {text, text.removesuffix(".0"), setting_text(name.strip(), value).lower()}.isdisjoint(alternatives)
