"""Defines the voting rules, and sizes each so that it spends what a method did.

A *sample* is the answer of a model that has read only the task. A model's samples for one case form one sequence, and a
vote takes the first few of it. How many depends on costs and on agreement, and never on which answer is right.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, NamedTuple, TypeVar

from arc.task import digest
from debate.models.chat import total_cost
from debate.settings.experiment import standard_verdict
from debate.settings.models import name_of_variant, split_variant
from debate.store.records import Agreement, ArmRecord, Case, Receipt, Rule, Turn, Vote

Unit = Literal["cost_usd", "tokens"]
STOPS: dict[Rule, Agreement | None] = {
    "fixed": None,
    "quick": Agreement(programs=1, lead=2),
    "careful": Agreement(programs=2, lead=4),
}
"""For each rule, how many passing programs must agree, or by how many votes a grid must lead, before it stops."""
MOST_SAMPLES = 1000
# A size that leaves less than this share of the spend unused is not worth another wave of calls.
CLOSE_ENOUGH = 0.01
CURVE_SHARES = (0, 0.25, 0.5, 0.75, 1)


Model = TypeVar("Model")


class Spend(NamedTuple):
    cost_usd: float | None
    tokens: float

    @property
    def amount(self) -> float:
        """Its dollars, or if there are none its tokens."""
        return self.cost_usd or self.tokens

    @classmethod
    def of(cls, calls: Sequence[Receipt]) -> "Spend":
        usages = list({call.key: call.usage for call in calls}.values())
        return cls(total_cost(usages), sum(usage.tokens for usage in usages if usage))


class Sample(NamedTuple):
    """Holds what sizing a vote needs to know of one sample. It says nothing of the solution."""

    spend: Spend
    backs: int | None
    """A hash of the grids that it gave, if it is a grid or a passing program."""
    is_program: bool

    @classmethod
    def of(cls, turn: Turn) -> "Sample":
        answer = turn.answer
        is_program = bool(answer and answer.program)
        if answer is None or (is_program and not answer.passes_all):
            return cls(Spend.of(turn.receipts), None, is_program)
        grids = tuple(tuple(map(tuple, grid or ())) for grid in answer.grids)
        return cls(Spend.of(turn.receipts), hash(grids), is_program)


@dataclass
class Count:
    """Counts the samples of one vote on one case, and knows when its rule stops."""

    rule: Rule
    taken: Counter[str] = field(default_factory=Counter)
    """The number of samples so far, by model."""
    grids: Counter[int] = field(default_factory=Counter)
    programs: Counter[int] = field(default_factory=Counter)
    has_stopped: bool = False

    def add(self, model: str, sample: Sample | None) -> None:
        """Counts a model's next sample. One that has not been drawn yet is None, and stops nothing."""
        self.taken[model] += 1
        stop = STOPS[self.rule]
        if sample and not any(sample.spend):  # The task does not fit the model, so no later sample will either.
            self.has_stopped = True
        elif stop is None or sample is None or sample.backs is None:
            return
        elif sample.is_program:
            self.programs[sample.backs] += 1
            self.has_stopped = self.programs[sample.backs] >= stop.programs
        else:
            self.grids[sample.backs] += 1
            first, second, *_ = [*heapq.nlargest(2, self.grids.values()), 0]
            self.has_stopped = first - second >= (stop.lead or 0)


def offset_of(case: Case) -> float:
    """Returns a number between 0 and 1. A case gets one more sample if the fraction of a vote's size reaches it."""
    return (1 + int(digest("vote", case.task, case.tests, case.seed)[:13], 16)) / (1 + 16**13)


class Bank(NamedTuple):
    """Holds the samples of one case by model, each model's in the order of their seats."""

    offset: float
    samples: Mapping[str, Sequence[Sample]]
    limits: Mapping[str, int] = {}
    """The most samples that each recorded model can give."""


class Sizing(NamedTuple):
    vote: Vote
    """The vote at the largest size that the spend pays for and the samples allow."""
    wanted: list[Counter[str]]
    """For each bank, how many samples of each model the vote is expected to need."""
    is_settled: bool
    """False if a larger vote would fit the spend, but the samples for it are missing."""


def size_for(vote: Vote, banks: Sequence[Bank], spend: float, unit: Unit) -> Sizing:
    """Gives a vote the size at which it spends this much on all the banks' cases together.

    As the size grows, the cases take their next samples in the order of their offsets. A missing sample is taken to
    cost as much as its case's others, or as the model's samples do on average. Each model must have at least one.
    """
    costs = Costs(banks, unit)
    counts = [Count(vote.rule) for _ in banks]
    order = sorted(range(len(banks)), key=lambda case: banks[case].offset)
    # Until a case has its first sample, the fallback answers it.
    saved = [costs.of(case, vote.fallback, 0) if vote.fallback else 0.0 for case in range(len(banks))]
    spent, size, shortfall, ran_out = sum(saved), 0.0, None, False
    for number, case in steps(order, counts):
        model, count = vote.model_of(number), counts[case]
        sample, cost = costs.sample(case, model, count.taken[model]), costs.of(case, model, count.taken[model])
        more = cost - (saved[case] if number == 0 else 0)
        if more and spent + more / 2 > spend and (number > 0 or vote.fallback):
            break
        if count.taken[model] == banks[case].limits.get(model):
            ran_out = spent < (1 - CLOSE_ENOUGH) * spend
            break
        if sample is None and shortfall is None:
            shortfall = 1 - spent / spend if number and spend else 1
        spent += more
        count.add(model, sample)
        size = size if shortfall is not None else number + banks[case].offset
    is_needed = any(size < bank.offset for bank in banks)
    sized = vote.model_copy(update={"size": size, "fallback": vote.fallback if is_needed else None, "ran_out": ran_out})
    return Sizing(sized, [count.taken for count in counts], shortfall is None or shortfall < CLOSE_ENOUGH)


def steps(order: Sequence[int], counts: Sequence[Count]) -> Iterator[tuple[int, int]]:
    """Yields the number of each next sample with its case, in the order in which a growing vote takes them."""
    for number in range(MOST_SAMPLES):
        order = [case for case in order if not counts[case].has_stopped]
        yield from ((number, case) for case in order)


class Costs:
    """Gives the cost of each sample in one unit, whether it has been drawn or not."""

    def __init__(self, banks: Sequence[Bank], unit: Unit) -> None:
        self.banks, self.unit = banks, unit
        self.means: dict[tuple[int | None, str], float] = {}

    def sample(self, case: int, model: str, number: int) -> Sample | None:
        samples = self.banks[case].samples.get(model, ())
        return samples[number] if number < len(samples) else None

    def of(self, case: int, model: str, number: int) -> float:
        if sample := self.sample(case, model, number):
            return getattr(sample.spend, self.unit) or 0.0
        return self.mean(model, case if self.sample(case, model, 0) else None)

    def mean(self, model: str, case: int | None = None) -> float:
        """Returns the mean cost of a model's samples on one case, or on all."""
        if (case, model) not in self.means:
            banks = self.banks if case is None else [self.banks[case]]
            samples = [sample for bank in banks for sample in bank.samples.get(model, ())]
            self.means[case, model] = fmean(getattr(sample.spend, self.unit) or 0.0 for sample in samples)
        return self.means[case, model]


def unit_for(spend: Spend, models: Sequence[str], banks: Sequence[Bank]) -> Unit:
    """Returns dollars, unless the method or these models cost nothing or have no known price."""
    costs = [sample.spend.cost_usd for bank in banks for model in set(models) for sample in bank.samples.get(model, ())]
    return "cost_usd" if spend.cost_usd and any(costs) and None not in costs else "tokens"


def voters_among(models: Sequence[Model], seats: Sequence[Model]) -> list[list[Model]]:
    """Returns who votes against a method: each of its models, the mix of its seats, and all its models in turn."""
    seated = [model for model in seats if model in models]
    mixes = [seated] if set(seated) == set(models) else [seated, list(models)]
    return [*([model] for model in models), *(mix for mix in mixes if len(set(mix)) > 1)]


def sizings_for(spend: Spend, models: Sequence[str], seats: Sequence[str], banks: Sequence[Bank]) -> list[Sizing]:
    """Sizes every rule for each of the models and their mixes."""
    prices = Costs(banks, unit_for(spend, models, banks))
    cheapest = min(models, key=prices.mean)
    sizings = []
    for voters in voters_among(models, seats):
        unit, fallback = unit_for(spend, voters, banks), None if cheapest in voters or len(voters) > 1 else cheapest
        for rule in STOPS:
            vote = Vote(rule=rule, models=voters, fallback=fallback)
            sizings.append(size_for(vote, banks, getattr(spend, unit) or 0.0, unit))
    return sizings


def voter_for(model: str, has_several_tests: bool) -> str:
    """Returns the model whose samples stand against one that a method paid for.

    That is the model itself, unless it is a variant that gives one grid and some case needs several.
    """
    plain, changes = split_variant(model)
    return name_of_variant(plain, **changes | {"direct": None}) if has_several_tests else model


def verdict_of(samples: Sequence[Turn]) -> str:
    """Returns the verdict that ranks a vote. It follows from what the voters gave, whatever the run's agents give."""
    return standard_verdict(direct=not any(turn.answer and turn.answer.program for turn in samples))


def arm_of(vote: Vote, samples: Mapping[str, Sequence[Turn]], offset: float) -> ArmRecord | None:
    """Returns the record of a vote on one case, or None if a sample that it needs is missing.

    `samples` holds each model's turns in the order of their seats. The record's seats count the vote's own samples.
    """
    count, turns = Count(vote.rule), list[Turn]()
    while len(turns) + offset <= vote.size and not count.has_stopped:
        model = vote.model_of(len(turns))
        if count.taken[model] == len(samples.get(model, ())):
            return None
        turn = samples[model][count.taken[model]]
        count.add(model, Sample.of(turn))
        turns.append(turn if turn.seat == len(turns) else turn.model_copy(update={"seat": len(turns)}))
    turns = turns or list(samples.get(vote.fallback or "", ())[:1])
    # The curve of a vote that can stop is the same rule at smaller sizes.
    waves = [max(1, round(share * vote.size)) for share in CURVE_SHARES] if STOPS[vote.rule] else []
    ended = "its samples agreed" if count.has_stopped and turns[-1].receipts else ""
    if not turns:
        return None
    return ArmRecord(turns=turns, verdict=verdict_of(turns), agreement=STOPS[vote.rule], waves=waves, ended=ended)
