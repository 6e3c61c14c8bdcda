"""Published attempts, replayed as a model's samples."""

import json
import os
import random
import shlex
import sqlite3
from pathlib import Path
from statistics import fmean

import pytest
from helpers import MODEL, right

import arc
import debate
from arc.submission import score_submission
from debate.models.recorded_metadata import dollars_in, model_in, text_in, usage_in
from debate.models.recording import sample_limit

SUBMISSIONS = os.environ.get("RECORDED_SUBMISSIONS")
needs_submissions = pytest.mark.skipif(not SUBMISSIONS, reason="RECORDED_SUBMISSIONS names no folder of submissions")
ONE = "--agents 1 --rounds 1"
VOTE = "--protocol vote"


def write(lab, file, *attempts):
    """Writes a Kaggle file. Each task has two letters: R is right, a digit is a wrong grid, and - is null."""

    def grid(letter, pair):
        return {"R": pair["output"], "-": None}[letter] if letter in "R-" else [[int(letter)]]

    body = {
        id: [{"attempt_1": grid(first, pair), "attempt_2": grid(second, pair)} for pair in task["test"]]
        for (id, task), (first, second) in zip(lab.tasks.items(), attempts, strict=False)
    }
    (lab.folder / file).parent.mkdir(parents=True, exist_ok=True)
    (lab.folder / file).write_text(json.dumps(body))
    return body


@pytest.fixture
def two(lab):
    """The cheap model solves 1 of 4 tasks at first and 2 at second, and the dear one 3 and then none."""
    lab.write_tasks(4)
    write(lab, "cheap.json", "RR", "1R", "12", "-1")
    write(lab, "dear.json", "R3", "R3", "R3", "43")
    return lab


def solved(result):
    return result["scores"]["verdict"]["exact"]


def prize_attempt(answer, cost=None, text="I see a mirror.", usage=None, **more):
    roles = {"user": "Their prompt: [[7]]", "assistant": text}
    choices = [{"message": {"role": role, "content": content}} for role, content in roles.items()]
    usage = usage or {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
    metadata = {"model": "big-1", "choices": choices, "usage": usage, "cost": {"total_cost": cost}} | more
    return {"answer": answer, "metadata": metadata, "correct": False}


def write_folder(lab, files, folder="big"):
    (lab.folder / folder).mkdir(parents=True)
    for id, entries in files.items():
        (lab.folder / folder / f"{id}.json").write_text(json.dumps(entries))


def test_one_agent_gives_the_first_attempts_and_fails_what_is_null_or_missing(lab):
    lab.write_tasks(4)
    write(lab, "mine.json", "R1", "1R", "-R")
    done = lab.debate(f"--model recorded/mine.json@0.5 {ONE} --json")
    assert (solved(done.json), done.json["unreadable"], done.json["complete"]) == (1 / 4, 2, True)
    assert done.json["cost_usd"] == 1.5 and "recorded/mine lacks 1 of the 4 tasks" in done.err
    assert lab.debate(f"--model recorded/mine.json {ONE} --json").json["cost_usd"] is None


def test_two_agents_get_the_score_of_any_submission(lab):
    rng = random.Random(0)
    lab.write_tasks(30, tests=2)
    body = write(lab, "mine.json", *["RR"] * 27)
    for entry in (entry for entries in body.values() for entry in entries):
        entry |= {name: rng.choice([grid, None, [], "text", [[1], [1, 2]], [[10]]]) for name, grid in entry.items()}
    (lab.folder / "mine.json").write_text(json.dumps(body))
    official = fmean(score_submission(lab.folder / "mine.json", arc.load_tasks(str(lab.data))).by_task)
    result = lab.debate(f"--model recorded/mine.json {VOTE} --json").json
    assert 0 < result["scores"]["verdict"]["pass@2"] == pytest.approx(official)


def test_a_folder_gives_its_replies_tokens_and_dollars(lab):
    lab.write_tasks(1, tests=2)
    first, second = (pair["output"] for pair in lab.tasks["t0"]["test"])
    gemini = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 450}
    entries = [
        {"attempt_1": prize_attempt(second, 0.25, "<think>It is <answer>[[1]]</answer>", gemini, pair_index=1)},
        {"attempt_1": prize_attempt(first, 0.5, pair_index=0), "attempt_2": None},
    ]
    write_folder(lab, {"t0": entries, "results": {"score": 1}})
    result = lab.debate(f"--model recorded/big@9 {ONE} --json").json
    assert (solved(result), result["cost_usd"], result["served_by"]) == (1, 0.75, ["big-1"])
    assert (result["tokens"]["prompt"], result["tokens"]["completion"], result["tokens_estimated"]) == (200, 400, False)
    shown = lab.command(f"show {result['run']} t0").out
    assert "I see a mirror." in shown and "Their prompt" not in shown
    assert lab.command(f"show {result['run']} --price 100,100 --json").json["cost_usd"] == 0.75


def test_the_price_fills_in_for_dollars_that_a_folder_lacks(lab):
    lab.write_tasks(3)
    unanswered = prize_attempt([], 0, f"<answer>{lab.tasks['t1']['test'][0]['output']}</answer>")
    attempts = {"t0": prize_attempt([[1]], 0.5), "t1": unanswered, "t2": None}
    write_folder(lab, {id: [{"attempt_1": attempt}] for id, attempt in attempts.items()})
    priced, unpriced, billed = (
        lab.debate(f"--model recorded/big{more} {ONE} --json").json for more in ("@2", "", " --tasks t0,t2")
    )
    assert (solved(priced), priced["cost_usd"], unpriced["cost_usd"], billed["cost_usd"]) == (0, 4.5, None, 0.5)
    said = lab.debate(f"--model recorded/big {ONE} --no-direct").err
    assert "lacks the dollars of 1 attempt" in said and "PATH@" in said and "--no-direct does not apply" in said
    assert not lab.debate(f"--model recorded/big@2 {ONE}").err.count("recorded/big")


def test_odd_metadata_is_read_as_missing():
    rng = random.Random(0)
    odd = [None, "text", -1, float("nan"), float("inf"), 10**400, [], [None], {}, 7]

    def damaged(value):
        if rng.random() < 0.15:
            return rng.choice(odd)
        if isinstance(value, dict):
            return {name: damaged(part) for name, part in value.items()}
        return list(map(damaged, value)) if isinstance(value, list) else value

    for _ in range(500):
        metadata = damaged(prize_attempt([[1]], 0.5)["metadata"])
        usage = usage_in(metadata)
        assert dollars_in(metadata) in (0, 0.5, 7) and (usage is None or 0 < usage.prompt + usage.completion <= 150)
        assert text_in(metadata) in ("", "text", "I see a mirror.") and model_in(metadata) in ("", "text", "big-1")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("recorded/cheap.json", "--protocol vote"),
        (f"recorded/cheap.json {VOTE} --agents 3", "only 2 attempts"),
        (f"recorded/cheap.json:first {VOTE}", "only 1 attempt"),
        (f"recorded/cheap.json {VOTE} --repeats 2", "each of 2 --repeats"),
        (f"recorded/cheap.json {VOTE} --views", "--views"),
        (f"recorded/cheap.json {ONE} --disguise 1", "--disguise"),
        (f"recorded/cheap.json {VOTE} --verdict judge", "another model must judge"),
        (f"recorded/cheap.json {VOTE} --verdict verified", "--direct"),
        (f"recorded/cheap.json {ONE} --plant-wrong-peer", "can only replay"),
        (f"recorded/cheap.json --model {MODEL} --direct", "can only replay"),
        (f"recorded/cheap.json --model recorded/dear.json@1 {VOTE} --controls", "a price for recorded/cheap"),
        (f"recorded/cheap.json@.31 {ONE}", "[@DOLLARS]"),
        (f"recorded/cheap.json --price 1.31 {ONE}", "recorded/PATH@"),
        ("recorded/cheap.json --preset cheap --agents 3", "only 2 attempts"),
        (f"recorded/cheap.json@1:first {VOTE}", "only 1 attempt"),
        ("recorded/cheap.json --protocol tree", "scores programs"),
        (f"recorded/ {ONE}", "name a submission"),
        (f"recorded/other.json {ONE}", "--data"),
        (f"recorded/both {ONE}", "several files named t0.json"),
    ],
)
def test_what_a_recording_cannot_give_is_refused_before_any_call(two, line, words):
    (two.folder / "other.json").write_text('{"elsewhere": []}')
    for setting in ("both/a", "both/b"):
        write_folder(two, {"t0": []}, setting)
    assert two.debate(f"--model {line}").refused(words)
    assert not two.server.asked and (not two.out.exists() or not debate.load(two.out).names())


def test_repeats_and_seeds_take_other_attempts(two):
    first, second, both = (
        two.debate(f"--model recorded/cheap.json@1 {ONE} {more} --json").json
        for more in ("", "--seed 1", "--repeats 2 --control voting")
    )
    assert (solved(first), solved(second), solved(both), both["cost_usd"]) == (1 / 4, 2 / 4, 3 / 8, 8)
    identity = first["provenance"]["identities"]["recorded/cheap"]
    assert [sample_limit(identity, repeats) for repeats in (1, 2, 3)] == [2, 1, 0] and sample_limit("human") is None


def test_each_model_of_a_mixed_panel_begins_with_its_first_attempt(two):
    models = f"--model {MODEL} --model recorded/dear.json:first@10 --model recorded/cheap.json@1"
    two.server.script = right
    done = two.debate(f"{models} {VOTE} --direct --answer-format json --price 0,0 --max-cost 0 --json")
    [case] = debate.load(two.out).transcripts(done.json["run"], "t3")
    assert [turn.grid() for turn in case.debate.turns[1:]] == [[[4]], None]
    assert (done.json["cost_usd"], len(two.server.asked)) == (44, 4)


def test_a_cascade_pays_the_dear_model_where_the_cheap_one_disagrees(two):
    line = "--model recorded/cheap.json@1 --model recorded/dear.json:first@10 --protocol cascade"
    assert two.debate(line).refused("recorded/dear has only 1 attempt")
    result = two.debate(f"{line} --set each=[2,1] --controls --control placebo --json").json
    assert (solved(result), result["arms"]["debate"]["cost_usd"], result["complete"]) == (3 / 4, 8 + 30, True)


def test_voting_uses_the_samples_that_there_are(two):
    models = "--model recorded/cheap.json@1 --model recorded/dear.json:first@10"
    result = two.debate(f"{models} {VOTE} --agents 3 --controls --json").json
    fixed = {" + ".join(rule["models"]): rule for rule in result["voting_rules"] if rule["rule"] == "fixed"}
    assert result["complete"] and [rule["cost_usd"] for rule in fixed.values()] == [8, 40, 48]
    assert [rule["ran_out"] for rule in fixed.values()] == [True, True, False]
    assert fixed["recorded/dear"]["score"] == 3 / 4
    assert "Voting had at most 2 samples of a recorded model" in two.command(f"show {result['run']}").words
    assert "Voting had at most" not in two.debate(f"--model recorded/cheap.json@1 {VOTE} --controls").words


def test_results_say_that_they_are_replayed_and_advise_no_setting(lab):
    lab.write_tasks(3)
    write(lab, "mine.json", "11", "22", "--")
    done = lab.debate(f"--model recorded/mine.json@1 {VOTE}")
    assert "These answers are replayed" in done.words and "spent by others" in lab.command("table").out
    assert "--temperature" not in done.err and "--max-tokens" not in done.err
    assert "Paid in all: $0.00" in (listed := lab.command("runs").words) and "others paid for them" in listed


def test_an_ending_gives_exact_dollars_and_advises_no_repeats(two):
    models = "--model recorded/cheap.json@1 --model recorded/dear.json:first@10"
    done = two.debate(f"{models} --protocol cascade --set each=[2,1] --control voting --name cascade")
    assert "too few to detect" in done.words and "--repeats" not in done.words
    assert "These results took $" in two.command("show cascade").words
    two.debate(f"--model recorded/cheap.json@1 {VOTE} --name vote")
    assert "too few to detect" in (said := two.command("compare cascade vote").words) and "--repeats" not in said


def test_samples_are_offered_only_if_the_recording_has_enough(two):
    two.debate(f"--model recorded/cheap.json@0.1 {VOTE} --agents 1")
    assert [" -m debate " in two.command(f"table --at-cost {spend}").err for spend in (0.2, 0.5)] == [True, False]


def test_replayed_dollars_are_not_paid_and_not_capped(two):
    line = f"--model recorded/dear.json@10 --model {MODEL} {VOTE} --direct --price 1,1 --max-tokens 99 --max-cost 1"
    planned = two.debate(f"{line} --dry-run --json").json
    assert planned["calls"] == {"to_send": 4, "stored": 4} and planned["cost_usd"] < 0.01
    result = two.debate(f"{line} --json").json
    [listed] = two.command("runs --json").json
    assert 0 < listed["paid_usd"] == pytest.approx(result["cost_usd"] - 40) and result["calls"]["sent"] == 4
    assert "The answers of recorded models are replayed" in result["caveats"][-1]


def test_a_stopped_run_goes_on_and_follows_the_content_and_not_the_path(two):
    line = f"--model {MODEL} {VOTE} --direct --price 1,1 --max-tokens 99 --control voting --json"
    stopped = two.debate(f"--model recorded/dear.json@0.001 {line} --max-cost 0.002")
    (two.folder / "moved").mkdir()
    moved = (two.folder / "dear.json").rename("moved/dear.json")
    moved.write_text(json.dumps(json.loads(moved.read_text()), indent=1))
    resumed = two.debate(f"--model recorded/{moved}@0.001 {line}").json
    assert (stopped.status, resumed["complete"], resumed["run"]) == (1, True, stopped.json["run"])
    write(two, moved, "11", "11", "11", "11")
    changed = two.debate(f"--model recorded/{moved}@0.001 {line}").json
    assert changed["run"] != resumed["run"] and changed["complete"]


def test_a_sweep_and_a_config_file_give_each_model_its_price(two):
    (two.folder / "lab.toml").write_text('[models.best]\nmodel = "recorded/dear.json:first@10"\n')
    results = two.debate(f"sweep --config lab.toml --model recorded/cheap.json@1,best {ONE} --json").json
    assert [(solved(each), each["cost_usd"]) for each in results] == [(1 / 4, 4), (3 / 4, 40)]
    assert "does not apply to recorded/cheap" in two.debate(f"--model recorded/cheap.json --price 1,2 {ONE}").err


def test_a_helper_replays_a_named_model_if_the_run_takes_grids_and_knows_its_price(two):
    (two.folder / "ask.py").write_text('async def ask(panel):\n    return await panel.sample("best")\n')
    (two.folder / "lab.toml").write_text('[models.best]\nmodel = "recorded/dear.json"\n')
    line = f"--config lab.toml --model {MODEL} --protocol ask.py:ask"
    assert solved(two.debate(f"{line} --direct --json").json) == 3 / 4
    assert two.debate(line).refused("--direct")
    assert two.debate(f"{line} --direct --control voting").refused("a price for best")


@pytest.mark.parametrize("own", ["puzzle=panel.puzzle.holding_out(0)", "sees='test'", "direct=False", "temperature=1"])
def test_a_helper_with_ways_of_its_own_gets_no_attempt(two, own):
    source = f"async def ask(panel):\n    await panel.turn(panel.helper('other', {own}))\n"
    (two.folder / "ask.py").write_text(f"{source}    return await panel.sample()\n")
    assert two.debate("--model recorded/cheap.json --protocol ask.py:ask").refused("recorded/cheap")


def test_a_bundle_has_no_folder_and_is_played_again_without_the_files(two):
    private = two.folder / "secret-folder" / "dear.json"
    write(two, private, "R3", "R3", "R3", "43")
    line = f"--model recorded/{private}:first@10 --model recorded/cheap.json@1 {VOTE} --control voting --json"
    result = two.debate(line).json
    assert debate.run(debate.load(two.out)[result["run"]].experiment, out=two.out).run == result["run"]
    assert two.command("export --format bundle --to runs.bundle").status == 0
    private.unlink()
    (two.folder / "cheap.json").unlink()
    assert two.command("merge runs.bundle --out theirs").status == 0
    with sqlite3.connect(two.folder / "theirs" / debate.store.database.FILENAME) as db:
        assert not any("secret-folder" in row or str(two.folder) in row for row in db.iterdump())
    again = debate.run(debate.load("theirs")[result["run"]].experiment, out="theirs", offline=True)
    assert (again.run, again.complete, again.cost_usd) == (result["run"], True, result["cost_usd"])
    assert two.debate(f"{line} --offline --out theirs").json["run"] == result["run"]


def test_voting_at_a_cost_asks_only_for_samples_that_were_recorded(two):
    (two.folder / "last.py").write_text(
        "async def last(panel):\n    return [await panel.turn(agent) for agent in panel.agents][-1]\n"
    )
    two.debate("--model recorded/dear.json:first@10 --model recorded/cheap.json@1 --protocol last.py:last")
    lacking = two.command("table --at-cost 11")
    [command] = [line for line in lacking.err.splitlines() if " -m debate " in line]
    assert two.command("", *shlex.split(command)[3:]).status == 0
    table = two.command("table --at-cost 11")
    [row] = [line for line in table.out.splitlines() if "fixed rule" in line and line.startswith("|")]
    assert "more samples" not in table.err and "by dear" in row and "75.0" in row
    assert table.out.count("Voting had at most 2 samples") == 1


@pytest.mark.slow
@needs_submissions
def test_real_submissions_get_the_scores_of_their_first_attempts(lab):
    known = {"deepseek-r1": 17.2, "o1-low": 18.2, "o1-medium": 25.0, "o1-high": 32.4, "o3-low": 80.0}
    models = ",".join(f"recorded/{Path(SUBMISSIONS, name)}.json" for name in known)
    results = lab.command(f"sweep --data arc1/evaluation {ONE} --json --model", models).json
    assert [100 * solved(each) for each in results] == pytest.approx(list(known.values()), abs=0.051)


@pytest.mark.slow
@needs_submissions
def test_a_cascade_of_real_submissions_gets_its_known_score_and_cost(lab):
    models = [f"recorded/{SUBMISSIONS}/{each}" for each in ("o1-high.json@1.31", "o3-low.json:first@20")]
    cascade = debate.Experiment(model=models, protocol="cascade", parameters={"each": [2, 1]}, data="arc1/evaluation")
    result = debate.run(cascade, out=lab.out)
    assert (result.scores["verdict"]["exact"], round(result.cost_usd / 400, 2)) == (pytest.approx(0.7375), 15.74)
