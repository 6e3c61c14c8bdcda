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
from helpers import MIRROR, make_task, numbered, right

import debate
from arc.task import digest
from debate.store import public
from debate.store.addresses import without_its_folder

WORD = "plum-otter-4817"


async def hinted(panel, *, hints: str = "", service: str = ""):
    turns = [await panel.turn(agent) for agent in panel.agents]
    return await panel.turn(panel.helper("chair"), turns)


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
    models = [f"compatible/{folder}/a/final", f"compatible/{folder}/b/final"]
    shared = {"model": models, "shots": 1, "control": "voting", "protocol": hinted, "param": {"user": str(folder)}}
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
    assert len(set(shown.settings["model"])) == 2 and list(shown.arms.values()) == list(result.arms.values())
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
