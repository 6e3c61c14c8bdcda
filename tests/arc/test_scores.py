import json
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from arc import load_tasks
from arc.grid import PALETTE
from arc.scores import exact, overlap, progress, soft

ragged = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4), min_size=1, max_size=4)


def positions(grid):
    return {(y, x): cell for y, row in enumerate(grid) for x, cell in enumerate(row)}


@given(ragged, ragged)
def test_scores_equal_their_definitions(answer, solution):
    ours, theirs = positions(answer), positions(solution)
    matching = len(ours.items() & theirs.items())
    assert soft(answer, solution) == matching / len(ours.keys() | theirs.keys())
    assert overlap(answer, solution) == matching / len(theirs)
    assert (soft(answer, solution) == 1) == (exact(answer, solution) == 1) == (answer == solution)


@given(ragged, ragged, ragged)
def test_progress_is_zero_for_a_copy_and_bounded(answer, solution, start):
    assert progress(start, solution, start) == 0
    assert -1 <= progress(answer, solution, start) <= 1
    assert (progress(answer, solution, start) == 1) == (answer == solution != start)
    assert progress(solution, solution, start) == (solution != start)


def test_progress_example():
    assert progress([[1, 0, 9, 0, 0, 0]], [[1, 1, 0, 0, 0, 0]], [[0] * 6]) == 1 / 2 - 1 / 4


@pytest.mark.parametrize(
    ("source", "values"),
    [("arc1/training", [0.6027, 0.5340]), ("arc1/evaluation", [0.6082, 0.5545]), ("arc2/evaluation", [0.6556, 0.6109])],
)
def test_copying_the_input(source, values):
    tasks = load_tasks(source)
    means = [fmean(fmean(map(score, t.puzzle.tests, t.solutions)) for t in tasks) for score in (overlap, soft)]
    assert means == pytest.approx(values, abs=5e-5)


def test_official_score_gives_fractions_and_fails_missing_tasks(lab):
    lab.write_tasks(4, tests=2)
    one, two = ([pair["output"] for pair in lab.tasks[id]["test"]] for id in ("t0", "t1"))
    submission = {
        "t0": [{"attempt_1": None, "attempt_2": one[0]}, {"attempt_1": one[1], "attempt_2": [[0]]}],
        "t1": [{"attempt_1": two[1], "attempt_2": 5}, {"attempt_1": two[1], "attempt_2": two[1]}],
        "t2": [],
    }
    (lab.folder / "a.json").write_text(json.dumps(submission))
    (lab.folder / "b.json").write_text(json.dumps({"t2": []}))
    done = lab.arc("score a.json b.json --json --data", lab.data)
    assert (done.json["pass@2"], done.json["tasks"], done.json["comparison"]["difference"]) == (0.375, 4, 0.375)
    assert "1 task(s) missing" in done.err
    assert lab.arc("score a.json --data arc1/training").refused("none of its tasks")


def test_images_use_the_palette_and_stay_in_their_folder(lab):
    lab.data.write_text(json.dumps({"../up": lab.tasks["t0"]}))
    assert lab.arc("images --to pictures --data", lab.data).status == 0
    [file] = (lab.folder / "pictures").iterdir()
    colours = {colour for _, colour in Image.open(file).getcolors(10_000)}
    assert {ImageColor.getrgb(PALETTE[cell]) for cell in lab.tasks["t0"]["test"][0]["output"][0]} <= colours
