"""Tests a worker's confinement, by having it try to reach a file and a socket that are set up for the purpose."""

import socket
import tempfile
from collections.abc import Callable
from typing import Any

PROGRAM = """
import socket

def attempt(target):
    try:
        (open(target) if isinstance(target, str) else socket.create_connection(tuple(target), 1)).close()
    except PermissionError:
        return "forbidden"
"""
# The job is not restricted, so it meets only the system's own layers, as a program that has escaped Python's would.
JOB = {"source": PROGRAM, "entries": ["attempt"], "restrict": False, "cpu_seconds": 5, "memory_mb": 256, "runs": 2}


def possible_escapes(run: Callable[[dict[str, Any]], list[Any]]) -> list[str]:
    """Returns what a program was not forbidden to do, in words. `run` runs a job and returns each input's value."""
    with tempfile.NamedTemporaryFile() as planted, socket.create_server(("127.0.0.1", 0)) as listener:
        targets = {"read your files": planted.name, "use the network": listener.getsockname()}
        values = run(JOB | {"inputs": list(targets.values())})
    return [escape for escape, value in zip(targets, values, strict=True) if value != "forbidden"]
