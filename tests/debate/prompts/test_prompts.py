"""Wordings, grid and answer formats, shots and confidence, through the SDK."""

import json
import math
import re
from statistics import fmean, stdev

import pytest
from helpers import MIRROR, echo, given, make_task, mirrored, right
from scripted_server import Streamed

from arc.grid import to_text
from debate.analysis.calibration import Observed, calibrate
from debate.prompts.templating import Templates

FORMATS = ["text", "json", "yaml", "xml", "schema", "tool", "two-stage"]
PROGRAM = MIRROR.strip("`").removeprefix("python").strip()


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize("form", FORMATS)
def test_every_format_is_asked_for_and_read(lab, form, direct):
    answer = lab.tasks["t0"]["test"][0]["output"] if direct else PROGRAM
    as_json = json.dumps({"reasoning": "r", "answer": answer, "confidence": 0.8})
    replies = {
        "text": f"{answer if direct else MIRROR}\nConfidence: 80%",
        "yaml": f"reasoning: r\nanswer: {json.dumps(answer)}\nconfidence: 0.8",
        "xml": f"<response><answer>{answer}</answer><confidence>0.8</confidence></response>",
        "tool": Streamed(finish="tool_calls", delta={"tool_calls": [{"index": 0, "function": {"arguments": as_json}}]}),
        "two-stage": "It is the mirror image.",
    }
    result = lab.run(
        lambda asked: as_json if "response_format" in asked.body else replies.get(form, as_json),
        answer_format=form,
        direct=direct,
        state_confidence=True,
        agents=1,
    )
    assert (result.score, result.unreadable, result.calls["sent"]) == (1, 0, 4 if form == "two-stage" else 2)
    assert [each.confidence for each in result.calibration] == [0.8, 0.8]
    last = lab.server.asked[-1]
    assert ("response_format" in last.body, "tools" in last.body) == (form in ("schema", "two-stage"), form == "tool")
    if form in ("schema", "two-stage", "tool"):
        schema = (
            last.body["tools"][0]["function"]["parameters"]
            if form == "tool"
            else last.body["response_format"]["json_schema"]["schema"]
        )
        assert json.dumps(schema) in last.texts[-1]
        assert list(schema["properties"]) == ["reasoning", "answer", "confidence"][form == "two-stage" :]


def test_changing_the_format_changes_only_the_instruction(lab):
    lab.debate(f"sweep --direct --agents 1 --rounds 1 --answer-format {','.join(FORMATS[:-1])}")
    assert len(lab.server.asked) == 6
    assert len({asked.texts[0].partition("Reason step by step")[0] for asked in lab.server.asked}) == 1


def test_breaking_the_format_is_unreadable_and_not_wrong(lab):
    result = lab.in_order(right, '{"answer": [[0]]}', answer_format="json", rounds=1)
    assert (result.score, result.unreadable) == (0, 1)
    assert lab.run(right, answer_format="tool").unreadable == 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--model openai --answer-format tool --api chat", "tool with reasoning on"),
        ("--model ollama/m --answer-format tool", "--answer-format tool"),
        ("--model anthropic/m --save-prob", "--save-prob"),
        ("--model human --answer-format schema", "--answer-format schema"),
    ],
)
def test_what_a_provider_cannot_do_is_refused_by_name(lab, line, words):
    assert lab.debate(line).refused(words) and not lab.server.asked


def test_tight_schema_answer_only_and_tools_without_reasoning(lab):
    lab.run(
        model="openai", reasoning_effort="none", answer_format="tool", tight_schema=True, prompt_method="answer-only"
    )
    properties = lab.server.asked[0].body["tools"][0]["function"]["parameters"]["properties"]
    assert list(properties) == ["answer"] and properties["answer"]["maxItems"] == 30
    assert "Without any explanation" in lab.server.asked[0].texts[0]


@pytest.mark.parametrize("form", ["lists", "spaces", "digits", "words"])
def test_grid_formats(lab, form):
    pair = lab.tasks["t0"]["test"][0]
    assert lab.run(lambda _: to_text(pair["output"], form), grid_format=form).score == 1
    assert to_text(pair["input"], form) in lab.server.asked[0].texts[0]


def test_the_parser_model_sees_only_the_unreadable_reply(lab):
    answer = lab.tasks["t0"]["test"][0]["output"]
    result = lab.in_order(right, "in words: a mirror", str(answer), rounds=1, parser_model="vllm/parser")
    asked = lab.server.asked[2]
    assert asked.body["model"] == "parser" and "a mirror" in asked.texts[0] and "Example" not in asked.texts[0]
    assert (result.score, result.calls["sent"], result.turns["read_by_parser"]) == (1, 3, 1)


def test_prompt_variants_report_their_spread(lab):
    lab.server.script = lambda asked: right(asked) if asked.texts[0].startswith("Below") else echo(asked)
    results = lab.debate("--direct --agents 1 --rounds 1 --prompt-variants --json").json
    scores, spread = [result["score"] for result in results], results[0]["variants"]
    assert len({asked.texts[0] for asked in lab.server.asked}) == 9 and sum(scores) == 3
    assert [spread[name] for name in ("mean", "standard_deviation", "standard_error")] == [
        fmean(scores),
        stdev(scores),
        pytest.approx(stdev([0, 1, 0]) / 3**0.5),  # only the three task wordings differ
    ]


def test_a_sweep_names_each_spread_and_gives_a_shared_warning_once(lab):
    lab.server.script = lambda asked: "" if "YAML" in asked.texts[0] else right(asked)
    done = lab.debate("sweep --direct --agents 1 --rounds 1 --prompt-variants --answer-format text,yaml")
    assert "answer format=text, over 9 wordings: the mean score is 100.0%" in done.words
    assert "answer format=yaml, over 9 wordings: the mean score is 0.0%" in done.words
    [warning] = [line for line in done.err.splitlines() if "were empty" in line]
    assert len(re.split(", | and ", warning.partition(":")[0])) == 9


def test_experiments_that_differ_in_tasks_alone_have_different_names(lab):
    lab.write_tasks(2)
    lab.server.script = right
    sweep = "sweep --direct --agents 1 --rounds 1 --n-data 1,2"
    planned = [line.split("  ")[0] for line in lab.debate(f"{sweep} --dry-run").out.splitlines() if "1 agent" in line]
    spreads = re.findall(r"(scripted, [^.:]*), over 9", lab.debate(f"{sweep} --prompt-variants").words)
    assert planned == spreads and len(set(planned)) == 2


def test_shots_are_never_the_task_under_test(lab):
    own, other = lab.tasks["t0"], make_task(7)
    reshuffled = {"train": own["test"], "test": make_task(8)["test"]}
    (source := lab.folder / "source.json").write_text(
        json.dumps({"t0": make_task(9), "twin": reshuffled, "other": other})
    )
    lab.run(shots=1, prompt_source=source)
    prompt = lab.server.asked[0].texts[0]
    assert to_text(other["train"][0]["output"]) in prompt and to_text(own["test"][0]["output"]) not in prompt
    assert lab.debate("--shots 2 --prompt-source source.json").refused("only 1 task")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("task_1.jinja", b"{{ solution }}", "no variable solution"),
        ("task_3.jinja", b"{% if %}", "line 1"),
        ("format_1.jinja", b"Just answer.", "must use layout"),
        ("round.jinja", b"{% for peer in peers %}{{ peer.name }}{% endfor %}", "name"),
        ("taks_1.jinja", b"Solve.", "no template has that name"),
        ("task_1.jinja", "Solve.".encode("utf-16"), "UTF-8"),
    ],
)
def test_the_users_templates_are_checked_before_any_call(lab, name, content, words):
    (lab.folder / name).write_bytes(content)
    assert lab.debate("--direct --prompts .").refused(name, words) and not lab.server.asked


def test_a_template_saved_on_windows_is_the_same_template(lab):
    runs = set()
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n")):
        (lab.folder / "task_1.jinja").write_text("Löse\nes.\n", encoding=encoding, newline=newline)
        runs.add(lab.run(prompts=lab.folder).run)
    assert len(runs) == 1 and lab.server.asked[0].texts[0].startswith("Löse\nes.\n\nExample")


def test_token_probabilities_from_a_server_and_missing_ones(lab):
    def sure(asked):
        grid = str(mirrored(given(asked)))
        return Streamed(f"So {grid}", logprobs=[("So ", -9), (grid[:9], -0.1), (grid[9:], -0.3)])

    result = lab.in_order(sure, echo, rounds=1, save_prob=True)
    by_source = {each.source: each for each in result.calibration}
    assert lab.server.asked[0].body["logprobs"] is True and "stated" not in by_source
    assert [by_source[name].confidence for name in ("probability", "per_token", "agreement")] == pytest.approx(
        [math.exp(-0.4), math.exp(-0.2), 0.5]
    )
    assert (by_source["probability"].missing, by_source["probability"].accuracy) == (1, 1)


def test_calibration_equals_a_worked_example():
    pairs = [(1.0, True), (0.9, False), (0.3, True), (0.3, False), (None, False)]
    worked = calibrate("stated", 1, [Observed(*pair, number) for number, pair in enumerate(pairs)])
    assert (worked.answers, worked.missing) == (4, 1)
    assert worked.ece == pytest.approx((2 * abs(0.95 - 0.5) + 2 * abs(0.3 - 0.5)) / 4)
    assert worked.brier == pytest.approx((0 + 0.81 + 0.49 + 0.09) / 4)
    assert worked.coverage == [(0.25, 1), (0.5, 0.5), (1, 0.5)]


def test_every_shipped_template_uses_its_variables():
    templates = Templates()
    assert all(templates.compiled(name) for name in templates.files)
