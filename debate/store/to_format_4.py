"""Migrates a store from format 3. Each run gets its spec, and what is known of its faults becomes stored notes."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Json = dict[str, Any]
# Format 1 did not record whether a run had templates of its own. This was the hash of the shipped ones.
SHIPPED_TEMPLATES_IN_FORMAT_1 = "509b8a75185bc594502da9ffb12142d9"
SIZES_OF_SETS = {
    "the ten single-test ARC-AGI-1 training tasks that show the fewest cells": 400,
    "arc1/training": 400,
    "arc1/evaluation": 400,
    "arc2/training": 1000,
    "arc2/evaluation": 120,
    "arc2/evaluation-kaggle": 120,
}
SIZES_OF_PROTOCOLS = {
    "advocates": ["exchanges"],
    "evolve": ["population", "generations"],
    "mixture": ["layers"],
    "two-sides": ["exchanges"],
}
KEPT = """
    id name helper_identities source split first_compared version created sandbox_layers prices access
    source_texts trained_on cases pool margin settled_after skipped tasks_available
""".split()
# They now name the target of their conflict, which SQLite 3.34 needs.
TRIGGERS = {
    "booked": """CREATE TRIGGER booked AFTER INSERT ON ledger WHEN new.usd BEGIN
    INSERT INTO spending VALUES (new.run, new.usd) ON CONFLICT (run) DO UPDATE SET usd = usd + new.usd;
END""",
    "rebooked": """CREATE TRIGGER rebooked AFTER UPDATE OF usd ON ledger WHEN new.usd != old.usd BEGIN
    INSERT INTO spending VALUES (new.run, new.usd - old.usd)
    ON CONFLICT (run) DO UPDATE SET usd = usd + new.usd - old.usd;
END""",
}
JUDGED = ("judge", "review")
REMEDY = "Its command now makes a fair run beside it, and pays only for new calls."


def to_format_4(db: sqlite3.Connection) -> None:
    """A damaged row stays as it is, and is reported when it is read."""
    db.execute("CREATE TABLE removed_runs (id TEXT PRIMARY KEY, spec TEXT NOT NULL)")
    for name, statement in TRIGGERS.items():
        db.execute(f"DROP TRIGGER IF EXISTS {name}")
        db.execute(statement)
    for id, body in db.execute("SELECT id, body FROM runs").fetchall():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            old = json.loads(body)
            db.execute("UPDATE runs SET body = ? WHERE id = ?", (json.dumps(migrated_run(db, old)), id))
            if "@" in old["settings"]["verdict"]:
                keep_rulings_of_one_pool(db, id, old.get("pool", "all"))


def migrated_run(db: sqlite3.Connection, old: Json) -> Json:
    run = {name: old[name] for name in KEPT if name in old} | metrics_of(old)
    run["sizes"] = SIZES_OF_PROTOCOLS.get(old["settings"].get("protocol"), [])
    if old["first_format"] == 1 and not old.get("prices"):
        run["prices"] = given_prices(db, old["id"], len(old["identities"]))
    if old["first_format"] < 3 and not old.get("tasks_available"):
        run["tasks_available"] = SIZES_OF_SETS.get(old["source"])
    notes = [{"about": "voting", "text": text} for text in faults_of_voting(old)]
    notes += [{"about": "scores", "text": text} for text in faults_of_scores(old)]
    return run | {"spec": spec_of(old, run.get("prices", {})), "notes": notes}


def metrics_of(old: Json) -> Json:
    """A run had one metric for its headline and one for its tests. If it was tested, it keeps the second."""
    tested = old.get("compared", "exact") if old["settings"]["controls"] else old["metric"]
    return {"metric": tested, "metric_of_mean": None if tested == old["metric"] else old["metric"]}


def spec_of(old: Json, prices: Json) -> Json:
    settings = dict(old["settings"])
    matching = settings.pop("matching", None)
    spec = {"settings": settings, "tasks": old["tasks"], "identities": old["identities"], "retired": []}
    if matching:
        spec["prices"] = {model: price[:2] for model, price in prices.items()}
        spec["retired"].append("voting_rule")
    if settings.get("sequential"):
        spec["stopping"] = [old["compared"], old["margin"]]
    # In format 1 the last pool was the only one, so the same command still means that run.
    if old.get("pool") == "last" and old["first_format"] > 1:
        spec["retired"].append("pool")
    if had_own_templates(old):  # Which of them were the user's was not recorded.
        spec["retired"].append("templates")
        spec["own_templates"] = old.get("template_hashes") or {"all": old["templates_hash"]}
        spec["rendered"] = list(spec["own_templates"])
    return spec


def had_own_templates(old: Json) -> bool:
    is_unusual = old["templates_hash"] not in (SHIPPED_TEMPLATES_IN_FORMAT_1, "imported")
    return bool(old.get("has_own_templates")) or (old["first_format"] == 1 and is_unusual)


def faults_of_voting(old: Json) -> Iterator[str]:
    settings = old["settings"]
    if not settings.get("matching"):
        return
    protocol, verdict = settings.get("protocol", "debate"), settings["verdict"]
    if old["first_format"] == 2 and (unfair := list(unfair_controls(old))):
        yield f"This may be biased, because the run's controls were unfair: {'; '.join(unfair)}. {REMEDY}"
    if old["first_format"] < 3 and verdict not in ("vote" if settings["direct"] else "verified", *JUDGED):
        yield (
            f"The independent samples of the voting control were ranked by the verdict {verdict.partition('@')[0]}, "
            "and not by the standard rule. Beating them does not show that a method beats ordinary voting."
        )
    if settings["rounds"] == 1 and protocol == "debate":
        return
    if settings["matching"] == "per-task" and (settings["stop_early"] or protocol != "debate"):
        yield f"This is biased towards the debate: voting got fewer samples wherever the debate stopped early. {REMEDY}"
    if not settings["direct"] and old.get("pool") == "last":
        yield (
            "This is biased towards voting, which picks from all its programs while the debate has only its last "
            f"ones; every round counts in a new run. {REMEDY}"
        )
    elif not settings["direct"] and verdict in JUDGED and old.get("first_pool") == "last":
        yield "This is biased towards voting: its judge saw all its programs, and the debate's only the last."


def unfair_controls(old: Json) -> Iterator[str]:
    if "@" in old["settings"]["protocol"]:
        yield "refining alone ran the shipped debate, and voting took no account of whether the protocol stops early"
    if "@" in old["settings"]["verdict"]:
        yield "voting had to use the author's own verdict"
    if old.get("voting_is_uneven"):
        yield "voting always gave its odd sample to the same model"


def faults_of_scores(old: Json) -> Iterator[str]:
    settings = old["settings"]
    effort, reasoning = settings["reasoning_effort"], settings["param"].get("reasoning")
    versions = (re.search(r"claude-(?:[a-z]+-)?(\d+)", identity) for identity in old["identities"].values())
    kept_thinking = effort == "none" and any(found and int(found[1]) >= 5 for found in versions)
    used_chat = old.get("access", {}).get("api") == "chat"
    was_replaced = isinstance(reasoning, dict) and "effort" not in reasoning and not used_chat
    if old["first_format"] < 3 and effort and (was_replaced or kept_thinking):
        yield (
            f"An earlier version began this run, and may not have sent its --reasoning-effort {effort}. "
            "Run it into a new --out to be sure of it."
        )


def given_prices(db: sqlite3.Connection, run: str, models: int) -> Json:
    """Returns the prices that the user gave. Format 1 did not record them, but each call's cost shows them."""
    samples: Json = {}
    for (body,) in db.execute("SELECT body FROM cases WHERE run = ?", (run,)):
        for arm in json.loads(body)["arms"].values():
            for call in (call for asked in [*arm["turns"], *arm["rulings"]] for call in asked.get("calls", [])):
                usage = call.get("usage") or {}
                if usage.get("prompt") and usage.get("completion") and not usage.get("cached"):
                    samples.setdefault(call["model"], call)
        if len(samples) == models:
            break
    prices = {}
    for model, call in samples.items():
        query = "SELECT json_extract(reply, '$.usage.cost_usd') FROM calls WHERE key = ?"
        usage, listed = call["usage"], db.execute(query, (call["key"],)).fetchone()
        if listed and usage.get("cost_usd") not in (None, listed[0]):
            prompt_usd = usage.get("prompt_usd") or 0.0
            per_token = (prompt_usd / usage["prompt"], (usage["cost_usd"] - prompt_usd) / usage["completion"])
            prices[model] = [round(1e6 * dollars, 8) for dollars in per_token]
    return prices


def keep_rulings_of_one_pool(db: sqlite3.Connection, run: str, pool: str) -> None:
    """Keeps the rankings that a user's verdict gave for the run's pool. Format 3 stored them for both pools."""
    for (row,) in db.execute("SELECT rowid FROM cases WHERE run = ?", (run,)).fetchall():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            case = json.loads(db.execute("SELECT body FROM cases WHERE rowid = ?", (row,)).fetchone()[0])
            for arm in case["arms"].values():
                arm["rulings"] = [ruling for ruling in arm.get("rulings", []) if ruling.pop("pool", pool) == pool]
            db.execute("UPDATE cases SET body = ? WHERE rowid = ?", (json.dumps(case, separators=(",", ":")), row))
