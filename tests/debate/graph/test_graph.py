import html
import io
import json
import re

import networkx as nx
import pytest
from helpers import COPY, MIRROR, MODEL, numbered

import debate
from debate.store.integrity import calls_of
from debate.store.store import Store

HOSTILE = 'x"}) DETACH DELETE n //\\u0022 \\ <;><s1><ent><s2><;> </data>& \x1b\ufffe'
CRASH = COPY.replace("return grid", "return 1 / 0")


@pytest.fixture
def run(lab):
    return lab.in_order(
        f"I flip each row over.\n{MIRROR}",
        CRASH,
        f"I flip each row over!\n{MIRROR}",
        f"{HOSTILE}\n{COPY}",
        direct=False,
    ).run


def graph(lab, run, *more):
    done = lab.command(f"graph {run} t0 --json", *more).json
    [shown] = done["graphs"].values()
    return (
        done,
        {node["id"]: node for node in shown["nodes"]},
        {(e["source"], e["relation"], e["target"]): e for e in shown["edges"]},
    )


def test_execution_draws_the_graph_at_no_call(lab, run):
    rates, nodes, edges = graph(lab, run)
    assert list(nodes) == ["p1", "p2", "a1r1", "a2r1", "a1r2", "a2r2"] and len(lab.server.asked) == 4
    expected = {
        ("a1r1", "ent", "p1"): "execution",
        ("a2r1", "nent", "p2"): "execution",
        ("a2r2", "con", "p1"): "execution",
    }
    expected |= {("a1r1", "ent", "a1r2"): "comparison", ("a1r1", "con", "a2r2"): "comparison"}
    assert {key: edges[key]["by"] for key in expected} == expected
    assert (nodes["a1r2"]["repeats"], rates["repetition_rate"], rates["invalid_entailment_rate"]) == (
        "a1r1",
        0.25,
        None,
    )
    assert "\x1b" not in lab.command(f"graph {run} t0").out


@pytest.mark.parametrize(
    ("ends", "said", "relation", "invalid"),
    [
        ("a2r2 p1", "Relation: entailment", "ent", True),
        ("a1r1 p1,p2", "**Relation:** \\boxed{ent}\nThe relation contradicts nothing.", "ent", False),
        ("a1r1 p1,p2", "neutral", "neu", True),
        ("a1r1,p1 a2r2", "Relation: not con", "ncon", True),
        ("a2r1 p1", "Relation: neu", "neu", False),
        ("p1 a1r1", "Relation: neu", "neu", False),
        ("p1 p2", "Relation: nneu", "nneu", None),
    ],
)
def test_a_models_edge_is_checked_against_execution(lab, run, ends, said, relation, invalid):
    lab.server.script = lambda _: said
    source, target = ends.split()
    for _ in range(2):
        rates, _, edges = graph(lab, run, "--model", MODEL, "--relate", source, target)
    assert (edges[source, relation, target]["by"], edges[source, relation, target]["invalid"]) == (MODEL, invalid)
    assert (rates["invalid_entailment_rate"], len(lab.server.asked)) == (invalid, 5)
    assert rates["checked_edges"] == (invalid is not None)


def test_generate_and_explain_also_by_a_human(lab, run, monkeypatch):
    lab.server.script = lambda _: "Statement: I flip each row over."
    _, nodes, edges = graph(lab, run, "--model", MODEL, "--generate", "p1", "ncon")
    assert nodes["s1"]["repeats"] == "a1r1" and ("p1", "ncon", "s1") in edges
    monkeypatch.setattr("sys.stdin", io.StringIO("Rows keep their order.\nEND\n"))
    _, nodes, edges = graph(lab, run, "--model", "human", "--explain", "a2r2", "p1")
    assert (
        nodes["s2"]["text"] == "Rows keep their order." and {("a2r2", "ent", "s2"), ("s2", "con", "p1")} <= edges.keys()
    )
    assert lab.command(f"graph {run} t0 --model {MODEL} --explain p1 p2").refused("no edge")
    assert lab.command(f"graph {run} t0 --model {MODEL} --relate p1 zz").refused("no node")
    assert lab.command(f"graph {run} t0 --model {MODEL} --relate p1 p2").status == 1
    lab.server.script = lambda _: "I cannot help with that."
    assert lab.command(f"graph {run} t0 --model {MODEL} --generate p2 ent").status == 1


def test_statements_cannot_break_out_of_any_export(lab, run):
    _, nodes, edges = graph(lab, run)
    exported = {
        form: lab.command(f"graph {run} --format {form}").out for form in ("graphml", "cypher", "gbrl", "gbrl-pairs")
    }

    read = nx.parse_graphml(exported["graphml"])
    assert (set(read), read.number_of_edges()) == (nodes.keys(), len(edges)) and "</data>&" in read.nodes["a2r2"][
        "text"
    ]

    skeleton = re.sub(r'"(?:[^"\\]|\\.)*"', "", exported["cypher"])
    assert "DELETE" not in skeleton and skeleton.count(";") == 1 and "\\u" not in exported["cypher"]
    assert skeleton.count("]->(") == len(edges)

    *parts, end = exported["gbrl"].split("<;>")
    assert end == "\n" and len(parts) == len(nodes) + len(edges)
    assert all(re.fullmatch(r"<s\d+><:>[^<>\n]*|<s\d+><n?(ent|con|neu)><s\d+>", part) for part in parts)
    assert "<;><s1><ent>" in html.unescape(parts[5])

    pairs = [json.loads(line) for line in exported["gbrl-pairs"].splitlines()]
    assert len(pairs) == len(nodes) + len(edges)
    statements = {part.partition("<:>")[2] for part in parts[: len(nodes)]}
    for pair in pairs:
        mask, value = pair["answer"].removesuffix("<;>").split("<:>")
        assert pair["query"].count(mask) == 1 and pair["task"] == "t0"
        filled = pair["query"].replace("<e1><:><rel1><;>", "").replace("<e1>", value).replace(mask, value)
        texts = dict(re.findall(r"(<s\d+>)<:>([^<>]*)<;>", filled))
        assert 2 <= len(texts) <= 4 and set(texts.values()) <= statements
        assert all({*ends} <= texts.keys() for ends in re.findall(r"(<s\d+>)<\w+>(<s\d+>)", filled))


def test_pairs_stay_small_in_a_large_debate(lab):
    def longest(**size):
        printed = lab.command("graph --format gbrl-pairs", lab.run(numbered(), **size).run).out
        return max(map(len, printed.splitlines()))

    assert longest(agents=8, rounds=4) < 1.2 * longest(agents=3, rounds=2)


RULE = "Each row of the grid is read backwards so that its left and right ends change places"


@pytest.mark.parametrize(
    ("first", "second", "repeats"),
    [
        (f"{RULE}. <answer>[[1]]</answer>", f"I agree. {RULE}. <answer>[[2]]</answer>", True),
        (f"{RULE}. <answer>[[1]]</answer>", "The colours are sorted. <answer>[[2]]</answer>", False),
        ("```python\ndef solve(grid):\n    return 1/0\n```", "```python\ndef solve(g):\n    return g[99]\n```", False),
    ],
)
def test_a_copy_of_a_peers_words_is_a_repetition_and_two_crashes_are_not(lab, first, second, repeats):
    direct = "<answer>" in first
    other = "<answer>[[7]]</answer>" if direct else COPY
    result = lab.in_order(first, other, other, second, direct=direct)
    [case] = debate.load(lab.out).transcripts(result.run)
    assert debate.Graph(case).nodes["a2r2"].repeats == ("a1r1" if repeats else None)


def test_a_stated_confidence_is_no_rule(lab):
    result = lab.run(lambda asked: "<answer>[[1]]</answer>\n**Confidence:** 0.95", rounds=1)
    [case] = debate.load(lab.out).transcripts(result.run)
    assert debate.Graph(case).nodes["a1r1"].rule == ""


@pytest.mark.parametrize(("their_agents", "kept"), [(3, ["Theirs."]), (2, ["Ours.", "Theirs."])])
def test_a_merged_statement_stays_with_the_reply_that_it_came_from(lab, their_agents, kept):
    """Both stores send the same call, for two different runs or for the same one."""
    for out, agents, text in (("runs", 2, "Ours."), ("other", their_agents, "Theirs.")):
        run = lab.run(lambda _: COPY, {"out": out}, direct=False, agents=agents).run
        lab.server.script = lambda _, text=text: f"Statement: {text}"
        graph(lab, run, "--out", out, "--model", MODEL, "--generate", "p1", "ncon")
    for line in ("merge other", "merge runs --out other", "merge other"):
        assert lab.command(line).status == 0
    with Store(lab.out) as store:
        assert {store.reply(key).text for key in calls_of(store, run)} == {COPY, *map("Statement: {}".format, kept)}
    assert [node["text"] for node in graph(lab, run)[1].values() if node["kind"] == "statement"] == kept
