"""A re-read sends only the ranges that differ from lines still whole in the context."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from sqz_sim.core.settings import Count, Share
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.layers.plausible import Plausible
from sqz_sim.trace import LinkKind, Trace

_Shared = dict[int, list[tuple[int, int]]]
"""Earlier views, each with the byte ranges of the re-read that it already holds."""
_Diff = tuple[int, list[int]]
"""Its size, and the views that it points to."""


@dataclass(eq=False)
class DiffReads(Layer):
    name = "diff-reads"
    summary = "Answer a re-read with only the lines that changed"
    confined_to = "results"
    in_all = lossless = True

    header_bytes: Count = 200
    range_bytes: Count = 40
    asked_share: Share = 1.0
    """Of a thread's re-reads, those that ask for a diff. No public log shows how many a model would."""

    def plausible(self) -> dict[str, Plausible]:
        return {"asked_share": Plausible(1.0, 0.0, "the share of re-reads that ask for a diff")}

    def assumptions(self, trace: Trace) -> list[str]:
        when = "whenever one would be smaller" if self.asked_share == 1 else f"in {self.asked_share:.0%} of re-reads"
        return [f"The model asks for a diff {when}."]

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        links = trace.links[trace.links["kind"] == LinkKind.REREAD]
        rows = links[["block", "view", "start_byte", "end_byte"]].tolist()
        rereads: Counter[int] = Counter()
        for block, of_block in groupby(rows, lambda row: row[0]):
            rereads[thread := int(trace.blocks["thread"][block])] += 1
            if not self._asks(rereads[thread]):
                continue
            shared = {view: [row[2:] for row in spans] for view, spans in groupby(of_block, lambda row: row[1])}
            yield Proposal(int(trace.blocks["first"][block]), self._diff, (block, shared, {}))

    def _asks(self, reread: int) -> bool:
        """Those that ask are spread evenly among a thread's re-reads, which count from 1."""
        return round(reread * self.asked_share) > round((reread - 1) * self.asked_share)

    def _diff(self, context: Context, block: int, shared: _Shared, solved: dict[tuple[int, ...], _Diff]) -> None:
        if not context.is_whole(block):
            return
        whole = tuple(filter(context.is_whole, shared))
        if whole not in solved:
            solved[whole] = self._smallest(context.body_bytes(block), {view: shared[view] for view in whole})
        size, used = solved[whole]
        if used and context.shrink(block, size, lossless=True):
            for view in used:
                context.keep(view)

    def _smallest(self, body: int, shared: _Shared) -> _Diff:
        known: list[tuple[int, int]] = []
        best, used = body, []
        # The view that covers most comes first, so that as few as possible have to be kept.
        for view, spans in sorted(shared.items(), key=lambda found: sum(start - end for start, end in found[1])):
            if (size := self._size(body, known + spans)) < best:
                best, known = size, known + spans
                used.append(view)
        return best, used

    def _size(self, body: int, known: list[tuple[int, int]]) -> int:
        size, at = self.header_bytes, 0
        for start, end in (*sorted(known), (body, body)):
            if start > at:
                size += start - at + self.range_bytes
            at = max(at, end)
        return size
