"""Writes bundles. A bundle is a zipped store that holds some runs, and nothing about the machine that made them."""

import json
import os
import tempfile
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

from arc import InputError
from arc.outputs import drafts
from debate.store import database
from debate.store.addresses import sealed
from debate.store.integrity import calls_of
from debate.store.merge import Merge
from debate.store.public import PublicStore
from debate.store.run import Run
from debate.store.store import Store


def write_bundle(store: Store, runs: Sequence[Run], to: Path) -> Path:
    store.db.execute("BEGIN")  # Read one snapshot, since a run may be going on.
    keys, public = keys_in_a_bundle(store, runs), PublicStore(store)
    refuse_if_too_large(least_size(store, runs, keys))
    with drafts(is_bundle=True) as draft_of, tempfile.TemporaryDirectory(dir=draft_of(to).parent) as scratch:
        unpacked, packed = Path(scratch, "unpacked"), draft_of(to)
        with Store(Path(scratch), create=True) as small:
            Merge(public, small).some_runs([public.run(run.id) for run in runs], keys)
            small.db.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(unpacked),))
        refuse_if_too_large(unpacked.stat().st_size)
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(unpacked, database.FILENAME)
    return to


def memories_of(store: Store, runs: Sequence[Run]) -> list[Run]:
    """Returns the further runs that these had as their --memory. Nobody can play them again without those."""
    ids = dict.fromkeys(run.memory.run for run in runs if run.memory)
    found = (store.find_run(id) for id in ids if id not in [run.id for run in runs])
    return [run for run in found if run]


def keys_in_a_bundle(store: Store, runs: Sequence[Run]) -> dict[str, str]:
    """Maps the key of each call of these runs to one from which no address can be guessed."""
    keys: dict[str, str] = {}
    for run in runs:
        identities = run.identities
        keys |= {key: sealed(key, identities.get(model, "")) for key, model in calls_of(store, run.id).items()}
    return keys


def least_size(store: Store, runs: Sequence[Run], keys: Collection[str]) -> int:
    """Returns a lower bound on the bundle's size: that of the runs' calls and cases, known before any is copied."""
    among = "IN (SELECT value FROM json_each(?))"
    calls = store.one(
        f"SELECT total(length(request) + length(reply)) FROM calls WHERE key {among}", json.dumps([*keys])
    )
    cases = store.one(f"SELECT total(length(body)) FROM cases WHERE run {among}", json.dumps([run.id for run in runs]))
    return int(calls + cases)


def refuse_if_too_large(size: int) -> None:
    if size > database.MAX_BUNDLE_BYTES:
        raise InputError(f"these runs take {database.past_the_limit(size)}; export fewer of them at a time")


def is_bundle(path: Path) -> bool:
    return path.is_file() and database.signature_of(path).startswith(
        (database.ZIP_SIGNATURE, database.SQLITE_SIGNATURE)
    )
