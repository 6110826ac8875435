"""Pings, which re-read the prompt during a pause, just before its entry would expire: a log's own, and the what-if."""

from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain, Windows
from sqz_sim.trace import Ints, Mask, Trace
from sqz_sim.trace.places import latest

MARGIN_S = 30
OUTPUT_TOKENS = 1


class KeptAlive(NamedTuple):
    chain: Chain
    """With the pauses that remain."""
    pings: Ints | None
    """How many follow each request."""
    unsent: Ints
    """The recorded pings that these replace."""


def keep_alive(
    trace: Trace, chain: Chain, windows: Windows, recorded_window_s: Ints, wanted: Mask, minutes: float
) -> KeptAlive:
    """Recorded pings stay under the window that they were sent for. Under another, the client pings for as long as
    it did, as often as that window needs. Where they are `wanted`, `minutes` of pings take their place.

    A client pings for its latest request alone, whatever model comes next. It cannot know that a request was its
    last, so it pings after that one for the whole time too.
    """
    prompts, is_ping, time_ms = chain.prompts, trace.requests["ping"], trace.requests["time_ms"]
    if not minutes and not is_ping.any():
        return KeptAlive(chain, None, np.empty(0, np.int64))
    wanted, repeated = wanted & (minutes > 0), latest(~is_ping)
    window_s = chain.window_s(windows.long)
    unsent = is_ping & (wanted | ~windows.cached | (window_s != recorded_window_s))[repeated]
    # An unsent ping moves back to the request that it repeats, where it refreshes nothing.
    moved_ms = np.maximum(time_ms - time_ms[repeated], 0) * unsent
    idle_ms = np.where(np.diff(prompts.thread) == 0, np.maximum(np.diff(time_ms - moved_ms), 0), NEVER)
    pinging_ms = np.minimum(np.append(idle_ms, NEVER), np.where(wanted, round(minutes * 60_000), moved_ms))
    interval_ms = np.maximum(window_s - MARGIN_S, MARGIN_S) * 1000
    pings = pinging_ms // interval_ms * (windows.cached & (prompts.tokens >= chain.rule("minimum_tokens")))
    followed = np.flatnonzero(prompts.previous >= 0)
    gap_ms = chain.gap_ms.copy()
    gap_ms[followed] += (moved_ms - pings * interval_ms)[prompts.previous[followed]] - moved_ms[followed]
    return KeptAlive(chain.changed(gap_ms=gap_ms), pings, np.flatnonzero(unsent))
