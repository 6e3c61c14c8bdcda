"""The sandbox starts before the first call for a program is paid for, and not at all if everything is stored."""

import pytest
from helpers import MIRROR

from debate.store.store import Store
from sandbox import SandboxUnavailable

RUN = "--agents 2 --rounds 1 --json"


def cell_then_program(asked):
    return MIRROR if len(asked.texts) > 1 else "```python run\nprint(len(train))\n```"


@pytest.fixture
def break_sandbox(monkeypatch):
    """Returns a function after which no sandbox starts. That returns the list of the attempts to start one."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise SandboxUnavailable("no sandbox today")

    return lambda: monkeypatch.setattr("debate.answers.execution.Sandbox", refuse) or attempts


@pytest.mark.parametrize("tools", ["", "--tools python --tool-calls fenced"])
def test_stored_results_need_no_sandbox(lab, break_sandbox, tools):
    lab.server.script = cell_then_program if tools else lambda asked: MIRROR
    first = lab.debate(f"{RUN} {tools}").json
    attempts = break_sandbox()
    for more in ("", "--offline", "--unconfined", "--agents 1"):
        again = lab.debate(f"{RUN} {tools} {more}").json
        assert again["score"] == first["score"] == 1 and (again["run"] == first["run"]) == ("agents" not in more)
    assert lab.debate(f"{RUN} {tools} --rounds 2 --dry-run").status == 0 and not attempts
    with Store(lab.out) as store:
        assert "process" in store.run(first["run"]).sandbox_layers


def test_no_call_is_paid_for_if_its_program_could_not_be_run(lab, break_sandbox):
    lab.write_tasks(5)
    attempts = break_sandbox()
    assert lab.debate(RUN).refused("no sandbox today") and not lab.server.asked and len(attempts) == 1
    assert lab.debate(f"{RUN} --direct").status == 0 and len(attempts) == 1


def test_no_batch_is_submitted_either(vendor, break_sandbox):
    break_sandbox()
    assert vendor.debate(f"{RUN} --model openai/gpt-4o --batch --no-wait").refused("no sandbox today")
    assert not vendor.server.batches
