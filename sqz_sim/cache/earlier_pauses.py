"""How the same project's earlier work paused, as known when each thread starts."""

from collections.abc import Collection

import numpy as np

from sqz_sim.trace import Ints, Table, ThreadKind
from sqz_sim.trace.index import Index

EarlierPauses = dict[tuple[int, int], Ints]
"""By short and long window in seconds: for each thread, the tokens that only the long window would have kept
through a pause, and the tokens that it would have had to write."""


def long_window_tokens(pauses: Table, short_s: Ints | int, long_s: Ints | int) -> tuple[Ints, Ints]:
    """For each request, the tokens that only the long window keeps, and the tokens that it has to write."""
    kept, gap_s = pauses["kept"].astype(np.int64), pauses["gap_s"]
    return kept * ((gap_s > short_s) & (gap_s <= long_s)), pauses["new"] + kept * (gap_s > long_s)


def earlier_pauses_of(index: Index, windows: Collection[tuple[int, int]]) -> EarlierPauses:
    """A thread learns from the requests before it in threads of its own project and kind."""
    _, project = np.unique(index.threads["project"], return_inverse=True)
    # Times take 42 bits until the year 2109, so one number orders by project, by kind and then by time.
    alike = (project * len(ThreadKind) + index.threads["kind"]) << 42
    moments = alike.repeat(index.lengths) + index.columns["time_ms"]
    order, starts = moments.argsort(kind="stable"), moments[index.first_requests]
    first, end = moments[order].searchsorted([alike, starts])
    found = {}
    for pair in windows:
        tokens = long_window_tokens(index.columns, *pair)
        before = [np.append(0, (each * index.original)[order].cumsum()) for each in tokens]
        found[pair] = np.stack([each[end] - each[first] for each in before], axis=1)
    return found
