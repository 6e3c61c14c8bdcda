"""Lays out and saves a figure, in the format that all figures share.

A figure is a picture and a section. The section's title and notes are its caption, and the records are its numbers.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from arc.metrics import metric_named
from arc.outputs import drafts
from arc.spreadsheets import CSV_ENCODING
from debate.display.documents import as_csv, on_one_line
from debate.display.names import metric_title
from debate.display.phrases import percent
from debate.display.sections import Section
from plots.styles import IN_THE_DARK, INK, PAPER, RULE, Look

Record = dict[str, Any]
"""A row of a figure's CSV file."""
PointLabel = tuple[tuple[float, float], str, str]
"""A point, its text and its colour."""

COLUMN_INCHES, WIDE_INCHES = 3.25, 5.5
# The most room that a legend may take, under the panels and above them. Names that need more go into the caption.
LEGEND_BELOW, LEGEND_ABOVE = 1.1, 0.5
SMALL_POINTS, LINE_INCHES = 6, 0.115
HANDLE_INCHES = 0.26
# Where a point's label is tried: on each side of its marker and then at each corner, so many points away.
LABEL_POSITIONS: list[dict[str, Any]] = [
    {"position": (gap * x, gap * y), "ha": ("center", "left", "right")[x], "va": ("center", "bottom", "top")[y]}
    for gap, ways in ((4.5, [(0, 1), (1, 0), (-1, 0), (0, -1)]), (3, [(1, 1), (-1, 1), (1, -1), (-1, -1)]))
    for x, y in ways
]
FORMATS: dict[str, Any] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"dpi": 300},
}
STYLE: Any = {
    "text.parse_math": False,  # names and dollar signs stay text
    "text.hinting": "no_hinting",  # so that a text is as wide in every format
    "svg.fonttype": "none",
    "svg.hashsalt": "arc-debate",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "figure.figsize": (COLUMN_INCHES, 2.2),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "font.size": 7,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "legend.fontsize": SMALL_POINTS,
    "legend.frameon": False,
    "legend.handlelength": 2,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 0.7,
    "legend.borderpad": 0,
    "lines.linewidth": 1.1,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}
matplotlib.rcParams.update(STYLE)


@dataclass(frozen=True)
class Chart:
    name: str
    figure: Figure
    section: Section
    run: str | None = None
    """Set if the figure is of one run."""
    further: Mapping[str, Section] = field(default_factory=dict)
    """Numbers that do not fit the section's columns, by the name of their CSV file."""

    def save(self, folder: Path) -> Path:
        """Writes the numbers, the caption and the picture in three formats, and returns the path of the PNG."""
        caption = "".join(f"{on_one_line(text)}\n" for text in (self.section.title, *self.section.notes))
        with drafts() as draft_of:
            for name, section in {self.name: self.section, **self.further}.items():
                draft_of(folder / f"{name}.csv").write_text(as_csv(section), encoding=CSV_ENCODING, newline="")
            draft_of(folder / f"{self.name}.txt").write_text(caption, encoding="utf-8")
            for form, options in FORMATS.items():
                self.figure.savefig(draft_of(folder / f"{self.name}.{form}"), format=form, **options)
        return folder / f"{self.name}.png"

    def in_both_themes(self) -> dict[str, str]:
        """Returns the picture as SVG for a light page and for a dark one. Only its greys differ between them."""
        self.figure.savefig(file := io.StringIO(), format="svg", metadata={"Date": None}, transparent=True)
        light = file.getvalue()
        return {"light": light, "dark": re.sub("|".join(IN_THE_DARK), lambda grey: IN_THE_DARK[grey[0]], light)}


class Canvas:
    """A figure that is being drawn. Its panels stand side by side if it is wide, and otherwise in a column."""

    def __init__(self, panels: int = 1, height: float | None = None) -> None:
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the figure shows a box in its place
        self.width, usual = matplotlib.rcParams["figure.figsize"]
        rows = 1 if self.width >= WIDE_INCHES else panels
        self.figure = Figure(figsize=(self.width, height or (usual if rows == 1 else 1.5 * rows)), layout="constrained")
        FigureCanvasAgg(self.figure)
        self.panels: list[Axes] = list(self.figure.subplots(rows, panels // rows, squeeze=False).flat)
        self.axes = self.panels[0]
        for axes in self.panels:
            axes.grid(axis="y")
        self.numbered: list[str] = []
        """The names that did not fit. The picture shows their numbers, and the caption gives the names."""

    def numbers_for(self, names: Sequence[str]) -> list[str]:
        self.numbered += [name for name in dict.fromkeys(names) if name not in self.numbered]
        return [str(1 + self.numbered.index(name)) for name in names]

    def add_legend(self, entries: Mapping[str, Artist], above: bool = False) -> None:
        """Adds a legend under the panels or above them. The figure grows to hold it, but only so far."""
        if not entries:
            return
        room, handles = LEGEND_ABOVE if above else LEGEND_BELOW, list(entries.values())
        inches, columns, names = arranged(list(entries), self.width)
        if inches > room:
            columns = int(self.width / (HANDLE_INCHES + 0.2))
            names = self.numbers_for(list(entries)[: columns * int(room / LINE_INCHES)])
            inches = LINE_INCHES * math.ceil(len(names) / columns)
        self.figure.set_figheight(self.figure.get_figheight() + inches)
        place: Any = f"outside {'upper' if above else 'lower'} center"
        self.figure.legend(handles[: len(names)], names, loc=place, ncols=columns)

    def name_rows(self, names: Sequence[str]) -> bool:
        """Names the rows 1, 2 and so on. Returns False if they are only numbered, since the names do not fit."""
        texts = [wrapped(name, 0.42 * self.width) for name in names]
        needed = LINE_INCHES * len(texts) * max(map(lines_in, texts))
        if fits := needed <= self.figure.get_figheight() - 0.5:
            self.axes.set_yticks(range(1, len(texts) + 1), texts, fontsize=SMALL_POINTS)
        else:
            self.axes.set_yticks(range(1, len(texts) + 1), self.numbers_for(names), fontsize=SMALL_POINTS)
        return fits

    def name_columns(self, places: Sequence[float], names: Sequence[str]) -> None:
        """Names places on the horizontal axis. The names are level if they fit, or else upright, or else numbers."""
        room = 0.9 * (self.width - 0.6) / len(names)
        level = [wrapped(name, room) for name in names]
        upright = [wrapped(name, 0.8) for name in names]
        if all(inches_of(word) < room for name in names for word in name.split()) and max(map(lines_in, level)) <= 3:
            self.axes.set_xticks(places, level, fontsize=SMALL_POINTS)
        elif LINE_INCHES * max(map(lines_in, upright)) <= room + 0.02:
            self.axes.set_xticks(places, upright, fontsize=SMALL_POINTS, rotation=90)
            self.figure.set_figheight(self.figure.get_figheight() + 0.3)
        else:
            self.axes.set_xticks(places, self.numbers_for(names))

    def lay_out(self) -> None:
        """Fixes the layout, which would otherwise be worked out again for each format. Crowded ticks are thinned."""
        if engine := self.figure.get_layout_engine():
            engine.execute(self.figure)
            self.figure.set_layout_engine(None)
            for axis in (axis for axes in self.panels for axis in (axes.xaxis, axes.yaxis)):
                last = None
                for label in axis.get_ticklabels():
                    box = label.get_window_extent().padded(0.5)
                    label.set_visible(last is None or not box.overlaps(last))
                    last = box if label.get_visible() else last

    def label_points(self, labels: Sequence[PointLabel], markers: Sequence[tuple[float, float]]) -> None:
        """Writes each label, in order, where it covers no marker, no other label and as few lines as it can.

        One that finds no room is left out.
        """
        self.lay_out()
        axes, radius = self.axes, 2.4 * self.figure.dpi / 72
        taken = [Bbox([place, place]).padded(radius) for place in axes.transData.transform(markers)]
        frame = Bbox([axes.bbox.p0, (self.figure.bbox.x1, axes.bbox.y1)])
        lines = [
            line.get_transform().transform_path(line.get_path())
            for line in axes.lines
            if line.get_linestyle() != "None"
        ]
        backing = {"facecolor": PAPER, "edgecolor": "none", "pad": 0.3, "alpha": 0.85}
        for place, text, colour in labels:
            label = axes.annotate(on_one_line(text), place, (0, 0), textcoords="offset points", bbox=backing)
            label.set(fontsize=SMALL_POINTS, color=colour, zorder=5)
            free = []
            for position in LABEL_POSITIONS:
                label.set(**position)
                box = label.get_window_extent()
                if frame.contains(*box.p0) and frame.contains(*box.p1) and not box.count_overlaps(taken):
                    free.append((sum(line.intersects_bbox(box, filled=False) for line in lines), box, position))
            if free:
                _, box, position = min(free, key=lambda each: each[0])
                label.set(**position)
                taken.append(box.padded(radius / 2))
            else:
                label.remove()

    def chart(
        self, name: str, section: Section, run: str | None = None, further: Mapping[str, Section] | None = None
    ) -> Chart:
        """Ends the drawing. The names that were numbered become the caption's last note."""
        self.lay_out()
        key = "; ".join(f"({number}) {name}" for number, name in enumerate(self.numbered, 1))
        notes = [*section.notes, *([f"The numbers stand for: {key}."] if key else [])]
        return Chart(name, self.figure, section._replace(notes=notes), run, further or {})


def set_width(inches: float) -> None:
    matplotlib.rcParams["figure.figsize"] = (inches, 2.2 if inches < WIDE_INCHES else 2.8)


def inches_of(line: str) -> float:
    """Returns the width of a line of small text."""
    font = FontProperties(size=SMALL_POINTS)
    return float(text_to_path.get_text_width_height_descent(on_one_line(line), font, ismath=False)[0] / 72)


def lines_in(text: str) -> int:
    return 1 + text.count("\n")


def wrapped(text: str, inches: float) -> str:
    """Breaks a small text into lines of at most this width."""
    lines = [text := on_one_line(text)]
    while (widest := max(map(inches_of, lines))) > inches and (letters := max(map(len, lines))) > 1:
        lines = textwrap.wrap(text, max(1, min(letters - 1, int(letters * inches / widest))), break_on_hyphens=False)
    text = "\n".join(lines)
    return f" {text}" if text.startswith("_") else text  # a legend would leave out a label that begins with "_"


def arranged(names: Sequence[str], width: float) -> tuple[float, int, list[str]]:
    """Returns the lowest legend of these names: its height, its columns and its texts. Only one column wraps them."""
    widths = [HANDLE_INCHES + inches_of(name) for name in names]
    for columns in range(min(len(names), 6), 1, -1):
        if sum(map(max, np.array_split(widths, columns))) <= width:
            return LINE_INCHES * math.ceil(len(names) / columns), columns, [wrapped(name, width) for name in names]
    texts = [wrapped(name, width - HANDLE_INCHES - 0.1) for name in names]
    return LINE_INCHES * sum(map(lines_in, texts)), 1, texts


def draw_line(axes: Axes, look: Look, xs: Sequence[float], records: Sequence[Record]) -> Artist:
    """Draws the records' scores as a line with faint intervals, and returns the line for a legend."""
    lows, scores, highs = ([record[column] for record in records] for column in ("low", "score", "high"))
    axes.vlines(xs, lows, highs, color=look["color"], linewidth=0.6, alpha=0.35)
    return axes.plot(xs, scores, **look)[0]


def draw_baseline(axes: Axes, score: float, look: Look, remark: str = "") -> dict[str, Artist]:
    """Draws the score of copying the input as a level line, and returns its entry for a legend."""
    return {f"copying the input{remark}: {percent(score)}": axes.axhline(score, **look)}


def metric_in(records: Sequence[Record]) -> str:
    """Returns the one metric of the records. Every axis is named from here, so none can name another."""
    [metric] = {record["metric"] for record in records}
    return str(metric)


def score_label(records: Sequence[Record]) -> str:
    """Names the records' score, as in "tasks solved" or "soft score"."""
    metric = metric_in(records)
    return "tasks solved" if metric == "verdict.exact" else metric_title(metric)


def set_score_axis(axes: Axes, records: Sequence[Record], from_zero: bool = True) -> None:
    """Makes the vertical axis one of the records' scores. It never passes the ends of their metric."""
    lowest, (low, high) = metric_named(metric_in(records)).lowest, axes.get_ylim()
    axes.set_ylim(0 if from_zero and not lowest else max(lowest, low), min(1, high))
    axes.set_ylabel(score_label(records))
    as_percentages(axes.yaxis)


def as_percentages(*axes: Axis) -> None:
    """Labels axes that hold shares of 1 as percentages."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):zg}%"))
