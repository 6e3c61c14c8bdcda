"""Builds the table that has a row for each run."""

from collections.abc import Mapping, Sequence

from debate.analysis.comparison import Comparison
from debate.analysis.result import Result
from debate.display import captions
from debate.display.names import names, set_name
from debate.display.paper import FIELDS, Record, chosen_fields, difference_record, section_of
from debate.display.phrases import points
from debate.display.sections import Section
from debate.store.spec import flat


def run_table(results: Sequence[Result], effects: Mapping[str, Comparison], asked: Sequence[str]) -> Section:
    """Returns the table of runs that have one metric. `asked` names its columns, or else the informative ones do."""
    records = [
        record_of(result, name, effects.get(result.run)) for result, name in zip(results, names(results), strict=True)
    ]
    fields, metric = chosen_fields(asked or usual_columns(records), FIELDS, records), results[0].score_name
    for record, result in zip(records, results, strict=True):
        effect = effects.get(result.run) if fields.keys() & {"difference", "p"} else None
        record["notes"] = effect.notes if effect else result.notes_beside_others
    caption = [
        *captions.of_scores(records, results, metric),
        *captions.of_columns(records, fields, metric),
        *captions.of_differences(records, fields, metric),
    ]
    return section_of(records, fields, caption, bool(asked))


def record_of(result: Result, name: str, effect: Comparison | None) -> Record:
    final, tasks = result.final, result.tasks_scored
    assert final
    row: Record = {"run": result.run, "name": name + ("" if result.method_is_complete else " (partial)")}
    row |= {"tasks": tasks, "metric": result.metric, "pool": result.pool}
    for who in ("verdict", "agents"):
        low, high = final.intervals[who][result.metric]
        row |= {who: final.scores[who][result.metric], f"{who}_low": low, f"{who}_high": high}
    return row | {
        "copy_input": final.scores["copy_input"][result.metric],
        "cost_usd": final.cost_usd,
        "tokens": final.tokens,
        "cost_per_task": final.cost_usd and final.cost_usd / tasks,
        "tokens_per_task": final.tokens and final.tokens / tasks,
        "split": result.provenance.split,
        "settings": flat(result.settings) | {"protocol": result.method},
        **difference_record(effect),
        "compared": effect and effect.metric,
        "set": set_name(result),
    }


def usual_columns(rows: Sequence[Record]) -> list[str]:
    """Chooses the default columns.

    One that is the same in every row goes to the caption, and an empty one is left out.
    """

    def varies(field: str) -> bool:
        return len({row[field] for row in rows}) > 1

    has_costs, has_differences = any(row["cost_usd"] for row in rows), any(row["against"] for row in rows)
    is_shown = {
        "name": True,
        "set": varies("set"),
        "tasks": varies("tasks"),
        "split": varies("split"),
        "score": True,
        "mean": True,
        "copy": len({points(row["copy_input"]) for row in rows}) > 1,
        "cost": has_costs,
        "tokens": not has_costs and any(row["tokens"] for row in rows),
        "difference": has_differences,
        "p": has_differences,
    }
    return [name for name, shown in is_shown.items() if shown]
