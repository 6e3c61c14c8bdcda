"""Protocols that users write."""

import asyncio
import json
import threading

import pytest
from helpers import COPY, MIRROR, echo, numbered, right
from scripted_server import Raw

import debate


async def review(panel):
    author, *critics = panel.agents
    draft = await panel.turn(author)
    notes = await asyncio.gather(*(panel.turn(critic, reads=[draft], say="Find its flaw.") for critic in critics))
    await panel.turn(author, reads=notes)


async def relay(panel):
    """Seat 0 never speaks, and the debate is as long as it takes to repeat an answer."""
    last = await panel.turn(panel.agents[1])
    while True:
        turn = await panel.turn(panel.seat(), reads=[last])
        if turn.grid() == last.grid():
            return
        last = turn


def write(lab, source, name="mine"):
    (lab.folder / f"{name}.py").write_text(f"import asyncio, sys\n{source}\n")
    return f"--protocol {name}.py:mine"


def test_rounds_follow_what_was_read_and_a_rerun_sends_nothing(lab):
    result = lab.in_order(echo, right, "Hm.", right, protocol=review, agents=3)
    turns = lab.cases(result)[0].debate.turns
    assert [(turn.id, turn.reads) for turn in turns] == [
        ((1, 0), []),
        ((2, 1), [(1, 0)]),
        ((2, 2), [(1, 0)]),
        ((3, 0), [(2, 1), (2, 2)]),
    ]
    assert [each.scores["agents"]["exact"] for each in result.by_round] == pytest.approx([0, 1 / 3, 2 / 3])
    assert (result.dynamics[2].adopted, result.dynamics[2].wrong_to_right, result.unreadable) == (1, 1, 1)
    assert [[message["role"] for message in asked.body["messages"]] for asked in lab.server.asked[1::2]] == [
        ["user"],
        ["user", "assistant", "user"],
    ]
    again = lab.run(protocol=review, agents=3)
    assert (again.run, again.calls["sent"]) == (result.run, 0)


def test_the_shipped_debate_written_by_a_user_shares_every_call(lab):
    async def everyone(panel):
        turns = await asyncio.gather(*map(panel.turn, panel.agents))
        await asyncio.gather(*(panel.turn(agent, reads=turns) for agent in panel.agents))

    shipped, own = lab.run(numbered()), lab.run(protocol=everyone)
    assert (own.calls["sent"], own.by_round) == (0, shipped.by_round) and own.run != shipped.run


def test_a_protocol_sees_programs_results_and_no_test_output(lab):
    seen = []

    async def look(panel):
        seen.extend([panel.puzzle, await panel.turn(panel.agents[0])])

    lab.run(lambda _: f"Flip.\n{MIRROR}", direct=False, protocol=look)
    *_, puzzle, turn = seen
    assert vars(puzzle).keys() - {"hash"} == {"train", "tests"} and turn.text.startswith("Flip.")
    assert (turn.round, turn.seat, turn.answer.passed, len(turn.answer.grids)) == (1, 0, 2, 1)


def test_what_a_protocol_does_to_its_turns_changes_no_score(lab):
    async def meddle(panel):
        turn = await panel.turn(panel.agents[0])
        for row in [*turn.grid(), *panel.puzzle.tests[0]]:
            row.reverse()

    result = lab.run(echo, protocol=meddle)
    assert result.score == result.scores["copy_input"]["exact"] == 0


@pytest.mark.parametrize("direct", [True, False])
def test_controls_probe_judge_and_dry_run(lab, direct):
    lab.write_tasks(3)
    script = numbered()
    lab.server.script = lambda asked: script(asked) + f"\n{COPY}"
    line = f"--protocol {__file__}:review --agents 3 --controls --plant-wrong-peer --verdict judge --json"
    line += " --direct" * direct
    assert lab.debate(line, "--dry-run").json["calls"]["to_send"] >= 3 * (4 + 2 + 3 + 3) and not lab.server.asked
    result = lab.debate(line).json
    assert result["complete"] and len(result["comparisons"]) == 2 and result["probe"]["shown"] == 9
    assert lab.debate(line, "--dry-run").json["calls"] == {"to_send": 0, "stored": len(lab.server.asked)}


def test_debates_of_any_shape_are_shown_exported_and_imported(lab):
    lab.write_tasks(2)
    first = lab.in_order(echo, right, right, protocol=relay, tasks="t0")
    result = lab.run(right, protocol=relay)
    assert (len(first.by_round), len(result.by_round), result.turns["total"]) == (3, 3, 5)
    assert result.score == pytest.approx((2 / 3 + 1) / 2) and result.run in lab.command("runs").out
    shown = lab.command("show", result.run, "t0").out
    assert "Round 3, agent 4" in shown and "Read agent 3 in round 2." in shown and "agent 1" not in shown
    assert lab.command("show", result.run).status == lab.plots().status == 0
    assert "a3r2" in lab.command("graph", result.run, "t0").out
    for form in ("kaggle", "arcprize", "jsonl", "csv", "study"):
        assert lab.command(f"export --format {form} --to {form}", result.run).status == 0
    assert lab.arc("score kaggle --json --data", lab.data).json["pass@2"] == 1
    rows = [json.loads(line) for line in (lab.folder / "jsonl").read_text().splitlines()]
    assert rows[2]["reads"] == [{"round": 2, "agent": 3}]
    [imported] = lab.command("import study --json --data", lab.data).json
    assert (imported["scores"], imported["dynamics"]) == (result.scores, result.model_dump()["dynamics"])


def test_editing_a_protocol_makes_a_new_run_that_reuses_unchanged_calls(lab):
    source = "async def mine(panel):\n    first = await panel.turn(panel.agents[0])\n"
    source += "    await panel.turn(panel.agents[1], [first], 'Be {}.')"
    lab.server.script = numbered()
    results = [lab.debate(write(lab, source.format(word)), "--direct", "--json").json for word in ("kind", "rude")]
    assert [result["calls"]["sent"] for result in results] == [2, 1] and results[0]["run"] != results[1]["run"]
    (lab.folder / "mine.py").unlink()
    assert lab.command("compare", results[0]["run"], results[1]["run"]).out.count("mine@") == 2


def test_a_failed_call_ends_the_protocol_whatever_it_catches_and_a_rerun_resumes(lab):
    async def stubborn(panel):
        async with asyncio.TaskGroup() as group:
            for agent in panel.agents:
                group.create_task(keep_trying(panel, agent))

    async def keep_trying(panel, agent):
        for _ in range(2):
            try:
                await panel.turn(agent)
            except Exception:
                raise SystemExit from None

    models = {"model": ["vllm/up", "vllm/down"], "protocol": stubborn}
    broken = lab.run(
        lambda asked: right(asked) if asked.body["model"] == "up" else Raw(500, {}), {"retries": 0}, **models
    )
    resumed = lab.run(right, **models)
    assert (broken.complete, resumed.score, broken.calls["sent"] + resumed.calls["sent"]) == (False, 1, 4)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", "mine.py, line 4, in mine: ZeroDivisionError"),
        ("sys.exit()", "line 4, in mine: SystemExit"),
        ("await panel.turn('me')", "line 4, in mine: TypeError: turn() takes one of panel.agents"),
        ("await panel.turn(one, reads=first)", "line 4, in mine: TypeError: reads takes a list"),
        ("await panel.turn(one, say=3)", "say takes a text"),
        ("await asyncio.gather(panel.turn(one), panel.turn(one))", "still taking a turn"),
        ("panel.seat('other')", "has no model other"),
        ("await panel.plant('Sure.', [[[1]], [[2]]])", "2 grid(s) for 1 test input"),
        ("raise asyncio.CancelledError", "line 4, in mine: CancelledError"),
        ("while True: await panel.turn(one)", "line 2, in mine: it passed the limit of 7 turns"),
        ("while True: panel.seat()", "--max-turns"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_loses_no_reply(lab, body, words):
    opening = "async def mine(panel):\n    one = panel.agents[0]; first = await panel.turn(one)"
    assert lab.debate(write(lab, f"{opening}\n    {body}"), "--direct", "--max-turns", 7).refused(words)
    paid = len(lab.server.asked)
    assert not paid or lab.run(agents=1, rounds=paid).calls["reused"] == paid  # a misuse of the panel costs nothing


def test_calls_in_flight_are_kept_when_another_debate_meets_a_mistake(lab):
    lab.write_tasks(2)
    slow, raised = lab.tasks["t1"]["test"][0]["input"], threading.Event()

    async def faulty(panel):
        await panel.turn(panel.agents[0])
        raised.set()
        raise KeyError("oops")

    def script(asked):
        if str(slow[0]) in asked.texts[0]:
            raised.wait(20)
        return echo(asked)

    with pytest.raises(debate.InputError, match=r"test_own_protocols.py, line \d+, in faulty") as caught:
        lab.run(script, protocol=faulty)
    assert isinstance(caught.value.__cause__, KeyError) and lab.run(agents=1, rounds=1).calls["sent"] == 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def mine(:", "mine.py, line 2: SyntaxError"),
        ("import no_such_library", "line 2, in <module>: ModuleNotFoundError"),
        ("def other(): ...", "defines no mine"),
        ("mine = 3", "not a function"),
        ("def mine(panel): ...", "line 2, in mine: TypeError: a protocol is an `async def`"),
        ("async def mine(): ...", "line 2, in mine: TypeError"),
        ("async def mine(panel): ...", "asked for no turn"),
    ],
)
def test_a_file_that_holds_no_protocol_gets_one_line(lab, source, words):
    assert lab.debate(write(lab, source), "--direct").refused(words) and not lab.server.asked


def test_a_dry_run_of_a_protocol_that_waits_for_agreement_counts_to_the_limit(lab):
    done = lab.debate(f"--protocol {__file__}:relay --direct --dry-run --json --max-turns 9")
    assert done.json["calls"]["to_send"] == 9 and "limit" in done.err


def test_a_debate_may_open_by_reading_a_planted_turn(lab):
    async def primed(panel):
        is_first = panel.puzzle.tests[0] == lab.tasks["t0"]["test"][0]["input"]
        await panel.turn(panel.agents[0], reads=[] if is_first else [await panel.plant("Sure.", [[1]])])

    lab.write_tasks(2)
    assert [each.scores["verdict"]["exact"] for each in lab.run(right, protocol=primed).by_round] == [1, 1]


def test_a_dry_runs_answers_have_the_shape_of_real_ones(lab):
    source = "async def mine(panel):\n    turn = await panel.turn(panel.agents[0])\n"
    source += "    turn.answer.errors[0], turn.answer.trials[1].grid, turn.answer.grids[0][0]"
    assert lab.debate(write(lab, source), "--dry-run").status == 0
