"""Each bill without layers by cause, and its misses by theirs."""

from collections.abc import Iterable

import polars as pl

from sqz_sim.cache.misses import Cause
from sqz_sim.engine.amounts import WHOLE, Amounts
from sqz_sim.engine.billing import Item
from sqz_sim.engine.job import Key
from sqz_sim.engine.result import Breakdown, Cost
from sqz_sim.engine.tables import Tables

_ROWS = {Cause.COLD_START: "cold starts", Cause.EXPIRY: "expiries"}
_BREAKS = "cache breaks"


def breakdowns(tables: Tables, scenarios: dict[Key, int], totals: dict[Key, Amounts]) -> list[Breakdown]:
    sums = pl.col("tokens", "cost").cast(WHOLE).sum()
    misses = tables.misses.join(tables.requests["request", "slice"], "request")
    misses = misses.join(tables.slices["slice", "subagent"], "slice")

    def added_up(misses: pl.DataFrame, name: pl.Expr) -> dict[int, list[tuple[str, int, int, int]]]:
        return (
            misses.sort("cause")
            .group_by("scenario", name, maintain_order=True)
            .agg(pl.len(), sums)
            .rows_by_key("scenario")
        )

    by_cause = added_up(misses, pl.col("cause").replace_strict({cause.value: cause.label for cause in Cause}))
    rows = {cause.value: _ROWS.get(cause, _BREAKS) for cause in Cause}
    by_row = added_up(misses.filter(subagent=False), pl.col("cause").replace_strict(rows))
    new = tables.new_content.group_by("scenario").agg(sums).rows_by_key("scenario", unique=True)
    of_subagents, unitemised = tables.totals(pl.col("subagent")), tables.totals(pl.col("item") == Item.UNITEMISED)
    found = []
    for key, number in scenarios.items():
        total, others, stated = totals[key], of_subagents[number], unitemised[number]
        main, (new_tokens, new_cost), missed = total - others - stated, new[number], by_row.get(number, [])
        rest = main.input_cost - new_cost - sum(cost for *_, cost in missed)
        causes = [
            ("context re-sent", main.requests, main.prompt_tokens - new_tokens, rest),
            ("new content", main.requests, new_tokens, new_cost),
            *sorted(missed, key=lambda row: [*_ROWS.values(), _BREAKS].index(row[0])),
            ("output", main.requests, main.output_tokens, main.output_cost),
            ("subagents", others.requests, others.prompt_tokens + others.output_tokens, others.cost),
            (
                "unitemised",
                tables.slices["thread"].null_count(),
                stated.prompt_tokens + stated.output_tokens,
                stated.cost,
            ),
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
