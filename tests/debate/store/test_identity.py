"""What enters a call's key. If that changes, users pay again."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest
from helpers import MODEL, numbered

import debate
from debate.models.chat import Message, Request
from debate.models.providers import Endpoint
from debate.prompts.templating import SHIPPED
from debate.settings.fields import Before, mark_of
from debate.store.identity import ALWAYS, call_key
from debate.store.store import Store


def test_call_keys_stay_the_same(lab, monkeypatch):
    monkeypatch.setattr(Endpoint, "identity", "a fixed address")
    result = lab.run(model=MODEL, agents=2, rounds=2, temperature=0.5)
    keys = [call.key[:12] for call in lab.cases(result)[0].calls()]
    assert keys == ["4d601098c38d", "f2e5bf09782d", "9ad137efcd1a", "15650daf28fa"]


def test_so_do_those_of_prose_turns_labels_and_helpers(lab, monkeypatch):
    monkeypatch.setattr(Endpoint, "identity", "a fixed address")
    keys = [call.key[:12] for call in lab.cases(lab.run(protocol=telling))[0].calls()]
    assert keys == ["e7fddfae662b", "9b65bd63ae1b"]


def test_a_run_records_what_made_it(lab):
    result = lab.run(direct=False, cpu_seconds=2)
    with Store(lab.out) as store:
        run = store.run(result.run)
        assert '"cpu_seconds": 2' in store.one("SELECT limits FROM programs")
    assert run.identities == {MODEL: f"{lab.server.url} scripted"} and result.served_by == ["scripted"]
    assert run.version and result.tasks_hash and result.provenance.templates_hash and "process" in run.sandbox_layers


@pytest.mark.parametrize("kind", [Request, Message])
def test_every_field_says_at_which_value_it_stays_out_of_a_key(kind):
    marked = {name for name, field in kind.model_fields.items() if mark_of(field, Before)}
    assert kind.model_fields.keys() == marked | ALWAYS[kind]


@pytest.fixture
def later_version(lab):
    """Runs a command in a copy of the source with some edits, as after an upgrade."""
    source = lab.folder / "later"
    shutil.copytree(Path(debate.__file__).parent, source / "debate", ignore=shutil.ignore_patterns("__pycache__"))

    def edit(pattern, old, new):
        [file] = source.glob(f"debate/**/{pattern}")
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))

    def command(line):
        environment = os.environ | {"PYTHONPATH": str(source)}
        return json.loads(subprocess.check_output([sys.executable, "-m", "debate", *line.split()], env=environment))

    return edit, command


@pytest.mark.slow
def test_new_fields_templates_and_defaults_leave_stored_runs_alone(lab, later_version):
    edit, command = later_version
    stored = lab.run(numbered())
    edit("groups.py", "    direct: bool", "    patience: int = 0\n    direct: bool")
    edit("groups.py", '"reply", "answer"] = "reply"', '"reply", "answer"] = "answer"')
    edit("chat.py", "    images: tuple", '    author: Annotated[str, Before("")] = ""\n    images: tuple')
    edit("debate.py", '"none"] = "full"', '"none"] = "full", patience: int = 3')
    edit("judge.jinja", "Which candidate", "What candidate")
    line = f"--direct --model {MODEL} --data {lab.data} --json"
    again = command(f"{line} --share reply")
    assert (again["run"], again["calls"]["sent"], again["settings"]["patience"]) == (stored.run, 0, 0)
    others = [command(line)["run"], command(f"{line} --share reply --patience 3")["run"]]
    assert len({stored.run, *others}) == len(command("runs --json")) == 3
    assert len(command(f"compare {stored.run} {' '.join(others)} --json")) == 2


def test_a_new_field_of_a_message_enters_the_key_only_where_it_is_set(monkeypatch):
    class Signed(Message):
        author: Annotated[str, Before("")] = "today's default"

    def key(message):
        return call_key("model", Request(messages=[message]), 0, 1, 0)

    released = key(Message(role="user", text="x"))
    monkeypatch.setitem(ALWAYS, Signed, ALWAYS[Message])
    monkeypatch.setattr("debate.store.identity.Message", Signed)
    assert key(Signed(role="user", text="x", author="")) == released != key(Signed(role="user", text="x"))


async def telling(panel):
    first = await panel.turn(panel.agents[0], say="Go.")
    await panel.ask(panel.helper("judge", sees="test"), "Well?", reads=[first])


WORDED = {
    "turn": {"protocol": telling},
    "quotes": {"protocol": telling},
    "test_only": {"protocol": telling},
    "wanted": {},
    "task_2": {"task_wording": 2},
    "round": {"rounds": 2},
    "no_reply": {"rounds": 2},
    "answer": {"rounds": 2, "share": "answer"},
    "schema": {"answer_format": "tool", "state_confidence": True},
    "extract": {"answer_format": "two-stage"},
    "planted": {"plant_wrong_peer": True},
    "judge": {"verdict": "judge", "agents": 3},
    "feedback": {"rounds": 2, "direct": False, "feedback": True},
}


@pytest.mark.parametrize("name", WORDED)
def test_a_spec_covers_the_templates_that_the_run_uses_and_no_others(lab, name):
    (folder := lab.folder / "mine").mkdir()
    (folder / f"{name}.jinja").write_text("Reworded. " + (SHIPPED / f"{name}.jinja").read_text())
    script = numbered()
    lab.server.script = lambda asked: script(asked) if len(lab.server.asked) % 3 else ""
    using = {"rounds": 1, "agents": 3} | WORDED[name]
    shipped, reworded = lab.run(**using), lab.run(None, {"out": "elsewhere"}, prompts=folder, **using)
    assert shipped.run != reworded.run
    assert "Reworded." in json.dumps([asked.body for asked in lab.server.asked])
    if name != "wanted":
        assert lab.run(rounds=1).run == lab.run(rounds=1, prompts=folder).run


def test_a_puzzles_picture_outlives_the_library_that_drew_it(lab, monkeypatch):
    lab.run(vision=True, rounds=1)
    monkeypatch.setattr("arc.images.MARGIN", 17)
    assert lab.run(vision=True, rounds=2).calls["reused"] == 2


def test_a_finished_debate_outlives_a_change_to_how_replies_are_read(lab, monkeypatch):
    stored = lab.run(numbered())
    monkeypatch.setattr("debate.agents.peer_view.said", lambda reply: reply.text.upper())
    assert lab.debate("--direct --dry-run --json").json["calls"] == {"to_send": 0, "stored": 4}
    again = lab.run()
    assert (again.calls["sent"], again.by_round) == (0, stored.by_round)
