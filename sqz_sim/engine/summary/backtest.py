"""How close a replay under the recorded windows comes to the recorded bill."""

import numpy as np
import polars as pl

from sqz_sim.engine.result import Backtest, Errors
from sqz_sim.engine.tables import Tables
from sqz_sim.trace.places import Floats

_COLUMNS = ("input_cost", "blind", "observed", "requests", "event_requests", "event_cost")


def backtests(tables: Tables, blind: int, observed: int) -> tuple[Backtest | None, list[Backtest]]:
    """Over all threads that can be tested, and by source. `blind` and `observed` are the two scenarios."""
    threads = tables.by(
        ["thread", "source", "cached", "as_sent"],
        pl.col("event_requests", "event_cost", "bill_only_requests").sum(),
        scenarios={"blind": blind, "observed": observed},
        amount="input_cost",
    )
    # Sums of floats depend on their order.
    threads = threads.filter("cached", "as_sent", pl.col("input_cost") > 0, bill_only_requests=0).sort(_COLUMNS)
    by_source = [_backtest(source, own) for (source,), own in threads.partition_by("source", as_dict=True).items()]
    return _backtest("all", threads) if by_source else None, sorted(by_source, key=lambda each: each.source)


def _backtest(source: str, threads: pl.DataFrame) -> Backtest:
    recorded, blind, observed, requests, events, event_cost = threads[_COLUMNS].cast(pl.Float64).to_numpy().T
    return Backtest(
        source=source,
        threads=len(threads),
        blind=errors(blind, recorded),
        observed=errors(observed, recorded),
        event_request_share=float(events.sum() / requests.sum()),
        event_cost_share=float(event_cost.sum() / recorded.sum()),
    )


def errors(replayed: Floats, recorded: Floats) -> Errors:
    off = np.sort(np.abs(replayed / recorded - 1))
    median, p90 = np.interp(np.array([0.5, 0.9]) * (len(off) - 1), np.arange(len(off)), off).tolist()
    return Errors(total=float(replayed.sum() / recorded.sum() - 1), median=median, p90=p90)
