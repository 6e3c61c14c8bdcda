"""Chooses which figures to draw for a store's runs, and in which metric."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from arc import InputError
from arc.metrics import score_name
from arc.terminal import say
from debate import labels
from debate.analysis.variants import WORDINGS
from debate.display.phrases import count
from plots import single, sweeps
from plots.chart import Chart, score_label
from plots.series import Point, families, family_names, has_axes
from plots.styles import Styles

# These settings get no figure of the score against them, because they show as lines or have other figures.
NO_AXIS = (
    "model",
    "direct",
    "agents",
    "rounds",
    "split",
    "tasks",
    "pool",
    "templates",
    "endpoint",
    "models",
    *WORDINGS,
)


def drawable(points: Sequence[Point], include_incomplete: bool) -> list[Point]:
    """Returns the runs that have scores to draw, and tells the user which were left out."""
    drawn, left_out = [], []
    for point in points:
        if point.final and (point.result.method_is_complete or include_incomplete):
            drawn.append(point)
        else:
            left_out.append(point.result.run)
    if left_out:
        hint = "" if include_incomplete else " (see --include-incomplete)"
        say(f"Left out of the figures, as incomplete or unscored: {', '.join(left_out)}{hint}.")
    return drawn


def noting_other_headline(point: Point, shown: str) -> Point:
    """Returns the run with a further caveat, if it is shown in another metric than that of its headline score."""
    if point.result.score_name == shown:
        return point
    note = f"The headline of this run is in another metric ({score_label(point.result.score_name)})."
    return replace(point, caveats=[*point.caveats, note])


def sweep_charts(
    points: Sequence[Point], metric: str, agents: int | None, rounds: int | None, styles: Styles
) -> Iterator[Chart]:
    """Draws the score against rounds, agents and each setting that was swept, and the heat maps."""
    if not points:
        return
    swept = {
        axis: along
        for axis in labels.varying([point.facts for point in points], ignore=NO_AXIS)
        if (along := [point for family in families(points, [axis]) if len(family) > 1 for point in family])
    }
    for axis, held, value in (("rounds", "agents", agents), ("agents", "rounds", rounds)):
        placed = [point for point in points if has_axes(point, [axis])]
        if swept and not value and len({point.place_on(axis) for point in placed}) == 1:
            continue  # it would crowd every run on one tick
        by_size = defaultdict(list)
        for point in placed:
            by_size[point.place_on(held)].append(point)
        enough = {size: chosen for size, chosen in by_size.items() if has_several_points(chosen, axis)}
        size = value or size_to_hold(enough, axis)
        if size in enough:
            note = f", with {count(size, held[:-1])}" if size else ""
            yield sweeps.against(enough[size], axis, metric, styles, note=note)
        elif value:
            who = "Only one run has" if value in by_size else "No run has"
            say(f"{who} {count(value, held[:-1])}, so there is no figure of the score against {axis}.")
    yield from (sweeps.against(along, axis, metric, styles) for axis, along in swept.items())
    yield from sweeps.heat_maps(points, metric)
    yield from sweeps.wording_tables(points, metric)


def size_to_hold(by_size: Mapping[int, Sequence[Point]], axis: str) -> int | None:
    """Returns the number of agents or of rounds to hold fixed while the score is drawn against the other one.

    It prefers a number whose runs differ along the axis, then the number 2, and then the number with the most runs.
    """

    def merit(size: int) -> tuple[bool, bool, int]:
        places = {point.place_on(axis) for point in by_size[size]}
        return len(places) > 1, size == 2, len(by_size[size])

    return max(by_size, key=merit, default=None)


def has_several_points(points: Sequence[Point], axis: str) -> bool:
    """Says whether a figure of the score against this axis would have more than one point."""
    return sum(map(len, families(points, [axis]))) > 1


def run_charts(points: Sequence[Point], asked: str | None, styles: Styles) -> Iterator[Chart]:
    """Draws the figures of single runs. Each shows its run's headline score, unless another was asked for."""
    # A longer debate's figures by round include a shorter one's.
    longest = {
        max(family, key=lambda point: point.place_on("rounds")).result.run for family in families(points, ["rounds"])
    }
    for point in points:
        if point.result.control_curves:
            yield single.score_against_cost(point, score_name(asked or point.result.score_name), styles)
        if point.result.run in longest or point.result.control_curves:
            if len(point.result.by_round) > 1:
                yield single.dynamics(point)
            sources = dict.fromkeys(each.source for each in point.result.calibration)
            if sources.keys() - {"agreement"} or point.result.control_curves:
                yield from (single.reliability(point, source) for source in sources)


def chosen_charts(
    points: Sequence[Point],
    metric: str,
    axis: str | None,
    lines: str | None,
    agents: int | None,
    rounds: int | None,
    styles: Styles,
) -> Iterator[Chart]:
    """Draws what --x and --lines ask for. With `lines`, runs that differ in a third setting get their own figure."""
    axes = [name.replace("-", "_") for name in filter(None, [axis or "rounds", lines])]
    for name, value in (("agents", agents), ("rounds", rounds)):
        points = [point for point in points if value in (None, point.place_on(name)) or name in axes]
    if not points:
        raise InputError("no run to draw has these --agents and --rounds")
    known = dict.fromkeys(name for point in points for name in point.facts)
    if unknown := [name for name in axes if name not in known]:
        raise InputError(f"there is no setting {unknown[0]}; the settings are {', '.join(known)}")
    points = [point for point in points if has_axes(point, axes)]
    if not points:
        raise InputError(f"no protocol among these runs has {'both ' * (len(axes) > 1)}{' and '.join(axes)}")
    groups = families(points, axes) if lines else [list(points)]
    for group, label in zip(groups, family_names(groups, axes), strict=True):
        if not has_several_points(group, axes[0]):
            say(f"The score against {axes[0].replace('_', ' ')} is not drawn for {label}, which has only one point.")
        elif len(groups) == 1:
            yield sweeps.against(group, axes[0], metric, styles)
        else:
            name = f"score_by_{axes[0]}_{group[0].result.run}"
            yield sweeps.against(group, axes[0], metric, styles, note=f": {label}", name=name)
