"""Holds the keys and values of one family of sequences. A token that they share is computed and held only once."""

import math
import mmap
from collections.abc import Iterable
from contextlib import suppress
from os.path import commonprefix

import torch

from debate.models.local.sequence import Sequence

# Widths are rounded up to this, because each new shape makes the CPU library compile a new kernel.
BLOCK = 64
SLACK = 4
"""A GPU reserves so many further blocks. A CPU reserves so many times the width, as unwritten pages take no memory."""


class FamilyCache:
    def __init__(self) -> None:
        self.layers: dict[int, torch.Tensor] = {}
        self.members: list[Sequence] = []
        self.used = 0
        self.spare: list[int] = []

    @property
    def width(self) -> int:
        return in_blocks(self.used)

    @property
    def cell_bytes(self) -> int:
        return sum(layer[:, :, 0].nbytes for layer in self.layers.values())

    def join(self, sequence: Sequence) -> None:
        """Adds a member, which takes over the cells of its longest known prefix."""
        sequence.cells, sequence.filled = self.longest_prefix(sequence), 0
        self.members.append(sequence)

    def longest_prefix(self, sequence: Sequence) -> list[int]:
        """Returns the cells of the longest prefix that the sequence shares with a member, finished or not."""
        cells: list[int] = []
        wanted = sequence.tokens[:-1]  # the last token is always fed, for its logits
        for member in self.members:
            shared = len(commonprefix([member.tokens[: len(member.cells)], wanted]))
            if shared > len(cells):
                cells = member.cells[:shared]
        return cells

    def copy_prefix(self, sequence: Sequence, others: Iterable["FamilyCache"]) -> None:
        """Gives the family's first member a copy of the longest prefix that another family has computed.

        Puzzles begin with the same instructions, and a helper's first message begins with its puzzle.
        """
        source, source_cells = self, list[int]()
        for other in others:
            for member in other.members:
                shared = len(commonprefix([member.tokens[: member.filled], sequence.tokens[:-1]]))
                if shared > len(source_cells):
                    source, source_cells = other, member.cells[:shared]
        sequence.cells = self.allocate(len(source_cells))
        for index, held in source.layers.items():
            with_slack = held.shape[2] > source.width  # as the network asked for it there
            own = self.layer(index, (held.shape[1], held.shape[3]), held.dtype, held.device, with_slack)
            own[:, :, : len(source_cells)] = held[:, :, source_cells]

    def most_width(self, newcomer: Sequence | None = None) -> int:
        """Returns the width that the cache can reach before its members, and the newcomer if any, have finished."""
        unfinished = [member for member in self.members if member.room]
        to_come = sum(max(0, len(each.tokens) - len(each.cells)) + each.room for each in unfinished)
        joining = len(newcomer.tokens) - len(self.longest_prefix(newcomer)) + newcomer.room if newcomer else 0
        return in_blocks(self.used + to_come + joining)

    def allocate(self, count: int) -> list[int]:
        reused, self.spare = self.spare[:count], self.spare[count:]
        fresh = range(self.used, self.used + count - len(reused))
        self.used += len(fresh)
        return [*reused, *fresh]

    def layer(
        self, index: int, key_shape: tuple[int, int], dtype: torch.dtype, device: torch.device, with_slack: bool
    ) -> torch.Tensor:
        """Returns one layer's cache, grown if need be, as [keys and values, heads, width or more, head size]."""
        held = self.layers.get(index)
        if held is None or held.shape[2] < self.width:
            heads, size = key_shape
            width = self.width_with_slack(device) if with_slack else self.width
            grown = zeros((2, heads, width, size), dtype, device)
            if held is not None:
                grown[:, :, : held.shape[2]] = held
            held = self.layers[index] = grown
        return held

    def width_with_slack(self, device: torch.device) -> int:
        """Returns a width with room to grow, because growing a layer copies it."""
        if device.type == "cpu":
            return SLACK * max([self.width, *(in_blocks(len(member.tokens)) for member in self.members)])
        return min(self.most_width(), self.width + SLACK * BLOCK)


def zeros(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Returns a tensor of zeros. On a CPU it has pages of its own, which go back to the system when it is dropped.

    The C library would keep the memory of dropped caches, and the process would grow well past --cache-mb.
    """
    if device.type != "cpu":
        return torch.zeros(shape, dtype=dtype, device=device)
    try:
        pages = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError from error
    with suppress(AttributeError, OSError):  # where there are huge pages, which would fill the slack
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return torch.frombuffer(pages, dtype=dtype).view(shape)


def in_blocks(cells: int) -> int:
    return -(-cells // BLOCK) * BLOCK
