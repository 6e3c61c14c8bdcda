"""Words what `solve` found: the support for each first attempt, and the totals."""

from collections.abc import Mapping, Sequence

from debate.analysis.result import Result
from debate.analysis.transcript import Outcome
from debate.display.phrases import count, dollars
from debate.display.sections import Column, Section, filled

Outcomes = Mapping[str, Sequence[Outcome]]


def agreement_on(outcome: Outcome) -> str:
    """Says how many agents ended on the first attempt. A protocol that asked nobody gets no sentence."""
    agents = len(outcome.last_turns)
    return f"{outcome.agreeing} of {count(agents, 'agent')} ended on attempt 1." if agents else ""


def list_of_outcomes(outcomes: Outcomes) -> Section:
    """Gives each test input one row."""
    ids = [id for id, tests in outcomes.items() for _ in tests]
    every = [outcome for tests in outcomes.values() for outcome in tests]
    columns = filled(
        Column("task", ids, is_text=True),
        Column("test", [str(each.case.tests[each.test] + 1) for each in every]),
        Column("attempts", [str(len(each.attempts)) for each in every]),
        Column("agents that agree", list(map(agreement_cell, every))),
        Column("training pairs passed", list(map(passes_cell, every))),
    )
    return Section("", columns)


def agreement_cell(outcome: Outcome) -> str | None:
    return f"{outcome.agreeing} of {len(outcome.last_turns)}" if outcome.attempts and outcome.last_turns else None


def passes_cell(outcome: Outcome) -> str | None:
    passed = [turn.answer.passed for turn in outcome.programs if turn.answer]
    return f"{max(passed)} of {len(outcome.case.puzzle.train)}" if passed else None


def cost_of_answers(result: Result) -> str:
    if result.cost_usd:
        return f"The answers cost {dollars(result.cost_usd)} in all."
    return "The price is unknown." if result.cost_usd is None else ""


def totals_of(result: Result, outcomes: Outcomes) -> str:
    """Says how many tasks have an answer to every test input, and what speaks for those answers."""
    answered = [tests for tests in outcomes.values() if all(each.attempts for each in tests)]
    said = [f"Answered {len(answered):,} of {count(len(outcomes) + len(result.skipped_tasks), 'task')}."]
    if any(each.programs for tests in answered for each in tests):
        passing = sum(all(each.passes_all for each in tests) for tests in answered)
        said.append(f"A program that passes every training pair backs attempt 1 on {some_tasks(passing)}.")
    elif answered:
        said.append("No program backs the answers, so none was checked on the training pairs.")
    if panels := [tests for tests in answered if all(len(each.last_turns) > 1 for each in tests)]:
        unanimous = sum(all(each.agreeing == len(each.last_turns) for each in tests) for tests in panels)
        said.append(f"All agents agreed on {some_tasks(unanimous)}.")
    if result.skipped_tasks:
        said.append(f"Calls kept failing on {some_tasks(len(result.skipped_tasks))}, which --skip-failed left out.")
    return " ".join(said)


def some_tasks(number: int) -> str:
    return count(number, "task") if number else "no task"


def not_finished(result: Result) -> str:
    return f"The run is not finished ({result.tasks_done:,} of {count(result.tasks, 'task')}), so it gives no answers."
