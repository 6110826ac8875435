"""Every thread's bills, prompts and misses, as columns."""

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
    requests = requests.join(places, "thread").sort("place", "request")
    bills = tables.by(["thread"], scenarios={str(numbers[key]): numbers[key] for key in billed})
    bills = places.join(bills, "thread").sort("place")
    costs = bills.select(_dollars(str(numbers[key]), key).alias(str(numbers[key])) for key in billed)
    return Detail(
        requests=requests["number"].to_list(),
        prompt_tokens=requests["prompt_tokens"].to_list(),
        bills=[
            ThreadBills(cache=key.cache, layers=list(key.layers), prices=key.prices, usd=column.to_list())
            for key, column in zip(billed, costs, strict=True)
        ],
        misses=_misses(tables, requests, {key: numbers[key] for key in (RECORDED_BILL, *billed) if not key.layers}),
        context=_context(tables, places, numbers[RECORDED_BILL]),
    )


def _context(tables: Tables, places: pl.DataFrame, recorded: int) -> ThreadContext:
    charges = tables.charges.lazy().filter(scenario=recorded).group_by("slice", "kind")
    rows = charges.agg(pl.col("prompt_tokens", "input_cost").sum()).filter(pl.col("prompt_tokens") > 0).collect()
    rows = rows.join(tables.slices["slice", "thread"], "slice").join(places, "thread")
    rows = rows.sort("place", "input_cost", "prompt_tokens", "kind", descending=[False, True, True, False])
    columns = rows.select("kind", thread="place", tokens="prompt_tokens", usd=_dollars("input_cost", RECORDED_BILL))
    return ThreadContext(**columns.to_dict(as_series=False))


def _dollars(cost: str, key: Key) -> pl.Expr:
    return pl.when(pl.col("priced") | (key.prices != RECORDED)).then(pl.col(cost).cast(pl.Float64) / PICO_PER_USD)


def _misses(tables: Tables, requests: pl.DataFrame, numbers: dict[Key, int]) -> list[ThreadMisses]:
    if len(tables.misses) > MAX_MISSES and len(numbers) > 3:
        numbers = {key: number for key, number in numbers.items() if key.prices == RECORDED}
    rows = tables.misses.filter(pl.col("scenario").is_in(list(numbers.values()))).join(requests, "request")
    by_scenario = rows.sort("place", "number").partition_by("scenario", as_dict=True)
    found = []
    for key, number in numbers.items():
        columns = by_scenario.get((number,), rows.clear()).select(
            thread="place",
            request="number",
            cause=CAUSE_LABEL,
            gap_s=pl.col("gap_ms") / 1000,
            tokens="tokens",
            usd=_dollars("cost", key),
        )
        found.append(ThreadMisses(cache=key.cache, prices=key.prices, **columns.to_dict(as_series=False)))
    return found
