"""What the recorded split says that a transcript cannot: openings that other work kept warm, and surprises."""

from dataclasses import dataclass

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain, Windows
from sqz_sim.cache.entries import NOTHING, Losses, entries_read
from sqz_sim.cache.reads import Sizes, entry_tokens, served
from sqz_sim.cache.recorded import SURPRISE_SHARE, latest, recorded_prompt
from sqz_sim.readers.agents import agent_named
from sqz_sim.trace import Ints, Mask, PrefixChange, ThreadKind, Trace
from sqz_sim.trace.places import HISTORY, Floats, Places

# A smaller prompt is a side call, with an opening of its own.
WARM_ABOVE_TOKENS = 10_000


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
    warm: Ints
    """For each request, the tokens of its opening that other work keeps warm."""
    misses: Prefixes
    hits: Prefixes
    """Reads beyond the prediction, as when a request that the log does not show refreshed the cache."""
    recorded_long: Mask

    def only(self, requests: Mask) -> "Observed":
        misses, hits = (prefixes.only(requests[prefixes.requests]) for prefixes in (self.misses, self.hits))
        return Observed(self.warm * requests, misses, hits, self.recorded_long)

    def losses(self, trace: Trace) -> Losses:
        losses, misses = Losses.none(len(self.warm)), self.misses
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


def assumed(trace: Trace, chain: Chain) -> Observed:
    """The blind model: each agent's usual warm opening, and no surprises."""
    agents, agent_of = np.unique(trace.threads["agent"], return_inverse=True)
    openings = [agent_named(trace.name(agent)).warm_opening for agent in agents]
    table = np.array([(opening.after_expiry_tokens, opening.at_start_tokens) for opening in openings])
    prompts = chain.prompts
    warm = table[agent_of[prompts.thread], (prompts.previous < 0).astype(np.int64)]
    shares = np.array([opening.subagent_share for opening in openings])[agent_of]
    warm = (warm * np.where(trace.threads["kind"] == ThreadKind.MAIN, 1, shares)[prompts.thread]).astype(np.int64)
    warm = np.minimum(warm, prompts.opening) * (prompts.tokens > WARM_ABOVE_TOKENS) * ~chain.opening_lost
    return Observed(warm, _NO_PREFIXES, _NO_PREFIXES, np.zeros(len(warm), bool))


def observe(
    trace: Trace, chain: Chain, places: Places, shared: Prefixes, windows: Windows, blind: Observed
) -> Observed:
    """Compare the recorded reads with a replay under the recorded windows."""
    chain, prompts, requests = chain.after(windows.lapses), chain.prompts, trace.requests
    recorded = requests["cache_read_tokens"].astype(np.int64)
    # Where a recording agent's own savings were undone, its reads are of another prompt.
    comparable = windows.cached & (prompts.tokens == recorded_prompt(trace))
    losses = Losses.none(len(recorded))
    entries = entries_read(chain, losses, windows.long)
    cold = entries == NOTHING
    own = windows.opening_kept_long(chain)
    latest_cold = latest(cold & (own == 0))
    warm = np.where(
        windows.cached, np.minimum(np.minimum(recorded, prompts.opening)[latest_cold], prompts.opening), blind.warm
    )

    at_least = np.maximum(warm, own)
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
    return Observed(warm, misses, hits, windows.long)
