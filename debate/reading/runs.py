"""Reads a store's runs. It needs no key and no model, and runs none of the code that made them."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from arc import InputError
from arc.metrics import checked_metric
from debate.analysis.comparison import Series, TaskScore
from debate.analysis.conclusion import between_runs, corrected_together
from debate.analysis.methods import Family, checked_sizes, template_names
from debate.analysis.rescoring import Scoring
from debate.analysis.result import Result
from debate.analysis.search_result import SearchResult, search_result
from debate.analysis.summaries import own_result
from debate.analysis.transcript import Transcript, all_transcripts, transcripts
from debate.display.documents import as_html
from debate.display.list_sections import list_of_runs
from debate.display.names import families_of, full_titles
from debate.display.wording import once_each, sentences_of
from debate.reading.frames import Row, run_row, task_rows, turn_rows
from debate.reading.origin import Origin
from debate.reading.searches import Search, stored_search
from debate.reading.worded import WordedComparison, WordedResult
from debate.settings.groups import DEFAULT_METRIC
from debate.store.activity import running_now
from debate.store.ledger import Ledger
from debate.store.public import PublicStore
from debate.store.run import Run
from debate.store.search_runs import candidates_by_search, searches_by_candidate, test_of
from debate.store.store import Damaged, Store

if TYPE_CHECKING:
    from pandas import DataFrame

NUMBERS = re.compile("score|cost_usd|tokens|difference|confidence_|copy_input|p_value|p_uncorrected|passed")


class Runs:
    """Gives access to the runs of one store. `with` closes the store.

    Wherever a method takes a run, that is its name, its id or the first characters of its id.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        metric: str | None = None,
        price: Sequence[float] | str | None = None,
        verdict: Any = None,
    ) -> None:
        self._scoring = Scoring.of(metric, price, verdict)
        self._store = Store(Path(folder))
        self.folder = self._store.folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: Any) -> None:
        self._store.__exit__(*raised)

    def __len__(self) -> int:
        return len(self._store.runs())

    def __iter__(self) -> Iterator[WordedResult]:
        """Yields every run's result, oldest first."""
        return iter(self.results())

    def __getitem__(self, run: str) -> WordedResult:
        """Returns a run's result, as `debate.run` gave it."""
        return self._worded(own_result(self._store, self._store.run(run), self._scoring))

    def _repr_html_(self) -> str:
        results = self.results()
        caveats = once_each([(result.name or result.run, result.notes_on_conclusion) for result in results])
        section = list_of_runs(results, full_titles(results))
        return as_html(section._replace(title=f"{section.title} in {self.folder}", notes=caveats))

    def _worded(self, result: Result) -> WordedResult:
        return WordedResult.of(result, Origin(self.folder.absolute(), result.run))

    def _runs(self, runs: Sequence[str]) -> list[Run]:
        return list(map(self._store.run, runs or self.settings()))

    def under(self, metric: str) -> "Runs":
        """Returns the same open store, scored by another metric."""
        other = copy.copy(self)
        other._scoring = replace(self._scoring, metric=checked_metric(metric))
        return other

    def public(self) -> "Runs":
        """Returns the same open store without addresses, folders and secret words, as it may be shown to others."""
        other = copy.copy(self)
        other._store = PublicStore(self._store)
        return other

    def results(self, runs: Sequence[str] | None = None) -> list[WordedResult]:
        """Returns the results of these runs, or of all. A damaged run is left out with a warning."""
        results = []
        for run in self._store.runs() if runs is None else map(self._store.run, runs):
            try:
                results.append(self._worded(own_result(self._store, run, self._scoring)))
            except Damaged as error:
                self._store.leave_out(run.id, error)
        return results

    def settings(self) -> dict[str, dict[str, Any]]:
        """Returns each run's settings by its id, without scoring any run."""
        return {run.id: run.settings.as_dict() for run in self._store.runs()}

    def _sizes(self) -> dict[str, Sequence[str]]:
        """Returns the parameters that each run's protocol declares as sizes, without scoring any run."""
        return {run.id: run.sizes for run in self._store.runs()}

    def names(self) -> dict[str, str]:
        """Returns the names of the runs that have one, by id."""
        return {run.id: run.name for run in self._store.runs() if run.name}

    def searches(self) -> list[Search]:
        """Returns the store's searches, as far as they have come. They are always scored as they were run."""
        return [stored_search(self._store, result) for result in self._searches()]

    def _searches(self, with_run: str | None = None) -> list[SearchResult]:
        """Returns the figures of all searches, or of those that have this id or whose winner this run tested."""
        found = candidates_by_search(self._store.runs()) if self._candidates() else {}
        return [
            search_result(self._store, candidates)
            for id, candidates in found.items()
            if with_run in (None, id, test_of(candidates))
        ]

    def _candidates(self) -> set[str]:
        """Returns the ids of the runs that were candidates in a search."""
        return set(searches_by_candidate(self._store))

    def running(self) -> set[str]:
        """Returns the ids of the runs that some process is running now."""
        return running_now(self.folder)

    def paid(self) -> dict[str, float]:
        """Returns the most that each run's own requests can have cost. Their sum counts a shared call once."""
        return Ledger(self._store).spent_by_run()

    def table(self, *runs: str) -> "DataFrame":
        """Returns a data frame with a row for each of these runs, or for every run."""
        return frame(map(run_row, self.results(runs or None)), ["run", "name", "score", "cost_usd"])

    def tasks(self, *runs: str) -> "DataFrame":
        """Returns a data frame with a row for each run, arm and finished task, averaged over tests and repeats."""
        rows = (row for result in self.results(runs or None) for row in task_rows(result))
        return frame(rows, ["run", "name", "arm", "task"])

    def turns(self, *runs: str, replies: bool = False) -> "DataFrame":
        """Returns a data frame with a row for each turn of each arm. With `replies` it has their texts too."""
        cases = (case for run in self._runs(runs) for case in self.transcripts(run.id))
        rows = (row for case in cases for row in turn_rows(case, replies))
        return frame(rows, ["run", "name", "arm", "task", "round", "seat", "model"])

    def scores(self, run: str, arm: str = "debate") -> dict[str, TaskScore]:
        """Returns an arm's final score and one repeat's spend on each scored task, by the task's content hash."""
        result = self._in_own_metrics()[run]
        return dict(Series.of(run, result.table.final(arm), self.metric_of([result])).tasks)

    def caveats(self, names: Mapping[str, str]) -> dict[str, list[str]]:
        """Returns each run's caveats by its id. `names` says what to call each run in them."""
        return {id: sentences_of(self._in_own_metrics()[id].notes_beside_others, name) for id, name in names.items()}

    def methods(self, results: Sequence[Result], sizes: str | None = None) -> list[Family]:
        """Groups these results by method. Each group has a `name` and its `runs`. `sizes` is the value of --size."""
        return families_of(results, checked_sizes(sizes, self.settings().values()))

    def templates(self, results: Sequence[Result]) -> dict[str, str]:
        """Returns a short name for each result's templates, by run. Only an edit gives two runs two names."""
        return template_names(results)

    def metric_of(self, results: Sequence[Result]) -> str:
        """Returns the metric by which these results are compared: the one asked for, or theirs, or else exact."""
        metrics = {result.provenance.compared for result in results}
        return self._scoring.metric or (metrics.pop() if len(metrics) == 1 else DEFAULT_METRIC)

    def in_one_metric(self, results: Sequence[WordedResult]) -> list[WordedResult]:
        """Returns the results, each scored in the metric that `metric_of` gives for them all."""
        metric = self.metric_of(results)
        return [each if each.provenance.compared == metric else self.under(metric)[each.run] for each in results]

    def task_ids(self, run: str) -> list[str]:
        """Returns the ids of a run's tasks, in the run's order."""
        return self._store.run(run).taken

    def transcripts(self, run: str | Result, task: str | None = None) -> Iterator[Transcript]:
        """Yields a run's transcripts, or those on one task. Give the run's result to save scoring its votes again."""
        scored = self._store.run(run if isinstance(run, str) else run.run)
        votes = (self[run] if isinstance(run, str) else run).strongest_vote if scored.votes else {}
        if task is None:
            return all_transcripts(self._store, scored, self._scoring, votes)
        return iter(transcripts(self._store, scored, self._store.task(scored, task), self._scoring, votes))

    def effects(self, results: Sequence[WordedResult], against: str | None = None) -> dict[str, WordedComparison]:
        """Returns each run's paired difference from the run `against`, or else from its own voting control.

        A run needs only its method's arm to be complete. The differences are in one metric, and are corrected for
        their number.
        """
        if against is None:
            corrected = self.corrected(self.in_one_metric(results))
            return {each.run: each.comparisons[0] for each in corrected if each.against_voting}
        baseline = refuse_incomplete(self._in_own_metrics()[against])
        others = [each for each in results if each.method_is_complete and each.final and each.run != baseline.run]
        comparisons = between_runs([(other, baseline) for other in others], self.metric_of(results))
        return {other.run: WordedComparison.of(each) for other, each in zip(others, comparisons, strict=True)}

    def corrected(self, results: Sequence[Result]) -> list[WordedResult]:
        """Returns the results with their comparisons with voting, and their findings, corrected for their number."""
        return list(map(self._worded, corrected_together(results)))

    @overload
    def compare(
        self, run: str, other: str, metric: str | None = ..., include_incomplete: bool = ..., margin: float | None = ...
    ) -> WordedComparison: ...

    @overload
    def compare(
        self,
        run: str,
        other: list[str],
        metric: str | None = ...,
        include_incomplete: bool = ...,
        margin: float | None = ...,
    ) -> list[WordedComparison]: ...

    def compare(
        self,
        run: str,
        other: str | list[str],
        metric: str | None = None,
        include_incomplete: bool = False,
        margin: float | None = None,
    ) -> WordedComparison | list[WordedComparison]:
        """Tests a run against another, task by task. Given a list of others, it corrects for their number."""
        ids = [run, other] if isinstance(other, str) else [run, *other]
        if margin is not None and not 0 < margin < 100:
            raise InputError("the margin is in points, above 0 and below 100")
        results = [self._in_own_metrics()[id] for id in ids]
        first, *others = results if include_incomplete else map(refuse_incomplete, results)
        tested = between_runs(
            [(first, each) for each in others], metric or self.metric_of(results), margin and margin / 100
        )
        comparisons = list(map(WordedComparison.of, tested))
        return comparisons[0] if isinstance(other, str) else comparisons

    def _in_own_metrics(self) -> "Runs":
        """Returns the same store with each run under its own metric. The kept results have every metric's rows."""
        other = copy.copy(self)
        other._scoring = replace(self._scoring, metric=None)
        return other


def refuse_incomplete(result: WordedResult) -> WordedResult:
    if not result.method_is_complete:
        raise InputError(f"run {result.run} is incomplete; finish it, or add --include-incomplete")
    return result


def frame(rows: Iterable[Row], columns_if_empty: list[str]) -> "DataFrame":
    """Makes a data frame. An unknown figure is NaN, even in a column of costs or scores that holds nothing else."""
    import pandas

    listed = list(rows)
    made = pandas.DataFrame(listed, columns=None if listed else columns_if_empty)
    return made.astype(
        {column: float for column in made.columns if NUMBERS.search(column) and made[column].isna().all()}
    )
