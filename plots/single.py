"""Draws the figures of one run: its score against cost, its dynamics and its calibration."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.ticker import MaxNLocator

from debate.analysis.result import Result
from debate.display.names import arm_in_full
from debate.display.phrases import count, percent
from debate.protocols.control import arm_name
from debate.store.records import DEBATE, VOTING
from plots.caption import INTERVALS, marks_of, own_notes, score_record, section_of
from plots.chart import Canvas, Chart, Record, as_percentages, draw_baseline, draw_line, set_score_axis
from plots.methods import COST_COLUMNS
from plots.series import place_on
from plots.styles import GREY, INK, Styles, baseline_look, colour, control_look, style

HATCHES = ["", "////", "...."]
SOURCES = {
    "stated": "stated confidence",
    "probability": "probability of the answer",
    "per_token": "probability per token",
    "agreement": "share of agents agreeing",
}


def score_against_cost(result: Result, styles: Styles) -> Chart | None:
    """Draws a run's method and its controls as curves of the score against the cost so far, wherever that is known."""
    curves, metric = {DEBATE: result.expected_by_round, **result.control_curves}, result.score_name
    unit = "cost_usd" if all(curve[-1].cost_usd for curve in curves.values()) else "tokens"
    canvas, column, records, entries = Canvas(), COST_COLUMNS[unit], [], {}
    for arm, curve in curves.items():
        name = place_on("protocol", result) if arm == DEBATE else arm_name(arm)
        own: list[Record] = [
            {"arm": name, column: getattr(stage, unit) / result.tasks_scored} | score_record(stage, metric)
            for stage in curve
            if stage.named(metric) and getattr(stage, unit) is not None
        ]
        if not own:
            continue
        look = styles.of_run(result) if arm == DEBATE else control_look(arm)
        label = arm_in_full(result, arm) + (marks_of([result]) if arm == DEBATE else "")
        entries[label] = draw_line(canvas.axes, look, [record[column] for record in own], own)
        records += own
    if not records:
        return None
    canvas.add_legend(entries | draw_baseline(canvas.axes, result.copy_score or 0.0, baseline_look()))
    canvas.axes.set(xlabel=column.replace("_", " "), xlim=(0, None))
    canvas.axes.xaxis.set_major_locator(MaxNLocator(5))
    set_score_axis(canvas.axes, records)
    remark = f"Each marker is a round, or a share of voting's samples, at the spend so far. {INTERVALS}"
    if result.strongest_vote and result.strongest_vote[VOTING].rule != "fixed":
        remark += " Voting stops early here, so it takes the samples in their order, and is not averaged over subsets."
    notes = {result.run: [*own_notes(result), *result.notes_on_conclusion]}
    section = section_of("Score against cost", [result], records, [remark], notes)
    return canvas.chart(f"score_by_cost_{result.run}", section, result.run)


def dynamics(result: Result) -> Chart:
    """Draws how agreement and right answers develop over the rounds, and how many answers changed."""
    # The verdict's score is that of the tables, with ties at their expected value.
    records: list[Record] = [
        each.model_dump() | {"verdict_right": standing.scores.get("verdict", {}).get("exact")}
        for each, standing in zip(result.dynamics, result.expected_by_round, strict=True)
    ]
    canvas, rounds = Canvas(panels=2), [record["round"] for record in records]
    shares, changes = canvas.panels
    lines: dict[str, Artist] = {}
    names = {"agreement": "two agents agree", "any_right": "some agent is right", "verdict_right": "tasks solved"}
    for index, (key, label) in enumerate(names.items()):
        if known := [(record["round"], record[key]) for record in records if record[key] is not None]:
            [lines[label]] = shares.plot(*zip(*known, strict=True), **style(index))
    shares.set(ylim=(0, 1), xlabel="round", ylabel="share of tasks or pairs", xticks=rounds)
    as_percentages(shares.yaxis)
    bars: dict[str, Artist] = {}
    names = {"wrong_to_right": "wrong → right", "right_to_wrong": "right → wrong", "adopted": "taken from a peer"}
    for index, (key, label) in enumerate(names.items()):
        places = [round + 0.25 * (index - 1) for round in rounds[1:]]
        look: dict[str, Any] = {"color": colour(3 + index), "hatch": HATCHES[index], "edgecolor": INK, "lw": 0.4}
        drawn = changes.bar(places, [record[key] for record in records[1:]], 0.23, **look)
        bars[label] = drawn[0]
        if len(rounds) <= 4:  # The bars of more rounds are narrower than their numbers.
            changes.bar_label(drawn, fontsize=6)
    changes.set(xlabel="round", ylabel="changed answers", xticks=rounds[1:])
    changes.set_ylim(0, 1.2 * max(1, *(record[key] for record in records for key in names)))
    changes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    canvas.add_legend(lines, above=True)
    canvas.add_legend(bars)
    return canvas.chart(f"dynamics_{result.run}", section_of("The dynamics", [result], records), result.run)


def reliability(result: Result, source: str) -> Chart:
    """Draws accuracy against one kind of confidence, and the accuracy of the surest answers alone."""
    canvas, records = Canvas(panels=2), []
    diagram, coverage = canvas.panels
    entries: dict[str, Artist] = {"perfectly calibrated": diagram.plot([0, 1], [0, 1], color=GREY, linestyle=":")[0]}
    remarks = [f"The confidence is the {SOURCES[source]}. The area of a disc is its share of the answers."]
    for each in (each for each in result.calibration if each.source == source):
        look = style(each.round - 1)
        sure, right, sizes = zip(*each.bins, strict=True)
        [entries[f"round {each.round}"]] = diagram.plot(sure, right, **look)
        areas = [200 * size / each.answers for size in sizes]
        diagram.scatter(sure, right, areas, look["color"], alpha=0.2, clip_on=False)
        coverage.plot(*zip(*each.coverage, strict=True), **look)
        remarks.append(
            f"Round {each.round} has {count(each.answers, 'answer')}, a Brier score of {each.brier:.2f} and a "
            f"calibration error of {percent(each.ece)} ({percent(each.ece_if_calibrated)} by chance)."
        )
        kept = [(x, y, round(x * each.answers)) for x, y in each.coverage]
        for curve, rows in (("reliability", each.bins), ("coverage", kept)):
            records += [{"round": each.round, "curve": curve, "x": x, "accuracy": y, "answers": n} for x, y, n in rows]
    diagram.set(xlim=(0, 1), ylim=(0, 1), xlabel=SOURCES[source], ylabel="accuracy")
    coverage.set(xlim=(0, 1), ylim=(0, 1), xlabel="share of answers kept, surest first", ylabel="accuracy")
    as_percentages(diagram.xaxis, diagram.yaxis, coverage.xaxis, coverage.yaxis)
    canvas.add_legend(entries)
    section = section_of("The calibration", [result], records, remarks)
    return canvas.chart(f"calibration_{source}_{result.run}", section, result.run)
