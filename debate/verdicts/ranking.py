"""Computes the panel's decision from stored turns. It makes no call and runs none of the user's code."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from arc import Grid, Puzzle
from debate.settings.experiment import Settings, standard_verdict
from debate.store.records import ArmRecord, Pool, Ruling, Turn
from debate.verdicts.candidates import Candidate, candidates_of, contending, on_the_way, pooled, returned_at
from debate.verdicts.merits import RULES, Evidence, by_function


@dataclass(frozen=True)
class Decision:
    """A ranking of grids that keeps its ties. The order within a tie is drawn from the seed."""

    leaders: list[Grid]
    """The grids that are tied for the first attempt."""
    tiers: list[list[Grid]]
    """All the grids in groups of equal merit, best first. The second attempt is taken from these."""

    @property
    def ranked(self) -> list[Grid]:
        first = self.leaders[:1]
        return first + [grid for tier in self.tiers for grid in tier if grid not in first]

    def chance_in_two(self, solution: Grid) -> float:
        """Returns the probability that one of the two attempts is right if ties are broken at random."""

        def given(first: Grid) -> float:
            seconds = next(filter(None, ([grid for grid in tier if grid != first] for tier in self.tiers)), [])
            return 1.0 if first == solution else seconds.count(solution) / max(1, len(seconds))

        return fmean(map(given, self.leaders)) if self.leaders else 0.0

    def untied(self) -> "Decision":
        """Returns the decision with its ties broken by the seed."""
        return Decision(self.leaders[:1], [[grid] for grid in self.ranked])


@dataclass(frozen=True)
class Ranker:
    """Ranks the answers of one arm of a case."""

    settings: Settings
    pool: Pool
    debate: ArmRecord
    puzzle: Puzzle
    seed: int

    @property
    def verdict(self) -> str:
        return self.debate.verdict or self.settings.verdict

    @property
    def contenders(self) -> list[Turn]:
        """The turns that count when the first attempt is chosen. A user's verdict is given more than the others."""
        counted = contending if self.verdict in RULES else pooled
        return counted(self.debate, self.debate.turns, self.pool)

    def decide(self, test: int, turns: Sequence[Turn] | None = None) -> Decision:
        """Ranks the answers to a test input at the end of the arm, or after its first `turns` if those are given."""
        turns = self.debate.turns if turns is None else turns
        rulings = [each for each in self.debate.rulings if each.test == test and each.turns in (None, len(turns))]
        # A user's verdict has ranked only the panel's answers, and reading a store never runs it.
        if len(turns) < len(self.debate.turns) and self.pool == "all" and self.verdict in RULES:
            ranked, contenders = on_the_way(turns)
        else:
            ranked, contenders = pooled(self.debate, turns, self.pool), contending(self.debate, turns, self.pool)
        candidates = candidates_of(ranked, test, self.seed, self.puzzle)
        everything = self.among(candidates, rulings)
        if self.debate.in_order and returned_at(self.debate, turns):
            attempts = [each.grid for each in sorted(candidates, key=lambda each: ranked.index(each.turns[0]))]
            everything = Decision(attempts[:1], [[grid] for grid in attempts])
            if len(attempts) > 1:
                return everything
        if returned_at(self.debate, turns) is not None and len(candidates) == 1:
            return Decision(everything.leaders, everything.tiers and self.among_all_answers(test).tiers)
        if not self.settings.has_grid_seat or self.verdict not in RULES or contenders == ranked:
            return everything
        leaders = self.among(candidates_of(contenders, test, self.seed, self.puzzle), rulings).leaders
        return Decision(leaders, everything.tiers)

    def among_all_answers(self, test: int) -> Decision:
        """Ranks every answer of the arm by the standard verdict, for a protocol that returned no second attempt."""
        record = self.debate.model_copy(update={"verdict": standard_verdict(self.settings.direct)})
        answers = [turn for turn in record.turns if turn.read_by and turn.is_scored]
        return replace(self, debate=record).among(candidates_of(answers, test, self.seed, self.puzzle))

    def among(self, candidates: Sequence[Candidate], rulings: Sequence[Ruling] = ()) -> Decision:
        """Ranks these candidates by the verdict's rule."""
        merits = RULES.get(self.verdict, by_function)(candidates, Evidence(self.settings, self.debate, rulings))
        rated = [(merit, candidate) for merit, candidate in zip(merits, candidates, strict=True) if merit is not None]
        best_first = sorted(rated, key=lambda pair: pair[0], reverse=True)
        tiers = [[each.grid for _, each in tied] for _, tied in itertools.groupby(best_first, lambda pair: pair[0])]
        return Decision(tiers[0] if tiers else [], tiers)
