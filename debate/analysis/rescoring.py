"""Says how a stored run is to be scored. Nothing stored changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from arc import InputError, Task
from arc.metrics import checked_metric
from debate.agents.peer_view import with_stored_text
from debate.calls.blocking import wait_for
from debate.models.pricing import priced_at
from debate.prompts.prompts import Prompts
from debate.prompts.templating import shipped_templates
from debate.protocols.control import control_of
from debate.settings import extensions
from debate.settings.experiment import JUDGED, Settings
from debate.settings.groups import ShippedVerdict
from debate.settings.models import Price
from debate.store.fingerprint import fingerprint
from debate.store.records import ArmRecord, Case, Receipt
from debate.store.run import Run
from debate.store.store import Store
from debate.verdicts.rulings import Verdict, functions_rulings


@dataclass(frozen=True)
class Scoring:
    """Holds a metric, a price, a verdict and a margin. Whatever is None is the run's own."""

    metric: str | None = None
    price: Sequence[float] | None = None
    verdict: str | None = None
    """A shipped name, or the fingerprint of `function`."""
    function: Verdict | None = None
    prices: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By model, in place of `price`."""
    margin: float | None = None
    """In points."""

    @classmethod
    def of(cls, metric: str | None, price: Any, verdict: Any) -> "Scoring":
        try:
            price = None if price is None else TypeAdapter(Price).validate_python(price)
        except ValidationError:
            raise InputError("--price takes dollars per million tokens, as IN,OUT[,CACHE_READ[,CACHE_WRITE]]") from None
        function = extensions.own_function(verdict)
        if not function and verdict not in (None, *get_args(ShippedVerdict)):
            raise InputError("--verdict takes vote, verified, confidence, or a function of yours as FILE.py:NAME")
        return cls(metric and checked_metric(metric), price, fingerprint(function) if function else verdict, function)

    def changes_to(self, run: Run) -> dict[str, Any]:
        """Returns the verdict and the price where they differ from the run's.

        A result always names its metric.
        """
        verdict = None if self.verdict == run.settings.verdict else self.verdict
        price = list(self.price) if self.price else {model: list(price) for model, price in self.prices.items()}
        return {name: value for name, value in (("verdict", verdict), ("price", price)) if value}

    def metric_of(self, run: Run) -> str:
        return self.metric or run.metric

    def settings_of(self, run: Run) -> Settings:
        """Returns the run's settings under this verdict."""
        if self.verdict in (None, run.settings.verdict):
            return run.settings
        self.check_verdict(run)
        return run.settings.model_copy(update={"verdict": self.verdict, "judge_model": None})

    def check_verdict(self, run: Run) -> None:
        if self.verdict in JUDGED:
            raise InputError(
                f"--verdict {self.verdict} needs calls that run {run.id} never made; run it with that verdict"
            )
        if self.verdict == "verified" and run.settings.direct:
            raise InputError(f"--verdict verified ranks programs, and run {run.id} has none")

    def of_case(self, store: Store, run: Run, task: Task, case: Case) -> Case:
        if self.price or self.prices:
            case = case.with_receipts(partial(self.repriced, run))
        if self.verdict in (None, run.settings.verdict):
            return case
        arms = {}
        for name, arm in case.arms.items():
            control, rulings = control_of(name), []
            verdict = control.verdict_under(self.settings_of(run))
            if self.function and arm.complete and control.IS_SCORED and verdict is None:
                prompts = Prompts(run.settings, shipped_templates())  # reading renders none of the author's
                turns = [with_stored_text(turn, store, prompts) for turn in arm.turns]
                spoken = ArmRecord(**arm.parts() | {"turns": turns})
                puzzle = task.puzzle.only(case.tests)
                rulings = wait_for(functions_rulings(self.function, spoken, puzzle, case.seed, run.pool, task.id))
            arms[name] = arm.model_copy(update={"rulings": rulings, "verdict": verdict})
        return case.model_copy(update={"arms": arms})

    def repriced(self, run: Run, call: Receipt) -> Receipt:
        if call.model in run.sample_limits:  # It is priced by the attempt, and may have no tokens.
            return call
        price = self.prices.get(call.model, self.price)
        return call.model_copy(update={"usage": priced_at(call.usage, price)}) if call.usage and price else call


AS_STORED = Scoring()
