"""The terminal. Everything printed passes through `printable`, and rich's markup is off."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.table import Table

from arc.terminal import printable

PIPED_WIDTH = 200


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = PIPED_WIDTH
    return made


def out(*parts: RenderableType, style: str | None = None) -> None:
    for part in parts or [""]:
        console().print(
            printable(part) if isinstance(part, str) else part, style=style, soft_wrap=isinstance(part, str)
        )


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    made = Table(box=None, pad_edge=False)
    for header in headers:
        made.add_column(header, overflow="fold", no_wrap=header == "run")
    for row in rows:
        made.add_row(
            *(
                printable("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell))
                for cell in row
            )
        )
    return made
