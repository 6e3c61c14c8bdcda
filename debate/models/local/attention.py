"""Attention for a step whose tokens, from many sequences, are packed in one row without padding.

It is registered with transformers, so the rest of each architecture stays the library's own code.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from debate.models.local.cache import BLOCK, FamilyCache
from debate.models.local.sequence import Sequence

NAME = "arc_debate_packed"
UNSEEN = 2**30
# The scores of so many rows stay in the processor's cache.
CPU_ROWS = 256


@dataclass
class Feed:
    """A sequence's tokens in one step; its `cells` already include theirs."""

    sequence: Sequence
    tokens: list[int]
    draft: list[int]
    complete: bool
    """The sequence's last token is among them, so it samples in this step."""

    @property
    def positions(self) -> range:
        return range(len(self.sequence.cells) - len(self.tokens), len(self.sequence.cells))


class Segment:
    """Feeds that attend to one cache in one product."""

    def __init__(self, cache: FamilyCache, feeds: list[Feed], device: torch.device) -> None:
        self.cache = cache
        self.feeds = feeds
        self.count = sum(len(feed.tokens) for feed in feeds)
        self.cells = torch.tensor(
            [cell for feed in feeds for cell in feed.sequence.cells[-len(feed.tokens) :]], device=device
        )
        # The position that each cell has in each sequence.
        placed = np.full((len(feeds), cache.width), UNSEEN, np.int32)
        for row, feed in zip(placed, feeds, strict=True):
            row[feed.sequence.cells] = np.arange(len(feed.sequence.cells))
        live = (placed != UNSEEN).any(0)
        self.gathered = None
        # A copy of just the cells in use pays when few are, or when many tokens read them.
        if live.sum() < cache.width * (0.9 if self.count > BLOCK else 0.5):
            columns = np.argsort(~live, kind="stable")[: -(-live.sum() // BLOCK) * BLOCK]
            placed, self.gathered = placed[:, columns], torch.from_numpy(columns).to(device)
        behind = [np.array(feed.positions, np.int32)[:, None] - row for row, feed in zip(placed, feeds, strict=True)]
        self.distance = torch.from_numpy(np.concatenate(behind)).to(device)
        self.masks: dict[tuple[int | None, int], torch.Tensor] = {}

    def mask(self, window: int | None, repeats: int, dtype: torch.dtype) -> torch.Tensor:
        if (window, repeats) not in self.masks:
            hidden = (self.distance < 0) | (self.distance >= (window or UNSEEN))
            mask = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)
            self.masks[window, repeats] = mask.repeat(repeats, 1)
        return self.masks[window, repeats]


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
    _one, heads, _count, size = query.shape
    shared_heads = key.shape[1]
    counts = [segment.count for segment in segments]
    outputs = []
    for segment, asked, new in zip(
        segments, query.split(counts, 2), torch.cat([key, value]).split(counts, 2), strict=True
    ):
        held = segment.cache.write(module.layer_idx, segment.cells, new)
        keys, values = held if segment.gathered is None else held.index_select(2, segment.gathered)
        # Heads that share their keys become further rows, so the keys are neither repeated nor read twice.
        asked = asked.reshape(shared_heads, -1, size)
        mask = segment.mask(sliding_window, heads // shared_heads, query.dtype)
        if softcap:
            output = (torch.tanh(asked @ keys.mT * (scaling / softcap)) * softcap + mask).softmax(-1) @ values
        elif query.is_cpu and query.dtype == torch.bfloat16:  # about twice as fast there as the fused kernel
            blocks = zip(mask.split(CPU_ROWS), asked.split(CPU_ROWS, 1), strict=True)
            output = torch.cat(
                [torch.baddbmm(*block, keys.mT, alpha=scaling).softmax(-1) @ values for block in blocks], 1
            )
        else:
            fused = torch.nn.functional.scaled_dot_product_attention
            output = fused(asked[None], keys[None], values[None], mask, scale=scaling)
        outputs.append(output.reshape(heads, -1, size).transpose(0, 1))
    return torch.cat(outputs)[None], None


AttentionInterface.register(NAME, packed_attention)
