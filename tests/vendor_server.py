"""A scripted server on loopback with the vendors' own protocols: Responses, Messages and both batch queues."""

import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from scripted_server import Asked, Handler, Raw, ScriptedServer

EVENTS = {"content-type": "text/event-stream"}


@dataclass
class Said:
    """A reply in whichever protocol is asked for. Its usage is 1,000 tokens in, 400 of them cached, and 100 out."""

    text: str = ""
    thinking: str = ""
    code: str | None = None
    cut_off: bool = False
    tier: str | None = None
    ends_with: list | None = None
    """Events in place of the stream's last ones."""


class VendorAsked(Asked):
    @property
    def texts(self):
        turns = [turn.get("content") or "" for turn in self.body.get("input") or self.body["messages"]]
        return [turn if isinstance(turn, str) else "".join(part.get("text", "") for part in turn) for turn in turns]


def completion(said):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
    choice = {"message": {"content": said.text}, "finish_reason": "length" if said.cut_off else "stop"}
    return {"choices": [choice], "usage": usage, "service_tier": said.tier}


def response(said):
    summary = [{"type": "summary_text", "text": said.thinking}]
    output = [{"type": "reasoning", "summary": summary, "encrypted_content": "sealed", "status": None}]
    output = output if said.thinking else []
    if said.text:
        output.append({"type": "message", "content": [{"type": "output_text", "text": said.text}]})
    if said.code:
        arguments = json.dumps({"code": said.code})
        output.append({"type": "function_call", "call_id": "c1", "name": "python", "arguments": arguments})
    usage = {"input_tokens": 1000, "output_tokens": 100, "input_tokens_details": {"cached_tokens": 400}}
    status = "incomplete" if said.cut_off else "completed"
    return {"status": status, "output": output, "usage": usage, "service_tier": said.tier}


def response_events(said):
    whole = response(said)
    items = [{"type": "response.output_item.done", "item": item} for item in whole["output"]]
    return items, [{"type": f"response.{whole['status']}", "response": whole}]


def message(said):
    blocks = [{"type": "thinking", "thinking": said.thinking, "signature": "signed"}] if said.thinking else []
    if said.text:
        blocks.append({"type": "text", "text": said.text})
    if said.code:
        blocks.append({"type": "tool_use", "id": "c1", "name": "python", "input": {"code": said.code}})
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 100, "speed": said.tier}
    reason = "max_tokens" if said.cut_off else "tool_use" if said.code else "end_turn"
    return {"type": "message", "content": blocks, "stop_reason": reason, "usage": usage}


def message_events(said):
    whole = message(said)
    start = {"content": [], "usage": whole["usage"] | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(whole["content"]):
        streamed = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        opened = block | dict.fromkeys(streamed, "") | ({"input": {}} if "input" in block else {})
        streamed |= {"partial_json": json.dumps(block["input"])} if "input" in block else {}
        events.append({"type": "content_block_start", "index": index, "content_block": opened})
        for name, value in streamed.items():
            deltas = [{name: value[:5]}, {name: value[5:]}]
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
    last = {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 100}}
    return events, [last, {"type": "message_stop"}]


@dataclass
class Batch:
    id: str
    bodies: dict
    metadata: dict | None = None
    created: float = field(default_factory=time.time)
    results: dict | None = None
    """Once it has ended: by line, what the script said, where None is a line that was not run."""
    cancelled: bool = False
    fault: str | None = None

    def for_openai(self):
        state = "in_progress" if self.results is None else "cancelled" if self.cancelled else "completed"
        errors = self.fault and {"data": [{"code": self.fault, "message": "refused"}]}
        fields = {"status": "failed" if self.fault else state, "errors": errors, "metadata": self.metadata}
        counts = {"completed": sum(result is not None for result in (self.results or {}).values()), "failed": 0}
        return {"id": self.id, "output_file_id": self.results and self.id, "request_counts": counts} | fields

    def for_anthropic(self, url):
        waiting = len(self.bodies) if self.results is None else 0
        return {
            "id": self.id,
            "created_at": datetime.fromtimestamp(self.created, UTC).isoformat(),
            "processing_status": "in_progress" if waiting else "ended",
            "request_counts": {"processing": waiting, "succeeded": len(self.bodies) - waiting},
            "results_url": f"{url}/messages/batches/{self.id}/results",
        }

    def openai_line(self, key, result):
        if result is None:
            return {"response": None, "error": {"code": "batch_cancelled" if self.cancelled else "batch_expired"}}
        if isinstance(result, Raw):
            return {"response": {"status_code": result.status, "body": result.body}}
        return {
            "response": {"status_code": 200, "body": (response if "input" in self.bodies[key] else completion)(result)}
        }

    def anthropic_line(self, key, result):
        if result is None:
            return {"result": {"type": "canceled" if self.cancelled else "expired"}}
        if isinstance(result, Raw):
            return {"result": {"type": "errored", "error": result.body}}
        return {"result": {"type": "succeeded", "message": message(result)}}

    def lines(self, form):
        results = reversed(self.results.items())
        return "".join(json.dumps({"custom_id": key} | form(key, result)) + "\n" for key, result in results)


class VendorHandler(Handler):
    def do_POST(self):
        data, server = self.rfile.read(int(self.headers.get("content-length", 0))), self.server
        if self.path == "/v1/files":
            server.files.append([json.loads(line) for line in re.findall(rb'^{"custom_id.*', data, re.M)])
            return self.respond(Raw(200, {"id": str(len(server.files) - 1)}))
        body = json.loads(data or "{}")
        if self.path.endswith("/cancel"):
            batch = server.batches[self.path.split("/")[-2]]
            batch.cancelled = True
            batch.results = dict.fromkeys(batch.bodies) | {
                key: server.say(batch.bodies[key]) for key in [*batch.bodies][:1]
            }
            return self.respond(Raw(200, self.shown(batch)))
        if self.path.endswith("/batches"):
            lines = body.get("requests") or server.files[int(body["input_file_id"])]
            bodies = {line["custom_id"]: line.get("params") or line["body"] for line in lines}
            batch = Batch(f"batch{len(server.batches)}", bodies, body.get("metadata"))
            server.batches[batch.id] = batch
            return self.respond(server.on_creation(batch) or Raw(200, self.shown(batch)))
        server.paths.append(self.path)
        said = server.say(body, self.headers)
        if isinstance(said, Raw):
            return self.respond(said)
        if self.path.endswith("/completions"):
            return self.respond(Raw(200, completion(said)))
        first, last = (response_events if self.path == "/v1/responses" else message_events)(said)
        events = first + (last if said.ends_with is None else said.ends_with)
        return self.respond(Raw(200, "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events), EVENTS))

    def shown(self, batch):
        return batch.for_anthropic(self.server.url) if "/messages/" in self.path else batch.for_openai()

    def do_GET(self):
        path, server = self.path.partition("?")[0], self.server
        if path.endswith("/batches"):
            listed = [self.shown(batch) for batch in reversed(server.batches.values())]
            return self.respond(Raw(200, {"data": [] if "after" in self.path else listed, "has_more": False}))
        batch = server.batches[re.search(r"batch\d+", path)[0]]
        if path.endswith(("/content", "/results")):
            lines = batch.lines(batch.openai_line if "files" in path else batch.anthropic_line)
            sent = server.on_download(lines)
            return self.respond(sent if isinstance(sent, Raw) else Raw(200, sent))
        if batch.results is None and not server.holds and not batch.fault:
            batch.results = {key: server.say(body) for key, body in batch.bodies.items()}
        return self.respond(Raw(200, self.shown(batch)))


class VendorServer(ScriptedServer):
    def __init__(self, script):
        super().__init__(script)
        self.RequestHandlerClass = VendorHandler
        self.files, self.batches, self.paths = [], {}, []
        self.holds = False
        """Batches do not end."""
        self.on_creation = lambda batch: None
        self.on_download = lambda lines: lines

    def say(self, body, headers=()):
        self.asked.append(asked := VendorAsked(body, {name.title(): value for name, value in dict(headers).items()}))
        said = self.script(asked)
        return Said(said) if isinstance(said, str) else said

    @property
    def sizes(self):
        return [len(batch.bodies) for batch in self.batches.values()]
