"""Defines the section, of which every output is a rendering. Its texts are finished, so renderers only lay them out."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from debate.display.phrases import NONE


class Column(NamedTuple):
    header: str
    cells: Sequence[str | None]
    is_text: bool = False
    """False for figures, which are aligned right."""


class Section(NamedTuple):
    title: str
    columns: Sequence[Column] = ()
    notes: Sequence[str] = ()
    records: Sequence[dict[str, Any]] = ()
    """The rows' unrounded numbers, where they can be saved as CSV."""

    @property
    def header(self) -> list[str]:
        return [column.header for column in self.columns]

    @property
    def rows(self) -> list[list[str]]:
        """The cells, with a dash for None. A column may end early."""
        length = max((len(column.cells) for column in self.columns), default=0)
        filled = [[*column.cells, *[""] * (length - len(column.cells))] for column in self.columns]
        return [[NONE if cell is None else cell for cell in row] for row in zip(*filled, strict=True)]

    @property
    def is_empty(self) -> bool:
        return not (self.rows or self.notes)


def columns_of(headers: Sequence[str], rows: Iterable[Sequence[object]], texts: int = 1) -> list[Column]:
    """Turns rows into columns, of which the first `texts` hold words. Without rows there are none."""
    by_column = zip(*([None if cell is None else str(cell) for cell in row] for row in rows), strict=True)
    return [
        Column(header, cells, index < texts)
        for index, (header, cells) in enumerate(zip(headers, by_column, strict=False))
    ]


def filled(*columns: Column) -> list[Column]:
    """Returns those of the columns that have a cell."""
    return [column for column in columns if any(column.cells)]
