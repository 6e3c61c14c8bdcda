"""Prints the end of a run or a sweep: a heading, one table, what was spent, and last the answer."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from arc.terminal import say
from debate.analysis.conclusion import corrected_together
from debate.analysis.result import Result, Spent
from debate.display.list_sections import end_of_sweep
from debate.display.phrases import count, listed
from debate.display.run_sections import summary_of, warnings_of
from debate.display.sections import Section
from debate.display.spending import spend_beyond_results
from debate.display.terminal import PIPED_WIDTH, out, table_of, wrapped
from debate.display.wording import once_each
from debate.settings.options import Options
from debate.store.ledger import Ledger
from debate.store.store import Store

END_OF_A_DRY_RUN = (
    "Nothing was sent. The estimate assumes that no method stops early, that no unreadable answer needs a second "
    "call, and that an agent with --tools runs code at every step."
)


def print_ending(result: Result, options: Options) -> None:
    for warning in warnings_of(result):
        say(warning)
    with Store(options.out) as store:
        ledger = Ledger(store)
        booked = Spent(tokens=int(ledger.tokens([result.run])), cost_usd=ledger.spent([result.run]))
    calls = " ".join([f"{calls_of([result])}.", *spend_beyond_results(result, booked)])
    print_with_hints(summary_of(result), calls, command("debate show", options, result.name or result.run), options)


def print_ending_of_sweep(results: Sequence[Result], options: Options) -> None:
    """Prints the end of a sweep, with one row for each run. What several runs have to say is said once."""
    for warning in once_each([(result.run, result.notices_beyond_conclusion) for result in results]):
        say(warning)
    calls = f"{calls_of(results)}. Runs share calls, so their costs overlap."
    print_with_hints(end_of_sweep(corrected_together(results)), calls, command("debate show RUN", options), options)


def print_with_hints(section: Section, calls: str, details: str, options: Options) -> None:
    """Prints a section whose last note is the answer. The commands that show more stand before that."""
    *remarks, answer = section.notes
    out(wrapped(section.title, PIPED_WIDTH), style="bold")
    out("", *table_of(section), "", wrapped(" ".join([calls, *remarks])))
    out(f"Details: {details}", f"Report: {command('plots report --open', options)}", "")
    out(wrapped(answer), style="bold")


def calls_of(results: Sequence[Result]) -> str:
    """Counts this command's calls, as in "12 calls sent and 4 reused"."""
    calls = {kind: sum(result.calls[kind] for result in results) for kind in ("sent", "reused", "retried", "failed")}
    sent = f"{count(calls.pop('sent'), 'call')} sent"
    return listed([sent, *(f"{number:,} {kind}" for kind, number in calls.items() if number)])


def command(words: str, options: Options, *arguments: str) -> str:
    """Spells out a command of ours for the same store, ready to be pasted into a shell."""
    where = [] if options.out == Options().out else ["--out", str(options.out)]
    return " ".join([this_python(), "-m", words, *map(shlex.quote, [*arguments, *where])])


def this_python() -> str:
    """Returns this Python as the user would type it. scripts/debate.sh runs one that the shell has not activated."""
    program = Path(sys.executable)
    if Path(shutil.which("python") or "/").parent == program.parent:
        return "python"
    is_below = program.parent.parent.is_relative_to(Path.cwd())
    return shlex.quote(str(program.relative_to(Path.cwd()) if is_below else program))
