"""Shipped and users' protocols get the same runs, limits and checks."""

import asyncio
import random
from pathlib import Path

import pytest
from helpers import MIRROR, MODEL, echo, given, numbered, right

import debate
from debate.settings.catalogue import PROTOCOLS


@pytest.fixture(params=["shipped", "verbatim", "edited"])
def protocol(request, lab):
    """Names a shipped protocol, or a copy of its file, which may have a further comment and a further parameter."""

    def named(name):
        function = name.replace("-", "_")
        source = (PROTOCOLS / "library" / f"{function}.py").read_text()
        if request.param == "edited":
            source = source.replace("(panel: Panel)", "(panel: Panel, *, spare: int = 1)") + "    # Mine.\n"
            source = source.replace("= 3) ->", "= 3, spare: int = 1) ->")
        Path(f"my_{function}.py").write_text(source)
        return name if request.param == "shipped" else f"my_{function}.py:{function}"

    return named


@pytest.mark.parametrize(
    ("name", "swept"),
    [
        ("vote", "--rounds 1,2,3"),
        ("vote", "--share reply,answer --history all,last --stop-early true,false"),
        ("refine", "--agents 2,3,6"),
        ("two-sides", "--agents 4,2,3"),
        ("mixture", "--rounds 3,1"),
    ],
)
def test_a_setting_that_is_never_read_makes_no_further_run_or_test(lab, protocol, name, swept):
    lab.write_tasks(2)
    lab.server.script = numbered()
    line = f"sweep --direct --controls --json --protocol {protocol(name)} {swept}"
    assert len(lab.debate(line, "--dry-run").json) == 1
    [result] = lab.debate(line).json
    sent, last = len(lab.server.asked), [word.rpartition(",")[2] for word in line.split()[1:]]
    assert result["complete"]
    assert lab.debate(" ".join(last)).json["run"] == result["run"] and len(lab.server.asked) == sent
    assert len(debate.load(lab.out)) == 1


def test_a_verbatim_copy_is_the_shipped_run(lab):
    Path("mine.py").write_text((PROTOCOLS / "library/debate.py").read_text())
    settings = {"stop_early": True, "rounds": 4, "agents": 3, "controls": True}
    copy = lab.run(numbered(), {"out": "other"}, protocol="mine.py:debate", **settings)
    shipped = lab.run(numbered(), **settings)
    assert (copy.run, copy.settings, copy.arms) == (shipped.run, shipped.settings, shipped.arms)


def test_every_protocol_has_the_limit_on_turns(lab, protocol):
    assert lab.debate(f"--direct --agents 4 --max-turns 3 --protocol {protocol('vote')}").status == 2


async def retrying(panel):
    """It reads the rounds only after an unreadable reply, which no invented one is."""
    turn = await panel.turn(panel.agents[0])
    while turn.is_unreadable and turn.round < panel.rounds:
        turn = await panel.turn(panel.agents[0])
    return turn


@pytest.mark.parametrize("order", [(1, 2, 4), (4, 2, 1), (2, 4, 1)])
@pytest.mark.parametrize("together", [True, False])
def test_a_setting_that_only_real_replies_lead_to_makes_its_own_runs(lab, order, together):
    lab.server.script = lambda asked: right(asked) if asked.round == 4 else "Hm."
    shared = {"model": MODEL, "data": lab.data, "direct": True, "protocol": retrying}
    experiments = [debate.Experiment(rounds=rounds, **shared) for rounds in order]
    for _ in range(2):
        results = debate.sweep(experiments) if together else list(map(debate.run, experiments))
        found = [(result.settings["rounds"], result.turns["total"], result.score) for result in results]
        assert found == [(rounds, rounds, rounds == 4) for rounds in order]
    assert len(lab.server.asked) == 4 and len(debate.load(lab.out)) == 3
    assert all(one.differences(other) == {"rounds"} for one in debate.load() for other in debate.load() if one != other)


def test_an_edit_that_changes_no_turn_keeps_a_finished_run(lab):
    source = "async def mine(panel{}):\n    return await panel.turn(panel.agents[0], say={!r})\n"
    runs = []
    for parameters, say in (("", "Go."), (", *, spare: int = 1", "Go."), ("", "Now.")):
        Path("mine.py").write_text(source.format(parameters, say))
        runs.append(lab.run(protocol="mine.py:mine").run)
    assert runs[0] == runs[1] != runs[2] and len(lab.server.asked) == 2


def remembering(shows):
    solved = []

    async def learner(panel):
        turn = await panel.turn(panel.agents[0], say="\n".join(solved) if shows else None)
        if turn.answer and turn.answer.passes_all:
            solved.append(turn.answer.program + f"# {panel.puzzle.tests}")
        return turn

    return learner


@pytest.mark.parametrize(("tasks", "concurrency"), [(1, 1), (3, 16), (40, 1), (40, 2)])
def test_state_that_passes_between_tasks_gets_no_score(lab, tasks, concurrency):
    lab.write_tasks(tasks)
    with pytest.raises(debate.InputError, match=r"learner did something else.*state that passes between tasks"):
        lab.run(lambda _: MIRROR, {"concurrency": concurrency}, direct=False, protocol=remembering(shows=True))
    [stored] = debate.load(lab.out)
    assert len(lab.server.asked) <= 12 and (stored.complete, stored.headline, stored.scores) == (False, None, None)
    shown = lab.command("show", stored.run)
    assert "state that passes" in " ".join((shown.out + shown.err).split())
    assert lab.command("export --format kaggle --to k.json", stored.run).refused("incomplete")
    sent = len(lab.server.asked)
    with pytest.raises(debate.InputError, match="did something else"):
        lab.run(direct=False, protocol=remembering(shows=True))
    assert len(lab.server.asked) == sent and len(debate.load(lab.out)) == 1


def test_an_invented_reply_that_a_protocol_kept_is_never_sent(lab):
    examples = []

    async def keeps_the_first(panel):
        turn = await panel.turn(panel.agents[0])
        examples.append(turn.text)
        return await panel.turn(panel.agents[0], say=examples[0])

    lab.write_tasks(4)
    with pytest.raises(debate.InputError, match="Keep no state"):
        lab.run(right, protocol=keeps_the_first)
    assert lab.server.asked and "invented" in examples[0] and "invented" not in str(lab.server.asked)


def test_a_bad_return_value_names_its_task(lab):
    async def returns_a_grid(panel):
        return (await panel.turn(panel.agents[0])).grid()

    with pytest.raises(debate.InputError, match=r"on task \w+: it returned a value of the type list of list"):
        lab.run(right, protocol=returns_a_grid)


def test_a_list_that_is_only_written_to_is_allowed(lab):
    lab.write_tasks(9)
    assert lab.run(lambda _: MIRROR, direct=False, protocol=remembering(shows=False)).score == 1


def test_a_protocol_that_cannot_repeat_itself_is_refused_before_any_call(lab):
    async def gambler(panel):
        return await panel.turn(panel.agents[0], say=str(random.random()))

    with pytest.raises(debate.InputError, match=r"panel\.random"):
        lab.run(protocol=gambler)
    assert not lab.server.asked


def test_a_protocol_that_fails_only_on_invented_replies_runs(lab):
    async def demanding(panel):
        note = await panel.ask(panel.helper("counter"), "How many agents?")
        return await asyncio.gather(*map(panel.turn, panel.agents[: int(note.text)]))

    assert lab.run(lambda asked: "1" if "How many" in asked.texts[0] else right(asked), protocol=demanding).score == 1


def test_a_mistake_names_its_task_and_the_users_frames(lab):
    lab.write_tasks(3)
    wrong = lab.tasks["t1"]["test"][0]["input"]
    Path("mine.py").write_text(
        f"def check(turn):\n    return 1 / (turn.grid() != {wrong})\n"
        "async def mine(panel):\n    check(await panel.turn(panel.agents[0]))\n"
    )
    lab.server.script = echo
    done = lab.debate("--direct --protocol mine.py:mine")
    assert done.refused("line 2, in check: ZeroDivisionError", "called from", "line 4, in mine; on task t1")
    assert "protocols/" not in done.err


@pytest.mark.parametrize("swept", ["--seed 1,2,3", "--seed 1,20 --repeats 1,3"])
def test_a_cap_leaves_the_runs_of_a_sweep_with_the_same_first_tasks(lab, swept):
    lab.write_tasks(40)
    lab.server.script = lambda asked: f"<answer>{given(asked)}</answer>".ljust(100)
    line = f"sweep --direct --rounds 1 {swept} --price 0,1000 --max-tokens 100 --max-cost 9 --concurrency 2 --json"
    results = lab.debate(line).json
    done = [result["tasks_done"] for result in results]
    assert 5 <= min(done) <= max(done) <= min(done) + 2 < 40
    first = debate.load(lab.out).task_ids(results[0]["run"])[: min(done) - 1]
    assert all(set(first) <= debate.load(lab.out)[result["run"]].by_task.keys() for result in results)


def test_a_finished_run_is_not_read_again_unless_its_price_changes(lab, monkeypatch):
    first = lab.run(right, price=(1, 1), controls=True)
    with monkeypatch.context() as patched:
        patched.delattr("debate.store.store.Store.parse_case")
        assert lab.run(price=(1, 1), controls=True).arms == first.arms
    cheap = lab.run(price=(1, 1))
    assert lab.run(price=(2, 2)).cost_usd == pytest.approx(2 * cheap.cost_usd)
