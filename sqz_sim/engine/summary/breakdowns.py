"""Each bill without layers by cause, and its misses by theirs."""

from collections.abc import Iterable

import polars as pl

from sqz_sim.cache.misses import Cause
from sqz_sim.engine.amounts import WHOLE, Amounts
from sqz_sim.engine.billing import LineKind
from sqz_sim.engine.causes import CAUSE_LABEL
from sqz_sim.engine.job import Key
from sqz_sim.engine.result import Breakdown, Cost
from sqz_sim.engine.tables import Tables

_ROW = pl.col("cause").replace_strict(
    {Cause.COLD_START.value: "cold starts", Cause.EXPIRY.value: "expiries"}, default="cache breaks"
)


def breakdowns(tables: Tables, scenarios: dict[Key, int], totals: dict[Key, Amounts]) -> list[Breakdown]:
    sums = pl.col("tokens", "cost").cast(WHOLE).sum()
    misses = tables.misses.group_by("scenario", "cause").agg(pl.len(), sums).sort("cause")
    by_cause = misses.with_columns(CAUSE_LABEL).rows_by_key("scenario")
    by_row = misses.group_by("scenario", _ROW, maintain_order=True).sum().rows_by_key("scenario")
    new = tables.new_content.group_by("scenario").agg(sums).rows_by_key("scenario")
    unitemised, amounts = tables.totals(pl.col("item") == LineKind.UNITEMISED), tables.slices["thread"].null_count()
    found = []
    for key, number in scenarios.items():
        total, stated, missed = totals[key], unitemised[number], by_row.get(number, [])
        own, [(new_tokens, new_cost)] = total - stated, new[number]
        rest = own.input_cost - new_cost - sum(cost for *_, cost in missed)
        causes = [
            ("context re-sent", own.requests, own.prompt_tokens - new_tokens, rest),
            ("new content", own.requests, new_tokens, new_cost),
            *missed,
            ("output", own.requests, own.output_tokens, own.output_cost),
            ("unitemised", amounts, stated.prompt_tokens + stated.output_tokens, stated.cost),
        ]
        ranked = _ranked(causes, total), _ranked(by_cause.get(number, []), total)
        found.append(Breakdown(cache=key.cache, prices=key.prices, causes=ranked[0], misses=ranked[1]))
    return found


def _ranked(rows: Iterable[tuple[str, int, int, int]], total: Amounts) -> list[Cost]:
    """Each row is a name, a count, tokens and a cost."""
    return [
        Cost(name=name, count=count, tokens=tokens, usd=total.dollars(cost))
        for name, count, tokens, cost in sorted(rows, key=lambda row: (-row[3], -row[2]))
        if count
    ]
