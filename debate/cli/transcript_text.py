"""Prints one debate as text and coloured grids."""

from collections.abc import Sequence
from textwrap import shorten

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text

from arc import Grid, Puzzle
from arc.grid import PALETTE
from arc.terminal import printable
from debate.analysis.transcript import Transcript
from debate.display.phrases import capitalised, count
from debate.display.terminal import out
from debate.graph.graph import words_of
from debate.graph.timeline import Hearing, Timeline, troubles_of
from debate.store.records import Receipt, Turn

DARK = (0, 1, 9)
BRIEF_PROSE = 140


def print_examples(puzzle: Puzzle) -> None:
    for number, pair in enumerate(puzzle.train, 1):
        side_by_side((f"training pair {number}", pair.input), ("output", pair.output))


def print_transcript(case: Transcript, prompts: bool) -> None:
    """Prints the method's turns in the order in which they were taken, and then what each arm came to."""
    solutions = solutions_of(case)
    for index, given, solution in zip(case.tests, case.puzzle.tests, solutions, strict=True):
        side_by_side((f"test {index + 1} input (seed {case.seed})", given), ("solution", solution))
    timeline = Timeline(case)
    for number, wave in enumerate(timeline.waves, 1):
        out(f"══ {timeline.wave_title(number)}", style="bold")
        for turn in wave:
            print_turn(timeline, turn, prompts)
    for test in range(len(case.tests)):
        for hearing in timeline.hearings(test):
            print_hearing(timeline, hearing, prompts)
    for planted in case.debate.planted_answers:
        if planted.answer and planted.answer.program:
            out("══ A program that the protocol planted and returned", style="bold")
            out(planted.answer.program, "")
    out("══ Outcome", style="bold")
    print_outcome(timeline)
    for control in (Timeline(case, arm) for arm in case.shown_arms if arm != timeline.arm):
        print_control(control)
    for sentence in troubles_of(case):
        out(sentence)


def print_turn(timeline: Timeline, turn: Turn, prompts: bool) -> None:
    returned = ", returned by the protocol" if timeline.is_returned(turn.id) else ""
    who = f"{capitalised(label_of(timeline, turn))} ({timeline.about(turn)})"
    out(f"── {who}: {turn.status}{returned}", style="bold")
    if turn.reads:
        out(f"Read {', '.join(timeline.reads(turn))}. {timeline.shown(turn)}".rstrip(), style="dim")
    if turn.say:
        out(f"{timeline.instruction_title(turn)}: {turn.say}", style="dim")
    for number, step in enumerate(turn.steps, 1):
        for cell in step.cells:
            out(f"[step {number}] ran", cell.source)
            out(f"[step {number}] got back", cell.output, style="dim")
    print_calls(timeline.case, turn.calls, prompts)
    if turn.is_prose:
        out()
        return
    if passes := timeline.passes(turn):
        crashes = dict.fromkeys(timeline.crash(turn, test) for test in range(len(timeline.case.tests)))
        out(f"The program {passes}.", *(str(crash) for crash in crashes if crash))
    solutions = solutions_of(timeline.case) if turn.is_scored else [None]
    answers = [(turn.grid(test), solution) for test, solution in enumerate(solutions)]
    side_by_side(*((timeline.answer_title(turn) + mark(grid, solution), grid) for grid, solution in answers))


def print_hearing(timeline: Timeline, hearing: Hearing, prompts: bool) -> None:
    case, ruling = timeline.case, hearing.ruling
    solution, model = solutions_of(case)[ruling.test], case.run.settings.judge_model
    out(f"══ Judge ({model}){on_test(case, ruling.test)}: {hearing.outcome}", style="bold")
    numbered = list(enumerate(hearing.candidates, 1))
    side_by_side(*((f"candidate {number}{mark(each.grid, solution)}", each.grid) for number, each in numbered))
    for number, candidate in numbered:
        out(f"Candidate {number} is from {timeline.authors(candidate.turns)}.", style="dim")
    if hearing.shortening:
        out(hearing.shortening, style="dim")
    print_calls(case, ruling.calls, prompts)
    out()


def print_outcome(timeline: Timeline) -> None:
    case = timeline.case
    for sentence in timeline.ending():
        out(sentence)
    if not timeline.has_verdict:
        return
    for test, solution in enumerate(solutions_of(case)):
        for sentence in filter(None, (timeline.judges_part(test), timeline.tie(test))):
            out(sentence)
        name, attempts = f"answer{on_test(case, test)}", enumerate(timeline.attempts(test), 1)
        grids: list[tuple[str, Grid | None]]
        grids = [(f"{name}, attempt {number}{mark(grid, solution)}", grid) for number, grid in attempts]
        side_by_side(*grids or [(name, None)])


def print_control(timeline: Timeline) -> None:
    record = timeline.record
    verdict = f", verdict {timeline.verdict_name}" if timeline.has_verdict else ""
    out(f"══ For comparison, {timeline.title}: {count(len(record.turns), 'turn')}{verdict}", style="bold")
    if borrowing := timeline.borrowing():
        out(borrowing)
    print_outcome(timeline)
    if record.complete and not timeline.has_verdict:  # a probe, of which only the agents' last answers tell
        made_up = [turn for turn in record.planted if not turn.borrowed_from]
        side_by_side(*(answer_of(timeline, turn) for turn in [*made_up, *record.final_turns]))


def print_calls(case: Transcript, calls: Sequence[Receipt], prompts: bool) -> None:
    for call in calls:
        if prompts:
            for message in case.request(call).messages:
                picture = ", with a picture" if message.images else ""
                code = [each.arguments for each in message.calls]
                out(f"[sent as {message.role}{picture}]", message.text, *code, style="dim")
            out("[reply]")
        out(case.reply(call).text)


def in_brief(case: Transcript) -> Group:
    """Draws the first test input and its solution, each wave's answers, and how the debate ended."""
    timeline = Timeline(case)
    parts: list[RenderableType] = [
        Text(printable(f"A first transcript, on task {case.task.id}, while the rest run:"), style="bold"),
        row_of([("test input", case.puzzle.tests[0]), ("solution", solutions_of(case)[0])]),
    ]
    for wave in timeline.waves:
        parts.append("")
        for turn in (turn for turn in wave if turn.is_prose):
            words = shorten(words_of(case, turn), BRIEF_PROSE, placeholder=" …") or f"({turn.status})"
            parts.append(Text(printable(f"{label_of(timeline, turn)}: {words}")))
        if answers := [answer_of(timeline, turn) for turn in wave if not turn.is_prose]:
            parts.append(row_of(answers))
    parts.append("")
    if ending := timeline.ending():
        parts += [Text(printable(" ".join(ending))), ""]
    return Group(*parts)


def answer_of(timeline: Timeline, turn: Turn) -> tuple[str, Grid | None]:
    """Returns a turn's grid for the first test input, under a label."""
    kept = "" if timeline.author(turn) is turn else f", {timeline.answer_title(turn)}"
    solution = solutions_of(timeline.case)[0] if turn.is_scored else None
    return label_of(timeline, turn) + kept + mark(turn.grid(), solution), turn.grid()


def label_of(timeline: Timeline, turn: Turn) -> str:
    return (f"round {turn.round}, " if timeline.is_named_by_round(turn) else "") + timeline.speaker(turn)


def solutions_of(case: Transcript) -> Sequence[Grid | None]:
    return case.solutions or [None for _ in case.tests]


def on_test(case: Transcript, test: int) -> str:
    return f" on test {case.tests[test] + 1}" if len(case.tests) > 1 else ""


def mark(grid: Grid | None, solution: Grid | None) -> str:
    if solution is None or grid is None:
        return ""
    return ": right" if grid == solution else ": wrong"


def side_by_side(*grids: tuple[str, Grid | None]) -> None:
    out(row_of(grids), "")


def row_of(grids: Sequence[tuple[str, Grid | None]]) -> Columns:
    return Columns([drawn(label, grid) for label, grid in grids], padding=(0, 3))


def drawn(label: str, grid: Grid | None) -> Text:
    text = Text(printable(label), no_wrap=True)
    if grid is None:
        return text.append("\nnone")
    for row in grid:
        text.append("\n")
        for cell in row:
            text.append(f"{cell} ", f"{'#bbbbbb' if cell in DARK else '#000000'} on {PALETTE[cell]}")
    return text
