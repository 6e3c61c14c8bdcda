"""Opens the models that one run uses, and gives their settings and prices."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from arc import InputError, Task
from debate.models.configured import ConfiguredModel
from debate.models.recording import HOW_TO_PRICE, Recording
from debate.models.roster import Roster, merged_settings
from debate.prompts.templating import Templates
from debate.settings.experiment import Experiment
from debate.settings.fields import recorded_names
from debate.settings.models import ModelSettings, name_of_variant, split_variant


class OpenModels(dict[str, ConfiguredModel]):
    """A run's models by name. A named model that only a helper uses is opened when it is first asked for."""

    def __init__(
        self, experiment: Experiment, tasks: list[Task], roster: Roster, on_missing: Callable[[str], ConfiguredModel]
    ) -> None:
        self.experiment, self.tasks, self.roster, self.on_missing = experiment, tasks, roster, on_missing
        self.given: dict[str, Any] = {}
        """The name or the object by which the user gave each model."""

    def __missing__(self, name: str) -> ConfiguredModel:
        return self.on_missing(name)

    def open(self, given: Any, seated: bool) -> ConfiguredModel:
        model = self.roster.configure(given, self.experiment, seated)
        if self.get(model.name, model).identity != model.identity:
            raise InputError(f"two different models are both named {model.name}; a config file can name them apart")
        if isinstance(model.model, Recording):
            model.model.take_up(self.tasks)
        if self.roster.options.max_cost is not None and not self.roster.options.offline:
            check_bounded(model, self.roster.options.cap_unit)
        self.given.setdefault(model.name, given)
        opened = self.setdefault(model.name, model)
        if "voting" in self.experiment.chosen_controls and len(self) > 1:
            check_comparable(self.values())
        return opened

    def open_variant(self, name: str, changes: dict[str, Any]) -> ConfiguredModel:
        """Opens a model once more under other settings, which may need another API or be refused."""
        plain, named = self[name], self.experiment.models
        if plain.recorded:
            raise InputError(f"{name} is recorded, so a helper cannot change its temperature, effort or kind of answer")
        own = {name: named[name].model_copy(update=changes)} if name in named else {}
        experiment = self.experiment.model_copy(update=changes | {"models": named | own})
        model = self.roster.configure(self.given[name], experiment, seated=bool(plain.style))
        variant = name_of_variant(name, **changes)
        return self.setdefault(variant, replace(model, name=variant))

    def given_prices(self) -> dict[str, tuple[float, ...]]:
        """Returns the prices that the user gave, by model."""
        named = {name: self.experiment.models.get(split_variant(name)[0]) for name in self}
        prices = {name: merged_settings(self.experiment, own).price for name, own in named.items()}
        return {name: price for name, price in prices.items() if price is not None and not self[name].recorded}

    def as_settings(self, seated: Sequence[str], templates: Templates) -> dict[str, Any]:
        """Returns the models' settings as a run stores them: once if all models agree, and else under each name."""
        recorded = recorded_names(ModelSettings)
        own = {name: model.settings.model_dump(mode="json", include=recorded) for name, model in self.items()}
        alike, unlike = split_alike(own)
        styles_alike, styles_unlike = split_alike({name: self[name].style for name in seated})
        for name in seated:
            unlike[name] |= styles_unlike[name]
            role = name in self.experiment.models and self.experiment.models[name].role
            if role:
                unlike[name]["role"] = templates.role(role)
        judge = self.experiment.judge_model
        if judge in self.experiment.models and judge in unlike and judge not in seated:
            unlike[judge] |= self.experiment.models[judge].model_dump(
                include={"vision", "grid_format"}, exclude_none=True
            )
        models = {name: values for name, values in unlike.items() if values}
        return {"direct": False} | alike | styles_alike | {"models": models}


def check_bounded(model: ConfiguredModel, unit: str) -> None:
    """Raises InputError unless the cost of a call to this model can be bounded, as --max-cost requires."""
    if (model.is_free and unit == "cost_usd") or model.recorded:
        return
    if model.settings.max_tokens is None:
        raise InputError(f"--max-cost needs --max-tokens for {model.name}, to bound what a call can cost")
    if unit == "cost_usd" and not (model.settings.price or model.is_listed):
        raise InputError(f"--max-cost needs a price for {model.name}; give --price INPUT,OUTPUT")


def check_comparable(models: Iterable[ConfiguredModel]) -> None:
    """Raises InputError if voting would have to weigh a recorded model against others without knowing its cost.

    It would fall back on tokens, and a Kaggle submission has none of those either.
    """
    for model in models:
        if isinstance(model.model, Recording) and not model.model.has_price:
            raise InputError(f"voting needs a price for {model.name}, whose files hold no dollars. {HOW_TO_PRICE}")


def split_alike(own: dict[str, dict[str, Any]]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Splits models' settings into the values that all share, and each model's remaining values."""
    first, *others = own.values()
    alike = {key: value for key, value in first.items() if all(other[key] == value for other in others)}
    return alike, {name: {key: values[key] for key in values if key not in alike} for name, values in own.items()}
