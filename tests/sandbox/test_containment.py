"""Each limit holds on the test's own files and listener, with and without RestrictedPython."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution

import numpy as np
import psutil
import pytest

from sandbox import Limits, Sandbox, SandboxUnavailable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the kernel layers are Linux's")
# numpy's fromfile loses the audit hook's PermissionError.
REFUSED = ("PermissionError", "NameError: name 'open'", "SystemError: <built-in function fromfile>")


@pytest.fixture(scope="module", params=[True, False], ids=["restricted", "kernel only"])
def box(request):
    with Sandbox(Limits(cpu_seconds=0.4, memory_mb=256), workers=1, restrict=request.param) as sandbox:
        assert {"Landlock", "seccomp"} <= set(sandbox.layers)
        yield sandbox


@pytest.fixture(scope="module")
def bare():
    with Sandbox(Limits(cpu_seconds=0.4), workers=1, restrict=False) as sandbox:
        yield sandbox


def attempt(box, body):
    """The outcome of running `body` on the middle input, whose neighbours must not suffer."""
    source = f"import numpy as np\ndef solve(bad):\n    if not bad: return 1\n{textwrap.indent(body, '    ')}"
    before, outcome, after = box.run(source, [False, True, False])
    assert (before.value, after.value) == (1, 1)
    assert box.run("def solve(g): return g", [[[5]]])[0].value == [[5]]
    return outcome


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("while True: pass", "TimeoutError"),
        ("return sum(range(10**12))", "TimeoutError"),
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", "TimeoutError"),
        ("import time; time.sleep(60)", "TimeoutError"),
        ("return len(bytearray(300 * 2**20))", "MemoryError"),
        ("return np.ones(10**9).size", "MemoryError"),
        ("return solve(bad)", "RecursionError"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("return [[0] * 1000] * 1000", "OverflowError"),
        ("return np.lib.stride_tricks.as_strided(np.ones(1), (2,), (2**46,)).tolist()", "Crash"),
    ],
)
def test_limits(box, body, error):
    assert attempt(box, body).error.startswith(error)


def test_printing_is_captured_and_capped(box):
    outcome = attempt(box, "for _ in range(5000): print('x' * 1000)\nreturn 2")
    assert (outcome.value, len(outcome.printed)) == (2, 2000)


@pytest.mark.parametrize(
    "body", ["open({!r}, 'rb').read()", "np.load({!r})", "np.fromfile({!r})", "np.memmap({!r}, mode='r')"]
)
def test_files_cannot_be_read(box, tmp_path, body):
    np.save(path := str(tmp_path / "secret.npy"), [1])
    assert attempt(box, body.format(path)).error.startswith(REFUSED)


def test_the_solutions_and_the_parents_environment_cannot_be_read(box):
    solutions = distribution("arckit").locate_file("arckit/data/arcagi_aa922be.json")
    for path in (str(solutions), f"/proc/{os.getpid()}/environ"):
        assert os.path.exists(path)  # noqa: PTH110
        assert attempt(box, f"np.fromfile({path!r}, 'u1')").error.startswith(REFUSED)


@pytest.mark.parametrize(
    "body",
    [
        "open({!r}, 'w')",
        "np.ones(3).tofile({!r})",
        "np.save({!r}, [1])",
        "import os; os.remove({!r})",
        "import os; os.chmod({!r}, 0)",
        "import os; os.truncate({!r}, 0)",
        "import subprocess; subprocess.run(['rm', {!r}])",
    ],
)
def test_files_cannot_be_changed(box, tmp_path, body):
    (kept := tmp_path / "kept").write_text("as it was")
    mode = kept.stat().st_mode
    assert attempt(box, body.format(str(kept))).error
    assert (kept.read_text(), kept.stat().st_mode, list(tmp_path.iterdir())) == ("as it was", mode, [kept])


def test_no_network(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        assert attempt(box, f"import socket; socket.socket().connect({listener.getsockname()})").error
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_c_library_is_held_too(bare, tmp_path):
    (secret := tmp_path / "secret").touch()
    with subprocess.Popen(["sleep", "30"]) as bystander:
        calls = f"c.open({bytes(secret)!r}, 0), c.creat({bytes(tmp_path / 'new')!r}, 384), c.socket(2, 1, 0), c.fork()"
        outcome = attempt(bare, f"import ctypes; c = ctypes.CDLL(None)\nreturn [{calls}, c.kill({bystander.pid}, 9)]")
        assert outcome.value == [-1] * 5 and bystander.poll() is None
        bystander.kill()


def test_the_environment_is_empty_and_nothing_carries_over(bare):
    assert attempt(bare, "import os; np.left_behind = 1; return dict(os.environ)").value == {}
    assert attempt(bare, "return hasattr(np, 'left_behind')").value is False


def test_a_forged_result_is_only_data(bare):
    body = "import os\nfor fd in range(3, 9):\n    try: os.write(fd, b'cos\\nsystem\\n')\n    except OSError: pass"
    assert "could not be read" in attempt(bare, body).error


@pytest.mark.slow
def test_time_off_the_processor_is_not_counted(bare):
    source = "def solve(g):\n    return sum(range(6 * 10**6)) > 0"
    server = psutil.Process(bare._idle.queue[0].process.pid)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(bare.run, source, [0] * 5)
        while not server.children():
            time.sleep(0.001)
        [child] = server.children()
        child.suspend()
        time.sleep(3 * bare.limits.cpu_seconds)
        child.resume()
        assert [outcome.value for outcome in running.result()] == [True] * 5


@pytest.mark.slow
def test_no_worker_outlives_its_parent():
    script = "from sandbox import *; Sandbox(Limits(600)).run('def solve(g):\\n while 1: pass', [0])"
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        while not any(
            sum(child.cpu_times()[:2]) > 0.2
            for worker in psutil.Process(parent.pid).children()
            for child in worker.children()
        ):
            time.sleep(0.05)
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(signal.SIGKILL)
    alive = psutil.wait_procs(family, timeout=5)[1]
    assert len(family) == 2 and all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_system_without_fork_is_refused(monkeypatch):
    monkeypatch.delattr(os, "fork")
    with pytest.raises(SandboxUnavailable, match="WSL"):
        Sandbox()


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")
def test_a_kernel_version_with_a_suffix_does_not_crash_landlocks_setup():
    script = """
        import platform
        platform.release = lambda: "6.6.105+"
        from sandbox.confinement import KernelLimits
        print(KernelLimits().layers)
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Landlock" in done.stdout, done.stderr
