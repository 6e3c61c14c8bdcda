"""Defines a model call, and turns its reply into the receipt that a case keeps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from debate.models import tokens
from debate.models.chat import Overlong, Reply, Request
from debate.models.configured import ConfiguredModel
from debate.models.markers import with_usual_markers
from debate.store.identity import call_key
from debate.store.records import Receipt, TurnId

OVERLONG = Reply(ending="overlong")

# This marker occurs once in each reply that is invented for a dry run, so that a prompt which quotes one shows it.
INVENTED = "qxinvented"


@dataclass(frozen=True)
class Call:
    """A call is a request with a seed, a round and a seat, which make it a separate sample from an equal request."""

    model: ConfiguredModel
    request: Request
    seed: int
    round: int
    seat: int
    may_run_code: bool = False
    """True if the request lets the model run code, and does not only ask for an answer."""
    stored_key: str | None = None
    """The key under which the reply that the run continues from is stored, if that is not the call's own."""

    @cached_property
    def key(self) -> str:
        return self.stored_key or call_key(self.model.identity, self.request, self.seed, self.round, self.seat)

    @property
    def place(self) -> TurnId:
        return TurnId(self.round, self.seat)


class Payer(NamedTuple):
    """Names the run and the task for which a call is made."""

    run: str
    task: str = ""
    rank: int = 0
    """Calls of a lower rank are sent first."""
    failed_before: bool = False
    """True if a call for this task failed in an earlier start. Another failure then says nothing about the server."""
    stored_as: Callable[[str, str], str] | None = None
    """Takes a call's key and its model's identity, and returns the key under which this run finds the reply."""


class Replies(Protocol):
    """Supplies replies. A real run uses `Caller` for this, and a dry run uses `DryRun`."""

    async def get(self, call: Call, payer: Payer) -> Reply:
        """Returns the reply, or raises Overlong.

        If no reply could be obtained, the ending is `failed`. The text then says why, unless the call was never sent.
        """


class Answered(NamedTuple):
    call: Call
    reply: Reply
    receipts: list[Receipt]
    """The call's receipt. The list is empty if the call failed or did not fit in the context window."""


async def send(call: Call, replies: Replies, payer: Payer) -> Answered:
    """Gets a call's reply and its receipt. A prompt that does not fit the context window gives an overlong reply."""
    if payer.stored_as:
        call = replace(call, stored_key=payer.stored_as(call.key, call.model.identity))
    model, request = call.model, call.request
    window = model.settings.context_window
    if window and tokens.prompt_tokens(request) + (request.max_tokens or 0) > window:
        return Answered(call, OVERLONG, [])
    try:
        reply = await replies.get(call, payer)
    except Overlong:
        return Answered(call, OVERLONG, [])
    reply = with_usual_markers(reply, model.settings.thinking_markers)
    if reply.usage is None:
        return Answered(call, reply, [])
    return Answered(call, reply, [Receipt(key=call.key, model=model.name, usage=model.priced(reply.usage))])
