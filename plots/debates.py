"""What the report shows of one debate. A task's scores are not computed here, but come from the run's result."""

import base64
import re
from typing import Any

from debate import Graph, Transcript, Turn

MAX_RULE = 1200


def debate_entry(case: Transcript) -> dict[str, Any]:
    """Returns what the list of tasks needs to know of a debate without unpacking it."""
    entry: dict[str, Any] = {
        "test": case.tests[0] + 1,
        "seed": case.seed,
        "several": len(case.tests) < len(case.task.puzzle.tests),
        "complete": case.complete,
        "unreadable": sum(turn.is_unreadable for turn in case.debate.turns),
    }
    if not case.solutions or not case.debate.complete:
        return entry
    solutions = list(enumerate(case.solutions))
    chosen = [case.ranked(test)[:1] == [solution] for test, solution in solutions]
    held = [any(turn.grid(test) == solution for turn in case.final_turns()) for test, solution in solutions]
    outvoted = any(is_held and not is_chosen for is_held, is_chosen in zip(held, chosen, strict=True))
    return entry | {"solved": all(chosen), "outvoted": outvoted}


def debate_view(case: Transcript, graph: Graph) -> dict[str, Any]:
    """Returns all that a debate's page shows: the puzzle, each arm, the argument graph and every text."""
    texts = Texts(case)
    arms = [ArmView(case, graph, name, texts).as_dict() for name in case.shown_arms]
    return {
        "train": case.puzzle.train,
        "tests": case.puzzle.tests,
        "numbers": [index + 1 for index in case.tests],
        "solutions": case.solutions,
        "fault": "" if case.complete else case.case.fault,
        "arms": sorted(arms, key=lambda arm: not arm["is_method"]),
        "nodes": [node.model_dump(exclude={"text"}) | {"rule": shortened(node.rule)} for node in graph.nodes.values()],
        "edges": [edge.model_dump() for edge in graph.edges],
        "texts": list(texts.numbers),
    }


def shortened(rule: str) -> str:
    """Cuts the middle out of a long rule. The turn's own dialog still shows all of it."""
    return rule if len(rule) <= MAX_RULE else f"{rule[: MAX_RULE // 2]} … {rule[-MAX_RULE // 2 :]}"


class Texts:
    """Numbers the texts of a case. Prompts repeat each other and the replies, so each text is stored once."""

    def __init__(self, case: Transcript) -> None:
        self.case = case
        self.numbers: dict[str, int] = {}

    def once(self, text: str) -> int:
        """Returns the number of a text, and adds the text if it is new."""
        return self.numbers.setdefault(text, len(self.numbers))

    def call(self, call: Any) -> dict[str, Any]:
        """Returns what was sent in a call and what came back, with numbers in place of the texts."""
        reply = self.case.reply(call)
        sent = [
            {
                "role": message.role,
                "text": self.once("\n".join(filter(None, [message.text, *(each.arguments for each in message.calls)]))),
                "images": [self.once(base64.b64encode(png).decode()) for png in message.images],
            }
            for message in self.case.request(call).messages
        ]
        tokens = call.usage and call.usage.prompt + call.usage.completion
        return {"sent": sent, "reply": self.once(reply.text), "thinking": self.once(reply.thinking), "tokens": tokens}

    def step(self, step: Any) -> dict[str, Any]:
        reply = self.case.reply(step.call)
        said = reply.text if reply.calls else ""  # The text of a fenced step only repeats its code.
        return {"said": said, "thinking": reply.thinking, "cells": step.model_dump()["cells"]}


class ArmView:
    """Describes one arm of a case: its turns wave by wave, how it ended, and its verdict on each test input."""

    def __init__(self, case: Transcript, graph: Graph, name: str, texts: Texts) -> None:
        self.case, self.name, self.texts = case, name, texts
        self.record, self.timeline = case.arms[name], graph.timeline(name)
        self.tests = range(len(case.tests))

    def as_dict(self) -> dict[str, Any]:
        timeline = self.timeline
        return {
            "name": self.name,
            "is_method": self.record is self.case.debate,
            "waves": [list(map(self.turn, wave)) for wave in timeline.waves],
            "planted": list(map(self.planted, self.record.planted)),
            "ending": timeline.ending() or [self.plain_ending()],
            "verdict": timeline.verdict,
            "decisions": list(map(self.decision, self.tests)) if timeline.has_verdict else None,
        }

    def plain_ending(self) -> str:
        """Says why an arm ended if it gave no reason of its own and did not stop early."""
        return f"It ended after round {self.record.last_round}, when it had taken all its turns."

    def decision(self, test: int) -> dict[str, Any]:
        attempts = self.case.ranked(test, self.name)[:2]
        return {
            "attempts": [
                {"grid": grid, "backers": [turn.id for turn in self.timeline.backers(grid, test)]} for grid in attempts
            ],
            "judged": self.timeline.judges_part(test),
            "tie": self.timeline.tie(test),
            "hearings": list(map(self.hearing, self.timeline.hearings(test))),
        }

    def hearing(self, hearing: Any) -> dict[str, Any]:
        return {
            "outcome": hearing.outcome,
            "order": hearing.ruling.order,
            "shortened_to": hearing.ruling.shortened_to,
            "candidates": [
                {"grid": each.grid, "backers": [turn.id for turn in each.turns]} for each in hearing.candidates
            ],
            "calls": list(map(self.texts.call, hearing.ruling.calls)),
        }

    def planted(self, turn: Turn) -> dict[str, Any]:
        """Describes a turn that no agent took. A borrowed turn has its reply, but not the prompt of its own task."""
        reply = self.texts.once(self.case.reply(turn.calls[0]).text) if turn.calls else None
        known = turn.model_dump(include={"round", "seat", "answer", "borrowed_from"})
        return known | {"speaker": self.timeline.speaker(turn), "name": self.timeline.name(turn), "reply": reply}

    def turn(self, turn: Turn) -> dict[str, Any]:
        timeline, before = self.timeline, None if turn.is_prose else self.record.before(turn)
        fields = {"round", "seat", "model", "role", "helper", "is_prose", "reads", "labels", "say", "answer", "read_by"}
        return turn.model_dump(include=fields) | {
            "speaker": timeline.speaker(turn),
            "name": timeline.name(turn),
            "about": timeline.about(turn),
            "sight": timeline.sight(turn),
            "shown": timeline.shown(turn),
            "status": turn.status,
            "went_well": turn.status in ("answered", "spoke"),
            "returned": timeline.is_returned(turn.id),
            "before": before and before.id,
            "adopted": [self.case.adopted_from(turn, test, self.name) for test in self.tests],
            "program_from": self.program_from(turn),
            "steps": list(map(self.texts.step, turn.steps)),
            "calls": list(map(self.texts.call, turn.calls)),
        }

    def program_from(self, turn: Turn) -> list[int]:
        """Returns the seats whose program the turn took in place of the agent's own."""
        code = code_of(turn) if turn.reads else None
        if not code or code == code_of(self.record.before(turn)):
            return []
        return sorted({id.seat for id in turn.reads if code_of(self.record.by_id[id]) == code})


def code_of(turn: Turn | None) -> str | None:
    """Returns a turn's program without comments and spacing, which a model often changes when it copies one."""
    program = turn.answer.program if turn and turn.answer else None
    return program and re.sub(r"#.*|\s+", "", program)
