"""A re-read sends only the ranges that differ from lines still whole in the context."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sqz_sim.core.settings import Count, Share
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.blocks import links_by_block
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
        shared = links["view"].data, links["start_byte"].data, links["end_byte"].data
        rereads: Counter[int] = Counter()
        for rows, block, thread, request in links_by_block(trace, links):
            rereads[thread] += 1
            if self._asks(rereads[thread]):
                views = tuple(dict.fromkeys(shared[0][rows]))
                yield Proposal(request, self._diff, (block, views, partial(_shared_in, rows, *shared), {}))

    def _asks(self, reread: int) -> bool:
        """Those that ask are spread evenly among a thread's re-reads, which count from 1."""
        return round(reread * self.asked_share) > round((reread - 1) * self.asked_share)

    def _diff(
        self,
        context: Context,
        block: int,
        views: tuple[int, ...],
        shared_with: Callable[[tuple[int, ...]], _Shared],
        solved: dict[tuple[int, ...], _Diff],
    ) -> None:
        if not context.is_whole(block):
            return
        whole = tuple(filter(context.is_whole, views))
        if whole not in solved:
            solved[whole] = self._smallest(context.body_bytes(block), shared_with(whole))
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


def _shared_in(
    rows: slice, views: Sequence[int], starts: Sequence[int], ends: Sequence[int], wanted: tuple[int, ...]
) -> _Shared:
    shared: _Shared = {view: [] for view in wanted}
    for view, start, end in zip(views[rows], starts[rows], ends[rows], strict=True):
        if view in shared:
            shared[view].append((start, end))
    return shared
