"""Prints the end of a run or a sweep: a heading, one table, what was spent, and last the answer."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from rich.console import RenderableType

from arc.terminal import say
from debate.analysis.effects import corrected_together
from debate.analysis.labels import (
    WORDINGS,
    count,
    dollars,
    full_titles,
    heading,
    listed,
    once_each,
    percent,
    percent_interval,
    points,
    rescored,
    set_name,
)
from debate.analysis.plain_answer import advice_of, answer_of, answer_of_sweep
from debate.analysis.result import Result
from debate.analysis.variants import headlines_over_wordings
from debate.cli.console import PIPED_WIDTH, height, out, wrapped
from debate.cli.score_tables import arms_table, list_of_runs
from debate.settings.options import Options
from debate.store.records import PLANTED

MAX_LINES = 20


def print_ending(result: Result, options: Options) -> None:
    """Prints the end of one run in at most MAX_LINES lines, after its warnings.

    Hints and empty lines are the first to make room. Caveats that still do not fit go to standard error, and the answer
    says how many there are.
    """
    title = wrapped(f"{heading(result)}{'. ' + rescored(result) if result.rescored else ''}", PIPED_WIDTH)
    arms = [arm for arm in result.arms if ":" not in arm and arm != PLANTED]  # `show` has each model's own vote
    scores = [arms_table(result, arms)] if arms else []
    details = f"Details: {command('debate show', options, result.name or result.run)}"
    spent = on_few_lines(spend_of(result), details)
    report = f"Report: {command('plots report --open', options)}"
    answer, advice, caveats = [*probe_of(result), *answer_of(result)], advice_of(result), result.remarks

    def fits(body: Sequence[RenderableType], sentences: Sequence[str]) -> bool:
        return height(title, *body, wrapped(" ".join(sentences))) <= MAX_LINES

    sentences = [*answer, *advice, *caveats]
    bodies: list[list[RenderableType]] = [
        ["", *scores, "", *spent, report, ""],
        ["", *scores, "", *spent, ""],
        [*scores, *spent, ""],
        [*scores, *spent],
    ]
    body = next((body for body in bodies if fits(body, sentences)), bodies[-1])
    kept = len(caveats)
    if not fits(body, sentences):
        sentences = [*answer, *caveats]
    while kept and not fits(body, sentences):
        kept -= 1
        sentences = [*answer, *caveats[:kept], f"See {count(len(caveats) - kept, 'more caveat')} above, or in `show`."]
    for warning in [*result.warnings_beyond_remarks, *caveats[kept:]]:
        say(warning)
    out(title, style="bold")
    out(*body)
    out(wrapped(" ".join(sentences)), style="bold")


def probe_of(result: Result) -> list[str]:
    """Returns a sentence on the planted wrong answer, if the run had one."""
    probe = result.probe
    if not probe:
        return []
    rate = f" ({percent(probe.rate)} by task, 95% interval {percent_interval(probe.interval)})" if probe.shown else ""
    return [f"Agents adopted the planted wrong answer {probe.adopted} of {probe.shown} times{rate}."]


def print_ending_of_sweep(results: Sequence[Result], options: Options) -> None:
    """Prints the end of a sweep, with one row for each run. What several runs have to say is said once."""
    results = corrected_together(results)
    for warning in once_each([(result.run, result.warnings_beyond_remarks) for result in results]):
        say(warning)
    shared, titles = split_titles(results)
    out(wrapped(f"A sweep of {count(len(results), 'run')}{shared and ': '}{shared}", PIPED_WIDTH), style="bold")
    out("", *list_of_runs(results, titles), "")
    spent = f"{calls_of(results)}. Runs share calls, so their costs overlap."
    out(*on_few_lines(spent, f"Details: {command('debate show RUN', options)}"))
    out(f"Report: {command('plots report --open', options)}", "")
    remarks = dict.fromkeys(filter(None, map(rescored, results)))
    caveats = once_each([(result.run, result.remarks) for result in results])
    answer = " ".join([*answer_of_sweep(results, titles), *remarks, *caveats])
    out(*map(wrapped, [*spreads_of(results), answer]), style="bold")


def split_titles(results: Sequence[Result]) -> tuple[str, list[str]]:
    """Returns what the runs' titles and sets of tasks share, and for each run the rest."""
    titles = [title.split(", ") for title in full_titles(results)]
    columns = zip(*(parts[:-1] for parts in titles), strict=False)
    shared = [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, columns)]
    names = [parts[len(shared) :] for parts in titles]
    # A sweep can score one run in several ways, which are no part of its title.
    for ways in (
        [f"pool {each.pool}" for each in results],
        [f"metric {each.provenance.compared}" for each in results],
        [f"margin {100 * each.comparisons[0].margin:g}" if each.comparisons else "" for each in results],
    ):
        if len(set(ways) - {""}) > 1:
            names = [[*name, way] for name, way in zip(names, ways, strict=True)]
    sets = list(map(set_name, results))
    if len(set(sets)) == 1:
        shared.append(sets[0])
    else:
        names = [[*name, each] for name, each in zip(names, sets, strict=True)]
    return ", ".join(shared), [", ".join(filter(None, name)) for name in names]


def spreads_of(results: Sequence[Result]) -> list[str]:
    """Returns a sentence for each set of runs that differ only in the wording of their prompts."""
    names = dict(zip((result.run for result in results), full_titles(results, ignore=WORDINGS), strict=True))
    return [
        f"{names[spread.runs[0]]}, over {len(spread.runs)} wordings: the mean score is {percent(spread.mean)} "
        f"(95% interval {percent_interval(spread.interval)}), and the wordings have a standard deviation of "
        f"{points(spread.standard_deviation)} points."
        for spread in headlines_over_wordings(results)
    ]


def calls_of(results: Sequence[Result]) -> str:
    """Counts this command's calls, as in "12 calls sent and 4 reused"."""
    calls = {kind: sum(result.calls[kind] for result in results) for kind in ("sent", "reused", "retried", "failed")}
    sent = f"{count(calls.pop('sent'), 'call')} sent"
    return listed([sent, *(f"{number:,} {kind}" for kind, number in calls.items() if number)])


def spend_of(result: Result) -> str:
    """Says what the command sent and what the whole run has cost, in dollars or else in tokens."""
    tokens = (result.tokens["prompt"] or 0) + (result.tokens["completion"] or 0)
    total = dollars(result.cost_usd) if result.cost_usd else count(tokens, "token") if tokens else None
    about = "about " if result.tokens_estimated else ""
    return f"{calls_of([result])}, {about}{total} in all." if total else f"{calls_of([result])}."


def on_few_lines(sentence: str, hint: str) -> list[str]:
    """Puts a hint beside a sentence if both fit on one line. A hint holds a command, so it is never broken."""
    return [f"{sentence} {hint}"] if height(f"{sentence} {hint}") == 1 else [wrapped(sentence), hint]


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
