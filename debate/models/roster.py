"""Turns the models that the user named or passed into configured models, and opens each once for a whole sweep."""

import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from arc import InputError
from debate.models import select_api
from debate.models.absent import OBJECT, Absent
from debate.models.chat import Model
from debate.models.configured import ConfiguredModel
from debate.models.features import Feature, refuse, wanted_features
from debate.models.human import Human
from debate.models.providers import SHORTHANDS, Endpoint, is_variable_name
from debate.models.recording import Files, RecordedSpec, Recording
from debate.models.user_model import OwnModel
from debate.settings.experiment import Experiment
from debate.settings.extensions import is_reference
from debate.settings.groups import PromptSettings
from debate.settings.models import RECORDED, ModelSettings, NamedModel
from debate.settings.options import Options

FREE = (0.0, 0.0)
LOCAL_TEMPERATURE = 0.7
LOCAL_CPU_MAX_TOKENS = 256
LOCAL_GPU_MAX_TOKENS = 2048
HUMAN_LACKS = {Feature.SCHEMA, Feature.TOOL, Feature.FUNCTIONS, Feature.TWO_STAGE, Feature.LOGPROBS, Feature.VISION}


class Roster:
    """Opens the models of one command, shares them between its runs, and closes them at the end."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.models: dict[object, Any] = {}

    def configure(self, given: Any, experiment: Experiment, seated: bool = True) -> ConfiguredModel:
        """Returns the configured model for a name or an object, or raises InputError if it cannot do what is asked.

        A model that is not seated, such as a judge, is asked for plain text only.
        """
        named = experiment.models.get(given) if isinstance(given, str) else None
        if named and named.key_env and not is_variable_name(named.key_env):
            raise InputError(
                f"models.{given}.key_env: no such variable is set; "
                "put the key in an environment variable, and give that variable's name here"
            )
        settings = merged_settings(experiment, named)
        spec = named.model if named else given
        is_own = not isinstance(spec, str) or is_reference(spec)
        spec = spec if is_own else SHORTHANDS.get(spec, spec)
        if not is_own and spec.startswith(RECORDED):
            return self.recorded(given, RecordedSpec.of(spec), experiment, seated)
        is_served = not is_own and spec != "human" and not spec.startswith(("hf/", OBJECT))
        style = settled_style(experiment, given, is_served) if seated else {}
        wanted = wanted_features(experiment if seated else PromptSettings(), style, settings)
        name = given if named else spec
        if is_served:
            model = self.served(name, self.endpoint(name, spec, named), settings, wanted)
        elif is_own:
            own = self.shared(("own", spec if isinstance(spec, str) else id(spec)), lambda: OwnModel.of(spec))
            model = ConfiguredModel(given if named else own.name, own, settings)
            refuse(model.name, wanted, {Feature.FUNCTIONS})
        elif spec.startswith(OBJECT):
            model = ConfiguredModel(name, Absent(f"python {spec.removeprefix(OBJECT)}"), settings)
        elif spec == "human":
            refuse(name, wanted, HUMAN_LACKS)
            model = ConfiguredModel(name, self.shared(spec, Human), ModelSettings(price=FREE))
        else:
            model = self.local(name, spec.removeprefix("hf/"), settings, wanted)
        cap, window = model.settings.max_tokens, model.settings.context_window
        if cap and window and cap >= window:
            raise InputError(f"--max-tokens {cap} leaves no room for a prompt in a --context-window of {window}")
        return replace(model, style=style, spec=spec if isinstance(spec, str) else OBJECT + model.name)

    def recorded(self, given: str, spec: RecordedSpec, experiment: Experiment, seated: bool) -> ConfiguredModel:
        """Returns a recorded model. It has no settings, so that those of a mixed panel apply to the other models."""
        name = given if given in experiment.models else spec.name
        if not seated:
            raise InputError(f"{name} can only replay answers to a task, so another model must judge, parse or argue")
        style = settled_style(experiment, given, is_served=False)
        absolute = str(spec._replace(path=spec.path.absolute()))
        return ConfiguredModel(name, self.recording(name, spec), ModelSettings(), style=style, spec=absolute)

    def recording(self, name: str, spec: RecordedSpec) -> Model:
        return Recording(self.shared((RECORDED, spec.path.absolute()), lambda: Files.read(spec.path)), spec)

    def endpoint(self, name: str, spec: str, named: NamedModel | None) -> Endpoint:
        return Endpoint.of(spec, named.base_url, named.key_env) if named else Endpoint.of(spec, None, None)

    def served(self, name: str, endpoint: Endpoint, settings: ModelSettings, wanted: list[Feature]) -> ConfiguredModel:
        batched = self.options.batch and endpoint.provider in select_api.WITH_A_QUEUE
        endpoint = select_api.with_api(endpoint, settings, wanted, batched)
        select_api.check(name, endpoint, settings, wanted, batched)
        # Skip this offline, so that replies which are stored under such an effort can still be read.
        if not self.options.offline:
            select_api.check_effort(name, endpoint, settings)
        listed_as = (endpoint.row.prices, endpoint.name) if endpoint.row.prices else None
        is_bounded = batched or endpoint.is_official
        return ConfiguredModel(
            name, self.server(endpoint), settings, listed_as=listed_as, batched=batched, is_bounded=is_bounded
        )

    def server(self, endpoint: Endpoint) -> Any:
        from debate.models.ollama import Ollama
        from debate.models.server import Server

        kind = Ollama if endpoint.provider == "ollama" else Server
        return self.shared(endpoint, lambda: kind(endpoint, self.options.timeout))

    def local(self, name: str, source: str, settings: ModelSettings, wanted: list[Feature]) -> ConfiguredModel:
        refuse(name, wanted, {Feature.REASONING_EFFORT, Feature.FUNCTIONS})
        from debate.models.local.weights import Sampling, Weights

        try:
            Sampling(**settings.param)
        except ValidationError as error:
            fault, known = error.errors()[0], ", ".join(Sampling.model_fields)
            raise InputError(f"--param {fault['loc'][0]}: {fault['msg']}; local models take {known}") from None
        weights = Weights.find(source, settings.device, settings.dtype, settings.quantize)
        if Feature.VISION in wanted and not weights.sees:
            raise InputError(f"{name} reads only text; --vision needs a vision-language model")
        cap = LOCAL_CPU_MAX_TOKENS if weights.device == "cpu" else LOCAL_GPU_MAX_TOKENS
        settings = local_settings(settings, weights.dtype, cap)

        def load() -> Model:
            if self.options.replicas or self.options.ray:
                from debate.models.local.replicas import Replicas

                return Replicas(weights, self.options)
            from debate.models.local.model import LocalModel

            return LocalModel(weights, self.options.cache_mb)

        if weights.trained_on.has_unknown_tasks:
            logging.getLogger("debate").warning(f"{name} was tuned on tasks that are not known, and may be these.")
        return ConfiguredModel(name, self.shared(weights, load), settings, local=True, trained_on=weights.trained_on)

    def shared(self, key: object, load: Callable[[], Model | Files]) -> Any:
        """Returns the model that is open under this key, and loads it first if there is none."""
        if key not in self.models:
            self.models[key] = load()
        return self.models[key]

    async def close(self) -> None:
        async with AsyncExitStack() as stack:  # The stack closes every model even if one of them fails.
            for model in self.models.values():
                stack.push_async_callback(model.close)


def local_settings(given: ModelSettings, dtype: str, usual_cap: int) -> ModelSettings:
    defaults: dict[str, Any] = {"temperature": LOCAL_TEMPERATURE, "max_tokens": usual_cap, "price": FREE}
    return ModelSettings(**defaults | given.model_dump(exclude_none=True) | {"device": None, "dtype": dtype})


def merged_settings(experiment: Experiment, named: NamedModel | None) -> ModelSettings:
    """Returns the experiment's model settings, overridden by a named model's own values."""
    names = set(ModelSettings.model_fields)
    own = named.model_dump(include=names, exclude_defaults=True) if named else {}
    return ModelSettings(**experiment.model_dump(include=names) | own)


def settled_style(experiment: Experiment, given: Any, is_served: bool) -> dict[str, Any]:
    """Returns how a model's agents answer. By default, served models call tools as functions and others in fences."""
    style = experiment.style_of(given)
    usual = "functions" if is_served else "fenced"
    return style | {"tool_calls": None if style["tools"] == "none" else style["tool_calls"] or usual}
