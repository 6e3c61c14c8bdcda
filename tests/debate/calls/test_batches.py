"""--batch, through the vendors' SDKs."""

import asyncio
import re
import subprocess
import sys
import threading

import pytest
from helpers import MIRROR, given, numbered, right
from scripted_server import Raw
from vendor_server import Batch, Said, VendorHandler

from debate.calls.batch_cancellation import cancel_batches
from debate.models.queues import AnthropicQueue, OpenAIQueue
from debate.store.store import Store

GPT, CLAUDE = "openai/gpt-6.1-terra", "anthropic/claude-opus-5-5"
BATCH = {"batch": True}
both = pytest.mark.parametrize("model", [GPT, CLAUDE])


@pytest.mark.parametrize("model", [{"model": GPT}, {"model": GPT, "api": "responses"}, {"model": CLAUDE}])
def test_each_round_is_one_batch_at_half_the_price_and_serves_live_runs(vendor, model):
    vendor.write_tasks(40)
    batched = vendor.run(options=BATCH, **model)
    assert (batched.score, vendor.server.sizes, vendor.server.paths) == (1, [80, 80], [])
    assert vendor.run(**model).calls["sent"] == 0
    assert vendor.run(seed=1, **model).cost_usd == pytest.approx(2 * batched.cost_usd)
    assert vendor.run(options=BATCH, seed=1, **model).calls["sent"] == 0


def test_a_wave_waits_for_the_programs_of_the_one_before(vendor):
    vendor.write_tasks(10)
    result = vendor.run(lambda _: MIRROR, BATCH, model=GPT, direct=False, feedback=True)
    assert (result.score, vendor.server.sizes) == (1, [20, 20])


def test_a_judges_calls_are_a_wave_too(vendor):
    script = numbered()
    vendor.write_tasks(3)
    result = vendor.run(lambda asked: f"{script(asked)} Choice: 1", BATCH, model=GPT, rounds=1, verdict="judge")
    assert (vendor.server.sizes, result.turns["judge_unreadable"], result.complete) == ([6, 3], 0, True)


def test_tool_steps_are_waves_too(vendor):
    def script(asked):
        return right(asked) if "function_call_output" in str(asked.body) else Said(code="1")

    vendor.write_tasks(3)
    assert vendor.run(script, BATCH, model=GPT, tools="python", rounds=1).score == 1 and vendor.server.sizes == [6, 6]


@both
def test_no_wait_submits_and_exits_and_any_command_then_finds_the_batch(vendor, model):
    vendor.server.holds = True
    for _ in range(2):
        done = vendor.debate(f"--model {model} --direct --batch --no-wait")
        assert (done.status, vendor.server.sizes) == (1, [2]) and "2 call(s) wait in 1 batch" in done.err
    assert "2 of the calls to send wait" in vendor.debate(f"--model {model} --direct --dry-run").err
    vendor.server.holds = False
    assert vendor.run(model=model).score == 1 and len(vendor.server.asked) == 4 and vendor.server.sizes == [2]


@both
def test_a_batch_whose_creation_seemed_to_fail_is_found(vendor, model):
    vendor.server.on_creation = lambda _: Raw(502, {})
    assert vendor.run(options=BATCH, model=model).score == 1 and vendor.server.sizes == [2, 2]


@pytest.mark.slow
@both
def test_a_kill_between_creating_and_recording_a_batch_submits_nothing_twice(vendor, model):
    command = [sys.executable, "-m", "debate", "--model", model, "--direct", "--batch", "--data", vendor.data]
    created, killed = threading.Event(), threading.Event()

    def hold_the_answer(_):
        created.set()
        killed.wait(60)

    vendor.server.on_creation = hold_the_answer
    with subprocess.Popen(command) as process:
        assert created.wait(60)
        process.kill()
    killed.set()
    assert vendor.run(options=BATCH, model=model).score == 1 and vendor.server.sizes == [2, 2]


@both
def test_expired_and_refused_lines_are_handled_singly(vendor, model):
    vendor.write_tasks(3)
    expires, too_long = (vendor.tasks[task]["test"][0]["input"] for task in ("t0", "t1"))

    def script(asked):
        if given(asked) == too_long:
            return Raw(400, {"error": {"type": "invalid_request_error", "message": "prompt is too long"}})
        return None if given(asked) == expires and len(vendor.server.batches) == 1 else right(asked)

    result = vendor.run(script, BATCH, model=model, rounds=1)
    assert (result.complete, result.turns["overlong"], vendor.server.sizes) == (True, 2, [6, 2])
    assert result.score == pytest.approx(2 / 3)


def spoil_once(server, spoil):
    def on_download(lines):
        server.on_download = lambda lines: lines
        return spoil(lines)

    server.on_download = on_download


@both
@pytest.mark.parametrize("garbled", ['{"custom_id": "', "{}", "7"])
def test_a_garbled_line_costs_only_its_own_call_which_stays_booked(vendor, model, garbled):
    vendor.write_tasks(3)
    spoil_once(vendor.server, lambda lines: "\n".join([garbled, *lines.splitlines()[1:]]))
    result = vendor.run(options=BATCH, model=model, rounds=1, max_tokens=100, price=(0, 20))
    assert (result.score, vendor.server.sizes) == (1, [6, 1])
    with Store(vendor.out) as store:
        assert store.one("SELECT sum(usd) FROM ledger") == pytest.approx(7 * 100 * 20e-6 / 2)


@both
@pytest.mark.parametrize("spoil", [lambda lines: lines[: len(lines) // 2 + 9], lambda _: "<p>Sign in</p>\n" * 9])
def test_a_spoilt_download_is_fetched_again_and_nothing_is_paid_twice(vendor, model, spoil):
    vendor.write_tasks(3)
    spoil_once(vendor.server, spoil)
    assert vendor.run(options=BATCH, model=model, rounds=1).score == 1 and vendor.server.sizes == [6]


@pytest.mark.parametrize(("model", "queue"), [(GPT, OpenAIQueue), (CLAUDE, AnthropicQueue)])
def test_batches_split_at_the_limits(vendor, monkeypatch, model, queue):
    vendor.write_tasks(4)
    monkeypatch.setattr(queue, "most_lines", 3)
    vendor.run(options=BATCH, model=model, rounds=1)
    monkeypatch.setattr(queue, "most_bytes", 1)
    assert vendor.run(options=BATCH, model=model, rounds=1, agents=3).complete
    assert vendor.server.sizes == [3, 3, 2, 1, 1, 1, 1]


def test_a_queue_that_overflows_gets_smaller_batches(vendor):
    vendor.write_tasks(4)
    vendor.server.on_creation = lambda batch: setattr(batch, "fault", "token_limit_exceeded" * (len(batch.bodies) > 4))
    assert vendor.run(options=BATCH, model=GPT, rounds=1).score == 1 and vendor.server.sizes == [8, 4, 4]


@both
def test_cancelling_keeps_what_was_finished(vendor, model):
    vendor.server.holds = True
    vendor.run(options=BATCH | {"wait": False}, model=model, rounds=1, agents=3)
    assert "1 batch(es) ended; 1 finished" in vendor.command("cancel").out
    assert "No batch is open" in vendor.command("cancel").out
    assert vendor.run(model=model, rounds=1, agents=3).calls["sent"] == 2


@both
def test_a_batch_holds_only_what_fits_under_the_cap(vendor, model):
    vendor.write_tasks(20)
    result = vendor.run(options=BATCH | {"max_cost": 0.01}, model=model, max_tokens=100, price=(0, 20))
    assert not result.complete and sum(vendor.server.sizes) == 10


def test_a_run_that_waits_does_not_submit_a_cancelled_batch_again(vendor):
    def cancel():
        with Store(vendor.out, create=True) as store:
            asyncio.run(cancel_batches(store, None, forget=False))

    vendor.server.holds = True
    canceller = threading.Thread(target=cancel)
    vendor.server.on_creation = lambda _: canceller.start()
    result = vendor.run(options=BATCH, model=GPT, agents=4)
    canceller.join()
    assert "cancelled" in result.stopped and vendor.server.sizes == [4]


def test_batches_grow_again_once_the_queue_has_room(vendor):
    vendor.write_tasks(8)
    vendor.server.on_creation = lambda batch: setattr(batch, "fault", "token_limit" * (len(vendor.server.batches) < 4))
    assert vendor.run(options=BATCH, model=GPT, rounds=1).complete and vendor.server.sizes == [16, 8, 4, 2, 4, 8, 2]


def test_a_batch_that_is_not_found_is_dropped_only_on_request(vendor, monkeypatch):
    vendor.server.holds = True
    vendor.run(options=BATCH | {"wait": False}, model=GPT)
    monkeypatch.setattr("vendor_server.VendorHandler.do_GET", lambda handler: handler.respond(Raw(404, {})))
    monkeypatch.setattr("debate.calls.batch_results.SECONDS_TO_APPEAR", 0)
    assert vendor.command("cancel").refused("--forget") and "1 batch" in vendor.command("cancel --forget").out


def test_anothers_batch_of_the_same_size_is_not_taken_or_cancelled(vendor, monkeypatch):
    def swap_for_anothers(batch):
        if len(vendor.server.batches) == 1:
            vendor.server.batches[batch.id] = Batch(
                batch.id, {f"other{key}": body for key, body in batch.bodies.items()}
            )
            return Raw(502, {})
        return None

    monkeypatch.setattr("debate.calls.batch_results.SECONDS_TO_APPEAR", 0)
    vendor.server.holds, vendor.server.on_creation = True, swap_for_anothers
    for _ in range(2):
        vendor.run(options=BATCH | {"wait": False}, model=CLAUDE, rounds=1)
    threading.Timer(0.5, setattr, (vendor.server, "holds", False)).start()
    assert vendor.command("cancel").status == 0 and not vendor.server.batches["batch0"].cancelled
    assert vendor.run(options=BATCH, model=CLAUDE, rounds=1).score == 1


@both
def test_a_download_that_is_cut_inside_its_last_line_is_fetched_again_and_not_bought_again(vendor, model):
    spoil_once(vendor.server, lambda lines: lines[:-20] + "\n")
    assert vendor.run(options=BATCH, model=model, rounds=1).score == 1 and vendor.server.sizes == [2]


@both
def test_a_results_file_that_is_denied_is_not_blamed_on_the_key(vendor, model, monkeypatch):
    monkeypatch.setattr("debate.calls.batch_results.SECONDS_BEFORE_READING_AGAIN", ())
    vendor.server.on_download = lambda _: Raw(403, {})
    stopped = vendor.run(options=BATCH, model=model, rounds=1).stopped
    assert "results file" in stopped and "key" not in stopped and vendor.server.sizes == [2]


def answer_404_at_first(monkeypatch, method, times):
    """Has the provider know no batch for the first requests of this kind. Returns the paths that it refused."""
    usual, refused = getattr(VendorHandler, method), []

    def answer(handler):
        if len(refused) < times and re.search(r"batch\d", handler.path):
            handler.rfile.read(int(handler.headers.get("content-length", 0)))
            refused.append(handler.path)
            return handler.respond(Raw(404, {"error": {"type": "not_found_error", "message": "Not found"}}))
        return usual(handler)

    monkeypatch.setattr(VendorHandler, method, answer)
    return refused


@both
def test_a_new_batch_that_is_not_known_yet_is_waited_for(vendor, monkeypatch, model):
    refused = answer_404_at_first(monkeypatch, "do_GET", 3)
    done = vendor.debate(f"--model {model} --direct --rounds 1 --batch --json")
    assert (done.json["score"], vendor.server.sizes, len(refused)) == (1, [2], 3) and "--forget" not in done.err


@pytest.mark.parametrize("method", ["do_GET", "do_POST"])
def test_a_new_batch_that_is_not_known_yet_is_cancelled_and_not_forgotten(vendor, monkeypatch, method):
    vendor.server.holds = True
    vendor.run(options=BATCH | {"wait": False}, model=CLAUDE)
    answer_404_at_first(monkeypatch, method, 1)
    assert "1 finished" in vendor.command("cancel --forget").out and vendor.server.batches["batch0"].cancelled


def test_an_older_batch_that_is_not_known_stops_the_run(vendor, monkeypatch):
    monkeypatch.setattr("debate.calls.batch_results.SECONDS_TO_APPEAR", 0)
    answer_404_at_first(monkeypatch, "do_GET", 1)
    assert "does not know the batch" in vendor.run(options=BATCH, model=CLAUDE).stopped


@pytest.mark.parametrize("is_named", [True, False])
def test_results_come_from_the_gateway_whatever_address_the_batch_names(vendor, server, monkeypatch, is_named):
    upstream, shown = f"{server.url}/messages/batches/batch0/results" if is_named else None, Batch.for_anthropic
    monkeypatch.setattr(Batch, "for_anthropic", lambda batch, url: shown(batch, url) | {"results_url": upstream})
    assert vendor.run(options=BATCH, model=CLAUDE, rounds=1).score == 1
