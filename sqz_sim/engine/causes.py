"""Why a bill without layers cost what it did: its misses, and the content that was new."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.misses import Cause, find_misses, reusable_tokens
from sqz_sim.cache.reads import Split
from sqz_sim.engine.provider import Provider
from sqz_sim.pricing.rates import input_cost
from sqz_sim.trace import Mask, Table

CAUSE_LABEL = pl.col("cause").replace_strict({cause.value: cause.label for cause in Cause}, return_dtype=pl.String)


class Explained(NamedTuple):
    misses: Table
    new_content: Table


def explain(provider: Provider, chain: Chain, windows: Windows, split: Split, billed: Mask) -> Explained:
    trace, prompt = provider.recording.trace, split.prompt
    rates = provider.rates.at(prompt)
    reusable = reusable_tokens(trace, prompt)
    at, causes, missed = find_misses(trace, chain, windows, prompt, reusable - split.read)
    # What was not read is priced at the request's own mix of written and uncached tokens.
    unread_rate = (input_cost(split, rates) - split.read * rates.read) // np.maximum(prompt - split.read, 1)
    miss_costs = missed * (unread_rate[at] - rates.read[at])

    new = prompt - np.maximum(reusable, split.read)
    first = trace.thread_starts[:-1]
    new[first] = prompt[first] - split.read[first]
    new_cost = new * unread_rate
    # A cold start's premium is counted as a miss, so its tokens count here only at the rate of a read.
    new_cost[at] -= miss_costs * (causes == Cause.COLD_START)
    misses = Table(request=at, cause=causes, tokens=missed, cost=miss_costs, priced_requests=provider.rates.priced[at])
    new_content = Table(tokens=new.sum(where=billed, keepdims=True), cost=new_cost.sum(where=billed, keepdims=True))
    return Explained(misses[billed[at]], new_content)
