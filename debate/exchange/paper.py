"""Writes the table of a paper as Markdown, LaTeX or CSV: its columns, its caption and the notes under it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from arc import InputError
from arc.difference import Difference
from arc.spreadsheets import csv_lines
from arc.terminal import printable
from debate.analysis.comparison import Comparison
from debate.analysis.labels import dollars, in_prose, metric_title, points, setting_text
from debate.exchange import latex

Row = dict[str, Any]
"""A line of the CSV. Under `settings` it also has the run's settings, of which any may be chosen as a column."""
NONE = "–"


class Column(NamedTuple):
    header: str
    fields: Sequence[str]
    """Its fields in a row. The cell is a dash if the first is None."""
    cell: Callable[..., str] = str
    """Takes the values of those fields."""
    is_text: bool = False


class PaperTable(NamedTuple):
    rows: list[Row]
    columns: dict[str, Column]
    caption: str
    are_columns_chosen: bool


def with_brackets(value: float, low: float, high: float, sign: str = "") -> str:
    """Shows a share and its interval in points, as in "10.8 [5.2, 21.2]"."""
    shown = [points(each, sign).replace("-", "−") for each in (value, low, high)]
    return f"{shown[0]} [{shown[1]}, {shown[2]}]"


def spend_text(amount: float, unit: str) -> str:
    """Shows a spend. Dollars get three significant figures, so that the cost of one task is not rounded to nothing."""
    if unit == "tokens":
        return f"{amount:,.0f}"
    exponent = int(f"{amount:.2e}".partition("e")[2])
    return f"${amount:,.{max(2, 2 - exponent)}f}"


def with_ends(field: str) -> list[str]:
    return [field, f"{field}_low", f"{field}_high"]


def difference_fields(difference: Comparison | Difference | None, against: str | None) -> Row:
    """Returns the fields of a row that give its paired difference from a baseline. Without one they are None."""
    low, high = difference.interval if difference else (None, None)
    return {
        "difference": difference and difference.difference,
        "difference_low": low,
        "difference_high": high,
        "confidence": difference and difference.confidence,
        "p_value": difference and difference.p_adjusted,
        "p_uncorrected": difference and difference.p_value,
        "corrected_for": difference and difference.corrected_for,
        "against": against,
    }


COLUMNS = {
    "name": Column("Run", ["name"], is_text=True),
    "set": Column("Set", ["set"], is_text=True),
    "tasks": Column("Tasks", ["tasks"], "{:,}".format),
    "split": Column("Half", ["split"]),
    "score": Column("Score", with_ends("verdict"), with_brackets),
    "mean": Column("Agents' mean", with_ends("agents"), with_brackets),
    "copy": Column("Copy input", ["copy_input"], points),
    "cost": Column("Cost per task", ["cost_per_task"], lambda cost: spend_text(cost, "cost_usd")),
    "tokens": Column("Tokens per task", ["tokens_per_task"], "{:,.0f}".format),
    "total-cost": Column("Total cost", ["cost_usd"], dollars),
    "difference": Column("Difference", with_ends("difference"), partial(with_brackets, sign="+")),
    "p": Column("p", ["p_value"], lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
    "against": Column("Against", ["against"], in_prose, is_text=True),
    "tested-by": Column("Tested by", ["compared"], metric_title, is_text=True),
}


def chosen_columns(names: Sequence[str], known: dict[str, Column], rows: Sequence[Row]) -> dict[str, Column]:
    """Returns the columns with these names. A setting or a parameter can be one too, and is then added to the rows."""
    columns = {}
    for given in names:
        name, setting = given.strip().replace("_", "-"), given.strip().replace("-", "_")
        if name in known:
            columns[name] = known[name]
        elif any(setting in row["settings"] for row in rows):
            field = f"setting.{setting}"
            for row in rows:
                row[field] = setting_text(setting, row["settings"][setting]) if setting in row["settings"] else None
            is_text = not all(re.fullmatch(r"[a-z\d.-]{0,8}", row[field] or "") for row in rows)
            columns[field] = Column(setting.replace("_", " ").capitalize(), [field], is_text=is_text)
        else:
            raise InputError(f"--columns: there is no column {given}; there are {', '.join(known)} and the settings")
    return columns


def cells_of(table: PaperTable) -> list[list[str]]:
    """Returns the header and the rows, each cell on one line."""
    lines = [[column.header for column in table.columns.values()]]
    for row in table.rows:
        values = [[row[field] for field in column.fields] for column in table.columns.values()]
        pairs = zip(table.columns.values(), values, strict=True)
        lines.append([NONE if given[0] is None else on_one_line(column.cell(*given)) for column, given in pairs])
    return lines


def with_notes(table: PaperTable) -> tuple[list[list[str]], list[str]]:
    """Returns the cells and the notes. A caveat of only some rows gets a number, which those rows carry."""
    rows_by_caveat = defaultdict(list)
    for place, row in enumerate(table.rows, 1):
        for caveat in dict.fromkeys(row["caveats"]):
            rows_by_caveat[on_one_line(caveat)].append(place)
    cells, marks = cells_of(table), defaultdict(list)
    shared = [caveat for caveat, places in rows_by_caveat.items() if len(places) == len(table.rows)]
    notes = [f"{'All rows: ' if len(table.rows) > 1 else ''}{' '.join(shared)}"] if shared else []
    for number, caveat in enumerate((caveat for caveat in rows_by_caveat if caveat not in shared), 1):
        notes.append(f"({number}) {caveat}")
        for place in rows_by_caveat[caveat]:
            marks[place].append(str(number))
    for place, numbers in marks.items():
        cells[place][0] += f" ({', '.join(numbers)})"
    return cells, notes


def as_markdown(table: PaperTable) -> str:
    (header, *body), notes = with_notes(table)
    is_text = sides_of(table)
    escaped = [[in_markdown(cell) if text else cell for cell, text in zip(row, is_text, strict=True)] for row in body]
    rule = ["---" if text else "---:" for text in is_text]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *escaped)]
    return "\n\n".join(["\n".join(lines), *map(in_markdown, [table.caption, *notes])]) + "\n"


def sides_of(table: PaperTable) -> list[bool]:
    """Says which columns hold words, which must be escaped and may need wrapping. The first one names the rows."""
    return [place == 0 or column.is_text for place, column in enumerate(table.columns.values())]


def in_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", on_one_line(text))


def as_latex(table: PaperTable) -> str:
    (header, *body), notes = with_notes(table)
    return latex.table(header, body, sides_of(table), on_one_line(table.caption), notes)


def on_one_line(text: str) -> str:
    return " ".join(printable(text).split())


def as_csv(table: PaperTable) -> str:
    fields = [field for field in table.rows[0] if field != "settings"]
    if table.are_columns_chosen:
        fields = [*(field for column in table.columns.values() for field in column.fields), "caveats"]
    lines = csv_lines(
        {field: row[field] for field in fields} | {"caveats": " ".join(row["caveats"])} for row in table.rows
    )
    return "".join(lines)


FORMATS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}
