"""The report's overview and its pages of runs, in headless Chromium."""

import itertools
import math
import os
import re
from typing import get_args

import pytest
from browsing import Solver, column, go_to, imports, run_solver
from helpers import echo, given, right
from mixed_agents import failing_on
from playwright.sync_api import expect

import debate
from arc.fresh.names import CAVEAT
from arc.grid import to_text
from debate.analysis.result import Finding
from debate.display.conclusions import FINDINGS
from plots.overview import Choices, Overview, difference_cell
from plots.report import write_report

pytestmark = pytest.mark.slow
STUDY = os.environ.get("STUDY_TRANSCRIPTS")


def test_the_overview_says_who_leads_at_what_cost_and_how_sure_that_is(study, visit):
    page = visit(study)
    group = page.locator(".group").first
    expect(group.locator(".lead")).to_have_text(re.compile(r"^The highest score is that of .*strong\): 81.2% at "))
    expect(group.locator(".details")).to_contain_text("On these 16 tasks it beat ")
    expect(group.locator(".details")).to_contain_text("is middling: 43.8% at 100 tokens a task.")
    expect(column(group.locator(".ranking"), "Run")).to_contain_text(
        ["strong", "voting, fixed rule", "without reading", "reading a placebo", "close", "middling", "weak"]
    )
    scores = ["81.2%", "6.2%", "81.2%", "81.2%", "75.0%", "43.8%", "6.2%"]
    expect(column(group, "Solved").locator("strong")).to_have_text(scores)
    expect(column(group, "Tokens a task")).to_have_text(["400"] * 4 + ["200", "100", "100"])
    expect(column(group, "Points from the highest").locator(".tag")).to_have_text(
        ["highest", *["cannot tell"] * 5, "lower"]
    )
    expect(group.locator(".scatter .point text")).to_have_text(["A", "B", "C", "D"])
    expect(group.locator(".scatter > svg .control")).to_have_count(3)
    for part in (".scatter", ".ranking tbody"):
        expect(group.locator(part)).to_be_in_viewport()


def test_the_overview_ranks_only_like_runs_and_no_group_repeats_itself(study, visit):
    page = visit(study)
    expect(page.locator(".warning")).to_contain_text("they stand in separate groups")
    expect(page.locator(".group .about")).to_contain_text(
        ["4 runs on 16 tasks of tasks16.json", "6 tasks of fresh/1", "205 tasks", "1 run on 16"]
    )
    for group in page.locator(".group").all():
        texts = group.locator(".lead, .details, li").all_text_contents()
        sentences = [each for text in texts for each in re.split(r"(?<=[.:]) ", text) if each.endswith(".")]
        assert len(sentences) == len(set(sentences)) > 0
    # Both sides of the fresh run solved nothing, so their difference gets no interval.
    expect(column(page.locator(".group").nth(1), "Points from the highest").last).to_have_text("+0.0 cannot tell")


def test_a_run_on_fresh_tasks_has_a_table_by_family_and_its_limit(study, visit):
    page = visit(study, "run/fresh")
    with debate.load(study) as runs:
        families = runs["fresh"].by_family
    expect(page.get_by_text("6 tasks of fresh/1")).to_be_visible()
    table = page.locator(".card", has_text="By family of rules")
    expect(column(table, "family")).to_have_text([each.family for each in families])
    expect(column(table, "voting")).to_have_text(["0.0%"] * len(families))
    expect(page.locator(".answer")).to_contain_text(CAVEAT)


def test_two_runs_are_compared_as_the_command_compares_them(study, visit, lab):
    page = visit(study)
    page.get_by_role("link", name="-37.5").click()
    expect(page.locator("main")).to_contain_text("The overview allows for all pairs of runs")
    for other, shared in (("C · middling", 16), ("G · soft", 16), ("F · long", 16)):
        page.get_by_label("Second run").select_option(label=other)
        expect(page).to_have_title(re.compile(f"^strong and {other[4:]}"))
        command = page.locator("main pre").text_content().removeprefix("python -m debate ")
        printed = lab.command(command, "--json", "--out", study).json
        expect(page.locator(".paired")).to_have_text(printed["sentence"])
        counts = [shared, printed["wins"], printed["losses"], shared - printed["wins"] - printed["losses"]]
        expect(page.locator(".filters button")).to_contain_text([f"· {count}" for count in counts])
    page.get_by_role("button", name="F did better").click()
    expect(column(page, "Task")).to_have_text(["t0"])
    page.get_by_role("link", name="Read t0 in run F").click()
    expect(page).to_have_title("t0 in long · ARC debate report")
    page.get_by_label("This task in another run").select_option(label="A · strong")
    expect(page).to_have_title("t0 in strong · ARC debate report")
    page.go_back()
    page.get_by_role("link", name="Run", exact=True).click()
    page.get_by_role("link", name="Compare with another run").click()
    expect(page).to_have_title("long and strong · ARC debate report")
    page.get_by_label("Second run").select_option(label="E · fresh")
    expect(page.locator(".warning")).to_have_text("These runs share no scored task, so they cannot be compared.")


def test_with_many_runs_only_the_leader_is_tested_and_other_pairs_get_the_command(study, visit, monkeypatch, tmp_path):
    monkeypatch.setattr("plots.pairs.MOST_RUNS", 3)
    with debate.load(study) as runs:
        write_report(runs, runs.results(["strong", "close", "middling", "weak"]), {}, Choices(), [], tmp_path)
    page = visit(tmp_path, "compare/weak/close")
    assert page.evaluate("loaded.then(report => report.pairs.length)") == 3
    expect(page.locator("main")).to_contain_text("too many runs to hold a test of every pair")
    expect(page.get_by_role("button", name="B did better · 11")).to_be_visible()
    expect(page.locator(".tiles strong")).to_contain_text(["75.0% (", "6.2% ("])
    expect(page.locator(".tiles")).to_contain_text("solved on 16 tasks, at 200 tokens a task")
    expect(page.locator(".card", has_text="Settings that differ")).to_contain_text("model")


@pytest.mark.parametrize(
    ("solved", "words"),
    [
        ([range(12), [0]], "(first): 75.0% at 100 tokens a task. On these 16 tasks it beat "),
        ([[], [99]], "1 other reached it too, at no lower cost. These 16 tasks cannot tell whether it beats "),
    ],
)
def test_the_highest_is_said_to_beat_only_those_that_it_was_shown_to_beat(tmp_path, solved, words):
    for name, numbers in zip(("first", "second"), solved, strict=True):
        run_solver(tmp_path, name, Solver(numbers))
    with debate.load(tmp_path) as runs:
        [group] = Overview(runs, runs.results(), {}, Choices()).as_dict()["groups"]
    assert words in f"{group['lead']} {group['details']}"
    assert ("None scored higher than simply copying" in group["details"]) == (not solved[0])


def test_a_win_over_a_run_that_lost_its_turns_and_a_stronger_control_are_both_said(lab):
    lab.write_tasks(12)
    lab.run(lambda _: "no idea", rounds=1, seed=1)
    lucky = to_text(lab.tasks["t0"]["test"][0]["input"])
    lab.run(
        lambda asked: echo(asked) if asked.round > 1 and lucky in asked.texts[0] else right(asked), control="voting"
    )
    with debate.load(lab.out) as runs:
        [group] = Overview(runs, runs.results(), {}, Choices()).as_dict()["groups"]
    assert re.match(r"The highest score is that of voting, \w+ rule \(a control of debate, .*\): 100.0%", group["lead"])
    assert group["rows"][1]["difference"]["shown"].words == "not really tried"


def test_each_group_lists_its_own_limits_for_its_own_runs(lab):
    for tasks, agents in ((2, 2), (2, 3), (1, 2)):
        lab.run(echo, data=f"fresh/{tasks}", n_data=tasks, agents=agents, rounds=1)
    with debate.load(lab.out) as runs:
        groups = Overview(runs, runs.results(), {}, Choices()).as_dict()["groups"]
    assert [group["limits"] for group in groups] == [[f"Each run: {CAVEAT}"], [CAVEAT]]


def test_the_comparison_with_the_most_tasks_comes_first(lab):
    lab.write_tasks(4)
    lone = lab.run(n_data=4).run
    pilots = [lab.run(n_data=2, agents=agents).run for agents in (2, 3)]
    controlled = lab.run(n_data=3, control="voting").run
    with debate.load(lab.out) as runs:
        groups = Overview(runs, runs.results(), {}, Choices()).groups
    assert [{result.run for result in group.results} for group in groups] == [{controlled}, {*pilots}, {lone}]


def test_a_difference_from_a_baseline_does_not_repeat_the_lost_turns(lab):
    lab.run(lambda _: "no idea", name="lost", rounds=1)
    lab.run(right, name="base", seed=1, rounds=1)
    with debate.load(lab.out) as runs:
        effects = runs.effects(runs.results(), "base")
        [group] = Overview(runs, runs.results(), effects, Choices(against="base")).as_dict()["groups"]
    assert str(group["limits"]).count("2 of 2 turns gave no usable reply") == 1


def test_an_end_of_an_interval_just_below_zero_keeps_its_sign(lab):
    [comparison] = lab.run(right, control="voting").comparisons
    comparison = comparison.model_copy(update={"interval": (-0.2, 0.0004), "outcome": "inconclusive"})
    cell = difference_cell(comparison)
    assert (cell["points"], cell["interval"]) == ("+0.0", "-0.04 to +20.0")


def test_an_imported_run_and_the_flags_for_another_metric_and_a_baseline(lab, opened):
    result = lab.run(right, name="ours")
    lab.run(echo, name="base", seed=1)
    lab.command("export --format study --to study", result.run)
    [imported] = imports(lab, "study", "--data", lab.data)
    page = opened("report --metric pass@2 --against base")
    expect(column(page, "Solved in two tries")).to_contain_text(["100.0%", "100.0%", "0.0%"])
    expect(column(page, "Difference from base")).to_contain_text(["+100.0", "+100.0", "–"])
    expect(page.locator(".legend")).to_contain_text("Not drawn, because the cost is unknown: B")
    go_to(page, "run", imported["run"])
    expect(page.locator(".card", has_text="Scores are")).to_contain_text("files record 100.0%")


@pytest.mark.skipif(not STUDY, reason="STUDY_TRANSCRIPTS does not name the original study's folders")
def test_the_original_study(lab, opened):
    results = imports(lab, STUDY)
    assert sum(result["tasks_done"] for result in results) == 150
    [lone] = [
        r
        for r in results
        if [r["settings"][name] for name in ("model", "agents", "direct")] == [["study/openai"], 1, True]
    ]
    assert lone["score"] == pytest.approx(lone["recorded_score"]) == pytest.approx(0.652, abs=5e-4)
    page = opened()
    for result in results:
        page.evaluate("run => location.hash = `#/tasks/${run}`", result["run"])
        page.locator("tbody a").first.click()
        for number in range(1, result["tasks"] + 1):
            expect(page.get_by_text(f"{number} of {result['tasks']}", exact=True)).to_be_visible()
            page.keyboard.press("ArrowRight")


def test_each_finding_has_its_own_words_and_the_whole_sentence(lab, opened):
    def after_reading(asked):
        return right(asked) if "a hint" in asked.texts[-1] else f"a hint {echo(asked)}"

    def half_right(asked):
        return right(asked) if given(asked)[0][0] % 2 else echo(asked)

    scripts = {
        "Beats voting": after_reading,
        "Loses to voting": lambda asked: "<answer>[[1]]</answer>" if asked.round > 1 else right(asked),
        "Uninformative": echo,
        "Cannot tell": half_right,
        "About the same": half_right,
    }
    lab.write_tasks(12)
    results = [
        lab.run(script, controls=True, seed=seed, margin=40 if words == "About the same" else 5)
        for seed, (words, script) in enumerate(scripts.items())
    ]
    assert {result.finding for result in results} == set(get_args(Finding))
    page = opened()
    shown = {FINDINGS[each.finding].words for each in debate.load(lab.out).corrected(results)}
    assert set(column(page.locator(".ranking"), "Run").locator(".tag").all_text_contents()) == shown
    for words, result in zip(scripts, results, strict=True):
        page.evaluate("run => location.hash = `#/run/${run}`", result.run)
        expect(page.locator(".lead strong")).to_have_text(words)
        expect(page.locator(".answer .sentence")).to_have_text(result.sentence)


def test_an_incomplete_run_shows_no_score_in_the_overview_and_no_verdict_where_it_failed(lab, opened):
    lab.write_tasks(3)
    result = lab.run(failing_on(lab, "t2", right), {"retries": 0})
    page = opened()
    expect(page.locator("tbody")).to_contain_text("incomplete: 2 of 3 tasks")
    expect(column(page, "Solved")).to_have_text(["–"])
    expect(page.locator(".scatter")).to_have_count(0)
    page.evaluate("run => location.hash = `#/debate/${run}/t2/1/0`", result.run)
    expect(page.locator(".side")).to_have_text("OutcomeIt is incomplete, because a call is still to be answered.")


def test_the_first_screen_answers_and_each_arm_has_its_own_counts_and_answers(lab, opened):
    lab.write_tasks(8)
    settings = {"controls": True, "plant_wrong_peer": True, "price": (1000, 1000)}
    result = lab.run(lambda asked: right(asked) if asked.round > 1 else "no idea", **settings)
    page, alone = opened(), result.arms["solo"]
    expect(page.get_by_text("uninformative")).to_be_in_viewport()
    expect(page.locator(".lead")).to_contain_text(f"without reading: 100.0% at ${alone.cost_usd / 8:.2f} a task")
    expect(page.locator("tbody tr").first).to_contain_text("16 of 32")
    page.locator("tbody a").click()
    expect(page.locator(".lead")).to_have_text("Uninformative")
    expect(page.locator("main")).to_contain_text(f"${result.cost_usd:.2f} in all")
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()
    for title in ("Voting", "Without reading", "Planted peer"):
        expect(page.get_by_role("heading", name=title)).to_be_visible()
    expect(page.get_by_text("Planted answer")).to_be_visible()


def test_nothing_is_cut_off_on_a_phone(lab, opened):
    run = lab.run(direct=False, controls=True, agents=3, rounds=4, name="a-very-long-name-" * 3).run
    lab.run(rounds=1)
    page = opened(viewport={"width": 390, "height": 800})
    beyond = "[...document.querySelectorAll('main *:not(.canvas *)')]"  # the graph scrolls
    beyond += ".filter(part => part.getBoundingClientRect().right > 390).length"
    for view, title in (
        ("", "Overview"),
        (f"run/{run}", "a-very"),
        (f"tasks/{run}", "Tasks"),
        (f"debate/{run}/t0/1/0", "t0"),
        (f"compare/{run}", "a-very"),
        ("terms", "Glossary"),
    ):
        page.evaluate("view => location.hash = `#/${view}`", view)
        expect(page).to_have_title(re.compile(f"^{title}"))
        assert page.evaluate(beyond) == 0, view


def test_runs_at_one_point_do_not_hide_each_other_and_the_overview_has_the_methods_at_one_cost(lab, opened):
    lab.write_tasks(4)
    for protocol, rounds in itertools.product(("debate", "aggregate"), (1, 2)):
        lab.run(right, protocol=protocol, rounds=rounds)
    lab.run(protocol="vote", agents=6)
    page = opened()
    boxes = [disc.bounding_box() for disc in page.locator(".scatter .point circle").all()]
    gaps = [math.dist((a["x"], a["y"]), (b["x"], b["y"])) / a["width"] for a, b in itertools.combinations(boxes, 2)]
    assert len(boxes) == 5 and min(gaps) > 0.9
    table = page.locator(".at-cost")
    spend = re.search(r"mean spend of ([\d,]+) tokens", table.text_content())[1].replace(",", "")
    printed = lab.command(f"table --at-cost {spend}tokens").out
    scores = column(table, "Score").all_text_contents()
    assert len(scores) == 4 and all(score in printed for score in scores)


def test_a_comparison_has_the_runs_margin_and_links_every_repeat(lab, opened):
    lab.write_tasks(12)
    for seed in (0, 5):
        lab.run(lambda asked: right(asked) if given(asked)[0][0] % 2 else echo(asked), seed=seed, repeats=2, margin=40)
    page = opened()
    go_to(page, "compare")
    expect(page.locator(".paired")).to_contain_text("is within 40 points of")
    expect(page.locator(".tiles")).to_contain_text("a task in one repeat")
    expect(page.locator("table.sortable tbody tr").first.locator("a")).to_have_text([f"seed {n}" for n in (0, 1, 5, 6)])


def test_the_overview_opens_with_a_search_and_ranks_only_its_test(lab, opened):
    lab.write_tasks(20)
    lab.server.script = lambda asked: right(asked) if asked.body["model"] == "good" else echo(asked)
    lab.debate("search --model compatible/poor,compatible/good --direct --protocol vote --agents 1")
    page = opened("report")
    card = page.locator("section.search")
    assert "A single call won the race: good" in card.locator("h2").inner_text() and card.locator("figure").count() == 1
    assert (
        card.locator("tbody tr").count() == 2 and "1 run on" in page.locator(".group:not(.search) .about").inner_text()
    )
    card.get_by_text("Open the test").click()
    expect(page.locator("main")).to_contain_text("of the test half")
    assert "#/run/" in page.url
