"""A successful edit clears the text that it replaced from older reads and searches of the file."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sqz_sim.core.settings import Count, Size
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.blocks import links_by_block
from sqz_sim.layers.context import Context
from sqz_sim.layers.text_sizes import prose_tokens
from sqz_sim.trace import Ints, LinkKind, Mask, Table, Trace

_EDIT = LinkKind.EDIT


@dataclass(eq=False)
class StaleSpans(Layer):
    name = "stale-spans"
    summary = "Clear text that an edit replaced from older reads of the file"
    confined_to = "results"
    in_all = clears_history = gated = True

    keep_recent: Count = 5
    note_bytes: Count = 110
    tail_bytes: Size = 0

    def worth_trying(self) -> dict[str, dict[str, float]]:
        views = {kept: f"all but a file's newest {kept} views" for kept in (self.keep_recent, 2)}
        views[0] = "every view of a file"
        return {f"Clear edited-away text from {which}": {"keep_recent": kept} for kept, which in views.items()}

    def assumptions(self, trace: Trace) -> list[str]:
        return ["The model has no use for the old text of lines that it has since replaced."]

    def may_remove(self, trace: Trace) -> Mask:
        """The text that an edit replaced stays in the edit's own call, so only a whole-file write can lose any."""
        links, views = trace.links, np.zeros(len(trace.blocks), bool)
        old = links[(links["kind"] == LinkKind.OVERWRITE) & (links["newer_views"] >= self.keep_recent)]
        views[old["view"][trace.blocks["body_bytes"][old["view"]] - old["path_bytes"] > self.note_bytes]] = True
        return views

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        links, blocks = trace.links, trace.blocks
        edits = links[links["kind"] <= LinkKind.OVERWRITE]
        old = edits[edits["newer_views"] >= self.keep_recent]
        # An edit on a branch that was rewound no longer stands either.
        untils = np.minimum(old["reverted"], blocks["end"][old["block"]])
        news = ~_asked_before(old, untils) & (blocks["first"][old["block"]] < blocks["end"][old["view"]])
        old = old[news]
        columns = (old["kind"], old["view"], old["start_byte"], old["end_byte"], old["path_bytes"], untils[news])
        stale = np.column_stack(columns)
        for rows, _, _, request in links_by_block(trace, old):
            yield Proposal(request, self._clear, (stale[rows],))
        if self.tail_bytes:
            yield from self._tails(trace, edits["block"])

    def _clear(self, context: Context, stale: Ints) -> None:
        for kind, view, start, end, path_bytes, until in stale.tolist():
            note_bytes, span = self.note_bytes + path_bytes, (start, end) if kind == _EDIT else None
            if not context.is_kept(view) and (span is None or end - start > note_bytes):
                context.clear(view, note_bytes, span, until)

    def _tails(self, trace: Trace, edits: Ints) -> Iterator[Proposal]:
        """The list of stale files is sent while any edit that made one stale is in the context."""
        until = 0
        for request, end in trace.blocks[np.unique(edits)][["first", "end"]].tolist():
            if (start := max(request, until)) < end:
                yield Proposal(start, Context.add_tail, (prose_tokens(trace, start, self.tail_bytes), end))
                until = end


def _asked_before(links: Table, untils: Ints) -> Mask:
    """Links to a span that an earlier edit, which stands at least as long, has made stale already."""
    keys = [links[name] for name in ("kind", "end_byte", "start_byte", "view")]
    order = np.lexsort(keys)
    same = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    repeated = np.zeros(len(links), bool)
    repeated[order[1:]] = same & (np.diff(untils[order]) <= 0)
    return repeated
