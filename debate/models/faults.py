"""Decides what a server's error means for the run.

The error's status, labels and parameter are consulted first, and the words of its message only after those.
"""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from debate.models import tokens, wordings
from debate.models.chat import (
    Fault,
    Misconfigured,
    Overlong,
    Rejected,
    Reply,
    Request,
    Stop,
    Transient,
    UnknownModel,
    Usage,
)
from debate.models.providers import Endpoint
from debate.models.server_error import ServerError

THROTTLING = (429, 529)
PASSING = (408, 409, 425, 498, 499)
# With these statuses a gateway gave up waiting, but the model behind it may have gone on and been billed.
GATEWAY_TIMEOUTS = (504, 524)
BAD_REQUEST = (400, 422)
MAX_WAIT = 600


def interpret(
    endpoint: Endpoint,
    status: int | None,
    body: object,
    headers: Mapping[str, str],
    request: Request | None = None,
    after_output: bool = False,
) -> Fault | Reply:
    """Returns the fault that an error stands for, or a reply if it is a model's refusal or a malformed answer.

    `status` is None for an error inside an HTTP 200 response. `after_output` says that the model had begun to write.
    """
    error = ServerError.of(endpoint, status, body, request)
    if has_label(error, wordings.MALFORMED_LABEL) and request and not is_servers_fault(error):
        usage = tokens.estimated_usage(request, error.said)
        return Reply(thinking=error.said, ending="empty", usage=usage, is_error=True)
    if is_filtered(error):
        usage = tokens.estimated_usage(request, "") if status is None and request else Usage()
        return Reply(text=error.said, ending="refused", usage=usage, is_error=True)
    fault = fault_of(endpoint, error, request, "retry-after" in headers)
    if isinstance(fault, Transient):
        fault.wait = retry_after(headers, body if isinstance(body, str) else json.dumps(body))
    is_throttled = isinstance(fault, Transient) and fault.throttled
    was_turned_away = is_throttled or not (error.status is None or is_servers_fault(error))
    fault.billed = after_output or status in GATEWAY_TIMEOUTS or (status is None and not was_turned_away)
    return fault


def fault_of(endpoint: Endpoint, error: ServerError, request: Request | None, names_a_wait: bool) -> Fault:
    """Classifies an error that is neither a refusal nor a malformed answer. `names_a_wait` means it has Retry-After."""
    is_throttled = error.status in THROTTLING or has_label(error, wordings.THROTTLE_LABEL)
    is_throttled |= error.status is None and bool(wordings.THROTTLED.search(error.opening))
    again = f"HTTP {error.status}: {error.said}" if error.status else f"an error inside the reply: {error.said}"
    if "in_flight_budget_exhausted" in error.labels or (error.status == 402 and names_a_wait):
        return Transient(again, throttled=True)
    if is_servers_fault(error):
        # A 5xx error often quotes the model, so it counts as transient unless a label or its opening words say more.
        if has_label(error, wordings.OVERFLOW_LABEL) or wordings.PLAIN_OVERFLOW.search(error.opening):
            return too_long(error, request)
        return lacking_feature(endpoint, error, error.opening) or Transient(again, throttled=is_throttled)
    if limit := limit_reached(endpoint, error):
        return limit
    if is_throttled or error.status in PASSING:
        return Transient(again, throttled=is_throttled)
    fault = by_structure(endpoint, error, request) or by_words(endpoint, error, request)
    return fault or by_status(endpoint, error, request) or Transient(again)


def has_label(error: ServerError, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.search, error.labels))


def is_servers_fault(error: ServerError) -> bool:
    return (error.status or 0) >= 500


def blamed_setting(error: ServerError) -> str:
    """Returns the field that the error's `param` names, if we sent it and it is not the model or the conversation."""
    field = re.split(r"[.\[]", error.param)[0]
    return field if field in error.sent and field != "model" and not wordings.IN_CONVERSATION.match(field) else ""


def names_a_setting(error: ServerError, words: str) -> bool:
    """Says whether the error's words blame a setting that we sent."""
    named = wordings.SETTING.findall(f"{error.param} {words}")
    return bool(wordings.UNKNOWN_FIELD.search(words)) or any(map(error.was_sent, named))


def blames_our_cap(error: ServerError, words: str) -> bool:
    return bool(wordings.CAP.search(f"{error.param} {words}")) and any(map(wordings.CAP.search, error.sent))


def is_filtered(error: ServerError) -> bool:
    """Says whether a content filter stopped this request. A ban of the whole account does not count."""
    if error.status not in (*BAD_REQUEST, 403, 451, None) or wordings.ACCOUNT.search(error.words):
        return False
    if has_label(error, wordings.FILTER_LABEL):
        return True
    if blamed_setting(error) or has_label(error, wordings.SETTING_LABEL) or names_a_setting(error, error.words):
        return False
    return bool(wordings.FLAGGED.search(error.words) or (error.status != 403 and wordings.FILTERED.search(error.words)))


def limit_reached(endpoint: Endpoint, error: ServerError) -> Stop | None:
    """Returns a Stop if the error reports a limit that a short wait does not lift, such as a daily quota."""
    provider, said = endpoint.provider, error.said
    told = " ".join([*sorted(error.labels), error.words])
    sizes = wordings.ASKED_AND_ALLOWED.search(error.words)
    if sizes and int(sizes[2]) > int(sizes[1]):
        return Misconfigured(
            f"One request is larger than {provider} allows you at a time, so no wait helps. "
            f"Lower --max-tokens, or shorten the prompts with --grid-format digits or --context-window ({said})"
        )
    if error.status == 429 and wordings.PER_DAY.search(told):
        return Stop(f"{provider}'s quota for the day is used up ({said}). Run the same command when it is back.")
    if wordings.SPEND_LIMIT.search(told) and not (blamed_setting(error) or wordings.PER_MINUTE.search(error.words)):
        return Stop(f"A spending limit at {provider} is reached ({said}). Raise it and run the same command.")
    if error.status == 402 or wordings.NO_CREDIT.search(told):
        return Stop(f"{provider} reports no credit left ({said}). Add some and run the same command to go on.")
    return None


def by_structure(endpoint: Endpoint, error: ServerError, request: Request | None) -> Fault | None:
    """Returns the fault if the status, a label or the parameter leaves no doubt about it."""
    if has_label(error, wordings.NO_MODEL_LABEL):
        return unknown_model(endpoint, error)
    if error.status == 401 or has_label(error, wordings.BAD_KEY):
        return bad_key(endpoint, error)
    if has_label(error, wordings.OVERFLOW_LABEL):
        return too_long(error, request)
    setting = blamed_setting(error)
    # vLLM also blames the token cap when the prompt leaves too little room, and only the message shows that.
    if (setting and not wordings.CAP.search(setting)) or has_label(error, wordings.SETTING_LABEL):
        return lacking_feature(endpoint, error, error.words) or bad_setting(endpoint, error)
    return None


def by_words(endpoint: Endpoint, error: ServerError, request: Request | None) -> Fault | None:
    """Returns the fault that the wording of the message shows, if it is a known wording."""
    words = re.sub(rf"(?<![\w-]){re.escape(endpoint.name)}(?![\w-])", "model", error.words)
    names_a_cap = wordings.CAP.search(f"{error.param} {words}")
    if wordings.BAD_KEY.search(words):
        return bad_key(endpoint, error)
    # A token cap that is too large by itself is not an overflow, because no shorter prompt would help.
    if wordings.NO_ROOM_LEFT.search(words) or (
        is_overflow(words) and (wordings.PROMPT.search(words) or not names_a_cap)
    ):
        return too_long(error, request)
    if lacking := lacking_feature(endpoint, error, words):
        return lacking
    own_params = [re.escape(name) for name in request.params] if request else []
    names_own_param = own_params and re.search(rf"\b(?:{'|'.join(own_params)})\b", words)
    if blames_our_cap(error, words) or names_a_setting(error, words) or wordings.NO_HOST.search(words):
        return bad_setting(endpoint, error)
    if error.param == "model" or (wordings.NO_MODEL.search(words) and not wordings.SETTING.search(words)):
        return unknown_model(endpoint, error)
    if names_own_param and error.status in BAD_REQUEST and not wordings.IN_CONVERSATION.match(error.param or words):
        return bad_setting(endpoint, error)
    return None


def by_status(endpoint: Endpoint, error: ServerError, request: Request | None) -> Fault | None:
    """Returns the fault that the HTTP status alone suggests, for an error whose labels and words are unknown."""
    if error.status is None:
        return None
    if error.status == 403 and request and error.is_page:
        return Rejected(f"a firewall or proxy before {endpoint.url} blocked the request (HTTP 403)")
    if error.status == 403:
        return bad_key(endpoint, error)
    if error.status in (404, 410):
        return unknown_model(endpoint, error)
    if error.status == 413:
        return (Rejected if request else Misconfigured)(
            f"{endpoint.url} or a proxy before it takes no request of so many bytes; raise its limit ({error.said})"
        )
    if error.status in BAD_REQUEST and request:
        return Rejected(f"{endpoint.spec} rejected the request (HTTP {error.status}: {error.said})")
    return Misconfigured(f"{endpoint.url} refused the request for {endpoint.spec} (HTTP {error.status}: {error.said})")


def is_overflow(words: str) -> bool:
    """Says whether a message reports that the prompt does not fit the context window."""
    names_what_is_read = wordings.PROMPT.search(words) or wordings.ROOM.search(words)
    names_a_size = names_what_is_read and wordings.SIZE.search(words) and wordings.TOO_MUCH.search(words)
    return bool(names_a_size or wordings.TWO_SIZES.search(words)) and not wordings.PER_MINUTE.search(words)


def too_long(error: ServerError, request: Request | None) -> Fault:
    """Returns Overlong, or Misconfigured if --max-tokens alone fills the window that the error names."""
    window, cap = wordings.WINDOW.search(error.words), request and request.max_tokens
    if window and cap and cap >= int(window[1] or window[2]):
        return Misconfigured(
            f"--max-tokens {cap} leaves no room for a prompt in this model's window; lower it ({error.said})"
        )
    is_vague = not (has_label(error, wordings.OVERFLOW_LABEL) or wordings.THIS_REQUEST.search(error.words))
    may_be_shared = is_servers_fault(error) or bool(wordings.CONTEXT_FULL.search(error.words))
    return Overlong(error.said, may_be_crowded=is_vague and may_be_shared)


def lacking_feature(endpoint: Endpoint, error: ServerError, words: str) -> Misconfigured | None:
    model, said = endpoint.spec, error.said
    if wordings.NO_FUNCTIONS.search(words):
        return Misconfigured(f"{model} takes no function calls; with --tools, add --tool-calls fenced ({said})")
    # Every function call is sent with its result, so the result was lost on the way.
    if wordings.NO_TOOL_RESULT.search(words):
        return Misconfigured(f"{model} loses the results of calls; try another --api or --tool-calls fenced ({said})")
    if wordings.NO_IMAGES.search(words):
        return Misconfigured(f"{model} reads only text; --vision needs a vision-language model ({said})")
    return None


def bad_key(endpoint: Endpoint, error: ServerError) -> Misconfigured:
    remedy = f"check {endpoint.key_env}" if endpoint.key_env else "name its key variable as key_env"
    return Misconfigured(f"{endpoint.url} refused the key for {endpoint.spec}; {remedy} ({error.said})")


def unknown_model(endpoint: Endpoint, error: ServerError) -> UnknownModel:
    check = "the name and the address" if endpoint.api == "chat" else "the name, the address and --api"
    return UnknownModel(f"{endpoint.url} has no model {endpoint.name}; check {check} ({error.said})")


def bad_setting(endpoint: Endpoint, error: ServerError) -> Misconfigured:
    remedy = f"change {blamed_setting(error) or 'the setting that it names'}"
    if blames_our_cap(error, error.words):
        remedy = "change --max-tokens"
    elif "workspace-id" in error.words:
        remedy = f"set {endpoint.provider.upper()}_CUSTOM_HEADERS to `anthropic-workspace-id: ID`"
    blamed = filter(None, [blamed_setting(error), *wordings.SETTING.findall(error.words)])
    message = f"{endpoint.spec} refused the request; {remedy} (HTTP {error.status or 200}: {error.said})"
    return Misconfigured(message, model=endpoint.identity, settings={setting.lower() for setting in blamed})


def reply_or_raise(outcome: Fault | Reply) -> Reply:
    if isinstance(outcome, Reply):
        return outcome
    raise outcome from None


def retry_after(headers: Mapping[str, str], body: str = "") -> float:
    """Returns the seconds that a server asks us to wait, in a header or in its message, up to `MAX_WAIT`."""
    in_body = re.search(r'retryDelay"?: ?"([\d.]+)s|(?:try again|retry) in ([\d.]+) ?s', body, re.I)
    asked = headers.get("retry-after", in_body[1] or in_body[2] if in_body else "0")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = parsedate_to_datetime(asked).timestamp() - time.time() if ":" in asked else float(asked)
    except ValueError:
        return 0
    return min(seconds, MAX_WAIT) if seconds > 0 else 0
