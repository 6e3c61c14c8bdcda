"""Finds the paired difference that a table, a figure or the report shows for a run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from arc.difference import Standard
from debate.analysis import caveats
from debate.analysis.comparison import Comparison, Entrant, compare
from debate.analysis.conclusion import of_a_run
from debate.analysis.labels import method_name, trained_mark
from debate.analysis.looks import standard_of
from debate.analysis.result import Result
from debate.settings.groups import DEFAULT_METRIC
from debate.store.run import Run


class ScoredRun(NamedTuple):
    run: Run
    result: Result
    earlier: Sequence[Run] = ()
    """The smaller draws of the same experiment that were run before it."""

    @property
    def name(self) -> str:
        partial = "" if self.result.method_is_complete else " (partial)"
        return f"{self.run.name or self.run.id}{partial}{trained_mark(self.result.trained_on)}"

    def caveats(self, name: str) -> list[str]:
        thought = self.result.turns["reasoned_unasked"]
        return [
            *caveats.of_the_scores(self.run, self.result.trained_on, thought, name),
            *caveats.earlier_look(self.run, self.earlier, name),
            *caveats.unusual_vote(self.result.settings, self.result.table.final(), name),
        ]


def usual_metric(results: Sequence[Result]) -> str:
    """Returns the metric of the runs' comparisons, or else their headline metric. Where they differ it is exact."""
    metrics = {result.provenance.compared for result in results if result.comparisons}
    metrics = metrics or {result.metric for result in results}
    return metrics.pop() if len(metrics) == 1 else DEFAULT_METRIC


def against_opening(scored: ScoredRun, metric: str) -> Comparison | None:
    """Compares a run without controls with its own first answers, if anything came after those."""
    run, result, table = scored.run, scored.result, scored.result.table
    counts = caveats.counts_in(table.final())
    is_decided = run.settings.has_judge or counts["returned"]
    if not (result.method_is_complete and (len(result.by_round) > 1 or is_decided) and table.final()):
        return None
    opening = Entrant("a vote on its opening round" if run.settings.has_judge else "its opening round", table.opening())
    standard = replace(standard_of(run), level=Standard().level, margin_tail=Standard().margin_tail)
    [effect] = compare([(Entrant(method_name(run.settings.protocol), table.final()), opening)], metric, standard)
    if len(result.by_round) == 1 and not (run.settings.has_judge or effect.wins or effect.losses):
        return None  # it returned what its opening round would have given, as a plain vote does
    # The run's own verdict ranks the opening round only if agents of the panel gave it and more followed.
    ranked = [
        row
        for row in opening.rows
        if len(result.by_round) > 1 and row.counts.get("by_helpers", 0) < row.counts["turns"]
    ]
    effect = effect.remarking(*caveats.unusual_vote(result.settings, ranked, opening.name))
    return of_a_run(effect, run).remarking(
        *scored.caveats(caveats.THIS_RUN),
        "Simply drawing more samples might gain as much. Only a voting control can rule that out.",
    )


def between_runs(pairs: Sequence[tuple[ScoredRun, ScoredRun]], metric: str, margin: float) -> list[Comparison]:
    """Compares the methods of each pair of runs, each under its own pool and verdict.

    The correction covers these pairs, and also the rest of a sweep from which one of the runs was picked.
    """
    if not pairs:
        return []
    possible = max(choices(one.run, other.run) for pair in pairs for one, other in (pair, pair[::-1]))
    sizes = [standard_of(each.run).tasks_available for pair in pairs for each in pair]
    standard = Standard(
        margin=margin,
        further_comparisons=max(0, possible - len(pairs)),
        tasks_available=min(filter(None, sizes), default=None),
    )
    rivals = [(entrant(first), entrant(second)) for first, second in pairs]
    comparisons = []
    for (first, second), each in zip(pairs, compare(rivals, metric, standard), strict=True):
        for side, other in ((first, second), (second, first)):
            name = side.run.name or side.run.id
            each = each.remarking(*side.caveats(name), *caveats.stopped_early(side.run, name))
            if choices(side.run, other.run) > 1:
                each = each.remarking(*caveats.one_of_a_sweep(side.run, name))
        each = each.remarking(*caveats.another_metric(first.run, metric, first.run.name or first.run.id))
        varies = [(side.run.name or side.run.id, side.result.varies_its_turns) for side in (first, second)]
        each = each.remarking(*caveats.uneven_stopping(varies))
        if first.run.pool != second.run.pool:
            each = each.remarking("In only one of the two runs did the verdict choose among the answers of all rounds.")
        left_out = {side.run.tasks[task] for side in (first, second) for task in side.run.skipped}
        comparisons.append(each.model_copy(update={"skipped": len(left_out)}))
    return comparisons


def entrant(scored: ScoredRun) -> Entrant:
    return Entrant(scored.name, scored.result.table.final())


def choices(run: Run, rival: Run) -> int:
    """Returns how many runs of its sweep could have been set against the rival in this run's place."""
    return max(1, run.sweep_size - Counter(run.sweep)[rival.id])
