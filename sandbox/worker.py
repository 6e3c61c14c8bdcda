"""Controls one fork server, and enforces the limits on time and result size for each of its children."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sandbox.probe import possible_escapes

MAX_RESULT_BYTES = 2**20
TICK = 0.05
SEND_SECONDS = 60
BOOT = "import sys; sys.path[:] = sys.argv[1:]; from sandbox.forkserver import serve; serve()"
ENVIRONMENT = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class SandboxUnavailable(OSError):
    """The sandbox cannot run any program. This is not the fault of the program that was given to it."""


class Halted(Exception):
    """The program's process ended, or had to be ended, before it answered."""


class Worker:
    """Controls one fork server, and restarts it if it has died."""

    def __init__(self, closed: threading.Event, unconfined: bool) -> None:
        self.closed, self.unconfined = closed, unconfined
        self.lock = threading.RLock()
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> list[str]:
        """Starts the fork server, and returns the kernel layers that it found.

        Unless the worker may be unconfined, this raises SandboxUnavailable if those do not hold a program in.
        """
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
        try:
            layers, missing = json.loads(self.receive())
            if not self.unconfined and (escapes := possible_escapes(self.values_of)):
                raise SandboxUnavailable(describe_escapes(escapes, missing))
        except BaseException:
            self.stop()  # No program may reach a server that has not passed the probe.
            raise
        return list(layers)

    def values_of(self, job: dict[str, Any]) -> list[Any]:
        """Runs a job of our own, and returns the value for each of its inputs."""
        child = self.spawn(job)
        try:
            return [json.loads(child.next_line()).get("value") for _ in job["inputs"]]
        except Halted as reason:
            raise SandboxUnavailable(f"the sandbox could not be tested: {reason}") from None
        finally:
            child.end()

    def stop(self) -> None:
        with self.lock:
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

    def spawn(self, job: dict[str, Any]) -> "Child":
        """Forks a confined child and gives it the job.

        Any thread may call this, and several children may live at once.
        """
        if self.closed.is_set():
            raise SandboxUnavailable("the sandbox is closed")
        channel, theirs = socket.socketpair()
        with theirs, self.lock:
            if self.process is None or self.process.poll() is not None:
                self.start()
            socket.send_fds(self.control, [b"fork"], [theirs.fileno()])
            child = Child(self, int(self.receive()), channel, job["cpu_seconds"])
        try:
            child.send(job)
            ready = json.loads(child.next_line(timed=False))
        except Halted:
            ready = "its process ended"
        if ready is not True:
            child.end()
            raise SandboxUnavailable(f"the sandbox could not be set up: {ready}")
        return child

    def reap(self, pid: int, server: object) -> int:
        """Ends a child of the given fork server, and returns its exit code. If that server is gone, so is the child."""
        with self.lock, suppress(OSError):
            if self.process is server:
                self.control.sendall(b"%d" % pid)
                return int(self.receive())
        return -signal.SIGKILL


class Child:
    """Exchanges lines of JSON with one confined process, and watches the time that it uses."""

    def __init__(self, worker: Worker, pid: int, channel: socket.socket, cpu_seconds: float) -> None:
        self.worker, self.server = worker, worker.process
        self.process = psutil.Process(pid)
        self.channel = channel
        self.cpu_seconds = cpu_seconds
        self.buffer = b""
        self.exit_code: int | None = None

    def send(self, request: object) -> None:
        """Sends a request to the child. If the child is gone or does not read, `next_line` reports that."""
        self.channel.settimeout(SEND_SECONDS)
        with suppress(ConnectionError, TimeoutError):
            self.channel.sendall(json.dumps(request, default=lambda array: array.tolist()).encode() + b"\n")
        self.channel.settimeout(TICK)

    def next_line(self, timed: bool = True) -> bytes:
        """Returns the child's next line, or raises Halted if the child ends or exceeds a limit.

        Time spent waiting for a processor counts towards no limit, so a busy machine causes no timeout.
        """
        cpu_before, asleep = None, 0.0
        while b"\n" not in self.buffer and len(self.buffer) <= MAX_RESULT_BYTES:
            if self.worker.closed.is_set():
                raise SandboxUnavailable("the sandbox is closed")
            if self.receive():
                if cpu_before is None:  # most programs answer within a tick and are never measured
                    continue
            elif self.process.status() == psutil.STATUS_SLEEPING:
                asleep += TICK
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

    def receive(self) -> bool:
        """Adds the child's output to the buffer. Returns False if nothing came within a tick."""
        try:
            data = self.channel.recv(2**16)
        except TimeoutError:
            return False
        except ConnectionError:
            data = b""
        if not data:
            raise Halted(describe_exit(self.end()))
        self.buffer += data
        return True

    def end(self) -> int:
        if self.exit_code is None:
            self.exit_code = self.worker.reap(self.process.pid, self.server)
            self.channel.close()
        return self.exit_code


def describe_escapes(escapes: list[str], missing: dict[str, str]) -> str:
    causes = " and ".join(f"{layer} is not available ({reason})" for layer, reason in missing.items())
    return (
        f"programs could {' and '.join(escapes)}, because {causes or 'this system does not enforce the sandbox'}; "
        "add --unconfined to run them anyway"
    )


def describe_exit(code: int) -> str:
    if code == -signal.SIGXCPU:
        return "TimeoutError: the program used too much CPU time"
    return f"Crash: the program's process ended ({signal.strsignal(-code) if code < 0 else f'status {code}'})"
