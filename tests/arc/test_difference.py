import random
import re
from statistics import fmean, median

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from arc.claims import advice, claim
from arc.difference import Pair, Standard, holm, paired, paired_together, rounded_up, tasks_to_find


def counted(wins, losses, tasks):
    return [1] * wins + [0] * (tasks - wins), [0] * wins + [1] * losses + [0] * (tasks - wins - losses)


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (12, 0), (30, 15), (700, 640)])
def test_wins_and_losses_get_the_exact_sign_test(wins, losses):
    assert paired(*counted(wins, losses, 2000)).p_value == pytest.approx(binomtest(wins, wins + losses).pvalue)


def test_four_wins_are_inconclusive_and_no_gaps_are_no_certainty():
    assert claim(paired(*counted(4, 0, 120)), "A", "B", "exact").startswith("These 120 tasks cannot tell whether A")
    none = paired(*counted(0, 0, 10))
    assert (none.p_value, none.outcome) == (1, "inconclusive") and none.interval[0] == -none.interval[1] < -0.25
    assert claim(paired(*counted(0, 0, 400)), "A", "B", "exact").startswith("On these 400 tasks, A is within 5 points")


def test_the_test_weighs_fractions():
    # Of the 16 ways to sign 1, 0.9, 0.8 and 0.1, two reach a sum of 2.6 or more, and two as far below.
    assert paired([1, 0.9, 0.8, 0], [0, 0, 0, 0.1]).p_value == pytest.approx(4 / 16)


def test_small_steady_gains_take_enough_tasks_to_rule_out_a_rare_large_loss():
    outcomes = [paired([0.6] * tasks, [0.5] * tasks).outcome for tasks in (10, 50)]
    assert outcomes == ["inconclusive", "higher"]


def test_holm():
    adjusted, shares = zip(*holm([0.04, 0.01, 0.03], 0.05), strict=True)
    assert adjusted == pytest.approx([0.06, 0.03, 0.06]) and shares == pytest.approx([1 / 2, 1 / 3, 1 / 2])


SCORES = st.one_of(st.sampled_from([0, 1]), st.sampled_from([0, 0.5, 1]), st.floats(0, 1))
BORDERLINE = st.builds(counted, st.integers(0, 22), st.integers(0, 8), st.integers(30, 200))
ANY_SCORES = st.lists(st.tuples(SCORES, SCORES), min_size=1, max_size=30).map(
    lambda rows: list(zip(*rows, strict=True))
)


@given(st.lists(BORDERLINE | ANY_SCORES, min_size=1, max_size=3), st.sampled_from([0.0031, 0.0365, 0.05]))
def test_the_printed_interval_never_contradicts_the_sentence(pairs, level):
    for each in paired_together([Pair(*pair) for pair in pairs], Standard(level, margin_tail=level)):
        printed = map(float, re.search(r"interval (\S+) to (\S+);", claim(each, "A", "B", "exact")).groups())
        for low, high in (each.interval, [end / 100 for end in printed]):
            assert (low > 0, high < 0) == (each.outcome == "higher", each.outcome == "lower")
            assert each.outcome != "no difference" or -0.05 < low < high < 0.05
        assert each.is_conclusive == (each.p_adjusted < level)
        assert -1 <= each.interval[0] <= each.difference <= each.interval[1] <= 1


def test_swapping_the_sides_mirrors_everything():
    first, second = counted(13, 4, 100)
    one, other = paired(first, second), paired(second, first)
    assert (one.p_value, one.interval) == (other.p_value, (-other.interval[1], -other.interval[0]))


def study(rng, tasks, differing, effect):
    weights = [(differing + effect) / 2, (differing - effect) / 2, 1 - differing]
    return paired(*zip(*rng.choices([(1, 0), (0, 1), (0, 0)], weights, k=tasks), strict=True))


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.05), (0.05, 0.7, 0.93)])
def test_the_tasks_that_a_pilot_asks_for_find_a_difference_of_the_margin(effect, least, most):
    rng = random.Random(0)
    needed = [study(rng, 100, 0.2, effect).tasks_needed for _ in range(200)]
    assert least <= fmean(study(rng, tasks, 0.2, effect).is_conclusive for tasks in needed) <= most


def test_the_detectable_difference_is_detected_four_times_in_five():
    rng = random.Random(0)
    effect = median(study(rng, 200, 0.2, 0).detectable for _ in range(50))
    assert 0.72 <= fmean(study(rng, 200, 0.2, effect).is_conclusive for _ in range(300)) <= 0.9
    assert paired(*counted(1, 0, 3)).detectable is None


@pytest.mark.parametrize("differing", [0.02, 0.2])
def test_the_tasks_advised_for_no_difference_show_it_and_the_range_holds_the_true_need(differing):
    rng = random.Random(0)
    pilots = [study(rng, 200, differing, 0) for _ in range(150)]
    shown = fmean(study(rng, each.tasks_for_no_difference, differing, 0).outcome == "no difference" for each in pilots)
    true_need = tasks_to_find(0.05, differing, 0.05, 1)
    assert 0.7 <= shown <= 0.93
    assert fmean(low <= rounded_up(true_need) <= high for low, high in (e.tasks_needed_range for e in pilots)) >= 0.9


@pytest.mark.parametrize("available", [60, 120, 400, 1000, None])
@pytest.mark.parametrize("wins", [0, 2, 10])
def test_the_advice_asks_for_more_tasks_than_were_taken_and_no_more_than_there_are(available, wins):
    said = " ".join(advice(paired(*counted(wins, wins, 60), Standard(tasks_available=available))))
    asked = [int(number.replace(",", "")) for number in re.findall(r"(?:bout|to|least) ([\d,]+)", said)]
    assert all(60 < tasks <= (available or 10**6) for tasks in asked)
    assert asked or "--repeats" in said
    assert ("if the set has that many" in said) == (available is None)
    assert available or (len(asked) == 3 and "--repeats" not in said)


def test_comparisons_that_are_not_at_hand_count_in_the_correction():
    alone, one_of_six = (paired(*counted(10, 1, 100), Standard(further_comparisons=more)) for more in (0, 5))
    assert (alone.outcome, one_of_six.outcome, one_of_six.p_value) == ("higher", "inconclusive", alone.p_value)
    assert one_of_six.p_adjusted == 6 * alone.p_value and one_of_six.interval[0] <= 0 < alone.interval[0]
