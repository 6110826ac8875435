"""Keeps the opening in a fixed order, with the system text that changes moved to the back of the prompt."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sqz_sim.core.settings import Count
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.layers.plausible import Plausible
from sqz_sim.trace import PrefixChange, Trace


@dataclass(eq=False)
class StablePrefix(Layer):
    name = "stable-prefix"
    summary = "Keep the start of every prompt the same, so that it stays cached"
    confined_to = "opening"
    lossless = cache_effect = True

    moved_tokens: Count = 200
    """Assumed where a log names a change of system text without showing it."""

    def plausible(self) -> dict[str, Plausible]:
        return {"moved_tokens": Plausible(50, 1000, "the tokens of system text that change")}

    def assumptions(self, trace: Trace) -> list[str]:
        requests = trace.requests
        if ((requests["opening_change"] == PrefixChange.SYSTEM_TEXT) & (requests["volatile_tokens"] == 0)).any():
            return [f"Where a log only names a change of system text, {self.moved_tokens} tokens move."]
        return []

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        requests, starts = trace.requests, trace.thread_starts
        moved: dict[int, int] = {}
        for request in np.flatnonzero(
            np.isin(requests["opening_change"], (PrefixChange.REORDERED, PrefixChange.SYSTEM_TEXT))
        ):
            row = requests[request]
            if request == starts[row["thread"]]:
                continue
            yield Proposal(int(request), Context.keep_opening_stable)
            if row["opening_change"] == PrefixChange.SYSTEM_TEXT:
                tokens = int(row["volatile_tokens"]) or self.moved_tokens
                moved[row["thread"]] = max(moved.get(row["thread"], 0), tokens)
        for thread, tokens in moved.items():
            start, end = starts[thread : thread + 2].tolist()
            openings = requests["opening_tokens"][start:end]
            if tokens := min(tokens, int(openings.min())):
                for first, stop in pairwise([0, *(np.flatnonzero(np.diff(openings)) + 1).tolist(), end - start]):
                    span = (int(openings[first]) - tokens, int(openings[first]))
                    yield Proposal(start + first, Context.resize_opening, (-tokens, span, start + stop))
                yield Proposal(start, Context.add_tail, (tokens, end))
