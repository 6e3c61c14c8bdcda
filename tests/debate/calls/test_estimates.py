"""What a dry run says, against what the run then costs."""

import random
import re

import pytest
from helpers import echo, given, right
from scripted_server import Streamed

import debate
from debate.models.tokens import prompt_tokens

LINE = "--direct --price 1,10 --json"


def reasoner(asked):
    """It thinks for long, and for longer on some tasks; on a third of them the agents agree at once."""
    task, call = random.Random(str(given(asked))), random.Random(str(asked.body))
    hidden = round(15_000 * task.uniform(0.6, 1.4) * call.uniform(0.5, 1.5))
    usage = {"completion_tokens": hidden + 50, "completion_tokens_details": {"reasoning_tokens": hidden}}
    return Streamed(echo(asked) if task.random() < 0.3 else "I cannot tell.", usage=usage)


@pytest.mark.parametrize(
    ("pilot", "basis"), [("--stop-early", "this experiment needed on 10 tasks"), ("--rounds 1", "20 stored replies")]
)
def test_after_a_pilot_the_estimate_is_near(lab, pilot, basis):
    lab.write_tasks(60)
    lab.server.script = reasoner
    line = f"{LINE} {pilot.replace('--rounds 1', '')}"
    blind = lab.debate(line, "--dry-run").json
    paid = lab.debate(f"{LINE} {pilot} --n-data 10").json["cost_usd"]
    plan = lab.debate(line, "--dry-run").json
    cost = lab.debate(line).json["cost_usd"] - paid
    assert "a guess" in blind["basis"] and blind["cost_usd"] < cost / 5 < blind["cost_usd_range"][1]
    assert basis in plan["basis"] and plan["cost_usd"] == pytest.approx(cost, rel=0.25)
    assert plan["cost_usd_range"][0] < cost < plan["cost_usd_range"][1]
    assert lab.debate(line, "--dry-run").json["cost_usd"] == 0


class Thinker:
    """Thinks at length without counting that apart, and gives long answers and short notes."""

    identity = "thinker"

    def reply(self, request, seed):
        words = 5 if "Any flaw?" in request.messages[-1].text else 600
        usage = debate.Usage(prompt=prompt_tokens(request), completion=4 * words)
        return debate.Reply(text=" word" * words + "<answer>[[1]]</answer>", thinking=" well" * 3 * words, usage=usage)


def test_a_prompt_is_estimated_by_the_visible_part_of_the_replies_that_it_quotes(lab):
    async def criticised(panel):
        answer = await panel.turn(panel.agents[0])
        for critic in "abc":
            await panel.ask(panel.helper(critic), "Any flaw?", reads=[answer])
        return answer

    def on(tasks):
        return debate.Experiment(
            model=[Thinker()], data=str(lab.data), n_data=tasks, direct=True, price="1,0", protocol=criticised
        )

    lab.write_tasks(12)
    paid = debate.run(on(4), out=lab.out).cost_usd
    expected = debate.estimate(on(12), out=lab.out).cost_usd
    assert expected == pytest.approx(debate.run(on(12), out=lab.out).cost_usd - paid, rel=0.1)


def test_a_large_plan_is_scaled_from_a_sample_and_counts_finished_tasks_exactly(lab, monkeypatch):
    lab.write_tasks(30)
    whole = lab.debate(LINE, "--dry-run").json
    monkeypatch.setattr("debate.running.dry_run_sample.MOST_TURNS_PLAYED", 20)
    sampled = lab.debate(LINE, "--dry-run").json
    assert (sampled["sampled"], sampled["calls"]) == (True, whole["calls"]) and not whole["sampled"]
    assert sampled["cost_usd"] == pytest.approx(whole["cost_usd"], rel=0.02)
    lab.run(right)
    assert lab.debate(LINE, "--dry-run").json["calls"] == {"to_send": 0, "stored": 120}


def test_the_progress_line_projects_the_total(lab, monkeypatch):
    lab.write_tasks(10)
    monkeypatch.setattr("debate.cli.progress.LOG_SECONDS", 0)
    monkeypatch.setattr("debate.cli.progress.REFRESH_SECONDS", 0)
    lab.server.script = lambda asked: Streamed(right(asked), usage={"completion_tokens": 10**5})
    lines = re.findall(r"(\d+)% done, .* \$([\d.]+) of about \$([\d.]+)", lab.debate("--direct --price 0,1").err)
    assert lines
    assert all(float(paid) / float(total) == pytest.approx(int(done) / 100, abs=0.01) for done, paid, total in lines)


def test_a_sampled_sweep_counts_shared_calls_once_when_a_part_is_finished(lab, monkeypatch):
    lab.write_tasks(30)
    lab.debate("--direct --rounds 1 --price 0,1 --max-tokens 100 --max-cost 0.0006 --concurrency 1")
    line = "sweep --direct --rounds 1,2 --max-tokens 100 --dry-run --json"
    exact = sum(plan["calls"]["to_send"] for plan in lab.debate(line).json)
    monkeypatch.setattr("debate.running.dry_run_sample.MOST_TURNS_PLAYED", 60)
    assert sum(plan["calls"]["to_send"] for plan in lab.debate(line).json) == pytest.approx(exact, rel=0.15)
