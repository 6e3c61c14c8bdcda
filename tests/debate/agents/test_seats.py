"""Roles, panels whose seats answer in different ways, and presets."""

import json

import pytest
from helpers import COPY, MIRROR, echo, right

from arc.grid import to_text

MIXED = """
model = ["grids", "pictures", "programs"]
feedback = true
[models.grids]
model = "vllm/grids"
direct = true
role = "sceptic"
[models.pictures]
model = "vllm/pictures"
direct = true
vision = true
grid-format = "digits"
[models.programs]
model = "vllm/programs"
tools = "python"
"""


def test_roles_take_the_seats_in_turn_and_one_can_be_a_file(lab):
    (lab.folder / "Poet.txt").write_text("Think in {{ 'grids' if direct }}.", encoding="utf-8-sig")
    line = "--direct --rounds 1 --concurrency 1 --role sceptic --role none --role Poet.txt --json"
    first = lab.debate(line, "--agents", 4).json
    briefed = [("Be the sceptic" in asked.texts[0], "Think in grids." in asked.texts[0]) for asked in lab.server.asked]
    assert briefed == [(True, False), (False, False), (False, True), (True, False)]
    assert (
        first["settings"]["role"] == ["sceptic", "none", "poet"]
        and "as poet" in lab.command("show", first["run"], "t0").out
    )
    (lab.folder / "Poet.txt").write_text("Think in verse.")
    edited = lab.debate(line, "--agents", 4).json
    assert (edited["run"] == first["run"], edited["calls"]["sent"]) == (False, 1)
    assert lab.debate(line).json["settings"]["agents"] == 3
    assert len(lab.debate("sweep --direct --role objects,geometry,symbols --json").json) == 3
    assert lab.debate("--role optimist").refused("optimist", "sceptic") and lab.debate("--role a,b").refused("sweep")
    (lab.folder / "blank.txt").write_text(" \n")
    assert lab.debate("--role blank.txt").refused("blank.txt is empty")


def mixed(lab, program, *more):
    (lab.folder / "mixed.toml").write_text(MIXED)
    replies = {"grids": echo, "pictures": lambda _: "<answer>1</answer>", "programs": lambda _: program}
    lab.server.script = lambda asked: replies[asked.body["model"]](asked)
    return lab.debate("--config mixed.toml --json", *more).json


def test_one_panel_holds_a_grid_agent_a_picture_agent_and_a_programmer(lab):
    lab.write_tasks(1, tests=2)
    assert mixed(lab, MIRROR, "--dry-run", "--tool-steps", 1)["calls"]["to_send"] == 2 * 2 * 4
    result = mixed(lab, MIRROR)
    sent = {
        asked.body["model"]: asked
        for asked in lab.sent(2)
        if to_text(lab.tasks["t0"]["test"][0]["input"])[:12] in asked.texts[0] or asked.body["model"] == "pictures"
    }
    grids, pictures, programs = (sent[name] for name in ("grids", "pictures", "programs"))
    assert "Be the sceptic" in grids.texts[0] and "def solve" not in grids.texts[0] and "tools" not in grids.body
    assert "image_url" in json.dumps(pictures.body) and "[[" not in pictures.texts[0]
    assert (
        "def solve" in programs.texts[0] and "tools" in programs.body and "image_url" not in json.dumps(programs.body)
    )
    assert f"that program gives:\n{to_text(lab.tasks['t0']['test'][0]['output'])}" in grids.texts[2]
    assert grids.texts[2].count("run on the examples") == programs.texts[2].count("run on the examples") == 1
    assert (result["score"], result["scores"]["verdict"]["exact"]) == (pytest.approx(1 / 3), 1)
    assert "mixed" in lab.command("runs").out and lab.command("graph", result["run"], "t0").status == 0
    lab.command("export --format study --to study", result["run"])
    assert lab.command("import study --json --data", lab.data).json[0]["scores"]["agents"] == result["scores"]["agents"]
    controlled = mixed(lab, MIRROR, "--controls", "--plant-wrong-peer")
    assert len({tuple(rule["models"]) for rule in controlled["voting_rules"]}) == 4


def test_a_program_that_fails_a_pair_does_not_outrank_grids_that_agree(lab):
    first_pair = lab.tasks["t0"]["train"][0]
    half = COPY.replace("return grid", f"return {first_pair['output']}")
    models = {"grids": {"model": "vllm/grids", "direct": True}}
    result = lab.in_order(
        right, half, right, model=["grids", "vllm/programs"], models=models, direct=False, agents=3, rounds=1
    )
    assert result.scores["verdict"]["exact"] == 1


@pytest.mark.parametrize("preset", ["study", "cheap", "strong"])
@pytest.mark.parametrize("more", ["", "--direct", "--no-stop-early --no-feedback"])
def test_presets_run(lab, preset, more):
    lab.server.script = lambda asked: "[[1]]" if more == "--direct" else COPY
    assert lab.debate(f"--preset {preset} {more} --json").json["complete"]


def test_a_config_file_and_flags_override_a_preset(lab):
    (lab.folder / "c.toml").write_text('preset = "strong"\nagents = 3\nrounds = 3')
    settings = lab.debate("--config c.toml --model vllm/m --rounds 1 --no-views --json").json["settings"]
    assert [settings[name] for name in ("agents", "rounds", "views", "tools")] == [3, 1, False, "python"]
    assert (
        lab.run(preset="cheap", grid_format="lists").run
        == lab.run(protocol="escalate", agents=4, share="answer", history="last").run
    )
    assert lab.debate("--preset best").refused("--preset", "strong")


def test_a_preset_fits_named_models_that_all_give_grids(lab):
    models = {"grids": {"model": "vllm/grids", "direct": True}}
    result = lab.run(right, model=["grids"], models=models, direct=False, preset="cheap", grid_format="lists")
    assert result.scores["verdict"]["exact"] == 1
