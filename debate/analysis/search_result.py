"""Derives the figures of a search from its candidates' runs and the run that tested its winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import isclose, sqrt
from typing import Any, Self

from arc.difference import LEVEL, detectable
from arc.metrics import metric_named, score_name
from debate.analysis.result import Result
from debate.analysis.score_table import total_spend
from debate.analysis.summaries import own_result
from debate.store.candidacy import Candidacy, Exit
from debate.store.records import Receipt
from debate.store.run import Run
from debate.store.search_runs import left_out_by, test_of
from debate.store.store import Store
from debate.verdicts.voting_rules import Spend, Unit

DIFFERING = 0.2
"""Before any score is known, a method and voting are taken to differ on this share of the tasks."""


def detectable_by(tasks: int, metric: str, tests: int = 1) -> float | None:
    """Returns the smallest difference that so many tasks are likely to detect, or None if they can detect none."""
    reach = metric_named(metric).reach
    return detectable(tasks, DIFFERING * reach**2, LEVEL / tests, reach)


@dataclass(frozen=True)
class SearchPlan:
    """Holds the estimates for a search. These are the fields of `search --dry-run --json`."""

    search: str
    candidates: list[dict[str, Any]]
    """The settings of each."""
    spend_per_task: list[float]
    unit: Unit
    race_tasks: int
    first_step: int
    tasks_for_all: int
    """On how many tasks the race's money would let every candidate play."""
    test_tasks: int
    test_tasks_available: int
    detectable: float | None
    cap: float | None
    cap_unit: Unit
    """The unit of `cap` and of the next two."""
    full_sweep: float
    set_aside: float


@dataclass(frozen=True)
class Racer:
    """Holds one candidate's figures in the race. Its score decided its fate, so that is no estimate of its skill."""

    run: str
    settings: dict[str, Any]
    entry: Candidacy
    scores: Sequence[float] = ()
    """Its mean score after each task that was judged."""
    cost_usd: float | None = None
    tokens: float | None = None
    """Its mean spend on one task."""

    @classmethod
    def so_far(cls, run: Run, score: float, cost: float) -> Self:
        assert run.entry
        return cls(run.id, run.settings.as_dict(), run.entry, [score], **{run.entry.unit: cost})

    @property
    def score(self) -> float | None:
        return self.scores[-1] if self.scores else None

    @property
    def unit(self) -> Unit:
        return self.entry.unit

    @property
    def spend(self) -> float | None:
        return self.cost_usd if self.unit == "cost_usd" else self.tokens

    @property
    def tasks(self) -> int:
        return self.entry.judged

    @property
    def exit(self) -> Exit | None:
        return self.entry.exit


@dataclass(frozen=True)
class SearchResult:
    """Holds a search as far as it has come."""

    id: str
    metric: str
    racers: Sequence[Racer]
    """The winner comes first, and then those that stayed longest."""
    test: Result | None
    """The winner's run on the test half."""
    race_spend: Spend
    sweep_spend: Spend
    """An estimate of what all candidates would have cost on all tasks of the race."""
    spend: Spend
    """Of the race and the test together. Like the other two, it counts each call once."""

    @property
    def entry(self) -> Candidacy:
        return self.racers[0].entry

    @property
    def winner(self) -> Racer | None:
        return self.racers[0] if self.racers[0].exit == "won" else None

    @property
    def tied(self) -> list[Racer]:
        """The candidates that ended the race with the winner's score, and lost by their cost."""
        winner = self.winner
        if not (winner and winner.scores):
            return []
        rivals = (
            each for each in self.racers if each.exit in ("behind", "out_of_money") and each.tasks == winner.tasks
        )
        return [each for each in rivals if isclose(each.scores[-1], winner.scores[-1])]

    @property
    def better_but_dearer(self) -> Racer | None:
        """The cheapest candidate that cost too much, and was far ahead of the winner on the tasks that it played."""
        ours = self.winner.scores if self.winner else ()

        def was_far_ahead(racer: Racer) -> bool:
            played = min(len(racer.scores), len(ours))
            # That is two standard errors of a difference between two shares, at their largest.
            return played > 0 and racer.scores[played - 1] - ours[played - 1] > sqrt(2 / played)

        dearer = [racer for racer in self.racers if racer.exit == "too_dear" and was_far_ahead(racer)]
        return min(dearer, key=lambda racer: racer.spend or 0.0, default=None)

    @property
    def is_complete(self) -> bool:
        return bool(self.test and self.test.complete)


def search_result(store: Store, candidates: Sequence[Run]) -> SearchResult:
    by_length = sorted(candidates, key=lambda run: -len(run.tasks))
    racers = [racer_of(store, run, left_out_by(candidates)) for run in by_length]
    calls: dict[str, Receipt] = {}
    swept = []
    for run, racer in zip(by_length, racers, strict=True):
        # Those before it have played all its tasks, so these calls are what it adds to a sweep.
        added = {call.key: call for call in receipts_of(store, run) if call.key not in calls}
        swept.append((Spend.of(list(added.values())), racer.entry.race_tasks / len(run.tasks)))
        calls |= added
    test = store.find_run(test_of(candidates) or "")
    tested = receipts_of(store, test) if test else []
    racers.sort(key=lambda racer: (racer.exit != "won", -racer.tasks, -(racer.score or 0), racer.entry.number))
    return SearchResult(
        id=racers[0].entry.search,
        metric=candidates[0].metric,
        racers=racers,
        test=own_result(store, test) if test else None,
        race_spend=Spend.of(list(calls.values())),
        sweep_spend=scaled_sum(swept),
        spend=Spend.of([*calls.values(), *tested]),
    )


def racer_of(store: Store, run: Run, left_out: set[str]) -> Racer:
    assert run.entry
    judged = set(list(run.tasks)[: run.entry.judged]) - left_out
    rows = [row for row in own_result(store, run).table.final() if row.task in judged]
    totals = accumulate(row.expected[score_name(run.metric)] for row in rows)
    means = [total / count for count, total in enumerate(totals, 1)]
    spend = {unit: total / len(rows) for unit, total in total_spend(rows).items() if total}
    return Racer(run.id, run.settings.as_dict(), run.entry, means, **spend)


def receipts_of(store: Store, run: Run) -> list[Receipt]:
    return [call for task in run.tasks for case in store.cases(run, task) for call in case.calls()]


def scaled_sum(parts: Sequence[tuple[Spend, float]]) -> Spend:
    is_known = all(spend.cost_usd is not None for spend, _ in parts)
    dollars = sum((spend.cost_usd or 0.0) * scale for spend, scale in parts)
    return Spend(dollars if is_known else None, sum(spend.tokens * scale for spend, scale in parts))
