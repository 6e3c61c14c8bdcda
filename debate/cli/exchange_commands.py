"""Implements `debate import` and `debate export`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from arc import InputError
from arc.outputs import check_output
from arc.terminal import say
from debate.analysis.summaries import keep_result, own_result
from debate.cli.housekeeping import merge
from debate.display.list_sections import list_of_runs
from debate.display.names import full_titles
from debate.display.phrases import count, percent
from debate.display.sections import Column, filled
from debate.display.terminal import out, print_json, table_of
from debate.exchange import bundle, study, study_export, submissions, turn_rows
from debate.exchange.inputs import inputs_of
from debate.reading.worded import WordedResult
from debate.store.public import PublicStore
from debate.store.search_runs import runs_of_search, with_their_searches
from debate.store.store import Store
from debate.training.chat_export import write_chat

SUBMISSIONS = {"kaggle": submissions.kaggle, "arcprize": submissions.arcprize, "study": study_export.export}
FOLDERS = ("arcprize", "study")
WRITERS = SUBMISSIONS | {"jsonl": turn_rows.jsonl, "csv": turn_rows.turns_csv, "chat": write_chat}


def export_bundle(folder: Path, ids: Sequence[str], to: Path) -> None:
    """Writes the runs that are named, or else all runs. The test of a search brings its race along."""
    with Store(folder) as store:
        named = [run for id in ids for run in runs_of_search(store, id) or [store.run(id)]]
        runs = with_their_searches(store, named) if ids else store.runs()
        if not runs:
            raise InputError(f"{folder} holds no runs; is --out the right folder?")
        if memories := bundle.memories_of(store, runs):
            say(f"The bundle also holds the runs that --memory named: {', '.join(run.id for run in memories)}.")
            runs = [*memories, *runs]
        check_output(to, inputs_of(store), is_bundle=True)
        written = bundle.write_bundle(store, runs, to)
        incomplete = [run.id for run in runs if not store.is_finished(run)]
    out(f"Wrote {written}, with {count(len(runs), 'run')} in {written.stat().st_size / 1e6:,.2f} MB")
    if incomplete:
        say(f"These runs are incomplete, and were written as far as they got: {', '.join(incomplete)}.")
    if own := [run.id for run in runs if run.source_texts and "@" in run.settings.protocol + run.settings.verdict]:
        say(f"The bundle holds your own Python. Before you send it, read `show RUN --source` for {', '.join(own)}.")


def show_source(folder: Path, id: str) -> None:
    with Store(folder) as store:
        run = store.run(id)
    if not any(run.source_texts.values()):
        raise InputError(
            f"run {run.id} has no source: none was stored with it, as for an import or a function typed at a prompt"
        )
    for kind, text in run.source_texts.items():
        out(f"# The {kind} {getattr(run.settings, kind, '')}", text or "# Python had no source for it.")


def export_run(folder: Path, id: str, form: str, to: Path, include_incomplete: bool) -> None:
    with Store(folder) as whole:
        store = PublicStore(whole)
        run = store.run(id)
        if not (form in FOLDERS and to.is_dir()):
            check_output(to, inputs_of(whole))
        complete = store.is_finished(run)
        if form in SUBMISSIONS and not (complete or include_incomplete):
            raise InputError(f"run {run.id} is incomplete; finish it, or add --include-incomplete")
        if form in SUBMISSIONS and run.settings.repeats > 1:
            say(f"The format holds each task once. Only the first of {run.settings.repeats} repeats is written.")
        if run.settled_after is not None and run.settled_after < len(run.tasks):
            say(f"The run ended after {run.settled_after} of its {len(run.tasks)} tasks, and only those are written.")
        out(f"Wrote {WRITERS[form](store, run, to)}{'' if complete else ' (the run is incomplete)'}")


def import_runs(folder: Path, path: Path, data: str, as_json: bool, unconfined: bool) -> None:
    if bundle.is_bundle(path):
        ids = merge(folder, [path])
        with Store(folder) as store:
            results = [own_result(store, store.run(id)) for id in ids]
    else:
        everything = study.read_folders(path, data)
        with Store(folder, create=True) as store:
            ids = asyncio.run(study.import_all(store, everything, unconfined))
            results = [keep_result(store, store.run(id)) for id in ids]
    if as_json:
        print_json(list(map(WordedResult.of, results)))
        return
    listed = list_of_runs(results, full_titles(results))
    recorded = filled(
        Column("agents' mean", [percent(each.score) if each.recorded_score is not None else None for each in results]),
        Column(
            "recorded mean", [None if each.recorded_score is None else percent(each.recorded_score) for each in results]
        ),
    )
    out(*table_of(listed._replace(columns=[*listed.columns, *recorded])))
