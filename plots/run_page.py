"""What the report shows of one run: its conclusion, its tables, and a row for each of its tasks."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from debate import Graph, Transcript
from debate.analysis.comparison import Comparison, Series
from debate.analysis.conclusion import unit_of
from debate.analysis.result import Result
from debate.display.conclusions import FINDINGS, statement_of
from debate.display.documents import as_data
from debate.display.names import heading, metric_title
from debate.display.phrases import count, percent, percent_with_interval, setting_text, with_unit
from debate.display.run_sections import details_of, status_of, the_answer, warnings_of
from debate.reading.runs import Runs
from debate.store.records import DEBATE
from debate.store.spec import flat
from plots.debates import pack_debates
from plots.packing import PackedDebates
from plots.task_list import TaskList

KNOWN_OF_AN_IMPORT = ("model", "direct", "agents", "rounds", "verdict")


def run_view(
    runs: Runs, result: Result, cases: Iterable[Transcript], effect: Comparison | None, debates: PackedDebates
) -> dict[str, Any]:
    """Returns what the report shows of a run, and adds each of its debates to `debates`."""
    entries, graph_counts = pack_debates(runs, result, cases, debates)
    scores = task_scores(result)
    settings = flat(result.settings)
    if result.spec.is_imported:
        settings = {name: settings[name] for name in KNOWN_OF_AN_IMPORT}
    graph = Graph.rates(graph_counts)
    provenance = {
        "id": result.run,
        **result.provenance.model_dump(),
        "tasks_hash": result.tasks_hash,
    }
    return result.model_dump(include={"run", "name"}) | {
        "about": heading(result),
        "compared": result.provenance.compared,
        "in_brief": in_brief(result),
        "by_content": compared_scores(result),
        "status": status_of(result),
        "has_score": result.headline is not None,
        "warnings": warnings_of(result),
        "finding": result.finding and FINDINGS[result.finding],
        "answer": [*the_answer(result).notes, *([" ".join(statement_of(effect))] if effect else [])],
        "sections": list(map(as_data, details_of(result))),
        "graph": {
            "repeated claims": f"{graph['repetitions']} of {graph['statements']}",
            "invalid entailments": f"{graph['invalid_edges']} of {graph['checked_edges']} checked",
        },
        "setting_facts": facts(settings),
        "provenance": facts(provenance | {"served_by": result.served_by}),
        "task_list": TaskList(result, entries, scores).as_dict(),
        "rows": [
            {"task": task, "debates": own, "content": scores.get(task, {}).get("content")}
            for task, own in entries.items()
        ],
    }


def task_scores(result: Result) -> dict[str, dict[str, Any]]:
    """Returns each scored task's part in the headline score, so that a list of tasks agrees with every comparison."""
    headline, table = result.score_name, result.table
    tasks: dict[str, dict[str, Any]] = {
        row.task: {
            "content": row.content[:16],
            "score": score_in(row, headline),
            "solved": score_in(row, "verdict.exact"),
            "agents": score_in(row, f"agents.{result.metric}"),
            "copy": score_in(row, f"copy_input.{result.metric}"),
            "controls": {},
        }
        for row in table.final()
    }
    for row in table.opening():
        tasks[row.task]["opening"] = score_in(row, headline)
    for arm in result.arms:
        for row in table.final(arm) if arm != DEBATE else []:
            tasks[row.task]["controls"][arm] = score_in(row, headline)
    return tasks


def score_in(row: Any, name: str) -> float | None:
    """Returns one score of a task, rounded so that a solved task has exactly 1 and equal scores compare as equal."""
    return round(row.expected[name], 9) if name in row.expected else None


def in_brief(result: Result) -> dict[str, str]:
    """Returns a run's score and its cost, as they stand above its comparison with any other."""
    unit = unit_of([result])
    spend, repeat = result.spend_per_task(unit), " in one repeat" if result.settings["repeats"] > 1 else ""
    cost = f"{with_unit(spend, unit)} a task{repeat}" if spend else "an unknown cost"
    tasks = count(result.tasks_scored, "task")
    return {
        "score": percent_with_interval(result.headline),
        "of": f"{metric_title(result.score_name)} on {tasks}, at {cost}",
    }


def compared_scores(result: Result) -> dict[str, dict[str, tuple[float, str]]]:
    """Returns each task's score, by content, in the run's own metric and in the one for runs whose metrics differ."""
    scores = {}
    for metric in {result.provenance.compared, "exact"}:
        tasks = Series.of(result.run, result.table.final(), metric).tasks
        scores[metric] = {content[:16]: (round(each.score, 9), percent(each.score)) for content, each in tasks.items()}
    return scores


def facts(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        name.replace("_", " "): (json.dumps(value) if isinstance(value, dict) else setting_text(name, value)) or "none"
        for name, value in values.items()
    }
