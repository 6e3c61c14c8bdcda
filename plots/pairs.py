"""The paired tests between runs that the report holds. Each is what `python -m debate compare` prints."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from arc import InputError
from debate.analysis.conclusion import between_runs
from debate.analysis.result import Result
from debate.display.documents import as_data
from debate.display.list_sections import pair_of_runs

MOST_RUNS = 12
"""The number of pairs grows with the square of the number of runs. Beyond this many runs, only some are tested."""
OF_A_PAIR = "This test looks at these two runs alone. The overview allows for all pairs of runs, so it is stricter."


def pair_views(
    rankings: Sequence[Sequence[Result]], metric_of: Callable[[Sequence[Result]], str]
) -> list[dict[str, Any]]:
    """Tests every two runs that share a task, or with many runs only the first of each ranking with its others.

    Each ranking holds runs that have scores, the highest first. A pair is tested in one order only.
    """
    everyone = [result for ranking in rankings for result in ranking]
    chosen = list(itertools.combinations(everyone, 2))
    if len(everyone) > MOST_RUNS:
        chosen = [(ranking[0], other) for ranking in rankings for other in ranking[1:]]
    contents = {result.run: {row.content for row in result.table.final()} for result in everyone}
    pairs = [(first, second) for first, second in chosen if contents[first.run] & contents[second.run]]
    return [pair_view(pair, metric_of(pair), OF_A_PAIR * (len(pairs) > 1)) for pair in pairs]


def pair_view(pair: tuple[Result, Result], metric: str, remark: str) -> dict[str, Any]:
    view = {"first": pair[0].run, "second": pair[1].run}
    try:
        [comparison] = between_runs([pair], metric)
    except InputError as error:
        return view | {"refusal": f"The difference is not tested, because {error}."}
    return view | {"test": as_data(pair_of_runs(comparison, pair)), "remark": remark}
