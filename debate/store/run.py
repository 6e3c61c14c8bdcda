"""Defines what is stored of a run besides its turns: its spec, its scoring and its provenance."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, Literal

from pydantic import Field

from arc import Task
from arc.task import Split, digest
from debate.models.local.provenance import TrainedOn
from debate.models.recording import sample_limit
from debate.settings.experiment import Settings
from debate.settings.fields import Frozen
from debate.settings.groups import DEFAULT_MARGIN
from debate.store.candidacy import Candidacy
from debate.store.records import Case, Pool, Vote
from debate.store.spec import Spec


class Circumstances(Frozen):
    """Records how a run came about, apart from its spec."""

    helper_identities: dict[str, str] = {}
    """The identities of the models that only the protocol's helpers used."""
    source: str
    split: Split | None = None
    """The half of the source from which --split took its tasks."""
    sizes: list[str] = []
    """The parameters that the protocol declares to be sizes."""
    version: str = Field(default_factory=lambda: version("arc-debate"))
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    sandbox_layers: list[str] = []
    first_compared: str | None = None
    """The metric by which the run was first compared, if a later command has asked for another."""


class Provenance(Circumstances):
    """Says what made a run besides its settings, such as its models, its data and the version of this package."""

    compared: str
    """The metric in which the result is scored and tested, as --metric takes it."""
    identities: dict[str, str]
    templates_hash: str
    """A hash of the user's templates that the run has rendered. Shipped templates never change."""
    has_own_templates: bool


class StoredNote(Frozen):
    """A fault that is known of a run, as a sentence that its results repeat."""

    about: Literal["scores", "voting"]
    text: str


class MemorySource(Frozen):
    """The run that --memory names, and what its method spent."""

    run: str
    cost_usd: float | None
    tokens: int


class Run(Circumstances):
    """A run is an experiment as it is kept in a store."""

    id: str = ""
    """It is given when the run is first stored, and never computed again."""
    name: str | None = None
    spec: Spec
    prices: dict[str, tuple[float, ...]] = {}
    """The prices that the user gave, by model."""
    access: dict[str, Any] = {}
    """The experiment's settings that say how this machine reaches the run's models, templates and functions."""
    source_texts: dict[str, str] = {}
    """The source code of the protocol and of a user's verdict, under "protocol" and "verdict". It is never run."""
    memory: MemorySource | None = None
    trained_on: dict[str, TrainedOn] = {}
    """For each tuned model, the tasks that it has seen."""
    cases: int
    metric: str
    """The metric of its headline score and of its tests, as --metric takes it."""
    metric_of_mean: str | None = None
    """The metric of the result's field `score`, for a run from before format 4 in which that was another one."""
    pool: Pool = "all"
    """The answers among which the verdict chooses. Every new run has all of them."""
    margin: float = DEFAULT_MARGIN
    settled_after: int | None = None
    """The number of tasks after which a sequential run ended."""
    skipped: list[str] = []
    """The tasks that --skip-failed left out."""
    tasks_available: int | None = None
    """The size of the set from which the run's tasks were drawn, if that is known."""
    votes: list[Vote] = []
    """The voting rules, once each has been given the size at which it spends what the method did."""
    entry: Candidacy | None = None
    """Its part in a search, if it was a candidate."""
    notes: list[StoredNote] = []
    refusal: str = ""
    """Why the run has no score, if its functions turned out not to repeat their turns."""

    @property
    def settings(self) -> Settings:
        return self.spec.settings

    @property
    def tasks(self) -> dict[str, str]:
        return self.spec.tasks

    @property
    def identities(self) -> dict[str, str]:
        """The identity of every model that the run has used, by name."""
        return self.spec.identities | self.helper_identities

    @property
    def sample_limits(self) -> dict[str, int]:
        """For each of the run's recorded models, the most samples that it can give in one case."""
        limits = {name: sample_limit(identity, self.settings.repeats) for name, identity in self.identities.items()}
        return {name: limit for name, limit in limits.items() if limit is not None}

    @property
    def provenance(self) -> Provenance:
        own = self.spec.own_templates_for(self.spec)
        return Provenance(
            **{name: getattr(self, name) for name in Circumstances.model_fields},
            compared=self.metric,
            identities=self.spec.identities,
            templates_hash=digest(own),
            has_own_templates=bool(own),
        )

    @property
    def taken(self) -> list[str]:
        """Returns the tasks that count in the run's result: none that was skipped or came after a sequential stop."""
        return [task for task in list(self.tasks)[: self.settled_after] if task not in self.skipped]

    @property
    def lacks_its_votes(self) -> bool:
        """Whether the voting rules have yet to be sized. A run whose voting is retired has played arms instead."""
        return self.settings.has_voting and not self.votes and "voting_rule" not in self.spec.retired

    def notes_about(self, subject: str) -> list[str]:
        return [note.text for note in self.notes if note.about == subject]

    def with_spec(self, **changes: Any) -> "Run":
        return self.model_copy(update={"spec": self.spec.but(**changes)})

    def cases_of(self, task: Task) -> int:
        """Returns how many cases the run has for this task."""
        return self.settings.repeats * len(groups_of_tests(task, self.settings.has_grid_seat))

    def has_finished(self, task: Task, cases: Sequence[Case], arm: str | None = None) -> bool:
        """Says whether all of a task's cases are complete. With `arm`, only that arm has to be complete in each."""
        done = sum(arm in case.arms and case.arms[arm].complete if arm else case.complete for case in cases)
        return done == self.cases_of(task) and not self.refusal


def groups_of_tests(task: Task, has_grid_seat: bool) -> list[list[int]]:
    """Returns the test inputs of each of a task's cases. A grid answers one test input, and a program answers all."""
    tests = list(range(len(task.puzzle.tests)))
    return [[test] for test in tests] if has_grid_seat else [tests]
