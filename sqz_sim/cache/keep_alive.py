"""The what-if of re-reading the prompt during a pause, just before its entry would expire."""

import numpy as np

from sqz_sim.cache.chain import NEVER, Chain, Windows
from sqz_sim.trace import Ints, Mask

MARGIN_S = 30
OUTPUT_TOKENS = 1


def _until_next_ms(thread: Ints, time_ms: Ints) -> Ints:
    """The time from each request to its thread's next, or `NEVER`."""
    gaps_ms = np.maximum(np.diff(time_ms), 0)
    return np.append(np.where(np.diff(thread) == 0, gaps_ms, NEVER), NEVER)


def keep_alive(chain: Chain, windows: Windows, time_ms: Ints, wanted: Mask, minutes: float) -> tuple[Chain, Ints]:
    """The chain with its pauses shortened, and the pings after each request.

    A client pings for its latest request alone, whatever model comes next. It cannot know that a request was its
    last, so it pings after that one for the whole time too.
    """
    prompts = chain.prompts
    idle_ms = _until_next_ms(prompts.thread, time_ms)
    window_s = np.where(windows.long, chain.rule("long_s"), chain.rule("short_s"))
    interval_ms = np.maximum(window_s - MARGIN_S, MARGIN_S) * 1000
    has_entry = windows.cached & (prompts.tokens >= chain.rule("minimum_tokens"))
    pings = np.minimum(idle_ms, round(minutes * 60_000)) // interval_ms * (wanted & has_entry)
    followed = np.flatnonzero(prompts.previous >= 0)
    gap_ms = chain.gap_ms.copy()
    gap_ms[followed] -= (pings * interval_ms)[prompts.previous[followed]]
    return chain.changed(gap_ms=gap_ms), pings
