"""The three command lines: help, flags, version and completion."""

import re
from importlib.metadata import version

import pytest
from click.shell_completion import ShellComplete

from debate.cli.main import commands
from debate.settings.config import FIELDS, flag

MAINS = ["debate.cli.main:main", "plots.__main__:main", "arc.__main__:main"]


@pytest.mark.parametrize("main", MAINS)
def test_version_help_and_a_completion_script(lab, main, monkeypatch):
    assert lab.command("--version", main=main).out == f"arc-debate {version('arc-debate')}\n"
    assert lab.command("-h", main=main).out.startswith("Usage:")
    assert lab.command("--nonsense", main=main).refused("--nonsense")
    monkeypatch.setattr("click.core._detect_program_name", lambda: "arc-debate")
    monkeypatch.setenv("_ARC_DEBATE_COMPLETE", "zsh_source")
    with pytest.raises(SystemExit):
        lab.command("", main=main)
    assert "compdef" in lab.capsys.readouterr().out


@pytest.mark.parametrize("command", ["", "sweep"])
def test_help_is_one_screen(lab, command):
    text = lab.command(f"{command} --help").out
    assert len(text.splitlines()) <= 40 and "--max-cost" in text and "--help-all" in text and "--topology" not in text


@pytest.mark.parametrize("command", ["", "sweep"])
def test_the_full_help_lists_every_setting_once_and_the_everyday_ten_first(lab, command):
    text = lab.command(f"{command} --help-all").out
    listed = re.findall(r"^  (--[\w-]+)", text, re.M)
    everyday = "--model --protocol --agents --rounds --direct --data --n-data --controls --max-tokens --max-cost"
    assert listed[:10] == everyday.split() and len(set(listed)) == len(listed)
    settings = {flag(name) for name in FIELDS.keys() - {"models"}}
    assert settings <= set(listed) and not settings & set(re.findall(r"--[\w-]+", text.partition("Other:")[2]))


@pytest.mark.parametrize(
    ("line", "direct"),
    [
        ("--direct", True),
        ("--direct=false", False),
        ("--direct no", False),
        ("--direct --no-direct", False),
        ("--direct --no-direct --direct", True),
        ("--config c.toml", True),
        ("--config c.toml --no-direct", False),
    ],
)
def test_switches(lab, line, direct):
    (lab.folder / "c.toml").write_text("direct = true")
    prompt = lab.debate(f"--model vllm/x --n-data -1 --seed -3 --dry-run --json {line}").json["first_prompt"]
    assert ("<answer>" in prompt) == direct


def test_flags_before_a_command_are_refused(lab):
    lab.run()
    assert lab.command("--out elsewhere runs").refused("after it")


def test_completion(lab):
    def offered(line):
        *words, typed = line.split(" ")
        return [item.value for item in ShellComplete(commands, {}, "arc-debate", "").get_completions(words, typed)]

    assert offered("show ") == []
    run = lab.run().run
    assert offered("sh") == ["show"] and offered("show ") == offered(f"compare {run} ") == [run]
    assert offered("--max-c") == ["--max-cost"] and offered("--data arc2/e") == [
        "arc2/evaluation",
        "arc2/evaluation-kaggle",
    ]
    assert offered("sweep --topology full,r") == ["full,ring"] and offered("--verdict j") == ["judge"]


def test_only_a_command_that_fills_a_store_says_after_ctrl_c_that_replies_are_stored(lab, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    for function in ("arc.__main__.select_tasks", "debate.load", "debate.cli.run_command.run_all"):
        monkeypatch.setattr(function, interrupt)
    endings = [lab.arc("images --to pictures"), lab.plots(), lab.debate()]
    assert [(done.status, done.err.strip()) for done in endings] == [
        (130, "Interrupted."),
        (130, "Interrupted."),
        (130, "Interrupted. What had arrived is stored; run the same command to go on."),
    ]
