"""Recomputes the study's published numbers from its bundle."""

import json
import re
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

import debate
from arc.difference import paired
from debate.display.labels import arm_title, percent, percent_with_interval, points

ROOT = Path(__file__).parents[1]
BUNDLE = ROOT / "docs/study.bundle"
PAGE, README = (" ".join((ROOT / name).read_text().split()) for name in ("docs/study.md", "README.md"))
SIZES = "debate-1 debate-2 vote-3 vote-7 mixture-1 mixture-2 aggregate-1 aggregate-2"


@pytest.fixture(scope="module")
def runs():
    with debate.load(BUNDLE) as runs:
        yield runs


def test_the_bundle_is_small_and_holds_a_real_models_complete_runs(runs):
    assert BUNDLE.stat().st_size < 5_000_000
    assert {result.name for result in runs} == {"main", "greedy", *SIZES.split()}
    for result in runs:
        assert result.complete and result.settings["model"] == ["hf/HuggingFaceTB/SmolLM2-1.7B-Instruct"]
        assert (result.provenance.split, result.tasks_scored) == (
            "test",
            200 if result.name in ("main", "greedy") else 40,
        )


def test_the_table_of_the_main_run(runs):
    main = runs["main"]
    leads = {each.arm: "{:+.1f} ({:+.1f} to {:+.1f}) ".format(*lead_in_points(each)) for each in main.comparisons}
    for arm in ("debate", "voting", "solo"):
        score, (low, high) = main.headline_of(arm).score, main.headline_of(arm).interval
        tokens = main.arms[arm].tokens / main.tasks_scored
        cells = f"{percent(score)} | {100 * low:.1f} to {100 * high:.1f} | {tokens:,.0f} | {leads.get(arm, '')}|"
        assert f"| {arm_title(arm, main.settings)} | {cells}" in PAGE
    assert main.finding == "loses_to_voting" and main.comparisons[0].p_adjusted < 0.001
    assert f"from {len(main.by_family)} families" in PAGE


def lead_in_points(comparison):
    return [100 * share for share in (comparison.difference, *comparison.interval)]


def test_a_plain_count_of_the_votes_gives_the_readmes_scores(runs):
    def share_of_ties_won(turns):
        votes = Counter(zip(map(str, turns["answer"]), turns["correct"], strict=True))
        return fmean(is_right for (_, is_right), count in votes.items() if count == max(votes.values()))

    turns = runs.turns("main")
    for arm, round, sentence in (("debate", 2, "a debate solved {}"), ("voting", 1, "independent answers solved {}")):
        last = turns[(turns["arm"] == arm) & (turns["round"] == round)]
        assert sentence.format(percent(fmean(share_of_ties_won(task) for _, task in last.groupby("task")))) in README


def test_the_first_round(runs):
    scores = runs["main"].expected_by_round[0].scores
    panel, one = percent(scores["verdict"]["exact"]), percent(scores["agents"]["exact"])
    assert f"three first answers solved {panel}, and a single first answer {one}" in PAGE


def test_where_the_gap_comes_from(runs):
    main = runs["main"]
    [fixed] = [rule for rule in main.voting_rules if rule.rule == "fixed"]
    last, first = (
        [row.expected["verdict.exact"] for row in rows] for rows in (main.table.final(), main.table.opening())
    )
    second_round = paired(last, first)
    assert f"solved {percent(fixed.score)} with {fixed.size:.1f} voters" in PAGE
    assert f"those {points(fixed.score - fmean(last))} points" in PAGE
    assert f"so {points(fixed.score - fmean(first))} points lie between" in PAGE
    assert (
        "costs the other {} (95% interval of its effect {} to +{})".format(
            *map(points, (-second_round.difference, *second_round.interval))
        )
        in PAGE
    )
    alone = [percent(each.scores["agents"]["exact"]) for each in main.control_curves["solo"]]
    assert "fell from {} to {}".format(*alone) in PAGE


def test_one_call_at_temperature_zero(runs):
    greedy, lead = runs["greedy"], runs.compare("greedy", "main")
    score = percent(greedy.headline.score)
    assert (
        f"solved {score} for {greedy.final.tokens / 200:.0f} tokens" in PAGE
        and f"temperature 0 solved {score}" in README
    )
    assert "{:.1f} points more than the debate (95% interval {:+.1f} to {:+.1f})".format(*lead_in_points(lead)) in PAGE


def test_a_runs_heading_names_its_temperature(lab):
    headings = {name: lab.command(f"show {name} --out {BUNDLE}").out.split("\n\n")[0] for name in ("greedy", "vote-3")}
    assert "temperature=0," in headings["greedy"] and "temperature=0.7," in headings["vote-3"]


def test_the_second_round_of_aggregate_shows_its_helpers_answers(runs):
    result, turns = runs["aggregate-2"], runs.turns("aggregate-2")
    by_round = [each.scores["agents"]["exact"] for each in result.expected_by_round]
    assert by_round == pytest.approx(list(turns.groupby("round")["correct"].mean()))
    assert list(map(percent, [*by_round, result.score])) == ["51.7%", "40.8%", "51.7%"]
    assert result.dynamics[1].right_to_wrong > result.dynamics[1].wrong_to_right


def test_the_changes_of_mind(runs):
    first, second = runs["main"].dynamics
    assert f"rose from {percent(first.agreement)} to {percent(second.agreement)}" in PAGE
    assert f"right one {second.wrong_to_right} times, and gave up the right one {second.right_to_wrong} times" in PAGE


def test_the_table_of_methods(lab):
    printed = lab.command(f"table {SIZES} --at-cost 2000tokens --out {BUNDLE}").out
    table = printed.partition("\n\n")[0]
    assert table.count("\n") == 6 and " ".join(table.split()) in PAGE


def test_the_placebo(lab, runs):
    assert f"placebo solved only {percent(runs['debate-2'].headline_of('placebo').score)}" in PAGE
    lab.command(f"export debate-2 --format jsonl --to turns.jsonl --out {BUNDLE}")
    turns = map(json.loads, (lab.folder / "turns.jsonl").read_text().splitlines())
    second = [turn for turn in turns if (turn["arm"], turn["round"]) == ("placebo", 2)]
    copied = 0
    for turn in second:
        quoted = re.findall(r'"""(.*?)"""', turn["prompt"][-1]["content"], re.S)
        copied += turn["answer"][0] in map(debate.read_grid, quoted)
    assert f"Of its {len(second)} answers in the second round, {copied} were" in PAGE


def test_the_searches_with_the_local_model(lab):
    bundle = ROOT / "docs/search.bundle"
    with debate.load(bundle) as runs:
        winners = [runs["winner-1"], runs["winner-2"]]
        leads = [runs.compare("winner-1", "greedy"), runs.compare("winner-2", "greedy-2")]
    searches = re.findall(r"`show (\w+)` lists", lab.command(f"runs --out {bundle}").words)
    endings = [lab.command(f"show {id} --out {bundle}").words for id in searches]
    costs = sorted(re.search(r"race cost (\S+) tokens, .*? about (\S+)", each).groups() for each in endings)
    for cells in (
        [str(each.tasks_scored) for each in winners],
        [percent_with_interval(each.headline) for each in winners],
        [percent(each.second.score) for each in leads],
        ["{:+.1f} ({:+.1f} to {:+.1f})".format(*lead_in_points(each)) for each in leads],
        [" and ".join(each) for each in reversed(costs)],
    ):
        assert "| {} | {} |".format(*cells) in PAGE
    assert f"solved {percent(winners[0].headline_of('voting').score)} at the same spend" in PAGE
