"""Adaptive branching tree search, after AB-MCTS-A of Inoue et al., "Wider or Deeper?" (arXiv 2503.04412), as
github.com/SakanaAI/treequest builds it.

The posteriors are the source's Beta ones, not its default Gaussian ones. The source spends its whole budget, while this
stops when --quorum programs pass every training pair and give the same grids. The verdict ranks all the programs.
"""

import asyncio
from typing import Annotated

from pydantic import Field

from debate import InputError, Panel, Size, Turn

SIZES = ()
NEEDS_PROGRAMS = "tree scores programs, so no model can answer with grids; leave out --direct and recorded models"
Count = Annotated[int, Field(ge=1, le=1000)]


class Node:
    """A program, or the root. Each list holds the scores that one posterior has seen."""

    def __init__(self, turn: Turn | None, scores: list[float]) -> None:
        self.turn, self.scores, self.children = turn, scores, list[Node]()
        self.of_new_child, self.of_descending = list[float](), list[float]()


async def tree(panel: Panel, *, nodes: Annotated[Count, Size] = 15, wave: Count = 5) -> list[Turn]:
    """A search over programs learns whether to write a new one or to revise a promising one."""
    if panel.direct:
        raise InputError(NEEDS_PROGRAMS)
    root, turns, of_model = Node(None, []), list[Turn](), {model: list[float]() for model in panel.models}

    def draw(scores: list[float]) -> float:
        return panel.random.betavariate(0.5 + sum(scores), 0.5 + len(scores) - sum(scores))

    async def grow() -> Turn:
        path = [root]
        while path[-1].children and draw(path[-1].of_descending) > draw(path[-1].of_new_child):
            path.append(max(path[-1].children, key=lambda child: draw(child.scores)))
        parent, model = path[-1], max(of_model, key=lambda model: draw(of_model[model]))
        if parent.turn is None:
            turn = await panel.sample(model)
        else:
            reads, say = {panel.template("tree", part="parent"): parent.turn}, panel.template("tree", part="revise")
            turn = await panel.turn(panel.helper("reviser", model=model), reads, say, show="results")
        if turn.answer and not turn.answer.program:
            raise InputError(NEEDS_PROGRAMS)
        score = turn.answer.passed / len(panel.puzzle.train) if turn.answer else 0.0
        parent.children.append(Node(turn, [score]))
        above = [*(node.of_descending for node in path[:-1]), *(node.scores for node in path[1:])]
        for scores in (parent.of_new_child, of_model[model], *above):
            scores.append(score)
        return turn

    while len(turns) < nodes and not panel.agree(turns):
        turns += await asyncio.gather(*(grow() for _ in range(min(wave, nodes - len(turns)))))
    if not panel.agree(turns):
        panel.ends_because("the tree was full")
    return turns
