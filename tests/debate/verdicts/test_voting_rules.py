"""The voting rules and their sizes, on seeded random samples."""

import random

import pytest

from debate.store.records import Vote
from debate.verdicts.voting_rules import Bank, Count, Sample, Spend, size_for


def sample(backs, is_program=False, tokens=1):
    return Sample(Spend(None, tokens), backs, is_program)


@pytest.mark.parametrize(
    ("rule", "is_program", "answers", "taken"),
    [
        ("fixed", False, [1] * 9, None),
        ("quick", False, [1, 2, 1, None, 1], 5),
        ("careful", False, [1, 1, 1, 2, 1, 1], 6),
        ("quick", True, [None, None, 1], 3),
        ("careful", True, [1, 2, None, 2], 4),
    ],
)
def test_where_each_rule_stops(rule, is_program, answers, taken):
    count, stops = Count(rule), []
    for answer in answers:
        count.add("m", sample(answer, is_program))
        stops.append(count.has_stopped)
    assert (stops.index(True) + 1 if any(stops) else None) == taken


@pytest.mark.parametrize("rule", ["fixed", "quick", "careful"])
@pytest.mark.parametrize("seed", range(5))
def test_a_rule_has_one_size_at_which_it_spends_what_it_is_given(rule, seed):
    rng, spend = random.Random(seed), 2000
    banks = [
        Bank(rng.random(), {"m": [sample(rng.randrange(9), tokens=rng.randint(1, 9)) for _ in range(40)]})
        for _ in range(60)
    ]
    vote, wanted, is_settled = size_for(Vote(rule=rule, models=["m"]), banks, spend, "tokens")
    taken = [bank.samples["m"][: counts["m"]] for bank, counts in zip(banks, wanted, strict=True)]
    assert is_settled and sum(each.spend.tokens for samples in taken for each in samples) == pytest.approx(spend, abs=5)
    assert max(map(len, taken)) == int(vote.size) + 1
    too_few = [Bank(bank.offset, {"m": bank.samples["m"][:3]}) for bank in banks]
    assert not size_for(vote, too_few, spend, "tokens").is_settled
