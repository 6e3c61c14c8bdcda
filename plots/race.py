"""Draws a search's race, with the place where each candidate left it, and beside it the winner's test."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from arc.metrics import score_name
from debate.analysis.racing import FIRST_STEP
from debate.analysis.result import Result
from debate.analysis.search_result import Racer, SearchResult
from debate.display.search_sections import answer_of_search, exit_in_words, racer_names, remarks_on_race, search_title
from debate.display.sections import Section
from debate.store.records import DEBATE, VOTING
from plots.chart import Canvas, Chart, Record, set_score_axis
from plots.styles import COLOURS, GREY, PAPER, Look, control_look, look_of

# The colour and the marker of the place where a candidate left.
ENDS = {
    "won": (COLOURS[0], "o"),
    "behind": (GREY, "x"),
    "too_dear": (COLOURS[1], "^"),
    "out_of_money": (COLOURS[4], "s"),
    None: (COLOURS[2], ">"),
}
MOST_NUMBERED = 3
"""So many of those that stayed longest are named in the caption."""
TICKS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
WIDTHS = (4, 1)
"""Of the race's panel and the test's."""


def name_of_race(search: SearchResult) -> str:
    return f"race_{search.id}"


def race(search: SearchResult) -> Chart | None:
    """Returns None if no candidate has a score yet."""
    named = [pair for pair in zip(search.racers, racer_names(search.racers)[1], strict=True) if pair[0].scores]
    if not named:
        return None
    canvas, test = Canvas(), search.test if search.is_complete else None
    axes, metric = canvas.axes, score_name(search.metric)
    first = min(FIRST_STEP, *(len(racer.scores) for racer, _ in named))
    ends: dict[str, Artist] = {exit_in_words(racer, search): draw_racer(axes, racer, first) for racer, _ in named}
    records = [record for racer, name in named for record in records_of(racer, name, metric)]
    last = max(len(racer.scores) for racer, _ in named)
    axes.set(xscale="log", xlim=(0.9 * first, 1.15 * last), xlabel="tasks played in the race")
    ticks = [tick for tick in TICKS if first <= tick <= last] or [last]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.xaxis.set_minor_locator(NullLocator())
    if test:
        grid = canvas.figure.add_gridspec(1, 2, width_ratios=WIDTHS)
        axes.set_subplotspec(grid[0])
        records += draw_test(canvas.figure.add_subplot(grid[1], sharey=axes), test, named[0][1], ends)
    set_score_axis(axes, records)
    canvas.add_legend(ends)
    places = [(len(racer.scores), racer.scores[-1]) for racer, _ in named]
    numbers = canvas.numbers_for([name for _, name in named[:MOST_NUMBERED]])
    colours = [ENDS[racer.exit][0] for racer, _ in named]
    canvas.label_points(list(zip(places, numbers, colours, strict=False)), places)
    shown = "Each line is a candidate's score so far, and ends where it left the race."
    shown += " The test is on other tasks, and its vertical lines are 95% intervals." if test else ""
    notes = [" ".join([shown, *remarks_on_race(search)]), " ".join(answer_of_search(search))]
    return canvas.chart(name_of_race(search), Section(f"{search_title(search)}.", notes=notes, records=records))


def draw_racer(axes: Axes, racer: Racer, first: int) -> Artist:
    """Draws a candidate's line, and returns the marker at its end."""
    (colour, marker), played, has_won = ENDS[racer.exit], len(racer.scores), racer.exit == "won"
    line: Look = {"linewidth": 1.4, "zorder": 4} if has_won else {"linewidth": 0.5, "alpha": 0.4}
    axes.plot(range(first, played + 1), racer.scores[first - 1 :], color=colour, **line)
    look: Look = look_of(colour, marker, "") | {
        "markerfacecolor": colour if has_won else PAPER,
        "zorder": 5 if has_won else 3,
    }
    return axes.plot(played, racer.scores[-1], **look)[0]


def records_of(racer: Racer, name: str, metric: str) -> list[Record]:
    about = {"part": "race", "run": racer.run, "name": name, "exit": racer.exit, "metric": metric}
    return [
        about | {"tasks": tasks, "score": score, "low": None, "high": None}
        for tasks, score in enumerate(racer.scores, 1)
    ]


def draw_test(axes: Axes, test: Result, winner: str, legend: dict[str, Artist]) -> list[Record]:
    """Draws the winner and voting on the held-out tasks, and adds voting to the legend."""
    records = []
    looks = {DEBATE: look_of(*ENDS["won"], ""), VOTING: control_look(VOTING) | {"linestyle": ""}}
    for place, (arm, look) in enumerate(looks.items()):
        if headline := test.headline_of(arm):
            low, high = headline.interval
            axes.vlines(place, low, high, color=look["color"], linewidth=0.8)
            [marker] = axes.plot(place, headline.score, **look)
            legend |= {VOTING: marker} if arm == VOTING else {}
            about = {"part": "test", "run": test.run, "name": winner if arm == DEBATE else VOTING, "exit": None}
            figures = {"tasks": test.tasks_scored, "score": headline.score, "low": low, "high": high}
            records.append(about | {"metric": test.score_name} | figures)
    axes.set(xlim=(-0.8, 1.8), xlabel="in the test")
    axes.set_xticks([0.5], [f"{test.tasks_scored:,}"])
    axes.grid(axis="y")
    axes.tick_params(axis="y", left=False, labelleft=False)
    return records
