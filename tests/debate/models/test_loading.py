"""A model runs only if it has loaded whole, and then as transformers would run it."""

import json
import shutil
import sys

import httpx2
import huggingface_hub
import peft
import pytest
import torch
import transformers
from huggingface_hub import errors
from safetensors.torch import load_file, save_file
from tiny_models import largest_gap, saved, tiny

from debate.models.local import hub, loading
from debate.models.local.codec import Codec
from debate.models.local.compiled import compiler
from debate.models.local.llama import Llama
from debate.models.local.weights import Weights

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_assets")]
NORM, HEAD = "model.norm.weight", "lm_head.weight"
REVISION = "c" * 40


def changed(folder, change, name="model.safetensors"):
    save_file(change(load_file(folder / name)), folder / name, {"format": "pt"})
    return Weights.find(str(folder), "cpu", "float32")


def without(part):
    return lambda tensors: {name: tensor for name, tensor in tensors.items() if part not in name}


def by_transformers(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


@pytest.mark.parametrize("kind", ["llama", "olmo2"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (without(HEAD), f"missing.*{HEAD}"),
        (without("layers.3."), "missing.*layers.3"),
        (lambda tensors: {f"trainer.{name}": tensor for name, tensor in tensors.items()}, "missing"),
        (lambda tensors: tensors | {NORM: torch.ones(1)}, f"other sizes.*{NORM}"),
        (lambda tensors: tensors | {"model.layers.4.input_layernorm.weight": torch.ones(32)}, "no place.*layers.4"),
        (lambda tensors: tensors | {"model.layers.0.mlp.down_proj.bias": torch.ones(32)}, "no place.*bias"),
    ],
)
def test_weights_that_do_not_match_the_config_are_refused(kind, change, words, tmp_path):
    saved(tiny(kind), tmp_path)
    with pytest.raises(ValueError, match=words):
        loading.load(changed(tmp_path, change))


@pytest.mark.parametrize(
    ("is_tied", "change", "is_ours"),
    [
        (True, without(HEAD), True),
        (True, lambda tensors: tensors | {HEAD: tensors["model.embed_tokens.weight"].clone()}, True),
        (True, lambda tensors: tensors | {HEAD: torch.randn(40, 32)}, False),
        (False, lambda tensors: tensors | {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(4)}, True),
        (False, lambda tensors: tensors | {"v_head.weight": torch.ones(1, 32)}, False),
        (True, lambda tensors: {name.removeprefix("model."): tensor for name, tensor in tensors.items()}, False),
    ],
)
def test_whatever_transformers_loads_whole_gives_its_numbers(is_tied, change, is_ours, tmp_path):
    saved(tiny("llama", tie_word_embeddings=is_tied), tmp_path)
    network = loading.load(changed(tmp_path, change))[1]
    assert isinstance(network, Llama) == is_ours
    assert largest_gap(by_transformers(tmp_path), network) < 1e-3


def add_adapter(folder, **more):
    settings = peft.LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False, **more)
    peft.get_peft_model(tiny("llama"), settings).save_pretrained(folder, save_embedding_layers=False)


@pytest.mark.parametrize("more", [{}, {"use_rslora": True}, {"modules_to_save": ["lm_head"]}], ids=str)
def test_an_adapter_beside_the_weights_is_applied(more, tmp_path):
    saved(tiny("llama"), tmp_path)
    add_adapter(tmp_path, **more)
    network = loading.load(Weights.find(str(tmp_path), "cpu", "float32"))[1]
    assert largest_gap(by_transformers(tmp_path), network) < 1e-3 < largest_gap(tiny("llama"), network)


@pytest.mark.parametrize("file", ["model.safetensors", "adapter_model.safetensors"])
def test_a_model_with_an_adapter_needs_both_whole(file, tmp_path):
    saved(tiny("llama"), tmp_path)
    add_adapter(tmp_path)
    with pytest.raises(ValueError, match=r"missing.*layers\.1"):
        loading.load(changed(tmp_path, without("layers.1.mlp"), file))


@pytest.mark.parametrize("kind", ["llama", "olmo2"])
def test_an_adapter_without_its_config_is_refused(kind, tmp_path):
    saved(tiny(kind), tmp_path)
    add_adapter(tmp_path)
    (tmp_path / "adapter_config.json").unlink()
    with pytest.raises(FileNotFoundError, match=r"adapter_config\.json.*is missing"):
        loading.load(Weights.find(str(tmp_path), "cpu", "float32"))


@pytest.mark.parametrize("kind", ["GPT2Tokenizer", "LlamaTokenizer", "Qwen2Tokenizer"])
def test_a_tokenizer_without_its_vocabulary_is_refused(kind, tmp_path, lab):
    saved(tiny("llama"), folder := tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind}))
    done = lab.debate(f"--model hf/{folder} --device cpu --direct --rounds 1 --max-tokens 2")
    assert done.status == 2 and "its tokenizer loses plain text" in done.err


def test_an_adapter_is_not_passed_over_for_lack_of_peft(tmp_path, monkeypatch):
    saved(tiny("llama"), tmp_path)
    add_adapter(tmp_path)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(ValueError, match="needs peft"):
        loading.load(Weights.find(str(tmp_path), "cpu", "float32"))


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """A model in shards in the hub's cache, while the hub cannot be reached."""
    repository = tmp_path / "hub/models--org--tiny"
    folder = repository / "snapshots" / REVISION
    saved(network := tiny("llama"), folder)
    (folder / "model.safetensors").unlink()
    network.generation_config.eos_token_id = 7
    network.save_pretrained(folder, max_shard_size="50KB")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(REVISION)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    hub.fetch_config.cache_clear()
    return folder


@pytest.mark.parametrize("pattern", ["model-00002-*", "generation_config.json", "tokenizer.json"])
def test_a_file_that_could_not_be_fetched_is_named_and_nothing_is_remembered(pattern, snapshot, lab):
    [file] = snapshot.glob(pattern)
    aside = shutil.move(file, snapshot.parent)
    line = "--model hf/org/tiny --device cpu --direct --agents 1 --rounds 1 --max-tokens 2 --no-grammar-retry --json"
    done = lab.debate(line)
    assert done.status == 2 and f"{file.name} could not be fetched" in done.err
    shutil.move(aside, file)
    assert lab.debate(line).json["calls"]["reused"] == 0
    assert Codec(Weights.find("org/tiny", "cpu")).stop_tokens == [2, 7]


def test_a_file_that_the_hub_lacks_is_none(snapshot, monkeypatch):
    weights = Weights.find("org/tiny", "cpu")
    known_to_lack = snapshot.parents[1] / ".no_exist" / REVISION / "earlier.json"
    known_to_lack.parent.mkdir(parents=True)
    known_to_lack.touch()
    assert weights.file("earlier.json") is None

    def answer_404(*_, **__):
        response = httpx2.Response(404, request=httpx2.Request("GET", "http://127.0.0.1"))
        raise errors.RemoteEntryNotFoundError("none", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", answer_404)
    assert weights.file("now.json") is None


def test_an_adapter_that_the_hub_lists_must_be_fetched(snapshot, monkeypatch):
    weights, listed = Weights.find("org/tiny", "cpu"), [huggingface_hub.RepoFile(path="other", size=1, oid="0")]
    monkeypatch.setattr(huggingface_hub, "get_cached_repo_tree", lambda *_, **__: listed)
    assert weights.adapter() is None
    listed[0].path = "adapter_config.json"
    with pytest.raises(hub.NotFetched):
        weights.adapter()


def test_an_adapter_on_the_hub_is_applied_to_the_model_that_it_names(snapshot, tmp_path):
    saved(tiny("llama", initializer_range=0.3), tmp_path / "base")
    add_adapter(snapshot)
    stated = json.loads((snapshot / "adapter_config.json").read_text())
    stated["base_model_name_or_path"] = str(tmp_path / "base")
    (snapshot / "adapter_config.json").write_text(json.dumps(stated))
    network = loading.load(Weights.find("org/tiny", "cpu", "float32"))[1]
    assert largest_gap(by_transformers("org/tiny"), network) < 1e-3


def test_a_folder_that_lacks_a_shard_is_refused(snapshot):
    [shard] = snapshot.glob("model-00001-*")
    shard.unlink()
    with pytest.raises(FileNotFoundError, match=shard.name):
        loading.load(Weights.find(str(snapshot), "cpu", "float32"))


@pytest.mark.parametrize(
    ("scaling", "window"),
    [
        (None, 100),
        ({"type": "yarn", "factor": 4.0}, 400),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 80}, 320),
        ({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 25}, 100),
        ({"rope_type": "dynamic", "factor": 2.0}, 200),
    ],
)
def test_a_scaling_widens_the_window_once(scaling, window, tmp_path):
    assert Codec(saved(tiny("qwen2"), tmp_path, max_position_embeddings=100, rope_scaling=scaling)).window == window


def test_a_failed_compilation_says_why(tmp_path, program, monkeypatch, caplog):
    monkeypatch.setattr(compiler, "FOLDER", tmp_path)
    (tmp_path / "broken.c").write_text('#error "these vectors are too narrow"\n')
    monkeypatch.setenv("CC", program("cc"))
    assert compiler.load_or_warn(torch.float32) is None
    assert "these vectors are too narrow" in caplog.text and "no compiler" not in caplog.text
    monkeypatch.setenv("CC", "no-such-compiler")
    assert compiler.load_or_warn(torch.float32) is None
    assert "no compiler named no-such-compiler" in caplog.text
