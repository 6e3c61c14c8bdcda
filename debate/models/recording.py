"""Replays published attempts as a model's samples, for `--model recorded/PATH`."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from arc import InputError, Task
from arc.files import expanded
from arc.grid import to_answer
from arc.submission import Attempt, attempts_in, refuse_other_edition
from arc.submission_files import ATTEMPTS, by_task, read_submission
from arc.task import digest
from arc.terminal import printable
from debate.models import tokens
from debate.models.chat import AttemptId, Reply, Request
from debate.models.recorded_metadata import dollars_in, model_in, text_in, usage_in
from debate.settings.models import RECORDED

FORM = f"{RECORDED}PATH[:first][@DOLLARS]"
HOW_TO_PRICE = f"Add the dollars for one attempt to its path, as in {RECORDED}PATH@0.50."
# A price begins with a digit, because a shell turns $1.31 into .31.
GIVEN = re.compile(
    rf"{RECORDED}(?P<path>.*?)(?:(?P<first>:first)|@(?P<price>[0-9]{{1,9}}(?:\.[0-9]+)?)){{0,2}}", re.DOTALL
)
IDENTITY = re.compile(r"recorded (\w+) attempts=([0-9])(?: price=([0-9.e-]+))?")


class RecordedSpec(NamedTuple):
    """Holds the parts of a value of --model that begins with recorded/."""

    path: Path
    is_first_only: bool
    price: float | None
    """The dollars for an attempt whose file gives none."""

    @classmethod
    def of(cls, given: str) -> Self:
        parts = GIVEN.fullmatch(given)
        if not (parts and parts["path"]):
            raise InputError(f"{given}: name a submission's file or folder, as in {FORM}")
        price = float(parts["price"]) if parts["price"] else None
        return cls(expanded(parts["path"]), bool(parts["first"]), price)

    @property
    def name(self) -> str:
        """The model's name in runs. It has no folder, so that it can be published, and the files can be moved."""
        path = self.path.resolve() if self.path.name in ("", "..") else self.path
        return RECORDED + printable(path.stem if path.suffix.lower() in (".json", ".csv") else path.name)

    def __str__(self) -> str:
        price = "" if self.price is None else f"@{self.price:.12f}".rstrip("0").rstrip(".")
        return printable(f"{RECORDED}{self.path}{':first' * self.is_first_only}{price}")


class RecordedIdentity(NamedTuple):
    """Holds the parts of a recorded model's identity. So a stored run tells what the model can give, without files."""

    content: str
    """A hash of the files' content."""
    attempts: int
    """How many attempts at each test input count as samples."""
    price: float | None

    @classmethod
    def of(cls, identity: str) -> Self | None:
        """Returns None for any other kind of model."""
        parts = IDENTITY.fullmatch(identity)
        return cls(parts[1], int(parts[2]), float(parts[3]) if parts[3] else None) if parts else None

    def spec_for(self, name: str) -> RecordedSpec:
        """Returns the spec of a model whose path is not known, as in a bundle."""
        return RecordedSpec(Path(name.rpartition("/")[2]), self.attempts == 1, self.price)

    def __str__(self) -> str:
        price = "" if self.price is None else f" price={self.price}"
        return f"recorded {self.content} attempts={self.attempts}{price}"


def sample_limit(identity: str, repeats: int = 1) -> int | None:
    """Returns how many samples a model can give in one case, or None if there is no limit.

    Repeats must be independent, so they divide the recorded attempts among them.
    """
    recorded = RecordedIdentity.of(identity)
    return recorded.attempts // repeats if recorded else None


@dataclass(frozen=True)
class Files:
    """Holds a submission as it was read, for all the models that replay it."""

    path: Path
    body: dict[str, object]
    content: str
    attempts: int
    has_dollars: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder; the model is written as {FORM}")
        body = read_submission(path, ())
        lists = [entries for entries in body.values() if isinstance(entries, list)]
        entries = [entry for entries in lists for entry in entries if isinstance(entry, dict)]
        has_second = any(entry.get(ATTEMPTS[1]) for entry in entries)
        attempts = [attempt for entry in entries for attempt in map(entry.get, ATTEMPTS) if isinstance(attempt, dict)]
        has_dollars = any(dollars_in(attempt.get("metadata")) for attempt in attempts)
        return cls(path, body, digest(body), 2 if has_second else 1, has_dollars)

    async def close(self) -> None:
        pass


class Recording:
    """A model that answers each request with the recorded attempt that it names. It never reads the prompt."""

    def __init__(self, files: Files, spec: RecordedSpec) -> None:
        self.files, self.price = files, spec.price
        self.usable = 1 if spec.is_first_only else files.attempts
        """How many attempts at each test input count as samples."""
        self.identity = str(RecordedIdentity(files.content, self.usable, spec.price))
        self.attempts: dict[AttemptId, Attempt] = {}
        self.missing: list[str] = []
        """The run's tasks that the files lack."""

    @property
    def has_price(self) -> bool:
        return self.files.has_dollars or self.price is not None

    def cost_of(self, metadata: object) -> float | None:
        """Returns the dollars of an attempt at a task that the files have, or None if they are not known."""
        cost = dollars_in(metadata) or self.price
        is_unbilled = self.files.has_dollars and usage_in(metadata) is None
        return 0.0 if cost is None and is_unbilled else cost

    @property
    def unpriced(self) -> int:
        """How many of the attempts that a run can take have no known dollars."""
        usable = [attempt for attempt in self.attempts.values() if attempt.number < self.usable]
        return sum(self.cost_of(attempt.metadata) is None for attempt in usable)

    def take_up(self, tasks: Iterable[Task]) -> None:
        """Finds the attempts at a run's tasks, or raises InputError if the files are for other tasks."""
        path, body, by_id = self.files.path, self.files.body, {task.id: task for task in tasks}
        body = by_task(body, by_id) if path.is_dir() else body
        if not by_id.keys() & body.keys():
            raise InputError(
                f"{path} has no attempt at any of the run's tasks; name the set that it answers with --data"
            )
        refuse_other_edition(path, body, list(by_id.values()))
        self.missing = [id for id in by_id if id not in body]
        for id, task in by_id.items():
            for attempt in attempts_in(body.get(id) or [], len(task.puzzle.tests), f"{path}, task {id}"):
                self.attempts.setdefault(AttemptId(id, attempt.test, attempt.number), attempt)

    async def reply(self, request: Request, seed: int) -> Reply:
        """Returns the recorded reply, with the recorded answer as its last line. Without an answer it is `empty`."""
        attempt = self.attempts.get(request.attempt) if request.attempt else None
        grid, metadata = (to_answer(attempt.answer), attempt.metadata) if attempt else (None, None)
        answer = f"<answer>{json.dumps(grid)}</answer>" if grid else ""
        text = f"{text_in(metadata)}\n{answer}".strip()
        is_missing = request.attempt is not None and request.attempt.task in self.missing
        cost = 0.0 if is_missing and self.has_price else self.cost_of(metadata)
        usage = (usage_in(metadata) or tokens.estimated_usage(request, text)).model_copy(update={"cost_usd": cost})
        return Reply(text=text, ending="stop" if grid else "empty", usage=usage, served_by=model_in(metadata))
