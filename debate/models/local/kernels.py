"""Faster stand-ins for layers that dominate a step on a CPU."""

from typing import Any

import torch
from torch import nn

TYPICAL_ROWS = 16


class PackedLinear(nn.Module):
    """Its weights are laid out for oneDNN once; nn.Linear has that done in every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), TYPICAL_ROWS)
        self.offset = None if linear.bias is None else linear.bias.detach()
        self.multiply = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, rows: torch.Tensor) -> Any:
        return self.multiply(rows, self.packed, self.offset, "none", [], "")


def tune_for_cpu(network: Any) -> None:
    if not torch.backends.mkldnn.is_available() or network.dtype == torch.float16:
        return
    if network.dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return
    for parent in [network, *network.get_decoder().modules()]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child))
