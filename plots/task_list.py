"""The list of a run's tasks, in finished words. page/tasks.js only sorts, filters and lays it out."""

from collections.abc import Mapping, Sequence
from typing import Any

from debate import labels
from debate.analysis.result import Result
from debate.display.phrases import capitalised
from debate.graph.timeline import Timeline
from plots.shelf import Tag, present

Entry = Mapping[str, Any]
Scores = Mapping[str, Any]
TIES = (
    "A task's score is the mean over its test inputs and repeats, and a tie between answers counts at its expected "
    "value. A task's transcript shows how the seed broke the tie."
)
PARTLY = (
    "A task is partly solved if the right answer tied with a wrong one, or if only some of its test inputs or repeats "
    "were solved. It counts as that share of a solved task, so a tie between a right and a wrong answer counts as half."
)
UNSCORED = "A task that is not scored is unfinished, left out or without a solution, and does not count."
FIRST_ANSWERS = "“First answers” is the verdict on the opening round."
INCOMPLETE, LEFT_OUT, OUTVOTED = ("incomplete", "warn"), ("left out", "warn"), ("right answer not chosen", "warn")


def debate_entry(method: Timeline) -> dict[str, Any]:
    """Returns what the report needs to know of a debate without unpacking it."""
    case, test = method.case, method.case.tests[0] + 1
    where = [f"test {test}"] if len(case.tests) < len(case.task.puzzle.tests) else []
    where += [f"seed {case.seed}"] if case.settings.repeats > 1 else []
    solutions = list(enumerate(case.solutions or [])) if method.record.complete else []
    missed = [(index, grid) for index, grid in solutions if method.attempts(index)[:1] != [grid]]
    # The right answer was there to be chosen if it counted, or if an agent or a helper still held it at the end.
    last_answers = {turn.seat: turn for turn in method.record.turns if turn.answer and turn.is_scored}
    held = [*method.contenders, *last_answers.values()]
    outvoted = any(turn.grid(index) == grid for index, grid in missed for turn in held)
    solved = solved_tag(1 - len(missed) / len(solutions)) if solutions else None
    lack = LEFT_OUT if case.task.id in case.run.skipped else not case.complete and INCOMPLETE
    return {
        "task": case.task.id,
        "test": test,
        "seed": case.seed,
        "where": ", ".join(where),
        "name": ", ".join([case.task.id, *where]),
        "tags": present(lack, solved, outvoted and OUTVOTED),
        "complete": case.complete,
        "outvoted": outvoted,
        "unreadable": sum(turn.is_unreadable for turn in method.record.turns),
    }


def solved_tag(share: float) -> Tag:
    if share == 1:
        return "✓ solved", "good whole"
    return f"{labels.percent(share)} solved" if share else "✗ not solved", "whole"


def score_cell(metric: str, score: float | None) -> Tag | str:
    return solved_tag(score) if metric == "exact" and score is not None else labels.percent(score)


class TaskList:
    """Describes the list of a run's tasks, from the entries of each task's debates and from its scores."""

    def __init__(self, result: Result, entries: Mapping[str, Sequence[Entry]], scores: Mapping[str, Scores]) -> None:
        self.result, self.entries, self.scores = result, entries, scores
        self.has_later_rounds = len(result.by_round) > 1
        self.has_unscored = any(scores.get(task, {}).get("solved") is None for task in entries)
        arms = dict.fromkeys(arm for task in scores.values() for arm in task["controls"])
        self.controls = {arm: labels.arm_title(arm, result.settings) for arm in arms}

    def as_dict(self) -> dict[str, Any]:
        notes = [f"Scores are in the metric {self.result.metric}.", TIES, PARTLY]
        notes += [UNSCORED] if self.has_unscored else []
        notes += [FIRST_ANSWERS] if self.has_later_rounds else []
        rows = list(map(self.row, self.entries))
        return {"columns": self.columns(), "filters": self.filters(), "rows": rows, "note": " ".join(notes)}

    def columns(self) -> dict[str, str]:
        columns = {"score": "Final answer"} | ({"opening": "First answers"} if self.has_later_rounds else {})
        columns |= {f"arm-{arm}": capitalised(title) for arm, title in self.controls.items()}
        columns |= {"agents": "Agents' mean"} | ({"copy": "Copying the input"} if self.result.metric != "exact" else {})
        return columns | {"unreadable": "Unreadable turns"}

    def filters(self) -> dict[str, str]:
        filters = {"all": "All", "solved": "Solved", "partly": "Partly solved", "unsolved": "Not solved"}
        filters |= {"unscored": "Not scored"} if self.has_unscored else {}
        filters |= {"outvoted": "Right answer not chosen", "unreadable": "Unreadable"}
        rivals = ({"opening": "its first answers"} if self.has_later_rounds else {}) | self.controls
        for key, name in rivals.items():
            filters |= {f"better-{key}": f"Better than {name}", f"worse-{key}": f"Worse than {name}"}
        return filters

    def row(self, task: str) -> dict[str, Any]:
        """Returns a task's debates, the filters that it passes, and each column's value for sorting with its cell."""
        debates, scores, metric = self.entries[task], self.scores.get(task, {}), self.result.metric
        score, solved = scores.get("score"), scores.get("solved")
        rivals = {"opening": scores.get("opening"), **scores.get("controls", {})}
        is_outvoted, unreadable = any(each["outvoted"] for each in debates), sum(each["unreadable"] for each in debates)
        is_incomplete = not all(each["complete"] for each in debates)

        final: list[Tag | str] = [] if score is None else [score_cell(metric, score)]
        final += present(
            solved_tag(solved) if solved and metric != "exact" else None,
            LEFT_OUT if task in self.result.skipped_tasks else is_incomplete and INCOMPLETE,
            is_outvoted and OUTVOTED,
        )
        cells = {"score": (score, final or ["–"]), "unreadable": (unreadable, [f"{unreadable:,}"])}
        for key, other in rivals.items():
            cells[f"arm-{key}" if key in self.controls else key] = other, [score_cell(metric, other)]
        for key in ("agents", "copy"):
            cells[key] = scores.get(key), [labels.percent(scores.get(key))]

        filters = ["all", {None: "unscored", 0: "unsolved", 1: "solved"}.get(solved, "partly")]
        filters += ["outvoted"] if is_outvoted else []
        filters += ["unreadable"] if unreadable else []
        # These go by the final answer, as the headline score does, so a solved task is never listed as worse.
        for key, other in rivals.items():
            if score is not None and other is not None and score != other:
                filters.append(f"{'better' if score > other else 'worse'}-{key}")
        return {"task": task, "debates": debates, "filters": filters, "cells": cells}
