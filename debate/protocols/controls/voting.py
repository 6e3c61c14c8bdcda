"""Tests whether the method is worth its cost, by spending the same on independent samples and voting on them."""

import asyncio
import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from debate.agents.turn import TurnRunner
from debate.protocols.agreement import AGREED
from debate.protocols.arm import Arm, play
from debate.protocols.control import Control, Slot, TryOut
from debate.protocols.matching import Currency, Matcher, Stopping
from debate.protocols.panel import Panel
from debate.settings.experiment import Settings, standard_verdict
from debate.store.records import DEBATE, VOTING, Agreement, ArmRecord, Turn

SHARES = (0, 0.25, 0.5, 0.75, 1)
# Voting asks for a longer lead as its budget grows. With a short one it would stop everywhere and leave much unspent.
SAMPLES_PER_LEAD = 4
Waves = Sequence[Sequence[str]]


async def voting(panel: Panel, *, waves: Waves, rule: Agreement | None = None) -> None:
    """Asks for independent samples. Each wave lists its samples' models, and `rule` can stop voting after any wave."""
    unasked = panel.agents
    turns: list[Turn] = []
    for models in waves:
        voters = []
        for model in models:
            # The panel's own agents come first, because the method has often paid for their opening replies already.
            seated = next((agent for agent in unasked if agent.model == model), None)
            unasked = [agent for agent in unasked if agent != seated]
            voters.append(seated or panel.seat(model))
        turns += await asyncio.gather(*map(panel.turn, voters))
        if rule and panel.agree(turns, programs=rule.programs, share=rule.share or 1, lead=rule.lead):
            return


class Extent(NamedTuple):
    """How many turns an arm took on one case, its rule for stopping, and whether it stopped by that rule."""

    turns: int
    agreement: Agreement | None
    has_agreed: bool

    @classmethod
    def of(cls, record: ArmRecord) -> "Extent":
        return cls(len(record.turns), record.agreement, record.ended == AGREED)


class Voting(Control):
    ARM = VOTING
    TITLE = "independent voting"
    WAITS = True

    def __post_init__(self) -> None:
        settings, prices = self.run.settings, self.run.matched_prices
        self.matchers = {
            arm: Matcher(settings, Currency.of(prices, settings.seats, voters), voters)
            for arm, voters in voting_arms(settings).items()
        }
        self.rule: Agreement | None = None
        self.methods: dict[Slot, Extent] = {}
        self.finished: dict[tuple[str, Slot], Extent] = {}

    async def observe(self, slot: Slot, arms: Mapping[str, ArmRecord], runner: TurnRunner) -> bool:
        record, seats = arms[DEBATE], self.run.settings.seats
        samples = [turn for turn in record.turns if turn.is_sample and turn.model in seats]
        # Voting's own first samples show what one costs, where the method has none.
        if unseen := [model for model in dict.fromkeys(seats) if all(turn.model != model for turn in samples)]:
            first = await play(Arm(VOTING, voting, {"waves": [unseen]}), runner)
            if not first.complete:
                return False
            samples += first.turns
        others = [arm for name, arm in arms.items() if name != DEBATE and not name.startswith(VOTING)]
        judged = [call for arm in others for ruling in arm.rulings for call in ruling.calls]
        plan = self.outline if self.outline and record.agreement else record
        self.methods[slot] = Extent.of(record)
        for arm, matcher in self.matchers.items():
            matcher.add(slot, record, plan, samples, judged)
            if arm in arms:
                self.finished[arm, slot] = Extent.of(arms[arm])
        return True

    def forget(self, task: str) -> None:
        self.methods = {slot: extent for slot, extent in self.methods.items() if slot.task != task}
        for matcher in self.matchers.values():
            matcher.forget(task)

    async def prepare(self, try_out: TryOut) -> None:
        """Decides how voting stops.

        If voting stops at its own pace, it is played wave by wave here, so that its total spend still matches the
        method's.
        """
        self.rule, stopping = self.how_to_stop()
        for matcher in self.matchers.values():
            matcher.stopping = stopping
        extents = dict(self.finished)

        def unsettled(slot: Slot, until: int) -> list[Arm]:
            stopped = {arm for arm in self.matchers if (arm, slot) in extents and extents[arm, slot].has_agreed}
            return [arm for arm in self.arms(slot, until) if arm.name not in stopped]

        def note(slot: Slot, arm: str, record: ArmRecord) -> None:
            extents[arm, slot] = Extent.of(record)

        def is_going(arm: str, slot: Slot, wave: int) -> bool:
            extent, drawn = extents.get((arm, slot)), sum(map(len, self.matchers[arm].waves(slot, wave - 1)))
            return extent is not None and (not extent.has_agreed or extent.turns > drawn)

        for wave in self.matchers[VOTING].corrected_waves:
            await try_out(partial(unsettled, until=wave - 1), note)
            for arm, matcher in self.matchers.items():
                matcher.note_going(wave, [slot for slot in self.methods if is_going(arm, slot, wave)])

    def how_to_stop(self) -> tuple[Agreement | None, Stopping]:
        """Returns the rule by which voting stops early, if any, and how its budget follows from that.

        Voting stops early only if the method can. It takes the method's rule if that explains every early stop, and
        else a standard rule.
        """
        extents, settings = list(self.methods.values()), self.run.settings
        if not extents:
            return None, "never"
        longest = max(extent.turns for extent in extents)
        short = [extent for extent in extents if extent.turns < longest]
        rule, *other_rules = {extent.agreement for extent in extents}
        if rule and not other_rules and all(extent.has_agreed for extent in short):
            # Independent samples can build up a lead in any wave, though they seldom come to agree as readers do.
            return rule, "at its own pace" if rule.lead else "as the method does"
        if short:
            lead = max(2, settings.agents, round(self.matchers[VOTING].mean_samples / SAMPLES_PER_LEAD))
            return Agreement(programs=settings.quorum, lead=lead), "at its own pace"
        return None, "never"

    def arms(self, slot: Slot, until: int | None = None) -> list[Arm]:
        verdict = self.verdict_under(self.run.settings)
        waves = {arm: each.waves(slot, until) for arm, each in self.matchers.items()}
        return [Arm(arm, voting, {"waves": each, "rule": self.rule}, verdict) for arm, each in waves.items()]

    def arms_as_stored(self, stored: Mapping[str, ArmRecord]) -> list[Arm]:
        """Returns no arms, because voting runs none of the user's functions."""
        return []

    def completed(self, slot: Slot, arm: str, record: ArmRecord) -> ArmRecord:
        self.finished[arm, slot] = Extent.of(record)
        if self.rule is None:
            return record
        matcher = self.matchers[arm]
        by_round = list(itertools.accumulate(map(len, matcher.waves(slot))))[matcher.opening_waves - 1 :]
        return record.model_copy(update={"waves": [min(size, len(record.turns)) for size in by_round]})

    @classmethod
    def verdict_under(cls, settings: Settings) -> str | None:
        """Returns the standard verdict, or None to keep a shipped judge.

        No other verdict of the run is used, because it may suit the method and ruin a vote.
        """
        return None if settings.has_judge else standard_verdict(settings.direct)

    @classmethod
    def stages(cls, record: ArmRecord, rounds: int) -> list[list[Turn]]:
        """Returns the samples so far after each wave if voting could stop early, and else growing shares of them."""
        if record.waves:
            sizes = [record.waves[min(wave, len(record.waves) - 1)] for wave in range(rounds - 1)]
            return [*(record.turns[:size] for size in sizes), record.turns]
        return [record.turns[: max(1, math.ceil(share * len(record.turns)))] for share in SHARES]


def voting_arms(settings: Settings) -> dict[str, list[str]]:
    """Returns each voting arm with the models that give its samples. A mixed panel has one more for each model."""
    alone = {f"{VOTING}:{model}": [model] for model in settings.seats} if len(set(settings.seats)) > 1 else {}
    return {VOTING: settings.seats} | alone
