"""Carries out a run or a sweep, or prints its estimate under --dry-run."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from arc.terminal import say
from debate.analysis.methods import over_wordings
from debate.analysis.result import Result
from debate.calls.blocking import wait_for
from debate.cli.ending import END_OF_A_DRY_RUN, print_ending, print_ending_of_sweep
from debate.cli.progress import Bar
from debate.display.names import Described, labels_of, text_of
from debate.display.phrases import count, dollars
from debate.display.search_sections import detection_in_words
from debate.display.terminal import out, print_json, table
from debate.display.wording import once_each
from debate.running.estimate import Plan, Planned
from debate.running.session import estimate_all, run_all
from debate.settings.config import build
from debate.settings.experiment import Experiment
from debate.settings.options import Options


def run_or_plan(
    experiments: Sequence[Experiment], values: dict[str, Any], dry_run: bool, as_json: bool, several: bool
) -> int:
    """Runs or estimates the experiments and returns the exit status. With `several`, even one is printed as a list."""
    options = build(Options, values)
    if dry_run:
        print_plans(wait_for(estimate_all(experiments, options)), as_json, several)
        return 0
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # Ray prints there when a node is lost
        results = wait_for(run_all(experiments, options, Bar()))
    if as_json:
        print_as_json(results, several)
    elif several:
        print_ending_of_sweep(results, options)
    else:
        print_ending(results[0], options)
    for reason in dict.fromkeys(result.stopped for result in results if result.stopped):
        say(reason)
    return 0 if all(result.complete for result in results) else 1


def print_as_json(results: Sequence[Result], several: bool) -> None:
    variants = {run: {"variants": spread} for spread in over_wordings(results) for run in spread.runs}
    objects = [result.model_dump() | variants.get(result.run, {}) for result in results]
    print_json(objects if several else objects[0])
    for warning in once_each([(result.run, result.notices) for result in results]):
        say(warning)


def print_plans(planned: Sequence[Planned], as_json: bool, several: bool) -> None:
    if as_json:
        objects = [each.plan.estimate(each.run) for each in planned]
        print_json(objects if several else objects[0])
        return
    plans = [each.plan for each in planned]
    facts = [{"count": count(each.tasks, "task"), "tasks": f"tasks {each.tasks_hash[:6]}"} for each in planned]
    labels = labels_of([Described(each.settings, own, each.models) for each, own in zip(planned, facts, strict=True)])
    rows = [plan_row(text_of(label), [plan]) for label, plan in zip(labels, plans, strict=True)]
    if several:
        rows.append(plan_row("total", plans))
    out("The first prompt:", style="bold")
    out(plans[0].first_prompt, "")
    out(table(("experiment", "calls to send", "stored", "tokens", "cost", "likely range", "at --max-tokens"), rows))
    bases = dict.fromkeys(basis for plan in plans for basis in plan.basis)
    if bases:
        out(f"The cost is estimated from {'; '.join(bases)}.")
    if waves := max(plan.waves.total() for plan in plans):
        out(
            f"Expect up to {count(waves, 'set')} of batches, one after another, and each can take a day. "
            "A provider's limits on a batch, --max-cost and retries can add more."
        )
    if any(plan.is_a_sample(key) for plan in plans for key in plan.forecasts):
        out("The voting rules that stop early can need up to twice as many samples as are counted here.")
    if any(plan.scale > 1 for plan in plans):
        out("The figures are scaled up from a sample of the tasks.")
    tests = dict.fromkeys((each.tasks, each.plan.detectable) for each in planned if each.settings["controls"])
    for tasks, detectable in tests:
        out(detection_in_words(tasks, detectable))
    out(END_OF_A_DRY_RUN)


def plan_row(name: str, plans: Sequence[Plan]) -> tuple[object, ...]:
    stored = {key for plan in plans for key in plan.stored}
    tokens = sum(plan.tokens("prompt") + plan.tokens("completion") for plan in plans)
    costs = [plan.cost() for plan in plans]
    low, likely, high = (sum_if_known([cost and cost[end] for cost in costs]) for end in range(3))
    most = sum_if_known([plan.cost_at_cap() for plan in plans])
    return (
        name,
        sum(plan.calls for plan in plans),
        len(stored),
        f"{tokens:,}",
        dollars(likely),
        f"{dollars(low)} to {dollars(high)}" if high else None,
        None if most is None else dollars(most),
    )


def sum_if_known(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else sum(cost or 0.0 for cost in costs)
