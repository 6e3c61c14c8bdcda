import random
from dataclasses import replace
from statistics import fmean

import pytest
from scipy.stats import binomtest

from arc.stats import holm, interval, paired


@pytest.mark.parametrize(("solved", "tasks"), [(0, 10), (10, 10), (3, 10), (8, 400), (1, 1)])
def test_the_interval_of_exact_scores_is_wilsons(solved, tasks):
    wilson = binomtest(solved, tasks).proportion_ci(method="wilson")
    assert interval([1] * solved + [0] * (tasks - solved)) == pytest.approx(tuple(wilson))


def test_equal_soft_scores_are_no_certainty():
    low, high = interval([0.6] * 10)
    assert low < 0.5 and high > 0.7


@pytest.mark.parametrize("tasks", [30, 120, 400])
def test_intervals_cover_the_mean_of_soft_scores(tasks):
    rng = random.Random(0)
    intervals = [interval([rng.betavariate(0.9, 0.6) for _ in range(tasks)]) for _ in range(500)]
    assert 0.93 <= fmean(low <= 0.6 <= high for low, high in intervals) <= 0.99


def test_four_wins_and_no_loss_are_inconclusive():
    difference = paired([1] * 4 + [0] * 116, [0] * 120)
    assert difference.p_value == 0.125 and difference.tasks_needed > 120
    assert difference.sentence("A", "B").startswith("Inconclusive")


def test_no_differences_are_no_certainty():
    difference = paired([0] * 10, [0] * 10)
    assert difference.p_value == 1 and difference.interval[0] <= -0.15 and difference.interval[1] >= 0.15


def test_the_test_weighs_fractions():
    # Of the 16 ways to sign 1, 0.5, 0.25 and 0.125, two reach a sum of 1.625 or more, and two as far below.
    assert paired([1, 0.5, 0.25, 0], [0, 0, 0, 0.125]).p_value == pytest.approx(4 / 16)


def test_holm():
    base = paired([1], [0])
    corrected = holm([replace(base, p_value=p) for p in (0.04, 0.01, 0.03)])
    assert [each.p_adjusted for each in corrected] == pytest.approx([0.06, 0.03, 0.06])
    assert [each.conclusive for each in corrected] == [False, True, False]


def test_small_steady_gains_get_an_interval_of_their_own_size():
    difference = paired([0.51, 0.52, 0.53] * 10, [0.5] * 30)
    assert difference.conclusive and 0.01 < difference.interval[0] < 0.02 < difference.interval[1] < 0.03
