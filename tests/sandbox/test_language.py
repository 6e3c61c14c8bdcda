"""Ordinary Python gives what it gives in CPython."""

import json
import textwrap

import pytest

from sandbox import Sandbox

GRID = [[1, 2], [3, 4]]
BODIES = [
    "g[0][1] += 1; return g",
    "def _helper(_x, /, *rest, **more): return _x\nreturn _helper(*[g], **{'a': 1})",
    "n: int = 2\ndef up() -> None:\n    nonlocal n\n    n += 1\nup()\nreturn n",
    "match g:\n    case [[a, *_], [3 | 5, b]] if a: return [a, b]\n    case _: return None",
    "import enum\nclass C(enum.IntEnum): A = 1\nmatch 1:\n    case C.A: return C.A.name",
    "from dataclasses import dataclass\n@dataclass(frozen=True, order=True)\nclass P:\n    x: 'int'\n"
    "match max({P(1), P(2)}):\n    case P(x=x): return x",
    "class A:\n    def __init__(self): self.__n = 1; self.__n += 1\n    def __hash__(self): return self.__n\n"
    "class B(A):\n    def __init__(self): super().__init__()\nreturn [hash(B()), B().__class__.__name__]",
    "import abc\nclass A(metaclass=abc.ABCMeta): pass\nreturn type(A).__name__",
    "def each():\n    for row in g: yield from row\nreturn sorted(zip(each(), reversed(range(4))))",
    "return '{0[0]} {1:>3}'.format(g, 5) + f'{g!r}'",
    "seen = []\ndef f(): seen.append(1); return 1, 2\na = b, c = f()\nreturn seen, a",
    "printed = 3; input = 4; return printed + input",
    "from collections import defaultdict, namedtuple\nd = defaultdict(int); d[1] += 2\n"
    "return namedtuple('P', 'x y')(d[1], 0)._replace(y=1)",
    "import functools, operator, heapq, copy, math, itertools\n"
    "return functools.reduce(operator.add, heapq.nlargest(2, itertools.chain(*copy.deepcopy(g)))) + math.isqrt(9)",
    "import numpy as np\na = np.array(g); a[a > 2] *= 2; a[:, 0] += 1\n"
    "return (a @ a).T.tolist(), str(a), float(a.mean())",
    "import scipy.ndimage, scipy.signal as s\nreturn scipy.ndimage.label(g)[1], s.convolve2d(g, g).tolist()",
    "import sys; sys.setrecursionlimit(2000); return sys.maxsize",
    "try: g.nothing\nexcept AttributeError as _error: return getattr(g, 'nothing', 7)",
]


@pytest.fixture(scope="module")
def box():
    with Sandbox(workers=1) as sandbox:
        yield sandbox


@pytest.mark.parametrize("body", BODIES)
def test_same_result_as_cpython(box, body):
    source = "def solve(g):\n" + textwrap.indent(body, "    ")
    exec(source.replace("sys.setrecursionlimit(2000)", "pass"), names := {"__name__": "builtins"})
    [outcome] = box.run(source, [GRID])
    assert (outcome.error, outcome.value) == (None, json.loads(json.dumps(names["solve"]([[1, 2], [3, 4]]))))


def test_star_imports_and_a_main_block(box):
    source = "from __future__ import annotations\nfrom math import *\ndef solve(g: Unknown): return floor(2.5)\n"
    assert box.run(source + "if __name__ == '__main__':\n    1 / 0", [GRID])[0].value == 2


def test_an_import_that_never_runs_fails_no_program(box):
    source = "import os, math, matplotlib.pyplot as plt\ndef solve(g): return math.isqrt(4)\n"
    assert box.run(source + 'if __name__ == "__main__":\n    plt.show()', [GRID])[0].value == 2


def test_a_flood_fill_of_the_largest_grid(box):
    source = """
def solve(g):
    def fill(y, x):
        if not (0 <= y < 100 and 0 <= x < 100) or g[y][x]: return 0
        g[y][x] = 1
        return 1 + sum(fill(y + a, x + b) for a, b in ((0, 1), (0, -1), (1, 0), (-1, 0)))
    return fill(0, 0)"""
    assert box.run(source, [[[0] * 100] * 100])[0].value == 10_000


def test_results_are_plain_lists(box):
    [outcome] = box.run("import numpy as np\ndef solve(g): return (np.array(g[0]), (np.int8(3), 4))", [GRID])
    assert outcome.value == GRID and type(outcome.value[1][0]) is int


def test_inputs_and_globals_are_fresh(box):
    source = "calls = []\ndef solve(g):\n    calls.append(1); g[0][0] += len(calls); return g[0][0]"
    assert [outcome.value for outcome in box.run(source, [GRID] * 3)] == [2, 2, 2]


def test_results_repeat_across_sandboxes(box):
    source = """import random, numpy as np
def solve(g):
    generators = [random, random.Random(), np.random, np.random.default_rng()]
    return [list(set('abcdefgh')), [each.random() for each in generators]]"""
    with Sandbox(workers=1) as other:
        assert box.run(source, [GRID])[0].value == other.run(source, [GRID])[0].value != None  # noqa: E711


def test_entries_are_tried_in_order(box):
    assert (
        box.run("def solver(g): return 1\ndef transform(g): return 2", [GRID], ["solve", "transform", "solver"])[
            0
        ].value
        == 2
    )
    assert "no function solve" in box.run("x = 1", [GRID])[0].error


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (
            "def f(g):\n    return g[9]\ndef solve(g): return f(g)",
            "IndexError: list index out of range (line 2: return g[9])",
        ),
        ("def solve(g:\n  pass", "SyntaxError: '(' was never closed (line 1: def solve(g:)"),
        (
            "def solve(g): raise KeyError(solve)",
            "KeyError: <function solve> (line 1: def solve(g): raise KeyError(solve))",
        ),
        (
            "from numpy import nope\nnope",
            "ImportError: cannot import name 'nope' from 'numpy' (<path>) (line 1: from numpy import nope)",
        ),
    ],
)
def test_errors_give_type_message_and_line_but_no_path_or_address(box, source, error):
    assert box.run(source, [GRID])[0].error == error


@pytest.mark.parametrize(
    "line",
    [
        "import os; os.sep",
        "().__class__.__bases__",
        "import random; random._os",
        "from typing import sys; sys",
        "getattr(solve, '__globals__')",
    ],
)
def test_the_interpreter_is_off_limits(box, line):
    assert "not available" in box.run(f"def solve(g):\n    {line}", [GRID])[0].error
