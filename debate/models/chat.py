"""Defines the requests, replies and faults that pass between the engine and a model."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import BeforeValidator

from debate.settings.fields import Before, Frozen

Ending = Literal["stop", "cut_off", "empty", "refused", "overlong", "failed"]


def storable(text: str) -> str:
    """Replaces each lone surrogate in a text. JSON can carry one, but no store or file can hold it."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)]


class FunctionCall(Frozen):
    """Holds a model's call of a function."""

    id: Text
    name: Text
    arguments: Text
    """The arguments as the model wrote them, which need not be valid JSON."""
    echo: dict[str, Any] = {}
    """Further fields of the call, which have to be sent back to its server in later requests."""


class Message(Frozen):
    """Holds one message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    """It is "user", "assistant" or "tool"."""
    text: Text
    """The text of the message."""
    images: tuple[bytes, ...] = ()
    """The message's images, as PNG files."""
    calls: Annotated[tuple[FunctionCall, ...], Before(())] = ()
    """The functions that an assistant called."""
    echo: Annotated[Text, Before("")] = ""
    """In a message with calls, the reasoning that has to be sent back to the server, as further fields in JSON."""
    call_id: Annotated[Text, Before("")] = ""
    """In a tool's message, the id of the call that it answers."""


class AttemptId(NamedTuple):
    """Names an attempt in a submission. Its test input and its number are counted from 0."""

    task: str
    test: int
    number: int


class Request(Frozen):
    """Holds everything that decides a reply, apart from the model and the seed."""

    messages: tuple[Message, ...]
    """The conversation so far."""
    temperature: Annotated[float | None, Before(None)] = None
    """The value of --temperature, if it was given."""
    max_tokens: Annotated[int | None, Before(None)] = None
    """The value of --max-tokens, if it was given."""
    reasoning_effort: Annotated[str | None, Before(None)] = None
    """The value of --reasoning-effort, if it was given."""
    params: Annotated[dict[str, Any], Before({})] = {}
    """The values of --param."""
    json_schema: Annotated[dict[str, Any] | None, Before(None)] = None
    """The schema that the reply must follow."""
    tool: Annotated[dict[str, Any] | None, Before(None)] = None
    """If the model must answer by calling a function, the schema of that function's arguments."""
    tool_description: Annotated[str, Before("")] = ""
    functions: Annotated[list[dict[str, Any]], Before([])] = []
    """The functions that the model may call before it answers, each with a name, a description and parameters."""
    may_call: Annotated[bool, Before(True)] = True
    grammar: Annotated[str | None, Before(None)] = None
    """A regular expression that the reply must match."""
    logprobs: Annotated[bool, Before(False)] = False
    """Whether the reply should give its tokens' log probabilities."""
    attempt: Annotated[AttemptId | None, Before(None)] = None
    """For a recorded model, the attempt to replay."""


class Usage(Frozen):
    """Holds a call's token counts and its cost."""

    prompt: int = 0
    """The number of tokens in the prompt."""
    completion: int = 0
    """The number of tokens in the reply."""
    cached: int = 0
    """The number of prompt tokens that were read from the provider's cache. `prompt` includes them."""
    cache_write: int = 0
    reasoning: int = 0
    """The number of tokens that were spent on hidden reasoning. `completion` includes them."""
    cost_usd: float | None = None
    """What the call cost. If a model leaves it out, it is computed from the price."""
    prompt_usd: float | None = None
    """The prompt's part of the cost. It is None if the provider gave only a total."""
    estimated: bool = False
    """True if the model reported no usage or only a part of it, so that the counts are our estimate."""
    tier: str = ""
    """The service tier that was billed, if not the standard one: batch, flex, priority, or Anthropic's fast."""

    @property
    def tokens(self) -> int:
        """The number of tokens in the prompt and the reply together."""
        return self.prompt + self.completion


class Reply(Frozen):
    """Holds a model's reply to a request."""

    text: Text = ""
    """What the model wrote."""
    ending: Ending = "stop"
    """It is "stop" if the reply ended normally, and otherwise a word such as "cut_off" or "refused"."""
    thinking: Text = ""
    """The model's hidden reasoning, which no other agent reads."""
    usage: Usage | None = None
    """The tokens and the cost. If a model leaves it out, the tokens are estimated. An imported reply has none."""
    logprobs: list[tuple[Text, float]] = []
    """Each token with its log probability, if the request asked for them."""
    served_by: Text = ""
    calls: tuple[FunctionCall, ...] = ()
    echo: Text = ""
    is_error: bool = False
    """True if the server sent an error in place of what the model wrote, as a content filter does."""


FAILED = Reply(ending="failed")


def total_cost(usages: Iterable[Usage | None]) -> float | None:
    """Returns the sum of the costs in dollars, or None if any of them is unknown."""
    costs = [usage.cost_usd if usage else None for usage in usages]
    return None if None in costs else round(sum(cost or 0.0 for cost in costs), 10)


class Model(Protocol):
    """A model is anything that replies to requests. If it has `async close()`, that is awaited when the run ends."""

    @property
    def identity(self) -> str:
        """Returns a text that tells this model from others, such as its endpoint and name.

        It enters every call's key.
        """

    async def reply(self, request: Request, seed: int) -> Reply:
        """Makes one attempt to get a reply. It may raise Overlong or Transient."""


class Fault(Exception):
    """An attempt gave no reply. `billed` says that the model may have run, and been paid for, anyway."""

    def __init__(self, *args: object, billed: bool = False) -> None:
        super().__init__(*args)
        self.billed = billed


class Overlong(Fault):
    """The conversation does not fit the model's window, so a shorter one is tried."""

    def __init__(self, *args: object, billed: bool = False, may_be_crowded: bool = False) -> None:
        """`may_be_crowded` says that the server's other calls may have filled the window, and not this one."""
        super().__init__(*args, billed=billed)
        self.may_be_crowded = may_be_crowded


class Transient(Fault):
    """The request failed, and another try may succeed."""

    def __init__(self, message: str, *, billed: bool = False, throttled: bool = False, wait: float = 0) -> None:
        super().__init__(message, billed=billed)
        self.throttled = throttled
        self.wait = wait


class Stop(Fault):
    """No further call should be sent. The message is one line that tells the user what to do."""


class Misconfigured(Stop):
    """The user's own settings or code, such as a bad key, keep calls from succeeding."""

    def __init__(self, message: str, *, billed: bool = False, model: str = "", settings: Collection[str] = ()) -> None:
        """If a server refused some settings of a request, `settings` names them and `model` is the model's identity."""
        super().__init__(message, billed=billed)
        self.model, self.settings = model, settings


class Rejected(Misconfigured):
    """The server refused this one request. If other requests succeed, only this request's task fails."""


class UnknownModel(Misconfigured):
    """The server does not have the model, perhaps because it has been retired."""
