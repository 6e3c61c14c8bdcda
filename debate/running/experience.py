"""Reads from the store what an estimate can rest on: how a model replies, and how far an experiment's cases get."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean, stdev
from typing import NamedTuple

from debate.models.chat import Usage
from debate.models.configured import ConfiguredModel
from debate.models.tokens import prompt_tokens
from debate.settings.models import split_variant
from debate.store.records import Case, Receipt, holds_samples
from debate.store.run import Run
from debate.store.spec import TASKS
from debate.store.store import Store

FEWEST_TASKS = 3
MOST_TASKS_READ = 100
PROMPTS_COUNTED = 20


class Range(NamedTuple):
    low: float
    likely: float
    high: float


def mean_of(values: Sequence[float]) -> Range:
    """Returns the mean of the values with its 95% interval."""
    from scipy.special import stdtrit

    mean = fmean(values)
    half = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return Range(max(0.0, mean - half), mean, mean + half)


@dataclass(frozen=True)
class Habits:
    """What a model's calls are expected to use."""

    completion: Range
    """The length of a reply, in tokens."""
    basis: str
    """What the estimate rests on, in words for the user."""
    quoted_share: float = 1
    """How long a reply is where a later prompt quotes it, as a share of the mean reply with its hidden reasoning."""
    prompt_ratio: float = 1
    """How many tokens the model bills for each that we count in a prompt."""
    cached_share: float = 0
    cache_write_share: float = 0


GUESS = Habits(Range(200, 1000, 20_000), "a guess of 1,000 tokens a reply, as the store has too few of this model's")


def habits_of(model: ConfiguredModel, direct: bool, store: Store) -> Habits:
    """Learns from a model's stored replies at the same reasoning effort, whether agents, helpers or judges gave them.

    Replies with the same kind of answer are preferred. Each task counts as one observation, and too few give a guess.
    """
    runs = store.runs()[::-1]
    typical = partial(is_typical, model=model, store=store)
    tasks = replies_by_task(model, runs, store, lambda run, call: gives_grids(run, call) == direct and typical(call))
    if len(tasks) < FEWEST_TASKS:
        tasks = replies_by_task(model, runs, store, lambda _, call: typical(call))
    if len(tasks) < FEWEST_TASKS:
        tasks = replies_by_task(model, runs, store, lambda *_: True)
        if len(tasks) < FEWEST_TASKS:
            return GUESS
        basis = f"a guess of 1,000 tokens a reply of {model.name}, whose stored replies had another effort or limit"
        return replace(GUESS, basis=basis, prompt_ratio=prompt_ratio(tasks, store))  # prompts are billed alike
    usages = {key: usage for task in tasks for key, usage in task.usages.items()}

    def share(part: str, whole: str) -> float:
        totals = [sum(int(getattr(usage, name)) for usage in usages.values()) for name in (part, whole)]
        return totals[0] / max(1, totals[1])

    keys = [next(iter(task.usages)) for task in tasks[:PROMPTS_COUNTED]]
    # Not every server counts reasoning apart, so it is also measured in the replies themselves.
    replies = [reply for reply in map(store.reply, keys) if reply]
    thinking, text = (sum(len(getattr(reply, part)) for reply in replies) for part in ("thinking", "text"))
    hidden_share = share("reasoning", "completion") or thinking / max(1, thinking + text)
    read = [key for task in tasks for key in task.read if key in usages]
    quoted_length = fmean(usages[key].completion for key in read or usages)
    return Habits(
        completion=mean_of([fmean(usage.completion for usage in task.usages.values()) for task in tasks]),
        basis=f"{len(usages):,} stored replies of {split_variant(model.name)[0]} to {len(tasks)} tasks",
        quoted_share=quoted_length * (1 - hidden_share) / max(1, fmean(usage.completion for usage in usages.values())),
        prompt_ratio=prompt_ratio(tasks, store),
        cached_share=share("cached", "prompt"),
        cache_write_share=share("cache_write", "prompt"),
    )


def gives_grids(run: Run, call: Receipt) -> bool:
    return bool(run.settings.own_values_of(call.model).get("direct", run.settings.direct))


@dataclass
class TaskReplies:
    usages: dict[str, Usage] = field(default_factory=dict)
    """The usage of each call of one model, by its key."""
    read: list[str] = field(default_factory=list)
    """The key of a reply for each time that a turn read it."""


def prompt_ratio(tasks: Sequence[TaskReplies], store: Store) -> float:
    firsts = dict(next(iter(task.usages.items())) for task in tasks[:PROMPTS_COUNTED])
    return sum(usage.prompt for usage in firsts.values()) / sum(prompt_tokens(store.request(key)) for key in firsts)


def replies_by_task(
    model: ConfiguredModel, runs: Sequence[Run], store: Store, counts: Callable[[Run, Receipt], bool]
) -> list[TaskReplies]:
    by_task: defaultdict[str, TaskReplies] = defaultdict(TaskReplies)
    for run in runs:
        names = {name for name, identity in run.identities.items() if identity == model.identity}
        if not names or len(by_task) >= MOST_TASKS_READ:
            continue
        for task, case in finished_cases(run, store):
            for call in case.calls():
                if call.model in names and call.usage and counts(run, call):
                    by_task[task].usages[call.key] = call.usage
            if task in by_task:
                arm = case.debate
                read = [arm.by_id[id] for turn in arm.turns for id in turn.reads if id in arm.by_id]
                by_task[task].read += [turn.calls[0].key for turn in read if turn.calls]
    return list(by_task.values())


def is_typical(call: Receipt, model: ConfiguredModel, store: Store) -> bool:
    """Says whether a stored call had the model's effort, and was not cut off sooner than the model would be now."""
    query = """
        SELECT json_extract(request, '$.reasoning_effort') IS ? AND NOT (
            json_extract(reply, '$.ending') IS 'cut_off' AND coalesce(json_extract(request, '$.max_tokens') < ?, 0)
        ) FROM calls WHERE key = ?
    """
    return bool(store.one(query, model.settings.reasoning_effort, model.settings.max_tokens or math.inf, call.key))


class Place(NamedTuple):
    """Says where a call stands in its case. A judge's rulings are in round 0, with their number for a seat."""

    arm: str
    round: int
    seat: int
    number: int


def places_in(case: Case) -> Iterator[tuple[Place, Receipt]]:
    """Yields each call with its first place. A model's samples share one place, since only their number matters."""
    seen = set()
    for name, arm in case.arms.items():
        asked = [(turn.round, turn.seat, turn.receipts) for turn in arm.turns]
        asked += [(0, seat, ruling.calls) for seat, ruling in enumerate(arm.rulings)]
        for round, seat, calls in asked:
            for number, call in enumerate(calls):
                if call.key not in seen:
                    seen.add(call.key)
                    yield Place(name, round, 0 if holds_samples(name) else seat, number), call


@dataclass(frozen=True)
class Pilot:
    """Says which calls the same experiment needed on other tasks, where it may have stopped early or run no code."""

    reached: list[dict[Place, float]]
    """For each task, how many calls its mean case made at each place."""

    @classmethod
    def of(cls, run: Run, store: Store) -> "Pilot | None":
        """Returns the pilot of a run, or None if the store has finished cases of too few tasks."""
        places: defaultdict[str, Counter[Place]] = defaultdict(Counter)
        cases: Counter[str] = Counter()
        for other in store.runs():
            if run.spec.differences(other.spec) <= {*TASKS, "prices", "seed", "repeats"}:
                for task, case in finished_cases(other, store):
                    places[task].update(place for place, _ in places_in(case))
                    cases[task] += 1
        reached = [{place: count / cases[task] for place, count in places[task].items()} for task in cases]
        return cls(reached) if len(reached) >= FEWEST_TASKS else None

    def calls_at(self, place: Place) -> float:
        return fmean(task.get(place, 0.0) for task in self.reached)


def finished_cases(run: Run, store: Store) -> Iterator[tuple[str, Case]]:
    """Yields the run's finished cases with the hashes of their tasks, for at most MOST_TASKS_READ tasks."""
    finished = store.finished_cases(run)
    for task in itertools.islice((task for task in run.tasks if task in finished), MOST_TASKS_READ):
        yield from ((run.tasks[task], case) for case in store.cases(run, task) if case.complete)
