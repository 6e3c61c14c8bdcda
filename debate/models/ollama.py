"""Detects when a conversation has not fitted in Ollama's context window.

Ollama reports no error then. It drops old messages, cuts the prompt, or forgets the prompt's start while it writes.
"""

import logging
from contextlib import suppress
from typing import Any

from debate.models import tokens
from debate.models.chat import Overlong, Reply, Request
from debate.models.server import Server


class Ollama(Server):
    """Calls an Ollama server, and raises Overlong if the model did not see the whole prompt."""

    explained = False

    async def reply(self, request: Request, seed: int) -> Reply:
        reply = await super().reply(request, seed)
        usage, window = reply.usage, await self.window()
        if usage and await self.is_truncated(request, usage.prompt, window):
            self.explain_once(f"read only {usage.prompt} of about {tokens.prompt_tokens(request)} prompt tokens")
            raise Overlong("Ollama truncated the prompt", billed=True)
        if usage and window and usage.tokens > window:
            self.explain_once(f"dropped the start of the prompt from its window of {window} tokens while it wrote")
            raise Overlong("Ollama shifted its context", billed=True)
        return reply

    def explain_once(self, what_it_did: str) -> None:
        if not self.explained:
            self.explained = True
            logging.getLogger("debate").warning(
                f"Ollama {what_it_did}. "
                "Such turns are shortened or counted as overlong; restart it with a larger OLLAMA_CONTEXT_LENGTH."
            )

    async def is_truncated(self, request: Request, read: int, window: int | None) -> bool:
        """Says whether Ollama read only a part of the prompt, given the number of tokens that it reports as `read`."""
        expected = tokens.prompt_tokens(request)
        if read < 0.9 * tokens.fewest_prompt_tokens(request) or (window and read >= window):
            return True
        if read >= 0.9 * expected or not window or expected <= window:
            return False
        if len(request.messages) == 1:
            return abs(read - window / 2) < 32
        # Either messages were dropped, or the tokenizer needs fewer tokens than we estimate. Sending the first message
        # alone shows which.
        opening = Request(messages=request.messages[:1], max_tokens=1)
        usage = (await super().reply(opening, 0)).usage
        return usage is not None and read < 0.85 * expected * usage.prompt / tokens.prompt_tokens(opening)

    async def window(self) -> int | None:
        """Returns the context window with which Ollama has loaded the model, or None if it does not say."""
        with suppress(*self.transport_errors, LookupError, TypeError, ValueError):
            loaded: Any = await self.connection.get(self.url.removesuffix("/v1") + "/api/ps")
            windows = {model["name"].removesuffix(":latest"): model["context_length"] for model in loaded["models"]}
            return int(windows[self.endpoint.name.removesuffix(":latest")])
        return None
