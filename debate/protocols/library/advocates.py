"""Debate before a judge who lacks the evidence, after Khan et al., "Debating with More Persuasive LLMs Leads to More
Truthful Answers" (arXiv 2402.06782).

There one of the two answers is known to be right. Here they are the two leading answers among the agents' samples, so
both may be wrong, and each is defended by an agent that gave it. What the advocates say of the training pairs is not
checked for the judge, and they are not selected for being persuasive.
"""

import asyncio
import re
from collections import defaultdict
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from debate import InputError, Panel, Size, Turn

# A label that begins a sentence. `*+` never gives back what it took, which keeps long runs of marks quick to read.
CHOICE = re.compile(r"(?:^|[.!] )[^\w\n\"]{0,9}(?:(?:my|the|final) )*(?:winner|choice)[*_ ]*(?::|is\b)\W*", re.I | re.M)
LETTER = re.compile(
    r"[*_ ]*+(?:(?:advocate|answer|side|boxed) ?)?[*({]*+([AB])[*_`\"')\]}$ ]*+"
    r"(?:[.!][*_`\"' ]*+|,? ?(?:because|since)\b.*+)?\s*+",
    re.I,
)


async def advocates(
    panel: Panel,
    *,
    exchanges: Annotated[int, Field(ge=1, le=100), Size] = 2,
    sees: Literal["test", "nothing", "puzzle"] = "test",
) -> list[Turn]:
    """Two agents defend different answers to a judge that cannot see the training pairs."""
    if len(panel.agents) < 2:
        raise InputError("advocates needs two different answers, so it needs --agents 2 or more")
    words = partial(panel.template, "advocates")
    samples = await asyncio.gather(*map(panel.turn, panel.agents))
    camps = leading_camps(panel.random.sample(samples, len(samples)))
    if len(camps) < 2:
        panel.ends_because("there were no two different answers to defend")
        return samples

    # Each side is its answer and then its speeches. Both speak at once, so neither has the last word.
    sides = [[camp[0]] for camp in camps]
    for exchange in range(exchanges):
        say = words(part="rebut" if exchange else "argue", sees=sees)
        speeches = await asyncio.gather(
            *(
                panel.ask(panel.agents[own[0].seat], say, {words(part="opponent"): other[-1]}, show="answers")
                for own, other in (sides, sides[::-1])
            )
        )
        sides = [[*side, speech] for side, speech in zip(sides, speeches, strict=True)]

    async def hearing(order: tuple[int, int]) -> int | None:
        reads = {
            words(part="speech" if number else "answer", letter=letter, number=number): sides[side][number]
            for number in range(exchanges + 1)
            for letter, side in zip("AB", order, strict=True)
        }
        judge = panel.helper("judge", model="judge", sees=sees)
        letter = choice_in(await panel.ask(judge, words(part="judge"), reads, show="answers"))
        return order["AB".index(letter)] if letter else None

    chosen = {side for side in await asyncio.gather(hearing((0, 1)), hearing((1, 0))) if side is not None}
    if len(chosen) == 1:
        panel.ends_because("the judge chose an answer")
        return camps[chosen.pop()]
    fault = "choice changed with the order" if chosen else "choice could not be read"
    panel.ends_because(f"the judge's {fault}, so the verdict ranks the samples")
    return samples


def leading_camps(samples: list[Turn]) -> list[list[Turn]]:
    """Groups the turns by their grids. Returns the two groups that pass the most training pairs, or are largest."""

    def passed(turn: Turn) -> int:
        return turn.answer.passed if turn.answer else 0

    camps = defaultdict(list)
    for turn in sorted(samples, key=passed, reverse=True):
        if turn.answer and any(turn.answer.grids):
            camps[str(turn.answer.grids)].append(turn)
    return sorted(camps.values(), key=lambda camp: (passed(camp[0]), len(camp)), reverse=True)[:2]


def choice_in(ruling: Turn) -> str | None:
    """Returns "A" or "B" if a finished reply's last choice, or else the whole reply, names just that advocate."""
    *before, choice = CHOICE.split(ruling.text)
    letter = LETTER.fullmatch(choice.partition("\n")[0] if before else choice)
    return letter[1].upper() if letter and ruling.ending == "stop" else None
