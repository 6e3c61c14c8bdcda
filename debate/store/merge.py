"""Copies runs from one store into another. Nothing that either holds is lost, and a second merge changes nothing.

Two machines may have paid for the same call and got different replies. The incoming reply is then kept under a key of
its own. If a run's finished debates differ between the two stores, the incoming run is kept beside the other one, under
a new id.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from arc.task import digest
from debate.models.chat import Reply
from debate.store.identity import ID_LENGTH
from debate.store.integrity import blobs_of, calls_of
from debate.store.records import Case, Receipt
from debate.store.run import Run
from debate.store.second_replies import second_key
from debate.store.statements import additions_of, to_append
from debate.store.store import Store


class Merge:
    """Copies rows from a source store into a target store, and notes which keys, ids and names had to change."""

    def __init__(self, source: Store, target: Store) -> None:
        self.source, self.target = source, target
        self.new_keys: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.twins: dict[str, str] = {}
        """Maps a run's id to its new id, where the target already had a different run with that id."""
        self.renamed: dict[str, str] = {}

    def everything(self) -> list[str]:
        """Copies the whole source, and returns the ids that its runs have in the target."""
        self.source.db.execute("BEGIN")  # Read one snapshot, since a run may be going on in the source.
        runs = [self.source.parse_run(*row) for row in self.source.db.execute("SELECT id, body FROM runs")]
        with self.target.transaction():
            for table in ("blobs", "pictures", "programs", "tasks"):
                self.copy(table)
            self.copy_calls(key for (key,) in self.source.db.execute("SELECT key FROM calls"))
            self.copy_ledger()
            self.copy_batches()
            ids = list(map(self.copy_run, runs))
        self.source.db.execute("COMMIT")
        return ids

    def some_runs(self, runs: Sequence[Run]) -> None:
        """Copies these runs as they are given, with just the rows that they need. A shared call is copied once."""
        self.source.db.execute("BEGIN")
        keys = sorted({key for run in runs for key in calls_of(self.source, run.id)})
        requests = (self.source.one("SELECT request FROM calls WHERE key = ?", key) for key in keys)
        blobs = {hash for request in requests if request for hash in blobs_of(request)}
        with self.target.transaction():
            self.copy("blobs", "hash", blobs)
            self.copy("pictures", "blob", blobs)
            self.copy("tasks", "hash", {hash for run in runs for hash in run.tasks.values()})
            self.copy_calls(keys)
            for run in runs:
                self.copy_run(run)
        self.source.db.execute("COMMIT")

    def copy(self, table: str, column: str = "", values: Iterable[str] = ()) -> None:
        """Copies all rows of a table, or those whose `column` has one of `values`.

        The target's own rows never change.
        """
        if column:
            query = f"SELECT * FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"
            rows = self.source.db.execute(query, (json.dumps(list(values)),))
        else:
            rows = self.source.db.execute(f"SELECT * FROM {table}")
        places = ", ".join("?" * len(rows.description))
        self.target.db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", rows)

    def copy_calls(self, keys: Iterable[str]) -> None:
        """Copies calls. If the target has a different reply to one, the incoming reply gets a second key."""
        for key in keys:
            row = self.source.db.execute("SELECT model, request, reply FROM calls WHERE key = ?", (key,)).fetchone()
            if row is None:
                continue
            ours = self.target.one("SELECT reply FROM calls WHERE key = ?", key)
            if ours is not None and ours != row[2] and unpriced(ours) != unpriced(row[2]):
                self.new_keys[key] = second_key(key, unpriced(row[2]))
            query = "INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?)"
            self.counts["replies"] += self.target.db.execute(query, (self.new_keys.get(key, key), *row)).rowcount

    def copy_ledger(self) -> None:
        """Copies the ledger. If both stores have an attempt, the one that knows how it ended wins."""
        query = """
            INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
            SET state = excluded.state, usage = excluded.usage, usd = excluded.usd
            WHERE state = 'sent' AND excluded.state != 'sent'
                OR state = 'broken' AND excluded.state IN ('answered', 'unbilled')
                OR state = 'earlier' AND excluded.usd > usd
        """
        rows = self.source.db.execute("SELECT * FROM ledger")
        self.target.db.executemany(
            query, ((id, run, self.new_keys.get(key, key), *rest) for id, run, key, *rest in rows)
        )

    def copy_batches(self) -> None:
        """Copies the open batches, so that either machine can collect them.

        A line that either has collected is closed.
        """
        self.copy("batches")
        self.target.db.execute(
            "DELETE FROM batch_lines WHERE batch NOT NULL AND (SELECT state FROM ledger WHERE id = entry) != 'sent'"
        )
        query = "SELECT 1 FROM ledger WHERE id = ? AND state = 'sent'"
        lines = self.source.db.execute("SELECT key, batch, entry FROM batch_lines").fetchall()
        self.copy(
            "batch_lines", "key", [key for key, batch, entry in lines if not batch or self.target.one(query, entry)]
        )

    def copy_run(self, run: Run) -> str:
        """Copies a run with its cases, and returns its id in the target.

        That is new if the stores disagree on a case.
        """
        id = run.id
        while differing := self.first_differing(run, id):
            id = digest(id, differing)[:ID_LENGTH]
        if id != run.id:
            self.twins[run.id] = id
        here = self.add_run(run, id)
        for task in run.tasks:
            for case in self.cases(run, task):
                held = self.target.case(here, task, case.tests[0], case.seed)
                if held is None or (case.complete and not held.complete):
                    self.target.put_case(here, case)
        self.copy_additions(run, id)
        return id

    def copy_additions(self, run: Run, id: str) -> None:
        """Copies what models added to a run's graphs, with the keys and names that it has in the target's run `id`.

        If both stores asked how the same nodes relate, the graph keeps the target's answer.
        """
        for case in self.source.db.execute("SELECT DISTINCT task, test, seed FROM additions WHERE run = ?", (run.id,)):
            for call, body in to_append(additions_of(self.target, id, *case), additions_of(self.source, run.id, *case)):
                key, space, nodes = call.partition(" ")
                row = (id, *case, self.new_keys.get(key, key) + space + nodes, body)
                self.target.db.execute("INSERT OR IGNORE INTO additions VALUES (?, ?, ?, ?, ?, ?)", row)

    def add_run(self, run: Run, id: str) -> Run:
        if not self.target.one("SELECT 1 FROM runs WHERE id = ?", id):
            self.counts["runs"] += 1
            alias = run.alias if id == run.id else None
            self.target.put_run(run.model_copy(update={"id": id, "alias": alias, "name": None}), [])
        here = self.target.run(id)
        if run.name and not here.name:
            is_taken = self.target.holder_of(run.name) is not None
            self.target.rename(id, f"{run.name}-{id}" if is_taken else run.name)
            if is_taken:
                self.renamed[run.name] = f"{run.name}-{id}"
        if run.settled_after and not here.settled_after:
            self.target.settle(here, run.settled_after)
        return here

    def cases(self, run: Run, task: str) -> list[Case]:
        """Returns a task's cases from the source, with the keys that their calls have in the target."""

        def under_new_key(call: Receipt) -> Receipt:
            return call.model_copy(update={"key": self.new_keys.get(call.key, call.key)})

        cases = self.source.cases(run, task)
        return [case.with_receipts(under_new_key) for case in cases] if self.new_keys else cases

    def first_differing(self, run: Run, id: str) -> list[str]:
        """Returns the call keys of the first finished case that has different replies in the target's run `id`."""
        here = run.model_copy(update={"id": id})
        for task in run.tasks if self.target.one("SELECT 1 FROM cases WHERE run = ?", id) else []:
            for case in self.cases(run, task):
                held = self.target.case(here, task, case.tests[0], case.seed)
                if held and held.complete and case.complete and self.replies(held) != self.replies(case):
                    return sorted(call.key for call in case.calls())
        return []

    def replies(self, case: Case) -> list[str]:
        query = "SELECT reply FROM calls WHERE key = ?"
        return sorted(unpriced(self.target.one(query, call.key) or "") for call in case.calls())


def unpriced(reply: str) -> str:
    """Returns a stored reply without its cost, which differs if two stores collected one batch on different days."""
    try:
        parsed = Reply.model_validate_json(reply)
    except ValueError:
        return reply
    return parsed.model_dump_json(exclude={"usage": {"cost_usd", "prompt_usd"}})
