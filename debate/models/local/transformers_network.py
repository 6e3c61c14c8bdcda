"""Runs any architecture through transformers' own classes, in packed steps where those are known to work."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, GenerationConfig

from debate.models.local import kernels
from debate.models.local.attention import attend
from debate.models.local.segments import Segment
from debate.models.local.sequence import Sequence
from debate.models.local.shape import rotary_settings

# Architectures whose layers all keep their state as keys and values, and which the tests check against `generate`.
PACKABLE = {
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
    "gemma",
    "gemma2",
    "gemma3_text",
    "gemma4_text",
    "smollm3",
    "phi3",
    "qwen3_moe",
    "ministral",
    "granite",
    "olmo2",
}
PACKED_ATTENTION = "arc_debate_packed"


class LibraryNetwork:
    def __init__(self, network: Any, eight_bit: bool = False) -> None:
        self.network, self.device = network, network.device
        self.text = network.config.get_text_config()
        self.packable = self.text.model_type in PACKABLE and bool(getattr(self.text, "is_causal", True))
        self.packable &= network.config.model_type in PACKABLE | {"gemma3", "gemma4"}
        self.longest_packed = steady_length(self.text) if self.packable else 0
        """A sequence that may grow longer than this goes alone."""
        if self.text.model_type == "smollm3":
            self.tell_layers_their_windows()
        self.plain_attention = self.text._attn_implementation
        # The checkpoint's own sampling settings must not act behind ours.
        network.generation_config = GenerationConfig()
        # cuDNN makes a plan for each new shape of attention, which takes far longer than a step. Ours never repeat.
        torch.backends.cuda.enable_cudnn_sdp(False)
        is_plain = self.device.type == "cpu" and not (hasattr(network, "hf_quantizer") or has_adapter(network))
        if is_plain and (self.packable or eight_bit) and kernels.can_pack(network.dtype):
            self.pack_linears(eight_bit)

    def tell_layers_their_windows(self) -> None:
        """Gives each of SmolLM3's layers its sliding window.

        The library's masks follow `layer_types` even without `use_sliding_window`, and our attention gets no mask.
        """
        for layer, kind in zip(self.network.get_decoder().layers, self.text.layer_types, strict=True):
            layer.self_attn.sliding_window = self.text.sliding_window if kind == "sliding_attention" else None

    def pack_linears(self, eight_bit: bool) -> None:
        for parent in [self.network, *self.network.get_decoder().modules()]:
            for name, child in parent.named_children():
                if type(child) is nn.Linear:
                    bias = None if child.bias is None else child.bias.detach()
                    setattr(parent, name, kernels.packed(name, child.weight.detach(), bias, eight_bit))

    def logits(self, tokens: torch.Tensor, positions: torch.Tensor, rows: torch.Tensor, segments: list[Segment]) -> Any:
        self.use_attention(PACKED_ATTENTION)
        return self.network(
            input_ids=tokens[None],
            position_ids=positions[None],
            logits_to_keep=rows,
            use_cache=False,
            segments=segments,
        ).logits[0]

    def generate_alone(self, sequence: Sequence, is_abandoned: Callable[[], bool]) -> None:
        """Runs the library's own loop with the sequence's sampler, for whatever cannot be packed."""

        def choose(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            chosen = torch.full_like(scores, -torch.inf)
            chosen[0, sequence.sample(scores[0]) if sequence.room else 0] = 0
            return chosen

        def is_over(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor([not sequence.room or is_abandoned()], device=tokens.device)

        self.use_attention(self.plain_attention)
        tokens = torch.tensor([sequence.tokens], device=self.device)
        self.network.generate(
            **{name: value.to(self.device) for name, value in sequence.pictures.items()},
            input_ids=tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=sequence.room,
            logits_processor=[choose],
            stopping_criteria=[is_over],
        )

    def use_attention(self, name: str) -> None:
        if self.text._attn_implementation != name:
            self.text._attn_implementation = name


def has_adapter(network: Any) -> bool:
    return bool(getattr(network, "peft_config", None))


def steady_length(config: Any) -> float:
    """Returns the length up to which the rotary embedding of a token depends on its own position alone.

    Past it, two kinds change with the longest position in the row, which in a packed row is another sequence's.
    """
    lengths = [math.inf]
    for rope in rotary_settings(config):
        if rope["rope_type"] == "longrope":
            lengths.append(rope["original_max_position_embeddings"])
        elif "dynamic" in rope["rope_type"]:
            lengths.append(config.max_position_embeddings)
    return min(lengths)


def packed_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    segments: list[Segment],
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    parts = tuple(part[0].transpose(0, 1) for part in (query, key, value))
    return attend(segments, module.layer_idx, parts, scaling, sliding_window, query.dtype, softcap)[None], None


AttentionInterface.register(PACKED_ATTENTION, packed_attention)
