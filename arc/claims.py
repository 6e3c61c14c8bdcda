"""Puts the difference between two methods into words."""

import math

from arc.difference import LEVEL, Difference, rounded_up
from arc.metrics import is_of_agents

NOISE_DIGITS = 12
"""A difference that rounds to 0 at this many decimals comes from floating-point arithmetic alone."""


def claim(found: Difference, first: str, second: str, metric: str) -> str:
    """Says what the tasks show, and then gives the figures."""
    tasks = these_tasks(found.tasks)
    if found.is_conclusive:
        shown = f"On {tasks}, {first} scored {found.outcome} than {second}."
    elif found.outcome == "no difference":
        shown = f"On {tasks}, {first} is within {100 * found.margin:g} points of {second}."
    elif found.outcome == "uninformative":
        shown = f"Nothing can be learned from {tasks} about whether {first} beats {second}."
    else:
        shown = f"{tasks.capitalize()} cannot tell whether {first} beats {second}."
    name = metric.rpartition(".")[2]
    if is_of_agents(metric):
        gap = f"Its agents' mean {name} score was {gap_in_words(found.difference)}"
    elif name == "exact":
        gap = f"It solved {gap_in_words(found.difference, ('more', 'fewer', 'just as many'))}"
    else:
        gap = f"Its {name} score was {gap_in_words(found.difference)}"
    return f"{shown} {gap} ({figures(found)})."


def these_tasks(number: int) -> str:
    return "this 1 task" if number == 1 else f"these {number:,} tasks"


def gap_in_words(gap: float, words: tuple[str, str, str] = ("higher", "lower", "the same")) -> str:
    above, below, equal = words
    if round(gap, NOISE_DIGITS) == 0:
        return equal
    return f"{in_points(gap, '+')[1:]} points {above if gap > 0 else below}"


def figures(found: Difference, sign: int = 1) -> str:
    """Gives the interval and the p-value. With the sign -1, the interval is that of the second side's lead."""
    low, high = (in_points(end, "+", found.margin) for end in sorted(sign * end for end in found.interval))
    # A p-value that rounds to the significance level gets another digit.
    digits = 4 if round(found.p_adjusted, 3) in (LEVEL, round(1 - found.confidence, 3)) else 3
    p = "p < 0.001" if found.p_adjusted < 0.001 else f"p = {found.p_adjusted:.{digits}f}"
    if found.corrected_for > 1:
        p += f", corrected for {found.corrected_for} comparisons"
    return f"{100 * found.confidence:.4g}% interval {low} to {high}; {p}"


def advice(found: Difference, can_repeat: bool = True) -> list[str]:
    """Says how many tasks would settle an inconclusive comparison, but never asks for more than the set has."""
    if found.outcome != "inconclusive" or not (found.tasks_needed_range and found.tasks_for_no_difference):
        return []
    available, gap = found.tasks_available or math.inf, f"a difference of {100 * found.margin:g} points"
    more = rounded_up(found.tasks + 1)
    least, most = (max(more, tasks) for tasks in found.tasks_needed_range)
    for_none = max(more, found.tasks_for_no_difference)
    repeats = "--repeats makes each task's score less noisy"
    if most <= available:
        proviso = "" if found.tasks_available else ", if the set has that many"
        find = f"About {f'{least:,} to ' if least < most else ''}{most:,} tasks would detect {gap}{proviso}."
    elif least <= available:
        find = f"Detecting {gap} takes at least {least:,} tasks."
        find += f" If all {available:,} are not enough, {repeats}." * can_repeat
    else:
        find = f"The set has {available:,} task{'s' * (available != 1)}, too few to detect {gap}"
        find += f", but {repeats}." if can_repeat else "."
    if for_none > available:
        return [find]
    return [find, f"If there is no difference, about {for_none:,} tasks would show that."]


def in_points(share: float, sign: str = "", margin: float = 0.0) -> str:
    """Shows a share of 1 in points, as in "10.8". With the sign "+" it is "+10.8".

    A figure that shows its sign gets up to three decimals if one would round it to 0 or to `margin`, as in "-0.04".
    """
    if round(share, NOISE_DIGITS) == 0:
        return f"{0:{sign}.1f}"
    avoided = (0, round(100 * margin, 9)) if sign or share < 0 else ()
    digits = next((digits for digits in (1, 2) if round(100 * abs(share), digits) not in avoided), 3)
    return f"{100 * share:{sign}.{digits}f}"
