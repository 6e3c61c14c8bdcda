"""Defines what a run stores of the search in which it was a candidate. A search is known only by its candidates."""

from typing import Any, Literal

from debate.settings.fields import Frozen

Exit = Literal["behind", "too_dear", "out_of_money", "refused", "won"]


class Recipe(Frozen):
    """Says how a search made one of its own candidates from the experiments that it was given."""

    group: int
    """Which of the given settings it has. Experiments that differ only in their models are one group."""
    models: list[int]
    """Its models, by their places among those of the group."""
    settings: dict[str, Any]


class HeldOutTest(Frozen):
    """Names the run in which a winner played the test half."""

    run: str
    number: int
    """It counts the search's tests from 1. There is a second only if a higher --max-cost has changed the outcome."""
    cap: float | None
    """The --max-cost under which it was last played."""


class Entry(Frozen):
    """Holds a candidate's part in a search. Its run has only the tasks that it was given to play."""

    search: str
    number: int
    candidates: int
    """How many candidates the search has."""
    at_cost: tuple[float, Literal["cost_usd", "tokens"]] | None
    race_tasks: int
    race_hash: str
    """The number and the hash of the tasks that the race could use."""
    recipe: Recipe | None = None
    judged: int = 0
    """The number of tasks after which the race last looked at it."""
    exit: Exit | None = None
    """Why it plays no further task. It is None while it is in the race."""
    tests: list[HeldOutTest] = []
