"""Says in a few ordinary sentences what a run or a sweep has shown. `Result.sentence` is the full statement."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from arc.metrics import METRICS
from debate.analysis.caveats import counts_in
from debate.analysis.comparison import Comparison
from debate.analysis.conclusion import is_informative, warning_of
from debate.analysis.labels import (
    arm_title,
    capitalised,
    count,
    listed,
    method_name,
    metric_title,
    percent,
    percent_interval,
    percent_with_interval,
)
from debate.analysis.result import Result

OUTCOMES = {
    "higher": "scored higher than",
    "lower": "scored lower than",
    "no difference": "scored about the same as",
    "inconclusive": "could not be told apart from",
    "uninformative": "could not be tested against",
}
FINDINGS = {
    "beats_voting": "beats voting",
    "loses_to_voting": "loses to voting",
    "no_difference": "no difference",
    "inconclusive": "cannot tell",
    "uninformative": "uninformative",
}


def answer_of(result: Result) -> list[str]:
    """Returns the sentences of a run's answer, without its advice and its caveats."""
    method = method_name(result.settings["protocol"])
    if not result.method_is_complete:
        done = f"{result.tasks_done} of {count(result.tasks, 'task')}"
        return [f"INCOMPLETE: the run has finished {done}, and has no score yet."]
    unfinished = [] if result.complete else ["INCOMPLETE: a control has not finished."]
    if not result.headline:
        return [*unfinished, f"The run has answers to {count(result.tasks_done, 'task')}, but no score."]
    if not result.comparisons:
        return [*unfinished, score_in_words(result, method)]
    lead, *others = result.comparisons
    others = [each for each in others if not each.is_against_one_model]
    said = [lead.claim, *against_other_controls(result, others)]
    return [*unfinished, *warning_of(result.finding, lead), *said]


def full_answer_of(result: Result) -> list[str]:
    """Returns a run's answer with the figures of every control and all its advice, but without its caveats."""
    return [result.sentence_without_caveats] if result.sentence else answer_of(result)


def score_in_words(result: Result, subject: str) -> str:
    """Gives the headline score and its interval in one sentence about `subject`."""
    assert result.headline
    score, tasks = percent(result.headline.score), count(result.tasks_scored, "task")
    interval = f"(95% interval {percent_interval(result.headline.interval)})"
    if result.score_name == "verdict.exact":
        return f"{capitalised(subject)} solved {score} of {tasks} {interval}."
    if METRICS[result.metric].has_two_attempts:
        return f"In two tries, {subject} solved {score} of {tasks} {interval}."
    return f"On {tasks}, the {metric_title(result.score_name)} of {subject} is {score} {interval}."


def against_other_controls(result: Result, comparisons: Sequence[Comparison]) -> list[str]:
    """Says in one sentence, without figures, how the method fared against the controls after the first."""
    controls = defaultdict(list)
    for each in comparisons:
        outcome = each.outcome if is_informative(each) else "uninformative"
        controls[OUTCOMES[outcome]].append(arm_title(each.arm or "", result.settings))
    parts = [f"{fared} {' or '.join(names) if 'not' in fared else listed(names)}" for fared, names in controls.items()]
    return [f"It {', and '.join(parts)}."] if parts else []


def only_samples(result: Result) -> bool:
    counts = counts_in(result.table.final())
    return counts["samples"] == counts["turns"]


def advice_of(result: Result) -> list[str]:
    """Returns one sentence on what would answer the question that the run leaves open, or none."""
    if result.comparisons:
        first, _, _ = result.comparisons[0].advice.partition(". ")
        return [f"{first.removesuffix('.')}."] if first else []
    is_imported = result.recorded_score is not None
    if result.headline and not (only_samples(result) or result.settings["controls"] or is_imported):
        return ["To learn whether it beats voting at the same cost, add --controls."]
    return []


def answer_of_sweep(results: Sequence[Result], names: Sequence[str]) -> list[str]:
    """Returns the sentences of a sweep's answer, without its caveats. `names` has a name for each result."""
    unfinished = sum(not result.complete for result in results)
    said = [f"INCOMPLETE: {unfinished} of {count(len(results), 'run')} did not finish."] if unfinished else []
    return [*said, *best_of(results, names), *against_voting(results)]


def best_of(results: Sequence[Result], names: Sequence[str]) -> list[str]:
    """Names the run with the highest headline score, if all runs were scored alike on the same tasks."""
    scored = [(each.headline, name, each) for each, name in zip(results, names, strict=True) if each.headline]
    if not scored:
        return ["No run has a score."]
    if len({(each.score_name, frozenset(row.content for row in each.table.final())) for _, _, each in scored}) > 1:
        return ["The runs differ in their tasks or their metric, so their scores are not ranked."]
    top, name, best = max(scored, key=lambda each: each[0].score)
    tied = sum(round(headline.score - top.score, 9) == 0 for headline, _, _ in scored)
    if len(scored) == 1:
        return [score_in_words(best, f"run {best.run}")]
    if tied > 1:
        said = f"{tied} of {len(scored)} runs share the highest score, {percent(top.score)}."
    else:
        said = f"Run {best.run} ({name}) has the highest score, {percent_with_interval(top)}."
    return [said] if tied == len(scored) else [said, "That order may be chance; `compare` tests two runs."]


def against_voting(results: Sequence[Result]) -> list[str]:
    """Counts the runs by how they fared against their own voting controls."""
    leads = [result.against_voting for result in results if result.against_voting]
    outcomes: Counter[str] = Counter(lead.outcome if is_informative(lead) else "uninformative" for lead in leads)
    parts = [f"{count(outcomes[name], 'run')} {fared} voting" for name, fared in OUTCOMES.items() if outcomes[name]]
    stricter = f", corrected for {len(leads)} comparisons" if len(leads) > 1 else ""
    return [f"In the tests against their own controls{stricter}, {listed(parts)}."] if parts else []
