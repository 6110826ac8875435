"""A long result keeps only its head and its tail, as agents' own limits on tool output do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from sqz_sim.core.settings import Count, Share
from sqz_sim.layers.base import PREVIEW_RETURNED_SHARE, Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Ints, Kind, Mask, Trace


@dataclass(eq=False)
class OutputCap(Layer):
    name = "output-cap"
    summary = "Keep only the start and the end of each long tool result"
    confined_to = "results"

    max_bytes: Count = 10_000
    """0 is no cap, here and in `by_tool`."""
    by_tool: dict[str, Count] = field(default_factory=dict)
    """Caps for single tools, or for patterns such as `mcp__*`. A tool's own name wins, and then the first match."""
    preview_bytes: Count = 0
    """If set, a result over its cap keeps only this much of its start, as where the rest is saved to a file."""
    head_share: Share = 0.5
    note_bytes: Count = 100
    returned_share: Share = PREVIEW_RETURNED_SHARE

    def worth_trying(self) -> dict[str, dict[str, float]]:
        caps = (40_000, 20_000, 10_000, 4000)
        return {f"Cut each tool result to {cap:,} bytes": {"max_bytes": cap} for cap in caps}

    def assumptions(self, trace: Trace) -> list[str]:
        share = self.returned_share
        return [f"The model fetches {share:.0%} of each middle that is cut at once, and all of one that it quotes."]

    def may_remove(self, trace: Trace) -> Mask:
        blocks, caps = trace.blocks, self._caps(trace)
        too_long: Mask = (blocks["kind"] == Kind.TOOL_RESULT) & (caps > 0) & (blocks["body_bytes"] > caps)
        return too_long

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        results = trace.blocks.select("first", "body_bytes", cap=self._caps(trace), block=np.arange(len(trace.blocks)))
        for request, size, cap, block in results[self.may_remove(trace)].tolist():
            kept = min(self.preview_bytes or cap, cap)
            head = kept if self.preview_bytes else int(kept * self.head_share)
            middle = (head, size - (kept - head))
            yield Proposal(request, Context.shrink, (block, kept + self.note_bytes, False, [middle]))

    def _caps(self, trace: Trace) -> Ints:
        """For each block."""
        if not self.by_tool:
            return np.full(len(trace.blocks), self.max_bytes)
        tools, tool_of = np.unique(trace.blocks["tool"], return_inverse=True)
        return np.array([self._cap(trace.name(tool)) for tool in tools.tolist()], np.int64)[tool_of]

    def _cap(self, tool: str) -> int:
        matching = (cap for pattern, cap in self.by_tool.items() if fnmatchcase(tool, pattern))
        return self.by_tool.get(tool, next(matching, self.max_bytes))
