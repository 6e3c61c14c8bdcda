"""Controls an interpreter, which is a confined process that keeps its variables from one cell to the next."""

import json
from dataclasses import dataclass
from typing import Any, Literal, Self

from sandbox.worker import Child, Halted, Worker

# This only sizes the kernel's limit on the total CPU time of the process. The caller times each cell.
MOST_CELLS = 1000


@dataclass(frozen=True)
class CellOutcome:
    """Holds what a cell printed, without the middle if it was long, and the cell's error."""

    head: str = ""
    """The beginning of the output."""
    omitted: int = 0
    """The number of characters that were left out after it."""
    tail: str = ""
    """The end of the output."""
    error: str | None = None
    """The cell's error, or None."""
    lost: Literal["this cell", "everything"] | None = None
    """The work that was undone: this cell if it hung or crashed, or everything if earlier cells failed to rerun."""


class Interpreter:
    """Runs cells in a process that starts with the first cell.

    If a cell ends that process, the earlier cells are run again in a new one before the next cell.
    """

    def __init__(self, worker: Worker, variables: dict[str, Any], cpu_seconds: float, memory_mb: int) -> None:
        self._worker = worker
        self._job = {"variables": variables, "cpu_seconds": cpu_seconds, "memory_mb": memory_mb, "runs": MOST_CELLS}
        self._child: Child | None = None
        self._cells: list[str] = []
        self._run_here = 0

    def run(self, source: str) -> CellOutcome:
        """Runs one cell, and returns a `CellOutcome`."""
        try:
            self._catch_up()
        except Halted as reason:
            self._cells.clear()
            return CellOutcome(error=str(reason), lost="everything")
        try:
            outcome = self._send(source)
        except Halted as reason:
            return CellOutcome(error=str(reason), lost="this cell")
        self._cells.append(source)
        return outcome

    def remember(self, source: str, outcome: CellOutcome) -> None:
        """Records a cell and its known outcome without running it. It is only run if a later cell has to be run."""
        if outcome.lost == "everything":
            self._cells.clear()
            self.close()
        elif outcome.lost is None:
            self._cells.append(source)

    def _catch_up(self) -> None:
        for source in self._cells[self._run_here :]:
            self._send(source)

    def _send(self, source: str) -> CellOutcome:
        self._child = self._child or self._worker.spawn(self._job)
        try:
            self._child.send(source)
            outcome = to_outcome(self._child.next_line())
        except Halted:
            self.close()
            raise
        self._run_here += 1
        return outcome

    def close(self) -> None:
        """Ends the process."""
        child, self._child, self._run_here = self._child, None, 0
        if child:
            child.end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def to_outcome(line: bytes) -> CellOutcome:
    """Parses and checks a cell's result. It comes from the cell's own process, so it cannot be trusted."""
    try:
        fields = json.loads(line)
        error = None if fields["error"] is None else str(fields["error"])[:1000]
        return CellOutcome(str(fields["head"])[:6000], int(fields["omitted"]), str(fields["tail"])[:2000], error)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise Halted("RuntimeError: the cell's result could not be read") from None
