"""Knows the markers that models put around their thinking."""

import re
from collections.abc import Sequence

from debate.models.chat import Reply

# Thinking is marked by a word such as "think" in any kind of bracket, or by a channel in Gemma, gpt-oss and Kimi.
THINKING = r"(?:[a-z]{2,12}[:_])?(?:think|thinking|thoughts?)"
OPENERS = [
    rf"[<\[◁]\|?(?:begin_of_|start_)?{THINKING}\|?[>\]▷]",
    r"<\|channel>thought|<\|channel\|>analysis<\|message\|>|<\|open\|>think<\|sep\|>",
]
CLOSERS = [
    rf"[<\[◁]\|?(?:/|end_of_|end_){THINKING}\|?[>\]▷]",
    r"<channel\|>|<\|close\|>think<\|sep\|>",
    # A content type may follow the channel's name, as in "final json" or "final <|constrain|>JSON".
    r"<\|channel\|>final(?:[^<\n]|<\|constrain\|>){0,80}<\|message\|>",
]
IN_EVERY_TAG = ("think", "thought", "channel")
THINK_TAG = re.compile(rf"(?=[<◁]|\[[^\[\d])(?:({'|'.join(CLOSERS)})|{'|'.join(OPENERS)})", re.IGNORECASE)


def with_usual_markers(reply: Reply, markers: Sequence[str] | None) -> Reply:
    """Replaces a model's own thinking markers by <think> and </think>, so that later code need know only those."""
    if not markers:
        return reply
    usual = dict(zip(markers, ("<think>", "</think>"), strict=True))
    either = "|".join(map(re.escape, sorted(usual, key=len, reverse=True)))
    return reply.model_copy(update={"text": re.sub(either, lambda marker: usual[marker[0]], reply.text)})
