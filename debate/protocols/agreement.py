"""Decides whether a panel agrees well enough to stop."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from debate.store.records import Agreement, Turn

AGREED = "the agents agreed"


def holds(rule: Agreement, turns: Sequence[Turn], agents: int) -> bool:
    """Says whether the turns meet the rule.

    `turns` are all answers so far in order, and `agents` is the panel's size.
    """
    if programs_agree(turns, rule.programs, agents):
        return True
    if rule.lead is not None:
        first, second, *_ = [*votes(turns), 0, 0]
        return first - second >= rule.lead
    latest = turns[-agents:]
    return rule.share is not None and len(latest) > 1 and max(votes(latest), default=0) >= rule.share * len(latest)


def programs_agree(turns: Sequence[Turn], needed: int, agents: int) -> bool:
    """Says whether `needed` different agents have programs that pass every training pair and give the same grids."""
    # Each seat counts once, so an agent cannot back itself. Added agents take the panel's seats in turn.
    backers = defaultdict(set)
    for turn in turns:
        if turn.answer and turn.answer.passes_all and (needed == 1 or None not in turn.answer.grids):
            backers[str(turn.answer.grids)].add(turn.seat if turn.helper else turn.seat % agents)
    return any(len(seats) >= needed for seats in backers.values())


def votes(turns: Sequence[Turn]) -> list[int]:
    """Returns how many turns gave each grid, largest count first."""
    return sorted(Counter(str(turn.grid()) for turn in turns if turn.read_by and turn.grid()).values(), reverse=True)
