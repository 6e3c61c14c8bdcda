import csv
import itertools
import json

import pytest
from helpers import MODEL, echo, given, numbered, right
from matplotlib.text import Text
from PIL import Image

from plots import chart, methods, styles


def rows(lab, pattern):
    [file] = (lab.out / "plots").glob(f"{pattern}.csv")
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


@pytest.mark.slow
def test_a_sweep_is_drawn_with_its_numbers(lab):
    lab.write_tasks(3)
    lab.server.script = lambda asked: (
        right(asked) if asked.round > 1 and "solve(" not in asked.texts[0] else echo(asked)
    )
    lab.debate("sweep --agents 1,2,3 --rounds 1,2,3 --around agents=2,rounds=2 --direct true,false")
    sent = len(lab.server.asked)
    assert lab.plots("--agents 2 --rounds 2").status == 0 and len(lab.server.asked) == sent
    drawn = [(row["line"], row["rounds"], float(row["score"])) for row in rows(lab, "score_by_rounds")]
    assert drawn == [("scripted, direct", str(n), n > 1) for n in (1, 2, 3)] + [
        ("scripted, code", str(n), 0) for n in (1, 2, 3)
    ]
    assert all(float(row["low"]) < float(row["high"]) for row in rows(lab, "score_by_agents"))
    assert Image.open(lab.out / "plots/score_by_agents.png").width > 800
    assert "copying the input" in (lab.out / "plots/score_by_agents.svg").read_text()
    assert len(list(lab.out.glob("plots/agents_by_rounds_*.png"))) == 2
    lab.plots("--direct --x agents --rounds 2")
    assert [row["agents"] for row in rows(lab, "score_by_agents")] == ["1", "2", "3"]
    assert lab.plots("--model nobody").refused("filters")


def test_runs_that_differ_in_anything_else_are_never_joined(lab):
    lab.write_tasks(2)
    (lab.folder / "task_1.jinja").write_text("Solve $it$.")
    lab.run(rounds=1)
    lab.run(rounds=2, controls=True)
    for other in ({"tasks": ["t0"]}, {"prompts": lab.folder}, {"temperature": 1}, {"model": "vllm/scripted"}):
        lab.run(rounds=3, **other)
    lab.plots("--x rounds")
    lines = [row["line"] for row in rows(lab, "score_by_rounds")]
    assert lines[0] == lines[1] and len(set(lines)) == 5


def test_any_setting_is_an_axis_or_the_lines(lab):
    lab.server.script = right
    lab.debate(f"sweep --direct --rounds 1 --answer-format text,json --task-wording 1,2 --model {MODEL}")
    lab.plots("--x answer-format --lines task-wording")
    drawn = [(row["line"][-1], row["answer_format"], row["unreadable"]) for row in rows(lab, "score_by_answer_format")]
    assert drawn == [(wording, *point) for wording in "12" for point in (("text", "0"), ("json", "2"))]
    lab.plots()
    assert [row["mean"] for row in rows(lab, "format_by_wording_*")] == ["1.0", "1.0", "0.0", "0.0"]
    assert not list(lab.out.glob("plots/score_by_rounds*"))
    lab.plots("--agents 2")
    assert len(rows(lab, "score_by_rounds")) == 4
    assert lab.plots("--x colour").refused("no setting colour")


def test_controls_dynamics_and_calibration_are_drawn(lab):
    script = numbered()
    result = lab.run(
        lambda asked: f"{script(asked)}\nConfidence: 0.9", controls=True, state_confidence=True, price=(1, 1)
    )
    lab.plots()
    curves = rows(lab, "score_by_cost_*")
    assert {row["arm"] for row in curves} == {"debate", "independent voting", "refining alone"}
    assert float(curves[1]["dollars_per_task"]) == result.comparisons[0].first.cost_usd
    assert float(curves[1]["score"]) == result.comparisons[0].first.score
    assert len(rows(lab, "dynamics_*")) == 2 and rows(lab, "calibration_stated_*")[0]["x"] == "0.9"


def test_notes_and_legend_leave_the_axes_free():
    figure, [axes] = chart.canvas("A dozen")
    for index in range(12):
        chart.draw_line(axes, styles.style(index), f"line {index}", [1, 2], [(0.5, 0.4, 0.6)] * 2)
    chart.add_legend(figure, axes)
    chart.Chart("dozen", figure, []).noting({"a": ["A caveat. " * 30], "b": []}, {"a": "first", "b": "second"})
    figure.draw_without_rendering()
    notes, legend = figure.texts[-1].get_window_extent(), figure.legends[0].get_window_extent()
    assert 0 <= notes.y0 < notes.y1 <= legend.y0 < legend.y1 <= axes.get_tightbbox().y0
    assert figure.texts[-1].get_text().startswith("first: A caveat.") and notes.x1 <= figure.bbox.x1


def test_a_tied_vote_has_one_score_in_the_table_and_in_every_figure(lab):
    result = lab.in_order(right, echo, rounds=1, control="voting", price=(1, 1))
    lab.run(right, rounds=1, agents=3, seed=1, price=(1, 1))
    assert result.by_round[-1].scores["verdict"]["exact"] in (0, 1)
    lab.plots()
    assert "| 50.0 [" in lab.command("table --columns name,score", result.run).out
    for name in ("methods", "score_by_cost_*", "score_by_agents"):
        assert next(row for row in rows(lab, name) if row.get("run", result.run) == result.run)["score"] == "0.5"


def test_the_dynamics_show_the_tables_score_and_the_differences_name_the_halves(lab):
    lab.write_tasks(6)
    script = itertools.cycle([right, echo])
    dev, test = (
        lab.run(lambda asked: next(script)(asked), {"concurrency": 1}, split=half, n_data=1, control="voting")
        for half in ("dev", "test")
    )
    lab.plots()
    assert dev.dynamics[0].verdict_right in (0, 1) and rows(lab, f"dynamics_{dev.run}")[0]["verdict_right"] == "0.5"
    assert [row["name"].rpartition(", ")[2] for row in rows(lab, "differences")] == ["dev half", "test half"]
    drawn = (lab.out / "plots/differences.svg").read_text()
    assert drawn.count("dev half") == 1 and test.tasks_hash[:6] not in drawn


def test_numbered_notes_name_no_run():
    caveats = {"a": ["Both.", "First."], "b": ["Both."]}
    assert chart.notes_of(caveats, None) == ["All runs: Both.", "(1) First."]
    assert chart.note_numbers(caveats) == {("a",): 1}


@pytest.fixture
def draw(lab, monkeypatch):
    """Runs the command, and returns the charts by name in place of saving them."""

    def charts(line=""):
        saved = {}
        monkeypatch.setattr(chart.Chart, "save", lambda self, folder: saved.setdefault(self.name, self).name)
        assert lab.plots(line).status == 0
        return saved

    return charts


def looks(drawn, panel=0):
    """Returns the colour and marker of each series in a panel."""
    lines = [line for line in drawn.figure.axes[panel].lines if line.get_marker() not in ("None", "_", "|")]
    return list(dict.fromkeys((line.get_color(), line.get_marker()) for line in lines))


def texts(drawn):
    return [" ".join(text.get_text().split()) for text in drawn.figure.findobj(Text)]


def test_any_number_of_series_differ_in_colour_and_forty_differ_without_it():
    every = [styles.style(index) for index in range(200)]
    assert len({look["color"] for look in every}) == 200
    assert len({(look["marker"], look["fillstyle"]) for look in every[:40]}) == 40


def test_a_method_or_a_control_has_one_look_in_every_figure_and_under_any_filter(lab, draw):
    lab.write_tasks(2)
    votes = [lab.run(right, protocol="vote", agents=agents) for agents in (1, 2)]
    small, large = lab.run(agents=2, controls=True), lab.run(agents=3, control="alone")
    charts = draw("--rounds 2")
    vote, method, voting, alone = looks(charts["methods"], panel=1)
    assert set(looks(charts["methods"])) == {vote, method, voting, alone}
    assert looks(charts["score_by_agents"]) == [method] and looks(charts["differences"]) == [method]
    assert looks(charts[f"score_by_cost_{small.run}"]) == [method, voting, alone]
    assert looks(charts[f"score_by_cost_{large.run}"]) == [method, alone]
    for pair, look in (((small, large), method), (votes, vote)):
        assert looks(draw(f"--x agents --run {pair[0].run} --run {pair[1].run}")["score_by_agents"]) == [look]


def test_one_method_on_several_sets_of_tasks_has_a_look_and_a_baseline_for_each(lab, draw):
    lab.write_tasks(5)
    for number, task in enumerate(lab.tasks.values()):
        [pair] = task["test"]
        pair["output"] = [
            [cell if x < number else (cell + 1) % 10 for x, cell in enumerate(row)] for row in pair["input"]
        ]
    lab.data.write_text(json.dumps(lab.tasks))
    for task in lab.tasks:
        lab.run(echo, tasks=[task], rounds=1, agents=1)
    drawn = draw("--x rounds --soft-eval")["score_by_rounds"]
    baselines = [line for line in drawn.figure.axes[0].lines if line.get_label().startswith("copying")]
    assert [line.get_ydata()[0] for line in baselines] == [0, 0.25, 0.5, 0.75, 1]
    assert len({line.get_label().rpartition(":")[0] for line in baselines}) == len(set(looks(drawn))) == 5
    assert len({str(line._unscaled_dash_pattern) for line in baselines}) == 5


def test_all_heat_maps_share_one_scale(lab, draw):
    for script, seed in ((right, 0), (echo, 1)):
        for agents, rounds in itertools.product((1, 2), repeat=2):
            lab.run(script, agents=agents, rounds=rounds, seed=seed)
    lab.run(echo, agents=1, rounds=1, seed=1, task_wording=2)
    maps = [image for each in draw().values() for image in each.figure.axes[0].images]
    assert [image.get_array().max() for image in maps] == [1, 0, 0]
    assert {image.get_clim() for image in maps} == {(0, 1)}


@pytest.mark.parametrize(("metric", "label"), [("exact", "tasks solved"), ("soft", "soft score")])
def test_figures_show_the_headline_score_unless_another_is_asked_for(lab, draw, metric, label):
    run = lab.in_order(right, right, echo, agents=3, rounds=1, soft_eval=metric == "soft")
    lab.run(right, agents=1, rounds=1, soft_eval=metric == "soft", control="voting")
    assert run.headline.score == 1 > run.final.scores["agents"][metric]
    charts = draw("--rounds 1")
    for name, drawn in charts.items():
        if name == "methods" or name.startswith("score_by"):
            assert {(row["metric"], row["score"]) for row in drawn.rows} == {(f"verdict.{metric}", 1)}
            drawn.figure.draw_without_rendering()
            assert {f"{label}, 95% interval", "100%"} <= set(texts(drawn))
        assert not any("verdict" in text or "_" in text for text in texts(drawn)), name
    for asked, who in ((metric, "verdict"), (f"agents.{metric}", "agents")):
        drawn = draw(f"--x agents --metric {asked}")["score_by_agents"]
        assert drawn.rows[-1]["score"] == run.final.scores[who][metric]


def test_a_run_that_is_shown_in_another_metric_than_its_own_says_so(lab, draw):
    lab.run(right, agents=1, rounds=1)
    lab.run(right, agents=2, rounds=1, soft_eval=True)
    notes = [row["caveats"] for row in draw()["methods"].rows]
    assert notes == ["", "The headline of this run is in another metric (soft score)."]


def test_the_methods_figure_lists_each_run_with_its_controls(lab, draw):
    lab.write_tasks(2)
    lab.run(lambda asked: right(asked) if asked.round == 2 else echo(asked), protocol="vote", agents=3)
    lab.run()
    controlled = lab.run(controls=True)
    drawn = draw()["methods"]
    assert [text.get_text() for text in drawn.figure.axes[1].texts] == [
        *("vote", "3 agents", "0.0%", "debate", "2 agents × 2 rounds", "100.0%"),
        *("voting", "0.0%", "without reading", "100.0%"),
    ]
    vote, method = drawn.rows
    assert list(vote) == list(method) and vote["voting_score"] is None
    assert (method["score"], method["voting_score"], method["solo_score"]) == (1, 0, 1)
    assert method["voting_tokens_per_task"] == controlled.control_curves["voting"][-1].tokens / 2
    assert methods.OVERLAP in " ".join(texts(drawn))


def test_the_methods_figure_names_a_run_that_stops_unevenly_beside_runs_that_do_not(lab, draw):
    async def until(panel):
        first = await panel.turn(panel.agents[0])
        return first if first.grid() != panel.puzzle.tests[0] else await panel.turn(panel.agents[1])

    lab.write_tasks(2)
    easy = lab.tasks["t1"]["test"][0]["input"]
    for agents in (2, 3):
        lab.run(lambda asked: right(asked) if given(asked) == easy else echo(asked), protocol=until, agents=agents)
    assert not any(row["caveats"] for row in draw()["methods"].rows)
    lab.run(protocol="vote")
    drawn = draw()["methods"]
    assert [row["caveats"] for row in drawn.rows] == [methods.UNEVEN, methods.UNEVEN, ""]
    assert methods.UNEVEN in " ".join(texts(drawn))


def test_the_size_held_fixed_is_one_at_which_the_runs_differ(lab, draw):
    votes = [lab.run(right, protocol="vote", agents=agents).run for agents in (3, 7)]
    for protocol in ("debate", "aggregate"):
        lab.run(protocol=protocol, agents=3, rounds=2)
    assert [row["run"] for row in draw()["score_by_agents"].rows] == votes


def test_the_dynamics_cover_helpers(lab, draw):
    run = lab.in_order(right, right, echo, echo, protocol="aggregate").run
    assert [(row["any_right"], row["right_to_wrong"]) for row in draw()[f"dynamics_{run}"].rows] == [(1, 0), (0, 2)]


def test_a_figure_states_only_the_sizes_that_its_runs_had(lab, draw):
    votes = [lab.run(right, protocol="vote", agents=agents).run for agents in (3, 7)]
    debates = [lab.run(agents=agents).run for agents in (2, 3)]
    lab.run(protocol="refine", agents=3)
    lab.run(protocol="vote", agents=3, rounds=3)
    for flag, words, runs in (("", "2 rounds", debates), ("--rounds 1", "1 round", votes)):
        charts = draw(f"{flag} " + " ".join(f"--run {run}" for run in votes + debates))
        assert f"Score against agents on tasks.json, with {words}" in texts(charts["score_by_agents"])
        assert [row["run"] for row in charts["score_by_agents"].rows] == runs
    charts = draw("--agents 3 --rounds 2")
    placed = [(row["line"].rpartition(", ")[2], row["rounds"]) for row in charts["score_by_rounds"].rows]
    assert placed == [("vote", "1"), ("debate", "2")]
    sizes = {row["run"]: row["size"] for row in charts["methods"].rows}
    assert (sizes[votes[1]], sizes[debates[1]]) == ("agents=7", "agents=3")
    listed = [text.get_text() for text in charts["methods"].figure.axes[1].texts]
    assert listed[listed.index("refine") + 1] == "2 rounds"


def test_one_point_is_no_figure(lab, draw):
    lab.run(right, rounds=1)
    assert draw() == draw("--agents 2 --rounds 1") == draw("--x agents") == {}
    assert "too little here to draw" in lab.plots().err


def test_titles_name_the_set_of_tasks_and_no_label_repeats_a_name(lab, draw):
    lab.run(echo, name="mixture", protocol="mixture", control="voting", data="fresh/1", n_data=1)
    lab.run(name="plain", data="fresh/1", n_data=1)
    charts = draw("--agents 2")
    titles = {name: " ".join(each.figure.get_suptitle().split()) for name, each in charts.items()}
    assert len(titles) > 4 and all("fresh/1" in title for title in titles.values())
    assert "Score against cost on fresh/1: mixture (layers=2)" in titles.values()
    assert [row["line"] for row in charts["score_by_rounds"].rows] == ["mixture, layers=2", "plain, debate"]


def test_lost_turns_are_noted_once(lab, draw):
    lab.run(lambda _: "no idea", control="alone")
    lab.run(right, agents=1, rounds=1, seed=1)
    caveats = draw()["methods"].rows[0]["caveats"]
    assert "In this run, 4 of 4 turns" in caveats and "In the arm without reading," in caveats
    assert "In debate" not in caveats
