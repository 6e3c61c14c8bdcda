"""What is kept for the next start, and the tokenizing that it allows without transformers."""

import os
import subprocess
import sys

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from debate.models.chat import Message, Request
from debate.models.local import assets
from debate.models.local.codec import Codec
from debate.models.local.provenance import TrainedOn
from debate.models.local.weights import Weights
from debate.settings.models import DEFAULT_MODEL

pytestmark = pytest.mark.slow
NAME = DEFAULT_MODEL.removeprefix("hf/")
TEXTS = st.lists(st.text() | st.sampled_from(["<|im_", "{{ x }}", " 10  200\n", "\r\n"])).map("".join)
ROLES = ["user", "assistant", "user"]


def by_transformers(codec, texts):
    messages = [{"role": role, "content": text} for role, text in zip(ROLES, texts, strict=True)]
    return codec.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]


def by_codec(codec, texts):
    messages = [Message(role=role, text=text) for role, text in zip(ROLES, texts, strict=True)]
    return codec.encode(Request(messages=messages, max_tokens=1), 0).tokens


@pytest.fixture(scope="module")
def default_codec():
    return Codec(Weights.find(NAME, "cpu", "float32"))


@given(st.lists(TEXTS, min_size=3, max_size=3))
def test_our_tokens_are_those_of_transformers(default_codec, texts):
    assert default_codec.lexicon.template
    assert by_codec(default_codec, texts) == by_transformers(default_codec, texts)


@pytest.mark.parametrize(
    "body",
    [
        "{{ message | tojson }}",
        "{% generation %}{{ message.content }}{% endgeneration %}",
        "{% set seen = namespace(text=message.content) %}{{ seen.text }}",
        "{% if 'rare' in message.content %}{{ message | tojson }}{% else %}{{ eos_token }}{% endif %}",
    ],
)
def test_a_template_that_needs_transformers_gets_it(body, tmp_path):
    template = "{% for message in messages %}" + body + "{% endfor %}"
    transformers.AutoTokenizer.from_pretrained(NAME, chat_template=template).save_pretrained(tmp_path)
    transformers.AutoConfig.from_pretrained(NAME).save_pretrained(tmp_path)
    codec, texts = Codec(Weights.find(str(tmp_path), "cpu", "float32")), ["a rare <é>", "b", "c"]
    assert by_codec(codec, texts) == by_transformers(codec, texts)


def test_a_damaged_or_unwritable_asset_is_made_again(tmp_path, monkeypatch):
    made = []

    def remember(revision="one"):
        assert assets.remembered(TrainedOn, revision, lambda: made.append(revision) or TrainedOn()) == TrainedOn()
        return len(made)

    monkeypatch.setattr(assets.constants, "HF_ASSETS_CACHE", str(tmp_path))
    assert (remember(), remember()) == (1, 1)
    [kept] = tmp_path.glob("*/*")
    kept.write_bytes(b'{"\xff')
    assert (remember(), remember(), remember("two")) == (2, 2, 3)
    monkeypatch.setattr(assets.constants, "HF_ASSETS_CACHE", str(kept))
    assert (remember(), remember()) == (4, 5)


def test_a_second_start_does_without_transformers(default_codec):
    from debate.models.local import loading

    loading.load(default_codec.weights)
    program = f"""
import sys, debate.models.chat as chat
from debate.models.local import loading, weights
codec, _ = loading.load(weights.Weights.find({NAME!r}, "cpu", "float32"))
codec.encode(chat.Request(messages=[chat.Message(role="user", text="Hi")], grammar="[12]"), 0)
print("transformers" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


def test_an_asset_that_is_damaged_but_still_parses_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(assets.constants, "HF_ASSETS_CACHE", str(tmp_path))
    facts = TrainedOn(tasks=[{"task": "a1", "puzzle": "b"}])
    assets.remembered(TrainedOn, "one", lambda: facts)
    [kept] = tmp_path.glob("*/*")
    whole = kept.read_bytes()
    kept.write_bytes(whole.replace(b"a1", b"a2"))
    assert assets.remembered(TrainedOn, "one", lambda: facts) == facts
    assert [file.read_bytes() for file in tmp_path.glob("*/*")] == [whole]


def test_a_full_disk_leaves_no_part_of_an_asset(tmp_path, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError("No space left on device")

    monkeypatch.setattr(assets.constants, "HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr(assets.Path, "write_bytes", write_half)
    assert assets.remembered(TrainedOn, "one", TrainedOn) == TrainedOn()
    assert not list(tmp_path.glob("*/*"))


def test_a_damaged_library_is_compiled_again_and_a_whole_one_is_not(tmp_path, program):
    """In a process of its own, which loading such a library would kill."""
    script = f"""
from pathlib import Path
from debate.models.local.compiled import compiler

compiler.FOLDER = Path({str(tmp_path)!r})
(compiler.FOLDER / "answer.c").write_text("int table[9000] = {{[8999] = 42}}; int answer() {{ return table[8999]; }}")
command = [{str(program("cc"))!r}, "-fPIC"]
compiler.load(command)
for damage in (
    lambda whole: whole[: len(whole) // 4],
    lambda whole: b"",
    lambda whole: whole[:4096].ljust(len(whole), bytes(1)),
    lambda whole: whole.replace(bytes([42, 0, 0, 0]), bytes([43, 0, 0, 0])),
):
    [kept] = compiler.FOLDER.glob("arc-debate/*")
    kept.write_bytes(damage(kept.read_bytes()))
    print(compiler.load(command).answer())
[kept] = compiler.FOLDER.glob("arc-debate/*")
print(compiler.load(command)._name == str(kept))
"""
    environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout.split()) == (0, ["42"] * 4 + ["True"]), done.stderr
