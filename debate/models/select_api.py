"""Chooses the API for a served model, and refuses settings that the model is known not to support."""

from collections.abc import Collection
from dataclasses import replace

from arc import InputError
from debate.models import claude
from debate.models.features import Feature, refuse
from debate.models.providers import ALWAYS_REASONING, RESERVED, Endpoint
from debate.settings.models import ModelSettings

CALLS = (Feature.TOOL, Feature.FUNCTIONS)
WITH_A_QUEUE = ("openai", "anthropic")
# If --param sets anything else, the command is taken to be written for Chat Completions.
MESSAGES_PARAMS = {"thinking", "output_config", "stop_sequences", "cache_control", "inference_geo", "speed"}
THINKING_OFF = ("disabled", "between_tools")


def with_api(endpoint: Endpoint, settings: ModelSettings, wanted: Collection[Feature], batched: bool) -> Endpoint:
    """Returns the endpoint with its API chosen.

    Without --api, Anthropic gets Messages and the others get Chat Completions, unless the settings need another API.
    """
    endpoint = replace(endpoint, tier=settings.service_tier)
    if settings.api:
        return replace(endpoint, api=settings.api)
    if endpoint.is_reasoning(settings.reasoning_effort) and any(feature in wanted for feature in CALLS):
        return replace(endpoint, api="responses")
    if endpoint.provider != "anthropic":
        return endpoint
    if batched or settings.reasoning_effort:
        return replace(endpoint, api="messages")
    needs_chat = settings.temperature is not None or endpoint.tier or settings.param.keys() - MESSAGES_PARAMS
    return endpoint if needs_chat else replace(endpoint, api="messages", chat_would_do=True)


def check(name: str, endpoint: Endpoint, settings: ModelSettings, wanted: Collection[Feature], batched: bool) -> None:
    """Raises InputError if the endpoint is known not to support the settings or a wanted feature."""
    refuse(name, wanted, endpoint.row.lacks)
    reserved = sorted(RESERVED & settings.param.keys())
    if reserved:
        raise InputError(f"--param cannot set {reserved[0]}, which has a flag of its own or is fixed")
    if endpoint.api == "messages":
        refuse(name, wanted, {Feature.LOGPROBS}, " under --api messages")
    if endpoint.tier and (batched or endpoint.api == "messages"):
        raise InputError(f"--service-tier cannot go with {'--batch' if batched else '--api messages'}")
    if batched and (endpoint.api == "messages") != (endpoint.provider == "anthropic"):
        raise InputError(f"{endpoint.provider}'s batch queue does not take --api {endpoint.api}")
    check_openai(name, endpoint, settings, wanted)
    if endpoint.provider == "anthropic":
        check_anthropic(name, endpoint, settings, wanted)


def check_effort(name: str, endpoint: Endpoint, settings: ModelSettings) -> None:
    """Refuses a reasoning effort that would not reach the model, because the run would still be labelled with it."""
    effort, cap = settings.reasoning_effort, settings.max_tokens
    if effort == "none" and claude.always_thinks(endpoint.name):
        raise InputError(f"{name} always thinks, so it has no --reasoning-effort none; its least is low")
    # Other servers refuse an unknown effort themselves, but this one is only sent a number of tokens.
    if endpoint.api == "messages" and claude.needs_budget(endpoint.name, effort) and effort not in claude.BUDGET_SHARES:
        raise InputError(f"--reasoning-effort for {name} is one of none, {', '.join(claude.BUDGET_SHARES)}")
    if endpoint.api == "messages" and cap and cap <= claude.LEAST_BUDGET and claude.needs_budget(endpoint.name, effort):
        raise InputError(
            f"{name} sets aside at least {claude.LEAST_BUDGET} tokens for thinking, so --max-tokens must be above that"
        )
    for param, value in settings.param.items():
        if effort and contradicts(effort, param, value):
            raise InputError(f"--param {param} contradicts --reasoning-effort {effort}; give only one of them")


def contradicts(effort: str, param: str, value: object) -> bool:
    """Says whether a value of --param asks for different reasoning than --reasoning-effort does."""
    if param == "reasoning_effort":
        return value != effort
    if param not in ("reasoning", "output_config", "thinking"):
        return False
    if not isinstance(value, dict):
        return True
    is_off = effort == "none"
    says_off = value["type"] in THINKING_OFF if "type" in value else not value.get("enabled", not is_off)
    says_off &= not (value.get("max_tokens") or value.get("budget_tokens"))
    # With thinking off, Anthropic's effort still says how much the model writes.
    has_other_effort = value.get("effort", effort) != effort and not (is_off and param == "output_config")
    return says_off != is_off or has_other_effort


def check_openai(name: str, endpoint: Endpoint, settings: ModelSettings, wanted: Collection[Feature]) -> None:
    always_reasons = endpoint.name.startswith(ALWAYS_REASONING)
    if endpoint.is_official and always_reasons and settings.reasoning_effort == "none":
        raise InputError(f"{name} always reasons, so it has no --reasoning-effort none")
    if not endpoint.is_reasoning(settings.reasoning_effort):
        return
    remark = " with reasoning on" + ("" if always_reasons else "; add --reasoning-effort none")
    refuse(name, wanted, {Feature.LOGPROBS}, remark)
    if endpoint.api == "chat":
        refuse(name, wanted, CALLS, " with reasoning on under --api chat; use --api responses")
    if endpoint.is_official and settings.temperature not in (None, 1):
        raise InputError(f"{name} takes no --temperature{remark}")


def check_anthropic(name: str, endpoint: Endpoint, settings: ModelSettings, wanted: Collection[Feature]) -> None:
    if endpoint.api == "chat":
        refuse(name, wanted, {Feature.REASONING_EFFORT}, " under --api chat; use --api messages")
    if endpoint.is_official and endpoint.api == "messages" and settings.temperature is not None:
        raise InputError(f"{name} takes no --temperature through Anthropic's own API, which reasoning and batches use")
