"""Defines what all readers of answers share: the parsed answer, and the removal of a reply's thinking."""

from dataclasses import dataclass

from arc import Grid
from debate.models.chat import Reply
from debate.models.markers import IN_EVERY_TAG, THINK_TAG


@dataclass(frozen=True)
class ParsedAnswer:
    """A grid or a program as it was found in a reply, before any program is run."""

    value: Grid | str
    text: str
    """The answer as the model wrote it, which is used to find its tokens among the log probabilities."""
    closed: bool = False
    """True if the model marked this as its answer and closed the mark. It then counts even in a cut-off reply."""
    confidence: float | None = None


def without_thinking(reply: str) -> str:
    """Returns the reply without its blocks of thinking.

    A block that is never closed runs to the end. A block that is never opened runs from the start, because some chat
    templates open it in the prompt.
    """
    reply = reply.replace("assistantfinal", "</think>")  # gpt-oss's marker, once its special tokens are stripped
    if not any(map(reply.lower().__contains__, IN_EVERY_TAG)):
        return reply
    kept: list[str] = []
    start: int | None = 0
    for tag in THINK_TAG.finditer(reply):
        if tag[1]:
            kept, start = (kept if start is None else []), tag.end()
        elif start is not None:
            kept.append(reply[start : tag.start()])
            start = None
    return "".join(kept) + ("" if start is None else reply[start:])


def said(reply: Reply) -> str:
    """Returns the reply's visible text, without its thinking or surrounding spaces."""
    return without_thinking(reply.text).strip()
