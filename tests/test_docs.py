"""The code in the manual runs. Every model that it names is the scripted server."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import MODEL, numbered
from write_reference import reference

import debate
from debate.display.method_table import known_fields
from debate.display.paper import FIELDS
from debate.models.roster import Roster

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BUNDLE = "docs/study.bundle"
MAINS = {"debate": "debate.cli.main:main", "plots": "plots.__main__:main", "arc": "arc.__main__:main"}
OURS = re.compile(r"(?:\w+=\S+ )?(?:(?:\.venv/bin/)?python -m (debate|plots|arc)\b|scripts/debate\.sh)(.*)")
# Installing, the tests themselves, training, and the benchmarks with their settings.
NOT_RUN = re.compile(r"scripts/(test|study|sweep_formats)\.sh|python scripts/|python -m debate tune|for |export ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


@pytest.fixture
def reader(lab, monkeypatch):
    configure, script = Roster.configure, numbered()

    def without_weights(self, given, *more, **named):
        return configure(self, MODEL if str(given).startswith("hf/") else given, *more, **named)

    monkeypatch.setattr(Roster, "configure", without_weights)
    monkeypatch.setattr(
        "sys.stdin", type("Typing", (), {"readline": iter(["Because.\n", "END\n"]).__next__, "isatty": bool})()
    )
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    (lab.folder / "examples").symlink_to(ROOT / "examples")
    (lab.folder / "docs").mkdir()
    for bundle in ROOT.glob("docs/*.bundle"):
        shutil.copy(bundle, lab.folder / "docs")
    program = "```python\ndef solve(grid):\n    return grid\n```"
    lab.server.script = lambda asked: f"{script(asked)}\n{program}\nRelation: ent\nStatement: It holds."
    return lab


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(reader, page):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, f"<{page}.md>", "exec"), names)
    assert len(names) > 2


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands(reader, page):
    words = {"RUN": reader.run(direct=False).run, "TASK": "t0"}
    checked_below = {command.strip() for command, _ in outputs_from_the_study(page)}
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    for line in filter(None, re.sub(r"--n-data \d+", "--n-data 2", script).splitlines()):  # two tasks are quicker
        if not NOT_RUN.match(line) and line not in checked_below:
            package, rest = OURS.fullmatch(line).groups()
            arguments = " ".join(words.get(word, word) for word in shlex.split(rest, comments=True))
            done = reader.command(arguments, main=MAINS[package or "debate"])
            assert done.status == 0, (line, done.err)


def outputs_from_the_study(page):
    """Each command that reads the study's bundle, with the output that the page shows for it."""
    pairs = re.findall(r"^```sh\n([^`]*)^```\n\n```text\n(.*?)^```$", PAGES[page], re.M | re.S)
    return [(command.replace("\\\n", ""), output) for command, output in pairs if BUNDLE in command]


@pytest.mark.parametrize("page", [page for page in PAGES if outputs_from_the_study(page)])
def test_the_output_shown_is_what_the_study_gives(reader, page):
    for command, shown in outputs_from_the_study(page):
        package, arguments = OURS.fullmatch(command.strip()).groups()
        printed = reader.command(arguments, main=MAINS[package]).out
        lines = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
        parts = shown.split("…\n")
        assert any(parts) and [part for part in parts if part not in lines] == [], lines


@pytest.mark.parametrize("page", pages_with("toml"))
def test_config_files(reader, page):
    for block in blocks(page, "toml"):
        (reader.folder / "page.toml").write_text(block)
        command = "search" if "[[candidate]]" in block else "sweep"
        assert reader.command(f"{command} --config page.toml --n-data 1 --dry-run --json").json


def test_the_reference_is_current():
    assert PAGES["reference"] == reference(), "run python scripts/write_reference.py"


def test_the_reference_has_every_column(reader):
    run = reader.run(direct=False, controls=True).run
    reader.command(f"export {run} --format jsonl --to turns.jsonl")
    exported = json.loads((reader.folder / "turns.jsonl").read_text().splitlines()[0])
    with debate.load(reader.out) as runs:
        of_runs = set(runs.table()) - runs[run].settings.keys() - debate.labels.flat(runs[run].settings).keys()
        of_tasks = [name for name in runs.tasks() if "." not in name]  # the scores are listed by example
        columns = [*of_runs, *of_tasks, *runs.turns(replies=True), *exported, *FIELDS, *known_fields("tokens")]
    listed = PAGES["reference"].partition("\n## Columns")[2].partition("\n## ")[0]
    assert [name for name in columns if f"`{name}`" not in listed] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README" else ROOT / "docs"
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (folder / file).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[Path(file).stem or page], re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
