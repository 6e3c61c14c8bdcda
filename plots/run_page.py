"""What the report shows of one run: its conclusion, its tables, and a row for each of its tasks."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from arc.fresh.names import CAVEAT
from debate import Comparison, Graph, Result, Runs, labels
from plots.debates import pack_debates
from plots.packing import PackedDebates
from plots.task_list import TaskList
from plots.wording import (
    METHOD,
    finding_of,
    signed,
    signed_interval,
    status_of,
    unnamed,
    whole,
)

Table = dict[str, Any]
OUTCOMES = {
    "higher": ("It scored higher", ""),
    "lower": ("It scored lower", ""),
    "no difference": ("No difference", ""),
    "inconclusive": ("Inconclusive", "warn"),
    "uninformative": ("This run cannot tell", "warn"),
}
RECORDED = (
    "That is the study's own overlap score. The scores here come from reading its replies afresh, and they can differ. "
    "With several agents the study kept only the last of its transcripts, and it scored a program that would not load "
    "as if it returned the input."
)
KNOWN_OF_AN_IMPORT = ("model", "direct", "agents", "rounds", "verdict")


def run_view(runs: Runs, result: Result, effect: Comparison | None, debates: PackedDebates) -> dict[str, Any]:
    """Returns what the report shows of a run, and adds each of its debates to `debates`."""
    entries, graph_counts = pack_debates(runs, result, debates)
    scores, conclusion = task_scores(result), conclusion_of(result, effect)
    settings = labels.flat(result.settings)
    if result.spec.is_imported:
        settings = {name: settings[name] for name in KNOWN_OF_AN_IMPORT}
    graph = Graph.rates(graph_counts)
    provenance = {
        "id": result.run,
        **result.provenance.model_dump(),
        "tasks_hash": result.tasks_hash,
    }
    return result.model_dump(include={"run", "name", "metric", "skipped_tasks"}) | {
        "about": about(result),
        "status": status_of(result),
        "has_score": result.headline is not None,
        "score_title": labels.metric_title(result.score_name),
        "controls": list(dict.fromkeys(arm for task in scores.values() for arm in task["controls"])),
        "warnings": result.warnings_beyond_caveats,
        "conclusion": conclusion,
        "tiles": list(tiles(result)),
        "tables": [each for each in tables(result) if each["rows"]],
        "turns": facts(result.turns),
        "graph": {
            "repeated claims": f"{graph['repetitions']} of {graph['statements']}",
            "invalid entailments": f"{graph['invalid_edges']} of {graph['checked_edges']} checked",
        },
        "setting_facts": facts(settings),
        "provenance": facts(provenance | {"served_by": result.served_by}),
        "task_list": TaskList(result, entries, scores).as_dict(),
        "rows": [{"task": task, "debates": own} | scores.get(task, {}) for task, own in entries.items()],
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
        for row in table.final(arm) if arm != METHOD else []:
            tasks[row.task]["controls"][arm] = score_in(row, headline)
    return tasks


def score_in(row: Any, name: str) -> float | None:
    """Returns one score of a task, rounded so that a solved task has exactly 1 and equal scores compare as equal."""
    return round(row.expected[name], 9) if name in row.expected else None


def about(result: Result) -> str:
    tasks = (f"ended after {result.look.tasks} of " if result.look else "") + labels.count(result.tasks, "task")
    tasks += f" of the {split} half" if (split := result.provenance.split) else ""
    tasks += f" of {labels.set_name(result)}"
    described = f"{labels.title(result.settings)}, " if result.name else ""
    tasks += ", scored by its last answers only" if result.pool == "last" else ""
    return f"Run {result.run}: {described}{tasks}. {labels.rescored(result)}".strip()


def method_title(settings: Mapping[str, Any]) -> str:
    """Names a run's protocol with its parameters, as in "Method two-sides (exchanges=3)"."""
    parameters = ", ".join(f"{name}={labels.as_text(value)}" for name, value in settings["parameters"].items())
    return f"Method {labels.method_name(settings['protocol'])}" + (f" ({parameters})" if parameters else "")


def facts(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        name.replace("_", " "): (json.dumps(value) if isinstance(value, dict) else labels.setting_text(name, value))
        or "none"
        for name, value in values.items()
    }


def conclusion_of(result: Result, effect: Comparison | None) -> dict[str, Any]:
    """Returns a run's own conclusion. Under --against it also gives `effect`."""
    own = result.comparisons[0] if result.comparisons else None
    sentences = [in_paragraphs(result.sentence, result)] if result.sentence else []
    if effect:
        sentences.append(effect.sentence)
    said = unnamed(" ".join(sentences), result)
    unsaid = [caveat for caveat in result.caveats if unnamed(caveat, result) not in said]
    if not (lead := own or effect):
        return {"caveats": unsaid}
    title, tone, *_ = finding_of(result) or OUTCOMES[lead.outcome]
    gap = f"{signed(lead.difference)} points against {labels.in_prose(lead.second.name)}"
    return {"title": title, "tone": tone, "gap": gap, "sentences": sentences, "caveats": unsaid}


def in_paragraphs(sentence: str, result: Result) -> str:
    """Starts a new line for each further control and for the caveats."""
    for start in filter(None, [*(each.claim for each in result.comparisons[1:]), *result.caveats[:1]]):
        sentence = sentence.replace(f" {start}", f"\n{start}", 1)
    return sentence


def tiles(result: Result) -> Iterator[list[str]]:
    """Yields a run's main figures, each as its name, its value and a remark."""
    partial = "" if result.method_is_complete else " (partial)"
    names = {
        "verdict": labels.capitalised(labels.metric_title(result.metric)),
        "agents": labels.capitalised(labels.metric_title(f"agents.{result.metric}")),
        "copy_input": "Copying the input",
    }
    for who, name in names.items():
        if scored := result.final and result.final.score_of(who, result.metric):
            remark = f"95% interval {labels.percent_interval(scored.interval)}"
            yield [name + partial, labels.percent(scored.score), remark]
    if own := result.arms.get(METHOD):
        unit = "tokens in all" + (", partly estimated" if result.tokens_estimated else "")
        if own.cost_usd:
            yield ["The method's cost", labels.dollars(own.cost_usd), f"{whole(own.tokens)} {unit}"]
        else:
            yield ["The method's cost", whole(own.tokens), unit if own.tokens else ""]
        yield ["Unreadable turns", whole(own.unreadable), f"of the method's {whole(own.turns)}"]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], *notes: str) -> Table:
    return {"title": title, "header": header, "rows": list(rows), "notes": list(filter(None, notes))}


def tables(result: Result) -> list[Table]:
    return [
        by_arm(result),
        by_family(result),
        by_round(result),
        by_metric(result),
        breakdown(result),
        calibration(result),
        table("Tasks on which a call failed", ["Task", "Fault"], result.failed_tasks.items()),
        table("Tasks that were left out", ["Task"], ([task] for task in result.skipped_tasks)),
    ]


def arm_title(arm: str, result: Result) -> str:
    return (
        method_title(result.settings) if arm == METHOD else labels.capitalised(labels.arm_title(arm, result.settings))
    )


def by_arm(result: Result) -> Table:
    def counts(turns: int, unreadable: int, cut_off: int, tokens: int | None, cost: float | None) -> list[str]:
        return [*map(whole, (turns, unreadable, cut_off, tokens)), *[labels.dollars(cost)] * has_price]

    has_price = any(each.cost_usd for each in result.arms.values())
    rows = [
        [
            arm_title(arm, result),
            labels.percent_with_interval(result.headline_of(arm)),
            *counts(each.turns, each.unreadable, each.cut_off, each.tokens, each.cost_usd),
        ]
        for arm, each in result.arms.items()
    ]
    prompt, completion = result.tokens["prompt"], result.tokens["completion"]
    tokens = None if prompt is None or completion is None else prompt + completion
    total = counts(result.turns["total"], result.unreadable, result.turns["cut_off"], tokens, result.cost_usd)
    score = f"{labels.capitalised(labels.metric_title(result.score_name))} (95% interval)"
    header = ["Arm", score, "Turns", "Unreadable", "Cut off", "Tokens", *["Cost"] * has_price]
    note = "Arms share their opening turns, which the last row counts once."
    return table("By arm", header, [*rows, ["All arms", "–", *total]] if len(rows) > 1 else [], note)


def by_family(result: Result) -> Table:
    arms = list(dict.fromkeys(arm for each in result.by_family for arm in each.controls))
    rows = [
        [
            each.family.replace("_", " "),
            each.tasks,
            labels.percent_with_interval((each.score, each.interval)),
            *(labels.percent(each.controls.get(arm)) for arm in arms),
        ]
        for each in result.by_family
    ]
    header = ["Family", "Tasks", f"{arm_title(METHOD, result)} (95% interval)"]
    metric = result.by_family[0].metric if result.by_family else result.metric
    return table(
        "By family of rules" + ("" if result.method_is_complete else " (partial)"),
        [*header, *(arm_title(arm, result) for arm in arms)],
        rows,
        f"Scores are {labels.metric_meaning(metric)}. The families are not tested against each other.",
        CAVEAT,
    )


def by_round(result: Result) -> Table:
    scores = dict.fromkeys([("verdict", result.metric), ("agents", result.metric), ("verdict", "pass@2")])
    rows = [
        [
            moved.round,
            *(labels.percent_with_interval(standing.score_of(who, metric)) for who, metric in scores),
            *map(labels.percent, (moved.agreement, moved.outvoted)),
            *(moved.wrong_to_right, moved.right_to_wrong, moved.adopted),
        ]
        for standing, moved in zip(result.expected_by_round, result.dynamics, strict=False)
    ]
    header = ["Round", *(labels.capitalised(labels.metric_title(f"{who}.{metric}")) for who, metric in scores)]
    header += ["Agreement", "Outvoted", "Wrong → right", "Right → wrong", "Adopted"]
    probe = result.probe and f"A planted wrong answer was adopted {result.probe.adopted} of {result.probe.shown} times."
    return table("The method by round", header, rows, probe or "")


def by_metric(result: Result) -> Table:
    """Returns the final scores in every metric, by which runs with different headline metrics can be matched."""
    final, whose = result.final, ("verdict", "agents", "copy_input")
    rows = [
        [metric, *(labels.percent_with_interval(final.score_of(who, metric) if final else None) for who in whose)]
        for metric in (final.scores["verdict"] if final else [])
    ]
    recorded = f"The imported files record a score of {labels.percent(result.recorded_score)}. {RECORDED}"
    return table(
        "The method in every metric" + ("" if result.method_is_complete else " (partial)"),
        ["Metric", "Final answer", "Agents' mean", "Copying the input"],
        rows,
        f"The headline score of this run is {labels.metric_meaning(result.score_name)}.",
        "" if result.recorded_score is None else recorded,
    )


def breakdown(result: Result) -> Table:
    rows = [
        [
            f"{part.by}: {part.group}",
            part.tasks,
            signed(part.difference),
            signed_interval(*part.interval),
            part.against,
            labels.metric_title(part.metric),
        ]
        for part in result.breakdown
    ]
    return table(
        "Where it helped (exploratory)",
        ["Puzzles", "Tasks", "Points", "95% interval", "Against", "Score"],
        rows,
        "These groups are not tested or corrected, so one interval in twenty misses the truth by chance.",
    )


def calibration(result: Result) -> Table:
    rows = []
    for each in result.calibration:
        errors = [
            f"{value:.3f}" if value is not None else "–" for value in (each.ece, each.ece_if_calibrated, each.brier)
        ]
        shares = map(labels.percent, (each.confidence, each.accuracy))
        rows.append([each.source, each.round, each.answers, each.missing, *shares, *errors])
    header = ["Confidence", "Round", "Answers", "Missing", "Mean", "Accuracy", "ECE", "ECE if calibrated", "Brier"]
    return table("Calibration", header, rows)
