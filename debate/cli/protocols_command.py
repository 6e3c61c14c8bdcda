"""Implements `debate protocols`, which lists the shipped protocols."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from arc import InputError
from debate.calls.blocking import wait_for
from debate.display.phrases import count
from debate.display.terminal import out, print_json, wrapped
from debate.models.absent import OBJECT
from debate.prompts.templating import SHIPPED
from debate.protocols.method import Method, described, module_of, summary_of
from debate.running.feature_check import TINY
from debate.running.session import session
from debate.settings.catalogue import LIBRARY, PROTOCOLS
from debate.settings.experiment import Experiment
from debate.settings.options import Options
from debate.store.store import Store


def list_protocols(agents: int, rounds: int, as_json: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Store(Path(folder), create=True).db.close()
        options = Options(out=Path(folder), max_turns=sys.maxsize)
        entries = [wait_for(entry_of(name, agents, rounds, options)) for name in LIBRARY]
    if as_json:
        print_json(entries)
        return
    margin = " " * (max(map(len, LIBRARY)) + 2)
    for entry in entries:
        for start, text in ((entry["name"].ljust(len(margin)), entry["summary"]), (margin, facts_of(entry))):
            out(wrapped(text, first=start, rest=margin))
        out()
    note = (
        f"Calls are for one task, with --agents {agents} and --rounds {rounds}, if the protocol never stops early. "
        "Choose one with --protocol NAME, and change a parameter with --set NAME=VALUE."
    )
    out(wrapped(note))
    out(f"Their files, to read or to copy: {PROTOCOLS / 'library'}", f"Their prompts: {SHIPPED}")


def facts_of(entry: dict[str, Any]) -> str:
    facts = f"{count(entry['calls'], 'call')}, with {entry['answers']}" if entry["calls"] else entry["refusal"]
    return f"{facts}." + (f" Parameters: {', '.join(entry['set'])}." if entry["set"] else "")


async def entry_of(name: str, agents: int, rounds: int, options: Options) -> dict[str, Any]:
    experiment = Experiment(protocol=name, agents=agents, rounds=rounds, model=(f"{OBJECT}any",), data=(TINY,))
    method = Method.of(experiment)
    calls, refusal = {}, None
    for kind, direct in (("grids", True), ("programs", False)):
        try:
            async with session([experiment.model_copy(update={"direct": direct})], options, dry=True) as ready:
                calls[kind] = sum(len(setup.outline.turns) for setup in ready.setups if setup.outline)
        except InputError as error:
            refusal = str(error)
    return {
        "name": name,
        "summary": summary_of(method.function),
        "parameters": method.defaults,
        "set": described(method.function),
        "calls": max(calls.values(), default=None),
        "answers": " or ".join(calls) or None,
        "refusal": refusal,
        "file": module_of(name).__file__,
    }
