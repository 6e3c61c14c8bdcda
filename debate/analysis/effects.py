"""Finds the paired difference that a table, a figure or the report shows for a run."""

from collections.abc import Sequence
from typing import NamedTuple

from arc.difference import Standard
from debate.analysis import caveats
from debate.analysis.comparison import Comparison, Entrant, compare
from debate.analysis.conclusion import against_voting, finding_of
from debate.analysis.labels import method_name, trained_mark
from debate.analysis.looks import standard_among, standard_of
from debate.analysis.result import Result
from debate.store.run import Run


class ScoredRun(NamedTuple):
    run: Run
    result: Result

    @property
    def name(self) -> str:
        partial = "" if self.result.method_is_complete else " (partial)"
        return f"{self.run.name or self.run.id}{partial}{trained_mark(self.result.trained_on)}"

    def caveats(self, name: str) -> list[str]:
        thought = self.result.turns["reasoned_unasked"]
        return [
            *caveats.of_the_scores(self.run, self.result.trained_on, thought, name),
            *caveats.unusual_vote(self.result.settings, self.result.table.final(), name),
        ]


def corrected_together(results: Sequence[Result]) -> list[Result]:
    """Returns the results as the rows of one table, with their tests against voting corrected for their number."""
    tests = sum(result.against_voting is not None for result in results)
    return [one_among(tests, result) for result in results]


def one_among(tests: int, result: Result) -> Result:
    own = result.against_voting
    if own is None or tests == 1:
        return result
    method = Entrant(method_name(result.settings["protocol"]), result.table.final())
    standard = standard_among(tests, result.look, own.margin)
    stricter = against_voting(method, result.table, result.voting_rules, own.metric, standard)
    kept = {name: getattr(own, name) for name in ("primary", "arm", "skipped", "first")}
    comparisons = [stricter.model_copy(update=kept).remarking(*own.caveats), *result.comparisons[1:]]
    finding = finding_of(comparisons)
    return result.model_copy(update={"comparisons": comparisons, "finding": finding})


def between_runs(
    pairs: Sequence[tuple[ScoredRun, ScoredRun]], metric: str, margin: float, further: int = 0
) -> list[Comparison]:
    """Compares the methods of each pair of runs, each under its own pool and verdict.

    The correction covers these pairs and `further` others.
    """
    if not pairs:
        return []
    sizes = [standard_of(each.run).tasks_available for pair in pairs for each in pair]
    standard = Standard(
        margin=margin, further_comparisons=further, tasks_available=min(filter(None, sizes), default=None)
    )
    rivals = [(entrant(first), entrant(second)) for first, second in pairs]
    comparisons = []
    for (first, second), each in zip(pairs, compare(rivals, metric, standard), strict=True):
        for side in (first, second):
            name = side.run.name or side.run.id
            each = each.remarking(*side.caveats(name), *caveats.stopped_early(side.run, name))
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
