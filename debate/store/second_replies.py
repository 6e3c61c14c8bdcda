"""Chooses the reply that a run continues from, if merging two stores left two replies to the same call.

The later calls of each store's runs quote that store's reply. A run that extends one of those runs finds those later
calls only if it is given the same reply.
"""

from arc.task import digest
from debate.store.integrity import calls_of, calls_paid_by
from debate.store.run import Run
from debate.store.spec import TASKS
from debate.store.store import Store

# A second reply is stored under its call's key, this sign, and a hash of the reply.
SEPARATOR = "+"
HASH_LENGTH = 12


def second_key(key: str, reply: str) -> str:
    return f"{key}{SEPARATOR}{digest(reply)[:HASH_LENGTH]}"


def first_key(key: str) -> str:
    """Returns the key of the call itself, given that of either of its replies."""
    return key.partition(SEPARATOR)[0]


def second_replies_for(store: Store, run: Run) -> dict[str, str]:
    """Maps a call's key to the key of its second reply, wherever the stored run most like `run` used that reply."""
    seconds = store.db.execute("SELECT key FROM calls WHERE instr(key, ?)", (SEPARATOR,))
    contested = {first_key(key) for (key,) in seconds}
    if not contested:
        return {}
    runs = store.runs()
    used = {other.id: calls_of(store, other.id) for other in runs}

    def distance(other: Run) -> tuple[bool, int, float]:
        """Ranks the run itself first, then runs with the closest settings, and among those the most advanced one."""
        differences = len(run.spec.differences(other.spec) - {"rounds", *TASKS})
        return other.id != run.id, differences, -len(used[other.id]) / max(1, other.cases)

    chosen: dict[str, str] = {}
    for other in sorted(runs, key=distance):
        for stored_as in [*sorted(used[other.id]), *sorted(calls_paid_by(store, other.id))]:
            key = first_key(stored_as)
            if key in contested:
                chosen.setdefault(key, stored_as)
    return {key: stored_as for key, stored_as in chosen.items() if stored_as != key}
