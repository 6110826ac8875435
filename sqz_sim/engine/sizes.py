"""Each request's size, and the bounds on its read, once a plan has resized the prompts."""

from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import Chain
from sqz_sim.cache.observed import Prefixes, still_warm
from sqz_sim.cache.reads import Sizes
from sqz_sim.cache.usual import Shares
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider
from sqz_sim.trace import Ints, Mask


class StillCached(NamedTuple):
    """Which of a provider's hits, shared prefixes and warm openings hold under some windows."""

    hits: Mask
    shared: Mask
    warm: Ints
    usual: Shares

    @classmethod
    def of(cls, provider: Provider, chain: Chain, long_before: Mask, long: Mask) -> "StillCached":
        at = provider.observed.hits.requests
        hits = provider.observed.hits_that_hold(chain, long_before[chain.prompts.previous[at]], long[at])
        usual = provider.observed.usual
        return cls(
            hits=hits,
            shared=still_warm(chain, long_before, provider.shared.requests),
            warm=usual.warm.under(chain, long_before, long),
            usual=usual.in_time(chain, long_before, long),
        )


def sizes_under(provider: Provider, plan: Plan, still_cached: StillCached, cold: Ints) -> Sizes:
    """Openings are worked out only for `cold` requests."""
    prompts, observed = provider.chain.prompts, provider.observed
    cacheable = provider.scaled(np.maximum(prompts.tokens + plan.growth, 0) if len(plan.edits) else prompts.tokens)
    prompt = cacheable + provider.scaled(plan.tail_tokens()) if len(plan.tails) else cacheable

    def moved(prefixes: Prefixes) -> Ints:
        return provider.scaled(plan.moved(prefixes), prefixes.requests)

    def in_opening(tokens: Ints) -> Ints:
        found = np.zeros(len(prompt), np.int64)
        found[cold] = provider.scaled(plan.in_opening(cold, tokens[cold]), cold)
        return found

    at_least, at_most = in_opening(still_cached.warm), cacheable.copy()
    for usual, bound, tighter in (
        (still_cached.usual, at_least, np.maximum),
        (observed.usual.at_most, at_most, np.minimum),
    ):
        at = usual.requests
        bound[at] = tighter(bound[at], usual.of(np.minimum(cacheable[at], cacheable[prompts.previous[at]])))
    for prefixes, holds in ((observed.hits, still_cached.hits), (provider.shared, still_cached.shared)):
        if len(prefixes.requests):
            at_least[prefixes.requests] = np.maximum(at_least[prefixes.requests], moved(prefixes) * holds)
    at = observed.misses.requests
    at_most[at] = np.minimum(at_most[at], moved(observed.misses))
    rounded = np.ones(len(prompt), bool)
    rounded[at] = rounded[observed.hits.requests[still_cached.hits]] = False
    return Sizes(
        prompt=prompt,
        cacheable=cacheable,
        opening=in_opening(prompts.opening),
        at_least=at_least,
        at_most=at_most,
        rounded=rounded,
    )
