"""One cache mode under one price table, and what any plan of the layers does to its tokens."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import Chain, Prompts, Windows
from sqz_sim.cache.entries import NOTHING, entries_read
from sqz_sim.cache.keep_alive import keep_alive
from sqz_sim.cache.observed import Prefixes, shared_prefixes, still_warm
from sqz_sim.cache.reads import Sizes, Split, entry_tokens, served, split
from sqz_sim.cache.recorded import recorded_split
from sqz_sim.core.settings import GateSettings
from sqz_sim.engine.forecast import Forecast, possibly_cached
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider
from sqz_sim.engine.sizes import StillCached, sizes_under
from sqz_sim.layers.base import Layer
from sqz_sim.layers.prompt import OPENING
from sqz_sim.trace import Ints
from sqz_sim.trace.places import HISTORY


class Tokens(NamedTuple):
    sizes: Sizes
    split: Split
    rebilled: Callable[[], tuple[Ints, Ints]]
    """Some requests, and the further tokens that they would have read if the layers had not rewritten history."""
    unsent: Ints
    """Recorded pings that the scenario does without. They are in the split, but not in the bill."""


class CacheReplay:
    def __init__(self, provider: Provider, windows: Windows, keep_alive_minutes: float = 0) -> None:
        if windows.long_opening is not None:
            usual = provider.observed.usual
            warm = replace(usual.warm, unseen=np.maximum(usual.warm.unseen, windows.opening_kept_long(provider.chain)))
            provider = replace(provider, observed=replace(provider.observed, usual=usual._replace(warm=warm)))
        self.provider, self.windows = provider, windows
        self.recording = recording = provider.recording
        chain = provider.chain.after(windows.lapses)
        self.chain, self.pings, self._unsent = keep_alive(
            recording.trace, chain, windows, recording.window_s, recording.in_main, keep_alive_minutes
        )
        self._losses = provider.observed.losses(recording.trace)
        self._still_cached = StillCached.of(provider, self.chain, windows.long, windows.long)
        self._forecasts: dict[GateSettings, Forecast] = {}

    @cached_property
    def entries(self) -> Ints:
        if not self.windows.cached.any():
            return np.full(len(self.windows.long), NOTHING)
        return entries_read(self.chain, self._losses, self.windows.long)

    def plan(self, layers: Sequence[Layer], gate: GateSettings) -> Plan:
        if gate not in self._forecasts and any(layer.clears_history for layer in layers):
            self._forecasts[gate] = self._forecast(gate)
        return self.recording.planner.plan(layers, self.provider.models(gate), self._forecasts.get(gate))

    def _forecast(self, gate: GateSettings) -> Forecast:
        provider, chain, long = self.provider, self.chain, self.windows.long
        expected = chain.prompts.tokens.take(self.entries, mode="clip") * (self.entries >= 0)
        shared = provider.shared.only(still_warm(chain, long, provider.shared.requests))
        expected[shared.requests] = shared.tokens * (shared.tokens > chain.prompts.opening[shared.requests])
        return Forecast(
            chain,
            self.windows,
            self.recording.places,
            entries=self.entries,
            expected=expected,
            possible=possibly_cached(self.recording.trace, chain, long, provider.observed.hits.requests),
            survivor=self._losses.survivor,
            prices=provider.prices,
            may_rewrite=provider.models(gate).may_rewrite,
            settings=gate,
        )

    def tokens(self, plan: Plan) -> Tokens:
        long = self.windows.long
        chain, entries = self._after(plan)
        cold = np.flatnonzero((entries < 0) & self.windows.cached)
        provider, recording, still_cached = self.provider, self.recording, self._still_cached
        if len(plan.stable_openings):
            provider = replace(provider, shared=shared_prefixes(recording.trace, chain, recording.places))
            still_cached = StillCached.of(provider, chain, long, long)
        unbroken = sizes_under(provider, plan, still_cached, cold)
        # One at which a layer rewrote history stays, or that would be free.
        unsent = self._unsent[entries[self._unsent] == self.entries[self._unsent]]
        if not len(plan.rewrites) or not self.windows.cached.any():
            return Tokens(unbroken, self._split(chain, unbroken, entries), lambda: (cold[:0], cold[:0]), unsent)
        sizes = replace(unbroken, at_least=self._least_read_after_rewrites(provider.shared, plan, unbroken))
        parts = self._split(chain, sizes, entries)

        def rebilled() -> tuple[Ints, Ints]:
            at = np.flatnonzero((entries < self.entries) | (sizes.at_least < unbroken.at_least))
            lost = served(chain, unbroken, self._unbroken_entry_tokens(plan, sizes, at), at) - parts.read[at]
            return at, np.maximum(lost * self.windows.cached[at], 0)

        return Tokens(sizes, parts, rebilled, unsent)

    def _unbroken_entry_tokens(self, plan: Plan, sizes: Sizes, at: Ints) -> Ints:
        """The entries that these requests read without layers, at the size that the plan leaves them."""
        entry = self.entries[at]
        inside = np.maximum(entry, 0)
        moved = self.chain.prompts.tokens[inside] + plan.shift(at, self.recording.places.end_of(inside))
        return np.where(entry < 0, sizes.opening[at] * (entry != NOTHING), self.provider.scaled(moved, at))

    def _split(self, chain: Chain, sizes: Sizes, entries: Ints) -> Split:
        windows = self.windows
        if not windows.cached.any():
            nothing = np.zeros_like(sizes.prompt)
            return Split(sizes.prompt, nothing, nothing, nothing)
        if windows.long_opening is not None:
            windows = replace(windows, long_opening=self.provider.scaled(windows.long_opening))
        parts = split(chain, sizes, windows, entry_tokens(entries, sizes))
        return self._with_recorded(parts) if self.recording.bill_only.any() else parts

    def _with_recorded(self, parts: Split) -> Split:
        """No window can be replayed on a request whose log does not show what came before or after it."""
        kept = self.recording.bill_only & self.windows.cached
        _, *recorded = (self.provider.scaled(part) for part in recorded_split(self.recording.trace))
        read, short, long = (np.where(kept, *pair) for pair in zip(recorded, parts[1:], strict=True))
        return Split(np.maximum(parts.prompt - read - short - long, 0), read, short, long)

    def _least_read_after_rewrites(self, shared: Prefixes, plan: Plan, sizes: Sizes) -> Ints:
        """A rewrite voids any observed hit past the opening. Without breakpoints, what lies before it is still read."""
        prompts, at_least = self.chain.prompts, sizes.at_least.copy()
        at, blocks = _earliest_changed(_felt_by(plan.rewrites, prompts))
        at_least[at] = np.minimum(at_least[at], sizes.opening[at]) * (blocks != OPENING)
        keep = (blocks != OPENING) & ~self.chain.rule("breakpoints")[at]
        keep &= still_warm(self.chain, self.windows.long, at)
        at, blocks = at[keep], blocks[keep]
        offsets = np.fromiter(map(self.recording.places.offset, at.tolist(), blocks.tolist()), np.int64, len(at))
        before = offsets + plan.shift(at, HISTORY + blocks)
        # Where the recording changed the prompt too, the earlier of the two changes counts.
        kept = np.zeros(len(at_least), np.int64)
        kept[at] = before * (self.recording.trace.blocks["first"][blocks] <= prompts.previous[at])
        kept[shared.requests] = shared.tokens + plan.shift(shared.requests, shared.places)
        at_least[at] = np.maximum(at_least[at], self.provider.scaled(np.minimum(before, kept[at]), at))
        return at_least

    def _after(self, plan: Plan) -> tuple[Chain, Ints]:
        """The chain with the plan's rewrites, and the entries then read. Only threads that change are run again."""
        if not (len(plan.rewrites) or len(plan.stable_openings)) or not self.windows.cached.any():
            return self.chain, self.entries
        intact, opening_changed = self.chain.intact.copy(), self.chain.opening_changed.copy()
        requests, blocks = plan.rewrites.T
        in_history = blocks != OPENING
        np.minimum.at(intact, requests[in_history], self.recording.trace.blocks["first"][blocks[in_history]] - 1)
        opening_changed[plan.stable_openings] = False
        opening_changed[requests[~in_history]] = True
        chain = self.chain.changed(intact=intact, opening_changed=opening_changed)
        broken = (self.entries > chain.limit) | (chain.opening_lost != self.chain.opening_lost)
        threads = np.zeros(len(self.recording.trace.threads), bool)
        threads[chain.prompts.thread[broken]] = True
        if not threads.any():
            return chain, self.entries
        among = threads.take(chain.prompts.thread)
        return chain, np.where(among, entries_read(chain, self._losses, self.windows.long, among), self.entries)


def _earliest_changed(rewrites: Ints) -> tuple[Ints, Ints]:
    """Each request that has a rewrite, and the first block that it changes."""
    requests, blocks = rewrites.T
    order = np.lexsort((blocks, requests))
    first = order[np.diff(requests[order], prepend=-1) > 0]
    return requests[first], blocks[first]


def _felt_by(rewrites: Ints, prompts: Prompts) -> Ints:
    """The rewrites, and each once more for any request that returns to a model last used before it."""
    if not prompts.returns:
        return rewrites
    rewrites = rewrites[np.argsort(rewrites[:, 0])]
    returns = np.array(prompts.returns)
    lows, highs = rewrites[:, 0].searchsorted([prompts.previous[returns] + 1, returns])
    missed = lows < highs
    spans = zip(returns[missed], lows[missed], highs[missed], strict=True)
    return np.vstack([rewrites, *((request, rewrites[low:high, 1].min()) for request, low, high in spans)])
