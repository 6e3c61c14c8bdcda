"""Finds the calls and blobs that stored rows refer to, and checks a store's rows for damage before they are copied.

The checks blame damage on the store that has it, and keep it from spreading to another.
"""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from debate.store.database import structural_damage
from debate.store.store import Damaged, Store

# The start of a Receipt in a case's JSON. Searching for it is many times as fast as parsing all the grids around it.
RECEIPT = re.compile(r'\{"key": ?"([^"\\]*)", ?"model": ?("(?:[^"\\]|\\.)*")')


def calls_of(store: Store, run: str) -> dict[str, str]:
    """Returns the calls that a run's cases and the operations on its graphs refer to, as each key with its model."""
    found: dict[str, str] = {}
    for (body,) in store.db.execute("SELECT body FROM cases WHERE run = ?", (run,)):
        found.update(RECEIPT.findall(body))
    with store.reading(f"a transcript of run {run}"):
        names = {quoted: json.loads(quoted) for quoted in set(found.values())}
    query = """
        SELECT own, coalesce(model, '') FROM (
            SELECT substr(call, 1, instr(call || ' ', ' ') - 1) AS own FROM additions WHERE run = ?
        ) LEFT JOIN calls ON key = own
    """
    return {key: names[quoted] for key, quoted in found.items()} | dict(store.db.execute(query, (run,)))


def calls_paid_by(store: Store, run: str) -> set[str]:
    """Returns the calls that a run sent itself. If it was stopped, some of their replies are in none of its cases."""
    query = "SELECT key FROM ledger WHERE run = ? AND state = 'answered'"
    return {key for (key,) in store.db.execute(query, (run,))}


def blobs_of(request: str) -> list[str]:
    """Returns the hashes of the texts and pictures in a stored request."""
    return [
        hash
        for message in json.loads(request)["messages"]
        for hash in (message["text"], *message["images"], message.get("echo"))
        if hash
    ]


def damaged(store: Store, what: str) -> Damaged:
    return Damaged(f"{store.file} is damaged ({what}); nothing of it was copied")


@contextmanager
def blaming(store: Store) -> Iterator[None]:
    """Checks a store's pages and tables, and then blames it for any text in them that cannot be decoded."""
    try:
        damage = None if store.is_bundle else structural_damage(store.db)  # A bundle is checked when it is opened.
    except (sqlite3.Error, UnicodeError) as error:
        damage = str(error).partition("\n")[0][:100]
    if damage:
        raise damaged(store, damage)
    try:
        yield
    except sqlite3.OperationalError as error:
        if "decode" not in str(error):
            raise
        raise damaged(store, str(error).partition("\n")[0][:100]) from None
