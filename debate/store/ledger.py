"""Keeps the ledger, which has a row for each attempt at a call. A run's spend is the sum of its rows.

A row is written before its attempt is sent.
"""

import json
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from debate.models.chat import Usage
from debate.store.store import Store

State = Literal["sent", "answered", "broken", "unbilled"]
# A row's id is the time in microseconds and then this many random bits, so that ids do not clash in a merge.
RANDOM_BITS = 11


class Attempt(NamedTuple):
    """Holds one attempt from the ledger."""

    id: int
    model: str
    bound: Usage
    """The highest usage that the attempt could have had."""
    usage: Usage | None
    """The usage as the server reported it, with the server's own charge if it gave one."""


class Ledger:
    def __init__(self, store: Store) -> None:
        self.db = store.db

    def open(self, run: str, key: str, model: str, bound: Usage, usd: float) -> int:
        """Books `usd` for an attempt that is about to be sent, and returns the id of its row."""
        id = time.time_ns() // 1000 << RANDOM_BITS | secrets.randbits(RANDOM_BITS)
        row = (id, run, key, model, bound.model_dump_json(exclude_defaults=True), usd)
        added = self.db.execute("INSERT OR IGNORE INTO ledger VALUES (?, ?, ?, ?, 'sent', ?, NULL, ?)", row).rowcount
        return id if added else self.open(run, key, model, bound, usd)

    def close(self, id: int, state: State, usage: Usage | None, usd: float | None) -> None:
        """Records how an attempt ended. If `usd` is None, the amount that was booked stays."""
        reported = usage and usage.model_dump_json(exclude_defaults=True)
        query = "UPDATE ledger SET state = ?, usage = ?, usd = coalesce(?, usd) WHERE id = ?"
        self.db.execute(query, (state, reported, usd, id))

    def failed_attempts(self, run: str, key: str) -> int:
        """Returns how often the run has sent this call without getting a reply, in all its starts."""
        query = "SELECT count(*) FROM ledger WHERE run = ? AND key = ? AND state IN ('broken', 'unbilled')"
        return int(self.db.execute(query, (run, key)).fetchone()[0])

    def rebook(self, id: int, usd: float) -> None:
        self.db.execute("UPDATE ledger SET usd = ?1 WHERE id = ?2 AND usd != ?1", (usd, id))

    def run_of(self, id: int) -> str:
        return str(self.db.execute("SELECT run FROM ledger WHERE id = ?", (id,)).fetchone()[0])

    def unconfirmed(self) -> tuple[int, float]:
        """Counts the attempts that are booked at their worst case because no bill is known, and sums their bookings."""
        query = """
            SELECT count(*), total(usd) FROM ledger WHERE usd > 0 AND (
                state IN ('sent', 'broken')
                OR json_extract(usage, '$.estimated') AND NOT coalesce(json_extract(usage, '$.cost_usd'), 0)
            )
        """
        attempts, usd = self.db.execute(query).fetchone()
        return attempts, usd

    def entries(self, run: str, unanswered: bool = False) -> Iterator[Attempt]:
        """Yields the attempts of a run that may have been billed, or only the unanswered ones among them.

        A sum without attempts, in the state `earlier`, is left out, because it cannot be priced again.
        """
        states = "('sent', 'broken')" if unanswered else "('sent', 'broken', 'answered')"
        query = f"SELECT id, model, bound, usage FROM ledger WHERE run = ? AND state IN {states}"
        for id, model, bound, usage in self.db.execute(query, (run,)).fetchall():
            yield Attempt(id, model, Usage.model_validate_json(bound), usage and Usage.model_validate_json(usage))

    def spent(self, runs: Sequence[str]) -> float:
        query = "SELECT total(usd) FROM spending WHERE run IN (SELECT value FROM json_each(?))"
        return float(self.db.execute(query, (json.dumps(list(runs)),)).fetchone()[0])

    def tokens(self, runs: Sequence[str]) -> float:
        """Returns the tokens that these runs have used. An attempt whose usage is unknown counts at its bound."""
        query = """
            SELECT total(json_extract(used, '$.prompt')) + total(json_extract(used, '$.completion')) FROM (
                SELECT coalesce(usage, bound) AS used FROM ledger
                WHERE run IN (SELECT value FROM json_each(?)) AND state IN ('sent', 'broken', 'answered')
            )
        """
        return float(self.db.execute(query, (json.dumps(list(runs)),)).fetchone()[0])

    def paid_for(self, keys: Iterable[str], runs: Sequence[str]) -> tuple[float, float]:
        """Returns the dollars and the tokens that these runs paid for these replies, without failed attempts."""
        query = """
            SELECT total(usd), total(json_extract(usage, '$.prompt')) + total(json_extract(usage, '$.completion'))
            FROM ledger WHERE run IN (SELECT value FROM json_each(?)) AND state = 'answered'
            AND +key IN (SELECT value FROM json_each(?))
        """
        dollars, tokens = self.db.execute(query, (json.dumps(list(runs)), json.dumps(list(keys)))).fetchone()
        return dollars, tokens

    def spent_by_run(self) -> dict[str, float]:
        """Returns the dollars spent by each run, including removed runs. Operations on graphs are under `graph RUN`."""
        return {run: round(usd, 10) for run, usd in self.db.execute("SELECT run, usd FROM spending")}
