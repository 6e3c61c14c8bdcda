"""Tests that a user's templates render, before any call is sent."""

from dataclasses import asdict

from arc import Puzzle
from debate.prompts.prompts import Cue, Prompts
from debate.store.records import Answer, Trial, Turn
from sandbox import CellOutcome


def roles_of(prompts: Prompts) -> set[str]:
    """Returns every role that can occur. It tries each model in each seat, because voting may seat any anywhere."""
    settings = prompts.settings
    roles = {settings.role_of(seat, model) for seat in range(settings.agents) for model in settings.model}
    return {role for role in roles if role}


def render_once(prompts: Prompts, puzzle: Puzzle) -> None:
    """Renders the templates of later calls once, so that a faulty one is refused before the first call."""
    trials = [Trial(grid=grid, error="error", passed=False) for grid in (None, [[0]])]
    turn = Turn(round=1, seat=0, model="", answer=Answer(grids=[[[0]]], program="program", trials=trials))
    for each in map(prompts.for_model, prompts.settings.model):
        for cue in (Cue(), Cue([turn]), Cue([turn], "say"), Cue([turn], "say", ["label"], tagged=True)):
            each.cue(puzzle, turn, cue, prose=True)
        for role in [None, *roles_of(prompts)]:
            each.briefing(role, "test")
        each.puzzle(puzzle, [puzzle])
        each.test_inputs(puzzle)
        each.extraction("text", each.settings.answer_format)
    prompts.judgement([(puzzle.tests[0], "program")])
    prompts.review([{"grid": "grid", "reasoning": ["text"], "program": ["text"], "results": "text"}])
    prompts.templates.render("cell", fenced=True, **asdict(CellOutcome("head", 1, "tail", "error", "this cell")))
    for name in ("viewed", "viewed_prose"):
        prompts.templates.render(name, prose="text", mirrored=True, degrees=90, colours=[("1", "2")])
    for name in ("retry", "planted", "no_reply"):
        prompts.templates.render(name)
