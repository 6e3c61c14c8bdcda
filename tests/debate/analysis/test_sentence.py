"""What is said of a run with controls, and when a sequential one ends."""

import json

import pytest
from helpers import COPY, MIRROR, echo, given, make_task, right
from scripted_server import Raw

from arc.selection import in_drawn_order
from arc.sources import load_tasks


def persuaded(asked):
    return right(asked) if "Another solver" in asked.texts[-1] else echo(asked)


def misled(asked):
    return echo(asked) if "Another solver" in asked.texts[-1] else right(asked)


def unmoved(asked):
    """Solves about half of the tasks, whatever it reads."""
    return right(asked) if given(asked)[0][0] % 2 else echo(asked)


def test_voting_is_tested_alone_and_the_others_among_themselves(lab):
    lab.write_tasks(8)

    def informed(asked):
        return right(asked) if f"I saw {given(asked)}" in asked.texts[-1] else f"I saw {given(asked)} {echo(asked)}"

    controls = ["voting", "alone", "placebo"]
    first, *others = lab.run(informed, control=controls, model=["vllm/a", "vllm/b"]).comparisons
    assert (first.primary, first.second.name, first.p_adjusted, first.confidence) == (
        True,
        "independent voting",
        2 / 2**8,
        0.95,
    )
    assert first.sentence.startswith("On these 8 tasks, debate scored higher than voting. It solved 100.0")
    assert [(each.primary, each.p_adjusted) for each in others] == [(False, 4 / 2**8)] * 2
    assert first.tasks_needed is None and "97.5% interval" in others[0].sentence


def test_the_agents_mean_is_not_compared_with_voting(lab):
    lab.server.script = persuaded
    done = lab.debate("--direct --controls --metric agents.exact --json")
    assert [each["second"]["name"] for each in done.json["comparisons"]] == ["refining alone"]
    assert "Voting is left out" in done.err


def test_the_margin_sets_the_tasks_needed_and_is_no_part_of_the_id(lab):
    lab.write_tasks(12)
    narrow, wide, widest = (lab.run(unmoved, controls=True, margin=points) for points in (5, 10, 50))
    assert narrow.run == wide.run and narrow.comparisons[0].tasks_needed > 1.9 * wide.comparisons[0].tasks_needed
    assert "a difference of 10 points" in wide.comparisons[0].sentence
    assert (widest.comparisons[0].outcome, widest.comparisons[0].conclusive) == ("no difference", False)


def test_the_difference_is_broken_down(lab):
    large = make_task(9) | {"test": [{"input": [list(range(10))] * 11, "output": [list(range(9, -1, -1))] * 11}]}
    lab.data.write_text(json.dumps({"hard": make_task(0), "easy": make_task(1), "large": large}))
    easy = str(make_task(1)["test"][0]["input"][0])

    def script(asked):
        learns = asked.body["model"] == "quick" and "Another solver" in asked.texts[-1]
        return MIRROR if easy in asked.texts[0] or learns else COPY

    result = lab.run(script, direct=False, controls=True, model=["vllm/quick", "vllm/slow"])
    assert [(part.group, part.tasks, part.difference) for part in result.breakdown] == [
        ("all agree", 1, 0),
        ("no program passes", 2, 1),
        ("up to 100 cells", 2, 0.5),
        ("101 to 400 cells", 1, 1),
        ("vllm/quick", 3, pytest.approx(2 / 3)),
        ("vllm/slow", 3, 0),
    ]
    assert "exploratory" in lab.command("show", result.run).out
    split = lab.run(
        lambda asked: right(asked) if asked.body["model"] == "quick" else echo(asked),
        controls=True,
        model=["vllm/quick", "vllm/slow"],
    )
    assert split.breakdown[0].group == "split"


def tasks_asked(lab):
    texts = "".join(asked.texts[0] for asked in lab.server.asked)
    return {id for id, task in lab.tasks.items() if str(task["test"][0]["input"]).replace("], ", "],\n ") in texts}


@pytest.mark.parametrize(
    ("script", "margin", "outcome", "look"),
    [
        (persuaded, 5, "higher", 2),
        (misled, 5, "lower", 2),
        (unmoved, 25, "no difference", 3),
        (unmoved, 5, "inconclusive", 4),
        (echo, 25, "uninformative", 4),
    ],
)
def test_a_sequential_run_ends_at_the_look_that_settles_it(lab, script, margin, outcome, look):
    lab.write_tasks(20)
    settings = {"controls": True, "sequential": True, "margin": margin}
    result = lab.run(script, **settings)
    assert (result.complete, result.partial, result.tasks, result.tasks_done) == (True, False, 20, 5 * look)
    assert (result.comparisons[0].outcome, result.look.number) == (outcome, look)
    assert outcome == "uninformative" or result.comparisons[0].confidence == 1 - result.look.level
    assert f"look {look} of 4" in result.comparisons[0].sentence
    assert ("tends to overstate" in result.sentence) == (outcome in ("higher", "lower"))
    assert tasks_asked(lab) == {task.id for task in in_drawn_order(load_tasks(lab.data))[: 5 * look]}
    again = lab.run(**settings)
    assert (again.calls["sent"], again.comparisons) == (0, result.comparisons)


def test_a_stopped_run_is_whole_everywhere_and_resumes_to_the_same_decision(lab):
    lab.write_tasks(20)
    line = "--direct --controls --sequential --retries 0"
    calm = lab.run(persuaded, {"out": "calm"}, controls=True, sequential=True)
    lab.server.asked.clear()
    lab.server.script = lambda asked: Raw(500, {}) if len(lab.server.asked) == 7 else persuaded(asked)
    assert lab.debate(line, "--concurrency", 1).status == 1 and len(tasks_asked(lab)) == 5
    assert "settled after 10 of 20 tasks" in lab.debate(line).out
    assert lab.command("show --json", calm.run).json["comparisons"] == json.loads(calm.model_dump_json())["comparisons"]
    assert lab.debate(line, "--dry-run", "--json").json["calls"]["to_send"] == 0
    exported = lab.command("export --format kaggle --to k.json", calm.run)
    assert "10 of its 20" in exported.err and len(json.loads((lab.folder / "k.json").read_text())) == 10
    assert lab.plots("report").status == 0 and lab.debate(line, "--metric", "soft", "--json").json["run"] != calm.run


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--sequential", "--controls"),
        ("--sequential --controls --metric agents.soft", "--metric"),
        ("--margin 0", "--margin"),
    ],
)
def test_what_cannot_be_decided_is_refused(lab, line, words):
    assert lab.debate(line).refused(words)


def test_a_sweep_over_ways_of_scoring_gives_each_for_one_runs_calls(lab):
    results = lab.debate("sweep --controls --margin 5,10 --metric exact,soft --json").json
    assert len({(result["comparisons"][0]["margin"], result["comparisons"][0]["metric"]) for result in results}) == 4
    assert len({result["run"] for result in results}) == 1
    assert sum(result["calls"]["sent"] for result in results) == len(lab.server.asked)


def test_no_readable_program_is_no_program_that_passes(lab):
    assert lab.run(lambda _: "Hm.", direct=False, controls=True).breakdown[0].group == "no program passes"
