"""Computes packed steps of Llama and its near relatives on a CPU, in as few operations as possible.

Between products that empty the processor's caches, each small operation costs far more than its arithmetic. The
library's own classes also take seconds to import.
"""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from functools import cached_property
from typing import Any

import torch
from torch.nn.functional import rms_norm, silu

from debate.models.local.attention import attend
from debate.models.local.compiled import layer as compiled_layer
from debate.models.local.compiled import products as compiled
from debate.models.local.kernels import NEVER_ROUNDED, in_eight_bits, packed
from debate.models.local.segments import Segment
from debate.models.local.shape import EMBEDDING, HEAD, Shape

# Layers with one input are joined into one product.
PRODUCTS = {
    "qkv_proj": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "o_proj": ["self_attn.o_proj"],
    "gate_up_proj": ["mlp.gate_proj", "mlp.up_proj"],
    "down_proj": ["mlp.down_proj"],
}
ENDINGS = {"o_proj": compiled.Ending.ADD, "gate_up_proj": compiled.Ending.GATE, "down_proj": compiled.Ending.ADD}


class Checkpoint:
    """Holds a model's tensors by name, and packs its linear layers in a pool of threads while the caller goes on."""

    def __init__(
        self, tensors: Mapping[str, torch.Tensor], dtype: torch.dtype, eight_bit: bool, pool: Executor
    ) -> None:
        self.tensors, self.dtype, self.eight_bit = tensors, dtype, eight_bit
        self.scratch = torch.empty(0, dtype=torch.float32)
        self.products: dict[str, Future[Any]] = {}
        head = "lm_head" if HEAD in tensors else EMBEDDING.removesuffix(".weight")
        self.products["lm_head"] = pool.submit(self.pack, "lm_head", [head])
        for layer in range(sum(name.endswith(".input_layernorm.weight") for name in tensors)):
            for name, parts in PRODUCTS.items():
                sources = [f"model.layers.{layer}.{part}" for part in parts]
                self.products[f"{layer}.{name}"] = pool.submit(self.pack, name, sources)

    @cached_property
    def is_for_c(self) -> bool:
        """Tells whether layer.c can run this model. It holds weights in bfloat16 or int8, and in whole panels."""
        matrices = {name: tensor for name, tensor in self.tensors.items() if tensor.dim() == 2}
        loses_nothing = all(torch.bfloat16 in (self.dtype, matrix.dtype) for matrix in matrices.values())
        sizes = {size for name, matrix in matrices.items() if "down_proj" in name for size in matrix.shape}
        if self.eight_bit:
            sizes |= {matrix.shape[1] for matrix in matrices.values()}
        fills_panels = not any(size % compiled.WIDEST_PANEL for size in sizes)
        return loses_nothing and fills_panels and compiled.is_worthwhile(self.dtype)

    @property
    def hidden_dtype(self) -> torch.dtype:
        """Returns the type of the numbers that pass from layer to layer."""
        return torch.float32 if self.is_for_c else self.dtype

    def pack(self, name: str, sources: list[str]) -> Callable[[torch.Tensor], torch.Tensor]:
        def joined(kind: str) -> torch.Tensor:
            return torch.cat([self.tensors[f"{source}.{kind}"] for source in sources])

        bias = joined("bias").to(self.dtype) if f"{sources[0]}.bias" in self.tensors else None
        if not self.is_for_c:
            return packed(name, joined("weight").to(self.dtype), bias, self.eight_bit)
        ending = ENDINGS.get(name, compiled.Ending.STORE)
        if self.eight_bit and name != NEVER_ROUNDED:
            whole, steps = in_eight_bits(joined("weight"))
            return compiled.Product(whole, bias, ending, self.dtype, steps)
        return compiled.Product(joined("weight").bfloat16(), bias, ending, self.dtype)

    def gain(self, name: str) -> torch.Tensor:
        return self.tensors[f"{name}.weight"].to(self.hidden_dtype, copy=True)

    def layer(self, index: int, shape: Shape) -> "Layer | compiled_layer.CompiledLayer":
        prefix = f"model.layers.{index}"
        of_heads = None
        if shape.normalises_heads:
            of_queries, of_keys = (self.gain(f"{prefix}.self_attn.{name}") for name in ("q_norm", "k_norm"))
            of_heads = torch.stack([of_queries] * shape.heads + [of_keys] * shape.shared_heads)
        gains = self.gain(f"{prefix}.input_layernorm"), self.gain(f"{prefix}.post_attention_layernorm"), of_heads
        products = [self.products[f"{index}.{name}"].result() for name in PRODUCTS]
        if self.is_for_c:
            return compiled_layer.CompiledLayer(index, shape, self.dtype, products, gains, self.scratch)
        return Layer(index, shape, products, gains)


class Layer:
    def __init__(
        self,
        index: int,
        shape: Shape,
        products: list[Any],
        gains: tuple[torch.Tensor, torch.Tensor, torch.Tensor | None],
    ) -> None:
        self.index, self.epsilon, self.window = index, shape.epsilon, shape.windows[index]
        self.heads, self.shared_heads, self.head_size = shape.heads, shape.shared_heads, shape.head_size
        self.qkv, self.output, self.gate_up, self.down = products
        self.first_gain, self.second_gain, self.head_gains = gains

    def attend(
        self, hidden: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, segments: list[Segment]
    ) -> torch.Tensor:
        count = hidden.shape[0]
        projected = self.qkv(self.normalised(hidden, self.first_gain)).view(count, -1, self.head_size)
        self.turn(projected, cos, sin)
        parts = projected.split([self.heads, self.shared_heads, self.shared_heads], 1)
        return attend(segments, self.index, parts, self.head_size**-0.5, self.window, hidden.dtype).view(count, -1)

    def normalised(self, hidden: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        return rms_norm(hidden, hidden.shape[1:], gain, self.epsilon)

    def turn(self, projected: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> None:
        turned = projected[:, : self.heads + self.shared_heads]
        if self.head_gains is not None:
            turned.copy_(rms_norm(turned, [self.head_size], None, self.epsilon) * self.head_gains)
        swapped = turned.roll(self.head_size // 2, -1)
        turned.mul_(cos).addcmul_(swapped, sin)

    def finish(self, hidden: torch.Tensor, attended: torch.Tensor) -> Any:
        hidden = self.output(attended).add_(hidden)
        gate, up = self.gate_up(self.normalised(hidden, self.second_gain)).chunk(2, -1)
        return hidden.add_(self.down(silu(gate, inplace=True) * up))


class Llama:
    device = torch.device("cpu")
    longest_packed = math.inf

    def __init__(self, shape: Shape, checkpoint: Checkpoint) -> None:
        self.dtype, self.hidden_dtype, self.epsilon = checkpoint.dtype, checkpoint.hidden_dtype, shape.epsilon
        self.embedding = checkpoint.tensors[EMBEDDING].clone()  # so that no file stays open
        self.layers = [checkpoint.layer(index, shape) for index in range(len(shape.windows))]
        self.last_gain = checkpoint.gain("model.norm")
        self.head = checkpoint.products["lm_head"].result()
        self.frequencies = torch.tensor(shape.frequencies)

    def logits(self, tokens: torch.Tensor, positions: torch.Tensor, rows: torch.Tensor, segments: list[Segment]) -> Any:
        angles = positions[:, None, None] * self.frequencies
        cos = torch.cat([angles.cos()] * 2, -1).to(self.hidden_dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], -1).to(self.hidden_dtype)
        hidden = self.embedding[tokens].to(self.hidden_dtype)
        *earlier, last = self.layers
        for layer in earlier:
            hidden = layer.finish(hidden, layer.attend(hidden, cos, sin, segments))
        # Of the other rows, the last layer needs only the keys and values.
        hidden = last.finish(hidden[rows], last.attend(hidden, cos, sin, segments)[rows])
        return self.head(rms_norm(hidden, hidden.shape[1:], self.last_gain, self.epsilon).to(self.dtype))
