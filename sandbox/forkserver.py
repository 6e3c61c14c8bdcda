"""The warm process. It imports the libraries once and forks a child for each program.

It never reads a program or a result: those pass over a socket of the child's own, so no child inherits another's.
"""

import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from sandbox import confinement, execution


def serve() -> None:
    control = socket.socket(fileno=0)
    execution.warm_up()
    walls = confinement.Walls()
    os.environ.clear()
    del sys.argv[1:]
    gc.freeze()  # or each child's collector would touch, and so copy, every inherited page
    control.sendall(f"{' '.join(walls.layers)}\n".encode())
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        server = os.getpid()
        if (pid := os.fork()) == 0:
            be_child(descriptors[0], walls, server)
        os.close(descriptors[0])
        # The order to reap, or the end of the socket when the caller dies: either way the child goes.
        with suppress(ConnectionError):
            control.sendall(b"%d\n" % pid)
            control.recv(1)
        os.kill(pid, signal.SIGKILL)
        control.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def be_child(descriptor: int, walls: confinement.Walls, server: int) -> NoReturn:
    def send(line: str) -> None:
        channel.sendall(line.encode() + b"\n")

    try:
        os.dup2(1, 0)  # the control socket gives way to the null device
        channel = socket.socket(fileno=descriptor)
        job = json.loads(channel.makefile("rb").readline())
        try:
            walls.enter(server, job["cpu_seconds"], len(job["inputs"]), job["memory_mb"])
        except (OSError, ValueError) as error:
            send(json.dumps(str(error)))
        else:
            send("true")
            for line in execution.run(job["source"], job["entries"], job["inputs"], job["restrict"]):
                send(line)
    finally:
        os._exit(0)
