"""Turns records into the table of a paper: it chooses the columns, and numbers the notes."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from arc import InputError
from debate.analysis.comparison import Comparison
from debate.analysis.notes import Note
from debate.display.names import metric_title, side_title
from debate.display.phrases import NONE, dollars, per_task_text, points, setting_text
from debate.display.sections import Column, Section
from debate.display.wording import sentence_of, sentences_of, shared_notes

Record = dict[str, Any]
"""A line of the CSV. It also has its `notes`, and the run's `settings`, of which any may be chosen as a column."""


class Field(NamedTuple):
    """Says how a column is made from the records."""

    header: str
    keys: Sequence[str]
    show: Callable[..., str] = str
    """Takes a record's values for those keys, unless the first is None."""
    is_text: bool = False

    def cell(self, record: Record) -> str | None:
        values = [record[key] for key in self.keys]
        return None if values[0] is None else self.show(*values)


def with_brackets(value: float, low: float, high: float, sign: str = "") -> str:
    """Shows a share and its interval in points, as in "10.8 [5.2, 21.2]"."""
    shown = [points(each, sign).replace("-", "−") for each in (value, low, high)]
    return f"{shown[0]} [{shown[1]}, {shown[2]}]"


def with_ends(field: str) -> list[str]:
    return [field, f"{field}_low", f"{field}_high"]


def difference_record(difference: Comparison | None) -> Record:
    """Returns the part of a record that gives its paired difference from a baseline. Without one it is all None."""
    low, high = difference.interval if difference else (None, None)
    return {
        "difference": difference and difference.difference,
        "difference_low": low,
        "difference_high": high,
        "confidence": difference and difference.confidence,
        "p_value": difference and difference.p_adjusted,
        "p_uncorrected": difference and difference.p_value,
        "corrected_for": difference and difference.corrected_for,
        "against": difference and difference.second.name,
    }


FIELDS = {
    "name": Field("Run", ["name"], is_text=True),
    "set": Field("Set", ["set"], is_text=True),
    "tasks": Field("Tasks", ["tasks"], "{:,}".format),
    "split": Field("Half", ["split"]),
    "score": Field("Score", with_ends("verdict"), with_brackets),
    "mean": Field("Agents' mean", with_ends("agents"), with_brackets),
    "copy": Field("Copy input", ["copy_input"], points),
    "cost": Field("Cost per task", ["cost_per_task"], lambda cost: per_task_text(cost, "cost_usd")),
    "tokens": Field("Tokens per task", ["tokens_per_task"], "{:,.0f}".format),
    "total-cost": Field("Total cost", ["cost_usd"], dollars),
    "difference": Field("Difference", with_ends("difference"), partial(with_brackets, sign="+")),
    "p": Field("p", ["p_value"], lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
    "against": Field("Against", ["against"], side_title, is_text=True),
    "tested-by": Field("Tested by", ["compared"], metric_title, is_text=True),
}


def chosen_fields(names: Sequence[str], known: dict[str, Field], rows: Sequence[Record]) -> dict[str, Field]:
    """Returns the columns with these names. A setting or a parameter can be one too, and is then added to the rows.

    - `name`, `set`, `tasks`, `split`: The run or the method, its set of tasks, its number of scored tasks, and its
      half.
    - `score`: The headline score with its 95% interval.
    - `mean`, `copy`: The agents' mean, and the score for copying the input. Neither goes with --at-cost.
    - `cost`, `tokens`, `total-cost`: What one repeat of the method spent on a task, and its dollars for all tasks. None
      of these goes with --at-cost.
    - `difference`, `p`, `against`: The paired difference with its interval, its corrected p-value, and its baseline.
    - `tested-by`: The metric of that difference, which the CSV calls `compared`. It does not go with --at-cost.
    - `range`, `between`: With --at-cost, the least and the most that the method's runs spent, and the two sizes from
      which its score was found.
    """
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
            columns[field] = Field(setting.replace("_", " ").capitalize(), [field], is_text=is_text)
        else:
            raise InputError(f"--columns: there is no column {given}; there are {', '.join(known)} and the settings")
    return columns


def section_of(
    records: Sequence[Record], fields: Mapping[str, Field], caption: Sequence[str], is_chosen: bool
) -> Section:
    """Returns the table. If the user chose its columns, the CSV has only those too."""
    columns = [
        Column(field.header, [field.cell(record) for record in records], field.is_text) for field in fields.values()
    ]
    notes, marks = footnotes([record["notes"] for record in records])
    marked = [f"{cell or NONE}{mark}" for cell, mark in zip(columns[0].cells, marks, strict=True)]
    keys = [key for field in fields.values() for key in field.keys] if is_chosen else list(records[0])
    saved = [
        {key: record[key] for key in keys if key not in ("settings", "notes")}
        | {"caveats": " ".join(sentences_of(record["notes"]))}
        for record in records
    ]
    return Section(" ".join(caption), [columns[0]._replace(cells=marked), *columns[1:]], notes, saved)


def footnotes(notes_by_row: Sequence[Sequence[Note]]) -> tuple[list[str], list[str]]:
    """Returns the notes, and the mark of each row. A note on only some rows gets a number, which those rows carry."""
    rows = list(map(str, range(len(notes_by_row))))
    shared = shared_notes(zip(rows, notes_by_row, strict=True), any_figures=False)
    general = sentences_of(each.note for each in shared if each.owners == rows)
    numbered = dict(enumerate((each for each in shared if each.owners != rows), 1))
    notes = [f"{'All rows: ' if len(rows) > 1 else ''}{' '.join(general)}"] if general else []
    notes += [f"({number}) {sentence_of(each.note)}" for number, each in numbered.items()]
    numbers = [", ".join(str(number) for number, each in numbered.items() if row in each.owners) for row in rows]
    return notes, [f" ({text})" if text else "" for text in numbers]
