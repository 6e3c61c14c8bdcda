"""Words what a run has spent."""

from debate.analysis.result import Result, Spent
from debate.analysis.score_table import total_spend
from debate.display.phrases import dollars, spent_text


def spend_of(result: Result) -> list[str]:
    """Says what the run's results have cost, and how that follows from the costs of its arms."""
    unit = "cost_usd" if result.cost_usd else "tokens"
    total = getattr(spent_on_results(result), unit)
    if not total:
        return []

    def text(amount: float) -> str:
        return dollars(amount) if result.cost_usd else f"{amount:,.0f}"

    rows, beyond = total_spend(list(result.arms.values()))[unit] or 0, getattr(result.beyond_arms, unit) or 0
    shared = round(rows + beyond - total, 9)
    parts = [f"less {text(shared)} for calls that they share"] if shared > 0 else []
    parts += [f"plus {text(beyond)} for further samples of the voting rules"] if beyond else []
    how = f": the rows' {', '.join([text(rows), *parts])}" if parts else ""
    is_estimated, tokens = (result.cost_estimated, "") if result.cost_usd else (result.tokens_estimated, " tokens")
    about = "about " if is_estimated else ""
    return [f"These results took {about}{text(total)}{tokens} in all{how}."]


def spend_beyond_results(result: Result, booked: Spent) -> list[str]:
    """Gives what the ledger has booked for a run, if that is visibly more than its results cost."""
    used = spent_on_results(result)
    unit = "cost_usd" if booked.cost_usd or used.cost_usd else "tokens"
    if getattr(booked, unit) <= (getattr(used, unit) or 0) or spent_text(booked) == spent_text(used):
        return []
    counted = "counting unused replies, and unanswered calls at their worst case"
    return [f"The run has spent {spent_text(booked)}, {counted}."]


def spent_on_results(result: Result) -> Spent:
    return Spent(tokens=(result.tokens["prompt"] or 0) + (result.tokens["completion"] or 0), cost_usd=result.cost_usd)
