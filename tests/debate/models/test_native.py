"""--api responses and --api messages, through the vendors' SDKs."""

import json

import pytest
from helpers import given, in_turn, mirrored, right
from scripted_server import Raw
from vendor_server import Said

GPT, CLAUDE = "openai/gpt-6.1-terra", "anthropic/claude-opus-5-5"
ONE = {"agents": 1, "rounds": 1}
both = pytest.mark.parametrize("api", [{"model": GPT, "api": "responses"}, {"model": CLAUDE, "api": "messages"}])


@both
def test_a_debate_is_scored_and_priced_and_serves_the_other_api(vendor, api):
    result = vendor.run(lambda asked: Said(right(asked), thinking="private"), price="2,10,1", **api)
    assert (result.score, result.calls["sent"], result.tokens["cached"]) == (1, 4, 1600)
    assert result.cost_usd == pytest.approx(4 * (600 * 2 + 400 * 1 + 100 * 10) / 1e6)
    assert "private" not in json.dumps(vendor.server.asked[-1].body)
    again = vendor.run(**api | {"api": "chat"})
    assert (again.run, again.calls["sent"]) == (result.run, 0)


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"model": GPT, "reasoning_effort": "high"}, "/v1/chat/completions"),
        ({"model": GPT, "tools": "python", "reasoning_effort": "none"}, "/v1/chat/completions"),
        ({"model": GPT, "tools": "python"}, "/v1/responses"),
        ({"model": "openai/gpt-5.4", "tools": "python", "reasoning_effort": "low"}, "/v1/responses"),
        ({"model": CLAUDE, "tools": "python"}, "/v1/messages"),
        ({"model": CLAUDE, "reasoning_effort": "low"}, "/v1/messages"),
    ],
)
def test_a_native_api_is_chosen_where_it_does_more_than_chat(vendor, settings, path):
    assert vendor.run(**settings, **ONE).score == 1 and vendor.server.paths == [path]


def test_what_each_api_is_sent(vendor, monkeypatch):
    def script(asked):
        return json.dumps({"answer": mirrored(given(asked))})

    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-anthropic")
    wanted = {"reasoning_effort": "high", "answer_format": "schema", "vision": True, "max_tokens": 9000} | ONE
    assert (
        vendor.run(script, model=GPT, api="responses", **wanted).score == vendor.run(model=CLAUDE, **wanted).score == 1
    )
    vendor.run(model="anthropic/claude-haiku-4-5-20251001", **wanted)
    openai, anthropic, older = (asked.body for asked in vendor.server.asked)
    assert (openai["reasoning"], openai["max_output_tokens"], openai["store"]) == ({"effort": "high"}, 9000, False)
    picture, text = openai["input"][0]["content"]
    assert picture["type"] == "input_image" and "prompt_cache_breakpoint" in text and openai["text"]["format"]["strict"]
    assert (anthropic["thinking"]["type"], anthropic["output_config"]["effort"]) == ("adaptive", "high")
    picture, text = anthropic["messages"][0]["content"]
    assert picture["type"] == "image" and "cache_control" in text and anthropic["output_config"]["format"]["schema"]
    assert older["thinking"] == {"type": "enabled", "budget_tokens": 7200}
    assert ["key-for" in str(asked.headers) for asked in vendor.server.asked] == [False, True, True]


@both
def test_reasoning_goes_back_with_each_step(vendor, api):
    result = vendor.in_order(Said(thinking="hm, let me see", code="6 * 7"), right, tools="python", **api, **ONE)
    sent = json.dumps(vendor.server.asked[1].body)
    assert result.score == 1 and "hm, let me see" in sent and '"42"' in sent and "null" not in sent
    assert ("sealed" if api["model"] == GPT else "signed") in sent


@both
def test_a_cut_off_reply_is_kept_and_broken_streams_are_asked_again(vendor, api):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    faults = [Said("[[1]]", ends_with=[]), Said("[[1]]", ends_with=[overloaded]), Raw(529, overloaded)]
    result = vendor.run(in_turn(*faults, Said("So far", cut_off=True)), **api, **ONE)
    assert (result.complete, result.calls["retried"], result.turns["cut_off"]) == (True, 3, 1)


def test_a_failed_response_is_no_reply(vendor):
    failed = {"type": "response.failed", "response": {"status": "failed", "error": {"message": "server_error"}}}
    result = vendor.run(in_turn(Said("[[1]]", ends_with=[failed]), right), model=GPT, api="responses", **ONE)
    assert (result.score, result.calls["retried"]) == (1, 1)


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(("billed_as", "share"), [("flex", 0.5), ("default", 1)])
def test_a_call_is_priced_in_the_tier_that_served_it(vendor, api, billed_as, share):
    model = {"model": "openai/gpt-6.2-sol", "api": api} | ONE  # the price table lacks its flex tier
    standard = vendor.run(**model, seed=1).cost_usd
    flex = vendor.run(lambda _: Said("[[1]]", tier=billed_as), service_tier="flex", **model)
    assert vendor.server.asked[-1].body["service_tier"] == "flex" and flex.cost_usd == pytest.approx(share * standard)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"--model {GPT} --tools python --api chat", "--api responses"),
        (f"--model {CLAUDE} --reasoning-effort low --api chat", "--api messages"),
        (f"--model {GPT} --batch --service-tier flex", "--service-tier"),
        ("--model vllm/m --batch", "openai or anthropic"),
        ("--max-tokens 4096 --context-window 4096", "no room"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(vendor, line, words):
    assert vendor.debate(line).refused(words) and not vendor.server.asked


@pytest.mark.parametrize(
    "line",
    [f"{GPT} --temperature 0.5", "openai/gpt-6.2-sol --reasoning-effort none", f"{CLAUDE} --batch --temperature 0"],
)
def test_the_vendors_own_rules_hold_at_their_own_addresses(lab, monkeypatch, line):
    assert lab.debate(f"--direct --dry-run --model {line}").status == 0
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    assert lab.debate(f"--direct --dry-run --model {line}").refused(line.split()[-2])


def test_check_makes_one_call_and_names_what_does_not_work(vendor, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-openai")
    done = vendor.command(f"check --model {GPT} --direct")
    assert (done.status, len(vendor.server.asked)) == (0, 1) and not vendor.out.exists()
    assert "OPENAI_API_KEY, accepted" in done.out and "$1 in and $5 out" in done.out and "key-for" not in done.out
    done = vendor.command(f"check --model {GPT} --tools python")
    assert done.status == 1 and "NOT SHOWN" in done.out
    vendor.server.script = lambda _: Raw(401, {"error": {"message": "Wrong key."}})
    assert vendor.command(f"check --model {GPT}").refused("OPENAI_API_KEY")


@pytest.mark.parametrize("price", [None, (4, 20, 0.2)])
@pytest.mark.parametrize(
    ("asked_for", "billed", "factor"),
    [("fast", "fast", 2), ("fast", "standard", 1), ("fast", None, 2), (None, "fast", 2)],
)
def test_a_fast_reply_costs_double(vendor, price, asked_for, billed, factor):
    settings = {"model": "anthropic/claude-opus-5-5", "agents": 1, "rounds": 1, "price": price}
    param = {"speed": asked_for} if asked_for else {}
    result = vendor.run(lambda asked: Said(right(asked), tier=billed), param=param, **settings)
    assert result.cost_usd == pytest.approx(factor * (600 * 4 + 400 * 0.2 + 100 * 20) / 1e6)
    assert vendor.server.paths == ["/v1/messages"]


def test_the_cap_books_a_fast_call_at_double(vendor):
    settings = {"model": "anthropic/claude-opus-5-5", "agents": 1, "rounds": 1, "price": (0, 100), "max_tokens": 1000}
    assert not vendor.run(options={"max_cost": 0.15}, param={"speed": "fast"}, **settings).complete
    assert vendor.run(options={"max_cost": 0.15}, **settings).complete and len(vendor.server.asked) == 1
