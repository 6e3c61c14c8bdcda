"""The terminal, the tables, the figures and the report give the same numbers for one store."""

import csv
import io
import itertools
import re

import pytest
from browsing import column, go_to
from helpers import echo, given, mirrored, right

import debate
from debate.display.phrases import percent, points

pytestmark = pytest.mark.slow


def half_right(asked):
    return f"<answer>{[*mirrored(given(asked))[:2], given(asked)[2]]}</answer>"


@pytest.fixture
def mixed(lab):
    """Sixteen tasks, so that scores such as 6.25% test the rounding. The metrics differ, and one run has helpers."""
    lab.write_tasks(16)
    replies = itertools.cycle([right, echo, half_right, echo, right, half_right, half_right])
    first = lab.tasks["t0"]["test"][0]["input"]
    run = {"options": {"concurrency": 1}, "price": (300, 900)}
    lab.run(lambda asked: right(asked) if given(asked) == first else echo(asked), name="one", rounds=1, seed=9, **run)
    lab.run(lambda asked: next(replies)(asked), name="repeated", repeats=2, controls=True, **run)
    lab.run(name="helpers", protocol="aggregate", metric="soft", control="voting", **run)
    lab.run(name="two-tries", protocol="mixture", metric="pass@2", **run)
    return debate.load(lab.out).results()


def test_a_runs_page_has_the_very_sections_that_show_prints(lab, mixed, opened):
    shown = {result.run: lab.command("show", result.run).words for result in mixed}
    page = opened()
    for result in mixed:
        go_to(page, "run", result.run)
        page.get_by_role("heading", name=result.name, exact=True).wait_for()
        rows = page.locator(".card tbody tr").evaluate_all("rows => rows.map(row => row.innerText)")
        assert len(rows) > 8 and [row for row in rows if " ".join(row.split()) not in shown[result.run]] == []
        assert shown[result.run].endswith(page.locator(".answer .sentence").text_content())


def test_every_output_has_each_runs_score_interval_and_cost(lab, mixed, opened):
    assert percent(mixed[0].headline.score) == "6.2%"
    listed = lab.command("runs").out
    tables = {each.run: lab.command("table", each.run).out for each in mixed}
    unrounded = {row["run"]: row for row in csv.DictReader(io.StringIO(lab.command("table --format csv").out))}
    drawn = {row["run"]: row for row in lab.charts()["methods"].section.records}
    page = opened()
    for result in mixed:
        score, low, high = map(points, (result.headline.score, *result.headline.interval))
        row = page.locator(f'tr[data-run="{result.run}"]').first
        assert re.search(rf"{result.run} .* {score}%.* {low} to {high} ", listed)
        assert f"{score} [{low}, {high}]" in tables[result.run]
        assert f"{score}%{low} to {high}" in row.text_content()
        assert f"| {column(row, 'Dollars a task').text_content()} |" in tables[result.run]
        # Runs with different metrics stand together in exact.
        exact = result.final.score_of("verdict", "exact")
        for figures in (
            [unrounded[result.run][key] for key in ("verdict", "verdict_low", "cost_per_task")],
            [drawn[result.run][key] for key in ("score", "low", "dollars_per_task")],
        ):
            assert list(map(float, figures)) == [exact.score, exact.interval[0], result.final.cost_usd / 16]
