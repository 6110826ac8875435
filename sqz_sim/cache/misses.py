"""Names the cause of every cache miss."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import Chain, Windows
from sqz_sim.cache.recorded import SURPRISE_SHARE
from sqz_sim.trace import Ints, PrefixChange, Trace


class Cause(IntEnum):
    COLD_START = 0
    MODEL_SWITCH = 1
    COMPACTION = 2
    EXPIRY = 3
    CHANGED_TOOLS = 4
    CHANGED_SYSTEM_TEXT = 5
    REWIND = 6
    HISTORY_EDITED = 7
    THINKING_DROPPED = 8
    WINDOW_SWITCH = 9
    RESUME = 10
    UNEXPLAINED = 11

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class Misses(NamedTuple):
    requests: Ints
    causes: Ints
    tokens: Ints


def reusable_tokens(trace: Trace, prompt: Ints) -> Ints:
    """What each request would read if nothing had happened since the one before: all that is not new."""
    reusable: Ints = np.minimum(prompt, np.append(0, prompt[:-1]))
    first = trace.thread_starts[:-1]
    reusable[first] = prompt[first]
    return reusable


def find_misses(trace: Trace, chain: Chain, windows: Windows, prompt: Ints, missed: Ints) -> Misses:
    """`missed` is what each request did not read of its `reusable_tokens`."""
    at = np.flatnonzero((missed > SURPRISE_SHARE * prompt) & windows.cached)
    rounding = chain.rule("granularity_tokens")[at] + chain.rule("unread_tail_tokens")[at]
    at = at[(missed[at] >= rounding) & (prompt[at] >= chain.rule("minimum_tokens")[at])]
    prompts, requests = chain.prompts, trace.requests
    history, opening, previous = requests["history_change"][at], requests["opening_change"][at], prompts.previous[at]
    was_long = windows.long[previous]
    tests = {
        Cause.COLD_START: at == trace.thread_starts[prompts.thread[at]],
        Cause.MODEL_SWITCH: previous != at - 1,
        Cause.COMPACTION: history == PrefixChange.COMPACTION,
        Cause.EXPIRY: chain.lapsed[at] > was_long,
        Cause.CHANGED_TOOLS: opening == PrefixChange.TOOLS,
        Cause.CHANGED_SYSTEM_TEXT: opening != PrefixChange.NONE,
        Cause.RESUME: requests["resumed"][at],
        Cause.REWIND: history == PrefixChange.REWIND,
        Cause.HISTORY_EDITED: history == PrefixChange.HISTORY_EDITED,
        Cause.THINKING_DROPPED: history == PrefixChange.THINKING_DROPPED,
        Cause.WINDOW_SWITCH: windows.long[at] & ~was_long,
    }
    first_passed = np.argmax([*tests.values(), np.ones(len(at), bool)], axis=0)
    return Misses(at, np.array([*tests, Cause.UNEXPLAINED])[first_passed], missed[at])
