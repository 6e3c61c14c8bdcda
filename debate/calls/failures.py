"""Tells whether failing calls are due to one task or to the model. Only a failing model is a reason to stop sending."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from debate.calls.call import Payer
from debate.models.chat import Fault, Misconfigured, Rejected, Stop

CALLS_IN_A_ROW = 10
TASKS_IN_A_ROW = 5


class Failures:
    """Counts each model's replies and failures, and gives up on a model that keeps failing. Keys are identities."""

    def __init__(self) -> None:
        self.given_up: dict[str, Stop] = {}
        """The models that get no more calls, each with the reason. Runs of other models go on."""
        self.replies: Counter[str] = Counter()
        self.in_a_row: defaultdict[str, list[str]] = defaultdict(list)
        """For each model, the task of each call that has failed since its last reply."""
        self.rejections: dict[str, Rejected] = {}

    def note_reply(self, model: str) -> None:
        self.replies[model] += 1
        self.in_a_row[model].clear()

    def note_failure(self, model: str, payer: Payer, fault: Fault, replies_before: int) -> None:
        """Notes a failed call, and gives up on the model if enough calls for enough tasks have failed in a row.

        `replies_before` is how many replies the model had given when this call was first sent.
        """
        if isinstance(fault, Rejected):
            self.rejections[model] = fault
        if payer.failed_before or self.replies[model] > replies_before:
            return
        tasks = self.in_a_row[model]
        tasks.append(payer.task)
        if len(tasks) >= CALLS_IN_A_ROW and len(set(tasks)) >= TASKS_IN_A_ROW:
            stop = Stop(f"{len(tasks)} calls in a row failed ({fault}). Run the same command later to go on.")
            self.given_up.setdefault(model, stop)

    def verdict_on(self, models: Iterable[str], with_replies: Collection[str] = ()) -> Stop | None:
        """Returns the reason why a run could not continue, if one of these models is at fault.

        `with_replies` are the models of which the run has a stored reply. For any other model, a rejected request is
        blamed on the settings and not on one task.
        """
        for model in models:
            if model in self.rejections and model not in with_replies:
                return Misconfigured(f"{self.rejections[model]}; it has answered no call, so check the settings")
            if model in self.given_up:
                return self.given_up[model]
        return None
