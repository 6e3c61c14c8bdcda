"""Finds the final program in free text. The program is only parsed here, and runs only in the sandbox."""

import ast
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator

from debate.answers.parsed import ParsedAnswer, without_thinking

ENTRIES = ("solve", "transform", "solver")
DEFINES_ANSWER = re.compile(rf"^[^\S\n]*def (?:{'|'.join(ENTRIES)})\b", re.M)
MAX_PROGRAM = 100_000
FENCED = re.compile(r"(?:```|~~~)[^\n`~]{0,80}\n(.*?)(^[ \t]*(?:```|~~~)|```[ \t]*$|\Z)", re.S | re.M)
TAG = re.compile(r"</?(?:answer|code)>")
CODE_LINE = re.compile(
    r"(?:def|class) \w+ ?[(:]|import \w|from [\w.]+ import |[@#]|[A-Za-z_][\w, ]{0,80}(?::[^=]{1,80})?= ?"
)


def find_program(reply: str) -> ParsedAnswer | None:
    """Returns the last block that defines the solving function, with the helpers that it needs from other blocks."""
    text = without_thinking(reply)
    blocks = list(code_blocks(text))
    for entry in ENTRIES:
        defining = [block for block in blocks if re.search(rf"^def {entry}\b", str(block.value), re.M)]
        if defining:
            last = defining[-1]
            source = str(last.value)
            tree = parse(source)
            if tree is None:  # a closed block is an answer with a syntax error; an open one was cut off
                return last if last.closed and len(source) <= MAX_PROGRAM else None
            position = next(index for index, block in enumerate(blocks) if block is last)
            others = [str(block.value) for block in [*blocks[position + 1 :], *blocks[:position]]]
            # If a later block was left open, the model may have been replacing this program.
            closed = last.closed and text.count("```") % 2 == 0
            return ParsedAnswer(with_helpers(without_demonstration(source, tree, entry), others), last.text, closed)
    return None


def code_blocks(text: str) -> Iterator[ParsedAnswer]:
    position = 0
    for block in FENCED.finditer(text):
        yield from bare_code(text[position : block.start()])
        yield ParsedAnswer(
            textwrap.dedent(block[1].replace("\r\n", "\n")).strip(), block[1].strip(), closed=bool(block[2])
        )
        position = block.end()
    yield from bare_code(text[position:])


def bare_code(text: str) -> Iterator[ParsedAnswer]:
    """Yields each run of unfenced lines that looks like code and defines a function."""
    lines: list[str] = []
    for line in [*TAG.sub("\n", text).splitlines(), "end"]:
        if CODE_LINE.match(line) or (lines and line[:1] in " \t)]}"):
            lines.append(line)
        elif lines:
            source, lines = "\n".join(lines).strip(), []
            if re.search(r"^def ", source, re.M):
                yield ParsedAnswer(source, source)


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source) if len(source) <= MAX_PROGRAM else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def without_demonstration(source: str, tree: ast.Module, entry: str) -> str:
    """Removes the lines at the end that try the function out, since they often use names that are never defined."""
    definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    reaching = with_its_callers(entry, definitions)
    closing = [node for node in tree.body if definitions and node.lineno > definitions[-1].lineno]
    if not any(called_by(node) & reaching for node in closing):
        return source
    needed = set().union(*map(free_names, definitions))
    lines = source.split("\n")
    for node in reversed(closing):
        if needed & {*bound_by(node), *filled_by(node)} and not called_by(node) & reaching:
            needed |= free_names(node)
        else:
            lines[node.lineno - 1 : node.end_lineno] = [""] * len(lines[node.lineno - 1 : node.end_lineno])
    return "\n".join(lines).rstrip()


def with_its_callers(entry: str, definitions: list[ast.FunctionDef | ast.ClassDef]) -> set[str]:
    """Returns `entry`, and the names of the definitions that call it directly or through others."""
    callers = defaultdict(list)
    for node in definitions:
        for name in called_by(node):
            callers[name].append(node.name)
    reaching, pending = set(), [entry]
    while pending:
        reaching.add(name := pending.pop())
        pending += callers.pop(name, [])
    return reaching


def called_by(node: ast.stmt) -> set[str]:
    return {part.func.id for part in ast.walk(node) if isinstance(part, ast.Call) and isinstance(part.func, ast.Name)}


def with_helpers(source: str, others: list[str]) -> str:
    """Returns the source, preceded by the definitions that it needs from the `others`.

    If a name is defined several times, the last definition in `others` is taken, together with the later statements
    that fill it in, such as `table[1] = 2`.
    """
    offered: list[tuple[ast.stmt, str]] = []
    providers: dict[str, list[int]] = {}
    for other in others:
        lines = other.split("\n")
        for node in tree.body if (tree := parse(other)) else []:
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            for name in filled_by(node) & providers.keys():
                providers[name].append(len(offered))
            providers |= {name: [len(offered)] for name in bound_by(node)}
            offered.append((node, "\n".join(lines[first - 1 : node.end_lineno])))
    pending = tree.body if (tree := parse(source)) else []
    known = {name for node in pending for name in bound_by(node)}
    taken: set[int] = set()
    while pending:
        for name in (free_names(pending.pop()) - known) & providers.keys():
            known.add(name)
            pending += [offered[index][0] for index in providers[name] if index not in taken]
            taken.update(providers[name])
    helpers = [offered[index][1] for index in sorted(taken)]
    # Each statement brings its whole line, so one long line of many could be repeated thousands of times.
    return "\n\n".join([*(helpers if sum(map(len, helpers)) <= MAX_PROGRAM else dict.fromkeys(helpers)), source])


def filled_by(node: ast.stmt) -> set[str]:
    """Returns the names whose values a statement changes in place, as `rows.append(row)` does."""
    names = set()
    for part in ast.walk(node) if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.For) else ():
        match part:
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()) | ast.AugAssign(target=ast.Name(id=name)):
                names.add(name)
            case ast.Attribute(value=ast.Name(id=name), attr="append" | "extend" | "update" | "add"):
                names.add(name)
    return names


def bound_by(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.Import() | ast.ImportFrom():
            return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
        case ast.Assign() | ast.AnnAssign():
            return [part.id for part in ast.walk(node) if isinstance(part, ast.Name) and type(part.ctx) is ast.Store]
    return []


def free_names(node: ast.stmt) -> set[str]:
    """Returns the names that a statement uses without assigning them or taking them as parameters."""
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
    local = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return {name.id for name in names} - local - {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
