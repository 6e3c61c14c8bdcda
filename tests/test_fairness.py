"""A quick cut of scripts/benchmark_fairness.py."""

import gc

import pytest
from benchmark_fairness import bank_of_a_sweep, measure, missed_targets
from fairness_cases import FRESH, WITH_A_GAIN, WITHOUT_A_GAIN, case
from simulation import comparisons_of, final_rows, play

from debate.analysis.summaries import own_result
from debate.store.store import Store
from debate.verdicts import voting_rules

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def with_the_collector_restored():
    usual = gc.get_threshold()
    yield
    gc.set_threshold(*usual)


@pytest.mark.parametrize("name", WITHOUT_A_GAIN)
def test_a_method_that_gains_nothing_does_not_beat_voting_at_its_own_spend(name):
    found = measure(name, WITHOUT_A_GAIN[name], tasks=30, runs=1)
    assert found.runs_that_beat_voting == 0 and found.spend == pytest.approx(1, abs=0.05)


def test_a_true_gain_is_found():
    name = "learning from peers, programs"
    found = measure(name, WITH_A_GAIN[name], tasks=600, runs=1)  # one run of 200 tasks can miss it by chance
    assert found.runs_that_beat_voting == 1 and found.difference == pytest.approx(0.15, abs=0.06)


def test_the_runs_of_a_sweep_share_their_samples():
    sizes = [case(FRESH, agents=agents, rounds=2, direct=True) for agents in (2, 3, 4)]
    assert bank_of_a_sweep("sizes", sizes, tasks=30) <= 1.1


def test_voting_without_the_stronger_helpers_model_is_caught(monkeypatch):
    def only_the_panels(spend, models, seats, banks):
        return voting_rules.sizings_for(spend, [seats[0]], seats, banks)

    monkeypatch.setattr("debate.protocols.controls.voting.sizings_for", only_the_panels)
    name = "a stronger helper"
    assert "beats voting" in missed_targets(measure(name, WITHOUT_A_GAIN[name], tasks=100, runs=3), has_a_gain=False)


def test_the_simulation_concludes_what_a_stored_run_does(tmp_path):
    setup = case(FRESH, verdict="judge", judge_model="dear", rounds=2, repeats=2).setup(15, "stored")
    cases = play(setup)
    with Store(tmp_path, create=True) as store:
        store.put_run(setup.run, setup.tasks)
        for each in (each for of_a_task in cases.values() for each in of_a_task):
            store.put_case(setup.run, each)
        result = own_result(store, setup.run)
    concluded = comparisons_of(setup.run, [final_rows(setup.run, task, cases[task.id]) for task in setup.tasks])
    assert {rule.model for rule in result.voting_rules} == {"usual", "dear", "usual + dear"}
    assert result.finding and result.comparisons == concluded
