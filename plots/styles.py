"""Gives each method, control and baseline a look of its own, which it keeps in every figure and in the report."""

import colorsys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.colors import to_hex

from arc.task import digest
from debate.analysis.result import Result
from debate.reading.runs import Runs
from debate.store.spec import ADDITIONS, flat

Look = dict[str, Any]
"""Options for matplotlib's `plot`."""

# These begin with the hues of Okabe and Ito's palette. All are of middle brightness, to show on white and in the dark.
COLOURS = ["#0077bb", "#d55e00", "#009468", "#c2629a", "#a87c00", "#7b68e0", "#1b8fa0", "#d8434f", "#6e8f1e", "#a0704e"]
INK, GREY, FRONT, RULE, PAPER = "#111418", "#6b7280", "#d7dae0", "#e8eaee", "#fffffe"
IN_THE_DARK = {INK: "#e6e9ee", GREY: "#9ba6b5", FRONT: "#414a59", RULE: "#2b323d", PAPER: "#1a1f27"}
# Markers and dashes vary as well as colours, so that a figure can be read in greyscale.
MARKERS = "osD^vPX*"
DASHES = ["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2))]
# Controls have no colour, so that they stand apart from the methods. The keys are the names of their arms.
CONTROLS = {"voting": (INK, "s", "--"), "solo": (GREY, "^", "-."), "placebo": (GREY, "D", DASHES[3])}
OTHER_CONTROL = (GREY, "X", DASHES[4])
GOLDEN_TURN = 0.381966


def colour(index: int) -> str:
    """Returns a colour of the palette. Past its end, each new hue falls in the widest gap between the earlier ones."""
    if index < len(COLOURS):
        return COLOURS[index]
    shades = [colorsys.hls_to_rgb(index * GOLDEN_TURN % 1, lightness / 100, 0.65) for lightness in range(20, 80)]
    return to_hex(min(shades, key=lambda shade: abs(luminance(shade) - (0.17, 0.21, 0.25)[index % 3])))


def luminance(rgb: Sequence[float]) -> float:
    return float(sum(share * part**2.2 for share, part in zip((0.2126, 0.7152, 0.0722), rgb, strict=True)))


def style(index: int) -> Look:
    """Returns the look of the series with this number. Each time the markers run out, they are filled differently."""
    turn, shape = divmod(index, len(MARKERS))
    look = look_of(colour(index), MARKERS[shape], DASHES[index % len(DASHES)])
    return look | {"fillstyle": ("full", "left", "bottom", "right", "top")[turn % 5], "zorder": 4}


def look_of(colour: str, marker: str, dashes: Any) -> Look:
    sizes = {"markeredgewidth": 0.7, "markersize": 4, "clip_on": False}
    return {"color": colour, "marker": marker, "linestyle": dashes, "markerfacecoloralt": PAPER} | sizes


def control_look(arm: str) -> Look:
    """Returns the look of a control, which always has a hollow marker."""
    return look_of(*CONTROLS.get(arm, OTHER_CONTROL)) | {"markerfacecolor": PAPER, "markersize": 3.5, "zorder": 3}


def baseline_look(index: int = 0) -> Look:
    """Returns the look of a figure's copy baseline. Each further one has one more dot."""
    return {"color": GREY, "linestyle": (0, (5, 1.5, *(1, 1.5) * (index - 1))) if index else ":", "linewidth": 0.8}


class Styles:
    """Numbers the methods in the order in which the store first ran them, so that a filter changes no look."""

    def __init__(self, runs: Runs, sizes: Iterable[str]) -> None:
        ignored, own_sizes = {*ADDITIONS, *sizes}, runs._sizes()
        methods: dict[str, int] = {}
        self.numbers = {}
        for run, settings in runs.settings().items():
            kept = {name: value for name, value in flat(settings).items() if name not in {*ignored, *own_sizes[run]}}
            self.numbers[run] = methods.setdefault(digest(kept), len(methods))
        self.first_unused = len(methods)

    def colour_of(self, result: Result) -> str:
        return colour(self.numbers[result.run])

    def of_run(self, result: Result) -> Look:
        return style(self.numbers[result.run])

    def of_lines(self, lines: Iterable[Sequence[Result]]) -> list[Look]:
        """Returns a different look for each line of one figure.

        A line through several methods has a colour that no method has. A method's second line, such as one on other
        tasks, keeps its colour and changes its marker and dashes.
        """
        looks, unused = [], self.first_unused
        earlier: Counter[int] = Counter()
        for line in lines:
            number, *others = {self.numbers[result.run] for result in line}
            if others:
                number, unused = unused, unused + 1
            looks.append(style(number + earlier[number]) | {"color": colour(number)})
            earlier[number] += 1
        return looks
