"""How the same project's earlier work paused, as known when each thread starts."""

from collections.abc import Collection, Iterable

import numpy as np

from sqz_sim.trace import Change, Ints, Mask, Table, Trace

Habits = dict[tuple[int, int], Ints]
"""By short and long window in seconds: for each thread, the tokens that only the long window would have kept
through a pause, and the tokens that it would have had to write."""

_NO_PAUSE_MS = 300_000

PACE = np.dtype([("time_ms", "<i8"), ("gap_s", "<i4"), ("kept", "<i4"), ("new", "<i4")])


def pace(trace: Trace) -> Table:
    """For each request: the pause before it, the leading tokens kept from the request before, and the tokens that
    had to be written whatever the window. The last is known only once the reply has come."""
    requests = trace.requests
    rows = np.zeros(len(requests), PACE)
    if not len(rows):
        return rows
    rows["time_ms"] = requests["time_ms"]
    gaps_ms = np.diff(requests["time_ms"], prepend=requests["time_ms"][0])
    rows["gap_s"] = np.clip(-(-gaps_ms // 1000), 0, 2**31 - 1)
    follows = np.append(False, (np.diff(requests["thread"]) == 0) & (requests["model"][1:] == requests["model"][:-1]))
    kept = np.minimum(requests["opening_tokens"] + requests["shared_tokens"], requests["prompt_tokens"])
    rows["kept"] = kept = kept * (follows & (requests["opening_change"] == Change.NONE))
    # A prefix that went unread without a pause would have gone unread under any window.
    unread = (gaps_ms <= _NO_PAUSE_MS) & (requests["cache_read_tokens"] < kept) & _wrote(requests)
    rows["new"] = requests["prompt_tokens"] - np.where(unread, requests["cache_read_tokens"], kept)
    return rows


def _wrote(requests: Table) -> Mask:
    wrote: Mask = (requests["cache_write_short_tokens"] | requests["cache_write_long_tokens"]) > 0
    return wrote


def long_window_tally(paces: Table, short_s: Ints | int, long_s: Ints | int) -> tuple[Ints, Ints]:
    """For each request, the tokens that only the long window keeps, and the tokens that it has to write."""
    kept, gap_s = paces["kept"].astype(np.int64), paces["gap_s"]
    return kept * ((gap_s > short_s) & (gap_s <= long_s)), paces["new"] + kept * (gap_s > long_s)


def habits_before(
    parts: Iterable[tuple[Table, Ints]], groups: Ints, starts_ms: Ints, windows: Collection[tuple[int, int]]
) -> Habits:
    """`groups` numbers each thread's project and kind. Each part has some requests' paces and their groups."""
    # Times take 42 bits until the year 2109, so one number orders by group and then by time.
    bounds = np.stack([groups << 42, (groups << 42) | starts_ms])
    edges = np.sort(bounds, axis=None)
    between = {pair: np.zeros((2, len(edges) + 1), np.int64) for pair in windows}
    for paces, of_requests in parts:
        slots = edges.searchsorted((of_requests << 42) | paces["time_ms"], "right")
        for pair, sums in between.items():
            for row, tokens in zip(sums, long_window_tally(paces, *pair), strict=True):
                np.add.at(row, slots, tokens)
    first, last = edges.searchsorted(bounds)
    before = {pair: sums.cumsum(axis=1).T for pair, sums in between.items()}
    return {pair: totals[last] - totals[first] for pair, totals in before.items()}
