"""Collects the distinct answers that a verdict ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from pydantic_core import to_json

from arc import Grid, Puzzle
from debate.store.records import Answer, ArmRecord, Pool, Turn, of_the_panel, standing


@dataclass(frozen=True)
class Candidate:
    """A distinct grid for one test input, and the turns that gave it."""

    grid: Grid
    """The grid."""
    turns: list[Turn]
    """The turns that gave it."""

    @property
    def answers(self) -> list[Answer]:
        return [turn.answer for turn in self.turns if turn.answer]


def candidates_of(turns: Sequence[Turn], test: int, seed: int, puzzle: Puzzle) -> list[Candidate]:
    """Groups the turns by the grid that they gave for one test input.

    The order of the candidates is drawn from the seed and never depends on seats, so a stable sort breaks ties fairly.
    """
    candidates: list[Candidate] = []
    for turn in turns:
        grid = turn.grid(test)
        if grid is None:
            continue
        same = next((candidate for candidate in candidates if candidate.grid == grid), None)
        if same:
            same.turns.append(turn)
        else:
            candidates.append(Candidate(grid, [turn]))
    if len(candidates) > 1:
        # This is the order of `arc.task.digest`, which takes several times as long.
        candidates.sort(key=lambda candidate: sha256(to_json([seed, puzzle.hash, candidate.grid])).digest())
    return candidates


def latest_answers(turns: Sequence[Turn]) -> list[Turn]:
    """Returns the answers that stand after `turns`, whoever gave them.

    An agent's answer stands until it gives another. A helper's stands for its own round, and a round in which only
    helpers answer replaces everything before it, as a new layer or generation does.
    """
    answers = [turn for turn in turns if turn.is_scored]
    latest = [turn for turn in answers if turn.round == answers[-1].round]
    by_helpers = [turn for turn in latest if turn.helper is not None]
    return latest if len(by_helpers) == len(latest) else standing(turns) + by_helpers


def returned_at(record: ArmRecord, turns: Sequence[Turn]) -> list[Turn] | None:
    """Returns the protocol's returned turns, or None if it returned None or `turns` are only part of the arm."""
    return record.returned_turns if len(turns) == len(record.turns) else None


def pooled(record: ArmRecord, turns: Sequence[Turn], pool: Pool) -> list[Turn]:
    """Returns the turns that the verdict ranks after `turns`: each agent's last answer, or all the panel's answers.

    If `turns` are the whole arm and the protocol returned turns, those are ranked instead.
    """
    returned = returned_at(record, turns)
    if returned is not None:
        return returned
    return standing(turns) if pool == "last" else [turn for turn in of_the_panel(turns) if turn.read_by]


def contending(record: ArmRecord, turns: Sequence[Turn], pool: Pool) -> list[Turn]:
    """Returns the pooled turns that can win the first attempt.

    A program from any round can win, because its training results support it. A grid can win only if it is its agent's
    last answer.
    """
    if pool == "last" or returned_at(record, turns) is not None:
        return pooled(record, turns, pool)
    programs = [turn for turn in pooled(record, turns, pool) if turn.answer and turn.answer.program]
    return programs + [turn for turn in standing(turns) if turn.answer and not turn.answer.program]


def on_the_way(turns: Sequence[Turn]) -> tuple[list[Turn], list[Turn]]:
    """Returns what `pooled` and `contending` do, with helpers' answers, for a protocol that has not ended yet."""
    answers = [turn for turn in turns if turn.read_by and turn.is_scored]
    programs = [turn for turn in answers if turn.answer and turn.answer.program]
    return answers, programs + [turn for turn in latest_answers(turns) if turn.answer and not turn.answer.program]
