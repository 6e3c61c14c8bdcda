"""The rule by which candidates leave a race."""

import random

import pytest

from debate.analysis.racing import Standings, step_after


def after(rows, tasks=100, at_cost=None):
    """Each row is a task, with a (score, cost) for each candidate."""
    standings = Standings(range(len(rows[0])), tasks, at_cost)
    for row in rows:
        standings.add(*zip(*row, strict=True))
    return standings


def test_a_few_tasks_drop_nobody_and_many_drop_the_worse():
    rows = [[(1, 1), (0, 1)], [(1, 1), (1, 1)]]
    assert after(rows * 2).drop() == {}
    assert after(rows * 10).drop() == {1: "behind"}


def test_the_last_task_leaves_the_best_that_fits_and_of_equals_the_cheaper():
    standings = after([[(1, 3), (1, 2), (1, 1.5), (0, 1)]] * 3, tasks=3, at_cost=2)
    assert standings.drop() == {0: "too_dear", 1: "behind", 3: "behind"} and standings.leader() == 2


def test_a_leader_that_may_cost_too_much_beats_nobody_who_may_be_cheaper():
    # So far both cost a little over the limit, on different tasks.
    standings = after([[(1, 20), (0, 2)], [(1, 1), (0, 20)]] * 10, at_cost=10)
    assert standings.drop() == {} and standings.leader() is None
    assert after([[(1, 20), (0, 21)], [(1, 1), (0, 2)]] * 10, at_cost=10).drop() == {1: "behind"}


def test_the_last_candidate_plays_on_until_it_surely_fits():
    assert not after([[(1, 0.99)]] * 4, at_cost=1).is_decided
    assert after([[(1, 0.3)]] * 4, at_cost=1).is_decided


@pytest.mark.parametrize("seed", range(20))
def test_decisions_do_not_depend_on_the_order_of_tasks(seed):
    rng = random.Random(seed)
    skills = [rng.random() for _ in range(6)]
    rows = [[(rng.random() < skill, rng.randint(1, 9)) for skill in skills] for _ in range(40)]
    one, other = after(rows, at_cost=5), after(rng.sample(rows, len(rows)), at_cost=5)
    assert one.drop() == other.drop() and one.leader() == other.leader()


def test_batches_need_few_steps():
    played = steps = 0
    while played < 400:
        played, steps = played + step_after(played, batched=True), steps + 1
    assert steps == 4
