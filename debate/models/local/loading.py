"""Loads a model's weights as a codec and the fastest network that can run them."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from safetensors.torch import load_file

from arc.files import read_json
from debate.models.local import kernels, llama
from debate.models.local.assets import remembered
from debate.models.local.codec import Codec
from debate.models.local.compiled import compiler
from debate.models.local.shape import Shape, is_plain
from debate.models.local.weights import Weights

# Loading changes torch's number of threads for a while, which a second model's thread would then keep.
ONE_AT_A_TIME = threading.Lock()


def load(weights: Weights) -> tuple[Codec, Any]:
    with ONE_AT_A_TIME:
        return load_alone(weights)


def load_alone(weights: Weights) -> tuple[Codec, Any]:
    dtype, eight_bit = getattr(torch, weights.dtype), weights.quantize == "8bit"
    if weights.device == "cpu":
        compiler.start(dtype)
    plain = plain_llama(weights) if weights.device == "cpu" and kernels.can_pack(dtype) else None
    if plain is None:
        codec = Codec(weights)
        from debate.models.local.transformers_network import LibraryNetwork

        return codec, LibraryNetwork(weights.network(), eight_bit)
    shape, tensors = plain
    with a_thread_for_each_core() as pool:
        checkpoint = llama.Checkpoint(tensors, dtype, eight_bit, pool)
        return Codec(weights), llama.Llama(shape, checkpoint)


def plain_llama(weights: Weights) -> tuple[Shape, dict[str, torch.Tensor]] | None:
    """Maps the tensors from disk if llama.py understands all of the model. Any other is left to transformers."""
    config = weights.file("config.json")
    if weights.quantize == "4bit" or config is None or not is_plain(read_json(config)) or weights.adapter():
        return None
    tensors = {name: tensor for file in weights.tensor_files() for name, tensor in load_file(file).items()}
    shape = remembered(Shape, weights.revision, lambda: Shape.of(weights.load("AutoConfig")))
    return (shape, tensors) if shape.describes(tensors) else None


@contextmanager
def a_thread_for_each_core() -> Iterator[ThreadPoolExecutor]:
    """Yields a pool with a thread for each core. Meanwhile, torch uses only one thread for each operation."""
    cores, interval = torch.get_num_threads(), sys.getswitchinterval()
    torch.set_num_threads(1)
    sys.setswitchinterval(2e-4)
    pool = ThreadPoolExecutor(cores)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
        sys.setswitchinterval(interval)
