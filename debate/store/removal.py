"""Removes runs. Their specs and their rows in the ledger stay, because the money was spent."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from arc import InputError
from debate.store.activity import running_now
from debate.store.batch_records import Batches
from debate.store.candidacy import RemovedSpec
from debate.store.integrity import blobs_of, calls_of, calls_paid_by
from debate.store.search_runs import refuse_part_of_a_race
from debate.store.spec import Spec
from debate.store.store import Damaged, Store


class Removal(NamedTuple):
    """Counts the replies that were deleted with the removed runs, and those that were kept."""

    replies: int
    spared: int
    """The number of replies that were kept because an unfinished run may need them, although none uses them yet."""
    spared_for: list[str]
    """The ids of the unfinished runs for which replies were kept."""


def remove_runs(store: Store, runs: Sequence[str], with_replies: bool) -> Removal:
    """Removes the runs and, if asked, the replies that no other run uses, has paid for or may still need."""
    refuse_if_busy(store, runs, with_replies)
    refuse_if_remembered(store, runs)
    refuse_part_of_a_race(store, runs)
    with store.transaction():
        others = [id for (id,) in store.db.execute("SELECT id FROM runs") if id not in runs]
        keys = paid_or_used(store, runs) - paid_or_used(store, others) if with_replies else set()
        needs = {other: keys & still_needed(store, other, runs) for other in others if keys}
        spared = set[str]().union(*needs.values())
        for run in runs:
            forget_run(store, run)
        removed = store.db.executemany("DELETE FROM calls WHERE key = ?", [(key,) for key in keys - spared]).rowcount
        if removed:
            remove_unused_blobs(store)
    return Removal(removed, len(spared), [other for other, needed in needs.items() if needed])


def forget_run(store: Store, run: str) -> None:
    with suppress(Damaged):
        held = store.run(run)
        spec = RemovedSpec(**{name: getattr(held.spec, name) for name in Spec.model_fields}, entry=held.entry)
        store.db.execute("INSERT OR REPLACE INTO removed_runs VALUES (?, ?)", (run, spec.model_dump_json()))
    for table in ("cases", "additions", "summaries"):
        store.db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
    store.db.execute("DELETE FROM runs WHERE id = ?", (run,))


def refuse_if_busy(store: Store, runs: Sequence[str], with_replies: bool) -> None:
    running = running_now(store.folder)
    if running and with_replies:
        raise InputError(f"run {min(running)} is running, and may need these replies; let it end first")
    for run in runs:
        if run in running:
            raise InputError(f"run {run} is running; stop it first")
        if Batches(store).open(run):
            raise InputError(f"run {run} has calls in a batch; collect them, or `cancel {run}`, first")


def refuse_if_remembered(store: Store, runs: Sequence[str]) -> None:
    query = "SELECT id, json_extract(body, '$.memory.run') FROM runs WHERE json_valid(body)"
    for other, memory in store.db.execute(query).fetchall():
        if memory in runs and other not in runs:
            raise InputError(f"run {memory} is the --memory of run {other}, which needs it; remove both or neither")


def paid_or_used(store: Store, runs: Sequence[str]) -> set[str]:
    return {key for run in runs for key in calls_paid_by(store, run) | calls_of(store, run).keys()}


def still_needed(store: Store, id: str, removed: Sequence[str]) -> set[str]:
    """Returns the replies of the removed runs that a stopped run may ask for when it continues.

    Nothing records the calls that a run has yet to make. So this returns every reply that is not known to belong to
    another model, puzzle or seed.
    """
    try:
        run = store.run(id)
        unfinished = [task for task in store.tasks(run) if not run.has_finished(task, store.cases(run, task.id))]
        if not unfinished:
            return set()
        puzzles = {task.family for task in unfinished}
        seeds = range(run.settings.seed, run.settings.seed + run.settings.repeats)
        needed = set()
        for other in map(store.run, removed):
            shared = [task for task in store.tasks(other) if task.family in puzzles]
            shares_a_model = set(other.identities.values()) & set(run.identities.values())
            if shared and shares_a_model:
                needed |= calls_paid_by(store, other.id) - calls_of(store, other.id).keys()
                cases = (case for task in shared for case in store.cases(other, task.id) if case.seed in seeds)
                needed |= {call.key for case in cases for call in case.calls()}
        return needed
    except Damaged:  # A damaged run is rebuilt from its replies, and any of these may be one of them.
        return paid_or_used(store, removed)


def remove_unused_blobs(store: Store) -> None:
    used = {blob for (blob,) in store.db.execute("SELECT blob FROM pictures")}
    for (request,) in store.db.execute("SELECT request FROM calls UNION ALL SELECT request FROM batch_lines"):
        used.update(blobs_of(request))
    unused = [row for row in store.db.execute("SELECT hash FROM blobs") if row[0] not in used]
    store.db.executemany("DELETE FROM blobs WHERE hash = ?", unused)
