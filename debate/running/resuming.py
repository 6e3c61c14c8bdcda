"""Decides which stored cases a command keeps, and which runs it need not play at all."""

from debate.analysis.summaries import kept_result
from debate.running.setup import Setup
from debate.store.records import ArmRecord, Case, Receipt
from debate.store.store import Store

OVERFLOWS = ("overlong", "shortened", "judge_shortened", "judge_unreadable")


def has_nothing_to_do(setup: Setup, store: Store) -> bool:
    """Says whether a run's kept result shows that `kept_case` would leave every case as it is.

    A kept result is found only while the run, its prices and its cases are unchanged.
    """
    result = kept_result(store, store.run(setup.run.id))
    if result is None or not result.complete:
        return False
    may_have_overflowed = any(result.turns[kind] for kind in OVERFLOWS)
    may_gain_a_price = result.cost_usd is None and any(model.is_listed for model in setup.models.values())
    return not (may_have_overflowed or may_gain_a_price)


def kept_case(case: Case, store: Store, setup: Setup, offline: bool) -> Case | None:
    """Returns a stored case if it is to be kept, or None if it must be played again.

    A finished case is kept, so that no later change to a parser or a message can alter it or cost a call. The exception
    is a case that overflowed the model's context window, which the user may have widened since.
    """
    if not case.complete:
        return None
    if offline:
        return case
    return None if any(map(overflowed_the_window, case.arms.values())) else at_todays_prices(case, setup, store)


def overflowed_the_window(record: ArmRecord) -> bool:
    """Says whether any prompt of an arm was shortened or refused because it overflowed the context window."""
    by_judge = any(not ruling.calls or ruling.shortened_to is not None for ruling in record.judgements)
    return by_judge or any(turn.ending == "overlong" or turn.is_shortened for turn in record.turns)


def at_todays_prices(case: Case, setup: Setup, store: Store) -> Case:
    def receipt(call: Receipt) -> Receipt:
        usage = store.usage(call.key)
        return call.model_copy(update={"usage": usage and setup.models[call.model].priced(usage)})

    return case.with_receipts(receipt)
