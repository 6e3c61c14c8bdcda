"""The report, in headless Chromium."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from typing import get_args

import pytest
from helpers import COPY, MIRROR, echo, given, make_task, mirrored, right
from mixed_agents import failing_on, hearing, varied
from playwright.sync_api import expect, sync_playwright

import debate
from arc.fresh.names import CAVEAT
from arc.grid import to_text
from debate import labels
from debate.analysis.conclusion import Finding
from debate.settings.catalogue import LIBRARY
from plots.overview import Choices, Overview, difference_cell
from plots.report import write_report
from plots.run_page import conclusion_of
from plots.wording import finding_of

pytestmark = pytest.mark.slow
MARKUP = "</script><script>window.broken = 1</script><img src=x onerror='window.broken = 1'><!--"
NAME = "<b>a/b & #c+%</b>"
STUDY = os.environ.get("STUDY_TRANSCRIPTS")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a folder's report in a new tab, and fails the test on any error or any request for the network."""
    problems = []
    with ExitStack() as stack:

        def open_report(folder, view="", **options):
            page = stack.enter_context(browser.new_page(**options))
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: "FILE_NOT_FOUND" in message.text or problems.append(message.text))
            page.on(
                "request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url)
            )
            page.goto(f"{(folder / 'report.html').as_uri()}#/{view}")
            page.wait_for_selector("main h1")
            return page

        yield open_report
    assert not problems


def write_without_figures(folder):
    """The figures for a paper take most of the time, and few tests look at them."""
    with debate.load(folder) as runs:
        results = runs.results()
        write_report(runs, results, runs.effects(results), Choices(), [], folder)


@pytest.fixture
def opened(lab, visit):
    """Opens the report of the lab's runs. With `command`, the report is written by that command of `plots`."""

    def open_report(command=None, **options):
        if command:
            assert lab.plots(command).status == 0
        else:
            write_without_figures(lab.out)
        return visit(lab.out, **options)

    return open_report


def imports(lab, *arguments):
    """The command starts an event loop, and Playwright's is already running in this thread."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lab.command, "import --json", *arguments).result().json


def go_to(page, *parts):
    page.evaluate("parts => location.hash = link(...parts)", parts)


def column(page, name):
    return page.locator(f'td[data-name="{name}"]')


class Solver:
    """A scripted model that solves some of the numbered tasks at first, and others in later rounds."""

    def __init__(self, first, later=None):
        self.identity = f"solver-{first}-{later}"
        self.solved = [
            [make_task(number)["test"][0]["input"] for number in numbers] for numbers in (first, later or first)
        ]

    async def reply(self, request, seed):
        grid = given(SimpleNamespace(texts=[request.messages[0].text]))
        answer = mirrored(grid) if grid in self.solved[len(request.messages) > 1] else grid
        return debate.Reply(text=f"<answer>{answer}</answer>", usage=debate.Usage(prompt=90, completion=10))


def run_solver(folder, name, solver, tasks=16, **settings):
    data = folder / f"tasks{tasks}.json"
    data.write_text(json.dumps({f"t{number}": make_task(number) for number in range(tasks)}))
    settings = {"model": [solver], "name": name, "data": data, "direct": True, "agents": 1, "rounds": 1} | settings
    return debate.run(debate.Experiment(**settings), out=folder)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Runs A to D are on the same tasks. E has another metric, F has fresh tasks, and G has more tasks."""
    folder = tmp_path_factory.mktemp("study")
    controls = ["voting", "alone", "placebo"]
    run_solver(folder, "weak", Solver([1]))
    run_solver(folder, "strong", Solver([0], range(1, 14)), agents=2, rounds=2, control=controls)
    run_solver(folder, "close", Solver(range(1, 13)), protocol="vote", agents=2)
    run_solver(folder, "middling", Solver(range(1, 8)))
    run_solver(folder, "soft", Solver([1, 2]), soft_eval=True)
    run_solver(folder, "fresh", Solver([]), data="fresh/1", n_data=6, agents=2, rounds=2, control=["voting"])
    run_solver(folder, "long", Solver(range(5)), tasks=205)
    write_without_figures(folder)
    return folder


def test_the_overview_says_who_leads_at_what_cost_and_how_sure_that_is(study, visit):
    page = visit(study)
    group = page.locator(".group").first
    expect(group.locator(".lead")).to_have_text("These 16 tasks cannot tell which of runs A, B and C is best.")
    expect(group.locator(".details")).to_have_text(
        "Run A (strong) has the highest score, 81.2% (57.0 to 93.4), at 400 tokens a task. "
        "Run A beat run D, but was not shown to beat runs B and C. "
        "The cheapest run that run A did not beat is run C (middling), with 43.8% at 100 tokens a task."
    )
    expect(column(group, "Run")).to_contain_text(
        ["strong", "voting, same cost", "each agent alone", "reading a placebo", "close", "middling", "weak"]
    )
    scores = ["81.2%", "6.2%", "81.2%", "81.2%", "75.0%", "43.8%", "6.2%"]
    expect(column(group, "Solved").locator("strong")).to_have_text(scores)
    expect(column(group, "Tokens a task")).to_have_text(["400"] * 4 + ["200", "100", "100"])
    expect(column(group, "Difference in points").locator(".tag")).to_have_text(
        ["lower", "cannot tell", "cannot tell", "cannot tell", "cannot tell", "lower"]
    )
    expect(group.locator(".scatter .point text")).to_have_text(["D", "C", "B", "A"])
    expect(group.locator(".scatter > svg .control")).to_have_count(3)
    for part in (".scatter", ".ranking tbody"):
        expect(group.locator(part)).to_be_in_viewport()


def test_the_overview_ranks_only_like_runs_and_no_group_repeats_itself(study, visit):
    page = visit(study)
    expect(page.locator(".warning")).to_contain_text("they stand in 4 separate groups")
    expect(page.locator(".group .about")).to_contain_text(
        ["4 runs on 16 tasks of tasks16.json", "6 generated tasks of fresh/1", "205 tasks", "1 run on 16"]
    )
    for group in page.locator(".group").all():
        texts = group.locator(".lead, .details, li").all_text_contents()
        sentences = [each for text in texts for each in re.split(r"(?<=[.:]) ", text) if each.endswith(".")]
        assert len(sentences) == len(set(sentences)) > 1
    # Both sides of the fresh run solved nothing, so their difference gets no interval.
    expect(column(page.locator(".group").nth(1), "Difference in points").last).to_have_text("+0.0 from E cannot tell")


def test_a_run_has_the_same_headline_in_the_overview_and_on_its_own_page(study, visit):
    page = visit(study)
    with debate.load(study) as runs:
        for result in runs:
            go_to(page, "")
            score = labels.percent(result.headline.score)
            expect(page.locator(f'tr[data-run="{result.run}"] strong').first).to_have_text(score)
            go_to(page, "run", result.run)
            expect(page.locator(".tiles strong").first).to_have_text(score)
            metrics = page.locator(".card", has_text="in every metric")
            assert column(metrics, "Final answer").all_text_contents() == [
                labels.percent_with_interval(result.final.score_of("verdict", metric))
                for metric in column(metrics, "Metric").all_text_contents()
            ]
            assert {"exact", "soft", "overlap"} <= set(column(metrics, "Metric").all_text_contents())
            expect(page.get_by_role("row", name="All arms")).to_have_count(int(len(result.arms) > 1))


def test_a_run_on_fresh_tasks_has_a_table_by_family_with_its_limit(study, visit):
    page = visit(study, "run/fresh")
    with debate.load(study) as runs:
        families = runs["fresh"].by_family
    expect(page.get_by_text("6 tasks of fresh/1.")).to_be_visible()
    table = page.locator(".card", has_text="By family of rules")
    expect(column(table, "Family")).to_have_text([each.family.replace("_", " ") for each in families])
    expect(column(table, "Voting, same cost")).to_have_text(["0.0%"] * len(families))
    expect(table).to_contain_text(CAVEAT)


def test_two_runs_are_compared_as_the_command_compares_them(study, visit, lab):
    page = visit(study)
    page.get_by_role("link", name="-37.5 from A").click()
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
    go_to(page, "")
    expect(page.locator(".details")).to_contain_text("Run A beat run D, but was not shown to beat runs B and C.")


@pytest.mark.parametrize(
    ("solved", "words"),
    [
        ([range(12), [0]], "On these 16 tasks, run A (first) beat run B."),
        ([[], [99]], "These 16 tasks cannot tell which of runs A and B is best. Runs A and B share the highest score"),
    ],
)
def test_a_run_is_called_best_only_if_it_beat_every_other(tmp_path, solved, words):
    for name, numbers in zip(("first", "second"), solved, strict=True):
        run_solver(tmp_path, name, Solver(numbers))
    with debate.load(tmp_path) as runs:
        [group] = Overview(runs, runs.results(), {}, Choices()).as_dict()["groups"]
    assert f"{group['lead']} {group['details']}".startswith(words)
    assert ("None of runs A and B scored higher than simply copying" in group["details"]) == (not solved[0])


def test_a_win_over_a_run_that_lost_its_turns_and_a_stronger_control_are_both_said(lab):
    lab.write_tasks(12)
    lab.run(lambda _: "no idea", rounds=1, seed=1)
    lucky = to_text(lab.tasks["t0"]["test"][0]["input"])
    lab.run(
        lambda asked: echo(asked) if asked.round > 1 and lucky in asked.texts[0] else right(asked), control="voting"
    )
    with debate.load(lab.out) as runs:
        [group] = Overview(runs, runs.results(), {}, Choices()).as_dict()["groups"]
    assert "cannot tell" in group["lead"] and group["rows"][1]["difference"]["shown"] == "not really tried"
    assert "The control “voting, same cost” of run A has a higher score, 100.0%." in group["details"]


def test_each_group_lists_its_own_limits_for_its_own_runs(lab):
    for tasks, agents in ((2, 2), (2, 3), (1, 2)):
        lab.run(echo, data=f"fresh/{tasks}", n_data=tasks, agents=agents, rounds=1)
    with debate.load(lab.out) as runs:
        groups = Overview(runs, runs.results(), {}, Choices()).as_dict()["groups"]
    assert [group["limits"] for group in groups] == [
        [{"who": who, "text": CAVEAT}] for who in ("Runs A and B", "Run C")
    ]


def test_the_comparison_with_the_most_tasks_comes_first(lab):
    lab.write_tasks(4)
    lone = lab.run(n_data=4).run
    pilots = [lab.run(n_data=2, agents=agents).run for agents in (2, 3)]
    controlled = lab.run(n_data=3, control="voting").run
    with debate.load(lab.out) as runs:
        groups = Overview(runs, runs.results(), {}, Choices()).groups
    assert [{result.run for result in group.results} for group in groups] == [{controlled}, {*pilots}, {lone}]


def test_a_difference_from_a_baseline_does_not_repeat_the_lost_turns(lab):
    lost = lab.run(lambda _: "no idea", name="lost", rounds=1)
    lab.run(right, name="base", seed=1, rounds=1)
    with debate.load(lab.out) as runs:
        effects = runs.effects(runs.results(), "base")
        [group] = Overview(runs, runs.results(), effects, Choices(against="base")).as_dict()["groups"]
    for shown in (group["limits"], conclusion_of(lost, effects[lost.run])):
        assert str(shown).count("2 of 2 turns gave no usable reply") == 1


def test_a_tied_task_is_listed_as_partly_solved(lab, opened):
    lab.in_order(right, echo, rounds=1, soft_eval=True)
    page = opened()
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("button", name="Partly solved · 1").click()
    expect(column(page, "Final answer")).to_contain_text(["50.0% solved"])
    expect(page.locator("main")).to_contain_text("counts as half")


def test_an_end_of_an_interval_just_below_zero_keeps_its_sign(lab):
    [comparison] = lab.run(right, control="voting").comparisons
    comparison = comparison.model_copy(update={"interval": (-0.2, 0.0004), "outcome": "inconclusive"})
    cell = difference_cell(comparison, "")
    assert (cell["points"], cell["interval"]) == ("+0.0", "-0.04 to +20.0")


def test_worse_goes_by_the_final_answer_and_agrees_with_the_comparison(study, visit):
    page = visit(study, "tasks/strong")
    for rival in ("voting, same cost", "its first answers"):
        page.get_by_role("button", name=f"Worse than {rival} · 1").click()
        expect(column(page, "Task")).to_have_text(["t0"])
        expect(column(page, "Final answer")).to_have_text(["✗ not solved"])
        expect(page.get_by_role("button", name=f"Better than {rival} · 13")).to_be_visible()


def test_a_filter_outlasts_the_tabs_but_not_its_button(study, visit):
    page = visit(study, "tasks/strong")
    worse = page.get_by_role("button", name="Worse than voting")
    worse.click()
    page.get_by_role("button", name="Each agent alone", exact=True).click()
    for tab in ("Tasks", "Run", "Overview", "Compare", "Tasks"):
        page.locator("nav").get_by_role("link", name=tab).click()
        expect(page.locator("nav [aria-current]")).to_have_text(tab)
    expect(worse).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Run", exact=True).select_option(label="D · weak")
    expect(page.get_by_role("button", name="All · 16")).to_have_attribute("aria-pressed", "true")
    expect(column(page, "Task")).to_have_count(16)
    assert "?" not in page.url


def test_a_long_list_grows_and_keeps_its_scroll_position_and_the_theme(study, visit):
    page = visit(study, "tasks/long")
    expect(column(page, "Task")).to_have_count(200)
    page.get_by_role("button", name="Light / dark").click()
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("status")).to_have_text("205 of 205 tasks shown.")
    last = column(page, "Task").last.locator("a")
    last.scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    last.click()
    expect(page.get_by_text("205 of 205", exact=True)).to_be_in_viewport()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(last).to_be_in_viewport()
        assert page.evaluate("scrollY") == position > 5000
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_the_focus_never_lies_under_the_header(study, visit):
    page = visit(study, "tasks/long", viewport={"width": 1000, "height": 400})
    column(page, "Task").nth(60).locator("a").focus()
    gap = "document.activeElement.getBoundingClientRect().top - document.querySelector('header').offsetHeight"
    for _ in range(20):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(gap) >= 0
    position = page.evaluate("scrollY")
    page.get_by_role("button", name="Light / dark").focus()
    assert page.evaluate("scrollY") == position


def test_spaces_around_a_name_are_ignored_and_the_glossary_has_the_controls_and_dynamics(study, visit):
    page = visit(study, "tasks/strong%20")
    page.get_by_label("Find a task").fill(" T12 ")
    expect(column(page, "Task")).to_have_text(["t12"])
    go_to(page, "debate", "strong", "t12 ")
    expect(page.locator("main h1")).to_have_text("t12")
    go_to(page, "run", "strong")
    arms = page.locator(".card", has_text="By arm").locator("td:first-child")
    expect(arms).to_have_count(5)
    used = arms.all_text_contents()[1:-1]
    used += page.locator(".card", has_text="by round").locator("th").all_text_contents()[4:]
    page.get_by_role("link", name="Glossary").click()
    expect(page.locator("main h1")).to_have_text("Glossary")
    assert len(used) == 8 and set(map(str.lower, used)) <= set(page.locator("dt").all_text_contents())


def test_a_large_report_keeps_its_debates_in_a_folder(study, visit, monkeypatch, tmp_path):
    def write(name):
        with debate.load(study) as runs:
            write_report(runs, [runs[name]], {}, Choices(), [], tmp_path)
        return set(tmp_path.glob("report_files/*"))

    with monkeypatch.context() as small:
        small.setattr("plots.packing.PART_BYTES", 3000)
        small.setattr("plots.packing.MOST_INLINE_BYTES", 7000)
        older, parts = write("weak"), write("strong")
    assert len(parts) > 3 and older and not older & parts
    page = visit(tmp_path, "debate/strong/t0")
    for number in range(1, 17):
        expect(page.get_by_text(f"{number} of 16", exact=True)).to_be_visible()
        page.keyboard.press("ArrowRight")
    assert write("weak") == set() and not (tmp_path / "report_files").exists()
    go_to(page, "debate", "strong", "t0")
    expect(page.locator(".warning")).to_contain_text("Keep the folder report_files beside this file")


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
    expect(page.locator(".card", has_text="in every metric")).to_contain_text("record a score of 100.0%")


def test_every_view_and_text_stays_text(lab, opened):
    lab.write_tasks(4)
    lab.data.write_text(json.dumps(dict(zip([NAME, "helped", "hurt", "outvoted"], lab.tasks.values(), strict=True))))
    lab.run(rounds=1, agents=3, model="vllm/<i>other")
    openings = [MARKUP, echo, echo, right, echo, echo, right, right, right, right, echo, echo]
    lab.in_order(*openings, agents=3, rounds=1)
    lab.in_order(MARKUP, echo, echo, right, right, right, echo, echo, echo, right, echo, echo, agents=3)
    page = opened("report")
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_role("link", name="Figures").click()
    expect(page.locator("main h1")).to_have_text("Figures")
    assert page.evaluate("Promise.all([...document.images].map(image => image.decode())).then(all => all.length)") >= 2
    page.go_back()
    page.locator("tbody").get_by_role("link", name="3 agents × 2 rounds").click()
    expect(page.get_by_text("Settings")).to_be_visible()
    page.get_by_role("link", name="See the debates").click()
    names = page.locator("tbody td:first-child")
    filters = {
        re.compile("^Solved"): "helped",
        "Better than its first": "helped",
        "Worse than its first": "hurt",
        "Right answer": "outvoted",
        "Unreadable ·": NAME,
    }
    for button, task in filters.items():
        page.get_by_role("button", name=button).click()
        expect(names).to_have_text([task])
    page.get_by_role("button", name="All ·").click()
    page.get_by_role("button", name="Final answer").click()
    expect(names).to_have_text(["helped", NAME, "hurt", "outvoted"])

    page.get_by_role("link", name="helped").click()
    expect(page.locator(".side")).to_contain_text("It ended after round 2, when it had taken all its turns.")
    expect(page.get_by_text("adopted from agent 1")).to_have_count(2)
    assert [page.locator(".turn").nth(n).locator(".wrong").count() > 0 for n in range(4)] == [False, True, True, False]
    assert page.locator(".turn").nth(4).locator(".changed").count() > 0
    page.keyboard.press("ArrowRight")
    expect(page.locator("main h1")).to_have_text(NAME)
    page.reload()
    expect(page.locator("main h1")).to_have_text(NAME)
    page.locator(".turn").nth(3).click()
    expect(page.locator("dialog .reply")).to_have_text(MARKUP)
    page.get_by_text("The exact prompt").click()
    expect(page.locator("dialog details pre")).to_have_count(3)
    assert page.evaluate("window.broken") is None and page.locator("main b, dialog img").count() == 0


def test_programs_controls_graph_and_dark_mode(lab, opened):
    lab.run(lambda asked: f"{MARKUP}\n{MIRROR if asked.round > 1 else COPY}", direct=False, controls=True, vision=True)
    page = opened("report", color_scheme="dark")
    expect(page.locator(".remarks").first).to_contain_text("Inconclusive")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.get_by_alt_text(re.compile("against (cost|tokens)"))).to_be_visible()
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Light / dark").click()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != dark
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()
    page.locator(".graph g").last.click()
    expect(page.locator(".graph g").last).to_have_text("Agent 2passes all 2 examples")
    expect(page.locator(".argument .tag.good").first).to_have_text("passes example 1")
    page.locator(".turn").first.click()
    expect(page.locator("dialog")).to_contain_text("Method debate, on test 1")
    page.get_by_text("The exact prompt").click()
    assert page.locator("dialog .prompt img").first.evaluate("image => image.decode().then(() => image.width)") > 0
    page.locator("dialog .trial button").first.click()
    expect(page.get_by_label("Compare with")).to_have_value("0")
    expect(page.locator("dialog [role=status]")).to_have_text("They differ in 12 cells.")
    page.get_by_role("button", name="Back").click()
    expect(page.locator("dialog .trial")).to_have_count(2)
    assert page.evaluate("window.broken") is None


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


def first_debate(page):
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()


def test_prose_helpers_labels_and_the_returned_turn(lab, opened):
    lab.in_order(echo, right, MARKUP, "It is fine.", right, protocol=hearing)
    page = opened()
    first_debate(page)
    expect(page.locator(".wave .name")).to_have_text(
        ["Agent 1 · round 1", "Agent 2 · round 1", "Critic #1 · round 2", "Critic #2 · round 2", "Arbiter · round 3"]
    )
    critic, arbiter = page.locator(".turn").nth(2), page.locator(".turn").last
    expect(critic.locator(".words")).to_have_text(MARKUP)
    assert critic.locator(".grid, .none, .warn, .good, .bad").count() == 0
    expect(critic).to_contain_text("sees nothing of the puzzle")
    expect(arbiter).to_contain_text("★ returned✓ right")
    expect(page.locator(".side")).to_contain_text("It ended because the arbiter had spoken.")
    expect(page.locator(".side .backers")).to_have_text("From arbiter in round 3")
    arbiter.click()
    page.locator("dialog").get_by_role("button", name="Critic #1 in round 2").click()
    expect(page.locator("dialog li")).to_have_text("Agent 1 in round 1, shown as “The <b>claim</b>”")
    assert page.locator("dialog .prompt pre").all_text_contents() == lab.server.asked[2].texts
    assert page.evaluate("window.broken") is None and page.locator("b").count() == 0


def test_an_escalation_is_shown_wave_by_wave(lab, opened):
    lab.in_order(echo, right, right, right, protocol="escalate", agents=4)
    page = opened()
    first_debate(page)
    expect(page.locator(".wave")).to_have_count(2)
    assert [wave.locator(".turn").count() for wave in page.locator(".wave").all()] == [2, 2]
    expect(page.locator(".side")).to_contain_text("It ended because the agents agreed.")


def test_every_method_of_the_library_with_every_control(lab, opened):
    lab.write_tasks(2)
    controls = {"control": ["voting", "alone", "placebo"], "direct": False}
    results = [lab.run(varied(lab), protocol=name, agents=2, **controls) for name in LIBRARY]
    page = opened()
    for result in results:
        page.evaluate("run => location.hash = `#/run/${run}`", result.run)
        expect(page.locator(".answer .sentence")).to_have_text(result.sentence)
        expect(page.locator(".card", has_text="By arm").locator("tbody td:nth-child(2)")).to_have_text(
            [re.compile(r"\d")] * 4 + ["–"]
        )
        first_debate(page)
        [case] = debate.load(lab.out).transcripts(result.run, "t0")
        turns = [turn for arm in result.arms for turn in case.arms[arm].turns]
        expect(page.locator(".turn")).to_have_count(len(turns))
        expect(page.locator(".turn.prose")).to_have_count(sum(turn.is_prose for turn in turns))
        page.evaluate("document.querySelectorAll('.turn').forEach(turn => (turn.click(), dialog.close()))")
        page.evaluate("document.querySelectorAll('.graph g').forEach(box => box.dispatchEvent(new Event('click')))")


def test_the_list_of_tasks_has_the_results_scores_and_names_what_was_left_out(lab, opened):
    lab.write_tasks(3, tests=2)
    lucky = to_text(lab.tasks["t0"]["test"][0]["input"])
    script = failing_on(lab, "t2", lambda asked: right(asked) if lucky in asked.texts[0] else echo(asked))
    result = lab.run(script, {"skip_failed": True, "retries": 0}, control=["placebo"])
    assert result.skipped_tasks == ["t2"] and result.by_task["t0"]["agents.exact"] == 0.5
    page = opened()
    expect(page.locator("tbody")).to_contain_text("1 task left out")
    page.get_by_role("link", name="Tasks").click()
    expect(column(page, "Agents' mean")).to_have_text(["50.0%", "0.0%", "–"])
    expect(column(page, "Final answer")).to_have_text(["50.0% solved", "✗ not solved", "left out"])
    expect(column(page, "Reading a placebo")).to_have_text(["50.0% solved", "✗ not solved", "–"])
    expect(page.locator(".filters button")).to_contain_text(
        ["All · 3", "Solved · 0", "Partly solved · 1", "Not solved · 1", "Not scored · 1"]
    )
    page.get_by_role("link", name="test 2").first.click()
    page.locator(".control .turn").last.click()
    expect(page.locator("dialog li")).to_contain_text("A turn from task t1")
    page.evaluate("run => location.hash = `#/debate/${run}/t2/1/0`", result.run)
    expect(page.locator(".warning")).to_contain_text(["was left out", "A call failed"])


def test_each_review_shows_the_candidates_under_its_own_numbers(lab, opened):
    def picks_the_right_one(asked):
        first = asked.texts[0].partition("Candidate 1 for the test output:\n")[2].partition("\n\n")[0]
        return "Ranking: 1, 2" if json.loads(first) == lab.tasks["t0"]["test"][0]["output"] else "Ranking: 2, 1"

    lab.in_order(echo, right, right, *[picks_the_right_one] * 2, agents=3, rounds=1, verdict="review", reviews=2)
    page = opened()
    first_debate(page)
    chosen = page.locator(".hearing figure", has_text="chosen")
    expect(chosen).to_contain_text(["✓ rightchosenattempt 1From agent 2, agent 3"] * 2)
    for asked, caption in zip(lab.server.asked[3:], chosen.locator("figcaption").all_text_contents(), strict=True):
        assert caption == f"Candidate {picks_the_right_one(asked)[9]}"


def test_each_finding_has_its_own_words_and_the_whole_sentence(lab, opened):
    def after_reading(asked):
        return right(asked) if "a hint" in asked.texts[-1] else f"a hint {echo(asked)}"

    def half_right(asked):
        return right(asked) if given(asked)[0][0] % 2 else echo(asked)

    scripts = {
        "It beats voting": after_reading,
        "It loses to voting": lambda asked: "<answer>[[1]]</answer>" if asked.round > 1 else right(asked),
        "This run cannot tell": echo,
        "Inconclusive": half_right,
        "No difference": half_right,
    }
    lab.write_tasks(12)
    results = [
        lab.run(script, controls=True, seed=seed, margin=40 if words == "No difference" else 5)
        for seed, (words, script) in enumerate(scripts.items())
    ]
    assert {result.finding for result in results} == set(get_args(Finding))
    page = opened()
    shown = {finding_of(each).title for each in debate.load(lab.out).corrected(results)}
    assert set(page.locator(".remarks").first.locator("strong + strong").all_text_contents()) == {
        f"{words}. " for words in shown
    }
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


def test_a_crash_is_named_on_its_card(lab, opened):
    lab.run(lambda _: COPY.replace("return grid", "return 1 / 0"), direct=False, rounds=1)
    page = opened()
    first_debate(page)
    expect(page.locator(".turn").first).to_contain_text("ZeroDivisionError")


def test_a_crash_on_an_example_alone_is_named_too(lab, opened):
    example = lab.tasks["t0"]["train"][0]["input"]
    lab.run(lambda _: COPY.replace("return grid", f"return grid[99] if grid == {example} else grid"), direct=False)
    page = opened()
    first_debate(page)
    expect(page.locator(".turn").first).to_contain_text("IndexError")


def test_steps_of_code_views_and_roles(lab, opened):
    step = f"```python run\nprint({MARKUP!r})\n```"
    settings = {"tools": "python", "tool_calls": "fenced", "views": True, "role": "sceptic"}
    lab.run(lambda asked: step if asked.round <= 2 else right(asked), rounds=1, **settings)
    page = opened()
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()
    expect(page.get_by_text("ran code 2 times")).to_have_count(2)
    page.locator(".turn").nth(1).click()
    expect(page.locator("dialog")).to_contain_text("as sceptic, seeing it")
    expect(page.locator("dialog .step summary")).to_have_text(["Tool step 1 of 2", "Tool step 2 of 2"])
    expect(page.locator("dialog .step pre").nth(1)).to_have_text(f"Output:\n{MARKUP}")
    expect(page.locator("dialog h3").filter(visible=True)).to_have_text(
        ["It ran", "It got back", "It ran", "It got back", re.compile("^Reply"), "Its answer for test 1"]
    )
    assert page.evaluate("window.broken") is None


def test_the_first_screen_answers_and_each_arm_has_its_own_counts_and_answers(lab, opened):
    lab.write_tasks(8)
    settings = {"controls": True, "plant_wrong_peer": True, "price": (1000, 1000)}
    result = lab.run(lambda asked: right(asked) if asked.round > 1 else "no idea", **settings)
    page, own = opened(), result.arms["debate"]
    expect(page.get_by_text("This run cannot tell")).to_be_in_viewport()
    expect(page.locator(".details")).to_contain_text(f"{labels.dollars(own.cost_usd / 8)} a task")
    expect(page.locator("tbody tr").first).to_contain_text("16 of 32")
    page.locator("tbody a").click()
    expect(page.locator(".lead")).to_contain_text("This run cannot tell: +100.0 points against")
    expect(page.get_by_role("row", name="All arms")).to_contain_text(f"${result.cost_usd:.2f}")
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()
    for title in ("Voting, same cost", "Each agent alone", "Planted peer"):
        expect(page.get_by_role("heading", name=title)).to_be_visible()
    expect(page.get_by_text("The planted peer's answer")).to_be_visible()


def test_back_keeps_the_filter_and_the_order_and_controls_keep_the_focus(lab, opened):
    lab.write_tasks(3)
    lab.run(echo, seed=1, name="worse")
    lab.run(right, name="better")
    page = opened()
    names = page.locator("tbody td:first-child")
    page.get_by_role("button", name="Solved").dblclick()
    expect(names).to_contain_text(["worse", "better"])
    page.locator("tbody").get_by_role("link", name="better").click()
    page.get_by_role("link", name="Tasks").click()
    solved = page.get_by_role("button", name=re.compile("^Solved ·"))
    solved.click()
    expect(solved).to_be_focused()
    page.get_by_role("button", name="Task", exact=True).dblclick()
    page.get_by_role("link", name="t2").click()
    expect(page).to_have_title("t2 in better · ARC debate report")

    page.locator(".turn").first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog [role=status]")).to_have_text("They are the same.")
    page.get_by_label("Compare with").select_option(label="Test input")
    expect(page.locator("dialog [role=status]")).to_have_text("They differ in 12 cells.")
    page.keyboard.press("Escape")
    expect(page.locator(".turn").first).to_be_focused()
    page.go_back()
    expect(names).to_have_text(["t2", "t1", "t0"])
    expect(solved).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize(
    ("ruling", "words"),
    [("I cannot say.", "The judge chose nothing, so the vote decided."), ("Choice: 2", "The judge chose attempt 1.")],
)
def test_the_judge_is_credited_only_with_what_it_chose(lab, opened, ruling, words):
    lab.in_order(echo, right, ruling, rounds=1, verdict="judge")
    page = opened()
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()
    expect(page.get_by_text(words)).to_be_visible()
    expect(page.get_by_text("gave a reply that could not be read")).to_have_count(int("Choice" not in ruling))


@pytest.mark.parametrize(("first", "ties"), [(echo, 1), (right, 0)])
def test_a_tied_vote_is_explained_on_the_page_and_in_the_terminal(lab, opened, first, ties):
    words = "2 grids were tied for first place, so attempt 1 was drawn by lot."
    result = lab.in_order(first, right, rounds=1)
    assert lab.command("show", result.run, "t0").out.count(words) == ties
    page = opened()
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()
    expect(page.get_by_text("Attempt 1", exact=True)).to_be_visible()
    expect(page.get_by_text(words)).to_have_count(ties)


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
