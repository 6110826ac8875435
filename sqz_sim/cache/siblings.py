"""When another thread last sent each request's opening. Siblings have one agent, version, model and kind of thread."""

import numpy as np
import polars as pl

from sqz_sim.cache.chain import NEVER
from sqz_sim.trace import Ints, Table
from sqz_sim.trace.index import Index
from sqz_sim.trace.places import latest

# A smaller opening is a side call's, or else too small to matter.
USUAL_ABOVE_TOKENS = 10_000
# An entry can be read once its reply begins, so threads that start together all write it.
READABLE_AFTER_MS = 2_000
_ALIKE = ("agent", "version", "model", "variant", "kind")


def siblings_of(index: Index) -> Table:
    """For each request: the `age_ms` and `opening` of a sibling's latest request, and the `twin_age_ms` of the latest
    in its project whose opening is of exactly its own size. An age is `NEVER` where there is none."""
    sent = (
        index.requests.with_columns(original=index.original)
        .with_row_index("row")
        .filter("original", pl.col("opening_tokens") > USUAL_ABOVE_TOKENS, pl.col("time_ms") > 0)
        .select("row", "thread", "time_ms", "opening_tokens", "key", "project", group=pl.struct(_ALIKE).hash())
        # The key settles ties, so that the order of the input does not.
        .sort("time_ms", "opening_tokens", "key")
        .with_columns(twins=pl.struct("group", "opening_tokens", "project").hash())
        .collect()
    )
    row, time_ms, opening = (sent[name].to_numpy().astype(np.int64) for name in ("row", "time_ms", "opening_tokens"))
    sibling, twin = (_latest_other(sent, group) for group in ("group", "twins"))

    def for_all(values: Ints, other: Ints, default: int) -> Ints:
        column = np.full(len(index.original), default)
        column[row] = np.where(other >= 0, values, default)
        return column

    return Table(
        age_ms=for_all(time_ms - time_ms[sibling], sibling, NEVER),
        opening=for_all(opening[sibling], sibling, 0),
        twin_age_ms=for_all(time_ms - time_ms[twin], twin, NEVER),
    )


def _latest_other(sent: pl.DataFrame, group: str) -> Ints:
    """For each row, in order of time, the last readable one of its group from another thread, or -1."""
    ranked = sent.select("thread", "time_ms", number=pl.col(group).rank("dense").cast(pl.Int64)).with_row_index()
    order, thread, time_ms, number = (column.to_numpy() for column in ranked.sort("number", maintain_order=True))
    # Times take 42 bits until the year 2109, so one number orders by group and then by time.
    moment = (number << 42) + time_ms
    found = moment.searchsorted(moment - READABLE_AFTER_MS, "right") - 1
    before_run = latest(thread != np.roll(thread, 1)) - 1
    found = np.where((found >= 0) & (thread[found] == thread), before_run[found], found)
    others = np.empty(len(order), np.int64)
    others[order] = np.where((found >= 0) & (number[found] == number), order[found].astype(np.int64), -1)
    return others
