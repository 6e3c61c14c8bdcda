"""From a store to a paper: the table, figures for print, and a bundle that gives the same numbers."""

import csv
import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import echo, right
from pypdf import PdfReader

import debate

NAME = r"[a]_b & $1|$2 <i>\x%"
EXAMPLES = Path(__file__).parents[3] / "examples"
FIGURES = ("scores", "by_round", "comparisons", "cost_usd", "turns", "arms")


def improving(asked):
    return right(asked) if asked.round > 1 else echo(asked)


def table_rows(lab, flags=""):
    return list(csv.DictReader(io.StringIO(lab.command(f"table --format csv {flags}").out)))


@pytest.fixture
def helped(lab):
    lab.write_tasks(8)
    return lab.run(improving, controls=True, price=(1000, 1000), name=NAME)


def test_the_table_has_the_results_numbers(lab, helped):
    [row], [comparison, *_] = table_rows(lab), helped.comparisons
    final = helped.final
    assert [float(row[name]) for name in ("verdict", "verdict_low", "cost_usd", "difference_low", "p_value")] == (
        pytest.approx([1, final.intervals["verdict"]["exact"][0], final.cost_usd, comparison.interval[0], 2 / 2**8])
    )
    assert row["against"] == comparison.second.name


def test_names_stay_text_in_markdown_latex_and_figures(lab, helped):
    assert r"| \[a\]\_b \& \$1\|\$2 \<i\>\\x% | 100.0 [" in lab.command("table").out
    lab.command("table --to paper/table.tex")
    written = (lab.folder / "paper/table.tex").read_text()
    assert r"\named{[a]\_b \& \$1\textbar{}\$2 \textless{}i\textgreater{}\textbackslash{}x\%} &" in written
    assert r"& \stacked{100.0}{\smaller{}[" in written
    assert all(rule in written for rule in ("toprule", "midrule", "bottomrule"))
    assert lab.plots().status == 0
    [page] = PdfReader(lab.out / "plots/differences.pdf").pages
    assert NAME in page.extract_text() and page.mediabox.width == 3.25 * 72
    assert "$1|$2 &lt;i&gt;" in (lab.out / "plots/differences.svg").read_text()


def test_against_takes_every_difference_from_one_run(lab, helped):
    lab.run(rounds=1, name="base")
    rows = table_rows(lab, "--against base")
    assert [(row["against"], row["difference"]) for row in rows] == [("base", "1.0"), ("", "")]


def test_a_row_does_not_depend_on_a_third_run_with_another_pool(lab):
    lab.write_tasks(6)
    lab.run(lambda asked: right(asked) if asked.round == 1 else "<answer>[[0]]</answer>", direct=True, name="a")
    lab.run(echo, rounds=1, seed=1, name="b")
    [before, _] = table_rows(lab, "a b --against b")
    lab.under_the_last_pool(lab.run(echo, seed=2, name="c"))
    [after, *_] = table_rows(lab, "--against b")
    own = ("verdict", "agents", "pool", "difference", "p_uncorrected", "caveats")
    assert [before[name] for name in own] == [after[name] for name in own]
    assert float(after["difference"]) == float(after["verdict"])


def test_columns_are_chosen_and_the_caption_says_what_they_leave_out(lab):
    lab.write_tasks(2)
    lab.run(right, protocol="mixture", parameters={"layers": 3}, agents=3)
    lab.run(right, protocol="vote")
    header, _, first, second, _, caption, *_ = lab.command("table --columns protocol,layers,score").out.splitlines()
    assert (header, second) == ("| Protocol | Layers | Score |", "| vote | – | 100.0 [34.2, 100.0] |")
    assert first.startswith("| mixture | 3 |")
    assert caption == (
        "Scores are the percentage of tasks solved exactly, on 2 tasks from tasks.json, "
        "with 95% intervals in brackets. Copying the input scores 0.0."
    )
    assert list(table_rows(lab, "--columns name,cost")[0]) == ["name", "cost_per_task", "caveats"]
    assert lab.command("table --columns name,colour").refused("no column colour", "difference")


def overfull_boxes(pdflatex, table, inches, folder):
    """Compiles the table in a column of this width, and returns LaTeX's complaints."""
    preamble = rf"\documentclass{{article}}\usepackage{{booktabs}}\setlength{{\textwidth}}{{{inches}in}}"
    (folder / "paper.tex").write_text(f"{preamble}\n\\begin{{document}}\n{table}\\end{{document}}\n", encoding="utf-8")
    done = subprocess.run(
        [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], cwd=folder, capture_output=True
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    return [line for line in log.splitlines() if line.startswith("Overfull") or "too large" in line]


def test_the_latex_compiles_and_fits_one_column(lab, helped, program):
    lab.run(improving, agents=3, price=(1000, 1000))
    lab.run(improving, price=(1000, 1000), split="dev", name="Größe 中 " + "unbroken" * 12)
    lab.run(improving, protocol="vote", agents=2, price=(1000, 1000))
    lab.run(improving, protocol="vote", agents=12, price=(1000, 1000))
    at_cost = f"--at-cost {1.1 * helped.final.cost_usd / 8}"
    cases = [("", 3.25), ("", 6.5), (at_cost, 3.25), ("--columns name,score", 3.25), ("--metric progress", 3.25)]
    for flags, inches in cases:
        table = lab.command(f"table --format latex {flags}").out
        assert overfull_boxes(program("pdflatex"), table, inches, lab.folder) == [], flags
    assert overfull_boxes(program("pdflatex"), table, 1.5, lab.folder)


@pytest.fixture(params=["stand-in", pytest.param("recorded", marks=pytest.mark.slow)])
def study(request, lab):
    """The original study's folders, and where their tasks are."""
    if request.param == "recorded":
        return os.environ.get("STUDY_TRANSCRIPTS") or pytest.skip("STUDY_TRANSCRIPTS is not set"), "arc1/training"
    lab.write_tasks(5)
    for agents in (2, 3):
        made = lab.run(improving, {"out": lab.folder / "earlier"}, agents=agents)
        lab.command("export --format study --to study --out earlier", made.run)
    return "study", lab.data


def test_from_the_study_to_frames_table_pdf_bundle_and_an_offline_rerun(lab, study):
    lab.command("import", study[0], "--data", study[1])
    runs = debate.load(lab.out)
    against = f"--against {runs.results()[0].run}"
    drawn = lab.plots(f"--metric verdict.overlap {against}")
    frame, tasks = runs.table().set_index("run"), runs.tasks()
    assert len(frame) > 1 and drawn.status == 0
    assert tasks.groupby("run")["agents.overlap"].mean().to_dict() == pytest.approx(frame["score"].to_dict())
    table = {row["run"]: row for row in table_rows(lab, against)}
    assert {run: float(row["agents"]) for run, row in table.items()} == pytest.approx(frame["score"].to_dict())
    with (lab.out / "plots/differences.csv").open(encoding="utf-8-sig") as file:
        plotted = list(csv.DictReader(file))
    assert plotted and all(row["difference"] == table[row["run"]]["difference"] for row in plotted)
    assert "gain in" in PdfReader(lab.out / "plots/differences.pdf").pages[0].extract_text()

    result = runs[plotted[0]["run"]]
    lab.command("export --format bundle --to paper.bundle", result.run)
    shutil.rmtree(lab.out)
    again = debate.run(debate.load("paper.bundle")[result.run].experiment, out="paper.bundle", offline=True)
    assert again.model_dump(include=set(FIGURES)) == result.model_dump(include=set(FIGURES))
    assert table_rows(lab, "--out paper.bundle")[0]["verdict_low"] == table[result.run]["verdict_low"]


def test_all_rows_of_a_table_are_in_one_metric(lab):
    lab.run(improving, control="voting", name="plain")
    soft = lab.run(echo, control="voting", name="soft", metric="soft", data="fresh/4", n_data=2)
    [alone], [plain, beside] = table_rows(lab, "soft"), table_rows(lab)
    assert (alone["compared"], float(alone["verdict"])) == ("verdict.soft", soft.headline.score)
    assert [(row["metric"], row["compared"]) for row in (plain, beside)] == [("exact", "verdict.exact")] * 2
    assert "first chosen for this run was soft" in beside["caveats"] and "first chosen" not in alone["caveats"]
