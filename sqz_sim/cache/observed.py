"""What the recorded split says that a transcript cannot: openings that other work kept warm, and surprises."""

from dataclasses import dataclass

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain, Windows
from sqz_sim.cache.entries import NOTHING, Losses, entries_read
from sqz_sim.cache.reads import Sizes, entry_tokens, served
from sqz_sim.cache.recorded import SURPRISE_SHARE, recorded_prompt
from sqz_sim.readers.agents import agent_named
from sqz_sim.trace import Change, Ints, Mask, ThreadKind, Trace
from sqz_sim.trace.places import HISTORY, Floats, Places

# A smaller prompt is a side call, with an opening of its own.
WARM_ABOVE_TOKENS = 10_000


@dataclass(frozen=True, eq=False)
class Marks:
    """Token counts at a few requests, with the places where they end."""

    requests: Ints
    tokens: Ints
    places: Floats

    @classmethod
    def at(cls, where: Mask, tokens: Ints, places: Places) -> "Marks":
        requests = np.flatnonzero(where)
        return cls(requests, tokens[requests], places.of(requests, tokens[requests]))

    def only(self, keep: Mask) -> "Marks":
        return self if keep.all() else Marks(self.requests[keep], self.tokens[keep], self.places[keep])


_NO_MARKS = Marks(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class Observed:
    warm: Ints
    """For each request, the tokens of its opening that other work keeps warm."""
    misses: Marks
    windfalls: Marks
    """Reads beyond the prediction, as when a request that the log does not show refreshed the cache."""
    recorded_long: Mask

    def only(self, requests: Mask) -> "Observed":
        misses, windfalls = (marks.only(requests[marks.requests]) for marks in (self.misses, self.windfalls))
        return Observed(self.warm * requests, misses, windfalls, self.recorded_long)

    def losses(self, trace: Trace) -> Losses:
        losses, misses = Losses.none(len(self.warm)), self.misses
        in_history = misses.places > HISTORY
        survivor = np.full(len(in_history), -1)
        next_block = np.minimum((misses.places[in_history] - HISTORY).astype(np.int64), len(trace.blocks) - 1)
        survivor[in_history] = trace.blocks["first"][next_block] - 1
        losses.survivor[misses.requests] = survivor
        losses.opening[misses.requests] = misses.tokens < trace.requests["opening_tokens"][misses.requests]
        return losses

    def windfall_applies(self, chain: Chain, was_long: Mask, long: Mask) -> Mask:
        """A windfall carries over unless this scenario's windows would have lost it anyway."""
        at = self.windfalls.requests
        previous = chain.lanes.previous[at]
        recorded_was_long = self.recorded_long[previous]
        outlived = recorded_was_long & ~was_long & (chain.lapsed[at] > 0)
        upgraded = long & ~was_long & ~(self.recorded_long[at] & ~recorded_was_long) & chain.rule("breakpoints")[at]
        applies: Mask = (previous < 0) | ~(outlived | upgraded)
        return applies


def shared_prefixes(trace: Trace, chain: Chain, places: Places) -> Marks:
    """Without breakpoints, a change costs only what follows it."""
    requests = trace.requests
    tokens = np.where(
        chain.opening_changed, requests["opening_shared_tokens"], chain.lanes.opening + requests["shared_tokens"]
    )
    changed = chain.opening_changed | (requests["history_change"] != Change.NONE)
    lanes = chain.lanes
    tokens = lanes.since_last_use(np.where(changed, tokens, NEVER), np.minimum)
    applies = (tokens < NEVER) & (lanes.previous >= 0) & ~chain.rule("breakpoints")
    return Marks.at(applies, np.minimum(np.minimum(tokens, lanes.prompt), lanes.prompt.take(lanes.previous)), places)


def still_warm(chain: Chain, long: Mask, requests: Ints) -> Mask:
    """Whether the window of the request before each of these outlasts the pause."""
    return chain.lapsed[requests] <= long[chain.lanes.previous[requests]]


def assumed(trace: Trace, chain: Chain) -> Observed:
    """The blind model: each agent's usual warm opening, and no surprises."""
    agents, agent_of = np.unique(trace.threads["agent"], return_inverse=True)
    openings = [agent_named(trace.name(agent)).warm_opening for agent in agents]
    table = np.array([(opening.after_expiry_tokens, opening.at_start_tokens) for opening in openings])
    lanes = chain.lanes
    warm = table[agent_of[lanes.thread], (lanes.previous < 0).astype(np.int64)]
    shares = np.array([opening.subagent_share for opening in openings])[agent_of]
    warm = (warm * np.where(trace.threads["kind"] == ThreadKind.MAIN, 1, shares)[lanes.thread]).astype(np.int64)
    warm = np.minimum(warm, lanes.opening) * (lanes.prompt > WARM_ABOVE_TOKENS) * ~chain.opening_lost
    return Observed(warm, _NO_MARKS, _NO_MARKS, np.zeros(len(warm), bool))


def observe(trace: Trace, chain: Chain, places: Places, shared: Marks, windows: Windows, blind: Observed) -> Observed:
    """Compare the recorded reads with a replay under the recorded windows."""
    chain, lanes, requests = chain.after(windows.lapses), chain.lanes, trace.requests
    recorded = requests["cache_read_tokens"].astype(np.int64)
    # Where a recording agent's own savings were undone, its reads are of another prompt.
    comparable = windows.cached & (lanes.prompt == recorded_prompt(trace))
    losses = Losses.none(len(recorded))
    entries = entries_read(chain, losses, windows.long)
    cold = entries == NOTHING
    own = windows.opening_kept_long(chain)
    latest_cold = np.maximum.accumulate(np.arange(len(cold)) * (cold & (own == 0)))
    warm = np.where(
        windows.cached, np.minimum(np.minimum(recorded, lanes.opening)[latest_cold], lanes.opening), blind.warm
    )

    at_least = np.maximum(warm, own)
    alive = shared.only(still_warm(chain, windows.long, shared.requests))
    at_least[alive.requests] = np.maximum(at_least[alive.requests], alive.tokens)
    sizes = Sizes(lanes.prompt, lanes.prompt, lanes.opening, at_least, lanes.prompt, np.ones_like(cold))
    surprise = (recorded - served(chain, sizes, entry_tokens(entries, sizes))) * comparable
    noise = SURPRISE_SHARE * lanes.prompt
    misses, windfalls = Marks.at(surprise < -noise, recorded, places), Marks.at(surprise > noise, recorded, places)
    return Observed(warm, misses, windfalls, windows.long)
