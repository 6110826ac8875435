"""A step's results are kept in order of priority up to a cap. The rest become stubs and are partly fetched back."""

from collections.abc import Iterator

import numpy as np

from sqz_sim.core.settings import StepCapSettings
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Action, Kind, Trace

_ERROR, _RETRIEVAL, _OTHER = range(3)


class StepCap(Layer):
    name = "step-cap"

    def __init__(self, settings: StepCapSettings) -> None:
        self.settings = settings

    def assumptions(self, trace: Trace) -> list[str]:
        share = self.settings.returned_share
        return [f"The model fetches {share:.0%} of each held-back result at once, at one extra request a step."]

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        blocks = trace.blocks
        rows = np.flatnonzero((blocks["kind"] == Kind.TOOL_RESULT) & ~blocks["carried"])
        requests = blocks["first"][rows]
        over = np.bincount(requests, blocks["bytes"][rows], len(trace.requests)) > self.settings.cap_bytes
        # A thread's first request can hold a whole copied history, which is not one step's results.
        over[trace.thread_starts[:-1]] = False
        for request in np.flatnonzero(over).tolist():
            step = rows[requests.searchsorted(request) : requests.searchsorted(request, "right")]
            retrieval = blocks["action"][step] == Action.RETRIEVE
            tiers = np.select([blocks["failed"][step], retrieval], [_ERROR, _RETRIEVAL], _OTHER)
            yield Proposal(request, self._cap, (list(zip(tiers.tolist(), step.tolist(), strict=True)),))

    def _cap(self, context: Context, step: list[tuple[int, int]]) -> None:
        settings, blocks = self.settings, context.blocks
        ranked = sorted(
            (
                not context.is_kept(block),
                tier,
                blocks.bytes[block] - blocks.body_bytes[block] + context.body_bytes(block),
                block,
            )
            for tier, block in step
        )
        used, held = 0, False
        for *_, size, block in ranked:
            returned = int(context.body_bytes(block) * settings.returned_share)
            if used + size > settings.cap_bytes and context.shrink(block, settings.stub_bytes + returned):
                size, held = settings.stub_bytes, True
            used += size
        if held and settings.returned_share:
            context.extra_request()
