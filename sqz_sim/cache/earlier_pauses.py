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
    groups = np.unique(index.threads["project"], return_inverse=True)[1] * len(ThreadKind) + index.threads["kind"]
    pauses = Table.concat([each.requests.select("time_ms", "gap_s", "kept", "new") for each in index.outlines])
    starts_ms = pauses["time_ms"][index.lengths.cumsum() - index.lengths]
    # Times take 42 bits until the year 2109, so one number orders by group and then by time.
    bounds = np.stack([groups << 42, (groups << 42) | starts_ms])
    edges = np.sort(bounds, axis=None)
    between = {pair: np.zeros((2, len(edges) + 1), np.int64) for pair in windows}
    slots = edges.searchsorted((groups.repeat(index.lengths) << 42) | pauses["time_ms"], "right")
    for pair, sums in between.items():
        for row, tokens in zip(sums, long_window_tokens(pauses, *pair), strict=True):
            np.add.at(row, slots, tokens * index.original)
    first, last = edges.searchsorted(bounds)
    before = {pair: sums.cumsum(axis=1).T for pair, sums in between.items()}
    return {pair: totals[last] - totals[first] for pair, totals in before.items()}
