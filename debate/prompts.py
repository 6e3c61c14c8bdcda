"""What agents, judges and extractors are sent. Only puzzles come here, and a puzzle holds no test output."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from arc import Grid, InputError, Pair, Puzzle, load_tasks
from arc.grid import NAMES, to_text
from arc.task import digest
from debate.chat import Message
from debate.experiment import Experiment
from debate.feedback import feedback
from debate.formats import answer_schema
from debate.records import Answer, Turn
from debate.templating import Templates

GRID = "the output grid for the test input"
PROGRAM = (
    "a Python function `solve(grid)` that takes any input grid as a list of lists of integers and returns its output "
    "grid (numpy and scipy are available)"
)


@dataclass(frozen=True)
class Said:
    """A turn, with the text that others may be shown of it."""

    turn: Turn
    text: str


@dataclass(frozen=True)
class Conversation:
    messages: list[Message]
    dropped_rounds: int = 0
    dropped_prose: bool = False


class Prompts:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.templates = Templates(experiment.prompts)
        solved = load_tasks(experiment.prompt_source) if experiment.shots else []
        self.shot_pool = {task.id: task.puzzle for task in solved}
        self.form = "text" if experiment.answer_format == "two-stage" else experiment.answer_format
        self.schema = self.schema_for(extraction=False)
        asked = self.answer_variables(self.form, extraction=False)
        self.instruction = self.templates.render(f"format_{experiment.format_wording}", **asked)
        self.description = self.templates.render(f"task_{experiment.task_wording}", direct=experiment.direct)

    def schema_for(self, extraction: bool) -> dict[str, Any]:
        experiment = self.experiment
        return answer_schema(
            direct=experiment.direct,
            cot=experiment.prompt_method == "cot" and not extraction,
            confidence=experiment.asks_confidence,
            tight=experiment.tight_schema,
            optional=extraction,
        )

    def answer_variables(self, form: str, extraction: bool) -> dict[str, Any]:
        experiment = self.experiment
        variables = {
            "direct": experiment.direct,
            "answer": GRID if experiment.direct else PROGRAM,
            "form": form,
            "language": form.upper() if form in ("yaml", "xml") else "JSON",
            "cot": experiment.prompt_method == "cot" and not extraction,
            "confidence": experiment.asks_confidence,
            "schema": json.dumps(self.schema_for(extraction)),
        }
        return variables | {"layout": self.templates.render("layout", **variables)}

    def grid(self, grid: Grid) -> str:
        return to_text(grid, self.experiment.grid_format)

    def answer(self, answer: Answer | None) -> str:
        if answer and answer.program:
            return f"```python\n{answer.program}\n```"
        return self.grid(answer.grids[0]) if answer and answer.grids[0] else "(no readable answer)"

    def shots(self, id: str, puzzle: Puzzle) -> list[Puzzle]:
        """Never the task under test, which another data set may hold under its id or with some of its inputs."""
        shots: list[Puzzle] = []
        own = puzzle.inputs
        for other in sorted(self.shot_pool, key=lambda other: digest(other, self.experiment.seed)):
            if other != id and not any(grid in own for grid in self.shot_pool[other].inputs):
                shots.append(self.shot_pool[other])
                if len(shots) == self.experiment.shots:
                    break
        if len(shots) < self.experiment.shots:
            raise InputError(f"--prompt-source has only {len(shots)} task(s) other than {id}, too few for --shots")
        return shots

    def about(self, puzzle: Puzzle, request: str, shots: Sequence[Puzzle] = ()) -> Message:
        """The description and the puzzle, which calls share, and then what is asked."""

        def pairs(train: list[Pair]) -> list[tuple[str, str]]:
            return [(self.grid(pair.input), self.grid(pair.output)) for pair in train]

        named = self.experiment.grid_format == "words" or self.experiment.vision
        text = self.templates.render(
            "puzzle",
            legend=", ".join(f"{number} {name}" for number, name in enumerate(NAMES)) if named else "",
            shots=[pairs(shot.train) for shot in shots],
            vision=self.experiment.vision,
            examples=pairs(puzzle.train),
            tests=list(map(self.grid, puzzle.tests)),
        )
        images = (picture(puzzle),) if self.experiment.vision else ()
        return Message(role="user", text=f"{self.description}\n\n{text}\n\n{request}", images=images)

    def conversations(
        self, opening: Message, puzzle: Puzzle, past: Sequence[tuple[Said, Sequence[Said]]]
    ) -> Iterator[Conversation]:
        """From an agent's turns and the peers' beside each: its whole conversation, then ever shorter ones."""
        past = past[-1:] if self.experiment.history == "last" else past
        prose = self.experiment.share == "reply"
        exchanges = [[self.own(own.text), self.next_round(puzzle, own, peers, prose)] for own, peers in past]
        for dropped in range(max(1, len(past))):
            yield Conversation([opening, *(message for pair in exchanges[dropped:] for message in pair)], dropped)
        if past:
            own, peers = past[-1]
            terse = self.next_round(puzzle, own, peers, prose=False)
            if terse != exchanges[-1][1]:
                yield Conversation([opening, self.own(own.text), terse], len(past) - 1, True)
            yield Conversation([opening, self.own(self.answer(own.turn.answer)), terse], len(past) - 1, True)

    def own(self, text: str) -> Message:
        return Message(role="assistant", text=text or "(no reply)")  # some providers refuse an empty message

    def next_round(self, puzzle: Puzzle, own: Said, peers: Sequence[Said], prose: bool) -> Message:
        def tried(said: Said) -> str:
            return feedback(said.turn.answer, puzzle) if self.experiment.feedback else ""

        shown = [
            {"text": (prose and peer.text) or self.answer(peer.turn.answer), "feedback": tried(peer)} for peer in peers
        ]
        text = self.templates.render("round", feedback=tried(own), peers=shown)
        return Message(role="user", text=f"{text}\n\n{self.instruction}")

    def extraction(self, reply: str, form: str) -> Message:
        variables = self.answer_variables(form, extraction=True)
        return Message(role="user", text=self.templates.render("extract", reply=reply, **variables))

    def judgement(self, puzzle: Puzzle, candidates: Sequence[tuple[Grid, str | None]]) -> Message:
        shown = [{"grid": self.grid(grid), "program": program} for grid, program in candidates]
        return self.about(puzzle, self.templates.render("judge", candidates=shown))

    def rehearse(self, puzzle: Puzzle) -> None:
        """Render the templates of later calls once, so that a faulty one is refused before the first."""
        said = Said(Turn(seat=0, model=""), "text")
        for peers in ([], [said]):
            self.next_round(puzzle, said, peers, prose=True)
        self.about(puzzle, self.instruction, [puzzle])
        self.judgement(puzzle, [(puzzle.tests[0], "program")])
        self.extraction("text", self.experiment.answer_format)
        self.templates.render("retry")
        self.templates.render("planted")


def picture(puzzle: Puzzle) -> bytes:
    from arc.images import draw_puzzle

    draw_puzzle(puzzle).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
