"""Defines an agent as plain data. Its other traits, such as its kind of answer and its tools, come from its model."""

from dataclasses import dataclass, field

from arc import Puzzle
from arc.views import ORIGINAL, View
from debate.store.records import Sight


@dataclass(frozen=True)
class Agent:
    """An agent has a seat, counted from 0, the name of its model, an optional role and a view of the puzzle.

    A helper has its name in `helper`, and `sees` says how much of the puzzle it is shown. It may have a `puzzle`
    of its own.
    """

    seat: int
    """The agent's position in the panel, counted from 0."""
    model: str
    """The name of its model."""
    role: str | None = None
    """Its --role, if it has one."""
    view: View = ORIGINAL
    """The view in which it sees the puzzle."""
    helper: str | None = None
    sees: Sight = "puzzle"
    puzzle: Puzzle | None = field(default=None, hash=False, repr=False)

    @property
    def other_puzzle(self) -> str | None:
        return self.puzzle.hash if self.puzzle else None
