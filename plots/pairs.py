"""The paired comparisons between runs that the report holds. Each is what `python -m debate compare` prints."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from arc import InputError
from debate import Comparison, Result, Runs, labels
from plots.wording import signed, signed_interval, spent

MOST_RUNS = 12
"""The number of pairs grows with the square of the number of runs. Beyond this many runs, only some are tested."""


class Pair(NamedTuple):
    """Two runs and their comparison. If they cannot be compared, `refusal` says why."""

    first: Result
    second: Result
    comparison: Comparison | None
    refusal: str = ""


Pairs = dict[tuple[str, str], Pair]


def compare_runs(runs: Runs, rankings: Sequence[Sequence[Result]]) -> Pairs:
    """Compares every two runs that share a task, or with many runs only the first of each ranking with its others.

    Each ranking holds runs that have scores, the highest first. A pair is tested in one order only.
    """
    everyone = [result for ranking in rankings for result in ranking]
    chosen = list(itertools.combinations(everyone, 2))
    if len(everyone) > MOST_RUNS:
        chosen = [(ranking[0], other) for ranking in rankings for other in ranking[1:]]
    contents = {result.run: {row.content for row in result.table.final()} for result in everyone}
    return {
        (first.run, second.run): compare_pair(runs, first, second)
        for first, second in chosen
        if contents[first.run] & contents[second.run]
    }


def compare_pair(runs: Runs, first: Result, second: Result) -> Pair:
    try:
        return Pair(first, second, runs.compare(first.run, second.run))
    except InputError as error:
        return Pair(first, second, None, str(error))


def pair_view(pair: Pair, remark: str) -> dict[str, Any]:
    """Returns what the page for two runs shows above their tasks. `remark` follows the comparison's sentence."""
    view = {"first": pair.first.run, "second": pair.second.run, "refusal": pair.refusal}
    if not (comparison := pair.comparison):
        return view
    sides = [
        {"score": labels.percent(side.score), "spent": spent(side.tokens, side.cost_usd)}
        for side in (comparison.first, comparison.second)
    ]
    interval = f"{100 * comparison.confidence:.4g}% interval {signed_interval(*comparison.interval)}"
    return view | {
        "sides": sides,
        "difference": signed(comparison.difference),
        "interval": "" if comparison.outcome == "uninformative" else interval,
        "sentence": comparison.sentence,
        "remark": remark,
    }
