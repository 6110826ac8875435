"""Sums the line items of many replays, a few at a time, since a priced line takes three times the memory."""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from sqz_sim.engine.amounts import AMOUNTS, WHOLE, priced_lines
from sqz_sim.pricing.rates import RateTable
from sqz_sim.trace import Ints, Mask

_LINES_AT_ONCE = 50_000

_Lines = list[tuple[int, Ints]]


def summed_lines(
    lines: _Lines, rates: RateTable, subagent: Mask, by_slice: list[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each replay's sums by kind of line, and each slice's bill in the replays that are wanted `by_slice`."""
    items, bills = [], []
    for some in _whole_replays(lines):
        priced = priced_lines(some, rates).collect()
        by_kind = priced.with_columns(subagent=subagent[priced["slice"].to_numpy()]).drop("slice")
        items.append(by_kind.group_by("replay", "item", "subagent").agg(pl.all().cast(WHOLE).sum()))
        wanted = priced.filter(pl.col("replay").is_in(by_slice))
        bills.append(wanted.group_by("replay", "slice").agg(AMOUNTS["input_cost"], AMOUNTS["cost"]))
    return pl.concat(items), pl.concat(bills).sort("slice")


def _whole_replays(lines: _Lines) -> Iterable[_Lines]:
    groups: dict[int, _Lines] = defaultdict(list)
    before: dict[int, int] = {}
    count = 0
    for replay, some in lines:
        groups[before.setdefault(replay, count) // _LINES_AT_ONCE].append((replay, some))
        count += some.shape[1]
    return groups.values()
