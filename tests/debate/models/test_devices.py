"""What only a GPU brings about, played on the CPU: its errors, its sums, its threads, and its share in a cluster."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
import torch
from tiny_models import finish, noise, ours, saved, tiny

from arc import InputError
from debate.models.chat import Message, Misconfigured, Request
from debate.models.local import loading
from debate.models.local.batch import Batch
from debate.models.local.memory import is_out_of_memory
from debate.models.local.model import LocalModel
from debate.models.local.replicas import Replicas
from debate.models.local.sequence import Sequence
from debate.models.local.transformers_network import LibraryNetwork
from debate.models.local.weights import Weights
from debate.settings.options import Options

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_assets")]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("MPS backend out of memory (MPS allocated: 9 GB)", True),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", True),
        ("CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("Invalid buffer size: 40.00 GiB", True),
        ("DefaultCPUAllocator: can't allocate memory", True),
        ("CUDA error: an illegal memory access was encountered", False),
        ("more than one element of the written-to tensor refers to a single memory location", False),
    ],
)
def test_a_lack_of_memory_is_told_from_other_errors(message, expected):
    assert is_out_of_memory(RuntimeError(message)) == expected


def test_the_batch_regains_its_size_although_it_never_runs_empty(monkeypatch):
    network, sizes = ours(tiny("llama")), []
    logits, batch = network.logits, Batch(network, 2**30)

    def fail_at_first(*inputs):
        sizes.append(len(batch.running))
        if len(sizes) <= 2:
            raise torch.OutOfMemoryError
        return logits(*inputs)

    monkeypatch.setattr(network, "logits", fail_at_first)
    finish(batch, [Sequence(noise(0, 500), 3, ()), *(Sequence(noise(n, 9), 3, (), family=str(n)) for n in range(9))])
    assert sizes[2] == 1 and max(sizes) == 9
    assert (batch.max_sequences, batch.chunk, batch.cache_bytes) == (256, 384, 2**30)


def test_a_token_that_is_ruled_out_is_not_drawn_however_sums_of_floats_round(monkeypatch):
    cumsum = torch.Tensor.cumsum

    def rounded_unevenly(values, dim):
        return cumsum(values, dim) + (torch.rand(len(values)) * 0.1 if values.is_floating_point() else 0)

    monkeypatch.setattr(torch.Tensor, "cumsum", rounded_unevenly)
    sequence, logits = Sequence([], 1, (), temperature=1.0), torch.tensor([0.0, 1, 0, 0, 1, 0]).log()
    assert {sequence.draw(logits) for _ in range(300)} == {1, 4}


def test_attention_is_kept_from_cudnn():
    torch.backends.cuda.enable_cudnn_sdp(True)
    LibraryNetwork(tiny("olmo2"))
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(("device", "may_overlap"), [("mps", False), ("cpu", True)])
def test_two_models_take_turns_on_mps(device, may_overlap, tmp_path, monkeypatch):
    loaded, both_inside, met = loading.load(saved(tiny("llama"), tmp_path)), threading.Barrier(2), []

    def wait_for_the_other(batch, feeds):
        try:
            both_inside.wait(timeout=30 if may_overlap else 0.5)
            met.append(True)
        except threading.BrokenBarrierError:
            met.append(False)
        feeds[0].sequence.stopped = True

    async def ask(name):
        model = LocalModel(Weights(name, "revision", device, "float32"))
        await model.reply(Request(messages=[Message(role="user", text="3 4")], max_tokens=1), 0)
        await model.close()

    async def ask_both():
        await asyncio.gather(ask("one"), ask("two"))

    monkeypatch.setattr(loading, "load", lambda weights: loaded)
    monkeypatch.setattr(Batch, "forward", wait_for_the_other)
    asyncio.run(ask_both())
    assert met == [may_overlap] * 2


def test_replicas_are_refused_gpus_that_are_promised_or_taken(monkeypatch):
    import ray

    idle = {"GPU": 3}  # which Ray lowers only once an actor has been placed
    actor = SimpleNamespace(options=lambda **_: actor, remote=lambda *_: object())
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "nodes", lambda: [{"NodeID": "a", "Alive": True, "Resources": {"CPU": 4, "GPU": 3}}])
    monkeypatch.setattr(ray, "available_resources", lambda: idle)
    monkeypatch.setattr(ray, "remote", lambda kind: actor)
    monkeypatch.setattr(ray, "kill", lambda actor: None)

    def started(device="cuda"):
        replicas = Replicas(Weights("model", "revision", device, "bfloat16"), Options(replicas=2))
        replicas.start()
        return replicas

    first = started()
    with pytest.raises(Misconfigured, match="1 of the cluster's 3 are free"):
        started()
    asyncio.run(first.close())
    asyncio.run(started().close())
    idle["GPU"] = 0
    with pytest.raises(Misconfigured, match="0 of the cluster's 3 are free"):
        started()
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES"):
        started("cuda:1")
