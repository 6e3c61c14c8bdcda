"""Holds a model's tokenizer and chat template as plain data, so that ordinary requests need no transformers."""

from datetime import datetime
from functools import cache, cached_property
from typing import Any

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from debate.models.local.shape import rotary_settings
from debate.models.local.weights import Weights
from debate.settings.fields import Frozen

GRID_ROW = "0 1 2 3 4 5 6 7 8 9"


class Lexicon(Frozen):
    tokenizer_json: str
    special_tokens: dict[str, Any]
    template: str | None
    """The chat template, or None if it gives other tokens here than in transformers."""
    stop_tokens: list[int]
    vocabulary: int
    window: int

    @classmethod
    def of(cls, weights: Weights, tokenizer: Any) -> "Lexicon":
        config = weights.load("AutoConfig")
        sizes = config.get_text_config()
        backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        backend.no_padding()
        backend.no_truncation()
        check_knows_plain_text(backend)
        is_single = isinstance(tokenizer.chat_template, str) and not weights.sees
        lexicon = cls(
            tokenizer_json=backend.to_str(),
            special_tokens=tokenizer.special_tokens_map,
            template=tokenizer.chat_template if is_single else None,
            stop_tokens=sorted({tokenizer.eos_token_id, *listed_stop_tokens(weights, config)} - {None}),
            vocabulary=sizes.vocab_size,
            window=context_window(sizes) or tokenizer.model_max_length,
        )
        return lexicon if lexicon.agrees_with(tokenizer) else lexicon.model_copy(update={"template": None})

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(self.tokenizer_json)

    def render(self, messages: list[dict[str, Any]], awaits_reply: bool, **options: Any) -> str | None:
        """Returns the text of a conversation, or None if only transformers can render it."""
        if self.template is None:
            return None
        variables = {"tools": None, "documents": None, "add_generation_prompt": awaits_reply} | self.special_tokens
        try:
            return parsed(self.template).render(messages=messages, **variables | options)
        except TemplateError:
            return None

    def agrees_with(self, tokenizer: Any) -> bool:
        text = f" 10 200\n\n[[3, 4]] é {tokenizer.eos_token}\t"
        messages = [{"role": role, "content": text} for role in ("user", "assistant", "user")]
        if (ours := self.render(messages, awaits_reply=True)) is None:
            return False
        theirs = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        return bool(self.tokenizer.encode(ours, add_special_tokens=False).ids == theirs)


def check_knows_plain_text(tokenizer: Tokenizer) -> None:
    """Raises unless a row comes back from its tokens. Transformers builds a tokenizer even without a vocabulary."""
    read_back = tokenizer.decode(tokenizer.encode(GRID_ROW, add_special_tokens=False).ids, skip_special_tokens=False)
    if "".join(read_back.split()) != "".join(GRID_ROW.split()):
        raise ValueError("its tokenizer loses plain text; check that tokenizer.json is there and whole")


def context_window(config: Any) -> int | None:
    """Returns the length that the model can read. A config that adds a scaling often keeps stating the old length."""
    stated = getattr(config, "max_position_embeddings", None)
    if not stated:
        return None
    lengths = [stated]
    for rope in rotary_settings(config):
        if rope.get("rope_type") in ("yarn", "dynamic") and rope.get("factor"):
            lengths.append(int(rope["factor"] * (rope.get("original_max_position_embeddings") or stated)))
    return int(max(lengths))


def listed_stop_tokens(weights: Weights, config: Any) -> list[int | None]:
    from transformers import GenerationConfig

    if weights.file("generation_config.json"):
        listed = weights.load("GenerationConfig").eos_token_id
    else:
        listed = GenerationConfig.from_model_config(config).eos_token_id
    return listed if isinstance(listed, list) else [listed]


@cache
def parsed(template: str) -> Template:
    """Parses a chat template. One that uses transformers' own helpers fails to render, and is left to transformers."""
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    del jinja.filters["tojson"], jinja.globals["dict"], jinja.globals["namespace"]
    jinja.globals["strftime_now"] = lambda pattern: datetime.now().astimezone().strftime(pattern)
    return jinja.from_string(template)
