"""What a client knows of the cache as it builds each request, and whether changing history would pay there."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.core.rates import Rates
from sqz_sim.core.settings import GateSettings
from sqz_sim.trace import Ints, Mask, PrefixChange, Trace
from sqz_sim.trace.places import Places, latest

T = TypeVar("T")
Question = tuple[Callable[..., object], tuple[int, ...]]
Answers = list[tuple[Question, object]]

# A window is the least that a provider promises. Real caches are often still there at one and a half times it.
WINDOWS_UNTIL_SURELY_COLD = 2


def possibly_cached(trace: Trace, chain: Chain, long: Mask, surprise_hits: Ints) -> Ints:
    """The whole of each request's previous prompt, or 0 where a client can be sure that some of it is gone.

    It cannot be sure that the provider dropped thinking, nor of any expiry once its thread has had a surprise hit.
    """
    prompts, requests = chain.prompts, trace.requests
    surprised = np.zeros(len(long) + 1, np.int64)
    surprised[surprise_hits[prompts.previous[surprise_hits] >= 0] + 1] = 1
    so_far = surprised.cumsum()[:-1]
    trusts_windows = so_far == so_far[trace.thread_starts[prompts.thread]]
    window_s = chain.window_s(long[prompts.previous])
    expired = (chain.gap_ms >= WINDOWS_UNTIL_SURELY_COLD * 1000 * window_s) & trusts_windows
    cut = (requests["history_change"] == PrefixChange.COMPACTION) | (requests["history_change"] == PrefixChange.REWIND)
    changed = prompts.since_last_use(cut | (requests["opening_change"] == PrefixChange.TOOLS), np.logical_or)
    return np.where(expired | changed | (prompts.previous < 0), 0, prompts.tokens[prompts.previous])


def _scalars(column: Any) -> Any:
    """A view that indexes as Python numbers."""
    return np.ascontiguousarray(column).data


class Forecast:
    def __init__(
        self,
        chain: Chain,
        windows: Windows,
        places: Places,
        *,
        entries: Ints,
        expected: Ints,
        possible: Ints,
        survivor: Ints,
        prices: Rates[Ints],
        may_rewrite: Mask,
        settings: GateSettings,
    ) -> None:
        """Each request expects to read one of `entries`, with `expected` tokens, and might read `possible` ones."""
        prompts, breakpoints = chain.prompts, chain.rule("breakpoints")
        written = np.where(breakpoints, np.where(windows.long, prices.write_long, prices.write_short), prices.uncached)
        premium = (written - prices.read) * (windows.cached & settings.enabled)
        numbers = np.arange(len(entries))
        ahead = (numbers - places.context_start + 1) * settings.horizon
        worth = np.divide(ahead * prices.read, premium, out=np.full(len(entries), np.inf), where=premium > 0)
        self._worth_a_token = _scalars(worth)
        """Tokens re-billed that one reclaimed token pays for; infinite where a re-bill costs nothing."""
        self._cold = _scalars(np.flatnonzero(windows.cached & (expected == 0)))
        self._expected = _scalars(expected * windows.cached)
        self._in_doubt = _scalars(possible * (windows.cached & (expected < possible)))
        self._lookback = _scalars(chain.lookback * breakpoints)
        self._entry, self._survivor, self._long = map(_scalars, (entries, survivor, windows.long))
        is_plain = (entries == numbers - 1) & (survivor >= entries) & (windows.long == np.roll(windows.long, 1))
        self._plain_since = _scalars(latest(~is_plain))
        """After this request, each has just read the one before it, under the same window."""
        self._may_rewrite, self._places = _scalars(may_rewrite), places
        self.prompt, self._opening = _scalars(prompts.tokens), _scalars(prompts.opening)
        self._previous, self._positions = _scalars(prompts.previous), _scalars(prompts.positions)
        self._known: dict[Question, Any] = {}

    def first_cold(self, start: int, stop: int) -> int:
        """The first of these requests that expects to read no history, or else `stop`."""
        found = bisect_left(self._cold, start)
        return min(stop, int(self._cold[found])) if found < len(self._cold) else stop

    def first_rewritable(self, start: int, stop: int) -> int:
        return next((request for request in range(start, stop) if self._may_rewrite[request]), stop)

    def verdict(self, start: int, stop: int, tokens: int, block: int, first: int) -> tuple[int | None, int | None]:
        """The first of these requests at which reclaiming `tokens` is refused, and the first at which it pays.

        The change begins at `block`, which came with request `first`.
        """
        refused = None
        for request in range(start, stop):
            if self._may_rewrite[request]:
                if tokens * self._worth_a_token[request] >= self._lost(request, block, first) - tokens:
                    return refused, request
                refused = request if refused is None else refused
        return refused, None

    def _lost(self, request: int, block: int, first: int) -> int:
        """The cached tokens that a change to this block costs a request. A cache in doubt counts as warm."""
        expected, in_doubt = self._expected[request], self._in_doubt[request]
        lost = expected and expected - self._still_read(request, block, first)
        if in_doubt and first <= self._previous[request]:
            kept = self._opening[request] if self._lookback[request] else self._still_read(request, block, first)
            lost = max(lost, in_doubt - kept)
        return int(lost)

    def _still_read(self, request: int, block: int, first: int) -> int:
        """The tokens that a request reads even though this block changed."""
        if not self._lookback[request]:
            return self._places.offset(max(first, self._places.last_change[request]), block)
        positions = self._positions
        if self._entry[request] < first:
            return int(self._expected[request])
        out_of_reach = positions[request] - self._lookback[request]
        entry, limit, only_long = self._entry[request], first - 1, False
        # The entries that are alive are those that each request read through.
        while entry >= 0 and min(positions[entry], positions[first]) > out_of_reach:
            is_readable = self._long[entry] or not only_long
            if entry <= limit and is_readable:
                return int(self.prompt[entry])
            only_long, since = only_long or self._long[entry], self._plain_since[entry]
            if since < entry:
                entry = max(since, limit) if is_readable else since
            else:
                limit, entry = min(limit, self._survivor[entry]), self._entry[entry]
        return int(self._opening[request])

    def answer(self, ask: Callable[..., T], arguments: tuple[int, ...]) -> T:
        """Stacks of layers mostly put the same questions, so each is worked out once."""
        if (found := self._known.get((ask, arguments))) is None:
            found = self._known[ask, arguments] = ask(self, *arguments)
        return cast(T, found)

    def agrees(self, answers: Answers) -> bool:
        known = self._known
        for question, answer in answers:  # noqa: SIM110, as a generator doubles the time.
            if (known.get(question) or self.answer(*question)) != answer:
                return False
        return True
