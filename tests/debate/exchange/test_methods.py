"""Many methods, one question: the table at one cost, and the main figure."""

import csv
import io
import random
from collections import Counter
from typing import Annotated

import pytest
from helpers import COPY, MIRROR, echo, given, right
from scripted_server import Raw

import debate
from debate.prompts.templating import SHIPPED


def sometimes(asked):
    """Right or wrong by chance, the same for one request and seed."""
    return right(asked) if random.Random(str([asked.texts, asked.body.get("seed")])).random() < 0.5 else echo(asked)


def table(lab, flags):
    done = lab.command(f"table --format csv {flags}")
    assert done.status == 0, done.err
    return {row["name"]: row for row in csv.DictReader(io.StringIO(done.out))}


def numbers(lab, flags=""):
    """Returns the records of each figure, by its name."""
    return {name: chart.section.records for name, chart in lab.charts(flags).items()}


def per_task(result, unit="cost_usd"):
    return getattr(result.final, unit) / result.tasks_scored


@pytest.fixture
def sized(lab):
    """Votes of 2 and 12, whose costs lie around those of debates of 2 and 3 agents."""
    lab.write_tasks(6)
    votes = [lab.run(sometimes, protocol="vote", agents=agents, price=(100, 100)) for agents in (2, 12)]
    return votes, [lab.run(agents=agents, price=(100, 100)) for agents in (2, 3)]


@pytest.mark.slow
def test_the_three_commands(lab):
    lab.write_tasks(8)
    lab.server.script = lambda asked: MIRROR if random.Random(str(asked.body)).random() < 0.1 else COPY
    protocols = "vote,debate,mixture,aggregate,evolve"
    assert lab.debate(f"sweep --protocol {protocols} --agents 3,6 --split dev --price 100,100").status == 0
    printed = lab.command("table --at-cost 0.10").out
    assert all(f"| {name}" in printed for name in protocols.split(",")) and "the dev half" in printed
    section = lab.charts()["methods"].section
    drawn, rows = section.records, {row["run"]: row for row in table(lab, "").values()}
    assert len(drawn) == 10 and "mixture" in {row["method"] for row in drawn}
    for row in drawn:
        same = rows[row["run"]]
        assert [row[name] for name in ("score", "low", "dollars_per_task")] == [
            float(same[name]) for name in ("verdict", "verdict_low", "cost_per_task")
        ]
    assert "Score against cost for 5 methods" in section.title


def test_at_a_cost_each_method_is_interpolated_and_set_against_voting(lab, sized):
    _, debates = sized
    cost = 0.75 * per_task(debates[0]) + 0.25 * per_task(debates[1])
    debated = 0.75 * debates[0].headline.score + 0.25 * debates[1].headline.score
    rows = table(lab, f"--at-cost {cost}")
    ours, voting = rows["debate"], rows[rows["debate"]["against"]]
    assert (float(ours["score"]), ours["between"]) == (pytest.approx(debated), "agents=2 and agents=3")
    assert voting["name"].startswith("voting") and float(voting["score"]) >= float(rows["vote"]["score"])
    assert float(ours["difference"]) == pytest.approx(debated - float(voting["score"]))
    assert not rows["vote"]["difference"]
    for against in ("debate", debates[1].run):
        turned = table(lab, f"--at-cost {cost} --against {against}")
        assert float(turned["vote"]["difference"]) == pytest.approx(float(rows["vote"]["score"]) - debated)

    for agents in (2, 3):
        lab.run(agents=agents, price=(100, 100), seed=5)
    more = table(lab, f"--at-cost {cost}")["debate, seed=0"]
    assert more["difference"] == ours["difference"] and float(more["confidence"]) == 0.975


def test_nothing_is_extrapolated_and_the_gap_is_explained(lab, sized):
    done = lab.command(f"table --at-cost {1.1 * per_task(sized[0][0])}")
    assert "| debate (" in done.out and "| – |" in done.out and "spent more than that" in done.out
    assert f"any spend from ${per_task(sized[1][0]):.3g}" in done.err
    assert lab.command("table --at-cost 0.1 --size colour").refused("--size colour", "agents, rounds")
    assert lab.command("table --at-cost 0.1 --against nobody").refused("nobody")
    assert lab.command("table --size agents").refused("--at-cost")


def test_a_parameter_can_be_the_size_and_free_models_go_by_tokens(lab):
    lab.write_tasks(3)
    runs = [lab.run(sometimes, protocol="mixture", parameters={"layers": layers}, price=(0, 0)) for layers in (2, 3)]
    between = round(sum(per_task(each, "tokens") for each in runs) / 2)
    assert lab.command("table --at-cost 0.1").refused(f"--at-cost {between}tokens")
    assert table(lab, f"--at-cost {between}tokens")["mixture"]["between"] == "layers=2 and layers=3"
    lab.run(protocol="vote", price=(0, 0))
    drawn = numbers(lab)
    assert [(row["method"], row["tokens_per_task"]) for row in drawn["methods"]][:2] == [
        ("mixture", per_task(each, "tokens")) for each in runs
    ]
    assert [(row["line"], row["layers"]) for row in drawn["score_by_layers"]] == [
        ("mixture", layers) for layers in "23"
    ]
    assert [row["protocol"] for row in drawn["score_by_protocol"]] == [
        "mixture, layers=2",
        "mixture, layers=3",
        "vote",
    ]
    assert list(numbers(lab, "--x layers --lines agents")) == ["score_by_layers"]


def test_the_front_holds_the_runs_that_none_beats_and_each_half_has_its_figure(lab):
    lab.write_tasks(8)

    def second_round_only(asked):
        return right(asked) if asked.round == 2 and given(asked) else echo(asked)

    for split in ("dev", "test"):
        for agents, rounds in ((2, 1), (3, 1), (2, 2), (3, 2)):
            lab.run(second_round_only, agents=agents, rounds=rounds, split=split)
    drawn = numbers(lab)
    for split in ("dev", "test"):
        front = [row["size"] for row in drawn[f"methods_{split}"] if row["on_front"]]
        assert front == ["agents=2, rounds=1", "agents=2, rounds=2"]
    assert {row["split"] for row in table(lab, "--split test").values()} == {"test"}


def test_tables_and_figures_say_which_tasks_were_left_out(lab):
    lab.write_tasks(6)
    first = lab.tasks["t0"]["test"][0]["input"]

    def failing_on_one(asked):
        return Raw(500, {"error": {"message": "down"}}) if given(asked) == first else sometimes(asked)

    runs = [lab.run(failing_on_one, {"skip_failed": True, "retries": 0}, agents=n, price=(1, 1)) for n in (2, 3)]
    assert all(each.skipped_tasks == ["t0"] for each in runs)
    at_cost = f"--at-cost {sum(map(per_task, runs)) / 2}"
    for flags in ("", "--format latex", "--format csv", "--columns name,score", at_cost, f"--against {runs[0].run}"):
        assert "1 of 6 tasks was left out" in lab.command(f"table {flags}").out, flags
    sections = [chart.section for chart in lab.charts().values()]
    assert len(sections) > 3
    for section in sections:
        assert sum("1 of 6 tasks was left out" in note for note in section.notes) == 1
        assert "1 of 6 tasks was left out" in section.records[0]["caveats"]


def reworded(lab, template):
    (folder := lab.folder / template).mkdir()
    (folder / f"{template}.jinja").write_text("Reworded. " + (SHIPPED / f"{template}.jinja").read_text())
    return folder


@pytest.mark.parametrize("template", ["protocol_aggregate", "quotes"])
def test_sizes_that_use_different_templates_are_one_method_until_one_is_edited(lab, template):
    def methods():
        rows = table(lab, "--at-cost 1tokens").values()
        return sorted((float(row["least_spend"]), float(row["most_spend"])) for row in rows)

    def spends(*rounds, **settings):
        runs = [lab.run(sometimes, protocol="aggregate", rounds=each, **settings) for each in rounds]
        return tuple(per_task(each, "tokens") for each in runs)

    usual = spends(1, 2)
    assert methods() == [usual]
    # Only later rounds render these templates, so an edit makes no other run of one round.
    edited = spends(2, 3, prompts=reworded(lab, template))
    assert methods() == sorted([usual, edited])
    drawn = numbers(lab)
    for name, column in (("methods", "method"), ("score_by_rounds", "line")):
        assert sorted(Counter(row[column] for row in drawn[name]).values()) == [2, 2]


def test_a_comparison_speaks_of_other_templates_only_if_one_was_edited(lab):
    short, long = (lab.run(sometimes, protocol="aggregate", rounds=rounds).run for rounds in (1, 2))
    edited = lab.run(protocol="aggregate", prompts=reworded(lab, "quotes")).run
    assert ["templates" in lab.command("compare", long, other).err for other in (short, edited)] == [False, True]


def test_an_edited_template_sets_apart_the_runs_of_a_users_protocol(lab):
    async def relay(panel):
        first, second = panel.agents[:2]
        return await panel.turn(second, {"A": await panel.turn(first)})

    lab.run(sometimes, protocol=relay)
    lab.run(protocol=relay, agents=3, prompts=reworded(lab, "quotes"))
    assert len(table(lab, "--at-cost 1tokens")) == 2


async def declared(panel, *, steps: "Annotated[int, debate.Size]" = 1, mood: int = 0):
    for _ in range(1 + steps):
        await panel.turn(panel.agents[0], say=f"Mood {mood}.")


def test_a_protocol_declares_which_of_its_parameters_are_sizes(lab):
    for steps, mood in ((1, 0), (2, 0), (1, 1)):
        lab.run(sometimes, protocol=declared, parameters={"steps": steps, "mood": mood})
    runs = debate.load(lab.out)
    methods = [(each.name, len(each.runs)) for each in runs.methods(runs.results())]
    assert methods == [("declared, mood=0", 2), ("declared, mood=1", 1)]


def test_the_hint_names_the_size_to_give_and_that_size_suits_runs_that_lack_it(lab):
    lab.write_tasks(3)

    async def mixture(panel, *, layers: int = 1):
        await declared(panel, steps=layers)

    layered = [lab.run(sometimes, protocol=mixture, parameters={"layers": layers}) for layers in (1, 2)]
    votes = [lab.run(protocol="vote", agents=agents) for agents in (2, 12)]
    at_cost = f"--at-cost {sum(per_task(each, 'tokens') for each in layered) / 2}tokens"
    size = "--size agents,rounds,layers"
    assert size in lab.command(f"table {at_cost}").err
    rows = table(lab, f"{at_cost} {size} --against {votes[0].run}")
    assert (rows["mixture"]["between"], rows["mixture"]["against"]) == ("layers=1 and layers=2", "vote")

    for agents in (2, 3):
        lab.run(protocol="vote", agents=agents, n_data=2)
    assert lab.plots(f"report {size}").status == 0
    assert [row["method"] for row in numbers(lab, size)[f"methods_{votes[0].tasks_hash[:8]}"]].count("mixture") == 2


def test_runs_on_other_tasks_are_told_apart_by_their_number_where_that_is_enough(lab):
    lab.write_tasks(3)
    runs = [lab.run(sometimes, tasks=tasks) for tasks in (["t0"], ["t1"], ["t0", "t1", "t2"])]
    first, second = (each.tasks_hash for each in runs[:2])
    assert list(table(lab, "--at-cost 1tokens")) == [
        f"debate, 1 task, tasks {first[:6]}",
        f"debate, 1 task, tasks {second[:6]}",
        "debate, 3 tasks",
    ]
    assert [name.partition("2 rounds, ")[2] for name in table(lab, "")] == [
        f"1 task, tasks {first[:6]}",
        f"1 task, tasks {second[:6]}",
        "3 tasks",
    ]
    assert numbers(lab, "--x rounds")["score_by_rounds"][-1]["line"] == "3 tasks"


def test_every_run_is_named_by_its_protocol_and_the_sizes_that_it_reads(lab):
    lab.run()
    assert list(table(lab, "")) == ["scripted, direct, debate, 2 agents × 2 rounds"]
    lab.debate("sweep --direct --protocol debate,aggregate,vote")
    assert [name.removeprefix("scripted, direct, ") for name in table(lab, "")] == [
        "debate, 2 agents × 2 rounds",
        "aggregate, 2 agents × 2 rounds, k=2",
        "vote, 2 agents",
    ]
    lab.run(protocol="vote", agents=1, temperature=0)
    assert list(table(lab, ""))[2:] == [
        "scripted, direct, vote, 2 agents",
        "scripted, direct, vote, 1 agent, temperature=0",
    ]
