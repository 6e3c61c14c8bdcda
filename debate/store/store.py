"""Reads and writes the SQLite store. schema.sql describes its tables."""

import hashlib
import itertools
import json
import logging
import os
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from arc import InputError, Pair, Puzzle, Task
from arc.disguise import in_disguise, original_of
from arc.files import expanded
from arc.task import digest
from arc.terminal import printable
from debate.models.chat import Message, Reply, Request, Usage
from debate.store.candidacy import RemovedSpec
from debate.store.database import FILENAME, open_bundle, open_to_read, open_to_write
from debate.store.identity import as_before, content_hash, request_form
from debate.store.records import Case
from debate.store.run import Run
from debate.store.spec import Spec

ID_LENGTH = 10
NAME = "CASE WHEN json_valid(body) THEN json_extract(body, '$.name') END"


class Damaged(InputError):
    """A row of the store cannot be read."""


class CallRow(NamedTuple):
    """A row of the table `calls`, without its key."""

    model: str
    request: str
    reply: str


class Store:
    """Gives access to the store in a folder, or to a bundle.

    It is opened for reading, unless `create` is true. It is then opened for writing, and created or migrated if needed.
    """

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = expanded(folder)
        self.writable = create
        self.damaged: set[str] = set()
        self.is_bundle = self.folder.is_file()
        self.file = self.folder if self.is_bundle else self.folder / FILENAME
        if self.is_bundle and create:
            raise InputError(
                f"{self.folder} is a file, and only a folder's store can change; `merge` takes in a bundle"
            )
        opener = open_bundle if self.is_bundle else open_to_write if create else open_to_read
        self.db = opener(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.db.close()
        if isinstance(error, sqlite3.Error):
            raise OSError(self.trouble(error)) from None

    @cached_property
    def file_hash(self) -> str:
        with self.file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def trouble(self, error: Exception) -> str:
        return f"The store in {self.folder} failed ({error}). If the disk is full, make room and run the same command."

    def one(self, query: str, *values: object) -> Any:
        """Returns the first value of a query's first row, or None if there is no row."""
        row = self.db.execute(query, values).fetchone()
        return row[0] if row else None

    def version(self) -> tuple[int, int]:
        """Returns a value that changes whenever this connection or another one changes the store."""
        return self.db.total_changes, self.one("PRAGMA data_version")

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Turns an error in parsing a row into Damaged. `what` names the row in the message."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = str(error).partition("\n")[0]
            raise Damaged(f"{what} in {self.file} is damaged ({cause:.100})") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Runs a block in a transaction, or as a part of the transaction that is already open.

        A commit survives the death of the process, but only `flush` makes it survive a power cut.
        """
        if self.db.in_transaction:
            yield
            return
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def flush(self) -> None:
        """Makes what is committed survive a power cut too. Any thread may call it."""
        with suppress(OSError), (self.folder / f"{FILENAME}-wal").open("rb+") as log:
            os.fsync(log.fileno())

    def reply(self, key: str) -> Reply | None:
        body = self.one("SELECT reply FROM calls WHERE key = ?", key)
        with self.reading(f"the reply {key}"):
            return None if body is None else Reply.model_validate_json(body)

    def call_row(self, key: str) -> CallRow | None:
        row = self.db.execute("SELECT model, request, reply FROM calls WHERE key = ?", (key,)).fetchone()
        return CallRow(*row) if row else None

    def usage(self, key: str) -> Usage | None:
        reply = self.reply(key)
        return reply.usage if reply else None

    def request(self, key: str) -> Request:
        with self.reading(f"the request {key}"):
            return self.parse_request(self.one("SELECT request FROM calls WHERE key = ?", key))

    def message_forms(self, key: str) -> list[dict[str, Any]]:
        """Returns a request's messages as they are stored, with hashes in place of their texts and images."""
        with self.reading(f"the request {key}"):
            return list(json.loads(self.one("SELECT request FROM calls WHERE key = ?", key))["messages"])

    def parse_request(self, form: str) -> Request:
        body = json.loads(form)
        return Request.model_validate(
            as_before(Request) | body | {"messages": list(map(self.message, body["messages"]))}
        )

    def message(self, form: dict[str, Any]) -> dict[str, Any]:
        texts = {name: self.blob(form[name]).decode() for name in ("text", "echo") if name in form}
        return as_before(Message) | form | texts | {"images": list(map(self.blob, form["images"]))}

    def blob(self, hash: str) -> bytes:
        return bytes(self.one("SELECT content FROM blobs WHERE hash = ?", hash))

    def picture(self, puzzle: Puzzle, draw: Callable[[Puzzle], bytes]) -> bytes:
        """Returns the puzzle's picture, which is drawn once and then stored.

        Another version of the imaging library would give different bytes, and so different call keys.
        """
        query = "SELECT content FROM pictures JOIN blobs ON blob = hash WHERE puzzle = ?"
        if stored := self.one(query, puzzle.hash):
            return bytes(stored)
        png = draw(puzzle)
        if self.writable:
            with self.transaction():
                self.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (content_hash(png), png))
                self.db.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?)", (puzzle.hash, content_hash(png)))
        return png

    def put_request(self, request: Request) -> str:
        """Stores a request's texts and pictures, and returns the request as JSON that names them by their hashes."""
        blobs = [blob for message in request.messages for blob in (message.text.encode(), *message.images)]
        blobs += [message.echo.encode() for message in request.messages if message.echo]
        self.db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [(content_hash(b), b) for b in blobs])
        return json.dumps(request_form(request))

    def put_call(self, key: str, model: str, request: Request, reply: Reply) -> None:
        with self.transaction():
            row = (key, model, self.put_request(request), reply.model_dump_json(exclude_defaults=True))
            self.db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?)", row)
            self.db.execute("DELETE FROM claims WHERE key = ?", (key,))

    def outcomes(self, key: str) -> Any:
        with self.reading(f"the program result {key}"):
            return json.loads(self.one("SELECT outcomes FROM programs WHERE key = ?", key) or "null")

    def keep_outcomes(self, key: str, limits: object, outcomes: object) -> Any:
        """Stores a program's outcomes, and returns the stored ones.

        If another process stored its outcomes first, those are returned, so that both build the same prompts.
        """
        if not self.writable:
            return outcomes
        self.db.execute("INSERT OR IGNORE INTO programs VALUES (?, ?, ?)", (key, *map(json.dumps, (limits, outcomes))))
        return self.outcomes(key)

    def put_run(self, run: Run, tasks: Sequence[Task]) -> None:
        originals = map(original_of, tasks)
        rows = ((task.hash, json.dumps([task.puzzle.train, task.puzzle.tests, task.solutions])) for task in originals)
        with self.transaction():
            self.db.executemany("INSERT OR IGNORE INTO tasks VALUES (?, ?)", rows)
            self.db.execute(
                "INSERT INTO runs VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE "
                "SET body = json_set(?2, '$.created', json_extract(body, '$.created'))",
                (run.id, run.model_dump_json()),
            )
            self.db.execute("DELETE FROM removed_runs WHERE id = ?", (run.id,))

    def settle(self, run: Run, tasks: int) -> None:
        """Records that a sequential run ended after this many tasks."""
        self.amend(run, "settled_after", tasks)

    def amend(self, run: Run, field: str, value: object) -> None:
        """Changes one field of a stored run. A dot names a field of a field."""
        query = "UPDATE runs SET body = json_set(body, ?, json(?)) WHERE id = ?"
        self.db.execute(query, (f"$.{field}", json.dumps(value), run.id))

    def runs(self) -> list[Run]:
        """Returns all runs. A damaged run is reported once and left out, so that the others can still be read."""
        runs = []
        for id, body in self.db.execute("SELECT id, body FROM runs ORDER BY rowid"):
            try:
                runs.append(self.parse_run(id, body))
            except Damaged as error:
                self.leave_out(id, error)
        return runs

    def leave_out(self, run: str, error: Damaged) -> None:
        if run not in self.damaged:
            self.damaged.add(run)
            logging.getLogger("debate").warning(f"Run {run} is left out: {error}.")

    def parse_run(self, id: str, body: str) -> Run:
        with self.reading(f"run {id}"):
            return Run.model_validate_json(body)

    def find_run(self, id: str) -> Run | None:
        body = self.one("SELECT body FROM runs WHERE id = ?", id)
        return self.parse_run(id, body) if body else None

    def removed_specs(self) -> dict[str, RemovedSpec]:
        """Returns the spec of each run that was removed, by its id."""
        with self.reading("a removed run"):
            rows = self.db.execute("SELECT * FROM removed_runs")
            return {id: RemovedSpec.model_validate_json(spec) for id, spec in rows}

    def new_id(self, spec: Spec, taken: Collection[str]) -> str:
        """Returns an id that is not `taken` and belongs to no other spec. A spec tends to get one id in every store.

        So two processes that start one experiment share its run. An id is published, so the models' identities, which
        hold addresses, do not enter it.
        """
        removed = self.removed_specs()

        def is_free(id: str) -> bool:
            if id in taken or id in self.damaged:
                return False
            holder = run.spec if (run := self.find_run(id)) else removed.get(id)
            return not (holder and holder.differences(spec))

        ids = (digest(sorted(spec.as_given), spec.own_templates, number)[:ID_LENGTH] for number in itertools.count())
        return next(filter(is_free, ids))

    def run(self, given: str) -> Run:
        """Returns the run with this id, this name or this start of an id. Raises InputError unless exactly one fits."""
        if not given.strip():  # Every id begins with it, and it usually comes from a variable that is not set.
            raise InputError("an empty text names no run; `debate runs` lists the names and ids")
        for condition in ("id = ?1", f"{NAME} = ?1", "substr(id, 1, length(?1)) = ?1"):
            found = self.db.execute(f"SELECT id, body FROM runs WHERE {condition}", (printable(given),)).fetchall()
            if len(found) == 1:
                return self.parse_run(*found[0])
        raise InputError(
            f"{len(found) or 'no'} runs in {self.folder} begin with {given}, and none has that name; "
            "`debate runs` lists them"
        )

    def holder_of(self, name: str) -> str | None:
        """Returns the id of the run that has this name or id, or None."""
        return self.one(f"SELECT id FROM runs WHERE id = ?1 OR {NAME} = ?1", printable(name))  # type: ignore[no-any-return]

    def rename(self, run: str, name: str | None) -> None:
        self.db.execute("UPDATE runs SET body = json_set(body, '$.name', ?) WHERE id = ?", (name, run))

    def task(self, run: Run, id: str) -> Task:
        """Returns the task as the run showed it."""
        if id not in run.tasks:
            raise InputError(f"run {run.id} has no task {id}; `debate show {run.id}` lists its tasks")
        with self.reading(f"task {id}"):
            train, tests, solutions = json.loads(self.one("SELECT body FROM tasks WHERE hash = ?", run.tasks[id]))
            return in_disguise(
                Task(id, Puzzle([Pair(*pair) for pair in train], tests), solutions), run.settings.disguise
            )

    def tasks(self, run: Run) -> Iterator[Task]:
        """Yields the tasks that count in the run's result, one at a time, so that memory does not grow with the run."""
        return (self.task(run, id) for id in run.taken)

    def put_case(self, run: Run, case: Case) -> None:
        """Stores a case. An incomplete case never replaces a complete one."""
        self.db.execute(
            "INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (run, task, test, seed) DO UPDATE "
            "SET complete = excluded.complete, body = excluded.body WHERE excluded.complete >= complete",
            (run.id, case.task, case.tests[0], case.seed, case.complete, case.model_dump_json(exclude_defaults=True)),
        )

    def remove_cases(self, run: Run, tasks: Sequence[str]) -> None:
        self.db.executemany("DELETE FROM cases WHERE run = ? AND task = ?", [(run.id, task) for task in tasks])

    def case(self, run: Run, task: str, first_test: int, seed: int) -> Case | None:
        query = "SELECT body FROM cases WHERE run = ? AND task = ? AND test = ? AND seed = ?"
        body = self.one(query, run.id, task, first_test, seed)
        return None if body is None else self.parse_case(run, task, body)

    def parse_case(self, run: Run, task: str, body: str) -> Case:
        with self.reading(f"the transcript of run {run.id} on {task}"):
            case = Case.model_validate_json(body)
            if not case.debate.turns and case.debate.returned_turns is None:
                raise ValueError("it has no turn")
            return case

    def hash_of_cases(self, run: Run) -> str:
        rows = self.db.execute(
            "SELECT CAST(body AS BLOB) FROM cases WHERE run = ? ORDER BY task, test, seed", (run.id,)
        )
        return digest([content_hash(body) for (body,) in rows])

    def finished_cases(self, run: Run) -> dict[str, int]:
        """Counts the complete cases of each task that has any, without reading them."""
        return dict(
            self.db.execute("SELECT task, count(*) FROM cases WHERE run = ? AND complete GROUP BY 1", (run.id,))
        )

    def is_finished(self, run: Run) -> bool:
        """Says whether every case that counts in a run's result is complete."""
        finished = self.finished_cases(run)
        return not run.refusal and all(finished.get(task.id) == run.cases_of(task) for task in self.tasks(run))

    def cases(self, run: Run, task: str) -> list[Case]:
        rows = self.db.execute("SELECT body FROM cases WHERE run = ? AND task = ? ORDER BY seed, test", (run.id, task))
        return [self.parse_case(run, task, body) for (body,) in rows]

    def put_addition(self, run: Run, case: Case, call: str, body: str) -> None:
        row = (run.id, case.task, case.tests[0], case.seed, call, body)
        self.db.execute("INSERT OR IGNORE INTO additions VALUES (?, ?, ?, ?, ?, ?)", row)
