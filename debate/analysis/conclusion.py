"""Turns a run's table of scores into its comparisons, its finding and its sentence. It needs no store."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from arc.difference import Standard
from debate.analysis import caveats
from debate.analysis.comparison import Comparison, Entrant, compare, compare_with_votes
from debate.analysis.labels import arm_name, capitalised, in_prose, method_name, points
from debate.analysis.looks import standard_of
from debate.analysis.rescoring import AS_STORED, Scoring
from debate.analysis.score_table import ScoreTable
from debate.protocols.control import controls_of
from debate.store.records import DEBATE, VOTING, Vote
from debate.store.run import Run

Finding = Literal["beats_voting", "loses_to_voting", "no_difference", "inconclusive", "uninformative"]
BY_OUTCOME: dict[str, Finding] = {
    "higher": "beats_voting",
    "lower": "loses_to_voting",
    "no difference": "no_difference",
    "inconclusive": "inconclusive",
}


class Conclusion(NamedTuple):
    comparisons: list[Comparison]
    finding: Finding | None
    caveats: list[str]
    sentence: str | None


def conclude(
    table: ScoreTable, run: Run, arms: Sequence[str], known_caveats: Sequence[str] = (), scoring: Scoring = AS_STORED
) -> Conclusion:
    """Compares the method with its controls. `arms` are those that are complete on every task, the method's too."""
    method = method_name(run.settings.protocol)
    comparisons = [each.remarking(*known_caveats) for each in against_controls(table, run, arms, scoring)]
    if not comparisons:
        return Conclusion([], None, [*caveats.lost_turns(method, table.final()), *known_caveats], None)
    lead, *others = comparisons
    # Tables and figures show only the first comparison, so it carries what the others say against it.
    lead = comparisons[0] = lead.remarking(*(doubt for each in others for doubt in doubts_from(each, method)))
    others = [each for each in others if not each.is_against_one_model]
    lost = caveats.lost_turns(method, table.final())
    for each in (lead, *others):
        lost += caveats.lost_turns(in_prose(each.second.name), table.final(each.arm or ""))
    found = list(dict.fromkeys([*lost, *lead.caveats]))
    found += [
        f'The control "{in_prose(control.TITLE)}" is not finished, so the method is not compared with it yet.'
        for control in controls_of(run.settings)
        if control.IS_SCORED and control.ARM not in arms
    ]
    finding = finding_of(comparisons)
    said = [*warning_of(finding, lead), *filter(None, [lead.claim, lead.advice]), *(each.claim for each in others)]
    return Conclusion(comparisons, finding, found, " ".join([*said, *found]))


def doubts_from(control: Comparison, method: str) -> list[str]:
    """Returns a caveat if one model's own vote beat the method. Only runs from earlier versions have such an arm."""
    if (control.arm or "").startswith(f"{VOTING}:") and control.outcome == "lower":
        return [
            f"One model did better without the others: {in_prose(control.second.name)} scored "
            f"{points(-control.difference)} points higher than {method}."
        ]
    return []


def against_controls(
    table: ScoreTable, run: Run, arms: Sequence[str], scoring: Scoring = AS_STORED
) -> list[Comparison]:
    """Compares the method with each control. Voting is tested alone, and the others are corrected among themselves."""
    metric, standard = scoring.metric_of(run), standard_of(run, scoring.margin)
    controls = [arm for arm in arms if arm != DEBATE and (compares_verdicts(metric) or not arm.startswith(VOTING))]
    method = Entrant(method_name(run.settings.protocol), table.final())
    others = [arm for arm in controls if arm != VOTING]
    tested = {VOTING: against_voting(method, table, run.votes, metric, standard)} if VOTING in controls else {}
    if others:
        rivals = [(method, Entrant(arm_name(arm), table.final(arm))) for arm in others]
        tested |= zip(others, compare(rivals, metric, standard), strict=True)
    comparisons = []
    for arm, each in tested.items():
        each = of_a_run(each, run).remarking(*caveats.sequential_stop(run, each.conclusive))
        each = each.remarking(*(run.notes_about("voting") if arm.startswith(VOTING) else []))
        comparisons.append(each.model_copy(update={"primary": arm == VOTING, "arm": arm}))
    return comparisons


def against_voting(
    method: Entrant, table: ScoreTable, votes: Sequence[Vote], metric: str, standard: Standard
) -> Comparison:
    """Compares the method with the arm `voting` and with each of the rules, of which that arm is the strongest."""
    rivals = [Entrant(arm_name(VOTING), table.final(arm)) for arm in (VOTING, *(vote.arm for vote in votes))]
    return compare_with_votes(method, rivals, metric, standard)


def of_a_run(comparison: Comparison, run: Run) -> Comparison:
    """Adds the caveats and the count of skipped tasks that apply to every comparison within one run."""
    first = comparison.first.model_copy(update={"name": capitalised(comparison.first.name)})
    comparison = comparison.model_copy(update={"first": first, "skipped": len(run.skipped)})
    return comparison.remarking(*caveats.another_metric(run, comparison.metric))


def compares_verdicts(metric: str) -> bool:
    return not metric.startswith("agents.")


def finding_of(comparisons: Sequence[Comparison]) -> Finding | None:
    """Returns the run's finding. Without a voting control it is None, unless the run is uninformative."""
    if comparisons and not is_informative(comparisons[0]):
        return "uninformative"
    return next((BY_OUTCOME[each.outcome] for each in comparisons if each.arm == VOTING), None)


def is_informative(comparison: Comparison) -> bool:
    """Says whether a comparison tells anything about the methods.

    Beating an arm that lost most of its turns does not.
    """
    loser = comparison.second if comparison.outcome == "higher" else comparison.first
    winner = comparison.first if comparison.outcome == "higher" else comparison.second
    return comparison.outcome != "uninformative" and (loser.was_tried or not winner.was_tried)


def warning_of(finding: Finding | None, lead: Comparison) -> list[str]:
    """Returns a warning if the scores differ clearly, but only because one side lost most of its turns."""
    if finding == "uninformative" and lead.conclusive:
        return ["This run says nothing about the method, because one side lost most of its turns."]
    return []
