"""The keys and values of one family of sequences. A token that they share has one cell, computed and read once."""

from os.path import commonprefix

import torch

from debate.models.local.sequence import Sequence

# Widths are rounded up to this, because each new shape makes the CPU library compile a new kernel.
BLOCK = 64


class FamilyCache:
    def __init__(self) -> None:
        self.layers: dict[int, torch.Tensor] = {}
        self.members: list[Sequence] = []
        self.used = 0
        self.spare: list[int] = []

    @property
    def width(self) -> int:
        return -(-self.used // BLOCK) * BLOCK

    @property
    def size(self) -> int:
        return sum(layer.nbytes for layer in self.layers.values())

    def join(self, sequence: Sequence) -> None:
        """Take over the longest prefix that any member, finished or not, has computed."""
        sequence.cells = []
        wanted = sequence.tokens[:-1]  # the last token is always fed, for its logits
        for member in self.members:
            shared = len(commonprefix([member.tokens[: len(member.cells)], wanted]))
            if shared > len(sequence.cells):
                sequence.cells = member.cells[:shared]
        self.members.append(sequence)

    def allocate(self, count: int) -> list[int]:
        reused, self.spare = self.spare[:count], self.spare[count:]
        fresh = range(self.used, self.used + count - len(reused))
        self.used += len(fresh)
        return [*reused, *fresh]

    def write(self, layer: int, cells: torch.Tensor, keys_and_values: torch.Tensor) -> torch.Tensor:
        """Returns the layer as [2, heads, width, head size]. It has no slack: a slice would be copied in every step."""
        held = self.layers.get(layer)
        if held is None or held.shape[2] < self.width:
            two, heads, _, size = keys_and_values.shape
            grown = keys_and_values.new_zeros(two, heads, self.width, size)
            if held is not None:
                grown[:, :, : held.shape[2]] = held
            held = self.layers[layer] = grown
        return held.index_copy_(2, cells, keys_and_values)
