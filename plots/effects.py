"""Draws each run's paired difference from its baseline, with its interval."""

from collections.abc import Mapping, Sequence

from debate.analysis.comparison import Comparison
from debate.analysis.result import Result
from debate.display.names import families_of, names, short_names, side_title
from debate.display.phrases import levels_text
from plots.caption import marks_of, section_of
from plots.chart import Canvas, Chart, Record, score_label, wrapped
from plots.styles import GREY, Look, Styles

AXIS_INCHES, ROW_INCHES, MOST_INCHES = 0.75, 0.3, 3.0


def differences(
    results: Sequence[Result], effects: Mapping[str, Comparison], sizes: Sequence[str], styles: Styles
) -> Chart:
    """Draws a row for each run in its method's look. All have one baseline: voting, or the run of --against."""
    records = [
        record_of(result.run, name, effects[result.run])
        for result, name in zip(results, names(results), strict=True)
        if result.run in effects
    ]
    results = [result for result in results if result.run in effects]
    canvas = Canvas(height=min(MOST_INCHES, AXIS_INCHES + ROW_INCHES * max(2, len(results))))
    axes, markers = canvas.axes, {}
    for row, (result, record) in enumerate(zip(results, records, strict=True), 1):
        look: Look = styles.of_run(result) | {"linestyle": ""}
        axes.plot([100 * record["low"], 100 * record["high"]], [row, row], color=look["color"], linewidth=0.9)
        [markers[result.run]] = axes.plot(100 * record["difference"], row, **look)
    labels = [name + marks_of([result]) for name, result in zip(short_names(results)[1], results, strict=True)]
    if not canvas.name_rows(labels):
        canvas.add_legend({family.name: markers[family.runs[0].run] for family in families_of(results, sizes)})

    left, right = min(-0.05, *(each["low"] for each in records)), max(0.05, *(each["high"] for each in records))
    axes.axvline(0, color=GREY, linewidth=0.7, zorder=1)
    axes.set(xlim=(108 * left, 108 * right), ylim=(len(records) + 0.6, 0.4))
    axes.set_xlabel(wrapped(f"gain in {score_label(records)}, in points", 0.42 * canvas.width))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    subject = f"The gain in {score_label(records)} over {side_title(records[0]['against'])}"
    level = levels_text([record["confidence"] for record in records])
    remark = f"The differences are paired by task, and the lines are {level} intervals."
    remark += " These allow for the number of runs." if len(records) > 1 else ""
    notes = {run: effect.notes for run, effect in effects.items()}
    return canvas.chart("differences", section_of(subject, results, records, [remark], notes))


def record_of(run: str, name: str, effect: Comparison) -> Record:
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
