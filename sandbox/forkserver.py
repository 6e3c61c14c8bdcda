"""Runs the fork server, which imports the libraries once and forks a child for each program or interpreter.

The server never reads a program or a result. Those pass over the child's own socket, so that no child inherits
another's data.
"""

import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from sandbox import cells, confinement, execution


def serve() -> None:
    """Serves requests until the caller disconnects.

    A request with a file descriptor asks for a new child. A request without one gives the pid of a child to end.
    """
    control = socket.socket(fileno=0)
    execution.warm_up()
    limits = confinement.KernelLimits()
    os.environ.clear()
    del sys.argv[1:]
    gc.freeze()  # Otherwise each child's garbage collector would touch, and so copy, every inherited page.
    control.sendall(json.dumps([sorted(limits.layers), limits.missing]).encode() + b"\n")
    server, children = os.getpid(), set()
    with suppress(ConnectionError):
        while True:
            order, descriptors, _, _ = socket.recv_fds(control, 32, 1)
            if not order:
                break
            if descriptors:
                pid = os.fork()
                if pid == 0:
                    run_child(descriptors[0], limits, server)
                os.close(descriptors[0])
                children.add(pid)
                control.sendall(b"%d\n" % pid)
            else:
                children.remove(int(order))
                control.sendall(b"%d\n" % end(int(order)))
    for pid in children:  # the caller has died
        end(pid)


def end(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def run_child(descriptor: int, limits: confinement.KernelLimits, server: int) -> NoReturn:
    """Reads a job from the child's socket, confines the process, sends the job's results and exits."""

    def send(line: str) -> None:
        channel.sendall(line.encode() + b"\n")

    try:
        os.dup2(1, 0)  # Replace the control socket by the null device.
        channel = socket.socket(fileno=descriptor)
        requests = map(json.loads, open(descriptor, "rb", closefd=False))  # noqa: SIM115 (the process ends with it)
        job = next(requests)
        try:
            limits.enter(server, job["cpu_seconds"], job["runs"], job["memory_mb"])
        except (OSError, ValueError) as error:
            send(json.dumps(str(error)))
        else:
            send("true")
            if "variables" in job:
                lines = cells.run(job["variables"], requests)
            else:
                lines = execution.run(job["source"], job["entries"], job["inputs"], job["restrict"])
            for line in lines:
                send(line)
    finally:
        os._exit(0)
