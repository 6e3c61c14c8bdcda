"""Lists the known providers, and describes how their servers differ."""

import os
import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from arc import InputError
from debate.models import claude
from debate.models.chat import Request
from debate.models.features import Feature

SHORTHANDS = {"openai": "openai/gpt-6.1-terra", "gemma": "hf/google/gemma-4-E2B-it"}
RESERVED = {
    *("model", "messages", "input", "stream", "stream_options", "n", "tools"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
}
ALWAYS_REASONING = ("gpt-6-astra", "gpt-6.1-sol", "gpt-6.2-sol")
AZURE = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
PRICED_TIERS = {"flex": "flex", "priority": "priority", "fast": "priority", "ultrafast": "ultrafast"}
WORD_OF_A_NAME = re.compile(r"[A-Za-z]{0,16}\d{0,4}[A-Za-z]?")


@dataclass(frozen=True)
class Provider:
    """Holds a provider's usual address, the variable for its key, and the ways in which it differs from others."""

    url: str
    key_env: str | None
    needs_key: bool = False
    cap: str = "max_tokens"
    """The name of the request's field for the token cap."""
    prices: str | None = None
    """The provider's id in genai-prices."""
    lacks: tuple[Feature, ...] = ()
    """The features that the provider would refuse or silently ignore."""
    reasoning_field: str | None = None
    """The field in which reasoning is sent back in a tool loop, if that is not the field in which it came."""
    other_url: str | None = None
    """A second address at which the server may listen by default. The model's identity always uses `url`."""


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY", True, "max_completion_tokens", "openai"),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", True, prices="openrouter"),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", True, prices="google"
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        True,
        prices="anthropic",
        lacks=(Feature.LOGPROBS, Feature.TIGHT_SCHEMA, Feature.HIGH_TEMPERATURE),
    ),
    "ollama": Provider("http://127.0.0.1:11434/v1", "OLLAMA_API_KEY", lacks=(Feature.TOOL,)),
    "vllm": Provider("http://127.0.0.1:8000/v1", "VLLM_API_KEY", reasoning_field="reasoning"),
    "llamacpp": Provider("http://127.0.0.1:9931/v1", "LLAMACPP_API_KEY", other_url="http://127.0.0.1:8080/v1"),
    "compatible": Provider("", "COMPATIBLE_API_KEY"),
}


@dataclass(frozen=True)
class Endpoint:
    """Describes one model at one address, with the API in which it is called and what its server has refused."""

    provider: str
    name: str
    url: str
    key_env: str | None
    api: str = "chat"
    tier: str | None = None
    takes_completion_cap: bool = False
    """True once the server has refused `max_tokens`, the older name of the token cap."""
    refuses_forced_call: bool = False
    """True once the server has refused a request that required a function call."""
    chat_would_do: bool = False
    """True if Messages was chosen only for its caching, and Chat Completions could do all that is asked."""

    @classmethod
    def of(cls, spec: str, base_url: str | None, key_env: str | None) -> "Endpoint":
        provider, _, name = spec.partition("/")
        if provider not in PROVIDERS or not name:
            raise InputError(
                f"unknown model {spec}: write provider/name, with one of hf, recorded, {', '.join(PROVIDERS)}"
            )
        row, url_env = PROVIDERS[provider], f"{provider.upper()}_BASE_URL"
        url = (base_url or os.environ.get(url_env) or row.url).strip().rstrip("/")
        try:
            parts = urlsplit(url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not sound or parts.username or parts.query:
            raise InputError(
                f"{spec}: set {'base_url' if base_url else url_env} to an address such as http://127.0.0.1:8000/v1, "
                "with no password or query in it"
            )
        elsewhere = base_url and url != row.url
        return cls(provider, name, url, key_env or (None if elsewhere else row.key_env))

    @property
    def identity(self) -> str:
        return f"{self.url} {self.name}"

    @property
    def spec(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def row(self) -> Provider:
        """Returns the provider's entry in `PROVIDERS`."""
        return PROVIDERS[self.provider]

    @property
    def is_openai(self) -> bool:
        """Says whether this is one of OpenAI's models.

        OPENAI_BASE_URL may lead to a proxy for OpenAI or to any other server, so there the model's name decides.
        """
        return self.provider == "openai" and (self.url == self.row.url or bool(re.match(r"gpt-\d|o\d", self.name)))

    @property
    def is_official(self) -> bool:
        """Says whether this is OpenAI's or Anthropic's own server.

        Its rules are known, and its token cap limits the bill.
        """
        return self.provider in ("openai", "anthropic") and self.url == self.row.url

    @property
    def is_at_providers_address(self) -> bool:
        """Says whether this is the address for the provider's own key, and not a named model's other address."""
        moved = os.environ.get(f"{self.provider.upper()}_BASE_URL", "").strip().rstrip("/")
        return self.url == (moved or self.row.url)

    @property
    def gpt_version(self) -> tuple[int, int]:
        found = re.match(r"gpt-(\d+)(?:\.(\d+))?", self.name) if self.is_openai else None
        return (int(found[1]), int(found[2] or 0)) if found else (0, 0)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_deepseek(self) -> bool:
        """Says whether DeepSeek's rules for its thinking mode hold. Other hosts of its older models lack them."""
        names = r"deepseek-(?:v[4-9]|chat|reasoner|flash|pro)"
        return self.host.endswith("deepseek.com") or bool(re.search(names, self.name, re.I))

    @property
    def is_mistral(self) -> bool:
        return self.host.endswith("mistral.ai") or bool(
            re.search(r"(?:mi|magi|mini|dev|code|pi)[sx]tral", self.name, re.I)
        )

    @property
    def cap_name(self) -> str:
        if self.takes_completion_cap or self.host.endswith(AZURE):
            return "max_completion_tokens"
        return "max_tokens" if self.provider == "openai" and not self.is_openai else self.row.cap

    def is_reasoning(self, effort: str | None) -> bool:
        """Says whether this is an OpenAI model of version 5.4 or later that will reason.

        From 5.5 they do by default.
        """
        return effort != "none" and self.gpt_version >= ((5, 4) if effort else (5, 5))

    def through_chat(self) -> "Endpoint":
        """Returns this endpoint with Chat Completions as its API, if that can do all that is asked."""
        return replace(self, api="chat", chat_would_do=False) if self.chat_would_do else self

    def can_force_call(self, effort: str | None) -> bool:
        """Says whether a request may require a function call. Otherwise only the prompt asks for it."""
        return not (self.refuses_forced_call or self.is_deepseek or claude.refuses_forced_call(self.name, effort))

    def tier_billed(self, reported: str | None, request: Request) -> str:
        """Returns the tier that was billed.

        That is the one which the reply names, or else the one that was asked for. The standard tier is the empty
        string.
        """
        return PRICED_TIERS.get(str(reported or request.params.get("service_tier") or self.tier), "")


def is_variable_name(text: str) -> bool:
    """Says whether a value of `key_env` is the name of a variable, and not a key that was pasted there by mistake.

    A dry run needs no key, so a variable that is not set passes too, if it is made of words as LAB_KEY is.
    """
    is_of_words = all(map(WORD_OF_A_NAME.fullmatch, text.split("_")))
    return text in os.environ or (is_of_words and (text.isupper() or text.lower().endswith(("key", "token"))))
