"""A step's results are kept in order of priority up to a cap. The rest become stubs and are partly fetched back."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from sqz_sim.core.settings import Count, Share
from sqz_sim.layers.base import PREVIEW_RETURNED_SHARE, Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Action, Kind, Mask, Trace

_ERROR, _RETRIEVAL, _OTHER = range(3)


@dataclass(eq=False)
class StepCap(Layer):
    name = "step-cap"
    summary = "Hold back tool output beyond a cap for each step, until the model asks for it"
    confined_to = "results"
    in_all = True

    cap_bytes: Count = 50_000
    stub_bytes: Count = 272
    returned_share: Share = PREVIEW_RETURNED_SHARE

    def worth_trying(self) -> dict[str, dict[str, float]]:
        # With the share that comes back held fixed, a smaller cap always looks better, while hiding more.
        caps = (self.cap_bytes * times for times in (1, 2, 4))
        return {f"Cap each step's tool output at {cap:,} bytes": {"cap_bytes": cap} for cap in caps}

    def assumptions(self, trace: Trace) -> list[str]:
        share = self.returned_share
        return [f"The model fetches {share:.0%} of each held-back result at once, and all of one that it later quotes."]

    def may_remove(self, trace: Trace) -> Mask:
        blocks = trace.blocks
        is_new_result = (blocks["kind"] == Kind.TOOL_RESULT) & ~blocks["carried"]
        over = np.bincount(blocks["first"], blocks["bytes"] * is_new_result, len(trace.requests)) > self.cap_bytes
        # A thread's first request can hold a whole copied history, which is not one step's results.
        over[trace.thread_starts[:-1]] = False
        in_large_step: Mask = is_new_result & over[blocks["first"]]
        return in_large_step

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        blocks, rows = trace.blocks, np.flatnonzero(self.may_remove(trace))
        retrieval = blocks["action"][rows] == Action.RETRIEVE
        tiers = np.select([blocks["failed"][rows], retrieval], [_ERROR, _RETRIEVAL], _OTHER)
        results = zip(blocks["first"][rows].tolist(), tiers.tolist(), rows.tolist(), strict=True)
        for request, step in groupby(results, lambda result: result[0]):
            yield Proposal(request, self._cap, ([result[1:] for result in step],))

    def _cap(self, context: Context, step: list[tuple[int, int]]) -> None:
        blocks = context.blocks
        ranked = sorted(
            (
                not context.is_kept(block),
                tier,
                blocks.bytes[block] - blocks.body_bytes[block] + context.body_bytes(block),
                block,
            )
            for tier, block in step
        )
        used = 0
        for *_, size, block in ranked:
            held_back = used + size > self.cap_bytes and context.shrink(block, self.stub_bytes)
            used += self.stub_bytes if held_back else size
            if held_back and self.returned_share:
                # A stub shows nothing of its result, so every such step has to ask.
                context.fetched.ask(context.request)
