"""Keeps the names of a graph's statements distinct. Each store counts s1, s2 and so on by itself, so two may clash."""

import itertools
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from debate.store.second_replies import first_key
from debate.store.store import Store


class StoredAddition(NamedTuple):
    """A row of the table `additions`, without its case."""

    call: str
    """The call's key and then the nodes that the model was asked about, separated by spaces."""
    body: str

    @property
    def statements(self) -> dict[str, str]:
        """The text of each statement that it adds, by name. There is at most one."""
        nodes = json.loads(self.body).get("nodes", [])
        return {node["id"]: node["text"] for node in nodes if node["kind"] == "statement"}

    @property
    def operation(self) -> tuple[str, ...]:
        """What was asked and which statement it gave. Two additions that share this are one."""
        key, *nodes = self.call.split(" ")
        return first_key(key), *sorted(nodes), *self.statements.values()

    def renamed(self, names: Mapping[str, str]) -> Self:
        def new_id(id: str) -> str:  # A set's id lists its members.
            return ",".join(sorted(names.get(member, member) for member in id.split(",")))

        addition = json.loads(self.body)
        for node in addition.get("nodes", []):
            node["id"] = new_id(node["id"])
            if node["kind"] == "set":
                node["members"] = node["id"].split(",")
        for edge in addition.get("edges", []):
            edge["source"], edge["target"] = new_id(edge["source"]), new_id(edge["target"])
        key, *nodes = self.call.split(" ")
        return self._replace(call=" ".join([key, *map(new_id, nodes)]), body=json.dumps(addition))


def additions_of(store: Store, run: str, task: str, first_test: int, seed: int) -> list[StoredAddition]:
    query = "SELECT call, body FROM additions WHERE run = ? AND task = ? AND test = ? AND seed = ? ORDER BY rowid"
    rows = store.db.execute(query, (run, task, first_test, seed))
    with store.reading(f"the graph of run {run} on {task}"):
        return with_distinct_names(map(StoredAddition._make, rows))


def free_name(taken: Collection[str]) -> str:
    return next(name for number in itertools.count(1) if (name := f"s{number}") not in taken)


def with_distinct_names(stored: Iterable[StoredAddition]) -> list[StoredAddition]:
    """Returns one graph's additions, with a name of its own for each statement.

    Two commands at once can store a name twice. Later additions then mean the later
    statement, so the earlier one gets a new name.
    """
    additions: list[StoredAddition] = []
    taken: set[str] = set()
    for addition in stored:
        for name in addition.statements.keys() & taken:
            additions = [earlier.renamed({name: free_name(taken)}) for earlier in additions]
            taken.add(free_name(taken))
        taken.update(addition.statements)
        additions.append(addition)
    return additions


def to_append(ours: Sequence[StoredAddition], theirs: Sequence[StoredAddition]) -> list[StoredAddition]:
    """Returns the additions to another copy of a graph that ours lacks, with the names that they get in ours."""
    held = {addition.operation: addition for addition in ours}
    taken = {name for addition in ours for name in addition.statements}
    names: dict[str, str] = {}
    new = []
    for addition in theirs:
        if same := held.get(addition.renamed(names).operation):
            names.update(zip(addition.statements, same.statements, strict=True))
        else:
            names |= {name: free_name(taken) for name in addition.statements}
            taken.update(names.values())
            new.append(addition.renamed(names))
    return new
