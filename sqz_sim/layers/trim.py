"""Clears old tool results whole, once the context is filling up or the cache is cold. This loses information."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sqz_sim.core.settings import Count, PromptTokens, Share
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.clearing import Due
from sqz_sim.layers.context import Context
from sqz_sim.trace import Kind, Trace

UNKNOWN_WINDOW_TOKENS = 128_000


@dataclass(eq=False)
class Trim(Layer):
    name = "trim"
    summary = "Clear old tool results once the context is filling up or the cache has expired"
    clears_history = gated = True

    keep_recent: Count = 5
    note_bytes: Count = 104
    window_share: Share = 0.4
    window_tokens: PromptTokens | None = None
    returned_share: Share = 0.0

    def worth_trying(self) -> dict[str, dict[str, float]]:
        shares = (self.window_share, 0.2, 0.6)
        return {f"Clear old tool results from {at:.0%} of the context window": {"window_share": at} for at in shares}

    def assumptions(self, trace: Trace) -> list[str]:
        share = self.returned_share
        return [f"The model fetches {share:.0%} of each cleared result at once, and all of one that it later quotes."]

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        windows = np.where(models.context_tokens > 0, models.context_tokens, UNKNOWN_WINDOW_TOKENS)
        sizes = np.full(len(windows), self.window_tokens) if self.window_tokens else windows
        from_tokens = np.maximum(1, np.rint(sizes * self.window_share)).astype(np.int64).data
        for old in trace.derived(_old_results, self.keep_recent).values():
            yield Proposal(old[0][0], Context.clear_under_pressure, (old, self.note_bytes, from_tokens))


def _old_results(trace: Trace, keep_recent: int) -> dict[int, list[Due]]:
    """By thread, in the order in which they stop being among the newest."""
    rows = np.flatnonzero(trace.blocks["kind"] == Kind.TOOL_RESULT)
    found: dict[int, list[Due]] = defaultdict(list)
    live: list[tuple[int, int, int]] = []
    first_end = 0
    columns = (trace.blocks[name][rows].tolist() for name in ("thread", "first", "end"))
    for block, thread, request, end in zip(rows.tolist(), *columns, strict=True):
        if first_end <= request:
            live = [result for result in live if result[2] > request]
            first_end = min((result[2] for result in live), default=end)
        live.append((block, request, end))
        first_end = min(first_end, end)
        if len(live) > keep_recent:
            old, first, old_end = live[-1 - keep_recent]
            # A result is never cleared before the model has seen it once.
            if (due := max(request, first + 1)) < old_end:
                # A rewind that takes the newest result away makes the old one recent again.
                found[thread].append((due, old, min(end, old_end)))
    return found
