"""Voting's score under --repeats, on votes whose samples are known."""

import random
from collections import Counter
from statistics import fmean, variance

import pytest
from simulated_agents import RIGHT, RIVAL, answer_of
from simulation import NO_STORE, Simulation, final_rows, play

from debate.analysis.regrouping import REGROUPINGS, regrouped
from debate.analysis.score_table import rows_of
from debate.analysis.transcript import Transcript
from debate.store.records import ArmRecord, Case, Turn


def vote_of(colours, models="aaaaaa", **fields):
    turns = [
        Turn(round=1, seat=seat, model=model, read_by="rules", answer=answer_of(colour, None, 1))
        for seat, (colour, model) in enumerate(zip(colours, models, strict=False))
    ]
    return ArmRecord(turns=turns, **{"verdict": "vote"} | fields)


def votings_rows(votes, pool="all", retired=(), **settings):
    setup = Simulation({"direct": True, "repeats": len(votes)} | settings).setup(1, "known")
    run, [task] = setup.run.with_spec(retired=retired).model_copy(update={"pool": pool}), setup.tasks
    arms = [{"debate": vote, "voting": vote} for vote in votes]
    cases = [Case(task=task.id, tests=[0], seed=seed, arms=each) for seed, each in enumerate(arms)]
    return [row for row in rows_of([Transcript(NO_STORE, run, task, case) for case in cases]) if row.arm == "voting"]


# As they were held, one of these votes is right. Regrouped, the two right samples meet in a vote half the time, and
# are otherwise both outvoted.
TWO_RIGHT_AND_NONE = ([RIGHT, RIGHT, RIVAL], [RIVAL, RIVAL, RIVAL])


def test_the_score_is_the_mean_over_votes_drawn_from_all_repeats():
    *_, three_quarters, last = votings_rows([vote_of(colours) for colours in TWO_RIGHT_AND_NONE])
    assert last.expected["verdict.exact"] == pytest.approx(0.25, abs=0.12)
    assert last.scores["verdict.exact"] == 0.5 and last.parts["seed"] == {"0": 1, "1": 0}
    assert three_quarters.expected["verdict.exact"] == last.expected["verdict.exact"]  # both have all three samples


@pytest.mark.parametrize(
    ("fields", "settings"),
    [
        ({"waves": [2, 3]}, {}),
        ({"verdict": None}, {"verdict": "judge"}),
        ({}, {"pool": "last"}),
        ({}, {"retired": ["voting_rule"]}),
    ],
)
def test_other_votes_are_scored_as_they_were_held(fields, settings):
    votes = [vote_of(colours, **fields) for colours in TWO_RIGHT_AND_NONE]
    assert votings_rows(votes, **settings)[-1].expected["verdict.exact"] == 0.5


def test_each_sample_is_used_equally_often_and_keeps_its_seat_and_model():
    rng = random.Random(0)
    for _ in range(30):
        votes = [vote_of(range(rng.randint(1, 6)), rng.choices("ab", k=6)).turns for _ in range(rng.randint(2, 4))]
        new = list(regrouped(votes, "seed"))
        assert Counter(id(turn) for vote in new for turn in vote) == {
            id(turn): REGROUPINGS for vote in votes for turn in vote
        }
        for vote, held in zip(new, votes * REGROUPINGS, strict=True):
            assert [(turn.seat, turn.model) for turn in vote] == [(turn.seat, turn.model) for turn in held]


def test_regrouping_takes_noise_out_and_leaves_the_mean():
    settings = {"direct": True, "agents": 2, "repeats": 3, "controls": False, "control": ["voting"]}
    setup = Simulation(settings).setup(150, "noise")
    cases, earlier = play(setup), setup.run.with_spec(retired=["voting_rule"])
    held, new = (
        [final_rows(run, task, cases[task.id])[1].expected["verdict.exact"] for task in setup.tasks]
        for run in (earlier, setup.run)
    )
    assert fmean(new) == pytest.approx(fmean(held), abs=0.015) and variance(new) < variance(held)
