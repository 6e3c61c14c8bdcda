import json

import pytest
from helpers import echo, numbered
from scripted_server import Streamed

import debate

STUDY = "sweep --agents 1,2,3 --rounds 1,2,3 --around agents=2,rounds=2 --direct --json"


def test_the_studys_sweep_sends_eleven_calls_however_it_is_run(lab):
    lab.server.script = numbered()
    planned = lab.debate(f"{STUDY} --dry-run").json
    assert sum(plan["calls"]["to_send"] for plan in planned) == 11 and not lab.server.asked and not lab.out.exists()
    results = lab.debate(STUDY).json
    assert len(results) == 5 and sum(result["calls"]["sent"] for result in results) == len(lab.server.asked) == 11
    assert planned[0]["first_prompt"] == lab.server.asked[0].texts[0]
    assert not any(plan["calls"]["to_send"] for plan in lab.debate(f"{STUDY} --dry-run").json)
    for agents, rounds in [(1, 2), (2, 2), (3, 2), (2, 1), (2, 3)]:
        lab.run(options={"out": "apart"}, agents=agents, rounds=rounds)
    assert len(lab.server.asked) == 22


def test_a_dry_run_counts_what_is_left_with_controls_judge_and_second_stage(lab):
    lab.run(numbered(), rounds=1)
    line = "--direct --max-tokens 100 --price 1,2 --dry-run --json"
    assert lab.debate("--direct --dry-run --json").json["calls"] == {"to_send": 2, "stored": 2}
    assert lab.debate(f"{line} --verdict judge --answer-format two-stage").json["calls"]["to_send"] == 9
    plan = lab.debate(f"{line} --controls").json
    assert plan["calls"]["to_send"] >= 8
    assert plan["cost_usd"] == pytest.approx((plan["tokens"]["prompt"] + 2 * plan["tokens"]["completion"]) / 1e6)
    assert "calls to send" in lab.debate("--direct --dry-run").out and len(lab.server.asked) == 2


USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 200},
    "completion_tokens_details": {"reasoning_tokens": 60},
}


@pytest.mark.parametrize(
    ("model", "price", "extra", "per_million"),
    [
        ("openai/gpt-6.1-terra", None, {}, 400 * 1 + 400 * 0.05 + 200 * 1.25 + 100 * 5),
        ("openai/gpt-6.1-terra", "2,10,1", {}, 400 * 2 + 400 * 1 + 200 * 2.5 + 100 * 10),
        ("openai/gpt-6.1-terra", "2,10,1,3", {}, 400 * 2 + 400 * 1 + 200 * 3 + 100 * 10),
        ("openrouter/some/model", None, {"cost": 0.5}, 500_000),
        ("vllm/x", "1,10", {"total_tokens": 1150}, 800 + 200 * 1.25 + 150 * 10),
        ("openai/unheard-of", None, {}, None),
    ],
)
def test_tokens_and_dollars(lab, model, price, extra, per_million):
    result = lab.run(lambda _: Streamed("[[1]]", usage=USAGE | extra), model=model, price=price, agents=1, rounds=1)
    assert result.cost_usd == (per_million and pytest.approx(per_million / 1e6))
    assert (result.tokens["cached"], result.tokens["reasoning"]) == (400, 60)


def test_a_price_given_later_prices_stored_calls(lab):
    assert lab.run().cost_usd is None
    priced = lab.run(price=(1, 1))
    assert (
        priced.calls["sent"] == 0 and priced.cost_usd == (priced.tokens["prompt"] + priced.tokens["completion"]) / 1e6
    )


def test_missing_usage_is_estimated_and_marked(lab):
    result = lab.run(lambda asked: Streamed(echo(asked), usage=None))
    assert result.tokens_estimated and result.tokens["prompt"] > 400


def test_max_cost_needs_a_cap_and_a_price(lab):
    assert lab.debate("--direct --max-cost 1 --price 1,1").refused("--max-tokens")
    assert lab.debate("--direct --max-cost 1 --max-tokens 9").refused("--price")


def test_max_cost_holds_for_a_sweep_with_broken_streams_and_across_starts(lab):
    lab.write_tasks(10)
    # Every attempt costs a dollar: a third are broken, and the rest are unreadable.
    lab.server.script = lambda _: Streamed(
        "Hm.", "stop" if len(lab.server.asked) % 3 else None, {"completion_tokens": 1000}
    )
    line = "sweep --seed 0,1 --direct --controls --max-tokens 1000 --price 0,1000 --json"
    for _ in range(2):
        done = lab.debate(line, "--max-cost", 20.5)
        assert (done.status, len(lab.server.asked)) == (1, 20) and "--max-cost" in done.err
        assert [result["score"] for result in done.json] == [None, None]
    assert lab.debate(line, "--max-cost", 1000).status == 0


def test_what_a_call_did_not_cost_is_freed(lab):
    result = lab.run(
        lambda _: Streamed("[[1]]", usage={"completion_tokens": 10}),
        {"max_cost": 1.1},
        max_tokens=1000,
        price=(0, 1000),
    )
    assert result.complete and result.cost_usd == pytest.approx(0.04)


def test_changed_templates_are_announced_before_paying(lab, monkeypatch):
    lab.run()
    (lab.folder / "mine").mkdir()
    (lab.folder / "mine/judge.jinja").write_text("Choose: {{ candidates }}")
    assert "again" not in lab.debate("--direct --prompts mine").err
    (lab.folder / "mine/round.jinja").write_text("Reconsider: {{ peers }}")
    with monkeypatch.context() as terminal:
        terminal.setattr("sys.stdin", type("Tty", (), {"isatty": lambda _: True, "readline": lambda _: "n\n"})())
        assert lab.debate("--direct --prompts mine").status == 2 and len(lab.server.asked) == 4
    assert "2 call(s) are new and will be paid for again" in lab.debate("--direct --prompts mine").err


def test_prompt_caching_is_asked_for_on_the_shared_part(lab):
    lab.run(numbered(), model="openai")
    bodies = [asked.body for asked in lab.server.asked]
    assert len({json.dumps([body["messages"][0], body["prompt_cache_key"]]) for body in bodies}) == 1
    assert bodies[-1]["messages"][0]["content"][-1]["prompt_cache_breakpoint"] == bodies[-1]["prompt_cache_options"]
    assert json.dumps(bodies[-1]).count("breakpoint") == 1
    lab.run(model="openrouter/anthropic/claude")
    assert lab.server.asked[-1].body["messages"][0]["content"][-1]["cache_control"] == {"type": "ephemeral"}


def test_the_users_price_neither_hides_nor_outlives_the_providers_charge(lab):
    lab.write_tasks(5)
    lab.server.script = lambda _: Streamed("[[1]]", usage={"cost": 0.05})
    capped = lab.run(options={"max_cost": 0.12, "concurrency": 1}, price=(1, 1), max_tokens=10)
    assert not capped.complete and 0 < 0.05 * capped.calls["sent"] <= 0.12
    assert lab.run(max_tokens=10).cost_usd == pytest.approx(20 * 0.05)


def test_a_price_that_changes_the_controls_makes_another_run(lab):
    assert len({lab.run(controls=True, price=price).run for price in [(1, 9), (9, 1)]}) == 2


@pytest.mark.parametrize(("charge", "warnings"), [(0.02, 0), (0.06, 1)])
def test_a_charge_above_the_given_price_is_said_once(lab, caplog, charge, warnings):
    class Billing:
        identity = "billing"

        async def reply(self, request, seed):
            return debate.Reply(text="[[1]]", usage=debate.Usage(prompt=10, completion=10, cost_usd=charge))

    lab.run(model=[Billing()], price=(1000, 1000))
    assert caplog.text.count("charged 3.0 times what its price gives") == warnings == caplog.text.count("charged")
