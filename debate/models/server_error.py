"""Splits a server's error into its status, its labels, the parameter that it blames, and its own words."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from debate.models import quoting
from debate.models.apis import WIRES
from debate.models.chat import Request
from debate.models.providers import Endpoint

READ_LENGTH = 4000
MOST_LAYERS = 6
# A shorter line that the model wrote could also occur by chance in the server's own sentence.
SHORTEST_QUOTED_LINE = 12
LABEL_FIELDS = ("type", "code", "status", "reason", "error_type", "error_code", "quotaId")
# These fields hold further labels. Others, such as `failed_generation`, may hold what the model wrote.
NESTING_FIELDS = ("metadata", "details", "violations", "innererror")
# This gives the status that a label stands for, because an error inside a stream has no HTTP status of its own.
STATUSES = {
    **dict.fromkeys(["rate_limit_exceeded", "rate_limit_error", "rate_limited", "too_many_requests"], 429),
    **dict.fromkeys(["resource_exhausted", "slow_down", "flex_unavailable", "in_flight_budget_exhausted"], 429),
    **dict.fromkeys(["overloaded_error", "overloaded", "server_is_overloaded"], 529),
    **dict.fromkeys(["authentication_error", "invalid_api_key", "api_key_invalid", "unauthenticated"], 401),
    **dict.fromkeys(["server_error", "api_error", "internal_error"], 500),
    "permission_error": 403,
    "not_found_error": 404,
    **dict.fromkeys(["invalid_request_error", "invalid_argument"], 400),
}
LINK = re.compile(r"https?://\S+")
# A quotation begins where a quote mark encloses more than a single name or number.
QUOTED = re.compile(r"""(?<!\w)(['"`])[\w.:/\[\]-]{1,80}\1(?![\w(])|(?<!\w)(['"`])(?:.*\2|.*)""", re.S)
# Once a server has said that it could not read some text, the rest of its message is that text.
UNREADABLE_TEXT = re.compile(
    r"(\b(?:pars(?:e|ing)|decod(?:e|ing)|unexpected tokens?|(?:raw|generated|model) (?:output|text))\b[^:=\n]*)"
    r"[:=\n].*",
    re.I | re.S,
)


@dataclass(frozen=True)
class ServerError:
    """Holds the parts of a server's error by which `faults.py` classifies it."""

    status: int | None
    """The HTTP status. For an error inside an HTTP 200 response, it is the status that the error's fields stand for."""
    labels: frozenset[str]
    """The error's types and codes, in lower case."""
    param: str
    said: str
    """The error's message on one line and with secrets masked. Only this may be printed or stored."""
    words: str
    """The error's message without links and without anything that it quotes. Only this is searched for wordings."""
    is_page: bool
    sent: dict[str, Any]
    """The body of the request that was refused. It is empty if the request was no model call."""

    @classmethod
    def of(cls, endpoint: Endpoint, status: int | None, body: object, request: Request | None) -> "ServerError":
        written = lines_by_the_model(request)
        layers = list(layers_of(body, written, is_servers_fault=(status or 0) >= 500))
        fields = [layer for layer in layers if isinstance(layer, dict)]
        labels = frozenset(label.lower() for layer in fields for label in labels_in(layer))
        message = next(filter(None, map(message_of, reversed(layers))), "")
        return cls(
            status=status or status_within(fields, labels),
            labels=labels,
            param=next(filter(None, map(param_of, reversed(fields))), ""),
            said=quoting.quote(message or str(body), endpoint.key_env),
            words=own_words(message[:READ_LENGTH], written),
            is_page=quoting.is_page(message),
            sent=WIRES[endpoint.api](endpoint, request).body(streamed=True) if request else {},
        )

    @property
    def opening(self) -> str:
        """Returns the words before the first colon or bracket, which is where a server would begin to quote."""
        return re.split(r"[:=\[{(\n]", self.words)[0]

    def was_sent(self, setting: str) -> bool:
        """Says whether the request had a field, at any depth, whose name holds these words."""
        name = re.sub(r"[ -]", "_", setting.lower())
        return any(name in field for field in field_names(self.sent))


def field_names(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from field_names(each)


def layers_of(error: Any, written: list[str], is_servers_fault: bool) -> Iterator[Any]:
    """Yields the error, and then each error that it wraps.

    A gateway puts the upstream server's error inside its own.
    """
    for _ in range(MOST_LAYERS):
        error = error[0] if isinstance(error, list) and error else error
        if not error:
            return
        yield error
        wrapped = wrapped_in(error) if isinstance(error, dict) else None
        is_servers_fault |= isinstance(error, dict) and (status_within([error], frozenset()) or 0) >= 500
        error = wrapped or (None if is_servers_fault else error_in_text(message_of(error)[:READ_LENGTH], written))


def wrapped_in(error: dict[str, Any]) -> Any:
    for name in ("error", "detail", "message"):
        if isinstance(error.get(name), dict | list):
            return error[name]
    metadata = error.get("metadata")
    return metadata.get("raw") if isinstance(metadata, dict) else None  # OpenRouter keeps the upstream error here.


def error_in_text(message: str, written: list[str]) -> dict[str, Any] | None:
    """Returns the error that a gateway printed into its message, as JSON or as a Python dict."""
    start, end = message.find("{"), message.rfind("}") + 1
    before, text = message[:start], message[start:end]
    is_quoted = (
        before.endswith(tuple("'\"`")) or UNREADABLE_TEXT.search(before) or any(text in line for line in written)
    )
    if start < 0 or is_quoted:
        return None
    for parse in (json.loads, ast.literal_eval):
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, SyntaxError, TypeError, RecursionError):
            found = parse(text)
            return found if isinstance(found, dict) and found.keys() & {"error", "message"} else None
    return None


def message_of(error: Any) -> str:
    texts = map(error.get, ("message", "msg", "error", "detail")) if isinstance(error, dict) else [error]
    return next((text for text in texts if text and isinstance(text, str)), "")


def labels_in(fields: Any) -> Iterator[str]:
    if isinstance(fields, list):
        for each in fields:
            yield from labels_in(each)
    elif isinstance(fields, dict):
        yield from (label for label in map(fields.get, LABEL_FIELDS) if isinstance(label, str) and " " not in label)
        yield from labels_in(list(map(fields.get, NESTING_FIELDS)))


def status_within(layers: list[dict[str, Any]], labels: frozenset[str]) -> int | None:
    """Returns the HTTP status that an error's fields state, or else the one that its labels stand for."""
    numbers = (str(layer.get(name)) for layer in layers for name in ("code", "status", "status_code"))
    stated = next((int(number) for number in numbers if re.fullmatch(r"[45]\d\d", number)), None)
    return stated or next((status for label, status in STATUSES.items() if label in labels), None)


def param_of(error: dict[str, Any]) -> str:
    """Returns OpenAI's `param`, or the field that a validation error gives in its `loc`."""
    place = error.get("loc")
    param = ".".join(str(part) for part in place if part != "body") if isinstance(place, list) else error.get("param")
    return param if isinstance(param, str) else ""


def lines_by_the_model(request: Request | None) -> list[str]:
    """Returns the lines that a model or its code may have written, longest first.

    Those are the lines of every message but the first.
    """
    later = request.messages[1:] if request else ()
    texts = [text for message in later for text in (message.text, *(call.arguments for call in message.calls))]
    lines = {line.strip() for text in texts for line in [*text.splitlines(), *text.split("\\n")]}
    return sorted((line for line in lines if len(line) >= SHORTEST_QUOTED_LINE), key=len, reverse=True)


def own_words(message: str, written: list[str]) -> str:
    """Returns a server's message without links, quotations and lines that the model wrote."""
    for line in written:
        message = message.replace(line, " ")
    message = UNREADABLE_TEXT.sub(r"\1", LINK.sub("", message))
    return QUOTED.sub(lambda quoted: quoted[0] if quoted[1] else "\n", message)
