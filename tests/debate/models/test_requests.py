"""What is asked for is what is sent."""

import json

import pytest
from helpers import right
from scripted_server import Raw
from single_call import OPENING, PYTHON, exchange
from vendor_server import Said

from debate.models.chat import FunctionCall, Message

ONE = {"agents": 1, "rounds": 1}
CLAUDE = "anthropic/claude-sonnet-5"
SCHEMA = {"type": "object"}


def step(number, arguments='{"code": "1"}', echo=""):
    call = FunctionCall(id=f"c{number}", name="python", arguments=arguments)
    result = Message(role="tool", text=f"result {number}", call_id=call.id)
    return Message(role="assistant", text="", calls=(call,), echo=echo), result


def sent(server, model, api="chat", **request):
    exchange(server, Raw(402, {}), model, api, **request)
    return server.asked[-1].body


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("claude-haiku-4-5-20251001", "disabled"),
        ("claude-sonnet-5", "disabled"),
        ("claude-opus-5", "disabled"),
        ("claude-haiku-5-5", "disabled"),
        ("claude-sonnet-5-5", "between_tools"),
    ],
)
def test_no_reasoning_switches_thinking_off(vendor, name, kind):
    assert vendor.run(model=f"anthropic/{name}", reasoning_effort="none", **ONE).score == 1
    assert vendor.server.asked[0].body["thinking"] == {"type": kind}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("anthropic/claude-opus-5-5 --reasoning-effort none", "always thinks"),
        ("anthropic/claude-fable-5 --reasoning-effort none", "always thinks"),
        ("openrouter/anthropic/claude-opus-5.6 --reasoning-effort none", "always thinks"),
        ("anthropic/claude-haiku-4-5 --reasoning-effort low --max-tokens 1024", "--max-tokens"),
        ('openai/m --reasoning-effort low --param reasoning={"effort":"high"}', "contradicts"),
        ('openrouter/m --reasoning-effort low --param reasoning={"enabled":false}', "contradicts"),
        ("vllm/m --reasoning-effort low --param reasoning_effort=high", "contradicts"),
        (f'{CLAUDE} --reasoning-effort none --param thinking={{"type":"adaptive"}}', "contradicts"),
    ],
)
def test_an_effort_that_would_not_be_used_is_refused_unless_nothing_is_sent(lab, line, words):
    assert lab.debate(f"--direct --model {line}").refused(words)
    assert words not in lab.debate(f"--direct --offline --model {line}").err and not lab.server.asked


def test_a_thinking_budget_stays_under_the_cap(server):
    body = sent(server, "anthropic/claude-haiku-4-5", "messages", reasoning_effort="high", max_tokens=1025)
    assert (body["thinking"]["budget_tokens"], body["max_tokens"]) == (1024, 1025)


@pytest.mark.parametrize(
    ("model", "api", "effort", "is_forced"),
    [
        ("anthropic/claude-haiku-4-5", "messages", None, True),
        ("anthropic/claude-haiku-4-5", "messages", "low", False),
        (CLAUDE, "messages", "none", True),
        (CLAUDE, "messages", None, False),
        ("anthropic/claude-sonnet-5-5", "messages", "none", False),
        ("anthropic/claude-opus-5-5", "chat", None, False),
        ("openrouter/anthropic/claude-fable-5.1", "chat", None, False),
        ("openrouter/anthropic/claude-sonnet-5.5", "responses", None, False),
        ("compatible/deepseek-v4-flash", "chat", None, False),
        ("openai/gpt-5.5", "responses", "high", True),
    ],
)
def test_a_call_is_forced_only_where_that_is_taken(server, model, api, effort, is_forced):
    body = sent(server, model, api, tool=SCHEMA, reasoning_effort=effort)
    assert ("tool_choice" in body, len(body["tools"])) == (is_forced, 1)


def test_another_model_that_refuses_a_forced_call_is_asked_without(server):
    refusal = Raw(400, {"error": {"message": "This mode does not support this tool_choice"}})
    reply = exchange(server, lambda asked: refusal if "tool_choice" in asked.body else "[[1]]", tool=SCHEMA)
    assert (reply.ending, len(server.asked)) == ("empty", 2)  # text still does not pass for the call


def test_a_parameter_is_merged_with_what_flags_set(server):
    params = {"reasoning": {"summary": "auto"}, "text": {"verbosity": "low"}, "include": ["more"]}
    body = sent(
        server, "openai/m", "responses", reasoning_effort="high", json_schema=SCHEMA, logprobs=True, params=params
    )
    assert body["reasoning"] == {"effort": "high", "summary": "auto"} and body["text"].keys() == {"format", "verbosity"}
    assert body["include"] == ["message.output_text.logprobs", "more"]
    body = sent(server, "openrouter/m", json_schema=SCHEMA, params={"provider": {"order": ["a"]}})
    assert body["provider"] == {"require_parameters": True, "order": ["a"]}
    body = sent(server, CLAUDE, "messages", reasoning_effort="low", params={"thinking": {"display": "omitted"}})
    assert (body["thinking"], body["output_config"]) == ({"type": "adaptive", "display": "omitted"}, {"effort": "low"})
    manual = {"type": "enabled", "budget_tokens": 2000}
    assert sent(server, CLAUDE, "messages", reasoning_effort="low", params={"thinking": manual})["thinking"] == manual


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"model": CLAUDE}, "/v1/messages"),
        ({"model": CLAUDE, "param": {"stop_sequences": ["x"]}}, "/v1/messages"),
        ({"model": CLAUDE, "temperature": 0}, "/v1/chat/completions"),
        ({"model": CLAUDE, "param": {"top_p": 0.5}}, "/v1/chat/completions"),
        ({"model": CLAUDE, "service_tier": "priority"}, "/v1/chat/completions"),
        ({"model": "openai/gpt-5.5", "tools": "python"}, "/v1/responses"),
        ({"model": "openai/gpt-5.4", "tools": "python"}, "/v1/chat/completions"),
    ],
)
def test_the_api_that_is_chosen_unasked(vendor, settings, path):
    assert vendor.run(**settings, **ONE).score == 1 and vendor.server.paths == [path]


def test_a_run_that_began_under_chat_is_found(vendor):
    first, again = vendor.run(model=CLAUDE, api="chat"), vendor.run(model=CLAUDE)
    assert (again.run, again.calls["sent"]) == (first.run, 0)


def test_a_gateway_without_messages_is_asked_in_chat(vendor):
    vendor.write_tasks(4)
    result = vendor.run(lambda asked: right(asked) if "stream_options" in asked.body else Raw(404, {}), model=CLAUDE)
    assert (result.score, result.calls["sent"], result.calls["retried"]) == (1, 16, 0)
    assert vendor.server.paths.count("/v1/chat/completions") == 16


def test_a_gateways_reply_in_chat_is_not_paid_for_twice(lab):
    assert lab.run(right, model=CLAUDE, agents=1).score == 1
    assert ["stream_options" in asked.body for asked in lab.server.asked] == [False, True]


@pytest.mark.parametrize(
    ("model", "api", "mark"),
    [
        ("openai/gpt-6.1-terra", "chat", "prompt_cache_breakpoint"),
        ("openai/gpt-6.1-terra", "responses", "prompt_cache_breakpoint"),
        ("openrouter/anthropic/claude-opus-5.5", "chat", "cache_control"),
        (CLAUDE, "messages", "cache_control"),
    ],
)
def test_a_tool_loop_reads_the_last_steps_cache_and_writes_its_own(server, model, api, mark):
    def marked(*more, **request):
        messages = (OPENING, *step(1), *step(2), *step(3), *more)
        body = sent(server, model, api, messages=messages, functions=[PYTHON], **request)
        return [index for index, item in enumerate(body.get("input") or body["messages"]) if mark in json.dumps(item)]

    assert marked() == [0, 4, 6]
    assert marked(OPENING, may_call=False) == [0, 4]


def test_deepseek_gets_reasoning_for_every_earlier_turn_if_there_are_tools(server):
    earlier = Message(role="assistant", text="[[1]]")
    messages = (OPENING, earlier, OPENING, *step(1, echo='{"reasoning_content": "hm"}'))

    def reasoning(model, **request):
        body = sent(server, f"compatible/{model}", messages=messages, **request)
        return [message.get("reasoning_content") for message in body["messages"] if message["role"] == "assistant"]

    assert reasoning("deepseek-v4-pro", functions=[PYTHON]) == [" ", "hm"]
    assert reasoning("deepseek-v4-pro") == reasoning("other", functions=[PYTHON]) == [None, "hm"]


@pytest.mark.parametrize("name", ["mistral-small-latest", "magistral-medium", "devstral-2", "pixtral-large"])
def test_mistral_gets_no_users_message_straight_after_a_result(server, name):
    messages = (OPENING, *step(1), Message(role="user", text="Answer now."))
    last = sent(server, f"compatible/{name}", messages=messages, functions=[PYTHON], may_call=False)["messages"][-1]
    assert last == {"role": "tool", "tool_call_id": "c1", "content": "result 1\n\nAnswer now."}


@pytest.mark.parametrize("is_echoed", [False, True])
@pytest.mark.parametrize(
    ("written", "sound"),
    [
        ('{"code": "x', "{}"),
        ("", "{}"),
        ("[1]", "{}"),
        ('{"code":"a\nb"}', '{"code": "a\\nb"}'),
        ('{"a":1}', '{"a":1}'),
    ],
)
def test_a_history_holds_no_broken_arguments(server, written, sound, is_echoed):
    item = {"type": "function_call", "call_id": "c1", "name": "python", "arguments": written}
    messages = (OPENING, *step(1, written, json.dumps({"items": [item]}) if is_echoed else ""))
    assert sent(server, "vllm/m", "responses", messages=messages)["input"][1] == item | {"arguments": sound}
    assert sent(server, "vllm/m", messages=messages)["messages"][1]["tool_calls"][0]["function"]["arguments"] == sound


@pytest.mark.parametrize("price", [{}, {"price": "2,10"}])
def test_the_ultrafast_tier_costs_three_times_the_standard(vendor, price):
    model = {"model": "openai/gpt-6.2-sol"} | ONE | price
    standard = vendor.run(**model).cost_usd
    fast = vendor.run(lambda _: Said("[[1]]", tier="ultrafast"), param={"service_tier": "ultrafast"}, **model)
    assert fast.cost_usd == pytest.approx(3 * standard)
