"""Builds the table that has a row for each run."""

from collections.abc import Sequence

from debate.analysis.caveats import fewer_tasks
from debate.analysis.comparison import Comparison
from debate.analysis.labels import flat, method_name, names, points, set_name
from debate.analysis.result import Result
from debate.analysis.runs import Runs
from debate.exchange import captions
from debate.exchange.paper import (
    COLUMNS,
    PaperTable,
    Row,
    chosen_columns,
    difference_fields,
)


def run_table(
    runs: Runs, results: Sequence[Result], metric: str, against: str | None, asked: Sequence[str]
) -> PaperTable:
    """Returns the table of these runs. `asked` names its columns; if it is empty, the informative ones are chosen."""
    effects = runs.effects(results, against)
    rows: list[Row] = [
        row_of(result, name) | difference_of(effects.get(result.run)) | {"set": set_name(result)}
        for result, name in zip(results, names(results), strict=True)
    ]
    columns = chosen_columns(asked or usual_columns(rows), COLUMNS, rows)
    own = runs.caveats({result.run: "this run" for result in results})
    baseline = runs[against] if against else None
    for row in rows:
        effect = effects.get(row["run"]) if columns.keys() & {"difference", "p"} else None
        row["caveats"] = effect.caveats if effect else own[row["run"]]
        if effect and baseline:
            row["caveats"] = [*fewer_tasks(effect.tasks, row["tasks"], baseline.tasks_scored), *effect.caveats]
    caption = [
        *captions.of_scores(rows, results, metric),
        *captions.of_columns(rows, columns, metric),
        *captions.of_differences(rows, columns, metric),
    ]
    return PaperTable(rows, columns, " ".join(caption), bool(asked))


def row_of(result: Result, name: str) -> Row:
    final, tasks = result.final, result.tasks_scored
    assert final
    row: Row = {"run": result.run, "name": name + ("" if result.method_is_complete else " (partial)")}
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
        "settings": flat(result.settings) | {"protocol": method_name(result.settings["protocol"])},
    }


def difference_of(effect: Comparison | None) -> Row:
    if effect is None:
        return difference_fields(None, None) | {"compared": None}
    return difference_fields(effect, effect.second.name) | {"compared": effect.metric}


def usual_columns(rows: Sequence[Row]) -> list[str]:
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
