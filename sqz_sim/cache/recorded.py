"""The recording's own split of each prompt, and the windows that its agent used."""

from dataclasses import replace

import numpy as np

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.entries import Losses, entries_read
from sqz_sim.cache.reads import Split
from sqz_sim.trace import Ints, Mask, Trace
from sqz_sim.trace.places import latest

# A read that is off by less than this share of the prompt is noise, not an event.
SURPRISE_SHARE = 0.02
_PROMPT_PARTS = ("input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens")


def recorded_split(trace: Trace) -> Split:
    return Split(*(trace.requests[part].astype(np.int64) for part in _PROMPT_PARTS))


def recorded_prompt(trace: Trace) -> Ints:
    return recorded_split(trace).prompt


def _soonest(flags: Mask) -> Ints:
    """For each row, the first flagged one from it on, or else the last."""
    return len(flags) - 1 - latest(flags[::-1])[::-1]


def used_cache(trace: Trace) -> Mask:
    """For each request, whether its thread recorded any cache use."""
    requests = trace.requests
    used = requests["cache_read_tokens"] | requests["cache_write_short_tokens"] | requests["cache_write_long_tokens"]
    by_thread: Mask = np.logical_or.reduceat(used > 0, trace.thread_starts[:-1])
    return np.repeat(by_thread, np.diff(trace.thread_starts))


def recorded_windows(trace: Trace, chain: Chain) -> Windows:
    """A request that wrote nothing keeps the window of the last one that did, or else of the next."""
    requests, thread = trace.requests, chain.prompts.thread
    short, long = requests["cache_write_short_tokens"], requests["cache_write_long_tokens"]
    wrote = (short | long) > 0
    before, after = latest(wrote), _soonest(wrote)
    nearest = np.where(wrote[before] & (thread[before] == thread), before, after)
    named = wrote[nearest] & (thread[nearest] == thread) & chain.rule("breakpoints")
    # Some clients mark the opening long and the history short.
    front = requests["cache_read_tokens"] + long
    split = (long > 0) & (short > 0) & (front <= chain.prompts.opening + SURPRISE_SHARE * chain.prompts.tokens)
    is_long = np.where(named, ((long >= short) & ~split)[nearest], chain.rule("default_window") == "long")
    if not split.any():
        return Windows(used_cache(trace), is_long, {})
    last = latest(split)
    long_opening = front[last].astype(np.int64) * (split[last] & (thread[last] == thread) & ~is_long)
    return Windows(used_cache(trace), is_long, {}, long_opening=long_opening)


def with_lapses(trace: Trace, chain: Chain, windows: Windows) -> Windows:
    """Not every client keeps a breakpoint on its last long entry. One that does not loses it with the short ones.

    Expiry explains such a miss, so it belongs to the recorded windows and not to the other modes.
    """
    prompts = chain.prompts
    after_short = np.flatnonzero((chain.lapsed == 1) & ~windows.long[prompts.previous] & windows.cached)
    if not len(after_short) or not windows.long.any():
        return windows
    entries = entries_read(chain, Losses.none(len(prompts.tokens)), windows.long)[after_short]
    at, entries = after_short[entries >= 0], entries[entries >= 0]
    missed = prompts.tokens[entries] - trace.requests["cache_read_tokens"][at] > SURPRISE_SHARE * prompts.tokens[at]
    return replace(windows, lapses=tuple(at[missed].tolist()))
