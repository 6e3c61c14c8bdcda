"""Writes the texts that an experiment sends to its models. It is given only puzzles, which hold no test output."""

import copy
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arc import Grid, Pair, Puzzle
from arc.grid import NAMES, to_text
from debate.prompts.feedback import disputed_tests, feedback_variables
from debate.prompts.schemas import answer_schema
from debate.prompts.templating import ROLE, Templates
from debate.settings.experiment import Settings
from debate.settings.models import split_variant
from debate.store.records import Answer, Shown, Sight, Turn

Styles = Mapping[str, Mapping[str, Any]]


class Cue(NamedTuple):
    """What an agent is given for one turn."""

    reads: Sequence[Turn] = ()
    say: str | None = None
    labels: Sequence[str] = ()
    """One label for each of `reads`, or an empty list."""
    in_prose: bool = False
    """True if the agent is asked for free text and not for an answer."""
    tagged: bool = False
    """True if quoted turns are put between tags. The shipped debate keeps the triple quotes of its stored calls."""
    show: Shown = "usual"
    draw: int | None = None
    """For a helper, the number that gives this turn its own call key. Other turns use their seat for that."""
    other_puzzle: str | None = None
    """The hash of a helper's own puzzle."""


class Prompts:
    """Renders each part of a prompt from the templates, under one experiment's settings."""

    def __init__(self, settings: Settings, templates: Templates, helper_styles: Styles | None = None) -> None:
        self.settings = settings
        self.templates = templates
        self.helper_styles = {} if helper_styles is None else helper_styles
        """The settings of each model that only helpers use. A model is added when it is first asked for."""
        self.by_model: dict[tuple[str, bool], Prompts] = {}
        self.form = "text" if settings.answer_format == "two-stage" else settings.answer_format
        """The answer format of a turn's first reply. Under two-stage, that reply is free text."""
        self.schema = answer_schema(settings, templates, extraction=False)
        self.extraction_schema = answer_schema(settings, templates, extraction=True)
        self.description = templates.render(f"task_{settings.task_wording}", direct=settings.direct)
        self.instruction = templates.render(
            f"format_{settings.format_wording}", **self.answer_variables(self.form, extraction=False)
        )

    def for_model(self, name: str) -> "Prompts":
        """Returns the prompts for one model, which may have settings of its own, such as its kind of answer."""
        style = self.helper_styles.get(split_variant(name)[0])
        model = (name, style is not None)
        if model not in self.by_model:
            settings = self.settings.for_model(name).model_copy(update=style)
            self.by_model[model] = self if settings == self.settings else Prompts(settings, self.templates)
        return self.by_model[model]

    def without_examples(self) -> "Prompts":
        """Returns the prompts for a helper that may not see the training pairs.

        Feedback and pictures would reveal them, so both are turned off.
        """
        return Prompts(self.settings.model_copy(update={"feedback": False, "vision": False}), self.templates)

    def for_prose(self) -> "Prompts":
        """Returns the prompts for a turn in prose, which say nothing about an answer's format."""
        prompts = copy.copy(self)
        prompts.form, prompts.instruction = "text", ""
        return prompts

    def answer_variables(self, form: str, extraction: bool) -> dict[str, Any]:
        """Returns the variables for the templates that describe the answer's format."""
        settings = self.settings
        variables = {
            "direct": settings.direct,
            "answer": self.templates.render("wanted", direct=settings.direct),
            "form": form,
            "language": form.upper() if form in ("yaml", "xml") else "JSON",
            "cot": settings.prompt_method == "cot" and not extraction,
            "confidence": settings.asks_confidence,
            "schema": json.dumps(self.extraction_schema if extraction else self.schema),
        }
        return variables | {"layout": self.templates.render("layout", **variables)}

    def constraints(self) -> dict[str, Any]:
        """Returns the fields of a request that make the server enforce the answer's format."""
        if self.form == "schema":
            return {"json_schema": self.schema}
        if self.form == "tool":
            return {"tool": self.schema, "tool_description": self.templates.render("schema", part="tool")}
        return {}

    def grid(self, grid: Grid) -> str:
        return to_text(grid, self.settings.grid_format)

    def answer(self, answer: Answer | None) -> str:
        grid = answer and answer.grids[0]
        return self.templates.render("answer", program=answer and answer.program, grid=grid and self.grid(grid))

    def puzzle(self, puzzle: Puzzle, shots: Sequence[Puzzle] = ()) -> str:
        """Returns the task's description and its grids, with which every conversation about the puzzle begins."""

        def pairs(train: list[Pair]) -> list[tuple[str, str]]:
            return [(self.grid(pair.input), self.grid(pair.output)) for pair in train]

        names_colours = self.settings.grid_format == "words" or self.settings.vision
        grids = self.templates.render(
            "puzzle",
            legend=", ".join(f"{number} {name}" for number, name in enumerate(NAMES)) if names_colours else "",
            shots=[pairs(shot.train) for shot in shots],
            vision=self.settings.vision,
            examples=pairs(puzzle.train),
            tests=list(map(self.grid, puzzle.tests)),
        )
        return f"{self.description}\n\n{grids}"

    def test_inputs(self, puzzle: Puzzle) -> str:
        """Returns the text that replaces the puzzle for a helper that sees only the test inputs."""
        return self.templates.render("test_only", tests=list(map(self.grid, puzzle.tests)))

    def cue(self, puzzle: Puzzle, own: Turn | None, cue: Cue, prose: bool) -> str:
        """Returns the text that asks for a turn: any feedback, the peers' turns and the instruction.

        `own` is the agent's previous turn. If `prose` is false, the peers' answers are shown without their reasoning.
        """
        own = None if own and own.is_prose else own
        if own is None and not cue.reads and not cue.say:
            return self.instruction
        prose, always = prose and cue.show != "answers", cue.show == "results"
        peers = []
        for peer in cue.reads:
            # Results on another puzzle would be set against the wrong pairs, or reveal one that is held out.
            results = self.feedback(peer, puzzle, own, always) if peer.other_puzzle == cue.other_puzzle else ""
            peers.append({"text": self.peer(peer, prose), "feedback": results})
        feedback = self.feedback(own, puzzle) if own else ""
        if cue.tagged and peers:
            labelled = [
                peer | {"label": label} for peer, label in zip(peers, cue.labels or [""] * len(peers), strict=True)
            ]
            tag = unused_tag("\n".join(peer["text"] for peer in peers))
            text = self.templates.render("quotes", feedback=feedback, peers=labelled, say=cue.say or "", tag=tag)
        elif own and not cue.say:
            text = self.templates.render("round", feedback=feedback, peers=peers)
        else:
            text = self.templates.render("turn", feedback=feedback, peers=peers, say=cue.say or "")
        return text if cue.in_prose else f"{text}\n\n{self.instruction}"

    def peer(self, peer: Turn, prose: bool) -> str:
        """Returns a peer's turn as it is quoted. An agent that answers with grids also sees a program's output."""
        if peer.is_prose:
            return peer.text or self.templates.render("no_reply")
        text, grid = (prose and peer.text) or self.answer(peer.answer), peer.grid()
        if self.settings.direct and peer.answer and peer.answer.program and grid:
            return self.templates.render("program_grid", text=text, grid=self.grid(grid))
        return text

    def feedback(self, turn: Turn, puzzle: Puzzle, readers_own: Turn | None = None, always: bool = False) -> str:
        """Returns how a turn's program did, or "" if that is not shown. `always` shows it without --feedback."""
        is_wanted = self.settings.feedback or (always and turn.answer and turn.answer.program)
        gives_grids = self.settings.own_values_of(turn.model).get("direct")
        if turn.is_prose or not is_wanted or gives_grids or (turn.answer and not turn.answer.program):
            return ""
        disputed = disputed_tests(readers_own.answer, turn.answer) if readers_own and self.settings.disputes else []
        results = self.results(turn.answer, puzzle)
        return f"{results}\n{self.templates.render('dispute', tests=disputed)}" if disputed else results

    def results(self, answer: Answer | None, puzzle: Puzzle) -> str:
        # The text is not stripped, so that an error message keeps any spaces at its end.
        return self.templates.render_unstripped("feedback", **feedback_variables(answer, puzzle)).removesuffix("\n")

    def briefing(self, role: str | None, sees: Sight = "puzzle") -> list[str]:
        """Returns what an agent is told once, after the puzzle: its role and its tools."""
        parts = [self.templates.render(ROLE + role, direct=self.settings.direct)] if role else []
        if self.settings.tools == "none":
            return parts
        limits = [] if sees == "puzzle" else [self.templates.render("tool_without_examples", sees_test=sees == "test")]
        return [*parts, self.tool("offer"), *limits]

    def tool(self, part: str, steps: int | None = None) -> str:
        fenced, steps = self.settings.tool_calls == "fenced", steps or self.settings.tool_steps
        return self.templates.render("tool", part=part, steps=steps, fenced=fenced, direct=self.settings.direct)

    def review(self, candidates: Sequence[Mapping[str, object]]) -> str:
        return self.templates.render("review", candidates=candidates)

    def extraction(self, reply: str, form: str) -> str:
        """Returns the prompt that asks a model to copy the answer out of a reply."""
        return self.templates.render("extract", reply=reply, **self.answer_variables(form, extraction=True))

    def judgement(self, candidates: Sequence[tuple[Grid, str | None]]) -> str:
        shown = [{"grid": self.grid(grid), "program": program} for grid, program in candidates]
        return self.templates.render("judge", candidates=shown)


def unused_tag(text: str) -> str:
    """Returns a tag name that the quoted text does not use, so that no reply can close its own quotation."""
    lowered = "".join(text.lower().split())
    names = (f"reply-{number}" if number > 1 else "reply" for number in itertools.count(1))
    return next(name for name in names if f"</{name}>" not in lowered and f"<{name}>" not in lowered)
