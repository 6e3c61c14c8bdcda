"""Debate before a judge, after Liang et al. (arXiv 2305.19118) and their code, Skytliang/Multi-Agents-Debate.

There the judge gives its answer in the reply that stops the debate, and a second judge is called if the first never
stops it. Here one judge does both, and gives its answer in a turn of its own. The affirmative side opens without being
told of the debate, so that this call is shared with voting.
"""

import re
from functools import partial
from typing import Annotated

from pydantic import Field

from debate import InputError, Panel, Size, Turn

SIZES = ()
# A label that begins a sentence. `*+` never gives back what it took, which keeps long runs of marks quick to read.
DECISION = re.compile(r"(?:^|[.!] )[^\w\n\"]{0,9}(?:(?:my|the|final) )*decision[*_ ]*(?::|is\b)\W*", re.I | re.M)
STOP = re.compile(
    r"[*_ ]*+(?:to )?stop(?: the debate)?[*_`\"' ]*+(?:[.!][*_`\"' ]*+|,? ?(?:because|since)\b.*+)?\s*+", re.I
)


async def two_sides(panel: Panel, *, exchanges: Annotated[int, Field(ge=1, le=100), Size] = 3) -> list[Turn]:
    """Two agents argue in turn until a judge has heard enough, and the judge answers."""
    if len(panel.agents) < 2:
        raise InputError("two-sides needs --agents 2 or more")
    if set(panel.models[2:]) - set(panel.models[:2]):
        raise InputError("two-sides seats two models at most; name the judge's with --judge-model")
    words = partial(panel.template, "two-sides", is_last=False)
    affirmative, negative = panel.agents[:2]
    judge = panel.helper("judge", model="judge")
    claim = await panel.turn(affirmative)
    for exchange in range(1, exchanges + 1):
        say = words(part="object" if exchange == 1 else "reply")
        objection = await panel.turn(negative, {words(part="affirmative"): claim}, say)
        sides = {words(part="affirmative"): claim, words(part="negative"): objection}
        if has_heard_enough(await panel.ask(judge, words(part="decide"), sides)):
            panel.ends_because("the judge had heard enough")
            break
        if exchange == exchanges:
            panel.ends_because("the exchanges ran out")
            break
        claim = await panel.turn(affirmative, {words(part="negative"): objection}, words(part="reply"))
    answers = {words(part="affirmative", is_last=True): claim, words(part="negative", is_last=True): objection}
    ruling = await panel.turn(judge, answers, words(part="answer"), show="answers")
    if ruling.answer and any(ruling.answer.grids):
        return [ruling]
    panel.ends_because("the judge gave no answer, so the verdict ranks those of the two sides")
    return [claim, objection]


def has_heard_enough(note: Turn) -> bool:
    """Says whether a finished reply's last decision, or else its last line, is "stop" without a reservation."""
    *before, rest = DECISION.split(note.text)
    decision = rest.partition("\n")[0] if before else rest.strip().rpartition("\n")[2]
    return note.ending == "stop" and bool(STOP.fullmatch(decision))
