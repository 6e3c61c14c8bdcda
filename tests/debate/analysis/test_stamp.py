"""Kept figures are dropped when any code that they may depend on changes."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from helpers import right

import debate
from debate.analysis import summaries
from debate.store.store import FILENAME


@pytest.mark.parametrize("file", ["debate/models/chat.py", "debate/settings/experiment.py", "arc/scores.py"])
def test_the_stamp_changes_with_the_code(tmp_path, monkeypatch, file):
    for package in ("arc", "debate"):
        shutil.copytree(summaries.ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(summaries, "ROOT", tmp_path)
    before = summaries.code_hash.__wrapped__()
    with (tmp_path / file).open("a") as source:
        source.write("# An edit.\n")
    assert summaries.code_hash.__wrapped__() != before


@pytest.mark.parametrize("metric", [None, "soft"])
def test_a_reader_scores_a_run_once_until_its_cases_change(lab, monkeypatch, metric):
    run = lab.run(right).run
    monkeypatch.setattr(summaries, "code_hash", lambda: "of a later version")
    scorings, result_of = [], summaries.result_of
    monkeypatch.setattr(summaries, "result_of", lambda tally: scorings.append(tally.run.id) or result_of(tally))

    def read():
        with debate.load(lab.out, metric=metric) as runs:
            return runs[run]

    assert read().model_dump() == read().model_dump() and scorings == [run]
    with closing(sqlite3.connect(lab.out / FILENAME)) as db, db:
        db.execute("DELETE FROM cases")
    assert not read().complete
