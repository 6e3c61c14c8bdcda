"""Defines what enters a call's key. Users' stores depend on every value here, so none may ever change.

A field enters only where it differs from the value in its `Before` mark, so a new field leaves stored keys as they are.
"""

import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter

from arc.task import digest
from debate.models.chat import Message, Request
from debate.settings.fields import Before, mark_of

ALWAYS: dict[type[BaseModel], set[str]] = {Message: {"role", "text", "images"}, Request: {"messages"}}
USUAL_TOOL_DESCRIPTION = "Hand in the answer."


@cache
def as_before(kind: type[BaseModel]) -> dict[str, Any]:
    """Returns the value at which each field is left out of a key."""
    marks = {name: mark_of(field, Before) for name, field in kind.model_fields.items()}
    return {name: TypeAdapter(object).dump_python(mark.value, mode="json") for name, mark in marks.items() if mark}


def changed(kind: type[BaseModel], values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values that enter a key."""
    before = as_before(kind)
    return {name: value for name, value in values.items() if value != before[name]}


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def message_form(message: Message) -> dict[str, Any]:
    """Returns a message as it is stored, with hashes for its texts and images, so that the store keeps each once."""
    form = {
        "role": message.role,
        "text": content_hash(message.text.encode()),
        "images": list(map(content_hash, message.images)),
    }
    form |= changed(Message, message.model_dump(mode="json", exclude=ALWAYS[Message]))
    return form | ({"echo": content_hash(message.echo.encode())} if message.echo else {})


def request_form(request: Request) -> dict[str, Any]:
    """Returns a request in the form in which it is stored and enters a key."""
    form = changed(Request, request.model_dump(exclude=ALWAYS[Request]))
    if request.tool_description == USUAL_TOOL_DESCRIPTION:
        del form["tool_description"]
    return form | {"messages": list(map(message_form, request.messages))}


def call_key(model_identity: str, request: Request, seed: int, round: int, seat: int) -> str:
    """Returns the key of a call. `round` counts from 1, as everywhere else, but the key counts it from 0."""
    return digest(model_identity, request_form(request), seed, round - 1, seat)
