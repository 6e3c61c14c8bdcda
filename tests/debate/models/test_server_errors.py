"""An error is classified by its structure before its words, and never by text that a model wrote."""

import json
from dataclasses import replace

import pytest
from helpers import given, in_turn, right
from hypothesis import given as for_any
from hypothesis import strategies as st
from scripted_server import Raw
from single_call import OPENING, exchange, stream

from debate.models.chat import (
    Fault,
    Message,
    Misconfigured,
    Overlong,
    Rejected,
    Reply,
    Request,
    Stop,
    Transient,
    UnknownModel,
)
from debate.models.faults import interpret
from debate.models.providers import Endpoint

ENDPOINT = Endpoint("vllm", "big-thinking-1", "http://127.0.0.1:1/v1", None)
REQUEST = Request(messages=(OPENING,), max_tokens=2000, temperature=0.5, params={"min_p": 0.1, "stop": "."})
ALARMING = [
    "length = np.maximum(*np.shape(train[0]['input']))",
    "# the prompt is too long: 9000 tokens > 1000 maximum",
    "print('context_length_exceeded', \"invalid api key\")",
    "content_filter = insufficient_quota  # the budget is exceeded",
    "the image is not supported, and tools are not supported",
    "model not found, so lower max_tokens or the temperature",
    '{"error": {"code": "context_length_exceeded", "message": "too many input tokens"}}',
]


def outcome(status, said="", /, request=REQUEST, headers=None, **fields):
    return interpret(ENDPOINT, status, {"error": {"message": said, **fields}}, headers or {}, request)


@pytest.mark.parametrize(
    ("said", "fields"),
    [
        ("`max_tokens` must be at most `8192`; its maximum is below the `context_window` of this model", {}),
        ("The value exceeds the maximum for this context window.", {"param": "max_completion_tokens"}),
        ("max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens", {}),
        ("max_tokens=9000 cannot be greater than max_model_len=8192", {}),
        (
            "`max_tokens` must be greater than `thinking.budget_tokens`. See https://a.invalid/prompt#context-window-size",
            {},
        ),
        ("The maximum tokens you requested exceeds the limit of 8192.", {}),
        ("That is above the maximum output tokens, whatever the context window.", {}),
        ("The maxOutputTokens value exceeds the supported range", {}),
        ("`inputs` tokens + `max_new_tokens` must be <= 1024", {}),
    ],
)
def test_a_cap_that_cannot_work_is_no_overflow(said, fields):
    fault = outcome(400, said, **fields)
    assert type(fault) is Misconfigured and "--max-tokens" in str(fault)


@pytest.mark.parametrize(
    ("status", "said", "fields"),
    [
        (
            400,
            "'max_tokens' is too large: 2000. The maximum context length is 8192 and you have 7000 input tokens",
            {"param": "max_tokens"},
        ),
        (400, "max_tokens must be at least 1, got -35.", {}),
        (400, "Please reduce the length of the messages or completion.", {"param": "messages"}),
        (400, "The input token count (9001) exceeds the maximum number of tokens allowed (9000).", {}),
        (400, "The input (9001 tokens) is longer than the model's context length (9000 tokens).", {}),
        (400, "Provider returned error", {"metadata": {"raw": '{"error": {"message": "prompt is too long"}}'}}),
        (400, "Gateway: upstream said 400 - {'error': {'message': 'No.', 'code': 'context_length_exceeded'}}", {}),
        (500, "No.", {"type": "exceed_context_size_error"}),
        (500, "Context size has been exceeded.", {}),
        (None, "the request exceeds the available context size", {}),
    ],
)
def test_overflows_are_still_found(status, said, fields):
    assert type(outcome(status, said, **fields)) is Overlong


@pytest.mark.parametrize("text", ALARMING)
@pytest.mark.parametrize(
    "frame", ["error parsing tool call: raw='{}', err=bad", "Failed to parse input at pos 7: {}", 'Bad call "{}"']
)
def test_what_the_model_wrote_decides_nothing(frame, text):
    assert type(outcome(500, frame.format(text))) is Transient
    assert type(outcome(None, frame.format(text), code=500)) is Transient
    assert type(outcome(400, "Bad call.", failed_generation=text)) is Rejected
    assert type(outcome(400, frame.format(text))) is Rejected
    assert type(outcome(None, frame.format(text))) is Transient


@pytest.mark.parametrize("text", ALARMING)
def test_a_conversation_that_the_server_repeats_decides_nothing(text):
    request = Request(messages=(OPENING, Message(role="assistant", text=f"Well.\n{text}"), OPENING))
    assert type(outcome(400, f"Cannot take {text} here", request)) is Rejected
    invalid = {"detail": [{"loc": ["body", "messages", 1], "msg": "Not valid", "input": text}]}
    assert type(interpret(ENDPOINT, 422, invalid, {}, REQUEST)) is Rejected


@pytest.mark.parametrize(
    ("status", "said", "fields"),
    [
        (400, "Output blocked by content filtering policy", {"type": "invalid_request_error"}),
        (400, "Content Exists Risk", {}),
        (400, "The input may contain inappropriate content.", {}),
        (400, "No.", {"code": "content_filter", "param": "prompt"}),
        (400, "No.", {"innererror": {"code": "ResponsibleAIPolicyViolation"}}),
        (403, "This model requires moderation.", {}),
        (None, "No.", {"code": "misalignment_policy_violation"}),
    ],
)
def test_a_filters_error_is_a_refused_reply(status, said, fields):
    reply = outcome(status, said, **fields)
    assert (reply.ending, reply.text) == ("refused", said)


@pytest.mark.parametrize(
    ("status", "said", "fields", "kind", "words"),
    [
        (400, "Something\nodd.", {}, Rejected, "vllm/big-thinking-1 rejected the request (HTTP 400: Something odd.)"),
        (422, "Bad picture.", {"param": "messages[0].content"}, Rejected, "422"),
        (400, "messages.3.content.0: Invalid `signature` in `thinking` block", {}, Rejected, "signature"),
        (404, "Nothing here.", {}, UnknownModel, "has no model big-thinking-1"),
        (410, "Gone.", {}, UnknownModel, "Gone."),
        (403, "No access.", {"code": "model_not_found"}, UnknownModel, ""),
        (400, "Use another.", {"code": "model_decommissioned"}, UnknownModel, ""),
        (400, "big-thinking-1 has been retired.", {}, UnknownModel, ""),
        (400, "big-thinking-1 is not a valid model ID", {}, UnknownModel, ""),
        (400, "Model Not Exist", {}, UnknownModel, ""),
        (400, "For this model `temperature` is deprecated.", {}, Misconfigured, "temperature"),
        (404, "No endpoints found that can handle the requested parameters.", {}, Misconfigured, "setting"),
        (400, "The input exceeds the maximum length.", {"param": "stop"}, Misconfigured, "change stop"),
        (400, "min_p is out of range", {}, Misconfigured, "min_p"),
        (400, "Unknown parameter: 'content_filter'.", {}, Misconfigured, "content_filter"),
        (400, "The thinking budget exceeded max_tokens", {}, Misconfigured, "--max-tokens"),
        (400, "This key needs an anthropic-workspace-id header.", {}, Misconfigured, "_CUSTOM_HEADERS"),
        (403, "Your account was suspended under our usage policy.", {"code": "policy_violation"}, Misconfigured, "key"),
        (429, "Your prepayment credits are depleted.", {"status": "RESOURCE_EXHAUSTED"}, Stop, "no credit"),
        (None, "Check your plan.", {"code": "insufficient_quota"}, Stop, "no credit"),
        (402, "Add some.", {}, Stop, "no credit"),
    ],
)
def test_each_error_has_its_kind(status, said, fields, kind, words):
    fault = outcome(status, said, **fields)
    assert type(fault) is kind and words in str(fault)


TOO_LONG = "This model's maximum context length is 4096 tokens, and the prompt has 5000 tokens."


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize(
    "param", ["input_tokens", "input_text", "prompt_token_ids", "context", "content", "text", "top_p", "messages[2]"]
)
def test_a_param_that_we_did_not_send_is_not_blamed(api, param):
    def kind(said):
        body = {"error": {"message": said, "param": param}}
        return type(interpret(replace(ENDPOINT, api=api), 400, body, {}, REQUEST))

    assert (kind(TOO_LONG), kind("Something is odd.")) == (Overlong, Rejected)


@pytest.mark.parametrize(
    ("said", "fields", "setting"),
    [
        ("Odd.", {"param": "temperature"}, {"temperature": 2}),
        ("Odd.", {"param": "logit_bias.17"}, {"params": {"logit_bias": {"17": 1}}}),
        ("Odd.", {"param": "reasoning.effort"}, {"reasoning_effort": "low"}),
        ("Odd.", {"param": "max_output_tokens"}, {"max_tokens": 9}),
        ("For this model `temperature` is deprecated.", {}, {"temperature": 2}),
        ("That effort is too high.", {}, {"reasoning_effort": "max"}),
        ("max_tokens is above the limit", {}, {"max_tokens": 9}),
    ],
)
def test_a_setting_is_blamed_only_if_it_was_sent(said, fields, setting):
    assert type(outcome(400, said, Request(messages=(OPENING,), **setting), **fields)) is Misconfigured
    assert type(outcome(400, said, Request(messages=(OPENING,)), **fields)) is Rejected


@pytest.mark.parametrize(
    ("status", "said", "fields", "may_be_crowded"),
    [
        (500, "Context size has been exceeded.", {"type": "server_error"}, True),
        (None, "Context size has been exceeded.", {"code": 500}, True),
        (400, "Context size has been exceeded.", {}, True),
        (502, "The context window was exceeded", {}, True),
        (400, "request (632 tokens) exceeds the available context size", {"type": "exceed_context_size_error"}, False),
        (500, "the request exceeds the available context size", {}, False),
        (400, TOO_LONG, {}, False),
    ],
)
def test_an_overflow_that_says_nothing_of_the_request_may_be_due_to_others(status, said, fields, may_be_crowded):
    assert outcome(status, said, **fields).may_be_crowded is may_be_crowded


def test_a_budget_held_by_calls_in_flight_is_waited_for():
    held = {"code": 402, "metadata": {"reason": "in_flight_budget_exhausted"}}
    fault = outcome(402, "Insufficient credits for now.", headers={"retry-after": "3"}, **held)
    assert (type(fault), fault.throttled, fault.wait, fault.billed) == (Transient, True, 3, False)


LIMITED = {"code": "rate_limit_exceeded", "message": "Too many input tokens. Try again in 2s."}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy."}}
OPENED = {
    "chat": {"choices": [{"delta": {"role": "assistant"}}]},
    "responses": {"type": "response.created", "response": {}},
    "messages": {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
}
WRITTEN = {
    "chat": {"choices": [{"delta": {"content": "So"}}]},
    "responses": {"type": "response.output_item.added", "item": {"type": "reasoning"}},
    "messages": {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}},
}


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("chat", {"error": LIMITED}),
        ("chat", {"error": {"code": 429}}),
        ("chat", {"error": "Rate limit reached"}),
        ("chat", {"choices": [{"finish_reason": "error", "error": {"code": "429"}}]}),
        ("responses", {"type": "error", **LIMITED}),
        ("responses", {"type": "error", "error": LIMITED}),
        ("responses", {"type": "response.failed", "response": {"status": "failed", "error": LIMITED}}),
        ("messages", OVERLOADED),
        ("messages", {"type": "error", "error": {"type": "rate_limit_error"}}),
    ],
)
def test_a_rate_limit_in_a_stream_is_free_until_the_model_has_written(server, api, event):
    before = exchange(server, stream(OPENED[api], event), api=api)
    after = exchange(server, stream(OPENED[api], WRITTEN[api], event), api=api)
    assert (before.throttled, before.billed, after.throttled, after.billed) == (True, False, True, True)


def test_an_error_beside_streamed_text_is_a_fault(server):
    failing = {"choices": [{"delta": {"content": " it"}, "error": LIMITED}]}
    fault = exchange(server, stream(WRITTEN["chat"], failing, {"choices": [{"finish_reason": "stop"}]}))
    assert type(fault) is Transient and (fault.throttled, fault.billed) == (True, True)


def test_an_unknown_error_in_a_stream_may_be_billed(server):
    fault = exchange(server, stream({"error": {"message": "upstream failed"}}))
    assert (type(fault), fault.throttled, fault.billed) == (Transient, False, True)


def test_rate_limits_in_a_stream_use_up_no_cap(lab):
    script = in_turn(*[stream({"error": {"code": "rate_limit_exceeded"}})] * 6, right)
    result = lab.run(script, {"max_cost": 0.5}, agents=1, rounds=1, price="1,100", max_tokens=1000)
    assert (result.score, result.calls["retried"]) == (1, 6)


def test_one_filtered_task_is_one_refused_turn(lab):
    lab.write_tasks(6)
    filtered = Raw(400, {"error": {"message": "Blocked by the content filtering policy."}})
    unlucky = lab.tasks["t2"]["test"][0]["input"]
    result = lab.run(lambda asked: filtered if given(asked) == unlucky else right(asked), agents=1, rounds=1)
    assert (result.complete, result.score, result.turns["refused"]) == (True, pytest.approx(5 / 6), 1)


FIELDS = st.sampled_from(["error", "message", "code", "type", "param", "loc", "detail", "metadata", "raw", "details"])
BODIES = st.recursive(
    st.none() | st.integers(0, 999) | st.text("{}[]'\"`: a1\n\\\0") | st.sampled_from(ALARMING),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=4) | inner.map(json.dumps),
    max_leaves=8,
)


@for_any(st.sampled_from([None, 400, 404, 429, 500]), BODIES)
def test_any_body_gives_a_reply_or_a_fault_of_one_line(status, body):
    result = interpret(ENDPOINT, status, body, {}, REQUEST)
    assert isinstance(result, Reply) or (isinstance(result, Fault) and "\n" not in str(result))
