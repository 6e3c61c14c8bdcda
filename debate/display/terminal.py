"""Renders sections and other text for the terminal. Everything passes through `printable`, and rich's markup is off."""

import json
import os
import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.table import Table

from arc.terminal import printable
from debate.display.sections import Section

PIPED_WIDTH = 200
PROSE_WIDTH = 100


def console(stderr: bool = False) -> Console:
    """Returns a console as wide as the terminal or as $COLUMNS. Without either it is wide enough for any table."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not (made.is_terminal or os.environ.get("COLUMNS", "").isdigit()):
        made.width = PIPED_WIDTH
    return made


def out(*parts: RenderableType, style: str | None = None) -> None:
    """Prints each part on standard output, or an empty line if there is none."""
    for part in parts or [""]:
        if isinstance(part, str):
            console().print(printable(part), style=style, soft_wrap=True)
        else:
            console().print(part, style=style)


def wrapped(text: str, widest: int = PROSE_WIDTH, first: str = "", rest: str = "") -> str:
    """Breaks a paragraph into lines that fit the terminal. `first` and `rest` stand at the start of its lines."""
    width = max(len(first) + 1, min(widest, console().width))
    return textwrap.fill(printable(text), width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def fits_across(made: Table) -> bool:
    """Says whether a table fits the terminal's width without breaking any cell."""
    terminal = console()
    return terminal.measure(made, options=terminal.options.update_width(10_000)).maximum <= terminal.width


def print_section(section: Section) -> None:
    out("", section.title, style="bold")
    out(*table_of(section), *map(wrapped, section.notes))


def table_of(section: Section) -> list[RenderableType]:
    """Returns a section's table. If that is too wide, its widest words move under it, each after its row's name."""
    if not section.columns:
        return []
    is_text = [column.is_text for column in section.columns]
    whole = table(section.header, section.rows, is_text)
    movable = [index for index, column in enumerate(section.columns) if index and column.is_text]
    if fits_across(whole) or not movable:
        return [whole]
    rows, header = section.rows, section.header
    widest = max(movable, key=lambda index: max(len(row[index]) for row in rows))
    legend = [wrapped(row.pop(widest), first=f"{row[0]}  ", rest=" " * (len(row[0]) + 2)) for row in rows]
    del header[widest], is_text[widest]
    return [table(header, rows, is_text), "", *legend]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=lambda record: record.model_dump()))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], is_text: Sequence[bool] = ()) -> Table:
    """Makes a table without borders. A column that is not marked as text is aligned right, if any is marked."""
    made = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        is_figure = bool(is_text) and not is_text[index]
        made.add_column(
            printable(header), justify="right" if is_figure else "left", overflow="fold", no_wrap=header == "run"
        )
    for row in rows:
        made.add_row(*map(as_cell, row))
    return made


def as_cell(value: object) -> str:
    if value is None:
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))
