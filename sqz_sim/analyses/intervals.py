"""A paired 95% interval for the change in a bill: how far it might move on other work of the same kind.

Threads are paired, then summed by session, since a subagent shares its parent's task and is no independent draw.
Many sessions are resampled. A few cannot be, because resampling never leaves the range that they happen to span, so
they get the jackknife with Student's t, which widens as they get fewer.
"""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import NormalDist
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sqz_sim.trace.places import Floats

OtherWork = Literal["saves", "costs", "inconclusive"]

MIN_SESSIONS = 3
RESAMPLED_FROM_SESSIONS, MANY_SESSIONS = 10, 20
RESAMPLES = 2000
_LEAST_ERROR = 1e-12
# The 97.5th percentile of Student's t, by degrees of freedom. Between these it is near linear in their inverse.
_T = {
    10**9: 1.960,
    30: 2.042,
    15: 2.131,
    10: 2.228,
    8: 2.306,
    7: 2.365,
    6: 2.447,
    5: 2.571,
    4: 2.776,
    3: 3.182,
    2: 4.303,
}


class Interval(Struct, frozen=True, kw_only=True):
    """Of head less base, as a share of base, so a saving is negative. With too few sessions there are no bounds."""

    sessions: int
    over: Literal["sessions", "threads"] = "sessions"
    low: float | None = None
    high: float | None = None
    method: Literal["bootstrap", "jackknife"] | None = None

    @property
    def verdict(self) -> OtherWork:
        if self.high is not None and self.high < 0:
            return "saves"
        return "costs" if self.low is not None and self.low > 0 else "inconclusive"


def paired_interval(threads: Iterable[tuple[str, float, float]]) -> Interval:
    """`threads` holds each priced thread's session, base dollars and head dollars, in any order."""
    import polars as pl

    rows = pl.DataFrame(list(threads), {"session": pl.String, "base": pl.Float64, "head": pl.Float64}, orient="row")
    # Sorted by value, so that neither the order of the files nor their ids move the sums or the draws.
    moved = pl.col("head") - pl.col("base")
    sessions = rows.group_by("session").agg(pl.col("base").sort().sum(), change=moved.sort().sum())
    sessions = sessions.filter(pl.col("base") > 0).sort("base", "change")
    if len(sessions) < MIN_SESSIONS:
        return Interval(sessions=len(sessions))
    base, change = sessions["base"].to_numpy(), sessions["change"].to_numpy()
    if len(sessions) < RESAMPLED_FROM_SESSIONS:
        low, high = _jackknife(base, change)
        return Interval(sessions=len(sessions), low=low, high=high, method="jackknife")
    low, high = _bootstrap(base, change)
    if len(sessions) < MANY_SESSIONS or change.min() < 0 < change.max():
        # Gains set against losses hang on the few largest sessions, whose weight the jackknife shows better.
        lower, higher = _jackknife(base, change)
        low, high = min(low, lower), max(high, higher)
    return Interval(sessions=len(sessions), low=low, high=high, method="bootstrap")


def interval_over_work(threads: Sequence[tuple[str, float, float]]) -> Interval:
    """Over sessions if there are enough. Otherwise over threads, which speaks only for more of the same tasks."""
    found = paired_interval(threads)
    if found.method is None:
        singly = paired_interval((str(number), base, head) for number, (_, base, head) in enumerate(threads))
        if singly.method:
            return replace(singly, sessions=found.sessions, over="threads")
    return found


def _student_t(count: int) -> float:
    return float(np.interp(1 / (count - 1), [1 / freedom for freedom in _T], list(_T.values())))


def _jackknife(base: Floats, change: Floats) -> tuple[float, float]:
    left_out = (change.sum() - change) / (base.sum() - base)
    reach = _student_t(len(base)) * sqrt((len(base) - 1) * left_out.var())
    share = float(change.sum() / base.sum())
    return max(share - reach, -1.0), share + reach


def _bootstrap(base: Floats, change: Floats) -> tuple[float, float]:
    """Percentiles, moved outwards by as much as Student's t exceeds the normal, and then to the bootstrap-t's bounds.

    A few sessions hold most of a real change. A sample without them has both a small share and a small error, which
    only the bootstrap-t allows for. It can run wild, so it stops at the furthest that any session moved that way.
    """
    count = len(base)
    # The legacy generator is the one whose stream numpy promises never to change.
    random = np.random.RandomState(0)
    draws = (random.randint(count, size=count, dtype=np.int64) for _ in range(RESAMPLES))
    shares, errors = np.transpose([_share_and_error(base[drawn], change[drawn]) for drawn in draws])
    tail = NormalDist().cdf(-_student_t(count) * sqrt(count / (count - 1)))
    low, high = np.quantile(shares, [tail, 1 - tail]).tolist()

    (share, error), own = _share_and_error(base, change), change / base
    studentised = (shares - share) / np.maximum(errors, _LEAST_ERROR)
    lower, higher = np.clip(share - error * np.quantile(studentised, [0.975, 0.025]), own.min(), own.max()).tolist()
    return min(low, lower) if own.min() < 0 else low, max(high, higher) if own.max() > 0 else high


def _share_and_error(base: Floats, change: Floats) -> tuple[float, float]:
    total = base.sum()
    share = change.sum() / total
    return share, sqrt(np.square(change - share * base).sum()) / total
