"""The cap belongs to the experiment, so nothing short of another setting starts its count again."""

from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest
from helpers import numbered
from scripted_server import Streamed

from debate.models import pricing
from debate.protocols import library

CAPPED = "--direct --max-tokens 1000 --max-cost 0.10 --concurrency 1 --json"
PROTOCOL = """import time
START = {start}
async def mine(panel, *, start=START):
    # {comment}
    assert START
    await panel.turn(panel.agents[0])
"""


@pytest.fixture
def dear(lab):
    """Each call costs $0.01 at a price of 0,10."""
    lab.write_tasks(40)
    script = numbered()
    lab.server.script = lambda asked: Streamed(script(asked), usage={"prompt_tokens": 100, "completion_tokens": 1000})
    return lab


def test_a_corrected_price_does_not_start_the_count_again(dear):
    starts = [dear.debate(CAPPED, "--controls", "--name", "a", "--price", f"0,{price}") for price in (10, 10.01, 10.02)]
    assert len({start.json["run"] for start in starts}) == 3 and len(dear.server.asked) == 10
    assert f"spent by run {starts[0].json['run']}" in starts[1].err
    assert dear.command("show --json a").json["run"] == starts[2].json["run"]


def test_a_price_that_was_too_high_gives_back_what_it_overstated(dear):
    dear.debate(CAPPED, "--controls", "--price", "0,50")
    dear.debate(CAPPED, "--controls", "--price", "0,10")
    assert len(dear.server.asked) == 10


@pytest.mark.parametrize("start", ["1", "time.time()"])
def test_nor_does_an_edited_function_or_one_that_names_the_clock(dear, start):
    runs = set()
    for comment in "abc":
        source = PROTOCOL.format(start=start, comment=comment if start == "1" else "")
        (dear.folder / "mine.py").write_text(source + f"# {comment}\n")
        runs.add(dear.debate(CAPPED, "--price", "0,10", "--protocol", "mine.py:mine").json["run"])
    assert (len(runs), len(dear.server.asked)) == (3, 10)


def test_nor_does_editing_a_copy_of_a_shipped_protocol(dear):
    source, runs = (Path(library.__file__).parent / "vote.py").read_text(), set()
    for text in (source, source.replace("return samples", "return samples  # all of them")):
        (dear.folder / "mine.py").write_text(text)
        runs.add(dear.debate(CAPPED, "--price", "0,10", "--name", "a", "--protocol", "mine.py:vote").json["run"])
    assert (len(runs), len(dear.server.asked)) == (2, 10)


def test_another_setting_has_its_own_count(dear):
    for seed in (1, 2):
        assert "counts against" not in dear.debate(CAPPED, "--price", "0,10", "--seed", seed).err
    assert len(dear.server.asked) == 20


@pytest.fixture
def raise_output_prices(monkeypatch):
    """From the moment at which it is called, output costs ten times as much on the list."""
    calc_price = genai_prices.calc_price

    def change():
        since = datetime.now(UTC)

        def dearer(usage, *named, genai_request_timestamp=None, **more):
            if (genai_request_timestamp or since) >= since:
                usage = genai_prices.Usage(input_tokens=usage.input_tokens, output_tokens=10 * usage.output_tokens)
            return calc_price(usage, *named, **more)

        monkeypatch.setattr(genai_prices, "calc_price", dearer)
        pricing.listed.cache_clear()

    yield change
    pricing.listed.cache_clear()


def test_a_new_list_price_leaves_a_run_its_id_its_name_its_spend_and_its_match(lab, raise_output_prices):
    lab.write_tasks(6)
    script = numbered()
    lab.server.script = lambda asked: Streamed(
        script(asked), usage={"prompt_tokens": 1000 * asked.round**2, "completion_tokens": 100}
    )
    line = "--direct --controls --model openai/gpt-6.1-terra --name main --max-tokens 100 --json"
    calm = lab.debate(line, "--max-cost", 9, "--out", "calm").json
    stopped = lab.debate(line, "--max-cost", calm["cost_usd"] / 3).json
    [paid] = [each["paid_usd"] for each in lab.command("runs --json").json]
    raise_output_prices()
    assert lab.debate(line, "--max-cost", 0).json["run"] == stopped["run"] and not stopped["complete"]
    assert [each["paid_usd"] for each in lab.command("runs --json").json] == [paid]
    resumed = lab.debate(line, "--max-cost", 9).json
    assert resumed["run"] == stopped["run"] and resumed["comparisons"][0]["spend_ratio"] == pytest.approx(1, abs=0.05)
