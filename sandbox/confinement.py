"""Sets up what the kernel enforces: resource limits, Landlock and seccomp on Linux, and Seatbelt on macOS."""

import ctypes
import errno
import math
import os
import platform
import re
import resource
import signal
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy
import psutil
import scipy

from sandbox import preloading

PR_SET_PDEATHSIG = 1
STACK_BYTES = 120 * 2**20
# These calls suffice to compute, to import a module and to answer over the open socket. Any other fails with EPERM.
SYSCALLS = """
    brk mmap munmap mremap mprotect madvise futex sched_yield sched_getaffinity getrandom getpid gettid getcwd
    read readv pread64 write writev sendto lseek close fstat newfstatat stat lstat statx getdents64
    clock_gettime clock_getres gettimeofday nanosleep clock_nanosleep restart_syscall
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack exit exit_group
"""
# The fork server must start and end its children. They cannot start any of their own, because of RLIMIT_NPROC.
SEATBELT_PROFILE = b"""
    (version 1)
    (deny default)
    (deny process-info*)
    (allow process-info* (target self))
    (allow process-fork)
    (allow signal (target children))
    (allow file-read-metadata)
    (allow sysctl-read (sysctl-name-prefix "hw."))
"""


class KernelLimits:
    """Prepares the kernel's limits once, in the fork server.

    Landlock and Seatbelt are applied at once, so they bind the server too. Each child applies the other limits by
    calling `enter`.
    """

    def __init__(self) -> None:
        self.libc = ctypes.CDLL(None)
        self.filter: Any = None
        self.layers: list[str] = []
        self.missing: dict[str, str] = {}
        """The layers that could not be set up, each with the reason."""
        self.memory_in_use = psutil.Process().memory_info().vms
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))
        if sys.platform == "darwin":
            preloading.import_libraries()
            with self.layer("Seatbelt"):
                enter_seatbelt(self.libc)
        else:
            self.confine_on_linux()

    def confine_on_linux(self) -> None:
        with self.layer("seccomp"):  # This comes first, because Landlock would forbid the search for libseccomp.
            self.filter = syscall_filter()
        with self.layer("Landlock"):
            restrict_files()
        if "Landlock" in self.missing:
            preloading.import_libraries()
            self.memory_in_use = psutil.Process().memory_info().vms
        if self.filter:
            add_rule_for_opening(self.filter, has_landlock="Landlock" in self.layers)

    @contextmanager
    def layer(self, name: str) -> Iterator[None]:
        """Notes a layer as active if the block sets it up, and as missing if the system does not offer it."""
        try:
            yield
        except (ImportError, RuntimeError, OSError) as error:
            self.missing[name] = getattr(error, "strerror", None) or str(error)
        else:
            self.layers.append(name)

    def enter(self, server: int, cpu_seconds: float, inputs: int, memory_mb: int) -> None:
        """Applies the resource limits and the seccomp filter to this child. It exits if the server has died."""
        # The caller times each input. This limit on the total holds even if the caller is suspended.
        total_seconds = math.ceil((cpu_seconds + 1) * inputs)
        resource.setrlimit(resource.RLIMIT_CPU, (total_seconds, total_seconds + 1))
        for limit in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC):
            resource.setrlimit(limit, (0, 0))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (self.memory_in_use + memory_mb * 2**20,) * 2)
            self.libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != server:
            os._exit(0)
        if self.filter:
            self.filter.load()


def restrict_files() -> None:
    """Leaves only the standard library, numpy and scipy readable. The solutions in arckit are installed beside them."""
    # The landlock package parses the kernel's version as plain numbers, and fails on one such as 6.6.105+.
    plain_release = ".".join(re.findall(r"\d+", platform.release())[:2])
    platform.release = lambda: plain_release
    from landlock import FSAccess, Ruleset

    standard = Path(sysconfig.get_path("stdlib"))
    readable = [path for path in standard.iterdir() if path.exists() and not path.name.endswith("-packages")]
    for package in (numpy, scipy):
        folder = Path(package.__path__[0])
        readable += filter(Path.exists, [folder, folder.with_suffix(".libs")])
    rules = Ruleset()
    rules.allow(*readable, rules=FSAccess.READ_FILE)
    rules.allow(standard, *filter(Path.is_dir, readable), rules=FSAccess.READ_DIR)
    rules.apply()


def enter_seatbelt(libc: ctypes.CDLL) -> None:
    """Puts this process and its future children into the sandbox of macOS, in which they can open no file."""
    reason = ctypes.c_char_p()
    if libc.sandbox_init(SEATBELT_PROFILE, ctypes.c_uint64(0), ctypes.byref(reason)):
        raise OSError(" ".join((reason.value or b"").decode(errors="replace").split()))


def syscall_filter() -> Any:
    """Builds the seccomp filter, and raises OSError if the system refuses it."""
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name in SYSCALLS.split():
        rules.add_rule(seccomp.ALLOW, name)
    if (pid := os.fork()) == 0:  # A kernel or container may refuse filters, so try it in a child first.
        try:
            rules.load()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(pid, 0)[1]:
        raise OSError("the system refuses its filters")
    return rules


def add_rule_for_opening(rules: Any, has_landlock: bool) -> None:
    """Lets files be opened for reading only if Landlock limits which ones."""
    import pyseccomp as seccomp

    if has_landlock:
        writing = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
        rules.add_rule(seccomp.ALLOW, "openat", seccomp.Arg(2, seccomp.MASKED_EQ, writing, 0))
    else:  # This is the error that Landlock gives, so a model gets the same feedback with it and without it.
        rules.add_rule(seccomp.ERRNO(errno.EACCES), "openat")
