"""Keeps the opening in a fixed order, with the system text that changes moved to the back of the prompt."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sqz_sim.core.settings import StablePrefixSettings
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Change, Trace

NAME = "stable-prefix"


class StablePrefix(Layer):
    name = NAME

    def __init__(self, settings: StablePrefixSettings) -> None:
        self.settings = settings

    def assumptions(self, trace: Trace) -> list[str]:
        requests = trace.requests
        if ((requests["opening_change"] == Change.SYSTEM_TEXT) & (requests["volatile_tokens"] == 0)).any():
            return [f"Where a log only names a change of system text, {self.settings.moved_tokens} tokens move."]
        return []

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        requests, starts = trace.requests, trace.thread_starts
        moved: dict[int, int] = {}
        for request in np.flatnonzero(np.isin(requests["opening_change"], (Change.REORDERED, Change.SYSTEM_TEXT))):
            row = requests[request]
            if request == starts[row["thread"]]:
                continue
            yield Proposal(int(request), Context.hold_opening_still)
            if row["opening_change"] == Change.SYSTEM_TEXT:
                tokens = int(row["volatile_tokens"]) or self.settings.moved_tokens
                moved[row["thread"]] = max(moved.get(row["thread"], 0), tokens)
        for thread, tokens in moved.items():
            start, end = starts[thread : thread + 2].tolist()
            openings = requests["opening_tokens"][start:end]
            if tokens := min(tokens, int(openings.min())):
                for first, stop in pairwise([0, *(np.flatnonzero(np.diff(openings)) + 1).tolist(), end - start]):
                    span = (int(openings[first]) - tokens, int(openings[first]))
                    yield Proposal(start + first, Context.resize_opening, (-tokens, span, start + stop))
                yield Proposal(start, Context.add_tail, (tokens, end))
