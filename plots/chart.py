"""Lays out and saves a figure with its numbers and notes, in the format that all figures share."""

import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from arc.metrics import metric_named
from arc.outputs import drafts
from arc.spreadsheets import CSV_ENCODING, csv_lines
from arc.terminal import printable
from debate import labels
from plots.styles import Look

COLUMN_INCHES = 3.25
WIDE_INCHES = 5.5
LETTERS_PER_INCH = 17
LINE_INCHES = 0.125
NOTE_POINTS, NOTE_LETTERS_PER_INCH, NOTE_LINE_INCHES = 5.5, 23, 0.095
MOST_NOTES = 40
STYLE: Any = {
    "text.parse_math": False,  # names and dollar signs stay text
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "figure.figsize": (COLUMN_INCHES, 2.4),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 7,
    "axes.titlelocation": "left",
    "figure.titlesize": 8,
    "font.size": 7,
    "grid.color": "#e5e7eb",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.1,
    "svg.hashsalt": "arc-debate",
}
matplotlib.rcParams.update(STYLE)


@dataclass(frozen=True)
class Chart:
    """Holds a figure and the rows of its CSV file. `run` is set if the figure is of one run."""

    name: str
    figure: Figure
    rows: list[dict[str, Any]]
    run: str | None = None

    def noting(
        self, caveats: Mapping[str, Sequence[str]], names: Mapping[str, str] | None = None, general: Sequence[str] = ()
    ) -> "Chart":
        """Writes the caveats of each run under the figure and into its rows. `caveats` and `names` go by run id.

        Without `names` the notes are numbered, and the figure must show each run's `note_numbers`. The `general`
        notes are about the figure as a whole, and come first.
        """
        with without_glyph_warnings():
            write_notes(self.figure, [*general, *notes_of(caveats, names)])
        rows = [row | {"caveats": " ".join(caveats[self.run or row["run"]])} for row in self.rows]
        return replace(self, rows=rows)

    def save(self, folder: Path) -> Path:
        """Writes the CSV, SVG, PDF and PNG files, and returns the path of the PNG."""
        table, picture = folder / f"{self.name}.csv", folder / f"{self.name}.png"
        with drafts() as draft_of:
            draft_of(table).write_text("".join(csv_lines(self.rows)), encoding=CSV_ENCODING, newline="")
            self.write(draft_of(folder / f"{self.name}.svg"), "svg", metadata={"Date": None})
            self.write(draft_of(folder / f"{self.name}.pdf"), "pdf", metadata={"CreationDate": None})
            self.write(draft_of(picture), "png", dpi=300)
        return picture

    def write(self, to: Path | IO[str], form: str, **options: Any) -> None:
        with without_glyph_warnings():
            self.figure.savefig(to, format=form, **options)


@contextmanager
def without_glyph_warnings() -> Iterator[None]:
    """Silences the warning about a letter that the font lacks. The figure shows a box in its place."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def grouped(caveats: Mapping[str, Sequence[str]]) -> dict[tuple[str, ...], list[str]]:
    """Returns the caveats by the runs that share them, with the most widely shared first."""
    runs_by_caveat = defaultdict(list)
    for run, found in caveats.items():
        for caveat in dict.fromkeys(found):
            runs_by_caveat[caveat].append(run)
    groups = defaultdict(list)
    for caveat, runs in sorted(runs_by_caveat.items(), key=lambda item: -len(item[1])):
        groups[tuple(runs)].append(caveat)
    return groups


def note_numbers(caveats: Mapping[str, Sequence[str]]) -> dict[tuple[str, ...], int]:
    """Numbers each group of runs that has a note. A note on all runs needs no number."""
    return {
        runs: number for number, runs in enumerate((runs for runs in grouped(caveats) if len(runs) < len(caveats)), 1)
    }


def notes_of(caveats: Mapping[str, Sequence[str]], names: Mapping[str, str] | None) -> list[str]:
    """Returns notes that give each caveat once, after the names of its runs or after its number."""
    notes, numbers = [], note_numbers(caveats)
    for runs, found in grouped(caveats).items():
        lead = "All runs: " if len(caveats) > 1 else ""
        if runs in numbers:
            lead = f"{'; '.join(names[run] for run in runs)}: " if names else f"({numbers[runs]}) "
        notes.append(lead + " ".join(found))
    more = [f"{len(notes) - MOST_NOTES} more notes like these are in this figure's CSV file."]
    return notes if len(notes) <= MOST_NOTES + 1 else notes[:MOST_NOTES] + more


def write_notes(figure: Figure, notes: Sequence[str]) -> None:
    """Adds a strip at the foot of a figure, and writes the notes there."""
    letters = round(NOTE_LETTERS_PER_INCH * width())
    lines = [line for note in notes for line in textwrap.wrap(printable(note), letters, subsequent_indent="  ")]
    if not lines:
        return
    strip = NOTE_LINE_INCHES * len(lines) + 0.08
    figure.set_figheight(height := figure.get_figheight() + strip)
    taken = strip
    for legend in figure.legends:  # the layout makes no room for a legend that has been moved
        legend.set_bbox_to_anchor((0, strip / height, 1, 1 - strip / height))
        taken += legend.get_window_extent().height / figure.dpi + 0.06
    figure.set_layout_engine("constrained", rect=(0, taken / height, 1, 1 - taken / height))
    figure.text(0.01, (strip - 0.02) / height, "\n".join(lines), fontsize=NOTE_POINTS, va="top", linespacing=1.15)


def set_width(inches: float) -> None:
    matplotlib.rcParams["figure.figsize"] = (inches, 2.4 if inches < WIDE_INCHES else 3)


def width() -> float:
    return float(matplotlib.rcParams["figure.figsize"][0])


def fitted(text: str, less_inches: float = 0) -> str:
    """Breaks a text into lines that fit the figure's width, less some inches."""
    lines = textwrap.fill(printable(text), round(LETTERS_PER_INCH * (width() - less_inches)), break_on_hyphens=False)
    return f" {lines}" if lines.startswith("_") else lines  # a legend would leave out a label that begins with "_"


def canvas(title: str, panels: int = 1, heights: Sequence[float] = ()) -> tuple[Figure, Sequence[Axes]]:
    """Returns an empty figure and its panels, which stand side by side if it is wide, and otherwise in a column.

    `heights` gives the inches that each panel needs.
    """
    rows, title = 1 if width() >= WIDE_INCHES else panels, fitted(title, less_inches=0.1 * width())
    usual = matplotlib.rcParams["figure.figsize"][1]
    heights = heights or [usual if rows == 1 else 0.9 * usual] * panels
    heights = [max(heights)] if rows == 1 else heights
    figure = Figure(figsize=(width(), sum(heights) + LINE_INCHES * title.count("\n")), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left")
    spacing = {"height_ratios": heights, "wspace": 0.06, "hspace": 0.04}
    axes = list(figure.subplots(rows, panels // rows, squeeze=False, gridspec_kw=spacing).flat)
    for each in axes:
        each.grid(axis="y")
        each.set_axisbelow(True)
    return figure, axes


def draw_line(axes: Axes, look: Look, label: str, xs: Sequence[float], scores: Sequence[Sequence[float]]) -> None:
    """Draws a line with error bars. Each of `scores` holds a score and the two ends of its interval."""
    middles = [score for score, _, _ in scores]
    bars = [[max(0, score - low) for score, low, _ in scores], [max(0, high - score) for score, _, high in scores]]
    axes.errorbar(xs, middles, bars, label=fitted(label, 0.5), capsize=1.5, elinewidth=0.6, **look)


def draw_baseline(axes: Axes, score: float, look: Look, remark: str = "") -> None:
    """Draws the score of copying the input as a level line."""
    axes.axhline(score, label=fitted(f"copying the input{remark}: {labels.percent(score)}", 0.5), **look)


def as_percentages(*axes: Axis) -> None:
    """Labels axes that hold shares of 1 as percentages."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):zg}%"))


def set_score_axis(axes: Axes, metric: str) -> None:
    """Makes the vertical axis one of scores. It starts at 0 unless the score can be negative."""
    axes.set_ylabel(f"{score_label(metric)}, 95% interval")
    axes.set_ylim(None if metric_named(metric).lowest else 0, min(1, axes.get_ylim()[1]))
    as_percentages(axes.yaxis)


def add_legend(figure: Figure, *axes: Axes) -> None:
    """Adds one legend for these panels under the figure, which grows to hold it."""
    entries = [entry for each in axes for entry in zip(*each.get_legend_handles_labels(), strict=True)]
    handles, names = zip(*entries, strict=True)
    columns = 2 if max(map(len, names)) < LETTERS_PER_INCH * (width() / 2 - 0.45) else 1
    lines = sum(1.3 + name.count("\n") for name in names) / columns
    figure.set_figheight(figure.get_figheight() + LINE_INCHES * lines)
    figure.legend(handles, names, loc="outside lower center", ncols=columns, columnspacing=1)


def score_label(metric: str) -> str:
    """Names a score for an axis, as in "tasks solved" or "soft score"."""
    title = labels.metric_title(metric)
    return f"tasks {title}" if title.startswith("solved") else title
