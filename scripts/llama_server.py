"""llama.cpp's server on loopback, for tests and benchmarks."""

import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread

import psutil

SLOT_TOKENS = 4096


@contextmanager
def llama_server(
    program: str, gguf: str, slots: int | None, *flags: object, on_line: Callable[[str], object] = len
) -> Iterator[str]:
    """Gives its address once it has loaded. `on_line` gets each line of its log as that is written.

    If `slots` is None, the server chooses its own slots, and they share one context.
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", gguf, "--host", "127.0.0.1", "--port", port]
    command += ["-np", slots, "-c", SLOT_TOKENS * slots] if slots else []
    command += ["-t", psutil.cpu_count(logical=False), *flags]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as server:
        reader = Thread(target=lambda: list(map(on_line, server.stdout or [])))
        reader.start()
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
            reader.join()
