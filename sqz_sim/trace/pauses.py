"""The pause before each request, and what a cache could have kept through it."""

import numpy as np

from sqz_sim.trace.schema import PrefixChange
from sqz_sim.trace.table import Table
from sqz_sim.trace.trace import Trace

_NO_PAUSE_MS = 300_000


def pauses(trace: Trace) -> Table:
    """For each request: the pause before it, the leading tokens `kept` from the request before, and the `new` tokens
    that had to be written whatever the window. The last is known only once the reply has come."""
    requests = trace.requests
    time_ms, model, reads = requests["time_ms"], requests["model"], requests["cache_read_tokens"]
    gaps_ms = np.diff(time_ms, prepend=time_ms[:1])
    follows = (np.diff(requests["thread"], prepend=-1) == 0) & (model == np.roll(model, 1))
    kept = np.minimum(requests["opening_tokens"] + requests["shared_tokens"], requests["prompt_tokens"])
    kept *= follows & (requests["opening_change"] == PrefixChange.NONE)
    wrote = (requests["cache_write_short_tokens"] | requests["cache_write_long_tokens"]) > 0
    # A prefix that went unread without a pause would have gone unread under any window.
    unread = (gaps_ms <= _NO_PAUSE_MS) & (reads < kept) & wrote
    return Table(
        time_ms=time_ms,
        gap_s=np.clip(-(-gaps_ms // 1000), 0, 2**31 - 1).astype(np.int32),
        kept=kept,
        new=requests["prompt_tokens"] - np.where(unread, reads, kept),
    )
