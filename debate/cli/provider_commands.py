"""Implements `debate check` and `debate cancel`, which speak to a provider outside a run."""

from pathlib import Path
from typing import Any

from arc import InputError
from arc.files import expanded
from debate.calls.batch_cancellation import cancel_batches
from debate.calls.blocking import wait_for
from debate.display.phrases import dollars
from debate.display.terminal import out, table
from debate.models.chat import Stop, Usage
from debate.models.configured import ConfiguredModel
from debate.models.connections import key_of
from debate.models.server import Server
from debate.running.feature_check import FeatureCheck, try_model
from debate.settings import sweeps
from debate.settings.config import build
from debate.settings.options import Options
from debate.store.database import require_store
from debate.store.store import Store


def check_models(values: dict[str, Any]) -> int:
    [experiment] = sweeps.experiments(values, sweep=False, wordings=False)
    status = 0
    for model in dict.fromkeys(experiment.model):
        trial = wait_for(try_model(model, experiment, build(Options, values)))
        rows = [("key", key_line(trial.model)), ("price", price_line(trial.model)), ("call", call_line(trial))]
        rows += [(feature, "works" if works else "NOT SHOWN by the reply") for feature, works in trial.features.items()]
        out(table((trial.model.name, ""), rows))
        status = max(status, int(not all(trial.features.values())))
    return status


def key_line(model: ConfiguredModel) -> str:
    if not isinstance(model.model, Server):
        return "none is needed"
    endpoint = model.model.endpoint
    key = endpoint.key_env if key_of(endpoint) else "no key"
    return f"{key}, accepted by {model.model.url} (--api {endpoint.api})"


def price_line(model: ConfiguredModel) -> str:
    # For a thousand tokens, because a very long prompt may have a higher price.
    read, written = (model.cost(Usage(tier=model.tier, **{kind: 1000})) for kind in ("prompt", "completion"))
    if read is None or written is None:
        return "unknown; --max-cost needs --price"
    return f"${1000 * read:g} in and ${1000 * written:g} out, per million tokens"


def call_line(trial: FeatureCheck) -> str:
    usage = trial.model.priced(trial.reply.usage or Usage())
    counted = "by our estimate" if usage.estimated else "as reported"
    ending = trial.reply.ending.replace("_", " ")
    return f"{usage.prompt} + {usage.completion} tokens {counted}, {dollars(usage.cost_usd)}; ending: {ending}"


def cancel(folder: Path, run: str | None, forget: bool) -> None:
    require_store(expanded(folder))
    with Store(folder, create=True) as store:
        id = None if run is None else store.run(run).id
        try:
            batches, kept = wait_for(cancel_batches(store, id, forget))
        except Stop as stop:
            raise InputError(str(stop)) from None
    out(f"{batches} batch(es) ended; {kept:,} finished replies are kept." if batches else "No batch is open.")
