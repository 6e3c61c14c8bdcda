"""Turns a run's table of scores into its comparisons, its finding and its sentence. It needs no store."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from debate.analysis import caveats
from debate.analysis.comparison import Comparison, Entrant, compare
from debate.analysis.labels import arm_name, capitalised, in_prose, method_name, points
from debate.analysis.looks import standard_of
from debate.analysis.rescoring import AS_STORED, Scoring
from debate.analysis.score_table import ScoreTable
from debate.protocols.control import controls_of
from debate.protocols.controls.placebo import Placebo
from debate.store.records import DEBATE, SOLO, VOTING
from debate.store.run import Run

Finding = Literal[
    "exchange_helped", "beats_voting", "loses_to_voting", "no_difference", "inconclusive", "uninformative"
]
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
    has_exchange = caveats.counts_in(table.final())["read_a_peer"] > 0
    finding = finding_of(comparisons, has_exchange)
    said = [*filter(None, [lead.claim, lead.advice]), *(each.claim for each in others)]
    said = with_finding(said, finding, lead, others, "alone" in run.settings.control, has_exchange)
    return Conclusion(comparisons, finding, found, " ".join([*said, *found]))


def doubts_from(control: Comparison, method: str) -> list[str]:
    """Returns what a further control says against the method: an unbeaten placebo, or one model's better vote."""
    if control.arm == Placebo.ARM and not is_won(control):
        fared = "scored lower than" if control.outcome == "lower" else "was not shown to beat"
        return [
            f"Since {method} {fared} {control.second.name}, any gain may come from more text and not from what "
            "the peers said."
        ]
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
    comparisons = []
    for family in ([arm for arm in controls if arm == VOTING], [arm for arm in controls if arm != VOTING]):
        if not family:
            continue
        rivals = [(method, Entrant(arm_name(arm), table.final(arm))) for arm in family]
        for arm, each in zip(family, compare(rivals, metric, standard), strict=True):
            each = of_a_run(each, run).remarking(*caveats.sequential_stop(run, each.conclusive))
            each = each.remarking(*(run.notes_about("voting") if arm.startswith(VOTING) else []))
            comparisons.append(each.model_copy(update={"primary": arm == VOTING, "arm": arm}))
    return comparisons


def of_a_run(comparison: Comparison, run: Run) -> Comparison:
    """Adds the caveats and the count of skipped tasks that apply to every comparison within one run."""
    first = comparison.first.model_copy(update={"name": capitalised(comparison.first.name)})
    comparison = comparison.model_copy(update={"first": first, "skipped": len(run.skipped)})
    return comparison.remarking(*caveats.another_metric(run, comparison.metric))


def compares_verdicts(metric: str) -> bool:
    return not metric.startswith("agents.")


def finding_of(comparisons: Sequence[Comparison], has_exchange: bool = True) -> Finding | None:
    """Returns the run's finding. Without a voting control it is None, unless the run is uninformative."""
    if comparisons and not is_informative(comparisons[0]):
        return "uninformative"
    by_arm = {each.arm: each for each in comparisons}
    voting, alone = by_arm.get(VOTING), by_arm.get(SOLO)
    if voting is None:
        return None
    if voting.outcome == "higher" and alone and is_won(alone) and has_exchange:
        return "exchange_helped"
    return BY_OUTCOME[voting.outcome]


def is_won(comparison: Comparison) -> bool:
    return comparison.outcome == "higher" and is_informative(comparison)


def is_informative(comparison: Comparison) -> bool:
    """Says whether a comparison tells anything about the methods.

    Beating an arm that lost most of its turns does not.
    """
    loser = comparison.second if comparison.outcome == "higher" else comparison.first
    winner = comparison.first if comparison.outcome == "higher" else comparison.second
    return comparison.outcome != "uninformative" and (loser.was_tried or not winner.was_tried)


def with_finding(
    said: list[str],
    finding: Finding | None,
    lead: Comparison,
    others: Sequence[Comparison],
    has_alone: bool,
    has_exchange: bool,
) -> list[str]:
    """Adds what the comparisons show together to the sentences `said`, which give them one by one."""
    if finding == "exchange_helped":
        placebo = next((each for each in others if each.arm == Placebo.ARM and not is_won(each)), None)
        if placebo is None:
            return ["The exchange helped.", *said]
        but = "a placebo helped more" if placebo.outcome == "lower" else "it was not shown to help more than a placebo"
        return [f"The exchange helped, but {but}.", *said]
    if finding == "beats_voting" and not has_exchange:
        return [*said, "No agent read another agent's turn, so this run does not show that an exchange helps."]
    if finding == "beats_voting":
        remedy = [] if has_alone else ["To test that, add --control alone."]
        return [*said, "This run does not show that the gain comes from agents reading each other.", *remedy]
    if finding == "uninformative" and lead.conclusive:
        return ["This run says nothing about the method, because one side lost most of its turns.", *said]
    return said
