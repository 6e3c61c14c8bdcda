"""Builds the sections on one run, which `show` prints and the report draws. One with nothing to say is left out."""

from collections.abc import Sequence

from debate.analysis.result import ArmTotals, Result
from debate.analysis.score_table import Spender
from debate.display.conclusions import answer_of, caveats_of, probe_of
from debate.display.names import arm_in_full, arm_title, heading, metric_meaning, metric_title, side_title
from debate.display.phrases import (
    count,
    difference_text,
    dollars,
    levels_text,
    listed,
    percent,
    percent_interval,
    percent_with_interval,
    points,
    spent_text,
)
from debate.display.sections import Column, Section, columns_of, filled
from debate.display.spending import spend_of
from debate.display.wording import sentences_of
from debate.protocols.method import method_name

INTERVAL = "95% interval"
COPY = "copying the input"
RECORDED = (
    "That is the study's own overlap score. The scores here come from reading its replies afresh, and they can differ. "
    "With several agents the study kept only the last of its transcripts, and it scored a program that would not load "
    "as if it returned the input."
)
TURN_NOTES = {
    "unreadable": "unreadable",
    "prose": "in prose",
    "by_helpers": "taken by helpers",
    "cut_off": "cut off at --max-tokens",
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


def summary_of(result: Result) -> Section:
    """Returns what ends a run: its arms, what they cost together, and last its answer."""
    return Section(heading(result), arms_columns(result), [*spend_of(result), *the_answer(result).notes])


def details_of(result: Result) -> list[Section]:
    """Returns all that is known of a run as a whole, except its answer."""
    sections = [
        scores(result),
        against_controls(result),
        voting_rules(result),
        by_round(result),
        every_metric(result),
        by_seed(result),
        dynamics(result),
        planted(result),
        calibration(result),
        breakdown(result),
        families(result),
        turns_and_tokens(result),
        failed_tasks(result),
    ]
    return [section for section in sections if not section.is_empty]


def the_answer(result: Result) -> Section:
    return Section("The answer", notes=[" ".join([*probe_of(result), *answer_of(result), *caveats_of(result)])])


def status_of(result: Result) -> str:
    """Says what a run lacks, or returns nothing if it is complete and has a score on every task."""
    if not result.method_is_complete:
        return f"incomplete: {result.tasks_done} of {count(result.tasks, 'task')}"
    if not result.complete:
        return "a control is incomplete"
    if not result.headline:
        return "its tasks have no solutions"
    return f"scored on {result.tasks_scored} of {result.tasks} tasks" if result.tasks_scored < result.tasks else ""


def warnings_of(result: Result) -> list[str]:
    """Returns the run's warnings, without those that its answer has as caveats."""
    return sentences_of(result.notices_beyond_conclusion)


def spend_column(spends: Sequence[Spender | None], suffix: str = "") -> Column:
    """Gives dollars where there is a price, and tokens for models that have none, such as local ones."""
    if any(each and each.cost_usd for each in spends):
        return Column(f"cost{suffix}", [spent_text(each) if each else None for each in spends])
    return Column(f"tokens{suffix}", [f"{each.tokens:,.0f}" if each and each.tokens else None for each in spends])


def unreadable_column(totals: Sequence[ArmTotals | None]) -> Column:
    return Column("unreadable turns", [f"{each.unreadable:,} of {each.turns:,}" if each else None for each in totals])


def arms_columns(result: Result) -> list[Column]:
    """Sets the method beside its controls."""
    headlines, totals = list(map(result.headline_of, result.arms)), list(result.arms.values())
    names = [arm_in_full(result, arm) for arm in result.arms]
    figures = [each and percent(each.score) for each in headlines]
    # A copy of the input solves almost no task, but it gets many cells right, so a soft score needs it beside it.
    if result.headline and result.copy_score:
        names.append(COPY)
        figures.append(percent(result.copy_score))
    return filled(
        Column("", names, is_text=True),
        Column(metric_title(result.score_name), figures),
        Column(INTERVAL, [each and percent_interval(each.interval) for each in headlines]),
        spend_column(totals),
        unreadable_column(totals),
    )


def scores(result: Result) -> Section:
    notes = [f"Scores are {metric_meaning(result.score_name)}."] if result.headline else []
    if result.final and not result.method_is_complete:
        notes.append(
            f"The figures below are partial, from the first {result.tasks_scored} of {count(result.tasks, 'task')}. "
            "Later tasks count once all before them have finished, because easy ones tend to finish first."
        )
    if result.recorded_score is not None:
        notes.append(f"The imported files record {percent(result.recorded_score)} for the agents' mean. {RECORDED}")
    return Section("Scores", arms_columns(result), [*notes, *spend_of(result)])


def against_controls(result: Result) -> Section:
    rows = [
        (
            arm_in_full(result, each.arm or ""),
            difference_text(each.difference, each.interval),
            levels_text([each.confidence]),
            each.wins,
            each.losses,
        )
        for each in result.comparisons
    ]
    columns = columns_of(("", "lead in points", "interval", "won", "lost"), rows)
    return with_table(
        "The method against each control", columns, "The lead's interval is in brackets, and won and lost count tasks."
    )


def with_table(title: str, columns: Sequence[Column], *notes: str) -> Section:
    """Returns a section whose notes explain its table, and so are left out with it."""
    return Section(title, columns, notes if columns else ())


def voting_rules(result: Result) -> Section:
    rules = result.voting_rules
    columns = filled(
        Column("model", [rule.model for rule in rules], is_text=True),
        Column("rule", [f"{rule.rule}{' (strongest)' if rule.is_strongest else ''}" for rule in rules], is_text=True),
        Column("most samples", [f"{rule.size:.1f}" for rule in rules]),
        Column(metric_title(result.metric), [None if rule.score is None else percent(rule.score) for rule in rules]),
        spend_column(rules),
    )
    return Section("The voting rules", columns)


def by_round(result: Result) -> Section:
    rows = [
        (
            f"round {number}",
            *(percent_with_interval(each.score_of(who, result.metric)) for who in ("verdict", "agents")),
        )
        for number, each in enumerate(result.expected_by_round, 1)
    ]
    verdict = method_name(result.settings["verdict"])
    chosen = f"is chosen by --verdict {verdict}{' among the last answers' * (result.pool == 'last')}"
    note = (
        f"The final answer {'comes from what the protocol returned' if result.counts['returned'] else chosen}. "
        f"The agents' mean is the average score of the latest answers, one by one. The {INTERVAL}s are in brackets."
    )
    return with_table("By round", columns_of((metric_title(result.metric), "final answer", "agents' mean"), rows), note)


def every_metric(result: Result) -> Section:
    rows = [
        (
            metric_title(metric),
            percent_with_interval(final.score_of("verdict", metric)),
            *(percent(final.scores[who].get(metric)) for who in ("agents", "copy_input")),
        )
        for final in result.expected_by_round[-1:]
        for metric in final.scores["verdict"]
    ]
    return Section("Every metric", columns_of(("", "final answer", "agents' mean", COPY), rows))


def by_seed(result: Result) -> Section:
    rows = [
        (
            arm_in_full(result, arm),
            f"{points(each.standard_deviation)} points",
            ", ".join(map(percent, each.scores.values())),
        )
        for arm, each in result.over_seeds.items()
    ]
    headers = ("", "standard deviation", f"{metric_title(result.score_name)}, under {result.settings['repeats']} seeds")
    return Section("By seed", columns_of(headers, rows, texts=3))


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
        "and the final answer was not. The last three columns count turns; adopted ones took over a peer's grid."
    )
    if any(each.any_right is None for each in result.dynamics):
        note += " A round has no shares until someone has answered on every task."
    return with_table("How the answers changed", columns_of(headers, rows), note)


def planted(result: Result) -> Section:
    notes = probe_of(result)
    if probe := result.probe:
        notes.append(
            f"Agents who had been right adopted it {probe.adopted_when_right} of {probe.shown_when_right} times."
        )
    return Section("The planted wrong answer", notes=notes)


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
            *(f"{error:.3f}" for error in (each.ece, each.ece_if_calibrated, each.brier)),
        )
        for each in result.calibration
    ]
    note = "ECE is the expected calibration error. By chance is the ECE that a perfectly calibrated model would get."
    return with_table("Confidence", columns_of(headers, rows), note)


def breakdown(result: Result) -> Section:
    rows = [
        (
            f"{GROUPS[part.by]}: {part.group}",
            side_title(part.against) + (", agents' mean" if part.by == "model" else ""),
            part.tasks,
            difference_text(part.difference, part.interval),
        )
        for part in result.breakdown
        if sum(other.by == part.by for other in result.breakdown) > 1  # a single group would repeat the whole
    ]
    columns = columns_of(("", "against", "tasks", "lead in points"), rows, texts=2)
    return Section("By kind of task (exploratory, not tested)", columns)


def families(result: Result) -> Section:
    arms = list(dict.fromkeys(arm for each in result.by_family for arm in each.controls))
    rows = [
        (
            each.family,
            each.tasks,
            percent(each.score),
            percent_interval(each.interval),
            *(percent(each.controls.get(arm)) for arm in arms),
        )
        for each in result.by_family
    ]
    headers = ["family", "tasks", metric_title(result.score_name), INTERVAL]
    headers += [arm_title(arm, result.settings) for arm in arms]
    return Section("By family of rules (exploratory, not tested)", columns_of(headers, rows))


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
    return Section("Turns and tokens", notes=[" ".join(said)])


def failed_tasks(result: Result) -> Section:
    faults = dict.fromkeys(result.skipped_tasks, "left out") | result.failed_tasks
    return Section("Tasks on which a call failed", columns_of(("task", "fault"), faults.items(), texts=2))


def by_task(result: Result, tasks: Sequence[str]) -> Section:
    expected = {row.task: row.expected for row in result.table.final()}
    missing = "unscored" if result.complete else "incomplete or unscored"
    rows = [
        (task, *(percent(expected[task][f"{who}.{result.metric}"]) for who in ("verdict", "agents")))
        if task in expected
        else (task, missing, None)
        for task in tasks
    ]
    hints = [
        f"To read one transcript, add its task: show {result.run} {task}. --prompts adds what was sent."
        for task in tasks[:1]
    ]
    return Section("By task", columns_of(("task", metric_title(result.metric), "agents' mean"), rows), hints)
