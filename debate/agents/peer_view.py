"""Prepares a turn for its readers: it makes the turn's text, and maps the answer into each reader's view.

Stored answers are always in the original view. A turn's text is not stored, but is made from its reply.
"""

import ast
import itertools
import re
from collections.abc import Iterator

from arc import Grid
from arc.grid import NAMES
from arc.views import ORIGINAL, View
from debate.answers.notation import grid_spans
from debate.answers.parsed import said
from debate.answers.programs import ENTRIES, parse
from debate.models.chat import Reply
from debate.models.markers import with_usual_markers
from debate.prompts.prompts import Cue, Prompts
from debate.store.records import Answer, Turn
from debate.store.store import Store

ANSWER_PARTS = re.compile(r"```.*?(?:```|\Z)|<answer>.*?(?:</answer>|\Z)|^def .*?(?=^\S|\Z)", re.S | re.M | re.I)


def with_text(turn: Turn, reply: Reply, prompts: Prompts) -> Turn:
    """Returns the turn with its text. An answer that came from another call is appended, so that peers see it."""
    text = said(reply)
    if turn.read_by not in (None, "rules"):
        own = prompts.for_model(turn.model)
        text += f"\n\n{own.answer(seen_in(turn.view, turn, own).answer)}"
    return turn.model_copy(update={"text": text})


def with_stored_text(turn: Turn, store: Store, prompts: Prompts) -> Turn:
    """Returns a stored turn with the text that it had during its debate, rebuilt from the stored reply."""
    reply = store.reply(turn.calls[0].key) if turn.calls else None
    markers = prompts.for_model(turn.model).settings.markers_of(turn.model)
    return with_text(turn, with_usual_markers(reply or Reply(), markers), prompts)


def cue_seen_in(view: View, cue: Cue, prompts: Prompts) -> Cue:
    return cue._replace(reads=[seen_in(view, turn, prompts) for turn in cue.reads])


def mapped_back(answer: Answer, view: View, prompts: Prompts) -> Answer:
    """Maps an answer from its author's view back to the original view.

    A program is also kept as it was written, to be shown to its author and adapted to other views.
    """
    if view == ORIGINAL:
        return answer
    program = answer.program and adapted(answer.program, view, prompts)
    return with_grids_in(answer, view.inverse()).model_copy(update={"program": program, "as_written": answer.program})


def seen_in(view: View, turn: Turn, prompts: Prompts) -> Turn:
    """Returns a turn as it is shown to an agent with this view.

    Words about directions and colours cannot be mapped. So a reader in another view gets a note on how the author's
    view differs, then the prose without its grids and code, and then the mapped answer.
    """
    if view == turn.view == ORIGINAL:
        return turn
    to_author = view.inverse().then(turn.view)
    answer = turn.answer and with_grids_in(turn.answer, view)
    if answer and answer.program:
        answer = answer.model_copy(update={"program": adapted(answer.as_written or answer.program, to_author, prompts)})
    if to_author == ORIGINAL:
        return turn.model_copy(update={"answer": answer})
    text = with_view_note(turn, to_author, prompts)
    if not turn.is_prose:
        text += f"\n{prompts.answer(answer)}"
    return turn.model_copy(update={"answer": answer, "text": text})


def with_view_note(turn: Turn, to_author: View, prompts: Prompts) -> str:
    """Returns the turn's reasoning under a note on its author's view.

    A turn in prose keeps its grids and code, because it has no mapped answer to replace them.
    """
    names = NAMES if prompts.settings.grid_format == "words" else list(map(str, range(10)))
    return prompts.templates.render(
        "viewed_prose" if turn.is_prose else "viewed",
        prose=turn.text if turn.is_prose else prose_of(turn.text),
        mirrored=to_author.mirrored,
        degrees=90 * to_author.quarter_turns,
        colours=[(names[theirs], names[ours]) for ours, theirs in enumerate(to_author.colours) if theirs != ours],
    )


def prose_of(text: str) -> str:
    """Returns the text without its code and grids."""
    text = ANSWER_PARTS.sub("", text)
    kept_backwards: list[str] = []
    position = len(text)
    for span in reversed(grid_spans(text, words=True)):
        if span.listed or span.rows > 1:
            kept_backwards += reversed(text[span.end : position])
            if span.end > position:  # A row's remark holds a list. Stored prompts lack this much after it too.
                del kept_backwards[position - span.end :]
            position = span.start
    return (text[:position] + "".join(reversed(kept_backwards))).strip()


def with_grids_in(answer: Answer, view: View) -> Answer:
    """Returns the answer with all its grids mapped by `view`, including its results on the training pairs."""

    def mapped(grid: Grid | None) -> Grid | None:
        return grid and view.grid(grid)

    trials = [trial.model_copy(update={"grid": mapped(trial.grid)}) for trial in answer.trials]
    return answer.model_copy(update={"grids": list(map(mapped, answer.grids)), "trials": trials})


def adapted(program: str, to_author: View, prompts: Prompts) -> str:
    """Wraps a program for another view: `to_author` maps the input, and its inverse maps the output back."""
    if to_author == ORIGINAL:
        return program
    tree = parse(program)
    defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)] if tree else []
    entry = next((name for name in ENTRIES if name in defined), None)
    if tree is None or entry is None:  # it fails in any view
        return program
    inner = next(name for number in itertools.count(1) if (name := f"solve_in_view_{number}") not in program)
    return prompts.templates.render(
        "adapter",
        program=renamed(program, tree, entry, inner),
        inner=inner,
        there=dict(enumerate(to_author.colours)),
        back=dict(enumerate(to_author.inverse().colours)),
        mirrored=to_author.mirrored,
        turns=to_author.quarter_turns,
    )


def renamed(program: str, tree: ast.Module, old: str, new: str) -> str:
    """Renames a function's definition and its uses, but no attribute, string or comment that has the same name."""
    definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == old]
    uses = list(uses_of(old, tree))
    lines = program.encode().splitlines(keepends=True)  # the tree counts columns in bytes
    for number, column in sorted(((node.lineno - 1, node.col_offset) for node in definitions + uses), reverse=True):
        lines[number] = lines[number][:column] + lines[number][column:].replace(old.encode(), new.encode(), 1)
    return b"".join(lines).decode()


def uses_of(name: str, tree: ast.AST) -> Iterator[ast.Name]:
    """Yields the uses of a name, except inside a function whose parameter or inner function shadows it."""
    pending = [tree]  # A long sum is nested too deeply for recursion.
    while pending:
        node = pending.pop()
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name) and node.id == name:
            yield node
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            parameters = [each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
            if name in parameters + [each.name for each in children if isinstance(each, ast.FunctionDef)]:
                children = [node.args]  # defaults are evaluated outside
        pending += children
