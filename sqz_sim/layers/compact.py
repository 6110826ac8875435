"""Summarises the history once the prompt reaches a threshold, sooner than the agent did. This loses information.

It acts before the other layers at each request, so none of them can point at what it is about to remove.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import numpy as np
from msgspec import Meta

from sqz_sim.core.settings import PromptTokens, Size
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.blocks import pointed_at
from sqz_sim.layers.context import Context
from sqz_sim.layers.plausible import Plausible
from sqz_sim.trace import Ints, Kind, Mask, PrefixChange, Trace
from sqz_sim.trace.places import latest, starts_context

_REFILL_REQUESTS = 3
_NO_ROOM = "Some threads open so large that they would compact again at once. Give their projects a higher threshold."

_Cuts = list[tuple[int, int]]
"""Each request that starts a context or rewinds one, with the latest request that it still extends."""


@dataclass(eq=False)
class Compact(Layer):
    name = "compact"
    summary = "Summarise the history sooner than the agent did"

    at_tokens: PromptTokens = 100_000
    # The rest are means over real compactions, rounded up: see docs/accuracy.md.
    summary_tokens: Size = 4600
    carried_tokens: Size = 12_100
    """What the agent puts back beside the summary, such as recent files and messages."""
    reread_tokens: Size = 5300
    reread_requests: Annotated[int, Meta(ge=0, le=100)] = 2
    stop_after_refills: Annotated[int, Meta(ge=0, le=100)] = 0
    """It gives up on a context that has refilled within three requests so many times in a row. 0 is never."""

    def worth_trying(self) -> dict[str, dict[str, float]]:
        # The real compactions that the layer is fitted on came at 98,000 tokens or more.
        thresholds = (100_000, 150_000, 200_000, 400_000)
        return {f"Compact the context at {at:,} tokens": {"at_tokens": at} for at in thresholds}

    def plausible(self) -> dict[str, Plausible]:
        # Two standard errors around each mean, but reading again goes down to nothing.
        return {
            "summary_tokens": Plausible(3500, 5600, "the tokens of a summary"),
            "carried_tokens": Plausible(9400, 14_700, "the tokens that are put back beside a summary"),
            "reread_tokens": Plausible(0, 8100, "the tokens that are read again after a summary"),
            "reread_requests": Plausible(0, 3, "the requests that read files again after a summary"),
        }

    def assumptions(self, trace: Trace) -> list[str]:
        has_no_room = trace.requests["opening_tokens"] + self.summary_tokens + self._read_back() >= self.at_tokens
        return [_NO_ROOM] * bool(has_no_room.any()) + [
            f"A summary of {self.summary_tokens:,} tokens, with {self._read_back():,} more carried over or read "
            "again, is all that the model needs of its history, apart from what it later quotes."
        ]

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        requests = trace.requests
        last_prompts, fresh = np.roll(requests["prompt_tokens"], 1), starts_context(trace)
        cut = fresh | (requests["history_change"] == PrefixChange.REWIND)
        due = np.flatnonzero((last_prompts >= self.at_tokens) & ~cut)
        if not len(due):
            return
        still_extends = np.where(fresh, -1, requests["extends"])
        cuts = list(zip(np.flatnonzero(cut).tolist(), still_extends[cut].tolist(), strict=True))
        for request, history in _histories(trace, due, fresh):
            yield Proposal(request, self._compact, (int(last_prompts[request]), history, cuts))
        # The agent's own stub may point at a read that a summary has replaced at the same request.
        yield from (Proposal(request, Context.point_at, (view,)) for request, view in pointed_at(trace))

    def _read_back(self) -> int:
        return self.carried_tokens + self.reread_tokens

    def _compact(self, context: Context, last_prompt: int, history: range, cuts: _Cuts) -> None:
        request = context.request
        if last_prompt + context.growth(request - 1) < self.at_tokens:
            return
        last, refills = context.notes.get((self.name, history.start), (-_REFILL_REQUESTS - 1, 0))
        if not 0 < self.stop_after_refills <= refills:
            refills = refills + 1 if request - last <= _REFILL_REQUESTS else 0
        if 0 < self.stop_after_refills <= refills:
            context.notes[self.name, history.start] = last, refills
            return
        later = islice(cuts, bisect_right(cuts, (request, 0)), None)
        until = next((at for at, extends in later if extends < request - 1), context.end)
        reread = self.reread_tokens, self.reread_requests
        if context.compact(history, self.summary_tokens + self._read_back(), until, self.carried_tokens, reread):
            context.notes[self.name, history.start] = request, refills
            context.summary_calls.append((request, self.summary_tokens))
            for _ in range(self.reread_requests):
                context.extra_request()


def _histories(trace: Trace, requests: Ints, fresh: Mask) -> Iterator[tuple[int, range]]:
    """Each of these requests that has any history, with the blocks that its context sent before it."""
    rows = np.flatnonzero(trace.blocks["kind"] > Kind.SYSTEM)
    firsts, context_starts = trace.blocks["first"][rows], latest(fresh)
    lows, highs = firsts.searchsorted(context_starts[requests]), firsts.searchsorted(requests)
    requests, lows, highs = (column[lows < highs] for column in (requests, lows, highs))
    return zip(requests.tolist(), map(range, rows[lows].tolist(), (rows[highs - 1] + 1).tolist()), strict=True)
