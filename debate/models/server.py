"""Calls a model over HTTP in any of the supported APIs, and turns the errors of a call into faults."""

import asyncio
import json
import logging
import time
from dataclasses import replace
from typing import Any

from debate.models import faults, quoting, wordings
from debate.models.apis import WIRES
from debate.models.chat import Fault, Reply, Request, Stop, Transient
from debate.models.completions import Completions
from debate.models.connections import Connection
from debate.models.messages import Messages
from debate.models.providers import Endpoint
from debate.models.server_error import ServerError
from debate.models.wire import DONE, InnerError, Wire, event_data, parse_event

# A server that has answered before may refuse connections for this long, as it does during a restart.
RESTART_SECONDS = 10
NO_SUCH_PATH = (404, 405, 501)
# Reading an event of an unknown shape raises one of these.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError)


class Server:
    """Calls one model at one endpoint, and adapts later requests to what the server has refused."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        self.identity = endpoint.identity
        self.url = endpoint.url
        self.connections: dict[tuple[str, str], Connection] = {}
        self.reached = False
        self.unreachable_since: float | None = None

    @property
    def connection(self) -> Connection:
        """Returns the connection. It is made on first use, so that reading stored replies needs no key."""
        key = (self.url, self.endpoint.api)
        if key not in self.connections:
            self.connections[key] = Connection(self.endpoint, self.url, self.timeout)
        return self.connections[key]

    @property
    def client(self) -> Any:
        """Returns the client of the vendor's SDK, which the batch queue uses."""
        return self.connection.client

    def wire(self, request: Request) -> Wire:
        return (MessagesOrChat if self.may_lack_messages else WIRES[self.endpoint.api])(self.endpoint, request)

    @property
    def may_lack_messages(self) -> bool:
        """Says whether this is a gateway that we call in Messages, although it may offer only Chat Completions."""
        return self.endpoint.chat_would_do and not self.endpoint.is_official

    async def reply(self, request: Request, seed: int) -> Reply:
        wire, connection, before = self.wire(request), self.connection, (self.url, self.endpoint)
        try:
            closed = await self.receive(connection, wire)
        except (*connection.errors, *self.errors) as error:  # Another call may have changed the SDK meanwhile.
            is_unbilled = connection.refusal(error) or connection.is_unconnected(error)
            if is_unbilled and self.adapt_to(error, connection, request) != before:
                return await self.reply(request, seed)
            if not wire.is_whole(closed=False):  # If the reply is complete, only its usage was lost.
                return faults.reply_or_raise(self.explain(error, request))
            closed = False
        if isinstance(wire, MessagesOrChat) and wire.came_as_chat:
            self.endpoint = self.endpoint.through_chat()
        if not wire.is_whole(closed):
            raise Transient("the reply ended before it was finished", billed=True)
        try:
            return wire.reply()
        except MISSHAPEN as error:
            return faults.reply_or_raise(self.explain(error, request))

    @property
    def transport_errors(self) -> tuple[type[Exception], ...]:
        return *self.connection.errors, TimeoutError

    @property
    def errors(self) -> tuple[type[Exception], ...]:
        """Returns all the kinds of error that `explain` accepts."""
        return *self.transport_errors, InnerError, *MISSHAPEN

    async def receive(self, connection: Connection, wire: Wire) -> bool:
        """Sends the request and feeds the response to `wire`. Returns True if the server ended the reply properly.

        The timeout starts again with each piece of the reply, but not with a keep-alive line.
        """
        loop, body = asyncio.get_running_loop(), wire.body(streamed=True)
        async with asyncio.timeout(self.timeout) as deadline, connection.post(wire.path, body) as incoming:
            self.reached, self.unreachable_since = True, None
            if "json" in incoming.content_type:  # It is an error, or the server does not stream.
                whole = json.loads(b"".join([chunk async for chunk in incoming.chunks]))
                if not isinstance(whole, dict):
                    raise InnerError(whole)
                wire.add(whole)
                return True
            closed = False
            async for events in event_data(incoming.chunks):
                progress = [wire.add(parse_event(data)) for data in events if data and data != DONE]
                closed = closed or DONE in events
                if closed:  # the rest is read only so that the connection can be used again
                    deadline.reschedule(min(deadline.when() or 0, loop.time() + 1))
                elif any(progress):
                    deadline.reschedule(loop.time() + self.timeout)
            return closed

    def adapt_to(self, error: Exception, connection: Connection, request: Request) -> tuple[str, Endpoint]:
        """Changes the address or the endpoint if an unbilled refusal shows what would work, and returns both."""
        refusal = connection.refusal(error)
        status = refusal.status if refusal else 0
        words = ServerError.of(self.endpoint, status, refusal.body, request).words if refusal else ""
        if connection.is_unconnected(error) and not self.reached and self.url == self.endpoint.row.url:
            self.url = self.endpoint.row.other_url or self.url
        if status == 400 and wordings.OTHER_CAP.search(words):
            self.endpoint = replace(self.endpoint, takes_completion_cap=True)
        if status in NO_SUCH_PATH and self.may_lack_messages:
            self.endpoint = self.endpoint.through_chat()
        was_forced = request.tool and self.endpoint.can_force_call(request.reasoning_effort)
        if status in (400, 404, 422) and was_forced and wordings.NO_FORCED_CALL.search(words):
            self.endpoint = replace(self.endpoint, refuses_forced_call=True)
            logging.getLogger("debate").warning(
                f"{self.endpoint.spec} cannot be forced to call a function, so only the prompt asks it to."
            )
        return self.url, self.endpoint

    def explain(self, error: Exception, request: Request | None = None) -> Fault | Reply:
        """Returns the fault that an error stands for, or a reply if it is a model's refusal or a malformed answer."""
        if obstacle := self.connection.obstacle(error):
            return obstacle
        if refusal := self.connection.refusal(error):
            self.reached, self.unreachable_since = True, None
            return self.interpret(refusal.status, refusal.body, request, refusal.headers)
        if isinstance(error, InnerError):
            return self.interpret(None, error.body, request, after_output=error.after_output)
        if self.connection.is_unconnected(error):
            self.unreachable_since = self.unreachable_since or time.monotonic()
            if self.reached and time.monotonic() - self.unreachable_since < RESTART_SECONDS:
                return Transient("cannot connect")
            return self.connection.unreachable(error, " or ".join(dict.fromkeys([self.url, self.endpoint.url])))
        if isinstance(error, (TimeoutError, *self.connection.timeouts)):
            return Transient(f"silent for longer than --timeout {self.timeout:g}", billed=True)
        if isinstance(error, json.JSONDecodeError | UnicodeError):
            return Transient("the reply is garbled", billed=True)
        if isinstance(error, MISSHAPEN):  # The JSON is valid but has another shape, so a retry would only cost more.
            said = self.quote(str(error))
            return Stop(f"{self.url} does not follow the {self.endpoint.api} protocol ({said}).", billed=True)
        return Transient("the connection broke", billed=True)

    def interpret(
        self, status: int | None, body: object, request: Request | None, headers: Any = None, after_output: bool = False
    ) -> Fault | Reply:
        return faults.interpret(self.endpoint, status, body, headers or {}, request, after_output)

    def quote(self, text: str) -> str:
        """Returns a text that came from this server in the form in which it may be printed and stored."""
        return quoting.quote(text, self.endpoint.key_env)

    async def close(self) -> None:
        for connection in self.connections.values():
            await connection.close()


class MessagesOrChat:
    """Sends a Messages request, and reads the reply as Messages or as Chat Completions.

    Some gateways answer in Chat Completions whatever they are sent. That reply is paid for, so it is kept.
    """

    path = Messages.path

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        self.endpoint, self.request = endpoint, request
        self.wire: Wire = Messages(endpoint, request)

    @property
    def came_as_chat(self) -> bool:
        return isinstance(self.wire, Completions)

    def body(self, streamed: bool) -> dict[str, Any]:
        return self.wire.body(streamed)

    def add(self, event: Any) -> bool:
        if "choices" in event and not self.came_as_chat:
            self.wire = Completions(self.endpoint, self.request)
        return self.wire.add(event)

    def is_whole(self, closed: bool) -> bool:
        return self.wire.is_whole(closed)

    def reply(self) -> Reply:
        return self.wire.reply()
