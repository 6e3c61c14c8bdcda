"""Scores an arm's answers to one test input, at its end or on the way there."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from arc import Grid
from arc.metrics import METRICS
from debate.analysis.transcript import Transcript, opening_of
from debate.settings.experiment import JUDGED, standard_verdict
from debate.store.records import DEBATE, VOTING, ArmRecord, Turn, of_the_panel
from debate.verdicts.candidates import Candidate, candidates_of, latest_answers, returned_at
from debate.verdicts.merits import RULES
from debate.verdicts.ranking import Decision

Scores = dict[str, float]
"""By names such as `verdict.exact`."""
BothWays = tuple[Scores, Scores]
"""First with the verdict's ties broken by the seed, then with them at their expected value."""
MAX_SUBSETS = 70


class Scorer:
    """Scores one test input of a case. Under the pool "last", ties break by the seed and no average is taken."""

    def __init__(self, case: Transcript, test: int) -> None:
        assert case.solutions
        self.case, self.test = case, test
        self.solution, self.given = case.solutions[test], case.puzzle.tests[test]
        self.averages = case.run.pool == "all"
        self.known_grids: list[tuple[Grid | None, Scores]] = []
        self.known_stages: dict[tuple[str, int], BothWays] = {}

    def at_end(self, arm: str) -> Scores:
        """Returns an arm's final scores as comparisons take them."""
        return self.final(arm)[1]

    def final(self, arm: str) -> BothWays:
        record = self.case.arms[arm]
        others = self.of_agents(latest_answers(record.turns) or record.planted_answers)
        others |= self.of_agents(self.case.final_turns(arm), "panel") | named("copy_input", self.of_grid(self.given))
        return self.both_ways(others, self.case.ranker(arm).decide(self.test))

    def after(self, arm: str, turns: Sequence[Turn]) -> BothWays:
        """Returns the scores after an arm's first few turns. There are none before anyone was asked for an answer."""
        if (arm, len(turns)) not in self.known_stages:
            self.known_stages[arm, len(turns)] = self.score_stage(arm, turns)
        return self.known_stages[arm, len(turns)]

    def score_stage(self, arm: str, turns: Sequence[Turn]) -> BothWays:
        record, ranker = self.case.arms[arm], self.case.ranker(arm)
        # Samples that could stop early are in no random order, and a user's verdict has ranked only the first ones.
        any_will_do = self.averages and arm.startswith(VOTING) and not record.waves and ranker.verdict in RULES
        held = record.turns if any_will_do else latest_answers(turns) or returned_at(record, turns)
        if not held:
            return {}, {}
        agents = self.of_agents(held)
        # A judge rules only at the end, and a user's verdict has not seen the helpers' answers.
        if ranker.verdict in JUDGED or not (ranker.verdict in RULES or of_the_panel(turns)):
            return agents, agents
        if any_will_do:
            scores = agents | self.over_subsets(arm, len(turns))
            return scores, scores
        return self.both_ways(agents, ranker.decide(self.test, turns))

    def opening(self) -> BothWays:
        """Returns the scores of the method's first answers.

        A judge or a returned answer says nothing about those, so then the standard vote decides among them.
        """
        record, settings = self.case.debate, self.case.settings
        turns = opening_of(record)
        is_returned = record.returned is not None and len(turns) == len(record.turns)
        if of_the_panel(turns) and not (settings.has_judge or is_returned):
            return self.after(DEBATE, turns)
        by_helpers = [turn.model_copy(update={"helper": None}) for turn in turns if turn.is_scored]
        answers = of_the_panel(turns) or by_helpers or record.planted_answers
        vote = ArmRecord(turns=answers, verdict=standard_verdict(settings.direct))
        return self.both_ways(self.of_agents(answers), replace(self.case.ranker(DEBATE), debate=vote).decide(self.test))

    def both_ways(self, others: Scores, decision: Decision) -> BothWays:
        by_seed = others | self.of_decision(decision.untied())
        has_tie = any(len(tied) > 1 for tied in [decision.leaders, *decision.tiers])
        return by_seed, others | self.of_decision(decision) if has_tie and self.averages else by_seed

    def over_subsets(self, arm: str, size: int) -> Scores:
        """Returns the verdict of so many samples, averaged over which ones they are."""
        case, ranker = self.case, self.case.ranker(arm)
        candidates = candidates_of(case.arms[arm].turns, self.test, case.seed, case.puzzle)
        # A verdict sees only a sample's grid and results, so subsets that are alike in those are ranked once.
        kinds = {
            turn.seat: (number, turn.answer.passed, turn.answer.stated or 0, turn.answer.per_token or 0)
            for number, each in enumerate(candidates)
            for turn in each.turns
            if turn.answer
        }
        known: dict[object, Scores] = {}
        rows = []
        for seats in subsets([turn.seat for turn in case.arms[arm].turns], size):
            alike = tuple(sorted(kinds[seat] for seat in seats & kinds.keys()))
            if alike not in known:
                backed = (Candidate(each.grid, [one for one in each.turns if one.seat in seats]) for each in candidates)
                known[alike] = self.of_decision(ranker.among([each for each in backed if each.turns]))
            rows.append(known[alike])
        return mean_of(rows)

    def of_agents(self, turns: Sequence[Turn], who: str = "agents") -> Scores:
        return named(who, mean_of([self.of_grid(turn.grid(self.test)) for turn in turns] or [self.of_grid(None)]))

    def of_decision(self, decision: Decision) -> Scores:
        firsts = list(map(self.of_grid, decision.leaders)) or [self.of_grid(None)]
        in_two = {name: decision.chance_in_two(self.solution) for name in METRICS if METRICS[name].has_two_attempts}
        return named("verdict", mean_of(firsts) | in_two)

    def of_grid(self, grid: Grid | None) -> Scores:
        for known, scores in self.known_grids:
            if known is grid or known == grid:
                return scores
        self.known_grids.append((grid, grid_scores(grid, self.solution, self.given)))
        return self.known_grids[-1][1]


def subsets(seats: Sequence[int], size: int) -> list[set[int]]:
    """Returns all subsets if they are few, and else evenly spaced ones that hold every seat about equally often."""
    if math.comb(len(seats), size) <= MAX_SUBSETS:
        return list(map(set, itertools.combinations(seats, size)))
    circle = random.Random(0).sample(seats, len(seats)) * 2
    count = min(len(seats), MAX_SUBSETS)
    starts = (number * len(seats) // count for number in range(count))
    return [set(circle[start : start + size]) for start in starts]


def grid_scores(answer: Grid | None, solution: Grid, given: Grid) -> Scores:
    return {name: metric.score(answer, solution, given) for name, metric in METRICS.items()}


def named(who: str, scores: Scores) -> Scores:
    return {f"{who}.{metric}": score for metric, score in scores.items()}


def mean_of(rows: Iterable[Scores]) -> Scores:
    """Returns each score's mean over the rows that have it."""
    listed = list(rows)
    if len(listed) == 1:
        return listed[0]
    columns = defaultdict(list)
    for row in listed:
        for name, score in row.items():
            columns[name].append(score)
    return {name: fmean(scores) for name, scores in columns.items()}


def shared_names(rows: Sequence[Scores]) -> list[str]:
    """Returns the names of the scores that every row has."""
    everywhere = set(rows[0]).intersection(*rows)
    return [name for name in rows[0] if name in everywhere]
