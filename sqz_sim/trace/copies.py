"""The one rule for when two records are one request, and for which of them is billed.

Records with the same key are one request. Others are if they agree in one of the ways that `_likenesses` lists, if
their logs agree on several calls, or if one is a conversion of the other. Readers only state the facts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from sqz_sim.trace.schema import Recorder
from sqz_sim.trace.table import Ints

# How far apart two logs may put one call: their clocks differ, and one may stamp its start and the other its end.
_NEAR_MS = 10 * 60 * 1000
# A clock that is set to the wrong zone is further off, but by the same amount at every call.
_ZONE_MS, _STEADY_MS = 15 * 3600 * 1000, 2000

_BY_AGENT, _TIMED, _HAS_SESSION = col("recorder") == Recorder.AGENT, col("time_ms") > 0, col("session") != 0
_PROMPT = pl.sum_horizontal("input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens")
_PLACE = pl.when(_TIMED).then("time_ms").otherwise(-_PROMPT)
# What tells two readings of one log apart. `stored` marks what a store held before the log was read again.
_READING = ("format_version", "estimated", "stored")
_BEST_FIRST = [
    col("recorder") == Recorder.CONVERTER,
    col("estimated"),
    col("output_is_floor"),
    -col("output_tokens"),
    -col("format_version"),
    col("shows"),
    col("recorder"),
    ~_TIMED,
    # A resume copies a session that ended earlier, a side question its parent, and a snapshot is a prefix.
    col("session_end_ms"),
    col("kind"),
    -col("thread_length"),
    col("thread_last_key"),
]


class _Likeness(NamedTuple):
    """Records `among` these that are equal in `same` are paired, in order, with those of other witnesses."""

    among: pl.Expr
    same: list[pl.Expr | str]
    witness: list[pl.Expr | str]
    """Two records of one witness are two requests, however alike."""


def _likenesses() -> Iterator[_Likeness]:
    # The provider's id. Within a session it serves even if a gateway reuses it; between sessions only keys join agents.
    subagent = pl.when(col("telling_id") == 0).then("subagent")
    yield _Likeness(col("reply") != 0, ["reply", _PROMPT, "session", subagent], ["path", "subagent"])
    yield _Likeness(col("telling_id") != 0, ["reply", _PROMPT], [pl.when(_BY_AGENT).then("source").otherwise("path")])

    # The same counts, seen by an agent and by something else, in one session or at about one time.
    yield _Likeness(~col("estimated") & _HAS_SESSION, [_PROMPT, "output_tokens", "session"], _witness(~_BY_AGENT))
    # A conversion that names its session is a copy of no other session.
    outside = (col("recorder") == Recorder.OBSERVER) | (~_BY_AGENT & ~_HAS_SESSION)
    yield _Likeness(~col("estimated") & _TIMED, [_PROMPT, "output_tokens", _cluster(_NEAR_MS)], _witness(outside))

    # A log that counts only output, and a proxy that saw the whole usage.
    guessed_or_seen = col("estimated") != (col("recorder") == Recorder.OBSERVER)
    yield _Likeness(guessed_or_seen & (col("telling_id") != 0), ["reply"], ["estimated"])
    yield _Likeness(guessed_or_seen & _HAS_SESSION, ["output_tokens", "session"], ["estimated"])

    # The same place in two readings of one log: before it had its usage, or by a version that made other keys.
    yield _Likeness(_HAS_SESSION, ["source", "session", "subagent", _PLACE], [*_READING])
    yield _Likeness(pl.lit(True), ["source", "path", _PLACE], ["format_version"])


def _cluster(gap_ms: int) -> pl.Expr:
    """A number that records with the same counts share, until a gap in their times."""
    order = (_PROMPT, "output_tokens", "time_ms")
    clusters = (col("time_ms").sort_by(*order).diff().abs() > gap_ms).fill_null(False).cum_sum()
    return clusters.sort_by(pl.arg_sort_by(*order))


def _witness(outside: pl.Expr) -> list[pl.Expr | str]:
    """No two agents log one call, so together they are one witness."""
    return [pl.when(outside).then(name) for name in ("source", "format_version")]


def billed_as(records: pl.LazyFrame) -> Ints:
    """For each record, the row of the copy that is billed."""
    suspected = _may_be_copy(records)
    billed = np.arange(len(suspected))
    if not suspected.any():
        return billed
    ranked = _ranked(records, suspected)
    distinct = ranked.filter(col("rank") == col("best")).with_columns(telling_id=_telling_id())
    pairs = pl.concat(_pairs(distinct, likeness) for likeness in _likenesses())
    best = _joined(ranked["best"].to_numpy(writable=True), pairs)
    if (distinct["recorder"] == Recorder.OBSERVER).any():
        best = _joined(best, _in_step(distinct.filter(best[distinct["rank"]] == distinct["rank"].to_numpy())))
    if (distinct["recorder"] == Recorder.CONVERTER).any():
        best = _joined(best, _converted(distinct.with_columns(best=best[distinct["rank"]])))
    rows = ranked["row"].to_numpy()
    billed[rows] = rows[best]
    return billed


def _may_be_copy(records: pl.LazyFrame) -> pl.Series:
    """A quick test that most records fail, and that no copy does."""
    counts = _PROMPT.cast(pl.Int64) * 2**31 + col("output_tokens")
    varies = pl.any_horizontal(col(name).min() != col(name).max() for name in _READING)
    has_outsider, has_two_readings = records.select((~_BY_AGENT).any(), varies).collect().row(0)
    signs = [col("key").is_duplicated(), col("reply").is_duplicated() & (col("reply") != 0)]
    if has_outsider:
        signs += [counts.is_duplicated(), _in_session_with(~_BY_AGENT & _HAS_SESSION)]
    if has_two_readings:
        signs.append(_PLACE.is_duplicated())
    return records.select(pl.any_horizontal(signs)).collect().to_series()


def _in_session_with(some: pl.Expr) -> pl.Expr:
    return col("session").is_in(col("session").filter(some).implode())


def _ranked(records: pl.LazyFrame, suspected: pl.Series) -> pl.DataFrame:
    """The suspected records in the order of preference, each with the `best` rank of its key."""
    time_ms = col("time_ms")
    return (
        records.with_row_index("row")
        .with_columns(suspected=suspected)
        .filter(_in_session_with(col("suspected")))
        .with_columns(
            before_ms=pl.when(col("thread").diff() == 0).then(time_ms.shift()).otherwise(time_ms),
            session_end_ms=time_ms.max().over("session"),
            thread_length=pl.len().over("thread").cast(pl.Int64),
            thread_last_key=col("key").last().over("thread"),
        )
        .filter("suspected")
        .sort(_BEST_FIRST, maintain_order=True)
        .with_row_index("rank")
        .with_columns(best=col("rank").min().over("key"), reply=col("reply").max().over("key"))
        .collect()
    )


def _telling_id() -> pl.Expr:
    """The reply's id, or 0 if any format gives it to two calls, as some gateways do."""
    output = pl.when(~_BY_AGENT & ~col("output_is_floor")).then("output_tokens")
    varies = [(count.min() < count.max()).over("reply", "source") for count in (_PROMPT, output)]
    return pl.when(pl.any_horizontal(varies).fill_null(False).any().over("reply")).then(0).otherwise("reply")


def _pairs(records: pl.DataFrame, likeness: _Likeness) -> pl.DataFrame:
    """The `rank` of each record that has a better copy, and the `best` of those."""
    among, same, witness = likeness
    records = records.filter(among).select("rank", "row", "telling_id", same=_hash(same), witness=_hash(witness))
    alike = records.filter(col("same").is_duplicated()) if records["witness"].n_unique() > 1 else records.clear()
    numbered = alike.sort("row").with_columns(number=col("row").cum_count().over("same", "witness"))
    known_id = col("telling_id").replace(0, None)
    ids_agree = (known_id.min() == known_id.max()).fill_null(True).over("same", "number")
    return numbered.filter(ids_agree).select("rank", best=col("rank").min().over("same", "number"))


def _hash(values: list[pl.Expr | str]) -> pl.Expr:
    columns = (col(value) if isinstance(value, str) else value for value in values)
    return pl.struct(value.alias(str(number)) for number, value in enumerate(columns)).hash()


def _in_step(records: pl.DataFrame) -> pl.DataFrame:
    """Equal counts in two logs may be chance, or samples of one prompt, but not those of several different calls.
    That joins what ids cannot: captures that have none, and the two sides of a gateway that gives its own."""
    is_seen = col("recorder") == Recorder.OBSERVER
    alike = records.filter(~col("estimated"), _TIMED, is_seen | _BY_AGENT).select(
        "rank", "path", "source", "time_ms", "telling_id", "cache_read_tokens",
        counts=_hash([_PROMPT, "output_tokens"]), cluster=_cluster(_ZONE_MS), witness=pl.when(is_seen).then("path"),
    )  # fmt: skip
    alike = alike.sort("time_ms", "rank").with_columns(
        number=col("rank").cum_count().over("counts", "cluster", "witness")
    )
    alike = alike.with_columns(best=col("rank").min().over("counts", "cluster", "number"))
    pairs = alike.filter(col("rank") != col("best")).join(alike, left_on="best", right_on="rank")

    def is_equal(name: str) -> pl.Expr:
        return col(name) == col(f"{name}_right")

    logs, lag_ms = ("path", "path_right"), col("time_ms") - col("time_ms_right")
    is_near, is_steady = lag_ms.abs() <= _NEAR_MS, (lag_ms - lag_ms.median().over(logs)).abs() <= _STEADY_MS
    ids_differ = ~is_equal("telling_id") & (col("telling_id") != 0) & (col("telling_id_right") != 0)
    # In one format, other ids or other cache reads show a second run of the same work.
    is_rerun = is_equal("source") & (ids_differ | ~is_equal("cache_read_tokens"))
    pairs = pairs.filter(~is_rerun, is_near | (is_steady & ~ids_differ))
    return pairs.filter(col("counts").n_unique().over(logs) > 1).select("rank", "best")


def _converted(records: pl.DataFrame) -> pl.DataFrame:
    """A converter may change counts and times. So as many of its records are copies as the agent's own log of that
    session has, or as fall within that log's time. The rest are requests that the log lacks."""
    session = ["session", "kind"]
    own = records.filter(_BY_AGENT, _HAS_SESSION)
    logs = own.group_by(session).agg(
        logged=col("best").n_unique(), start=col("time_ms").min(), end=col("time_ms").max(), into=col("best").min()
    )
    converted = records.filter(col("recorder") == Recorder.CONVERTER).join(logs, on=session)
    converted = converted.with_columns(
        paired=col("best").is_in(own["best"].implode()),
        within=_TIMED & (col("time_ms") >= col("start")) & (col("before_ms") < col("end")),
    ).sort(~col("paired"), ~col("within"), "row")
    is_copy = col("row").cum_count().over(session) <= pl.max_horizontal("logged", col("within").sum().over(session))
    return converted.filter(is_copy & ~col("paired")).select("rank", best="into")


def _joined(best: Ints, pairs: pl.DataFrame) -> Ints:
    """Points each rank at the best of all that it is tied to, through any number of pairs."""
    ranks, others = pairs["rank"].to_numpy(), pairs["best"].to_numpy()
    while not (np.array_equal(best[best], best) and np.array_equal(best[ranks], best[others])):
        left, right = best[ranks], best[others]
        np.minimum.at(best, np.maximum(left, right), np.minimum(left, right))
        best = best[best]
    return best
