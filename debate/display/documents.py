"""Renders a section as Markdown, LaTeX, CSV, HTML or data. In a paper, its title is the table's caption."""

import re
from collections.abc import Iterable
from html import escape
from typing import Any

from arc.spreadsheets import csv_lines
from arc.terminal import printable
from debate.display import latex
from debate.display.sections import Section


def as_markdown(section: Section) -> str:
    is_text = sides_of(section)
    body = [
        [in_markdown(cell) if text else cell for cell, text in zip(row, is_text, strict=True)] for row in section.rows
    ]
    rule = ["---" if text else "---:" for text in is_text]
    lines = [f"| {' | '.join(cells)} |" for cells in (section.header, rule, *body)]
    return "\n\n".join(["\n".join(lines), *map(in_markdown, [section.title, *section.notes])]) + "\n"


def sides_of(section: Section) -> list[bool]:
    """Says which columns hold words, which must be escaped and may need wrapping. The first one names the rows."""
    return [place == 0 or column.is_text for place, column in enumerate(section.columns)]


def in_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", on_one_line(text))


def as_latex(section: Section) -> str:
    body = [list(map(on_one_line, row)) for row in section.rows]
    title, *notes = map(on_one_line, [section.title, *section.notes])
    return latex.table(section.header, body, sides_of(section), title, notes)


def on_one_line(text: str) -> str:
    return " ".join(printable(text).split())


def as_csv(section: Section) -> str:
    return "".join(csv_lines(section.records))


def as_html(section: Section) -> str:
    """Returns the section for a notebook."""
    head = f"<thead><tr>{elements('th', section.header)}</tr></thead>"
    body = "".join(f"<tr>{elements('td', row)}</tr>" for row in section.rows)
    table = f"<table><caption>{escape(section.title)}</caption>{head}<tbody>{body}</tbody></table>"
    # These classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{elements("p", section.notes)}</div>'


def as_data(section: Section) -> dict[str, Any]:
    """Returns the section for the report's page."""
    return {"title": section.title, "header": section.header, "rows": section.rows, "notes": section.notes}


def elements(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


FORMATS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}
