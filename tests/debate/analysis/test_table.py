"""The one table of scores, and that its groupings agree with each other for any kind of turn."""

import asyncio
from statistics import stdev

import pytest
from helpers import COPY, MIRROR, echo, given, right

import debate


def test_a_tied_verdict_has_one_value_wherever_it_stands_beside_a_difference(lab):
    tied = lab.in_order(right, echo, "[[1]]", agents=3, rounds=1, controls=True)
    other, runs = lab.run(echo, seed=1), debate.load(lab.out)
    values = [
        tied.final.scores["verdict"]["exact"],
        tied.debate_curve[-1].scores["verdict"]["exact"],
        tied.comparisons[0].first.score,
        runs.compare(tied.run, other.run).difference,
        runs.table(tied.run)["expected_score"][0],
        runs.tasks(tied.run)["expected.verdict.exact"][0],
        *(each.score for each in runs.scores(tied.run).values()),
    ]
    assert values == pytest.approx([1 / 3] * 7) and tied.scores["verdict"]["exact"] in (0, 1)
    [line] = [line for line in lab.command("show", tied.run).out.splitlines() if line.startswith("round 1")]
    assert line.count("33.3% (") == 2  # the agents' mean, and the verdict


def test_a_row_does_not_depend_on_the_pool_of_another(lab):
    kept = lab.in_order(MIRROR, COPY, COPY, COPY, direct=False)
    base, last = lab.run(lambda _: COPY, direct=False, seed=1), lab.under_the_last_pool(lab.run(direct=False, seed=2))
    runs = debate.load(lab.out)
    for others in ([], [last]):
        assert runs.effects([kept, base, *others], base.run)[kept.run].difference == 1


async def checked(panel, *, checks: int = 1):
    """An agent answers, a critic talks about an odd answer, and a fresh helper then gives the final one."""
    first = await panel.turn(panel.agents[0])
    if first.grid()[0][0] % 2 == 0:
        panel.ends_because("it was even")
        return first
    note = await panel.ask(panel.helper("critic"), "Criticise.", {"Draft": first})
    panel.ends_because("it was checked")
    return await panel.turn(panel.helper("closer"), [note], "Close.")


def closing(asked):
    return "Poor." if "Criticise." in asked.texts[-1] else right(asked) if "Close." in asked.texts[-1] else echo(asked)


def test_helpers_prose_and_returned_answers_are_counted_rightly(lab):
    lab.write_tasks(8)
    odd = sum(task["test"][0]["input"][0][0] % 2 for task in lab.tasks.values())
    result = lab.run(closing, protocol=checked, agents=1)
    assert 0 < odd < 8 and (result.unreadable, result.turns["prose"], result.turns["by_helpers"]) == (0, odd, 2 * odd)
    assert [each.scores["verdict"]["exact"] for each in result.by_round] == [0, 0, odd / 8]
    assert [each.scores["agents"]["exact"] for each in result.by_round] == [0, 0, odd / 8] and result.score == 0
    assert [each.verdict_right for each in result.dynamics] == [0, 0, odd / 8] and result.caveats == []
    runs = debate.load(lab.out)
    turns, tasks = runs.turns(), runs.tasks()
    prose = turns[turns["prose"]]
    assert prose["correct"].isna().all() and set(prose["helper"]) == {"critic"} and prose["labels"].iloc[0] == ["Draft"]
    assert turns[turns["returned"]]["correct"].mean() == odd / 8 and turns["wave"].max() == 3
    assert tasks.groupby("ended").size().to_dict() == {"it was checked": odd, "it was even": 8 - odd}


def test_a_task_that_ended_early_keeps_its_returned_answer(lab):
    async def minority(panel):
        *others, last = [await panel.turn(agent, say=f"Seat {agent.seat}.") for agent in panel.agents]
        return last if others[0].grid()[0][0] % 2 else await panel.turn(panel.agents[-1], others, "Seat 2.")

    lab.write_tasks(8)
    odd = sum(task["test"][0]["input"][0][0] % 2 for task in lab.tasks.values())
    result = lab.run(
        lambda asked: (right if "Seat 2." in asked.texts[-1] else echo)(asked), protocol=minority, agents=3
    )
    assert [each.scores["verdict"]["exact"] for each in result.by_round] == [odd / 8, 1]


def test_a_round_of_prose_has_no_score_and_helpers_stand_in_where_no_agent_answered(lab):
    async def planned(panel):
        plans = await asyncio.gather(*(panel.ask(agent, "Criticise.") for agent in panel.agents))
        return await panel.turn(panel.helper("closer"), plans, "Close.")

    result = lab.run(closing, protocol=planned, controls=True)
    assert (result.by_round[0].scores, result.score, result.warnings) == ({}, 1, [])
    assert [each.any_right for each in result.dynamics] == [None, 1] and lab.command("show", result.run).status == 0


def test_a_fresh_agent_that_copies_what_it_read_has_adopted_it(lab):
    result = lab.run(right, protocol="mixture")
    assert [each.adopted for each in result.dynamics] == [0, 2, 1]


def test_a_run_has_a_difference_only_from_a_baseline_of_equal_cost(lab):
    def script(asked):
        return right(asked) if asked.round > 1 else echo(asked)

    plain, alone, voting = (lab.run(script, control=control) for control in ([], ["alone"], ["voting"]))
    effects = debate.load(lab.out).effects([plain, alone, voting])
    assert {run: effect.difference for run, effect in effects.items()} == {voting.run: 1}
    assert "Difference" not in lab.command("table", plain.run, alone.run).out


def test_repeats_give_the_spread_over_seeds(lab):
    lab.write_tasks(4)
    lucky = lab.tasks["t0"]["test"][0]["input"]
    lab.run(right, seed=0, rounds=1)
    lab.run(lambda asked: right(asked) if given(asked) == lucky else echo(asked), seed=1, rounds=1)
    result = lab.run(echo, repeats=3, rounds=1)
    seeds = result.over_seeds["debate"]
    assert (seeds.scores, seeds.standard_deviation) == ({"0": 1, "1": 0.25, "2": 0}, stdev([1, 0.25, 0]))
    assert seeds.mean == pytest.approx(result.final.scores["verdict"]["exact"])
    assert "100.0%, 25.0%, 0.0%" in lab.command("show", result.run).out


def test_parameters_show_by_name(lab):
    one, two = (lab.run(closing, protocol=checked, parameters={"checks": checks}) for checks in (1, 2))
    lab.run()
    assert [each["run"] for each in lab.command("runs --json --where checks=2").json] == [two.run]
    assert "checked, 2 agents, checks=2" in lab.command("runs").out and "@" not in lab.command("runs").out
    assert lab.command("compare", one.run, two.run).out.splitlines()[1].split() == ["checks", "1", "2"]
    assert debate.load(lab.out).table()["checks"].fillna(0).tolist() == [1, 2, 0]


def test_each_layer_of_helpers_has_its_own_scores_and_changes(lab):
    replies = (right, right, right, right, echo, echo, echo, echo, echo, right)
    result = lab.in_order(*replies, protocol="mixture", agents=3, parameters={"layers": 3})
    stages = [each.scores for each in result.expected_by_round]
    assert [each["agents"]["exact"] for each in stages] == pytest.approx([1, 1 / 3, 0, 1])
    assert [each["verdict"]["exact"] for each in stages] == [1, 0, 0, 1]
    changes = [(each.any_right, each.right_to_wrong, each.wrong_to_right) for each in result.dynamics]
    assert changes[:2] + changes[3:] == [(1, 0, 0), (1, 2, 0), (1, 0, 1)] and changes[2][0] == 0
