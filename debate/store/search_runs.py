"""Finds the runs that make up a search: its candidates', and those that tested its winners."""

from collections import defaultdict
from collections.abc import Sequence

from arc import InputError
from debate.store.run import Run
from debate.store.store import Store


def progress_of(run: Run) -> tuple[int, int, bool, int]:
    """Says how far a candidate has come. A merge can bring a later state of one that the store has already."""
    assert run.entry
    return len(run.tasks), run.entry.judged, run.entry.exit is not None, len(run.entry.tests)


def candidates_by_search(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Returns each search's candidates in the order of their numbers."""
    found: defaultdict[str, dict[int, Run]] = defaultdict(dict)
    for run in runs:
        if run.entry:
            held = found[run.entry.search].get(run.entry.number, run)
            found[run.entry.search][run.entry.number] = max(held, run, key=progress_of)
    return {search: [run for _, run in sorted(by_number.items())] for search, by_number in found.items()}


def tests_of(candidates: Sequence[Run]) -> list[str]:
    """Returns the ids of the runs that tested a search's winners, in their order."""
    tests = [test for run in candidates if run.entry for test in run.entry.tests]
    return [test.run for test in sorted(tests, key=lambda test: test.number)]


def searches_by_candidate(store: Store) -> dict[str, str]:
    """Maps each candidate's run to its search. It parses no run, so a damaged one does not get in the way."""
    query = "SELECT id, json_extract(body, '$.entry.search') FROM runs WHERE json_valid(body) ORDER BY rowid"
    return {run: search for run, search in store.db.execute(query) if search}


def runs_of_search(store: Store, id: str) -> list[Run]:
    """Returns the candidates and the tests of the search with this id. If there is none, the list is empty."""
    candidates = [store.run(run) for run, search in searches_by_candidate(store).items() if search == id]
    return [*candidates, *filter(None, map(store.find_run, dict.fromkeys(tests_of(candidates))))]


def with_their_searches(store: Store, runs: Sequence[Run]) -> list[Run]:
    """Adds the rest of each search whose winner one of these runs tested."""
    ids = {run.id for run in runs}
    searches = [id for id, each in candidates_by_search(store.runs()).items() if ids.intersection(tests_of(each))]
    return list(
        {run.id: run for run in [*(run for id in searches for run in runs_of_search(store, id)), *runs]}.values()
    )


def refuse_part_of_a_race(store: Store, removed: Sequence[str]) -> None:
    searches = searches_by_candidate(store)
    kept = {search for id, search in searches.items() if id not in removed}
    for id in removed:
        if searches.get(id) in kept:
            raise InputError(f"run {id} is a candidate of a search, which needs it; `rm {searches[id]}` removes that")
