"""Builds the sections that set several runs side by side: a list, a pair, and the end of a sweep."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from debate.analysis.comparison import Comparison
from debate.analysis.conclusion import Place, ranking
from debate.analysis.methods import WORDINGS, headlines_over_wordings
from debate.analysis.result import Result
from debate.display.conclusions import FINDINGS, against_voting, best_of, statement_of
from debate.display.names import (
    arm_in_full,
    described,
    full_titles,
    labels_of,
    marks,
    metric_title,
    rescored,
    set_name,
    split_labels,
    subject_title,
)
from debate.display.phrases import count, percent, percent_interval, points, setting_text
from debate.display.run_sections import COPY, INTERVAL, spend_column, unreadable_column
from debate.display.sections import Column, Section, columns_of, filled
from debate.display.wording import once_each
from debate.protocols.control import arm_name
from debate.store.records import DEBATE, VOTING
from debate.store.spec import flat, varying


def list_of_runs(results: Sequence[Result], titles: Sequence[str], running: Collection[str] = ()) -> Section:
    """Lists runs. The cost and the unreadable turns are those of the method alone."""
    methods = [result.arms.get(DEBATE) for result in results]
    metrics = {metric_title(result.score_name) for result in results}
    scores = [
        each.headline and percent(each.headline.score) + (f" {each.provenance.compared}" if len(metrics) > 1 else "")
        for each in results
    ]
    columns = filled(
        Column("run", [result.run for result in results], is_text=True),
        Column("name", [result.name for result in results], is_text=True),
        Column("experiment", titles, is_text=True),
        Column("tasks", [tasks_cell(result, result.run in running) for result in results], is_text=True),
        Column(metrics.pop() if len(metrics) == 1 else "score", scores),
        Column(INTERVAL, [each.headline and percent_interval(each.headline.interval) for each in results]),
        spend_column(methods),
        unreadable_column(methods),
        Column("finding", list(map(finding_cell, results))),
    )
    return Section(count(len(results), "run"), columns)


def tasks_cell(result: Result, is_running: bool) -> str:
    source = f" of {set_name(result)}" if result.by_family else ""
    done = "the method is done" if result.method_is_complete and not result.complete else f"{result.tasks_done} done"
    state = f" ({'running' if is_running else 'incomplete'}, {done})"
    tasks = f"{result.tasks_done if result.complete else result.tasks}{source}"
    return tasks + (state if is_running or not result.complete else "") + marks(result)


def finding_cell(result: Result) -> str | None:
    """Returns a run's finding in a few words, with a mark if its controls were biased. `show` gives the reasons."""
    words = [FINDINGS[result.finding].words] if result.finding else []
    if any(note.kind == "fault_of_voting" for note in result.notices):
        words.append("(biased controls)")
    return " ".join(words) or None


def differing_settings(results: Sequence[Result]) -> Section:
    settings = [flat(result.settings) | {"set of tasks": set_name(result)} for result in results]
    rows = [
        (name, *(setting_text(name, each[name]) if name in each else None for each in settings))
        for name in varying(settings)
    ]
    headers = ["setting", *(result.name or result.run for result in results)]
    notes = list(dict.fromkeys(filter(None, map(rescored, results))))
    return Section("Settings that differ", columns_of(headers, rows, texts=len(headers)), notes)


def pair_of_runs(comparison: Comparison, results: Sequence[Result]) -> Section:
    """Sets two runs side by side. If the test used fewer tasks than they have, those scores have a column too."""
    sides, title = [comparison.first, comparison.second], metric_title(comparison.metric)
    wholes = [each.final.named(comparison.metric) if each.final and each.headline else None for each in results]
    names, tested = [side.name for side in sides], [percent(side.score) for side in sides]
    if comparison.copy_input:
        names.append(COPY)
        tested.append(percent(comparison.copy_input))
    intervals = Column(INTERVAL, [each and percent_interval(each.interval) for each in wholes])
    scores = [Column(title, tested), intervals]
    if any(result.tasks_scored != comparison.tasks for result in results):
        own = Column(title, [each and percent(each.score) for each in wholes])
        scores = [own, intervals, Column(f"{title} on the {comparison.tasks:,} shared", tested)]
    has_repeats = any(result.settings["repeats"] > 1 for result in results)
    columns = filled(
        Column("", names, is_text=True),
        *scores,
        spend_column(sides, " of one repeat" if has_repeats else ""),
        Column("tasks won", [str(comparison.wins), str(comparison.losses)]),
    )
    return Section("The paired test", columns, [" ".join(statement_of(comparison))])


def rankable(results: Sequence[Result]) -> list[list[Result]]:
    """Groups runs by their tasks and their metric, because only runs that share both can be ranked."""
    groups = defaultdict(list)
    for result in results:
        groups[result.tasks_hash, result.score_name].append(result)
    return list(groups.values())


def method_titles(results: Sequence[Result]) -> tuple[str, list[str]]:
    """Returns what the runs' titles share, and the rest of each, which always names its protocol."""
    return split_labels(labels_of(described(results)), kept=["protocol", "size"])


def place_names(places: Sequence[Place], results: Sequence[Result]) -> list[str]:
    """Names each method by its run's name or else its title, the first by both, and each control with its run."""
    titles = dict(zip((result.run for result in results), method_titles(results)[1], strict=True))
    names: list[str] = []
    for place in places:
        name, title = place.result.name, titles[place.result.run]
        if place.arm == DEBATE:
            names.append(title if not name else name if names else f"{title} ({name})")
        else:
            whose = f" (a control of {name or title})" if len(results) > 1 else ""
            control = arm_in_full(place.result, VOTING) if place.arm == VOTING else subject_title(arm_name(place.arm))
            names.append(control + whose)
    return names


def end_of_sweep(results: Sequence[Result]) -> Section:
    """Lists a sweep's runs, which must be corrected together, and ends with its answer."""
    shared, titles = split_labels(labels_of(described(results)))
    sets = set(map(set_name, results))
    about = ", ".join(filter(None, [shared, sets.pop() if len(sets) == 1 else ""]))
    unfinished = sum(not result.complete for result in results)
    answer = [f"INCOMPLETE: {unfinished} of {count(len(results), 'run')} did not finish."] if unfinished else []
    answer += [*best_of_sweep(results), *against_voting(results), *dict.fromkeys(filter(None, map(rescored, results)))]
    answer += once_each([(result.run, result.notes_on_conclusion) for result in results])
    title = f"A sweep of {count(len(results), 'run')}{about and ': '}{about}"
    return Section(title, list_of_runs(results, titles).columns, [*spreads_of(results), " ".join(answer)])


def best_of_sweep(results: Sequence[Result]) -> list[str]:
    # A run is listed once for each margin that was swept.
    scored = list({(result.run, result.score_name): result for result in results if result.headline}.values())
    if not scored:
        return ["No run has a score."]
    if len(rankable(scored)) > 1:
        return ["The runs differ in their tasks or their metric, so their scores are not ranked."]
    places = ranking(scored)
    return best_of(places, place_names(places, scored))


def spreads_of(results: Sequence[Result]) -> list[str]:
    """Returns a sentence for each set of runs that differ only in the wording of their prompts."""
    names = dict(zip((result.run for result in results), full_titles(results, ignore=WORDINGS), strict=True))
    return [
        f"{names[spread.runs[0]]}, over {len(spread.runs)} wordings: the mean score is {percent(spread.mean)} "
        f"(95% interval {percent_interval(spread.interval)}), and the wordings have a standard deviation of "
        f"{points(spread.standard_deviation)} points."
        for spread in headlines_over_wordings(results)
    ]
