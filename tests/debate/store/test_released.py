"""Stores that released versions wrote. If one of these fails, users lose figures or pay again."""

import ctypes
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import STORED_ADDRESS, STORED_PROVIDERS

import debate
from debate.store import migrations
from debate.store.migrations import format_of
from debate.store.store import Store

ARCHIVES = sorted((Path(__file__).parents[2] / "stores").glob("format_*.tar.xz"))

only_format_1 = pytest.mark.parametrize("released", ARCHIVES[:1], indirect=True, ids=["format_1"])


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name.partition(".")[0])
def released(request, lab, monkeypatch):
    """Unpacks the released version's working folder into the lab, and gives what that version printed."""
    with tarfile.open(request.param) as archive:
        archive.extractall(lab.folder, filter="data")
    for provider in STORED_PROVIDERS:
        monkeypatch.setenv(f"{provider}_BASE_URL", STORED_ADDRESS)
    monkeypatch.setenv("http_proxy", lab.server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    return json.loads((lab.folder / "released.json").read_text())


# The released test was unfair and its interval could contradict it. The scores that it compared stay.
CORRECTED = {"interval", "p_value", "p_adjusted", "conclusive", "tasks_needed", "sentence"}
# The released graph took this for a part of the rule.
STATED_CONFIDENCE = re.compile(r" Confidence: [0-9.]+")


def corrected_in(result):
    """Returns the places in a run's result that were wrong in the released versions."""
    places = ()
    if result["settings"]["protocol"] != "debate":  # it was called "Debate", and its fresh agents never adopted
        places += (".first.name", ".adopted")
    if result["sweep_size"] > 1:  # running its sweep again has told it that it is one of several
        places += (".comparisons[].confidence", ".comparisons[].detectable")
    return places


def differences(before, now, place="", corrected=()):
    """Where `now` lacks or changes something of `before`. It may hold more."""
    if place.endswith(corrected) or (before, now) == ("inconclusive", "uninformative"):
        return []
    if isinstance(before, dict) and isinstance(now, dict):
        keys = before.keys() - (CORRECTED if "sentence" in before else set())
        corrected = corrected_in(now) if "sweep_size" in now else corrected
        pairs = [(before[key], now.get(key, ...), f"{place}.{key}") for key in keys]
        return [found for pair in pairs for found in differences(*pair, corrected)]
    if place.endswith(".warnings"):  # a warning states its fact first, and the advice after it may be reworded
        # The released versions also warned of clones where the identical replies were right, or were rare.
        facts = [warning.partition(";")[0] for warning in before if "clones" not in warning]
        return [f"{place}: {fact!r} is gone" for fact in facts if not any(each.startswith(fact) for each in now)]
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return [
            found for pair in zip(before, now, strict=True) for found in differences(*pair, f"{place}[]", corrected)
        ]
    same = now == (pytest.approx(before) if isinstance(before, float) else before)
    return [] if same else [f"{place}: {before!r} became {now!r}"]


def is_unfair(line):
    """These commands now make a corrected run."""
    return "--controls" in line and "own.py" in line


def is_mixed(line):
    """If its voting were played anew, the models would take turns at the odd sample."""
    return "panel.toml --agents 3" in line


def as_list(printed):
    return printed if isinstance(printed, list) else [printed]


def query(lab, statement):
    with closing(sqlite3.connect(lab.out / "store.sqlite")) as db, db:
        return db.execute(statement).fetchall()


def test_it_opens_with_the_same_figures_and_its_ids_resolve(lab, released):
    assert differences(released["results"], lab.command("runs --json").json) == []
    first, second = (result["run"] for result in released["results"][:2])
    assert lab.command("show --json", first[:5]).json["run"] == first
    assert lab.command("compare --json", first, second).json["tasks"] == 1


@pytest.mark.parametrize("replayed", [False, True])
def test_each_command_finds_its_own_run_and_sends_nothing(lab, released, replayed):
    """Without its cases a run is played anew, so every key must come out as it did."""
    if replayed:
        kept = [id for line, ids in released["commands"].items() if is_unfair(line) or is_mixed(line) for id in ids]
        imported = "SELECT id FROM runs WHERE body LIKE '%imported%'"
        query(lab, f"DELETE FROM cases WHERE run NOT IN ({imported}) AND NOT instr('{' '.join(kept)}', run)")
    for line, ids in released["commands"].items():
        offline = ["--offline"] * is_unfair(line)
        assert [result["run"] for result in as_list(lab.command(line, *offline).json)] == ids, line
    for line, printed in released["graphs"].items():
        corrected = json.loads(STATED_CONFIDENCE.sub("", json.dumps(printed)))
        assert differences(corrected, lab.command(line).json) == []
    assert lab.command("import study --data tasks.json").status == 0
    assert not lab.server.asked
    results = lab.command("runs --json").json
    assert [result["run"] for result in results] == [result["run"] for result in released["results"]]
    for before, now in zip(released["results"], results, strict=True):
        assert now["complete"] == before["complete"] and not (before["complete"] and differences(before, now))


def test_every_turn_is_exported_as_it_was(lab, released):
    lab.command(next(iter(released["commands"])))
    for run, rows in released["exports"].items():
        lab.command("export --format jsonl --to turns.jsonl", run)
        assert differences(rows, list(map(json.loads, (lab.folder / "turns.jsonl").read_text().splitlines()))) == []


def test_its_spending_still_counts(lab, released):
    """The cap would admit the next call, were it not for what the run has spent."""
    [capped] = [line for line in released["commands"] if "--max-cost 1.1" in line]
    stopped = lab.command(capped)
    assert (stopped.status, lab.server.asked) == (1, []) and "--max-cost" in stopped.err
    resumed = lab.command(capped.replace("--max-cost 1.1", "--max-cost 5")).json
    assert resumed["complete"] and [resumed["run"]] == released["commands"][capped]
    assert resumed["calls"]["sent"] == len(lab.server.asked) > 0 < resumed["calls"]["reused"]


def test_an_unused_template_of_the_users_can_be_changed_without_losing_the_run(lab, released):
    [line] = [line for line in released["commands"] if "--prompts unused" in line]
    lab.command(line)
    (lab.folder / "unused/judge.jinja").unlink()
    assert [lab.command(line).json["run"]] == released["commands"][line]


def test_reading_and_dry_runs_leave_the_file_as_it_is(lab, released):
    before, line = (lab.out / "store.sqlite").read_bytes(), next(iter(released["commands"]))
    assert lab.command("show", released["results"][0]["run"]).status == 0
    assert not any(plan["calls"]["to_send"] for plan in lab.command(line, "--dry-run").json)
    assert (lab.out / "store.sqlite").read_bytes() == before


def test_a_migrated_store_has_the_tables_of_a_new_one(lab, released):
    def tables(folder):
        with Store(folder, create=True) as store:
            # Earlier versions left this conflict target out, which means the same.
            rows = store.db.execute("SELECT name, replace(sql, 'CONFLICT (run)', 'CONFLICT') FROM sqlite_master")
            return format_of(store.db), {name: "".join((sql or "").split()) for name, sql in rows}

    assert tables(lab.out) == tables(lab.folder / "new")


def test_a_failed_migration_leaves_the_store_as_it_was(lab, released, monkeypatch):
    def dump():
        with closing(sqlite3.connect(lab.out / "store.sqlite")) as db:
            return format_of(db), list(db.iterdump())

    def fill_the_disk(db):
        db.execute("DELETE FROM calls")
        raise sqlite3.OperationalError("database or disk is full")

    before = dump()
    monkeypatch.setitem(migrations.MIGRATIONS, migrations.FORMAT + 1, fill_the_disk)
    monkeypatch.setattr(migrations, "FORMAT", migrations.FORMAT + 1)
    assert lab.debate("--direct").refused("is unchanged", "disk is full")
    assert dump() == before and not lab.server.asked


@only_format_1
def test_a_store_is_not_migrated_under_an_older_version_that_is_running(lab, released):
    with FileLock(lab.out / "owners/older"):
        assert lab.debate("--direct").refused("still running")
    assert lab.debate("--direct").status == 0


def obey_file_modes():
    """Root ignores them unless it gives up CAP_DAC_OVERRIDE."""
    drop_from_bounding_set, dac_override = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(drop_from_bounding_set, dac_override)


@pytest.mark.slow
@pytest.mark.parametrize("state", ["as released", "migrated", "with a killed run's log"])
def test_a_store_on_a_read_only_disk_can_be_read(lab, released, state):
    disk, expected = lab.folder / "disk", len(released["results"])
    with closing(sqlite3.connect(lab.out / "store.sqlite")) as other_reader:
        if state == "with a killed run's log":
            other_reader.execute("SELECT * FROM runs").fetchall()  # while it is open, the log is not folded in
        if state != "as released":
            lab.run()
            expected += 1
        shutil.copytree(lab.out, disk, ignore=shutil.ignore_patterns("*-shm", "owners"))
    assert (disk / "store.sqlite-wal").exists() == (state == "with a killed run's log")
    for path in [*disk.iterdir(), disk]:
        path.chmod(0o555)
    files = sorted(disk.iterdir())
    command = [sys.executable, "-m", "debate", "runs", "--json", "--out", disk]
    assert len(json.loads(subprocess.check_output(command, preexec_fn=obey_file_modes))) == expected
    assert subprocess.call(["touch", disk / "probe"], preexec_fn=obey_file_modes) and sorted(disk.iterdir()) == files


@only_format_1
def test_biased_controls_say_so_and_are_kept_beside_fair_ones(lab, released):
    [line] = [line for line in released["commands"] if "--stop-early" in line]
    [biased] = released["commands"][line]
    assert "biased towards the debate" in lab.command("show", biased).words
    lab.command(line)  # it learns the size of its set, which the advice on tasks heeds
    shown = lab.command("show", biased).words
    assert "biased towards the debate" in shown and "biased towards voting" in shown and "pool last" in shown
    assert "biased towards voting" not in lab.command("show --pool all", biased).words
    fair = lab.command(line, "--matching", "blind").json
    assert (fair["pool"], fair["run"] == biased) == ("all", False) and "biased" not in fair["comparisons"][0][
        "sentence"
    ]
    assert lab.command(line).json["run"] == biased and lab.command("show", biased).words == shown


@only_format_1
def test_another_pool_asks_no_judge_again_and_does_not_stick(lab, released):
    for line in (line for line in released["commands"] if "judge" in line):
        results = as_list(lab.command(line, "--pool", "all").json)
        assert [(result["run"], result["pool"]) for result in results] == [
            (id, "all") for id in released["commands"][line]
        ]
    assert not lab.server.asked and {result["pool"] for result in lab.command("runs --json").json} == {"last"}


def test_a_stored_runs_experiment_finds_that_run_or_says_what_it_lacks(lab, released):
    lacking = []
    for result in debate.load(lab.out).results():
        try:
            again = debate.run(result.experiment, out=lab.out, offline=True)
        except debate.InputError as error:
            lacking.append(str(error))
        else:
            assert (again.run, again.scores, again.cost_usd) == (
                result.run,
                result.scores,
                pytest.approx(result.cost_usd),
            )
    authors_own = [line for line in released["commands"] if "--prompts" in line or "own.py" in line]
    assert len(lacking) <= len(authors_own) + 1 and not lab.server.asked
    assert all("templates" in error or "own.py" in error for error in lacking)


def test_every_upsert_names_its_conflict_target():
    """SQLite 3.34 cannot parse one without it."""
    files = [file for file in Path(debate.__file__).parent.rglob("*") if file.suffix in (".py", ".sql")]
    targets = [target for file in files for target in re.findall(r"ON CONFLICT(.*?)DO UPDATE", file.read_text())]
    assert targets and all(map(str.strip, targets))
