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
from collections import Counter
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


def only_format(number):
    return pytest.mark.parametrize("released", [ARCHIVES[number - 1]], indirect=True, ids=[f"format_{number}"])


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
CORRECTED = {"interval", "p_value", "p_adjusted", "conclusive", "tasks_needed", "sentence", "claim"}
RETITLED = {"each agent alone": "the arm without reading", "reading a placebo": "the arm reading a placebo"}
GONE = {"matching", "first_format", "first_pool", "template_hashes", "sweep_size"}
# The released graph took this for a part of the rule.
STATED_CONFIDENCE = re.compile(r" Confidence: [0-9.]+")


def corrected_in(result, before):
    """Returns the places in a run's result that were wrong in the released versions."""
    places = (".templates_hash", ".has_own_templates", ".first.name")  # any protocol was called "Debate"
    if result["settings"]["protocol"] != "debate":  # its fresh agents never adopted
        places += (".adopted",)
    if result["settings"]["protocol"] != "debate":  # one that returned a single grid had no second attempt
        places += (".verdict.pass@2", ".verdict.pass@2[]")
    if result["turns"]["by_helpers"]:  # the figures by round left out the helpers' answers
        places += (".by_round", ".expected_by_round", ".debate_curve", ".control_curves", ".dynamics", ".calibration")
        places += (".final.scores.agents", ".final.intervals.agents")
    if before["metric"] != before.get("provenance", {}).get("compared"):  # it now has one metric
        places += ("[].metric", ".compared") if result["comparisons"] else (".compared", ".over_seeds")
    if "biased" in (result["sentence"] or ""):  # the advice is reworded, and the groups go by the method's own opening
        places += (".caveats", ".sentence", ".breakdown")
    if before.get("sweep_size", 1) > 1:  # it was corrected for the other runs of its sweep
        places += (".comparisons[].confidence", ".comparisons[].detectable", ".corrected_for", ".claim", ".caveats")
        places += (".tasks_for_no_difference", ".tasks_needed_range")
    return places


def differences(before, now, place="", corrected=()):
    """Where `now` lacks or changes something of `before`. It may hold more."""
    if place.endswith(corrected) or (before, now) == ("inconclusive", "uninformative"):
        return []
    if isinstance(before, dict) and isinstance(now, dict):
        keys = before.keys() - GONE - (CORRECTED if "sentence" in before else set())
        corrected = corrected_in(now, before) if "tasks_hash" in now and "final" in now else corrected
        pairs = [(before[key], now.get(key, ...), f"{place}.{key}") for key in keys]
        return [found for pair in pairs for found in differences(*pair, corrected)]
    if place.endswith(".warnings"):  # a warning states its fact first, and the advice after it may be reworded
        # The released versions also warned of clones where the identical replies were right, or were rare.
        facts = [re.split(";| at the token cap", warning)[0] for warning in before if "clones" not in warning]
        return [f"{place}: {fact!r} is gone" for fact in facts if not any(each.startswith(fact) for each in now)]
    if place.endswith(".caveats"):  # one of them named a cause, and two controls have new titles
        kept = [caveat for caveat in before if "any gain may come from more text" not in caveat]
        for old, new in RETITLED.items():
            kept = [caveat.replace(old, new) for caveat in kept]
        return [f"{place}: {caveat!r} is gone" for caveat in kept if caveat not in now]
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return [
            found for pair in zip(before, now, strict=True) for found in differences(*pair, f"{place}[]", corrected)
        ]
    same = now == (pytest.approx(before) if isinstance(before, float) else before)
    return [] if same else [f"{place}: {before!r} became {now!r}"]


def makes_a_new_run(line, result):
    """Says whether a released run was played in a way that no command asks for now."""
    is_early = result.get("provenance", {}).get("first_format", 1) < 3
    has_old_voting = result["settings"]["controls"] and "voting" in (result["settings"].get("control") or ["voting"])
    returned_in_vain = ("own.py:" in line and "fresh" in line) or "misled" in line
    return has_old_voting or "--prompts" in line or (is_early and returned_in_vain)


def still_valid(commands):
    """The commands without a flag that has gone, or a protocol that returns a number."""
    return {line: ids for line, ids in commands.items() if not re.search("--pool|--matching|:counted", line)}


def command_with(released, words):
    return next((line, ids[0]) for line, ids in released["commands"].items() if words in line)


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


@only_format(3)
def test_a_run_with_two_metrics_keeps_its_score_and_its_test(lab, released):
    _, run = command_with(released, "own.py:review --controls")
    before = lab.command("show --json", run).json
    query(lab, f"UPDATE runs SET body = json_set(body, '$.metric', 'progress') WHERE id = '{run}'")
    now = lab.command("show --json", run).json
    assert (now["comparisons"], now["headline"]) == (before["comparisons"], before["headline"])
    assert now["interval"] == before["by_round"][-1]["intervals"]["agents"]["progress"] != before["interval"]


def test_a_command_without_controls_sends_nothing_and_has_the_same_figures(lab, released):
    by_id = {result["run"]: result for result in released["results"]}
    for line, ids in still_valid(released["commands"]).items():
        if "--control" in line or not by_id[ids[0]]["complete"]:
            continue
        results = as_list(lab.command(line).json)
        assert not lab.server.asked, line
        for id, result in zip(ids[:1] if "--protocol refine" in line else ids, results, strict=True):
            before = by_id[id]
            assert (result["run"] != id) == bool(makes_a_new_run(line, before)), line
            same = ["tokens", "cost_usd", "score", *(["scores", "by_round"] if result["run"] == id else [])]
            kept = {name: before[name] for name in same}
            assert (
                differences(kept, {name: result[name] for name in same}, corrected=corrected_in(result, before)) == []
            ), line
    for line, printed in released["graphs"].items():
        corrected = json.loads(STATED_CONFIDENCE.sub("", json.dumps(printed)))
        assert differences(corrected, lab.command(line).json) == []
    imported = [id for id, result in by_id.items() if result["settings"]["model"][0].startswith("study/")]
    assert [result["run"] for result in lab.command("import study --data tasks.json --json").json] == imported
    assert not lab.server.asked


def test_a_command_with_controls_pays_for_no_stored_call_and_leaves_an_unfair_run_as_it_is(lab, released):
    by_id = {result["run"]: result for result in released["results"]}
    [(stored,)] = query(lab, "SELECT count(*) FROM calls")
    for line, ids in still_valid(released["commands"]).items():
        if "--control" in line:
            sent, results = len(lab.server.asked), as_list(lab.command(line).json)
            is_new = bool(makes_a_new_run(line, by_id[ids[0]]))
            assert ([result["run"] for result in results] != ids) == is_new, line
            assert is_new or len(lab.server.asked) == sent, line
    assert query(lab, "SELECT count(*) FROM calls") == [(stored + len(lab.server.asked),)]
    now = {result["run"]: result for result in lab.command("runs --json").json}
    assert [
        differences(old["scores"], now[id]["scores"], "", corrected_in(now[id], old)) for id, old in by_id.items()
    ] == [[]] * len(by_id)


def test_every_call_of_a_method_keeps_its_key(lab, released):
    """Without its cases a run is played anew, so every key must come out as it did."""
    query(lab, "DELETE FROM cases")
    for line in still_valid(released["commands"]):
        if "--control" not in line and "--max-cost" not in line:
            assert lab.command(line).status == 0 and not lab.server.asked, line


def test_reading_a_store_changes_nothing_that_a_migration_in_place_keeps(lab, released):
    before = lab.command("runs --json").json
    Store(lab.out, create=True).db.close()
    assert lab.command("runs --json").json == before and query(lab, "PRAGMA user_version") == [(migrations.FORMAT,)]


def test_every_turn_is_exported_as_it_was(lab, released):
    lab.command(next(iter(released["commands"])))
    for run, rows in released["exports"].items():
        lab.command("export --format jsonl --to turns.jsonl", run)
        assert (
            differences(
                rows,
                list(map(json.loads, (lab.folder / "turns.jsonl").read_text().splitlines())),
                corrected=(".agent",),
            )
            == []
        )


def test_its_spending_still_counts(lab, released):
    """The cap would admit the next call, were it not for what the run has spent."""
    [capped] = [line for line in released["commands"] if "--max-cost 1.1" in line]
    stopped = lab.command(capped)
    assert (stopped.status, lab.server.asked) == (1, []) and "--max-cost" in stopped.err
    resumed = lab.command(capped.replace("--max-cost 1.1", "--max-cost 5")).json
    assert resumed["complete"] and [resumed["run"]] == released["commands"][capped]
    assert resumed["calls"]["sent"] == len(lab.server.asked) > 0 < resumed["calls"]["reused"]


def test_reading_and_dry_runs_leave_the_file_as_it_is(lab, released):
    before, line = (lab.out / "store.sqlite").read_bytes(), next(iter(released["commands"]))
    assert lab.command("show", released["results"][0]["run"]).status == 0
    assert not any(plan["calls"]["to_send"] for plan in lab.command(line, "--dry-run").json)
    assert (lab.out / "store.sqlite").read_bytes() == before


def test_a_migrated_store_has_the_tables_of_a_new_one(lab, released):
    def tables(folder):
        with Store(folder, create=True) as store:
            rows = store.db.execute("SELECT name, sql FROM sqlite_master")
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


@only_format(1)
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


@pytest.mark.parametrize(
    ("released", "words", "fault"),
    [
        (ARCHIVES[0], "--stop-early", "biased towards the debate"),
        (ARCHIVES[0], "--stop-early", "biased towards voting"),
        (ARCHIVES[1], "own.py:review --controls", "ran the shipped debate"),
        (ARCHIVES[1], "own.py:latest --controls", "own verdict"),
        (ARCHIVES[2], "--pool last", "biased towards voting"),
    ],
    indirect=["released"],
    ids=lambda value: getattr(value, "name", value),
)
def test_unfair_controls_say_so_and_a_fair_run_takes_their_name(lab, released, words, fault):
    line, unfair = command_with(released, words)
    lab.command("rename", unfair, "main")
    shown = lab.command("show", unfair)
    assert (shown.words + shown.err).count(fault) == 1 and "(biased controls)" in lab.command("runs").words
    fair = lab.command(line.replace("--pool last", ""), "--name", "main").json
    assert (fair["name"], fair["pool"]) == ("main", "all") and fair["run"] != unfair
    assert "biased" not in fair["sentence"] and fault in lab.command("show", unfair).words


@only_format(2)
def test_what_a_superseded_run_spent_counts_against_the_cap(lab, released):
    line, old = command_with(released, "anthropic/")
    done = lab.command(line, "--max-cost", 5)
    assert done.json["run"] != old and f"spent by run {old} counts against --max-cost" in done.err


@only_format(3)
def test_a_protocol_that_returns_no_turn_is_refused_and_its_run_still_shows(lab, released):
    line, run = command_with(released, ":counted")
    assert (
        lab.command(line).refused("it returned a value of the type int")
        and lab.command("show --json", run).json["complete"]
    )


@only_format(3)
def test_a_released_bundle_opens_plays_offline_and_merges_with_its_store(lab, released):
    bundled = lab.command("runs --json --out controls.bundle").json
    by_id = {result["run"]: result for result in released["results"]}
    for result in bundled:
        assert all(not differences(by_id[result["run"]][name], result[name]) for name in ("score", "arms", "tokens"))
    line, run = command_with(released, "own.py:review --controls --control placebo")
    assert len(bundled) == 5 and lab.command(line, "--offline", "--out", "controls.bundle").json["run"] == run
    assert "0 runs and 0 replies were new" in lab.command("merge controls.bundle").err
    lab.command("import controls.bundle --out other")
    assert lab.command(line, "--out", "other").json["complete"]
    assert all(asked.round == 1 for asked in lab.server.asked)  # only the samples that the voting rules lack


@only_format(2)
def test_a_run_whose_reasoning_effort_was_not_sent_says_so(lab, released):
    _, stored = command_with(released, "--name reviewed")
    fields = "'$.settings.reasoning_effort', 'high', '$.settings.param', json('{\"reasoning\": {}}')"
    assert not any("may not have sent" in each for each in lab.command("show --json", stored).json["caveats"])
    query(lab, f"UPDATE runs SET body = json_set(body, {fields}) WHERE id = '{stored}'")
    assert any("may not have sent" in each for each in lab.command("show --json", stored).json["caveats"])


@pytest.mark.parametrize(
    ("counts", "agents", "uneven"),
    [((30, 20), 2, True), ((3, 2), 2, False), ((25, 25), 2, False), ((40, 20), 3, False), ((30, 30), 3, True)],
)
def test_a_mixed_panels_voting_was_unfair_where_one_model_gave_more_than_its_share(counts, agents, uneven):
    settings = {"model": ["a", "b"], "agents": agents, "matching": "blind"}
    assert migrations.is_uneven(Counter(dict(zip("ab", counts, strict=True))), settings) == uneven


@pytest.mark.slow
@only_format(1)
def test_a_migration_that_is_killed_leaves_the_old_store_whole(lab, released):
    kill = "import os, pathlib; from debate.store import migrations, store; step = migrations.MIGRATIONS[4]\n"
    kill += "migrations.MIGRATIONS[4] = lambda db: (step(db), db.execute('PRAGMA cache_size = 1'), os._exit(9))\n"
    kill += "store.Store(pathlib.Path('runs'), create=True)"
    before = query(lab, "SELECT * FROM runs"), query(lab, "SELECT * FROM cases")
    assert subprocess.call([sys.executable, "-c", kill]) == 9 and query(lab, "PRAGMA user_version") == [(1,)]
    assert (query(lab, "SELECT * FROM runs"), query(lab, "SELECT * FROM cases")) == before


def test_a_stored_runs_experiment_finds_that_run_or_says_what_it_lacks(lab, released):
    lacking = []
    for result in debate.load(lab.out).results():
        try:
            again = debate.run(result.experiment, out=lab.out, offline=True)
        except debate.InputError as error:
            lacking.append(str(error))
        else:
            is_found = not {"pool", "templates"} & set(result.spec.retired)
            assert not is_found or (again.run, again.scores) == (result.run, result.scores)
            assert not is_found or again.cost_usd == pytest.approx(result.cost_usd)
    authors_own = [line for line in released["commands"] if "--prompts" in line or ".py:" in line]
    assert len(lacking) <= len(authors_own) + 1 and not lab.server.asked
    assert all("templates" in error or ".py" in error for error in lacking)


def test_every_upsert_names_its_conflict_target():
    """SQLite 3.34 cannot parse one without it."""
    files = [file for file in Path(debate.__file__).parent.rglob("*") if file.suffix in (".py", ".sql")]
    targets = [target for file in files for target in re.findall(r"ON CONFLICT(.*?)DO UPDATE", file.read_text())]
    assert targets and all(map(str.strip, targets))
