"""Old tool results become a note, on a schedule that takes no heed of the cache. A step is one request."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from sqz_sim.core.settings import Count, Share
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Kind, Trace

Steps = Annotated[int, Meta(ge=1, le=1_000_000)]


@dataclass(eq=False)
class MaskOldResults(Layer):
    name = "mask"
    summary = "Replace tool results with a short note once they are some steps old"
    confined_to = "results"
    clears_history = True

    keep_steps: Steps = 10
    """The model sees each result this many times at least."""
    batch_steps: Steps = 10
    """Masking runs once in so many of a thread's steps, since each run breaks the cache."""
    note_bytes: Count = 50
    returned_share: Share = 0.0

    def worth_trying(self) -> dict[str, dict[str, float]]:
        return {
            f"Every {batch} steps, mask results that are {keep} steps old": {"keep_steps": keep, "batch_steps": batch}
            for keep, batch in ((20, 50), (10, 25))
        }

    def assumptions(self, trace: Trace) -> list[str]:
        share = self.returned_share
        return [f"The model fetches {share:.0%} of each masked result at once, and all of one that it later quotes."]

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        blocks = trace.blocks
        old_from = blocks["first"] + self.keep_steps
        due = old_from + (trace.thread_starts[blocks["thread"]] - old_from) % self.batch_steps
        masked = (blocks["kind"] == Kind.TOOL_RESULT) & (due < blocks["end"]) & (blocks["body_bytes"] > self.note_bytes)
        for request, block in zip(due[masked].tolist(), np.flatnonzero(masked).tolist(), strict=True):
            yield Proposal(request, Context.clear, (block, self.note_bytes))
