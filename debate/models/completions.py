"""Implements OpenAI's Chat Completions API, which most servers offer."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from debate.models import prompt_cache, wire
from debate.models.chat import Ending, FunctionCall, Message, Reply, Request, Usage
from debate.models.providers import Endpoint

# Any other finish reason counts as cut off: the reply is kept, but a draft in it is not taken for an answer.
ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(["stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence"], "stop"),
    **dict.fromkeys(["content_filter", "refusal", "safety", "recitation"], "refused"),
    "function_call_filter": "empty",
}
BROKEN = ("error", "abort", "insufficient_system_resource")
ECHOED = ("reasoning", "reasoning_content", "reasoning_details")
# In an echo, this key holds thinking that came as a part of the content and has to be sent back that way.
IN_CONTENT = "thinking_part"
# These fields of OpenRouter's reasoning details are streamed in pieces.
STREAMED_DETAILS = ("text", "summary", "data")


class Function(BaseModel):
    name: str | None = None
    arguments: str | None = None


class ToolCall(BaseModel):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: Any = None
    """Gemini's signature of the reasoning behind the call."""


class CompletionPart(BaseModel):
    text: str = ""
    thinking: "str | list[CompletionPart] | None" = None
    """Mistral's thinking, which it sends as a part of the content."""

    def thought(self) -> str:
        return self.thinking if isinstance(self.thinking, str) else "".join(part.text for part in self.thinking or [])


class Delta(BaseModel):
    content: str | list[CompletionPart] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[ToolCall] | None = None


class CompletionToken(BaseModel):
    token: str
    logprob: float | None = None


class Logprobs(BaseModel):
    content: list[CompletionToken] | None = None


class CompletionChoice(BaseModel):
    delta: Delta | None = None
    message: Delta | None = None
    logprobs: Logprobs | None = None
    finish_reason: str | None = None
    error: Any = None


class CompletionUsage(wire.Charged):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: wire.TokenDetails | None = None
    completion_tokens_details: wire.TokenDetails | None = None
    # DeepSeek, Mistral and others report cached tokens in these fields instead.
    prompt_cache_hit_tokens: int | None = None
    num_cached_tokens: int | None = None
    cached_tokens: int | None = None
    prompt_token_details: wire.TokenDetails | None = None
    speed: Any = None
    """A gateway passes this on from Anthropic."""

    def usage(self) -> Usage:
        read, written = (
            self.prompt_tokens_details or self.prompt_token_details or wire.TokenDetails(),
            self.completion_tokens_details or wire.TokenDetails(),
        )
        prompt, shown = self.prompt_tokens or 0, self.completion_tokens or 0
        # Gemini and xAI bill thinking tokens, but count them only in the total.
        hidden = max(0, (self.total_tokens or 0) - prompt - shown) if prompt else 0
        return Usage(
            prompt=prompt,
            completion=shown + hidden,
            cached=read.cached_tokens
            or self.prompt_cache_hit_tokens
            or self.num_cached_tokens
            or self.cached_tokens
            or 0,
            cache_write=read.cache_write_tokens or 0,
            reasoning=written.reasoning_tokens or (hidden if shown else 0),
            cost_usd=self.charge(),
            tier="fast" if self.speed == "fast" else "",
        )


class Chunk(BaseModel):
    model: str | None = None
    choices: list[CompletionChoice] | None = None
    usage: CompletionUsage | None = None
    service_tier: str | None = None


@dataclass
class CallPieces:
    """Collects the streamed pieces of one function call."""

    index: int | None
    id: str | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Any = None


class Completions:
    """Builds a Chat Completions request, and assembles the reply from its stream.

    Pieces are kept in lists and joined once, because a reasoning model may send a hundred thousand of them.
    """

    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        self.endpoint, self.request = endpoint, request
        self.tier: str | None = None
        self.pieces = 0
        self.content: list[str] = []
        self.refusal: list[str] = []
        self.thinking: list[str] = []
        self.thinking_field = "reasoning"
        self.details: dict[object, list[dict[str, Any]]] = {}
        self.calls: list[CallPieces] = []
        self.logprobs: list[CompletionToken] = []
        self.model = ""
        self.finish: str | None = None
        self.counts: CompletionUsage | None = None

    def body(self, streamed: bool) -> dict[str, Any]:
        request, endpoint = self.request, self.endpoint
        schema = {"name": "answer", "strict": True, "schema": request.json_schema}
        tools = [{"type": "function", "function": function} for function in wire.functions_of(request)]
        # Without `require_parameters`, OpenRouter drops these parameters for a host that lacks them.
        must_insist = endpoint.provider == "openrouter" and (request.json_schema or tools or request.logprobs)
        fields = {
            "model": endpoint.name,
            "messages": conversation(endpoint, request),
            "stream": streamed or None,
            "stream_options": {"include_usage": True} if streamed else None,
            "temperature": request.temperature,
            endpoint.cap_name: request.max_tokens,
            "reasoning_effort": request.reasoning_effort,
            "logprobs": request.logprobs or None,
            "response_format": {"type": "json_schema", "json_schema": schema} if request.json_schema else None,
            "tools": tools or None,
            "tool_choice": wire.tool_choice(endpoint, request),
            "provider": {"require_parameters": True} if must_insist else None,
            "service_tier": endpoint.tier,
        }
        return wire.with_params(wire.without_unset(fields) | prompt_cache.fields(endpoint, request), request.params)

    def add(self, event: Any) -> bool:
        if event.get("error"):
            raise wire.InnerError(event, after_output=self.pieces > 0)
        if self.pieces and (text := bare_text(event)):
            self.content.append(text)
            return True
        chunk, before = Chunk.model_validate(event), self.pieces
        self.model = chunk.model or self.model
        self.counts = chunk.usage or self.counts
        self.tier = chunk.service_tier or self.tier
        for choice in chunk.choices or []:
            self.add_delta(choice.delta or choice.message or Delta())
            if choice.error:
                raise wire.InnerError(choice.error, after_output=self.pieces > 0)
            self.logprobs += (choice.logprobs and choice.logprobs.content) or []
            self.finish = choice.finish_reason or self.finish
        return self.pieces != before

    def is_whole(self, closed: bool) -> bool:
        """Says whether the reply is complete.

        Some servers give no finish reason. Their reply counts if the stream closed properly, since a retry would only
        cost more.
        """
        if self.finish:
            return self.finish not in BROKEN
        return closed and self.pieces > 0

    def add_delta(self, delta: Delta) -> None:
        thought = delta.reasoning or delta.reasoning_content
        self.pieces += bool(delta.content or thought or delta.refusal or delta.reasoning_details or delta.tool_calls)
        for part in [CompletionPart(text=delta.content)] if isinstance(delta.content, str) else delta.content or []:
            self.content.append(part.text)
            if part.thought():
                self.thinking.append(part.thought())
                self.thinking_field = IN_CONTENT
        if delta.refusal:
            self.refusal.append(delta.refusal)
        if thought:
            self.thinking.append(thought)
            self.thinking_field = "reasoning" if delta.reasoning else "reasoning_content"
        for detail in delta.reasoning_details or []:
            self.details.setdefault(str([detail.get("type"), detail.get("index")]), []).append(detail)
        for piece in delta.tool_calls or []:
            call = self.call_of(piece)
            call.extra_content = piece.extra_content or call.extra_content
            if piece.function:
                call.name = call.name or piece.function.name or ""
                call.arguments.append(piece.function.arguments or "")

    def call_of(self, piece: ToolCall) -> CallPieces:
        """Returns the function call to which a streamed piece belongs.

        Some servers give every call the same index, or none, so a new id also begins a new call.
        """
        latest = next((call for call in reversed(self.calls) if call.index == piece.index), None)
        if latest is None or (piece.id and latest.id and piece.id != latest.id):
            self.calls.append(CallPieces(piece.index, piece.id))
            return self.calls[-1]
        latest.id = latest.id or piece.id
        return latest

    def reply(self) -> Reply:
        thinking, usage = "".join(self.thinking), (self.counts or CompletionUsage()).usage()
        reply = Reply(
            text="".join(self.content) or "".join(self.refusal),
            thinking=thinking,
            logprobs=wire.known_logprobs([(each.token, each.logprob) for each in self.logprobs]),
            served_by=self.model,
            calls=self.function_calls(),
            echo=self.echo(thinking, self.endpoint.row.reasoning_field) if self.calls else "",
        )
        usage = usage.model_copy(update={"tier": usage.tier or self.endpoint.tier_billed(self.tier, self.request)})
        arguments = "".join(call.arguments for call in reply.calls)
        return wire.finished(self.request, reply, self.ending(usage), arguments, usage)

    def ending(self, usage: Usage) -> Ending:
        if self.refusal:
            return "refused"
        if self.finish is None or (self.finish == "tool_calls" and not self.calls):
            return "cut_off" if wire.is_at_cap(self.request, usage) else "stop"
        return ENDINGS.get(self.finish.partition(":")[0].lower(), "cut_off")  # Gemini adds its cause after a colon

    def function_calls(self) -> tuple[FunctionCall, ...]:
        return tuple(
            FunctionCall(
                id=call.id or f"call{number:05}",
                name=call.name,
                arguments="".join(call.arguments),
                echo={"extra_content": call.extra_content} if call.extra_content else {},
            )
            for number, call in enumerate(self.calls)
        )

    def echo(self, thinking: str, reasoning_field: str | None) -> str:
        """Returns the reply's reasoning as JSON, in the form in which it has to be sent back to the server."""
        if self.details:
            return json.dumps({"reasoning_details": list(map(merged, self.details.values()))})
        return json.dumps({reasoning_field or self.thinking_field: thinking}) if thinking else ""


def bare_text(event: dict[str, Any]) -> str | None:
    """Returns the text of a chunk that carries nothing else. Nearly all chunks are such, and need no validation."""
    choices = event.get("choices")
    if not choices or len(choices) > 1 or event.get("usage"):
        return None
    choice, delta = choices[0], choices[0].get("delta")
    if not delta or len(delta) > 1 or choice.get("finish_reason") or choice.get("logprobs") or choice.get("error"):
        return None
    text = delta.get("content")
    return text if isinstance(text, str) else None


def merged(pieces: list[dict[str, Any]]) -> dict[str, Any]:
    """Joins the streamed pieces of one of OpenRouter's reasoning details."""
    whole = {name: value for piece in pieces for name, value in piece.items() if value not in (None, "")}
    for name in STREAMED_DETAILS:
        if any(name in piece for piece in pieces):
            whole[name] = "".join(str(piece.get(name) or "") for piece in pieces)
    return whole


def conversation(endpoint: Endpoint, request: Request) -> list[dict[str, Any]]:
    messages = list(map(to_wire, request.messages, prompt_cache.marks(endpoint, request)))
    if endpoint.is_deepseek and wire.functions_of(request):
        # With tools, DeepSeek demands reasoning in every assistant message, but requests omit that of earlier rounds.
        for message in messages:
            if message["role"] == "assistant" and not message.keys() & set(ECHOED):
                message["reasoning_content"] = " "
    if endpoint.is_mistral and [message["role"] for message in messages[-2:]] == ["tool", "user"]:
        # Mistral refuses a user message straight after a tool result, so the message is appended to that result.
        messages.pop()
        messages[-1]["content"] = "\n\n".join(message.text for message in request.messages[-2:])
    return messages


def to_wire(message: Message, mark: dict[str, Any]) -> dict[str, Any]:
    urls = [f"data:image/png;base64,{wire.in_base64(image)}" for image in message.images]
    parts = [
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
        {"type": "text", "text": message.text} | mark,
    ]
    fields: dict[str, Any] = {"role": message.role, "content": parts if urls or mark else message.text}
    if message.role == "tool":
        fields["tool_call_id"] = message.call_id
    if message.calls:
        echo = wire.echo_of(message)
        fields |= {name: value for name, value in echo.items() if name in ECHOED}
        fields |= {"content": message.text or None, "tool_calls": list(map(call_to_wire, message.calls))}
        if IN_CONTENT in echo:
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": echo[IN_CONTENT]}]}
            fields["content"] = [thinking, *parts] if message.text else [thinking]
    return fields


def call_to_wire(call: FunctionCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": wire.sound_arguments(call.arguments)}
    return {"id": call.id, "type": "function", "function": function} | call.echo
