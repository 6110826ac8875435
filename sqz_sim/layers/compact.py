"""Summarises the history once the prompt reaches a threshold, sooner than the agent did. This loses information.

It acts before the other layers at each request, so none of them can point at what it is about to remove.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from sqz_sim.core.settings import CompactSettings
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Change, Kind, LinkKind, Trace

_Cuts = list[tuple[int, int]]
"""Each request that starts a context or rewinds one, with the latest request that it still extends."""


class Compact(Layer):
    name = "compact"

    def __init__(self, settings: CompactSettings) -> None:
        self.settings = settings

    def assumptions(self, trace: Trace) -> list[str]:
        settings = self.settings
        return [
            f"A summary of {settings.summary_tokens:,} tokens, with {self._read_back():,} more carried over or read "
            "again, is all that the model needs of its history. Compacting is lossy."
        ]

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        requests = trace.requests
        numbers, prompts = np.arange(len(requests)), np.roll(requests["prompt_tokens"], 1)
        fresh = requests["history_change"] == Change.COMPACTION
        fresh[trace.thread_starts[:-1]] = True
        cut = fresh | (requests["history_change"] == Change.REWIND)
        due = np.flatnonzero((prompts >= self.settings.at_tokens) & ~cut)
        if not len(due):
            return
        cuts = list(zip(numbers[cut].tolist(), np.where(fresh, -1, requests["extends"])[cut].tolist(), strict=True))

        rows = np.flatnonzero(trace.blocks["kind"] > Kind.SYSTEM)
        firsts = trace.blocks["first"][rows]
        lows, highs = firsts.searchsorted(np.maximum.accumulate(numbers * fresh)[due]), firsts.searchsorted(due)
        due, lows, highs = (column[lows < highs] for column in (due, lows, highs))
        columns = (column.tolist() for column in (due, prompts[due], rows[lows], rows[highs - 1] + 1))
        for request, prompt, start, stop in zip(*columns, strict=True):
            yield Proposal(request, self._compact, (prompt, range(start, stop), cuts))

        pointers = trace.links[trace.links["kind"] == LinkKind.POINTER][["block", "view"]].tolist()
        for block, links in groupby(pointers, lambda link: link[0]):
            yield Proposal(int(trace.blocks["first"][block]), self._send_again, (block, [view for _, view in links]))

    def _read_back(self) -> int:
        return self.settings.carried_tokens + self.settings.reread_tokens

    def _compact(self, context: Context, last_prompt: int, history: range, cuts: _Cuts) -> None:
        settings, request = self.settings, context.request
        if last_prompt + context.growth(request - 1) < settings.at_tokens:
            return
        later = islice(cuts, bisect_right(cuts, (request, 0)), None)
        until = next((at for at, extends in later if extends < request - 1), context.end)
        if context.compact(history, settings.summary_tokens + self._read_back(), until):
            context.summary_calls.append((request, settings.summary_tokens))
            for _ in range(settings.reread_requests):
                context.extra_request()

    def _send_again(self, context: Context, block: int, views: list[int]) -> None:
        """The agent's own "file unchanged" stub needs the read that it stands for."""
        key = (self.name, views[-1])
        if all(map(context.is_compacted, (*views, context.notes.get(key, views[-1])))):
            context.notes[key] = block
            context.add(block, context.blocks.tokens[views[-1]])
