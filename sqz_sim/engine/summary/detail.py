"""Every thread's bills, prompts and misses, as columns."""

import sys
from typing import Any

import polars as pl

from sqz_sim.engine.causes import CAUSE_LABEL
from sqz_sim.engine.job import RECORDED_BILL, Key
from sqz_sim.engine.result import Detail, ThreadBills, ThreadContext, ThreadMisses
from sqz_sim.engine.tables import Tables
from sqz_sim.pricing.schedule import PICO_PER_USD
from sqz_sim.pricing.tables import RECORDED

MAX_MISSES = 50_000
"""Past this, a replay of several modes or tables keeps only the misses at recorded prices."""


def detail(tables: Tables, threads: pl.DataFrame, numbers: dict[Key, int], billed: list[Key]) -> Detail:
    """`threads` is in the result's order. `billed` are the scenarios that `Tables.bills` holds."""
    places = threads.select("thread", place=pl.int_range(pl.len()), priced=pl.col("priced_requests") > 0)
    requests = tables.requests["request", "thread", "number", "prompt_tokens", "gap_ms"]
    requests = places.join(requests, "thread", maintain_order="left_right")
    columns = {key: str(numbers[key]) for key in billed}
    bills = tables.by(["thread"], scenarios={column: int(column) for column in columns.values()})
    own = [column for key, column in columns.items() if key.prices == RECORDED]
    bills = places.join(bills, "thread", maintain_order="left").with_columns(_dollars(*columns.values()))
    bills = bills.with_columns(pl.when("priced").then(pl.col(own)).name.keep())
    return Detail(
        requests=requests["number"].to_list(),
        prompt_tokens=requests["prompt_tokens"].to_list(),
        bills=[
            ThreadBills(cache=key.cache, layers=list(key.layers), prices=key.prices, usd=bills[column].to_list())
            for key, column in columns.items()
        ],
        misses=_misses(tables, requests, {key: numbers[key] for key in (RECORDED_BILL, *billed) if not key.layers}),
        context=_context(tables, places, numbers[RECORDED_BILL]),
    )


def _context(tables: Tables, places: pl.DataFrame, recorded: int) -> ThreadContext:
    charges = tables.charges.lazy().filter(scenario=recorded).group_by("slice", "kind")
    rows = charges.agg(pl.col("prompt_tokens", "input_cost").sum()).filter(pl.col("prompt_tokens") > 0).collect()
    rows = rows.join(tables.slices["slice", "thread"], "slice").join(places, "thread")
    rows = rows.sort("place", "input_cost", "prompt_tokens", "kind", descending=[False, True, True, False])
    usd = pl.when("priced").then(_dollars("input_cost"))
    return ThreadContext(**_lists(rows.select("kind", thread="place", tokens="prompt_tokens", usd=usd), "kind"))


def _dollars(*costs: str) -> pl.Expr:
    return pl.col(costs).cast(pl.Float64) / PICO_PER_USD


def _lists(rows: pl.DataFrame, words: str) -> dict[str, list[Any]]:
    """Equal `words` are one object."""
    return rows.drop(words).to_dict(as_series=False) | {words: list(map(sys.intern, rows[words].to_list()))}


def _misses(tables: Tables, requests: pl.DataFrame, numbers: dict[Key, int]) -> list[ThreadMisses]:
    own = {key: number for key, number in numbers.items() if key.prices == RECORDED}
    if len(tables.misses) > MAX_MISSES and len(numbers) > 3:
        numbers = own
    rows = tables.misses.filter(pl.col("scenario").is_in(list(numbers.values()))).join(requests, "request")
    rows = rows.sort("place", "number").select(
        "scenario",
        "tokens",
        thread="place",
        request="number",
        cause=CAUSE_LABEL,
        gap_s=pl.col("gap_ms") / 1000,
        usd=pl.when(pl.col("priced") | ~pl.col("scenario").is_in(list(own.values()))).then(_dollars("cost")),
    )
    by_scenario, none = rows.partition_by("scenario", as_dict=True, include_key=False), rows.drop("scenario").clear()
    return [
        ThreadMisses(cache=key.cache, prices=key.prices, **_lists(by_scenario.get((number,), none), "cause"))
        for key, number in numbers.items()
    ]
