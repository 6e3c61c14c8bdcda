"""A handle on one warm process, and the watch kept over each child that it forks."""

import json
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

MAX_RESULT_BYTES = 2**20
TICK = 0.05
BOOT = "import sys; sys.path[:] = sys.argv[1:]; from sandbox.forkserver import serve; serve()"
ENVIRONMENT = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class SandboxUnavailable(OSError):
    """No program can be run; this says nothing about any program."""


class Halted(Exception):
    """The program's process ended, or had to be ended, before it answered."""


class Worker:
    def __init__(self, closed: threading.Event) -> None:
        self.closed = closed
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> list[str]:
        """Start the fork server, and return the kernel layers that it found."""
        self.stop()
        paths = [str(Path(path).resolve()) for path in sys.path] + [str(Path(__file__).parents[1])]
        self.control, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-s", "-X", "utf8", "-c", BOOT, *paths],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=ENVIRONMENT,
                cwd="/",
                start_new_session=True,
            )
        return self.receive().split()

    def stop(self) -> None:
        if self.process:
            self.control.close()
            self.process.kill()
            self.process.wait()
            self.process = None

    def receive(self) -> str:
        with self.control.makefile() as lines:
            if not (line := lines.readline()):
                raise SandboxUnavailable("the sandbox's worker process ended unexpectedly")
        return line

    @contextmanager
    def child(self, request: bytes, cpu_seconds: float) -> Iterator["Child"]:
        if self.closed.is_set():
            raise SandboxUnavailable("the sandbox is closed")
        if self.process is None or self.process.poll() is not None:
            self.start()
        channel, theirs = socket.socketpair()
        with channel:
            with theirs:
                socket.send_fds(self.control, [b"f"], [theirs.fileno()])
            child = Child(int(self.receive()), channel, cpu_seconds, self.closed)
            try:
                child.send(request)
                yield child
            except EOFError:
                raise Halted(describe_exit(self.reap())) from None
            except BaseException:
                self.reap()
                raise
            self.reap()

    def reap(self) -> int:
        self.control.sendall(b"k")
        return int(self.receive())


class Child:
    def __init__(self, pid: int, channel: socket.socket, cpu_seconds: float, closed: threading.Event) -> None:
        self.process = psutil.Process(pid)
        self.channel = channel
        self.cpu_seconds = cpu_seconds
        self.closed = closed
        self.buffer = b""

    def send(self, request: bytes) -> None:
        with suppress(ConnectionError):
            self.channel.sendall(request + b"\n")
        self.channel.settimeout(TICK)
        try:
            ready = json.loads(self.next_line(timed=False))
        except EOFError:
            ready = "its process ended"
        if ready is not True:
            raise SandboxUnavailable(f"the sandbox could not be set up: {ready}")

    def next_line(self, timed: bool = True) -> bytes:
        """Time spent waiting for a processor counts toward no limit, so a busy machine causes no time-out."""
        cpu_before, asleep = None, 0.0
        while b"\n" not in self.buffer and len(self.buffer) <= MAX_RESULT_BYTES:
            if self.closed.is_set():
                raise SandboxUnavailable("the sandbox is closed")
            try:
                if not (data := self.channel.recv(2**16)):
                    raise EOFError
                self.buffer += data
                if cpu_before is None:  # most programs answer within a tick and are never measured
                    continue
            except ConnectionError:
                raise EOFError from None
            except TimeoutError:
                asleep += TICK * (self.process.status() == psutil.STATUS_SLEEPING)
            cpu = sum(self.process.cpu_times()[:2])
            cpu_before = cpu if cpu_before is None else cpu_before
            if timed and cpu - cpu_before > self.cpu_seconds:
                raise Halted(f"TimeoutError: the program used more than {self.cpu_seconds:g} s of CPU time")
            if timed and asleep > self.cpu_seconds:
                raise Halted(f"TimeoutError: the program waited for more than {self.cpu_seconds:g} s")
        line, _, self.buffer = self.buffer.partition(b"\n")
        if len(line) > MAX_RESULT_BYTES:
            raise Halted("OverflowError: the result is larger than 1 MiB")
        return line


def describe_exit(code: int) -> str:
    if code == -signal.SIGXCPU:
        return "TimeoutError: the program used too much CPU time"
    return f"Crash: the program's process ended ({signal.strsignal(-code) if code < 0 else f'status {code}'})"
