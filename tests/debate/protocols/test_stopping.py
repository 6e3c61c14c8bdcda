"""Disputes, the quorum and escalation, by what the agents were really sent."""

import itertools

import pytest
from helpers import COPY, MIRROR, echo, numbered, right


def overfit(lab, test_output="grid"):
    """It passes every training pair, and is wrong on the test."""
    test = lab.tasks["t0"]["test"][0]["input"]
    return MIRROR.replace("    return", f"    if grid == {test}: return {test_output}\n    return")


def test_authors_of_passing_programs_are_shown_where_they_differ(lab):
    programs = [MIRROR, overfit(lab), overfit(lab, "grid[:1]"), COPY]
    lab.in_order(*programs * 2, agents=4, direct=False, feedback=True)
    assert not any("differ on the test" in asked.texts[2] for asked in lab.sent(2))
    lab.server.asked.clear()
    lab.in_order(*programs, agents=4, direct=False, disputes=True)
    assert [asked.texts[2].count("They differ on the test") for asked in lab.sent(2)] == [2, 2, 2]
    row, told = lab.tasks["t0"]["test"][0]["input"][0], lab.sent(2)[0].texts[2]
    assert f"12 cell(s) differ: [0][0] is {row[0]} there and {row[3]} in yours" in told and "1×4 and yours 3×4" in told


def test_a_quorum_waits_for_passing_programs_of_different_agents_that_agree(lab):
    settings = {"direct": False, "stop_early": True, "rounds": 5}
    replies = [MIRROR, overfit(lab), MIRROR, COPY, COPY, MIRROR]
    result = lab.in_order(*replies, quorum=2, **settings)
    assert (result.calls["sent"], result.scores["verdict"]["exact"]) == (6, 1)
    assert lab.run(**settings).calls["reused"] == 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--quorum 2", "--stop-early"),
        ("--quorum 3 --stop-early", "as many agents"),
        ("--quorum 2 --stop-early --direct", "--direct"),
        ("--reviews 2", "--verdict review"),
    ],
)
def test_a_setting_that_could_do_nothing_is_refused(lab, line, words):
    assert lab.debate(line).refused(words)


@pytest.mark.parametrize(
    ("replies", "turns_by_round"),
    [
        ([right, right], [2]),
        ([right, echo, right, right], [4]),
        ([right, echo, "Hm.", right, *[right] * 8], [6, 6]),
        ([right, echo, echo, right, right, echo, *[right] * 5, echo], [6, 6]),
        ([right, echo] * 9, [6, 6, 6]),
    ],
)
def test_escalation_seats_more_and_debates_only_where_agents_differ(lab, replies, turns_by_round):
    result = lab.in_order(*replies, protocol="escalate", agents=6, rounds=3)
    assert [
        len(list(sent)) for _, sent in itertools.groupby(lab.server.asked, lambda asked: asked.round)
    ] == turns_by_round
    assert len(result.by_round) == 3 and all(asked.texts[-1].count("Another solver") == 5 for asked in lab.sent(2))


def test_escalating_programs_must_pass_and_agree(lab):
    settings = {"protocol": "escalate", "agents": 4, "direct": False}
    assert lab.run(lambda _: MIRROR, **settings).calls["sent"] == 2
    assert lab.run(lambda _: COPY, seed=1, **settings).calls["sent"] == 8
    assert lab.in_order(MIRROR, overfit(lab), COPY, MIRROR, seed=2, **settings).calls["sent"] == 4


def test_escalation_is_planned_controlled_shown_and_exported(lab):
    lab.write_tasks(3)
    easy, distinct = str(lab.tasks["t0"]["test"][0]["input"][0]), numbered()
    lab.server.script = lambda asked: right(asked) if easy in asked.texts[0] else distinct(asked)
    line = "--protocol escalate --agents 4 --direct --model vllm/a --model vllm/b --json"
    assert lab.debate(line, "--dry-run").json["calls"]["to_send"] == 3 * 8
    result = lab.debate(line, "--controls").json
    assert list(result["arms"]) == ["debate", "voting", "solo"] and len(result["voting_rules"]) == 9
    assert result["comparisons"][0]["spend_ratio"] == pytest.approx(1, abs=0.1)
    assert "escalate, 4 agents" in lab.command("show", result["run"]).out
    lab.command("export --format study --to study", result["run"])
    assert lab.command("import study --json --data", lab.data).json[0]["scores"] == result["scores"]


def test_a_grid_seat_that_agrees_with_failing_programs_is_no_quorum(lab):
    models = {"grids": {"model": "vllm/grids", "direct": True}}
    panel = {"model": ["grids", "vllm/programs", "vllm/programs"], "models": models, "direct": False}
    assert lab.run(echo, agents=3, rounds=3, stop_early=True, quorum=2, **panel).calls["sent"] == 9


def test_under_escalation_failing_programs_cannot_outvote_the_passing_ones_that_agreed(lab):
    replies = [overfit(lab), COPY, COPY, COPY, MIRROR, MIRROR]
    assert lab.in_order(*replies, protocol="escalate", agents=6, direct=False).scores["verdict"]["exact"] == 1
    assert lab.run(agents=6, rounds=1, direct=False).scores["verdict"]["exact"] == 0


def test_a_result_says_whether_its_method_took_more_turns_on_some_tasks(lab):
    lab.write_tasks(2)
    replies = ["[[1]]", "[[1]]", "[[2]]", "[[3]]", "[[4]]", "[[5]]"]
    assert lab.in_order(*replies, stop_early=True).varies_its_turns
    assert not lab.run(lambda _: "[[1]]").varies_its_turns
