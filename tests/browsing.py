"""What the tests of the report share: steps in the browser, and a model that solves chosen tasks."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from helpers import given, make_task, mirrored

import debate
from plots.overview import Choices
from plots.report import write_report

MARKUP = "</script><script>window.broken = 1</script><img src=x onerror='window.broken = 1'><!--"


def write_without_figures(folder):
    """The figures for a paper take most of the time, and few tests look at them."""
    with debate.load(folder) as runs:
        results = runs.results()
        write_report(runs, results, runs.effects(results), Choices(), [], folder)


def imports(lab, *arguments):
    """The command starts an event loop, and Playwright's is already running in this thread."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lab.command, "import --json", *arguments).result().json


def go_to(page, *parts):
    page.evaluate("parts => location.hash = link(...parts)", parts)


def column(page, name):
    return page.locator(f'td[data-name="{name}"]')


def first_debate(page):
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()


class Solver:
    """A scripted model that solves some of the numbered tasks at first, and others in later rounds."""

    def __init__(self, first, later=None):
        self.identity = f"solver-{first}-{later}"
        self.solved = [
            [make_task(number)["test"][0]["input"] for number in numbers] for numbers in (first, later or first)
        ]

    async def reply(self, request, seed):
        grid = given(SimpleNamespace(texts=[request.messages[0].text]))
        answer = mirrored(grid) if grid in self.solved[len(request.messages) > 1] else grid
        return debate.Reply(text=f"<answer>{answer}</answer>", usage=debate.Usage(prompt=90, completion=10))


def run_solver(folder, name, solver, tasks=16, **settings):
    data = folder / f"tasks{tasks}.json"
    data.write_text(json.dumps({f"t{number}": make_task(number) for number in range(tasks)}))
    settings = {"model": [solver], "name": name, "data": data, "direct": True, "agents": 1, "rounds": 1} | settings
    return debate.run(debate.Experiment(**settings), out=folder)
