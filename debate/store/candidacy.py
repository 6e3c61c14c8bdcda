"""Defines what a run stores of the search in which it was a candidate. A search is known only by its candidates."""

from typing import Any, Literal

from debate.settings.fields import Frozen
from debate.store.spec import Spec

Exit = Literal["behind", "too_dear", "out_of_money", "refused", "unscored", "won"]


class Recipe(Frozen):
    """Says how a search made one of its own candidates from the experiments that it was given."""

    group: int
    """Which of the given settings it has. Experiments that differ only in their models are one group."""
    models: list[int]
    """Its models, by their places among those of the group."""
    settings: dict[str, Any]


class Candidacy(Frozen):
    """Holds a candidate's part in a search. Its run has only the tasks that it was given to play."""

    search: str
    number: int
    candidates: int
    """How many candidates the search has."""
    at_cost: float | None
    unit: Literal["cost_usd", "tokens"]
    """The unit of `at_cost`, and of the costs that break ties."""
    race_tasks: int
    race_hash: str
    """The number and the hash of the tasks that the race could use."""
    recipe: Recipe | None = None
    judged: int = 0
    """The number of tasks after which the race last looked at it."""
    exit: Exit | None = None
    """Why it plays no further task. It is None while it is in the race."""
    test: str | None = None
    """The run in which it plays the test half, if it has won and its test has begun."""


class RemovedSpec(Spec):
    """Holds what is kept of a removed run, so that its spend still counts against the right cap."""

    entry: Candidacy | None = None
