"""Words and numbers that the figures and the pages of the report share.

A run's numbers are formatted here and not in the browser, which rounds 6.25 to 6.3 where the terminal shows 6.2.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from debate import Result, labels

METHOD = "debate"
"""The name of a run's own arm, whatever its protocol."""


class Finding(NamedTuple):
    """What a run's controls show. `tone` is the style in which the page shows the title."""

    title: str
    tone: str
    meaning: str


FINDINGS = {
    "beats_voting": Finding("It beats voting", "good", "It scored higher than every voting rule at the same cost."),
    "loses_to_voting": Finding("It loses to voting", "bad", "Independent samples at the same cost scored higher."),
    "no_difference": Finding("No difference", "", "The method scored about the same as voting at the same cost."),
    "inconclusive": Finding(
        "Inconclusive", "warn", "These tasks cannot tell whether the method beats voting at the same cost."
    ),
    "uninformative": Finding(
        "This run cannot tell", "warn", "Both sides are at the floor or the ceiling, or one lost most of its turns."
    ),
}


def finding_of(result: Result) -> Finding | None:
    """Returns a run's finding in words, or None if it has none."""
    return FINDINGS[result.finding] if result.finding else None


def signed(share: float) -> str:
    """Shows a difference in points, as in "+1.7" or "-1.7"."""
    return labels.points(share, "+")


def signed_interval(low: float, high: float) -> str:
    return f"{signed(low)} to {signed(high)}"


def whole(number: float | None) -> str:
    return "unknown" if number is None else f"{number:,.0f}"


def spent(tokens: float | None, cost_usd: float | None) -> str:
    """Shows a spend in dollars. That of a model without a price, such as a local one, is shown in tokens."""
    if cost_usd:
        return labels.dollars(cost_usd)
    return f"{whole(tokens)} tokens" if tokens else "unknown"


def sets_of(results: Iterable[Result]) -> str:
    """Names the sets from which these runs took their tasks, as in "fresh/5" or "arc1/evaluation and fresh/2"."""
    return labels.listed(list(dict.fromkeys(map(labels.set_name, results))))


def unnamed(text: str, result: Result) -> str:
    """Returns a text with "this run" for each name of the run or its method, so that restated caveats are equal."""
    own = result.name or result.run
    names = [own + labels.trained_mark(result.trained_on), own, labels.method_name(result.settings["protocol"])]
    either = "|".join(map(re.escape, sorted(["this run", *names], key=len, reverse=True)))
    return re.sub(rf"(?<!\w)({either})(?!\w)", "this run", text)


def said_once(caveats: Iterable[str], result: Result) -> list[str]:
    """Returns a run's caveats, without those that repeat an earlier one under another name for the run."""
    kept: dict[str, str] = {}
    for caveat in filter(None, caveats):
        kept.setdefault(unnamed(caveat, result), caveat)
    return list(kept.values())


def status_of(result: Result) -> str:
    """Says what a run lacks, or returns nothing if it is complete and has a score."""
    if not result.method_is_complete:
        return f"incomplete: {result.tasks_done} of {labels.count(result.tasks, 'task')}"
    if not result.complete:
        return "a control is incomplete"
    return "" if result.headline else "its tasks have no solutions"
