"""Implements `debate rename`, `debate rm` and `debate merge`."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from arc import InputError
from arc.files import expanded
from arc.terminal import say
from debate.analysis.summaries import keep_result
from debate.display.phrases import count
from debate.display.terminal import out
from debate.settings.fields import checked_name
from debate.store.database import FILENAME, require_store
from debate.store.merge import Merge
from debate.store.removal import remove_runs
from debate.store.search_runs import runs_of_search
from debate.store.store import Damaged, Store


def rename(folder: Path, run: str, name: str) -> None:
    require_store(expanded(folder))
    try:
        label = checked_name(name) if name else None
    except ValueError as error:
        raise InputError(str(error)) from None
    with Store(folder, create=True) as store, store.transaction():
        id = store.run(run).id
        if label and store.holder_of(label) not in (None, id):
            raise InputError(f"run {store.holder_of(label)} has the name {label}")
        store.rename(id, label)
    out(f"Run {id} is named {label}." if label else f"Run {id} has no name.")


def remove(folder: Path, runs: Sequence[str], with_replies: bool) -> None:
    require_store(expanded(folder))
    with Store(folder, create=True) as store:
        ids = list(dict.fromkeys(id for run in runs for id in ids_named(store, run)))
        removal = remove_runs(store, ids, with_replies)
    replies = (
        f"Removed {removal.replies:,} replies that no other run uses." if with_replies else "The paid replies are kept."
    )
    out(f"Removed {count(len(ids), 'run')}: {', '.join(ids)}. {replies}")
    if removal.spared:
        out(f"Kept {removal.spared:,} replies, which unfinished runs may still need: {', '.join(removal.spared_for)}.")


def ids_named(store: Store, given: str) -> list[str]:
    """Returns the id of a run, or those of a search's runs. A whole id is not parsed, as its run may be damaged."""
    if id := store.holder_of(given):
        return [id]
    return [run.id for run in runs_of_search(store, given) or [store.run(given)]]


def merge(folder: Path, sources: Sequence[Path]) -> list[str]:
    """Copies the sources' runs into the store, and returns their ids."""
    sources = [source.parent if source.name == FILENAME else source for source in map(expanded, sources)]
    for source in sources:
        if not (source.is_file() or (source / FILENAME).exists()):
            raise InputError(f"{source} is neither a bundle nor a folder with a store")
        if source.resolve() == expanded(folder).resolve():
            raise InputError(f"{source} is --out itself; name the other store")
    with ExitStack() as stack:
        opened = [stack.enter_context(Store(source)) for source in sources]
        ours = stack.enter_context(Store(folder, create=True))
        merges = [Merge(theirs, ours) for theirs in opened]
        with ours.transaction():  # If one source is damaged, nothing is copied.
            arrived = [id for merged in merges for id in merged.everything()]
        for id in arrived:
            with suppress(Damaged):
                keep_result(ours, ours.run(id))
    for source, merged in zip(sources, merges, strict=True):
        say(f"{source}: {count(merged.counts['runs'], 'run')} and {merged.counts['replies']:,} replies were new.")
        if twice := merged.counts["paid twice"]:
            say(f"Both stores had paid for {count(twice, 'call')}, and both replies are kept.")
        for id, twin in merged.twins.items():
            say(f"Run {id} is another run in that store, so it is kept beside this store's as {twin}.")
        for name, other in merged.renamed.items():
            say(f"The name {name} was taken, so that run is named {other}.")
    return arrived
