"""The methods that route between models, test rules, search a tree or remember earlier tasks."""

import json
import random
from functools import partial

import pytest
from helpers import COPY, MIRROR, make_task, mirrored, right
from mixed_agents import needs_of

import arc
import debate
from arc.task import digest
from debate.settings.catalogue import PROTOCOLS

A, B, C = [[1]], [[2]], [[3]]


class Listed:
    """Gives these replies in order. A grid stands for the reply that answers with it."""

    def __init__(self, identity, *replies):
        self.identity, self.replies, self.asked = identity, replies, 0

    async def reply(self, request, seed):
        reply = self.replies[self.asked % len(self.replies)]
        self.asked += 1
        text = reply if isinstance(reply, str) else f"<answer>{reply}</answer>"
        return debate.Reply(text=text, usage=debate.Usage(prompt=100, completion=10))


def attempts_of(lab, result, task="t0"):
    return next(debate.load(lab.out).transcripts(result.run, task)).ranked()


@pytest.mark.parametrize(
    ("cheap", "dear", "parameters", "calls", "winner"),
    [
        ([A, A], [C], {"each": [2, 1]}, (2, 0), A),
        ([A, B], [C], {"each": [2, 1]}, (2, 1), C),
        ([A, B], ["No idea."], {"each": [1, 1]}, (1, 0), A),
        (["No idea."], [C], {}, (2, 2), C),
        ([A, B, A], [C], {"each": 3, "agree": 2}, (3, 0), A),
        ([A, B, A], [C], {"each": [3, 1]}, (3, 1), A),
    ],
)
def test_a_cascade_goes_on_only_while_samples_differ_and_a_tie_goes_to_the_later(
    lab, cheap, dear, parameters, calls, winner
):
    models = [Listed("cheap", *cheap), Listed("dear", *dear)]
    result = lab.run(protocol="cascade", model=models, parameters=parameters)
    assert (models[0].asked, models[1].asked) == calls and attempts_of(lab, result)[0] == winner


def test_programs_stop_a_cascade_only_if_they_pass(lab):
    models = [Listed("cheap", COPY), Listed("fair", MIRROR), Listed("dear", MIRROR)]
    result = lab.run(protocol="cascade", model=models, direct=False)
    assert [model.asked for model in models] == [2, 2, 0] and result.scores["verdict"]["exact"] == 1


@pytest.mark.parametrize("more", [{}, {"views": True, "role": ["sceptic", "objects"]}])
def test_a_cascade_takes_the_first_samples_of_each_models_vote(lab, more):
    models = [Listed("cheap", A, B), Listed("dear", C)]
    for model in models:
        lab.run(protocol="vote", model=model, **more)
    result = lab.run(protocol="cascade", model=models, **more)
    assert (result.calls["sent"], result.calls["reused"]) == (0, 4)
    arms = lab.cases(lab.run(protocol="cascade", model=models, control="voting", **more))[0].arms
    banked = {call.key for model in models for call in arms[f"samples:{model.identity}"].calls}
    assert {call.key for call in arms["debate"].calls} <= banked


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--protocol cascade --set each=[2,1]", "one for each of its 1 --model"),
        ("--protocol cascade --set agree=3", "agree=3 answers among each=2"),
        ("--protocol routed --set k=1", "greater than or equal to 2"),
        ("--protocol tree --direct", "leave out --direct"),
        ("--protocol recall", "needs --memory"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(lab, line, words):
    assert lab.debate(line).refused(words) and not lab.server.asked


def test_routed_sends_a_group_to_a_dearer_model_the_more_it_differs(lab):
    asked = []
    for samples in ([A, A, A], [A, B, A], [A, B, C], [A, "No idea.", "No idea."]):
        models = [Listed(f"cheap {samples}", A), Listed(f"dear {samples}", *samples)]
        lab.run(protocol="routed", model=models, agents=3)
        asked.append((models[0].asked, models[1].asked - 3))
    assert asked == [(0, 0), (3, 0), (0, 3), (0, 3)]


def test_rules_revises_from_the_best_and_stops_at_a_perfect_one(lab):
    def script(asked):
        prompt = asked.texts[0]
        if "Do not solve" in prompt:
            return "Mirror it." if "0% in example 2" in prompt else "Guess."
        return right(asked) if "Mirror it." in prompt else f"<answer>{A}</answer>"

    result = lab.run(script, protocol="rules", parameters={"batch": 1, "revisions": 5, "followers": 2})
    assert result.calls["sent"] == 2 * (1 + 2) + 2 and result.scores["verdict"]["exact"] == 1
    assert lab.cases(result)[0].debate.ended == "a rule gave every training output"


def test_the_attempts_of_rules_are_the_first_grid_and_the_first_other(lab):
    replies = ["Guess.", *(f"<answer>{grid}</answer>" for grid in (C, C, "?", A, A, B, C, C))]
    result = lab.in_order(*replies, protocol="rules", parameters={"batch": 1, "revisions": 0, "followers": 6})
    assert attempts_of(lab, result) == [A, B]


def test_the_limit_on_turns_allows_for_a_task_with_more_training_pairs(lab):
    many = make_task(1) | {"train": [pair for number in range(5) for pair in make_task(number + 2)["train"]]}
    lab.data.write_text(json.dumps({"a": make_task(0), "b": many}))
    experiment = debate.Experiment(model=Listed("any", A), data=lab.data, protocol="rules", parameters={"batch": 5})
    assert debate.estimate(experiment, out=lab.out).calls["to_send"] == 10 * (3 + 11) + 2 * 3


def test_what_a_tree_reads_makes_another_run_although_its_first_task_had_no_revision(lab):
    lab.write_tasks(4)
    settings = {"protocol": "tree", "direct": False, "seed": 0, "parameters": {"nodes": 2, "wave": 1}}
    whole, terse = (lab.run(lambda _: f"I copy.\n{COPY}", share=share, **settings) for share in ("reply", "answer"))
    assert not any(turn.reads for turn in lab.cases(whole)[0].debate.turns)
    assert terse.run != whole.run and terse.calls["sent"]


def test_recall_shows_programs_with_their_errors_and_stores_only_those(lab):
    tasks = [task_of(number, lambda grid, colour=number: [[colour]]) for number in range(1, 6)]
    solver = Simulated("painter", lambda rng, prompt: program(f"[[{tasks.index(task_in(prompt, tasks)) + 1}]]"))
    memory = lab.run(protocol="vote", agents=1, direct=False, model=solver, data=tasks)
    result = lab.run(lambda _: MIRROR, {"max_turns": 3}, protocol="recall", direct=False, agents=1, memory=memory.run)
    [prompt] = lab.server.asked[0].texts
    assert prompt.count("of another puzzle replied") == prompt.count("It passed 0 of 2") == 2
    assert len(lab.cases(result)[0].debate.planted) == 2 and result.scores["verdict"]["exact"] == 1


# Simulated worlds. In each pair of cases, the first lacks what the method exploits, and the second has it.


class Simulated:
    """Replies by a function of the prompt and of a generator that each call seeds. A call costs `dollars`."""

    def __init__(self, identity, write, dollars=1.0):
        self.identity, self.write, self.dollars = identity, write, dollars

    async def reply(self, request, seed):
        prompt = request.messages[-1].text
        text = self.write(random.Random(f"{self.identity} {seed} {prompt}"), prompt)
        return debate.Reply(text=text, usage=debate.Usage(prompt=100, completion=10, cost_usd=self.dollars))


def task_of(number, rule=mirrored):
    grids = [[[*random.Random(f"{number} {place}").choices(range(4), k=12), 8, 9]] for place in range(3)]
    puzzle = arc.Puzzle([arc.Pair(grid, rule(grid)) for grid in grids[:2]], grids[2:])
    return arc.Task(f"t{number}", puzzle, [rule(grids[2])])


def task_in(prompt, tasks):
    return next(task for task in tasks if str(task.puzzle.tests[0][0]) in prompt)


def input_in(prompt):
    return json.loads(prompt.partition("Test input:\n")[2].partition("\n\n")[0])


def grid_answer(rng, prompt, is_right):
    """No two wrong answers agree."""
    return f"<answer>{mirrored(input_in(prompt)) if is_right else [rng.choices(range(10), k=6)]}</answer>"


def program(expression):
    return f"```python\ndef solve(grid):\n    return {expression}\n```"


def gain_over_voting(lab, tasks, **settings):
    """Returns the method's score minus that of the strongest vote at its cost, and the finding."""
    result = lab.run(data=list(map(task_of, range(tasks))), control="voting", **settings)
    assert result.complete
    return result.headline.score - max(rule.score for rule in result.voting_rules), result.finding


def check(gain, finding, should_gain):
    assert (finding == "beats_voting", gain > 0.15) == (should_gain, should_gain), gain


@pytest.mark.parametrize("should_gain", [False, True])
def test_a_cascade_gains_if_the_cheap_model_agrees_only_where_it_is_right(lab, should_gain):
    def cheap(rng, prompt):
        is_easy = input_in(prompt)[0][0] < 2
        if should_gain:
            return grid_answer(rng, prompt, is_easy)
        return grid_answer(rng, prompt, False) if is_easy else f"<answer>{A}</answer>"

    models = [
        Simulated("cheap", cheap, dollars=0.1),
        Simulated("dear", lambda *asked: grid_answer(*asked, True), dollars=8),
    ]
    check(*gain_over_voting(lab, 40, protocol="cascade", model=models, parameters={"each": [2, 1]}), should_gain)


@pytest.mark.parametrize("should_gain", [False, True])
def test_routed_gains_if_a_merge_recognises_a_right_answer(lab, should_gain):
    def write(rng, prompt, chance):
        solution = mirrored(input_in(prompt))
        is_right = (should_gain and str(solution) in prompt) or rng.random() < chance
        return f"<answer>{solution if is_right else rng.choice([A, B])}</answer>"

    models = [Simulated("cheap", partial(write, chance=0.02)), Simulated("dear", partial(write, chance=0.2), 2)]
    check(*gain_over_voting(lab, 24, protocol="routed", model=models, agents=4, parameters={"k": 4}), should_gain)


@pytest.mark.parametrize("should_gain", [False, True])
def test_rules_gains_if_followers_follow_and_most_ideas_mislead(lab, should_gain):
    def write(rng, prompt):
        has_the_idea = rng.random() < 0.3
        if "Do not solve" in prompt:
            return "Mirror it." if has_the_idea else "Copy it."
        if not should_gain:
            return grid_answer(rng, prompt, has_the_idea)
        is_right = "Mirror it." in prompt if "the rule replied" in prompt else has_the_idea
        return f"<answer>{mirrored(input_in(prompt)) if is_right else input_in(prompt)}</answer>"

    settings = {"model": Simulated("writer", write), "parameters": {"batch": 2, "followers": 1}}
    check(*gain_over_voting(lab, 20, protocol="rules", **settings), should_gain)


@pytest.mark.parametrize("should_gain", [False, True])
def test_a_tree_gains_if_a_program_that_is_half_right_can_be_mended(lab, should_gain):
    tasks = list(map(task_of, range(16)))

    def write(rng, prompt):
        if rng.random() < (0.9 if should_gain and "It passed 1 of 2" in prompt else 0.02):
            return MIRROR
        first = task_in(prompt, tasks).puzzle.train[0]
        return program(f"{first.output} if grid == {first.input} else grid") if rng.random() < 0.4 else COPY

    settings = {"model": Simulated("coder", write), "direct": False, "parameters": {"nodes": 8, "wave": 2}}
    check(*gain_over_voting(lab, len(tasks), protocol="tree", **settings), should_gain)


@pytest.mark.parametrize("should_gain", [False, True])
def test_recall_gains_if_an_earlier_task_had_the_same_rule(lab, should_gain):
    earlier = [task_of(100, mirrored if should_gain else list)]
    teacher = Simulated("teacher", lambda *_: MIRROR if should_gain else COPY)
    memory = lab.run(protocol="vote", agents=1, direct=False, model=teacher, data=earlier)
    coder = Simulated("coder", lambda rng, _: MIRROR if rng.random() < 0.2 else COPY)
    check(*gain_over_voting(lab, 16, protocol="recall", model=coder, direct=False, memory=memory.run), should_gain)


# The start of a hash of each method's call keys. If one changes, users pay again for their calls.
PINNED = {"cascade": "dacc809c", "routed": "c8e7ede8", "rules": "acd397f9", "tree": "3bd584ea", "recall": "3f1969cc"}


@pytest.mark.parametrize("name", PINNED)
def test_it_repeats_its_calls_as_a_users_copy_and_under_every_control(lab, name):
    lab.write_tasks(2, tests=2)
    coder = Simulated("coder", lambda rng, _: program([[rng.randrange(10)] * 3]) + f"\n<answer>{A}</answer>")
    sizes = {"rules": {"batch": 1}, "tree": {"nodes": 4, "wave": 2}}.get(name, {})
    settings = {"model": coder, "direct": False, "views": True, "parameters": sizes} | needs_of(lab, name)
    planned = debate.estimate(debate.Experiment(data=lab.data, protocol=name, **settings), out=lab.out)
    shipped = lab.run(protocol=name, **settings)
    assert planned.calls["to_send"] >= shipped.calls["sent"] > 0
    assert digest([call.key for call in lab.cases(shipped)[0].calls()])[:8] == PINNED[name]

    source = (PROTOCOLS / "library" / f"{name}.py").read_text()
    (lab.folder / "mine.py").write_text(source.replace(f"async def {name}(", "async def mine("))
    copied = lab.run(protocol="mine.py:mine", **settings)
    assert copied.calls["sent"] == 0 and lab.cases(copied)[0].debate == lab.cases(shipped)[0].debate

    result = lab.run(protocol="mine.py:mine", controls=True, control="placebo", **settings)
    arms = lab.cases(result)[0].arms
    assert result.complete and len(result.comparisons) == 3 and not any(turn.reads for turn in arms["solo"].turns)
    assert all(arms["placebo"].by_id[id].borrowed_from for turn in arms["placebo"].turns for id in turn.reads)
