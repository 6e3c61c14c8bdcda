"""Scores the voting rules at one spend for a task, from the samples that runs on the same tasks already hold."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from arc import InputError
from arc.metrics import score_name
from debate.analysis.result import Result
from debate.analysis.samples import ModelSamples, gathered
from debate.analysis.score_table import counts_of
from debate.analysis.scoring import Scorer
from debate.analysis.transcript import Transcript
from debate.store.records import VOTING, ArmRecord, Rule, Vote
from debate.verdicts.voting_rules import (
    CLOSE_ENOUGH,
    STOPS,
    Bank,
    Sample,
    Unit,
    arm_of,
    offset_of,
    size_for,
    verdict_of,
    voters_among,
)

Voters = tuple[ModelSamples, ...]
"""The models that take turns in a vote."""
CasesOf = Callable[[str], Iterable[Transcript]]
"""Reads the cases of the run with this id."""
SPEND = re.compile(r"\$?(?P<amount>[\d.e+-]+)\s*(?P<tokens>tokens)?")


class TaskBudget(NamedTuple):
    amount: float
    unit: Unit

    @classmethod
    def of(cls, given: str) -> "TaskBudget":
        found = SPEND.fullmatch(given.strip())
        try:
            amount = float(found["amount"]) if found else 0.0
        except ValueError:
            amount = 0.0
        if not (found and 0 < amount < math.inf):
            raise InputError("--at-cost takes the dollars for one task, as in 0.10, or its tokens, as in 20000tokens")
        return cls(amount, "tokens" if found["tokens"] else "cost_usd")


class VoteAtCost(NamedTuple):
    voters: Voters
    rule: Rule
    scores: dict[str, float]
    """By task. It is empty if the samples allow no vote at all."""
    is_settled: bool
    """False if the samples ran out before the spend did. The scores are then those of a cheaper vote."""
    counts: dict[str, int]
    """What became of its turns, as in a row of scores."""
    ran_out: bool = False
    """True if the spend would buy a larger vote, but a recorded model has no more samples. It is then settled."""

    @property
    def score(self) -> float:
        return round(fmean(self.scores.values()), 9)


class VotingOnTasks:
    """Scores voting at one spend from the samples of some runs, which have the same tasks."""

    def __init__(self, cases_of: CasesOf, results: Sequence[Result], budget: TaskBudget, metric: str) -> None:
        self.budget, self.metric = budget, score_name(metric)
        scored = {result.run: {row.task for row in result.table.final()} for result in results}
        cases = {id: [case for case in cases_of(id) if case.task.id in tasks] for id, tasks in scored.items()}
        self.samples = gathered(cases)
        self.seats = {id: own[0].run.settings.seats for id, own in cases.items()}
        self.votes: dict[tuple[Voters, Rule], VoteAtCost] = {}

    def panel_of(self, run: str) -> Voters:
        """Returns the models in a run's seats, or its one model if that has them all."""
        seated = tuple(self.samples[run][model] for model in self.seats[run] if model in self.samples[run])
        return seated if len(set(seated)) > 1 else seated[:1]

    def vote(self, voters: Voters, rule: Rule) -> VoteAtCost:
        if (voters, rule) not in self.votes:
            beside = [each for own in self.samples.values() if voters[0] in own.values() for each in own.values()]
            cheapest = min(beside, key=lambda samples: samples.usual_cost(self.budget.unit))
            self.votes[voters, rule] = vote_at_cost(voters, rule, cheapest, self.budget, self.metric)
        return self.votes[voters, rule]

    def votes_against(self, runs: Collection[str]) -> list[VoteAtCost]:
        """Returns every rule of every model that these runs paid for, and of their mixes."""
        ours = [id for id in self.samples if id in runs]
        voters = [tuple(each) for id in ours for each in voters_among([*self.samples[id].values()], self.panel_of(id))]
        return [self.vote(each, rule) for each in dict.fromkeys(voters) for rule in STOPS]


def vote_at_cost(voters: Voters, rule: Rule, cheapest: ModelSamples, budget: TaskBudget, metric: str) -> VoteAtCost:
    """Scores one rule. `cheapest` answers the tasks for which the spend buys no sample of the voters."""
    cases = voters[0].cases
    by_name = {each.model: each for each in (cheapest, *voters)}
    turns = [{model: each.of_case(case) for model, each in by_name.items()} for case in cases]
    if not all(any(own[model] for own in turns) for model in by_name):
        return VoteAtCost(voters, rule, {}, is_settled=False, counts={})
    tasks = len({(case.task.id, case.seed) for case in cases})
    limits = {model: each.limit for model, each in by_name.items() if each.limit}
    # No number of free samples uses up a spend in dollars, so those votes take what there is.
    is_free = not any(each.usual_cost(budget.unit) for each in voters)
    costs = costs_of_votes(voters[0], tasks, budget) if rule == "fixed" and len(voters) == 1 and not is_free else []
    if len(costs) > 1 and budget.amount >= (1 - CLOSE_ENOUGH) * costs[1]:
        size = max(1.0, float(np.interp(budget.amount, costs, range(len(costs)))))
        drawn = [voters[0].of_case(case)[: len(costs) - 1] for case in cases]
        records = [ArmRecord(turns=samples, verdict=verdict_of(samples)) for samples in drawn]
        scores = by_task(cases, records, lambda scorer: over_subsets(scorer, size, metric))
        is_spent = costs[-1] >= (1 - CLOSE_ENOUGH) * budget.amount
        ran_out = not is_spent and len(costs) > limits.get(voters[0].model, math.inf)
        return VoteAtCost(voters, rule, scores, is_spent or ran_out, counts_of(records), ran_out)

    banks = [
        Bank(offset_of(case.case), {model: list(map(Sample.of, own[model])) for model in own}, limits)
        for case, own in zip(cases, turns, strict=True)
    ]
    fallback = None if cheapest in voters or len(voters) > 1 else cheapest.model
    vote = Vote(models=[each.model for each in voters], rule=rule, fallback=fallback)
    vote, _, is_settled = size_for(vote, banks, budget.amount * tasks, budget.unit)
    held = (arm_of(vote, own, bank.offset) for own, bank in zip(turns, banks, strict=True))
    records = list(filter(None, held))
    if len(records) < len(cases):
        return VoteAtCost(voters, rule, {}, is_settled=False, counts={})
    scores = by_task(cases, records, lambda scorer: scorer.at_end(VOTING)[metric])
    return VoteAtCost(voters, rule, scores, is_settled or is_free, counts_of(records), vote.ran_out)


def most_spend(voters: Voters, unit: Unit) -> float:
    """Returns about what a fixed vote spends on a task before a recorded model runs out of samples."""
    rounds = [each.limit / voters.count(each) for each in voters if each.limit]
    if not rounds:
        return math.inf
    cases = voters[0].cases
    tasks = len({(case.task.id, case.seed) for case in cases})
    return min(rounds) * sum(each.usual_cost(unit) for each in voters) * len(cases) / tasks


def costs_of_votes(samples: ModelSamples, tasks: int, budget: TaskBudget) -> list[float]:
    """Returns what a task costs with 0, 1, 2 and more samples, as far as every case has them."""
    columns = zip(*map(samples.of_case, samples.cases), strict=False)
    costs = [sum(getattr(Sample.of(turn).spend, budget.unit) or 0.0 for turn in turns) / tasks for turns in columns]
    return [0.0, *np.cumsum(costs)]


def over_subsets(scorer: Scorer, size: float, metric: str) -> float:
    """Returns the mean score of a vote of this size. A fraction mixes the two sizes around it."""
    shares = {math.floor(size) + 1: size % 1, math.floor(size): 1 - size % 1}
    return sum(share * scorer.over_subsets(VOTING, number)[metric] for number, share in shares.items() if share)


def by_task(
    cases: Sequence[Transcript], records: Sequence[ArmRecord], score: Callable[[Scorer], float]
) -> dict[str, float]:
    """Scores each case's vote, and averages over a task's test inputs and repeats."""
    scores: defaultdict[str, list[float]] = defaultdict(list)
    for case, record in zip(cases, records, strict=True):
        voted = Transcript(case.store, case.run, case.task, case.case.model_copy(update={"arms": {VOTING: record}}))
        scores[case.task.content] += [score(Scorer(voted, test)) for test in range(len(case.tests))]
    return {task: round(fmean(values), 12) for task, values in scores.items()}
