"""Gives a run's result, either scored afresh or as the store has kept it. Kept results make `runs` quick."""

import os
import sqlite3
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from arc.files import expanded
from arc.task import digest
from debate.analysis.rescoring import AS_STORED, Scoring
from debate.analysis.result import Result
from debate.analysis.tally import Tally
from debate.analysis.totals import described, result_of
from debate.store.identity import content_hash
from debate.store.run import Run
from debate.store.store import Store

ROOT = Path(__file__).parents[2]
# All of it, because a list of the files that scoring depends on is soon out of date.
SCORING_CODE = ("arc/*.py", "debate/**/*.py")


def own_result(store: Store, run: Run, scoring: Scoring = AS_STORED) -> Result:
    """Returns a run's result, which depends on no other run."""
    is_rescored = bool(scoring.changes_to(run))
    if not is_rescored and (kept := kept_result(store, run, scoring)):
        return kept
    result = result_of(Tally(store, run, scoring).finished())
    return keep_result(store, run, result, scoring) if store.is_bundle and not is_rescored else result


def kept_result(store: Store, run: Run, scoring: Scoring = AS_STORED) -> Result | None:
    with suppress(OSError, ValueError):  # nothing is lost with a damaged one
        if store.is_bundle:
            body = file_for(store, run, scoring).read_text(encoding="utf-8")
        else:
            body = store.one("SELECT body FROM summaries WHERE run = ? AND stamp = ?", run.id, stamp(run, scoring))
        if body:
            return Result.model_validate(from_json(body) | described(run, scoring))
    return None


def keep_result(store: Store, run: Run, result: Result | None = None, scoring: Scoring = AS_STORED) -> Result:
    """Keeps what `result_of` gave for the run. The store drops it when one of the run's cases changes."""
    result = result or own_result(store, run)
    if result.failed_tasks:  # Their errors are private, and a kept result is also read for others.
        return result
    body = result.model_dump_json(exclude={"headline", *described(run, scoring)})
    with suppress(OSError, sqlite3.OperationalError):  # on a full disk the result is still worth having
        if store.is_bundle:
            file_for(store, run, scoring).parent.mkdir(parents=True, exist_ok=True)
            file_for(store, run, scoring).write_text(body, encoding="utf-8")
        else:
            store.db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?)", (run.id, stamp(run, scoring), body))
    return result


def file_for(bundle: Store, run: Run, scoring: Scoring) -> Path:
    """Returns where a bundle's result is kept: in the reader's cache, since nothing in a bundle is taken on trust."""
    cache = expanded(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return cache / "arc-debate" / f"{digest(bundle.file_hash, stamp(run, scoring))}.json"


def stamp(run: Run, scoring: Scoring) -> str:
    """Returns a hash of what a result's figures depend on, apart from the run's cases."""
    private: dict[str, Any] = {"identities": True, "settings": {"prompt_source", "param", "parameters"}}
    unused = dict.fromkeys(("name", "access", "source", "source_texts", "helper_identities"), True)
    asked = scoring.metric_of(run), scoring.metric or run.metric_of_mean or run.metric, scoring.margin or run.margin
    return digest(run.model_dump(mode="json", exclude=unused | {"spec": private}), asked, code_hash())


@cache
def code_hash() -> str:
    files = sorted(file for pattern in SCORING_CODE for file in ROOT.glob(pattern))
    return content_hash(b"".join(file.read_bytes() for file in files))
