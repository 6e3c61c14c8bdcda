import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from helpers import MODEL, right

pytestmark = pytest.mark.slow
PROTOCOL = """import time
async def p(panel):
    turn = await panel.turn(panel.agents[0])
    {}
"""
LOOP = "print('stuck', flush=True)\n    while not panel.agree([turn], lead=5): pass"
SWALLOWING = "while True:\n        try: print('stuck', flush=True); time.sleep(60)\n        except {}: pass"
NOTEBOOK = f"""import asyncio, debate
async def cell():
    debate.run(debate.Experiment(model="{MODEL}", data="tasks.json", direct=True, protocol="mine.py:p"))
asyncio.new_event_loop().run_until_complete(cell())
"""


def start(lab, body, arguments):
    Path("mine.py").write_text(PROTOCOL.format(body))
    return subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def ended_by(sent, process):
    try:
        process.send_signal(sent)
        return process.communicate(timeout=60)[1]
    finally:
        process.kill()


COMMAND = f"-m debate --model {MODEL} --data tasks.json --direct --protocol mine.py:p".split()


@pytest.mark.parametrize(
    ("sent", "arguments", "status"),
    [(signal.SIGTERM, COMMAND, 130), (signal.SIGINT, COMMAND, 130), (signal.SIGINT, ["-c", NOTEBOOK], -signal.SIGINT)],
    ids=["SIGTERM", "Ctrl-C", "notebook"],
)
def test_a_loop_without_await_ends_and_the_replies_that_came_meanwhile_are_stored(lab, sent, arguments, status):
    lab.write_tasks(4)
    all_asked, is_stuck = threading.Barrier(4), threading.Event()

    def script(asked):
        if all_asked.wait(60):
            is_stuck.wait(60)
        return right(asked)

    lab.server.script = script
    process = start(lab, f"if 'invented' in turn.text: return\n    {LOOP}", arguments)
    assert process.stdout.readline() == "stuck\n"
    is_stuck.set()
    said = ended_by(sent, process)
    assert process.returncode == status and "mine.py, line " in said and ", in p." in said
    assert "Traceback" not in said or arguments != COMMAND
    with closing(sqlite3.connect("runs/store.sqlite")) as db:
        assert db.execute("SELECT state FROM ledger").fetchall() == [("answered",)] * 4
        assert db.execute("SELECT count(*) FROM calls").fetchone() == (4,)


def test_a_loop_on_invented_replies_ends_before_any_call(lab):
    process = start(lab, LOOP, COMMAND)
    assert process.stdout.readline() == "stuck\n"
    said = ended_by(signal.SIGTERM, process)
    assert process.returncode == 130 and "mine.py, line " in said and not lab.server.asked


@pytest.mark.parametrize("caught", ["Exception", "BaseException"])
def test_a_loop_that_catches_exceptions_ends_too(lab, caught):
    process = start(lab, SWALLOWING.format(caught), COMMAND)
    assert process.stdout.readline() == "stuck\n"
    said = ended_by(signal.SIGTERM, process)
    assert process.returncode == 130 and "mine.py, line 5, in p" in said and "Traceback" not in said
