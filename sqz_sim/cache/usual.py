"""What an agent's cache usually does beyond the provider's rules. It stands in where the recorded split is not used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain
from sqz_sim.cache.siblings import USUAL_ABOVE_TOKENS
from sqz_sim.readers.agents import Agent, agent_named, agents, by_release, is_from
from sqz_sim.trace import Ints, Kind, Mask, PrefixChange, Table, ThreadKind, Trace, digest
from sqz_sim.trace.places import Floats

# A log dates a request by its last input, and the provider renews an entry a little later.
LATE_MS = 15_000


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
    at_most: Shares
    """The most that a request reads of all that is not new. A few miss all of it, and each bears its share."""
    at_least: Shares
    """The least, where the provider's rules would leave only the opening."""

    def only(self, requests: Mask) -> "Usual":
        return Usual(self.warm.only(requests), self.at_most.only(requests), self.at_least.only(requests))

    def in_time(self, chain: Chain, long_before: Mask, long: Mask) -> Shares:
        """The part of `at_least` whose entries a scenario's windows keep."""
        at = self.at_least.requests
        was_long = long_before[chain.prompts.previous[at]]
        window_ms = np.where(was_long, chain.rule("long_s")[at], chain.rule("short_s")[at]) * 1000
        kept = (chain.gap_ms[at] <= window_ms + LATE_MS) & (was_long | ~long[at])
        return Shares(at[kept], self.at_least.shares[kept])


def occasions(trace: Trace, chain: Chain) -> dict[str, Mask]:
    """By constant, the requests that it is for. Each follows another, and where two apply the later one holds."""
    requests, blocks, prompts = trace.requests, trace.blocks, chain.prompts

    def after(new: Mask) -> Mask:
        found = np.zeros(len(requests), bool)
        found[blocks["first"][new & ~blocks["carried"]]] = True
        return found

    def where(test: Callable[[Agent, str], float]) -> Mask:
        return by_release(trace, test) > 0

    change = requests["history_change"]
    loads = np.isin(blocks["tool"], [digest(agent.deferral.loader) for agent in agents() if agent.deferral.loader])
    resumed = requests["resumed"] & ~where(lambda agent, version: is_from(version, agent.releases.steady_resumes))
    unsteady = ~where(lambda agent, version: is_from(version, agent.releases.steady_turns))
    late_ms = (chain.gap_ms - chain.rule(window) * 1000 for window in ("short_s", "long_s"))
    found = {
        "step_miss_share": prompts.opening > USUAL_ABOVE_TOKENS,
        "turn_miss_share": after(blocks["kind"] == Kind.USER) & unsteady,
        "load_miss_share": after(loads) & where(lambda agent, version: agent.deferral.miss_share_in(version)),
        "late_share": np.any([(ms > 0) & (ms <= LATE_MS) for ms in late_ms], axis=0)
        & (chain.limit == prompts.previous),
        "dropped_thinking_share": change == PrefixChange.THINKING_DROPPED,
        "front_share": resumed | (change == PrefixChange.COMPACTION) | (change == PrefixChange.HISTORY_EDITED),
    }
    follows = (prompts.previous >= 0) & (prompts.tokens > USUAL_ABOVE_TOKENS) & ~chain.opening_lost
    return {name: requests & follows for name, requests in found.items()}


def usual_cache(trace: Trace, chain: Chain, siblings: Table) -> Usual:
    prompts, on = chain.prompts, occasions(trace, chain)
    names, agent_of = np.unique(trace.threads["agent"], return_inverse=True)
    known, agent_of = [agent_named(trace.name(agent)).usual_cache for agent in names], agent_of[prompts.thread]
    applies = (prompts.tokens > USUAL_ABOVE_TOKENS) & ~chain.opening_lost

    def usual(name: str) -> Floats:
        values: Floats = np.array([getattr(each, name) for each in known], float)[agent_of] * applies
        return values

    def latest_of(*constants: str) -> Floats:
        return np.select([on[name] for name in constants[::-1]], [usual(name) for name in constants[::-1]])

    def front(opening: Ints) -> Floats:
        lists_tools = np.isin(prompts.thread, trace.tools["thread"])
        tokens: Floats = np.maximum(usual("front_share") * opening, (opening - usual("own_tokens")) * lists_tools)
        return tokens

    has_front, smaller = usual("front_share") > 0, np.minimum(prompts.opening, siblings["opening"])
    is_main = (trace.threads["kind"] == ThreadKind.MAIN)[prompts.thread]
    of_main = np.where(prompts.previous < 0, usual("at_start_share"), usual("after_expiry_share"))
    of_main = np.minimum(of_main * prompts.opening + usual("warm_tokens"), prompts.opening)
    unseen = np.where(is_main, of_main, usual("subagent_share") * prompts.opening)
    of_sibling = np.where(is_main & has_front, front(smaller), usual("sibling_share") * smaller)
    of_twin = usual("twin_share") * prompts.opening
    shared = ((of_sibling, siblings["age_ms"]), (of_twin, siblings["twin_age_ms"]))

    old = np.maximum(np.minimum(prompts.tokens, prompts.tokens[prompts.previous]), 1)
    at_most = 1 - latest_of("step_miss_share", "turn_miss_share", "load_miss_share")
    at_most = np.where(on["front_share"] & has_front, front(prompts.opening) / old, at_most)
    at_least = latest_of("late_share", "dropped_thinking_share")
    return Usual(
        warm=Warm(
            unseen=unseen.astype(np.int64),
            shared=tuple(SharedOpening(some.astype(np.int64), np.where(applies, age, NEVER)) for some, age in shared),
        ),
        at_most=Shares.at(at_most < 1, at_most),
        at_least=Shares.at(at_least > 0, at_least),
    )
