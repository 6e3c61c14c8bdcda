"""What the report shows of one debate, in finished words. page/debate.js only lays them out."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from arc import Grid
from debate import Graph, Runs, Transcript, labels
from debate.analysis.result import Result
from debate.display.names import Settings
from debate.display.phrases import capitalised
from debate.graph.timeline import Hearing, Timeline, troubles_of
from debate.store.records import DEBATE
from plots.graph_drawing import GraphDrawing, UnsentGraph
from plots.packing import PackedDebates
from plots.shelf import Shelf, present
from plots.task_list import debate_entry
from plots.turn_cards import TestInput, TurnCards

HOW_TO_READ = (
    "Turns stand in the order in which they were asked for. ✕ marks a wrong cell, and ◤ one that changed since the "
    "agent's last answer. Choose a turn to read it, or any other grid to enlarge and compare it."
)
VIEWS = " Grids and programs are mapped back from each agent's view; its words are not."


def pack_debates(
    runs: Runs, result: Result, cases: Iterable[Transcript], debates: PackedDebates
) -> tuple[dict[str, list[dict[str, Any]]], list[Counter[str]]]:
    """Packs a run's debates. Returns their entries by task, and the counts of each scored debate's argument graph."""
    entries, counts = defaultdict(list), []
    skipped = (case for task in result.skipped_tasks for case in runs.transcripts(result, task))
    for case in itertools.chain(cases, skipped):
        graph = UnsentGraph(case)
        if case.task.id not in result.skipped_tasks:
            counts.append(graph.counts())
        place = debates.add(debate_view(case, graph, result.settings))
        entries[case.task.id].append(debate_entry(graph.timeline()) | {"place": place})
    return entries, counts


def debate_view(case: Transcript, graph: Graph, settings: Settings) -> dict[str, Any]:
    """Returns all that a debate's page shows: the puzzle, each arm, the argument graph and every text."""
    shelf = Shelf(case)
    examples = [(shelf.grid(pair.input), shelf.grid(pair.output)) for pair in case.puzzle.train]
    tests = [TestInput(graph.timeline(), shelf, test) for test in range(len(case.tests))]
    outputs = [output for _, output in examples]
    names = sorted(case.shown_arms, key=lambda name: name != DEBATE)
    arms = [TurnCards(graph.timeline(name), arm_title(name, settings), shelf, tests, outputs) for name in names]
    return {
        "warnings": troubles_of(case),
        "examples": [(f"Training pair {number}", *pair) for number, pair in enumerate(examples, 1)],
        "arms": list(map(arm_view, arms)),
        "how_to_read": HOW_TO_READ + (VIEWS if case.settings.views else ""),
        "graph": GraphDrawing(graph, arms[0]).as_dict(),
        # These come last, because all that stands above adds to them.
        "tests": [test.as_dict() for test in tests],
        "texts": list(shelf.texts),
        "grids": list(shelf.grids),
    }


def arm_title(arm: str, settings: Settings) -> str:
    title = labels.arm_title(arm, settings)
    return f"Method {title}" if arm == DEBATE else capitalised(title)


def arm_view(cards: TurnCards) -> dict[str, Any]:
    """Describes one arm: its turns, which its waves name by their positions, and its outcome on each test input."""
    timeline = cards.timeline
    return {
        "turns": list(map(cards.turn, timeline.record.turns)),
        "waves": [
            (timeline.wave_title(number), [cards.positions[turn.id] for turn in wave])
            for number, wave in enumerate(timeline.waves, 1)
        ],
        "outcomes": [Outcome(cards, test).as_dict() for test in cards.tests],
    }


class Outcome:
    """Describes how one arm ended on one test input: why it stopped, its attempts, and what a judge made of them."""

    def __init__(self, cards: TurnCards, test: TestInput) -> None:
        self.arm, self.shelf, self.test = cards.title, cards.shelf, test
        self.timeline: Timeline = cards.timeline
        self.is_one_of_several = len(cards.tests) > 1
        self.attempts = self.timeline.attempts(test.index) if self.timeline.has_verdict else []

    def as_dict(self) -> dict[str, Any]:
        timeline, test, record = self.timeline, self.test.index, self.timeline.record
        sentences = timeline.ending() or [f"It ended after round {record.last_round}, when it had taken all its turns."]
        sentences.append(timeline.borrowing())
        if timeline.has_verdict:
            sentences += [timeline.judges_part(test), timeline.tie(test), "" if self.attempts else "No answer"]
        made_up = [turn for turn in record.planted if not turn.borrowed_from]
        planted = [self.figure("Planted answer", turn.grid(test)) for turn in made_up]
        attempts = [
            self.figure(f"Attempt {number}", grid) | {"backing": timeline.backing(grid, test)}
            for number, grid in enumerate(self.attempts, 1)
        ]
        hearings, context = timeline.hearings(test), f"{self.arm}, on {self.test.name}"
        is_ranked = timeline.has_verdict and not record.in_order
        reviews = [f"review {number}" for number in range(1, len(hearings) + 1)] if hearings[1:] else ["the judge"]
        return {
            "title": context if self.is_one_of_several else self.arm,
            "context": context,
            "heading": f"Outcome, by the verdict “{timeline.verdict_name}”" if is_ranked else "Outcome",
            "sentences": list(filter(None, sentences)),
            "figures": planted + attempts,
            "hearings": list(map(self.hearing, hearings, reviews)),
        }

    def figure(self, caption: str, grid: Grid | None, whose: str = "") -> dict[str, Any]:
        """Describes a grid outside any turn's card. `choice` is its place among the grids that can be compared."""
        number = self.shelf.grid(grid)
        return {
            "caption": caption,
            "grid": number,
            "solution": self.test.solution,
            "choice": self.test.offer(f"{self.arm}: {caption.lower()}{whose}", number),
            "tags": present(self.shelf.judged(number, self.test.solution)),
        }

    def hearing(self, hearing: Hearing, who: str) -> dict[str, Any]:
        """Describes one ruling. Each review numbers the candidates in another order, so each has its own row."""
        order, candidates = hearing.ruling.order, []
        for number, candidate in enumerate(hearing.candidates, 1):
            grid = candidate.grid
            figure = self.figure(f"Candidate {number}", grid, f" of {who}")
            figure["tags"] += present(
                grid in order and ("second choice" if order.index(grid) else "chosen", "accent"),
                grid in self.attempts and f"attempt {self.attempts.index(grid) + 1}",
            )
            candidates.append(figure | {"backing": f"From {self.timeline.authors(candidate.turns)}."})
        return {
            "title": capitalised(who),
            "button": f"Read {who}",
            "outcome": (f"{capitalised(who)} {hearing.outcome}.", "" if order else "warn"),
            "about": f"{self.timeline.case.run.settings.judge_model} {hearing.outcome}. {hearing.shortening}".rstrip(),
            "candidates": candidates,
            "calls": list(map(self.shelf.call, hearing.ruling.calls)),
        }
