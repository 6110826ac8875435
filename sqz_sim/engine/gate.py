"""The pay-back gate: waiting clearings run together once what they reclaim outweighs the cache that they break."""

import heapq
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.observed import Marks, still_warm
from sqz_sim.core.rates import Rates
from sqz_sim.core.settings import GateSettings
from sqz_sim.layers.prompt import Clearing, Prompt
from sqz_sim.trace import Ints, Mask
from sqz_sim.trace.places import Places

T = TypeVar("T")
Question = tuple[Callable[..., object], tuple[int, ...]]
Answers = list[tuple[Question, object]]


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a client knows of the cache as it builds each request. Columns are views that index as Python numbers."""

    places: Places
    entry: Any
    """The entry that it expects to read."""
    cached: Any
    """The tokens that it expects to read, or 0 if none of them is history."""
    cold: Any
    """Not a column: the requests at which there is nothing to read."""
    may_rewrite: Any
    prompt: Any
    opening: Any
    positions: Any
    lookback: Any
    """0 where there are no breakpoints."""
    long: Any
    survivor: Any
    worth_a_token: Any
    """Tokens re-billed that one reclaimed token pays for; infinite where a re-bill costs nothing."""
    _known: dict[Question, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        chain: Chain,
        windows: Windows,
        entries: Ints,
        prices: Rates[Ints],
        shared: Marks,
        survivor: Ints,
        places: Places,
        may_rewrite: Mask,
        settings: GateSettings,
    ) -> "Forecast":
        lanes, breakpoints = chain.lanes, chain.rule("breakpoints")
        written = np.where(breakpoints, np.where(windows.long, prices.write_long, prices.write_short), prices.uncached)
        premium = (written - prices.read) * (windows.cached & settings.enabled)
        ahead = (np.arange(len(entries)) - places.context_start + 1) * settings.horizon
        worth = np.divide(ahead * prices.read, premium, out=np.full(len(entries), np.inf), where=premium > 0)
        lookback = chain.rule("lookback_positions") * breakpoints
        cached = lanes.prompt.take(entries, mode="clip") * (entries >= 0)
        shared = shared.only(still_warm(chain, windows.long, shared.requests))
        cached[shared.requests] = shared.tokens * (shared.tokens > lanes.opening[shared.requests])
        cold = np.flatnonzero(windows.cached & (cached == 0))
        columns = (entries, cached * windows.cached, cold, may_rewrite, lanes.prompt, lanes.opening)
        rest = (lanes.positions, lookback, windows.long, survivor, worth)
        return cls(places, *(np.ascontiguousarray(column).data for column in (*columns, *rest)))

    def first_cold(self, start: int, stop: int) -> int:
        """The first of these requests that finds the cache cold, or else `stop`."""
        found = bisect_left(self.cold, start)
        return min(stop, int(self.cold[found])) if found < len(self.cold) else stop

    def verdict(self, start: int, stop: int, tokens: int, block: int, first: int) -> tuple[int | None, int | None]:
        """The first of these requests at which reclaiming `tokens` is refused, and the first at which it pays.

        The change begins at `block`, which came with request `first`.
        """
        cached, refused = self.cached, None
        for request in range(start, stop):
            if self.may_rewrite[request]:
                if not cached[request]:
                    return refused, request
                rebilled = cached[request] - self._still_read(request, block, first) - tokens
                if tokens * self.worth_a_token[request] >= rebilled:
                    return refused, request
                refused = request if refused is None else refused
        return refused, None

    def _still_read(self, request: int, block: int, first: int) -> int:
        """The tokens that a request reads even though this block changed."""
        if not self.lookback[request]:
            return self.places.offset(max(first, self.places.last_change[request]), block)
        positions = self.positions
        if self.entry[request] < first:
            return int(self.cached[request])
        out_of_reach = positions[request] - self.lookback[request]
        entry, limit, only_long = self.entry[request], first - 1, False
        # The entries that are alive are those that each request read through.
        while entry >= 0 and min(positions[entry], positions[first]) > out_of_reach:
            if entry <= limit and (self.long[entry] or not only_long):
                return int(self.prompt[entry])
            limit, only_long = min(limit, self.survivor[entry]), only_long or self.long[entry]
            entry = self.entry[entry]
        return int(self.opening[request])

    def agrees(self, answers: Answers) -> bool:
        """Stacks of layers mostly put the same questions, so each is worked out once."""
        for question, answer in answers:
            if question not in self._known:
                self._known[question] = question[0](self, *question[1])
            if self._known[question] != answer:
                return False
        return True


class _Pool:
    """Blocks with waiting clearings, and the tokens that each would give back."""

    def __init__(self) -> None:
        self.blocks: dict[int, int] = {}
        self.tokens = 0

    def set(self, block: int, tokens: int) -> None:
        self.tokens += tokens - self.blocks.pop(block, 0)
        if tokens:
            self.blocks[block] = tokens


class Gate:
    def __init__(self, context: Prompt, forecast: Forecast) -> None:
        self.ran: list[int] = []
        """The request at which each clearing ran."""
        self.waited: list[int] = []
        """The request at which each clearing first had to wait."""
        self.answers: Answers = []
        """All that it learnt of the cache. Any forecast that agrees would have led to the same clearings."""
        self._context, self._forecast = context, forecast
        self._any_time, self._under_pressure = _Pool(), _Pool()
        self._from_tokens, self._cold = 0, -1
        self._expiries: list[tuple[int, int]] = []
        self._counted: dict[int, set[Clearing]] = {}
        self._fresh: set[int] = set()

    def advance(self, request: int, until: int) -> None:
        """Judge each request from this one up to the next at which a layer proposes anything."""
        context, expiries = self._context, self._expiries
        while request < until and (context.touched or self._under_pressure.blocks):
            while expiries and expiries[0][0] <= request:
                context.touched.add(heapq.heappop(expiries)[1])
            if context.touched:
                self._recount(request)
            # What waits stays the same until something expires, but pressure can change with every request.
            stop = request + 1 if self._from_tokens else min(until, expiries[0][0]) if expiries else until
            pool = self._under_pressure if self._from_tokens and self._is_pressed(request) else self._any_time
            if pool.blocks:
                block = min(pool.blocks)
                refused, pays = self._ask(
                    Forecast.verdict, request, stop, pool.tokens, block, context.blocks.first[block]
                )
                if refused is not None and self._fresh:
                    self._count_waiting(refused, pool)
                if pays is not None:
                    self._run(pays, pool)
                    stop = pays + 1
            request = stop

    def _ask(self, question: Callable[..., T], *arguments: int) -> T:
        answer = question(self._forecast, *arguments)
        self.answers.append(((question, arguments), answer))
        return answer

    def _is_pressed(self, request: int) -> bool:
        prompt = self._forecast.prompt[request] + self._context.growth(request)
        return bool(prompt >= self._from_tokens or self._next_cold(request) == request)

    def _next_cold(self, request: int) -> int:
        if self._cold < request:
            self._cold = self._ask(Forecast.first_cold, request, self._context.end)
        return self._cold

    def _eligible(self, block: int, pool: _Pool) -> list[Clearing]:
        waiting = self._context.waiting.get(block, [])
        return waiting if pool is self._under_pressure else [each for each in waiting if not each.from_tokens]

    def _recount(self, request: int) -> None:
        context = self._context
        for block in context.touched:
            waiting, until, from_tokens = [], context.end, 0
            for each in context.waiting.get(block, ()):
                if each.until > request:
                    waiting.append(each)
                    if each.until < until:
                        until = each.until
                    if each.from_tokens > from_tokens:
                        from_tokens = each.from_tokens
            context.waiting[block] = waiting
            tokens = any_time = 0
            if waiting:
                self._fresh.add(block)
                heapq.heappush(self._expiries, (until, block))
                tokens = any_time = context.reclaimed(block, waiting)
            if from_tokens:
                self._from_tokens = from_tokens
                unconditional = self._eligible(block, self._any_time)
                any_time = context.reclaimed(block, unconditional) if unconditional else 0
            self._under_pressure.set(block, tokens)
            self._any_time.set(block, any_time)
        context.touched.clear()

    def _run(self, request: int, pool: _Pool) -> None:
        self._context.request = request
        for block in sorted(pool.blocks):
            clearings = self._eligible(block, pool)
            self.ran += [request] * len(clearings)
            self._context.run(block, clearings)

    def _count_waiting(self, request: int, pool: _Pool) -> None:
        for block in [block for block in self._fresh if block in pool.blocks]:
            self._fresh.remove(block)
            counted = self._counted.setdefault(block, set())
            self.waited += [request] * len(set(self._eligible(block, pool)) - counted)
            counted.update(self._eligible(block, pool))
        self._fresh &= self._under_pressure.blocks.keys()
