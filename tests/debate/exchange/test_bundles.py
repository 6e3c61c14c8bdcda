"""Bundles: what they hold, what they withhold, and that a reader gets the author's numbers from them."""

import json
import re
import shutil
import sqlite3
import struct
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from helpers import MIRROR, MODEL, STORED_ADDRESS, numbered, right

import debate

EXAMPLES = Path(__file__).parents[3] / "examples"
FIGURES = ("scores", "by_round", "comparisons", "cost_usd", "turns", "arms")
MAKES_ANOTHER_RUN = "--pool|--matching|--prompts|:counted|:fresh|:misled|refine --"
OWN_FILE = """
import os
from wording import advice

DIARY = "unrelated work"
API_KEY = "hunter2-hunter2"
TRACKER = "https://tracker.example/project"
ROUNDS = 2


def unused():
    return DIARY


def report():
    return API_KEY, TRACKER, "held-in-the-environment", "sk-abcdefghijklmnopqrstuvwxyz"


async def twice(panel):
    report()
    for _ in range(ROUNDS):
        turn = await panel.turn(panel.agents[0], say=advice())
    return turn


def as_given(candidates):
    return candidates
"""


def content(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return archive.read("store.sqlite")


def figures(result):
    return result.model_dump(include={"run", *FIGURES})


@pytest.fixture
def sweep(lab, monkeypatch):
    """Three runs in all.bundle, whose reader has neither the store nor the server's address."""
    lab.write_tasks(3)
    script = numbered()
    shapes = [{"rounds": 3}, {"controls": True, "price": (1, 2)}, {"verdict": "review", "reviews": 3, "agents": 3}]
    results = [lab.run(script, **shape) for shape in shapes]
    assert "3 runs" in lab.command("export --format bundle --to all.bundle").out
    shutil.move(lab.out, "authors")
    monkeypatch.delenv("COMPATIBLE_BASE_URL")
    lab.server.asked.clear()
    return results


def test_a_bundle_holds_many_runs_compressed_and_without_addresses(lab, sweep):
    address = lab.server.url.split("/")[2].encode()
    assert address in Path("authors/store.sqlite").read_bytes()
    assert address not in content("all.bundle") and str(lab.folder).encode() not in content("all.bundle")
    assert Path("all.bundle").stat().st_size < len(content("all.bundle")) / 4
    assert list(map(figures, debate.load("all.bundle"))) == list(map(figures, sweep))
    lab.command("export --format bundle --to two.bundle --out all.bundle", sweep[2].run, sweep[0].run, sweep[0].run)
    assert [each.run for each in debate.load("two.bundle")] == [sweep[2].run, sweep[0].run]
    assert lab.command("export --format csv --to x.csv --out all.bundle").refused("one RUN")
    assert lab.command("export --format bundle --to all.bundle --out all.bundle").refused("file of its own")


@pytest.mark.parametrize("place", ["all.bundle", "merged"])
def test_offline_finds_runs_and_calls_without_the_address(lab, sweep, place):
    lab.command("merge all.bundle --out merged")
    for stored in debate.load(place):
        assert figures(debate.run(stored.experiment, out=place, offline=True)) == figures(stored)
    assert lab.debate(f"--direct --rounds 3 --offline --json --out {place}").json["run"] == sweep[0].run
    for never_run in ("--rounds 1", "--verdict review --reviews 2 --agents 3"):
        result = lab.debate(f"--direct {never_run} --offline --json --out {place}").json
        assert result["complete"] and result["run"] not in [each.run for each in sweep]
    assert "missing" in lab.debate(f"--direct --rounds 4 --offline --out {place}").err
    assert not lab.server.asked


def test_a_bundle_merges_with_its_origin_and_its_calls_are_not_paid_again(lab, sweep, monkeypatch):
    assert "0 runs and 0 replies were new" in lab.command("merge all.bundle --out authors").err
    assert len(lab.command("import all.bundle --json").json) == 3
    monkeypatch.setenv("COMPATIBLE_BASE_URL", lab.server.url)
    assert lab.run(rounds=3).run == sweep[0].run and not lab.server.asked


def test_a_failed_calls_message_is_withheld(lab):
    result = lab.run(right)
    with closing(sqlite3.connect(lab.out / "store.sqlite")) as db, db:
        db.execute("UPDATE cases SET body = json_set(body, '$.fault', 'no answer from gpu7.lab.example')")
    lab.command("export --format bundle --to b.bundle", result.run)
    assert b"gpu7" not in content("b.bundle")


def test_the_source_has_what_the_protocol_uses_and_no_secret(lab, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "held-in-the-environment")
    Path("own.py").write_text(OWN_FILE)
    Path("wording.py").write_text("def advice():\n    return 'Look again.'\n\n\nSPARE = 'unrelated too'\n")
    result = lab.run(right, protocol="own.py:twice")
    assert "--source" in lab.command("export --format bundle --to b.bundle").err
    shown = lab.command(f"show {result.run} --source --out b.bundle").out
    assert all(part in shown for part in ("async def twice", "ROUNDS = 2", "# wording.py", "'Look again.'"))
    assert 'API_KEY = "<withheld>"' in shown and "import os" not in shown
    for private in ("unrelated", "hunter2", "tracker.example", "held-in-the", "sk-abc", "as_given", str(lab.folder)):
        assert private.encode() not in content("b.bundle")
    again = lab.debate("--direct --protocol own.py:twice --offline --json --out b.bundle")
    assert again.json["run"] == result.run


def test_a_shipped_protocol_and_an_own_verdict_have_their_source_too(lab):
    result = lab.run(right, verdict=f"{EXAMPLES / 'likely_shape.py'}:likely_shape")
    shown = lab.command("show --source", result.run).out
    assert "async def debate(" in shown and "def likely_shape(" in shown


def test_past_the_limit_a_bundle_is_neither_written_nor_unpacked(lab, monkeypatch):
    lab.run(right)
    lab.command("export --format bundle --to b.bundle")
    packed = bytearray(Path("b.bundle").read_bytes())
    struct.pack_into("<I", packed, packed.rindex(b"PK\x01\x02") + 24, 3 * 2**30)  # the size that it states
    Path("large.bundle").write_bytes(packed)
    monkeypatch.setattr("debate.store.database.MAX_BUNDLE_BYTES", 2**30)
    assert lab.command("runs --out large.bundle").refused("3.0 GiB", "at most 1 GiB")
    monkeypatch.setattr("debate.store.database.MAX_BUNDLE_BYTES", 100)
    monkeypatch.delattr("debate.exchange.bundle.Merge")  # nothing may be copied first
    assert lab.command("export --format bundle --to c.bundle").refused("export fewer")


def test_a_damaged_or_foreign_archive_is_refused(lab):
    lab.run(right)
    lab.command("export --format bundle --to b.bundle")
    packed = Path("b.bundle").read_bytes()
    Path("cut.bundle").write_bytes(packed[:-200])
    Path("changed.bundle").write_bytes(packed[:500] + b"\xff" * 20 + packed[520:])
    with zipfile.ZipFile("other.bundle", "w") as archive:
        archive.writestr("notes.txt", MODEL)
    for name in ("cut", "changed", "other"):
        assert lab.command(f"import {name}.bundle").refused(f"{name}.bundle is damaged, or is no bundle")


def test_a_bundle_is_played_again_from_its_replies_and_holds_one_run_and_no_key(lab, monkeypatch):
    monkeypatch.setenv("COMPATIBLE_API_KEY", "secret-key")
    lab.write_tasks(3)
    lab.run(lambda asked: "private words", seed=9)
    result = lab.run(lambda asked: MIRROR, direct=False, controls=True, vision=True, price=(1, 2))
    lab.command("export --format bundle --to b.bundle", result.run)
    shutil.rmtree(lab.out)
    lab.server.asked.clear()
    before = Path("b.bundle").read_bytes()
    assert b"secret-key" not in content("b.bundle") and b"private words" not in content("b.bundle")

    [stored] = debate.load("b.bundle")
    again = debate.run(stored.experiment, out="b.bundle", offline=True)
    assert again.model_dump(include=set(FIGURES)) == result.model_dump(include=set(FIGURES))
    assert lab.plots("report --out b.bundle").status == 0 and Path("report.html").exists()
    assert Path("b.bundle").read_bytes() == before and not lab.server.asked
    assert lab.debate("--direct --out b.bundle").refused("bundle")
    assert [each["run"] for each in lab.command("import b.bundle --json").json] == [result.run]


def test_opening_a_bundle_runs_none_of_its_authors_code(lab):
    Path("own.py").write_text(f"open('ran', 'w').close()\n{(EXAMPLES / 'review.py').read_text()}")
    result = lab.run(right, protocol="own.py:review", agents=3)
    lab.command("export --format bundle --to b.bundle", result.run)
    Path("ran").unlink()
    assert "async def review" in lab.command(f"show {result.run} --source --out b.bundle").out
    Path("b.bundle").write_bytes(content("b.bundle"))  # as the released version wrote it
    with closing(sqlite3.connect("b.bundle")) as db, db:
        [(body,)] = db.execute("SELECT body FROM runs")
        db.execute(
            "UPDATE runs SET body = ?", [json.dumps(json.loads(body) | {"access": {"protocol": "own.py:review"}})]
        )
    assert debate.load("b.bundle")[result.run].scores == result.scores
    assert lab.command("merge b.bundle --out merged").status == lab.plots("report --out b.bundle").status == 0
    for place in ("b.bundle", "merged"):
        with pytest.raises(debate.InputError, match="author's own protocol"):
            debate.run(debate.load(place)[result.run].experiment, out=place, offline=True)
    assert not Path("ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("archive", sorted((EXAMPLES.parent / "tests/stores").glob("*.tar.xz")), ids=lambda x: x.name)
def test_the_commands_of_a_released_store_find_their_runs_in_its_bundle(lab, archive):
    with tarfile.open(archive) as files:
        files.extractall(lab.folder, filter="data")
    released = json.loads(Path("released.json").read_text())
    lab.command("export --format bundle --to old.bundle")
    assert STORED_ADDRESS.encode() not in content("old.bundle")
    assert lab.command("merge old.bundle --out copy").status == 0  # as --offline would for each command
    complete = {result["run"] for result in released["results"] if result["complete"]}
    for line, ids in released["commands"].items():
        if complete.issuperset(ids) and not re.search(MAKES_ANOTHER_RUN, line):
            printed = lab.command(line, "--offline", "--out", "copy").json
            assert [each["run"] for each in (printed if isinstance(printed, list) else [printed])] == ids, line
    assert not lab.server.asked
