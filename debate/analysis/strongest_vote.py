"""Tests a method against the voting rules. It beats voting only if it beats every rule of every model."""

from collections.abc import Sequence
from dataclasses import replace

from arc.difference import Difference, Standard, paired, paired_together
from debate.store.records import Vote


class VotingRule(Vote):
    """Holds one voting rule of a run with its figures. Its spend is that of all repeats."""

    score: float | None
    tokens: int | None
    cost_usd: float | None
    is_strongest: bool
    """Whether it has the highest score, and so is the run's arm `voting`."""


def against_the_strongest(method: Sequence[float], votes: Sequence[Sequence[float]], standard: Standard) -> Difference:
    """Returns the method's lead over the vote with the highest score, given each one's score on every task.

    The lead is only as sure as the least sure of its leads over all votes, which needs no correction. A loss to any
    vote is a loss, and that is corrected for their number. The interval holds the smallest of the true leads.
    """
    distinct = sorted(dict.fromkeys(map(tuple, votes)), key=sum, reverse=True)
    if len(distinct) == 1:
        return paired(method, distinct[0], standard)
    plain = [paired(method, vote, standard) for vote in distinct]
    corrected = paired_together([(method, vote) for vote in distinct], standard)
    strongest, low = plain[0], min(each.interval[0] for each in plain)
    if losses := [each for each in corrected if each.outcome == "lower"]:
        high, p_adjusted = min(each.interval[1] for each in losses), min(each.p_adjusted for each in losses)
        high = max(high, strongest.difference)
        return replace(
            strongest, outcome="lower", interval=(low, high), p_adjusted=p_adjusted, corrected_for=len(plain)
        )
    if strongest.difference > 0:
        p_adjusted = max(each.p_adjusted for each in plain)
        tested = replace(strongest, interval=(low, strongest.interval[1]), p_adjusted=p_adjusted)
    else:
        high = strongest.interval[1] if strongest.outcome == "no difference" else corrected[0].interval[1]
        tested = replace(strongest, interval=(low, high), p_adjusted=corrected[0].p_adjusted, corrected_for=len(plain))
    if all(each.outcome == "higher" for each in plain):
        return tested
    is_within_the_margin = strongest.outcome == "no difference" and low > -standard.margin
    return replace(tested, outcome="no difference" if is_within_the_margin else "inconclusive")
