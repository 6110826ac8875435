"""Requests as a cache sees them: in order, with the rules of their model and the prefix that each one keeps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqz_sim.core.rules import Rules
from sqz_sim.trace import Ints, Mask, PrefixChange, Trace

NEVER = 2**60


def _previous_alike(thread: Ints, model: Ints) -> Ints:
    order = np.lexsort((model, thread))
    follows = (np.diff(thread[order]) == 0) & (np.diff(model[order]) == 0)
    previous = np.full(len(thread), -1)
    previous[order[1:][follows]] = order[:-1][follows]
    return previous


@dataclass(frozen=True)
class Prompts:
    """Each model has a cache of its own, so a thread's requests follow one another model by model."""

    thread: Ints
    model: Ints
    previous: Ints
    """The last request of this thread to the same model, or -1."""
    gap_ms: Ints
    """Time since that one started."""
    returns: list[int]
    """Requests that go back to a model after another was used."""
    tokens: Ints
    opening: Ints
    positions: Ints

    @classmethod
    def of(cls, trace: Trace, model: Ints) -> Prompts:
        requests = trace.requests
        thread, time_ms = requests["thread"].astype(np.int64), requests["time_ms"].copy()
        previous = _previous_alike(thread, model)
        gap_ms = np.where(previous < 0, NEVER, np.maximum(time_ms - time_ms[previous], 0))
        returns = np.flatnonzero((previous >= 0) & (previous != np.arange(len(thread)) - 1)).tolist()
        return cls(
            thread=thread,
            model=model,
            previous=previous,
            gap_ms=gap_ms,
            returns=returns,
            tokens=requests["prompt_tokens"].astype(np.int64),
            opening=requests["opening_tokens"].astype(np.int64),
            positions=requests["positions"].astype(np.int64),
        )

    def since_last_use(self, values: NDArray[Any], combine: np.ufunc) -> NDArray[Any]:
        """Each request's value, combined with those of the requests that other models had in the meantime."""
        combined = values.copy() if self.returns else values
        for request in self.returns:
            combined[request] = combine.reduce(values[self.previous[request] + 1 : request + 1])
        return combined


@dataclass(frozen=True)
class Chain:
    prompts: Prompts
    rules: Sequence[Rules]
    """By the number in `prompts.model`."""
    extend: bool
    """Read the unconfirmed rule as: a long request may read short entries."""
    intact: Ints
    """The latest request whose prompt is still a prefix of this one; `NEVER` if nothing changed."""
    opening_changed: Mask
    gap_ms: Ints

    @classmethod
    def of(cls, trace: Trace, prompts: Prompts, rules: Sequence[Rules], extend: bool = False) -> Chain:
        requests = trace.requests
        intact = np.where(requests["history_change"] != PrefixChange.NONE, requests["extends"].astype(np.int64), NEVER)
        return cls(
            prompts=prompts,
            rules=rules,
            extend=extend,
            intact=intact,
            opening_changed=requests["opening_change"] != PrefixChange.NONE,
            gap_ms=prompts.gap_ms,
        )

    def changed(self, **fields: Any) -> Chain:
        """A copy that shares the per-request rules already worked out."""
        copy = replace(self, **fields)
        copy.__dict__["_by_request"] = self._by_request
        copy.__dict__["lookback"] = self.lookback
        if "gap_ms" not in fields:
            copy.__dict__["lapsed"] = self.lapsed
        return copy

    def after(self, lapses: Sequence[int]) -> Chain:
        if not lapses:
            return self
        gap_ms = self.gap_ms.copy()
        gap_ms[list(lapses)] = NEVER
        return self.changed(gap_ms=gap_ms)

    @cached_property
    def _by_request(self) -> dict[str, NDArray[Any]]:
        return {}

    def rule(self, name: str) -> NDArray[Any]:
        """One field of `Rules`, for each request."""
        if name not in self._by_request:
            self._by_request[name] = np.array([getattr(rules, name) for rules in self.rules]).take(self.prompts.model)
        return self._by_request[name]

    def any_model(self, name: str, usual: object) -> bool:
        return any(getattr(rules, name) != usual for rules in self.rules)

    def window_s(self, long: Mask) -> Ints:
        return np.where(long, self.rule("long_s"), self.rule("short_s"))

    @cached_property
    def lapsed(self) -> Ints:
        """How many of the two windows ran out before each request."""
        gap_ms = self.gap_ms
        lapsed: Ints = (gap_ms > self.rule("short_s") * 1000) * 1 + (gap_ms > self.rule("long_s") * 1000)
        return lapsed

    @cached_property
    def lookback(self) -> Ints:
        """For each request, how many positions back an entry is out of its reach."""
        prompts, lookback = self.prompts, self.rule("lookback_positions")
        too_old = np.arange(len(lookback)) - self.rule("lookback_requests") - 1
        distance = prompts.positions - prompts.positions.take(too_old, mode="clip")
        limited = (too_old >= 0) & (prompts.thread.take(too_old, mode="clip") == prompts.thread) & (distance > 0)
        return np.where(limited, np.minimum(distance, lookback), lookback)

    @cached_property
    def limit(self) -> Ints:
        """The latest entry that a request could read, given every change since its model was last used."""
        limit: Ints = np.minimum(self.prompts.since_last_use(self.intact, np.minimum), self.prompts.previous)
        return limit

    @cached_property
    def opening_lost(self) -> Mask:
        return self.prompts.since_last_use(self.opening_changed, np.logical_or)


@dataclass(frozen=True)
class Windows:
    """What a mode chose for each request."""

    cached: Mask
    long: Mask
    reasons: dict[int, str]
    """Why the window changed, by request."""
    lapses: tuple[int, ...] = ()
    """Requests before which the client let even its long entries go."""
    long_opening: Ints | None = None
    """For each short request, the tokens at its front that the client keeps under the long window."""

    def opening_kept_long(self, chain: Chain) -> Ints | int:
        """What a request reads of that front after a pause that only the long window outlasts."""
        if self.long_opening is None:
            return 0
        kept: Ints = self.long_opening[chain.prompts.previous] * ((chain.lapsed == 1) & ~chain.opening_lost)
        return np.minimum(kept, chain.prompts.opening)
