"""Brings an older store to the current format. A released migration never changes; a new format adds one.

Migrations read and write plain JSON. They never use the classes of records.py, because those keep changing.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from arc.task import digest
from debate.store.to_format_4 import to_format_4


def keep_pictures_by_puzzle(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE pictures (puzzle TEXT PRIMARY KEY, blob TEXT NOT NULL) WITHOUT ROWID")
    for run_id, body in db.execute("SELECT id, body FROM runs").fetchall():
        run = json.loads(body)
        if not run["settings"]["vision"]:
            continue
        for task_id, body in db.execute("SELECT task, body FROM cases WHERE run = ?", (run_id,)).fetchall():
            case = json.loads(body)
            [task] = db.execute("SELECT body FROM tasks WHERE hash = ?", (run["tasks"][task_id],)).fetchone()
            train, tests, _ = json.loads(task)
            shown = [(case["tests"], turn) for turn in case["arms"]["debate"]["rounds"][0]]
            for arm in case["arms"].values():
                shown += [([case["tests"][ruling["test"]]], ruling) for ruling in arm.get("rulings", [])]
            for indices, asked in shown:
                for call in asked.get("calls", [])[:1]:
                    db.execute(
                        "INSERT OR IGNORE INTO pictures "
                        "SELECT ?, json_extract(request, '$.messages[0].images[0]') FROM calls WHERE key = ?",
                        (digest(train, [tests[index] for index in indices]), call["key"]),
                    )


def list_turns(db: sqlite3.Connection) -> None:
    """Converts each debate from a table to a list of turns.

    In the table, each turn named the seats that it had read in the round before.
    """
    for (row,) in db.execute("SELECT rowid FROM cases").fetchall():
        case = json.loads(db.execute("SELECT body FROM cases WHERE rowid = ?", (row,)).fetchone()[0])
        for arm in case["arms"].values():
            arm["turns"] = []
            for round, turns in enumerate(arm.pop("rounds"), 1):
                for turn in turns:
                    reads = [[round - 1, seat] for seat in turn.pop("peers", [])]
                    arm["turns"].append(turn | {"round": round, "reads": reads})
            if "planted" in arm:
                arm["planted"] = [
                    {"round": 1, "seat": -1, "model": "planted", "read_by": "rules", "answer": arm["planted"]}
                ]
        db.execute("UPDATE cases SET body = ? WHERE rowid = ?", (json.dumps(case, separators=(",", ":")), row))


def name_the_rules(db: sqlite3.Connection) -> None:
    """Records format 1's rules in each run: rank only the last round, and match voting to each task's own debate."""
    db.execute("UPDATE runs SET body = json_set(body, '$.first_format', 1, '$.first_pool', 'last', '$.pool', 'last')")
    db.execute(
        "UPDATE runs SET body = json_set(body, '$.settings.matching', 'per-task') "
        "WHERE json_extract(body, '$.settings.controls')"
    )


def add_the_ledger(db: sqlite3.Connection) -> None:
    """Adds the ledger and the batch tables.

    The statements are laid out as in schema.sql, as SQLite keeps their text.
    """
    db.execute("""CREATE TABLE ledger (
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, key TEXT NOT NULL, model TEXT NOT NULL,
    state TEXT NOT NULL, bound TEXT NOT NULL, usage TEXT, usd REAL NOT NULL
)""")
    db.execute("CREATE INDEX ledger_by_run ON ledger (run)")
    spending = "SELECT run, usd, json_extract(body, '$.created') FROM spending LEFT JOIN runs ON run = id"
    for run, usd, created in db.execute(spending).fetchall():
        row = (int(digest(run, created)[:15], 16), run, usd)  # The id is the same in every copy of this store.
        db.execute("INSERT INTO ledger VALUES (?, ?, '', '', 'earlier', '{}', NULL, ?)", row)
    db.execute("""CREATE TRIGGER booked AFTER INSERT ON ledger WHEN new.usd BEGIN
    INSERT INTO spending VALUES (new.run, new.usd) ON CONFLICT (run) DO UPDATE SET usd = usd + new.usd;
END""")
    db.execute("""CREATE TRIGGER rebooked AFTER UPDATE OF usd ON ledger WHEN new.usd != old.usd BEGIN
    INSERT INTO spending VALUES (new.run, new.usd - old.usd)
    ON CONFLICT (run) DO UPDATE SET usd = usd + new.usd - old.usd;
END""")
    db.execute("""CREATE TABLE batches (
    name TEXT PRIMARY KEY, endpoint TEXT NOT NULL, remote TEXT,
    created REAL NOT NULL, owner TEXT NOT NULL, size INTEGER NOT NULL, guessed INTEGER NOT NULL
)""")
    db.execute("""CREATE TABLE batch_lines (
    key TEXT PRIMARY KEY, batch TEXT, model TEXT NOT NULL, request TEXT NOT NULL, entry INTEGER NOT NULL
)""")
    db.execute("CREATE INDEX lines_by_batch ON batch_lines (batch)")


def add_summaries(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE summaries (run TEXT PRIMARY KEY, stamp TEXT NOT NULL, body TEXT NOT NULL)")
    for name, event, row in (("added", "INSERT", "new"), ("changed", "UPDATE", "new"), ("removed", "DELETE", "old")):
        forget = f"DELETE FROM summaries WHERE run = {row}.run"
        db.execute(f"CREATE TRIGGER case_{name} AFTER {event} ON cases BEGIN {forget}; END")


def to_format_2(db: sqlite3.Connection) -> None:
    keep_pictures_by_puzzle(db)
    list_turns(db)
    name_the_rules(db)
    add_the_ledger(db)
    add_summaries(db)


def agreement_of(settings: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the rule by which a shipped protocol of format 2 stopped early, which followed from its settings."""
    quorum = settings.get("quorum", 1)
    has_grids = settings["direct"] or any(own.get("direct") for own in settings["models"].values())
    if settings.get("protocol") == "escalate":
        programs, share = max(quorum, min(2, settings["agents"])), 0.75
    elif settings.get("protocol", "debate") == "debate" and settings["stop_early"]:
        programs, share = quorum, 1
    else:
        return None
    return {"programs": programs, "share": share if has_grids and quorum == 1 else None}


def opening_steps(settings: dict[str, Any]) -> list[int]:
    """Returns how many agents had answered after each opening step of the escalation protocol."""
    steps = [min(settings["agents"], max(2, settings.get("quorum", 1), len(settings["model"])))]
    while steps[-1] < settings["agents"]:
        steps.append(min(settings["agents"], 2 * steps[-1]))
    return steps


def describe_the_course(name: str, arm: dict[str, Any], settings: dict[str, Any]) -> None:
    """Writes into an arm what format 2 inferred from the protocol's name: its waves, rounds and stopping rule."""
    escalates = settings.get("protocol") == "escalate" and name != "planted"
    earlier_steps = opening_steps(settings)[:-1] if escalates else []
    for turn in arm["turns"]:
        if name.startswith("voting"):
            turn["wave"] = 1 + sum(turn["seat"] >= size for size in {*earlier_steps, *arm.get("waves", [])})
        else:
            turn["wave"] = turn["round"] + sum(turn["round"] > 1 or turn["seat"] >= size for size in earlier_steps)
    if name == "planted":
        return
    is_shipped = settings.get("protocol", "debate") in ("debate", "escalate")
    arm["agreement"] = agreement_of(settings)
    if name == "solo" or (name == "debate" and is_shipped):
        arm["planned_rounds"] = settings["rounds"]
        is_short = len(arm["turns"]) < settings["agents"] * settings["rounds"]
        if arm["agreement"] and is_short and all(turn.get("ending") != "failed" for turn in arm["turns"]):
            arm["ended"] = "the agents agreed"


def join_rulings_and_rankings(arm: dict[str, Any]) -> None:
    """Converts an arm's rulings and rankings to one list of rulings, each with its grids in order.

    In format 2, a judge's ruling had a first and a second grid, and a user's verdict had rankings that named turns.
    """
    rulings = arm.setdefault("rulings", [])
    for ruling in rulings:
        ruling["order"] = [grid for grid in (ruling.pop("choice", None), ruling.pop("second", None)) if grid]
    answers = {(turn["round"], turn["seat"]): turn.get("answer") for turn in arm["turns"]}
    for ranking in arm.pop("rankings", []):
        rulings.append(ranking | {"order": [answers[tuple(id)]["grids"][ranking["test"]] for id in ranking["order"]]})


def is_uneven(samples: Counter[str], settings: dict[str, Any]) -> bool:
    """Says whether a model exceeded its share of the samples by at least two, and by at least a fiftieth of all."""
    seats = [settings["model"][seat % len(settings["model"])] for seat in range(settings["agents"])]
    beyond = max(count - samples.total() * seats.count(model) / len(seats) for model, count in samples.items())
    return bool(beyond >= max(2, samples.total() / 50) and settings["matching"] == "blind")


def to_format_3(db: sqlite3.Connection) -> None:
    """Migrates a store from format 2. A damaged row stays as it is, and is reported when it is read."""
    db.execute(
        "UPDATE runs SET body = json_set(body, '$.settings.control', json_array('voting', 'alone')) "
        "WHERE json_valid(body) AND json_extract(body, '$.settings.controls')"
    )
    runs = db.execute("SELECT id, json_extract(body, '$.settings') FROM runs WHERE json_valid(body)")
    settings = {id: json.loads(given or "{}") for id, given in runs}
    samples: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row, run in db.execute("SELECT rowid, run FROM cases").fetchall():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            case = json.loads(db.execute("SELECT body FROM cases WHERE rowid = ?", (row,)).fetchone()[0])
            for name, arm in case["arms"].items():
                describe_the_course(name, arm, settings[run])
                join_rulings_and_rankings(arm)
                if name == "voting":
                    samples[run].update(turn["model"] for turn in arm["turns"])
            db.execute("UPDATE cases SET body = ? WHERE rowid = ?", (json.dumps(case, separators=(",", ":")), row))
    for run in (run for run in samples if samples[run] and is_uneven(samples[run], settings[run])):
        db.execute("UPDATE runs SET body = json_set(body, '$.voting_is_uneven', json('true')) WHERE id = ?", (run,))


MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {2: to_format_2, 3: to_format_3, 4: to_format_4}
FORMAT = max(MIGRATIONS)


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def create(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA journal_mode = WAL")
    schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT}; COMMIT;")


def name_conflict_targets(db: sqlite3.Connection) -> None:
    """Mends the text of two triggers of earlier versions. SQLite 3.34 cannot parse it, and so refuses every query."""
    if sqlite3.sqlite_version_info >= (3, 35):
        return
    db.execute("PRAGMA writable_schema = ON")
    db.execute("UPDATE sqlite_master SET sql = replace(sql, 'ON CONFLICT DO', 'ON CONFLICT (run) DO')")
    [version] = db.execute("PRAGMA schema_version").fetchone()
    db.execute(f"PRAGMA schema_version = {version + 1}")  # This makes SQLite read the text again.
    db.execute("PRAGMA writable_schema = OFF")


def migrate(db: sqlite3.Connection) -> None:
    """Runs the missing migrations in one transaction, so that a failure or a kill leaves the store as it was."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        name_conflict_targets(db)
        for number in range(format_of(db) + 1, FORMAT + 1):
            MIGRATIONS[number](db)
            db.execute(f"PRAGMA user_version = {number}")
