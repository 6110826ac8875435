"""What the recorded split says that a transcript cannot: openings that other work kept warm, and surprises."""

from dataclasses import dataclass

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain, Windows
from sqz_sim.cache.entries import NOTHING, Losses, entries_read
from sqz_sim.cache.reads import Sizes, entry_tokens, served
from sqz_sim.cache.recorded import SURPRISE_SHARE, recorded_prompt
from sqz_sim.cache.usual import Usual, Warm, siblings_window_ms
from sqz_sim.trace import Ints, Mask, PrefixChange, Trace
from sqz_sim.trace.places import HISTORY, Floats, Places, latest


@dataclass(frozen=True, eq=False)
class Prefixes:
    """A prefix of each of a few requests: its tokens, and the place where it ends."""

    requests: Ints
    tokens: Ints
    places: Floats

    @classmethod
    def at(cls, where: Mask, tokens: Ints, places: Places) -> "Prefixes":
        requests = np.flatnonzero(where)
        return cls(requests, tokens[requests], places.of(requests, tokens[requests]))

    def only(self, keep: Mask) -> "Prefixes":
        return self if keep.all() else Prefixes(self.requests[keep], self.tokens[keep], self.places[keep])


_NO_PREFIXES = Prefixes(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class Observed:
    usual: Usual
    """Where a thread recorded cache use, only its warm openings, as they were read."""
    misses: Prefixes
    hits: Prefixes
    """Reads beyond the prediction, as when a request that the log does not show refreshed the cache."""
    recorded_long: Mask

    def only(self, requests: Mask) -> "Observed":
        misses, hits = (prefixes.only(requests[prefixes.requests]) for prefixes in (self.misses, self.hits))
        return Observed(self.usual.only(requests), misses, hits, self.recorded_long)

    def losses(self, trace: Trace) -> Losses:
        losses, misses = Losses.none(len(self.recorded_long)), self.misses
        in_history = misses.places > HISTORY
        survivor = np.full(len(in_history), -1)
        next_block = np.minimum((misses.places[in_history] - HISTORY).astype(np.int64), len(trace.blocks) - 1)
        survivor[in_history] = trace.blocks["first"][next_block] - 1
        losses.survivor[misses.requests] = survivor
        losses.opening[misses.requests] = misses.tokens < trace.requests["opening_tokens"][misses.requests]
        return losses

    def hits_that_hold(self, chain: Chain, was_long: Mask, long: Mask) -> Mask:
        """Such a hit carries over unless this scenario's windows would have lost it anyway."""
        at = self.hits.requests
        previous = chain.prompts.previous[at]
        recorded_was_long = self.recorded_long[previous]
        outlived = recorded_was_long & ~was_long & (chain.lapsed[at] > 0)
        upgraded = long & ~was_long & ~(self.recorded_long[at] & ~recorded_was_long) & chain.rule("breakpoints")[at]
        applies: Mask = (previous < 0) | ~(outlived | upgraded)
        return applies


def shared_prefixes(trace: Trace, chain: Chain, places: Places) -> Prefixes:
    """Without breakpoints, a change costs only what follows it."""
    requests = trace.requests
    tokens = np.where(
        chain.opening_changed, requests["opening_shared_tokens"], chain.prompts.opening + requests["shared_tokens"]
    )
    changed = chain.opening_changed | (requests["history_change"] != PrefixChange.NONE)
    prompts = chain.prompts
    tokens = prompts.since_last_use(np.where(changed, tokens, NEVER), np.minimum)
    applies = (tokens < NEVER) & (prompts.previous >= 0) & ~chain.rule("breakpoints")
    return Prefixes.at(
        applies, np.minimum(np.minimum(tokens, prompts.tokens), prompts.tokens.take(prompts.previous)), places
    )


def still_warm(chain: Chain, long: Mask, requests: Ints) -> Mask:
    """Whether the window of the request before each of these outlasts the pause."""
    return chain.lapsed[requests] <= long[chain.prompts.previous[requests]]


def blind(usual: Usual) -> Observed:
    """No surprises, and the agent's usual cache in their place."""
    return Observed(usual, _NO_PREFIXES, _NO_PREFIXES, np.zeros(len(usual.warm.unseen), bool))


def observe(trace: Trace, chain: Chain, places: Places, shared: Prefixes, windows: Windows, usual: Usual) -> Observed:
    """Compare the recorded reads with a replay under the recorded windows. Threads with no cache use stay `usual`."""
    chain, prompts, requests = chain.after(windows.lapses), chain.prompts, trace.requests
    recorded = requests["cache_read_tokens"].astype(np.int64)
    # Where a recording agent's own savings were undone, its reads are of another prompt.
    comparable = windows.cached & (prompts.tokens == recorded_prompt(trace))
    losses = Losses.none(len(recorded))
    entries = entries_read(chain, losses, windows.long)
    cold = entries == NOTHING
    own = windows.opening_kept_long(chain)
    warm = _as_read(usual.warm, chain, windows, recorded, latest(cold & (own == 0)))

    at_least = np.maximum(warm.under(chain, windows.long, windows.long), own)
    alive = shared.only(still_warm(chain, windows.long, shared.requests))
    at_least[alive.requests] = np.maximum(at_least[alive.requests], alive.tokens)
    sizes = Sizes(
        prompt=prompts.tokens,
        cacheable=prompts.tokens,
        opening=prompts.opening,
        at_least=at_least,
        at_most=prompts.tokens,
        rounded=np.ones_like(cold),
    )
    surprise = (recorded - served(chain, sizes, entry_tokens(entries, sizes))) * comparable
    noise = SURPRISE_SHARE * prompts.tokens
    misses, hits = Prefixes.at(surprise < -noise, recorded, places), Prefixes.at(surprise > noise, recorded, places)
    return Observed(usual.only(~windows.cached)._replace(warm=warm), misses, hits, windows.long)


def _as_read(usual: Warm, chain: Chain, windows: Windows, recorded: Ints, latest_cold: Ints) -> Warm:
    """What the latest cold request read of its opening is put down to the siblings that were then alive, if any."""
    opening, window_ms = chain.prompts.opening, siblings_window_ms(chain, windows.long, windows.long)
    read = np.minimum(np.minimum(recorded, opening)[latest_cold], opening)
    alive = [each.is_alive(window_ms)[latest_cold] & windows.cached for each in usual.shared]
    unseen = np.where(np.any(alive, axis=0), np.minimum(read, usual.unseen), read)
    shared = zip(usual.shared, alive, strict=True)
    return Warm(
        unseen=np.where(windows.cached, unseen, usual.unseen),
        shared=tuple(each._replace(tokens=np.where(was_alive, read, each.tokens)) for each, was_alive in shared),
    )
