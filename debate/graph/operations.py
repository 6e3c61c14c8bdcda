"""Asks a model to add a relation, a statement or an explanation of an edge to a graph. Each takes one stored call."""

import re
from contextlib import AsyncExitStack
from dataclasses import dataclass
from textwrap import shorten
from typing import cast

from arc import InputError
from debate.analysis.transcript import Transcript
from debate.answers.parsed import without_thinking
from debate.calls.call import Answered, Call, Payer, send
from debate.calls.caller import Caller
from debate.graph.graph import ALLOWS, Addition, Edge, Graph, Node, Relation
from debate.models.chat import Message, Misconfigured, Stop
from debate.models.roster import Roster
from debate.prompts.conversations import Conversations
from debate.prompts.prompts import Prompts
from debate.prompts.templating import Templates
from debate.settings.experiment import Experiment, Settings
from debate.settings.options import Options
from debate.store.statements import free_name

# The relation's name must follow "Relation:", or be the whole reply.
RELATION = re.compile(
    r"(?:relation\W{0,2}:|\A(?=.{3,20}\Z))\W{0,9}(?:boxed\W)?(n|not[ _-])?(ent|con|neu)(?:\b|ail|tradict|tral)", re.I
)
STATEMENT = re.compile(r"statement[*\s]{0,3}:\**", re.I)
GRAPH_SEAT = -2


async def extend(case: Transcript, asked: tuple[str, str, str], experiment: Experiment, options: Options) -> None:
    """Asks the model to carry out one operation, and stores what it adds to the graph.

    `asked` holds the operation's name and its two arguments. Raises Stop if the model added nothing.
    """
    templates = Templates(experiment.prompts)
    graph = Graph(case, templates)
    operation = Operation.of(graph, *asked)
    conversations = Conversations(Prompts(Settings.of(experiment), templates), case.puzzle, case.store)
    message = conversations.opening(templates.render("graph", **operation.variables(graph)))
    call, reply, _ = await ask(case, message, experiment, options)

    addition = operation.read(graph, reply.text, call.model.name) if reply.ending == "stop" else None
    if addition is None:
        fault = "could not be read" if reply.ending == "stop" else f"was {reply.ending.replace('_', ' ')}"
        raise Stop(f"The reply {fault}; another --seed asks anew. It was: {shorten(reply.text, 200)}")
    name = " ".join([call.key, *operation.sources, *operation.targets])
    case.store.put_addition(case.run, case.case, name, addition.model_dump_json())


async def ask(case: Transcript, message: Message, experiment: Experiment, options: Options) -> Answered:
    """Sends one message to the experiment's first model. Raises an error if the call fails or does not fit."""
    async with AsyncExitStack() as stack:
        roster, run = Roster(options), f"graph {case.run.id}"
        stack.push_async_callback(roster.close)
        model = roster.configure(experiment.model[0], experiment, seated=False)
        caller = Caller(case.store, options, {run: {model.name: model}})
        stack.push_async_callback(caller.close)
        call = Call(model, model.request([message]), experiment.seed, round=1, seat=GRAPH_SEAT)
        answered = await send(call, caller, Payer(run))
    stop = caller.brake.stop or caller.failures.verdict_on([model.identity])
    if isinstance(stop, Misconfigured):
        raise InputError(str(stop))
    if answered.reply.ending == "overlong":
        raise InputError("the puzzle and these statements do not fit the model's window")
    if answered.reply.ending == "failed":
        raise stop or Stop(f"The call failed ({answered.reply.text}).")
    return answered


@dataclass(frozen=True)
class Operation:
    """One request to a model: to relate nodes, to generate a statement, or to explain an edge."""

    name: str
    sources: list[str]
    targets: list[str]
    relation: Relation | None

    @classmethod
    def of(cls, graph: Graph, name: str, first: str, second: str) -> "Operation":
        """Makes an operation from the command line's arguments, after checking them against the graph."""
        sources = node_ids(graph, first)
        if name == "generate":
            if second not in ALLOWS:
                raise InputError(f"the relation must be one of {', '.join(ALLOWS)}")
            return cls(name, sources, [], cast(Relation, second))
        targets = node_ids(graph, second)
        if name == "relate":
            return cls(name, sources, targets, None)
        for edge in graph.edges:
            if (edge.source, edge.target) == (",".join(sources), ",".join(targets)):
                return cls(name, sources, targets, edge.relation)
        raise InputError(f"there is no edge from {first} to {second} to explain; --relate adds one")

    def variables(self, graph: Graph) -> dict[str, object]:
        sources, targets = (list(map(graph.text_to_send, ids)) for ids in (self.sources, self.targets))
        return {"operation": self.name, "sources": sources, "targets": targets, "relation": self.relation}

    def read(self, graph: Graph, reply: str, model: str) -> Addition | None:
        """Returns what the model's reply adds to the graph, or None if the reply is unreadable."""
        text = without_thinking(reply).strip()
        source, target = ",".join(self.sources), ",".join(self.targets)
        nodes = [
            Node(
                id=id,
                kind="set",
                text=graph.statement("set", *(graph.nodes[each].text for each in members)),
                members=members,
            )
            for id, members in ((source, self.sources), (target, self.targets))
            if len(members) > 1 and id not in graph.nodes
        ]
        if self.relation is None:
            if not (found := RELATION.findall(text)):
                return None
            relation = cast(Relation, "n" * bool(found[-1][0]) + found[-1][1].lower())
            return Addition(nodes=nodes, edges=[Edge(source=source, target=target, relation=relation, by=model)])
        *before, statement = STATEMENT.split(text)
        # A model's reply without the label "Statement:" may be a refusal.
        if not (statement := statement.strip()) or not (before or model == "human"):
            return None
        id = free_name(graph.nodes)
        nodes.append(Node(id=id, kind="statement", text=statement, rule=statement))
        if self.name == "generate":
            return Addition(nodes=nodes, edges=[Edge(source=source, target=id, relation=self.relation, by=model)])
        steps = (
            Edge(source=source, target=id, relation="ent", by=model),
            Edge(source=id, target=target, relation=self.relation, by=model),
        )
        return Addition(nodes=nodes, edges=list(steps))


def node_ids(graph: Graph, listed: str) -> list[str]:
    ids = sorted({id.strip() for id in listed.split(",")})
    if unknown := [id for id in ids if id not in graph.nodes]:
        raise InputError(f"there is no node {unknown[0]!r}; the nodes are {' '.join(graph.nodes)}")
    return ids
