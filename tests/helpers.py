"""Small tasks, scripted replies and a bench on which to run commands."""

import itertools
import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pkgutil import resolve_name
from unittest import mock

import debate
from debate.store.store import Store

MODEL = "compatible/scripted"
# An address is part of a model's identity, so released stores use a fixed one, with the scripted server as its proxy.
STORED_ADDRESS = "http://scripted.invalid/v1"
STORED_PROVIDERS = ("COMPATIBLE", "ANTHROPIC", "GEMINI")
MIRROR = "```python\ndef solve(grid):\n    return [row[::-1] for row in grid]\n```"
COPY = "```python\ndef solve(grid):\n    return grid\n```"


def mirrored(grid):
    return [row[::-1] for row in grid]


def make_task(number, tests=1):
    """Its rule mirrors each row, and no row is its own mirror image."""
    rng = random.Random(number)
    grids = [[rng.sample(range(10), 4) for _ in range(3)] for _ in range(2 + tests)]
    pairs = [{"input": grid, "output": mirrored(grid)} for grid in grids]
    return {"train": pairs[:2], "test": pairs[2:]}


def given(asked):
    return json.loads(asked.texts[0].partition("Test input:\n")[2].partition("\n\n")[0])


def right(asked):
    return f"<answer>{mirrored(given(asked))}</answer>"


def echo(asked):
    return f"<answer>{given(asked)}</answer>" if "def solve" not in asked.texts[0] else COPY


def numbered():
    """A script whose replies all differ, and say which round they are of."""
    numbers = itertools.count()

    def script(asked):
        number = next(numbers)
        return f"prose-{asked.round}-{number}. <answer>{[list(map(int, f'{number:04}'))]}</answer>"

    return script


def in_turn(*replies):
    """For --concurrency 1, where seats are asked in order."""
    remaining = iter(replies)
    return lambda asked: reply(asked) if callable(reply := next(remaining)) else reply


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """Standard output on one line, for finding a sentence wherever it was wrapped."""
        return " ".join(self.out.split())

    def refused(self, *words):
        assert (self.status, self.out) == (2, ""), self
        assert len(self.err.splitlines()) == 1 and all(word in self.err for word in words), self.err
        return True


class Lab:
    def __init__(self, server, folder, capsys):
        self.server, self.folder, self.capsys = server, folder, capsys
        self.out = folder / "runs"
        self.data = folder / "tasks.json"
        self.write_tasks(1)

    def write_tasks(self, count, tests=1):
        self.tasks = {f"t{number}": make_task(number, tests) for number in range(count)}
        self.data.write_text(json.dumps(self.tasks))

    def run(self, script=None, options=None, **settings):
        self.server.script = script or self.server.script
        experiment = debate.Experiment(**{"model": MODEL, "data": self.data, "direct": True} | settings)
        return debate.run(experiment, **{"out": self.out} | (options or {}))

    def in_order(self, *replies, **settings):
        return self.run(in_turn(*replies), {"concurrency": 1}, **settings)

    def command(self, line, *more, main="debate.cli.main:main"):
        sys.argv = ["command", *line.split(), *map(str, more)]
        self.capsys.readouterr()
        return Done(resolve_name(main)(), *self.capsys.readouterr())

    def debate(self, line="", *more):
        """A run or a sweep on the lab's tasks."""
        model = "" if "--model" in line or "--config" in line else f"--model {MODEL}"
        return self.command(f"{line} {model} --data", self.data, *more)

    def arc(self, line, *more):
        return self.command(line, *more, main="arc.__main__:main")

    def plots(self, line=""):
        return self.command(line, main="plots.__main__:main")

    def charts(self, line=""):
        """Runs `plots`, and returns its charts by name in place of laying them out and saving them."""
        saved = {}
        with (
            mock.patch("plots.chart.Chart.save", lambda chart, folder: saved.setdefault(chart.name, chart).name),
            mock.patch("plots.chart.Canvas.lay_out"),
        ):
            done = self.plots(line)
        assert done.status == 0, done.err
        return saved

    def spawn(self, line, **options):
        command = [sys.executable, "-m", "debate", *line.split(), "--model", MODEL, "--data", self.data, "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def cases(self, result, task="t0"):
        with Store(self.out) as store:
            return store.cases(store.run(result.run), task)

    def under_the_last_pool(self, result):
        """Stores a run as one whose verdict chose among the last answers only, which no command makes."""
        with Store(self.out, create=True) as store:
            store.amend(store.run(result.run), "pool", "last")
        return debate.load(self.out)[result.run]

    def sent(self, round):
        return [asked for asked in self.server.asked if asked.round == round]
