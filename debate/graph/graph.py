"""Represents a debate as a directed graph of statements.

Edges that follow from programs' results or from comparing answers are added without any model call.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import Literal

from debate.analysis.transcript import Transcript
from debate.answers.parsed import without_thinking
from debate.graph.timeline import Timeline
from debate.models.markers import with_usual_markers
from debate.prompts.templating import Templates, shipped_templates
from debate.settings.fields import Frozen
from debate.store.records import DEBATE, Turn, TurnId
from debate.store.statements import additions_of

Relation = Literal["ent", "con", "neu", "nent", "ncon", "nneu"]
# The relations are "entails", "contradicts", "is neutral to" and their negations. Each allows these basic ones.
ALLOWS = {"ent": {"ent"}, "con": {"con"}, "neu": {"neu"}} | {
    "nent": {"con", "neu"},
    "ncon": {"ent", "neu"},
    "nneu": {"ent", "con"},
}
MAX_RULE = 600
SAME_WORDS = 0.8
# A text with fewer word pairs than this is a stock phrase, which two agents may share without copying.
FEWEST_COPIED = 8
REPLIES_KEPT = 2048
WORD = re.compile(r"\w+")
# Each choice begins with a fixed character, which makes the search many times as fast as one that begins with "^".
NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|<answer>.*?(?:</answer>|\Z)|\n(?!```)[^A-Za-z\n]*$", re.S | re.M)
CONFIDENCE = re.compile(
    r"(?:(?<![*_])[*_]++)?confidence[*_ ]*[:=][*_ ]*[0-9]*[.,]?[0-9]+(?: ?%| ?/ ?[0-9]+)?[*_.]*", re.I
)


class Node(Frozen):
    """A training pair, a turn's claim or remark, a statement that a model added, or a set of other nodes."""

    id: str
    kind: Literal["pair", "claim", "remark", "statement", "set"]
    text: str
    rule: str = ""
    """The words of a claim, remark or statement, without any answer."""
    members: list[str] = []
    repeats: str | None = None
    speaker: str | None = None
    """Who made a claim or a remark, as in "agent 2" or "critic #1"."""
    wave: int | None = None
    returned: bool | None = None
    """True for a claim that the protocol returned."""


class Edge(Frozen):
    """A logical relation from one node to another."""

    source: str
    target: str
    relation: Relation
    by: str
    """Where the edge comes from: `execution`, `comparison`, or the name of the model that stated it."""
    invalid: bool | None = None
    """Whether execution refutes an edge that a model stated. It is None if execution cannot tell."""


class Addition(Frozen):
    """The nodes and edges that one operation adds to a graph."""

    nodes: list[Node] = []
    edges: list[Edge] = []


class Wording:
    """The words of a node. Its phrases are found only if they are compared, which most first rounds never are."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def phrases(self) -> set[int]:
        """The hash of each pair of neighbouring words. Hashes are cheaper to keep and to compare than the pairs."""
        words = WORD.findall(self.text.lower())
        return set(map(hash, pairwise(words))) or {hash(tuple(words))}

    def is_like(self, other: "Wording") -> bool:
        shared = len(self.phrases & other.phrases)
        return shared >= SAME_WORDS * (len(self.phrases) + len(other.phrases) - shared)

    def copies(self, other: "Wording") -> bool:
        theirs = len(other.phrases)
        return theirs >= FEWEST_COPIED and len(self.phrases & other.phrases) >= SAME_WORDS * theirs


# Runs share their opening turns, so a report meets the same replies again and again.
@lru_cache(REPLIES_KEPT)
def wording_of(text: str) -> Wording:
    return Wording(text)


@lru_cache(REPLIES_KEPT)
def prose_in(reply: str) -> str:
    return " ".join(NOT_PROSE.sub(" ", "\n" + reply).split())


class Graph:
    """A transcript's argument graph: its `nodes` by id, and its `edges`."""

    def __init__(self, case: Transcript, templates: Templates | None = None) -> None:
        self.name = f"{case.task.id}/{case.tests[0] + 1}/{case.seed}"
        self.task, self._case, self._timeline = case.task, case, Timeline(case)
        self.templates = templates or shipped_templates()
        self.nodes: dict[str, Node] = {}
        self.edges: list[Edge] = []
        self.claims: dict[str, Turn] = {}
        self.texts_to_send: dict[str, str] = {}
        """Each claim's text as operations send it. It keeps any stated confidence, because stored calls have that."""
        self.wordings: dict[str, Wording] = {}
        for number, pair in enumerate(case.puzzle.train, 1):
            self.nodes[f"p{number}"] = Node(id=f"p{number}", kind="pair", text=self.statement("pair", *pair))
        pairs = list(self.nodes)
        for turn in case.debate.turns:
            if turn.read_by and turn.is_scored:
                self.add_claim(case, turn, pairs)
            elif turn.is_prose:
                self.add_remark(case, turn)
        for stored in additions_of(case.store, case.run.id, case.task.id, case.tests[0], case.seed):
            self.add(Addition.model_validate_json(stored.body))

    def timeline(self, arm: str = DEBATE) -> Timeline:
        """Returns the turns of the debate, or of one of its controls, in the order in which they were taken."""
        return self._timeline if arm == DEBATE else Timeline(self._case, arm)

    def statement(self, kind: str, *parts: object) -> str:
        """Renders a node's text. It comes from a template, because operations send it to a model."""
        return self.templates.render("statement", kind=kind, parts=parts)

    def claim_text(self, turn: Turn, rule: str) -> str:
        shown, program = shortened(rule), program_of(turn)
        return self.statement("program", shown, program) if program else self.statement("grid", shown, turn.grid())

    def text_to_send(self, id: str) -> str:
        return self.texts_to_send.get(id, self.nodes[id].text)

    def add_claim(self, case: Transcript, turn: Turn, pairs: Sequence[str]) -> None:
        """Adds a turn's claim, with edges to the training pairs and from related claims.

        Those are the claims that it read, its agent's previous one, and those of earlier seats in the same round.
        """
        id = claim_id(turn.id)
        self.claims[id] = turn
        prose = prose_in(words_of(case, turn))
        rule = " ".join(CONFIDENCE.sub(" ", prose).split()) if "confidence" in prose.lower() else prose
        text = self.claim_text(turn, rule)
        self.texts_to_send[id] = text if rule == prose else self.claim_text(turn, prose)
        self.add_node(self.node_of(turn, "claim", text, rule or program_of(turn) or ""))

        own = case.debate.before(turn)
        seen = sorted([*turn.reads, own.id] if own else turn.reads)
        beside = [TurnId(turn.round, seat) for seat in range(turn.seat)]
        ends = [*((id, pair) for pair in pairs), *((claim_id(other), id) for other in seen + beside)]
        self.edges += filter(None, (self.settle(source, target) for source, target in ends))

    def add_remark(self, case: Transcript, turn: Turn) -> None:
        """Adds a turn in prose as a remark.

        It has no answer, so only a model can give it edges, and no rate counts it.
        """
        if words := " ".join(words_of(case, turn).split()):
            self.nodes[claim_id(turn.id)] = self.node_of(turn, "remark", shortened(words), words)

    def node_of(self, turn: Turn, kind: Literal["claim", "remark"], text: str, rule: str) -> Node:
        speaker, returned = self._timeline.speaker(turn), self._timeline.is_returned(turn.id) or None
        id = claim_id(turn.id)
        return Node(id=id, kind=kind, text=text, rule=rule, speaker=speaker, wave=turn.wave, returned=returned)

    def add(self, addition: Addition) -> None:
        for node in addition.nodes:
            self.add_node(node)
        self.edges += [edge.model_copy(update={"invalid": self.refutes(edge)}) for edge in addition.edges]

    def add_node(self, node: Node) -> None:
        if node.kind == "set":
            self.nodes[node.id] = node
            return
        wording = wording_of(node.rule)
        repeated = self.repeated_by(node.id, wording)
        self.nodes[node.id] = node if repeated == node.repeats else node.model_copy(update={"repeats": repeated})
        self.wordings[node.id] = wording

    def repeated_by(self, id: str, wording: Wording) -> str | None:
        """Returns the id of the first node that this one repeats, if any.

        A claim is checked by `repeats`. A statement repeats any node that has nearly the same words.
        """
        for other, theirs in self.wordings.items():
            if id in self.claims:
                is_repeated = repeats(self.claims[id], wording, self.claims[other], theirs)
            else:
                is_repeated = wording.is_like(theirs)
            if is_repeated:
                return other
        return None

    def settle(self, source: str, target: str) -> Edge | None:
        """Returns the edge that follows from comparing two answers or from a program's result on a pair, if any."""
        one, other = (self.claims[id].answer if id in self.claims else None for id in (source, target))
        if one and other:
            if any(a and b and a != b for a, b in zip(one.grids, other.grids, strict=True)):
                return Edge(source=source, target=target, relation="con", by="comparison")
            if None not in one.grids + other.grids:
                return Edge(source=source, target=target, relation="ent", by="comparison")
        elif one and one.trials and target in self.nodes and self.nodes[target].kind == "pair":
            trial = one.trials[int(target[1:]) - 1]
            relation: Relation = "ent" if trial.passed else "con" if trial.grid else "nent"
            return Edge(source=source, target=target, relation=relation, by="execution")
        return None

    def members(self, id: str) -> list[str]:
        return self.nodes[id].members or [id]

    def refutes(self, edge: Edge) -> bool | None:
        """Says whether execution refutes an edge, or returns None if it cannot tell.

        A contradiction holds in both directions, and extends from a member to its set. A set is entailed when each of
        its members is.
        """
        sources, targets = self.members(edge.source), self.members(edge.target)
        known = {(a, b): found.relation for a, b in product(sources, targets) if (found := self.settle(a, b))}
        reverse = [found.relation for a, b in product(sources, targets) if (found := self.settle(b, a))]
        if "con" in [*known.values(), *reverse]:
            possible = ALLOWS["con"]
        elif all(any(known.get((a, b)) == "ent" for a in sources) for b in targets):
            possible = ALLOWS["ent"]
        elif len(sources) == 1 and "nent" in known.values():
            possible = ALLOWS["nent"]
        elif len(sources) == len(targets) == 1 and reverse == ["ent"]:
            possible = ALLOWS["ncon"]
        else:
            return None
        return not possible & ALLOWS[edge.relation]

    def counts(self) -> Counter[str]:
        """Returns this graph's counts of statements, repetitions and edges, which `rates` adds up over graphs."""
        said = [node for node in self.nodes.values() if node.kind in ("claim", "statement")]
        return Counter(
            statements=len(said),
            repetitions=sum(node.repeats is not None for node in said),
            checked_edges=sum(edge.invalid is not None for edge in self.edges),
            invalid_edges=sum(bool(edge.invalid) for edge in self.edges),
        )

    @staticmethod
    def rates(counts: Sequence[Counter[str]]) -> dict[str, float | None]:
        """Returns the totals of several graphs' counts, with the rates of repetition and of invalid entailment."""
        total = sum(counts, Counter[str]())

        def rate(part: str, whole: str) -> float | None:
            return total[part] / total[whole] if total[whole] else None

        return {
            **{name: total[name] for name in ("statements", "repetitions", "checked_edges", "invalid_edges")},
            "repetition_rate": rate("repetitions", "statements"),
            "invalid_entailment_rate": rate("invalid_edges", "checked_edges"),
        }


def claim_id(turn: TurnId) -> str:
    return f"a{turn.seat + 1}r{turn.round}"


def words_of(case: Transcript, turn: Turn) -> str:
    """Returns a turn's reply without its thinking."""
    if not turn.calls:
        return ""
    reply = with_usual_markers(case.reply(turn.calls[0]), case.run.settings.markers_of(turn.model))
    return without_thinking(reply.text)


def shortened(words: str) -> str:
    return words if len(words) <= MAX_RULE else f"{words[: MAX_RULE // 2]} … {words[-MAX_RULE // 2 :]}"


def program_of(turn: Turn) -> str | None:
    return turn.answer.program if turn.answer else None


def repeats(later: Turn, ours: Wording, earlier: Turn, theirs: Wording) -> bool:
    """Says whether a later turn repeats one from an earlier round.

    It does if it copies the words of a peer that it read, or gives the same answer in nearly the same words.
    """
    if earlier.round >= later.round or not (later.answer and earlier.answer):
        return False
    if earlier.id in later.reads and ours.copies(theirs):
        return True
    if None in later.answer.grids:  # two failures are the same answer only if they are the same program's
        return later.answer.program == earlier.answer.program and ours.is_like(theirs)
    return later.answer.grids == earlier.answer.grids and ours.is_like(theirs)
