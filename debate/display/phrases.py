"""Shows numbers, values and lists as text. Every output takes them from here, so that all round alike."""

from collections.abc import Sequence

from arc.claims import in_points
from debate.analysis.score_table import Spender

NONE = "–"
OFF_IF_UNSET = ("disguise", "memory", "parser_model", "split")


def as_text(value: object) -> str:
    """Shows a setting's value."""
    if value is None:
        return "default"
    if isinstance(value, list):
        return " + ".join(map(str, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else str(value)


def setting_text(name: str, value: object) -> str:
    """Shows the value of the setting `name`. One that is switched off unless it is given shows as "none"."""
    return "none" if value is None and name in OFF_IF_UNSET else as_text(value)


def count(number: int, noun: str) -> str:
    """Counts a noun, as in "1 round" and "2 rounds"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(parts: Sequence[str]) -> str:
    """Joins words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def points(share: float, sign: str = "") -> str:
    """Shows a share of 1 in points with one decimal, as in "10.8". With the sign "+" it is "+10.8".

    A figure never loses its sign, and gets more decimals where it needs them for that, as in "-0.04".
    """
    return in_points(share, sign)


def percent(score: float | None) -> str:
    """Shows a score as in "10.8%", or a dash if there is none."""
    return NONE if score is None else f"{points(score)}%"


def percent_interval(interval: tuple[float, float] | None) -> str:
    """Shows a score's interval as in "5.2 to 21.2", or a dash if there is none."""
    return NONE if interval is None else f"{points(interval[0])} to {points(interval[1])}"


def percent_with_interval(scored: tuple[float, tuple[float, float]] | None) -> str:
    """Shows a score such as `Result.headline` as in "10.8% (5.2 to 21.2)", or a dash if there is none."""
    return NONE if scored is None else f"{percent(scored[0])} ({percent_interval(scored[1])})"


def dollars(cost: float | None) -> str:
    """Shows a cost in dollars, with four decimals if it is under a dollar."""
    if cost is None:
        return "price unknown"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def signed(share: float) -> str:
    return points(share, "+")


def difference_text(difference: float, interval: tuple[float, float]) -> str:
    """Shows a difference in points, as in "-1.7 (-9.5 to +5.2)"."""
    return f"{signed(difference)} ({signed(interval[0])} to {signed(interval[1])})"


def levels_text(confidences: Sequence[float]) -> str:
    """Shows the confidence of some intervals, as in "95%" or "97.5% to 99.17%"."""
    return " to ".join(dict.fromkeys(f"{100 * end(confidences):.4g}%" for end in (min, max)))


def spent_text(spent: Spender) -> str | None:
    """Shows a spend in dollars. That of a model without a price, such as a local one, is shown in tokens."""
    if spent.cost_usd:
        return dollars(spent.cost_usd)
    return f"{spent.tokens:,.0f} tokens" if spent.tokens else None


def per_task_text(amount: float, unit: str) -> str:
    """Shows one task's spend. Dollars get three significant figures, so that it is not rounded to nothing."""
    if unit == "tokens":
        return f"{amount:,.0f}"
    exponent = int(f"{amount:.2e}".partition("e")[2])
    return f"${amount:,.{max(2, 2 - exponent)}f}"


def with_unit(amount: float, unit: str) -> str:
    return per_task_text(amount, unit) + (" tokens" if unit == "tokens" else "")


def some_of(names: Sequence[str], most: int = 3) -> str:
    """Joins names that may hold commas, as in "a; b; and c". Of a long list it gives the first few."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} others"]
    if len(names) > 1 and any("," in name for name in names):
        return f"{'; '.join(names[:-1])}; and {names[-1]}"
    return listed(names)
