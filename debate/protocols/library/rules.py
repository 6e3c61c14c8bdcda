"""Rules in prose that are tested on the training pairs, after Jeremy Berman (2025, github.com/jerber/arc-lang-public).

The source also revises single rules from the cells that they got wrong, which is left out here. Writers take the
--model values in turn, and followers use --judge-model. The last followers write programs unless --direct is given.
"""

import asyncio
from functools import partial
from statistics import fmean
from typing import Annotated

from pydantic import Field

from arc import Puzzle, cells_right
from debate import Attempts, Panel, Size, Turn

SIZES = ()
Count = Annotated[int, Field(ge=1, le=100)]
Sized = Annotated[Count, Size]


async def rules(
    panel: Panel,
    *,
    batch: Sized = 3,
    batches: Sized = 1,
    revisions: Annotated[int, Field(ge=0, le=20), Size] = 1,
    best: Count = 3,
    followers: Sized = 3,
) -> Attempts:
    """Writers state rules in prose, and followers test each rule on the training pairs."""
    words, pairs = partial(panel.template, "rules"), list(enumerate(panel.puzzle.train))

    async def follow(rule: Turn, puzzle: Puzzle | None = None) -> Turn:
        follower = panel.helper("follower", model="judge", puzzle=puzzle, direct=True if puzzle else None)
        return await panel.turn(follower, {words(part="writer"): rule}, words(part="follow"))

    async def write(number: int, earlier: list[Turn]) -> tuple[Turn, list[float]]:
        reads = {words(part="scored", number=at, shares=scores[rule]): rule for at, rule in enumerate(earlier, 1)}
        writer = panel.helper("writer", model=panel.models[number % len(panel.models)])
        rule = await panel.ask(writer, words(part="revise" if earlier else "write"), reads)
        tests = await asyncio.gather(*(follow(rule, panel.puzzle.holding_out(index)) for index, _ in pairs))
        return rule, [cells_right(tests[index].grid(), pair.output) for index, pair in pairs]

    scores: dict[Turn, list[float]] = {}
    ranked: list[Turn] = []
    for step in range(batches + revisions):
        earlier = ranked[:best] if step >= batches else []
        scores |= await asyncio.gather(*(write(step * batch + number, earlier) for number in range(batch)))
        ranked = sorted(scores, key=lambda rule: fmean(scores[rule]), reverse=True)
        if perfect := [rule for rule in ranked if min(scores[rule]) == 1]:
            break
    panel.ends_because("a rule gave every training output" if perfect else "the revisions ran out")

    chosen = perfect or ranked[:2]
    answers = await asyncio.gather(*(follow(chosen[number % len(chosen)]) for number in range(followers)))
    given = [(turn, turn.answer.grids) for turn in answers if turn.answer and any(turn.answer.grids)]
    first, its_grids = given[0] if given else (answers[0], None)
    return Attempts(first, next((turn for turn, grids in given if grids != its_grids), first))
