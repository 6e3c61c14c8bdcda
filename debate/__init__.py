"""Runs multi-agent debates on ARC puzzles. docs/reference.md lists these names. All other modules are internal."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from arc import InputError, Puzzle, Task
from arc.terminal import DEFAULT_OUT
from debate.settings.experiment import Experiment
from debate.settings.options import Options

if TYPE_CHECKING:
    from debate.agents.agent import Agent
    from debate.agents.remembered import Remembered
    from debate.analysis.methods import spread
    from debate.analysis.transcript import Transcript
    from debate.answers.grids import read_grid
    from debate.display import labels
    from debate.graph.graph import Graph
    from debate.models.chat import Message, Model, Overlong, Reply, Request, Transient, Usage
    from debate.protocols.attempts import Attempts
    from debate.protocols.method import Size
    from debate.protocols.panel import Panel
    from debate.reading.runs import Runs
    from debate.reading.searches import Search
    from debate.reading.solution import Solution, Unfinished
    from debate.reading.worded import WordedComparison as Comparison
    from debate.reading.worded import WordedResult as Result
    from debate.running.estimate import Estimate
    from debate.store.records import Answer, Turn
    from debate.verdicts.candidates import Candidate

__all__ = [
    "Agent",
    "Answer",
    "Attempts",
    "Candidate",
    "Comparison",
    "Estimate",
    "Experiment",
    "Graph",
    "InputError",
    "Message",
    "Model",
    "Overlong",
    "Panel",
    "Remembered",
    "Reply",
    "Request",
    "Result",
    "Runs",
    "Search",
    "Size",
    "Solution",
    "Transcript",
    "Transient",
    "Turn",
    "Unfinished",
    "Usage",
    "estimate",
    "labels",
    "load",
    "read_grid",
    "run",
    "search",
    "solve",
    "spread",
    "sweep",
]

# These names are imported on first use, which keeps --help quick.
_PLACES = {
    "Agent": "agents.agent:Agent",
    "Answer": "store.records:Answer",
    "Attempts": "protocols.attempts:Attempts",
    "Candidate": "verdicts.candidates:Candidate",
    "Comparison": "reading.worded:WordedComparison",
    "Estimate": "running.estimate:Estimate",
    "Graph": "graph.graph:Graph",
    "Panel": "protocols.panel:Panel",
    "Remembered": "agents.remembered:Remembered",
    "Result": "reading.worded:WordedResult",
    "Runs": "reading.runs:Runs",
    "Search": "reading.searches:Search",
    "Size": "protocols.method:Size",
    "Solution": "reading.solution:Solution",
    "Transcript": "analysis.transcript:Transcript",
    "Turn": "store.records:Turn",
    "Unfinished": "reading.solution:Unfinished",
    "labels": "display.labels:",
    "spread": "analysis.methods:spread",
    "read_grid": "answers.grids:read_grid",
} | {name: f"models.chat:{name}" for name in ("Message", "Model", "Overlong", "Reply", "Request", "Transient", "Usage")}


def __getattr__(name: str) -> Any:
    if name not in _PLACES:
        raise AttributeError(f"module 'debate' has no attribute {name!r}")
    return resolve_name(f"debate.{_PLACES[name]}")


def run(experiment: Experiment, **options: Any) -> "Result":
    """Runs or resumes one experiment. The options are the command line's: out, concurrency, max_cost and so on."""
    return sweep([experiment], **options)[0]


def sweep(experiments: Sequence[Experiment], **options: Any) -> "list[Result]":
    """Runs several experiments that share their calls and one `max_cost`."""
    from debate.calls.blocking import wait_for
    from debate.running.session import run_all

    return wait_for(run_all(experiments, Options(**options)))


def search(experiments: Sequence[Experiment], at_cost: float | str | None = None, **options: Any) -> "Search":
    """Races the experiments on the dev half of their tasks, and tests the winner on the other half.

    `at_cost` is the most that a method may spend on the mean task, in dollars or as in "3000tokens". If no experiment
    names a method, the candidates are the library's methods with their models and settings.
    """
    from debate.calls.blocking import wait_for
    from debate.running.search import run_search

    return wait_for(run_search(experiments, at_cost, Options(**options)))


def estimate(experiment: Experiment, **options: Any) -> "Estimate":
    """Returns the calls that the experiment has still to send and their cost, as --dry-run does. Nothing is sent."""
    from debate.calls.blocking import wait_for
    from debate.running.session import estimate_all

    [planned] = wait_for(estimate_all([experiment], Options(**options)))
    return planned.plan.estimate(planned.run)


def solve(task: Task | Puzzle | dict[str, Any], experiment: Experiment, **options: Any) -> "Solution":
    """Answers one task with an experiment's method. It raises Unfinished if the run stops before it has the answer."""
    from debate.calls.blocking import wait_for
    from debate.running.solving import solve_one

    return wait_for(solve_one(task, experiment, Options(**options)))


def load(
    out: str | Path = DEFAULT_OUT,
    *,
    metric: str | None = None,
    price: Sequence[float] | str | None = None,
    verdict: Any = None,
) -> "Runs":
    """Opens the runs in a folder or a bundle for reading. The other arguments rescore them, but change no store."""
    from debate.reading.runs import Runs

    return Runs(out, metric=metric, price=price, verdict=verdict)
