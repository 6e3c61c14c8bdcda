import csv
import json

import pytest
from helpers import COPY, MIRROR, echo, right
from scripted_server import Streamed

import debate
from debate.store.store import Store


def mixed_run(lab, direct, **settings):
    """Two tasks with two test inputs each, one of them answered rightly by one agent."""
    lab.write_tasks(2, tests=2)
    lucky = str(lab.tasks["t0"]["train"][0]["input"][0])

    def script(asked):
        if lucky not in asked.texts[0]:
            return Streamed("[[1, 2]] or", "length")
        return (
            ((right if asked.body["model"] == "a" else echo)(asked))
            if direct
            else MIRROR
            if asked.body["model"] == "a"
            else COPY
        )

    return lab.run(script, model=["vllm/a", "vllm/b"], direct=direct, price=(1, 2), **settings)


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize("form", ["kaggle", "arcprize"])
def test_submissions_round_trip_through_arc_score(lab, form, direct):
    result = mixed_run(lab, direct)
    assert lab.command(f"export --format {form} --to new/submission", result.run).status == 0
    assert (
        lab.arc("score new/submission --json --data", lab.data).json["pass@2"]
        == result.scores["verdict"]["pass@2"]
        == 0.5
    )
    if form == "arcprize":
        entries = [json.loads(file.read_text()) for file in (lab.folder / "new/submission").iterdir()]
        metadata = [attempt["metadata"] for task in entries for entry in task for attempt in entry.values()]
        assert [each["pair_index"] for each in metadata] == [0, 0, 1, 1] * 2
        assert sum(each["cost"]["total_cost"] for each in metadata) == pytest.approx(result.cost_usd)
        assert sum(each["cost"]["prompt_cost"] for each in metadata) == pytest.approx(result.tokens["prompt"] / 1e6)


@pytest.mark.parametrize("direct", [True, False])
def test_the_study_format_round_trips_and_a_second_import_changes_nothing(lab, direct):
    result = mixed_run(lab, direct)
    lab.command("export --format study --to study", result.run)
    [imported] = lab.command("import study --json --out other --data", lab.data).json
    assert imported["scores"] == result.scores and imported["turns"] == result.turns
    assert (imported["recorded_score"], imported["cost_usd"], imported["tokens"]["prompt"]) == (
        imported["score"],
        None,
        None,
    )
    with Store(lab.folder / "other") as store:
        before = sorted(store.db.iterdump())
        lab.command("import study --out other --data", lab.data)
        assert sorted(store.db.iterdump()) == before


def test_a_structured_program_survives_the_study_format(lab):
    reply = json.dumps({"answer": MIRROR.strip("`").removeprefix("python")})
    result = lab.run(lambda _: reply, direct=False, answer_format="json")
    lab.command("export --format study --to one.json", result.run)
    assert lab.command("import one.json --json --data", lab.data).json[0]["score"] == result.score == 1


def transcript(lab, body):
    (folder := lab.folder / "ARC_gen_agents1_rounds1_openai_direct").mkdir(exist_ok=True)
    (folder / "generated_data.json").write_text(json.dumps(body), encoding="utf-16")
    return lab.command("import . --json --data", lab.data)


def test_import_reads_afresh_and_keeps_the_recorded_score(lab):
    pair = lab.tasks["t0"]["test"][0]
    chat = [{"role": "system", "content": "Solve."}, {"role": "user", "content": f"input = {pair['input']}"}]
    gen = [[*chat, {"role": "assistant", "content": f"output = {pair['output']}"}]]
    [result] = transcript(lab, {"t0": {"score": 0.25, "gen": gen}}).json
    assert (result["score"], result["recorded_score"], result["metric"]) == (1, 0.25, "overlap")
    assert transcript(lab, {"nope": {"gen": gen}}).refused("no task nope")
    assert transcript(lab, {"t0": {"gen": [chat]}}).refused("every round")
    assert transcript(lab, {"t0": {"gen": "text"}}).refused("t0/gen")
    chat[1]["content"] = "input = [[1]]"
    assert transcript(lab, {"t0": {"gen": gen}}).refused("another test input")


def test_jsonl_and_csv_hold_every_turn_and_no_formula(lab):
    result = lab.in_order("=HYPERLINK(1)", " @x", right, "-1+1", state_confidence=True)
    for form in ("jsonl", "csv"):
        lab.command(f"export --format {form} --to turns.{form}", result.run)
    rows = [json.loads(line) for line in (lab.folder / "turns.jsonl").read_text().splitlines()]
    assert [(row["round"], row["agent"], row["correct"]) for row in rows] == [
        (1, 1, False),
        (1, 2, False),
        (2, 1, True),
        (2, 2, False),
    ]
    assert [message["content"] for message in rows[2]["prompt"]] == lab.server.asked[2].texts
    assert sum(row["prompt_tokens"] for row in rows) == result.tokens["prompt"] and rows[2]["confidence_stated"] is None
    with (lab.folder / "turns.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["reply"][:2] for row in csv.DictReader(file)] == ["'=", "' ", "<a", "'-"]


def test_the_judges_calls_are_exported_and_shown(lab):
    result = lab.in_order(right, echo, "Choice: 1", rounds=1, verdict="judge")
    lab.command("export --format jsonl --to turns.jsonl", result.run)
    rows = [json.loads(line) for line in (lab.folder / "turns.jsonl").read_text().splitlines()]
    assert rows[-1]["judge"] and sum(row["prompt_tokens"] for row in rows) == result.tokens["prompt"]
    assert "Candidate 2" in lab.command("show --prompts", result.run, "t0").out


def test_exports_neither_mix_runs_nor_invent_peers(lab):
    lab.write_tasks(2)
    alone, other = lab.in_order(right, echo, echo, right, tasks=["t0"], topology="none"), lab.run(echo, tasks=["t1"])
    for form in ("arcprize", "study"):
        statuses = [
            lab.command(f"export --format {form} --to {form}", each.run).status for each in (alone, alone, other)
        ]
        assert statuses == [0, 0, 2]
    assert lab.command("import study --json --data", lab.data).json[0]["dynamics"][1]["adopted"] == 0


def test_a_sweep_returns_imported_runs_in_their_places(lab):
    ours = lab.run()
    lab.command("export --format study --to study", ours.run)
    [imported] = lab.command("import study --json --data", lab.data).json
    theirs = debate.load(lab.out)[imported["run"]]
    for order in ([theirs, ours], [ours, theirs]):
        results = debate.sweep([each.experiment for each in order], out=lab.out)
        assert [each.run for each in results] == [each.run for each in order]
