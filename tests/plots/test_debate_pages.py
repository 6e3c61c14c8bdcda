"""The report's pages of tasks and debates, in headless Chromium."""

import json
import re

import pytest
from browsing import MARKUP, column, first_debate, go_to
from helpers import COPY, MIRROR, echo, right
from mixed_agents import failing_on, hearing, needs_of, varied
from playwright.sync_api import expect

import debate
from arc.grid import to_text
from debate.settings.catalogue import LIBRARY
from plots.overview import Choices
from plots.report import write_report

pytestmark = pytest.mark.slow
NAME = "<b>a/b & #c+%</b>"


def test_a_tied_task_is_listed_as_partly_solved(lab, opened):
    lab.in_order(right, echo, rounds=1, soft_eval=True)
    page = opened()
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("button", name="Partly solved · 1").click()
    expect(column(page, "Final answer")).to_contain_text(["50.0% solved"])
    expect(page.locator("main")).to_contain_text("counts as half")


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
    results = [lab.run(varied(lab), protocol=name, agents=2, **controls, **needs_of(lab, name)) for name in LIBRARY]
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
