"""`solve` answers tasks without solutions, in the terminal and in Python."""

import json

import pytest
from helpers import COPY, MIRROR, MODEL, echo, given, in_turn, make_task, mirrored, right
from scripted_server import Raw

import arc
import debate
from debate.exchange.submissions import NO_ANSWER

SOLVE = f"solve tasks.json --model {MODEL}"
TASK = make_task(0)
GIVEN = TASK["test"][0]["input"]


def solve(task=TASK, options=None, **settings):
    return debate.solve(task, debate.Experiment(model=MODEL, **settings), **options or {})


def test_the_submission_scores_and_no_call_is_sent_twice(lab):
    lab.write_tasks(2, tests=2)
    lab.server.script = lambda asked: MIRROR
    done = lab.command(f"{SOLVE} --to submission.json")
    assert done.status == 0 and done.err.count("solution") == 0
    assert "Attempt 1: From agent 1 in round 1" in done.words and "program passes 2 of 2 training pairs" in done.words
    assert "2 of 2 agents ended on attempt 1" in done.words
    assert done.words.endswith("passes every training pair backs attempt 1 on 2 tasks. All agents agreed on 2 tasks.")
    assert " ".join(map(str, lab.tasks["t1"]["test"][1]["output"][0])) in done.out
    assert lab.arc("score submission.json --data tasks.json --json").json["pass@2"] == 1

    sent = len(lab.server.asked)
    again = lab.command(f"{SOLVE} --tasks t1 --json").json
    assert again["solutions"]["t1"]["attempts"] == [[pair["output"]] for pair in lab.tasks["t1"]["test"]]
    assert solve(lab.tasks["t0"]).passes_all and len(lab.server.asked) == sent == 8
    assert all(case.solutions is None for case in debate.load().transcripts(again["run"]))


def test_what_an_experiment_says_of_measuring_costs_nothing(lab):
    lab.run(name="winner", rounds=1, agents=1, seed=9)
    measuring = {"data": "gone.json", "split": "test", "n_data": 50, "tasks": ["x"], "repeats": 3, "name": "winner"}
    measuring |= {"controls": True, "control": ["placebo"], "sequential": True, "plant_wrong_peer": True}
    lines = [f"{name} = {json.dumps(value)}" for name, value in (measuring | {"model": MODEL, "direct": True}).items()]
    (lab.folder / "winner.toml").write_text("\n".join(lines))
    lab.server.asked.clear()
    assert lab.command("solve tasks.json --config winner.toml --dry-run --json").json["calls"]["to_send"] == 4
    assert not lab.server.asked
    assert lab.command("solve tasks.json --config winner.toml --json").json["calls"]["sent"] == 4
    assert solve(direct=True, **measuring).attempts == [[GIVEN]] and len(lab.server.asked) == 4


def test_a_task_may_be_a_dict_a_puzzle_or_a_task(lab):
    lab.server.script = right
    [task] = arc.load_tasks(lab.data)
    unsolved = TASK | {"test": [{"input": GIVEN}]}
    solutions = [solve(each, direct=True, price=(1, 1)) for each in (TASK, unsolved, task.puzzle, task)]
    assert len(lab.server.asked) == 4 and solutions[0].cost_usd == debate.load()[solutions[0].run].cost_usd > 0
    for each in solutions:
        assert (each.attempts, each.program, each.passes_all) == ([[mirrored(GIVEN)]], None, False)
        assert each.cost_usd == solutions[0].cost_usd


@pytest.mark.parametrize("task", ["tasks.json", [TASK], {"t0": TASK}, TASK | {"test": [{"input": [[11]]}]}])
def test_python_refuses_what_is_no_task(lab, task):
    with pytest.raises(debate.InputError):
        solve(task)
    assert not lab.server.asked


def test_the_best_program_is_the_first_attempt(lab):
    lab.server.script = in_turn(COPY, MIRROR, COPY)
    solution = solve(options={"concurrency": 1}, agents=3, rounds=1)
    assert solution.attempts == [[mirrored(GIVEN), GIVEN]] and solution.passes_all and "::-1" in solution.program
    assert "1 of 3 agents ended on attempt 1" in lab.command(f"{SOLVE} --agents 3 --rounds 1").words


def test_a_disguise_is_taken_off_the_grids_and_the_program(lab):
    lab.server.script = lambda asked: "```python\ndef solve(grid):\n    return [row[:1] for row in grid[:1]]\n```"
    solution = solve(disguise=3, agents=1, rounds=1)
    assert given(lab.server.asked[0]) != GIVEN and not solution.passes_all
    exec(solution.program, names := {})
    assert solution.attempts == [[names["solve"](GIVEN)]]
    lab.server.script = echo
    drawn = lab.command(f"{SOLVE} --disguise 3 --direct --to submission.json")
    assert drawn.out.count(" ".join(map(str, GIVEN[0]))) == 2 and "Attempt 1: From agent 1" in drawn.words
    assert json.loads((lab.folder / "submission.json").read_text())["t0"][0]["attempt_1"] == GIVEN


def test_a_protocol_orders_its_attempts_from_helpers_and_planted_turns(lab):
    async def ordered(panel):
        planted = await panel.plant("A guess.", "def solve(grid):\n    return grid")
        return debate.Attempts(planted, await panel.turn(panel.helper("expert")))

    lab.server.script = lambda asked: MIRROR
    solution = solve(protocol=ordered)
    assert solution.attempts == [[GIVEN, mirrored(GIVEN)]]
    assert solution.program.endswith("return grid") and not solution.passes_all


def test_a_memory_answers_without_a_call(lab):
    lab.run(lambda asked: MIRROR, direct=False, name="earlier", agents=1, rounds=1)
    (lab.folder / "new.json").write_text(json.dumps(make_task(7)))
    done = lab.command(f"solve new.json --model {MODEL} --protocol recall --memory earlier")
    assert "From a planted turn. Its program passes 2 of 2" in done.words and "ended on" not in done.words
    solution = solve(make_task(7), protocol="recall", memory="earlier")
    assert solution.passes_all and solution.cost_usd == 0 and len(lab.server.asked) == 1


def test_an_unfinished_run_gives_no_answer_and_is_resumed(lab):
    lab.write_tasks(2)
    lab.server.script = lambda asked: Raw(500, {}) if given(asked) == GIVEN and asked.round == 2 else right(asked)
    line = f"{SOLVE} --direct --retries 0 --to submission.json"
    done = lab.command(line)
    assert (done.status, done.out) == (1, "") and "not finished (1 of 2 tasks)" in done.err
    assert lab.command(line, "--json").json["solutions"] is None and not (lab.folder / "submission.json").exists()
    with pytest.raises(debate.Unfinished):
        solve(options={"retries": 0}, direct=True)

    skipping = lab.command(line, "--skip-failed")
    assert "Answered 1 of 2 tasks" in skipping.words and "--skip-failed left out" in skipping.words
    assert json.loads((lab.folder / "submission.json").read_text())["t0"][0]["attempt_1"] == NO_ANSWER
    lab.server.script = right
    assert lab.command(line, "--json").json["calls"]["sent"] == 2


def test_the_cap_holds(lab):
    with pytest.raises(debate.Unfinished, match="max-cost"):
        solve(options={"max_cost": 0.001}, direct=True, price=(100, 100), max_tokens=100)
    assert not lab.server.asked


def test_a_batch_is_no_answer_until_it_is_back(vendor):
    line = "solve tasks.json --model openai/gpt-5 --direct --rounds 1 --max-tokens 100 --batch --json"
    assert vendor.command(line, "--no-wait").json["solutions"] is None
    assert vendor.command(line).json["solutions"]["t0"]["attempts"] == [[mirrored(GIVEN)]]


def test_help_lists_only_the_flags_that_count(lab):
    shown = lab.command("solve --help-all").out.split()
    assert {"--to", "--config", "--max-cost", "--tasks"} <= set(shown) and "--sequential" not in shown


def test_many_tasks_get_a_line_each(lab):
    lab.write_tasks(6)
    lab.server.script = lambda asked: "No idea." if given(asked) == GIVEN else right(asked)
    done = lab.command(f"{SOLVE} --direct --rounds 1")
    rows = [line.split() for line in done.out.splitlines()]
    assert rows[1:3] == [["t0", "1", "0", "–"], ["t1", "1", "1", "2", "of", "2"]] and len(rows) < 16
    assert "Answered 5 of 6 tasks. No program backs the answers" in done.words


@pytest.mark.parametrize(
    "line",
    [
        "tasks.json --to tasks.json",
        "tasks.json --to runs/store.sqlite",
        "tasks.json --to runs",
        "tasks.json --to tasks.json/submission.json",
        "tasks.json --to submission.csv",
        "tasks.json --to old.json --model recorded/old.json",
        "folder --to folder/submission.json",
        "missing.json",
        "tasks.json --tasks t9",
        "tasks.json --controls",
    ],
)
def test_bad_input_is_refused_before_any_call(lab, line):
    (lab.folder / "folder").mkdir()
    (lab.folder / "folder/t0.json").write_text(json.dumps(TASK))
    (lab.folder / "old.json").write_text(json.dumps({"t0": [{"attempt_1": GIVEN, "attempt_2": GIVEN}]}))
    assert lab.command(f"solve {line} --model {MODEL}").refused()
    assert not lab.server.asked and not lab.out.exists()
