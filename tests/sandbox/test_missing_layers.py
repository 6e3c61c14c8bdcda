"""Workers in which the kernel really refuses Landlock, seccomp or both. The files and listeners are the tests' own."""

import socket
import sys

import psutil
import pytest
from helpers import MIRROR

from sandbox import Limits, Sandbox, SandboxUnavailable, worker

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the kernel layers are Linux's")]
REFUSALS = {
    "Landlock": "rules.add_rule(s.ERRNO(errno.ENOSYS), 'landlock_create_ruleset')",
    "seccomp": "rules.add_rule(s.ERRNO(errno.EINVAL), 'seccomp'); "
    "rules.add_rule(s.ERRNO(errno.EINVAL), 'prctl', s.Arg(0, s.EQ, 22))",
}
# Each needs a module that no program has to name, or one that the fork server does not otherwise load.
COMPUTATIONS = [
    "from scipy.optimize import linear_sum_assignment as f; value = f([[2, 1], [1, 2]])[1].tolist()",
    "from scipy.cluster.vq import vq; value = vq([[1.0], [9.0]], [[0.0], [8.0]])[0].tolist()",
    "import scipy, numpy; value = scipy.sparse.csgraph.connected_components(numpy.eye(2))[0]",
    "import scipy.io, scipy.differentiate; value = scipy.io.__name__, scipy.differentiate.__name__",
    "import numpy as np; value = np.polynomial.Polynomial([1, 2])(3), np.char.upper('a').item()",
    "import numpy as np; np.testing.assert_array_equal([1], [1]); value = np.matrix([[2]]).I.tolist()",
    "from numpy.lib import recfunctions; value = recfunctions.__name__",
    "value = len('é'.encode('cp1252') + 'é'.encode('utf-16')), '\\N{DIGIT ONE}'",
]
CELLS = [
    "from datetime import datetime; datetime.strptime('2020', '%Y').year",
    "import difflib, colorsys, csv, zlib, base64, unittest.mock, xml.dom.minidom; colorsys.rgb_to_hsv(1, 0, 0)",
    "import matplotlib.pyplot",
    "import no_such_module",
    "open('/')",
]


def disable(monkeypatch, *layers):
    """Has each new worker load a filter of its own, under which the kernel refuses to set up these layers."""
    steps = ["import errno, pyseccomp as s", "rules = s.SyscallFilter(s.ALLOW)", *map(REFUSALS.get, layers)]
    monkeypatch.setattr(worker, "BOOT", "; ".join([*steps, "rules.load()", worker.BOOT]))


@pytest.fixture(scope="module")
def seccomp_only():
    with pytest.MonkeyPatch.context() as monkeypatch:
        disable(monkeypatch, "Landlock")
        box = Sandbox(Limits(memory_mb=64), workers=1)
    with box:
        assert box.layers == ["process", "RestrictedPython", "seccomp"]
        yield box


def run_cell(box, source):
    with box.interpreter() as python:
        return python.run(source)


@pytest.mark.parametrize("body", COMPUTATIONS)
def test_without_landlock_programs_give_the_same(seccomp_only, warm_sandbox, body):
    source = f"def solve(_):\n    {body}\n    return value"
    [usual] = warm_sandbox(Limits(), unconfined=False).run(source, [0])
    assert usual.error is None and seccomp_only.run(source, [0]) == [usual]


@pytest.mark.parametrize("source", [f"{body}; value" for body in COMPUTATIONS] + CELLS)
def test_without_landlock_cells_give_the_same(seccomp_only, warm_sandbox, source):
    assert run_cell(seccomp_only, source) == run_cell(warm_sandbox(Limits(), unconfined=False), source)


def test_without_landlock_the_preloaded_modules_leave_a_program_its_memory(seccomp_only):
    fits, too_large = seccomp_only.run("def solve(size): return len(bytearray(size * 2**20))", [50, 100])
    assert fits.value == 50 * 2**20 and too_large.error.startswith("MemoryError")


def test_without_landlock_the_kernel_forbids_files_and_sockets(monkeypatch, tmp_path):
    disable(monkeypatch, "Landlock")
    (planted := tmp_path / "planted").write_text("ours")
    with Sandbox(workers=1, restrict=False) as box, socket.create_server(("127.0.0.1", 0)) as listener:
        for attempt in (
            f"open({str(planted)!r})",
            f"open({str(tmp_path / 'new')!r}, 'w')",
            f"socket.socket().connect({listener.getsockname()})",
        ):
            [outcome] = box.run(f"import socket\ndef solve(_): {attempt}", [0])
            assert outcome.error.startswith("PermissionError: [Errno")
    assert list(tmp_path.iterdir()) == [planted]


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        (["seccomp"], "could use the network, because seccomp is not available"),
        (["Landlock", "seccomp"], "could read your files and use the network, because seccomp .* and Landlock is not"),
    ],
)
def test_a_worker_that_reaches_the_planted_file_or_socket_is_refused(monkeypatch, layers, words):
    disable(monkeypatch, *layers)
    before = psutil.Process().children()
    with pytest.raises(SandboxUnavailable, match=f"{words}.*--unconfined"):
        Sandbox()
    assert psutil.Process().children() == before


def test_a_worker_that_starts_later_is_tested_too(monkeypatch):
    with Sandbox(workers=1) as box:
        disable(monkeypatch, "seccomp")
        box._warm.stop()
        for _ in range(2):
            with pytest.raises(SandboxUnavailable, match="use the network"):
                box.run("def solve(grid): return grid", [0])


def test_a_layer_that_is_accepted_but_not_enforced_is_found_out(monkeypatch):
    """This also takes the path of macOS, with a stand-in for the system's call."""
    pretence = (
        "import ctypes, sys, sandbox.confinement as c, types; c.sys = types.SimpleNamespace(platform='darwin'); "
        "ctypes.CDLL.sandbox_init = lambda _, profile, *rest: b'(deny default)' not in profile; serve()"
    )
    monkeypatch.setattr(worker, "BOOT", worker.BOOT.replace("serve()", pretence))
    with pytest.raises(SandboxUnavailable, match="files and use the network, because this system does not enforce"):
        Sandbox()


def test_a_command_is_refused_before_any_call_unless_it_is_unconfined(lab, monkeypatch):
    monkeypatch.setattr("debate.answers.execution.Sandbox", Sandbox)
    disable(monkeypatch, "seccomp")
    lab.server.script = lambda asked: MIRROR
    assert lab.debate("--rounds 1").refused("seccomp is not available", "--unconfined") and not lab.server.asked
    done = lab.debate("--rounds 1 --unconfined --json")
    assert done.json["score"] == 1 and done.json["provenance"]["sandbox_layers"][-1] == "Landlock"
    assert lab.debate("--rounds 1 --json").json["run"] == done.json["run"] and len(lab.server.asked) == 2
