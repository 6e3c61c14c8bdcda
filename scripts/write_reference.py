"""Writes docs/reference.md from the code's own help texts and docstrings. tests/test_docs.py keeps it current."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

import arc
import debate
import sandbox
from arc.__main__ import commands as arc_commands
from arc.terminal import CONTEXT
from debate.analysis.calibration import Calibration
from debate.analysis.dynamics import RoundDynamics
from debate.analysis.result import ArmTotals, Standing, VotingRule
from debate.cli.main import commands
from debate.display.paper import chosen_fields
from debate.exchange import turn_rows as exported
from debate.prompts.templating import VARIABLES, Templates
from debate.reading import frames
from debate.settings.models import NamedModel
from debate.training.tuning import Tuned
from plots.__main__ import draw

PAGE = Path(__file__).parents[1] / "docs/reference.md"
INTRODUCTION = """\
# Reference

This page lists every flag, command, JSON field, column and public Python name. `python scripts/write_reference.py`
writes it from the code, so make any change there. The other pages of [the manual](../README.md#the-manual) explain how
to do a job.

[Flags](#flags) · [Commands](#commands) · [JSON](#json) · [Columns](#columns) · [Templates](#templates) ·
[Python](#python)
"""
# The members of each public class that later versions keep working.
PUBLIC_MEMBERS: dict[Any, str] = {
    debate.Agent: "seat model role view",
    debate.Answer: "grids program trials passed passes_all stated probability per_token",
    debate.Attempts: "first second",
    debate.Candidate: "grid turns",
    debate.Graph: "timeline counts rates",
    debate.Message: "role text images",
    debate.Model: "identity reply",
    debate.Panel: "agents seat helper turn ask sample plant peers agree ends_because random memory template",
    debate.Remembered: "puzzle program text",
    debate.Reply: "text ending thinking usage logprobs",
    debate.Request: "messages temperature max_tokens reasoning_effort params json_schema tool logprobs",
    debate.Result: "headline_of method_is_complete by_task opening_by_task differences experiment",
    debate.Runs: "table tasks turns transcripts compare corrected effects searches results settings names paid running "
    "task_ids scores caveats methods templates under public metric_of in_one_metric",
    debate.Search: "id complete stopped winner file confirmation candidates race_cost_usd cost_usd calls sentence",
    debate.Solution: "attempts program passes_all cost_usd run",
    debate.Transcript: "debate puzzle solutions final_turns ranked adopted_from describe request reply",
    debate.Turn: "text answer grid round wave seat model helper sees is_prose reads labels say ending status "
    "is_unreadable steps calls cost_usd tokens",
    debate.Usage: "prompt completion cached cost_usd",
    arc.Puzzle: "holding_out only",
    sandbox.CellOutcome: "head omitted tail error lost",
    sandbox.Interpreter: "run close",
    sandbox.Limits: "cpu_seconds memory_mb",
    sandbox.Outcome: "value error printed",
    sandbox.Sandbox: "run interpreter",
}
# Python keeps no docstring for these.
PLAIN_VALUES = {
    "Grid": "A grid is a list of rows, each a list of colours from 0 to 9.",
    "DEFAULT_WORKERS": "The number of programs that a sandbox runs at once, unless it is given `workers`.",
}


def one_line(text: str | None) -> str:
    """Returns a description as Markdown, with each flag as code."""
    if not text:
        raise ValueError("a public name has no description")
    return re.sub(r"`[^`]*`|(--[a-z][a-z-]*)", lambda found: f"`{found[1]}`" if found[1] else found[0], flat(text))


def flat(text: str) -> str:
    return " ".join(text.split())


def table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines]) + "\n"


def flag_table(rows: Iterable[tuple[str, str]]) -> str:
    return table("Flag", [(f"`{flag}`", one_line(text)) for flag, text in rows])


def flags() -> Iterator[str]:
    yield "## Flags\n"
    yield (
        "These belong to `python -m debate`, `sweep`, `search` and `check`, and those that describe a method also to "
        "`solve`. Turn a switch off with `--no-NAME`. In a config file and in Python, a flag goes by its name without "
        "the first two hyphens. `max_cost` and the flags under Running are options of `debate.run`, and the others "
        "are settings of `debate.Experiment`, where `--set` is `parameters`.\n"
    )
    for heading, rows in commands.sections(click.Context(commands, **CONTEXT)):
        yield from (f"### {heading}\n", flag_table(rows))
    yield "### A named model\n"
    yield "A table `[models.NAME]` in a config file takes `max_tokens`, the flags under Models, and these keys.\n"
    yield member_table("Key", NamedModel, inspect.get_annotations(NamedModel))


def all_commands() -> Iterator[str]:
    yield "## Commands\n"
    yield "`RUN` is a run's name, its id, or the first characters of its id. The flags above are not repeated here.\n"
    listed = {(option.name, getattr(option, "help", None)) for option in commands.params}
    named: dict[str, click.Command] = {f"debate {name}": command for name, command in commands.commands.items()}
    named |= {"plots": draw} | {f"arc {name}": command for name, command in arc_commands.commands.items()}
    for name, command in named.items():
        context = click.Context(command, **CONTEXT)
        usage = " ".join([name, *command.collect_usage_pieces(context)[1:]])
        yield from (f"### {name}\n", f"`python -m {usage}`: {one_line(command.help)}\n")
        own = [option for option in command.params if (option.name, getattr(option, "help", None)) not in listed]
        if rows := [
            row for option in own if isinstance(option, click.Option) and (row := option.get_help_record(context))
        ]:
            yield flag_table(rows)


@cache
def field_descriptions(kind: type) -> dict[str, str]:
    """Returns the docstrings that follow the fields of a class and of its bases."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.partition(".")[0] in ("arc", "debate", "sandbox"):
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            assert isinstance(definition, ast.ClassDef)
            for field, after in pairwise(definition.body):
                if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                    found[ast.unparse(field.target)] = ast.literal_eval(after.value)
    return found


def call_of(name: str, function: Any) -> str:
    """Shows how a function is called, without its annotations."""
    given = inspect.signature(function).parameters.values()
    parameters = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return name + str(inspect.Signature(parameters)).replace(repr(arc.View()), "View()")


def member_table(heading: str, kind: type, names: Iterable[str]) -> str:
    rows = []
    for name in names:
        member = inspect.getattr_static(kind, name, None)
        text = field_descriptions(kind).get(name) or (member and getattr(kind, name).__doc__)
        if not text:
            raise ValueError(f"{kind.__name__}.{name} needs a docstring")
        rows.append((f"`{call_of(name, member) if callable(member) else name}`", one_line(text)))
    return table(heading, rows)


def json_fields() -> Iterator[str]:
    yield "## JSON\n"
    yield (
        "Scores are shares of 1, and None is written as null. The headline score is `headline.score`. A sweep prints "
        "a list of results, each with `variants` if the runs differ only in wording. `runs --json` adds `running` and "
        "`paid_usd`. `search --json` prints the figures of a `debate.Search`, and `solve --json` prints each task's "
        "`debate.Solution` under `solutions`.\n"
    )
    kinds: dict[str, Any] = {
        "The result of a run or of `show`": debate.Result,
        "A comparison, also from `compare`": debate.Comparison,
        "`final`, and an entry of `by_round` or of a curve": Standing,
        "An entry of `arms`": ArmTotals,
        "An entry of `voting_rules`, beside its `models`, `rule` and `size`": VotingRule,
        "An entry of `dynamics`": RoundDynamics,
        "An entry of `calibration`": Calibration,
        "The estimate of `--dry-run`": debate.Estimate,
        "The result of `tune`": Tuned,
    }
    for heading, kind in kinds.items():
        fields = [name for name, field in kind.model_fields.items() if not field.exclude]
        if kind is VotingRule:
            fields = list(inspect.get_annotations(kind))
        yield from (f"### {heading}\n", member_table("Field", kind, [*kind.model_computed_fields, *fields]))


def items_of(*described: Any) -> list[tuple[str, str]]:
    """Returns the items "- names: meaning" of these docstrings."""
    items = [item for each in described for item in inspect.cleandoc(each.__doc__).split("\n- ")[1:]]
    return [(names, one_line(meaning)) for names, meaning in (item.split(": ", 1) for item in items)]


def columns() -> Iterator[str]:
    yield "## Columns\n"
    yield "Arms share calls. When you add up the costs of turns, count each value of `call` once.\n"
    described: dict[str, list[Any]] = {
        "`table --columns`, beside any setting or parameter": [chosen_fields],
        "`runs.table()`, `--where` and `--sort`": [frames.run_row],
        "`runs.tasks()`": [frames.task_rows],
        "`runs.turns()`": [frames.turn_rows, frames.outcome_of],
        "`export --format jsonl` and `csv`": [exported.rows, frames.outcome_of],
    }
    for heading, functions in described.items():
        yield from (f"### {heading}\n", table("Columns", items_of(*functions)))


def templates() -> Iterator[str]:
    yield from ("## Templates\n", table("Templates", items_of(Templates)))
    yield "Each template may use these variables, and must use those in bold.\n"
    lines = [
        f"- `{kind}`: " + ", ".join(f"**`{name}`**" if name in needed else f"`{name}`" for name in sorted(allowed))
        for kind, (allowed, needed) in VARIABLES.items()
        if allowed
    ]
    yield "\n".join(lines) + "\n"


def python_names() -> Iterator[str]:
    yield "## Python\n"
    yield (
        "Later versions keep these names working, and all others are internal. `debate.Result`, `debate.Comparison` "
        "and `debate.Estimate` also have their [JSON fields](#json) as attributes, and `model_dump()` returns them.\n"
    )
    for package in (debate, debate.labels, arc, sandbox):
        prefix = "debate.labels" if package is debate.labels else package.__name__
        named = {name: getattr(package, name) for name in package.__all__}
        rows = [
            (
                f"`{prefix}.{call_of(name, value) if is_called_by_users(value) else name}`",
                PLAIN_VALUES.get(name) or one_line(value.__doc__),
            )
            for name, value in named.items()
        ]
        yield from (f"### The module {prefix}\n", table("Name", rows))
        for name, value in named.items():
            if value in PUBLIC_MEMBERS:
                yield from (f"#### {prefix}.{name}\n", member_table("Member", value, PUBLIC_MEMBERS[value].split()))


def is_called_by_users(value: Any) -> bool:
    return inspect.isfunction(value) or value in (arc.Pair, arc.Puzzle, arc.Task, arc.View, sandbox.Sandbox)


def reference() -> str:
    return "\n".join(
        [INTRODUCTION, *flags(), *all_commands(), *json_fields(), *columns(), *templates(), *python_names()]
    )


if __name__ == "__main__":
    PAGE.write_text(reference())
