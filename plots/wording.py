"""Words that the figures share."""

import re
from collections.abc import Iterable

from debate import labels
from debate.analysis.result import Result
from debate.display.names import set_name
from debate.display.phrases import listed


def sets_of(results: Iterable[Result]) -> str:
    """Names the sets from which these runs took their tasks, as in "fresh/5" or "arc1/evaluation and fresh/2"."""
    return listed(list(dict.fromkeys(map(set_name, results))))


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
