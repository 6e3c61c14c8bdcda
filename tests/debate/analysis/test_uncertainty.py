"""Simulations of the spread over wordings, and of the calibration error that chance gives."""

import itertools
import random
from statistics import fmean

import pytest

from debate.analysis.calibration import Observed, calibrate
from debate.analysis.methods import spread
from debate.analysis.result import Result
from debate.analysis.score_table import Row


@pytest.mark.parametrize("wording_effect", [0, 0.1])
def test_the_interval_over_wordings_covers_although_all_share_their_tasks(wording_effect):
    rng = random.Random(0)

    def sweep():
        tasks, effects = ([rng.uniform(-size, size) for _ in range(10)] for size in (0.35, wording_effect))
        for first, second in itertools.product(range(3), repeat=2):
            scores = [0.5 + task + effects[first] + rng.uniform(-0.05, 0.05) for task in tasks]
            by_task = {number: {"agents.soft": score} for number, score in enumerate(scores)}
            rows = [Row("debate", str(task), "", 1, each, each) for task, each in by_task.items()]
            yield Result.model_construct(run="", settings={"task_wording": first, "format_wording": second}, rows=rows)

    spreads = [spread(list(sweep()), "agents.soft") for _ in range(300)]
    assert fmean(each.interval[0] <= 0.5 <= each.interval[1] for each in spreads) >= 0.94
    true_error = fmean((each.mean - 0.5) ** 2 for each in spreads) ** 0.5
    assert fmean(each.standard_error for each in spreads) == pytest.approx(true_error, rel=0.15)


@pytest.mark.parametrize(("answers", "copies"), [(30, 1), (300, 1), (100, 3)])
def test_a_calibrated_model_has_the_error_that_is_given_for_one(answers, copies):
    rng = random.Random(0)

    def calibration():
        stated = [rng.choice([0.05, 0.3, 0.62, 0.68, 0.9]) for _ in range(answers)]
        return calibrate(
            "stated", 1, [Observed(sure, rng.random() < sure, n) for n, sure in enumerate(stated)] * copies
        )

    found = [calibration() for _ in range(300)]
    assert fmean(each.ece_if_calibrated for each in found) == pytest.approx(fmean(each.ece for each in found), rel=0.08)
