"""Gathers the samples that several runs hold of each model, so that voting can be scored at any cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from arc.task import digest
from debate.analysis.transcript import Transcript
from debate.settings.models import split_variant
from debate.store.records import Receipt, Turn
from debate.store.run import Run
from debate.verdicts.voting_rules import Spend, Unit, voter_for

# These say what a method does with its samples. Any other setting may change the samples themselves.
OF_THE_METHOD = """
    memory model models judge_model agents rounds seed repeats protocol parameters topology share history feedback
    disputes verdict reviews stop_early quorum controls control sequential plant_wrong_peer
""".split()
Place = tuple[str, tuple[int, ...], int]
"""A case's task, test inputs and seed."""


@dataclass(eq=False)
class ModelSamples:
    """Holds the samples of one model under one set of settings and prompts."""

    model: str
    cases: Sequence[Transcript] = ()
    """The cases of the run that has the most of them for each case. Voting is scored on these."""
    by_seat: defaultdict[Place, dict[int, Turn]] = field(default_factory=lambda: defaultdict(dict))
    calls: list[Receipt] = field(default_factory=list)
    """What the methods paid this model for."""

    @property
    def run(self) -> Run:
        return self.cases[0].run

    @property
    def limit(self) -> int | None:
        """The most samples that a case can have, if the model is a recorded one."""
        return self.run.sample_limits.get(self.model)

    @property
    def is_used_up(self) -> bool:
        """Whether every case already holds all that a recorded model can give."""
        return self.limit is not None and all(len(self.of_case(case)) >= self.limit for case in self.cases)

    def of_case(self, case: Transcript) -> list[Turn]:
        return [turn for _, turn in sorted(self.by_seat[place_of(case)].items())]

    def usual_cost(self, unit: Unit) -> float:
        """Returns the mean cost of a sample, or if there is none of one of the model's other calls."""
        samples = [turn.receipts for turns in self.by_seat.values() for turn in turns.values()]
        return fmean(getattr(Spend.of(calls), unit) or 0.0 for calls in samples or [[call] for call in self.calls])


def gathered(cases_by_run: Mapping[str, Sequence[Transcript]]) -> dict[str, dict[str, ModelSamples]]:
    """Returns the samples of each model that each run's method paid for. Runs that can share them get one object."""
    by_kind: dict[str, ModelSamples] = {}
    by_run: dict[str, dict[str, ModelSamples]] = {id: {} for id in cases_by_run}
    most: dict[str, float] = {}
    for id, cases in cases_by_run.items():
        run = cases[0].run
        for model, calls in paid_calls(cases).items():
            plain, changes = split_variant(model)
            kind = digest(plain, run.identities.get(plain), settings_of_samples(run, model), run.spec.own_templates)
            samples = by_run[id][model] = by_kind.setdefault(kind, ModelSamples(model))
            if changes:  # That name tells them from the same model's other samples.
                samples.model = model
            samples.calls += calls
            own = {place_of(case): {turn.seat: turn for turn in samples_in(case, model)} for case in cases}
            for place, turns in own.items():
                samples.by_seat[place] = turns | samples.by_seat[place]
            if (count := fmean(map(len, own.values()))) > most.get(kind, -1):
                most[kind], samples.cases = count, cases
    return by_run


def paid_calls(cases: Sequence[Transcript]) -> dict[str, list[Receipt]]:
    """Returns the method's calls by voter. A parser only reads for another model, so its calls count as that one's."""
    calls: defaultdict[str, list[Receipt]] = defaultdict(list)
    has_several_tests = any(len(case.tests) > 1 for case in cases)
    for case in cases:
        for turn in case.debate.turns:
            calls[voter_for(turn.model, has_several_tests)] += turn.receipts
        for call in (call for ruling in case.debate.rulings for call in ruling.calls):
            calls[call.model].append(call)
    return {model: own for model, own in calls.items() if own and cases[0].run.identities.get(model) != "human"}


def settings_of_samples(run: Run, model: str) -> dict[str, Any]:
    """Returns the settings that decide what a model's samples are."""
    settings = run.settings.as_dict() | {"state_confidence": run.settings.asks_confidence}
    own = run.settings.own_values_of(model)
    return {name: own.get(name, value) for name, value in settings.items() if name not in OF_THE_METHOD}


def samples_in(case: Transcript, model: str) -> list[Turn]:
    turns = [turn for record in case.case.arms.values() for turn in record.turns]
    samples = [turn for turn in turns if turn.is_sample and turn.model == model and turn.ending != "failed"]
    return [turn.model_copy(update={"helper": None, "seat": turn.place.seat}) for turn in samples]  # so that it votes


def place_of(case: Transcript) -> Place:
    return case.task.hash, tuple(case.tests), case.seed
