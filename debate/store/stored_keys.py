"""Finds the key under which a call's reply is stored. After a merge or in a bundle, that may not be the call's own."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

from debate.store.addresses import SEALED, is_withheld, sealed
from debate.store.identity import call_key
from debate.store.records import JUDGE_SEAT, Case, Receipt, TurnId
from debate.store.run import Run
from debate.store.second_replies import second_replies_for
from debate.store.store import Store


class StoredKeys:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.has_sealed_keys = bool(store.one("SELECT 1 FROM calls WHERE key >= ?", SEALED))

    def for_run(self, run: Run) -> Callable[[str, str], str]:
        """Returns a function from a call's key and its model's identity to the key of the reply that a run uses."""
        seconds = second_replies_for(self.store, run)

        def stored_as(key: str, identity: str) -> str:
            is_as_published = run.spec.lacks_params or is_withheld(identity)
            first = self.as_published.get(key, key) if is_as_published else self.first_reply(key, identity)
            return seconds.get(first, first)

        return stored_as

    def first_reply(self, key: str, identity: str) -> str:
        if self.has_sealed_keys and not self.holds(key) and self.holds(sealed(key, identity)):
            return sealed(key, identity)
        return key

    def holds(self, key: str) -> bool:
        return bool(self.store.one("SELECT 1 FROM calls WHERE key = ?", key))

    @cached_property
    def as_published(self) -> dict[str, str]:
        """Maps the key that --offline computes for a call with a withheld address or parameter to its stored key."""
        keys, seen = {}, set()
        for run in self.store.runs():
            lacks_params = run.spec.lacks_params
            withheld = {name: each for name, each in run.identities.items() if lacks_params or is_withheld(each)}
            for case in (case for task in run.tasks if withheld for case in self.store.cases(run, task)):
                for place, call in placed_calls(case):
                    if call.key not in seen and call.model in withheld:
                        seen.add(call.key)
                        keys[call_key(withheld[call.model], self.store.request(call.key), case.seed, *place)] = call.key
        return keys


def placed_calls(case: Case) -> Iterator[tuple[TurnId, Receipt]]:
    """Yields each call with the round and the seat that entered its key. A judge's rulings count as its rounds."""
    for arm in case.arms.values():
        yield from ((turn.place, call) for turn in arm.turns for call in turn.receipts)
        rulings: Counter[int] = Counter()
        for ruling in arm.judgements:
            rulings[ruling.test] += 1
            yield from ((TurnId(rulings[ruling.test], JUDGE_SEAT), call) for call in ruling.calls)
