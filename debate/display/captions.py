"""Writes the sentences of a table's caption. They are for a reader of the paper, so they name no flag."""

from collections import Counter
from collections.abc import Collection, Sequence

from arc.fresh.names import PUBLIC_NAMES
from arc.metrics import bare_name, is_of_agents, metric_named
from debate.analysis.result import Result
from debate.display.names import metric_meaning, rescored, set_name, side_title
from debate.display.paper import Record
from debate.display.phrases import count, levels_text, points

SETS = {
    "arc1/training": "ARC-AGI-1 training",
    "arc1/evaluation": "ARC-AGI-1 evaluation",
    "arc2/training": "ARC-AGI-2 training",
    "arc2/evaluation": "ARC-AGI-2 evaluation",
    "arc2/evaluation-kaggle": "Kaggle's ARC-AGI-2 evaluation",
    **{name: f"the generated set {name}" for name in PUBLIC_NAMES},
}


def of_scores(rows: Sequence[Record], results: Sequence[Result], metric: str) -> list[str]:
    """Says what the scores are."""
    meaning, tasks = metric_meaning(bare_name(metric)), on_which_tasks(rows, results)
    sentences = [f"Scores are {meaning}{tasks}, with 95% intervals in brackets."]
    pools = {result.pool for result in results}
    if "last" in pools:
        some = "" if len(pools) == 1 else f" in {count(sum(each.pool == 'last' for each in results), 'run')}"
        sentences.append(f"The panel's answer is chosen only from the agents' last answers{some}.")
    verdicts = Counter(result.unusual_verdict for result in results if "verdict" not in result.rescored)
    for verdict in filter(None, verdicts):
        some = "" if verdicts[verdict] == len(results) else f" in {count(verdicts[verdict], 'run')}"
        sentences.append(f"The panel's answer is chosen by the verdict {verdict}{some}, in place of the standard rule.")
    return sentences + list(dict.fromkeys(filter(None, map(rescored, results))))


def on_which_tasks(rows: Sequence[Record], results: Sequence[Result]) -> str:
    """Says on which tasks the scores are: their sets, and their number and half if all rows share those."""
    number = shared([row["tasks"] for row in rows if row["tasks"]])
    source = " or ".join(SETS.get(name, name) for name in dict.fromkeys(map(set_name, results)))
    half = shared([result.provenance.split for result in results])
    origin = " of ".join(filter(None, [half and f"the {half} half", source]))
    return f", on {count(int(number), 'task') if number else 'tasks'} from {origin}"


def shared(values: Sequence[str | None]) -> str | None:
    return values[0] if len(set(values)) == 1 else None


def of_columns(rows: Sequence[Record], columns: Collection[str], metric: str) -> list[str]:
    sentences = []
    if "mean" in columns:
        exactly = ", with one attempt each" if metric_named(metric).has_two_attempts else ""
        sentences += ["A run is scored by the panel's final answer."] if "score" in columns else []
        sentences.append(f"The agents' mean is the average score of the last answers, one by one{exactly}.")
    copied = shared([points(row["copy_input"]) for row in rows])
    if copied and "copy" not in columns:
        sentences.append(f"Copying the input scores {copied}.")
    if not {"cost", "tokens", "total-cost"}.isdisjoint(columns):
        sentences.append("Costs and tokens cover one repeat of the method, without its controls.")
    return sentences


def of_differences(rows: Sequence[Record], columns: Collection[str], metric: str) -> list[str]:
    compared = [row for row in rows if row["difference"] is not None]
    if not compared or {"difference", "p"}.isdisjoint(columns):
        return []
    rivals = list(dict.fromkeys(side_title(row["against"]) for row in compared))
    rival = rivals[0] if len(rivals) == 1 else "each row's baseline"
    whose = " of the agents' mean" if is_of_agents(metric) else ""
    sentences = [f"Differences are in points{whose} and paired by task, against {rival}."]
    levels = levels_text([row["confidence"] for row in compared])
    if len(compared) > 1:
        sentences.append(f"Their p-values and intervals are corrected for {len(compared)} comparisons.")
    if any(row["corrected_for"] != len(compared) for row in compared):
        sentences.append("A loss to voting is also corrected for the number of its rules.")
    return sentences if levels == "95%" else [*sentences, f"The intervals of the differences are at {levels}."]
