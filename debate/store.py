"""The SQLite store. schema.sql describes its tables."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from arc import InputError, Pair, Puzzle, Task
from debate.chat import Message, Reply, Request
from debate.records import Case, Run

VERSION = 1
FILENAME = "store.sqlite"


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def stored_form(request: Request) -> dict[str, Any]:
    """Defaults are left out, so that a field added later changes no stored key."""
    messages = [
        {"role": m.role, "text": content_hash(m.text.encode()), "images": list(map(content_hash, m.images))}
        for m in request.messages
    ]
    return request.model_dump(exclude={"messages"}, exclude_defaults=True) | {"messages": messages}


class Store:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder = folder.expanduser()
        path = folder / FILENAME
        if not create and not path.exists():
            raise InputError(f"{folder} holds no runs; is --out the right folder?")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self.db = sqlite3.connect(path, timeout=60, isolation_level=None)
            if self.version() == 0:
                with FileLock(folder / "store.lock"):
                    self.create_tables()
            self.db.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error as error:
            raise InputError(f"{path} cannot be used as a store: {error}") from None
        if self.version() > VERSION:
            self.db.close()
            raise InputError(f"{path} was written by a newer arc-debate; upgrade to open it")

    def version(self) -> int:
        return int(self.one("PRAGMA user_version"))

    def create_tables(self) -> None:
        if self.version() == 0:
            if self.one("SELECT name FROM sqlite_master"):
                raise sqlite3.DatabaseError("it is another program's database")
            self.db.execute("PRAGMA journal_mode = WAL")
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            self.db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {VERSION}; COMMIT;")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.db.close()
        if isinstance(error, sqlite3.Error):
            raise OSError(self.trouble(error)) from None

    def trouble(self, error: Exception) -> str:
        return f"The store in {self.folder} failed ({error}). If the disk is full, make room and run the same command."

    def one(self, query: str, *values: object) -> Any:
        row = self.db.execute(query, values).fetchone()
        return row[0] if row else None

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[None]:
        """Any commit survives the death of the process; a durable one survives a power cut too."""
        self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def reply(self, key: str) -> Reply | None:
        body = self.one("SELECT reply FROM calls WHERE key = ?", key)
        return Reply.model_validate_json(body) if body else None

    def request(self, key: str) -> Request:
        def blob(hash: str) -> bytes:
            return bytes(self.one("SELECT content FROM blobs WHERE hash = ?", hash))

        body = json.loads(self.one("SELECT request FROM calls WHERE key = ?", key))
        messages = [
            Message(role=m["role"], text=blob(m["text"]).decode(), images=tuple(map(blob, m["images"])))
            for m in body["messages"]
        ]
        return Request(**body | {"messages": messages})

    def put_call(self, key: str, model: str, request: Request, reply: Reply, *, durable: bool = True) -> None:
        blobs = [blob for message in request.messages for blob in (message.text.encode(), *message.images)]
        row = (key, model, json.dumps(stored_form(request)), reply.model_dump_json(exclude_defaults=True))
        with self.transaction(durable):
            self.db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [(content_hash(b), b) for b in blobs])
            self.db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?)", row)
            self.db.execute("DELETE FROM claims WHERE key = ?", (key,))

    def outcomes(self, key: str) -> Any:
        return json.loads(self.one("SELECT outcomes FROM programs WHERE key = ?", key) or "null")

    def put_outcomes(self, key: str, limits: object, outcomes: object) -> None:
        self.db.execute("INSERT OR IGNORE INTO programs VALUES (?, ?, ?)", (key, *map(json.dumps, (limits, outcomes))))

    def put_run(self, run: Run, tasks: Sequence[Task]) -> None:
        rows = ((task.hash, json.dumps([task.puzzle.train, task.puzzle.tests, task.solutions])) for task in tasks)
        with self.transaction():
            self.db.executemany("INSERT OR IGNORE INTO tasks VALUES (?, ?)", rows)
            self.db.execute(
                "INSERT INTO runs VALUES (?1, ?2) ON CONFLICT DO UPDATE "
                "SET body = json_set(?2, '$.created', json_extract(body, '$.created'))",
                (run.id, run.model_dump_json()),
            )

    def runs(self) -> list[Run]:
        return [Run.model_validate_json(body) for (body,) in self.db.execute("SELECT body FROM runs ORDER BY rowid")]

    def run(self, prefix: str) -> Run:
        found = [run for run in self.runs() if run.id.startswith(prefix)]
        if len(found) != 1:
            raise InputError(
                f"{len(found) or 'no'} runs in {self.folder} begin with {prefix}; `debate runs` lists them"
            )
        return found[0]

    def task(self, run: Run, id: str) -> Task:
        if id not in run.tasks:
            raise InputError(f"run {run.id} has no task {id}; `debate show {run.id}` lists its tasks")
        train, tests, solutions = json.loads(self.one("SELECT body FROM tasks WHERE hash = ?", run.tasks[id]))
        return Task(id, Puzzle([Pair(*pair) for pair in train], tests), solutions)

    def put_case(self, run: Run, case: Case) -> None:
        """An incomplete case never replaces a complete one."""
        self.db.execute(
            "INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET complete = excluded.complete, body = excluded.body WHERE excluded.complete >= complete",
            (run.id, case.task, case.tests[0], case.seed, case.complete, case.model_dump_json(exclude_defaults=True)),
        )

    def cases(self, run: Run, task: str) -> list[Case]:
        rows = self.db.execute("SELECT body FROM cases WHERE run = ? AND task = ? ORDER BY seed, test", (run.id, task))
        return [Case.model_validate_json(body) for (body,) in rows]

    def by_task(self, run: Run) -> Iterator[tuple[Task, list[Case]]]:
        """One task at a time, so that memory does not grow with the run."""
        return ((self.task(run, id), self.cases(run, id)) for id in run.tasks)

    def additions(self, run: Run, case: Case) -> list[str]:
        query = "SELECT body FROM additions WHERE run = ? AND task = ? AND test = ? AND seed = ? ORDER BY rowid"
        return [body for (body,) in self.db.execute(query, (run.id, case.task, case.tests[0], case.seed))]

    def put_addition(self, run: Run, case: Case, call: str, body: str) -> None:
        row = (run.id, case.task, case.tests[0], case.seed, call, body)
        self.db.execute("INSERT OR IGNORE INTO additions VALUES (?, ?, ?, ?, ?, ?)", row)
