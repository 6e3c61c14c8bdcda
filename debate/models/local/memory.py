"""Tells a lack of memory from torch's other errors."""

import re

import torch

# The CPU's allocator, CUDA's libraries and MPS each have words of their own, and raise a plain RuntimeError.
NO_MEMORY = re.compile(
    r"(out of|not enough|insufficient|allocate) memory|alloc(ation)?_failed|bad_alloc|invalid buffer size",
    re.IGNORECASE,
)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or NO_MEMORY.search(str(error)) is not None
