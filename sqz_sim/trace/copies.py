"""When two records are one request, and which of them is billed."""

import polars as pl

from sqz_sim.trace.tables import digest


def originals(requests: pl.LazyFrame) -> pl.Series:
    """Of the copies of a request, the one with the whole output and a time; then that of the session which ended
    first, since a resume copies an earlier one; then that of the longest thread, since a snapshot is a prefix."""
    time_ms, is_atif = pl.col("time_ms"), pl.col("source") == pl.lit(digest("atif"), pl.UInt64)
    ranks = [
        -pl.col("output_tokens"),
        time_ms == 0,
        time_ms.last().over("thread").max().over("session"),
        -pl.len().over("thread").cast(pl.Int64),
        pl.col("key").last().over("thread"),
    ]
    converted = is_atif & (pl.col("session") != 0) & (~is_atif).any().over("session", "kind")
    ranked = requests.with_row_index().with_columns(converted=converted).sort(ranks, maintain_order=True)
    original = pl.col("key").is_first_distinct() & ~pl.col("converted")
    return ranked.select(original.sort_by("index")).collect().to_series()
