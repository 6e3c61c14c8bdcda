import csv
import io
import itertools
import json
import random

import pytest
from helpers import MODEL, echo, given, numbered, right
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from PIL import Image

import debate
from plots import chart, methods, single, styles
from plots.overview import Choices, Overview


def rows(charts, start):
    [found] = [each for name, each in charts.items() if name.startswith(start)]
    return found.section.records


def looks(drawn):
    """Returns the colour and marker of each series."""
    lines = [line for line in drawn.figure.axes[0].lines if line.get_marker() != "None"]
    return list(dict.fromkeys((line.get_color(), line.get_marker()) for line in lines))


def texts(drawn):
    return [" ".join(text.get_text().split()) for text in drawn.figure.findobj(Text)]


def sometimes(asked):
    return right(asked) if random.Random(str([asked.texts, asked.body.get("seed")])).random() < 0.5 else echo(asked)


def test_a_figure_is_saved_in_three_formats_with_its_caption_and_its_numbers(lab):
    for agents in (1, 2):
        lab.run(lambda _: "no idea", agents=agents, rounds=1)
    sent = len(lab.server.asked)
    assert lab.plots("--x agents").status == 0 and len(lab.server.asked) == sent
    files = {file.suffix: file for file in lab.out.glob("plots/score_by_agents.*")}
    assert files.keys() == {".csv", ".pdf", ".png", ".svg", ".txt"} and Image.open(files[".png"]).width == 975
    title, *notes = files[".txt"].read_text().splitlines()
    assert title.startswith("Score against agents, on 1 task of tasks.json")
    assert sum("gave no usable reply" in note for note in notes) == 1
    picture = files[".svg"].read_text()
    assert "copying the input" in picture and "usable" not in picture and "Score against" not in picture
    with files[".csv"].open(encoding="utf-8-sig", newline="") as lines:
        assert [(row["agents"], row["score"]) for row in csv.DictReader(lines)] == [("1", "0.0"), ("2", "0.0")]


@pytest.mark.slow
def test_a_sweep_is_drawn_with_its_numbers(lab):
    lab.write_tasks(3)
    lab.server.script = lambda asked: (
        right(asked) if asked.round > 1 and "solve(" not in asked.texts[0] else echo(asked)
    )
    lab.debate("sweep --agents 1,2,3 --rounds 1,2,3 --around agents=2,rounds=2 --direct true,false")
    charts = lab.charts("--agents 2 --rounds 2")
    drawn = [(row["line"], row["rounds"], row["score"]) for row in rows(charts, "score_by_rounds")]
    assert drawn == [("direct", str(n), n > 1) for n in (1, 2, 3)] + [("code", str(n), 0) for n in (1, 2, 3)]
    assert all(row["low"] < row["high"] for row in rows(charts, "score_by_agents"))
    assert sum(name.startswith("agents_by_rounds_") for name in charts) == 2
    assert [row["agents"] for row in rows(lab.charts("--direct --x agents --rounds 2"), "score")] == ["1", "2", "3"]
    assert lab.plots("--model nobody").refused("filters")


def test_where_chooses_runs_and_many_runs_get_figures_of_their_own_only_when_asked(lab):
    runs = [lab.run(agents=agents).run for agents in range(1, 6)]
    assert not any(each.run for each in lab.charts().values())
    charts = lab.charts("--where agents=2,4")
    assert [row["run"] for row in rows(charts, "methods")] == runs[1::2]
    assert [each.run for each in charts.values() if each.run] == runs[1::2]
    assert {each.run for each in lab.charts(" ".join(f"--run {run}" for run in runs)).values()} == {None, *runs}
    assert lab.plots("--where agents=9").refused("filters") and lab.plots("--where hue=1").refused("no column hue")


def test_runs_that_differ_in_anything_else_are_never_joined(lab):
    lab.write_tasks(2)
    (lab.folder / "task_1.jinja").write_text("Solve $it$.")
    lab.run(rounds=1)
    lab.run(rounds=2, controls=True)
    for other in ({"tasks": ["t0"]}, {"prompts": lab.folder}, {"temperature": 1}, {"model": "vllm/scripted"}):
        lab.run(rounds=3, **other)
    lines = [row["line"] for row in rows(lab.charts("--x rounds"), "score_by_rounds")]
    assert lines[0] == lines[1] and len(set(lines)) == 5


def test_any_setting_is_an_axis_or_the_lines(lab):
    lab.server.script = right
    lab.debate(f"sweep --direct --rounds 1 --answer-format text,json --task-wording 1,2 --model {MODEL}")
    records = rows(lab.charts("--x answer-format --lines task-wording"), "score_by_answer_format")
    drawn = [(row["line"][-1], row["answer_format"], row["unreadable"]) for row in records]
    assert drawn == [(wording, *point) for wording in "12" for point in (("text", 0), ("json", 2))]
    charts = lab.charts()
    assert [row["mean"] for row in rows(charts, "format_by_wording")] == [1, 1, 0, 0]
    assert "score_by_rounds" not in charts and len(rows(lab.charts("--agents 2"), "score_by_rounds")) == 4
    assert lab.plots("--x colour").refused("no setting colour")


def test_controls_dynamics_and_calibration_are_drawn(lab):
    script = numbered()
    result = lab.run(
        lambda asked: f"{script(asked)}\nConfidence: 0.9", controls=True, state_confidence=True, price=(1, 1)
    )
    charts = lab.charts()
    curves, own = rows(charts, "score_by_cost"), result.comparisons[0].first
    assert {row["arm"] for row in curves} == {"debate", "independent voting", "refining alone"}
    assert (curves[1]["dollars_per_task"], curves[1]["score"]) == (own.cost_usd, own.score)
    assert len(rows(charts, "dynamics")) == 2 and rows(charts, "calibration_stated")[0]["x"] == 0.9

    unknown = [stage.model_copy(update={"cost_usd": None}) for stage in result.expected_by_round]
    partly = result.model_copy(update={"expected_by_round": [unknown[0], *result.expected_by_round[1:]]})
    drawn = single.score_against_cost(partly, styles.Styles(debate.load(lab.out), ()))
    assert drawn.section.records == curves[1:]


def assert_fits_a_paper(drawn):
    """Checks the figure's proportions, and that each of its texts is inside it and clear of every other."""
    figure = drawn.figure
    assert figure.get_figheight() <= 1.3 * figure.get_figwidth(), drawn.name
    boxes = {}
    with pytest.MonkeyPatch.context() as patch:
        draw = Text.draw

        def noting_its_box(text, renderer):
            draw(text, renderer)
            if text.get_visible() and text.get_text():
                boxes[text] = Text.get_window_extent(text, renderer)

        patch.setattr(Text, "draw", noting_its_box)
        figure.draw_without_rendering()
    assert len(boxes) > 5
    for text, box in boxes.items():
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), (drawn.name, text)
    for one, other in itertools.combinations(boxes, 2):
        assert not boxes[one].padded(-0.3).overlaps(boxes[other].padded(-0.3)), (drawn.name, one, other)


@pytest.mark.slow
def test_figures_keep_a_papers_proportions_and_no_texts_overlap_however_many_runs_there_are(lab, monkeypatch):
    lab.write_tasks(2)
    saved = []
    monkeypatch.setattr(chart.Chart, "save", lambda self, folder: saved.append(self))
    sizes = itertools.product(range(7), ("vote", "debate", "aggregate"), (2, 3))
    for number, (seed, protocol, agents) in enumerate(sizes, 1):
        name = f"run {number}" + " with a name that goes on and on" * (number % 3)
        lab.run(sometimes, protocol=protocol, agents=agents, seed=seed, name=name.replace(" ", "-"))
        if number in (4, 10, 42):
            saved.clear()
            assert lab.plots(f"--against {debate.load(lab.out).results()[0].run}").status == 0
            assert {"methods", "differences", "score_by_agents"} <= {each.name for each in saved}
            for each in saved:
                assert_fits_a_paper(each)
    key = next(each for each in saved if each.name == "differences").section.notes[-1]
    assert key.startswith("The numbers stand for: (1) run-2-with-a-name") and "(41) run-42" in key


def test_a_label_with_no_room_is_left_out():
    canvas = chart.Canvas()
    canvas.axes.plot([0, 1], [0, 1])
    canvas.label_points([((0.5, 0.5), f"label {number}", "black") for number in range(20)], [(0.5, 0.5)])
    assert 1 < len(canvas.axes.texts) < 8 and canvas.axes.texts[0].get_text() == "label 0"
    assert_fits_a_paper(canvas.chart("crowded", chart.Section("Crowded")))


def test_a_tied_vote_has_one_score_in_the_table_and_in_every_figure(lab):
    result = lab.in_order(right, echo, rounds=1, control="voting", price=(1, 1))
    lab.run(right, rounds=1, agents=3, seed=1, price=(1, 1))
    assert result.by_round[-1].scores["verdict"]["exact"] in (0, 1)
    charts = lab.charts()
    assert "| 50.0 [" in lab.command("table --columns name,score", result.run).out
    for name in ("methods", "score_by_cost", "score_by_agents"):
        assert next(row for row in rows(charts, name) if row.get("run", result.run) == result.run)["score"] == 0.5


def test_the_dynamics_show_the_tables_score_and_the_differences_name_the_halves(lab):
    lab.write_tasks(6)
    script = itertools.cycle([right, echo])
    dev, _ = (
        lab.run(lambda asked: next(script)(asked), {"concurrency": 1}, split=half, n_data=1, control="voting")
        for half in ("dev", "test")
    )
    charts = lab.charts()
    assert dev.dynamics[0].verdict_right in (0, 1) and rows(charts, f"dynamics_{dev.run}")[0]["verdict_right"] == 0.5
    assert [row["name"].rpartition(", ")[2] for row in rows(charts, "differences")] == ["dev half", "test half"]
    assert [each.get_text() for each in charts["differences"].figure.axes[0].get_yticklabels()] == [
        "dev half",
        "test half",
    ]


def test_votings_curve_runs_from_one_sample_to_the_whole_bank_and_is_the_tables_row(lab):
    lab.write_tasks(5)
    runs = [lab.run(sometimes, agents=agents, control="voting") for agents in (2, 3)]
    drawn = lab.charts()["methods"]
    curve = drawn.further["voting_curve"].records
    costs = [row["tokens_per_task"] for row in curve]
    assert costs[0] == pytest.approx(runs[0].by_round[0].tokens / 5 / 2, rel=0.05)
    assert costs == sorted(costs) and costs[-1] > 0.85 * runs[1].spend_per_task("tokens")
    between = next(row for row in curve if row["tokens_per_task"] > runs[0].spend_per_task("tokens"))
    printed = lab.command(f"table --format csv --at-cost {between['tokens_per_task']}tokens").out
    [voting] = [row for row in csv.DictReader(io.StringIO(printed)) if row["name"].startswith("voting")]
    assert float(voting["score"]) == pytest.approx(between["score"])
    assert [list(line.get_xdata()) for line in drawn.figure.axes[0].lines].count(costs) == 1
    assert "same cost" not in " ".join([*texts(drawn), drawn.section.title, *drawn.section.notes])


def test_every_colour_shows_on_a_light_and_on_a_dark_page():
    dark = styles.luminance(to_rgb(styles.IN_THE_DARK[styles.PAPER]))
    for index in range(60):
        own = styles.luminance(to_rgb(styles.colour(index)))
        assert min(1.05 / (own + 0.05), (own + 0.05) / (dark + 0.05)) >= 3


def test_any_number_of_series_differ_in_colour_and_forty_differ_without_it():
    every = [styles.style(index) for index in range(200)]
    assert len({look["color"] for look in every}) == 200
    assert len({(look["marker"], look["fillstyle"]) for look in every[:40]}) == 40


def test_a_method_or_a_control_has_one_look_in_every_figure_and_under_any_filter(lab):
    lab.write_tasks(2)
    votes = [lab.run(right, protocol="vote", agents=agents) for agents in (1, 2)]
    small, large = lab.run(agents=2, controls=True), lab.run(agents=3, control="alone")
    charts = lab.charts("--rounds 2")
    vote, method, voting, alone = looks(charts["methods"])
    light, dark = charts["methods"].in_both_themes().values()
    assert method[0] in light and method[0] in dark and styles.INK in light and styles.INK not in dark
    with debate.load(lab.out) as runs:
        [group] = Overview(runs, runs.results([large.run]), {}, Choices()).as_dict()["groups"]
    assert group["rows"][0]["colour"] == group["methods"][0]["colour"] == method[0]
    assert looks(charts["score_by_agents"]) == [method] and looks(charts["differences"]) == [method]
    assert looks(charts[f"score_by_cost_{small.run}"]) == [method, voting, alone]
    assert looks(charts[f"score_by_cost_{large.run}"]) == [method, alone]
    for pair, look in (((small, large), method), (votes, vote)):
        assert looks(lab.charts(f"--x agents --run {pair[0].run} --run {pair[1].run}")["score_by_agents"]) == [look]


def test_one_method_on_several_sets_of_tasks_has_a_look_and_a_baseline_for_each(lab):
    lab.write_tasks(5)
    for number, task in enumerate(lab.tasks.values()):
        [pair] = task["test"]
        pair["output"] = [
            [cell if x < number else (cell + 1) % 10 for x, cell in enumerate(row)] for row in pair["input"]
        ]
    lab.data.write_text(json.dumps(lab.tasks))
    for task in lab.tasks:
        lab.run(echo, tasks=[task], rounds=1, agents=1)
    drawn = lab.charts("--x rounds --soft-eval")["score_by_rounds"]
    baselines = [line for line in drawn.figure.axes[0].lines if line.get_color() == styles.GREY]
    names = {text.rpartition(":")[0] for text in texts(drawn) + drawn.section.notes[-1].split(";") if "copying" in text}
    assert [line.get_ydata()[0] for line in baselines] == [0, 0.25, 0.5, 0.75, 1]
    assert len(names) == len(set(looks(drawn))) == 5
    assert len({str(line._unscaled_dash_pattern) for line in baselines}) == 5


def test_all_heat_maps_share_one_scale(lab):
    for script, seed in ((right, 0), (echo, 1)):
        for agents, rounds in itertools.product((1, 2), repeat=2):
            lab.run(script, agents=agents, rounds=rounds, seed=seed)
    lab.run(echo, agents=1, rounds=1, seed=1, task_wording=2)
    maps = [image for each in lab.charts().values() for image in each.figure.axes[0].images]
    assert [image.get_array().max() for image in maps] == [1, 0, 0]
    assert {image.get_clim() for image in maps} == {(0, 1)}


@pytest.mark.parametrize(("metric", "label"), [("exact", "tasks solved"), ("soft", "soft score")])
def test_figures_show_the_headline_score_unless_another_is_asked_for(lab, metric, label):
    run = lab.in_order(right, right, echo, agents=3, rounds=1, soft_eval=metric == "soft")
    lab.run(right, agents=1, rounds=1, soft_eval=metric == "soft", control="voting")
    assert run.headline.score == 1 > run.final.scores["agents"][metric]
    charts = lab.charts("--rounds 1")
    for name, drawn in charts.items():
        if name == "methods" or name.startswith("score_by"):
            assert {(row["metric"], row["score"]) for row in drawn.section.records} == {(f"verdict.{metric}", 1)}
            assert drawn.figure.axes[0].get_ylabel() == label
        assert not any("verdict" in text or "_" in text for text in texts(drawn)), name
    for asked, who in ((metric, "verdict"), (f"agents.{metric}", "agents")):
        drawn = lab.charts(f"--x agents --metric {asked}")["score_by_agents"]
        assert drawn.section.records[-1]["score"] == run.final.scores[who][metric]


def test_runs_of_different_metrics_are_drawn_in_one_and_every_axis_names_that_of_its_numbers(lab):
    lab.run(echo, agents=1, rounds=1, control="voting")
    other = lab.run(echo, agents=2, rounds=1, metric="overlap", control="voting")
    for flags, metric, label in (("", "exact", "tasks solved"), (f"--run {other.run}", "overlap", "overlap")):
        charts = lab.charts(flags)
        assert {row["metric"] for row in rows(charts, "differences")} == {f"verdict.{metric}"}
        assert label in " ".join(charts["differences"].figure.axes[0].get_xlabel().split())
        assert "overlap" in charts[f"score_by_cost_{other.run}"].figure.axes[0].get_ylabel()
    assert ["first chosen" in row["caveats"] for row in rows(lab.charts(), "methods")] == [False, True]
    with pytest.raises(ValueError, match="too many"):
        chart.score_label([{"metric": "verdict.exact"}, {"metric": "verdict.overlap"}])


def test_the_methods_figure_has_each_run_with_its_controls(lab):
    lab.write_tasks(2)
    lab.run(lambda asked: right(asked) if asked.round == 2 else echo(asked), protocol="vote", agents=3)
    lab.run()
    controlled = lab.run(controls=True)
    drawn = lab.charts()["methods"]
    assert {"vote", "debate", "voting", "voting control", "without reading"} <= set(texts(drawn))
    vote, method = drawn.section.records
    assert list(vote) == list(method) and vote["voting_score"] is None
    assert (method["score"], method["voting_score"], method["solo_score"]) == (1, 0, 1)
    assert method["voting_tokens_per_task"] == controlled.control_curves["voting"][-1].tokens / 2
    assert methods.OVERLAP in drawn.section.notes


def test_the_methods_figure_names_a_run_that_stops_unevenly_beside_runs_that_do_not(lab):
    async def until(panel):
        first = await panel.turn(panel.agents[0])
        return first if first.grid() != panel.puzzle.tests[0] else await panel.turn(panel.agents[1])

    lab.write_tasks(2)
    easy = lab.tasks["t1"]["test"][0]["input"]
    for agents in (2, 3):
        lab.run(lambda asked: right(asked) if given(asked) == easy else echo(asked), protocol=until, agents=agents)
    assert not any(row["caveats"] for row in lab.charts()["methods"].section.records)
    lab.run(protocol="vote")
    drawn = lab.charts()["methods"]
    assert ["more turns on some" in row["caveats"] for row in drawn.section.records] == [True, True, False]
    assert sum("more turns on some" in note for note in drawn.section.notes) == 1


def test_the_size_held_fixed_is_one_at_which_the_runs_differ(lab):
    votes = [lab.run(right, protocol="vote", agents=agents).run for agents in (3, 7)]
    for protocol in ("debate", "aggregate"):
        lab.run(protocol=protocol, agents=3, rounds=2)
    assert [row["run"] for row in lab.charts()["score_by_agents"].section.records] == votes


def test_the_dynamics_cover_helpers(lab):
    run = lab.in_order(right, right, echo, echo, protocol="aggregate").run
    assert [(row["any_right"], row["right_to_wrong"]) for row in lab.charts()[f"dynamics_{run}"].section.records] == [
        (1, 0),
        (0, 2),
    ]


def test_a_figure_states_only_the_sizes_that_its_runs_had(lab):
    votes = [lab.run(right, protocol="vote", agents=agents).run for agents in (3, 7)]
    debates = [lab.run(agents=agents).run for agents in (2, 3)]
    lab.run(protocol="refine", agents=3)
    lab.run(protocol="vote", agents=3, rounds=3)
    for flag, words, runs in (("", "2 rounds", debates), ("--rounds 1", "1 round", votes)):
        charts = lab.charts(f"{flag} " + " ".join(f"--run {run}" for run in votes + debates))
        assert charts["score_by_agents"].section.title.startswith(f"Score against agents at {words},")
        assert [row["run"] for row in charts["score_by_agents"].section.records] == runs
    charts = lab.charts("--agents 3 --rounds 2")
    placed = [(row["line"], row["rounds"]) for row in charts["score_by_rounds"].section.records]
    assert placed == [("vote", "1"), ("debate", "2")]
    sizes = {row["run"]: row["size"] for row in charts["methods"].section.records}
    assert (sizes[votes[1]], sizes[debates[1]]) == ("agents=7", "agents=3")
    assert [row["size"] for row in charts["methods"].section.records if row["method"] == "refine"] == ["rounds=2"]


def test_one_point_is_no_figure(lab):
    lab.run(right, rounds=1)
    assert lab.charts() == lab.charts("--agents 2 --rounds 1") == lab.charts("--x agents") == {}
    assert "too little here to draw" in lab.plots().err


def test_titles_name_the_set_of_tasks_and_labels_are_the_runs_names(lab):
    lab.run(echo, name="mixture", protocol="mixture", control="voting", data="fresh/1", n_data=1)
    lab.run(name="plain", data="fresh/1", n_data=1)
    charts = lab.charts("--agents 2")
    titles = [each.section.title for each in charts.values()]
    assert len(titles) > 4 and all("fresh/1" in title for title in titles)
    assert any(title.startswith("Score against cost of mixture, on") and "layers=2" in title for title in titles)
    assert [row["line"] for row in rows(charts, "score_by_rounds")] == ["mixture", "plain"]


def test_lost_turns_are_noted_once(lab):
    lab.run(lambda _: "no idea", control="alone")
    lab.run(right, agents=1, rounds=1, seed=1)
    caveats = lab.charts()["methods"].section.records[0]["caveats"]
    assert "In this run, 4 of 4 turns" in caveats and "In the arm without reading," in caveats
    assert "In debate" not in caveats
