"""Compares rows from tables of scores, paired by task. It needs no store."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from arc import InputError
from arc.difference import Difference, Outcome, Standard, paired_together
from arc.metrics import bare_name, checked_metric, metric_named, score_name
from debate.analysis import caveats
from debate.analysis.labels import in_prose
from debate.analysis.score_table import Row, total_spend
from debate.analysis.strongest_vote import against_the_strongest
from debate.settings.fields import Frozen


class Side(Frozen):
    name: str
    score: float
    tokens: float | None
    cost_usd: float | None
    was_tried: bool = True
    """False if it lost most of its turns, or most of those after the opening round."""


class Comparison(Frozen):
    """Holds the test of two sides, paired by task. docs/scores.md describes the fields."""

    metric: str
    primary: bool = False
    arm: str | None = None
    """The control's arm, if the second side is one."""
    tasks: int
    skipped: int = 0
    """How many tasks --skip-failed left out of either side."""
    first: Side
    second: Side
    spend_ratio: float | None
    copy_input: float
    difference: float
    interval: tuple[float, float]
    confidence: float
    wins: int
    losses: int
    p_value: float
    p_adjusted: float
    corrected_for: int = 1
    """The number of comparisons that `p_adjusted` and the interval allow for."""
    conclusive: bool
    outcome: Outcome
    margin: float
    detectable: float | None
    tasks_needed: int | None
    tasks_needed_range: tuple[int, int] | None = None
    tasks_for_no_difference: int | None = None
    claim: str = ""
    """The start of `sentence`, without the advice on tasks and the caveats."""
    caveats: list[str] = []
    """Whatever weakens the comparison, as sentences."""
    sentence: str
    """The whole conclusion, which ends with the caveats."""

    @property
    def advice(self) -> str:
        """The part of `sentence` that says how many tasks would settle an inconclusive comparison. It may be empty."""
        return self.sentence.removeprefix(self.claim).removesuffix(" ".join(self.caveats)).strip()

    @property
    def is_against_one_model(self) -> bool:
        """Whether the second side is the vote of just one of a mixed panel's models."""
        return ":" in (self.arm or "")

    def remarking(self, *remarks: str) -> "Comparison":
        """Returns the comparison with more caveats, which are added to its sentence."""
        new = [remark for remark in dict.fromkeys(remarks) if remark not in self.caveats]
        return self.model_copy(update={"sentence": " ".join([self.sentence, *new]), "caveats": [*self.caveats, *new]})


class Entrant(NamedTuple):
    """One side of a comparison, with a row for each of its tasks."""

    name: str
    rows: Sequence[Row]

    def on(self, contents: set[str]) -> "Entrant":
        return Entrant(self.name, [row for row in self.rows if row.content in contents])

    def scores(self, metric: str) -> list[float]:
        """Returns a score for each task, in the order of their contents. Copies of one task count once."""
        by_content = defaultdict(list)
        for row in self.rows:
            by_content[row.content].append(row.expected[metric])
        return [fmean(by_content[content]) for content in sorted(by_content)]

    def side(self, score: float) -> Side:
        return Side.model_validate(
            {"name": self.name, "score": score, "was_tried": caveats.was_tried(self.rows)} | total_spend(self.rows)
        )


def compare(rivals: Sequence[tuple[Entrant, Entrant]], metric: str, standard: Standard) -> list[Comparison]:
    """Compares each pair on the tasks that it shares. The comparisons are corrected among themselves."""
    metric = score_name(checked_metric(metric))
    rivals = [on_shared_tasks(*pair) for pair in rivals]
    pairs = [(first.scores(metric), second.scores(metric)) for first, second in rivals]
    differences = paired_together(pairs, replace(standard, reach=metric_named(metric).reach))
    return [described(*pair, difference, metric) for pair, difference in zip(rivals, differences, strict=True)]


def compare_with_votes(method: Entrant, votes: Sequence[Entrant], metric: str, standard: Standard) -> Comparison:
    """Compares a method with the first of the votes, which is the strongest. To be higher, it must beat them all."""
    metric = score_name(checked_metric(metric))
    standard = replace(standard, reach=metric_named(metric).reach)
    difference = against_the_strongest(method.scores(metric), [vote.scores(metric) for vote in votes], standard)
    return described(method, votes[0], difference, metric)


def on_shared_tasks(first: Entrant, second: Entrant) -> tuple[Entrant, Entrant]:
    shared = {row.content for row in first.rows} & {row.content for row in second.rows}
    if not shared:
        raise InputError(f"{first.name} and {second.name} share no scored task")
    return first.on(shared), second.on(shared)


def described(first: Entrant, second: Entrant, difference: Difference, metric: str) -> Comparison:
    ours, theirs = first.side(difference.first), second.side(difference.second)
    is_at_limit = caveats.distance_from_limit(ours.score, theirs.score) <= caveats.AT_LIMIT
    if not difference.conclusive and (is_at_limit or not (ours.was_tried and theirs.was_tried)):
        difference = replace(difference, outcome="uninformative")
    ratio, unit = spend_ratio(ours, theirs)
    copy_input = fmean(first.scores(f"copy_input.{bare_name(metric)}"))
    fields = {"metric": metric, "first": ours, "second": theirs, "spend_ratio": ratio, "copy_input": copy_input}
    rival = in_prose(second.name)
    return Comparison.model_validate(difference.reported(first.name, rival, metric) | fields).remarking(
        *caveats.lost_turns(*first),
        *caveats.lost_turns(rival, second.rows),
        *caveats.floor_or_ceiling(ours.score, theirs.score, copy_input),
        *caveats.unequal_spend(rival, ratio, unit),
    )


def spend_ratio(first: Side, second: Side) -> tuple[float | None, str]:
    """Returns the second side's spend over the first's, and its unit."""
    if first.cost_usd and second.cost_usd:
        return second.cost_usd / first.cost_usd, "dollars"
    return second.tokens / first.tokens if first.tokens and second.tokens else None, "tokens"
