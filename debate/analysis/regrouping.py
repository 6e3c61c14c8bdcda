"""Scores voting with less noise under --repeats, by regrouping the samples of all repeats into new votes.

A sample is as likely to have come in one repeat as in another. So exchanging samples between repeats leaves voting's
expected score as it is, and the mean over many such exchanges depends less on which samples happened to meet.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from debate.analysis.scoring import Scorer, Scores, mean_of
from debate.store.records import VOTING, Turn
from debate.verdicts.candidates import Candidate, candidates_of
from debate.verdicts.rules import RULES

REGROUPINGS = 20


def can_regroup(arm: str, scorers: Sequence[Scorer]) -> bool:
    """Says whether the arm is a vote that is scored so. `scorers` are those of one task."""
    if not (scorers and arm.startswith(VOTING)):
        return False
    run = scorers[0].case.run
    # A judge has ruled only on the votes that were held. And where the samples decide how many are drawn, as when
    # voting stops early, exchanging them changes the expected score.
    is_by_rule = not scorers[0].case.settings.has_judge and scorers[0].case.ranker(arm).verdict in RULES
    has_fixed_sizes = not any(each.case.arms[arm].waves for each in scorers)
    is_wanted = run.settings.repeats > 1 and scorers[0].averages and "voting_rule" not in run.spec.retired
    return is_wanted and is_by_rule and has_fixed_sizes


def regrouped_scores(arm: str, scorers: Sequence[Scorer]) -> Scores:
    """Returns the verdict's mean scores on a task. There is a scorer for each of its repeats and test inputs."""
    by_test = defaultdict(list)
    for scorer in scorers:
        by_test[scorer.case.tests[scorer.test]].append(scorer)
    scores = []
    for repeats in by_test.values():
        scorer, votes = repeats[0], [each.case.arms[arm].turns for each in repeats]
        case, ranker = scorer.case, scorer.case.ranker(arm)
        candidates = candidates_of([turn for vote in votes for turn in vote], scorer.test, case.seed, case.puzzle)
        for vote in regrouped(votes, case.puzzle.hash):
            voters = set(map(id, vote))  # the turns of different repeats have the same rounds and seats
            backed = (Candidate(each.grid, [turn for turn in each.turns if id(turn) in voters]) for each in candidates)
            scores.append(scorer.of_decision(ranker.among([each for each in backed if each.turns])))
    return mean_of(scores)


def regrouped(votes: Sequence[Sequence[Turn]], seed: str) -> Iterator[list[Turn]]:
    """Yields new votes of the same sizes. A sample keeps its seat, so each vote keeps its mix of models and roles."""
    rng, alike = random.Random(seed), defaultdict(list)
    for vote in votes:
        for turn in vote:
            alike[turn.seat, turn.model].append(turn)
    for _ in range(REGROUPINGS):
        shuffled = {place: rng.sample(turns, len(turns)) for place, turns in alike.items()}
        for vote in votes:
            yield [shuffled[turn.seat, turn.model].pop() for turn in vote]
