"""--disguise: every task is turned, mirrored and recoloured, and still pairs with its original."""

import csv
import json

import pytest
from helpers import given, mirrored

import debate
from arc import load_tasks
from arc.disguise import in_disguise
from arc.task import digest, half_of

# It finds which way the rows were mirrored, as a solver must in any disguise.
EITHER_MIRROR = (
    "```python\ndef solve(grid):\n    return [row[::-1] for row in grid] if len(grid) == 3 else grid[::-1]\n```"
)


def reasons(asked):
    """The lab's grids have three rows, so one with four was turned on its side."""
    grid = given(asked)
    return (
        EITHER_MIRROR
        if "def solve" in asked.texts[0]
        else f"<answer>{mirrored(grid) if len(grid) == 3 else grid[::-1]}</answer>"
    )


def test_every_grid_of_a_task_gets_the_same_view_which_is_never_the_original():
    views = []
    for task in load_tasks("arc2/evaluation"):
        shown = in_disguise(task, 0)
        view, back = shown.view, shown.view.inverse()
        assert (back.puzzle(shown.puzzle), list(map(back.grid, shown.solutions))) == (task.puzzle, task.solutions)
        assert view.mirrored or view.quarter_turns
        assert [colour for colour in range(10) if view.colours[colour] == colour] == [0]
        assert shown.puzzle.hash != task.puzzle.hash and view != in_disguise(task, 1).view
        assert (shown.content, half_of(shown)) == (task.content, half_of(task))
        views.append(view)
    assert len({view[:2] for view in views}) == 7
    assert digest(views) == "cd981eb0d9f7f0c68c1ce61f98ceb41c"  # stored runs are read through these


def test_memory_shows_in_a_paired_comparison(lab):
    lab.write_tasks(12)
    known = [task["test"][0]["input"] for task in lab.tasks.values()]
    lab.server.script = lambda asked: reasons(asked) if given(asked) in known else "<answer>[[0]]</answer>"
    plain, masked = lab.run(name="plain"), lab.run(name="masked", disguise=0)
    assert (plain.score, masked.score, masked.calls["reused"]) == (1, 0, 0) and plain.run != masked.run
    compared = debate.load(lab.out).compare("plain", "masked")
    assert (compared.tasks, compared.wins, compared.outcome) == (12, 12, "higher")
    assert "The tasks of masked were disguised" in compared.sentence
    assert "-100.0" in lab.command("table --against plain").out.replace("−", "-")


def test_reasoning_loses_nothing_and_the_run_is_found_again(lab):
    lab.write_tasks(6)
    lab.server.script = reasons
    assert lab.debate("sweep --direct --controls --disguise 1,2 --name main").status == 0
    first, second = debate.load(lab.out)
    assert [(each.name, each.score) for each in (first, second)] == [("main:disguise=1", 1), ("main:disguise=2", 1)]
    again = debate.run(second.experiment, out=lab.out)
    assert (again.run, again.calls["sent"]) == (second.run, 0)
    assert lab.command("export --format bundle --to sent.bundle").status == 0
    assert lab.command("import sent.bundle --out other").status == 0
    assert [each.score for each in debate.load(lab.folder / "other")] == [1, 1]


@pytest.mark.parametrize("settings", [{}, {"views": True}, {"direct": False}, {"direct": False, "views": True}])
def test_every_export_maps_the_answers_back(lab, settings):
    lab.write_tasks(6, tests=1)
    result = lab.run(reasons, disguise=3, **settings)
    solutions = {id: [task["test"][0]["output"]] for id, task in lab.tasks.items()}
    for form, to in {"kaggle": "k.json", "arcprize": "p", "jsonl": "t.jsonl", "csv": "t.csv", "study": "s"}.items():
        assert lab.command(f"export {result.run} --format {form} --to {to}").status == 0
    for submission in ("k.json", "p"):
        assert lab.arc(f"score {submission} --json --data", lab.data).json["pass@2"] == result.score == 1
    rows = list(map(json.loads, (lab.folder / "t.jsonl").read_text().splitlines()))
    for row in [*rows, *debate.load(lab.out).turns().to_dict("records")]:
        assert row["answer"] == solutions[row["task"]] and row["correct"]
    assert len(rows) == 24 and all(row["view"] for row in rows)
    with (lab.folder / "t.csv").open(encoding="utf-8-sig") as file:
        assert [json.loads(row["answer"]) for row in csv.DictReader(file)] == [row["answer"] for row in rows]
    [imported] = lab.command("import s --out other --json --data", lab.data).json
    assert imported["scores"]["agents"]["exact"] == 1


def test_a_submission_breaks_ties_as_the_run_did(lab):
    """Three agents give three answers, of which only two are submitted."""
    lab.write_tasks(20)
    result = lab.in_order(
        *[reasons, "<answer>[[1]]</answer>", "<answer>[[2]]</answer>"] * 20, agents=3, rounds=1, disguise=3
    )
    lab.command(f"export {result.run} --format kaggle --to k.json")
    submitted = json.loads((lab.folder / "k.json").read_text())
    is_right = {id: lab.tasks[id]["test"][0]["output"] in entry.values() for id, [entry] in submitted.items()}
    assert is_right == {id: bool(scores["verdict.pass@2"]) for id, scores in result.by_task.items()}
    assert set(is_right.values()) == {True, False}


def test_a_judges_choice_is_mapped_back_too(lab):
    result = lab.in_order(
        "<answer>[[1]]</answer>", "<answer>[[2]]</answer>", "Choice: 1", rounds=1, verdict="judge", disguise=3
    )
    lab.command(f"export {result.run} --format jsonl --to t.jsonl")
    first, second, judge = map(json.loads, (lab.folder / "t.jsonl").read_text().splitlines())
    assert (judge["judge"], judge["view"]) == (True, first["view"])
    mapped_back = [[[[first["view"]["colours"].index(colour)]]] for colour in (1, 2)]
    assert [first["answer"], second["answer"]] == mapped_back and judge["answer"] in mapped_back


def test_a_bad_seed_is_refused(lab):
    assert lab.debate("--disguise secret").refused("disguise")
    assert lab.debate("--disguise -1").refused("disguise")
