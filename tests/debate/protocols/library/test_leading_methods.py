"""The methods that route between models, test rules, search a tree or remember earlier tasks."""

import pytest
from helpers import COPY, MIRROR

import debate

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
    ],
)
def test_what_cannot_work_is_refused_before_any_call(lab, line, words):
    assert lab.debate(line).refused(words) and not lab.server.asked
