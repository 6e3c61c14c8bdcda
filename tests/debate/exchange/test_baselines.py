"""What a table or a comparison says when its baseline is not a fair one."""

import csv
import io
import json

from helpers import echo, given, right

import debate


def rarest(candidates, puzzle):
    return sorted(candidates, key=lambda candidate: len(candidate.turns))


def rows_of(lab, flags):
    return {row["name"]: row for row in csv.DictReader(io.StringIO(lab.command(f"table --format csv {flags}").out))}


def test_samples_under_a_users_verdict_do_not_pass_for_a_vote(lab):
    vote = lab.in_order(right, right, echo, protocol="vote", agents=3, verdict=rarest, price=(1, 1))
    method = lab.run(right, agents=3, verdict=rarest, price=(1, 1))
    runs, said = debate.load(lab.out), "were ranked by the verdict rarest"
    for each in (runs.compare(method.run, vote.run), runs.compare(vote.run, method.run)):
        assert f"samples of {vote.run} {said}" in each.sentence and each.sentence.count(said) == 1
    assert said not in debate.load(lab.out, verdict="vote").compare(method.run, vote.run).sentence
    assert "chosen by the verdict rarest" in lab.command("table").out

    rows = rows_of(lab, f"--at-cost {vote.final.cost_usd}")
    own, [standard] = rows["vote"], [row for name, row in rows.items() if name.startswith("voting")]
    assert (own["score"], standard["score"]) == ("0.0", "1.0")
    assert said in own["caveats"] and said not in standard["caveats"]
    assert (own["against"], own["difference"]) == (standard["name"], "-1.0")


def test_a_method_that_stops_early_is_not_set_against_a_fixed_vote_without_a_word(lab):
    async def until(panel):
        first = await panel.turn(panel.agents[0])
        return first if first.grid() != panel.puzzle.tests[0] else await panel.turn(panel.agents[1])

    lab.write_tasks(2, tests=2)
    lab.tasks["t1"]["test"].pop()
    lab.data.write_text(json.dumps(lab.tasks))
    easy = lab.tasks["t1"]["test"][0]["input"]
    lab.server.script = lambda asked: right(asked) if given(asked) == easy else echo(asked)
    one, two = (lab.run(protocol="vote", agents=agents, price=(1, 1)) for agents in (1, 2))
    method, runs, said = lab.run(protocol=until, price=(1, 1)), debate.load(lab.out), "took more turns on some"
    assert f"{method.run} {said}" in runs.compare(two.run, method.run).sentence
    assert said not in runs.compare(one.run, two.run).sentence
    assert said in rows_of(lab, f"--at-cost {method.final.cost_usd / 2} --against vote")["until"]["caveats"]


def test_a_difference_on_fewer_tasks_than_its_row_has_says_so(lab):
    lab.write_tasks(3)
    for name, tasks in (("all", 3), ("same", 3), ("part", 2)):
        lab.run(right, name=name, n_data=tasks, rounds=1, seed=int(name == "same"))
    said, rows = "on the 2 tasks that both sides have", rows_of(lab, "--against all")
    assert said in rows["part"]["caveats"] and "both sides have" not in rows["same"]["caveats"]
    assert said in rows_of(lab, "--against part")["all"]["caveats"]
