"""Implements `debate runs`, which lists, filters and sorts the runs and says what they have cost."""

from collections.abc import Sequence

from arc.fresh.names import CAVEAT
from debate.display.list_sections import list_of_runs
from debate.display.names import full_titles
from debate.display.phrases import count, dollars
from debate.display.search_sections import search_in_brief
from debate.display.terminal import out, print_json, table_of, wrapped
from debate.reading.choosing import chosen
from debate.reading.runs import Runs
from debate.store.ledger import Ledger


def list_runs(runs: Runs, where: Sequence[str], sort: str | None, as_json: bool) -> None:
    with runs:
        ids = list(runs.settings()) if as_json else ()  # In JSON a search's candidates have their `candidate_in`.
        results, running, paid = chosen(runs, ids, where, sort), runs.running(), runs.paid()
        searches = [] if as_json or where else runs._searches()
        attempts, booked = Ledger(runs._store).unconfirmed()
    if as_json:
        more = [{"running": each.run in running, "paid_usd": paid.get(each.run, 0.0)} for each in results]
        print_json([result.model_dump() | fields for result, fields in zip(results, more, strict=True)])
        return
    if results:
        out(*table_of(list_of_runs(results, full_titles(results), running)), "")
    for search in searches:
        out(wrapped(search_in_brief(search)), "")
    said = [] if results or searches else ["There is no such run." if where else "There are no runs yet."]
    if any(len(result.arms) > 1 for result in results):
        said.append("A run's cost and turns are those of its method, without the controls.")
    share = f", {dollars(sum(paid.get(each.run, 0.0) for each in results))} of it by these runs" if where else ""
    said.append(f"Paid in all: {dollars(sum(paid.values()))}{share}. A call that several runs share counts once.")
    if any(note.kind in ("replayed", "partly_replayed") for result in results for note in result.notes):
        said.append("Replayed attempts are not in that sum, because others paid for them.")
    if any(result.cost_usd is None for result in results):
        said.append("Calls of unknown price are not in that sum.")
    out(wrapped(" ".join(said)))
    if attempts:
        out(
            wrapped(
                f"{dollars(booked)} of that is the most that {count(attempts, 'request')} can cost. "
                "Their real cost is not known, because they wait in a batch, broke off or reported no usage."
            )
        )
    if fresh := [result.name or result.run for result in results if result.by_family]:
        out(wrapped(CAVEAT if len(fresh) == len(results) else f"{', '.join(fresh)}: {CAVEAT}"))
