"""Draws each run's paired difference from its baseline, with its interval."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from debate import Comparison, Result, labels
from debate.display.names import side_title
from debate.display.phrases import count
from plots.chart import LINE_INCHES, Chart, canvas, fitted, note_numbers, score_label
from plots.styles import GREY, Styles, enlarged
from plots.wording import sets_of

ROW_LINES = 1.5
HEADING_LINES = 1.3


def differences(results: Sequence[Result], effects: Mapping[str, Comparison], styles: Styles) -> Chart:
    """Draws a row for each run in its method's look. If the baselines differ, the rows are grouped under them."""
    named = [(name, result.run) for name, result in zip(labels.names(results), results, strict=True)]
    rows = [row_of(name, run, effects[run]) for name, run in named if run in effects]
    caveats = {row["run"]: effects[row["run"]].caveats for row in rows}
    shared, names = row_names(rows, caveats)
    rivals = list(dict.fromkeys(row["against"] for row in rows))
    headings = {rival: fitted(f"Against {side_title(rival)}", 0.6) for rival in rivals if len(rivals) > 1}
    lines = sum(1 + name.count("\n") + ROW_LINES for name in names)
    lines += sum(HEADING_LINES + heading.count("\n") for heading in headings.values())
    title = f"Each run's gain over {side_title(rivals[0]) if len(rivals) == 1 else 'its baseline'}"
    title += f" on {sets_of(result for result in results if result.run in effects)}"
    figure, [axes] = canvas(f"{title} ({shared})" if shared else title, heights=[0.85 + LINE_INCHES * lines])
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    placed: dict[str, Any] = {"va": "top", "transform": axes.get_yaxis_transform(), "bbox": backing}
    depth = 0.0
    for name, row in sorted(zip(names, rows, strict=True), key=lambda each: rivals.index(each[1]["against"])):
        if heading := headings.pop(row["against"], None):
            axes.text(0, depth, heading, weight="bold", **placed)
            depth += HEADING_LINES + heading.count("\n")
        axes.text(0, depth, name, **placed)  # above its row, because beside it the name would fill the column
        depth += 1 + name.count("\n") + ROW_LINES
        middle, low, high = (100 * row[column] for column in ("difference", "low", "high"))
        look = styles.of_run(row["run"])
        axes.plot([low, high], [depth - 1] * 2, color=look["color"], marker="|", markersize=4)
        axes.plot(middle, depth - 1, **enlarged(look))
    left, right = min(-0.05, *(row["low"] for row in rows)), max(0.05, *(row["high"] for row in rows))
    levels = sorted({row["confidence"] for row in rows})
    level = " to ".join(dict.fromkeys(f"{100 * end:.4g}%" for end in (levels[0], levels[-1])))
    axes.axvline(0, color=GREY, linewidth=0.7, zorder=0)
    axes.set(xlim=(108 * left, 108 * right), ylim=(depth, -0.2), yticks=[])
    axes.set_xlabel(f"gain in {score_label(rows[0]['metric'])}\n(percentage points, {level} interval)")
    axes.spines["left"].set_visible(False)
    return Chart("differences", figure, rows).noting(caveats)


def row_names(rows: Sequence[dict[str, Any]], caveats: Mapping[str, Sequence[str]]) -> tuple[str, list[str]]:
    """Returns what all the rows share, which goes into the title, and the rest of each name with its notes' numbers."""
    start = os.path.commonprefix([row["name"] for row in rows]).rpartition(", ")[0] if len(rows) > 1 else ""
    sizes = [count(row["tasks"], "task") for row in rows]
    is_one_size, notes, names = len(set(sizes)) == 1, note_numbers(caveats), []
    for row, size in zip(rows, sizes, strict=True):
        name = row["name"].removeprefix(f"{start}, ") + ("" if is_one_size else f", {size}")
        numbers = ",".join(str(number) for runs, number in notes.items() if row["run"] in runs)
        names.append(fitted(f"{name} ({numbers})" if numbers else name, less_inches=0.1))
    return ", ".join(filter(None, [start, sizes[0] if is_one_size else ""])), names


def row_of(name: str, run: str, effect: Comparison) -> dict[str, Any]:
    return {
        "run": run,
        "name": name,
        "against": effect.second.name,
        "metric": effect.metric,
        "tasks": effect.tasks,
        "difference": effect.difference,
        "low": effect.interval[0],
        "high": effect.interval[1],
        "confidence": effect.confidence,
        "p_value": effect.p_adjusted,
        "outcome": effect.outcome,
    }
