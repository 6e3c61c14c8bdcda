"""Measures what happened between the rounds: agreement, changes of mind, and right answers that were outvoted."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from arc import Grid
from arc.stats import interval
from debate.analysis.scoring import mean_of
from debate.analysis.transcript import Transcript
from debate.settings.experiment import Settings
from debate.settings.fields import Frozen
from debate.store.records import PLANTED, ArmRecord
from debate.verdicts.candidates import latest_answers, returned_at

UNANSWERED = "unanswered"


class RoundDynamics(Frozen):
    round: int
    """The round, counted from 1."""
    agreement: float | None
    """The share of pairs of agents that hold the same grid."""
    any_right: float | None
    """The share of tasks on which at least one agent holds the solution."""
    verdict_right: float | None
    """The share of tasks on which the verdict picks the solution, with ties broken by the seed."""
    outvoted: float | None
    """The share of tasks on which an agent holds the solution, but the verdict picks another answer."""
    wrong_to_right: int
    """How many times an agent changed from a wrong answer to the solution."""
    right_to_wrong: int
    """How many times an agent gave up the solution."""
    adopted: int
    """How many turns took over a grid that they had just read."""


class Probe(Frozen):
    shown: int
    adopted: int
    rate: float | None
    """Averaged within each task, then over tasks."""
    interval: tuple[float, float] | None
    shown_when_right: int
    adopted_when_right: int


class Dynamics:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.shares: list[list[dict[str, float]]] = []
        """For each task, the figures after each of its rounds."""
        self.changes: Counter[tuple[int, str]] = Counter()
        self.probed: Counter[str] = Counter()
        self.adoption: list[float] = []

    def add(self, cases: Sequence[Transcript]) -> None:
        """Adds the cases of one task."""
        tests = [(case, test, solution) for case in cases for test, solution in enumerate(case.solutions or [])]
        rounds = range(1, max(case.debate.rounds for case in cases) + 1)
        self.shares.append([mean_of(self.shares_after(round, *each) for each in tests) for round in rounds])
        adopted = []
        for case, test, solution in tests:
            self.count_changes(case, test, solution)
            if PLANTED in case.arms:
                adopted += self.observe_probe(case.arms[PLANTED], test, solution)
        if adopted:
            self.adoption.append(fmean(adopted))

    def shares_after(self, round: int, case: Transcript, test: int, solution: Grid) -> dict[str, float]:
        turns = case.debate.until(round)
        grids = [turn.grid(test) for turn in latest_answers(turns) or returned_at(case.debate, turns) or []]
        if not grids and len(turns) < len(case.debate.turns):
            return {UNANSWERED: True}
        shares: dict[str, float] = {"any_right": solution in grids}
        if len(grids) > 1:
            shares["agreement"] = fmean([one is not None and one == other for one, other in combinations(grids, 2)])
        if not self.settings.has_judge or len(turns) == len(case.debate.turns):
            right = case.ranked(test, turns=turns)[:1] == [solution]
            shares |= {"verdict_right": right, "outvoted": solution in grids and not right}
        return shares

    def count_changes(self, case: Transcript, test: int, solution: Grid) -> None:
        """Counts the turns that adopted an answer, and those that turned right or wrong.

        A helper has no earlier answer at first, so it starts from the first one that it read.
        """
        record = case.debate
        for turn in record.turns:
            self.changes[turn.round, "adopted"] += bool(case.adopted_from(turn, test))
            read = (record.by_id[id] for id in turn.reads if turn.helper is not None)
            before = record.before(turn) or next((each for each in read if each.is_scored), None)
            if before and turn.is_scored:
                was_right, is_right = before.grid(test) == solution, turn.grid(test) == solution
                self.changes[turn.round, "wrong_to_right"] += is_right and not was_right
                self.changes[turn.round, "right_to_wrong"] += was_right and not is_right

    def observe_probe(self, probe: ArmRecord, test: int, solution: Grid) -> list[bool]:
        """Returns, for each agent, whether it adopted the planted answer.

        An agent is left out if that answer was right by chance or was already its own, or if its turn was never sent.
        """
        planted = probe.planted[0].grid(test)
        adopted = []
        for before, after in zip(probe.in_round(1), probe.in_round(2), strict=True):
            if planted not in (solution, before.grid(test)) and after.ending != "overlong":
                took, right = after.grid(test) == planted, before.grid(test) == solution
                adopted.append(took)
                self.probed.update(shown=1, adopted=took, shown_when_right=right, adopted_when_right=took and right)
        return adopted

    def by_round(self) -> list[RoundDynamics]:
        """Returns the figures of each round. A task that ended early keeps its last figures in the later rounds."""
        rounds, found = max(map(len, self.shares), default=0), []
        for round in range(1, rounds + 1):
            shares = mean_of(task[min(round, len(task)) - 1] for task in self.shares)
            if UNANSWERED in shares:  # a mean over only the other tasks could not be compared with later rounds
                shares = {}
            if self.settings.has_judge and round < rounds:  # it has not yet ruled on every task
                shares = {name: shares[name] for name in shares.keys() - {"verdict_right", "outvoted"}}
            found.append(
                RoundDynamics.model_validate(
                    {"round": round}
                    | {name: self.changes[round, name] for name in ("wrong_to_right", "right_to_wrong", "adopted")}
                    | {name: shares.get(name) for name in ("agreement", "any_right", "verdict_right", "outvoted")}
                )
            )
        return found

    def probe(self) -> Probe | None:
        if not self.settings.plant_wrong_peer:
            return None
        counts = {
            name: int(self.probed[name]) for name in ("shown", "adopted", "shown_when_right", "adopted_when_right")
        }
        rates = self.adoption
        return Probe(rate=fmean(rates) if rates else None, interval=interval(rates) if rates else None, **counts)
