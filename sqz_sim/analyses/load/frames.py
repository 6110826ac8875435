"""A trace's tables as frames, with words in place of codes."""

from dataclasses import replace

import numpy as np
import polars as pl

from sqz_sim.cache.recorded import recorded_prompt, recorded_split
from sqz_sim.core.datafiles import require_one_of
from sqz_sim.engine.census import named, private_name, thread_id
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.unitemised import unitemised_tables
from sqz_sim.pricing.rates import RateTable, input_cost
from sqz_sim.pricing.schedule import PICO_PER_USD
from sqz_sim.pricing.tables import RECORDED, PriceTable, recorded_table
from sqz_sim.trace import Array, Mask, Trace
from sqz_sim.trace.arrow import to_arrow
from sqz_sim.trace.index import Index
from sqz_sim.trace.reconcile import amend
from sqz_sim.trace.schema import TABLES, columns

_PRIVATE = ("path", "project", "branch", "file")


def table(trace: Trace, name: str) -> pl.DataFrame:
    """One of `TABLES`. Row numbers are this trace's own."""
    require_one_of("table", name, TABLES)
    # A sum of 32-bit counts wraps round at two billion tokens, which a month of logs can pass.
    frame = pl.DataFrame(to_arrow(trace, name)).cast({pl.Int32: pl.Int64, pl.Categorical: pl.String})
    for key, column in columns(name).items():
        if column.enum:
            frame = frame.cast({key: pl.Enum([member.name.lower() for member in column.enum])})
        elif key in _PRIVATE:
            frame = frame.with_columns(_named(trace, trace.table(name)[key]).alias(key))
    if name == "requests":
        pause_ms = pl.col("time").diff().dt.total_milliseconds().clip(0)
        follows = pl.col("thread").diff() == 0
        frame = frame.with_columns(pause_s=pl.when(follows).then(pause_ms / 1000).fill_null(0.0))
    return frame


def billed_table(trace: Trace, name: str, index: Index) -> pl.DataFrame:
    """With the columns that depend on which requests are billed. `trace` is all that `index` covers."""
    frame, billed = table(amend(trace, index.amendments), name), index.billed
    if name == "requests":
        usd = _usd(trace, RateTable(trace, prices := recorded_table(index.models)), billed)
        frame = frame.with_columns(copy=pl.Series(~index.original), billed=pl.Series(billed), unitemised=False, usd=usd)
        rest = [_unitemised(trace, index, prices, frame.columns)] if len(index.unitemised) else []
        return pl.concat([frame, *rest], how="diagonal")
    if name == "blocks":
        before = np.append(0, billed.cumsum())
        sends = pl.Series(before[trace.blocks["end"]] - before[trace.blocks["first"]], dtype=pl.Int64)
        return frame.with_columns(sends=sends, sent_tokens=sends * frame["tokens"])
    if name == "threads":
        rows = trace.requests[billed]
        numbers, first = np.unique(rows["thread"], return_index=True)
        ids = dict(zip(numbers.tolist(), map(thread_id, rows["key"][first].tolist()), strict=True))
        return frame.with_columns(thread_id=pl.Series(list(map(ids.get, range(len(frame)))), dtype=pl.String))
    return frame


def _named(trace: Trace, digests: Array) -> pl.Series:
    return named(digests, lambda label: private_name(trace.private_names, label) if label else None)


def _unitemised(trace: Trace, index: Index, prices: PriceTable, kept: list[str]) -> pl.DataFrame:
    """Rows that are no request's, without which the frame would not add up to the bill."""
    slices = unitemised_tables(index, prices, [Spec(prices=prices, cache=RECORDED)]).slices
    usd = slices.select(pl.when(pl.col("unpriced_model").is_null()).then(pl.col("cost") / PICO_PER_USD))
    frame = table(replace(Trace.empty(), totals=index.unitemised, names=trace.names), "totals")
    frame = frame.with_columns(usd=usd.to_series(), copy=False, billed=True, unitemised=True)
    return frame.select(name for name in kept if name in frame.columns)


def _usd(trace: Trace, rates: RateTable, billed: Mask) -> pl.Series:
    """Null for a request that is not billed or has no price, so that the column adds up to the recorded bill."""
    own = rates.at(recorded_prompt(trace))
    cost = input_cost(recorded_split(trace), own) + trace.requests["output_tokens"] * own.output
    return pl.Series(np.where(billed & rates.priced, cost / PICO_PER_USD, np.nan), nan_to_null=True)
