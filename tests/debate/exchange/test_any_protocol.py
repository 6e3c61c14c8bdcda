"""The terminal, the graph and the exports, on protocols with prose, helpers, waves and returned turns."""

import csv
import json

import networkx as nx
import pytest
from helpers import MODEL, echo, right
from mixed_agents import failing_on, hearing, needs_of, varied
from rich.console import Console

import debate
from debate.cli.transcript_text import in_brief
from debate.exchange.submissions import NO_ANSWER
from debate.protocols.agreement import AGREED
from debate.settings.catalogue import LIBRARY

FORMATS = ("kaggle", "arcprize", "jsonl", "csv", "study", "chat")
REFUSED = {("evolve", True), ("tree", True)}


def export(lab, result, form):
    done = lab.command(f"export --format {form} --to {form}", result.run)
    assert done.status == 0, done
    return done


def lines_of(lab, name):
    return [json.loads(line) for line in (lab.folder / name).read_text().splitlines()]


def imported(lab):
    [result] = lab.command("import study --json --out other --data", lab.data).json
    return result


def sample_of(lab, result):
    console = Console(width=200)
    with console.capture() as captured:
        console.print(in_brief(next(debate.load(lab.out).transcripts(result.run))))
    return captured.get()


def in_this_order(text, *parts):
    for part in parts:
        assert part in text
        text = text.partition(part)[2]
    return True


@pytest.mark.parametrize(
    ("protocol", "direct"),
    [(name, direct) for name in [*LIBRARY, hearing] for direct in (True, False) if (name, direct) not in REFUSED],
)
def test_every_protocol_goes_through_every_viewer(lab, protocol, direct):
    lab.write_tasks(3)
    result = lab.run(varied(lab), protocol=protocol, direct=direct, agents=3, seed=5, **needs_of(lab, protocol))
    [case] = lab.cases(result)
    turns = case.debate.turns
    shown = lab.command("show --prompts", result.run, "t0").out
    assert (shown.count("\n── "), shown.count("══ Wave")) == (len(turns), len({turn.wave for turn in turns}))
    ended = "It ended because" if case.debate.ended == AGREED else case.debate.ended  # the rule that was met is named
    assert ended in shown and ended in sample_of(lab, result)

    graph = nx.parse_graphml(lab.command("graph --format graphml", result.run, "t0").out)
    assert len(graph) == 2 + sum(bool((turn.read_by and turn.is_scored) or turn.is_prose) for turn in turns)
    for form in ("cypher", "gbrl", "gbrl-pairs"):
        assert lab.command(f"graph --format {form}", result.run).status == 0

    said = [line for form in FORMATS[:-1] for line in export(lab, result, form).err.splitlines()]
    assert [line for line in said if not line.startswith("The run has no answer for")] == []
    for form in ("kaggle", "arcprize"):
        assert lab.arc(f"score {form} --json --data", lab.data).json["pass@2"] == result.scores["verdict"]["pass@2"]
    assert sum(row["prompt_tokens"] for row in lines_of(lab, "jsonl")) == result.tokens["prompt"]
    again = imported(lab)
    assert (again["scores"], again["unreadable"]) == (result.scores, result.unreadable)
    fields = {"round", "seat", "wave", "helper", "sees", "is_prose", "other_puzzle", "read_by"}
    fields |= set() if case.debate.planted else {"labels"}  # the format leaves out the reading of planted turns
    theirs = next(debate.load("other").transcripts(again["run"])).debate
    assert [turn.model_dump(include=fields) for turn in theirs.turns] == [t.model_dump(include=fields) for t in turns]
    assert (theirs.returned, theirs.ended) == (case.debate.returned, case.debate.ended)


@pytest.fixture
def heard(lab):
    """Both agents are wrong, the critics' prose holds the right grid, and the arbiter is right."""
    solution = f"It should be <answer>{lab.tasks['t0']['test'][0]['output']}</answer>"
    return lab.in_order(echo, echo, solution, solution, right, protocol=hearing)


def test_show_names_helpers_labels_and_the_end_and_never_marks_prose(lab, heard):
    shown = lab.command("show --prompts", heard.run, "t0").out
    assert in_this_order(
        shown,
        "Wave 2, 2 turns that were asked for together",
        f"── Critic #1 ({MODEL}, a helper, sees nothing of the puzzle): spoke",
        'Read agent 1 in round 1 as "The <b>claim</b>".\nIt was asked: Find the flaw.',
        f"[sent as user]\n{lab.server.asked[2].texts[0]}\n[reply]",
        f"── Arbiter ({MODEL}, a helper): answered, returned by the protocol",
        "It ended because the arbiter had spoken.\nThe protocol returned the answer of arbiter.",
        "answer, attempt 1: right",
    )
    assert (shown.count("answer: wrong"), shown.count("answer: right"), shown.count("unreadable")) == (2, 1, 0)
    assert in_this_order(sample_of(lab, heard), "agent 2: wrong", "critic #2: It should be", "arbiter: right")


def test_an_escalation_reads_in_the_order_in_which_it_happened(lab):
    result = lab.in_order(echo, right, right, right, protocol="escalate", agents=4)
    shown = lab.command("show", result.run, "t0").out
    assert in_this_order(shown, "Wave 1", "agent 2", "Wave 2", "agent 3", "It ended because at least 75% of")


def test_the_judges_number_belongs_to_the_grid_that_it_was_shown(lab):
    result = lab.in_order(echo, right, "Choice: 2", rounds=1, verdict="judge")
    second = lab.server.asked[2].texts[0].partition("Candidate 2 for the test output:\n")[2].partition("\n\n")[0]
    agent, mark = (2, "right") if json.loads(second) == lab.tasks["t0"]["test"][0]["output"] else (1, "wrong")
    parts = ["chose candidate 2", f"candidate 2: {mark}", f"Candidate 2 is from agent {agent} in", f"attempt 1: {mark}"]
    assert in_this_order(lab.command("show", result.run, "t0").out, *parts)


def test_a_second_attempt_that_the_judge_never_saw_is_explained(lab):
    result = lab.in_order(echo, right, right, right, verdict="judge")
    assert "do not differ. Attempt 2 is an earlier answer" in lab.command("show", result.run, "t0").out


def test_prose_is_a_remark_that_a_model_can_relate(lab, heard):
    lab.server.script = lambda _: "Relation: con"
    done = lab.command(f"graph {heard.run} t0 --json --model {MODEL} --relate a3r2 a1r1").json
    [graph] = done["graphs"].values()
    nodes = {node["id"]: (node["kind"], node["speaker"], node["returned"]) for node in graph["nodes"]}
    assert (nodes["a3r2"], nodes["a5r3"]) == (("remark", "critic #1", None), ("claim", "arbiter", True))
    assert [edge["by"] for edge in graph["edges"] if edge["source"] == "a3r2"] == [MODEL]
    assert done["statements"] == 3 and "It should be" in lab.server.asked[-1].texts[0]


def test_rows_say_what_kind_each_turn_is(lab, heard):
    export(lab, heard, "jsonl")
    rows = lines_of(lab, "jsonl")
    assert [(row["wave"], row["helper"], row["prose"], row["correct"], row["returned"]) for row in rows[1:]] == [
        (1, None, False, False, False),
        (2, "critic", True, None, False),
        (2, "critic", True, None, False),
        (3, "arbiter", False, True, True),
    ]
    assert rows[2]["reads"] == [{"round": 1, "agent": 1, "label": "The <b>claim</b>"}]
    assert [message["content"] for message in rows[2]["prompt"]] == lab.server.asked[2].texts
    export(lab, heard, "csv")
    with (lab.folder / "csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["ended"] for row in csv.DictReader(file)} == {"the arbiter had spoken"}


def test_chat_takes_no_prose(lab, heard):
    export(lab, heard, "chat")
    [example] = lines_of(lab, "chat")
    assert "Settle it." in example["messages"][0]["content"]


def test_chat_takes_no_guess_of_a_helper_that_saw_no_example(lab):
    async def guess(panel):
        return await panel.turn(panel.helper("guesser", sees="test"))

    result = lab.run(lambda _: f"<answer>{lab.tasks['t0']['test'][0]['output']}</answer>", protocol=guess)
    assert result.scores["verdict"]["exact"] == 1
    assert lab.command("export --format chat --to chat", result.run).refused("nothing to write")


def test_a_placebo_is_named_as_borrowed_and_stays_out_of_the_chat_examples(lab):
    lab.write_tasks(2)
    result = lab.run(right, control=["placebo"])
    assert "its agents read turns from these tasks: t1." in lab.command("show", result.run, "t0").out
    export(lab, result, "jsonl")
    last = [row for row in lines_of(lab, "jsonl") if (row["task"], row["arm"]) == ("t0", "placebo")][-1]
    assert last["correct"] and [read["borrowed_from"] for read in last["reads"]] == ["t1"]
    export(lab, result, "chat")
    outputs = [str(task["test"][0]["output"][0]) for task in lab.tasks.values()]
    examples = list(map(json.dumps, lines_of(lab, "chat")))
    assert len(examples) == 8 and not any(all(output in example for output in outputs) for example in examples)


def test_every_export_says_how_many_tasks_were_left_out_and_a_submission_counts_them_as_wrong(lab):
    lab.write_tasks(4)
    result = lab.run(failing_on(lab, "t1", right), {"skip_failed": True, "retries": 0})
    assert (result.score, result.skipped_tasks) == (1, ["t1"])
    for form in FORMATS:
        assert "1 of the run's 4 tasks were left out" in export(lab, result, form).err
    assert json.loads((lab.folder / "kaggle").read_text())["t1"] == [{"attempt_1": NO_ANSWER, "attempt_2": NO_ANSWER}]
    assert json.loads((lab.folder / "arcprize/t1.json").read_text())[0]["attempt_1"]["metadata"]["kwargs"]["left_out"]
    assert [lab.arc(f"score {form} --json --data", lab.data).json["pass@2"] for form in FORMATS[:2]] == [0.75, 0.75]
    assert in_this_order(lab.command("show", result.run, "t1").out, "A call failed", "it broke", "was left out")


@pytest.mark.parametrize(
    ("settings", "lost"),
    [
        ({"verdict": "judge"}, "the verdict judge"),
        ({"verdict": "confidence", "control": ["alone"]}, "the verdict confidence or the controls"),
    ],
)
def test_the_study_format_says_in_one_line_what_it_cannot_hold(lab, settings, lost):
    [line] = export(lab, lab.run(varied(lab), **settings), "study").err.splitlines()
    assert f"cannot hold {lost}," in line


def test_the_study_format_keeps_the_seed_that_breaks_ties(lab):
    lab.write_tasks(12)
    scripts = {"a": right, "b": echo}
    panel = {"model": ["vllm/a", "vllm/b"], "rounds": 1}
    results = [lab.run(lambda asked: scripts[asked.body["model"]](asked), seed=seed, **panel) for seed in range(4)]
    other = next(result for result in results if result.scores != results[0].scores)
    export(lab, other, "study")
    assert imported(lab)["scores"] == other.scores


def test_the_study_format_keeps_a_quorums_way_of_ranking(lab):
    lab.write_tasks(2)
    settings = {"direct": False, "agents": 3, "stop_early": True, "quorum": 2}
    result = lab.run(varied(lab), **settings)
    assert export(lab, result, "study").err == ""
    again = imported(lab)
    assert again["scores"] == result.scores
    assert [case.debate.agreement.programs for case in debate.load("other").transcripts(again["run"])] == [2, 2]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda entry: entry.update(returned=[[2, 2]]), "can be returned"),
        (lambda entry: entry.update(returned=[[9, 9]]), "can be returned"),
        (lambda entry: entry["gen"][2][-1].update(labels=["A", "B"]), "one for each turn"),
        (lambda entry: entry["gen"][2][-1].update(sees="all"), "sees"),
    ],
)
def test_a_damaged_study_file_gets_one_line(lab, heard, damage, words):
    lab.command("export --format study --to one.json", heard.run)
    body = json.loads((lab.folder / "one.json").read_text())
    damage(body["t0"])
    (lab.folder / "one.json").write_text(json.dumps(body))
    assert lab.command("import one.json --data", lab.data).refused(words)
