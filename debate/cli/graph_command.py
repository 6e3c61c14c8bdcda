"""Implements `debate graph`."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import debate
from arc import InputError
from arc.files import expanded
from arc.outputs import check_output, write_text
from arc.terminal import say
from debate.analysis.transcript import Transcript, transcripts
from debate.calls.blocking import wait_for
from debate.display.terminal import out, print_json, table
from debate.exchange.inputs import inputs_of
from debate.graph.graph import Graph, Node
from debate.graph.notations import NOTATIONS
from debate.graph.operations import extend
from debate.models.chat import Stop
from debate.settings.config import build
from debate.settings.experiment import Experiment
from debate.settings.options import Options
from debate.store.database import require_store
from debate.store.store import Store

RATES = (
    ("Repetition", "repetitions", "statements", "repetition_rate"),
    ("Invalid entailment", "invalid_edges", "checked_edges", "invalid_entailment_rate"),
)


class GraphSelection(NamedTuple):
    """Selects the debates that the user means. Tests and repeats count from 1."""

    run: str
    task: str | None
    test: int | None
    repeat: int | None

    def among(self, cases: Iterable[Transcript]) -> Iterator[Transcript]:
        """Yields the selected debates one at a time, so that memory does not grow with the run."""
        chosen = filter(self.takes, cases)
        first = next(chosen, None)
        if first is None:
            raise InputError(f"run {self.run} holds no such transcript")
        return itertools.chain([first], chosen)

    def takes(self, case: Transcript) -> bool:
        has_test = self.test is None or self.test - 1 in case.tests
        return has_test and (self.repeat is None or case.seed == case.run.settings.seed + self.repeat - 1)


def extend_graph(values: dict[str, Any], choice: GraphSelection, operation: str, first: str, second: str) -> bool:
    """Adds to one debate's graph by asking a model. If that fails, it says why and returns False."""
    options = build(Options, values)
    require_store(expanded(options.out))
    with Store(options.out, create=True) as store:
        run = store.run(choice.run)
        cases = list(choice.among(transcripts(store, run, store.task(run, choice.task)))) if choice.task else []
        if len(cases) != 1:
            raise InputError(
                f"--{operation} works on one transcript: give a task, and --test or --repeat if it has several"
            )
        if "model" not in values:
            raise InputError(f"--{operation} needs --model, which may be human")
        experiment = build(Experiment, {"direct": run.settings.direct} | values)
        try:
            wait_for(extend(cases[0], (operation, first, second), experiment, options))
        except Stop as reason:
            say(str(reason))
            return False
    return True


def show_graphs(
    values: dict[str, Any], choice: GraphSelection, form: str | None, to: Path | None, as_json: bool
) -> None:
    with debate.load(build(Options, values).out) as runs:
        graphs = map(Graph, choice.among((runs.public() if form else runs).transcripts(choice.run, choice.task)))
        if to:
            check_output(to, inputs_of(runs._store))
        if form:
            write(NOTATIONS[form](graphs), to)
            return
        listed = {graph.name: graph for graph in graphs} if choice.task else {}
        figures = Graph.rates([graph.counts() for graph in listed.values() or graphs])
    if as_json:
        parts = {name: {"nodes": list(graph.nodes.values()), "edges": graph.edges} for name, graph in listed.items()}
        print_json(figures | {"graphs": parts})
        return
    for name, graph in listed.items():
        print_graph(name, graph)
    for words, part, whole, rate in RATES:
        share = "" if figures[rate] is None else f" ({figures[rate]:.1%})"
        out(f"{words}: {figures[part]} of {figures[whole]} {whole.replace('_', ' ')}{share}")


def write(pieces: Iterable[str], to: Path | None) -> None:
    if to is None:
        sys.stdout.buffer.writelines(map(str.encode, pieces))  # a redirected export is UTF-8 in any locale
    else:
        write_text(to, pieces)


def print_graph(name: str, graph: Graph) -> None:
    out(name, style="bold")
    nodes = [(n.id, n.kind, n.speaker or "", flags_of(n), shorten(n.text, 110)) for n in graph.nodes.values()]
    edges = [(e.source, e.relation, e.target, e.by, "invalid" if e.invalid else "") for e in graph.edges]
    out(table(("node", "kind", "speaker", "", "statement"), nodes), "")
    out(table(("from", "", "to", "established by", ""), edges), "")


def flags_of(node: Node) -> str:
    flags = ["returned" if node.returned else "", f"repeats {node.repeats}" if node.repeats else ""]
    return ", ".join(filter(None, flags))
