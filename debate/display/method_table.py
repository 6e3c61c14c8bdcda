"""Builds the table of `--at-cost`, which has a row for each method at one spend per task."""

from collections import Counter
from collections.abc import Sequence

from arc.metrics import is_of_agents, metric_named
from debate.analysis.at_cost import MethodAtCost, MethodsAtCost
from debate.analysis.methods import other_sizes
from debate.analysis.result import Result
from debate.analysis.voting_at_cost import TaskBudget, VoteAtCost
from debate.display import captions
from debate.display.names import set_name, sizes_in_words, vote_title
from debate.display.paper import (
    FIELDS,
    Field,
    Record,
    chosen_fields,
    difference_record,
    section_of,
    with_brackets,
    with_ends,
)
from debate.display.phrases import listed, per_task_text, with_unit
from debate.display.sections import Section
from debate.store.spec import flat


def against_voting(scored: MethodsAtCost) -> list[MethodAtCost]:
    """Returns the methods, and last the strongest voting if the runs hold the samples for it."""
    votes = scored.votes()
    return scored.against_voting(votes, name_of_first(votes)) if votes else scored.methods


def name_of_first(votes: Sequence[VoteAtCost]) -> str:
    """Names the first of these votes by its rule, and by its models where the others have different ones."""
    everyone = {samples for vote in votes for samples in vote.voters}
    uses, voters = Counter(samples.model for samples in everyone), votes[0].voters
    name = vote_title(votes[0].rule, [each.model for each in voters] if len(everyone) > 1 else ())
    sources = dict.fromkeys(each.run.name or each.run.id for each in voters if uses[each.model] > 1)
    return f"{name}, as in run {listed(list(sources))}" if sources else name


def method_table(
    scored: MethodsAtCost, methods: Sequence[MethodAtCost], sizes: Sequence[str], asked: Sequence[str] = ()
) -> Section:
    """Returns the table. `asked` names its columns, or else the informative ones do."""
    budget, metric = scored.budget, scored.metric
    records = [record_of(method, budget, sizes) for method in methods]
    fields = chosen_fields(asked or usual_columns(records), known_fields(budget.unit), records)
    whose = " They are the means of single agents." if is_of_agents(metric) else ""
    scores, *remarks = captions.of_scores(records, scored.results, metric)
    caption = [
        f"Each method is scored at a mean spend of {with_unit(*budget)} per task.",
        scores + whose,
        "A method's score is interpolated, task by task, between its next cheaper and next dearer run.",
        *["Votes are scored at that very spend, from the runs' independent samples."] * bool(scored.votings),
        *remarks,
        *captions.of_differences(records, fields, metric),
    ]
    return section_of(records, fields, caption, bool(asked))


def known_fields(unit: str) -> dict[str, Field]:
    def spends(least: float, most: float) -> str:
        return " to ".join(dict.fromkeys(per_task_text(end, unit) for end in (least, most)))

    return {name: FIELDS[name] for name in ("name", "set", "tasks", "split", "difference", "p", "against")} | {
        "name": Field("Method", ["name"], is_text=True),
        "score": Field("Score", with_ends("score"), with_brackets),
        "between": Field("Between", ["between"], is_text=True),
        "range": Field("Spend of its runs", ["least_spend", "most_spend"], spends),
    }


def record_of(method: MethodAtCost, budget: TaskBudget, sizes: Sequence[str]) -> Record:
    found, (name, runs) = method.found, method.family
    low, high = found.interval(metric_named(runs[0].metric).lowest) if found.scores else (None, None)
    size_by_run = dict(zip((result.run for result in runs), sizes_in_words(runs, sizes), strict=True))
    first, *others = (flat(result.settings) | {"protocol": result.method} for result in runs)
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    return {
        "name": name,
        "set": set_name(runs[0]),
        "tasks": len(found.scores) or None,
        "split": runs[0].provenance.split,
        "metric": runs[0].score_name,
        "spend": budget.amount,
        "unit": budget.unit,
        "score": found.score if found.scores else None,
        "score_low": low,
        "score_high": high,
        "weights": found.weights,
        "least_spend": min(found.spends.values(), default=None),
        "most_spend": max(found.spends.values(), default=None),
        "between": " and ".join(size_by_run[run] for run in found.weights) or None,
        **difference_record(method.lead),
        "notes": method.notes,
        "settings": {"model": list(method.voters)} if method.voters else shared,
    }


def advice_on_gaps(scored: MethodsAtCost, sizes: Sequence[str]) -> list[str]:
    """Says how to get a score for the methods that have none at this spend."""
    methods = [each.found for each in scored.methods if each.found.spends and not scored.is_a_vote(each.family)]
    if all(found.scores for found in methods):
        return []
    least = max(min(found.spends.values()) for found in methods)
    most, unit = min(max(found.spends.values()) for found in methods), scored.budget.unit
    if swept := other_sizes(scored.results, sizes):
        remedy = (
            f"Runs that differ in {listed(swept)} count as different methods here. To count them as sizes of one "
            f"method, give --size {','.join([*sizes, *swept])}."
        )
    elif least <= most:
        spends = f"{with_unit(least, unit)} to {with_unit(most, unit)}"
        remedy = f"All methods have runs on both sides of any spend from {spends}."
    else:
        remedy = "No spend suits all methods. Run more sizes, or name the setting that you swept with --size."
    return [f"Some methods have no score at {with_unit(*scored.budget)}. {remedy}"]


def why_no_spend(results: Sequence[Result], budget: TaskBudget) -> str:
    tokens = [each.final.tokens / each.tasks_scored for each in results if each.final and each.final.tokens]
    if budget.unit == "tokens" or not tokens:
        return "--at-cost needs runs that have recorded their spend, and these have not"
    return (
        f"these runs cost nothing or have no price; give --price IN,OUT, or a number of tokens from {min(tokens):.0f} "
        f"to {max(tokens):.0f}, as in --at-cost {(min(tokens) + max(tokens)) / 2:.0f}tokens"
    )


def usual_columns(rows: Sequence[Record]) -> list[str]:
    rivals = {row["against"] for row in rows} - {None}
    is_shown = {
        "name": True,
        "set": len({row["set"] for row in rows}) > 1,
        "tasks": len({row["tasks"] for row in rows} - {None}) > 1,
        "score": True,
        "range": True,
        "difference": bool(rivals),
        "p": bool(rivals),
    }
    return [name for name, shown in is_shown.items() if shown]
