"""Spells out the command that buys the samples which voting lacks under `--at-cost`."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from arc import InputError
from arc.outputs import write_text
from arc.selection import DEFAULT_RULE, select_tasks
from arc.task import digest
from debate.analysis.voting_at_cost import ModelSamples, TaskBudget, settings_of_samples
from debate.cli.ending import command
from debate.models.absent import OBJECT
from debate.reading.origin import spec_of
from debate.reading.runs import Runs
from debate.running.access import HOW_REACHED
from debate.settings.config import flag
from debate.settings.experiment import Experiment
from debate.settings.models import RECORDED, split_variant
from debate.settings.options import Options
from debate.store.run import Run


def command_to_buy(whole: Runs, samples: ModelSamples, budget: TaskBudget) -> str | None:
    """Returns the command of a vote that spends at least the budget. Its control buys what every rule needs.

    It returns None if the store does not know how a command can reach the model or the tasks.
    """
    run = whole._store.run(samples.run.id)  # The samples were read without folders and secret words.
    plain, changes = split_variant(samples.model)
    model = dict(zip(samples.run.identities, run.identities, strict=True)).get(plain, plain)
    if not ((chosen_tasks := tasks_of(run)) and (given := how_to_seat(model, run, whole.folder))):
        return None
    for_a_case = budget.amount * samples.task_count / len(samples.cases)
    agents = math.ceil(for_a_case / (samples.usual_cost(budget.unit) or math.inf))
    agents = max(1, len(run.settings.role), min(agents, samples.limit or agents))
    values: dict[str, Any] = {"protocol": "vote", "agents": agents, "control": "voting"}
    values |= settings_of_samples(run, model) | changes | {"seed": run.settings.seed, "repeats": run.settings.repeats}
    values |= chosen_tasks | {"price": run.prices.get(model), "role": list(run.settings.role)}
    values |= {name: run.access[name] for name in ("prompts", "role", *sorted(HOW_REACHED)) if name in run.access}
    if not run.identities[model].startswith("hf/"):  # It is stored as off wherever it has no effect.
        del values["grammar_retry"]
    usual = Experiment().model_dump(mode="json")
    words = [word for name, value in values.items() if value != usual[name] for word in as_flags(name, value)]
    options = Options(out=whole.folder) if whole.folder.is_dir() else Options()
    return command("debate", options, *given, *words)


def how_to_seat(model: str, run: Run, folder: Path) -> list[str] | None:
    """Returns the flags that seat a model under the name that it had. No flag names a model, so that takes a file."""
    identity = run.identities[model]
    try:
        reached = run.access.get("models", {}).get(model) or spec_of(model, identity)
    except InputError:
        return None
    spec = reached["model"]
    if spec.startswith(OBJECT) or (model in run.sample_limits and not run.access):
        return None
    if reached.keys() == {"model"} and (model == spec or identity == f"python {model}" or model.startswith(RECORDED)):
        return ["--model", spec]
    if not run.access:  # A bundle's author must not choose where a call is sent.
        return None
    settings = [f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in reached.items()]
    lines = [f"[models.{json.dumps(model, ensure_ascii=False)}]\n", *settings]
    with suppress(OSError):
        return ["--model", model, "--config", str(write_text(folder / f"model-{digest(lines)[:8]}.toml", lines))]
    return None


def tasks_of(run: Run) -> dict[str, Any] | None:
    """Returns the settings that choose the run's tasks, or None if its source no longer has them."""
    if run.source == DEFAULT_RULE:
        return {"split": run.split}
    with suppress(InputError):
        if {task.id for task in select_tasks(run.source, len(run.tasks), (), run.split)} == run.tasks.keys():
            return {"data": run.source, "split": run.split, "n_data": len(run.tasks)}
    with suppress(InputError):
        select_tasks(run.source, None, list(run.tasks), run.split)
        return {"data": run.source, "split": run.split, "tasks": list(run.tasks)}
    return None


def as_flags(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [flag(name if value else f"no_{name}")]
    if isinstance(value, dict):
        return [word for key, each in value.items() for word in (flag(name), f"{key}={json.dumps(each)}")]
    if name == "role" and isinstance(value, list):
        return [word for role in value for word in (flag(name), role)]
    return [flag(name), ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)]
