"""Makes a figure's section: the caption that says what is shown and what weakens it, and the numbers."""

from collections.abc import Mapping, Sequence

from debate.analysis.notes import Note, another_metric, distinct
from debate.analysis.result import Result, Standing
from debate.display.names import described, labels_of, rescored, short_names, split_labels, tasks_text, trained_mark
from debate.display.phrases import some_of
from debate.display.sections import Section
from debate.display.wording import once_each, sentences_of
from plots.chart import Record

INTERVALS = "Vertical lines are 95% intervals."


def score_record(standing: Standing | None, metric: str) -> Record:
    """Returns a score together with the name of its metric, from which a figure names its axis."""
    found = standing.named(metric) if standing else None
    assert found
    return {"metric": metric, "score": found.score, "low": found.interval[0], "high": found.interval[1]}


def own_notes(result: Result) -> list[Note]:
    return [*result.notes_beside_others, *another_metric(result.planned_metrics, result.score_name)]


def section_of(
    subject: str,
    results: Sequence[Result],
    records: Sequence[Record],
    remarks: Sequence[str] = (),
    notes: Mapping[str, Sequence[Note]] | None = None,
    shared: str | None = None,
) -> Section:
    """Returns the section of a figure of these runs. Its title says what they share, since their labels do not.

    `notes` holds each run's by its id, where they are not just `own_notes`. Equal ones are said once.
    """
    by_run = {result.run: distinct(notes[result.run] if notes else own_notes(result)) for result in results}
    if shared is None:
        shared = split_labels(labels_of(described(results)))[0]
    tasks = some_of(list(dict.fromkeys(map(tasks_text, results))))
    name = f" of {results[0].name}" if len(results) == 1 and results[0].name else ""
    merged = once_each(list(zip(short_names(results)[1], by_run.values(), strict=True)))
    caveats = {run: " ".join(sentences_of(own)) for run, own in by_run.items()}
    return Section(
        title=f"{subject}{name}, on {tasks}{shared and f' ({shared})'}.",
        notes=[*filter(None, [*remarks, *dict.fromkeys(map(rescored, results))]), *merged],
        records=[record | {"caveats": caveats[record.get("run", results[0].run)]} for record in records],
    )


def marks_of(results: Sequence[Result]) -> str:
    """Returns the warnings that follow a label of these runs, because they must be seen even without the caption."""
    partial = "" if all(result.method_is_complete for result in results) else " (partial)"
    return partial + trained_mark(max((result.trained_on for result in results), key=len))
