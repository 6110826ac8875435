"""Clears old tool results whole, once the context is filling up or the cache is cold. This loses information."""

from collections.abc import Iterator

import numpy as np

from sqz_sim.core.settings import TrimSettings
from sqz_sim.layers.base import Layer, Models, Proposal
from sqz_sim.layers.context import Context
from sqz_sim.trace import Kind, Trace

UNKNOWN_WINDOW_TOKENS = 128_000


class Trim(Layer):
    name = "trim"
    clears_history = True

    def __init__(self, settings: TrimSettings) -> None:
        self.settings = settings

    def assumptions(self, trace: Trace) -> list[str]:
        return ["The model never needs a cleared result again. Trimming is lossy."]

    def models_key(self, models: Models) -> bytes:
        return models.context_tokens.tobytes()

    def propose(self, trace: Trace, models: Models) -> Iterator[Proposal]:
        settings = self.settings
        windows = np.where(models.context_tokens > 0, models.context_tokens, UNKNOWN_WINDOW_TOKENS)
        sizes = np.full(len(windows), settings.window_tokens) if settings.window_tokens else windows
        pressure = np.maximum(1, np.rint(sizes * settings.window_share)).astype(np.int64).tolist()
        rows = np.flatnonzero(trace.blocks["kind"] == Kind.TOOL_RESULT)
        live: list[tuple[int, int, int]] = []
        first_end = 0
        firsts, ends = (trace.blocks[name][rows].tolist() for name in ("first", "end"))
        for block, request, end in zip(rows.tolist(), firsts, ends, strict=True):
            if first_end <= request:
                live = [result for result in live if result[2] > request]
                first_end = min((result[2] for result in live), default=end)
            live.append((block, request, end))
            first_end = min(first_end, end)
            if len(live) > settings.keep_recent:
                old, first, old_end = live[-1 - settings.keep_recent]
                # A result is never cleared before the model has seen it once.
                if (due := max(request, first + 1)) < old_end:
                    # A rewind that takes the newest result away makes the old one recent again.
                    yield Proposal(due, Context.clear, (old, settings.note_bytes, None, end, pressure[due]))
