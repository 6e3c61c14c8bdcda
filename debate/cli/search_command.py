"""Carries out a search, or prints its plan under --dry-run."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

from arc.terminal import printable, say
from debate.analysis.search_result import Racer
from debate.calls.blocking import wait_for
from debate.cli.ending import END_OF_A_DRY_RUN, command
from debate.cli.progress import Bar
from debate.display.phrases import count
from debate.display.run_sections import summary_of, warnings_of
from debate.display.search_sections import live_section, plan_section, race_section, racer_names
from debate.display.terminal import PIPED_WIDTH, console, out, print_json, table_of, wrapped
from debate.reading.searches import Search
from debate.running.search import plan_search, run_search
from debate.settings.config import build
from debate.settings.experiment import Experiment
from debate.settings.options import Options


class RaceBar(Bar):
    """Also shows who is still in after each step. Its line of progress names the step that it measures."""

    PROJECTS_COST = False  # The bar covers one step, and the money all of them.

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.stage = ""

    def begin_stage(self, title: str) -> None:
        self.stage = title

    def status(self) -> str:
        return f"{self.stage}: {super().status()}"

    def show_race(self, still_in: Sequence[Racer]) -> None:
        if not still_in:
            return
        self.names = self.names or dict(zip([each.run for each in still_in], racer_names(still_in)[1], strict=True))
        section, terminal = live_section(still_in, self.names), console(stderr=True)
        terminal.print(printable(section.title), style="bold")
        for part in (*table_of(section), *section.notes, ""):
            terminal.print(part)


def search_or_plan(
    experiments: Sequence[Experiment], at_cost: object, values: dict[str, Any], dry_run: bool, as_json: bool
) -> int:
    """Runs or plans the search, and returns the exit status."""
    options = build(Options, values)
    if dry_run:
        plan = wait_for(plan_search(experiments, at_cost, options))
        if as_json:
            print_json(asdict(plan))
        else:
            section = plan_section(plan)
            out(wrapped(section.title, PIPED_WIDTH), style="bold")
            out("", *table_of(section), "", *map(wrapped, [*section.notes, END_OF_A_DRY_RUN]))
        return 0
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # Ray prints there when a node is lost
        search = wait_for(run_search(experiments, at_cost, options, RaceBar()))
    for warning in warnings_of(search.confirmation) if search.confirmation else []:
        say(warning)
    if as_json:
        print_json(search.as_json())
    else:
        print_end(search, options)
    if search.stopped:
        say(search.stopped)
    return 0 if search.complete else 1


def print_end(search: Search, options: Options) -> None:
    race, test = race_section(search.figures), search.confirmation
    remarks, answer = race.notes
    out(wrapped(race.title, PIPED_WIDTH), style="bold")
    out("", *table_of(race), "")
    if test:
        summary = summary_of(test)
        out(wrapped(summary.title, PIPED_WIDTH), style="bold")
        out("", *table_of(summary), "")
    out(wrapped(f"{count(search.calls['sent'], 'call')} sent. {remarks}"))
    if test:
        out(f"Details: {command('debate show', options, test.name or test.run)}")
    out(f"Report: {command('plots report --open', options)}")
    if search.file:
        out(f"The winner, for --config: {shlex.quote(str(search.file))}")
    out("", wrapped(answer), style="bold")
