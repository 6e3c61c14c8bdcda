"""No secret is printed or stored, whether a server repeats it or the user pastes it in the wrong place."""

import base64
import html
import json
from urllib.parse import quote as percent_encode

import pytest
from hypothesis import given as for_any
from hypothesis import strategies as st
from scripted_server import Raw
from single_call import stream

from debate.models.quoting import MASK, SHOWN_LENGTH, quote

SECRET = "Zq7/w9+Lr4&uV2xK8mT5yB3nH6c"
PAGE = "<!DOCTYPE html><style>{}</style><script>var a;</script><h1>Bad&nbsp;Gateway</h1><p>We got <b>{}</b>.</p>"
LONG_PAGE = PAGE.format("p { color: red }" * 500, html.escape(SECRET))


def everything_kept(lab, done):
    stored = b"".join(path.read_bytes() for path in lab.out.rglob("*") if path.is_file())
    return done.out + done.err + stored.decode(errors="replace")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("MINE", SECRET),
        ("GEMINI_API_KEY", f" {SECRET}\n"),
        ("VLLM_CUSTOM_HEADERS", f"X-Team: a\nX-Token: {SECRET}"),
        ("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {SECRET}"),
        ("https_proxy", f"http://me:{percent_encode(SECRET, safe='')}@127.0.0.1:1"),
    ],
)
@pytest.mark.parametrize(
    "echo",
    [
        SECRET,
        SECRET[:15],
        SECRET.lower(),
        f"{SECRET[:13]}\n{SECRET[13:]}",
        html.escape(SECRET),
        percent_encode(SECRET, safe=""),
        json.dumps(SECRET)[1:-1].replace("/", r"\/"),
        base64.b64encode(SECRET.encode()).decode(),
    ],
)
def test_each_secret_is_masked_however_it_is_written(monkeypatch, variable, value, echo):
    monkeypatch.setenv(variable, value)
    assert quote(f"We got ({echo}).", "MINE").replace(f"{MASK} {MASK}", MASK) == f"We got ({MASK})."


def test_a_page_is_quoted_as_its_text_and_other_text_as_it_is(monkeypatch):
    monkeypatch.setenv("MINE", SECRET)
    assert quote(LONG_PAGE, "MINE") == f"Bad Gateway We got {MASK} ."
    assert quote("x" * (SHOWN_LENGTH - 5) + SECRET, "MINE").endswith("x" + MASK[:5])
    monkeypatch.setenv("MINE", "EMPTY")
    assert quote("EMPTY <answer>:\n1 < 2 \x1b[2J", "MINE") == r"EMPTY <answer>: 1 < 2 \x1b[2J"


@for_any(st.lists(st.sampled_from([*"<>![]-&#;/? a\n\0\ud800", "<p>", "<script>", "<!--", "CDATA", "&#x1b;"])))
def test_any_page_gives_one_printable_line(pieces):
    assert quote("<html>" + "".join(pieces)).isprintable()


@pytest.mark.parametrize(
    "answer",
    [
        *(Raw(status, LONG_PAGE, {"content-type": "text/html"}) for status in (400, 401, 404, 502)),
        Raw(500, {"error": {"message": f"The upstream server said: {LONG_PAGE}"}}),
        Raw(400, {"headers": {SECRET: 1}}),
        Raw(400, {"error": {"message": "Odd.", "param": f"stream.{SECRET}"}}),
        Raw(400, {"error": {"message": f"Blocked for {SECRET}", "code": "content_filter"}}),
        Raw(200, {"choices": SECRET}),
        stream({"error": {"message": f"No {SECRET}"}}),
    ],
)
def test_a_header_that_a_server_repeats_is_neither_printed_nor_stored(lab, monkeypatch, answer):
    monkeypatch.setenv("COMPATIBLE_CUSTOM_HEADERS", f"X-Token: {SECRET}")
    lab.server.script = lambda asked: answer
    kept = everything_kept(lab, lab.debate("--direct --rounds 1 --retries 1"))
    assert lab.server.asked and SECRET[:8] not in kept and "<h1>" not in kept and "color: red" not in kept


def test_the_reason_for_refusing_a_batch_is_masked(vendor, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    vendor.server.on_creation = lambda batch: setattr(batch, "fault", f"<p>No {SECRET}</p>")
    assert vendor.debate("--direct --batch --model openai").err.endswith(f"was refused (No {MASK} : refused).\n")


def run_with_key_env(lab, key_env, flags="", model="openai/m"):
    (lab.folder / "c.toml").write_text(f'model = "m"\n[models.m]\nmodel = "{model}"\nkey_env = "{key_env}"')
    return lab.debate(f"--direct --config c.toml {flags}")


@pytest.mark.parametrize(("flags", "model"), [("", "openai/m"), ("--offline", "openai/m"), ("--dry-run", "human")])
@pytest.mark.parametrize(
    "key",
    ["sk-made-up-0001", "gsk_madeUp7Hq2Lx9Vb4Nc8", "hf_MadeUpLettersOnlyAndMoreOfThem", "0A1B2C3D4E5F6A7B", "hunter22"],
)
def test_a_key_in_place_of_its_variable_is_refused_and_not_repeated(lab, key, flags, model):
    done = run_with_key_env(lab, key, flags, model)
    assert done.refused("models.m.key_env") and key not in everything_kept(lab, done)


@pytest.mark.parametrize("name", ["LAB_KEY", "GPT4O_API_KEY_2", "MINE", "lab_key"])
def test_a_variable_need_not_be_set_for_a_dry_run(lab, name):
    assert run_with_key_env(lab, name, "--dry-run").status == 0


def test_a_variable_that_is_set_may_have_any_name(lab, monkeypatch):
    monkeypatch.setenv("x9f2k7q", "its-key")
    assert run_with_key_env(lab, "x9f2k7q").status == 0
    assert lab.server.asked[0].headers["Authorization"] == "Bearer its-key"
