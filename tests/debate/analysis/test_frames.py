"""Reading a store from Python: the frames, a result's experiment, and rescoring."""

import sqlite3
from contextlib import closing

import pytest
from helpers import COPY, MIRROR, MODEL, echo, right

import debate
from debate.store.store import Store


def improving(asked):
    return right(asked) if asked.round > 1 else echo(asked)


def dump(lab):
    with closing(sqlite3.connect(lab.out / "store.sqlite")) as db:
        return list(db.iterdump())


def test_the_three_frames_agree_with_the_result(lab):
    lab.write_tasks(4, tests=2)
    result = lab.run(improving, controls=True, price=(1, 2), name="first")
    plain = lab.run(rounds=1, price=(1, 2))
    runs = debate.load(lab.out)
    table, tasks, turns = runs.table().set_index("run"), runs.tasks("first"), runs.turns("first", replies=True)

    assert table.loc[[result.run, plain.run], "score"].tolist() == [1, 0] and table["rounds"].tolist() == [2, 1]
    assert table.loc[result.run, "difference"] == result.comparisons[0].difference == 1
    assert table.loc[result.run, "cost_usd"] == result.cost_usd > table.loc[result.run, "debate_cost_usd"]
    by_arm = tasks.groupby("arm")
    assert by_arm.size().to_dict() == dict.fromkeys(result.arms, 4)
    assert by_arm["verdict.exact"].mean()[["debate", "voting"]].tolist() == [1, 0]
    assert by_arm["cost_usd"].sum().to_dict() == pytest.approx({arm: a.cost_usd for arm, a in result.arms.items()})
    sizes = turns.groupby("arm").size().to_dict()
    assert sizes.pop(f"samples:{MODEL}") >= sizes["voting"]
    assert sizes == {arm: each.turns for arm, each in result.arms.items()}
    assert turns.drop_duplicates("call")["cost_usd"].sum() == pytest.approx(result.cost_usd)
    own = turns[turns["arm"] == "debate"]
    assert own.groupby("round")["correct"].mean().tolist() == [0, 1] and own["reply"].str.contains("<answer>").all()


def test_an_incomplete_run_has_no_score_in_the_table(lab):
    lab.write_tasks(3)
    result = lab.run(right, {"max_cost": 0.007, "concurrency": 1}, price=(1, 1), max_tokens=100)
    assert 0 < result.tasks_done < 3
    runs = debate.load(lab.out)
    assert runs.table()["score"].isna().all() and len(runs.tasks()) == result.tasks_done
    assert "INCOMPLETE" in runs[result.run]._repr_html_()


def test_a_notebook_shows_names_as_text(lab):
    result = lab.run(right, name="<b>x")
    for html in (result._repr_html_(), debate.load(lab.out)._repr_html_()):
        assert "<table" in html and "&lt;b&gt;x" in html and "<b>" not in html


def test_listing_reads_no_case_and_no_reply(lab, monkeypatch):
    made = [lab.run(right, seed=seed, controls=True) for seed in range(2)]
    for method in ("cases", "reply"):
        monkeypatch.delattr(Store, method)
    assert debate.load(lab.out).table()["cost_usd"].size == 2
    assert [each["score"] for each in lab.command("runs --json").json] == [each.score for each in made]


@pytest.mark.parametrize(
    "settings",
    [
        {"n_data": 2, "seed": 3, "controls": True, "price": (1, 2), "metric": "soft"},
        {"data": "arc1/training", "tasks": ["6150a2bd"], "shots": 1, "soft_eval": True},
        {"direct": False, "verdict": "judge", "views": True, "role": ["none", "sceptic"]},
        {"model": ["a", MODEL], "models": {"a": {"model": "vllm/a", "temperature": 0.3, "price": (3, 4)}}},
        {"sequential": True, "controls": True, "margin": 20},
    ],
)
def test_a_stored_runs_experiment_makes_that_run_and_sends_nothing(lab, settings):
    lab.write_tasks(4)
    first = lab.run(**settings)
    lab.data.unlink()
    stored = debate.load(lab.out)[first.run]
    assert debate.estimate(stored.experiment, out=lab.out).calls["to_send"] == 0
    again = debate.run(stored.experiment, out=lab.out)
    assert (again.run, again.calls["sent"]) == (first.run, 0)
    assert (again.scores, again.cost_usd, again.comparisons) == (first.scores, first.cost_usd, first.comparisons)


def test_an_estimate_is_the_dry_runs(lab):
    estimate = debate.estimate(debate.Experiment(model=MODEL, data=lab.data, price=(1, 2)), out=lab.out)
    assert estimate.model_dump(mode="json") == lab.debate("--price 1,2 --dry-run --json").json
    assert estimate.calls["to_send"] == 4 and not lab.server.asked


def test_rescoring_changes_the_figures_and_nothing_stored(lab):
    (lab.folder / "own.py").write_text("def last(candidates, puzzle):\n    return candidates[::-1]\n")
    run = lab.in_order(COPY, COPY, MIRROR, agents=3, rounds=1, direct=False, verdict="vote", price=(1, 1))
    before = dump(lab)

    def shown(flags):
        return lab.command(f"show {run.run} --json {flags}").json

    assert shown("")["scores"]["verdict"]["exact"] == 0
    assert shown("--verdict verified")["scores"]["verdict"]["exact"] == 1
    assert shown("--verdict own.py:last")["scores"]["verdict"]["exact"] == 1
    assert shown("--price 10,10")["cost_usd"] == pytest.approx(10 * run.cost_usd)
    assert shown("--metric soft")["metric"] == "soft"
    assert "| 100.0 [" in lab.command("table --verdict verified").out
    assert lab.plots("--verdict verified --price 2,2").status == 0
    assert lab.command("show --verdict judge", run.run).refused("needs calls")
    assert lab.command("show --price cheap", run.run).refused("--price")
    assert dump(lab) == before and shown("")["cost_usd"] == run.cost_usd


def test_a_what_if_price_on_a_finished_run_does_not_stick(lab):
    run = lab.run(price=(1, 1))
    assert lab.debate("--direct --price 5,5 --offline --json").json["cost_usd"] == pytest.approx(5 * run.cost_usd)
    assert debate.load(lab.out)[run.run].cost_usd == run.cost_usd
