"""Builds the tables of headline scores: for a run's arms, for two compared runs, and for a list of runs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rich.console import RenderableType
from rich.table import Table

from debate.analysis.caveats import is_equal_spend
from debate.analysis.comparison import Comparison, Side
from debate.analysis.labels import (
    arm_title,
    dollars,
    metric_title,
    percent,
    percent_interval,
    points,
    set_name,
    skipped_mark,
    trained_mark,
)
from debate.analysis.plain_answer import FINDINGS
from debate.analysis.result import ArmTotals, Result
from debate.analysis.strongest_vote import VotingRule
from debate.cli.console import fits_across, table, wrapped
from debate.store.records import DEBATE, VOTING

INTERVAL = "95% interval"
COPY = "copying the input"


class Column(NamedTuple):
    header: str
    cells: Sequence[object]


def table_of_columns(words: Sequence[Column], figures: Sequence[Column]) -> Table:
    """Makes a table whose columns of words come first. A column may end early, and one without a cell is left out."""
    words, figures = ([column for column in group if any(column.cells)] for group in (words, figures))
    columns, length = [*words, *figures], len(words[0].cells) if words else 0
    rows = zip(*([*column.cells, *[""] * (length - len(column.cells))] for column in columns), strict=True)
    return table([column.header for column in columns], rows, figures_from=len(words))


def spend_column(spends: Sequence[ArmTotals | Side | VotingRule | None], suffix: str = "") -> Column:
    """Gives dollars where there is a price, and tokens for models that have none, such as local ones."""
    has_prices = any(each and each.cost_usd for each in spends)

    def cell(spent: ArmTotals | Side | VotingRule | None) -> str | None:
        if spent and spent.cost_usd:
            return dollars(spent.cost_usd)
        return f"{spent.tokens:,.0f}{' tokens' if has_prices else ''}" if spent and spent.tokens else None

    return Column(("cost" if has_prices else "tokens") + suffix, list(map(cell, spends)))


def unreadable_column(totals: Sequence[ArmTotals | None]) -> Column:
    return Column("unreadable turns", [each and f"{each.unreadable:,} of {each.turns:,}" for each in totals])


def headline_columns(results: Sequence[Result]) -> list[Column]:
    """Gives each run's headline score and its interval. If the runs' metrics differ, each score names its own."""
    metrics = {metric_title(result.score_name) for result in results}
    scores = [
        each.headline and percent(each.headline.score) + (f" {each.provenance.compared}" if len(metrics) > 1 else "")
        for each in results
    ]
    intervals = [each.headline and percent_interval(each.headline.interval) for each in results]
    return [Column(metrics.pop() if len(metrics) == 1 else "score", scores), Column(INTERVAL, intervals)]


def arms_table(result: Result, arms: Sequence[str]) -> Table:
    """Sets the method beside its controls."""
    headlines, totals = list(map(result.headline_of, arms)), [result.arms[arm] for arm in arms]
    names, scores = [name_of_arm(result, arm) for arm in arms], [each and percent(each.score) for each in headlines]
    # A copy of the input solves almost no task, but it gets many cells right, so a soft score needs it beside it.
    if result.final and result.headline and (copied := result.final.scores["copy_input"][result.metric]):
        names.append(COPY)
        scores.append(percent(copied))
    intervals = Column(INTERVAL, [each and percent_interval(each.interval) for each in headlines])
    figures = [Column(metric_title(result.score_name), scores), intervals, spend_column(totals)]
    return table_of_columns([Column("", names)], [*figures, unreadable_column(totals)])


def voting_table(result: Result) -> Table:
    rules = result.voting_rules
    names = [f"{rule.rule}{' (strongest)' if rule.is_strongest else ''}" for rule in rules]
    figures = [
        Column("most samples", [f"{rule.size:.1f}" for rule in rules]),
        Column(metric_title(result.score_name), in_percent([rule.score for rule in rules])),
        spend_column(rules),
    ]
    return table_of_columns([Column("model", [rule.model for rule in rules]), Column("rule", names)], figures)


def in_percent(scores: Sequence[float | None]) -> list[str | None]:
    return [None if score is None else percent(score) for score in scores]


def name_of_arm(result: Result, arm: str) -> str:
    """Returns an arm's title. Voting is said to have the same cost only if a comparison found that it had."""
    if arm == VOTING and not any(each.arm == arm and is_equal_spend(each.spend_ratio) for each in result.comparisons):
        return VOTING
    return arm_title(arm, result.settings)


def difference_text(difference: float, interval: tuple[float, float]) -> str:
    """Shows a difference in points, as in "-1.7 (-9.5 to +5.2)"."""
    return f"{points(difference, '+')} ({points(interval[0], '+')} to {points(interval[1], '+')})"


def comparison_table(comparison: Comparison, results: Sequence[Result]) -> Table:
    """Sets two runs side by side. If the test used fewer tasks than they have, those scores have a column too."""
    sides = [comparison.first, comparison.second]
    wholes = [each.final.named(comparison.metric) if each.final and each.headline else None for each in results]
    headline = Column(metric_title(comparison.metric), [each and percent(each.score) for each in wholes])
    intervals = Column(INTERVAL, [each and percent_interval(each.interval) for each in wholes])
    tested = Column(metric_title(comparison.metric), [percent(side.score) for side in sides])
    if any(result.tasks_scored != comparison.tasks for result in results):
        tested = tested._replace(header=f"{tested.header} on the {comparison.tasks:,} shared")
    names = [side.name for side in sides]
    is_headline = tested == headline
    if comparison.copy_input:
        names.append(COPY)
        tested = tested._replace(cells=[*tested.cells, percent(comparison.copy_input)])
    figures = [tested, intervals] if is_headline else [headline, intervals, tested]
    has_repeats = any(result.settings["repeats"] > 1 for result in results)
    figures.append(spend_column(sides, " of one repeat" if has_repeats else ""))
    figures.append(Column("tasks won", [str(comparison.wins), str(comparison.losses)]))
    return table_of_columns([Column("", names)], figures)


def list_of_runs(
    results: Sequence[Result], titles: Sequence[str], running: Collection[str] = ()
) -> list[RenderableType]:
    """Lists runs in a table. The cost and the unreadable turns are those of the method alone.

    In a narrow terminal the unreadable turns are left out, and then the titles move under the table.
    """
    methods = [result.arms.get(DEBATE) for result in results]
    ids = [Column("run", [result.run for result in results]), Column("name", [result.name for result in results])]
    experiments = Column("experiment", titles)
    tasks = Column("tasks", [tasks_text(result, result.run in running) for result in results])
    findings = Column("finding", list(map(finding_text, results)))
    figures = [*headline_columns(results), spend_column(methods)]
    for shown in ([*figures, unreadable_column(methods), findings], [*figures, findings]):
        if fits_across(whole := table_of_columns([*ids, experiments, tasks], shown)):
            return [whole]
    words = [*ids, tasks]
    if not fits_across(table_of_columns(words, shown)):
        words = [Column("run or name", [result.name or result.run for result in results]), tasks]
    legend = [
        wrapped(title, first=f"{result.run}  ", rest=" " * (len(result.run) + 2))
        for result, title in zip(results, named(results, titles), strict=True)
    ]
    return [table_of_columns(words, shown), "", *legend]


def named(results: Sequence[Result], titles: Sequence[str]) -> list[str]:
    return [": ".join(filter(None, [result.name, title])) for result, title in zip(results, titles, strict=True)]


def tasks_text(result: Result, is_running: bool) -> str:
    source = f" of {set_name(result)}" if result.by_family else ""
    state = f" ({'running' if is_running else 'incomplete'}, {result.tasks_done} done)"
    tasks = f"{result.tasks_done if result.complete else result.tasks}{source}"
    marks = skipped_mark(result.skipped_tasks) + trained_mark(result.trained_on)
    return tasks + (state if is_running or not result.complete else "") + marks


def finding_text(result: Result) -> str | None:
    """Returns a run's finding in a few words, with a mark if its controls were biased. `show` gives the reasons."""
    is_biased = any("biased" in warning for warning in result.warnings)
    words = [FINDINGS.get(result.finding or ""), "(biased controls)" if is_biased else None]
    return " ".join(filter(None, words)) or None
