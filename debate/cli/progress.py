"""Shows a run's progress and its first debate on standard error."""

import asyncio
import signal
import sys
import time
from collections import Counter
from datetime import timedelta

from rich.progress import BarColumn, Progress, TextColumn

from arc import InputError
from arc.terminal import printable, say
from debate.analysis.transcript import Transcript
from debate.calls.caller import Caller
from debate.cli.transcript_text import in_brief
from debate.display.phrases import count, dollars
from debate.display.terminal import console
from debate.running.recorder import Watcher

REFRESH_SECONDS = 0.25
# Where there is no terminal, as in a log, a line this often stands in for the bar.
LOG_SECONDS = 30
LEAST_SHARE_TO_PROJECT = 0.05


def agrees_to_go_on() -> bool:
    say("Go on? [y/N]")
    # A run's own handler of Ctrl-C waits for the event loop, which this question holds.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    except KeyboardInterrupt:
        return False
    finally:
        signal.signal(signal.SIGINT, handler)


class Bar(Watcher):
    PROJECTS_COST = True

    def warn_before_paying(self, message: str) -> None:
        say(message)
        if sys.stdin.isatty() and not agrees_to_go_on():
            raise InputError("nothing was sent")

    def start(self, cases: int, caller: Caller, interactive: bool) -> None:
        self.cases, self.caller, self.arm, self.done = cases, caller, "", 0.0
        self.first_call: tuple[float, float] | None = None
        """When the first call was seen, and the share done by then. What came from the store says nothing of speed."""
        terminal = console(stderr=True)
        self.shown = terminal.is_terminal and not interactive
        columns = BarColumn(20), TextColumn("{task.description}", markup=False)
        self.progress = Progress(
            *columns, console=terminal, transient=True, disable=not self.shown, redirect_stdout=False
        )
        self.task = self.progress.add_task("", total=1)
        self.progress.start()
        # The ledger is read in the event loop, because the bar's own thread may not use the store.
        self.refreshing = asyncio.create_task(self.refresh())

    @property
    def share_done(self) -> float:
        return min(1.0, self.done / self.cases) if self.cases else 1.0

    def advance(self, arm: str, cases: float) -> None:
        self.arm, self.done = arm, self.done + cases

    async def refresh(self) -> None:
        logged = time.monotonic()
        while True:
            status = printable(self.status())
            self.progress.update(self.task, completed=self.share_done, description=status)
            if not self.shown and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                say(status)
            await asyncio.sleep(REFRESH_SECONDS)

    def status(self) -> str:
        """Gives the share done, the arm, the calls, what the ledger has settled, and the time left."""
        counts, budget, share = sum(self.caller.counts.values(), Counter[str]()), self.caller.budget, self.share_done
        parts = [f"{share:.0%} done", self.arm, f"{count(counts['sent'], 'call')} sent"]
        if (paid := round(budget.spent() - sum(budget.open.values()), 9)) > 0:
            can_project = self.PROJECTS_COST and share >= LEAST_SHARE_TO_PROJECT
            parts.append(dollars(paid) + (f" of about {dollars(paid / share)}" if can_project else ""))
        if counts["sent"]:
            began, share_then = self.first_call = self.first_call or (time.monotonic(), share)
            if share - share_then >= LEAST_SHARE_TO_PROJECT * (1 - share_then) > 0:
                seconds = (time.monotonic() - began) * (1 - share) / (share - share_then)
                parts.append(f"about {timedelta(seconds=round(seconds))} left")
        if counts["retried"] or counts["failed"]:
            parts.append(f"{counts['retried']} retried, {counts['failed']} failed ({self.caller.last_fault[:60]})")
        return ", ".join(filter(None, parts))

    def show_first(self, debate: Transcript) -> None:
        self.progress.console.print(in_brief(debate))

    def close(self) -> None:
        self.refreshing.cancel()
        if self.shown:
            self.progress.stop()
