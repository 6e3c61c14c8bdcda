"""Withholds the texts among a request's parameters. A text may leave the machine only under a name listed here."""

import json
import re
from typing import Any

from arc.task import digest
from debate.settings.experiment import Settings
from debate.store.source_text import WITHHELD

# Whatever is nested under one of these names may leave too.
PUBLIC_PARAMS = """
    reasoning reasoning_effort effort thinking thinking_level verbosity service_tier speed stop stop_sequences
""".split()
MARKED_AS_WITHHELD = re.compile(rf"{WITHHELD} [0-9a-f]{{4}}")


def marked(public: str, private: str) -> str:
    """Adds a few digits of a hash, so that runs which differ only in a private text stay apart."""
    return public if public == private else f"{public} {digest(private)[:4]}".strip()


def public_params(value: Any) -> Any:
    """Returns a request's parameters with their names, numbers and booleans, but with no text that is not listed."""
    if isinstance(value, dict):
        return {name: part if name in PUBLIC_PARAMS else public_params(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(public_params, value))
    return marked(WITHHELD, value) if isinstance(value, str) and not MARKED_AS_WITHHELD.fullmatch(value) else value


def with_public_params(settings: Settings) -> Settings:
    models = {
        name: own | {"param": public_params(own["param"])} if "param" in own else own
        for name, own in settings.models.items()
    }
    return settings.model_copy(update={"param": public_params(settings.param), "models": models})


def has_withheld_params(settings: Settings) -> bool:
    return MARKED_AS_WITHHELD.search(json.dumps([settings.param, settings.models])) is not None
