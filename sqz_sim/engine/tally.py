"""What one partition contributes to the result. Every part adds up exactly, in any order."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqz_sim.engine.result import Miss, Switch, Thread, Timeline

MAX_TIMELINES = 8
MAX_MISSES = 20

Sums = dict[Any, NDArray[Any]]


@dataclass
class Tally:
    figures: Sums = field(default_factory=dict)
    """By `Key`: a row for each of `F`, with main threads and the others as its two columns."""
    repeat_costs: Counter[Any] = field(default_factory=Counter)
    """By `Key`: the cost of sending every request once more, as an extra request."""
    causes: Sums = field(default_factory=dict)
    misses: Sums = field(default_factory=dict)
    """Both by `Key`: count, tokens and cost in each row."""
    shares: Sums = field(default_factory=dict)
    """By what is broken down and a name: blocks, and tokens with every re-send."""
    groups: Sums = field(default_factory=dict)
    group_starts: dict[str, int] = field(default_factory=dict)
    counts: Counter[Any] = field(default_factory=Counter)
    assumptions: set[tuple[str, str]] = field(default_factory=set)
    """Each with its layer."""
    times_ms: list[int] = field(default_factory=list)
    backtests: list[tuple[str, NDArray[Any]]] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    switches: list[Switch] = field(default_factory=list)
    costliest_misses: list[Miss] = field(default_factory=list)
    timelines: list[tuple[tuple[float, int, str], Timeline]] = field(default_factory=list)

    def absorb(self, other: "Tally") -> None:
        for name in ("figures", "causes", "misses", "shares", "groups"):
            sums = getattr(self, name)
            for key, values in getattr(other, name).items():
                # Python's integers, because picodollars overflow 64 bits at nine million dollars.
                sums[key] = sums.get(key, 0) + np.asarray(values).astype(object)
        for name, start in other.group_starts.items():
            self.group_starts[name] = min(start, self.group_starts.get(name, start))
        self.repeat_costs.update(other.repeat_costs)
        self.counts.update(other.counts)
        self.assumptions |= other.assumptions
        self.times_ms += other.times_ms
        self.backtests += other.backtests
        self.threads += other.threads
        self.switches += other.switches
        self.costliest_misses = sorted(self.costliest_misses + other.costliest_misses, key=miss_rank)[:MAX_MISSES]
        self.timelines = sorted(self.timelines + other.timelines, key=lambda ranked: ranked[0])[:MAX_TIMELINES]


def miss_rank(miss: Miss) -> tuple[float, int, str, int]:
    return -(miss.usd or 0), -miss.tokens, miss.thread, miss.request


def thread_rank(thread: Thread) -> tuple[float, int, str]:
    return -(thread.recorded_usd or 0), -thread.prompt_tokens, thread.id
