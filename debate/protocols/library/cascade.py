"""A cascade of models, after the early stop in Johan Land's solver (github.com/beetree/ARC-AGI).

That solver mixes models in each step, stops when one grid dominates all answers so far, and ends with judges. Here a
step is one model, in the order of --model, only its own samples can stop the cascade, and a vote ends it.
"""

import asyncio
from collections import defaultdict
from typing import Annotated, Literal

from pydantic import Field

from debate import InputError, Panel, Size, Turn

SIZES = ()
Count = Annotated[int, Field(ge=1, le=100)]


async def cascade(
    panel: Panel, *, each: Annotated[Count | list[Count], Size] = 2, agree: Count | Literal["all"] = "all"
) -> list[Turn]:
    """The models give samples in turn, cheapest first, until those of one model agree."""
    counts = each if isinstance(each, list) else [each] * len(panel.models)
    if len(counts) != len(panel.models):
        raise InputError(f"cascade takes one number as each, or one for each of its {len(panel.models)} --model")
    if agree != "all" and agree > min(counts[:-1] or counts):
        raise InputError(f"cascade cannot find agree={agree} answers among each={each}; change one with --set")

    turns: list[Turn] = []
    panel.ends_because("the models ran out")
    for step, (model, count) in enumerate(zip(panel.models, counts, strict=True), 1):
        samples = await asyncio.gather(*(panel.sample(model) for _ in range(count)))
        turns += samples
        if step < len(counts) and max(map(backers, grouped(samples)), default=0) >= (
            count if agree == "all" else agree
        ):
            panel.ends_because(f"the samples of model {step} agreed")
            break

    def merit(group: list[Turn]) -> tuple[int, ...]:
        passed = max(turn.answer.passed for turn in group if turn.answer)
        return backers(group), passed, len(group), panel.models.index(group[-1].model)

    groups = grouped(turns)
    return [turn for group in groups if merit(group) == max(map(merit, groups)) for turn in group] or turns


def grouped(turns: list[Turn]) -> list[list[Turn]]:
    """Groups the turns that give the same grids, and leaves out those that give none."""
    groups = defaultdict(list)
    for turn in turns:
        if turn.answer and any(turn.answer.grids):
            groups[str(turn.answer.grids)].append(turn)
    return list(groups.values())


def backers(group: list[Turn]) -> int:
    """Counts a group's grids, and those of its programs that pass every training pair."""
    return sum(turn.answer.passes_all or not turn.answer.program for turn in group if turn.answer)
