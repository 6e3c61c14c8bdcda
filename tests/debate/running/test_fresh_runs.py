"""Runs on fresh tasks."""

import pytest
from helpers import MODEL, echo, given

import debate
from arc.fresh.names import CAVEAT, read_id
from arc.grid import to_text
from arc.selection import select_tasks
from debate.prompts.shots import first_unrelated
from debate.store.store import Store

ALONE = f"--model {MODEL} --direct --agents 1 --rounds 1"


def knows_only_mirrors(asked):
    tasks = select_tasks("fresh/2", 24)
    known = {str(task.puzzle.tests[0]): task.solutions[0] for task in tasks if task.id.endswith("-mirror")}
    return f"<answer>{known.get(str(given(asked)), given(asked))}</answer>"


def test_scores_break_down_by_family(lab):
    result = lab.run(knows_only_mirrors, data="fresh/2", n_data=24, controls=True)
    assert len(result.by_family) == 12 and {each.tasks for each in result.by_family} == {2}
    solved = [(each.family, each.score, each.controls) for each in result.by_family if each.score]
    assert solved == [("mirror", 1, {"voting": 1, "solo": 1})]
    [line] = [line for line in lab.command(f"show {result.run}").out.splitlines() if line.startswith("mirror ")]
    assert line.split()[:3] == ["mirror", "2", "100.0%"]
    frame = debate.load(lab.out).tasks()
    assert set(frame[frame["verdict.exact"] == 1].family) == {"mirror"}
    assert lab.run(echo).by_family == []


def test_the_caveat_is_wherever_the_result_is_printed(lab):
    lab.server.script = knows_only_mirrors
    ran = lab.command(f"{ALONE} --data fresh/2 --n-data 24 --name one")
    other = lab.run(data="fresh/2", n_data=24, controls=True, name="other")
    printed = [lab.command(line) for line in ("show one", "show other", "runs", "compare one other", "table")]
    for text in [other.sentence, other._repr_html_(), *(done.out for done in [ran, *printed])]:
        assert " ".join(text.split()).count(CAVEAT) == 1, text


def test_the_advice_is_not_capped_by_the_size_of_the_draw(lab):
    result = lab.run(knows_only_mirrors, data="fresh/2", n_data=24, controls=True)
    with Store(lab.out) as store:
        assert store.run(result.run).tasks_available is None
    assert "The set has" not in result.sentence and "tasks would" in result.sentence


@pytest.mark.parametrize("more", [{}, {"split": "test"}, {"controls": True, "sequential": True}])
def test_a_larger_run_pays_only_for_its_new_tasks_and_its_experiment_finds_it(lab, more):
    small = lab.run(data="fresh/1:ours", n_data=4, **more)
    before = len(lab.sent(round=2))
    large = lab.run(data="fresh/1:ours", n_data=8, **more)
    runs = debate.load(lab.out)
    assert runs.task_ids(large.run)[:4] == runs.task_ids(small.run)
    old = [task.puzzle.tests[0] for task in select_tasks("fresh/1:ours", 4, split=more.get("split"))]
    assert lab.sent(round=2)[before:] and not any(given(asked) in old for asked in lab.sent(round=2)[before:])
    experiment = runs[large.run].experiment
    again = debate.run(experiment, out=lab.out)
    assert (experiment.data, again.run, again.calls["sent"]) == ("fresh/1:ours", large.run, 0)


def test_the_name_alone_takes_a_hundred_and_says_so(lab):
    done = lab.command(f"{ALONE} --data fresh/1 --json")
    assert done.json["tasks"] == 100 and "Taking the first 100 fresh tasks" in done.err
    assert lab.command(f"{ALONE} --data fresh/1 --n-data -1").refused("from 1 to 10,000")


@pytest.mark.parametrize("disguise", [None, 1])
def test_shots_never_show_the_task_under_test(lab, disguise):
    for task in select_tasks("fresh/2", 2):
        lab.run(
            data="fresh/2", tasks=[task.id], shots=90, prompt_source="fresh/2", agents=1, rounds=1, disguise=disguise
        )
        shots = lab.server.asked[-1].texts[0].partition("Now your puzzle")[0]
        assert shots.count("Another puzzle") == 90
        assert not any(f"Input:\n{to_text(grid)}" in shots for grid in task.puzzle.inputs)


def test_nor_do_they_show_a_task_of_its_family():
    pool = select_tasks("fresh/1", 40)
    task, ids = pool[0], {each.puzzle.hash: each.id for each in pool}
    relatives = [each for each in pool if read_id(each.id).family == read_id(task.id).family]
    shots = first_unrelated([*relatives, *pool], task, 10)
    assert len(relatives) > 1 and not {ids[shot.hash] for shot in shots} & {each.id for each in relatives}


@pytest.mark.parametrize(
    ("data", "advice"),
    [("fresh/3", "easier level --data fresh/2"), ("fresh/1", "a larger model"), ("arc1/training", "--data fresh/1")],
)
def test_a_run_at_the_floor_suggests_an_easier_level(lab, data, advice):
    assert advice in lab.command(f"{ALONE} --data {data} --n-data 5").err


def test_a_run_off_the_floor_suggests_nothing(lab):
    assert lab.run(knows_only_mirrors, data="fresh/2", n_data=24, agents=1, rounds=1).warnings == []


@pytest.mark.parametrize(
    ("data", "source"), [("fresh/1", "fresh/1"), ("fresh/1:secret", "an unpublished draw of fresh level 1")]
)
def test_a_bundle_names_the_level_but_not_the_word(lab, data, source):
    result = lab.run(data=data, n_data=2)
    assert lab.command("export --format bundle --to sent.bundle").status == 0
    [read] = debate.load(lab.folder / "sent.bundle")
    assert (read.provenance.source, read.caveats, read.by_family) == (source, [CAVEAT], result.by_family)
    assert "secret" not in read.model_dump_json()


def test_a_sweep_over_levels_names_each_run_by_its_level(lab):
    done = lab.command(f"sweep {ALONE} --data fresh/1,fresh/2 --n-data 2 --name ladder")
    assert [each.name for each in debate.load(lab.out)] == ["ladder:data=fresh/1", "ladder:data=fresh/2"]
    assert "2 of fresh/1" in done.out and "2 of fresh/2" in done.out
