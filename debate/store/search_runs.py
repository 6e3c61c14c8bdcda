"""Finds the runs that make up a search: its candidates', and the one that tested its winner."""

from collections import defaultdict
from collections.abc import Sequence

from arc import InputError
from debate.store.run import Run
from debate.store.store import Store


def progress_of(run: Run) -> tuple[int, int, bool, bool]:
    """Says how far a candidate has come. A merge can bring a later state of one that the store has already."""
    assert run.entry
    return len(run.tasks), run.entry.judged, run.entry.exit is not None, run.entry.test is not None


def candidates_by_search(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Returns each search's candidates in the order of their numbers."""
    found: defaultdict[str, dict[int, Run]] = defaultdict(dict)
    for run in runs:
        if run.entry:
            held = found[run.entry.search].get(run.entry.number, run)
            found[run.entry.search][run.entry.number] = max(held, run, key=progress_of)
    return {search: [run for _, run in sorted(by_number.items())] for search, by_number in found.items()}


def test_of(candidates: Sequence[Run]) -> str | None:
    """Returns the id of the run that tests a search's winner, if that has begun."""
    return next((run.entry.test for run in candidates if run.entry and run.entry.test), None)


def left_out_by(candidates: Sequence[Run]) -> set[str]:
    """Returns the tasks that any candidate had to skip. In the race they count for nobody."""
    return {task for run in candidates for task in run.skipped}


def searches_by_candidate(store: Store) -> dict[str, str]:
    """Maps each candidate's run to its search. It parses no run, so a damaged one does not get in the way."""
    query = "SELECT id, json_extract(body, '$.entry.search') FROM runs WHERE json_valid(body) ORDER BY rowid"
    return {run: search for run, search in store.db.execute(query) if search}


def runs_of_search(store: Store, id: str) -> list[Run]:
    """Returns the candidates and the test of the search with this id. If there is none, the list is empty."""
    candidates = [store.run(run) for run, search in searches_by_candidate(store).items() if search == id]
    test = store.find_run(test_of(candidates) or "")
    return [*candidates, test] if test else candidates


def with_their_searches(store: Store, runs: Sequence[Run]) -> list[Run]:
    """Adds the rest of each search whose winner one of these runs tested."""
    ids = {run.id for run in runs}
    searches = [id for id, each in candidates_by_search(store.runs()).items() if test_of(each) in ids]
    return list(
        {run.id: run for run in [*(run for id in searches for run in runs_of_search(store, id)), *runs]}.values()
    )


def refuse_part_of_a_race(store: Store, removed: Sequence[str]) -> None:
    searches = searches_by_candidate(store)
    kept = {search for id, search in searches.items() if id not in removed}
    for id in removed:
        if searches.get(id) in kept:
            raise InputError(f"run {id} is a candidate of a search, which needs it; `rm {searches[id]}` removes that")
