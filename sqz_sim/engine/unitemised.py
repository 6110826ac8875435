"""Prices what the logs state and no request explains, and per-use fees. No mode or layer changes this amount."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from sqz_sim.core.rules import rules_for
from sqz_sim.engine.amounts import AMOUNTS, BILL, INPUT_COST, WHOLE, billed_lines, priced_lines
from sqz_sim.engine.billing import LineKind
from sqz_sim.engine.census import local_days, named, private_name, unpriced_models
from sqz_sim.engine.provider import token_scale
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import COSTS, Tables, side_by_side
from sqz_sim.pricing.rates import RateTable
from sqz_sim.pricing.tables import RECORDED, PriceTable
from sqz_sim.trace import Trace
from sqz_sim.trace.index import Index
from sqz_sim.trace.places import Floats
from sqz_sim.trace.stated import COUNT_COLUMNS

_SEARCH = "web_search"


def unitemised_tables(index: Index, recorded: PriceTable, specs: Sequence[Spec]) -> Tables:
    """Each row of `index.unitemised` as a slice that has no thread and no request, and as a line of every bill."""
    rows = index.unitemised
    # Rates depend only on the model, variant and time, which these rows have as requests do.
    trace = replace(Trace.empty(), requests=rows, totals=rows, names=index.names)
    own, slices = RateTable(trace, recorded), len(index.billed) + np.arange(len(rows))

    def lines_of(table: PriceTable, as_logged: bool) -> pl.DataFrame:
        rates, scale = RateTable(trace, table), _scale(trace, table)
        tokens = (np.rint(rows[name] * scale) for name in COUNT_COLUMNS[:5])
        # A sum of many calls says nothing of the size of any one, so it is in no size tier.
        lines = np.broadcast_arrays(slices, rates.smallest_cards, 0, LineKind.UNITEMISED, 0, *tokens)
        fees = rows["searches"] * np.where(rates.fee(_SEARCH) > 0, rates.fee(_SEARCH), own.fee(_SEARCH))
        priced = priced_lines(billed_lines([np.array(lines, np.int64)]), rates.by_card).collect()
        priced = priced.with_columns(pl.col("output_cost") + pl.Series(fees), subagent=False)
        # It is no part of a mode's cache effect.
        return priced if as_logged else priced.with_columns(no_cache_cost=INPUT_COST, read_discount=0 * INPUT_COST)

    alike, items, bills = defaultdict(list), [], dict[int, pl.DataFrame]()
    for number, spec in enumerate(specs):
        alike[id(spec.prices), spec.cache == RECORDED].append(number)
    for (_, as_logged), numbers in alike.items():
        lines = lines_of(specs[numbers[0]].prices, as_logged)
        summed = lines.drop("slice").group_by("item", "subagent").agg(pl.all().cast(WHOLE).sum())
        items.append(summed.join(pl.DataFrame({"scenario": numbers}), how="cross"))
        bills |= dict.fromkeys((number for number in numbers if specs[number].by_slice), _by_slice(lines, COSTS))
    billed = _by_slice(lines_of(recorded, True), BILL)
    facts = billed.with_columns(
        **{column: named(rows[column], trace.name) for column in ("session", "source", "model")},
        **{column: named(rows[column], partial(private_name, trace.private_names)) for column in ("project", "branch")},
        day=pl.Series(local_days(rows["time_ms"])),
        thread=pl.lit(None, pl.Int64),
        path=rows["path"],
        start_ms=rows["time_ms"],
        end_ms=rows["time_ms"],
        unpriced_model=unpriced_models(trace, own.priced),
        searches=rows["searches"],
        fee_cost=rows["searches"] * own.fee(_SEARCH),
        subagent=False,
    )
    return Tables(slices=facts, items=pl.concat(items), bills=side_by_side(bills))


def _by_slice(lines: pl.DataFrame, amounts: Sequence[str]) -> pl.DataFrame:
    return lines.group_by("slice", maintain_order=True).agg(AMOUNTS[name] for name in amounts)


def _scale(trace: Trace, table: PriceTable) -> Floats:
    served, numbers = trace.served
    return np.array([token_scale(table, rules_for(*pair)) for pair in served]).take(numbers)
