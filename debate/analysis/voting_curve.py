"""Scores voting along its whole range of spend, from one sample to all those that every task has."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arc.task import digest
from debate.analysis.result import Result
from debate.analysis.samples import OF_THE_METHOD, ModelSamples, gathered, settings_of_samples
from debate.analysis.voting_at_cost import CasesOf, TaskBudget, VoteAtCost, costs_of_votes, vote_at_cost
from debate.store.records import VOTING
from debate.verdicts.voting_rules import STOPS, Unit

MOST_POINTS = 5


class VotingCurve(NamedTuple):
    model: str
    settings: dict[str, Any]
    """Those that decide what the model's samples are."""
    votes: dict[float, VoteAtCost]
    """The strongest rule at each spend for a task."""


def voting_curves(cases_of: CasesOf, results: Sequence[Result], unit: Unit) -> list[VotingCurve]:
    """Returns a curve for each model of which these runs hold a bank. The runs have one metric and the same tasks."""
    metric = results[0].score_name
    if metric.startswith("agents."):  # More samples cannot change the agents' mean.
        return []
    cases = {}
    for result in richest_in_samples(results, unit):
        scored = {row.task for row in result.table.final()}
        cases[result.run] = [case for case in cases_of(result.run) if case.task.id in scored]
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
    tasks = len({(case.task.id, case.seed) for case in samples.cases})
    costs = costs_of_votes(samples, tasks, TaskBudget(0, unit))
    sizes = np.geomspace(1, len(costs) - 1, MOST_POINTS) if len(costs) > 2 else np.empty(0)
    votes = {}
    for cost in filter(None, dict.fromkeys(float(costs[round(size)]) for size in sizes)):
        by_rule = [vote_at_cost((samples,), rule, samples, TaskBudget(cost, unit), metric) for rule in STOPS]
        if scored := [vote for vote in by_rule if vote.scores]:
            votes[cost] = max(scored, key=lambda vote: vote.score)
    return VotingCurve(samples.model, settings_of_samples(samples.run, samples.model), votes)
