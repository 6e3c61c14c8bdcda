"""What a debate's page shows of its argument graph. page/graph.js places the boxes and draws the lines."""

from collections import defaultdict
from typing import Any

from debate import Graph, Turn
from debate.display.phrases import capitalised
from debate.graph.graph import Edge, Node, claim_id
from plots.shelf import Tag, excerpt, present, without_middle
from plots.turn_cards import TurnCards

MAX_RULE, MAX_SPEAKER = 1200, 19
STATED = {
    "ent": "entails",
    "con": "contradicts",
    "neu": "is neutral to",
    "nent": "does not entail",
    "ncon": "does not contradict",
    "nneu": "is not neutral to",
}
EXECUTED = {"ent": "passes", "con": "fails", "nent": "gives no grid for"}
COMPARED = {"ent": "same answer as", "con": "differs from"}
TONES = {"ent": "good", "con": "bad"}


class UnsentGraph(Graph):
    """A graph without the texts that operations send to a model. They are slow to write, and no page shows them."""

    def statement(self, kind: str, *parts: object) -> str:
        return ""


class GraphDrawing:
    """Describes the boxes and lines of a graph.

    The graph also compares turns that never saw each other, and runs programs on the examples. Those edges are not
    drawn, since a line would suggest that one turn led to the other. They are listed when a box is chosen.
    """

    def __init__(self, graph: Graph, cards: TurnCards) -> None:
        self.graph, self.cards = graph, cards
        self.turns = {claim_id(turn.id): turn for turn in cards.record.turns if claim_id(turn.id) in graph.nodes}
        self.names = {id: self.name(node) for id, node in graph.nodes.items()}
        self.stated = [edge for edge in graph.edges if edge.by not in ("execution", "comparison")]
        self.facts: defaultdict[str, list[Tag]] = defaultdict(list)
        for edge in graph.edges:
            self.facts[edge.source].append(self.fact(edge, edge.source))
            self.facts[edge.target].append(self.fact(edge, edge.target))

    def as_dict(self) -> dict[str, Any]:
        """Returns a column of boxes for each wave, a further one for nodes of no turn, and the lines between them."""
        related = {id for edge in self.stated for id in (edge.source, edge.target)}
        by_wave = defaultdict(list)
        for node in self.graph.nodes.values():
            if node.kind != "pair" or node.id in related:
                by_wave[node.wave].append(self.box(node))
        waves = sorted(by_wave, key=lambda wave: (wave is None, wave))
        columns = [("Added" if wave is None else f"Wave {wave}", by_wave[wave]) for wave in waves]
        return {"columns": columns, "lines": self.lines()}

    def lines(self) -> list[tuple[str, str, str]]:
        """Returns each line's two ends and its kinds: "read", "own" or "stated", and then how the ends are related."""
        compared = {(edge.source, edge.target): edge.relation for edge in self.graph.edges if edge.by == "comparison"}
        lines = []
        for target, turn in self.turns.items():
            sources = dict.fromkeys(map(claim_id, turn.reads), "read")
            if not turn.is_prose and (before := self.cards.record.before(turn)):
                sources[claim_id(self.cards.timeline.author(before).id)] = "own"
            for source, kind in sources.items():
                if source in self.turns:
                    lines.append((source, target, f"{kind} {compared.get((source, target), '')}".rstrip()))
        return lines + [(e.source, e.target, "stated invalid" if e.invalid else "stated") for e in self.stated]

    def name(self, node: Node) -> str:
        if node.members:
            return " and ".join(self.name(self.graph.nodes[member]) for member in node.members)
        if node.id in self.turns:
            return self.cards.names[self.turns[node.id].id]
        return f"{'training pair' if node.kind == 'pair' else 'statement'} {node.id[1:]}"

    def fact(self, edge: Edge, subject: str) -> Tag:
        """Puts an edge into words, for the box of one of its ends."""
        source, target, tone = self.names[edge.source], self.names[edge.target], TONES.get(edge.relation, "")
        if edge.by == "comparison":
            return f"{COMPARED[edge.relation]} {target if subject == edge.source else source}", tone
        if edge.by == "execution":
            verb = EXECUTED[edge.relation]
            return f"{verb} {target}" if subject == edge.source else f"{source} {verb} it", tone
        words = f"{edge.by} says that {source} {STATED[edge.relation]} {target}"
        return (f"{words}, which execution refutes", "warn") if edge.invalid else (words, tone)

    def box(self, node: Node) -> dict[str, Any]:
        name, turn = capitalised(self.names[node.id]), self.turns.get(node.id)
        is_only_code = turn and turn.answer and node.rule == turn.answer.program
        return {
            "id": node.id,
            "name": name,
            "kind": node.kind,
            "repeats": bool(node.repeats),
            "label": self.label(turn) if turn else [f"A set of {len(node.members)}" if node.members else name],
            "tags": present(node.repeats and (f"repeats {self.names[node.repeats]}", "warn")) + self.facts[node.id],
            "words": "" if is_only_code else without_middle(node.rule, MAX_RULE),
            "turn": turn and self.cards.positions[turn.id],
            "example": int(node.id[1:]) - 1 if node.kind == "pair" else None,
        }

    def label(self, turn: Turn) -> list[str]:
        """Returns the two lines in a turn's box."""
        timeline = self.cards.timeline
        speaker = excerpt(capitalised(timeline.speaker(turn)), MAX_SPEAKER)
        result = "in prose" if turn.is_prose else timeline.passes(turn) or "gives a grid"
        return [f"★ {speaker}" if timeline.is_returned(turn.id) else speaker, result]
