"""Places in a prompt that stay put while layers resize the blocks around them.

A place inside the opening is its token offset. A place in the history is `HISTORY` plus a block's row number
and the fraction of that block.
"""

import numpy as np
from numpy.typing import NDArray

from sqz_sim.trace.schema import Kind, PrefixChange
from sqz_sim.trace.table import Ints, Mask
from sqz_sim.trace.trace import Trace

HISTORY = 2.0**31
Floats = NDArray[np.float64]


def latest(flags: Mask) -> Ints:
    """For each row, the last flagged one up to it, or else the first."""
    return np.maximum.accumulate(np.arange(len(flags)) * flags)


def starts_context(trace: Trace) -> Mask:
    """The first request of each thread, and the first after each of the agent's own compactions."""
    found: Mask = trace.requests["history_change"] == PrefixChange.COMPACTION
    found[trace.thread_starts[:-1]] = True
    return found


class Places:
    def __init__(self, trace: Trace) -> None:
        blocks, requests = trace.blocks, trace.requests
        self._rows = np.flatnonzero(blocks["kind"] > Kind.SYSTEM)
        self._first, self._end, self._tokens = (blocks[name][self._rows] for name in ("first", "end", "tokens"))
        self._opening = requests["opening_tokens"].astype(np.int64)
        self.context_start = latest(starts_context(trace))
        """The first request after the last compaction."""
        changed = (requests["history_change"] != PrefixChange.NONE) | (requests["opening_change"] != PrefixChange.NONE)
        self.last_change = latest(changed).data
        """The latest request that did more than add to the prompt. Blocks have not moved since."""
        self._rows_before = np.searchsorted(self._first, np.arange(len(requests) + 1))
        self._offsets: dict[tuple[int, int], int] = {}

    def _running_total(self, request: int) -> tuple[int, Ints]:
        low, high = self._rows_before[self.context_start[request]], self._rows_before[request + 1]
        return low, (self._tokens[low:high] * (self._end[low:high] > request)).cumsum()

    def of(self, requests: Ints, offsets: Ints) -> Floats:
        """The place of a token offset in each request's prompt."""
        places = offsets.astype(np.float64)
        past_opening = offsets - self._opening[requests]
        for number in np.flatnonzero(past_opening > 0).tolist():
            low, totals = self._running_total(requests[number])
            inside = totals.searchsorted(past_opening[number])
            missing = (totals[inside] - past_opening[number]) / self._tokens[low + inside]
            places[number] = HISTORY + self._rows[low + inside] + 1 - missing
        return places

    def end_of(self, requests: Ints) -> Floats:
        """The place where each request's prompt ends."""
        places: Floats = HISTORY + np.append(-1, self._rows)[self._rows_before[requests + 1]] + 1
        return places

    def offset(self, request: int, block: int) -> int:
        """The tokens before a history block in a request's prompt."""
        if (request, block) not in self._offsets:
            low, totals = self._running_total(request)
            before = max(0, int(self._rows.searchsorted(block) - low))
            self._offsets[request, block] = int(self._opening[request] + (totals[before - 1] if before else 0))
        return self._offsets[request, block]
