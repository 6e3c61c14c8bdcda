import shlex
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

import debate
from arc import InputError
from debate.cli.progress import agrees_to_go_on

LATIN_1 = "caf\udce9"
PROTOCOL = "async def p(panel, *, text: str = 'a', any=None):\n    {}\n    return await panel.turn(panel.agents[0])\n"


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize("empty", ["''", "' '"])
@pytest.mark.parametrize(
    "line",
    [
        "rm {} --replies",
        "rename {} new",
        "show {}",
        "compare r {}",
        "cancel {}",
        "graph {}",
        "table {}",
        "table --against {}",
        "table --at-cost 1000tokens --against {}",
        "export {} --format csv --to x",
        "export {} --format bundle --to x",
    ],
)
def test_an_empty_text_names_no_run(lab, line, empty):
    lab.run(name="r", protocol="vote")
    assert lab.command("", *shlex.split(line.format(empty))).refused("an empty text names no run")
    with debate.load(lab.out) as runs:
        assert [result.name for result in runs] == ["r"]
        with pytest.raises(InputError, match="names no run"):
            runs[""]


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--set", f"text={LATIN_1}", "not UTF-8"),
        ("--set", f"any={nested(150)}", "a value is"),
        ("--param", f"x={LATIN_1}", "not UTF-8"),
        ("--param", 'x={"\\ud800":1}', "not UTF-8"),
        ("--param", f"x={nested(600)}", "nested too deeply"),
        ("--param", f"x={nested(5000)}", "nested too deeply"),
        ("--reasoning-effort", LATIN_1, "not UTF-8"),
        ("--device", LATIN_1, "not UTF-8"),
        ("--model", f"compatible/{LATIN_1}", "not UTF-8"),
        ("--data", "~nobody-by-this-name/tasks", "~nobody-by-this-name"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_setting_that_cannot_be_stored_is_refused_in_one_line(lab, flag, value, words):
    Path("mine.py").write_text(PROTOCOL.format("pass"))
    assert lab.debate("--direct --protocol mine.py:p", flag, value).refused(words)
    assert not lab.server.asked


@pytest.mark.parametrize("constant", ["None\nfor _ in range(2000):\n    X = [X]", "10 ** 5000"])
def test_a_constant_that_cannot_be_described_is_refused_in_one_line(lab, constant):
    Path("mine.py").write_text(f"X = {constant}\n{PROTOCOL.format('X')}")
    assert lab.debate("--direct --protocol mine.py:p").refused("mine.py, line", "values that p uses")


def test_ctrl_c_at_the_question_before_paying_declines(monkeypatch):
    def interrupted():
        signal.raise_signal(signal.SIGINT)
        return "y"

    monkeypatch.setattr("sys.stdin", SimpleNamespace(readline=interrupted))
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        assert not agrees_to_go_on() and signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGINT, usual)
