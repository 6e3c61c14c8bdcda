"""Asks a model's chat template what it writes around a reply, and takes that frame off the model's own replies."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from debate.models.chat import Misconfigured
from debate.models.markers import THINK_TAG
from debate.settings.fields import Frozen

Render = Callable[[list[dict[str, Any]], bool], str]
"""Applies the template to messages. The flag says whether a reply is awaited."""

# These texts are found again in what the template writes.
QUESTION, THOUGHT, ANSWER = "Question7fq3", "Thought7fq3", "Answer7fq3"
ASKED = {"role": "user", "content": QUESTION}
ANSWERED = {"role": "assistant", "content": ANSWER}
# Templates differ in the field from which they take a reply's thinking.
THOUGHT_FIRST = ANSWERED | dict.fromkeys(("reasoning_content", "reasoning", "thinking"), THOUGHT)
LAST_TAG = re.compile(r"[<\[]([^\s<>\[\]/]+)[>\]]\s*\Z")

CLOSING_TAG = re.compile(r"[<\[]\|?/")


class Frame(Frozen):
    controls: list[str] = []
    """The tokens that give a conversation its structure. No message may bring one into a prompt."""
    turn_end: str | None = None
    """The token that ends a reply."""
    header: str = ""
    """What a model writes between the prompt and an answer, such as the name of a channel."""
    footer: str = ""
    """What a model writes between an answer and `turn_end`."""
    thinking: tuple[str, str] | None = None
    """What a model writes before and after its thinking, unless those are markers that everyone knows."""

    @classmethod
    def of(cls, render: Render, template: str, added_tokens: Sequence[Any]) -> "Frame":
        def written(*messages: dict[str, Any], awaits_reply: bool = False) -> str:
            try:
                return render(list(messages), awaits_reply).partition(QUESTION)[2]
            except Misconfigured:  # a conversation that the template refuses has nothing to teach
                return ""

        prompt, finished = written(ASKED, awaits_reply=True), written(ASKED, ANSWERED)
        continued, with_thought = written(ASKED, ANSWERED, ASKED), written(ASKED, THOUGHT_FIRST)
        in_template = template + prompt + continued + with_thought
        controls = [
            token.content
            for token in added_tokens
            if token.special or (token.content in in_template and re.match(r"[^\w\s].", token.content))
        ]
        before_thought, _, after_thought = with_thought.partition(THOUGHT)
        closer = after_thought.partition(ANSWER)[0].strip()
        # Some templates close no reply, and leave that to the marker of the next turn.
        closing = leading_controls(finished.partition(ANSWER)[2], controls)
        closing = closing or leading_controls(continued.partition(ANSWER)[2], controls)
        turn_end = next((token for token in closing if token not in closer), None)
        head = finished.partition(ANSWER)[0]
        header = head.removeprefix(prompt) if head.startswith(prompt) and ANSWER in finished else ""
        has_own_markers = closer and before_thought.startswith(prompt) and not THINK_TAG.search(closer)
        return cls(
            controls=controls,
            turn_end=turn_end,
            header=header.strip(),
            footer="".join(closing[: closing.index(turn_end)]) if turn_end else "",
            thinking=(before_thought.removeprefix(prompt).strip(), closer) if has_own_markers else None,
        )

    def opened_thinking(self, opening: str, head: str) -> str:
        """Returns the start of the thinking that a prompt leaves open, or an empty text if it leaves none open.

        After the last message, the template writes `opening` in a prompt, and `head` before a finished answer.
        """
        if tags := list(THINK_TAG.finditer(opening)):
            return "" if tags[-1][1] else opening[tags[-1].start() :]
        if self.thinking:
            return "" if self.thinking[0] or opening == head else "<think>"
        # Unknown words open thinking if a finished answer lacks them or closes them. --thinking-markers can name them.
        if tag := LAST_TAG.search(opening):
            return tag[0] if tag[1] not in head or f"/{tag[1]}" in head else ""
        words = opening.removeprefix(head).lstrip() if opening.startswith(head) else ""
        return "" if CLOSING_TAG.search(words) else words

    def unframed(self, text: str) -> str:
        """Returns a reply without the template's own words. Its thinking is left between known markers."""
        if self.thinking:
            opener, closer = self.thinking
            if opener and text.lstrip().startswith(opener):
                text = "<think>" + text.lstrip().removeprefix(opener)
            if text.startswith("<think>"):
                text = text.replace(closer, "</think>", 1)
        if self.header and text.lstrip().startswith(self.header):
            text = text.lstrip().removeprefix(self.header)
        return text.removesuffix(self.footer)


def opener_when_cut_off(opened: str, written: str) -> str:
    """Returns what a cut-off reply begins with. Unless it has closed an unknown opener, it counts as still thinking."""
    if not opened or THINK_TAG.match(opened):
        return opened
    tag = LAST_TAG.search(opened)
    return opened if tag and f"/{tag[1]}" in written else "<think>"


def leading_controls(text: str, controls: list[str]) -> list[str]:
    """Returns the control tokens with which a text begins, apart from white space."""
    found: list[str] = []
    while token := max(filter(text.lstrip().startswith, controls), key=len, default=None):
        found.append(token)
        text = text.lstrip().removeprefix(token)
    return found
