"""Ends a command on Ctrl-C or SIGTERM, even while the user's code holds the event loop.

Cancelling a task takes effect at its next `await`, which a loop without one never reaches. Such code gets an exception
instead. That stops the run as any mistake in it does: no call is sent, and the replies that arrive are stored.
"""

import asyncio
import logging
import os
import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any

from debate.settings.extensions import is_users_file

CHECK_SECONDS = 0.02
# Replies cannot be read while the event loop is held, so they get this long once it runs again.
SECONDS_FOR_REPLIES = 2
# Code that catches every exception can only be ended together with the process.
SECONDS_TO_GIVE_UP = 5
# These are the file names of code that libraries generate, such as a dataclass's methods.
GENERATED = ("<string>", "<template>")
log = logging.getLogger("debate")


class Interrupted(SystemExit):
    """Ends the user's code. It passes their `except Exception`, and whatever calls their code already catches it."""


class Interruption:
    """Ends one task, after a user has asked for that."""

    def __init__(self, task: asyncio.Task[Any]) -> None:
        self.task = task
        self.is_asked = False
        self.has_named_the_line = False
        self.held_by: FrameType | None = None
        self.held_since = 0.0

    def check(self, frame: FrameType | None) -> bool:
        """Says whether the event loop, now at this frame, is in the user's code. The first check has the task end."""
        held = users_frames(frame)
        if held and not self.has_named_the_line:
            self.has_named_the_line = True
            code = held[0].f_code
            log.warning(
                f"Your code was running at {code.co_filename}, line {held[0].f_lineno}, in {code.co_name}. "
                "Nothing else can run until it returns or awaits."
            )
        if not self.is_asked:
            self.is_asked = True
            loop, delay = self.task.get_loop(), SECONDS_FOR_REPLIES if held else 0
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(lambda: loop.call_later(delay, self.task.cancel))
        if held and held[-1] is not self.held_by:
            self.held_by, self.held_since = held[-1], time.monotonic()
        return bool(held)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Handles Ctrl-C in the main thread. After one, the block raises KeyboardInterrupt however it ends."""

        def on_alarm(_number: int, frame: FrameType | None) -> None:
            if not self.check(frame):
                return
            if time.monotonic() - self.held_since > SECONDS_TO_GIVE_UP:
                log.warning("It catches every exception, so the process ends. The replies that were read are stored.")
                os._exit(128 + signal.SIGINT)
            raise Interrupted

        def on_interrupt(number: int, frame: FrameType | None) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C waits for nothing.
            if hasattr(signal, "setitimer"):  # The other puzzles will come to the same line. Windows has no timer.
                handlers.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, on_alarm))
                handlers.callback(signal.setitimer, signal.ITIMER_REAL, 0)
                signal.setitimer(signal.ITIMER_REAL, CHECK_SECONDS, CHECK_SECONDS)
            on_alarm(number, frame)

        with ExitStack() as handlers:
            handlers.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, on_interrupt))
            try:
                yield
            finally:
                if self.is_asked:
                    raise KeyboardInterrupt from None


def users_frames(innermost: FrameType | None) -> list[FrameType]:
    """Returns the frames of the user's code that the event loop has called, from the inside out."""
    found: list[FrameType] = []
    for frame, _ in traceback.walk_stack(innermost) if innermost else []:
        if frame.f_code is asyncio.Handle._run.__code__:
            return found
        if frame.f_code.co_filename not in GENERATED and is_users_file(frame.f_code.co_filename):
            found.append(frame)
    return []
