"""Draws the main figure: every method's score against its cost, with the controls and voting's whole curve."""

from collections.abc import Iterator, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from arc.metrics import metric_named
from arc.stats import interval
from arc.terminal import say
from debate.analysis.conclusion import unit_of
from debate.analysis.methods import USUAL_SIZES, Family
from debate.analysis.notes import Note, note
from debate.analysis.result import Result
from debate.analysis.voting_at_cost import CasesOf, VotingCurve, voting_curves
from debate.display.list_sections import rankable
from debate.display.names import arm_title, families_of, setting_part, short_model, sizes_in_words
from debate.display.phrases import count, percent
from debate.display.sections import Section
from debate.protocols.method import sizes_of
from debate.store.records import VOTING
from debate.store.spec import ADDITIONS, varying
from plots.caption import INTERVALS, marks_of, own_notes, score_record, section_of
from plots.chart import Canvas, Chart, PointLabel, Record, draw_baseline, draw_line, inches_of, set_score_axis
from plots.styles import DASHES, FRONT, INK, Look, Styles, baseline_look, control_look

COST_COLUMNS = {"cost_usd": "dollars_per_task", "tokens": "tokens_per_task"}
# Costs that span more than this factor get a logarithmic axis.
WIDEST_LINEAR = 8
# The axis of scores covers at least this much, so that a trifling difference does not fill the figure.
LEAST_SPAN = 0.2
LONGEST_NAME_INCHES = 1.0
# With more runs than this, only those on the front have labels, and the controls have no intervals.
UNCROWDED = 12
MARKERS = f"Each coloured marker is a run, and a line joins the sizes of one method. {INTERVALS}"
CONTROLS = "Each hollow marker is a run's control, and stands at what that control spent."
CURVE = (
    "Voting's curve is the strongest voting rule at each spend, scored from the samples that the runs hold. Near its "
    "end, a rule that stops early may run out of samples, so voting may be stronger there."
)
BAND = "The band is its 95% interval."
OVERLAP = "All the runs' intervals overlap. Only a paired comparison, task by task, can tell whether two scores differ."


def methods_by_cost(
    cases_of: CasesOf, results: Sequence[Result], sizes: Sequence[str], styles: Styles
) -> Iterator[Chart]:
    """Draws one figure for each set of tasks, because scores on different tasks cannot be ranked together."""
    unknown = [result.run for result in results if not result.spend_per_task("tokens")]
    groups = [group for group in rankable([each for each in results if each.run not in unknown]) if len(group) > 1]
    if groups and unknown:
        say(f"Left out of the figure of methods, because their spend is unknown: {', '.join(unknown)}.")
    halves = [group[0].provenance.split for group in groups]
    for group, half in zip(groups, halves, strict=True):
        suffix = half if half and halves.count(half) == 1 else group[0].tasks_hash[:8]
        yield MethodsFigure(cases_of, group, sizes, styles).chart("" if len(groups) == 1 else f"_{suffix}")


class MethodsFigure:
    """The figure of runs that have the same tasks and one metric."""

    def __init__(self, cases_of: CasesOf, results: Sequence[Result], sizes: Sequence[str], styles: Styles) -> None:
        self.results, self.sizes, self.styles = results, sizes, styles
        self.metric, self.unit = results[0].score_name, unit_of(results)
        self.cost = COST_COLUMNS[self.unit]
        self.families = families_of(results, sizes)
        self.shown = [result for family in self.families for result in family.runs]
        self.controls = {result.run: self.controls_of(result) for result in self.shown}
        self.lines = list(map(self.records_of, self.families))
        self.records = [record for line in self.lines for record in line]
        mark_front(self.records, self.cost)
        self.curves = self.curve_records(voting_curves(cases_of, results, self.unit))
        self.canvas = Canvas()

    def twins_of(self, result: Result) -> list[Result]:
        """Returns the runs with controls that hold the same debates as this one. Those with voting rules come last."""
        twins = [each for each in self.results if each.control_curves and each.differences(result) <= ADDITIONS]
        return sorted(twins, key=lambda twin: bool(twin.voting_rules))

    def controls_of(self, result: Result) -> dict[str, Record]:
        return {
            arm: {self.cost: twin.spend_per_task(self.unit, arm)} | score_record(twin.final_of(arm), self.metric)
            for twin in self.twins_of(result)
            for arm in twin.control_curves
            if twin.headline_of(arm)
        }

    def records_of(self, family: Family) -> list[Record]:
        """Returns a record for each of a method's runs, the cheapest first. Its controls are further columns."""
        is_read = {*sizes_of(family.runs[0].settings["protocol"]), *varying([each.settings for each in family.runs])}
        sizes = [name for name in self.sizes if name in is_read or name not in USUAL_SIZES]
        arms = dict.fromkeys(arm for controls in self.controls.values() for arm in controls)
        records = []
        for result, size in zip(family.runs, sizes_in_words(family.runs, sizes), strict=True):
            record: Record = {"method": family.name, "size": size, "run": result.run, "tasks": result.tasks_scored}
            record |= {self.cost: result.spend_per_task(self.unit)} | score_record(result.final, self.metric)
            record["on_front"] = False
            for arm in arms:
                control = self.controls[result.run].get(arm, {})
                record |= {f"{arm}_{name}": control.get(name) for name in (self.cost, "score", "low", "high")}
            records.append(record)
        return sorted(records, key=lambda record: record[self.cost])

    def curve_records(self, curves: Sequence[VotingCurve]) -> dict[str, list[Record]]:
        """Returns the points of each of voting's curves, by its label."""
        differing = varying([curve.settings for curve in curves])
        by_label: dict[str, list[Record]] = {}
        has_several_models = len({model for result in self.results for model in result.models}) > 1
        for curve in curves:
            label = f"voting by {short_model(curve.model)}" if has_several_models else "voting"
            label = ", ".join([label, *(setting_part(name, curve.settings[name]) for name in differing)])
            label += f" ({len(by_label) + 1})" if label in by_label else ""  # it has other templates or endpoints
            by_label[label] = []
            for cost, vote in curve.votes.items():
                low, high = interval(list(vote.scores.values()), metric_named(self.metric).lowest)
                scores = {"metric": self.metric, "score": vote.score, "low": low, "high": high}
                by_label[label].append({"line": label, "rule": vote.rule, self.cost: cost} | scores)
        return by_label

    def chart(self, suffix: str) -> Chart:
        canvas, axes = self.canvas, self.canvas.axes
        controls = [each for own in self.controls.values() for each in own.values() if each[self.cost]]
        on_curves = [record for curve in self.curves.values() for record in curve]
        everything = [*self.records, *controls, *on_curves]
        costs = [record[self.cost] for record in everything]
        methods = self.draw_methods()
        guides = self.draw_curves() | self.draw_controls() | self.draw_front(max(costs))
        set_cost_axis(axes, costs, self.cost.replace("_", " "))
        low, high = axes.set_ylim(score_limits(everything))
        set_score_axis(axes, everything, from_zero=False)
        is_unclear = max(each["low"] for each in self.records) <= min(each["high"] for each in self.records)
        remarks = [MARKERS, CONTROLS * bool(controls), CURVE * bool(on_curves), BAND * (len(self.curves) == 1)]
        remarks.append(OVERLAP * is_unclear)
        copied = self.results[0].copy_score or 0.0
        if low <= copied <= high:
            guides |= draw_baseline(axes, copied, baseline_look())
        else:
            remarks.append(f"Copying the input scores {percent(copied)}.")
        canvas.add_legend(methods)
        canvas.add_legend(guides, above=True)
        canvas.label_points(self.labels(), [(each[self.cost], each["score"]) for each in (*self.records, *controls)])

        subject = f"Score against cost for {count(len(self.families), 'method')}"
        notes = {result.run: self.notes_on(result) for result in self.shown}
        section = section_of(subject, self.shown, self.records, remarks, notes)
        further = {f"voting_curve{suffix}": Section(CURVE, records=on_curves)} if on_curves else {}
        return canvas.chart(f"methods{suffix}", section, further=further)

    def draw_methods(self) -> dict[str, Artist]:
        looks = self.styles.of_lines(family.runs for family in self.families)
        entries = {}
        for family, look, line in zip(self.families, looks, self.lines, strict=True):
            costs = [record[self.cost] for record in line]
            entries[family.name + marks_of(family.runs)] = draw_line(self.canvas.axes, look, costs, line)
        return entries

    def draw_curves(self) -> dict[str, Artist]:
        axes = self.canvas.axes
        entries: dict[str, Artist] = {}
        for index, (label, records) in enumerate(self.curves.items()):
            costs, lows, scores, highs = (
                [each[name] for each in records] for name in (self.cost, "low", "score", "high")
            )
            if len(self.curves) == 1:  # several bands would hide each other
                axes.fill_between(costs, lows, highs, color=INK, alpha=0.07, linewidth=0)
            look: Look = {"color": INK, "linestyle": DASHES[index % len(DASHES)], "linewidth": 0.9}
            [entries[label]] = axes.plot(costs, scores, **look, clip_on=False)
        return entries

    def draw_controls(self) -> dict[str, Artist]:
        entries = {}
        for arm in dict.fromkeys(arm for own in self.controls.values() for arm in own):
            records = [own[arm] for own in self.controls.values() if own.get(arm, {}).get(self.cost)]
            costs = [record[self.cost] for record in records]
            look: Look = control_look(arm) | {"linestyle": ""}
            label = "voting control" if arm == VOTING else arm_title(arm, {})
            if len(self.records) <= UNCROWDED:
                entries[label] = draw_line(self.canvas.axes, look, costs, records)
            else:
                [entries[label]] = self.canvas.axes.plot(costs, [record["score"] for record in records], **look)
        return entries

    def draw_front(self, dearest: float) -> dict[str, Artist]:
        front = sorted((record[self.cost], record["score"]) for record in self.records if record["on_front"])
        steps = zip(*front, (dearest, front[-1][1]), strict=True)
        [line] = self.canvas.axes.plot(*steps, drawstyle="steps-post", color=FRONT, linewidth=3, zorder=1)
        return {"best run at this cost or less": line}

    def labels(self) -> list[PointLabel]:
        """Returns each run's name or else its size, if that differs. The most telling come first."""
        names = {each.run: each.name for each in self.shown if each.name and inches_of(each.name) < LONGEST_NAME_INCHES}
        sizes = {record["run"]: record["size"] for record in self.records}
        sizes = sizes if len(set(sizes.values())) > 1 else {}
        chosen = [each for each in self.records if each["on_front"] or len(self.records) <= UNCROWDED]
        chosen.sort(key=lambda record: (not record["on_front"], -record["score"]))
        texts, colours = sizes | names, {each.run: self.styles.colour_of(each) for each in self.shown}
        places = {each["run"]: (each[self.cost], each["score"]) for each in chosen}
        return [(place, texts[run], colours[run]) for run, place in places.items() if run in texts]

    def notes_on(self, result: Result) -> list[Note]:
        notes = [*own_notes(result), *(each for twin in self.twins_of(result) for each in twin.notes_on_conclusion)]
        if result.varies_its_turns and not all(each.varies_its_turns for each in self.shown):
            notes.append(note("uneven_among_others"))
        return notes


def mark_front(records: Sequence[Record], cost_column: str) -> None:
    """Marks the Pareto front: the runs that no other beats in cost or score without losing in the other."""
    places = [(round(record[cost_column], 12), round(record["score"], 12)) for record in records]
    for record, (cost, score) in zip(records, places, strict=True):
        record["on_front"] = not any(x <= cost and y >= score and (x, y) != (cost, score) for x, y in places)


def score_limits(records: Sequence[Record]) -> tuple[float, float]:
    """Returns the ends of an axis that holds every interval. It need not start at 0, because there are no bars."""
    low, high = min(record["low"] for record in records), max(record["high"] for record in records)
    margin = max(0.06 * (high - low), (LEAST_SPAN - (high - low)) / 2)
    return low - margin, high + margin


def set_cost_axis(axes: Axes, costs: Sequence[float], label: str) -> None:
    span = max(costs) / min(costs)
    if span > WIDEST_LINEAR:
        axes.set(xscale="log", xlabel=f"{label} (logarithmic)")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 50 else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set(xlim=(0, 1.08 * max(costs)), xlabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda cost, _: f"{cost:,.10f}".rstrip("0").rstrip(".")))
