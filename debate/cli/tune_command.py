"""Runs the `tune` command and prints its figures."""

import importlib.util
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.progress import track

from arc import InputError
from arc.files import expanded
from arc.terminal import say
from debate.cli.progress import LOG_SECONDS
from debate.display.phrases import count
from debate.display.terminal import console, out, print_json, table
from debate.models.providers import SHORTHANDS
from debate.training.chat_export import TASKS_SUFFIX
from debate.training.examples import read_examples, split

if TYPE_CHECKING:
    from debate.training.tuning import Tuned


def tune_model(file: Path, model: str, to: Path, steps: int, as_json: bool) -> None:
    """Checks the model and the file, tunes the model, and prints how it did before and after."""
    spec = SHORTHANDS.get(model, model)
    if not spec.startswith("hf/"):
        raise InputError("tune needs a model's weights: give --model hf/Org/Name, or hf/ and a folder")
    if not importlib.util.find_spec("peft"):
        raise InputError('tune needs its extra: pip install ".[tune]"')
    examples = read_examples(expanded(file))
    split(examples)  # so that a refusal does not wait for torch
    if not all(example.task for example in examples):
        say(
            f"No *{TASKS_SUFFIX} beside {file} names every example's task. Those are held out by their opening "
            "message, and a run cannot say whether it scores their tasks."
        )
    from debate.training.tuning import tune

    tuned = tune(examples, spec.removeprefix("hf/"), expanded(to), steps, counted)
    if as_json:
        print_json(tuned)
    else:
        print_figures(tuned)


def counted(title: str, start: int, end: int) -> Iterator[int]:
    """Counts from `start` to `end`, and shows the progress as a bar in a terminal or as lines in a log."""
    terminal = console(stderr=True)
    if terminal.is_terminal:
        yield from track(range(start, end), title, total=end, completed=start, console=terminal, transient=True)
        return
    logged = -float("inf")
    for number in range(start, end):
        if time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            say(f"{title}: {number}/{end}")
        yield number


def print_figures(tuned: "Tuned") -> None:
    from debate.training.tuning import MOST_EVALUATED

    examples = tuned.examples
    out(
        f"Tuned for {count(tuned.steps, 'step')}, each on one of {count(examples['training'], 'example')}. "
        f"On {examples['evaluated']} of the {count(examples['held_out'], 'example')} of the held-out tasks:"
    )
    relations = f"relation accuracy, of {examples['relations_evaluated']}"
    rows = [
        ("loss", tuned.loss_before, tuned.loss_after),
        ("valid syntax", tuned.valid_syntax_before, tuned.valid_syntax_after),
        (relations, tuned.relation_accuracy_before, tuned.relation_accuracy_after),
    ]
    out(table(("", "before", "after"), [row for row in rows if row[1] is not None]))
    if tuned.commonest_relation and tuned.commonest_relation_accuracy is not None:
        out(f"Always answering {tuned.commonest_relation} has an accuracy of {tuned.commonest_relation_accuracy:.3f}.")
    if examples["evaluated"] < min(MOST_EVALUATED, examples["held_out"]):
        out(f"With more --steps, more examples are evaluated, up to {MOST_EVALUATED}.", style="dim")
    out(f"Seat it with --model {shlex.quote(tuned.model)}", style="dim")
