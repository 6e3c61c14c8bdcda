"""Makes CSV that a spreadsheet opens correctly."""

import csv
import io
import json
import logging
from collections.abc import Iterable, Iterator
from typing import Any

# This has a byte-order mark, without which Excel misreads UTF-8.
CSV_ENCODING = "utf-8-sig"
# Excel spills a longer text into further rows. It counts UTF-16 units, so an emoji is two characters.
MAX_CELL = 32_767


def csv_lines(records: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yields the header and a row for each record. At the end it warns if any cell had to be cut."""
    cut = 0
    for number, record in enumerate(records):
        if number == 0:
            yield line_of(record)
        whole = list(map(as_cell, record.values()))
        cells = list(map(within_the_limit, whole))
        cut += sum(cell is not before for cell, before in zip(cells, whole, strict=True))
        yield line_of(cells)
    if cut:
        logging.getLogger("arc").warning(
            f"Excel holds {MAX_CELL:,} characters in a cell, so {cut:,} longer cell(s) lost their middle. "
            "`export --format jsonl` has every turn's whole text."
        )


def line_of(cells: Iterable[object]) -> str:
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(cells)
    return line.getvalue()


def as_cell(value: object) -> object:
    """Returns a value as a CSV cell. Text that a spreadsheet could take for a formula gets an apostrophe in front."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def within_the_limit(cell: object) -> object:
    """Returns a cell as it is, or else its start and end around a note on the cut."""
    if not isinstance(cell, str) or len(units := cell.encode("utf-16-le", "replace")) <= 2 * MAX_CELL:
        return cell
    note = f" [… cut for Excel, from {len(cell):,} characters …] "
    kept_bytes = (MAX_CELL - len(note)) // 2 * 2
    start, end = (part.decode("utf-16-le", "ignore") for part in (units[:kept_bytes], units[-kept_bytes:]))
    return start + note + end
