"""Spells out the command that buys the samples which voting lacks under `--at-cost`."""

import json
import math
from contextlib import suppress
from typing import Any

from arc import InputError
from arc.selection import DEFAULT_RULE, select_tasks
from debate.analysis.samples import ModelSamples, settings_of_samples
from debate.analysis.voting_at_cost import TaskBudget
from debate.cli.ending import command
from debate.reading.runs import Runs
from debate.settings.config import flag
from debate.settings.experiment import Experiment
from debate.settings.models import RECORDED, split_variant
from debate.settings.options import Options
from debate.store.run import Run


def command_to_buy(whole: Runs, samples: ModelSamples, budget: TaskBudget) -> str:
    """Returns the command of a vote that spends at least the budget. Its control buys what every rule needs."""
    run = whole._store.run(samples.run.id)  # The samples were read without folders and secret words.
    plain, changes = split_variant(samples.model)
    model = dict(zip(samples.run.identities, run.identities, strict=True)).get(plain, plain)
    tasks = len({(case.task.id, case.seed) for case in samples.cases})
    agents = math.ceil(budget.amount * tasks / len(samples.cases) / (samples.usual_cost(budget.unit) or math.inf))
    agents = max(1, min(agents, samples.limit or agents))
    reached = run.access.get("models", {}).get(model, {}).get("model", model)
    given = reached if model.startswith(RECORDED) else model  # The name of a recorded model lacks its path.
    values = {"model": given, "protocol": "vote", "agents": agents, "control": "voting"}
    values |= settings_of_samples(run, model) | changes | {"seed": run.settings.seed, "repeats": run.settings.repeats}
    values |= tasks_of(run) | {"price": run.prices.get(model), "prompts": run.access.get("prompts")}
    if not model.startswith("hf/"):  # It is stored as off wherever it has no effect.
        del values["grammar_retry"]
    usual = Experiment().model_dump(mode="json")
    words = [word for name, value in values.items() if value != usual[name] for word in as_flags(name, value)]
    is_named = reached != given
    options = Options(out=whole.folder) if whole.folder.is_dir() else Options()
    return command("debate", options, *words, *["--config", "YOUR.toml"] * is_named)


def tasks_of(run: Run) -> dict[str, Any]:
    if run.source == DEFAULT_RULE:
        return {"split": run.split}
    with suppress(InputError):
        if {task.id for task in select_tasks(run.source, len(run.tasks), (), run.split)} == run.tasks.keys():
            return {"data": run.source, "split": run.split, "n_data": len(run.tasks)}
    return {"data": run.source, "split": run.split, "tasks": list(run.tasks)}


def as_flags(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [flag(name if value else f"no_{name}")]
    if isinstance(value, dict):
        return [word for key, each in value.items() for word in (flag(name), f"{key}={json.dumps(each)}")]
    if name == "role" and isinstance(value, list):
        return [word for role in value for word in (flag(name), role)]
    return [flag(name), ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)]
