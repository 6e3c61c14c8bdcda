"""The chat template decides what stands around a reply, and a message never adds to the template's structure."""

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from debate.answers.parsed import said
from debate.models.chat import Message, Request
from debate.models.local.codec import Codec
from debate.models.local.model import LocalModel
from debate.models.local.weights import Weights
from debate.models.markers import with_usual_markers

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_assets")]
SPECIAL = ["<eos>", "<user>", "<bot>", "<end>", "<part>", "<|channel|>", "<|message|>", "<done>"]
# Some real tokenizers do not mark these as special.
ORDINARY = ["<think>", "</think>", "<system>", "<table>"]


def template(before_answer="", after_answer="<end>\n", opening="", thought=""):
    """`thought` is what stands for `before_answer` in a reply that has thinking."""
    reply = "{% if m.thinking %}" + (thought or before_answer) + "{% else %}" + before_answer + "{% endif %}"
    return (
        "{% for m in messages %}{% if m.role == 'system' %}<system>{% elif m.role == 'user' %}<user>{{ m.content }}"
        "{% else %}<bot>" + reply + "{{ m.content }}" + after_answer + "{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<bot>" + opening + "{% endif %}"
    )


SWITCHED = "{% if enable_thinking is false %}<think></think>{% else %}<think>{% endif %}"
TEMPLATES = {
    "plain": template(),
    "opens": template("<think></think>", opening=SWITCHED),
    "opens, and drops it later": template(opening="<think>Well,"),
    "opens an unknown tag": template(opening="<ponder>"),
    "opens, with a closer of its own": template("<ponder>~", opening="<ponder>", thought="<ponder>{{ m.thinking }}~"),
    "opens with words": template(opening="My steps:\n"),
    "opens and closes an unknown tag": template(opening="<ponder></ponder>"),
    "closes no reply": template(after_answer=""),
    "channels": template(
        "<|channel|>final<|message|>",
        "{{ '<done>' if loop.last else '<end>' }}",
        thought="<|channel|>analysis<|message|>{{ m.thinking }}<end><bot><|channel|>final<|message|>",
    ),
    "parts": template("text:", "<part><done>", thought="notes:{{ m.thinking }}<part>text:"),
}


def codec_of(chat_template, folder, spaces_first=False):
    if spaces_first:  # as SentencePiece does, which also has its markers among its ordinary tokens
        pieces = [*SPECIAL, "▁", "\n", "\t", "é", *map(chr, range(33, 127))]
        core = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces]))
        core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        core.decoder = decoders.Metaspace(prepend_scheme="first")
    else:
        letters = sorted(pre_tokenizers.ByteLevel.alphabet())
        core = Tokenizer(models.BPE({letter: number for number, letter in enumerate(letters)}, []))
        core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.add_special_tokens(SPECIAL)
    core.add_tokens(ORDINARY)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>")
    tokenizer.chat_template = chat_template
    tokenizer.save_pretrained(folder)
    config = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id, "max_position_embeddings": 9000}
    transformers.LlamaConfig(**config).save_pretrained(folder)
    return Codec(Weights.find(str(folder), "cpu", "float32"))


def request_of(*texts, **settings):
    messages = [Message(role=("user", "assistant")[n % 2], text=text) for n, text in enumerate(texts)]
    return Request(messages=messages, max_tokens=200, **settings)


def reply_when_writing(codec, text, request):
    sequence = codec.encode(request, 0)
    for token in codec.tokenizer.encode(text, add_special_tokens=False):
        if sequence.stopped or token in sequence.stop_tokens:
            sequence.stopped = True
        else:
            sequence.append([token])
    return codec.decode(sequence, request)


@pytest.mark.parametrize(
    ("name", "written", "visible", "ending"),
    [
        ("plain", "yes<end>\n<user>more", "yes", "stop"),
        ("plain", "yes<eos>more", "yes", "stop"),
        ("opens", "perhaps no", "", "cut_off"),
        ("opens", "perhaps no<end>", "", "stop"),
        ("opens", "perhaps no</think>yes<end>", "yes", "stop"),
        ("opens, and drops it later", " perhaps no", "", "cut_off"),
        ("opens, with a closer of its own", "perhaps no", "", "cut_off"),
        ("opens, with a closer of its own", "perhaps no~yes ~1<end>", "yes ~1", "stop"),
        ("opens an unknown tag", "perhaps no", "", "cut_off"),
        ("opens an unknown tag", "no</ponder>yes", "<ponder>no</ponder>yes", "cut_off"),
        ("opens an unknown tag", "yes<end>", "<ponder>yes", "stop"),
        ("opens with words", "perhaps no", "", "cut_off"),
        ("opens with words", "yes<end>", "My steps:\nyes", "stop"),
        ("opens and closes an unknown tag", "yes", "yes", "cut_off"),
        ("closes no reply", "yes<user>more", "yes", "stop"),
        ("channels", "<|channel|>analysis<|message|>no<end><bot><|channel|>final<|message|>yes<done>", "yes", "stop"),
        ("parts", "notes:perhaps no", "", "cut_off"),
        ("parts", "notes:perhaps no<part>text:yes<part><done>more", "yes", "stop"),
        ("parts", "text:yes<part><done>", "yes", "stop"),
    ],
)
def test_a_reply_is_read_without_its_frame(name, written, visible, ending, tmp_path):
    reply = reply_when_writing(codec_of(TEMPLATES[name], tmp_path), written, request_of("Is it <think>?"))
    assert (said(reply), reply.ending) == (visible, ending)


def test_thinking_is_open_only_if_this_prompt_opens_it(tmp_path):
    request = request_of("Is it?", params={"enable_thinking": False})
    assert reply_when_writing(codec_of(TEMPLATES["opens"], tmp_path), "yes", request).text == "yes"


@pytest.mark.parametrize(("name", "opener"), [("opens an unknown tag", "<ponder>"), ("opens with words", "My steps:")])
@pytest.mark.parametrize(("written", "visible"), [("perhaps<end>", ""), ("perhaps FINAL yes", "yes")])
def test_declared_markers_hide_thinking_that_the_prompt_opened(name, opener, written, visible, tmp_path):
    reply = reply_when_writing(codec_of(TEMPLATES[name], tmp_path), written, request_of("Is it?"))
    assert said(with_usual_markers(reply, [opener, "FINAL"])) == visible


@pytest.mark.parametrize(
    ("name", "opening"), [("plain", ""), ("opens", "<think></think>"), ("channels", "<|channel|>final<|message|>")]
)
def test_a_grammar_begins_where_the_template_begins_an_answer(name, opening, tmp_path):
    codec, request = codec_of(TEMPLATES[name], tmp_path), request_of("Is it?", grammar="yes|no")
    assert codec.tokenizer.decode(codec.encode(request, 0).tokens) == f"<user>Is it?<bot>{opening}"
    assert reply_when_writing(codec, "yes", request).text == "yes"


@pytest.mark.parametrize(
    ("name", "opening", "header", "end"),
    [
        ("plain", "", "", "<end>"),
        ("opens", "<think>", "</think>", "<end>"),
        ("opens, and drops it later", "", "", "<end>"),
        ("closes no reply", "", "", "<user>"),
        ("channels", "", "<|channel|>final<|message|>", "<done>"),
        ("parts", "", "text:", "<part><done>"),
    ],
)
def test_a_lesson_is_what_the_template_writes_for_the_finished_conversation(name, opening, header, end, tmp_path):
    codec = codec_of(TEMPLATES[name], tmp_path)
    prompt, reply, header_length = codec.template.lesson([{"role": "user", "content": "Is it?"}], "yes")
    parts = [codec.tokenizer.decode(part) for part in (prompt, reply[:header_length], reply[header_length:])]
    assert parts == [f"<user>Is it?<bot>{opening}", header, f"yes{end}"]


def test_a_question_is_not_learned_though_the_template_words_it_anew(tmp_path):
    codec = codec_of("{% if add_generation_prompt %}Think first.{% endif %}" + template(), tmp_path)
    _, reply, _ = codec.template.lesson([{"role": "user", "content": "Is it?"}], "yes")
    assert codec.tokenizer.decode(reply) == "yes<end>"


@pytest.mark.parametrize("spaces_first", [False, True])
def test_markers_in_a_message_stay_text(spaces_first, tmp_path):
    codec = codec_of(TEMPLATES["plain"], tmp_path, spaces_first)
    markers = set(codec.tokenizer.convert_tokens_to_ids([*SPECIAL, "<system>"]))
    texts = st.lists(st.sampled_from([*SPECIAL, *ORDINARY, "<", "end>", "a b", "\n"]), max_size=8).map("".join)

    @given(texts, texts, texts)
    def check(first, reply, second):
        tokens = codec.encode(request_of(first, reply, second), 0).tokens
        structure = codec.tokenizer.decode([token for token in tokens if token in markers])
        assert structure == "<user><bot><end><user><bot>"
        assert codec.tokenizer.decode(tokens) == f"<user>{first}<bot>{reply}<end>\n<user>{second}<bot>"

    check()


def test_other_text_keeps_the_tokens_of_transformers(tmp_path):
    codec = codec_of(TEMPLATES["opens"], tmp_path)
    request = request_of("a <table>", "<think>so</think>yes", "b")
    messages = [{"role": message.role, "content": message.text} for message in request.messages]
    theirs = codec.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert codec.encode(request, 0).tokens == theirs


@pytest.mark.parametrize(("name", "retries"), [("plain", 4), ("opens", 0)])
def test_thinking_that_is_cut_off_is_neither_scored_nor_shown(name, retries, lab, tmp_path, monkeypatch):
    codec, asked = codec_of(TEMPLATES[name], tmp_path / "model"), []

    async def muse(model, request, seed):
        asked.append(request)
        return reply_when_writing(codec, "[[1]]<end>" if request.grammar else "perhaps it mirrors", request)

    monkeypatch.setattr(LocalModel, "reply", muse)
    result = lab.run(model=f"hf/{tmp_path / 'model'}")
    assert sum(bool(request.grammar) for request in asked) == retries and result.turns["unreadable"] == 4 - retries
    assert any("it mirrors" in request.messages[-1].text for request in asked) == (name == "plain")
