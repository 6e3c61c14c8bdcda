"""Measures whether agents are right as often as their confidence says."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, product
from statistics import fmean
from typing import NamedTuple

from debate.analysis.transcript import Transcript
from debate.settings.fields import Frozen
from debate.store.records import Answer, Turn
from debate.verdicts.candidates import latest_answers

BINS = 10
SOURCES = ("agreement", "per_token", "probability", "stated")
MAX_COVERAGE_POINTS = 50


class Calibration(Frozen):
    source: str
    """It is `stated` (--state-confidence), `probability` or `per_token` (--save-prob), or the panel's `agreement`."""
    round: int
    """The round, counted from 1."""
    answers: int
    """How many of the answers that stood after the round had a confidence."""
    missing: int
    """Turns that gave no confidence, which enter no figure."""
    confidence: float
    """The mean confidence."""
    accuracy: float
    """The share of the answers that were exactly right."""
    ece: float
    """The expected calibration error: the mean gap between confidence and accuracy, over ten equal bins."""
    ece_if_calibrated: float
    """What chance alone would give a model whose confidences were exactly true."""
    brier: float
    """The mean squared gap between the confidence and the outcome."""
    bins: list[tuple[float, float, int]]
    """Mean confidence, accuracy and size of each occupied tenth."""
    coverage: list[tuple[float, float]]
    """The share of answers kept, surest first, and the accuracy among them."""


class Observed(NamedTuple):
    confidence: float | None
    right: bool
    answer: object
    """Equal for turns that gave the same answer to one task, which are right or wrong together."""


def bin_of(confidence: float) -> int:
    return min(BINS - 1, int(confidence * BINS + 1e-9))


def chance_error(observed: Sequence[Observed]) -> float:
    """Returns the calibration error to expect if each answer were right with exactly its stated chance."""
    bins = defaultdict(list)
    for each in observed:
        if each.confidence is not None:
            bins[bin_of(each.confidence)].append((each.confidence, each.answer))
    total = 0.0
    for members in bins.values():
        alike = Counter(answer for _, answer in members).values()
        independent = round(len(members) ** 2 / sum(size**2 for size in alike))
        total += len(members) * mean_deviation(independent, fmean(sure for sure, _ in members))
    return total / sum(map(len, bins.values()))


def mean_deviation(trials: int, chance: float) -> float:
    """Returns the mean distance of the share of successes from their chance, by de Moivre's formula."""
    if not 0 < chance < 1:
        return 0.0
    above = math.floor(trials * chance) + 1
    ways = math.lgamma(trials + 1) - math.lgamma(above + 1) - math.lgamma(trials - above + 1)
    likelihood = math.exp(ways + above * math.log(chance) + (trials - above) * math.log1p(-chance))
    return 2 * above * (1 - chance) * likelihood / trials


def calibrate(source: str, round: int, observed: Sequence[Observed]) -> Calibration:
    pairs = sorted(((sure, right) for sure, right, _ in observed if sure is not None), reverse=True)
    bins = []
    for _, members in groupby(reversed(pairs), lambda pair: bin_of(pair[0])):
        sure, right = zip(*members, strict=True)
        bins.append((fmean(sure), fmean(right), len(sure)))
    coverage: list[tuple[float, float]] = []
    kept = correct = 0
    for _, tied in groupby(pairs, lambda pair: pair[0]):  # equal confidences are kept or dropped together
        for _, is_right in tied:
            kept, correct = kept + 1, correct + is_right
        if not coverage or kept == len(pairs) or kept / len(pairs) - coverage[-1][0] >= 1 / MAX_COVERAGE_POINTS:
            coverage.append((kept / len(pairs), correct / kept))
    return Calibration(
        source=source,
        round=round,
        answers=len(pairs),
        missing=len(observed) - len(pairs),
        confidence=fmean([sure for sure, _ in pairs]),
        accuracy=correct / len(pairs),
        ece=sum(abs(sure - right) * size for sure, right, size in bins) / len(pairs),
        ece_if_calibrated=chance_error(observed),
        brier=fmean([(sure - right) ** 2 for sure, right in pairs]),
        bins=bins,
        coverage=coverage,
    )


class Confidences:
    def __init__(self) -> None:
        self.cases: list[list[dict[str, list[Observed]]]] = []
        """For each case and each of its rounds, the answers that the agents then held, by source of confidence."""

    def add(self, cases: Sequence[Transcript]) -> None:
        self.cases += [[observe(case, round) for round in range(1, case.debate.rounds + 1)] for case in cases]

    @property
    def sources(self) -> set[str]:
        """The sources that gave any confidence."""
        rounds = [round for case in self.cases for round in case]
        return {source for round in rounds for source in round if has_confidence(round[source])}

    def calibrations(self) -> list[Calibration]:
        """Returns the calibration of each source in each round. A case that ended early keeps its last answers."""
        found = []
        for source, round in product(SOURCES, range(1, max(map(len, self.cases), default=0) + 1)):
            observed = [each for case in self.cases for each in case[min(round, len(case)) - 1][source]]
            if has_confidence(observed):
                found.append(calibrate(source, round, observed))
        return found


def has_confidence(observed: Sequence[Observed]) -> bool:
    return any(each.confidence is not None for each in observed)


def observe(case: Transcript, round: int) -> dict[str, list[Observed]]:
    observed: dict[str, list[Observed]] = {source: [] for source in SOURCES}
    panel = latest_answers(case.debate.until(round))
    for turn in panel:
        answer = turn.answer if turn.read_by else None
        right = answer is not None and answer.grids == case.solutions
        given = hash((case.task.id, case.tests[0], answer and str(answer.grids)))
        for source in SOURCES:
            confidence = agreeing_share(answer, panel) if source == "agreement" else getattr(answer, source, None)
            observed[source].append(Observed(confidence, right, given))
    return observed


def agreeing_share(answer: Answer | None, panel: Sequence[Turn]) -> float | None:
    if answer is None or None in answer.grids or len(panel) < 2:
        return None
    return fmean([other.answer is not None and other.answer.grids == answer.grids for other in panel])
