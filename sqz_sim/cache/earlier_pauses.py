"""How the same project's earlier work paused, as known when each thread starts."""

from collections.abc import Collection

import numpy as np

from sqz_sim.trace import Ints, Table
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
    import polars as pl

    pauses = Table.concat([each.requests.select("gap_s", "kept", "new") for each in index.outlines])
    alike, requests = ["project", "kind"], index.requests.select("thread", "project", "kind", "time_ms").collect()
    starts = requests.unique("thread", keep="first").sort("time_ms")
    found = {}
    for pair in windows:
        kept, written = (tokens * index.original for tokens in long_window_tokens(pauses, *pair))
        so_far = requests.drop("thread").with_columns(kept=kept, written=written).sort("time_ms")
        so_far = so_far.with_columns(pl.col("kept", "written").cum_sum().over(alike))
        before = starts.join_asof(so_far, on="time_ms", by=alike, allow_exact_matches=False, check_sortedness=False)
        found[pair] = before.sort("thread")["kept", "written"].fill_null(0).to_numpy()
    return found
