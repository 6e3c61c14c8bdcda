"""Implements Anthropic's Messages API."""

import json
from collections import defaultdict
from typing import Any

from pydantic import BaseModel

from debate.models import claude, prompt_cache, wire
from debate.models.chat import Ending, FunctionCall, Message, Reply, Request, Usage
from debate.models.providers import Endpoint

# The API requires a token cap, so this one is sent if the user gave none.
USUAL_CAP = 32_000
# Any other stop reason counts as cut off.
ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(["end_turn", "stop_sequence", "tool_use"], "stop"),
    "refusal": "refused",
    "schema_enforcement_failed": "empty",
}
STREAMED_FIELDS = ("text", "thinking", "signature", "partial_json")


class MessageUsage(BaseModel):
    """Holds Anthropic's token counts. `input_tokens` leaves out what was read from the cache or written to it."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    output_tokens_details: dict[str, int | None] = {}
    speed: str | None = None


class Messages:
    """Builds a Messages request, and assembles the reply from its stream."""

    path = "/v1/messages"

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        self.endpoint, self.request = endpoint, request
        self.blocks: dict[int, dict[str, Any]] = {}
        self.pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self.counts: dict[str, Any] = {}
        self.model, self.stop_reason = "", None

    def body(self, streamed: bool) -> dict[str, Any]:
        request = self.request
        cap = request.max_tokens or USUAL_CAP
        thinking, effort = claude.thinking_fields(self.endpoint.name, request.reasoning_effort, cap)
        schema = {"type": "json_schema", "schema": request.json_schema} if request.json_schema else None
        tools = [
            {"name": each["name"], "description": each["description"], "input_schema": each["parameters"]}
            for each in wire.functions_of(request)
        ]
        choices = {"required": {"type": "tool", "name": wire.SUBMIT}, "none": {"type": "none"}}
        fields = {
            "model": self.endpoint.name,
            "messages": to_turns(self.endpoint, request),
            "max_tokens": cap,
            "stream": streamed or None,
            "temperature": request.temperature,
            "thinking": thinking,
            "output_config": wire.without_unset({"effort": effort, "format": schema}) or None,
            "tools": tools or None,
            "tool_choice": choices.get(wire.tool_choice(self.endpoint, request) or ""),
        }
        return wire.with_params(wire.without_unset(fields), request.params)

    def add(self, event: Any) -> bool:
        match event.get("type"):
            case "error":
                raise wire.InnerError(event, after_output=bool(self.blocks))
            case "message" | "message_start":
                message = event.get("message", event)
                self.blocks = dict(enumerate(message.get("content") or []))
                self.model, self.stop_reason = message.get("model") or "", message.get("stop_reason")
                self.counts = wire.without_unset(message.get("usage") or {})
            case "content_block_start":
                self.blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                for name in STREAMED_FIELDS:
                    if name in event["delta"]:
                        self.pieces[event["index"], name].append(event["delta"][name])
            case "message_delta":  # its counts are totals so far
                self.stop_reason = event["delta"].get("stop_reason") or self.stop_reason
                self.counts |= {"output_tokens": 0} | wire.without_unset(event.get("usage") or {})
            case _:
                return False
        return True

    def is_whole(self, closed: bool) -> bool:
        return self.stop_reason is not None

    def reply(self) -> Reply:
        for (index, name), pieces in self.pieces.items():
            self.blocks[index][name] = (self.blocks[index].get(name) or "") + "".join(pieces)
        blocks, calls = list(self.blocks.values()), []
        for block in (block for block in blocks if block["type"] == "tool_use"):
            arguments = block.pop("partial_json", "") or json.dumps(block.get("input", {}))
            block["input"] = wire.parsed_arguments(arguments)
            calls.append(FunctionCall(id=block["id"], name=block["name"], arguments=arguments))
        reply = Reply(
            text="".join(block.get("text", "") for block in blocks),
            thinking="".join(block.get("thinking", "") for block in blocks),
            served_by=self.model,
            calls=tuple(calls),
            echo=json.dumps(
                {"blocks": [block for block in blocks if block["type"] != "text" or block["text"].strip()]}
            ),
        )
        counts = MessageUsage.model_validate(self.counts)
        usage = Usage(
            prompt=counts.input_tokens + counts.cache_read_input_tokens + counts.cache_creation_input_tokens,
            completion=counts.output_tokens,
            cached=counts.cache_read_input_tokens,
            cache_write=counts.cache_creation_input_tokens,
            reasoning=counts.output_tokens_details.get("thinking_tokens") or 0,
            tier="fast" if (counts.speed or self.request.params.get("speed")) == "fast" else "",
        )
        ending = ENDINGS.get(self.stop_reason or "", "cut_off")
        return wire.finished(self.request, reply, ending, "".join(call.arguments for call in calls), usage)


def to_turns(endpoint: Endpoint, request: Request) -> list[dict[str, Any]]:
    """Converts the messages to Anthropic's turns. Tool results and any user message after them make one user turn."""
    turns: list[dict[str, Any]] = []
    for message, mark in zip(request.messages, prompt_cache.marks(endpoint, request), strict=True):
        role, blocks = "assistant" if message.role == "assistant" else "user", to_blocks(message)
        if blocks:
            blocks[-1] |= mark
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def to_blocks(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}]
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": wire.in_base64(image)}}
        for image in message.images
    ]
    texts = [{"type": "text", "text": message.text}] if message.text.strip() else []
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": wire.parsed_arguments(call.arguments)}
        for call in message.calls
    ]
    return wire.echo_of(message).get("blocks") or [*images, *texts, *calls]
