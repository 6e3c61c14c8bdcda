"""Chooses which figures to draw for a store's runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from arc import InputError
from arc.terminal import say
from debate.analysis.comparison import Comparison
from debate.analysis.methods import USUAL_SIZES, WORDINGS, checked_sizes
from debate.analysis.result import Result
from debate.analysis.search_result import SearchResult
from debate.display.phrases import count
from debate.reading.runs import Runs
from debate.store.spec import varying
from plots import single, sweeps
from plots.chart import Chart
from plots.effects import differences
from plots.methods import methods_by_cost
from plots.series import facts_of, has_axes, line_labels, lines_along, place_on
from plots.styles import Styles

# These get no figure of the score against them, because they show as lines or have other figures.
NO_AXIS = ("model", "models", "direct", "split", "tasks", "pool", "templates", "endpoint", *USUAL_SIZES, *WORDINGS)
FEW_RUNS = 4
"""Beyond this many runs, the figures of single runs are drawn only for --run."""
Held = Mapping[str, int | None]
"""The values of --agents and --rounds."""


def all_charts(
    runs: Runs,
    results: Sequence[Result],
    together: Sequence[Result],
    effects: Mapping[str, Comparison],
    flags: dict[str, Any],
) -> Iterator[Chart]:
    """Draws the figures one by one. `together` holds the results in the one metric that figures of several need."""
    sizes = checked_sizes(flags["size"], runs.settings().values())
    styles, held = Styles(runs, sizes), {name: flags[name] for name in ("agents", "rounds")}
    drawn, by_id = drawable(together, flags["include_incomplete"]), {each.run: each for each in together}
    if effects:
        yield differences(together, effects, sizes, styles)
    if flags["axis"] or flags["lines"]:
        yield from chosen_charts(drawn, flags["axis"], flags["lines"], held, styles)
        return
    yield from methods_by_cost(lambda run: runs.transcripts(by_id[run]), drawn, sizes, styles)
    yield from sweep_charts(drawn, held, styles)
    if flags["ids"] or len(drawn) <= FEW_RUNS:
        yield from run_charts(drawable(results, flags["include_incomplete"]), styles)
    else:
        say(f"With more than {FEW_RUNS} runs, the figures of single runs are drawn only for --run.")


def searches_of(runs: Runs, results: Sequence[Result]) -> list[SearchResult]:
    """Returns the searches in which these runs were candidates or tests, and those that have no test yet."""
    ids = {id for result in results for id in (result.run, result.candidate_in)}
    return [each for each in runs._searches() if not each.test or ids & {each.id, each.test.run}]


def drawable(results: Sequence[Result], include_incomplete: bool) -> list[Result]:
    """Returns the runs that have scores to draw."""
    return [result for result in results if result.final and (result.method_is_complete or include_incomplete)]


def sweep_charts(results: Sequence[Result], held: Held, styles: Styles) -> Iterator[Chart]:
    """Draws the score against rounds, agents and each setting that was swept, and the heat maps."""
    swept = {
        axis: along
        for axis in varying(list(map(facts_of, results)), ignore=NO_AXIS)
        if (along := [result for line in lines_along([axis], results) if len(line) > 1 for result in line])
    }
    for axis, other in (("rounds", "agents"), ("agents", "rounds")):
        placed, asked = [result for result in results if has_axes(result, [axis])], held[other]
        if swept and not asked and len({place_on(axis, result) for result in placed}) == 1:
            continue  # it would crowd every run on one tick
        by_size = defaultdict(list)
        for result in placed:
            by_size[place_on(other, result)].append(result)
        enough = {size: chosen for size, chosen in by_size.items() if has_several_points(chosen, axis)}
        size = asked or size_to_hold(enough, axis)
        if size in enough:
            yield sweeps.against(axis, enough[size], styles, f" at {count(size, other[:-1])}" if size else "")
        elif asked:
            who = "Only one run has" if asked in by_size else "No run has"
            say(f"{who} {count(asked, other[:-1])}, so there is no figure of the score against {axis}.")
    yield from (sweeps.against(axis, along, styles) for axis, along in swept.items())
    yield from sweeps.heat_maps(results)
    yield from sweeps.wording_tables(results)


def size_to_hold(by_size: Mapping[int, Sequence[Result]], axis: str) -> int | None:
    """Returns the number of agents or of rounds to hold fixed while the score is drawn against the other one.

    It prefers a number whose runs differ along the axis, then the number 2, and then the number with the most runs.
    """

    def merit(size: int) -> tuple[bool, bool, int]:
        places = {place_on(axis, result) for result in by_size[size]}
        return len(places) > 1, size == 2, len(by_size[size])

    return max(by_size, key=merit, default=None)


def has_several_points(results: Sequence[Result], axis: str) -> bool:
    return sum(map(len, lines_along([axis], results))) > 1


def run_charts(results: Sequence[Result], styles: Styles) -> Iterator[Chart]:
    """Draws the figures of single runs, each in its run's own metric."""
    # A longer debate's figures by round include a shorter one's.
    longest = {max(line, key=lambda result: len(result.by_round)).run for line in lines_along(["rounds"], results)}
    for result in results:
        if result.control_curves and (chart := single.score_against_cost(result, styles)):
            yield chart
        if result.run in longest or result.control_curves:
            if len(result.by_round) > 1:
                yield single.dynamics(result)
            sources = dict.fromkeys(each.source for each in result.calibration)
            if sources.keys() - {"agreement"} or result.control_curves:
                yield from (single.reliability(result, source) for source in sources)


def chosen_charts(
    results: Sequence[Result], axis: str | None, lines: str | None, held: Held, styles: Styles
) -> Iterator[Chart]:
    """Draws what --x and --lines ask for. With `lines`, runs that differ in a third setting get their own figure."""
    axes = [name.replace("-", "_") for name in filter(None, [axis or "rounds", lines])]
    for name, value in held.items():
        results = [result for result in results if value in (None, place_on(name, result)) or name in axes]
    if not results:
        raise InputError("no run to draw has these --agents and --rounds")
    known = dict.fromkeys(name for result in results for name in facts_of(result))
    if unknown := [name for name in axes if name not in known]:
        raise InputError(f"there is no setting {unknown[0]}; the settings are {', '.join(known)}")
    results = [result for result in results if has_axes(result, axes)]
    if not results:
        raise InputError(f"no protocol among these runs has {'both ' * (len(axes) > 1)}{' and '.join(axes)}")
    groups = lines_along(axes, results) if lines else [list(results)]
    for group, label in zip(groups, line_labels(groups, axes)[1], strict=True):
        if not has_several_points(group, axes[0]):
            say(f"The score against {axes[0].replace('_', ' ')} is not drawn for {label}, which has only one point.")
        elif len(groups) == 1:
            yield sweeps.against(axes[0], group, styles)
        else:
            yield sweeps.against(axes[0], group, styles, f" for {label}", f"_{group[0].run}")
