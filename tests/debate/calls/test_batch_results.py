"""Batches whose results come back short, unreadable or not at all, and what is booked for them."""

import asyncio
import json
import shutil
from contextlib import suppress

import pytest
from helpers import given, right
from hypothesis import given as for_any
from hypothesis import strategies as st
from scripted_server import Raw
from vendor_server import VendorHandler

import debate
from debate.calls.batch_download import Download
from debate.calls.batch_results import BatchCollector
from debate.calls.batch_sender import Batcher
from debate.models.chat import Rejected, UnknownModel
from debate.models.queues import Progress, ResultLine
from debate.store.batch_records import Batches
from debate.store.store import Store

GPT, CLAUDE = "openai/gpt-6.1-terra", "anthropic/claude-opus-5-5"
BATCH, SUBMIT = {"batch": True}, {"batch": True, "wait": False}
PRICED = {"rounds": 1, "max_tokens": 1000, "price": (0, 20)}
CALL, WORST_CASE = 100 * 20e-6 / 2, 1000 * 20e-6 / 2
both = pytest.mark.parametrize("model", [GPT, CLAUDE])


def rows(lines):
    return lines.splitlines(keepends=True)


SPOILT = {
    "two lines short": (lambda lines: "".join(rows(lines)[:-2]), 4, "only 4 of its 6"),
    "cut in its last line": (lambda lines: lines[:-9], 5, "only 5 of its 6"),
    "a line twice": (lambda lines: "".join([*rows(lines)[:-1], rows(lines)[0]]), 5, "only 5 of its 6"),
    "empty": (lambda _: "", 0, "only 0 of its 6"),
    "a page": (lambda _: "<p>Sign in</p>\n" * 9, 0, "not a file of results"),
    "other calls": (lambda lines: lines.replace('"custom_id": "', '"custom_id": "x'), 0, "other calls"),
    "deleted": (lambda _: Raw(404, {"error": {"message": "No such File object"}}), 0, "is missing"),
    "failing": (lambda _: Raw(500, {"error": {"message": "oops"}}), 0, "could not be fetched"),
}


@pytest.fixture(autouse=True)
def without_pauses(monkeypatch):
    monkeypatch.setattr("debate.calls.batch_results.SECONDS_BEFORE_READING_AGAIN", (0, 0))


def paid(folder):
    with debate.load(folder) as runs:
        return sum(runs.paid().values())


@both
@pytest.mark.parametrize("kind", SPOILT)
def test_a_download_that_stays_spoilt_stops_the_run_and_is_never_bought_again(vendor, model, kind):
    vendor.write_tasks(3)
    vendor.server.on_download, arrived, cause = SPOILT[kind]
    stopped = vendor.run(options=BATCH, model=model, **PRICED)
    assert not stopped.complete and cause in stopped.stopped and "key" not in stopped.stopped
    assert paid(vendor.out) == pytest.approx(arrived * CALL + (6 - arrived) * WORST_CASE)
    assert cause in vendor.run(options=SUBMIT, model=model, **PRICED).stopped
    vendor.server.on_download = lambda lines: lines
    assert vendor.run(options=BATCH, model=model, **PRICED).score == 1 and vendor.server.sizes == [6]
    assert paid(vendor.out) == pytest.approx(6 * CALL)


@both
def test_a_download_that_is_short_once_is_fetched_again(vendor, model):
    vendor.write_tasks(3)
    lengths = iter([2, 6])
    vendor.server.on_download = lambda lines: "".join(rows(lines)[: next(lengths)])
    assert vendor.run(options=BATCH, model=model, **PRICED).score == 1 and vendor.server.sizes == [6]


@both
def test_an_unreadable_batch_is_dropped_only_on_request_and_stays_booked(vendor, model):
    vendor.write_tasks(3)
    vendor.server.on_download = SPOILT["two lines short"][0]
    vendor.run(options=BATCH, model=model, **PRICED)
    assert vendor.command("cancel").refused("only 4 of its 6", "--forget")
    assert vendor.command("cancel --forget").status == 0
    assert vendor.run(model=model, **PRICED).calls["sent"] == 2
    assert "$0.0200 of that is the most that 2 requests can cost" in vendor.command("runs").words


@both
@pytest.mark.parametrize("said", [Raw(200, "<p>Sign in</p>"), Raw(200, {}), Raw(400, {}), Raw(503, {})])
def test_a_state_that_cannot_be_read_is_not_asked_for_without_end(vendor, monkeypatch, model, said):
    monkeypatch.setattr("debate.calls.batch_sender.MOST_FAILED_POLLS", 3)
    monkeypatch.setattr(VendorHandler, "do_GET", lambda handler: handler.respond(said))
    assert "cannot be read" in vendor.run(options=BATCH, model=model).stopped and vendor.server.sizes == [2]
    assert vendor.command("cancel").refused("--forget")


@both
@pytest.mark.parametrize("price", [None, (3, 20)])
def test_what_cancel_keeps_is_booked_at_its_bill(vendor, model, price):
    settings = {"model": model, "rounds": 1, "max_tokens": 20_000, "price": price}
    one_call = vendor.run(options=BATCH | {"out": vendor.folder / "other"}, agents=1, **settings).cost_usd
    vendor.server.holds = True
    vendor.run(options=SUBMIT, agents=3, **settings)
    assert "the most that 3 requests can cost" in vendor.command("runs").words
    vendor.command("cancel")
    assert paid(vendor.out) == pytest.approx(one_call) and "the most" not in vendor.command("runs").words


def test_lines_that_another_run_collects_are_booked_at_their_own_runs_price(vendor):
    vendor.server.holds = True
    first = vendor.run(options=SUBMIT, model=GPT, agents=3, **PRICED)
    vendor.server.holds = False
    vendor.run(model=GPT, agents=2, **PRICED | {"price": (0, 1)})
    assert debate.load(vendor.out).paid() == {first.run: pytest.approx(3 * CALL)}


@both
@pytest.mark.parametrize("forgotten", [False, True])
def test_a_batch_that_another_store_collected_is_closed_by_the_merge(vendor, monkeypatch, model, forgotten):
    vendor.server.holds = True
    run = vendor.run(options=SUBMIT, model=model, **PRICED).run
    shutil.copytree(vendor.out, vendor.folder / "other")
    vendor.server.holds = False
    vendor.run(options={"out": vendor.folder / "other"}, model=model, **PRICED)
    if forgotten:
        monkeypatch.setattr("debate.calls.batch_results.SECONDS_TO_APPEAR", 0)
        monkeypatch.setattr(VendorHandler, "do_GET", lambda handler: handler.respond(Raw(404, {})))
        vendor.command("cancel --forget")
    vendor.command("merge other")
    assert "No batch is open" in vendor.command("cancel").out and paid(vendor.out) == pytest.approx(2 * CALL)
    assert vendor.command("rm", run).status == 0


@both
@pytest.mark.parametrize("fault", [Rejected("unknown"), UnknownModel("retired")])
def test_a_refused_line_raises_for_its_own_call_alone(vendor, monkeypatch, model, fault):
    vendor.write_tasks(3)
    refused, raised, get = vendor.tasks["t1"]["test"][0]["input"], [], Batcher.get

    async def watched(batcher, call, run):
        try:
            return await get(batcher, call, run)
        except type(fault) as error:
            raised.append(error)
            raise

    monkeypatch.setattr(Batcher, "get", watched)
    monkeypatch.setattr("debate.models.server.Server.interpret", lambda *_, **__: fault)
    with suppress(debate.InputError, Rejected):
        vendor.run(
            lambda asked: Raw(400, {"error": {}}) if given(asked) == refused else right(asked),
            BATCH,
            model=model,
            agents=1,
            **PRICED,
        )
    assert raised == [fault] and paid(vendor.out) == pytest.approx(2 * CALL)


def test_a_batch_for_a_retired_model_gives_each_call_that_fault(vendor):
    async def outcomes():
        with Store(vendor.out, create=True) as store:
            collector = BatchCollector(store, 60, None, {})
            report = await collector.check(Batches(store).open()[0])
            await collector.close()
        return report.outcomes.values()

    vendor.server.on_creation = lambda batch: setattr(batch, "fault", "model_not_found")
    vendor.run(options=SUBMIT, model=GPT, **PRICED)
    assert list(map(type, asyncio.run(outcomes()))) == [UnknownModel] * 2 and paid(vendor.out) == pytest.approx(0)


@for_any(st.integers(1, 5), st.data())
def test_a_download_is_whole_only_if_it_holds_every_line(size, data):
    content = "".join(json.dumps({"custom_id": str(key)}) + "\n" for key in range(size)).encode()
    kept = data.draw(st.integers(0, len(content)))
    download = Download(Progress("completed", size, True, size, ["file"]), size)
    download.add(content[:kept], lambda _: ResultLine("answered"))
    assert (download.shortfall is None) == (kept >= len(content) - 1) == (len(download.lines) == size)


def test_lines_that_expired_do_not_make_up_for_answers_that_are_missing():
    download = Download(Progress("expired", 1, True, completed=1, files=["errors", "output"]), size=3)
    download.add(b'{"custom_id": "b"}\n{"custom_id": "c"}\n', lambda _: ResultLine("expired"))
    assert download.shortfall == "the download holds only 0 of its 1 results"
