"""Which rounds a verdict ranks, and what its ties are worth."""

import itertools
from statistics import fmean

import pytest
from helpers import COPY, MIRROR, echo, right
from hypothesis import given
from hypothesis import strategies as st

from debate.verdicts.ranking import Decision

HALF = COPY.replace("return grid", "return grid[:1]")


def verdicts(lab, result, metric):
    return [each.scores["verdict"][metric] for each in (result, lab.under_the_last_pool(result))]


def test_a_program_that_passed_counts_whenever_it_was_written(lab):
    result = lab.in_order(MIRROR, COPY, COPY, COPY, direct=False)
    assert (result.pool, result.score, verdicts(lab, result, "exact")) == ("all", 0, [1, 0])


def test_for_grids_the_last_round_decides_and_earlier_ones_give_the_second_attempt(lab):
    result = lab.in_order(right, right, right, right, right, right, echo, echo, "Hm.", agents=3, rounds=3)
    assert (verdicts(lab, result, "exact"), verdicts(lab, result, "pass@2")) == ([0, 0], [1, 1])
    converged = lab.in_order(right, echo, echo, echo, seed=1)
    for solved in (1, 0):
        lab.command("export --format kaggle --to k.json", converged.run)
        assert lab.arc("score k.json --json --data", lab.data).json["pass@2"] == solved
        assert (verdicts(lab, converged, "exact"), verdicts(lab, converged, "pass@2")) == ([0, 0], [1, 0])


def test_a_judge_sees_every_rounds_programs(lab):
    lab.in_order(MIRROR, COPY, COPY, HALF, "Choice: 1", direct=False, verdict="judge")
    assert lab.server.asked[-1].texts[0].count("Candidate ") == 3


def test_a_users_verdict_ranks_the_answers_of_every_round(lab):
    def first_thought(candidates, puzzle):
        return sorted(candidates, key=lambda candidate: candidate.turns[0].round)

    assert lab.in_order(right, right, echo, echo, verdict=first_thought).scores["verdict"]["exact"] == 1


def test_runs_under_different_pools_are_compared_each_under_its_own(lab):
    kept = lab.in_order(MIRROR, COPY, COPY, COPY, direct=False)
    other = lab.under_the_last_pool(lab.in_order(MIRROR, COPY, COPY, COPY, direct=False, seed=1))
    mixed = lab.command("compare --json", kept.run, other.run)
    assert mixed.json["difference"] == 1 and "only one of the two runs" in mixed.json["sentence"]


@pytest.mark.parametrize("line", ["--pool last", "--controls --matching per-task"])
def test_no_flag_asks_for_a_biased_comparison(lab, line):
    assert lab.debate(line).refused("No such option")


def test_a_tie_is_worth_its_expected_value_in_a_comparison(lab):
    tied, wrong = lab.in_order(right, echo, "[[1]]", agents=3, rounds=1), lab.run(echo, seed=1)
    assert tied.scores["verdict"]["exact"] in (0, 1)
    for metric, worth in (("exact", 1 / 3), ("pass@2", 2 / 3)):
        assert lab.command(f"compare --json --metric {metric}", tied.run, wrong.run).json[
            "difference"
        ] == pytest.approx(worth)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=5))
def test_the_chance_of_two_attempts_is_the_mean_over_every_order_of_the_ties(merits):
    def decision(order):
        tiers = [[[[colour]] for colour in order if merits[colour][0] == merit] for merit in range(3)]
        leaders = [[[colour]] for colour in range(len(merits)) if merits[colour][1]] or [[[0]]]
        return leaders, [tier for tier in tiers if tier]

    leaders, tiers = decision(range(len(merits)))
    orders = itertools.product(leaders, itertools.permutations(range(len(merits))))
    expected = fmean([[0]] in Decision([first], decision(order)[1]).ranked[:2] for first, order in orders)
    assert Decision(leaders, tiers).chance_in_two([[0]]) == pytest.approx(expected)
