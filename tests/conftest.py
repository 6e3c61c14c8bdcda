import os
import shutil
import sys
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import pytest
from helpers import Lab, echo, right
from hypothesis import settings
from scripted_server import ScriptedServer
from vendor_server import VendorServer

from debate.models.providers import PROVIDERS
from sandbox import Sandbox

# Ray reads these on import. They keep its clusters on loopback, and silent.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
os.environ |= {"RAY_worker_niceness": "0"}  # or other tests would starve its workers
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture
def server(monkeypatch):
    """Every provider points at it, and none has the developer's key."""
    with ScriptedServer(echo) as scripted:
        for name, provider in PROVIDERS.items():
            monkeypatch.setenv(f"{name.upper()}_BASE_URL", scripted.url)
            monkeypatch.delenv(provider.key_env, raising=False)
        monkeypatch.setattr("debate.calls.caller.FIRST_BACKOFF", 0.001)
        yield scripted


@pytest.fixture(scope="session")
def warm_sandbox():
    """Starting one takes a second, so the runs of all tests share one for each set of limits."""
    with ExitStack() as stack:

        @cache
        def shared(limits, unconfined):
            box = stack.enter_context(Sandbox(limits, unconfined=unconfined))
            return SimpleNamespace(
                run=lambda *job: box.run(*job), interpreter=box.interpreter, close=lambda: None, **vars(box)
            )

        yield shared


@pytest.fixture
def lab(server, warm_sandbox, tmp_path, tmp_path_factory, monkeypatch, capsys):
    monkeypatch.setattr("debate.answers.execution.Sandbox", warm_sandbox)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["debate"])
    return Lab(server, tmp_path, capsys)


@pytest.fixture
def vendor(lab, monkeypatch):
    """The lab, with OpenAI's and Anthropic's own protocols and queues."""
    with VendorServer(right) as lab.server:
        for name in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{name}_BASE_URL", lab.server.url)
        monkeypatch.setattr("debate.calls.batch_sender.FIRST_POLL", 0.01)
        yield lab


@pytest.fixture(scope="session")
def program():
    """The path of a program that a test needs, which a variable such as LLAMA_SERVER or CHROMIUM may name."""

    def find(name):
        path = os.environ.get(name.upper().replace("-", "_")) or shutil.which(name)
        if not path:
            (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def own_assets(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path_factory.getbasetemp() / "assets"))


@pytest.fixture
def routines_of(program, monkeypatch):
    """Has the C routines compiled for vectors of so many lanes, or for None takes the compiler away."""
    from debate.models.local.compiled import compiler

    def use(lanes):
        monkeypatch.setenv("CC", f"{program('cc')} -DLANES={lanes}" if lanes else "no-such-compiler")
        monkeypatch.setattr(compiler, "suits", lambda dtype: True)
        monkeypatch.setattr(compiler, "start", cache(compiler.start.__wrapped__))

    return use
