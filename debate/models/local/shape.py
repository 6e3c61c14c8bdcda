"""Decides which configurations llama.py can run, and reads the sizes that it needs from them."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch

from debate.models.local.compiled.attention_kernel import takes_size
from debate.settings.fields import Frozen

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
FAMILY = {"llama", "mistral", "qwen2", "qwen3"}
# These kinds of rotary embedding change only the frequencies, and in the same way at every length.
PLAIN_ROPE_TYPES = ("default", "linear", "llama3")
PLAIN_ROPE_KEYS = {
    "rope_type",
    "type",
    "rope_theta",
    "factor",
    "low_freq_factor",
    "high_freq_factor",
    "original_max_position_embeddings",
}


def is_plain(config: Mapping[str, Any]) -> bool:
    """Tells whether a config.json describes what llama.py computes. Any other goes to transformers' own network."""
    # Where a config has both, transformers chooses between them, so both must be plain.
    turns_plainly = all(is_plain_rope(config.get(name) or {}) for name in ("rope_parameters", "rope_scaling"))
    has_extras = (
        config.get("quantization_config")
        or config.get("per_layer_config")
        or config.get("transformers_weights")
        or config.get("partial_rotary_factor") not in (None, 1)
        or not config.get("is_causal", True)
    )
    is_of_family = config.get("model_type") in FAMILY and config.get("hidden_act") == "silu"
    return is_of_family and turns_plainly and not has_extras and takes_size(head_size_of(config))


def is_plain_rope(rope: object) -> bool:
    if not isinstance(rope, Mapping):
        return False
    stated = {name for name, value in rope.items() if (name, value) != ("partial_rotary_factor", 1)}
    return stated <= PLAIN_ROPE_KEYS and rope.get("rope_type", rope.get("type", "default")) in PLAIN_ROPE_TYPES


def rotary_settings(config: Any) -> list[dict[str, Any]]:
    """Returns the settings of a model's rotary embedding, which some configs state for each type of layer."""
    stated = getattr(config, "rope_parameters", None) or {}
    return [rope for rope in stated.values() if isinstance(rope, dict)] or [stated]


def head_size_of(config: Mapping[str, Any]) -> int:
    return int(config.get("head_dim") or config.get("hidden_size", 0) // config.get("num_attention_heads", 1))


class Shape(Frozen):
    heads: int
    shared_heads: int
    head_size: int
    epsilon: float
    normalises_heads: bool
    windows: list[int | None]
    """For each layer, how far back it sees."""
    frequencies: list[float]
    tensor_sizes: dict[str, tuple[int, ...]]
    """The tensors that transformers would look for."""
    is_tied: bool

    @classmethod
    def of(cls, config: Any) -> "Shape":
        head_size = head_size_of(config.to_dict())
        return cls(
            heads=config.num_attention_heads,
            shared_heads=config.num_key_value_heads,
            head_size=head_size,
            epsilon=config.rms_norm_eps,
            normalises_heads=config.model_type == "qwen3",
            windows=[window_of(config, layer) for layer in range(config.num_hidden_layers)],
            frequencies=frequencies_of(config, head_size).tolist(),
            tensor_sizes=tensor_sizes_of(config),
            is_tied=config.tie_word_embeddings,
        )

    def describes(self, tensors: Mapping[str, torch.Tensor]) -> bool:
        """Tells whether a checkpoint holds just the tensors that its config calls for, in their sizes."""
        # Old checkpoints store the frequencies, which transformers computes afresh too.
        sizes = {name: tuple(tensor.shape) for name, tensor in tensors.items() if not name.endswith(".inv_freq")}
        if self.is_tied and EMBEDDING in tensors:
            if HEAD in tensors and not tensors[HEAD].equal(tensors[EMBEDDING]):
                return False
            sizes[HEAD] = sizes[EMBEDDING]
        return sizes == self.tensor_sizes


def tensor_sizes_of(config: Any) -> dict[str, tuple[int, ...]]:
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(deepcopy(config))
    return {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}


def window_of(config: Any, layer: int) -> Any:
    if config.model_type == "llama":
        return None
    slides = config.model_type == "mistral" or config.layer_types[layer] == "sliding_attention"
    return config.sliding_window if slides else None


def frequencies_of(config: Any, head_size: int) -> Any:
    rope = config.rope_parameters
    if rope["rope_type"] == "default":
        return 1.0 / rope["rope_theta"] ** (torch.arange(0, head_size, 2, dtype=torch.float) / head_size)
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    return ROPE_INIT_FUNCTIONS[rope["rope_type"]](config)[0]
