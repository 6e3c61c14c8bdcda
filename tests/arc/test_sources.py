import json
import zipfile

import pytest
from helpers import make_task

from arc import InputError, files, load_tasks
from arc.selection import select_tasks

TASK = make_task(0)
TEXT = json.dumps(TASK, indent=1)


def test_bundled_sets_are_the_official_editions():
    sizes = {source: len(load_tasks(source)) for source in ("arc1/training", "arc1/evaluation", "arc2/training")}
    assert list(sizes.values()) == [400, 400, 1000]
    assert sum(len(task.solutions) for task in load_tasks("arc2/evaluation")) == 167


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        json.dumps(TASK | {"name": "é", "notes": {"by": 1}}, ensure_ascii=False).encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / "a.json").write_text(TEXT)
    folder = tmp_path / "saved"
    (folder / "__MACOSX").mkdir(parents=True)
    (folder / "a.JSON").write_bytes(data)
    for junk in ("._a.json", ".DS_Store", "__MACOSX/b.json", "README.md"):
        (folder / junk).write_bytes(b"\x00\x05junk")
    with zipfile.ZipFile(tmp_path / "all.ZIP", "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, f"training/{file.relative_to(folder)}")
    clean = load_tasks(tmp_path / "a.json")
    assert load_tasks(folder) == load_tasks(folder / "a.JSON") == load_tasks(tmp_path / "all.ZIP") == clean


def test_kaggle_challenges_take_the_solutions_beside_them(tmp_path):
    challenges = tmp_path / "x_challenges.json"
    challenges.write_text(json.dumps({"a": TASK | {"test": [{"input": TASK["test"][0]["input"]}]}}))
    assert load_tasks(challenges)[0].solutions is None
    (tmp_path / "x_solutions.json").write_text(json.dumps({"a": [[[7]]]}))
    assert load_tasks(challenges)[0].solutions == load_tasks(tmp_path)[0].solutions == [[[7]]]
    (tmp_path / "x_solutions.json").write_text(json.dumps({"a": [[[7]], [[8]]]}))
    with pytest.raises(InputError, match=r"x_solutions.json, task a: needs a list of 1"):
        load_tasks(challenges)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ([[1, 2], [3]], "row 2 has 1 cells"),
        ([[10]], "holds 10"),
        ([["1"]], "holds '1'"),
        ([[1.5]], "holds 1.5"),
        ([], "not a list"),
        (None, "missing"),
        ([[0] * 101], "100×100"),
    ],
)
def test_a_bad_grid_is_named_by_file_pair_and_cause(tmp_path, output, cause):
    (tmp_path / "bad.json").write_text(
        json.dumps(TASK | {"train": [TASK["train"][0], {"input": [[1]], "output": output}]})
    )
    with pytest.raises(InputError, match=rf"bad.json: train pair 2, output: .*{cause}"):
        load_tasks(tmp_path)


@pytest.mark.parametrize("text", ["", TEXT[:-9], "[]", "{}", '{"train": 1}', "[" * 100_000, '{"a": 1, "a": 2}'])
def test_what_is_no_task_is_refused(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=r"bad\.json: not"):
        load_tasks(tmp_path / "bad.json")


def test_a_zip_is_refused_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", " " * 2**21)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        load_tasks(tmp_path / "big.zip")


def test_two_tasks_cannot_share_an_id(tmp_path):
    for number in (1, 2):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/a.json").write_text(json.dumps(make_task(number)))
    with pytest.raises(InputError, match="different task with the id a"):
        load_tasks(tmp_path)


def test_selection():
    assert len(select_tasks()) == 10
    assert select_tasks(count=20)[:5] == select_tasks(count=5) != load_tasks("arc1/training")[:5]
    assert len(select_tasks(count=-1)) == len(select_tasks("arc1/evaluation")) == 400
    for wrong in ({"count": 0}, {"count": 401}, {"ids": ["nope"]}):
        with pytest.raises(InputError):
            select_tasks(**wrong)


def test_content_ignores_the_order_of_pairs(tmp_path):
    (tmp_path / "all.json").write_text(
        json.dumps({"a": TASK, "b": TASK | {"train": TASK["train"][::-1]}, "c": make_task(1)})
    )
    a, b, c = load_tasks(tmp_path / "all.json")
    assert a.content == b.content != c.content and a.hash != b.hash
