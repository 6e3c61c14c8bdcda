"""The report's pages of tasks and debates, in headless Chromium."""

import itertools
import json
import re

import pytest
from browsing import MARKUP, column, first_debate, go_to, write_without_figures
from helpers import COPY, MIRROR, Lab, echo, right
from mixed_agents import CRASH, FLIP, failing_on, hearing, needs_of, varied
from playwright.sync_api import expect
from scripted_server import ScriptedServer

import debate
from arc.grid import to_text
from debate.cli.transcript_text import print_transcript
from debate.models.providers import PROVIDERS
from debate.protocols.library.evolve import evolve
from debate.settings.catalogue import LIBRARY
from plots.overview import Choices
from plots.report import write_report

pytestmark = pytest.mark.slow
NAME = "<b>a/b & #c+%</b>"


def dialogs_are_left(page):
    """Waits until the history has stepped back over the entries of closed dialogs."""
    page.wait_for_function("() => !dialog.open && dialogDepth() === 0")


def test_a_tied_task_is_listed_as_partly_solved(lab, opened):
    lab.in_order(right, echo, rounds=1, soft_eval=True)
    page = opened()
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("button", name="Partly solved · 1").click()
    expect(column(page, "Final answer")).to_contain_text(["50.0% solved"])
    expect(page.locator("main")).to_contain_text("counts as half")


def test_worse_goes_by_the_final_answer_and_agrees_with_the_comparison(study, visit):
    page = visit(study, "tasks/strong")
    for rival in ("voting", "its first answers"):
        page.get_by_role("button", name=f"Worse than {rival} · 1").click()
        expect(column(page, "Task")).to_have_text(["t0"])
        expect(column(page, "Final answer")).to_have_text(["✗ not solved"])
        expect(page.get_by_role("button", name=f"Better than {rival} · 13")).to_be_visible()


def test_a_filter_outlasts_the_tabs_but_not_its_button(study, visit):
    page = visit(study, "tasks/strong")
    worse = page.get_by_role("button", name="Worse than voting")
    worse.click()
    page.get_by_role("button", name="Without reading", exact=True).click()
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
    arms = page.locator(".card", has_text="Scores are").locator("td:first-child")
    expect(arms).to_have_count(4)
    used = [title.partition(",")[0] for title in arms.all_text_contents()[1:]]
    used += page.locator(".card", has_text="How the answers changed").locator("th").all_text_contents()
    page.get_by_role("link", name="Glossary").click()
    expect(page.locator("main h1")).to_have_text("Glossary")
    assert len(used) == 10 and set(map(str.lower, used)) <= set(page.locator("dt").all_text_contents())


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
    page.get_by_role("link", name="See the transcripts").click()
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
    expect(page.locator("tbody tr").first).to_contain_text("cannot tell")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.get_by_alt_text(re.compile("against (cost|tokens)")).filter(visible=True)).to_have_count(1)
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Light / dark").click()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != dark
    page.get_by_role("link", name="Tasks").click()
    page.get_by_role("link", name="t0").click()
    page.locator(".graph g").last.click()
    expect(page.locator(".graph g").last).to_have_text("Agent 2passes 2 of 2 training pairs")
    expect(page.locator(".argument .tag.good").first).to_have_text("passes training pair 1")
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
        ["Agent 1 in round 1", "Agent 2 in round 1", "Critic #1", "Critic #2", "Arbiter"]
    )
    critic, arbiter = page.locator(".turn").nth(2), page.locator(".turn").last
    expect(critic.locator(".words")).to_have_text(MARKUP)
    assert critic.locator(".grid, .none, .warn, .good, .bad").count() == 0
    expect(critic).to_contain_text("sees nothing of the puzzle")
    expect(arbiter).to_contain_text("★ returned✓ right")
    expect(page.locator(".side")).to_contain_text("It ended because the arbiter had spoken.")
    expect(page.locator(".side .backers").first).to_have_text("From arbiter.")
    arbiter.click()
    page.locator("dialog").get_by_role("button", name="Critic #1").click()
    expect(page.locator("dialog li")).to_have_text("Agent 1 in round 1, shown as “The <b>claim</b>”")
    assert page.locator("dialog .prompt pre").all_text_contents() == lab.server.asked[2].texts
    assert page.evaluate("window.broken") is None and page.locator("b").count() == 0


def test_every_method_of_the_library_with_every_control(lab, opened):
    lab.write_tasks(2)
    controls = {"control": ["voting", "alone", "placebo"], "direct": False}
    results = [lab.run(varied(lab), protocol=name, agents=2, **controls, **needs_of(lab, name)) for name in LIBRARY]
    page = opened()
    page.evaluate("() => { openDialog = () => {} }")  # Each dialog is still built, but does not flood the history.
    for result in results:
        page.evaluate("run => location.hash = `#/run/${run}`", result.run)
        expect(page.locator(".answer .sentence")).to_have_text(result.sentence)
        expect(page.locator(".card", has_text="Scores are").locator("tbody td:nth-child(2)")).to_have_text(
            [re.compile(r"\d")] * 4
        )
        first_debate(page)
        [case] = debate.load(lab.out).transcripts(result.run, "t0")
        turns = [turn for arm in result.arms for turn in case.arms[arm].turns]
        expect(page.locator(".turn")).to_have_count(len(turns))
        expect(page.locator(".turn.prose")).to_have_count(sum(turn.is_prose for turn in turns))
        page.evaluate("document.querySelectorAll('.turn').forEach(turn => turn.click())")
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
    expect(page.locator(".warning")).to_contain_text(["A call failed", "was left out"])


def test_each_review_shows_the_candidates_under_its_own_numbers(lab, opened):
    def picks_the_right_one(asked):
        first = asked.texts[0].partition("Candidate 1 for the test output:\n")[2].partition("\n\n")[0]
        return "Ranking: 1, 2" if json.loads(first) == lab.tasks["t0"]["test"][0]["output"] else "Ranking: 2, 1"

    lab.in_order(echo, right, right, *[picks_the_right_one] * 2, agents=3, rounds=1, verdict="review", reviews=2)
    page = opened()
    first_debate(page)
    chosen = page.locator(".hearing figure", has_text="chosen")
    expect(chosen).to_contain_text(["✓ rightchosenattempt 1From agent 2 in round 1 and agent 3 in round 1."] * 2)
    for asked, caption in zip(lab.server.asked[3:], chosen.locator("figcaption").all_text_contents(), strict=True):
        assert caption == f"Candidate {picks_the_right_one(asked)[9]}"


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
    dialogs_are_left(page)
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


async def with_an_aside(panel):
    """A helper works on a puzzle of its own, and a planted program is the first attempt."""
    await panel.turn(panel.helper("checker", puzzle=panel.puzzle.holding_out(0)))
    own = await panel.turn(panel.agents[0])
    return debate.Attempts(await panel.plant("A stock program.", MIRROR.strip("`").removeprefix("python")), own)


def fill_gallery(lab):
    """Plays one run for each state of a debate's page. Each has its own seed, so that none shares a call."""
    seeds = itertools.count()

    def play(name, *replies, **settings):
        lab.in_order(*replies, name=name, seed=next(seeds), **settings)

    unread, speeches = ["No idea."] * 3, ["Mine fits."] * 4
    play("evolve", COPY, FLIP, CRASH, *unread, MIRROR, COPY, FLIP, protocol="evolve", agents=3, direct=False)
    play("advocates", echo, right, right, *speeches, "Winner: A", "Winner: B", protocol="advocates", agents=3)
    play("mixture", echo, echo, right, echo, echo, protocol="mixture")
    play("escalate", echo, right, right, right, protocol="escalate", agents=4)
    play("turnabout", *[echo] * 6, right, right, echo, agents=3, rounds=3)
    play("kept", right, echo, "No idea.", echo, "Choice: 1", verdict="judge")
    play("ring", *[right, echo] * 4, agents=4, parameters={"topology": "ring"})
    steps = [f"```python run\nprint({number}, {MARKUP!r})\n```" for number in range(4)]
    tools = {"tools": "python", "tool_calls": "fenced", "views": True, "role": "sceptic", "rounds": 1}
    lab.run(lambda asked: steps[asked.round - 1] if asked.round <= 4 else echo(asked), name="tools", **tools)

    lab.write_tasks(1, tests=2)
    example, second = lab.tasks["t0"]["train"][1]["input"], lab.tasks["t0"]["test"][1]["input"]
    fussy = MIRROR.replace("return ", f"return grid[99] if grid == {example} else 1 / 0 if grid == {second} else ")
    play("aside", COPY, COPY, protocol=with_an_aside, direct=False)
    play("two-tests", fussy, COPY, direct=False, rounds=1)

    lab.write_tasks(3)
    lab.run(failing_on(lab, "t2", right), {"retries": 0}, name="incomplete", seed=next(seeds))
    lab.run(failing_on(lab, "t2", right), {"retries": 0, "skip_failed": True}, name="left-out", seed=next(seeds))


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, warm_sandbox):
    """A report whose debates are in the folder beside it, as those of a large one are."""
    with ScriptedServer(echo) as server, pytest.MonkeyPatch.context() as patch:
        for name, provider in PROVIDERS.items():
            patch.setenv(f"{name.upper()}_BASE_URL", server.url)
            patch.delenv(provider.key_env, raising=False)
        patch.setattr("debate.answers.execution.Sandbox", warm_sandbox)
        patch.setattr("plots.packing.PART_BYTES", 5000)
        patch.setattr("plots.packing.MOST_INLINE_BYTES", 5000)
        lab = Lab(server, tmp_path_factory.mktemp("gallery"), None)
        fill_gallery(lab)
        write_without_figures(lab.out)
    assert len(list(lab.out.glob("report_files/*"))) > 3
    return lab.out


@pytest.fixture
def printed(gallery, capsys):
    """Returns what the terminal shows of a run's first debate."""

    def text_of(run):
        with debate.load(gallery) as runs:
            print_transcript(next(runs.transcripts(run)), prompts=False)
        return " ".join(capsys.readouterr().out.split())

    return text_of


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ("evolve", "a program passed every training pair"),
        ("escalate", "at least 75% of the latest answers gave the same grid"),
    ],
)
def test_agents_that_differ_are_not_said_to_agree(gallery, visit, printed, run, reason):
    expect(visit(gallery, f"debate/{run}/t0").locator(".side")).to_contain_text(f"It ended because {reason}.")
    assert f"It ended because {reason}." in printed(run)


def test_an_escalation_is_shown_wave_by_wave(gallery, visit):
    page = visit(gallery, "debate/escalate/t0")
    assert [wave.locator(".turn").count() for wave in page.locator(".wave").all()] == [2, 2]


def test_a_generation_is_not_labelled_with_a_round(gallery, visit, printed):
    with debate.load(gallery) as runs:
        assert next(runs.transcripts("evolve")).debate.turns[-1].round == 2
    page = visit(gallery, "debate/evolve/t0")
    expect(page.locator(".wave").last.locator(".name")).to_have_text([f"Generation 3 #{at}" for at in (1, 2, 3)])
    assert "── Generation 3 #1" in printed("evolve") and "round 2" not in printed("evolve").lower()


def test_advocates_says_what_the_judge_read_and_whose_answer_won(gallery, visit, printed):
    with debate.load(gallery) as runs:
        record = next(runs.transcripts("advocates")).debate
    advocate = record.turns[-2].reads[0].seat + 1
    assert advocate != 1  # Two agents gave the answer that won, so the protocol returned both their turns.
    page = visit(gallery, "debate/advocates/t0")
    expect(page.locator(".turn.helper").first).to_contain_text(f"agent {advocate} as “Asked for an answer, advocate A”")
    for text in (page.locator(".side").text_content(), printed("advocates")):
        assert "returned the answer of agent 2 in round 1 and agent 3 in round 1." in text
    shown = "It was shown their answers without the reasoning. It read the turns in prose in full."
    page.locator(".turn.helper").first.click()
    expect(page.locator("dialog")).to_contain_text(shown)
    # In the second exchange each advocate reads only a speech, of which nothing is withheld.
    assert (printed("advocates").count(shown), printed("advocates").count("without the reasoning")) == (2, 4)


def test_an_attempt_is_backed_only_by_the_turns_that_counted(gallery, visit):
    page = visit(gallery, "debate/turnabout/t0")
    backers = ["From agent 1 in round 3 and agent 2 in round 3.", "From agent 3 in round 3."]
    expect(page.locator(".side .backers")).to_have_text(backers)
    go_to(page, "debate", "mixture", "t0")
    backers = ["From aggregator.", "Last given by layer 2 #1, whose answer did not count for attempt 1."]
    expect(page.locator(".side .backers")).to_have_text(backers)


def test_a_kept_answer_is_credited_to_the_turn_that_gave_it(gallery, visit, printed):
    page = visit(gallery, "debate/kept/t0")
    expect(page.locator(".hearing figure", has_text="✓ right")).to_contain_text("From agent 1 in round 1.")
    page.locator(".turn.kept").click()
    expect(page.locator("dialog")).to_contain_text("Its answer kept from round 1")
    expect(page.get_by_label("Grid", exact=True).locator(":checked")).to_have_text("Method debate: agent 1 in round 1")
    assert "is from agent 1 in round 1." in printed("kept") and "answer kept from round 1: right" in printed("kept")


def test_a_helpers_right_answer_that_was_not_chosen_is_found(gallery, visit):
    page = visit(gallery, "tasks/mixture")
    expect(page.get_by_role("button", name="Right answer not chosen · 1")).to_be_visible()


def test_each_of_two_test_inputs_has_its_own_cards_errors_and_attempts(gallery, visit, printed):
    page = visit(gallery, "debate/two-tests/t0")
    first, second = (page.locator(".card", has_text=f"Method debate, on test {number}") for number in (1, 2))
    expect(first.locator(".turn").first).to_contain_text(re.compile("On training pair 2: IndexError.*✓ right"))
    expect(second.locator(".turn").first).to_contain_text("no gridOn test 2: ZeroDivisionError")
    expect(first.locator(".side figure").first).to_contain_text("Its program passes 1 of 2 training pairs.")
    assert [card.locator(".side figure").count() for card in (first, second)] == [2, 1]
    expect(page.locator("main h1 + p")).to_contain_text("50.0% solved")
    second.locator(".turn").last.click()
    expect(page.locator("dialog h3").last).to_have_text("Its answer, for test 2")
    page.get_by_label("Compare with").select_option(label="Test input")
    expect(page.locator("dialog [role=status]")).to_have_text("They are the same.")
    assert "On training pair 2: " in printed("two-tests") and "On test 2: " in printed("two-tests")


def test_an_answer_to_another_puzzle_is_not_held_against_the_solution(gallery, visit, printed):
    page = visit(gallery, "debate/aside/t0")
    checker = page.locator(".turn.helper")
    expect(checker).to_contain_text(["is tested on training pair 1"] * 2)
    assert [checker.locator(part).count() for part in (".grid", ".wrong, .good, .bad")] == [2, 0]
    expect(page.locator(".card", has_text="Programs on the training pairs").locator("tbody tr")).to_have_count(1)
    attempts = "The protocol's attempts are the answers of a planted turn and then agent 1 in round 1."
    expect(page.locator(".side").last).to_contain_text(f"Outcome{attempts}")
    assert attempts in printed("aside")
    checker.last.click()
    expect(page.locator("dialog h3").last).to_have_text("Its answer, for its own puzzle")


def test_many_steps_of_code_views_and_roles(gallery, visit):
    page = visit(gallery, "debate/tools/t0")
    expect(page.get_by_text("ran code 4 times")).to_have_count(2)
    # Each agent handed back the input as it saw it, so both grids are the same once they are mapped back.
    expect(page.locator(".side .backers")).to_have_text("From agent 1 in round 1 and agent 2 in round 1.")
    expect(page.locator("main")).to_contain_text("mapped back from each agent's view")
    page.locator(".turn").nth(1).click()
    expect(page.locator("dialog")).to_contain_text("as sceptic, seeing it")
    expect(page.locator("dialog .step summary")).to_have_text([f"Tool step {at} of 4" for at in range(1, 5)])
    page.get_by_text("Tool step 3 of 4").click()
    expect(page.locator("dialog .step pre").filter(visible=True).last).to_have_text(f"Output:\n2 {MARKUP}")
    expect(page.locator("dialog h3").filter(visible=True)).to_have_text(
        ["It ran", "It got back", re.compile("^Reply"), "Its answer, for test 1, mapped back from its view"]
    )
    assert page.evaluate("window.broken") is None


@pytest.mark.parametrize(("run", "tag", "warnings"), [("incomplete", "incomplete", 1), ("left-out", "left out", 2)])
def test_a_task_whose_calls_failed_has_no_score_and_no_attempt(gallery, visit, run, tag, warnings):
    page = visit(gallery, f"tasks/{run}")
    expect(column(page, "Final answer")).to_have_text(["✓ solved", "✓ solved", tag])
    page.get_by_role("button", name="Not scored · 1").click()
    page.get_by_role("link", name="t2").click()
    expect(page.locator(".warning")).to_contain_text(["A call failed", "was left out"][:warnings])
    expect(page.locator("main h1 + p .tag")).to_have_text(tag)
    expect(page.locator(".turn .tag")).to_have_text(["still to be answered"] * 2)
    expect(page.locator(".side figure")).to_have_count(0)
    page.locator(".turn").first.click()
    expect(page.locator("dialog")).to_contain_text("still to be answered")


@pytest.mark.parametrize("run", ["ring", "evolve", "escalate", "advocates"])
def test_the_graph_has_an_arrow_for_each_reading_and_no_other(gallery, visit, run):
    with debate.load(gallery) as runs:
        turns = next(runs.transcripts(run)).debate.turns
    page = visit(gallery, f"debate/{run}/t0")
    heads = page.locator(".edge").evaluate_all("edges => edges.map(edge => getComputedStyle(edge).markerEnd)")
    assert sum(head != "none" for head in heads) == sum(len(turn.reads) for turn in turns if not turn.is_unreadable)


def test_an_enlarged_candidate_is_compared_with_the_solution(gallery, visit):
    page = visit(gallery, "debate/kept/t0")
    for mark, remark in (("✓ right", "They are the same."), ("wrong", "They differ in 12 cells.")):
        candidate = page.locator(".hearing figure", has_text=mark)
        name = candidate.locator("figcaption").text_content().lower()
        candidate.get_by_role("button").click()
        expect(page.locator("dialog option:checked")).to_have_text([f"Method debate: {name} of the judge", "Solution"])
        expect(page.locator("dialog [role=status]")).to_have_text(remark)
        page.get_by_role("button", name="Close").click()
        dialogs_are_left(page)


def test_a_search_stays_with_its_run_and_the_counts_follow_it(study, visit):
    page = visit(study, "tasks/long")
    search = page.get_by_label("Find a task")
    search.fill("t20")
    expect(page.locator(".filters button")).to_contain_text(["All · 6", "Solved · 0"])
    for tab in ("Run", "Tasks"):
        page.locator("nav").get_by_role("link", name=tab).click()
        expect(page.locator("nav [aria-current]")).to_have_text(tab)
    expect(search).to_have_value("t20")
    page.get_by_label("Run", exact=True).select_option(label="D · weak")
    expect(column(page, "Task")).to_have_count(16)
    search.fill("t20")
    expect(page.get_by_role("status")).to_have_text("No task has such a name.")
    go_to(page, "run", "strong")
    page.get_by_role("link", name="See the transcripts").click()
    expect(column(page, "Task")).to_have_count(16)


def test_back_closes_one_dialog_at_a_time_and_returns_the_focus(study, visit):
    page = visit(study, "tasks/strong")
    task, turn, title = page.get_by_role("link", name="t7"), page.locator(".turn").nth(2), page.locator("dialog h1")
    task.press("Enter")
    turn.press("Enter")
    read = page.locator("dialog li button")
    read.press("Enter")
    expect(title).to_have_text("Agent 2 in round 1")
    page.go_back()
    expect(read).to_be_focused()
    page.go_back()
    expect(turn).to_be_focused()
    page.go_forward()
    expect(title).to_have_text("Agent 1 in round 2")
    expect(title).to_be_visible()
    page.reload()
    expect(page.locator("main h1")).to_have_text("t7")
    dialogs_are_left(page)
    page.go_back()
    expect(task).to_be_focused()


def test_the_glossary_describes_the_reports_methods_by_their_docstrings(gallery, visit):
    page = visit(gallery, "terms")
    methods = page.locator(".card", has_text="The methods in this report")
    expect(methods.locator("dt")).to_have_text(
        ["advocates", "debate", "escalate", "evolve", "mixture", "with_an_aside"]
    )
    expect(methods.locator("dd").nth(3)).to_have_text(evolve.__doc__)
    assert {"debate", "round", "sweep"} <= set(
        page.locator(".card", has_text="sweep").locator("dt").all_text_contents()
    )
