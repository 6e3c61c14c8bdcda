"""A protocol with every kind of turn, and scripted agents that can take part in any protocol."""

import asyncio
import random

from helpers import COPY, MIRROR, mirrored
from scripted_server import Raw

import arc
from arc.grid import to_text

CRASH = COPY.replace("return grid", "return grid[99]")
FLIP = COPY.replace("return grid", "return grid[::-1]")


async def hearing(panel):
    """Two agents answer, two blind critics comment in prose, and an arbiter's answer is returned."""
    claims = await asyncio.gather(*map(panel.turn, panel.agents))
    critics = [panel.helper("critic", sees="nothing") for _ in claims]
    notes = await asyncio.gather(
        *(
            panel.ask(critic, "Find the flaw.", {"The <b>claim</b>": claim})
            for critic, claim in zip(critics, claims, strict=True)
        )
    )
    answer = await panel.turn(panel.helper("arbiter"), notes, "Settle it.")
    panel.ends_because("the arbiter had spoken")
    return answer


def varied(lab, seed=0):
    """Each reply is right, wrong or unreadable by chance. Even a reply in prose may hold an answer."""
    rng = random.Random(seed)
    tests = [pair["input"] for task in lab.tasks.values() for pair in task["test"]]

    def script(asked):
        given = next((grid for grid in tests if to_text(grid) in asked.texts[0]), [[1, 2]])
        answers = [f"<answer>{grid}</answer>" for grid in (mirrored(given), given, given[::-1])]
        if "def solve" in "".join(asked.texts):
            answers = [MIRROR, COPY, CRASH, FLIP]
        return f"I looked at row {rng.randrange(100)} of the grid.\n{rng.choice([*answers, 'No idea.'])}\nChoice: A"

    return script


def needs_of(lab, protocol):
    """The settings without which a protocol cannot run. For `recall`, that is a memory whose program does not fit."""
    if protocol != "recall":
        return {}
    task = arc.Task("copied", arc.Puzzle([arc.Pair([[1, 2]], [[1, 2]])], [[[3]]]), None)
    return {"memory": lab.run(lambda _: COPY, protocol="vote", agents=1, direct=False, data=[task]).run}


def failing_on(lab, task, script):
    """Every call about this task fails."""
    grid = to_text(lab.tasks[task]["train"][0]["input"])
    return lambda asked: Raw(500, {"error": {"message": "it broke"}}) if grid in asked.texts[0] else script(asked)
