"""Tests whether the method is worth its cost, by buying the samples from which the voting rules are scored.

It knows only the models that the method paid for, and what it spent. verdicts/voting_rules.py has the rules, and says
how many samples they need. They are bought in a few waves, because that depends on the earlier ones.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from debate.agents.turn import TurnRunner
from debate.models.recording import sample_limit
from debate.protocols.arm import Arm
from debate.protocols.control import Control, Slot, TryOut
from debate.protocols.panel import Panel
from debate.settings.experiment import Settings, standard_verdict
from debate.store.records import SAMPLES, VOTING, ArmRecord, Case, Turn, Vote
from debate.verdicts.voting_rules import CURVE_SHARES, Bank, Sample, Sizing, Spend, offset_of, sizings_for, voter_for

# The cost of a model's samples is first learned on a few cases, since the spend may not buy one for each. Unless it
# buys several, the number of cases then grows by this factor with each wave.
FIRST_CASES, GROWTH_OF_CASES, SEVERAL = 4, 8, 3
USUAL_BANK = 1.3
"""What a model's samples tend to cost, over the method's spend. Only the progress that is shown depends on it."""


async def sampling(panel: Panel, *, first: int) -> None:
    await asyncio.gather(*map(panel.turn, panel.agents[first:]))


@dataclass
class Observed:
    """What the method spent on one case, and that case's samples so far."""

    offset: float
    spend: Spend
    models: list[str]
    own_samples: dict[str, list[Sample]]
    """The method's turns that are also the first samples of a model."""
    samples: dict[str, list[Sample]] = field(default_factory=dict)


class Voting(Control):
    ARM = VOTING
    TITLE = "independent voting"
    WAITS = True

    def __post_init__(self) -> None:
        self.cases: dict[Slot, Observed] = {}
        self.votes: list[Vote] = []
        self.likely_spend = 1.0
        self.limits: dict[str, int] = {}
        """The most samples that each recorded model can give."""
        self.tokens_of_method, self.tokens_of_a_sample = Counter[str](), Counter[str]()
        """For each free model, the sums over the cases so far."""

    def observe(self, slot: Slot, case: Case, runner: TurnRunner) -> None:
        record = case.debate
        judges = [call.model for ruling in record.rulings for call in ruling.calls]
        voters = [voter_for(turn.model, runner.has_several_tests) for turn in record.turns if turn.receipts]
        paid = dict.fromkeys([*voters, *judges])
        for model in paid:
            if limit := sample_limit(runner.models[model].identity, runner.settings.repeats):
                self.limits[model] = limit
        own: dict[str, list[Sample]] = {}
        for turn in (turn for turn in record.turns if turn.model not in self.limits):
            is_voters = turn.is_sample and (turn.draw is not None or not turn.helper)  # with a voter's role and view
            if is_voters and turn.place.seat == len(own.get(turn.model, ())):
                own.setdefault(turn.model, []).append(Sample.of(turn))
        models = [model for model in paid if runner.models[model].identity != "human"]
        self.cases[slot] = Observed(offset_of(case), Spend.of(record.calls), models, own)
        for model in own.keys() & models:
            if runner.models[model].is_free:
                self.tokens_of_method[model] += int(self.cases[slot].spend.tokens)
                self.tokens_of_a_sample[model] += int(own[model][0].spend.tokens)

    def early_arms(self, slot: Slot) -> list[Arm]:
        """Returns the samples of each free model that its fixed vote would take, to judge by the cases so far."""
        arms = []
        for model, own in self.cases[slot].own_samples.items():
            tokens = self.tokens_of_a_sample[model]
            if tokens and (count := math.ceil(self.tokens_of_method[model] / tokens)) > len(own):
                arms.append(self.arm(model, len(own), count))
        return arms

    def forget(self, task: str) -> None:
        self.cases = {slot: case for slot, case in self.cases.items() if slot.task != task}

    async def prepare(self, try_out: TryOut) -> None:
        """Buys samples until every rule has its size. It starts afresh, so that earlier starts cannot matter."""
        self.cases = dict(sorted(self.cases.items(), key=lambda pair: pair[1].offset))
        cases, settings = list(self.cases.values()), self.run.settings
        for case in cases:
            case.samples = {model: list(samples) for model, samples in case.own_samples.items()}
        paid = {model for case in cases for model in case.models} or {settings.model[0]}
        models = [model for model in dict.fromkeys([*settings.model, *sorted(paid)]) if model in paid]
        await self.buy([Counter(self.limits)] * len(cases), try_out)  # Recorded samples are free, so all are taken.
        own = sum(sample.spend.amount for case in cases for samples in case.own_samples.values() for sample in samples)
        self.likely_spend = USUAL_BANK * len(models) * sum(case.spend.amount for case in cases) - own or 1.0
        unseen = [model for model in models if not any(model in case.samples for case in cases)]
        await self.buy([Counter(unseen)] * FIRST_CASES, try_out)

        costs = [case.spend.cost_usd for case in cases]
        dollars = None if None in costs else math.fsum(filter(None, costs))
        spend = Spend(dollars, sum(case.spend.tokens for case in cases))
        while True:
            banks = [Bank(case.offset, case.samples, self.limits) for case in cases]
            sizings = sizings_for(spend, models, settings.seats, banks)
            if all(sizing.is_settled for sizing in sizings):
                break
            await self.buy(next_wave(sizings, cases, models), try_out)
        self.votes = [sizing.vote for sizing in sizings if sizing.vote.size]

    async def buy(self, wanted: Sequence[Counter[str]], try_out: TryOut) -> None:
        """Draws samples until the cases, in order, have so many of each model."""
        arms = {}
        for (slot, case), counts in zip(self.cases.items(), wanted, strict=False):
            held = {model: len(case.samples.get(model, ())) for model in counts}
            arms[slot] = [self.arm(model, held[model], count) for model, count in counts.items() if count > held[model]]

        def take(slot: Slot, record: ArmRecord) -> float:
            self.cases[slot].samples.setdefault(record.turns[0].model, []).extend(map(Sample.of, record.turns))
            return Spend.of(record.calls).amount / self.likely_spend

        await try_out({slot: each for slot, each in arms.items() if each}, take)

    def arm(self, model: str, first: int, count: int) -> Arm:
        verdict = self.verdict_under(self.run.settings)
        return Arm(f"{SAMPLES}:{model}", sampling, {"first": first}, verdict, seats=[model] * count)

    def arms(self, slot: Slot) -> list[Arm]:
        return [self.arm(model, 0, len(samples)) for model, samples in sorted(self.cases[slot].samples.items())]

    def arms_as_stored(self, stored: Mapping[str, ArmRecord]) -> list[Arm]:
        """Returns no arms, because voting runs none of the user's functions."""
        return []

    @classmethod
    def verdict_under(cls, settings: Settings) -> str:
        """Returns a verdict that keeps the run's judge off the stored samples. `verdict_of` ranks the votes."""
        return standard_verdict(settings.direct)

    @classmethod
    def stages(cls, record: ArmRecord, rounds: int) -> list[list[Turn]]:
        """Returns the samples so far at each point of a vote's curve."""
        if record.waves:
            sizes = [record.waves[min(wave, len(record.waves) - 1)] for wave in range(rounds - 1)]
            return [*(record.turns[:size] for size in sizes), record.turns]
        return [record.turns[: max(1, math.ceil(share * len(record.turns)))] for share in CURVE_SHARES]


def next_wave(sizings: Sequence[Sizing], cases: Sequence[Observed], models: Sequence[str]) -> list[Counter[str]]:
    """Returns how many samples of each model each case should have after the next wave."""
    wave = [Counter[str]() for _ in cases]
    for model in models:
        held = [len(case.samples.get(model, ())) for case in cases]
        wanted = most_wanted([each for each in sizings if not each.is_settled], model, len(cases))
        if unpriced := [case for case, count in enumerate(wanted) if count and not held[case]]:
            # Tasks differ greatly in size, so nothing else is bought until their first samples show what they cost.
            known = sum(map(bool, held))
            for case in unpriced if min(wanted) >= SEVERAL else unpriced[: (GROWTH_OF_CASES - 1) * known]:
                wave[case][model] = 1
            continue
        # A rule that stops may need far fewer than it would without stopping, so its samples at most double.
        fixed = most_wanted([each for each in sizings if each.vote.rule == "fixed"], model, len(cases))
        for case, counts in enumerate(wave):
            counts[model] = min(wanted[case], max(fixed[case], 2 * held[case]))
    return wave


def most_wanted(sizings: Sequence[Sizing], model: str, cases: int) -> list[int]:
    return [max((sizing.wanted[case][model] for sizing in sizings), default=0) for case in range(cases)]
