"""The baseline of --at-cost: voting at that very spend, from the samples that the listed runs hold."""

import asyncio
import csv
import io
import itertools
import shlex
from statistics import fmean

import pytest
from helpers import MODEL, echo, right
from scripted_server import Raw


def table(lab, flags):
    done = lab.command(f"table --format csv {flags}")
    assert done.status == 0, done.err
    return {row["name"].split()[0].rstrip(","): row for row in csv.DictReader(io.StringIO(done.out))}


def at_one_price(script):
    """Every call has 100 tokens."""

    def reply(asked):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": script(asked)}}
        return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 90, "completion_tokens": 10}})

    return reply


def command_in(done):
    [line] = [line for line in done.err.splitlines() if " -m debate " in line]
    return shlex.split(line.partition(" -m debate ")[2])


def test_a_smaller_vote_is_the_mean_over_subsets_and_is_never_interpolated(lab):
    answers = "RRRWW"
    replies = [at_one_price(right if each == "R" else echo) for each in answers]
    for agents in (5, 1):
        lab.in_order(*replies, protocol="vote", agents=agents)

    def by_hand(size):
        margins = [each.count("R") - each.count("W") for each in itertools.combinations(answers, size)]
        return fmean(0.5 if margin == 0 else margin > 0 for margin in margins)

    for tokens, score in ((100, 0.6), (300, 0.7), (350, (by_hand(3) + by_hand(4)) / 2), (500, 1)):
        assert float(table(lab, f"--at-cost {tokens}tokens")["vote"]["score"]) == pytest.approx(score)
    assert [table(lab, f"--at-cost {tokens}tokens")["vote"]["score"] for tokens in (90, 600)] == ["", ""]


def test_every_row_is_set_against_the_strongest_vote_of_any_model(lab):
    lab.write_tasks(10)
    for model, script in ((MODEL, echo), ("compatible/strong", right)):
        lab.run(at_one_price(script), model=model, agents=2, rounds=2, control="voting")
    done = lab.command("table --format csv --at-cost 400tokens")
    weak, strong, voting = csv.DictReader(io.StringIO(done.out))
    assert (voting["name"], voting["score"]) == ("voting by strong, fixed rule", "1.0")
    assert [(row["against"], row["difference"]) for row in (weak, strong)] == [
        (voting["name"], "-1.0"),
        (voting["name"], "0.0"),
    ]
    assert "more samples" not in done.err


def test_without_enough_samples_there_is_no_difference_and_the_command_buys_them(lab):
    lab.write_tasks(6)
    script = at_one_price(lambda asked: right(asked) if asked.round > 1 else echo(asked))
    lab.run(script, agents=2, rounds=3, n_data=4, seed=3, temperature=0.5, param={"top_p": 0.9}, price=(1, 2))
    lab.run(protocol="vote", agents=9, n_data=4, seed=3, temperature=0.2)  # these are another model's samples
    done = lab.command("table --at-cost 600tokens")
    assert "Difference" not in done.out and "| voting" not in done.out
    sent = len(lab.server.asked)
    assert lab.command("", *command_in(done)).status == 0 and len(lab.server.asked) - sent == 4 * (6 - 2)
    rows = table(lab, "--at-cost 600tokens")
    assert (rows["voting"]["score"], rows["debate"]["difference"]) == ("0.0", "1.0")


@pytest.mark.parametrize("expert", [{"model": "judge"}, {"temperature": 0.5}])
def test_a_helpers_model_must_have_voted_too(lab, expert):
    async def consulted(panel):
        return await panel.turn(panel.helper("expert", **expert), [await panel.turn(panel.agents[0])])

    def answer(asked):
        return right(asked) if asked.body["model"] == "strong" or "temperature" in asked.body else echo(asked)

    script = at_one_price(answer)
    lab.run(script, protocol="vote", agents=6)
    lab.run(protocol=consulted, judge_model="compatible/strong")
    done = lab.command("table --at-cost 200tokens")
    assert "Difference" not in done.out and lab.command("", *command_in(done)).status == 0
    assert table(lab, "--at-cost 200tokens")["consulted"]["difference"] == "0.0"


OWN = """
import debate


class Own:
    identity = "own"

    async def reply(self, request, seed):
        return debate.Reply(text="<answer>[[1]]</answer>", usage=debate.Usage(prompt=90, completion=10))


async def cold(panel):
    return [await panel.turn(panel.helper("h", temperature=0, direct=False), say="Go.") for _ in range(3)]
"""


@pytest.mark.parametrize("model", ["mine.py:Own", "named --config lab.toml"])
@pytest.mark.parametrize("method", ["--agents 1 --rounds 3", "--protocol mine.py:cold"])
def test_the_command_runs_as_printed_however_the_model_was_reached(lab, model, method):
    (lab.folder / "mine.py").write_text(OWN)
    (lab.folder / "role.txt").write_text("Be brief.")
    settings = f'model = "compatible/far"\nbase_url = "{lab.server.url}"\nrole = "role.txt"\nmax_tokens = 77\n'
    (lab.folder / "lab.toml").write_text(f"[models.named]\n{settings}")
    lab.server.script = at_one_price(echo)
    assert lab.debate(f"--model {model} {method} --direct").status == 0
    (lab.folder / "lab.toml").unlink()
    assert lab.command("", *command_in(lab.command("table --at-cost 300tokens"))).status == 0
    done = lab.command("table --at-cost 300tokens")
    assert "| voting" in done.out and "more samples" not in done.err


def test_no_command_is_offered_for_a_model_that_was_an_object(lab):
    exec(OWN, names := {})
    lab.run(model=[names["Own"]()], agents=1, rounds=3)
    said = lab.command("table --at-cost 300tokens").err
    assert "more samples of own" in said and " -m debate " not in said


def test_a_vote_is_known_by_what_it_does_and_not_by_its_name(lab):
    async def poll(panel):
        await asyncio.gather(*map(panel.turn, panel.agents))

    replies = [at_one_price(script) for script in (right, right, right, echo, echo)]
    for agents in (5, 1):
        lab.in_order(*replies, protocol=poll, agents=agents)
    assert float(table(lab, "--at-cost 300tokens")["poll"]["score"]) == pytest.approx(0.7)


def test_a_free_models_vote_takes_the_samples_that_there_are(lab):
    lab.write_tasks(3)
    models = {"free": {"model": "compatible/free", "price": (0, 0)}, "paid": {"model": MODEL, "price": (1e4, 1e4)}}
    script = at_one_price(lambda asked: right(asked) if asked.body["model"] == "free" else echo(asked))
    lab.run(script, model=["free", "paid"], models=models, control="voting")
    done = lab.command("table --at-cost 2")
    assert "| voting by free, " in done.out and "more samples" not in done.err
