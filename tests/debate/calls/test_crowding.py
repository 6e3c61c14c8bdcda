"""A server whose calls share one context gets fewer at once, and only what does not fit alone is too long."""

import threading
import time

import pytest
from helpers import given, right
from scripted_server import Raw
from single_call import stream

FULL = {"error": {"code": 500, "message": "Context size has been exceeded.", "type": "server_error"}}
REFUSALS = {
    "at once": Raw(500, FULL),
    "while writing": stream({"choices": [{"delta": {"content": "So"}}]}, FULL),
    "as a bad request": Raw(400, {"error": "Context size has been exceeded."}),
}


def shared_context(room, refusal=REFUSALS["at once"], size=lambda asked: 1):
    """A script that fails every call in flight whenever their sizes add up to more than `room`."""
    flying, lock = [], threading.Lock()

    def script(asked):
        call = {"size": size(asked), "fits": True, "id": id(asked)}
        with lock:
            flying.append(call)
            if sum(each["size"] for each in flying) > room:
                for each in flying:
                    each["fits"] = False
        time.sleep(0.03)
        with lock:
            flying.remove(call)
        return right(asked) if call["fits"] else refusal

    return script


@pytest.mark.parametrize(("room", "refusal"), list(zip([1, 3, 2], REFUSALS, strict=True)))
def test_calls_that_fit_alone_are_all_answered_in_full(lab, room, refusal):
    lab.write_tasks(6)
    result = lab.run(shared_context(room, REFUSALS[refusal]), {"retries": 0})
    assert (result.score, result.turns["overlong"], result.calls["sent"]) == (1, 0, 24) and result.calls["retried"]
    assert {len(asked.texts) for asked in lab.server.asked} == {1, 3} and len(lab.sent(2)) >= 12


def test_two_models_at_one_address_share_its_room(lab):
    lab.write_tasks(4)
    result = lab.run(shared_context(1), model=["compatible/a", "llamacpp/b"], rounds=1)
    assert (result.score, result.turns["overlong"]) == (1, 0)


def test_a_call_that_does_not_fit_alone_is_overlong(lab):
    lab.write_tasks(4)
    large = lab.tasks["t1"]["test"][0]["input"]
    result = lab.run(shared_context(4, size=lambda asked: 5 if given(asked) == large else 1), rounds=1)
    assert (result.complete, result.score, result.turns["overlong"]) == (True, 0.75, 2)


def test_a_call_that_another_client_crowded_out_is_sent_again(lab):
    result = lab.in_order(REFUSALS["at once"], REFUSALS["at once"], right, agents=1, rounds=1)
    assert (result.score, result.calls["retried"]) == (1, 2)
