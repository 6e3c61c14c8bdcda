"""What holds for every method of the library."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import COPY, MODEL, numbered

import debate
from debate.prompts.templating import SHIPPED
from debate.settings.catalogue import LIBRARY, PROTOCOLS

# With 3 agents and 3 rounds.
CALLS = {
    "vote": 3,
    "refine": 5,
    "summarised": 11,
    "two-sides": 10,
    "advocates": 9,
    "reconcile": 9,
    "mixture": 7,
    "aggregate": 9,
    "evolve": 9,
}
# test_leading_methods.py has the tests of these.
OTHER_CALLS = {"cascade": 2, "routed": 9, "rules": 15, "tree": 15, "recall": 3}
# The id of each run, and the start of each of its calls' keys.
PINNED = {
    "advocates": "1af88f 94c41a b68439 79eb22 1db4df b974b5 c3a451 a8e3b2 091f7b",
    "aggregate": "1af88f 94c41a b68439 517bde 3e0dd0 1c2a52 e13bd0 ece17a 62e13f",
    "evolve": "6d9040 da76b3 99c494 e194dd 3f6a47 1458ac 915368 3515d8 ab9480",
    "mixture": "1af88f 94c41a b68439 4ef85c 1e3b41 e68081 7ef702",
    "reconcile": "f58d2d 77135d c0aa97 5ed6db 1e2dec 2b3f0b cef497 7759d7 4a934d",
    "refine": "1af88f 37f22e 4821ed 00d0af 1ba455",
    "summarised": "1af88f 94c41a b68439 46250d b6b6a3 97406b 27ce65 cd4bb8 a5cf81 317a8b 1a8343",
    "two-sides": "1af88f c78abb 7a2bc6 eb2310 ef605a ae8451 1ac1c2 e01915 3ad882 29370c",
    "vote": "1af88f 94c41a b68439",
}
every_method = pytest.mark.parametrize("name", CALLS)


class Differing:
    """Gives an answer that depends on the call alone. No two agree, no program passes, and no judge decides."""

    def __init__(self, identity="differing"):
        self.identity, self.requests = identity, []

    async def reply(self, request, seed):
        self.requests.append(request)
        grid, usage = [[int(digit) for digit in f"{seed:012}"]], debate.Usage(prompt=100, completion=10)
        answer = COPY.replace("return grid", f"return {grid}")
        if "<answer>\n" in "".join(message.text for message in request.messages if message.role == "user"):
            answer = f"<answer>{grid}</answer>"
        return debate.Reply(text=f"Reason {seed}.\n{answer}", usage=usage)


def settings_of(name, **more):
    return {"protocol": name, "direct": name != "evolve", "agents": 3, "rounds": 3} | more


def test_the_listing_has_every_method_with_its_calls_in_100_columns(lab):
    listed = {entry["name"]: entry for entry in lab.command("protocols --json").json}
    others = {"debate": 9, "escalate": 9, "recall": None}  # the listing has no memory
    assert {name: entry["calls"] for name, entry in listed.items()} == CALLS | OTHER_CALLS | others
    assert (listed["evolve"]["answers"], listed["mixture"]["answers"]) == ("programs", "grids or programs")
    lines = lab.command("protocols").out.splitlines()[:-2]  # the last two are paths
    assert max(map(len, lines)) <= 100 and all(f"{name:12}{listed[name]['summary']}" in lines for name in LIBRARY)
    assert " " * 12 + "9 calls, with grids or programs. Parameters: exchanges=2, sees=test." in lines
    assert "two-sides needs --agents 2 or more." in lab.command("protocols --agents 1").out


def test_the_manual_gives_the_same_calls():
    page = (Path(__file__).parents[4] / "docs/methods.md").read_text()
    rows = re.findall(r"^\| \[`([\w-]+)`\].*\| (\d+) \|$", page, re.M)
    assert {name: int(calls) for name, calls in rows} == CALLS | OTHER_CALLS


@every_method
def test_the_dry_run_counts_the_calls_and_a_copy_of_the_file_sends_the_same(lab, name):
    model, function = Differing(), name.replace("-", "_")
    settings = settings_of(name, model=model)
    planned = debate.estimate(debate.Experiment(data=lab.data, **settings), out=lab.out)
    shipped = lab.run(**settings)
    assert planned.calls["to_send"] == shipped.calls["sent"] == len(model.requests) == CALLS[name]
    assert lab.cases(shipped)[0].debate.ended

    shutil.copy(PROTOCOLS / "library" / f"{function}.py", lab.folder / "mine.py")
    copied = lab.run(**settings | {"protocol": f"mine.py:{function}", "rounds": shipped.settings["rounds"]})
    assert copied.calls["sent"] == 0 and lab.cases(copied)[0].debate == lab.cases(shipped)[0].debate


@every_method
def test_the_controls_cut_or_replace_all_that_peers_said(lab, name):
    lab.write_tasks(2)
    model = Differing()
    result = lab.run(**settings_of(name, model=model, controls=True, control="placebo"))
    arms = lab.cases(result)[0].arms
    assert result.complete and len(result.comparisons) == 3
    assert [turn.reads for turn in arms["solo"].turns] == [[]] * CALLS[name]
    assert not any("Reason" in (turn.say or "") for turn in arms["debate"].turns)
    assert all(id.seat < 0 for turn in arms["placebo"].turns for id in turn.reads)
    assert sum(len(turn.reads) for turn in arms["placebo"].turns) == sum(len(t.reads) for t in arms["debate"].turns)
    assert not any('"""' in message.text for request in model.requests for message in request.messages)


@every_method
def test_it_works_with_programs_views_tools_and_several_test_inputs(lab, name):
    lab.write_tasks(1, tests=2)
    model = Differing()
    flags = {"direct": False, "views": True, "tools": "python", "share": "answer", "feedback": True}
    result = lab.run(**settings_of(name, model=model, **flags))
    assert (result.complete, result.unreadable, result.calls["sent"]) == (True, 0, CALLS[name])
    assert lab.command(f"show {result.run} t0 --prompts").status == 0


@every_method
@pytest.mark.parametrize("reply", ["", "I cannot tell.", COPY.replace("return grid", "raise ValueError")])
def test_replies_without_an_answer_score_nothing_and_break_nothing(lab, name, reply):
    result = lab.run(lambda _: reply, **settings_of(name, direct=False, rounds=2))
    assert (result.complete, result.scores["verdict"]["exact"]) == (True, 0)


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"reconcile"}))
def test_opening_samples_are_shared_with_voting(lab, name):
    model = Differing()
    lab.run(**settings_of(name, model=model, protocol="vote"))
    shared = 1 if name in ("refine", "two-sides") else 3
    assert lab.run(**settings_of(name, model=model)).calls["reused"] == shared


@pytest.mark.parametrize("name", ["vote", "refine", "summarised", "mixture", "aggregate", "evolve"])
def test_one_agent_is_enough(lab, name):
    parameters = {"k": 1} if name == "aggregate" else {}
    result = lab.run(**settings_of(name, model=Differing(), agents=1, parameters=parameters))
    assert result.complete and result.unreadable == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--protocol evolve --direct", "leave out --direct"),
        ("--protocol evolve --config mixed.toml", "no model can answer with grids"),
        ("--protocol evolve --set population=0", "greater than or equal to 1"),
        ("--protocol aggregate --agents 3 --set k=4", "k=4 members from --agents 3"),
        ("--protocol two-sides --agents 1", "--agents 2"),
        ("--protocol advocates --agents 1", "--agents 2"),
        ("--protocol advocates --set sees=all", "'test', 'nothing' or 'puzzle'"),
        ("--protocol reconcile --agents 1", "--agents 2"),
        ("--protocol refine --model compatible/a --model compatible/b", "one --model"),
        (
            "--protocol two-sides --agents 3 --model compatible/a --model compatible/b --model compatible/c",
            "two models",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(lab, line, words):
    config = f'model = ["{MODEL}", "drawer"]\n[models.drawer]\nmodel = "compatible/b"\ndirect = true\n'
    (lab.folder / "mixed.toml").write_text(config)
    assert lab.debate(line).refused(words) and not lab.server.asked


def test_a_sweep_over_agents_gives_each_method_two_costs(lab):
    script = numbered()
    lab.server.script = lambda asked: script(asked) + f"\n{COPY}"
    results = lab.debate("sweep --protocol vote,debate,mixture,aggregate,evolve --agents 3,6 --json").json
    turns = {(each["settings"]["protocol"], each["settings"]["agents"]): each["arms"]["debate"] for each in results}
    assert len(turns) == 10 and all(turns[name, 3]["tokens"] < turns[name, 6]["tokens"] for name, _ in turns)


@pytest.mark.parametrize("name", ["mixture", "aggregate", "evolve"])
def test_fresh_agents_are_spread_over_the_models(lab, name):
    models = [Differing("one"), Differing("other")]
    result = lab.run(**settings_of(name, model=models, agents=4))
    fresh = [turn.model for turn in lab.cases(result)[0].debate.turns if turn.helper not in (None, "aggregator")]
    assert len(set(fresh)) == 2 and fresh.count(fresh[0]) == len(fresh) / 2


@pytest.mark.parametrize(("name", "calls"), [("two-sides", 4), ("advocates", 2), ("mixture", 1)])
def test_the_judge_model_judges(lab, name, calls):
    judge = Differing("judge")
    lab.run(**settings_of(name, model=Differing(), judge_model=judge))
    assert len(judge.requests) == calls


@pytest.mark.parametrize(
    ("name", "template"),
    [*((name, f"protocol_{name.replace('-', '_')}") for name in CALLS if name != "vote"), ("evolve", "feedback")],
)
def test_other_words_make_another_run(lab, name, template):
    (folder := lab.folder / "words").mkdir()
    (folder / f"{template}.jinja").write_text("Reworded. " + (SHIPPED / f"{template}.jinja").read_text())
    settings = settings_of(name, model=Differing(), agents=2, rounds=2)
    usual, reworded = lab.run(**settings), lab.run(prompts=folder, **settings)
    assert reworded.run != usual.run and reworded.calls["sent"]


@every_method
def test_call_keys_stay_the_same(lab, name):
    """If one of these changes, users pay again for their calls."""
    result = lab.run(**settings_of(name, model=Differing()))
    keys = " ".join(call.key[:6] for call in lab.cases(result)[0].calls())
    assert keys == PINNED[name]


@every_method
def test_rounds_make_another_run_only_where_they_change_the_turns(lab, name):
    short, long = (lab.run(**settings_of(name, model=Differing(), rounds=rounds)) for rounds in (1, 3))
    has_rounds = name in ("refine", "summarised", "reconcile", "aggregate")
    assert (short.run != long.run, long.settings["rounds"]) == (has_rounds, 3 if has_rounds else 1)


@pytest.mark.parametrize("name", ["debate", "escalate"])
def test_an_agent_that_agrees_with_itself_keeps_its_rounds(lab, name):
    result = lab.run(lambda _: "I cannot tell.", protocol=name, agents=1, rounds=3, stop_early=True)
    assert result.settings["rounds"] == result.arms["debate"].turns == 3


def test_a_sweep_over_rounds_has_one_run_of_a_method_that_ignores_them(lab):
    lab.server.script = numbered()
    line = "sweep --direct --protocol debate,vote,mixture,aggregate --agents 3 --rounds 1,2 --set layers=1,2 --json"
    done = lab.debate(f"{line} --name study")
    protocols = [each["settings"]["protocol"] for each in done.json]
    assert sorted(protocols) == ["aggregate", "aggregate", "debate", "debate", "mixture", "mixture", "vote"]
    assert "the same" not in done.err
    assert all(each["name"].startswith("study:") and "protocol=" in each["name"] for each in done.json)
    assert "2 of these experiments are the same" in lab.debate("sweep --direct --protocol vote --rounds 1,1,2").err
