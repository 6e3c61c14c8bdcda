"""What a debate's page shows of each turn, on its card and in its dialog."""

import re
from collections.abc import Sequence
from typing import Any

from arc.views import ORIGINAL
from debate import Turn
from debate.display.phrases import capitalised, count
from debate.graph.graph import words_of
from debate.graph.timeline import Timeline, briefly
from debate.store.records import Step
from plots.shelf import Shelf, Tag, excerpt, present, without_middle

MAX_WORDS, MAX_ERROR, MAX_LABEL = 400, 120, 48
COMMENT = re.compile("#.*")


class TestInput:
    """One test input of a debate, with every grid that the reader can choose to compare on it."""

    def __init__(self, timeline: Timeline, shelf: Shelf, index: int) -> None:
        case = timeline.case
        self.index, self.name = index, timeline.test_name(index)
        self.input = shelf.grid(case.puzzle.tests[index])
        self.solution = shelf.grid(case.solutions[index]) if case.solutions else None
        self.choices: list[tuple[str, int]] = []
        self.offer("Solution", self.solution)
        self.offer("Test input", self.input)

    def offer(self, name: str, grid: int | None) -> int | None:
        """Adds a grid to the choices, and returns its place among them."""
        if grid is None:
            return None
        self.choices.append((name, grid))
        return len(self.choices) - 1

    def as_dict(self) -> dict[str, Any]:
        caption = capitalised(self.name) + ("" if self.solution is None else " and its solution")
        return {"caption": caption, "input": self.input, "solution": self.solution, "choices": self.choices}


class TurnCards:
    """Describes the turns of one arm. `outputs` are the grids that the training pairs expect."""

    def __init__(
        self, timeline: Timeline, title: str, shelf: Shelf, tests: Sequence[TestInput], outputs: Sequence[int | None]
    ) -> None:
        self.timeline, self.title, self.shelf, self.tests, self.outputs = timeline, title, shelf, tests, outputs
        self.case, self.record = timeline.case, timeline.record
        turns = self.record.turns
        self.positions = {turn.id: position for position, turn in enumerate(turns)}
        self.names = {id: timeline.name(turn) for id, turn in self.record.by_id.items()}
        self.has_several_models = len({turn.model for turn in turns}) > 1
        self.grids = {turn.id: [shelf.grid(timeline.grid(turn, test.index)) for test in tests] for turn in turns}
        self.choices = {
            id: [test.offer(f"{title}: {self.names[id]}", grids[test.index]) for test in tests]
            for (id, grids), turn in zip(self.grids.items(), turns, strict=True)
            if turn.read_by and turn.is_scored
        }

    def turn(self, turn: Turn) -> dict[str, Any]:
        timeline, name = self.timeline, capitalised(self.names[turn.id])
        read = [self.record.by_id[id] for id in turn.reads]
        is_kept = not turn.is_prose and not turn.read_by
        kinds = {"prose": turn.is_prose, "kept": is_kept, "helper": turn.helper, "returned": self.is_returned(turn)}
        titles = ["Reply", *["Asked for the answer alone"] * len(turn.calls)]
        return {
            "name": name,
            "title": " · ".join(filter(None, [name, turn.model if self.has_several_models else "", turn.role])),
            "kinds": [kind for kind, applies in kinds.items() if applies],
            "about": f"{timeline.about(turn)}: {turn.status}",
            "words": (excerpt(words_of(self.case, turn).strip(), MAX_WORDS) or "(no words)") if turn.is_prose else None,
            "reads": list(map(self.reading, read, turn.labels or [""] * len(read))),
            "shown": timeline.shown(turn),
            "say": turn.say and (timeline.instruction_title(turn), self.shelf.text(turn.say)),
            "steps": [self.step(step, f"Tool step {at} of {len(turn.steps)}") for at, step in enumerate(turn.steps, 1)],
            "calls": list(map(self.shelf.call, turn.calls, titles)),
            "program": self.program(turn),
            "answers": [self.answer(turn, read, test) for test in self.tests],
        }

    def is_returned(self, turn: Turn) -> bool:
        return self.timeline.is_returned(turn.id)

    def reading(self, read: Turn, label: str) -> dict[str, Any]:
        """Describes a turn that was read. One that no agent took here has no card, but it may have a reply."""
        reading = {"name": capitalised(self.names[read.id]), "label": label and f", shown as “{label}”"}
        if read.id in self.positions:
            return reading | {"turn": self.positions[read.id]}
        return reading | ({"reply": self.shelf.text(self.case.reply(read.calls[0]).text)} if read.calls else {})

    def step(self, step: Step, title: str) -> dict[str, Any]:
        reply = self.case.reply(step.call)
        said = reply.text if reply.calls else ""  # The text of a fenced step only repeats its code.
        cells = [(cell.source, cell.output) for cell in step.cells]
        return {"title": title, "said": said, "thinking": reply.thinking, "cells": cells}

    def program(self, turn: Turn) -> dict[str, Any] | None:
        if not turn.answer or not turn.answer.program:
            return None
        trials = []  # The examples of a helper's own puzzle are not stored, so its trials cannot be drawn.
        for trial, expected in zip(turn.answer.trials, self.outputs if turn.is_scored else [], strict=False):
            grid = expected if trial.passed else self.shelf.grid(trial.grid)
            tag = ("✓ passes", "good") if trial.passed else self.shelf.judged(grid, expected) or ("no grid", "warn")
            trials.append({"grid": grid, "error": trial.error, "tag": tag})
        title = "Program" if turn.read_by else "The program that it keeps from its last answer"
        return {"title": title, "text": self.shelf.text(turn.answer.program), "trials": trials}

    def answer(self, turn: Turn, read: Sequence[Turn], test: TestInput) -> dict[str, Any]:
        """Describes what a turn holds for one test input. A turn in prose has only the tags of its card."""
        earlier = None if turn.is_prose else self.record.before(turn)
        grid, before = self.grids[turn.id][test.index], self.grids[earlier.id][test.index] if earlier else None
        solution = test.solution if turn.is_scored else None
        has_own_view = turn.view != ORIGINAL
        tags = present(
            self.is_returned(turn) and ("★ returned", "accent"),
            self.shelf.judged(grid, solution),
            self.timeline.passes(turn),
            bool(turn.helper) and "helper",
            turn.is_prose and "in prose",
            self.timeline.sight(turn),
            has_own_view and "saw another view",
            bool(read) and f"read {self.names_read(turn, read)}",
            *self.adoptions(turn, read, test),
            bool(turn.read_by) and self.change(grid, before),
            confidence_of(turn),
            bool(turn.steps) and f"ran code {count(len(turn.steps), 'time')}",
            turn.status not in ("answered", "spoke") and (turn.status, "warn"),
        )
        if not turn.answer:
            return {"tags": tags}
        crash, choices = self.timeline.crash(turn, test.index), self.choices.get(self.timeline.author(turn).id)
        title = f"Its {self.timeline.answer_title(turn)}, for {test.name if turn.is_scored else 'its own puzzle'}"
        last_line = crash and excerpt(crash.error.strip().rpartition("\n")[2], MAX_ERROR)
        return {
            "tags": tags,
            "title": f"{title}, mapped back from its view" if has_own_view else title,
            "grid": grid,
            "solution": solution,
            "before": before,
            "choice": choices and choices[test.index],
            "crash": crash and str(crash._replace(error=last_line or "")),
            "error": self.timeline.error(turn, test.index),
        }

    def names_read(self, turn: Turn, read: Sequence[Turn]) -> str:
        """Names whom a turn read, each with the first label that it had. A long one keeps its end, such as "A"."""
        speaker = self.timeline.speaker
        if not turn.labels:
            return briefly(map(speaker, sorted(read, key=lambda each: each.seat)))
        first_labels: dict[str, str] = {}
        for each, label in zip(read, turn.labels, strict=False):
            first_labels.setdefault(speaker(each), without_middle(label, MAX_LABEL))
        return briefly(f"{name} as “{label}”" for name, label in first_labels.items())

    def adoptions(self, turn: Turn, read: Sequence[Turn], test: TestInput) -> list[Tag]:
        """Says whose program, and whose grid, the turn took in place of the agent's own."""
        if not read or not turn.is_scored:
            return []
        speakers = {each.seat: self.timeline.speaker(each) for each in read}
        code = code_of(turn)
        is_new = code and code != code_of(self.record.before(turn))
        programs = sorted({each.seat for each in read if is_new and code_of(each) == code})
        grids = [seat for seat in self.case.adopted_from(turn, test.index, self.timeline.arm) if seat not in programs]
        seats = {"adopted the program of": programs, "now gives the grid of" if code else "adopted from": grids}
        return [
            (f"{words} {briefly(map(speakers.__getitem__, them))}", "accent") for words, them in seats.items() if them
        ]

    def change(self, grid: int | None, before: int | None) -> str:
        if grid is None or before is None:
            return ""
        if grid == before:
            return "unchanged"
        return f"{count(self.shelf.differences(grid, before), 'cell')} changed"


def confidence_of(turn: Turn) -> str:
    stated = turn.answer.stated if turn.read_by and turn.answer else None
    return "" if stated is None else f"{stated:.0%} sure"


def code_of(turn: Turn | None) -> str | None:
    """Returns a turn's program without comments and spacing, which a model often changes when it copies one."""
    program = turn.answer.program if turn and turn.answer else None
    return program and "".join(COMMENT.sub("", program).split())
