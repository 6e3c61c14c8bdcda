"""Self-Refine, after Madaan et al., "Iterative Refinement with Self-Feedback" (arXiv 2303.17651).

As in the paper, one model writes, criticises and rewrites, and its last answer counts. Here the three steps are turns
of one conversation, and no example of a good criticism is given. --rounds is the most answers that it writes.
"""

import re

from debate import InputError, Panel, Turn

SIZES = ("rounds",)
# A label that begins a sentence.
VERDICT = re.compile(r"(?:^|[.!] )[^\w\n\"]{0,9}(?:(?:my|the|final) )*verdict[*_ ]*(?::|is\b)\W*", re.I | re.M)
# "Correct", followed by a reason or by the end of its line.
APPROVAL = re.compile(
    r"[*_ ]*+correct[*_`\"' ]*+(?:,? ?(?:because|since)\b|(?:[.!][*_`\"' ]*+)?[^\S\n]*+$)", re.I | re.M
)


async def refine(panel: Panel) -> Turn:
    """One agent criticises its own answer and rewrites it, until it finds no fault."""
    if len(set(panel.models)) > 1:
        raise InputError("refine has one agent, so it takes one --model")
    agent = panel.agents[0]
    latest = await panel.turn(agent)
    for _ in range(1, panel.rounds):
        criticism = await panel.ask(agent, panel.template("refine", part="criticise"))
        if latest.answer and finds_no_fault(criticism):
            panel.ends_because("the criticism found no fault")
            return latest
        latest = await panel.turn(agent, say=panel.template("refine", part="rewrite"))
    panel.ends_because("the rounds ran out")
    return latest


def finds_no_fault(criticism: Turn) -> bool:
    """Says whether a finished reply has only verdicts of "correct", without a reservation, or is that one word."""
    text = criticism.text.rstrip()
    starts = [label.end() for label in VERDICT.finditer(text)]
    if criticism.ending != "stop" or (not starts and "\n" in text):
        return False
    return all(APPROVAL.match(text, start) for start in starts or [0])
