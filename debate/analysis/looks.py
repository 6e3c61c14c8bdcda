"""Plans the looks (interim analyses) of --sequential. Any other run has one look, at its end."""

import math
from dataclasses import replace

from arc.difference import LEVEL, Standard
from debate.settings.fields import Frozen
from debate.store.run import Run

SHARES = (0.25, 0.5, 0.75, 1)
# Two-sided. Together they give a false finding a chance of at most 0.05.
LEVELS = (0.0031, 0.0105, 0.0213, 0.0365)
# One-sided, for "no difference". Early looks can seldom say that, which leaves more of the 0.05 for the last.
MARGIN_TAILS = (0.0031, 0.0105, 0.0213, 0.045)


class Look(Frozen):
    number: int
    tasks: int
    level: float
    margin_tail: float


def looks_of(run: Run) -> list[Look]:
    """Returns the interim analyses. If two have the same number of tasks, the later one is kept."""
    if not run.settings.sequential:
        return [Look(number=1, tasks=len(run.tasks), level=LEVEL, margin_tail=LEVEL / 2)]
    looks = [
        Look(number=number, tasks=math.ceil(share * len(run.tasks)), level=level, margin_tail=tail)
        for number, (share, level, tail) in enumerate(zip(SHARES, LEVELS, MARGIN_TAILS, strict=True), 1)
    ]
    return list({look.tasks: look for look in looks}.values())


def final_look(run: Run) -> Look:
    return next(look for look in looks_of(run) if look.tasks == (run.settled_after or len(run.tasks)))


def standard_of(run: Run, margin: float | None = None) -> Standard:
    """Returns the significance levels for a run's comparisons, given its last look and a margin in points."""
    look = final_look(run)
    return Standard(look.level, (margin or run.margin) / 100, look.margin_tail, tasks_available=run.tasks_available)


def standard_among(runs: int, look: Look | None, margin: float, tasks_available: int | None) -> Standard:
    """Returns the levels for one of several runs that are shown together. Each gets an equal share of the level."""
    standard = Standard(margin=margin, further_comparisons=runs - 1, tasks_available=tasks_available)
    if look is None:
        return standard
    # The levels of the looks add up to more than LEVEL. That is sound at their own size, but not at a fraction of it.
    scale = LEVEL / sum(LEVELS)
    return replace(standard, level=scale * look.level, margin_tail=scale * look.margin_tail)
