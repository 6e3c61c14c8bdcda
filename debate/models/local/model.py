"""Answers requests with a transformers model on this machine."""

import asyncio
import queue
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

import psutil
import torch

from debate.models.chat import Misconfigured, Overlong, Reply, Request, Stop
from debate.models.local.weights import Weights

if TYPE_CHECKING:
    from debate.models.local.batch import Batch
    from debate.models.local.codec import Codec
    from debate.models.local.sequence import Sequence

# Torch aborts the process if two threads use MPS at once, so the models of a mixed panel take turns there.
MPS_IN_USE = threading.Lock()
# Closing waits for a model that is loading, because a process aborts if it ends while a thread is inside torch.
# The wait is limited, since loading may include a long download.
SECONDS_FOR_LOADING = 10


class LocalModel:
    """Loads a model and answers all its requests in one thread.

    A second thread would bring a second team of OpenMP threads. Both teams would then sleep between operations, which
    makes a step several times slower. The thread starts on the first call, so a fully stored run never waits for it.
    """

    def __init__(self, weights: Weights, cache_mb: int | None = None) -> None:
        self.weights = weights
        self.identity = weights.identity
        self.cache_mb = cache_mb
        self.arrivals: queue.SimpleQueue[tuple[Request, int, Future[Reply]] | None] = queue.SimpleQueue()
        self.open: dict[Sequence, tuple[Request, Future[Reply]]] = {}
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.loaded: tuple[Codec, Batch] | None = None
        self.device_lock = MPS_IN_USE if weights.device.startswith("mps") else nullcontext()

    async def reply(self, request: Request, seed: int) -> Reply:
        if self.thread.ident is None:
            self.thread.start()
        self.arrivals.put((request, seed, answer := Future[Reply]()))
        return await asyncio.wrap_future(answer)

    def serve(self) -> None:
        torch.set_flush_denormal(True)  # attention makes many such numbers, on which some processors stall
        failure: Stop | None = None
        while True:
            while not self.open or not self.arrivals.empty():
                if (arrival := self.arrivals.get()) is None:
                    return
                request, seed, answer = arrival
                try:
                    if failure:
                        raise failure
                    codec, batch = self.loaded = self.loaded or self.load()
                    batch.waiting.append(sequence := codec.encode(request, seed))
                    self.open[sequence] = request, answer
                except Overlong as error:
                    settle(answer, error)
                except Exception as error:  # this thread must tell its callers, or they would wait for ever
                    settle(answer, failure := self.as_stop(error))
            try:
                with self.device_lock:
                    finished = batch.step()
                for sequence in finished:
                    reply = codec.decode(sequence, self.open[sequence][0])
                    settle(self.open.pop(sequence)[1], reply)
            except Exception as error:
                failure = self.as_stop(error)
                while self.open:
                    settle(self.open.popitem()[1][1], failure)

    def as_stop(self, error: Exception) -> Stop:
        if isinstance(error, Stop):
            return error
        if isinstance(error, FloatingPointError):
            return Stop(
                f"{self.weights.source} computed NaN or infinite logits in {self.weights.dtype}; "
                f"{advice_on_overflow(self.weights)}."
            )
        kind, what = (Stop, "failed") if self.loaded else (Misconfigured, "could not be loaded")
        return kind(f"{self.weights.source} {what}: {type(error).__name__}: {str(error).strip()[:300]}")

    def load(self) -> "tuple[Codec, Batch]":
        from debate.models.local import loading
        from debate.models.local.batch import Batch

        with self.device_lock:
            codec, network = loading.load(self.weights)
        on_gpu = network.device.type == "cuda"
        free = torch.cuda.mem_get_info(network.device)[0] if on_gpu else psutil.virtual_memory().available
        return codec, Batch(network, self.cache_mb * 2**20 if self.cache_mb else free // 4)

    async def close(self) -> None:
        self.arrivals.put(None)
        if self.loaded:
            self.loaded[1].abandoned = True
        if self.thread.is_alive():
            await asyncio.to_thread(self.thread.join, None if self.loaded else SECONDS_FOR_LOADING)


def advice_on_overflow(weights: Weights) -> str:
    if weights.dtype == "float16":
        return "try --dtype bfloat16 or --dtype float32, which hold larger numbers"
    if weights.quantize:
        return "try --dtype float32 without --quantize"
    if weights.dtype == "bfloat16":
        return "try --dtype float32"
    return "no --dtype holds larger numbers, so check whether its weights are damaged"


def settle(answer: Future[Reply], outcome: Reply | Exception) -> None:
    with suppress(InvalidStateError):  # its caller was interrupted
        answer.set_exception(outcome) if isinstance(outcome, Exception) else answer.set_result(outcome)
