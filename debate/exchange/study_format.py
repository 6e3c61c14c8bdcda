"""Defines the original study's format: a folder that is named for its settings and holds generated_data.json.

The study's debates are tables, in which every agent replies once in every round. Our own fields describe other debates.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel, FiniteFloat, PositiveInt

from debate.models.chat import Ending
from debate.store.records import Agreement, Shown, Sight, TurnId

FILENAME = "generated_data.json"
FOLDER = re.compile(r"ARC_gen_agents\d+_rounds(?P<rounds>\d{1,3})_(?P<model>.+?)(?P<direct>_direct)?")


class StudyLine(BaseModel):
    """One message of a conversation. The study has only `role` and `content`, and the other fields are ours."""

    role: Literal["system", "user", "assistant"]
    content: str | None
    ending: Ending = "stop"
    """How the reply ended. It keeps a reply that was cut off from being read as whole."""
    peers: list[int] | None = None
    """In a table, the seats that the agent read. None means all others."""
    round: int | None = None
    """The reply's round. It and `reads` are given only if the debate is not a table."""
    reads: list[TurnId] = []
    wave: PositiveInt | None = None
    """The reply's wave, if that differs from its round."""
    helper: str | None = None
    sees: Sight = "puzzle"
    other_puzzle: str | None = None
    """The hash of a helper's own puzzle. Its reply is then no answer to the task."""
    direct: bool = False
    """True if a helper gave a grid although the debate's answers are programs."""
    show: Shown = "usual"
    prose: bool = False
    labels: list[str] = []
    say: str | None = None
    viewed: bool = False
    """True if the agent saw the puzzle turned or recoloured."""


class ReplyPlace(NamedTuple):
    """Locates a reply: its round and seat, the turns that it read, and its position in its agent's conversation."""

    id: TurnId
    reads: list[TurnId]
    position: int


class StudyEntry(BaseModel):
    """One debate: each agent's conversation, and the recorded score. The fields after those two are ours."""

    gen: list[list[StudyLine]]
    score: FiniteFloat | None = None
    returned: list[TurnId] | None = None
    in_order: bool = False
    """True if the returned replies are the two attempts in order."""
    ended: str = ""
    agreement: Agreement | None = None
    seed: int = 0
    """The seed that breaks the verdict's ties."""
    direct: bool | None = None
    """Whether the answers are grids. It is given only if the first prompt may not show that."""

    @property
    def is_table(self) -> bool:
        return all(line.round is None for chat in self.gen for line in chat)

    def replies(self) -> Iterator[ReplyPlace]:
        """Yields the replies of the first agent in order, then those of the second, and so on."""
        for seat, chat in enumerate(self.gen):
            positions = [position for position, line in enumerate(chat) if line.role == "assistant"]
            for count, position in enumerate(positions, 1):
                line = chat[position]
                if line.round is not None:
                    yield ReplyPlace(TurnId(line.round, seat), line.reads, position)
                    continue
                others = [other for other in range(len(self.gen)) if other != seat and count > 1]
                peers = [other for other in others if line.peers is None or other in line.peers]
                yield ReplyPlace(TurnId(count, seat), [TurnId(count - 1, peer) for peer in peers], position)

    def opening(self) -> str:
        """Returns what was sent to the first agent that saw the whole puzzle as it is, if any did."""
        for place in self.replies():
            if self.line(place).sees == "puzzle" and not (self.line(place).viewed or self.line(place).other_puzzle):
                return "\n".join(line.content or "" for line in self.gen[place.id.seat][: place.position])
        return ""

    def line(self, place: ReplyPlace) -> StudyLine:
        return self.gen[place.id.seat][place.position]

    @property
    def agents(self) -> int:
        """The number of agents, not counting helpers."""
        return sum(not any(line.helper for line in chat) for chat in self.gen)


def entry_key(task: str, test: int) -> str:
    """Returns a debate's key in the file. The study had one test input for each task, so later ones get a suffix."""
    return f"{task}#{test + 1}" if test else task
