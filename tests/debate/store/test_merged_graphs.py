import shutil

import pytest
from helpers import MODEL

import debate
from debate.store.store import Store


@pytest.fixture
def two_stores(lab):
    lab.run(name="r")
    shutil.copytree(lab.out, "other")
    return lab


def ask(lab, out, operation, reply):
    lab.server.script = lambda asked: reply
    assert lab.command(f"graph r t0 {operation} --model {MODEL} --out {out}").status == 0


def stated(out):
    """The statements' names, and the edges that models stated, with each statement's text in place of its name."""
    with debate.load(out) as runs:
        [graph] = map(debate.Graph, runs.transcripts("r"))
    texts = {id: node.text for id, node in graph.nodes.items() if node.kind == "statement"}

    def end(id):
        return "+".join(sorted(texts.get(member, member) for member in graph.members(id)))

    edges = [(end(edge.source), edge.relation, end(edge.target)) for edge in graph.edges if edge.by == MODEL]
    return sorted(texts), sorted(edges)


def test_each_statement_keeps_its_edges_through_merges_both_ways(two_stores):
    lab = two_stores
    ask(lab, "runs", "--generate p1 con", "Statement: shared")
    ask(lab, "runs", "--generate p1 ent", "Statement: apples")
    ask(lab, "other", "--generate p2 ent", "Statement: pears")
    ask(lab, "other", "--generate p1 con", "Statement: shared")
    ask(lab, "other", "--generate s1,s2 neu", "Statement: plums")
    ask(lab, "other", "--relate s3 s1", "Relation: con")
    edges = [
        ("p1", "con", "shared"),
        ("p1", "ent", "apples"),
        ("p2", "ent", "pears"),
        ("pears+shared", "neu", "plums"),
        ("plums", "con", "pears"),
    ]
    for line in ("merge other", "merge runs --out other") * 2:
        assert lab.command(line).status == 0
        assert stated("runs") == (["s1", "s2", "s3", "s4"], edges)
    assert stated("other") == stated("runs")
    ask(lab, "runs", "--relate s4 s3", "not asked again")
    assert stated("runs")[1] == edges


def test_two_statements_from_one_question_are_both_kept(two_stores):
    lab = two_stores
    ask(lab, "runs", "--generate p1 ent", "Statement: apples")
    ask(lab, "other", "--generate p1 ent", "Statement: pears")
    ask(lab, "other", "--relate s1 p2", "Relation: con")
    for line in ("merge other", "merge runs --out other", "merge other"):
        lab.command(line)
    edges = [("p1", "ent", "apples"), ("p1", "ent", "pears"), ("pears", "con", "p2")]
    assert stated("runs") == stated("other") == (["s1", "s2"], edges)


def test_a_name_that_is_stored_twice_is_read_as_two_statements(two_stores):
    lab = two_stores
    ask(lab, "runs", "--generate p1 ent", "Statement: apples")
    ask(lab, "other", "--generate p2 ent", "Statement: pears")
    ask(lab, "other", "--relate s1 p1", "Relation: con")
    with Store(lab.out, create=True) as ours, Store(lab.folder / "other") as theirs:
        ours.db.executemany(
            "INSERT INTO additions VALUES (?, ?, ?, ?, ?, ?)", theirs.db.execute("SELECT * FROM additions")
        )
    ask(lab, "runs", "--generate s2 neu", "Statement: plums")
    edges = [("apples", "neu", "plums"), ("p1", "ent", "apples"), ("p2", "ent", "pears"), ("pears", "con", "p1")]
    assert stated("runs") == (["s1", "s2", "s3"], edges)
