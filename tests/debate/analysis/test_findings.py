"""A run's finding, and the caveats that its sentence carries."""

import pytest
from helpers import MODEL, echo, given, right
from scripted_server import Raw

import debate
from debate.analysis.conclusion import against_controls, finding_of
from debate.analysis.score_table import Row, ScoreTable
from debate.protocols.control import arm_name
from debate.settings.experiment import Settings
from debate.store.records import Vote
from debate.store.run import Run
from debate.store.spec import Spec

ARMS = ("debate", "voting", "solo")


def reads_a_peer(asked):
    return "Another solver" in asked.texts[-1]


def persuaded(asked):
    return right(asked) if reads_a_peer(asked) else echo(asked)


def unmoved(asked):
    return right(asked) if given(asked)[0][0] % 2 else echo(asked)


def completion(content, ending="stop", **message):
    choice = {"index": 0, "finish_reason": ending, "message": {"role": "assistant", "content": content, **message}}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 10}})


def concluded(scores, lost=(), control=("voting", "alone"), votes=()):
    """`scores` has each arm's scores by task, and the arms in `lost` have lost all their later turns."""
    settings = Settings.of(debate.Experiment(model=MODEL, control=control))
    tasks = {str(task): "" for task in range(len(scores["debate"]))}
    run = Run.model_construct(spec=Spec(settings=settings, tasks=tasks, identities={}), metric="exact", votes=votes)
    rows = []
    for arm, by_task in scores.items():
        counts = {"turns": 4, "later": 2} | ({"lost": 2, "later_lost": 2} if arm in lost else {})
        for task, score in zip(tasks, by_task, strict=True):
            both = {"verdict.exact": score, "copy_input.exact": 0}
            rows.append(Row(arm, task, task, 1, both, both, counts=counts))
    return against_controls(ScoreTable(rows), run, [arm for arm in scores if arm not in {vote.arm for vote in votes}])


def solving(tasks, of=200):
    return [1] * tasks + [0] * (of - tasks)


@pytest.mark.parametrize(
    ("solved", "lost", "finding"),
    [
        ((60, 30, 30), (), "beats_voting"),
        ((60, 30, 58), (), "beats_voting"),
        ((60, 30, 90), (), "beats_voting"),
        ((60, 30), (), "beats_voting"),
        ((60, 56, 30), (), "inconclusive"),
        ((60, 60, 30), (), "no_difference"),
        ((30, 60, 10), (), "loses_to_voting"),
        ((0, 0, 0), (), "uninformative"),
        ((1, 2, 0), (), "uninformative"),
        ((200, 200, 100), (), "uninformative"),
        ((60, 60, 60), ["debate"], "uninformative"),
        ((30, 60, 60), ["debate"], "uninformative"),
        ((60, 30, 30), ["voting"], "uninformative"),
        ((60, 30, 30), ["solo"], "beats_voting"),
    ],
)
def test_the_finding(solved, lost, finding):
    found = concluded(dict(zip(ARMS, map(solving, solved), strict=False)), lost=lost)
    assert finding_of(found) == finding
    untried = {note.subject for each in found for note in each.notes if note.values.get("was_tried") is False}
    assert untried == {None if arm == "debate" else arm_name(arm) for arm in lost}


@pytest.mark.parametrize(
    ("quick", "finding"),
    [
        (solving(25), "beats_voting"),
        # This rule scores less than the strongest, but on other tasks, so the lead over it is not sure.
        ([0] * 155 + [1] * 45, "inconclusive"),
    ],
)
def test_a_method_beats_voting_only_if_it_beats_every_rule(quick, finding):
    votes = [Vote(rule=rule, models=["m"]) for rule in ("fixed", "quick")]
    scores = {"debate": solving(60), "voting": solving(46), votes[0].arm: solving(46), votes[1].arm: quick}
    found = concluded(scores, control=["voting"], votes=votes)
    assert finding_of(found) == finding and found[0].difference == pytest.approx(0.07)


def test_a_panel_that_loses_to_its_better_model_says_so():
    solved = {"debate": 60, "voting": 30, "solo": 30, "voting:poor": 5, "voting:close": 62, "voting:strong": 90}
    found = concluded({arm: solving(tasks) for arm, tasks in solved.items()})
    [note] = found[0].notes
    assert (note.kind, note.subject) == ("beaten_by_one_model", "independent voting by strong")
    assert note.values["gap"] == pytest.approx(0.15)


def test_a_sweep_changes_no_run_and_is_corrected_where_its_runs_are_shown_together(lab):
    lab.write_tasks(7)
    first = lab.run(persuaded, control=["voting"])
    ending = lab.debate("sweep --direct --control voting --seed 0,1,2,3").words
    assert "corrected for 4 comparisons, 4 runs could not be told apart from voting" in ending
    runs = debate.load(lab.out)
    assert runs[first.run].comparisons == first.comparisons and runs[first.run].finding == "beats_voting"
    for rows, finding in ((1, "beats_voting"), (3, "beats_voting"), (4, "inconclusive")):
        shown = runs.results()[:rows]
        assert {each.finding for each in runs.corrected(shown)} == {finding}
        assert {each.p_adjusted for each in runs.effects(shown).values()} == {rows / 2**6}
    assert runs.compare(first.run, runs.results()[-1].run).corrected_for == 1


def test_the_sentence_names_the_method_and_gives_the_placebo_its_own_part(lab):
    async def relay(panel):
        first = await panel.turn(panel.agents[0])
        return await panel.turn(panel.agents[1], [first])

    lab.write_tasks(8)
    result = lab.run(persuaded, protocol=relay, control=["voting", "alone", "placebo"])
    assert result.finding == "beats_voting" and "debate" not in result.sentence.lower()
    assert "Without reading, the same protocol scored 100.0 points lower (" in result.sentence
    # The scripted agent is moved by any peer, so the placebo does as well as the method.
    assert "Reading replies to other tasks, the same protocol scored the same (" in result.sentence
    alone = lab.run(protocol=relay, control=["alone"])
    assert alone.finding is None and alone.sentence.startswith("Without reading, the same protocol scored 100.0")


def test_a_debate_whose_later_turns_were_cut_off_was_never_tried(lab):
    lab.write_tasks(8)
    result = lab.run(lambda asked: completion("I", "length") if reads_a_peer(asked) else unmoved(asked), controls=True)
    assert result.finding == "uninformative" and "would detect" not in result.sentence
    assert "In debate, 16 of 32 turns gave no usable reply (16 of 16 after the opening round)" in result.sentence


def test_unreadable_runs_are_uninformative_in_compare_too(lab):
    lab.write_tasks(12)
    first, second = (lab.run(lambda _: "Hm.", seed=seed, rounds=1) for seed in range(2))
    compared = lab.command("compare --json --margin 40", first.run, second.run).json
    assert compared["outcome"] == "uninformative" and "within 40 points" not in compared["sentence"]


def test_a_pilot_leaves_the_full_runs_result_as_it_would_have_been(lab):
    lab.write_tasks(6)
    without = lab.run(unmoved, {"out": lab.folder / "other"}, controls=True, metric="soft")
    lab.run(controls=True, n_data=3)
    lab.run(control=["voting"])
    assert lab.run(controls=True, metric="soft").sentence == without.sentence


def test_another_metric_is_said_after_a_rerun_and_after_rescoring(lab):
    said = "first chosen for this run was exact"
    first = lab.run(unmoved, controls=True)
    assert said not in first.sentence and said in debate.load(lab.out, metric="soft")[first.run].sentence
    assert said in lab.run(options={"offline": True}, controls=True, metric="overlap").sentence
    assert said in lab.run(controls=True, metric="soft").sentence and said in debate.load(lab.out)[first.run].sentence
    assert said not in debate.load(lab.out, metric="exact")[first.run].sentence


def test_the_list_of_runs_marks_the_uninformative(lab):
    lab.run(echo, controls=True)
    listed = lab.command("runs").out
    assert "uninformative" in listed and "biased" not in listed


def test_the_advice_knows_the_size_of_the_set(lab):
    lab.write_tasks(9)
    assert "The set has 9 tasks, too few" in lab.run(unmoved, controls=True, n_data=6).sentence


def test_reasoning_that_was_turned_off_and_still_shows_is_said(lab):
    def script(asked):
        return completion(right(asked), reasoning_content="Let me see.")

    assert lab.run(script, reasoning_effort="none").caveats == [
        "Reasoning was turned off in this run, but the model still reasoned in 4 turns."
    ]
    assert lab.run(reasoning_effort="low").caveats == lab.run(right, reasoning_effort="none", seed=1).caveats == []


def test_skipped_tasks_are_counted_everywhere(lab):
    lab.write_tasks(4)
    whole = lab.run(unmoved, seed=1)
    doomed = lab.tasks["t2"]["test"][0]["input"]
    options = {"skip_failed": True, "retries": 0}
    result = lab.run(lambda asked: Raw(500, {}) if given(asked) == doomed else unmoved(asked), options, controls=True)
    runs, said = debate.load(lab.out), "1 of 4 tasks was left out"
    comparisons = [*result.comparisons, runs.compare(whole.run, result.run), runs.effects([result])[result.run]]
    assert said in result.sentence and all(said in each.sentence and each.skipped == 1 for each in comparisons)
    assert all(set(frame(result.run)["skipped"]) == {1} for frame in (runs.table, runs.tasks, runs.turns))
    assert all("1 task left out" in lab.command(line).out for line in ("runs", f"show {result.run}", "table"))


def test_complete_arms_are_compared_while_another_is_not(lab):
    lab.write_tasks(8)
    plain = lab.run(echo, seed=1)

    def script(asked):
        return (
            Raw(500, {}) if asked.round > 1 and not reads_a_peer(asked) and given(asked) == doomed else persuaded(asked)
        )

    doomed = lab.tasks["t2"]["test"][0]["input"]
    result = lab.run(script, {"retries": 0}, controls=True)
    assert (result.complete, result.complete_arms, result.finding) == (False, ["debate", "voting"], "beats_voting")
    assert "not yet compared with the arm without reading" in result.sentence
    runs = debate.load(lab.out)
    assert (
        runs.compare(result.run, plain.run).difference == runs.effects([result], plain.run)[result.run].difference == 1
    )


@pytest.mark.parametrize("code", ["context_length_exceeded", "content_filter"])
def test_a_run_whose_opening_calls_were_all_rejected_is_not_complete(lab, code):
    lab.write_tasks(2)
    result = lab.run(lambda _: Raw(400, {"error": {"code": code, "message": "No."}}))
    assert (result.complete, result.complete_arms, result.score) == (False, [], None)
    assert "No opening call succeeded" in result.stopped


def test_show_ends_with_the_whole_conclusion(lab):
    lab.write_tasks(8)
    result = lab.run(persuaded, controls=True)
    assert lab.command("show", result.run).words.endswith(result.sentence)
