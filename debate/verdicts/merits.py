"""Rates the candidates under each verdict. The highest merit wins, and the shipped rules break ties by votes."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from debate.settings.experiment import Settings
from debate.store.records import ArmRecord, Ruling
from debate.verdicts.candidates import Candidate

Merit = tuple[float, ...] | None
"""A candidate's rating, compared item by item. None leaves the candidate out of the ranking."""


class Evidence(NamedTuple):
    """What a rule may use beside the candidates."""

    settings: Settings
    record: ArmRecord
    rulings: Sequence[Ruling]


def by_vote(candidates: Sequence[Candidate], evidence: Evidence) -> list[Merit]:
    return [(len(each.turns),) for each in candidates]


def by_results(candidates: Sequence[Candidate], evidence: Evidence) -> list[Merit]:
    """Rates the candidates for `verified`, by their programs' results on the training pairs and then by votes."""
    settings, agreement = evidence.settings, evidence.record.agreement
    if settings.has_grid_seat:
        # A grid has no training results. That should not rank it below a program which is known to fail a pair.
        return [(passing(each), len(each.turns), most_passed(each)) for each in candidates]
    if settings.quorum > 1 or (agreement and agreement.programs > 1):
        # The debate stops when passing programs agree. Count those first, so that failing ones cannot win on votes.
        return [(most_passed(each), passing(each), len(each.turns)) for each in candidates]
    return [(most_passed(each), len(each.turns)) for each in candidates]


def by_confidence(candidates: Sequence[Candidate], evidence: Evidence) -> list[Merit]:
    return [(total, len(each.turns)) for total, each in zip(summed_confidences(candidates), candidates, strict=True)]


def by_judge(candidates: Sequence[Candidate], evidence: Evidence) -> list[Merit]:
    return [(points(each, evidence.rulings), len(each.turns)) for each in candidates]


def by_function(candidates: Sequence[Candidate], evidence: Evidence) -> list[Merit]:
    """Rates the candidates by the ranking of a user's function. One that it left out is never an attempt."""
    return [(earned,) if (earned := points(each, evidence.rulings)) else None for each in candidates]


RULES: dict[str, Callable[[Sequence[Candidate], Evidence], list[Merit]]] = {
    "vote": by_vote,
    "verified": by_results,
    "confidence": by_confidence,
    "judge": by_judge,
    "review": by_judge,
}


def most_passed(candidate: Candidate) -> int:
    return max(answer.passed for answer in candidate.answers)


def passing(candidate: Candidate) -> int:
    return sum(answer.passes_all for answer in candidate.answers)


def points(candidate: Candidate, rulings: Sequence[Ruling]) -> int:
    """Returns a candidate's points from the rulings: two for each first place and one for each second place.

    In a ranking of n grids, where n is more than two, the first gets n points and the last gets one.
    """
    orders = [ruling.order for ruling in rulings if candidate.grid in ruling.order]
    return sum(max(2, len(order)) - order.index(candidate.grid) for order in orders)


def summed_confidences(candidates: Sequence[Candidate]) -> list[float]:
    """Returns the sum of each candidate's confidences, in which a missing one counts as the mean of the known ones.

    Stated confidences are used if any answer has one, and else token probabilities. The two are never mixed, because
    their scales differ.
    """
    is_stated = any(answer.stated is not None for candidate in candidates for answer in candidate.answers)
    confidences = [
        [answer.stated if is_stated else answer.per_token for answer in candidate.answers] for candidate in candidates
    ]
    known = [value for values in confidences for value in values if value is not None]
    mean = fmean(known) if known else 0.0
    return [round(sum(mean if value is None else value for value in values), 12) for values in confidences]
