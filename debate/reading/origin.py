"""Rebuilds the experiment that makes a stored run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from arc import InputError
from arc.disguise import original_of
from arc.fresh.names import draw_named, levels_of
from arc.selection import DEFAULT_RULE, DEFAULT_SOURCE
from arc.sources import BUNDLED
from debate.models.absent import OBJECT
from debate.models.providers import PROVIDERS
from debate.models.recording import RecordedIdentity
from debate.settings.catalogue import LIBRARY, USUAL_CONTROLS
from debate.settings.experiment import Experiment
from debate.settings.extensions import is_reference
from debate.settings.models import split_variant
from debate.store.run import Run
from debate.store.store import Store
from debate.verdicts.merits import RULES

ACCESS = ("model", "base_url", "key_env")


@dataclass(frozen=True)
class Origin:
    """Says where a result comes from. Two results are equal whatever their origins."""

    folder: Path = field(compare=False)
    run: str = field(compare=False)
    given: Experiment | None = field(default=None, compare=False)

    def experiment(self) -> Experiment:
        if self.given:
            return self.given.model_copy(update={"name": None})
        with Store(self.folder) as store:
            return experiment_of(store, store.run(self.run))


def experiment_of(store: Store, run: Run) -> Experiment:
    """Rebuilds a run's experiment.

    Only `run.access` can make it name a file to run or a key to send, and a bundle never has that field.
    """
    values = run.settings.as_dict() | {"metric": run.metric, "margin": run.margin} | tasks_of(store, run)
    refuse_what_is_not_stored(run)
    if run.spec.is_imported:
        return Experiment(**values | {"protocol": "debate", "name": run.id, "models": {}})
    values["controls"] = set(USUAL_CONTROLS) <= set(run.settings.control)  # or it would add those that the run lacks
    identities, prices = run.identities, run.prices
    if run.settings.judge_model not in identities:  # no helper asked for it
        values["judge_model"] = None
    if prices.keys() == identities.keys() and len(set(prices.values())) == 1:
        values["price"], prices = next(iter(prices.values())), {}
    models = {}
    for name, identity in identities.items():
        if split_variant(name)[1]:  # the protocol asks for it again
            continue
        reached = run.access.get("models", {}).get(name) or spec_of(name, identity)
        own = {key: value for key, value in run.settings.models.get(name, {}).items() if key not in ACCESS}
        own |= reached | ({"price": prices[name]} if name in prices else {})
        if own != {"model": name}:
            models[name] = own
    return Experiment(**values | run.access | {"models": models})


def tasks_of(store: Store, run: Run) -> dict[str, Any]:
    source = DEFAULT_SOURCE if run.source == DEFAULT_RULE else run.source
    is_fresh = levels_of(run.tasks) and draw_named(source)
    if (source in BUNDLED or is_fresh) and not run.spec.is_imported:
        return {"data": source, "tasks": list(run.tasks)}
    return {"data": [original_of(store.task(run, id)) for id in run.tasks]}


def refuse_what_is_not_stored(run: Run) -> None:
    settings = run.settings
    lacks = {
        "protocol": settings.protocol not in LIBRARY and not run.spec.is_imported and "protocol" not in run.access,
        "verdict": settings.verdict not in RULES and "verdict" not in run.access,
        "templates": run.provenance.has_own_templates and not run.access,
        "model": not {*settings.model, settings.parser_model} <= {*run.identities, None}
        or (not run.access and any(map(is_reference, run.identities))),
    }
    for what, is_lacking in lacks.items():
        if is_lacking:
            raise InputError(f"run {run.id} had its author's own {what}, which a store does not hold")


def spec_of(name: str, identity: str) -> dict[str, str]:
    """Works out how to reach a model from its identity alone. The result never names a file to run, or a key."""
    first, _, rest = identity.partition(" ")
    if first == "python":
        reached = {"model": OBJECT + rest}
    elif recorded := RecordedIdentity.of(identity):
        reached = {"model": str(recorded.spec_for(name))}
    elif (
        name == "human" or name.startswith("hf/") or (name.partition("/")[0] in PROVIDERS and name.endswith(f"/{rest}"))
    ):
        reached = {"model": name}
    elif first.startswith("hf/"):
        reached = {"model": first.partition("@")[0]}
    elif identity == "human":
        reached = {"model": identity}
    else:
        provider = next((provider for provider, row in PROVIDERS.items() if row.url == first), "compatible")
        reached = {"model": f"{provider}/{rest}", "base_url": first}
    if is_reference(reached["model"]):
        raise InputError(f"the model {name} is named like a Python file, which a stored run is never allowed to load")
    return reached
