"""Draws the figures of one run: its score against cost, its dynamics and its calibration."""

from collections.abc import Sequence
from typing import Any

from matplotlib.ticker import MaxNLocator

from debate import labels
from debate.display.conclusions import caveats_of
from debate.display.names import set_name
from debate.display.phrases import count
from plots.chart import Chart, add_legend, as_percentages, canvas, draw_baseline, draw_line, set_score_axis
from plots.series import Point, protocol_beyond, protocol_name
from plots.styles import COLOURS, GREY, Styles, style

HATCHES = ["", "////", "...."]
SOURCES = {
    "stated": "stated confidence",
    "probability": "probability of the answer",
    "per_token": "probability per token",
    "agreement": "share of agents agreeing",
}


def heading(what: str, point: Point) -> str:
    result = point.result
    unsaid = ", ".join(protocol_beyond(result.name, point)) if result.name else ""
    protocol = f" ({unsaid})" if unsaid else ""
    partial = "" if result.complete else " (partial)"
    return f"{what} on {set_name(result)}: {labels.names([result])[0]}{protocol}{partial}"


def with_caveats(chart: Chart, point: Point, caveats: Sequence[str]) -> Chart:
    return chart.noting({point.result.run: caveats}, {point.result.run: ""})


def score_against_cost(point: Point, metric: str, styles: Styles) -> Chart:
    """Draws a run's method and each of its controls as a curve of the score against the cost so far."""
    result, method = point.result, protocol_name(point)
    who, name = metric.split(".")
    curves = {"": result.debate_curve, **result.control_curves}
    in_dollars = all(curve[-1].cost_usd for curve in curves.values())
    figure, [axes] = canvas(heading("Score against cost", point))
    rows = []
    for control, curve in curves.items():
        stages = [stage for stage in curve if who in stage.scores]
        costs = [((stage.cost_usd if in_dollars else stage.tokens) or 0) / result.tasks_scored for stage in stages]
        scores = [(stage.scores[who][name], *stage.intervals[who][name]) for stage in stages]
        look = styles.of_control(control) if control else styles.of_run(result.run) | {"zorder": 3}
        draw_line(axes, look, labels.arm_title(control, result.settings) if control else method, costs, scores)
        arm = labels.arm_name(control) if control else method
        unit = "dollars_per_task" if in_dollars else "tokens_per_task"
        rows += [
            {"arm": arm, unit: cost, "metric": metric, "score": score, "low": low, "high": high}
            for cost, (score, low, high) in zip(costs, scores, strict=True)
        ]
    draw_baseline(axes, copied := point.copy_score(metric), styles.of_baseline(copied))
    axes.set_xlabel(f"cost in {'dollars' if in_dollars else 'tokens'} per task")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    set_score_axis(axes, metric)
    add_legend(figure, axes)
    return with_caveats(Chart(f"score_by_cost_{result.run}", figure, rows, result.run), point, caveats_of(result))


def dynamics(point: Point) -> Chart:
    """Draws how agreement and right answers develop over the rounds, and how many answers changed."""
    # The verdict's score is that of the tables, with ties at their expected value.
    rows: list[dict[str, Any]] = [
        each.model_dump() | {"verdict_right": standing.scores.get("verdict", {}).get("exact")}
        for each, standing in zip(point.result.dynamics, point.result.expected_by_round, strict=True)
    ]
    figure, [shares, changes] = canvas(heading("Dynamics", point), panels=2)
    names = {"agreement": "two agents agree", "any_right": "some agent is right", "verdict_right": "tasks solved"}
    for index, (key, label) in enumerate(names.items()):
        if known := [(row["round"], row[key]) for row in rows if row[key] is not None]:
            shares.plot(*zip(*known, strict=True), label=label, **style(index))
    shares.set(
        ylim=(0, 1),
        xlabel="round",
        ylabel="share of tasks or agent pairs",
        xticks=[row["round"] for row in rows],
    )
    as_percentages(shares.yaxis)
    names = {"wrong_to_right": "wrong → right", "right_to_wrong": "right → wrong", "adopted": "taken from a peer"}
    for index, (key, label) in enumerate(names.items()):
        places = [row["round"] + 0.25 * (index - 1) for row in rows[1:]]
        look: dict[str, Any] = {"color": COLOURS[3 + index], "hatch": HATCHES[index], "edgecolor": "black", "lw": 0.4}
        changes.bar_label(changes.bar(places, [row[key] for row in rows[1:]], 0.23, label=label, **look))
    changes.set(xlabel="round", ylabel="changed answers", xticks=[row["round"] for row in rows[1:]])
    changes.set_ylim(0, 1.15 * max(1, *(row[key] for row in rows for key in names)))
    changes.yaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(figure, shares, changes)
    chart = Chart(f"dynamics_{point.result.run}", figure, rows, point.result.run)
    return with_caveats(chart, point, point.caveats)


def reliability(point: Point, source: str) -> Chart:
    """Draws accuracy against one kind of confidence, and the accuracy of the surest answers alone."""
    figure, [diagram, coverage] = canvas(heading(f"Calibration of the {SOURCES[source]}", point), panels=2)
    diagram.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="perfectly calibrated")
    rows = []
    for each in (each for each in point.result.calibration if each.source == source):
        look = style(each.round - 1)
        sure, right, sizes = zip(*each.bins, strict=True)
        diagram.plot(
            sure,
            right,
            label=f"round {each.round}: {count(each.answers, 'answer')}, Brier score {each.brier:.2f},\n"
            f"calibration error {labels.percent(each.ece)} ({labels.percent(each.ece_if_calibrated)} by chance)",
            **look,
        )
        diagram.scatter(
            sure, right, [200 * size / each.answers for size in sizes], look["color"], alpha=0.2, clip_on=False
        )
        coverage.plot(*zip(*each.coverage, strict=True), **look)
        rows += [
            {"round": each.round, "curve": "reliability", "x": x, "accuracy": y, "answers": n} for x, y, n in each.bins
        ]
        rows += [
            {"round": each.round, "curve": "coverage", "x": x, "accuracy": y, "answers": round(x * each.answers)}
            for x, y in each.coverage
        ]
    diagram.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence (area: share of answers)", ylabel="accuracy")
    coverage.set(xlim=(0, 1), ylim=(0, 1), xlabel="share of answers kept, surest first", ylabel="accuracy")
    as_percentages(diagram.xaxis, diagram.yaxis, coverage.xaxis, coverage.yaxis)
    add_legend(figure, diagram)
    chart = Chart(f"calibration_{source}_{point.result.run}", figure, rows, point.result.run)
    return with_caveats(chart, point, point.caveats)
