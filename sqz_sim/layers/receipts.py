"""A repeated read, search, lookup or fetch becomes a reference to the copy that is still whole in the context."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sqz_sim.core.settings import Count
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Action, Trace


@dataclass(eq=False)
class Receipts(Layer):
    name = "receipts"
    summary = "Answer a repeated read or search with a pointer to the earlier copy"
    confined_to = "results"
    in_all = lossless = True

    receipt_bytes: Count = 200

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        blocks = trace.blocks
        repeatable = (blocks["digest"] != 0) & (blocks["action"] != Action.DELEGATE)
        rows = np.flatnonzero(repeatable & (blocks["body_bytes"] > self.receipt_bytes))
        _, content, copies_of = np.unique(blocks["digest"][rows], return_inverse=True, return_counts=True)
        rows = rows[copies_of[content] > 1]
        copies: dict[tuple[int, int], list[int]] = {}
        columns = (blocks[name][rows].tolist() for name in ("thread", "digest", "first"))
        for block, thread, digest, request in zip(rows.tolist(), *columns, strict=True):
            same = copies.setdefault((thread, digest), [])
            if same:
                yield Proposal(request, self._refer, (block, same, len(same)))
            same.append(block)

    def _refer(self, context: Context, block: int, copies: list[int], earlier: int) -> None:
        # A copy that has stopped being whole never is again, so each search goes on from where the last one ended.
        key = (self.name, copies[0])
        number = context.notes.get(key, 0)
        while number < earlier and not context.is_whole(copies[number]):
            number += 1
        context.notes[key] = number
        if number < earlier and context.shrink(block, self.receipt_bytes, lossless=True):
            context.keep(copies[number])
