"""Copies runs from one store into another. Nothing that either holds is lost, and a second merge changes nothing.

Two machines may have paid for the same call and got different replies. The incoming reply is then kept under a key of
its own. If a run's finished debates differ between the two stores, the incoming run is kept beside the other one, under
a new id.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from arc.task import digest
from debate.models.chat import Reply
from debate.store.addresses import SEALED, is_private, is_withheld, sealed
from debate.store.identity import content_hash
from debate.store.integrity import blaming, blobs_of, calls_of, damaged
from debate.store.public import public_reply, public_run
from debate.store.records import Case, Receipt
from debate.store.run import Run
from debate.store.search_runs import progress_of
from debate.store.second_replies import second_key
from debate.store.statements import additions_of, to_append
from debate.store.store import ID_LENGTH, Store

LEARNED = {"settled_after", "refusal", "helper_identities", "votes"}


class Merge:
    """Copies rows from a source store into a target store, and notes which keys, ids and names had to change.

    Only a call or a case that the target lacks is parsed, so a merge with little news is quick.
    """

    def __init__(self, source: Store, target: Store) -> None:
        self.source, self.target = source, target
        self.new_keys: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.twins: dict[str, str] = {}
        """Maps a run's id to its new id, where the target already had a different run with that id."""
        self.renamed: dict[str, str] = {}

    def everything(self) -> list[str]:
        """Copies the whole source, and returns the ids that its runs have in the target. Damage undoes it all."""
        self.source.db.execute("BEGIN")  # Read one snapshot, since a run may be going on in the source.
        with blaming(self.source), self.target.transaction():
            runs = [self.source.parse_run(*row) for row in self.source.db.execute("SELECT id, body FROM runs")]
            self.copy_blobs(keys_in(self.source, "blobs", "hash"))
            self.copy("programs", "key", keys_in(self.source, "programs", "key"))
            for table in ("pictures", "tasks", "removed_runs"):
                self.copy(table)
            keys = keys_in(self.source, "calls", "key")
            self.new_keys = self.unsealed(keys)
            self.copy_calls(keys)
            self.copy_ledger()
            self.copy_batches()
            ids = list(map(self.copy_run, runs))
            self.target.db.execute("DELETE FROM removed_runs WHERE id IN (SELECT id FROM runs)")
        self.source.db.execute("COMMIT")
        return ids

    def some_runs(self, runs: Sequence[Run], keys: Mapping[str, str]) -> None:
        """Copies these runs with just the rows that they need. `keys` maps each of their calls to its new key."""
        self.new_keys = {key: new for key, new in keys.items() if new != key}
        requests = (self.source.one("SELECT request FROM calls WHERE key = ?", key) for key in keys)
        blobs = {hash for request in requests if request for hash in blobs_of(request)}
        with self.target.transaction():
            self.copy_blobs(blobs)
            self.copy("pictures", "blob", blobs)
            self.copy("tasks", "hash", {hash for run in runs for hash in run.tasks.values()})
            self.copy_calls(keys)
            for run in runs:
                self.copy_run(run)

    def unsealed(self, keys: set[str]) -> dict[str, str]:
        """Maps each key that a bundle has sealed to the target's own key for that call, if the target made it too."""
        if not any(key.startswith(SEALED) for key in keys):
            return {}
        own: dict[str, str] = {}
        for run in self.target.runs():
            private = {name: identity for name, identity in run.identities.items() if is_private(identity)}
            calls = calls_of(self.target, run.id) if private else {}
            own |= {sealed(key, private[model]): key for key, model in calls.items() if model in private}
        return {key: own[key] for key in keys & own.keys()}

    def copy(self, table: str, column: str = "", values: Iterable[str] = ()) -> None:
        """Copies all rows of a table, or those with one of `values` in a `column` where the target has none."""
        if column:
            lacking = set(values) - keys_in(self.target, table, column)
            query = f"SELECT * FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"
            rows = self.source.db.execute(query, (json.dumps(list(lacking)),))
        else:
            rows = self.source.db.execute(f"SELECT * FROM {table}")
        places = ", ".join("?" * len(rows.description))
        self.target.db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", rows)

    def copy_blobs(self, hashes: set[str]) -> None:
        for hash in sorted(hashes):
            content = self.source.one("SELECT CAST(content AS BLOB) FROM blobs WHERE hash = ?", hash)
            if content is None or content_hash(content) != hash:
                raise damaged(self.source, f"the text or picture {hash} has changed")
            self.target.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (hash, content))

    def copy_calls(self, keys: Iterable[str]) -> None:
        """Copies calls. If the target has a different reply to one, the incoming reply gets a second key."""
        blobs = keys_in(self.source, "blobs", "hash")
        for key in sorted(keys):
            row, here = self.source.call_row(key), self.new_keys.get(key, key)
            ours = self.target.one("SELECT reply FROM calls WHERE key = ?", here)
            if row is None or ours == row.reply:
                continue
            with self.source.reading(f"the call {key}"):
                Reply.model_validate_json(row.reply)
                if not blobs.issuperset(blobs_of(row.request)):
                    raise damaged(self.source, f"a message of the request {key} is missing")
            if ours is not None and essence(ours) != essence(row.reply):
                here = self.new_keys[key] = second_key(here, essence(row.reply))
                self.counts["paid twice"] += 1
            query = "INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?)"
            self.counts["replies"] += self.target.db.execute(query, (here, *row)).rowcount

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
        """Copies a run with its cases, and returns its id in the target. That is new if the stores disagree on it."""
        id = run.id
        while disagreement := self.disagreement(run, id):
            id = digest(id, disagreement)[:ID_LENGTH]
        if id != run.id:
            self.twins[run.id] = id
        here, is_changed = self.add_run(run, id), False
        for case, held in self.cases_with_news(run, here):
            if held is None or (case.complete and not held.complete):
                self.target.put_case(here, case)
                is_changed = True
        if is_changed and self.source.is_bundle and not self.has_its_replies(here):
            raise damaged(self.source, f"replies of run {run.id} are missing")
        self.copy_additions(run, id)
        return id

    def has_its_replies(self, run: Run) -> bool:
        return keys_in(self.target, "calls", "key").issuperset(calls_of(self.target, run.id))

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
            for task, hash in run.tasks.items():
                if self.source.task(run, task).hash != hash:
                    raise damaged(self.source, f"task {task} has changed")
            self.target.put_run(run.model_copy(update={"id": id, "name": None}), [])
        here = self.target.run(id)
        if run.name and not here.name:
            is_taken = self.target.holder_of(run.name) is not None
            self.target.rename(id, f"{run.name}-{id}" if is_taken else run.name)
            if is_taken:
                self.renamed[run.name] = f"{run.name}-{id}"
        self.add_what_was_learned(run, here)
        return here

    def add_what_was_learned(self, run: Run, here: Run) -> None:
        """Gives the target's copy of a run whatever playing it has added to the source's copy."""
        ours, theirs = (each.model_dump(mode="json", include=LEARNED) for each in (here, run))
        for field in LEARNED:
            joined = theirs[field] | ours[field] if isinstance(ours[field], dict) else ours[field] or theirs[field]
            if joined != ours[field]:
                self.target.amend(here, field, joined)
        if run.entry and here.entry and progress_of(run) > progress_of(here):
            self.target.amend(here, "entry", run.entry.model_dump(mode="json"))
        if here.spec.rendered is not None and not all(map(here.spec.uses, run.spec.rendered or [])):
            self.target.amend(here, "spec.rendered", sorted({*here.spec.rendered, *(run.spec.rendered or [])}))

    def cases_with_news(self, run: Run, here: Run) -> Iterator[tuple[Case, Case | None]]:
        """Yields each of the source's cases that the target's run `here` does not have letter for letter.

        It has the keys that its calls have in the target, and comes with the target's version, if there is one.
        """

        def under_new_key(call: Receipt) -> Receipt:
            return call.model_copy(update={"key": self.new_keys.get(call.key, call.key)})

        query = "SELECT body FROM cases WHERE run = ? AND task = ? AND test = ? AND seed = ?"
        for *place, body in self.source.db.execute("SELECT task, test, seed, body FROM cases WHERE run = ?", (run.id,)):
            ours = self.target.one(query, here.id, *place)
            if ours == body and not self.new_keys:
                continue
            case = self.source.parse_case(run, place[0], body)
            held = self.target.parse_case(here, place[0], ours) if ours else None
            yield case.with_receipts(under_new_key) if self.new_keys else case, held

    def disagreement(self, run: Run, id: str) -> list[str]:
        """Returns what shows that the target's run `id` is another run: its spec, or the replies of a finished case."""
        here = self.target.find_run(id)
        if here is None:
            return []
        if not may_be_one_run(here, run):
            return [public_run(run).spec.model_dump_json()]
        for case, held in self.cases_with_news(run, here):
            if held and held.complete and case.complete and self.replies(held) != self.replies(case):
                return sorted(call.key for call in case.calls())
        return []

    def replies(self, case: Case) -> list[str]:
        query = "SELECT reply FROM calls WHERE key = ?"
        return sorted(essence(self.target.one(query, call.key) or "") for call in case.calls())


def may_be_one_run(ours: Run, theirs: Run) -> bool:
    """Says whether two runs with one id have the same spec, as far as a bundle that one came in shows it."""
    if ours.spec.differences(theirs.spec) <= {"code"}:
        return True
    identities = [*ours.identities.values(), *theirs.identities.values()]
    is_a_copy = ours.created == theirs.created and any(map(is_withheld, identities))
    return is_a_copy or public_run(ours).spec.differences(public_run(theirs).spec) <= {"code"}


def keys_in(store: Store, table: str, column: str) -> set[str]:
    return {key for (key,) in store.db.execute(f"SELECT {column} FROM {table}")}


def essence(reply: str) -> str:
    """Returns a stored reply without what may differ between two copies of it.

    That is its cost, if two stores collected one batch on different days, and whatever a bundle withholds.
    """
    try:
        parsed = public_reply(Reply.model_validate_json(reply))
    except ValueError:
        return reply
    return parsed.model_dump_json(exclude={"usage": {"cost_usd", "prompt_usd"}})
