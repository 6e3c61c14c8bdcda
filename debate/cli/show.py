"""Implements `debate show` and `debate compare`."""

from typing import Any

from arc.terminal import say
from debate.analysis.search_result import SearchResult
from debate.cli.transcript_text import print_examples, print_transcript
from debate.display.list_sections import differing_settings, pair_of_runs
from debate.display.names import heading
from debate.display.run_sections import by_task, details_of, the_answer, warnings_of
from debate.display.search_sections import race_section
from debate.display.terminal import PIPED_WIDTH, out, print_json, print_section, table_of, wrapped
from debate.reading.runs import Runs
from debate.reading.searches import search_as_json
from debate.store.search_runs import searches_by_candidate


def show_run(runs: Runs, run: str, as_json: bool) -> None:
    with runs:
        if run in searches_by_candidate(runs._store).values():
            show_search(runs._searches(run)[0], as_json)
            return
        result = runs[run]
        if as_json:
            print_json(result)
            return
        tasks, races = runs.task_ids(run), list(map(race_section, runs._searches(result.run)))
    for warning in warnings_of(result):
        say(warning)
    out(wrapped(heading(result), PIPED_WIDTH), style="bold")
    for section in (*details_of(result), by_task(result, tasks), *races, the_answer(result)):
        print_section(section)


def show_search(search: SearchResult, as_json: bool) -> None:
    if as_json:
        print_json(search_as_json(search))
        return
    print_section(race_section(search))
    if search.test:
        out(f"Its test is run {search.test.name or search.test.run}.")


def show_task(runs: Runs, run: str, task: str, prompts: bool) -> None:
    with runs:
        transcripts = list(runs.transcripts(run, task))
        if not transcripts:
            out(f"The run has not reached task {task}.")
            return
        print_examples(transcripts[0].puzzle)
        for transcript in transcripts:
            print_transcript(transcript, prompts)


def compare_runs(runs: Runs, run: str, others: list[str], as_json: bool, **standards: Any) -> None:
    with runs:
        comparisons = runs.compare(run, others, **standards)
        if as_json:
            print_json(comparisons if len(comparisons) > 1 else comparisons[0])
            return
        results = [runs[id] for id in (run, *others)]
        has_other_templates = len(set(runs.templates(results).values())) > 1
    if has_other_templates:
        say("These runs used different prompt templates.")
    if not (settings := differing_settings(results)).is_empty:
        out(*table_of(settings), *settings.notes)
    for comparison, other in zip(comparisons, results[1:], strict=True):
        pair = pair_of_runs(comparison, [results[0], other])
        out("", *table_of(pair), "")
        out(*map(wrapped, pair.notes), style="bold")
