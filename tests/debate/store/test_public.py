"""What leaves the machine in a bundle, a report, a table or an export."""

import base64
import gzip
import json
import re
import sqlite3
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import MIRROR, MODEL, make_task, numbered, right

import debate
from arc.task import digest
from debate.store import public
from debate.store.addresses import without_its_folder

WORD = "plum-otter-4817"


async def hinted(panel, *, hints: str = "", service: str = ""):
    turns = [await panel.turn(agent) for agent in panel.agents]
    return await panel.turn(panel.helper("chair"), turns)


class Mine:
    def __init__(self, identity):
        self.identity = identity

    async def reply(self, request, seed):
        return debate.Reply(text=f"[[{seed % 10}]]")


def everything_in(path):
    """The bytes of a file or a folder, with whatever is packed in them."""
    if path.is_dir():
        return b"".join(map(everything_in, path.iterdir()))
    if zipfile.is_zipfile(path):
        return zipfile.ZipFile(path).read("store.sqlite")
    content = path.read_bytes()
    for part in re.findall(rb"[A-Za-z0-9+/=]{100,}", content):
        for unpack in (gzip.decompress, zlib.decompress, lambda packed: zlib.decompress(packed, -15)):
            with suppress(OSError, ValueError, EOFError, zlib.error):
                content += unpack(base64.b64decode(part))
    return content


@pytest.mark.parametrize(
    "command",
    [
        "export --format bundle --to sent",
        *(f"export RUN --format {form} --to sent" for form in ("arcprize", "jsonl", "csv", "study")),
        "table --format csv --to sent",
        "graph RUN --format graphml --to sent",
        "report --to sent",
    ],
)
def test_no_address_folder_or_secret_word_leaves(lab, command):
    folder = lab.folder / "private-folder"
    folder.mkdir()
    (folder / "shots.json").write_text(json.dumps({"other": make_task(99)}))
    models = [f"compatible/{folder}/a/final", f"compatible/{folder}/b/final", Mine(f"mine@{folder}/mine.py")]
    shared = {"model": models, "shots": 1, "control": "voting", "protocol": hinted, "param": {"user": WORD}}
    shared |= {"parameters": {"hints": str(folder / "hints.txt"), "service": lab.server.url}, "name": "both"}
    lab.server.script = numbered()
    sources = (f"fresh/1:{WORD}", str(folder))
    first, _ = debate.sweep(
        [debate.Experiment(data=sources[0], n_data=2, direct=True, prompt_source=each, **shared) for each in sources]
    )
    assert (lab.plots if "report" in command else lab.command)(command.replace("RUN", first.run)).status == 0
    sent = everything_in(Path("sent"))
    assert b"fresh" in sent
    for private in (WORD, str(lab.folder), lab.server.url.split("/")[2]):
        assert private.encode() not in sent


def test_models_whose_folders_have_one_name_stay_apart(lab):
    result = lab.run(numbered(), model=["compatible//a/final", "compatible//b/final"], controls=True)
    lab.command("export --format bundle --to b.bundle")
    [shown] = debate.load("b.bundle")
    assert len(set(shown.settings["model"])) == 2 and shown.arms["debate"] == result.arms["debate"]
    assert [rule.tokens for rule in shown.voting_rules] == [rule.tokens for rule in result.voting_rules]
    assert {model for rule in shown.voting_rules for model in rule.models} == set(shown.settings["model"])
    assert debate.run(shown.experiment, out="b.bundle", offline=True).run == result.run


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("hf//home/me/tuned/", "hf/tuned"),
        ("hf/~/tuned", "hf/tuned"),
        ("hf/../tuned", "hf/tuned"),
        ("/srv/models/small.gguf", "small.gguf"),
        (r"vllm/C:\models\small", "vllm/small"),
        *((name, name) for name in ("hf/HuggingFaceTB/SmolLM2-135M-Instruct", "openrouter/a/b:free", "big", "")),
    ],
)
def test_a_models_name_loses_only_its_folder(name, shown):
    assert without_its_folder(name) == shown


def test_a_setting_that_is_not_listed_stays_private_and_says_so(lab, monkeypatch):
    listed = [name for name in public.MAY_LEAVE["settings"] if name != "reasoning_effort"]
    monkeypatch.setitem(public.MAY_LEAVE, "settings", listed)
    lab.run(right, reasoning_effort="low")
    [shown] = debate.load().public()
    assert shown.settings["reasoning_effort"] is None and "reasoning_effort is withheld" in shown.caveats[0]


def test_no_quick_hash_in_a_bundle_confirms_a_guessed_address(lab, monkeypatch):
    result = lab.run(numbered())
    lab.command("export --format bundle --to b.bundle")
    sent = everything_in(Path("b.bundle")).decode(errors="replace")
    keys = [key for (key,) in sqlite3.connect(lab.out / "store.sqlite").execute("SELECT key FROM calls")]
    assert len(keys) == 4 and not any(hash in sent for hash in [*keys, digest(lab.server.url)[:8]])
    monkeypatch.setenv("COMPATIBLE_BASE_URL", lab.server.url.replace("127.0.0.1", "localhost"))
    assert lab.run(options={"out": "elsewhere"}).run == result.run


def test_a_bundles_calls_serve_only_the_same_server(lab, monkeypatch):
    first = lab.run(numbered())
    lab.command("export --format bundle --to b.bundle")
    lab.command("import b.bundle --out reader")
    assert lab.run(options={"out": "reader"}, rounds=3).calls["sent"] == 2
    assert "1 run and 2 replies were new" in lab.command("merge reader").err
    monkeypatch.setenv("COMPATIBLE_BASE_URL", lab.server.url.replace("127.0.0.1", "localhost"))
    other = lab.run(options={"out": "reader"})
    assert other.calls["sent"] == 4 and other.run != first.run


def test_runs_on_two_servers_stay_apart_in_a_merge(lab, monkeypatch):
    ours = lab.run(right)
    monkeypatch.setenv("COMPATIBLE_BASE_URL", lab.server.url.replace("127.0.0.1", "localhost"))
    assert lab.run(options={"out": "other"}).run == ours.run
    for _ in range(2):
        lab.command("merge other")
        assert len(debate.load()) == 2


def test_only_whole_private_texts_are_replaced(lab):
    shared = {"model": "compatible/gpt-4.1", "direct": False, "protocol": hinted, "prompt_source": ".", "rounds": 1}
    texts = ["/think first / then answer", "/a/b", "/c/b"]
    for text in texts:
        lab.run(
            lambda _: MIRROR.replace("grid]", "grid.copy()]"), parameters={"hints": text, "service": text}, **shared
        )
    runs = debate.load().public()
    prose, *paths = (result.settings["parameters"]["hints"] for result in runs)
    assert prose == texts[0] and len(set(paths)) == 2 and all(path.startswith("<withheld>") for path in paths)
    [turn, *_] = next(runs.transcripts(runs.results()[0].run)).debate.turns
    assert turn.model == "compatible/gpt-4.1" and "grid.copy()" in turn.answer.program


def test_a_parameters_text_leaves_only_under_a_listed_name(lab):
    listed = {"top_p": 0.9, "store": False, "stop": ["END"], "extra": {"reasoning_effort": "low", "depth": 2}}
    lab.run(right, param=listed | {"user": "majority", "metadata": {"hosts": ["lab-7", 8000]}})
    [own], [shown] = debate.load(), debate.load().public()
    user, host = (f"<withheld> {digest(text)[:4]}" for text in ("majority", "lab-7"))
    param = listed | {"user": user, "metadata": {"hosts": [host, 8000]}}
    assert shown.settings == own.settings | {"param": param}


def test_a_named_models_parameters_and_a_sweeps_names_are_withheld(lab):
    lab.server.script = numbered()
    shared = {"direct": True, "rounds": 1, "n_data": 1, "name": "all"}
    named = [{"small": {"model": MODEL, "param": {"user": WORD + end}}} for end in "ab"]
    debate.sweep([debate.Experiment(model="small", models=each, **shared) for each in named])
    debate.sweep([debate.Experiment(model=MODEL, param={"user": WORD + end}, **shared) for end in "cd"])
    lab.command("export --format bundle --to b.bundle")
    assert len(debate.load("b.bundle")) == 4 and WORD.encode() not in everything_in(Path("b.bundle"))


@pytest.mark.parametrize(
    "settings",
    [
        {"param": {"user": WORD}},
        {"param": {"user": WORD}, "model": Mine("constant-1")},
        *({"model": Mine(form.format(WORD))} for form in ("mine@/{}/m.py", r"C:\{}\m", "at http://{}:80")),
    ],
)
def test_what_is_withheld_is_neither_paid_for_again_nor_needed_to_replay(lab, settings):
    first = lab.run(numbered(), **settings)
    lab.command("export --format bundle --to b.bundle")
    assert WORD.encode() not in everything_in(Path("b.bundle"))
    [shown] = debate.load("b.bundle")
    replayed = debate.run(shown.experiment.model_copy(update={"rounds": 1}), out="b.bundle", offline=True)
    assert replayed.complete
    lab.command("import b.bundle --out reader")
    again = lab.run(options={"out": "reader"}, **settings)
    assert (again.calls["sent"], again.score) == (0, first.score)
    lab.command("import b.bundle")
    assert len(debate.load()) == 1


def test_the_author_continues_an_imported_run_whose_parameter_was_withheld(lab):
    first = lab.run(numbered(), param={"user": WORD})
    lab.command("export --format bundle --to b.bundle")
    lab.command("import b.bundle --out reader")
    other = lab.run(options={"out": "reader"}, param={"user": "another"})
    again = lab.run(options={"out": "reader"}, param={"user": WORD})
    assert (again.run, again.calls["sent"], other.calls["sent"]) == (first.run, 0, 4)
    assert len(debate.load("reader")) == 2
