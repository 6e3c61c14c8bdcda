"""Whatever a config.json says of rotary embedding and windows, the local engine computes what transformers does."""

import copy

import pytest
import torch
from tiny_models import LLAMA_3, OPENINGS, SLIDING, check_two_rounds, finish, largest_gap, noise, plain, saved, tiny

from debate.models.local import loading
from debate.models.local.batch import Batch
from debate.models.local.llama import Llama
from debate.models.local.sequence import Sequence
from debate.models.local.shape import is_plain
from debate.models.local.transformers_network import LibraryNetwork

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_assets")]
DEFAULT = {"rope_type": "default", "rope_theta": 500.0}
LINEAR = {"rope_type": "linear", "factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
DYNAMIC = {"rope_type": "dynamic", "factor": 4.0}
FACTORS = {"short_factor": [1.0, 1.5, 2.0, 2.5], "long_factor": [3.0, 5.0, 7.0, 9.0]}
LONG = {"rope_type": "longrope", "original_max_position_embeddings": 40} | FACTORS
PROPORTIONAL = {"rope_type": "proportional", "partial_rotary_factor": 0.5}
OURS = {
    "nothing": {"rope_scaling": None},
    "theta alone": {"rope_theta": 300.0},
    "two thetas": {"rope_theta": 300.0, "rope_parameters": DEFAULT},
    "no type": {"rope_parameters": {"rope_theta": 300.0}},
    "linear": {"rope_parameters": LINEAR},
    "linear, in the oldest words": {"rope_scaling": {"type": "linear", "factor": 4.0}, "rope_theta": 300.0},
    "llama3": {"rope_scaling": LLAMA_3},
    "llama3, with a length outside": {"rope_scaling": LLAMA_3, "original_max_position_embeddings": 64},
    "both": {"rope_parameters": DEFAULT, "rope_scaling": LINEAR},
    "both, one empty": {"rope_parameters": LLAMA_3, "rope_scaling": {}},
}
THE_LIBRARYS = {
    "yarn": {"rope_parameters": YARN},
    "yarn, in the oldest words": {"rope_scaling": {"type": "yarn", "factor": 4.0}},
    "two types": {"rope_scaling": YARN | {"type": "linear"}},
    "both, yarn second": {"rope_parameters": DEFAULT, "rope_scaling": YARN},
    "both, yarn first": {"rope_parameters": YARN, "rope_scaling": LINEAR},
    "both, longrope second": {"rope_parameters": DEFAULT, "rope_scaling": LONG},
    "both, dynamic second": {"rope_parameters": DEFAULT, "rope_scaling": DYNAMIC},
    "proportional": {"rope_parameters": PROPORTIONAL},
    "partial outside": {"partial_rotary_factor": 0.5},
    "partial inside": {"rope_parameters": DEFAULT | {"partial_rotary_factor": 0.5}},
}


@pytest.mark.parametrize("name", OURS | THE_LIBRARYS)
def test_every_way_to_state_the_rotary_settings(name, tmp_path):
    weights = saved(tiny("llama"), tmp_path, **(OURS | THE_LIBRARYS)[name])
    network = loading.load(weights)[1]
    assert largest_gap(weights.network(), network) < 1e-3
    assert isinstance(network, Llama) == (name in OURS)


@pytest.mark.parametrize("kind", ["mistral", "qwen2", "qwen3"])
def test_llamas_relatives_with_both_rotary_settings(kind, tmp_path):
    weights = saved(tiny(kind), tmp_path, rope_parameters=DEFAULT, rope_scaling=YARN)
    assert largest_gap(weights.network(), loading.load(weights)[1]) < 1e-3


@pytest.mark.parametrize(
    "stated",
    [
        {"rope_parameters": {"full_attention": YARN, "sliding_attention": DEFAULT}},
        {"rope_scaling": LINEAR | {"partial_rotary_factor": 0.5}},
        {"rope_scaling": DEFAULT | {"mrope_section": [1, 1, 2]}},
        {"rope_scaling": "linear"},
        {"per_layer_config": {"1": {"sliding_window": 4}}},
        {"is_causal": False},
    ],
)
def test_what_our_llama_does_not_know_is_left_to_transformers(stated):
    config = {"model_type": "llama", "hidden_act": "silu", "head_dim": 8}
    assert is_plain(config) and not is_plain(config | stated)


def test_a_mistral_with_layer_types_is_a_ministral(tmp_path):
    weights = saved(tiny("ministral"), tmp_path, model_type="mistral")
    assert largest_gap(weights.network(), loading.load(weights)[1]) < 1e-3


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("smollm3", {}),
        ("smollm3", {"no_rope_layers": [0, 1, 1, 0]}),
        ("smollm3", {"use_sliding_window": True, "sliding_window": 12}),
        ("smollm3", {"use_sliding_window": False, "sliding_window": 12}),
        ("smollm3", {"use_sliding_window": False} | SLIDING),
        ("smollm3", {"rope_parameters": YARN}),
        ("phi3", {}),
        ("phi3", {"sliding_window": 12}),
        ("phi3", {"partial_rotary_factor": 0.5}),
        ("qwen3_moe", {"norm_topk_prob": True}),
        ("qwen3_moe", {"use_sliding_window": True, "sliding_window": 12}),
        ("qwen3_moe", {"use_sliding_window": False, "sliding_window": 12}),
        ("qwen3_moe", {"rope_parameters": YARN}),
        ("ministral", {}),
        ("ministral", {"layer_types": None}),
        ("granite", {"tie_word_embeddings": True}),
        ("granite", SLIDING),  # which its layers ignore
        ("olmo2", {}),
        ("olmo2", SLIDING),
    ],
    ids=str,
)
def test_a_saved_model_is_batched_and_equals_transformers(kind, more, tmp_path):
    weights = saved(tiny(kind, **more), tmp_path)
    network = loading.load(weights)[1]
    assert Batch(network, 0).packs(Sequence(noise(0, 90), 20, ()))
    assert largest_gap(weights.network(), network) < 1e-4


@pytest.mark.parametrize("kind", ["smollm3", "phi3", "qwen3_moe", "ministral", "granite", "olmo2"])
def test_bfloat16_stays_near_float32(kind):
    reference = tiny(kind, initializer_range=0.05)
    assert largest_gap(reference, LibraryNetwork(copy.deepcopy(reference).bfloat16())) < 0.1


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("phi3", {"rope_parameters": LONG, "original_max_position_embeddings": 40}),
        ("phi3", {"rope_scaling": {"type": "su"} | FACTORS, "original_max_position_embeddings": 40}),
        ("llama", {"rope_parameters": LONG}),
        ("granite", {"rope_parameters": DYNAMIC, "max_position_embeddings": 40}),
        (
            "gemma3_text",
            {"rope_parameters": {"full_attention": DEFAULT | LONG, "sliding_attention": DEFAULT}},
        ),
    ],
    ids=["phi3", "phi3 in the oldest words", "llama", "dynamic", "by layer"],
)
def test_rope_that_changes_with_length_is_batched_only_below_that_length(kind, more):
    """The turns share a prefix. They end below the length, at it, just past it and far past it, or begin past it."""
    reference = tiny(kind, **more)
    batch = Batch(LibraryNetwork(copy.deepcopy(reference)), 2**30)
    sequences = [Sequence(noise(0, length), 10, ()) for length in (10, 60, 30, 20, 32, 38, 29)]
    assert [batch.packs(each) for each in sequences] == [True, False, True, True, False, False, True]
    finish(batch, sequences)
    for each in sequences:
        assert each.tokens == plain(copy.deepcopy(reference), each.tokens[: each.prompt_length], 10)


def test_a_model_that_also_looks_ahead_is_not_batched():
    reference = tiny("olmo2", is_causal=False)
    with torch.no_grad():
        assert check_two_rounds(reference, LibraryNetwork(copy.deepcopy(reference)), OPENINGS[:1], 2).steps == 0
