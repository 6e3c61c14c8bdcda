"""Decides what is compared with what: a method with its controls, runs with each other, and all with the best."""

from collections.abc import Sequence
from dataclasses import fields
from math import comb, inf
from typing import NamedTuple

from arc import InputError
from arc.difference import MARGIN, Difference, Standard
from arc.metrics import is_of_agents
from debate.analysis.comparison import SHARES, Comparison, Series, compare, final_look, standard_among, standard_of
from debate.analysis.notes import Note, about, another_metric, few_recorded, note, planned_metrics, stored_notes
from debate.analysis.rescoring import AS_STORED, Scoring
from debate.analysis.result import Finding, Result
from debate.analysis.score_table import ScoreTable
from debate.protocols.control import arm_name
from debate.protocols.method import method_name
from debate.store.records import DEBATE, VOTING, Vote
from debate.store.run import Run
from debate.store.spec import varying
from debate.verdicts.voting_rules import Unit

BY_OUTCOME: dict[str, Finding] = {
    "higher": "beats_voting",
    "lower": "loses_to_voting",
    "no difference": "no_difference",
    "inconclusive": "inconclusive",
}
FORMAT_SETTINGS = {"answer_format", "grid_format", "format_wording"}


def against_controls(
    table: ScoreTable, run: Run, arms: Sequence[str], own_notes: Sequence[Note] = (), scoring: Scoring = AS_STORED
) -> list[Comparison]:
    """Compares the method with each complete control. Voting is tested alone, and the others among themselves."""
    metric, standard = scoring.metric_of(run), standard_of(run, scoring.margin)
    # More samples cannot change the agents' mean, so that is not compared with voting.
    controls = [arm for arm in arms if arm != DEBATE and not (is_of_agents(metric) and arm.startswith(VOTING))]
    if not controls:
        return []
    method = Series.of(method_name(run.settings.protocol), table.final(), metric, own_notes)
    tested = {VOTING: against_voting(method, table, run.votes, metric, standard)} if VOTING in controls else {}
    others = [arm for arm in controls if arm != VOTING]
    contests = [(method, [Series.of(arm_name(arm), table.final(arm), metric)]) for arm in others]
    tested |= zip(others, compare(contests, metric, standard), strict=True)
    comparisons = []
    for arm, each in tested.items():
        each = each.with_notes(*another_metric(planned_metrics(run), metric), *looked_several_times(run, each))
        if arm.startswith(VOTING):
            each = each.with_notes(*stored_notes(run, "voting"), *beaten_by_one_model(tested))
            short = {model for vote in run.votes if vote.ran_out for model in vote.models}
            each = each.with_notes(*few_recorded([most for model, most in run.sample_limits.items() if model in short]))
        comparisons.append(each.model_copy(update={"primary": arm == VOTING, "arm": arm, "skipped": len(run.skipped)}))
    return comparisons


def against_voting(
    method: Series, table: ScoreTable, votes: Sequence[Vote], metric: str, standard: Standard
) -> Comparison:
    """Compares the method with the arm `voting` and with each of the rules, of which that arm is the strongest."""
    rivals = [Series.of(arm_name(VOTING), table.final(arm), metric) for arm in (VOTING, *(vote.arm for vote in votes))]
    return compare([(method, rivals)], metric, standard)[0]


def beaten_by_one_model(tested: dict[str, Comparison]) -> list[Note]:
    """Returns a note for each model whose own vote beat a mixed panel. Only older runs store such a vote."""
    lost = [each for arm, each in tested.items() if arm.startswith(f"{VOTING}:") and each.outcome == "lower"]
    return [
        Note(kind="beaten_by_one_model", subject=each.second.name, values={"gap": -each.difference}) for each in lost
    ]


def looked_several_times(run: Run, comparison: Comparison) -> list[Note]:
    if not run.settings.sequential:
        return []
    look = final_look(run)
    is_early = comparison.conclusive and look.tasks < len(run.tasks)
    return [
        note("stopped_on_a_difference" if is_early else "looked_several_times", look=look.number, looks=len(SHARES))
    ]


def finding_of(comparisons: Sequence[Comparison]) -> Finding | None:
    """Returns the run's finding. Without a voting control it is None, unless the run is uninformative."""
    if comparisons and not comparisons[0].is_informative:
        return "uninformative"
    return next((BY_OUTCOME[each.outcome] for each in comparisons if each.primary), None)


def corrected_together(results: Sequence[Result]) -> list[Result]:
    """Returns the results as the rows of one table, with their tests against voting corrected for their number."""
    tests = sum(result.against_voting is not None for result in results)
    return [one_among(tests, result) for result in results]


def one_among(tests: int, result: Result) -> Result:
    own = result.against_voting
    if own is None or tests == 1:
        return result
    table, standard = result.table, standard_among(tests, result.look, own.margin, own.tasks_available)
    method = Series.of(own.first.name, table.final(), own.metric)
    stricter = against_voting(method, table, result.voting_rules, own.metric, standard)
    tested = {name: getattr(stricter, name) for name in ("conclusive", *(each.name for each in fields(Difference)))}
    comparisons = [own.model_copy(update=tested), *result.comparisons[1:]]
    return result.model_copy(update={"comparisons": comparisons, "finding": finding_of(comparisons)})


def between_runs(pairs: Sequence[tuple[Result, Result]], metric: str, margin: float | None = None) -> list[Comparison]:
    """Compares the methods of each pair of runs, and corrects for the number of pairs."""
    everyone = [result for pair in pairs for result in pair]
    refuse_grammar_retry(everyone)
    available = min(filter(None, (result.tasks_available for result in everyone)), default=None)
    standard = Standard(margin=margin or margin_of(everyone), tasks_available=available)
    contests = [(series_of(first, metric), [series_of(second, metric)]) for first, second in pairs]
    comparisons = []
    for (first, second), each in zip(pairs, compare(contests, metric, standard), strict=True):
        each = each.with_notes(*another_metric(first.planned_metrics, metric))
        each = each.with_notes(*uneven_stopping(first.varies_its_turns, second.varies_its_turns, each.second.name))
        if first.pool != second.pool:
            each = each.with_notes(note("other_pools"))
        left_out = {side.spec.tasks[task] for side in (first, second) for task in side.skipped_tasks}
        comparisons.append(each.model_copy(update={"skipped": len(left_out)}))
    return comparisons


def series_of(result: Result, metric: str, arm: str = DEBATE) -> Series:
    return Series.of(result.name or result.run, result.table.final(arm), metric, result.notes_beside_others)


def margin_of(results: Sequence[Result]) -> float:
    """Returns the margin of these runs, or the smallest if they have several."""
    return min((result.margin for result in results), default=MARGIN)


def uneven_stopping(first_varies: bool, second_varies: bool, second: str) -> list[Note]:
    """Returns a note on the side that varies its number of turns, if only one does."""
    if first_varies == second_varies:
        return []
    return [note("uneven_stopping")] if first_varies else about(second, [note("uneven_stopping")])


def refuse_grammar_retry(results: Sequence[Result]) -> None:
    if FORMAT_SETTINGS.isdisjoint(varying([result.settings for result in results])):
        return
    for result in results:
        if result.turns["read_by_grammar"]:
            raise InputError(
                f"run {result.run} got some answers only from the grammar retry, which hides how often a format fails; "
                "run it again with --no-grammar-retry, which reuses its stored calls where it can"
            )


class Place(NamedTuple):
    """The place of a method or a control in a ranking."""

    result: Result
    arm: str
    score: float
    cost: float | None
    """For one task, in the unit of `unit_of`."""
    behind: Comparison | None = None
    """The leader's comparison with it. The leader has none, nor has one that shares no task with it."""


def ranking(results: Sequence[Result]) -> list[Place]:
    """Ranks the methods and controls of runs that have one metric, and tests the first against each of the others.

    It was put first for its score, so the correction covers every pair among them and among their voting rules.
    """
    unit = unit_of(results)
    places = [
        Place(result, arm, round(headline.score, 9), result.spend_per_task(unit, arm))
        for result in results
        for arm in (DEBATE, *result.control_curves)
        if (headline := result.headline_of(arm))
    ]
    places.sort(key=lambda place: (-place.score, place.cost or inf, place.arm != DEBATE))
    if len(places) < 2:
        return places
    metric = places[0].result.score_name
    leader, *others = (series_of(place.result, metric, place.arm) for place in places)
    rivals = {index: other for index, other in enumerate(others, 1) if other.tasks.keys() & leader.tasks.keys()}
    weaker_rules = sum(max(0, len(result.voting_rules) - 1) for result in results)
    standard = Standard(
        margin=margin_of(results), further_comparisons=comb(len(places) + weaker_rules, 2) - len(rivals)
    )
    comparisons = compare([(leader, [rival]) for rival in rivals.values()], metric, standard)
    for index, comparison in zip(rivals, comparisons, strict=True):
        places[index] = places[index]._replace(behind=comparison)
    return places


def unit_of(results: Sequence[Result]) -> Unit:
    """Returns "cost_usd" if every run whose spend is known has a price, and otherwise "tokens"."""
    finals = [result.final for result in results if result.final and (result.final.tokens or result.final.cost_usd)]
    return "cost_usd" if finals and all(final.cost_usd for final in finals) else "tokens"
