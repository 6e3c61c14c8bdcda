"""Interpolating at a cost: which runs are taken, and whether the intervals cover."""

import random
from statistics import fmean

import pytest

from arc import InputError
from arc.difference import Standard
from arc.stats import interval
from debate.analysis.at_cost import AtCost, at_cost
from debate.analysis.comparison import TaskScore, compare
from debate.analysis.voting_at_cost import TaskBudget

SIX = TaskBudget(6, "cost_usd")


def run(*tasks):
    return {f"t{number}": TaskScore(score, cost, 100) for number, (score, cost) in enumerate(tasks)}


def leads(methods, baseline):
    return compare([(each.series("method"), [baseline.series("baseline")]) for each in methods], "exact", Standard())


def test_the_nearest_runs_in_mean_cost_are_mixed_whatever_they_score():
    runs = {
        "tiny": run((1, 1), (1, 1)),
        "below": run((0, 1), (1, 9)),
        "above": run((1, 9), (0, 9)),
        "huge": run((1, 20), (1, 20)),
    }
    found = at_cost(runs, SIX)
    assert (found.weights, found.scores) == ({"below": 0.75, "above": 0.25}, {"t0": 0.25, "t1": 0.75})
    assert at_cost(runs, TaskBudget(5, "cost_usd")).weights == {"below": 1}
    assert at_cost(runs, TaskBudget(20.04, "cost_usd")).weights == {"huge": 1}  # as its cost is printed
    assert [at_cost(runs, TaskBudget(amount, "cost_usd")).scores for amount in (0.9, 21)] == [{}, {}]


def test_only_shared_tasks_and_known_costs_count():
    found = at_cost({"a": run((0, 4), (1, 99)), "b": run((1, 8)), "unpriced": run((1, None)), "free": run((1, 0))}, SIX)
    assert (found.spends, found.scores) == ({"a": 4, "b": 8}, {"t0": 0.5})


def test_a_budget_is_dollars_or_tokens():
    assert [TaskBudget.of(text) for text in ("$0.10", "2e4 tokens")] == [(0.1, "cost_usd"), (20000, "tokens")]
    for text in ("", "0", "-1", "nan", "1e999", "1..2", "5 euros"):
        with pytest.raises(InputError, match="--at-cost takes"):
            TaskBudget.of(text)


def test_uncertain_costs_do_not_turn_the_limit_of_the_draws_into_a_large_p_value():
    rng = random.Random(0)
    scores = {str(task): rng.uniform(0.2, 1) * (task % 2) for task in range(100)}
    corrected = {task: 2.5 * score for task, score in scores.items()}
    nothing = dict.fromkeys(scores, 0.0)
    [gain] = leads([AtCost({}, {}, scores, corrected)], AtCost({}, {}, nothing))
    assert gain.p_value < 0.02 and gain.interval[0] > 0.05


def simulated(rng, tasks, gain):
    """Half the tasks can be solved, and they differ in price. At a cost of 6, voting solves 20% and the others 20% plus
    `gain`. Those stop early where they are right, so a task's cost gives away its score."""
    drawn = [(rng.random() < 0.5, rng.lognormvariate(-0.18, 0.6)) for _ in range(tasks)]  # the mean price is 1

    def one(rate, cost, stops_early):
        if_right, if_wrong = (2, (cost - 2 * rate) / (1 - rate)) if stops_early else (cost, cost)
        rights = [is_solvable and rng.random() < 2 * rate for is_solvable, _ in drawn]
        return run(
            *(
                (right, price * (if_right if right else if_wrong))
                for right, (_, price) in zip(rights, drawn, strict=True)
            )
        )

    vote = at_cost({"small": one(0.15, 3, False), "large": one(0.3, 12, False)}, SIX)
    others = [at_cost({"small": one(0.14 + gain, 3, True), "large": one(0.26 + gain, 9, True)}, SIX) for _ in range(3)]
    return vote, others


def test_the_intervals_would_not_cover_if_costs_were_taken_as_known():
    rng = random.Random(0)
    methods = [method for _ in range(250) for method in simulated(rng, 200, 0.0)[1]]
    widened, plain = [each.interval() for each in methods], [interval([*each.scores.values()]) for each in methods]
    assert fmean(low <= 0.2 <= high for low, high in plain) < 0.93 < fmean(low <= 0.2 <= high for low, high in widened)


@pytest.mark.parametrize(("tasks", "gain", "trials"), [(60, 0.0, 300), (200, 0.15, 60)])
def test_intervals_cover_and_a_true_gain_is_found(tasks, gain, trials):
    rng, covered, all_covered, found = random.Random(0), [], [], []
    for _ in range(trials):
        vote, others = simulated(rng, tasks, gain)
        for method, truth in ((vote, 0.2), (others[0], 0.2 + gain)):
            low, high = method.interval()
            covered.append(low <= truth <= high)
        tested = leads(others, vote)
        all_covered.append(all(each.interval[0] <= gain <= each.interval[1] for each in tested))
        found.append(any(each.p_adjusted < 0.05 for each in tested) if gain == 0 else tested[0].interval[0] > 0)
        assert all((each.p_adjusted < 0.05) != (each.interval[0] <= 0 <= each.interval[1]) for each in tested)
    assert fmean(covered) >= 0.93 and fmean(all_covered) >= (0.85 if gain else 0.95)
    assert fmean(found) >= 0.9 if gain else fmean(found) <= 0.05
