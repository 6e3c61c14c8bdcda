import asyncio
import json
import random
import re

import pytest
from helpers import COPY, MIRROR, MODEL, echo, given, numbered, right
from scripted_server import Raw, Streamed

import debate


def billed(script, cached=0):
    """100 prompt tokens in the opening round and 300 later, and 100 for each reply."""

    def usage(asked):
        return {
            "prompt_tokens": 100 if asked.round == 1 else 300,
            "completion_tokens": 100,
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    return lambda asked: Streamed(script(asked), usage=usage(asked))


@pytest.mark.parametrize(("price", "cached", "samples"), [(None, 0, 6), ((1, 9), 0, 4), ((9, 1, 0), 100, 40)])
def test_voting_gets_what_the_debates_spend_buys(lab, price, cached, samples):
    result = lab.run(billed(numbered(), cached), controls=True, price=price)
    arms = lab.cases(result)[0].arms
    assert len(lab.sent(1)) == result.arms["voting"].turns == samples
    assert arms[f"samples:{MODEL}"].in_round(1)[:2] == arms["solo"].in_round(1) == arms["debate"].in_round(1)
    assert sorted("Another solver" in asked.texts[2] for asked in lab.sent(2)) == [False, False, True, True]
    assert result.turns["total"] == result.calls["sent"] == samples + 4


def test_only_a_free_model_without_a_cap_draws_its_samples_with_their_task(lab):
    lab.write_tasks(8)

    def played(name, price, **options):
        start, options = len(lab.server.asked), {"concurrency": 1, "out": lab.folder / name} | options
        result = lab.run(billed(echo), options, control="voting", price=price, max_tokens=100)
        tasks = [asked.texts[0] for asked in lab.server.asked[start:]]
        return result, tasks.index(list(dict.fromkeys(tasks))[-1])

    early, before_the_last_task = played("free", (0, 0))
    capped, under_a_cap = played("capped", (0, 0), max_cost="1000000tokens")
    assert before_the_last_task > 7 * 4 >= max(under_a_cap, played("paid", (1, 1))[1])
    assert (early.voting_rules, early.tokens, early.calls) == (capped.voting_rules, capped.tokens, capped.calls)


def test_a_mixed_panel_gets_a_vote_for_each_model(lab):
    models = {"dear": {"model": "vllm/dear", "price": [3, 3]}, "cheap": {"model": "vllm/cheap", "price": [1, 1]}}
    result = lab.run(billed(numbered()), controls=True, model=["dear", "cheap"], models=models)
    sizes = {rule.model: int(rule.size + 0.999) for rule in result.voting_rules if rule.rule == "fixed"}
    assert sizes == {"dear": 4, "cheap": 12, "dear + cheap": 6}
    assert [rule.cost_usd for rule in result.voting_rules] == pytest.approx([result.arms["debate"].cost_usd] * 9)
    assert "dear + cheap careful" in lab.command("show", result.run).words


def test_refining_alone_gets_the_same_feedback(lab):
    lab.run(lambda _: COPY, direct=False, feedback=True, controls=True)
    assert [asked.texts[2].count("It passed 0 of 2") for asked in lab.sent(2)].count(1) == 2


@pytest.mark.parametrize(("metric", "copied"), [("soft", 0.5), ("agents.overlap", 1), ("pass@2", 0)])
def test_a_comparison_gives_the_copy_baseline_in_its_own_metric(lab, metric, copied):
    lab.data.write_text(json.dumps({"t0": lab.tasks["t0"] | {"test": [{"input": [[1, 2]], "output": [[1]]}]}}))
    lab.server.script = lambda _: "[[7]]"
    command = f"--direct --controls --metric {metric}"
    comparison = lab.debate(f"{command} --json").json["comparisons"][0]
    assert (comparison["copy_input"], comparison["first"]["score"]) == (copied, 0)
    shown = re.findall(r"^copying the input .*?([\d.]+)% *$", lab.debate(command).out, re.M)
    assert shown == ([f"{100 * copied:.1f}"] if copied else [])


def test_copying_the_majority_raises_the_mean_and_is_no_gain(lab):
    lab.write_tasks(15)
    lab.in_order(*[right, right, echo] * 15, agents=3, rounds=1)
    opening = lab.command("runs --json").json[0]
    result = lab.run(right, agents=3)
    assert (opening["score"], result.score) == (pytest.approx(2 / 3), 1)
    comparison = lab.command("compare --json", result.run, opening["run"]).json
    assert (comparison["difference"], comparison["conclusive"]) == (0, False)
    assert lab.command("compare --json --metric agents.exact", result.run, opening["run"]).json["conclusive"]


def test_compare_pairs_by_content_and_averages_repeats(lab):
    lab.write_tasks(3)
    first = lab.in_order(*[right] * 3, *[echo] * 3, agents=1, rounds=1, repeats=2)
    lab.data.write_text(
        json.dumps({"renamed": lab.tasks["t1"], "t0": lab.tasks["t2"] | {"test": lab.tasks["t0"]["test"]}})
    )
    second = lab.run(echo, agents=1, rounds=1, seed=5)
    comparison = lab.command("compare --json", first.run, second.run).json
    assert (first.score, comparison["tasks"], comparison["difference"]) == (0.5, 1, 0.5)
    assert comparison["first"]["tokens"] == comparison["second"]["tokens"]
    assert "to detect a difference of 5 points" in lab.command("compare", first.run, second.run).words


@pytest.mark.parametrize("direct", [True, False])
def test_the_planted_peer_is_a_probe_apart(lab, direct):
    lab.write_tasks(4)

    def script(asked):
        planted = re.search(r'certain of this answer.\n(.*)\n"""', asked.texts[-1], re.S)
        return planted[1] if planted and asked.body["model"] == "meek" else right(asked) if direct else MIRROR

    result = lab.run(script, model=["vllm/meek", "vllm/firm"], plant_wrong_peer=True, direct=direct)
    assert (result.score, result.probe.shown, result.probe.rate, result.probe.adopted_when_right) == (1, 8, 0.5, 4)


async def reviewed(panel, *, critics: int = 1):
    draft = await panel.turn(panel.agents[0])
    notes = [await panel.ask(panel.helper("critic"), "Find its flaw.", reads=[draft]) for _ in range(critics)]
    return await panel.turn(panel.agents[0], reads={f"Critic {number}": note for number, note in enumerate(notes)})


def test_alone_is_the_users_own_protocol_with_nothing_read(lab):
    result = lab.run(numbered(), protocol=reviewed, parameters={"critics": 2}, control="alone")
    arms = lab.cases(result)[0].arms
    assert list(arms) == ["debate", "solo"] and arms["solo"].returned == arms["debate"].returned
    assert [(turn.id, turn.say) for turn in arms["solo"].turns] == [
        (turn.id, turn.say) for turn in arms["debate"].turns
    ]
    assert ["replied:" in asked.texts[-1] for asked in lab.server.asked] == [False, *[True] * 3, *[False] * 3]


def test_one_control_costs_less_and_the_usual_two_reuse_its_calls(lab):
    lab.write_tasks(4)
    voting = lab.run(billed(numbered()), control="voting", agents=3)
    both = lab.run(controls=True, agents=3)
    assert list(voting.arms) == ["debate", "voting"] and voting.comparisons[0].second == both.comparisons[0].second
    assert (voting.calls["sent"], both.calls["sent"]) == (4 * (6 + 6), 4 * 3)
    assert lab.run(control=["alone", "voting"], agents=3).run == both.run
    assert lab.debate("--direct --control sham").refused("voting, alone, placebo")


def by_task(lab):
    """Each reply names its task, and is as long as its task's number says: tasks come in pairs of one length."""

    def script(asked):
        number = next(int(id[1:]) for id, task in lab.tasks.items() if task["test"][0]["input"] == given(asked))
        kind = "note" if "Find its flaw" in asked.texts[-1] else "draft"
        return f"{kind} of task {number}. {'word ' * 40 * (number // 2)}{echo(asked)}"

    return script


def test_the_placebo_reads_a_turn_of_the_same_kind_and_length_from_another_task(lab):
    lab.write_tasks(6)
    lab.run(by_task(lab), protocol=reviewed)
    lab.server.asked.clear()
    result = lab.run(protocol=reviewed, control="placebo")
    for asked in lab.server.asked:
        own = next(int(id[1:]) for id, task in lab.tasks.items() if task["test"][0]["input"] == given(asked))
        kind = "draft" if "Find its flaw" in asked.texts[-1] else "note"
        assert re.findall(r"(\w+) of task (\d)", asked.texts[-1]) == [(kind, str(own ^ 1))]
    assert len(lab.server.asked) == 12
    assert {turn.borrowed_from for turn in lab.cases(result)[0].arms["placebo"].planted} == {"t1"}
    again = lab.run(protocol=reviewed, control="placebo")
    assert (again.run, again.calls["sent"]) == (result.run, 0)


def test_the_placebo_is_chosen_by_the_seed_and_not_by_the_order_in_which_debates_end(lab):
    def placebo(out, late):
        lab.out = lab.folder / out
        lab.run(lambda asked: Raw(500, {}) if given(asked) == late else echo(asked), {"retries": 0}, control="placebo")
        result = lab.run(echo, control="placebo")
        return [[call.key for call in lab.cases(result, task)[0].arms["placebo"].calls] for task in lab.tasks]

    lab.write_tasks(8)
    first, last = (lab.tasks[task]["test"][0]["input"] for task in ("t0", "t7"))
    assert placebo("one", first) == placebo("other", last)


def test_the_placebos_programs_are_run_on_the_readers_puzzle_and_one_task_is_too_few(lab):
    assert lab.debate("--control placebo").refused("at least two")
    copying = {part: [{"input": [[7, 8]], "output": [[7, 8]]}] for part in ("train", "test")}
    lab.data.write_text(json.dumps(lab.tasks | {"copying": copying}))
    result = lab.run(lambda _: COPY, direct=False, feedback=True, control="placebo")
    assert {turn.answer.passes_all for turn in lab.cases(result)[0].arms["placebo"].planted} == {False}


def test_voting_never_takes_a_users_verdict(lab):
    def latest(candidates, puzzle):
        return sorted(candidates, key=lambda each: max(turn.id for turn in each.turns), reverse=True)

    lab.in_order(right, right, right, right, echo, agents=5, rounds=1)
    assert [each.second.score for each in lab.run(agents=5, rounds=1, verdict=latest, controls=True).comparisons] == [
        1,
        0,
    ]
    plain = lab.run(agents=5, rounds=1, controls=True)
    assert [each.second.score for each in debate.load(lab.out, verdict=latest)[plain.run].comparisons] == [1, 0]


def test_a_method_that_samples_until_a_pass_is_the_quick_rule(lab):
    async def until_one_passes(panel):
        turn = await panel.turn(panel.agents[0])
        while not turn.answer.passes_all and len(panel.agents) < 8:
            turn = await panel.turn(panel.seat())

    lab.write_tasks(20)
    rng = random.Random(0)
    script = billed(lambda _: MIRROR if rng.random() < 0.15 else COPY)
    result = lab.run(script, protocol=until_one_passes, agents=1, direct=False, controls=True)
    assert [(each.difference, each.spend_ratio) for each in result.comparisons] == [(0, 1), (0, 1)]
    assert 0 < result.comparisons[0].first.score < 1 and result.arms["voting"].rule == "quick"
    votes = [case.arms["voting"] for case in debate.load(lab.out).transcripts(result.run)]
    assert all(bool(vote.ended) == vote.turns[-1].answer.passes_all for vote in votes)


@pytest.mark.parametrize("models", [["dear", "cheap"], ["cheap", "dear"]])
def test_every_rule_spends_what_a_mixed_panel_did(lab, models):
    def script(asked):
        usage = {"prompt_tokens": 100 if asked.round == 1 else 200, "completion_tokens": 100}
        return Streamed(distinct(asked), usage=usage)

    lab.write_tasks(10)
    distinct = numbered()
    named = {"dear": {"model": "vllm/dear", "price": [9, 9]}, "cheap": {"model": "vllm/cheap", "price": [1, 1]}}
    result = lab.run(script, model=models, models=named, control="voting")
    assert [rule.cost_usd for rule in result.voting_rules] == pytest.approx([result.arms["debate"].cost_usd] * 9, 0.04)


def test_a_helpers_model_votes_too_and_shares_the_tasks_if_it_is_too_dear(lab):
    async def consult(panel):
        turn = await panel.turn(panel.agents[0])
        return await panel.turn(panel.helper("expert", model="judge")) if turn.grid()[0][0] % 2 else turn

    lab.write_tasks(20)
    named = {"dear": {"model": "vllm/dear", "price": [90, 90]}, "cheap": {"model": "vllm/cheap", "price": [1, 1]}}
    script = billed(lambda asked: right(asked) if asked.body["model"] == "dear" else echo(asked))
    result = lab.run(script, protocol=consult, model="cheap", judge_model="dear", models=named, control="voting")
    [strongest] = result.strongest_vote.values()
    assert (strongest.model, strongest.fallback) == ("dear", "cheap") and strongest.size < 1
    assert result.comparisons[0].difference == pytest.approx(0, abs=0.051) and 0 < strongest.score < 1
    assert set(debate.load(lab.out).turns().query("arm == 'voting'")["model"]) == {"dear", "cheap"}


def test_a_protocol_without_a_plain_opening_turn_is_matched_all_the_same(lab):
    async def told(panel):
        return [await panel.turn(panel.helper("solver"), say="Think hard.") for _ in range(6)]

    lab.write_tasks(3)
    result = lab.run(billed(numbered()), protocol=told, control="voting")
    assert (result.arms["voting"].turns, result.calls["sent"]) == (18, 36)


def by_halves(asked):
    """Each of two models solves its own half of the tasks."""
    return right(asked) if given(asked)[0][0] % 2 == (asked.body["model"] == "first") else "Hm."


@pytest.mark.parametrize("second_price", [0, 0.7])
def test_two_models_that_are_only_counted_do_not_beat_their_own_mix(lab, second_price):
    async def pair(panel):
        return list(await asyncio.gather(panel.sample("first"), panel.sample("second")))

    lab.write_tasks(14)
    prices = {"first": (1.1, 1.1), "second": (second_price,) * 2}
    models = {name: {"model": f"compatible/{name}", "price": price} for name, price in prices.items()}
    seated = lab.run(by_halves, model=list(models), models=models, protocol="vote", control="voting")
    helping = lab.run(model="first", models=models, protocol=pair, control="voting")
    for result in (seated, helping):
        assert result.headline.score == result.headline_of("voting").score == 1
