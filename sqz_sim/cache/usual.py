"""What an agent's cache usually does beyond the provider's rules. It stands in where the recorded split is not used."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain
from sqz_sim.cache.siblings import USUAL_ABOVE_TOKENS
from sqz_sim.readers.agents import agent_named
from sqz_sim.trace import Ints, Kind, Mask, PrefixChange, Table, ThreadKind, Trace
from sqz_sim.trace.places import Floats


class SharedOpening(NamedTuple):
    """For each request, the tokens that another thread left in the cache, and how long ago."""

    tokens: Ints
    age_ms: Ints

    def is_alive(self, window_ms: Ints) -> Mask:
        return self.age_ms <= window_ms


@dataclass(frozen=True)
class Warm:
    """For each request, the tokens of its opening that it reads when its own thread's entries are gone."""

    unseen: Ints
    """What work outside the input keeps warm."""
    shared: tuple[SharedOpening, ...]

    def under(self, chain: Chain, long_before: Mask, long: Mask) -> Ints:
        window_ms, warm = siblings_window_ms(chain, long_before, long), self.unseen
        for shared in self.shared:
            warm = np.maximum(warm, shared.tokens * shared.is_alive(window_ms))
        return warm

    def only(self, requests: Mask) -> "Warm":
        return Warm(self.unseen * requests, tuple(each._replace(tokens=each.tokens * requests) for each in self.shared))


def siblings_window_ms(chain: Chain, long_before: Mask, long: Mask) -> Ints:
    """A sibling is taken to use this thread's window: that of its first request, or the one that it paused under."""
    previous = chain.prompts.previous
    return chain.window_s(np.where(previous < 0, long, long_before[previous])) * 1000


class Shares(NamedTuple):
    """A share of some prompt, for each of a few requests."""

    requests: Ints
    shares: Floats

    @classmethod
    def at(cls, where: Mask, shares: Floats) -> "Shares":
        return cls(np.flatnonzero(where), shares[where])

    def only(self, requests: Mask) -> "Shares":
        kept = requests[self.requests]
        return Shares(self.requests[kept], self.shares[kept])

    def of(self, tokens: Ints) -> Ints:
        return (self.shares * tokens).astype(np.int64)


class Usual(NamedTuple):
    warm: Warm
    turns: Shares
    """The most that a user's turn reads of the prompt before. A few miss all of it, and each bears its share."""
    dropped_thinking: Shares
    """The least that a request reads of all that is not new, where the provider dropped old thinking."""

    def only(self, requests: Mask) -> "Usual":
        return Usual(self.warm.only(requests), self.turns.only(requests), self.dropped_thinking.only(requests))


def user_turns(trace: Trace, chain: Chain) -> Mask:
    turns = np.zeros(len(trace.requests), bool)
    turns[trace.blocks["first"][(trace.blocks["kind"] == Kind.USER) & ~trace.blocks["carried"]]] = True
    return turns & (chain.prompts.previous >= 0)


def usual_cache(trace: Trace, chain: Chain, siblings: Table) -> Usual:
    prompts = chain.prompts
    agents, agent_of = np.unique(trace.threads["agent"], return_inverse=True)
    known, agent_of = [agent_named(trace.name(agent)).usual_cache for agent in agents], agent_of[prompts.thread]
    applies = (prompts.tokens > USUAL_ABOVE_TOKENS) & ~chain.opening_lost

    def usual(name: str) -> Floats:
        values: Floats = np.array([getattr(each, name) for each in known], float)[agent_of] * applies
        return values

    def in_opening(tokens: Floats) -> Ints:
        return np.minimum(tokens.astype(np.int64), prompts.opening)

    of_main = np.where(prompts.previous < 0, usual("at_start_tokens"), usual("after_expiry_tokens"))
    is_main = (trace.threads["kind"] == ThreadKind.MAIN)[prompts.thread]
    sibling_tokens = usual("sibling_share") * np.minimum(prompts.opening, siblings["opening"])
    shared = ((sibling_tokens, siblings["age_ms"]), (usual("twin_share") * prompts.opening, siblings["twin_age_ms"]))
    missed, kept = usual("turn_miss_share"), usual("dropped_thinking_share")
    return Usual(
        warm=Warm(
            unseen=in_opening(np.where(is_main, of_main, usual("subagent_tokens"))),
            shared=tuple(SharedOpening(in_opening(tokens), np.where(applies, age, NEVER)) for tokens, age in shared),
        ),
        turns=Shares.at(user_turns(trace, chain) & (missed > 0), 1 - missed),
        dropped_thinking=Shares.at(trace.requests["history_change"] == PrefixChange.THINKING_DROPPED, kept),
    )
