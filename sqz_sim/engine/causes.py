"""Why a bill without layers cost what it did."""

from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.misses import Cause, Misses, find_misses, reusable_tokens
from sqz_sim.cache.reads import Split
from sqz_sim.engine.figures import Biller, F, cost, prompt_tokens
from sqz_sim.trace import Ints

CAUSES = ("context re-sent", "new content", "cold starts", "expiries", "cache breaks", "output", "subagents")
_RESENT, _NEW, _COLD, _EXPIRIES, _BREAKS, _OUTPUT, _SUBAGENTS = range(len(CAUSES))
_ROW_OF_MISS = np.array([{Cause.COLD_START: _COLD, Cause.EXPIRY: _EXPIRIES}.get(cause, _BREAKS) for cause in Cause])


class Explained(NamedTuple):
    split: Split
    misses: Misses
    miss_costs: Ints
    by_miss_cause: Ints
    by_cause: Ints


def explain(biller: Biller, chain: Chain, windows: Windows, split: Split, figures: Ints) -> Explained:
    provider, thread = biller.provider, chain.lanes.thread
    main = provider.recording.main
    prompt = split.uncached + split.read + split.write_short + split.write_long
    rates = provider.rates.at(prompt)
    reusable = reusable_tokens(provider.recording.trace, prompt)
    found = find_misses(provider.recording.trace, chain, windows, prompt, reusable - split.read)
    misses = Misses(*(column[biller.billed[found.requests]] for column in found))
    at = misses.requests

    # What was not read is priced at the request's own mix of written and uncached tokens.
    unread = np.maximum(prompt - split.read, 1)
    unread_rate = (
        split.uncached * rates.uncached + split.write_short * rates.write_short + split.write_long * rates.write_long
    ) // unread
    miss_costs = misses.tokens * (unread_rate[at] - rates.read[at])
    by_miss_cause = np.zeros((len(Cause), 3), np.int64)
    np.add.at(by_miss_cause, misses.causes, np.stack([np.ones_like(at), misses.tokens, miss_costs], axis=1))

    new = prompt - np.maximum(reusable, split.read)
    first = provider.recording.trace.thread_starts[:-1]
    new[first] = prompt[first] - split.read[first]
    new_cost = new * unread_rate
    # A cold start's premium is counted as a miss, so its tokens count here only at the rate of a read.
    new_cost[at] -= miss_costs * (misses.causes == Cause.COLD_START)

    of_main, of_others = figures[:, main].sum(axis=1), figures[:, ~main].sum(axis=1)
    rows = np.zeros((len(CAUSES), 3), np.int64)
    rows[_NEW] = of_main[F.REQUESTS], biller.by_thread(new)[main].sum(), biller.by_thread(new_cost)[main].sum()
    kinds = _ROW_OF_MISS[misses.causes]
    counted = main[thread[at]]
    np.add.at(rows, kinds[counted], np.stack([np.ones_like(at), misses.tokens, miss_costs], axis=1)[counted])
    rest = of_main[F.INPUT_COST] - rows[:, 2].sum()
    rows[_RESENT] = of_main[F.REQUESTS], prompt_tokens(of_main) - rows[_NEW, 1], rest
    rows[_OUTPUT] = of_main[F.REQUESTS], of_main[F.OUTPUT], of_main[F.OUTPUT_COST]
    rows[_SUBAGENTS] = of_others[F.REQUESTS], prompt_tokens(of_others) + of_others[F.OUTPUT], cost(of_others)
    return Explained(split, misses, miss_costs, by_miss_cause, rows)
