"""Says which attempt a turn of a recorded model gets, or why it can get none."""

from arc import InputError
from arc.views import ORIGINAL
from debate.models.recording import RecordedIdentity
from debate.settings.experiment import Settings
from debate.store.records import Turn


def attempt_for(asked: Turn, recorded: RecordedIdentity, settings: Settings, seed: int) -> int:
    """Returns the number of the attempt, counted from 0. Raises InputError if the turn needs more than was recorded.

    The attempts are counted from the seed, so that each repeat has its own.
    """
    name, number = asked.model, asked.place.seat
    if not asked.is_sample:
        raise InputError(
            f"{name} can only replay answers to the task itself, and this run also needs it to read or write "
            "something else. Choose a protocol that only takes samples of it, such as --protocol vote."
        )
    if asked.view != ORIGINAL or settings.disguise is not None:
        raise InputError(f"{name} answered the tasks as they are, so it cannot go with --views or --disguise")
    if not settings.direct:
        raise InputError(f"{name} holds grids and no programs, so this run needs --direct")
    if (number + 1) * settings.repeats > recorded.attempts:
        attempts = "only 1 attempt" if recorded.attempts == 1 else f"only {recorded.attempts} attempts"
        in_repeats = f" in each of {settings.repeats} --repeats" if settings.repeats > 1 else ""
        raise InputError(
            f"{name} has {attempts} at each test input, and this run needs at least {number + 1}{in_repeats}. "
            "Ask it for fewer samples, with --agents or the protocol's parameters."
        )
    return (seed + number) % recorded.attempts
