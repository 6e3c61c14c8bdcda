"""Finds the tool calls that a server left in a reply's text because it did not recognise the model's syntax.

The code in such a call is work in progress, so no answer is read from it.
"""

import ast
import re
import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from debate.answers.arguments import expression, is_python, is_statement, json_values, sources_in_value
from debate.answers.notation import is_bare_grid
from debate.answers.programs import DEFINES_ANSWER, parse
from debate.models.chat import storable

# Each pair of patterns opens and closes a call. A call that is never closed runs to the answer's tag, or to the end.
MARKERS = [
    # Qwen, Hermes, GLM, MiniMax, Nemotron and Claude
    (r"<(?P<tag>(?:\w{1,12}:)?(?:tool_?calls?|function_?calls?|tool_use|tool_code))>", r"</{tag}>"),
    (r"<(?:\w{1,12}:)?invoke name=", r"</(?:\w{1,12}:)?invoke>"),
    # Llama and Qwen Coder
    (r"<function(?:=| name=)", r"</function>"),
    (r"<\|python_(?:tag|start)\|>", r"<\|(?:eom_id|eot_id|python_end)\|>"),
    # Mistral and Phi
    (r"\[TOOL_CALLS\]|\bfunctools(?=\[\s*\{)", r"(?=\[TOOL_CALLS\])|</s>"),
    # DeepSeek
    (r"<[\uff5c|]DSML[\uff5c|](?P<dsml>\w+)", r"</[\uff5c|]DSML[\uff5c|]{dsml}>"),
    # DeepSeek, Kimi, Gemma, Granite, LFM, Command and InternLM
    (
        r"<[\uff5c|](?:tool[▁_]calls?(?:[▁_](?:section_begin|begin|start))?|start_action|action_start)[\uff5c|]?>"
        r"|<start_function_call>",
        r"<[\uff5c|](?:tool[▁_]calls[▁_](?:section_)?end|/tool_calls?|end_action|action_end)[\uff5c|]>|<tool_call\|>"
        r"|<\|tool_call_end\|>(?!\s*<\|tool_call)|<end_function_call>",
    ),
    # gpt-oss, also once its special tokens are stripped
    (
        r"(?:<\|channel\|>|assistant|\b)(?:commentary|analysis) to=|(?:\bassistant |^ ?)to=(?=functions\.|python\b)",
        r"<\|(?:call|end)\|>",
    ),
    # ReAct
    (r"^Action:(?= *\S+\s+Action Input:)", r"(?=^(?:Final Answer|Thought|Action):)"),
    # What a model invents as the output of its call
    (r"<(?P<result>tool_(?:response|result|output)s?|function_results?)>", r"</{result}>"),
]
# The next three patterns open calls that have no marker.
BARE_JSON = r'(?:\[\s*)?\{\s*"(?:name|tool|tool_name|tool_calls|type|id|function|action|arguments|code)"\s*:'
BARE_PYTHON = r"^[ \t]*(?:\[|print\()?(?:functions\.|default_api\.)?python\(\s*(?:code\s*=|[\"'])"
FENCE = r"^[ \t]*```[ \t]*+(?:tool_code|tool_call|(?:python3?|py)?[ \t]*run)[ \t]*\r?\n"
# Most replies hold none of these words, so this quick search spares them the slower one.
HINT = re.compile(r'tool|function[s=_]|<function|invoke|python[_(]|dsml|action|to=|"code|run[ \t]*\r?\n')
OPENERS = [*(opener for opener, _ in MARKERS), BARE_JSON, BARE_PYTHON, FENCE]
OPENER = re.compile("|".join(f"(?P<syntax{number}>{opener})" for number, opener in enumerate(OPENERS)), re.I | re.M)

NAME = re.compile(
    r"(?:<function=|(?:invoke|function) name=|<(?:tool_)?name>|\bcall:|\bto=|^Action:|\[TOOL_CALLS\]|sep[\uff5c|]>"
    r"|call[▁_]begin[\uff5c|]>(?!function<)|<tool_call>(?=\s*[\w.]+\s*<arg_key>))[\"'\s]*([\w.]+)",
    re.M,
)
TAGGED_CODE = re.compile(
    r"""(?:parameter(?:=|\ name=)["']?code["']?[^<>]{0,40}>|<arg_key>code</arg_key>\s*<arg_value>|<code>
    |\bcode:\ ?(?:<\|"\|>|<escape>))
    (.*?)(</[^<>\s]{0,12}parameter>|</arg_value>|</code>|<\|"\|>|<escape>|\Z)""",
    re.X | re.S,
)
# After these openers the code may follow directly, without JSON or tags around it.
BEFORE_PLAIN_CODE = re.compile(
    r"\s*```[^\n]*\n|<\|python_\w+\|>|<tool_code>|Action:.*?Action Input:"
    r"|.{0,30}to=(?:.{0,80}?<\|message\|>|python code)",
    re.S,
)
JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
CODE_KEY = re.compile(r'"code\\?"\s*:')
ANSWER_KEY = re.compile(r"""(?<!\\)"answer"\s*:|(?:parameter(?:=| name=)["']?|<arg_key>)answer\b""")
CLOSED_LINE = re.compile(r"[)\]][ \t\r]*$", re.M)
BEFORE_ANSWER = re.compile(r"^(?=<answer>)", re.M)
MAX_CALLS = 200


class WrittenCall(NamedTuple):
    """A stretch of text that is written as one tool call, or as several."""

    start: int
    end: int
    sources: list[str]
    """The code that the call asks to run. This is empty if the call is broken or is to another function."""
    is_fenced: bool = False
    """True if the call is a fenced block of code that is marked to be run."""


def written_calls(text: str, direct: bool) -> list[WrittenCall]:
    """Returns the calls in the order of the text. `direct` says whether the answer is a grid or a program."""
    if not HINT.search(text.lower()):
        return []
    calls: list[WrittenCall] = []
    position = 0
    for _ in range(MAX_CALLS):
        opener = OPENER.search(text, position)
        if opener is None:
            return calls
        call = call_at(text, opener)
        if call and not is_answer_in_a_fence(text, call, direct):
            calls.append(call)
        position = call.end if call else opener.end()
    return [*calls, WrittenCall(position, len(text), [])] if calls else []


def is_answer_in_a_fence(text: str, call: WrittenCall, direct: bool) -> bool:
    """Says whether a block that is marked to be run is really the answer: a whole program, or a bare grid."""
    inside = text[call.start : call.end].strip().partition("\n")[2].removesuffix("```")
    return call.is_fenced and (is_bare_grid(inside) if direct else bool(DEFINES_ANSWER.search(inside)))


def without_calls(text: str, calls: list[WrittenCall]) -> str:
    starts, ends = [0, *(call.end for call in calls)], [*(call.start for call in calls), len(text)]
    return "\n\n".join(text[start:end] for start, end in zip(starts, ends, strict=True))


def call_at(text: str, opener: re.Match[str]) -> WrittenCall | None:
    """Returns the call that begins at `opener`, or None if the text only looks like a call or submits the answer."""
    syntax = next(number for number in range(len(OPENERS)) if opener[f"syntax{number}"] is not None)
    if OPENERS[syntax] == BARE_JSON:
        return json_call(text, opener.start())
    if OPENERS[syntax] == BARE_PYTHON:
        return python_call(text, opener.start())
    closer = "```" if OPENERS[syntax] == FENCE else MARKERS[syntax][1]
    for name in ("tag", "dsml", "result"):
        closer = closer.replace(f"{{{name}}}", opener[name] or "")
    closing = re.compile(closer, re.I | re.M).search(text, opener.end())
    last = closing or BEFORE_ANSWER.search(text, opener.end())
    inner_end, end = last.span() if last else (len(text), len(text))
    body = text[opener.end() : inner_end]
    if not closing and text[: opener.start()].endswith("`"):  # prose that quotes a marker
        return None
    if opener["result"]:
        return WrittenCall(opener.start(), end, [])
    sources = sources_between_markers(opener[0], body)
    if not sources and ANSWER_KEY.search(body) and not CODE_KEY.search(body):
        return None
    return WrittenCall(opener.start(), end, list(map(storable, sources)), is_fenced=OPENERS[syntax] == FENCE)


def sources_between_markers(opener: str, body: str) -> list[str]:
    """Returns the code in a call's body, whose arguments may be a Python call, plain code, tags or JSON."""
    before_code = BEFORE_PLAIN_CODE.match(opener + body)
    head = before_code[0] if before_code else opener + body
    if not all(map(is_python, NAME.findall(head))):
        return []
    inside = textwrap.dedent((opener + body)[before_code.end() :] if before_code else body).strip()
    if as_python := sources_in_python(inside):
        return as_python
    if before_code and not JSON_START.match(inside) and is_statement(inside):
        return [inside]
    if tagged := TAGGED_CODE.findall(body):
        return [textwrap.dedent(code).strip() for code, closer in tagged if closer]
    return sources_in_value(list(islice(json_in(body), MAX_CALLS)))


def json_in(text: str) -> Iterator[object]:
    """Yields each JSON object or list of objects in the text. A broken one is yielded as None, and is the last."""
    position = 0
    while start := JSON_START.search(text, position):
        values, position = json_values(text, start.start())
        yield from values or [None]
        if not values:
            return


def sources_in_python(source: str) -> list[str]:
    """Returns the code of calls that are written in Python, as in `[python(code="1 + 1")]`."""
    tree, sources = parse(source), []
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)) if is_python(name):
                match [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg == "code")]:
                    case [ast.Constant(str(code))]:
                        sources.append(storable(code))
    return sources


def json_call(text: str, start: int) -> WrittenCall | None:
    """Reads JSON without a marker as a call, but only if it names a function, holds code and holds no answer."""
    values, end = json_values(text, start)
    end = end if values else len(text)
    written = text[start:end]
    is_call = CODE_KEY.search(written) and re.search(r'"(?:name|tool|tool_name|function|action)"\s*:', written)
    if not is_call or (values and ANSWER_KEY.search(written)):
        return None
    return WrittenCall(*with_its_fence(text, start, end), sources_in_value(values))


def python_call(text: str, start: int) -> WrittenCall:
    """Reads a call such as `python("1 + 1")`, which ends on the first line that makes it a whole expression."""
    ends = (closing.end() for closing in islice(CLOSED_LINE.finditer(text, start), MAX_CALLS))
    end = next((end for end in ends if expression(text[start:end].strip())), len(text))
    return WrittenCall(*with_its_fence(text, start, end), sources_in_python(text[start:end].strip()))


def with_its_fence(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens a span of the text to include the code fence around it, if there is one."""
    before = re.compile(r"```\w*\s*\Z").search(text, max(0, start - 40), start)
    after = re.compile(r"\s*```").match(text, end)
    return (before.start(), after.end()) if before and after else (start, end)
