"""One task, or one model of a sweep, does not keep the user from an answer."""

import pytest
from helpers import echo, right
from scripted_server import Raw

UNKNOWN = Raw(400, {"error": {"message": "Something about this request is odd."}})
BROKEN = Raw(500, {"error": {"message": "It broke."}})
LINE = "--direct --controls --retries 1 --json"


def failing(lab, tasks, fault=BROKEN, when=lambda asked: True):
    rows = [str(lab.tasks[task]["test"][0]["input"]) for task in tasks]

    def script(asked):
        is_theirs = any(row in asked.texts[0].replace("\n", "") for row in rows)
        return fault if is_theirs and when(asked) else (right if asked.round > 1 else echo)(asked)

    lab.server.script = script


def is_alone(asked):
    return asked.round > 1 and "Another solver" not in asked.texts[-1]


@pytest.mark.parametrize("fault", [BROKEN, UNKNOWN])
def test_a_failing_task_is_named_and_can_be_left_out_of_every_arm(lab, fault):
    lab.write_tasks(8)
    failing(lab, ["t3"], fault)
    stuck = lab.debate(LINE)
    assert (stuck.status, list(stuck.json["failed_tasks"]), stuck.json["comparisons"]) == (1, ["t3"], [])
    assert all(words in stuck.err for words in ("t3", fault.body["error"]["message"], "--skip-failed"))
    done = lab.debate(LINE, "--skip-failed")
    assert (done.status, done.json["run"], done.json["skipped_tasks"]) == (0, stuck.json["run"], ["t3"])
    assert [each["tasks"] for each in done.json["comparisons"]] == [7, 7]
    shown = lab.command("show", done.json["run"])
    assert "left out" in shown.out + shown.err and lab.debate(LINE, "--offline").json["complete"]
    failing(lab, [])
    mended = lab.debate(LINE).json
    assert (mended["complete"], mended["skipped_tasks"], mended["comparisons"][0]["tasks"]) == (True, [], 8)


@pytest.mark.parametrize("fault", [BROKEN, UNKNOWN])
@pytest.mark.parametrize("bad", [range(4), range(0, 30, 3), range(22, 30)], ids=str)
def test_several_failing_tasks_are_not_taken_for_a_dead_server_for_long(lab, fault, bad):
    lab.write_tasks(30)
    failing(lab, [f"t{number}" for number in bad], fault)
    starts = (lab.debate(LINE, "--agents", 4, "--skip-failed") for _ in range(2))
    done = next(start for start in starts if start.status == 0)
    assert done.json["skipped_tasks"] == sorted(f"t{number}" for number in bad)


def test_a_task_that_fails_in_one_control_is_left_out_of_all_and_the_others_can_be_compared_before(lab):
    lab.write_tasks(6)
    failing(lab, ["t2"], when=is_alone)
    stuck = lab.debate(LINE).json
    assert not stuck["complete"]
    assert [(each["second"]["name"], each["tasks"]) for each in stuck["comparisons"]] == [("independent voting", 6)]
    assert [each["tasks"] for each in lab.debate(LINE, "--skip-failed").json["comparisons"]] == [5, 5]


def test_a_task_that_fails_only_in_voting_is_left_out_too(lab):
    lab.write_tasks(4)
    lab.debate("--direct --control alone")
    failing(lab, ["t1"])
    assert lab.debate(LINE, "--skip-failed").json["skipped_tasks"] == ["t1"]


@pytest.mark.parametrize(("fault", "status"), [(BROKEN, 1), (UNKNOWN, 2)])
@pytest.mark.parametrize("tasks", [2, 60])
def test_a_run_in_which_every_task_fails_skips_none(lab, fault, status, tasks):
    lab.write_tasks(tasks)
    lab.server.script = lambda _: fault
    done = lab.debate(LINE, "--skip-failed", "--concurrency", 2)
    assert done.status == status and fault.body["error"]["message"] in done.err and len(lab.server.asked) <= 26
    assert [(each["complete"], each["skipped_tasks"]) for each in lab.command("runs --json").json] == [(False, [])]


def test_a_sequential_run_goes_on_past_a_task_that_is_left_out(lab):
    lab.write_tasks(8)
    failing(lab, ["t0", "t5"])
    result = lab.debate(LINE, "--sequential", "--skip-failed").json
    assert result["complete"] and result["comparisons"][0]["tasks"] == 6


@pytest.mark.parametrize("fault", [Raw(404, {"error": {"code": "model_not_found", "message": "Retired."}}), UNKNOWN])
def test_a_retired_model_does_not_stop_the_others_of_a_sweep(lab, fault):
    lab.write_tasks(40)
    lab.server.script = lambda asked: fault if asked.body["model"] == "old" else right(asked)
    done = lab.debate("sweep --direct --model vllm/old,vllm/new --concurrency 2 --json")
    assert (done.status, [each["score"] for each in done.json]) == (1, [None, 1])
    assert fault.body["error"]["message"] in done.json[0]["stopped"] and len(lab.server.asked) < 160 + 15


@pytest.mark.parametrize("fault", [Raw(413, "Request Entity Too Large"), Raw(403, "<html>Blocked.</html>")])
def test_a_request_that_a_gateway_turns_away_fails_only_its_task(lab, fault):
    lab.write_tasks(3)
    failing(lab, ["t1"], fault)
    assert lab.debate(LINE, "--skip-failed").json["skipped_tasks"] == ["t1"]
    sent = len(lab.server.asked)
    assert lab.debate(LINE, "--skip-failed").status == 0 and len(lab.server.asked) == sent


def test_a_line_that_always_fails_in_a_batch_is_given_up_also_without_waiting(vendor):
    vendor.write_tasks(3)
    failing(vendor, ["t1"])
    line = f"{LINE} --model openai/gpt-6.1-terra --batch --no-wait --skip-failed"
    done = next(filter(lambda start: start.status == 0, (vendor.debate(line) for _ in range(8))))
    assert done.json["skipped_tasks"] == ["t1"] and len(done.json["comparisons"]) == 2


def test_a_run_whose_every_reply_was_a_servers_error_is_not_complete(lab):
    lab.server.script = lambda _: Raw(400, {"error": {"code": "tool_use_failed", "message": "No call was made."}})
    done = lab.debate("--direct --answer-format tool")
    assert done.status == 1 and "No opening call succeeded" in done.err


def test_the_settings_are_blamed_only_for_a_model_that_has_answered_no_call(lab):
    lab.server.script = lambda asked: UNKNOWN if asked.round > 1 else echo(asked)
    for _ in range(2):  # The second time, the replies come from the store.
        stuck = lab.debate("--direct")
        assert stuck.status == 1 and "is odd" in stuck.err and "check the settings" not in stuck.err
    lab.server.script = lambda _: UNKNOWN
    assert "it has answered no call, so check the settings" in lab.debate("--direct --seed 5").err
