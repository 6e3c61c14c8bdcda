"""Lets synchronous code wait for a coroutine, in a way that Ctrl-C can always end."""

import asyncio
import ctypes
import signal
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from debate.calls.interruption import CHECK_SECONDS, Interrupted, Interruption

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine as `asyncio.run` does, even if an event loop is already running, as in a notebook."""
    if has_running_loop():
        return wait_in_thread(work)
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return asyncio.run(work)  # Signals do not come here, or the program handles them itself.
    runner = asyncio.Runner()
    task = runner.get_loop().create_task(work)
    with Interruption(task).on_signals(), runner:
        return runner.get_loop().run_until_complete(task)


def has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def wait_in_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[tuple[int, asyncio.Task[T]]] = Future()

    async def main() -> T:
        task = asyncio.create_task(work)
        started.set_result((threading.get_ident(), task))
        return await task

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(asyncio.run, main())
        try:
            return done.result()
        except KeyboardInterrupt:  # End the work, or the thread would go on spending money.
            thread, task = started.result()
            interruption = Interruption(task)
            while not done.done():
                if interruption.check(sys._current_frames().get(thread)):
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Interrupted))
                wait([done], CHECK_SECONDS)
            raise
