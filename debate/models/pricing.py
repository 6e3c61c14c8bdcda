"""Computes what tokens cost, at the user's price or at the list price in genai-prices."""

import time
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from debate.models.chat import Usage

CACHE_WRITE_FACTOR = 1.25
TIER_FACTORS = {"batch": 0.5, "flex": 0.5, "priority": 2.0, "fast": 2.0, "ultrafast": 3.0}
# The price table lists every other tier under `service_tier`.
TIER_CONTEXTS = {"batch": "processing", "fast": "speed"}


def at_price(usage: Usage, price: Sequence[float]) -> float:
    """Returns the cost of a usage in dollars, at a price that the user gave.

    The price is per million tokens in the standard tier: input, output, and optionally cache reads and cache writes.
    """
    fresh, written, *cache = price
    read, write = (*cache, *(fresh, CACHE_WRITE_FACTOR * fresh)[len(cache) :])
    reads, writes = cache_counts(usage)
    millions = (usage.prompt - reads - writes) * fresh + reads * read + writes * write + usage.completion * written
    return millions / 1e6 * TIER_FACTORS.get(usage.tier, 1)


def priced_at(usage: Usage, price: Sequence[float]) -> Usage:
    prompt_only = usage.model_copy(update={"completion": 0})
    return usage.model_copy(update={"cost_usd": at_price(usage, price), "prompt_usd": at_price(prompt_only, price)})


def at_list_price(usage: Usage, provider: str, name: str, when: datetime | None = None) -> float | None:
    """Returns the cost of a usage at the list price, or None if the model is not listed.

    List prices change, so `when` gives the time of the call. The default is now.
    """
    counts = (usage.prompt, *cache_counts(usage), usage.completion)
    hour = int(time.time() // 3600)  # This expires the cache, so that a long run sees a change of price.
    standard = listed(provider, name, counts, "", when, hour)
    if standard is None or not usage.tier:
        return standard
    # For a tier that it does not list, the table silently gives the standard price.
    in_tier = listed(provider, name, counts, usage.tier, when, hour)
    return in_tier if in_tier != standard else standard * TIER_FACTORS.get(usage.tier, 1)


def cache_counts(usage: Usage) -> tuple[int, int]:
    reads = min(usage.cached, usage.prompt)
    return reads, min(usage.cache_write, usage.prompt - reads)


@lru_cache(maxsize=4096)
def listed(
    provider: str, name: str, counts: tuple[int, ...], tier: str, when: datetime | None, _hour: int
) -> float | None:
    import genai_prices

    prompt, reads, writes, completion = counts
    tokens = genai_prices.Usage(
        input_tokens=prompt, cache_read_tokens=reads, cache_write_tokens=writes, output_tokens=completion
    )
    context = {TIER_CONTEXTS.get(tier, "service_tier"): tier} if tier else None
    try:
        price = genai_prices.calc_price(
            tokens, name, provider_id=provider, genai_request_timestamp=when, price_context=context
        )
        return float(price.total_price)
    except LookupError:
        return None
