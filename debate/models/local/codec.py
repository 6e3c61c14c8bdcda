"""Turns a request into tokens and a grammar, and tokens back into a reply."""

import io
from functools import cached_property
from typing import Any

import llguidance
from PIL import Image
from tokenizers.decoders import DecodeStream

from arc.task import digest
from debate.models.chat import Ending, Overlong, Reply, Request, Usage
from debate.models.local.frame import opener_when_cut_off
from debate.models.local.sequence import Sequence
from debate.models.local.template import ChatTemplate, Messages
from debate.models.local.weights import Sampling, Weights

# Fixed spacing: small models otherwise pad for ever, and what is fixed need not be generated.
SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
CALL_OPENING = '{"name": "submit", "arguments": '


class Codec:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.template = ChatTemplate(weights)
        self.lexicon, self.stop_tokens = self.template.lexicon, self.template.stop_tokens
        self.window = self.lexicon.window

    @property
    def tokenizer(self) -> Any:
        return self.template.tokenizer

    @cached_property
    def grammar_tokenizer(self) -> llguidance.LLTokenizer:
        size = max(self.lexicon.vocabulary, self.lexicon.tokenizer.get_vocab_size())
        return llguidance.LLTokenizer(self.lexicon.tokenizer_json, n_vocab=size, eos_token=self.stop_tokens)

    def encode(self, request: Request, seed: int) -> Sequence:
        sampling = Sampling(**request.params)
        options = sampling.model_dump(include={"enable_thinking"}, exclude_none=True)
        if request.tool:
            function = {"name": "submit", "description": request.tool_description, "parameters": request.tool}
            options["tools"] = [{"type": "function", "function": function}]
        matcher = self.matcher(request)
        text, opened = self.template.prompt(conversation(request), answer_at_once=matcher is not None, **options)
        images = [Image.open(io.BytesIO(image)) for message in request.messages for image in message.images]
        tokens, pictures = self.template.tokens_and_pictures(text, images)
        cap = request.max_tokens or self.window - len(tokens)
        if cap < 1 or len(tokens) + cap > self.window:
            raise Overlong(f"{len(tokens)} tokens and a reply of {cap} do not fit a window of {self.window}")
        return Sequence(
            tokens,
            cap,
            self.stop_tokens,
            seed=seed,
            temperature=request.temperature or 0.0,
            sampling=sampling,
            matcher=matcher,
            logprobs=[] if request.logprobs else None,
            family=digest(request.messages[0].text),
            pictures=pictures,
            opened_thinking=opened,
        )

    def matcher(self, request: Request) -> llguidance.LLMatcher | None:
        schema = request.json_schema
        if request.tool:
            call = {"name": {"const": "submit"}, "arguments": request.tool}
            schema = {"type": "object", "properties": call, "required": list(call), "additionalProperties": False}
        if schema:
            grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, overrides=SPACING)
        elif request.grammar:
            grammar = llguidance.LLMatcher.grammar_from_regex(request.grammar)
        else:
            return None
        return llguidance.LLMatcher(self.grammar_tokenizer, grammar, log_level=0)

    def decode(self, sequence: Sequence, request: Request) -> Reply:
        written = sequence.written
        stream = DecodeStream(skip_special_tokens=False)
        pieces = [stream.step(self.lexicon.tokenizer, token) or "" for token in written]
        text, opened = "".join(pieces), sequence.opened_thinking
        text = self.template.frame.unframed((opened if sequence.stopped else opener_when_cut_off(opened, text)) + text)
        if request.tool and sequence.stopped:
            text = text.removeprefix(CALL_OPENING).removesuffix("}")
        ending: Ending = "cut_off" if not sequence.stopped else "stop" if text.strip() else "empty"
        return Reply(
            text=text,
            ending=ending,
            usage=Usage(prompt=sequence.prompt_length, completion=len(written)),
            logprobs=list(zip(pieces, sequence.logprobs or [], strict=request.logprobs)),
            served_by=self.weights.identity,
        )


def conversation(request: Request) -> Messages:
    """Returns the messages for a chat template. They alternate and have no system message, as Gemma demands."""
    messages: Messages = [{"role": message.role, "content": message.text} for message in request.messages]
    for entry, message in zip(messages, request.messages, strict=True):
        if message.images:
            entry["pictures"] = len(message.images)
    return messages
