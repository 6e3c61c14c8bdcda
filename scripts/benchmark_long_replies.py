"""Measures how the time to read a reply grows with its length, for every reader of model text.

    python scripts/benchmark_long_replies.py [READER]

A model that is stuck repeats itself. So each sample reply is cut at every word and mark, and a filler or a stretch of
the sample is repeated there. The shapes that grow fastest are timed again at greater lengths. Four times the text
should take about four times as long, and sixteen times means quadratic time.
"""

import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from textwrap import shorten

from arc.terminal import printable
from debate import Reply, Turn
from debate.agents.peer_view import prose_of
from debate.agents.tools import HARMONY_CALL, SPECIAL_TOKEN
from debate.answers.choices import chosen_number
from debate.answers.extraction import read_answer
from debate.answers.interpreter import fenced_cells, has_answer
from debate.answers.parsed import without_thinking
from debate.answers.written_calls import written_calls
from debate.graph.graph import CONFIDENCE, NOT_PROSE
from debate.graph.operations import RELATION, STATEMENT
from debate.models import tokens, wordings
from debate.protocols.library.advocates import choice_in
from debate.protocols.library.refine import finds_no_fault
from debate.protocols.library.two_sides import has_heard_enough

Reader = Callable[[str], object]
Shape = tuple[str, str, str]
FILLERS = [" ", "\n", "*", "1", "a", "a ", "[", "(", "`"]
SHORT, LONG, RETIMED = 1_500, 25_000, 6


def answer(form: str, direct: bool = True) -> Reader:
    return lambda text: read_answer(Reply(text=text), direct=direct, form=form, words=True)


def of_a_turn(read: Callable[[Turn], object]) -> Reader:
    return lambda text: read(Turn(round=1, seat=0, model="m", text=text))


GRIDS = ["<answer>[[1,\n[2]]</answer> final [[3]]", "Row 1 (a): 1 2 # b\nOutput:\n3 4.\n", "[[1]]\nConfidence: 8/10"]
PROGRAMS = ["```py\nx = []\n```\ndef solve(g):\n return x\nsolve(1)", "<code>import a\n@b\ndef solve():</code>"]
CALLS = [
    '<tool_call>{"name": "python", "code": "1"}</tool_call>',
    "<function=python><parameter=code>1</parameter>",
    "```python run\n1\n```\npython('1')\n",
    "Action: python\nAction Input: 1\nanalysis to=python code",
]
READERS: dict[str, tuple[Reader, list[str]]] = {
    "grid": (answer("text"), GRIDS),
    "program": (answer("text", direct=False), PROGRAMS),
    "json": (answer("json"), ['{"a": {"answer": "[[1]]", "confidence": "1 %"}}']),
    "yaml": (answer("yaml"), ["```\nreasoning: 'a'\nanswer:\n- [1]\n```"]),
    "xml": (answer("xml"), ["<response><answer><row>1</row></answer></response>"]),
    "thinking": (without_thinking, ["<a:think>a</think><|channel|>final b<|message|>"]),
    "written calls": (partial(written_calls, direct=False), CALLS),
    "cells": (lambda text: (fenced_cells(text, False), has_answer(text, True)), [CALLS[2], GRIDS[0]]),
    "tool markers": (lambda text: (HARMONY_CALL.search(text), SPECIAL_TOKEN.sub("", text)), ["<|end|><|start|>a to="]),
    "judge": (lambda text: chosen_number(Reply(text=text)), ["My choice: (abc) 1. ", "Ranking:\n1. Candidate 2\n"]),
    "advocates": (of_a_turn(choice_in), ["a. My winner: **A** because b\nc", "(A). "]),
    "two-sides": (of_a_turn(has_heard_enough), ["a. My decision: stop because b\nc", "to stop. "]),
    "refine": (of_a_turn(finds_no_fault), [". Verdict: correct because b\nc", "correct. "]),
    "prose for peers": (prose_of, ["[[1]] a\n1 2\n3 4\n```a```\ndef b\n<answer>"]),
    "graph": (lambda text: CONFIDENCE.sub("", NOT_PROSE.sub("", text)), ["**Confidence**: 0.5 %\n```1\n<answer>"]),
    "operations": (lambda text: (RELATION.findall(text), STATEMENT.split(text)), ["Relation: not ent statement:"]),
    "token count": (tokens.count, ["a 1."]),
    "error sizes": (wordings.TWO_SIZES.search, ["context 1111 2222 tokens", "1111 tokens context 2222"]),
    "terminal": (lambda text: shorten(printable(text), 100), ["a-b -- c\x1b"]),
}


def shapes_of(sample: str) -> Iterator[Shape]:
    """Yields a start, the stretch to repeat, and an end."""
    cuts = [0, *(piece.end() for piece in re.finditer(r"\w+|\W", sample))]
    for number, cut in enumerate(cuts):
        stretches = [sample[start:cut] for start in cuts[max(0, number - 4) : number]]
        for stretch in dict.fromkeys(filter(None, [*FILLERS, *stretches, sample[:cut]])):
            yield sample[:cut], stretch, "\nx!" if number % 2 else "x!"
            yield sample[:cut], stretch, sample[cut:]


def timed(read: Reader, shape: Shape, length: int, tries: int) -> float:
    start, stretch, end = shape
    text, seconds = start + stretch * (length // len(stretch)) + end, []
    for _ in range(tries):
        began = time.process_time()
        read(text)
        seconds.append(time.process_time() - began)
    return min(seconds)


def beyond_linear(read: Reader, shape: Shape) -> float:
    return timed(read, shape, 4 * SHORT, 1) - 6 * timed(read, shape, SHORT, 1)


def growth(read: Reader, shape: Shape) -> tuple[float, float, Shape]:
    longer = timed(read, shape, 4 * LONG, 2)
    return longer / timed(read, shape, LONG, 2), longer, shape


def main(names: list[str]) -> None:
    for name in names or READERS:
        read, samples = READERS[name]
        shapes = [shape for sample in samples for shape in shapes_of(sample)]
        suspects = sorted(shapes, key=partial(beyond_linear, read))[-RETIMED:]
        ratio, seconds, shape = max(growth(read, shape) for shape in suspects)
        print(f"{name}: {len(shapes):,} shapes, at worst {ratio:.1f} times as long ({seconds:.3f} s) for {shape}")


if __name__ == "__main__":
    main(sys.argv[1:])
