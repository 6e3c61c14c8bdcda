"""Chooses and orders runs by the columns of their data frame, for --where and --sort."""

import itertools
from collections.abc import Sequence
from typing import Any

from arc import InputError
from debate.display.phrases import as_text, setting_text
from debate.reading.frames import run_row
from debate.reading.runs import Runs
from debate.reading.worded import WordedResult

# The list shows the headline score, which the data frame calls `expected_score`. Its `score` is the agents' mean.
ALIASES = {"cost": "cost_usd", "id": "run", "score": "expected_score", "mean": "score"}


def chosen(runs: Runs, ids: Sequence[str], where: Sequence[str], sort: str | None = None) -> list[WordedResult]:
    """Returns the runs that meet the conditions, in order. Both name columns of the runs' data frame.

    A search's candidates are left out unless they are asked for, since their scores only decided a race.
    """
    if not (ids or asks_for_candidates(where)):
        ids = without_candidates(runs, list(runs.settings()))
        if not ids:
            return []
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


def asks_for_candidates(where: Sequence[str]) -> bool:
    return any(condition.strip().replace("-", "_").startswith("candidate_in") for condition in where)


def without_candidates(runs: Runs, ids: Sequence[str]) -> list[str]:
    candidates = runs._candidates()
    return [id for id in ids if id not in candidates]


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
