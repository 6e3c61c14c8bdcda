"""Draws the figures of a sweep: the score against one setting, and heat maps over two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from debate.analysis.methods import WORDINGS, spread
from debate.analysis.result import Result
from debate.display.names import models_of, tasks_text
from debate.display.phrases import as_text, count, percent, points
from plots.caption import INTERVALS, score_record, section_of
from plots.chart import (
    Canvas,
    Chart,
    Record,
    as_percentages,
    draw_baseline,
    draw_line,
    inches_of,
    score_label,
    set_score_axis,
)
from plots.series import Line, line_labels, lines_along, place_on
from plots.styles import GREY, Styles, baseline_look

Cells = dict[tuple[int, int], tuple[Record, str]]
"""By row and column, a run's record and the text that stands under its score."""


def record_of(result: Result) -> Record:
    return {
        "run": result.run,
        "complete": result.method_is_complete,
        "tasks": result.tasks_scored,
        **score_record(result.final, result.score_name),
        "copy_input": result.copy_score,
        "unreadable": result.unreadable,
        "turns": result.turns["total"],
    }


def against(axis: str, results: Sequence[Result], styles: Styles, which: str = "", suffix: str = "") -> Chart:
    """Draws the score against one setting, with a line for each group of runs that differ only in that setting."""
    lines = lines_along([axis], results)
    results = [result for line in lines for result in line]
    values = list({as_text(value := place_on(axis, result)): value for result in results}.values())
    is_numeric = all(type(value) in (int, float) for value in values)
    values = sorted(values) if is_numeric else values
    places = values if is_numeric else list(range(len(values)))
    step = min(np.diff(places), default=1)
    shared, labels = line_labels(lines, [axis])
    canvas, records, entries = Canvas(), [], {}
    for index, (line, label, look) in enumerate(zip(lines, labels, styles.of_lines(lines), strict=True)):
        line.sort(key=lambda result: values.index(place_on(axis, result)))
        own = [{"line": label, axis: as_text(place_on(axis, result))} | record_of(result) for result in line]
        # Lines are moved apart a little, so that their intervals do not hide each other.
        nudge = step * min(0.04, 0.4 / len(lines)) * (index - (len(lines) - 1) / 2)
        xs = [places[values.index(place_on(axis, result))] + nudge for result in line]
        entries[label] = draw_line(canvas.axes, look, xs, own)
        records += own
    canvas.add_legend(entries)
    canvas.add_legend(draw_baselines(canvas.axes, results), above=True)
    short = [models_of({"model": value}) for value in values if axis == "model"]
    ticks = short if len(set(short)) == len(values) else list(map(as_text, values))
    if is_numeric:
        canvas.axes.set_xticks(places, ticks)
    else:
        canvas.name_columns(places, ticks)
    canvas.axes.set(xlabel=axis.replace("_", " "), xlim=(places[0] - step / 3, places[-1] + step / 3))
    set_score_axis(canvas.axes, records)
    section = section_of(f"Score against {axis.replace('_', ' ')}{which}", results, records, [INTERVALS], shared=shared)
    return canvas.chart(f"score_by_{axis}{suffix}", section)


def draw_baselines(axes: Axes, results: Sequence[Result]) -> dict[str, Artist]:
    """Draws the score of copying the input on each set of tasks. Sets on which it is the same share a line."""
    by_score = defaultdict(list)
    for result in results:
        by_score[result.copy_score or 0.0].append(result)
    sets = {(result.tasks_scored, result.tasks_hash): result for result in results}
    names = {key: count(result.tasks_scored, "task") for key, result in sets.items()}
    if len(set(names.values())) < len(sets):
        names = {key: tasks_text(result) for key, result in sets.items()}
    if len(set(names.values())) < len(sets):
        names = {key: f"tasks {result.tasks_hash[:6]}" for key, result in sets.items()}
    entries: dict[str, Artist] = {}
    for index, (score, sharing) in enumerate(by_score.items()):
        which = "; ".join(dict.fromkeys(names[result.tasks_scored, result.tasks_hash] for result in sharing))
        entries |= draw_baseline(axes, score, baseline_look(index), f" ({which})" if len(by_score) > 1 else "")
    return entries


def colour_scale(results: Sequence[Result]) -> tuple[float, float]:
    """Returns the ends of the scale that all heat maps share.

    It includes 0 and 10%, so that noise between nearly equal scores does not look like a pattern.
    """
    scores = [record_of(result)["score"] for result in results]
    return min(0, *scores), max(0.1, *scores)


def heat_maps(results: Sequence[Result]) -> Iterator[Chart]:
    """Draws a heat map of agents against rounds for each group of runs that varies both."""
    axes = ["agents", "rounds"]
    for group in lines_along(axes, results):
        records = [{axis: place_on(axis, result) for axis in axes} | record_of(result) for result in group]
        records.sort(key=lambda record: (record["agents"], record["rounds"]))
        agents, rounds = (sorted({record[axis] for record in records}) for axis in axes)
        if len(agents) < 2 or len(rounds) < 2:
            continue
        cells: Cells = {}
        for record in records:
            ends = f"{100 * record['low']:z.0f} to {100 * record['high']:z.0f}"
            cells[agents.index(record["agents"]), rounds.index(record["rounds"])] = record, ends
        canvas = heat_map(list(map(str, agents)), list(map(str, rounds)), cells, colour_scale(results))
        canvas.axes.set(xlabel="rounds", ylabel="agents")
        remarks = ["A cell gives the score in percent and its 95% interval.", copying(group)]
        section = section_of("Score by agents and rounds", group, records, remarks, shared=setup(group, axes, results))
        yield canvas.chart(f"agents_by_rounds_{group[0].run}", section)


def wording_tables(results: Sequence[Result]) -> Iterator[Chart]:
    """Draws a heat map of answer formats against wordings for each group of runs that varies the wording."""
    axes = ["answer_format", *WORDINGS]
    for group in lines_along(axes, results):
        wordings = sorted(set(map(wording_of, group)))
        if len(wordings) < 2:
            continue
        cells: Cells = {}
        names = []
        for row, form in enumerate(dict.fromkeys(result.settings["answer_format"] for result in group)):
            own = sorted((result for result in group if result.settings["answer_format"] == form), key=wording_of)
            over: Record = {"mean": record_of(own[0])["score"], "standard_deviation": None, "standard_error": None}
            if len(own) > 1:
                over = spread(own, own[0].score_name).model_dump(include=set(over))
                form += f"\n{points(over['mean'])} ± {points(over['standard_deviation'])}"
            names.append(form)
            for result in own:
                record = {axis: result.settings[axis] for axis in axes} | record_of(result) | over
                cells[row, wordings.index(wording_of(result))] = record, f"{record['unreadable']}/{record['turns']}"
        canvas = heat_map(names, [f"{task}, {form}" for task, form in wordings], cells, colour_scale(results))
        canvas.axes.set_xlabel("task wording, format wording")
        canvas.axes.invert_yaxis()
        remarks = [
            "A cell gives the score in percent, and how many of the turns were unreadable.",
            "Under each format are its mean and its standard deviation over the wordings.",
            copying(group),
        ]
        records, shared = [record for record, _ in cells.values()], setup(group, axes, results)
        section = section_of("Score by answer format and wording", group, records, remarks, shared=shared)
        yield canvas.chart(f"format_by_wording_{group[0].run}", section)


def wording_of(result: Result) -> tuple[int, ...]:
    return tuple(result.settings[name] for name in WORDINGS)


def copying(group: Line) -> str:
    return f"Copying the input scores {percent(group[0].copy_score)}."


def setup(group: Line, axes: Sequence[str], everyone: Sequence[Result]) -> str:
    """Describes a group that has a figure to itself, with whatever sets it apart from the other groups."""
    groups = lines_along(axes, everyone)
    shared, rests = line_labels(groups, axes)
    rest = next(rest for rest, other in zip(rests, groups, strict=True) if other[0].run == group[0].run)
    return shared if len(groups) == 1 else ", ".join(filter(None, [shared, rest]))


def heat_map(rows: Sequence[str], columns: Sequence[str], cells: Cells, scale: tuple[float, float]) -> Canvas:
    """Draws the cells under a colour bar. A cell has as much of its text as there is room for."""
    canvas = Canvas(height=min(3.6, 1.3 + 0.32 * len(rows)))
    axes, (low, high) = canvas.axes, scale
    scores = np.full((len(rows), len(columns)), np.nan)
    for place, (record, _) in cells.items():
        scores[place] = record["score"]
    image = axes.imshow(scores, cmap="Blues", vmin=low, vmax=high, origin="lower", aspect="auto")
    label = score_label([record for record, _ in cells.values()])
    as_percentages(canvas.figure.colorbar(image, ax=axes, location="top", aspect=35, label=label).ax.xaxis)
    axes.grid(False)
    axes.set_xticks(range(len(columns)), columns, fontsize=6)
    axes.set_yticks(range(len(rows)), rows, fontsize=6)
    width = (canvas.width - 0.4 - max(inches_of(line) for row in rows for line in row.splitlines())) / len(columns)
    lines = int((canvas.figure.get_figheight() - 1.1) / len(rows) / 0.1)
    for y, x in np.ndindex(scores.shape):
        texts, colour = ["not run"], GREY
        if (y, x) in cells:
            texts = [points(cells[y, x][0]["score"]), cells[y, x][1]]
            colour = "white" if scores[y, x] - low > 0.6 * (high - low) else "black"
        fitting = [text for text in texts[:lines] if inches_of(text) * 5.5 / 6 < width]
        axes.text(x, y, "\n".join(fitting), color=colour, ha="center", va="center", fontsize=5.5)
    return canvas
