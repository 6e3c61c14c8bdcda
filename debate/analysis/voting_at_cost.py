"""Scores the voting rules at any spend for a task, from the samples that runs on the same tasks already hold."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from arc import InputError
from arc.metrics import is_of_agents, score_name
from arc.task import digest
from debate.analysis.result import Result
from debate.analysis.score_table import counts_of
from debate.analysis.scoring import Scorer
from debate.analysis.transcript import Transcript
from debate.settings.models import split_variant
from debate.store.records import VOTING, ArmRecord, Receipt, Rule, Turn, Vote
from debate.store.run import Run
from debate.verdicts.voting_rules import (
    CLOSE_ENOUGH,
    STOPS,
    Bank,
    Sample,
    Spend,
    Unit,
    arm_of,
    offset_of,
    size_for,
    verdict_of,
    voter_for,
    voters_among,
)

# These say what a method does with its samples. Any other setting may change the samples themselves.
OF_THE_METHOD = """
    memory model models judge_model agents rounds seed repeats protocol parameters topology share history feedback
    disputes verdict reviews stop_early quorum controls control sequential plant_wrong_peer
""".split()
CasePlace = tuple[str, tuple[int, ...], int]
"""A case's task, test inputs and seed."""
Voters = tuple["ModelSamples", ...]
"""The models that take turns in a vote."""
CasesOf = Callable[[str], Iterable[Transcript]]
"""Reads the cases of the run with this id."""
SPEND = re.compile(r"\$?(?P<amount>[\d.e+-]+)\s*(?P<tokens>tokens)?")
MOST_POINTS = 5


@dataclass(eq=False)
class ModelSamples:
    """Holds the samples of one model under one set of settings and prompts."""

    model: str
    cases: Sequence[Transcript] = ()
    """The cases of the run that has the most of them for each case. Voting is scored on these."""
    by_seat: defaultdict[CasePlace, dict[int, Turn]] = field(default_factory=lambda: defaultdict(dict))
    calls: list[Receipt] = field(default_factory=list)
    """What the methods paid this model for."""

    @property
    def run(self) -> Run:
        return self.cases[0].run

    @property
    def task_count(self) -> int:
        """The number of tasks that the cases cover. Each repeat of a task counts."""
        return len({(case.task.id, case.seed) for case in self.cases})

    @property
    def limit(self) -> int | None:
        """The most samples that a case can have, if the model is a recorded one."""
        return self.run.sample_limits.get(self.model)

    @property
    def is_used_up(self) -> bool:
        """Whether every case already holds all that a recorded model can give."""
        return self.limit is not None and all(len(self.of_case(case)) >= self.limit for case in self.cases)

    def of_case(self, case: Transcript) -> list[Turn]:
        return [turn for _, turn in sorted(self.by_seat[place_of(case)].items())]

    def usual_cost(self, unit: Unit) -> float:
        """Returns the mean cost of a sample, or if there is none of one of the model's other calls."""
        samples = [turn.receipts for turns in self.by_seat.values() for turn in turns.values()]
        return fmean(getattr(Spend.of(calls), unit) or 0.0 for calls in samples or [[call] for call in self.calls])


def scored_cases(cases_of: CasesOf, result: Result) -> list[Transcript]:
    """Returns a run's cases for the tasks that its result scores."""
    scored = {row.task for row in result.table.final()}
    return [case for case in cases_of(result.run) if case.task.id in scored]


def gathered(cases_by_run: Mapping[str, Sequence[Transcript]]) -> dict[str, dict[str, ModelSamples]]:
    """Returns the samples of each model that each run's method paid for. Runs that can share them get one object."""
    by_kind: dict[str, ModelSamples] = {}
    by_run: dict[str, dict[str, ModelSamples]] = {id: {} for id in cases_by_run}
    most: dict[str, float] = {}
    for id, cases in cases_by_run.items():
        run = cases[0].run
        for model, calls in paid_calls(cases).items():
            plain, changes = split_variant(model)
            kind = digest(plain, run.identities.get(plain), settings_of_samples(run, model), run.spec.own_templates)
            samples = by_run[id][model] = by_kind.setdefault(kind, ModelSamples(model))
            if changes:  # That name tells them from the same model's other samples.
                samples.model = model
            samples.calls += calls
            own = {place_of(case): {turn.seat: turn for turn in samples_in(case, model)} for case in cases}
            for place, turns in own.items():
                samples.by_seat[place] = turns | samples.by_seat[place]
            if (count := fmean(map(len, own.values()))) > most.get(kind, -1):
                most[kind], samples.cases = count, cases
    return by_run


def paid_calls(cases: Sequence[Transcript]) -> dict[str, list[Receipt]]:
    """Returns the method's calls by voter. A parser only reads for another model, so its calls count as that one's."""
    calls: defaultdict[str, list[Receipt]] = defaultdict(list)
    has_several_tests = any(len(case.tests) > 1 for case in cases)
    for case in cases:
        for turn in case.debate.turns:
            calls[voter_for(turn.model, has_several_tests)] += turn.receipts
        for call in (call for ruling in case.debate.rulings for call in ruling.calls):
            calls[call.model].append(call)
    return {model: own for model, own in calls.items() if own and cases[0].run.identities.get(model) != "human"}


def settings_of_samples(run: Run, model: str) -> dict[str, Any]:
    """Returns the settings that decide what a model's samples are."""
    settings = run.settings.as_dict() | {"state_confidence": run.settings.asks_confidence}
    own = run.settings.own_values_of(model)
    return {name: own.get(name, value) for name, value in settings.items() if name not in OF_THE_METHOD}


def samples_in(case: Transcript, model: str) -> list[Turn]:
    turns = [turn for record in case.case.arms.values() for turn in record.turns]
    samples = [turn for turn in turns if turn.is_sample and turn.model == model and turn.ending != "failed"]
    return [turn.model_copy(update={"helper": None, "seat": turn.place.seat}) for turn in samples]  # so that it votes


def place_of(case: Transcript) -> CasePlace:
    return case.task.hash, tuple(case.tests), case.seed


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
        cases = {result.run: scored_cases(cases_of, result) for result in results}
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
    limits = {model: each.limit for model, each in by_name.items() if each.limit}
    # No number of free samples uses up a spend in dollars, so those votes take what there is.
    is_free = not any(each.usual_cost(budget.unit) for each in voters)
    costs = costs_of_votes(voters[0], budget.unit) if rule == "fixed" and len(voters) == 1 and not is_free else []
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
    vote, _, is_settled = size_for(vote, banks, budget.amount * voters[0].task_count, budget.unit)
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
    first = voters[0]
    return min(rounds) * sum(each.usual_cost(unit) for each in voters) * len(first.cases) / first.task_count


def costs_of_votes(samples: ModelSamples, unit: Unit) -> list[float]:
    """Returns what a task costs with 0, 1, 2 and more samples, as far as every case has them."""
    tasks = samples.task_count
    columns = zip(*map(samples.of_case, samples.cases), strict=False)
    costs = [sum(getattr(Sample.of(turn).spend, unit) or 0.0 for turn in turns) / tasks for turns in columns]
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


class VotingCurve(NamedTuple):
    model: str
    settings: dict[str, Any]
    """Those that decide what the model's samples are."""
    votes: dict[float, VoteAtCost]
    """The strongest rule at each spend for a task."""


def voting_curves(cases_of: CasesOf, results: Sequence[Result], unit: Unit) -> list[VotingCurve]:
    """Returns a curve for each model of which these runs hold a bank. The runs have one metric and the same tasks."""
    metric = results[0].score_name
    if is_of_agents(metric):  # More samples cannot change the agents' mean.
        return []
    cases = {result.run: scored_cases(cases_of, result) for result in richest_in_samples(results, unit)}
    banks = dict.fromkeys(samples for own in gathered(cases).values() for samples in own.values())
    curves = [curve_of(samples, unit, metric) for samples in banks]
    return [curve for curve in curves if len(curve.votes) > 1]


def richest_in_samples(results: Sequence[Result], unit: Unit) -> list[Result]:
    """Of the runs that share a bank, returns the one that spent most on it, so that the others need not be read.

    A run with voting rules is returned beside a plain vote, because it has further samples for the hard tasks.
    """

    def spent_on_samples(result: Result) -> float:
        own = result.spend_per_task(unit) if result.only_samples else None
        return max(own or 0, result.spend_per_task(unit, VOTING) or 0)

    richest = {}
    for result in sorted(results, key=spent_on_samples):
        if result.method_is_complete and spent_on_samples(result):
            settings = {name: value for name, value in result.settings.items() if name not in OF_THE_METHOD}
            own = result.settings["models"], result.provenance.identities, result.spec.own_templates
            richest[digest(result.models, settings, *own, bool(result.voting_rules))] = result
    return list(richest.values())


def curve_of(samples: ModelSamples, unit: Unit, metric: str) -> VotingCurve:
    costs = costs_of_votes(samples, unit)
    sizes = np.geomspace(1, len(costs) - 1, MOST_POINTS) if len(costs) > 2 else np.empty(0)
    votes = {}
    for cost in filter(None, dict.fromkeys(float(costs[round(size)]) for size in sizes)):
        by_rule = [vote_at_cost((samples,), rule, samples, TaskBudget(cost, unit), metric) for rule in STOPS]
        if scored := [vote for vote in by_rule if vote.scores]:
            votes[cost] = max(scored, key=lambda vote: vote.score)
    return VotingCurve(samples.model, settings_of_samples(samples.run, samples.model), votes)
