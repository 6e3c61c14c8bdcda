"""Carries out --dry-run. The real engine runs, and each call that the store lacks gets an invented reply."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from debate.analysis.comparison import looks_of
from debate.answers.execution import Programs
from debate.calls.call import INVENTED, Call, Payer
from debate.models.chat import Reply, Usage
from debate.models.configured import ConfiguredModel
from debate.models.recording import Recording
from debate.models.tokens import prompt_tokens, texts_of
from debate.protocols.arm import EndlessProtocol
from debate.protocols.control import control_of
from debate.running.dry_run_sample import Sample, sampled
from debate.running.estimate import Forecast, Plan
from debate.running.experience import Habits, Pilot, habits_of, places_in
from debate.running.invention import INVENTED_OUTPUT, INVENTED_TOKENS, Inventor
from debate.running.scheduler import Scheduler
from debate.running.setup import Setup
from debate.settings.options import Options
from debate.store.integrity import calls_of
from debate.store.records import DEBATE, Case, Receipt, Vote, holds_samples
from debate.store.store import Store
from sandbox import Limits

ASSUMED_OUTPUT_TOKENS = 300
# This is the most that a cell's output can take, since printed grids take up to one token for each character.
MOST_OUTPUT_TOKENS = 8000
# Voting's samples seldom take more waves than this.
WAVES_OF_SAMPLES = 5


async def plan(
    setups: Sequence[Setup],
    store: Store,
    options: Options,
    programs: Mapping[Limits, Programs],
    may_sample: bool = False,
) -> dict[str, Plan]:
    """Makes a dry run of the setups, and returns what each run has still to send."""
    dry_run = DryRun(store, setups, programs)
    samples = sampled(setups, store) if may_sample else [Sample(setup, 1) for setup in setups]
    for setup, scale in samples:
        dry_run.plans[setup.run.id].scale = scale
    await Scheduler(store, options, dry_run, dry_run.inventors, dry_run).play([sample.setup for sample in samples])
    if dry_run.failures:
        raise dry_run.failures[0]
    if dry_run.endless:
        warning = f"The estimate ends at the limit on turns. With invented replies, {dry_run.endless}."
        logging.getLogger("debate").warning(warning)
    return dry_run.plans


class DryRun:
    """Counts the calls that a run would send. It takes the place of the caller and of the recorder."""

    def __init__(self, store: Store, setups: Sequence[Setup], programs: Mapping[Limits, Programs]) -> None:
        self.store = store
        self.inventors = {setup.limits: Inventor(programs.get(setup.limits)) for setup in setups}
        self.setups = {setup.run.id: setup for setup in setups}
        self.plans = {id: Plan(setup.first_prompt, set(calls_of(store, id))) for id, setup in self.setups.items()}
        self.counted: set[str] = set()
        """The keys of the invented calls. Each counts in the plan of the first run that asks for it."""
        self.habits: dict[object, Habits] = {}
        self.failures: list[Exception] = []
        self.endless: EndlessProtocol | None = None

    async def get(self, call: Call, payer: Payer) -> Reply:
        """Returns the stored reply to a call, or else adds the call to its run's plan and invents a reply."""
        stored = self.store.reply(call.key)
        if stored:
            return stored
        if isinstance(call.model.model, Recording):  # It is as good as stored, and shows where the protocol will go.
            return await call.model.model.reply(call.request, call.seed)
        setup, plan = self.setups[payer.run], self.plans[payer.run]
        prompts = setup.prompts.for_model(call.model.name)
        habits = self.habits_of(call.model, prompts.settings.direct)
        # Replies are written at full length only if a context window is set, because prompts may then be shortened.
        visible = round(min(call.request.max_tokens or math.inf, habits.completion.likely) * habits.quoted_share)
        written = visible if call.model.settings.context_window else INVENTED_TOKENS
        forecast = forecast_of(call, written, habits)
        if call.key not in self.counted:
            self.counted.add(call.key)
            if not plan.forecasts:
                plan.pilot = Pilot.of(setup.run, self.store)
            plan.forecasts[call.key] = forecast
            plan.bases.add(habits.basis)
        return self.inventors[setup.limits].reply(call, prompts, written).model_copy(update={"usage": forecast.likely})

    def habits_of(self, model: ConfiguredModel, direct: bool) -> Habits:
        alike = (model.identity, model.settings.reasoning_effort, direct)
        if alike not in self.habits:
            self.habits[alike] = habits_of(model, direct, self.store)
        return self.habits[alike]

    def note(self, setup: Setup, case: Case) -> None:
        """Adds a case to its run's plan: its stored calls, the places of the others, and its batches."""
        plan = self.plans[setup.run.id]
        if not case.waits:
            plan.reached.update(place for place, _ in places_in(case))
            plan.cases += 1
        for place, call in places_in(case):
            if call.key in plan.forecasts:
                plan.places.setdefault(call.key, place)
            elif call.key not in self.counted:
                plan.stored.add(call.key)
        if any(model.batched for model in setup.models.values()):
            self.count_waves(setup, case)

    def count_waves(self, setup: Setup, case: Case) -> None:
        """Counts the batches that a case needs one after another. A control that waits starts after the other arms."""
        plan, seen = self.plans[setup.run.id], set()

        def batched(calls: Sequence[Receipt]) -> int:
            return sum(
                call.key in self.counted and call.key not in seen and setup.models[call.model].batched for call in calls
            )

        waves: Counter[str] = Counter()
        for name, record in sorted(case.arms.items(), key=lambda pair: control_of(pair[0]).WAITS):
            by_wave: Counter[int] = Counter()
            for turn in record.turns:
                by_wave[turn.wave] = max(by_wave[turn.wave], batched(turn.receipts))
            turns = by_wave.total() * (WAVES_OF_SAMPLES if holds_samples(name) else 1)
            own = turns + max((batched(ruling.calls) for ruling in record.rulings), default=0)
            seen |= {call.key for call in record.calls}
            control = control_of(name)
            if control.WAITS:  # its arms are played side by side
                waves[control.ARM] = max(waves[control.ARM], own)
            else:
                waves[DEBATE] += own
        look = next(look.number for look in looks_of(setup.run) if case.task in list(setup.run.tasks)[: look.tasks])
        plan.waves |= Counter({(look, part): count for part, count in waves.items()})

    def fail(self, error: Exception) -> None:
        if isinstance(error, EndlessProtocol):  # it may wait for agreement or a pass, which never come here
            self.endless = error
        else:
            self.failures.append(error)

    def is_stopped(self, setup: Setup) -> bool:
        return bool(self.failures)

    def is_settled(self, setup: Setup, tasks: int) -> bool:
        return setup.run.settled_after == tasks

    def skip(self, setup: Setup, tasks: Sequence[str]) -> None:
        """Does nothing, because no call fails in a dry run."""

    def advance(self, setup: Setup, arm: str, cases: float) -> None:
        """Does nothing, because a dry run shows no progress."""

    def note_votes(self, setup: Setup, votes: list[Vote]) -> None:
        """Does nothing, because a dry run scores no vote."""

    async def note_played(self, setup: Setup, task: str) -> None:
        """Does nothing, because a dry run stores no turn to replay."""


def forecast_of(call: Call, written: int, habits: Habits) -> Forecast:
    """Returns what a call will use. Its prompt quotes invented replies of `written` tokens, which real ones replace."""
    counted, cap = prompt_tokens(call.request), call.request.max_tokens
    text = "".join(text for message in call.request.messages for text in texts_of(message))
    replies, outputs = text.count(INVENTED), text.count(INVENTED_OUTPUT)

    def usage(length: float, habits: Habits, output: int = ASSUMED_OUTPUT_TOKENS) -> Usage:
        prompt = habits.prompt_ratio * (counted - replies * written)
        prompt += replies * min(cap or math.inf, length * habits.quoted_share) + outputs * output
        cached, cache_write = (int(prompt * share) for share in (habits.cached_share, habits.cache_write_share))
        sizes = {"prompt": round(prompt), "completion": round(length), "cached": cached, "cache_write": cache_write}
        return call.model.priced(Usage(tier=call.model.tier).model_copy(update=sizes))

    low, likely, high = (usage(min(cap or math.inf, length), habits) for length in habits.completion)
    worst = replace(habits, quoted_share=1, cached_share=0)
    return Forecast(low, likely, high, Usage() if cap is None else usage(cap, worst, MOST_OUTPUT_TOKENS))
