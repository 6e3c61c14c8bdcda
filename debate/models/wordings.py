"""Lists the labels and phrases by which servers say what went wrong. `faults.py` decides when each may be trusted."""

import re


def words(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern that ignores case, and in which a space also matches an underscore or a hyphen."""
    return re.compile(pattern.replace(" ", "[ _-]"), re.I)


# These patterns match labels, which are an error's types and codes.
FILTER_LABEL = words(
    r"content filter(?:ed)?$|policy violation|policyviolation|invalid prompt|bio policy|moderation blocked"
    r"|data ?inspection ?failed|prohibited content|^safety$|guardrail"
)
# The model ran, and its output broke the format asked for.
MALFORMED_LABEL = words(r"tool use failed|json validate failed|output parse failed")
OVERFLOW_LABEL = words(r"context (?:length|window|size) exceeded|exceed context size|prompt too long")
NO_MODEL_LABEL = words(
    r"(?:model|deployment) ?(?:not ?found|not available|decommissioned|deprecated|retired|terminated)"
    r"|(?:invalid|unknown) model$"
)
SETTING_LABEL = words(r"(?:unsupported|unknown) (?:parameter|value)")
THROTTLE_LABEL = words(r"rate limit|in flight budget")

# These patterns match limits, in labels or in phrases.
PER_MINUTE = words(r"per ?(?:min|sec)|\b[RT]PM\b|rate limit|retry ?delay")
THROTTLED = words(r"rate limit|too many requests|overloaded")
ASKED_AND_ALLOWED = re.compile(r"limit:? (\d+), requested:? ~?(\d+)", re.I)
PER_DAY = words(r"per ?day|daily|\b[RT]PD\b")
NO_CREDIT = words(
    r"insufficient (?:quota|credits?|balance|funds)|credit balance|billing error|out of credits"
    r"|(?:credits?|balance|funds) (?:\w+ ){0,2}(?:depleted|exhausted|used up)"
)
SPEND_LIMIT = words(
    r"(?:spend(?:ing)?|usage|billing|credit|key|monthly|hard) (?:limits?|caps?)"
    r"|(?<!thinking )(?<!reasoning )(?<!token )budget(?! tokens)(?: limits?| caps?|.{0,20}exceeded)"
)

# A message about an overflow names the prompt or the context window and says that a size is exceeded, or else it gives
# both sizes.
PROMPT = words(r"prompt|(?<![a-z])input|messages|sequence|conversation")
ROOM = words(r"context(?! (?:deadline|cancel))|model len|n ctx|window")
SIZE = words(r"tokens?|length|context|window|too long|n ctx")
TOO_MUCH = words(
    r"exceed|too (?:long|large|many|big)|(?:long|great|larg|bigg)er than|maximum|overflow|not fit|must be <"
    r"|reduce the length"
)
# Each `(?>…)` takes the first fit and tries no other, which would take minutes on a repetitive text.
TWO_SIZES = re.compile(
    r"^(?>.*?\d{3})(?>.*? tokens)(?>.*?context).*?\d{3}|^(?>.*?context)(?>.*?\d{3}).*?\d{3} tokens", re.I | re.M
)
# Without a token cap, vLLM uses what the prompt leaves of the window, and complains if that is less than 1.
NO_ROOM_LEFT = words(r"max tokens must be at least 1, got (?:-\d|0)")
# Under a 5xx status, only this wording is accepted as an overflow.
PLAIN_OVERFLOW = words(r"exceeds? .{0,30}context (?:size|length|window)|context (?:size|length|window).{0,20} exceeded")
# An overflow in these words may be that of a context which several calls share, unless it speaks of this request.
CONTEXT_FULL = words(r"context size.{0,20} exceeded")
THIS_REQUEST = words(r"\b(?:request|prompt|input|messages|conversation)\b|\d tokens")
WINDOW = words(r"(?:context(?: length| window| size| limit)?|model len|n ctx)[^\d.:]{1,12}(\d{3,})|(?:>|<=) (\d{3,})")
CAP = words(
    r"max ?(?:completion |output ?|new )?tokens|budget tokens|(?:output|completion) (?:tokens? )?(?:limit|cap)\b"
    r"|maximum (?:allowed )?(?:number of )?(?:output|completion) tokens|maximum tokens you requested"
)
OTHER_CAP = words(r"max tokens.*(?:not supported|unsupported).*max completion tokens")

FILTERED = words(
    r"content (?:filter|management|moderation|policy|exists risk)|usage polic"
    r"|safety (?:system|filter|polic|check|reason)"
    r"|(?:inappropriate|sensitive|prohibited|unsafe|harmful) content|violates usage guidelines"
)
FLAGGED = words(r"requires moderation|(?:input|prompt|content|request) was flagged")
ACCOUNT = words(r"(?:account|organi[sz]ation|access|key)\b.{0,40}(?:suspended|terminated|disabled|deactivated|banned)")
BAD_KEY = words(r"(?:invalid|incorrect) api key|api key not valid|valid api key|api key expired|authentication error")
NO_MODEL = words(
    r"(?:unknown|invalid|no such|unsupported) model|not a valid model|\bmodels?\b.{0,60}?"
    r"(?:not (?:be )?found|not exist|decommissioned|deprecated|retired|discontinued|shut down|no longer"
    r"|end of .{0,4}life)"
)
NO_HOST = words(r"no (?:endpoints|allowed providers).*(?:parameters|support|data policy|selected model)")
NO_FUNCTIONS = words(
    r"(?:not support|unsupported|no endpoints).*\b(?:tools?|function calling)\b|\btools?\b.*(?:requires|not supported)"
)
NO_FORCED_CALL = words(r"(?:tool choice|forced tool)(?! is required)")
NO_IMAGES = words(r"^(?=.*image).*(?:not support|only supported|multimodal|no endpoints)")
NO_TOOL_RESULT = words(r"no tool (?:output|result)|without .?tool result|must be followed by tool messages")
UNKNOWN_FIELD = words(
    r"(?:unsupported|unknown|unrecogni[sz]ed|unexpected) (?:request )?(?:parameter|field|argument|name|keyword)"
    r"|workspace id"
)
# Each match is a part of the name of the request's field, so that it can be looked for among those that were sent.
SETTING = words(
    r"temperature|top [pk]\b|effort|logprobs|response format|json schema|output config|tool choice|stream options"
    r"|service tier|cache control|prompt cache|(?<=not support )thinking|(?<=adaptive )thinking|thinking(?=\.type)"
)
# This matches a parameter that is a place in the conversation, and not a setting of the request.
IN_CONVERSATION = re.compile(r"(?:messages|input|prompt|contents)(?:$|[.\[])")
