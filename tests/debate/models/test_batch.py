"""The batching loop against plain `generate`, on tiny random weights and on the default model."""

import copy

import pytest
import torch
import transformers
from tiny_models import LLAMA_3, OPENINGS, check_two_rounds, finish, largest_gap, noise, ours, plain, tiny
from torch.nn.functional import linear

from debate.models.chat import Stop
from debate.models.local import kernels, loading, shape
from debate.models.local.batch import Batch
from debate.models.local.cache import FamilyCache
from debate.models.local.compiled import attention_kernel, layer
from debate.models.local.sequence import Sequence
from debate.models.local.transformers_network import PACKABLE, LibraryNetwork
from debate.models.local.weights import Sampling, Weights
from debate.settings.models import DEFAULT_MODEL

pytestmark = pytest.mark.slow
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", [*sorted(PACKABLE), "qwen3_next"])
def test_greedy_output_equals_plain_generate(kind, device):
    reference = tiny(kind, device)
    batch = check_two_rounds(reference, LibraryNetwork(copy.deepcopy(reference)), OPENINGS, 14)
    assert batch.network.packable == (kind in PACKABLE) == (batch.steps > 0)


@pytest.mark.parametrize("path", ["all in C", "attention in C", "no compiler"])
@pytest.mark.parametrize(
    ("kind", "more"),
    [
        *((kind, {}) for kind in sorted(shape.FAMILY)),
        ("llama", {"rope_parameters": LLAMA_3, "attention_bias": True, "mlp_bias": True, "num_key_value_heads": 4}),
    ],
)
def test_our_own_llama_equals_plain_generate(kind, more, path, routines_of):
    routines_of(None if path == "no compiler" else 8)
    reference = tiny(kind, **more)
    for value in reference.parameters():
        value.data = value.data.bfloat16().float()
    network = ours(reference, published=torch.float32 if path == "attention in C" else torch.bfloat16)
    assert shape.is_plain(reference.config.to_dict())
    assert attention_kernel.takes(8, torch.float32) == (path != "no compiler")
    assert isinstance(network.layers[0], layer.CompiledLayer) == (path == "all in C")
    check_two_rounds(reference, network, OPENINGS, 14)


@pytest.mark.parametrize("kind", ["gemma3_text", "gemma2"])
def test_the_librarys_layers_take_our_attention_in_bfloat16(kind, routines_of):
    routines_of(16)
    reference = tiny(kind, initializer_range=0.1)
    assert largest_gap(reference, LibraryNetwork(copy.deepcopy(reference).bfloat16())) < 0.1


def test_sizes_that_fill_no_panel_are_left_to_torch():
    reference = tiny("llama", intermediate_size=48)
    for value in reference.parameters():
        value.data = value.data.bfloat16().float()
    check_two_rounds(reference, ours(reference, published=torch.bfloat16), OPENINGS, 5)


def test_weights_are_halved_only_where_that_loses_nothing():
    weight = torch.randn(64, 64) * 0.02
    assert kernels.fits_in_half(weight.bfloat16().float())
    assert not any(kernels.fits_in_half(each) for each in (weight, (weight * 1e-5).bfloat16().float(), weight * 1e8))


@pytest.mark.parametrize(
    ("dtype", "eight_bit", "lanes"),
    [(torch.float32, True, 8), (torch.float32, True, None), (torch.bfloat16, False, None), (torch.bfloat16, False, 16)],
)
def test_fewer_bits_stay_near_float32(dtype, eight_bit, lanes, routines_of, monkeypatch):
    routines_of(lanes)
    if not kernels.can_pack(dtype):
        monkeypatch.setattr(kernels, "PackedLinear", lambda weight, bias: lambda rows: linear(rows, weight, bias))
    reference = tiny("qwen2", initializer_range=0.1)
    network = ours(reference, dtype, eight_bit)
    assert isinstance(network.layers[0], layer.CompiledLayer) == (lanes == 16)
    assert 1e-4 < largest_gap(reference, network) < 0.1


def test_eight_bits_are_one_model_on_every_path(routines_of):
    reference = tiny("qwen2", initializer_range=0.1)
    for value in reference.parameters():
        value.data = value.data.bfloat16().float()
    rounded = copy.deepcopy(reference)
    for name, value in rounded.named_parameters():
        if name.endswith("proj.weight"):
            value.data = torch.mul(*kernels.in_eight_bits(value.data))
    routines_of(8)
    in_c = ours(reference, eight_bit=True, published=torch.bfloat16)
    assert isinstance(in_c.layers[0], layer.CompiledLayer)
    for network in (in_c, ours(reference, eight_bit=True), LibraryNetwork(copy.deepcopy(reference), eight_bit=True)):
        assert largest_gap(rounded, network) < 1e-3 < largest_gap(reference, network)
    routines_of(None)
    assert largest_gap(rounded, ours(reference, eight_bit=True)) < 1e-3


@pytest.mark.parametrize("device", DEVICES)
def test_the_default_model_equals_plain_generate(device):
    weights = Weights.find(DEFAULT_MODEL.removeprefix("hf/"), device, "float32")
    network, tokenizer = weights.network(), weights.load("AutoTokenizer")
    network.generation_config = transformers.GenerationConfig()
    texts = ["Copy: [[1, 2, 3], [4, 5, 6]]\nCopy: [[1, 2, 3], [4, 5, 6]]\nCopy: [[1", "A grid puzzle is"]
    check_two_rounds(network, loading.load(weights)[1], [tokenizer.encode(text) for text in texts], 8)


def test_a_prefix_is_computed_once_and_kept_within_the_budget(monkeypatch):
    monkeypatch.setattr(Sequence, "draft", lambda *_: [])
    for budget, recomputed in ((2**30, 0), (1, 104)):
        batch = Batch(ours(tiny("llama")), budget)
        first = finish(batch, [Sequence(noise(0, 100), 5, ()) for _ in range(3 if budget > 1 else 1)])[0]
        assert batch.computed == 99 + 5  # the three write the same tokens, which are computed once too
        finish(batch, [Sequence([*first.tokens, 7], 1, ())])
        assert batch.computed == 99 + 5 + 2 + recomputed and bool(batch.caches) == (budget > 1)


@pytest.mark.parametrize("kind", ["llama", "gemma3_text"])
def test_a_new_family_copies_the_prefix_that_another_has_computed(kind, monkeypatch):
    monkeypatch.setattr(Sequence, "draft", lambda *_: [])
    reference, common = tiny(kind), noise(0, 80)
    batch = Batch(LibraryNetwork(copy.deepcopy(reference)), 2**30)
    batch.chunk = 48  # so that the second family arrives while the first has computed only a part of it
    prompts = [common + [3 + number] * 10 for number in range(3)]
    sequences = [Sequence(list(prompt), 4, (), family=str(number)) for number, prompt in enumerate(prompts)]
    finish(batch, sequences[:2])
    before = batch.computed
    finish(batch, sequences[2:])
    assert (before, batch.computed - before) == (2 * 93 - 48, 13)
    assert [each.tokens for each in sequences] == [plain(reference, prompt, 4) for prompt in prompts]


def test_the_caches_stay_within_the_budget_in_every_step():
    network, peaks = ours(tiny("llama")), []
    unlimited, batch = Batch(network, 2**30), Batch(network, 0)

    def turns():
        prompts = [(str(task), noise(task, 60) + noise(99 + seat, 30)) for seat in range(3) for task in range(8)]
        return [Sequence(prompt, 20, (), seed, 0.5, family=task) for seed, (task, prompt) in enumerate(prompts)]

    def forward_and_measure(feeds):
        Batch.forward(batch, feeds)
        peaks.append(sum(cache.width * cache.cell_bytes for cache in batch.caches.values()))

    batch.chunk = 128
    finish(unlimited, expected := turns())
    batch.cache_bytes, batch.forward = 500 * unlimited.cell_bytes, forward_and_measure
    finish(batch, limited := turns())
    assert batch.cache_bytes / 2 < max(peaks) <= batch.cache_bytes
    assert [each.tokens for each in limited] == [each.tokens for each in expected]


def test_a_small_cache_keeps_each_prompt_until_its_last_round(monkeypatch):
    monkeypatch.setattr(Sequence, "draft", lambda *_: [])
    network = ours(tiny("llama"))

    def computed_with(cache_bytes):
        batch, finished = Batch(network, cache_bytes), []
        batch.chunk = 128
        batch.waiting.extend(Sequence([task + 3, *noise(task, 99)], 4, (), family=str(task)) for task in range(20))
        while batch.waiting or batch.running or finished:
            earlier, finished = finished, batch.step()  # A reply's next turn arrives a step later.
            going_on = [each for each in earlier if len(each.tokens) < 200]
            batch.waiting.extend(Sequence(each.tokens + noise(0, 50), 4, (), family=each.family) for each in going_on)
        return batch.computed, batch.cell_bytes

    least, cell_bytes = computed_with(2**30)
    assert computed_with(1000 * cell_bytes)[0] == least < computed_with(100 * cell_bytes)[0]


def test_a_draft_ends_where_the_reply_would():
    tokens = [5, 6, 7, 2, 8] * 9 + [5]
    assert Sequence(tokens, 9, ()).draft(0.2)[:4] == [6, 7, 2, 8]
    assert Sequence(tokens, 9, (2,)).draft(0.2) == [6, 7]


def test_twins_share_their_steps_until_they_part_and_write_what_each_would_alone():
    network = ours(tiny("llama"))
    together, apart = Batch(network, 2**30), [Batch(network, 2**30) for _ in range(12)]
    for seed, batch in enumerate(apart):
        batch.written = finish(batch, [sampled(seed % 6, 5 + seed)])[0].written
    finish(together, sequences := [sampled(seed % 6, 5 + seed) for seed in range(12)])
    assert [each.written for each in sequences] == [batch.written for batch in apart]
    assert len({tuple(each.written[:5]) for each in sequences}) > 1
    assert together.computed < sum(len(each.written) for each in sequences) + 24


def sampled(seed, count=30, **more):
    return Sequence(noise(0, 8) * 3, count, (), seed=seed, temperature=0.3, **more)


def test_a_sample_depends_on_its_seed_alone_and_short_replies_leave_first(monkeypatch):
    together = finish(Batch(ours(tiny("llama")), 2**30), [sampled(1), sampled(2), sampled(3, count=2)])
    undrafted = Batch(ours(tiny("llama")), 2**30)
    monkeypatch.setattr(Sequence, "draft", lambda *_: [])
    [alone] = finish(undrafted, [sampled(2)])
    by_seed = {sequence.seed: sequence.tokens for sequence in together}
    assert together[0].seed == 3 and by_seed[1] != by_seed[2] == alone.tokens


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [({}, [0, 0.5, 0.3, 0.2]), ({"top_k": 2}, [0, 0.625, 0.375, 0]), ({"top_p": 0.4}, [0, 1, 0, 0])],
)
def test_the_sampler_follows_the_distribution(sampling, expected):
    sequence = Sequence([], 1, (), temperature=0.5, sampling=Sampling(**sampling))
    draws = [sequence.draw(torch.tensor([0, 0.5, 0.3, 0.2]).log() / 2) for _ in range(3000)]
    assert [draws.count(token) / 3000 for token in range(4)] == pytest.approx(expected, abs=0.03)


def test_no_sequence_is_lost_if_its_cache_cannot_be_made(monkeypatch):
    batch, copy_prefix, failures = Batch(ours(tiny("llama")), 2**30), FamilyCache.copy_prefix, [MemoryError()]

    def failing_once(cache, sequence, others):
        if sequence.family == "second" and failures:
            raise failures.pop()
        copy_prefix(cache, sequence, others)

    monkeypatch.setattr(FamilyCache, "copy_prefix", failing_once)
    assert len(finish(batch, [sampled(1, family="first"), sampled(2, family="second")])) == 2 and not failures


def test_running_out_of_memory_shrinks_the_batch():
    expected = [
        sequence.tokens for sequence in finish(Batch(ours(tiny("llama")), 2**30), [sampled(n, 5 + n) for n in range(8)])
    ]
    network, room = tiny("llama"), 2

    def allocate(*_):
        if len(batch.running) > room and batch.steps > 1:
            raise torch.OutOfMemoryError

    network.model.layers[2].register_forward_pre_hook(allocate)
    batch = Batch(LibraryNetwork(network), 2**30)
    finish(batch, sequences := [sampled(n, 5 + n) for n in range(8)])
    assert sorted(sequence.tokens for sequence in sequences) == sorted(expected) and batch.max_sequences <= 2
    room = 0
    with pytest.raises(Stop, match="out of memory"):
        finish(batch, [sampled(0)])
