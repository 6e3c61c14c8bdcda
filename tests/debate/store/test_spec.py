"""What two specs differ in, and what follows for the cap."""

import itertools
from pathlib import Path

import pytest
from helpers import MODEL

import debate
from debate.settings.experiment import Settings
from debate.store.spec import Spec


def spec(settings=None, **fields):
    made = Settings.of(debate.Experiment(model=MODEL)).model_copy(update=settings)
    return Spec(**{"settings": made, "tasks": {"a": "1", "b": "2"}, "identities": {MODEL: "one"}} | fields)


CHANGES = [
    (spec({"agents": 3}), {"agents"}),
    (spec({"rounds": 5}, as_if={"rounds": 2}), set()),
    (spec({"parameters": {"k": 2}}, default_parameters=["k"]), set()),
    (spec({"parameters": {"k": 3, "seed": 1}}), {"k", "parameters.seed"}),
    (spec({"protocol": "debate@1234"}), {"protocol", "code"}),
    (spec(tasks={"b": "2", "a": "1"}), set()),
    (spec(tasks={"x": "1", "y": "2"}), {"task_ids"}),
    (spec(tasks={"a": "1"}), {"tasks", "task_ids"}),
    (spec(identities={MODEL: "two"}), {"identities"}),
    (spec(own_templates={"judge": "x"}, rendered=["puzzle"]), set()),
    (spec(own_templates={"judge": "x"}, rendered=["judge"]), {"templates"}),
    (spec(prices={MODEL: (1, 2)}), {"prices"}),
    (spec(stopping=("exact", 5)), {"stopping"}),
    (spec(retired=["pool"]), {"pool"}),
]


@pytest.mark.parametrize(("other", "names"), CHANGES)
def test_differences_name_what_differs(other, names):
    assert spec().differences(other) == names


def test_differences_are_symmetric_and_survive_the_store():
    for one, other in itertools.product([each for each, _ in CHANGES], repeat=2):
        stored = Spec.model_validate_json(one.model_dump_json())
        assert stored.differences(other) == other.differences(one) and not stored.differences(one)


def test_a_value_that_was_the_default_and_is_now_set_is_no_difference():
    then = spec({"parameters": {"k": 2}}, default_parameters=["k"])
    assert not then.differences(spec({"parameters": {"k": 2}}))


@pytest.mark.parametrize("removed", ["the superseded run", "both runs", "both runs, in a merged store"])
def test_the_cap_remembers_what_removed_runs_spent(lab, removed):
    lab.write_tasks(20)
    lab.server.script = lambda asked: "[[1]]".ljust(100)
    line = "--direct --protocol mine.py:mine --price 0,1000 --max-tokens 100 --max-cost 0.55 --json"
    runs = []
    for version in "123":
        Path("mine.py").write_text(f"async def mine(panel):\n    await panel.turn(panel.agents[0], say='{version}')\n")
        if version == "3":
            lab.command("rm --replies", *runs[: 1 if removed == "the superseded run" else 2])
            lab.command("merge runs --out merged")
        runs.append(lab.debate(line + " --out merged" * (version == "3" and "merged" in removed)).json["run"])
    assert len(set(runs)) == 3 and len(lab.server.asked) == 5


def test_helpers_that_share_helpers_are_each_described_once(lab):
    """There are 10**12 ways through them."""
    helpers = "".join(f"def f{n}(x):\n    return x or f{n - 1}(x) + f{n - 2}(x)\n" for n in range(2, 60))
    protocol = "async def mine(panel):\n    await panel.turn(panel.agents[0], say=str(f59(1)))\n"
    names = []
    for bottom in (1, 2):
        Path("mine.py").write_text(f"f0 = f1 = lambda x: {bottom}\n{helpers}{protocol}")
        names.append(lab.run(protocol="mine.py:mine").settings["protocol"])
    assert names[0] != names[1]
