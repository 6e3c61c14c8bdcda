"""Draws the figures of a sweep: the score against one setting, and heat maps over two."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import debate
from arc.metrics import score_name
from arc.terminal import printable
from debate import labels
from debate.analysis.variants import WORDINGS
from debate.display.names import models_of
from debate.display.phrases import count
from plots.chart import (
    LETTERS_PER_INCH,
    Chart,
    add_legend,
    as_percentages,
    canvas,
    draw_baseline,
    draw_line,
    fitted,
    score_label,
    set_score_axis,
    width,
)
from plots.series import Point, caveats_of, families, family_names
from plots.styles import GREY, Styles
from plots.wording import sets_of


def numbers(point: Point, metric: str) -> dict[str, Any]:
    """Returns a run's columns of the CSV file."""
    score, low, high = point.score(metric)
    return {
        "run": point.result.run,
        "complete": point.result.method_is_complete,
        "tasks": point.result.tasks_scored,
        "metric": metric,
        "score": score,
        "low": low,
        "high": high,
        "copy_input": point.copy_score(metric),
        "unreadable": point.result.unreadable,
        "turns": point.result.turns["total"],
    }


def with_caveats(chart: Chart, points: Sequence[Point]) -> Chart:
    names = labels.names([point.result for point in points])
    return chart.noting(caveats_of(points), {point.result.run: name for point, name in zip(points, names, strict=True)})


def on_sets(points: Sequence[Point]) -> str:
    return f"on {sets_of(point.result for point in points)}"


def against(points: Sequence[Point], axis: str, metric: str, styles: Styles, note: str = "", name: str = "") -> Chart:
    """Draws the score against one setting, with a line for each group of runs that differ only in that setting."""
    lines = families(points, [axis])
    points = [point for line in lines for point in line]
    values = list({labels.as_text(point.place_on(axis)): point.place_on(axis) for point in points}.values())
    numeric = all(type(value) in (int, float) for value in values)
    values = sorted(values) if numeric else values
    places = values if numeric else list(range(len(values)))
    step = min(np.diff(places), default=1)
    figure, [axes] = canvas(f"Score against {axis.replace('_', ' ')} {on_sets(points)}{note}")
    baselines = dict.fromkeys((point.result.tasks_scored, point.copy_score(metric)) for point in points)
    looks = styles.of_lines([point.result.run for point in line] for line in lines)
    rows = []
    for index, (line, label) in enumerate(zip(lines, family_names(lines, [axis]), strict=True)):
        tasks = count(line[0].result.tasks_scored, "task")
        if len(baselines) > 1 and tasks not in label.split(", "):
            label += f" ({tasks})"
        line.sort(key=lambda point: values.index(point.place_on(axis)))
        # Lines are moved apart a little, so that their intervals do not hide each other.
        nudge = step * min(0.04, 0.4 / len(lines)) * (index - (len(lines) - 1) / 2)
        xs = [places[values.index(point.place_on(axis))] + nudge for point in line]
        draw_line(axes, looks[index], label, xs, [point.score(metric) for point in line])
        rows += [{"line": label, axis: labels.as_text(point.place_on(axis))} | numbers(point, metric) for point in line]
    draw_baselines(axes, points, metric, styles)
    short = [models_of({"model": value}) for value in values if axis == "model"]
    ticks = short if len(set(short)) == len(values) else list(map(labels.as_text, values))
    room = max(4, int(LETTERS_PER_INCH * (width() - 0.6) / len(ticks)) - 1)
    if len(ticks) > 3 and max(map(len, ticks)) > room:
        slanted = [textwrap.fill(printable(tick), 30) for tick in ticks]
        axes.set_xticks(places, slanted, rotation=40, ha="right", rotation_mode="anchor")
        figure.set_figheight(figure.get_figheight() + 0.6)
    else:
        axes.set_xticks(places, [textwrap.fill(printable(tick), room) for tick in ticks])
    axes.set(xlabel=axis.replace("_", " "), xlim=(places[0] - step / 3, places[-1] + step / 3))
    set_score_axis(axes, metric)
    add_legend(figure, axes)
    return with_caveats(Chart(name or f"score_by_{axis}", figure, rows), points)


def draw_baselines(axes: Axes, points: Sequence[Point], metric: str, styles: Styles) -> None:
    """Draws the score of copying the input on each set of tasks. Sets on which it is the same share a line."""
    by_score = defaultdict(list)
    for point in points:
        by_score[point.copy_score(metric)].append(point)
    sets = {(point.result.tasks_scored, point.facts["tasks"]) for point in points}
    sizes_differ = len({size for size, _ in sets}) == len(sets)
    for score, sharing in by_score.items():
        names = dict.fromkeys(tasks_in_words(point, by_size=sizes_differ) for point in sharing)
        draw_baseline(axes, score, styles.of_baseline(score), f" ({'; '.join(names)})" if len(by_score) > 1 else "")


def tasks_in_words(point: Point, by_size: bool) -> str:
    """Names a run's tasks by their number, or where that is not enough, by their half or their hash as well."""
    size, half = count(point.result.tasks_scored, "task"), point.result.provenance.split
    return size if by_size else f"{size} of the {half} half" if half else f"{size}, {point.facts['tasks']}"


def subtitle(point: Point, metric: str) -> str:
    copied = labels.percent(point.copy_score(metric))
    return fitted(f"{score_label(metric)}; copying the input: {copied}", less_inches=0.9)


def colour_scale(points: Sequence[Point], metric: str) -> tuple[float, float]:
    """Returns the ends of the scale that all heat maps share.

    It includes 0 and 10%, so that noise between nearly equal scores does not look like a pattern.
    """
    scores = [point.score(metric)[0] for point in points]
    return min(0, *scores), max(0.1, *scores)


def heat_maps(points: Sequence[Point], metric: str) -> Iterator[Chart]:
    """Draws a heat map of agents against rounds for each group of runs that varies both."""
    scale = colour_scale(points, metric)
    groups = families(points, ["agents", "rounds"])
    for group, label in zip(groups, family_names(groups, ["agents", "rounds"]), strict=True):
        cells = {(point.place_on("agents"), point.place_on("rounds")): point for point in group}
        agents, rounds = (sorted(set(side)) for side in zip(*cells, strict=True))
        if len(agents) > 1 and len(rounds) > 1:
            title = f"Agents × rounds {on_sets(group)}: {label}"
            figure, [axes] = canvas(title, heights=[max(2.2, 0.9 + 0.35 * len(agents))])
            draw_cells(
                axes, [[cells.get((row, column)) for column in rounds] for row in agents], metric, scale, intervals=True
            )
            axes.set(
                xlabel="rounds (cells also give the 95% interval)",
                ylabel="agents",
                title=subtitle(group[0], metric),
            )
            axes.set_xticks(range(len(rounds)), rounds)
            axes.set_yticks(range(len(agents)), agents)
            rows = [{"agents": a, "rounds": r} | numbers(point, metric) for (a, r), point in sorted(cells.items())]
            yield with_caveats(Chart(f"agents_by_rounds_{group[0].result.run}", figure, rows), group)


def wording_tables(points: Sequence[Point], metric: str) -> Iterator[Chart]:
    """Draws a heat map of answer formats against wordings for each group of runs that varies the wording."""
    scale = colour_scale(points, metric)
    axes_names = ["answer_format", *WORDINGS]
    groups = families(points, axes_names)
    for group, label in zip(groups, family_names(groups, axes_names), strict=True):
        cells = {
            (point.facts["answer_format"], tuple(point.facts[name] for name in WORDINGS)): point for point in group
        }
        formats, wordings = list(dict.fromkeys(form for form, _ in cells)), sorted({wording for _, wording in cells})
        if len(wordings) < 2:
            continue
        table = [[cells.get((form, wording)) for wording in wordings] for form in formats]
        title = f"Answer format × wording {on_sets(group)}: {label}"
        figure, [axes] = canvas(title, heights=[1.4 + 0.28 * len(wordings)])
        draw_cells(axes, list(zip(*table, strict=True)), metric, scale, intervals=False)
        rows, names = [], []
        for form, row in zip(formats, table, strict=True):
            results = [point.result for point in row if point]
            spread: dict[str, Any] = {"mean": None, "standard_deviation": None, "standard_error": None}
            if len(results) > 1:
                spread = debate.spread(results, score_name(metric)).model_dump(include=set(spread))
                names.append(
                    f"{form}\n{labels.percent(spread['mean'])}\n±{labels.points(spread['standard_deviation'])}"
                )
            else:
                spread["mean"] = Point(results[0]).score(metric)[0]
                names.append(form)
            rows += [
                {name: point.facts[name] for name in axes_names} | numbers(point, metric) | spread
                for point in row
                if point
            ]
        axes.set_yticks(range(len(wordings)), [f"{task}, {form}" for task, form in wordings])
        axes.set_xticks(range(len(formats)), names, fontsize=6)
        axes.invert_yaxis()
        axes.set(
            xlabel="format, with mean ± standard deviation\n(cells also count the unreadable turns)",
            ylabel="task wording,\nformat wording",
            title=subtitle(group[0], metric),
        )
        yield with_caveats(Chart(f"format_by_wording_{group[0].result.run}", figure, rows), group)


def draw_cells(
    axes: Axes, table: Sequence[Sequence[Point | None]], metric: str, scale: tuple[float, float], intervals: bool
) -> None:
    """Draws a heat map with its colour bar. Under its score, a cell gives its interval or its unreadable turns."""
    scores = np.array([[point.score(metric)[0] if point else np.nan for point in row] for row in table])
    low, high = scale
    image = axes.imshow(scores, cmap="Blues", vmin=low, vmax=high, origin="lower", aspect="auto")
    bar = axes.figure.colorbar(image, ax=axes, aspect=20, pad=0.02)
    bar.ax.tick_params(labelsize=6, length=2)
    as_percentages(bar.ax.yaxis)
    axes.grid(False)
    for y, row in enumerate(table):
        for x, point in enumerate(row):
            text, colour = "not run", GREY
            if point:
                score, below, above = point.score(metric)
                detail = (
                    f"{100 * below:z.0f} to {100 * above:z.0f}"
                    if intervals
                    else f"{point.result.unreadable}/{point.result.turns['total']}"
                )
                text = f"{labels.percent(score)}\n{detail}"
                colour = "white" if score - low > 0.6 * (high - low) else "black"
            axes.text(x, y, text, color=colour, ha="center", va="center", fontsize=6)
