"""Writes bundles. A bundle is a zipped store that holds some runs, and nothing about the machine that made them."""

import json
import os
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from arc import InputError
from arc.outputs import drafts
from debate.analysis.labels import public_source
from debate.store import database
from debate.store.addresses import withheld
from debate.store.integrity import calls_of
from debate.store.merge import Merge
from debate.store.run import Run
from debate.store.store import Store

# The messages of failed calls are replaced, because they quote the server's address.
WITHOUT_FAULTS = """
    UPDATE cases SET body = json_replace(body, '$.fault', 'a call failed') WHERE json_extract(body, '$.fault') != ''
"""


def write_bundle(store: Store, runs: Sequence[Run], to: Path) -> Path:
    refuse_if_too_large(least_size(store, runs))
    with drafts(is_bundle=True) as draft_of, tempfile.TemporaryDirectory(dir=draft_of(to).parent) as scratch:
        unpacked, packed = Path(scratch, "unpacked"), draft_of(to)
        with Store(Path(scratch), create=True) as small:
            Merge(store, small).some_runs(list(map(without_private_details, runs)))
            small.db.execute(WITHOUT_FAULTS)
            small.db.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(unpacked),))
        refuse_if_too_large(unpacked.stat().st_size)
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(unpacked, database.FILENAME)
    return to


def without_private_details(run: Run) -> Run:
    """Returns the run without its servers' addresses, its paths, its keys' variables and the folder of its tasks."""
    identities = {name: withheld(getattr(run, name)) for name in ("identities", "helper_identities")}
    return run.model_copy(update=identities | {"access": {}, "source": public_source(run.source)})


def least_size(store: Store, runs: Sequence[Run]) -> int:
    """Returns a lower bound on the bundle's size: that of the runs' calls and cases, known before any is copied."""
    keys = {key for run in runs for key in calls_of(store, run.id)}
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
