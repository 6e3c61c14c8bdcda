"""Draws the main figure: every method's score against its cost, beside a list of the same scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from arc.metrics import metric_named
from arc.task import digest
from arc.terminal import say
from debate import Runs, labels
from debate.analysis.result import Result
from debate.display.conclusions import caveats_of
from debate.display.names import models_of, sizes_in_words
from debate.display.phrases import count, setting_text
from plots.chart import (
    WIDE_INCHES,
    Chart,
    as_percentages,
    canvas,
    draw_baseline,
    fitted,
    score_label,
    width,
)
from plots.series import SIZES, Point, is_in_title, sizes_of
from plots.styles import Look, Styles, enlarged
from plots.wording import said_once, sets_of

# Costs that span more than this factor get a logarithmic axis.
WIDEST_LINEAR = 8
# The axis of scores covers at least this much, so that a trifling difference does not fill the figure.
LEAST_SPAN = 0.2
FRONT = "#dcdfe4"
# In the list, the intervals lie between these shares of its width. Names stand to their left and scores to their right.
INTERVALS = (0.44, 0.86)
ROW_INCHES = 0.135
UNEVEN = (
    "This run took more turns on some tasks than on others, while other runs here took the same number on every task. "
    "That can be a gain in itself. A voting control stops early too, so it is the fairer test."
)
OVERLAP = "All the intervals overlap. Only a paired comparison, task by task, can tell whether two scores differ."


class Dot(NamedTuple):
    """Holds what is drawn of one run or of one of its controls. The cost is for one task."""

    label: str
    look: Look
    cost: float | None
    score: float
    low: float
    high: float
    is_control: bool = False


class Method(NamedTuple):
    """Holds a method's dots in the order of the list, where each run is followed by its controls."""

    name: str
    look: Look
    dots: list[Dot]


def methods_by_cost(
    runs: Runs, points: Sequence[Point], metric: str, sizes: Sequence[str], styles: Styles
) -> Iterator[Chart]:
    """Draws one figure for each set of tasks, because scores on different tasks cannot be ranked together."""
    by_tasks = defaultdict(list)
    for point in points:
        if point.final.tokens:
            by_tasks[point.result.tasks_hash].append(point)
    groups = [group for group in by_tasks.values() if len(group) > 1]
    unknown = [point.result.run for point in points if not point.final.tokens]
    if groups and unknown:
        say(f"Left out of the figure of methods, because their spend is unknown: {', '.join(unknown)}.")
    halves = [group[0].result.provenance.split for group in groups]
    for group, half in zip(groups, halves, strict=True):
        suffix = half if half and halves.count(half) == 1 else group[0].result.tasks_hash[:8]
        yield chart_of("methods" if len(groups) == 1 else f"methods_{suffix}", runs, group, metric, sizes, styles)


def chart_of(
    name: str, runs: Runs, points: Sequence[Point], metric: str, sizes: Sequence[str], styles: Styles
) -> Chart:
    unit = "dollars_per_task" if all(point.final.cost_usd for point in points) else "tokens_per_task"
    by_run = {point.result.run: point for point in points}
    families = runs.methods([point.result for point in points], ",".join(sizes))
    looks = styles.of_lines([result.run for result in family.runs] for family in families)
    is_uneven = len({result.varies_its_turns for family in families for result in family.runs}) > 1
    rows: list[dict[str, Any]] = []
    methods, caveats, names = [], {}, {}
    for family, look in zip(families, looks, strict=True):
        dots = []
        sized = sorted(
            zip(family.runs, sizes_in_words(family.runs, sizes), strict=True),
            key=lambda each: cost_of(each[0], unit) or 0,
        )
        for result, size in sized:
            point, label = by_run[result.run], size_in_words(result, family.runs, sizes)
            own = Dot(label, look, cost_of(result, unit), *point.score(metric))
            controlled = [each.result for each in points if digest(each.facts) == digest(point.facts)]
            controls = controls_of(controlled, metric, unit, styles)
            dots += [own, *controls.values()]
            row: dict[str, Any] = {"method": family.name, "size": without_unreached(size, result)}
            row |= {"run": result.run, "tasks": result.tasks_scored}
            row |= {unit: own.cost, "metric": metric, "score": own.score, "low": own.low, "high": own.high}
            rows.append(row | {"on_front": False} | control_columns(controls, unit))
            found = [*point.caveats, *(text for each in controlled if each.control_curves for text in caveats_of(each))]
            caveats[result.run] = said_once(found + [UNEVEN] * (is_uneven and result.varies_its_turns), result)
            names[result.run] = f"{family.name} ({label})"
        partial = "" if all(result.method_is_complete for result in family.runs) else " (partial)"
        methods.append(Method(family.name + partial, look, dots))

    mark_front(rows, unit)
    front = sorted((row[unit], row["score"]) for row in rows if row["on_front"])
    figure, notes = draw(methods, front, points, metric, unit, styles)
    columns = dict.fromkeys(column for row in rows for column in row)
    return Chart(name, figure, [columns | row for row in rows]).noting(caveats, names, notes)


def cost_of(result: Result, unit: str, control: str | None = None) -> float | None:
    """Returns what a run's method, or one of its controls, spent on one task."""
    final: Any = result.control_curves[control][-1] if control else result.final
    spend: float | None = final.cost_usd if unit == "dollars_per_task" else final.tokens
    return spend / result.tasks_scored if spend else None


def size_in_words(result: Result, family: Sequence[Result], sizes: Sequence[str]) -> str:
    """Describes a run's size, as in "3 agents × 2 rounds". Rounds are left out if the protocol ignores --rounds."""
    settings, real = labels.flat(result.settings), sizes_of(result)
    has_rounds = is_in_title(result, "rounds") or any(sizes_of(each)["rounds"] != real["rounds"] for each in family)
    counted = SIZES if has_rounds or not real["agents"] else ["agents"]
    panel = " × ".join(count(number, name[:-1]) for name in counted if (number := real[name]))
    others = [
        name for name in dict.fromkeys([*sizes, *result.provenance.sizes]) if name in settings and name not in SIZES
    ]
    return ", ".join([panel, *(f"{name.replace('_', ' ')} {setting_text(name, settings[name])}" for name in others)])


def without_unreached(size: str, result: Result) -> str:
    """Drops from a text such as "agents=7, rounds=2" each size that the run did not really have."""
    unreached = {
        f"{name}={result.settings[name]}" for name, real in sizes_of(result).items() if real != result.settings[name]
    }
    return ", ".join(part for part in size.split(", ") if part not in unreached)


def controls_of(twins: Sequence[Result], metric: str, unit: str, styles: Styles) -> dict[str, Dot]:
    """Returns the finished controls by arm, from runs that hold the same debates and differ in their controls."""
    dots = {}
    for result in twins:
        for arm, curve in result.control_curves.items():
            if arm in result.complete_arms and curve and (found := curve[-1].score_of(*metric.split("."))):
                label, look = labels.arm_title(arm, result.settings), styles.of_control(arm)
                dots[arm] = Dot(label, look, cost_of(result, unit, arm), found.score, *found.interval, is_control=True)
    return dots


def control_columns(controls: dict[str, Dot], unit: str) -> dict[str, Any]:
    """Returns the controls' numbers as further columns, so that the CSV file keeps one row for each run."""
    return {
        f"{arm}_{column}": value
        for arm, dot in controls.items()
        for column, value in {unit: dot.cost, "score": dot.score, "low": dot.low, "high": dot.high}.items()
    }


def mark_front(rows: Sequence[dict[str, Any]], unit: str) -> None:
    """Marks the rows of the Pareto front, which no other row beats in cost or score without losing in the other."""
    places = [(round(row[unit], 12), round(row["score"], 12)) for row in rows]
    for row, (cost, score) in zip(rows, places, strict=True):
        row["on_front"] = not any(x <= cost and y >= score and (x, y) != (cost, score) for x, y in places)


def draw(
    methods: Sequence[Method],
    front: list[tuple[float, float]],
    points: Sequence[Point],
    metric: str,
    unit: str,
    styles: Styles,
) -> tuple[Figure, list[str]]:
    """Returns the figure, and the notes that are about all of it."""
    dots = [dot for method in methods for dot in method.dots]
    entries = list_entries(methods)
    heights = [2.3, 0.75 + ROW_INCHES * sum(lines for _, _, lines in entries)]
    figure, [plane, listing] = canvas(title_of(points, len(methods)), panels=2, heights=heights)
    limits = score_limits(dots, metric_named(metric).lowest)
    costs = [dot.cost for dot in dots if dot.cost]
    for method in methods:
        draw_method(plane, method)
    steps = zip(*front, (max(costs), front[-1][1]), strict=True)
    plane.plot(
        *steps, drawstyle="steps-post", color=FRONT, linewidth=3, zorder=1, label="best score at this cost or less"
    )

    notes = [OVERLAP] if len(dots) > 1 and max(dot.low for dot in dots) <= min(dot.high for dot in dots) else []
    copied = points[0].copy_score(metric)
    if limits[0] <= copied <= limits[1]:
        draw_baseline(plane, copied, styles.of_baseline(copied))
    else:
        notes.append(f"Copying the input scores {labels.percent(copied)}.")
    set_cost_axis(plane, costs, f"cost in {unit.replace('_', ' ')}")
    plane.set(ylim=limits, ylabel=f"{score_label(metric)}, 95% interval")
    as_percentages(plane.yaxis)
    plane.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, fontsize=6, handlelength=1.8)
    draw_list(listing, entries, limits, metric)
    return figure, notes


def title_of(points: Sequence[Point], methods: int) -> str:
    tasks = " to ".join(dict.fromkeys(str(end(each.result.tasks_scored for each in points)) for end in (min, max)))
    half = f" of the {split} half" if (split := points[0].result.provenance.split) else ""
    models = {models_of(point.result.settings) for point in points}
    model = f" with {models.pop()}" if len(models) == 1 else ""
    where = f"{tasks} task{'s' * (tasks != '1')}{half} of {sets_of(point.result for point in points)}"
    return f"Score against cost for {count(methods, 'method')}{model}, on {where}"


def score_limits(dots: Sequence[Dot], lowest: float) -> tuple[float, float]:
    """Returns the ends of an axis that holds every interval. It need not start at 0, because there are no bars."""
    low, high = min(dot.low for dot in dots), max(dot.high for dot in dots)
    margin = max(0.06 * (high - low), (LEAST_SPAN - (high - low)) / 2)
    return max(lowest, low - margin), min(1, high + margin)


def draw_method(axes: Axes, method: Method) -> None:
    """Draws a line through a method's runs, and a hollow marker for each control. Intervals are faint."""
    own = [dot for dot in method.dots if not dot.is_control]
    costs: list[Any] = [dot.cost for dot in own]
    axes.plot(costs, [dot.score for dot in own], zorder=4, **enlarged(method.look))
    for dot in method.dots:
        if dot.cost:
            axes.vlines(dot.cost, dot.low, dot.high, color=dot.look["color"], linewidth=0.5, alpha=0.3, zorder=2)
            if dot.is_control:
                axes.plot(dot.cost, dot.score, zorder=3, **enlarged(dot.look))


def set_cost_axis(axes: Axes, costs: Sequence[float], label: str) -> None:
    span = max(costs) / min(costs)
    if span > WIDEST_LINEAR:
        axes.set(xscale="log", xlabel=f"{label} (logarithmic)")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 50 else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set(xlim=(0, 1.05 * max(costs)), xlabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda cost, _: f"{cost:,.10f}".rstrip("0").rstrip(".")))


def list_entries(methods: Sequence[Method]) -> list[tuple[Method | Dot, str, int]]:
    """Returns each heading and row of the list, with its wrapped text and its number of lines."""
    inches = width() / 2 if width() >= WIDE_INCHES else width()
    texts: list[tuple[Method | Dot, str]] = []
    for method in methods:
        texts.append((method, fitted(method.name, width() - 0.8 * inches)))
        texts += [(dot, fitted(dot.label, width() - 0.4 * inches)) for dot in method.dots]
    return [(entry, text, 1 + text.count("\n")) for entry, text in texts]


def draw_list(
    axes: Axes, entries: Sequence[tuple[Method | Dot, str, int]], limits: tuple[float, float], metric: str
) -> None:
    """Lists every run and control under its method, with its interval and its score. The list is also the legend."""
    (low, high), (start, end) = limits, INTERVALS
    scale = (high - low) / (end - start)
    across, depth = axes.get_yaxis_transform(), 0
    for entry, text, lines in entries:
        middle, depth = depth + lines / 2, depth + lines
        if isinstance(entry, Method):
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0}
            axes.text(0, middle, text, va="center", transform=across, weight="bold", bbox=backing)
            continue
        small: dict[str, Any] = {"va": "center", "transform": across, "fontsize": 6.5}
        axes.text(
            0.06 if entry.is_control else 0.02, middle, text, style="italic" if entry.is_control else None, **small
        )
        axes.plot([entry.low, entry.high], [middle] * 2, color=entry.look["color"], linewidth=0.9)
        axes.plot(entry.score, middle, **enlarged(entry.look))
        axes.text(1, middle, labels.percent(entry.score), ha="right", **small)
    ticks = [tick for tick in MaxNLocator(4, steps=[1, 2, 5]).tick_values(low, high) if low - 1e-9 <= tick <= high]
    axes.set(xticks=ticks, yticks=[], xlim=(low - start * scale, high + (1 - end) * scale), ylim=(depth + 0.2, 0))
    as_percentages(axes.xaxis)
    axes.set_xlabel(f"{score_label(metric)}, 95% interval", loc="right")
    axes.grid(axis="x")
    axes.spines["left"].set_visible(False)
    axes.spines["bottom"].set_bounds(low, high)
