"""What a run prints when it ends, and that one headline score stands everywhere."""

import itertools
import re

import pytest
from helpers import MODEL, echo, given, mirrored, numbered, right
from scripted_server import Raw

import debate
from arc.selection import in_drawn_order
from arc.sources import load_tasks
from debate import labels
from debate.analysis.notes import note
from debate.display.names import heading, set_name
from debate.display.wording import once_each

CONTROLS = "--direct --controls --control placebo"


def reads_a_peer(asked):
    return "Another solver" in asked.texts[-1]


def persuaded(asked):
    return right(asked) if reads_a_peer(asked) else echo(asked)


def misled(asked):
    return echo(asked) if reads_a_peer(asked) else right(asked)


def thinks_twice(asked):
    return right(asked) if asked.round > 1 else echo(asked)


def unmoved(asked):
    return right(asked) if given(asked)[0][0] % 2 else echo(asked)


def ending_at(lab, monkeypatch, columns, line):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr("debate.cli.ending.this_python", lambda: "python")
    done = lab.debate(line)
    assert max(map(len, done.out.splitlines())) <= columns, done.out
    return done


@pytest.mark.parametrize(
    ("script", "flags", "finding", "words"),
    [
        (persuaded, "", "beats_voting", "Without reading, the same protocol scored 100.0 points lower"),
        (thinks_twice, "--repeats 2", "beats_voting", "scored higher than voting"),
        (misled, "--sequential", "loses_to_voting", "scored lower than voting"),
        (unmoved, "--margin 50", "no_difference", "is within 50 points of voting"),
        (unmoved, "--soft-eval --plant-wrong-peer", "inconclusive", "cannot tell whether debate beats"),
        (echo, "", "uninformative", "Nothing can be learned"),
    ],
)
def test_a_run_ends_with_its_answer(lab, monkeypatch, script, flags, finding, words):
    lab.write_tasks(8)
    lab.server.script = script
    for columns in (80, 120):
        done = ending_at(lab, monkeypatch, columns, f"{CONTROLS} {flags}")
        [result] = debate.load(lab.out)
        answer = done.words.rpartition("python -m")[2]
        assert result.finding == finding and words in answer and "verdict." not in done.out
        assert all(caveat in answer for caveat in result.caveats) and done.words.endswith(".")
        assert all(name in done.out for name in ("\ndebate ", "\nvoting", "\nwithout reading ", "\nreading a placebo "))


def test_each_caveat_is_said_once(lab, monkeypatch):
    lab.write_tasks(6)
    doomed = lab.tasks["t2"]["test"][0]["input"]

    def script(asked):
        return Raw(500, {}) if given(asked) == doomed else "Hm." if reads_a_peer(asked) else unmoved(asked)

    lab.server.script = script
    line = f"{CONTROLS} --repeats 2 --sequential --skip-failed --retries 0 --plant-wrong-peer"
    for more in ("", f"--metric soft --name {'long' * 12}"):
        done = ending_at(lab, monkeypatch, 80, f"{line} {more}")
        result = lab.debate(f"{line} {more} --json").json
        assert result["complete"] and result["skipped_tasks"] == ["t2"] and "1 task left out" in done.words
        assert all((done.words + done.err).count(caveat) == 1 for caveat in result["caveats"])


def test_the_listed_costs_add_up(lab):
    lab.write_tasks(8)
    never_alike = numbered()  # On these tasks, the rules that stop early take more samples than the fixed one.
    lab.server.script = lambda asked: right(asked) if given(asked)[0][0] % 2 else never_alike(asked)
    words = lab.debate(f"{CONTROLS} --agents 3 --plant-wrong-peer --price 1000000,1000000").words
    *rows, total, listed, shared, further = (float(each.replace(",", "")) for each in re.findall(r"\$([\d,]+)", words))
    assert len(rows) == 5 and sum(rows) == listed and listed - shared + further == total
    assert f"Paid in all: ${total:,.2f}" in lab.command("runs").words


@pytest.mark.parametrize("in_dollars", [False, True])
def test_the_ending_gives_the_spend_on_samples_that_no_vote_uses_yet(lab, in_dollars):
    lab.write_tasks(4)
    lab.server.script = right
    line = "--direct --agents 3 --max-tokens 50 --concurrency 1" + in_dollars * " --price 1000000,1000000"
    method = lab.debate(f"{line} --json --out {lab.folder / 'method'}").json["arms"]["debate"]["tokens"]
    done = lab.debate(f"{line} --control voting --max-cost {int(1.4 * method)}{'' if in_dollars else 'tokens'}")
    spent, results, capped = (
        int(re.search(pattern, done.words + done.err)[1].replace(",", ""))
        for pattern in (r"has spent \$?([\d,]+)", r"results took \$?([\d,]+)", r"--max-cost \S+: \D*([\d,]+)")
    )
    assert method == results < spent == capped
    assert "(incomplete, the method is done)" in lab.command("runs").words
    assert "has spent" not in lab.debate(f"{line} --control voting").words


def test_an_unfinished_run_is_scored_on_its_unbroken_first_tasks(lab):
    lab.write_tasks(6)
    order = [task.id for task in in_drawn_order(load_tasks(lab.data))]
    inputs = [lab.tasks[id]["test"][0]["input"] for id in order]

    def script(asked):
        place = inputs.index(given(asked))
        return echo(asked) if place < 2 else Raw(500, {}) if place == 2 else right(asked)

    result = lab.run(script, {"retries": 0}, n_data=6)
    assert (result.tasks_done, result.tasks_scored, result.final.scores["verdict"]["exact"]) == (5, 2, 0)
    assert "from the first 2 of 6 tasks" in lab.command("show", result.run).words


def test_the_progress_line_follows_the_ledger_while_voting_buys_its_samples(lab, monkeypatch):
    lab.write_tasks(12)
    monkeypatch.setattr("debate.cli.progress.LOG_SECONDS", 0)
    monkeypatch.setattr("debate.cli.progress.REFRESH_SECONDS", 0.001)
    said = lab.debate("--direct --agents 3 --rounds 3 --control voting --price 1000,1000 --concurrency 2").err
    lines = re.findall(r"(\d+)% done, voting, [\d,]+ calls sent, \$([\d.]+) of about .* left", said)
    for figures in zip(*lines, strict=True):
        assert list(map(float, figures)) == sorted(map(float, figures)) and len(set(figures)) > 5
    assert "% done, debate, " in said and int(lines[0][0]) < 60


def test_a_sweep_names_its_rows_by_whole_values(lab):
    source = "async def own(panel, *, w: list[int] = [0]):\n    await panel.turn(panel.agents[0], say=str(w))"
    (lab.folder / "own.py").write_text(source)
    words = lab.debate("sweep --direct --protocol own.py:own --set w=[1,2],[1,3]").words
    assert " w=[1, 2] " in words and " w=[1, 3] " in words


def test_a_run_without_controls_ends_with_a_sentence_and_counts_tokens_without_a_price(lab):
    lab.write_tasks(2)
    lab.server.script = right
    done = lab.debate("--direct --name plain")
    [result] = debate.load(lab.out)
    assert "Debate solved 100.0% of 2 tasks (95% interval 34.2 to 100.0). To learn whether" in done.words
    assert f"tokens unreadable turns debate 100.0% 34.2 to 100.0 {result.arms['debate'].tokens:,} 0 of 8" in done.words
    assert "8 calls sent" in done.out and "-m debate show plain" in done.out and "$" not in done.out
    assert f" ${result.arms['debate'].tokens:,}.00 " in lab.debate("--direct --price 1000000,1000000").out


def test_an_unfinished_run_shows_no_score(lab):
    lab.write_tasks(3)
    lab.server.script = right
    done = lab.debate("--direct --max-cost 0.007 --concurrency 1 --price 1,1 --max-tokens 100")
    assert done.status == 1 and "INCOMPLETE" in done.out and "%" not in done.out + lab.command("runs").out


@pytest.mark.parametrize("flags", ["", "--soft-eval", "--soft-eval --controls", "--metric soft --controls"])
def test_one_headline_stands_everywhere(lab, flags):
    """Of three agents, two agree on a half-right grid or the right one, so that no two scores of the run are equal."""
    lab.write_tasks(3)
    seats = itertools.count()

    def script(asked):
        grid, solution = given(asked), mirrored(given(asked))
        if next(seats) % 3 == 2:
            return "<answer>[[0]]</answer>"
        is_easy = grid == lab.tasks["t0"]["test"][0]["input"]
        return f"<answer>{solution if is_easy else [*solution[:2], grid[2]]}</answer>"

    lab.server.script = script
    ran = lab.debate(f"--direct --agents 3 --rounds 1 --concurrency 1 --name one {flags}")
    lab.run(echo, seed=9, name="other", soft_eval="soft" in flags)
    runs = debate.load(lab.out)
    result = runs["one"]
    assert result.headline.score == pytest.approx(7 / 9 if "soft" in flags else 1 / 3) != result.score
    score, low, high = map(labels.points, (result.headline.score, *result.headline.interval))
    texts = [ran.out, result._repr_html_(), runs._repr_html_()]
    lines = ("runs", "show one", "compare one other", "table one", "table one --format latex")
    for text in [*texts, *(lab.command(line).out for line in lines)]:
        figures = re.findall(r"\d+\.\d\b", text.rpartition("midrule")[2])  # LaTeX has its caption first
        assert figures[:3] == [score, low, high], text


def test_runs_are_sorted_by_the_score_that_is_shown(lab):
    replies = {"majority": (right, right, echo, "[[0]]", "[[1]]"), "tie": (right, echo)}
    for seed, (name, each) in enumerate(replies.items()):
        lab.in_order(*each, agents=len(each), rounds=1, name=name, seed=seed)
    by = {column: lab.command(f"runs --json --sort -{column}").json[0]["name"] for column in ("score", "mean")}
    assert by == {"score": "majority", "mean": "tie"}


def test_a_sweep_ends_with_its_best_run_and_says_what_its_runs_share_once(lab, monkeypatch):
    lab.write_tasks(8)
    lab.server.script = persuaded
    done = ending_at(lab, monkeypatch, 80, "sweep --direct --control voting --rounds 1,2")
    assert "The highest score is that of debate, 2 agents × 2 rounds: 100.0% at " in done.words
    assert "1 run scored higher than voting" in done.words and "corrected for 2 comparisons" in done.words
    assert done.err.count("identical") == 1


def test_warnings_that_differ_only_in_figures_are_merged():
    said = [
        ("a", [note("cut_off", turns=3, total=9), note("try_a_lower_level", level="1")]),
        ("b", [note("cut_off", turns=5, total=12), note("try_a_lower_level", level="2")]),
    ]
    shared, first, second = once_each(said)
    assert shared.startswith("Each run: 3 of 9 turns") and shared.endswith("(These figures are those of a.)")
    assert re.fullmatch("a: .*fresh/1.", first) and re.fullmatch("b: .*fresh/2.", second)


@pytest.mark.parametrize(("script", "warns"), [(right, False), (echo, True)])
def test_identical_replies_are_no_fault_where_they_are_right(lab, script, warns):
    assert any("identical" in warning for warning in lab.run(script).warnings) == warns


def test_no_help_mentions_a_stores_format(lab):
    from debate.cli.main import commands

    for command in ["", *commands.commands]:
        text = lab.command(f"{command} --help").words
        assert text.startswith("Usage:") and not re.search(r"format \d|store of format", text), command


@pytest.mark.parametrize(
    ("data", "name"),
    [("fresh/2", "fresh/2"), ("fresh/2:hush", "an unpublished draw of fresh level 2"), (None, "tasks.json")],
)
def test_the_set_of_tasks_is_named_without_its_word_or_its_folder(lab, data, name):
    result = lab.run(echo, data=data or lab.data, n_data=1, agents=1, rounds=1, name="one")
    assert set_name(result) == name and heading(result).endswith(f"1 task of {name}")
    for line in ("show one", "runs", "table"):
        said = lab.command(line).words
        assert "hush" not in said and str(lab.data) not in said


def test_related_caveats_stand_together_under_the_tables_names(lab):
    lab.server.script = lambda asked: "Hm."
    done = lab.command(f"--model {MODEL} --direct --controls --data fresh/2 --n-data 2 --name lost")
    result = debate.load(lab.out)["lost"]
    lost = [caveat.partition(",")[0] for caveat in result.caveats[:3] if "no usable reply" in caveat]
    assert lost == ["In debate", "In voting", "In the arm without reading"]
    assert [each.second.name for each in result.comparisons] == ["independent voting", "refining alone"]
    shown = lab.command("show lost")
    for text in (done.words, shown.words, result._repr_html_()):
        assert text.count("too hard") == 1
    for text in (done.err, shown.err, result._repr_html_()):
        assert "To get more tasks solved, try the easier level --data fresh/1." in text
    said = done.words + done.err + shown.words + shown.err + lab.command("table --columns name,against,p").out
    assert "independent voting" not in said and "refining alone" not in said


def test_compare_has_one_metric_in_each_column(lab):
    lab.run(right, name="plain")
    lab.run(echo, name="soft", soft_eval=True, disguise=1)
    words = lab.command("compare plain soft").words
    assert "solved 95% interval tokens" in words and "disguise none 1" in words
    assert [each["name"] for each in lab.command("runs --json --where disguise=none").json] == ["plain"]
