"""Writes the caveats, which are the sentences that say what weakens a result."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from arc.fresh.names import CAVEAT, levels_of
from arc.metrics import bare_name, score_name
from debate.analysis.labels import count, metric_title, unusual_verdict
from debate.analysis.looks import SHARES, final_look
from debate.analysis.score_table import Row
from debate.settings.experiment import JUDGED
from debate.store.run import Run

# Shares of an arm's turns, of its later turns, or of its judge's rulings.
WORTH_SAYING, NOT_TRIED = 0.05, 0.5
# Distances of both sides from a score of 0 or 1.
NEAR_LIMIT, AT_LIMIT = 0.05, 0.01
SPEND_TOLERANCE = 0.1
THIS_RUN = "this run"
TOO_HARD = "these tasks are too hard to tell them apart well."
FOR_EASIER_TASKS = "To get more tasks solved, try"
"""The start of the warning that answers the caveat TOO_HARD."""


def counts_in(rows: Iterable[Row]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row in rows:
        counts.update(row.counts)
    return counts


def lost_share(counts: Counter[str]) -> float:
    """Returns the share of all turns that was lost, or that of the later turns if it is larger."""
    return max(counts["lost"] / max(1, counts["turns"]), counts["later_lost"] / max(1, counts["later"]))


def was_tried(rows: Iterable[Row]) -> bool:
    return lost_share(counts_in(rows)) <= NOT_TRIED


def lost_turns(name: str, rows: Iterable[Row]) -> list[str]:
    return lost_among(name, counts_in(rows))


def lost_among(name: str, counts: Counter[str]) -> list[str]:
    found = []
    if lost_share(counts) >= WORTH_SAYING:
        later = f" ({counts['later_lost']:,} of {counts['later']:,} after the opening round)" if counts["later"] else ""
        so = ", so it was not really tried" if lost_share(counts) > NOT_TRIED else ""
        found.append(
            f"In {name}, {counts['lost']:,} of {count(counts['turns'], 'turn')} gave no usable reply{later}{so}."
        )
    if counts["rulings_lost"] >= max(1, WORTH_SAYING * counts["rulings"]):
        found.append(
            f"In {name}, {counts['rulings_lost']:,} of the judge's {count(counts['rulings'], 'ruling')} could not be "
            "read, and the vote decided instead."
        )
    return found


def distance_from_limit(first: float, second: float) -> float:
    """Returns how far the two scores are from both being 0, or from both being 1."""
    return round(min(max(abs(first), abs(second)), 1 - min(first, second)), 9)


def floor_or_ceiling(first: float, second: float, copy_input: float) -> list[str]:
    distance = distance_from_limit(first, second)
    if distance > NEAR_LIMIT:
        is_no_better = max(first, second) <= copy_input + 1e-9
        return ["Neither side scored higher than simply copying the input."] if is_no_better else []
    almost = "almost " if distance else ""
    if first < 0.5:
        return [f"Both sides scored {almost}nothing, so {TOO_HARD}"]
    return [f"Both sides scored {almost}full marks, so these tasks are too easy to tell them apart well."]


def is_equal_spend(ratio: float | None) -> bool:
    """Says whether two sides are known to have spent about the same, given the ratio of their spends."""
    return ratio is not None and round(abs(ratio - 1), 9) <= SPEND_TOLERANCE


def unequal_spend(second: str, ratio: float | None, unit: str) -> list[str]:
    if ratio is None or is_equal_spend(ratio):
        return []
    return [f"The spend differs: {second} used {abs(ratio - 1):.0%} {'more' if ratio > 1 else 'fewer'} {unit}."]


def fewer_tasks(shared: int, *each_side: int) -> list[str]:
    """Returns a caveat if a difference rests on fewer tasks than the scores beside it."""
    if shared >= max(each_side):
        return []
    return [f"The difference is on the {count(shared, 'task')} that this row and its baseline have in common."]


def uneven_stopping(varies_by_name: Sequence[tuple[str, bool]]) -> list[str]:
    """Returns a caveat if only one of two runs varies its number of turns. Each comes with its `varies_its_turns`."""
    (steady, both_vary), (varying, one_varies) = sorted(varies_by_name, key=lambda side: side[1])
    if both_vary or not one_varies:
        return []
    return [
        f"While {steady} took the same number of turns on every task, {varying} took more on some than on others. "
        "Spending turns where they are needed can be a gain in itself. A voting control may stop early too, so it is "
        "the fairer test."
    ]


def is_unusual_vote(settings: Mapping[str, Any], rows: Iterable[Row]) -> bool:
    """Says whether the rows are independent samples that neither the standard verdict nor a judge has ranked."""
    counts = counts_in(rows)
    is_vote = counts["samples"] == counts["turns"] > counts["cases"]
    return is_vote and unusual_verdict(settings) not in (None, *JUDGED)


def unusual_vote(settings: Mapping[str, Any], rows: Iterable[Row], name: str) -> list[str]:
    if not is_unusual_vote(settings, rows):
        return []
    return [
        f"The independent samples of {name} were ranked by the verdict {unusual_verdict(settings)}, and not by "
        "the standard rule. Beating them does not show that a method beats ordinary voting."
    ]


def skipped_tasks(run: Run, name: str = THIS_RUN) -> list[str]:
    if not run.skipped:
        return []
    were, their = ("was", "its") if len(run.skipped) == 1 else ("were", "their")
    return [
        f"{len(run.skipped)} of {count(len(run.tasks), 'task')} {were} left out of {name}, "
        f"because {their} calls kept failing."
    ]


def trained_tasks(trained_on: Sequence[str], name: str = THIS_RUN) -> list[str]:
    if not trained_on:
        return []
    return [f"A model of {name} was trained on {len(trained_on)} of the tasks, so this is no score on unseen tasks."]


def of_the_scores(run: Run, trained_on: Sequence[str], thought: int, name: str = THIS_RUN) -> list[str]:
    """Returns what weakens a run's scores, whatever they are compared with."""
    found = [*skipped_tasks(run, name), *run.notes_about("scores"), *trained_tasks(trained_on, name)]
    if thought:
        found.append(f"Reasoning was turned off in {name}, but the model still reasoned in {count(thought, 'turn')}.")
    if run.settings.disguise is not None:
        found.append(
            f"The tasks of {name} were disguised. That makes them harder to recall, but it can also change how hard "
            "they are to solve."
        )
    if levels_of(run.tasks):
        found.append(CAVEAT)
    return found


def another_metric(run: Run, metric: str, name: str = THIS_RUN) -> list[str]:
    first = run.first_compared or run.metric
    # Without controls nothing was compared yet, so the score that the run printed may be tested.
    asked = [first] if run.settings.controls else [first, run.metric, f"agents.{bare_name(run.metric)}"]
    if score_name(metric) in map(score_name, asked):
        return []
    return [
        f"The metric first chosen for {name} was {metric_name(first)}. Trying {metric_name(metric)} afterwards makes a "
        "false finding more likely than the p-value says."
    ]


def metric_name(metric: str) -> str:
    return f"the {metric_title(metric)}" if metric.startswith("agents.") else metric.removeprefix("verdict.")


def sequential_stop(run: Run, is_conclusive: bool) -> list[str]:
    if not run.settings.sequential:
        return []
    look = final_look(run)
    looks = f"look {look.number} of {len(SHARES)}"
    if is_conclusive and look.tasks < len(run.tasks):
        return [f"The run stopped early, at {looks}, which tends to overstate a difference."]
    return [f"The run ended at {looks}, and the test is corrected for looking several times."]


def stopped_early(run: Run, name: str) -> list[str]:
    """Returns a caveat for a sequential run that stopped early, when it is compared with another run."""
    if (run.settled_after or len(run.tasks)) == len(run.tasks):
        return []
    return [f"Because {name} stopped early once its own result was clear, its score may be too high or too low."]
