"""A quick cut of scripts/benchmark_search.py."""

from benchmark_search import check_replay
from search_worlds import NO_EFFECT, USUAL, Pool, World, for_each_model, panel, tasks_of
from simulated_agents import Agents


def test_without_a_true_effect_no_search_beats_voting():
    world = World(NO_EFFECT.candidates[::2], NO_EFFECT.agents)
    findings = [world.search(tasks_of(f"quick {number}", 50)).confirmation.finding for number in range(5)]
    assert "beats_voting" not in findings and None not in findings


def test_a_method_that_gains_from_reading_wins_and_beats_voting():
    agents = Agents(gain_from_reading=0.25, copying=0.5, later_draws=3)
    search = World([panel("vote", 3), panel("vote", 5), panel("debate", 2, 2)], agents).search(tasks_of("gain", 160))
    assert (search.winner.protocol, search.confirmation.finding) == ("debate", "beats_voting")


def test_the_replay_is_the_real_race():
    world = World(for_each_model([panel("vote", 1), panel("debate", 2, 2)]), USUAL, at_cost=0.02)
    check_replay(world, Pool(world, tasks_of("same", 80)), "same", 80)
