"""Prints everything that `show` says about a run, in sections. A section with nothing to say is left out."""

from collections.abc import Sequence

from rich.console import RenderableType

from arc.terminal import say
from debate.analysis.labels import (
    count,
    dollars,
    heading,
    in_prose,
    listed,
    method_name,
    metric_meaning,
    metric_title,
    percent,
    percent_interval,
    percent_with_interval,
    points,
    rescored,
)
from debate.analysis.plain_answer import full_answer_of
from debate.analysis.result import Result
from debate.cli.console import PIPED_WIDTH, out, table, wrapped
from debate.cli.ending import probe_of
from debate.cli.score_tables import INTERVAL, arms_table, difference_text, name_of_arm, voting_table

Section = list[RenderableType]
TURN_NOTES = {
    "unreadable": "unreadable",
    "prose": "in prose",
    "by_helpers": "taken by helpers",
    "cut_off": "cut off at the token cap",
    "empty": "empty",
    "refused": "refused",
    "overlong": "too long for the model's window",
    "failed": "still to be answered",
    "shortened": "shortened to fit the window",
    "read_by_grammar": "answered under the grid grammar",
    "read_by_parser": "read by the parser model",
    "program_gave_no_grid": "with a program that gave no grid",
    "out_of_steps": "that used every step of code",
}
OTHER_COUNTS = {
    "tool_steps": "Steps in which agents ran code",
    "judge_unreadable": "Rulings that could not be read, where the vote decided",
    "judge_shortened": "Reviews that were shortened to fit the window",
}
GROUPS = {"opening": "first answers", "size": "test input", "model": "model"}


def print_details(result: Result, tasks: Sequence[str]) -> None:
    for warning in result.warnings_beyond_remarks:
        say(warning)
    out(wrapped(heading(result), PIPED_WIDTH), style="bold")
    if result.rescored:
        out(wrapped(rescored(result)))
    if result.final and not result.method_is_complete:
        out(wrapped(f"The figures below are partial, from {result.tasks_done} of {count(result.tasks, 'task')}."))
    sections: dict[str, Section] = {
        "Scores": scores(result),
        "The method against each control": against_controls(result),
        "The voting rules, each at the method's spend": [voting_table(result)] if result.voting_rules else [],
        "By round": by_round(result),
        "Every metric": every_metric(result),
        "By seed": by_seed(result),
        "How the answers changed": dynamics(result),
        "The planted wrong answer": planted(result),
        "Confidence": calibration(result),
        "By kind of task (exploratory, not tested)": breakdown(result),
        "By family of rules (exploratory, not tested)": families(result),
        "Turns and tokens": turns_and_tokens(result),
        "By task": by_task(result, tasks),
        "The answer": [wrapped(" ".join([*full_answer_of(result), *result.remarks]))],
    }
    for title, parts in sections.items():
        if parts:
            out("", title, style="bold")
            out(*parts)


def scores(result: Result) -> Section:
    if not result.arms:
        return []
    notes = [f"Scores are {metric_meaning(result.score_name)}."] if result.headline else []
    if len(result.arms) > 1:
        notes.append("The arms share their opening turns, so their costs add up to more than the run's.")
    if result.recorded_score is not None:
        notes.append(f"The imported files record {percent(result.recorded_score)} for the agents' mean.")
    return [arms_table(result, list(result.arms)), *([wrapped(" ".join(notes))] if notes else [])]


def against_controls(result: Result) -> Section:
    if not result.comparisons:
        return []
    rows = [
        (
            name_of_arm(result, each.arm or ""),
            difference_text(each.difference, each.interval),
            f"{100 * each.confidence:.4g}%",
            each.wins,
            each.losses,
        )
        for each in result.comparisons
    ]
    note = "The lead's interval is in brackets, and won and lost count tasks."
    return [table(("", "lead in points", "confidence", "won", "lost"), rows, figures_from=1), wrapped(note)]


def by_round(result: Result) -> Section:
    if not result.final:
        return []
    rows = [
        (
            f"round {number}",
            *(percent_with_interval(each.score_of(who, result.metric)) for who in ("verdict", "agents")),
        )
        for number, each in enumerate(result.expected_by_round, 1)
    ]
    verdict = method_name(result.settings["verdict"])
    note = (
        f"The panel's answer is chosen by --verdict {verdict}{' among the last answers' * (result.pool == 'last')}. "
        f"The agents' mean is the average score of the latest answers, one by one. The {INTERVAL}s are in brackets."
    )
    return [table((metric_title(result.metric), "panel's answer", "agents' mean"), rows, figures_from=1), wrapped(note)]


def every_metric(result: Result) -> Section:
    final = result.final
    if not final:
        return []
    rows = [
        (
            metric_title(metric),
            percent_with_interval(final.score_of("verdict", metric)),
            *(percent(final.scores[who].get(metric)) for who in ("agents", "copy_input")),
        )
        for metric in final.scores["verdict"]
    ]
    return [table(("", "panel's answer", "agents' mean", "copying the input"), rows, figures_from=1)]


def by_seed(result: Result) -> Section:
    if not result.over_seeds:
        return []
    rows = [
        (
            name_of_arm(result, arm),
            f"{points(each.standard_deviation)} points",
            ", ".join(map(percent, each.scores.values())),
        )
        for arm, each in result.over_seeds.items()
    ]
    first = next(iter(result.over_seeds.values()))
    return [table(("", "standard deviation", f"{metric_title(first.metric)}, under {len(first.scores)} seeds"), rows)]


def dynamics(result: Result) -> Section:
    headers = ("round", "agreement", "any right", "outvoted", "wrong→right", "right→wrong", "adopted")
    rows = [
        (
            each.round,
            *map(percent, (each.agreement, each.any_right, each.outvoted)),
            each.wrong_to_right,
            each.right_to_wrong,
            each.adopted,
        )
        for each in result.dynamics
    ]
    note = (
        "Agreement is the share of pairs of agents that hold the same grid. Outvoted means that an agent was right "
        "and the panel's answer was not. The last three columns count turns; adopted ones took over a peer's grid."
    )
    if any(each.any_right is None for each in result.dynamics):
        note += " A round has no shares until someone has answered on every task."
    return [table(headers, rows, figures_from=1), wrapped(note)] if rows else []


def planted(result: Result) -> Section:
    if not result.probe:
        return []
    times = f"{result.probe.adopted_when_right} of {result.probe.shown_when_right} times"
    return [wrapped(" ".join([*probe_of(result), f"Agents who had been right adopted it {times}."]))]


def calibration(result: Result) -> Section:
    headers = ("source", "round", "answers", "missing", "mean", "right", "ECE", "by chance", "Brier")
    rows = [
        (
            each.source.replace("_", " "),
            each.round,
            each.answers,
            each.missing,
            percent(each.confidence),
            percent(each.accuracy),
            each.ece,
            each.ece_if_calibrated,
            each.brier,
        )
        for each in result.calibration
    ]
    note = "ECE is the expected calibration error. By chance is the ECE that a perfectly calibrated model would get."
    return [table(headers, rows, figures_from=1), wrapped(note)] if rows else []


def breakdown(result: Result) -> Section:
    rows = [
        (
            f"{GROUPS[part.by]}: {part.group}",
            in_prose(part.against) + (", agents' mean" if part.by == "model" else ""),
            part.tasks,
            difference_text(part.difference, part.interval),
        )
        for part in result.breakdown
    ]
    return [table(("", "against", "tasks", "lead in points"), rows, figures_from=2)] if rows else []


def families(result: Result) -> Section:
    if not result.by_family:
        return []
    first = result.by_family[0]
    headers = ("family", "tasks", metric_title(first.metric), INTERVAL)
    rows = [
        (
            each.family,
            each.tasks,
            percent(each.score),
            percent_interval(each.interval),
            *map(percent, each.controls.values()),
        )
        for each in result.by_family
    ]
    return [table((*headers, *(name_of_arm(result, arm) for arm in first.controls)), rows, figures_from=1)]


def turns_and_tokens(result: Result) -> Section:
    turns, tokens = result.turns, result.tokens
    notes = [f"{turns[name]:,} {words}" for name, words in TURN_NOTES.items() if turns[name]]
    said = [f"The run took {count(turns['total'], 'turn')}{', among them ' if notes else ''}{listed(notes)}."]
    said += [f"{words}: {turns[name]:,}." for name, words in OTHER_COUNTS.items() if turns[name]]
    if tokens["prompt"] is not None:
        cached = f" ({tokens['cached']:,} cached)" if tokens["cached"] else ""
        reasoning = f" ({tokens['reasoning']:,} for reasoning)" if tokens["reasoning"] else ""
        said.append(
            f"It used {tokens['prompt']:,} prompt tokens{cached} and {tokens['completion']:,} completion tokens"
            f"{reasoning}{', partly estimated' if result.tokens_estimated else ''}."
        )
        said.append("Their price is unknown." if result.cost_usd is None else f"They cost {dollars(result.cost_usd)}.")
    return [wrapped(" ".join(said))]


def by_task(result: Result, tasks: Sequence[str]) -> Section:
    expected = {row.task: row.expected for row in result.table.final()}
    missing = "unscored" if result.complete else "incomplete or unscored"
    rows = [
        (task, *(percent(expected[task][f"{who}.{result.metric}"]) for who in ("verdict", "agents")))
        if task in expected
        else (task, missing, None)
        for task in tasks
    ]
    if not rows:
        return []
    hint = f"To read one debate, add its task: show {result.run} {tasks[0]}. --prompts adds what was sent."
    return [table(("task", metric_title(result.metric), "agents' mean"), rows, figures_from=1), wrapped(hint)]
