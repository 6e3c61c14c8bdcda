"""Replaces the linear layers with faster ones, because they take most of a step on a CPU."""

from typing import Any

import torch
from torch import nn

from debate.models.local.compiled import products as compiled

TYPICAL_ROWS = 16
# Copies of so many rows of weights are small enough to reuse their memory.
ROWS_AT_ONCE = 128
FLOAT32_ROUNDING = 2**-24
# Its errors would go straight into the tokens' probabilities, and it is a small part of the work.
NEVER_ROUNDED = "lm_head"


class PackedLinear(nn.Module):
    """Lays out its weights for oneDNN once, where nn.Linear does so in every call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
        self.offset = bias
        self.multiply = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, rows: torch.Tensor) -> Any:
        return self.multiply(rows, self.packed, self.offset, "none", [], "")


class HalfLinear(nn.Module):
    """Multiplies in float32 by weights that FBGEMM keeps in 16 bits, so a step reads half as much memory."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        self.multiply = torch.ops.quantized.linear_dynamic_fp16.default

    def forward(self, rows: torch.Tensor) -> Any:
        return self.multiply(rows, self.packed)


class EightBitLinear(nn.Module):
    """Multiplies by weights in 8 bits, through the compiled integer product."""

    def __init__(self, whole: torch.Tensor, steps: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.product = compiled.Product(whole, bias, compiled.Ending.STORE, torch.float32, steps)

    def forward(self, rows: torch.Tensor) -> Any:
        return self.product(rows.flatten(0, -2)).unflatten(0, rows.shape[:-1])


def in_eight_bits(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Rounds each row to whole multiples of a step of its own. Returns the multiples and the steps."""
    whole, steps = torch.empty_like(weight, dtype=torch.int8), torch.empty(len(weight), 1, dtype=torch.float32)
    for start in range(0, len(weight), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        exact = weight[rows].to(torch.float32, copy=True)
        steps[rows] = exact.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
        whole[rows] = exact.div_(steps[rows]).round_()
    return whole, steps


def has_fbgemm() -> bool:
    return torch.backends.quantized.engine in ("x86", "fbgemm")


def can_pack(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def fits_in_half(weight: torch.Tensor) -> bool:
    """Tells whether 16 bits lose less than float32's own rounding, as they do for weights published in 16 bits."""
    return bool(torch.dist(weight, weight.half().float()) <= FLOAT32_ROUNDING * weight.norm())


def packed(name: str, weight: torch.Tensor, bias: torch.Tensor | None, eight_bit: bool) -> nn.Module:
    """Returns the fastest replacement for the linear layer of this name."""
    if eight_bit and name != NEVER_ROUNDED:
        whole, steps = in_eight_bits(weight)
        if compiled.is_worthwhile(weight.dtype) and not weight.shape[1] % compiled.WIDEST_PANEL:
            return EightBitLinear(whole, steps, bias)
        weight = whole * steps  # the same model, only without the gain in speed
    if weight.dtype == torch.float32 and has_fbgemm() and fits_in_half(weight):
        return HalfLinear(weight, bias)
    return PackedLinear(weight, bias)
