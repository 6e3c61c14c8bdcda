import csv
import io
import json
import os
import threading

import pytest
from helpers import make_task

from arc import InputError
from arc.outputs import drafts, write_text
from arc.sources import load_tasks
from arc.spreadsheets import csv_lines

TASK = make_task(0)
PAIRS = [*TASK["train"], *TASK["test"]]
LAYOUTS = {
    "one.json": json.dumps(TASK, indent=2).encode(),
    "no_suffix": json.dumps({"a": TASK}).encode("utf-16"),
    "marked.json": json.dumps([{"id": "a"} | TASK]).encode("utf-8-sig"),
    "pairs.jsonl": "\n".join(map(json.dumps, PAIRS)).encode(),
    "examples.json": json.dumps({"examples": [list(pair.values()) for pair in PAIRS]}).encode(),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_no_layout_of_tasks_is_replaced(tmp_path, name):
    file = tmp_path / name
    file.write_bytes(LAYOUTS[name])
    with pytest.raises(InputError, match="a file of tasks"):
        write_text(file, ["new"])
    assert len(load_tasks(file)) == 1


def test_a_failed_write_leaves_every_earlier_file_and_no_draft(tmp_path):
    (tmp_path / "a").write_text("earlier")
    with pytest.raises(OSError, match="full"), drafts() as draft_of:
        draft_of(tmp_path / "a").write_text("new")
        draft_of(tmp_path / "b").write_text("half")
        raise OSError("full")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "earlier"}


def test_an_output_keeps_its_link_and_its_permissions(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("earlier")
    file.chmod(0o640)
    link.symlink_to(file)
    write_text(link, ["new"])
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_text, args=(pipe, ["new"]), daemon=True).start()
    assert pipe.read_text() == "new" and pipe.is_fifo()


@pytest.mark.parametrize(
    ("text", "is_cut"),
    [("a" * 32_767, False), ("a" * 32_768, True), ("=" * 32_767, True), ("😀" * 16_383, False), ("😀" * 16_384, True)],
    ids=["at the limit", "one more", "a formula", "emoji within", "emoji beyond"],
)
def test_no_cell_is_longer_than_excel_holds(caplog, text, is_cut):
    [_, [cell, number]] = csv.reader(io.StringIO("".join(csv_lines([{"text": text, "number": 0.5}]))))
    assert 32_760 < len(cell.encode("utf-16-le")) // 2 <= 32_767 and cell.endswith(text[-100:]) and number == "0.5"
    assert (cell != text) == ("cut for Excel" in cell) == ("1 longer cell(s)" in caplog.text) == is_cut
