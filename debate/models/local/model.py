"""A transformers model behind the Model protocol. One thread runs its batch."""

import asyncio
import queue
import threading
from concurrent.futures import InvalidStateError
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil
import torch

from debate.chat import Misconfigured, Reply, Request, Stop
from debate.models.local.sequence import Sequence
from debate.models.local.weights import Weights

if TYPE_CHECKING:
    from debate.models.local.batch import Batch
    from debate.models.local.codec import Codec


class LocalModel:
    """Loaded on the first call, so that a run whose replies are all stored never waits for it."""

    def __init__(self, weights: Weights, cache_mb: int | None = None) -> None:
        self.weights = weights
        self.identity = weights.identity
        self.cache_mb = cache_mb
        self.arrivals: queue.SimpleQueue[Sequence | None] = queue.SimpleQueue()
        self.loading: asyncio.Task[tuple[Codec, Batch]] | None = None
        self.thread: threading.Thread | None = None

    async def reply(self, request: Request, seed: int) -> Reply:
        self.loading = self.loading or asyncio.create_task(asyncio.to_thread(self.load))
        codec, _ = await self.loading
        sequence = codec.encode(request, seed)
        self.arrivals.put(sequence)
        await asyncio.wrap_future(sequence.done)
        return codec.decode(sequence, request)

    def load(self) -> "tuple[Codec, Batch]":
        import transformers

        from debate.models.local.batch import Batch
        from debate.models.local.codec import Codec

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network = self.weights.network()
            codec = Codec(self.weights, network)
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            raise Misconfigured(f"{self.weights.source} could not be loaded: {str(error).strip()[:300]}") from None
        # The checkpoint's own sampling settings must not act behind ours on the plain path.
        network.generation_config = transformers.GenerationConfig()
        free = (
            torch.cuda.mem_get_info(network.device)[0]
            if network.device.type == "cuda"
            else psutil.virtual_memory().available
        )
        batch = Batch(network, self.cache_mb * 2**20 if self.cache_mb else free // 4)
        self.thread = threading.Thread(target=self.serve, args=(batch,), daemon=True)
        self.thread.start()
        return codec, batch

    def serve(self, batch: "Batch") -> None:
        while True:
            while not (batch.waiting or batch.running) or not self.arrivals.empty():
                if (sequence := self.arrivals.get()) is None:
                    return
                batch.waiting.append(sequence)
            try:
                batch.step()
            except InvalidStateError:  # a reply was cancelled just as it finished
                continue
            except Exception as error:  # this thread must tell its callers, or they would wait for ever
                stop = error if isinstance(error, Stop) else Stop(f"{self.weights.source} failed: {error!r:.300}")
                batch.caches.clear()
                for failed in [*batch.running, *batch.waiting]:
                    with suppress(InvalidStateError):
                        failed.done.set_exception(stop)

    async def close(self) -> None:
        self.arrivals.put(None)
        if self.thread:
            await asyncio.to_thread(self.thread.join)
