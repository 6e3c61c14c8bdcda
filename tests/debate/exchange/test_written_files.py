import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from helpers import echo, in_turn, right

from arc.grid import to_grid
from arc.sources import BUNDLED, load_tasks
from debate.exchange.submissions import NO_ANSWER

FORMATS = ("kaggle", "arcprize", "study", "jsonl", "csv", "chat", "bundle")
COMMANDS = [*(f"export r --format {form}" for form in FORMATS), "graph r --format gbrl", "table --format csv"]
PROTOCOL = "async def p(panel, *, any=None):\n    return await panel.turn(panel.agents[0])\n"


def files_here():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file() and "__pycache__" not in file.parts}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_replaces_a_store_or_an_input(lab, command):
    Path("mine.py").write_text(PROTOCOL)
    Path("settings").write_text("rounds = 1\n")
    Path("role.txt").write_text("You are careful.")
    Path("x_solutions.json").write_text(json.dumps({"t0": [[[1]]]}, indent=1))
    lab.run(right, name="r", protocol="mine.py:p", role="role.txt")
    lab.command("export --format bundle --to paper.bundle")
    shutil.make_archive("zipped", "zip", ".", "tasks.json")
    shutil.copy("runs/store.sqlite", "backup")
    Path("alias").symlink_to("runs")
    Path("to_the_log").symlink_to("runs/store.sqlite-wal")
    Path("to_mine").symlink_to("mine.py")
    os.link("paper.bundle", "same.bundle")
    before = files_here()
    stores = ["runs/store.sqlite", "alias/../runs/./store.sqlite", "to_the_log", "backup"]
    for to in [*stores, "tasks.json", "x_solutions.json", "zipped.zip", "settings", "mine.py", "to_mine", "role.txt"]:
        done = lab.command(command, "--to", to)
        assert done.status == 2 and "nothing was written" in done.err, to
    for to in ("paper.bundle", "same.bundle", "new/../paper.bundle"):
        assert lab.command(command, "--out", "paper.bundle", "--to", to).status == 2, to
    assert files_here() == before
    assert [lab.command(command, "--to", "new/output.json").status for _ in range(2)] == [0, 0]


def test_an_export_into_the_folder_of_the_tasks_replaces_none(lab):
    lab.write_tasks(2)
    lab.run(name="r")
    Path("tasks").mkdir()
    Path("tasks/t1.json").write_text(json.dumps(lab.tasks["t1"]))
    assert lab.command("export r --format arcprize --to tasks").refused("t1.json is a file of tasks")
    assert list(Path("tasks").iterdir()) == [Path("tasks/t1.json")]


def test_pictures_and_the_report_do_not_follow_a_link_to_the_store(lab):
    lab.run()
    for name in ("report.html", "t0.png"):
        Path(name).symlink_to("runs/store.sqlite")
    before = files_here()
    assert "part of a store" in lab.plots("report --to .").err
    assert lab.arc("images --to . --data tasks.json").refused("part of a store")
    assert files_here() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_leaves_the_earlier_output(lab, monkeypatch, command):
    def fail(_descriptor):
        raise OSError(28, "No space left on device")

    lab.run(right, name="r")
    assert lab.command(command, "--to", "output.json").status == 0
    lab.command("rename r earlier")
    lab.run(right, name="r", agents=3)
    before = files_here()
    monkeypatch.setattr("os.fsync", fail)
    assert "No space left" in lab.command(command, "--to", "output.json").err
    assert files_here() == before


def types_by_field(file):
    types = defaultdict(set)
    waiting = [("", json.loads(line)) for line in Path(file).read_text().splitlines()]
    for field, value in waiting:
        types[field].add(float if type(value) is int else type(value))
        if isinstance(value, dict):
            waiting += [(f"{field}.{key}", part) for key, part in value.items()]
        elif isinstance(value, list):
            waiting += [(f"{field}[]", part) for part in value]
    return {field: kinds - {type(None)} for field, kinds in types.items()}


@pytest.mark.parametrize(
    ("form", "settings", "field", "kind"),
    [
        ("jsonl", {"verdict": "judge"}, ".agent", float),
        ("jsonl", {"plant_wrong_peer": True}, ".reads[].planted", bool),
        ("jsonl", {"protocol": "mine.py:p", "parameters": {"any": [{"a": 1}, {"a": "b"}]}}, ".parameters.any", str),
        ("jsonl", {"protocol": "mine.py:p", "parameters": {"any": [1, 2.5]}}, ".parameters.any", list),
        ("chat", {"vision": True}, ".messages[].content", list),
    ],
)
def test_each_column_of_json_lines_has_one_type(lab, form, settings, field, kind):
    Path("mine.py").write_text(PROTOCOL)
    lab.run(in_turn(*[right, echo] * 20), {"concurrency": 1}, name="r", **settings)
    lab.command(f"export r --format {form} --to lines")
    types = types_by_field("lines")
    assert types[field] == {kind} and max(map(len, types.values())) == 1


def test_a_kaggle_submission_has_a_valid_wrong_grid_where_the_run_has_no_answer(lab):
    lab.write_tasks(2, tests=2)
    result = lab.in_order(right, "?", "?", "?", agents=1, rounds=1, name="r")
    assert "no answer for 3 of 4 test inputs, in 2 tasks" in lab.command("export r --format kaggle --to sub.json").err
    entries = [entry for tests in json.loads(Path("sub.json").read_text()).values() for entry in tests]
    grids = [to_grid(grid) for entry in entries for grid in entry.values()]
    assert (len(grids), grids.count(NO_ANSWER)) == (8, 6)
    assert lab.arc("score sub.json --json --data tasks.json").json["pass@2"] == result.score == 0.25


@pytest.mark.slow
def test_the_grid_for_no_answer_solves_no_published_task():
    assert not any(NO_ANSWER in task.solutions for name in BUNDLED for task in load_tasks(name))
