"""Talks to the providers' batch queues, which answer within a day at half the price."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from debate.models.server import Server

# The provider's clock may be this many seconds behind ours.
CLOCK_SKEW = 600


class ResultLine(NamedTuple):
    """Holds the result of one request in a batch. An answered request is billed, and a garbled one may be."""

    state: Literal["answered", "refused", "expired", "cancelled", "garbled"]
    body: Any = None
    status: int | None = None


@dataclass(frozen=True)
class Progress:
    """Holds what the provider reports about a batch as a whole."""

    state: str
    done: int
    """The number of finished requests. Once the batch has ended, its results must have this many lines."""
    ended: bool
    completed: int = 0
    """At least this many of those lines must be answers or refusals."""
    files: Sequence[str] = ()
    """The ids or paths of the result files."""
    fault: str | None = None
    """The reason why the whole batch was refused, if it was."""


class Queue(Protocol):
    """Submits, polls, downloads and cancels batches at one provider."""

    most_lines: int
    most_bytes: int

    async def submit(self, name: str, bodies: Mapping[str, dict[str, Any]]) -> str:
        """Submits a batch, and returns the provider's id for it."""

    async def find(self, name: str, size: int, since: float, others: Collection[str]) -> str | None:
        """Searches for a batch whose id never reached us, and returns that id. The ids in `others` are ruled out."""

    async def poll(self, id: str, size: int) -> Progress: ...

    async def download(self, file: str) -> bytes: ...

    def read(self, line: dict[str, Any]) -> ResultLine: ...

    async def cancel(self, id: str) -> None: ...


class OpenAIQueue:
    most_lines, most_bytes = 50_000, 200 * 10**6
    STATUSES = {"model_not_found": 404, "request_timeout": 408, "rate_limit_exceeded": 429, "server_error": 500}

    def __init__(self, server: Server) -> None:
        self.server = server
        self.url = "/v1/responses" if server.endpoint.api == "responses" else "/v1/chat/completions"

    async def submit(self, name: str, bodies: Mapping[str, dict[str, Any]]) -> str:
        lines = ({"custom_id": key, "method": "POST", "url": self.url, "body": body} for key, body in bodies.items())
        content = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        client = self.server.client
        file = await client.files.create(file=(f"{name}.jsonl", content), purpose="batch")
        batch = await client.batches.create(
            input_file_id=file.id, endpoint=self.url, completion_window="24h", metadata={"arc_debate": name}
        )
        return str(batch.id)

    async def find(self, name: str, size: int, since: float, others: Collection[str]) -> str | None:
        async for batch in self.server.client.batches.list(limit=100):
            if (batch.metadata or {}).get("arc_debate") == name:
                return str(batch.id)
        return None

    async def poll(self, id: str, size: int) -> Progress:
        batch = await self.server.client.batches.retrieve(id)
        state, counts = batch.status.replace("_", " "), batch.request_counts
        completed, failed = (counts.completed, counts.failed) if counts else (0, 0)
        if state not in ("completed", "failed", "expired", "cancelled"):
            return Progress(state, completed + failed, ended=False)
        if state == "failed":
            errors = (batch.errors and batch.errors.data) or []
            fault = "; ".join(f"{error.code}: {error.message}" for error in errors[:3]) or "no reason is given"
            return Progress(state, 0, ended=True, fault=self.server.quote(fault))
        done = completed + failed or (size if state == "completed" else 0)  # the counts are optional
        files = [file for file in (batch.error_file_id, batch.output_file_id) if file]
        return Progress(state, done, ended=True, completed=completed, files=files)

    async def download(self, file: str) -> bytes:
        return bytes((await self.server.client.files.content(file)).content)

    def read(self, line: dict[str, Any]) -> ResultLine:
        response = line.get("response")
        if response:
            status = response["status_code"]
            return ResultLine("answered" if status == 200 else "refused", response.get("body"), status)
        code = line["error"].get("code") or ""
        if "expired" in code:
            return ResultLine("expired")
        if "cancel" in code:
            return ResultLine("cancelled")
        return ResultLine("refused", line["error"], self.STATUSES.get(code, 400))

    async def cancel(self, id: str) -> None:
        await self.server.client.batches.cancel(id)


class AnthropicQueue:
    most_lines, most_bytes = 100_000, 256 * 10**6
    STATUSES = {
        "invalid_request_error": 400,
        "authentication_error": 401,
        "billing_error": 402,
        "permission_error": 403,
        "not_found_error": 404,
        "request_too_large": 413,
        "rate_limit_error": 429,
    }

    def __init__(self, server: Server) -> None:
        self.server = server

    async def submit(self, name: str, bodies: Mapping[str, dict[str, Any]]) -> str:
        # Post the JSON directly, because the SDK's typed method would walk every line and drop what --param adds.
        requests = [{"custom_id": key, "params": body} for key, body in bodies.items()]
        batch = await self.server.client.post("/v1/messages/batches", body={"requests": requests}, cast_to=object)
        return str(batch["id"])

    async def find(self, name: str, size: int, since: float, others: Collection[str]) -> str | None:
        """Guesses the batch by its time and size, since Anthropic's have no names.

        Its results' keys later confirm it.
        """
        likely = []
        async for batch in self.server.client.messages.batches.list(limit=100):
            delay = batch.created_at.timestamp() - since
            if delay < -CLOCK_SKEW:
                break
            if batch.id not in others and sum(batch.request_counts.to_dict().values()) == size:
                likely.append((abs(delay), batch.id))
        return str(min(likely)[1]) if likely else None

    async def poll(self, id: str, size: int) -> Progress:
        batch = await self.server.client.messages.batches.retrieve(id)
        state, counts = batch.processing_status.replace("_", " "), batch.request_counts.to_dict()
        if state != "ended":
            return Progress(state, sum(counts.values()) - counts["processing"], ended=False)
        # Anthropic's results have a line for every request, even for one that was not run.
        # Their address is not taken from `results_url`, which behind a gateway may name the upstream server.
        return Progress(state, size, ended=True, files=[f"/v1/messages/batches/{id}/results"])

    async def download(self, file: str) -> bytes:
        import httpx2

        return bytes((await self.server.client.get(file, cast_to=httpx2.Response)).content)

    def read(self, line: dict[str, Any]) -> ResultLine:
        result = line["result"]
        if result["type"] == "succeeded":
            return ResultLine("answered", result["message"], 200)
        if result["type"] == "errored":
            error = result["error"].get("error", result["error"])
            return ResultLine("refused", error, self.STATUSES.get(error.get("type"), 500))
        return ResultLine("cancelled" if result["type"] == "canceled" else "expired")

    async def cancel(self, id: str) -> None:
        await self.server.client.messages.batches.cancel(id)


def queue_of(server: Server) -> Queue:
    return AnthropicQueue(server) if server.endpoint.api == "messages" else OpenAIQueue(server)
