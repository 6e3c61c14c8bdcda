"""Joins a model with the settings and the price that an experiment gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from debate.models import pricing
from debate.models.chat import Message, Model, Reply, Request, Usage
from debate.models.local.provenance import TrainedOn
from debate.models.providers import PRICED_TIERS
from debate.models.recording import RecordedIdentity
from debate.models.tokens import most_prompt_tokens
from debate.settings.models import ModelSettings


@dataclass(frozen=True)
class ConfiguredModel:
    """Holds a model as an experiment uses it, builds its requests, and prices its usage."""

    name: str
    model: Model
    settings: ModelSettings
    local: bool = False
    listed_as: tuple[str, str] | None = None
    """The model's provider and name in genai-prices."""
    style: dict[str, Any] = field(default_factory=dict)
    """For a seated model, the settings that say how its agents answer."""
    batched: bool = False
    is_bounded: bool = True
    """True if the model's token cap is known to limit its bill."""
    spec: str = ""
    """The value of --model that would seat this model."""
    trained_on: TrainedOn = field(default_factory=TrainedOn)

    @property
    def identity(self) -> str:
        return self.model.identity

    @property
    def address(self) -> str:
        """Returns the address of the model's server, which other models may share, or else the model's identity."""
        return getattr(self.model, "url", self.identity)

    @cached_property
    def recorded(self) -> RecordedIdentity | None:
        """Says what the model can replay, or is None if it writes its own replies."""
        return RecordedIdentity.of(self.identity)

    @property
    def is_free(self) -> bool:
        return self.settings.price is not None and not any(self.settings.price)

    def request(self, messages: Sequence[Message], **constraints: Any) -> Request:
        settings = self.settings
        return Request(
            messages=tuple(messages),
            temperature=settings.temperature,
            max_tokens=settings.max_tokens,
            reasoning_effort=settings.reasoning_effort,
            params=settings.param,
        ).model_copy(update=constraints)

    def priced(self, usage: Usage) -> Usage:
        """Returns the usage with its cost filled in.

        The user's price comes first. Next is a cost that the usage already has, from the provider or from the day of
        the call. The list price comes last.
        """
        if usage.cost_usd is not None and not self.settings.price:
            return usage
        prompt_only = usage.model_copy(update={"completion": 0})
        return usage.model_copy(update={"cost_usd": self.cost(usage), "prompt_usd": self.cost(prompt_only)})

    def for_the_store(self, reply: Reply) -> Reply:
        """Returns the reply with the cost to store.

        That ignores the user's price, since other runs may share the call.
        """
        unpriced = replace(self, settings=ModelSettings()) if self.settings.price else self
        return reply.model_copy(update={"usage": reply.usage and unpriced.priced(reply.usage)})

    def cost(self, usage: Usage, when: datetime | None = None) -> float | None:
        """Returns the dollars at the user's price, or else at the list price of the day `when`, by default today."""
        if self.settings.price:
            return pricing.at_price(usage, self.settings.price)
        return pricing.at_list_price(usage, *self.listed_as, when) if self.listed_as and self.is_listed else None

    @cached_property
    def is_listed(self) -> bool:
        return self.listed_as is not None and pricing.at_list_price(Usage(prompt=1), *self.listed_as) is not None

    @property
    def tier(self) -> str:
        """Returns the service tier that is asked for. The standard tier is the empty string."""
        if self.batched:
            return "batch"
        if self.settings.param.get("speed") == "fast":
            return "fast"
        asked = self.settings.param.get("service_tier") or self.settings.service_tier
        return PRICED_TIERS.get(str(asked), "")

    def bound(self, request: Request) -> Usage:
        """Returns the most expensive usage that a request can have under its token cap.

        The flex tier is counted as standard, because a server may bill it that way.
        """
        most, tier = most_prompt_tokens(request), "" if self.tier == "flex" else self.tier
        plain = Usage(prompt=most, completion=request.max_tokens or 0, tier=tier)
        return max(plain, plain.model_copy(update={"cache_write": most}), key=lambda usage: self.cost(usage) or 0.0)
