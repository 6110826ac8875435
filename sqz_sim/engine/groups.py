"""The bill by session, day or any other key, and prompt tokens by what they held."""

import polars as pl

from sqz_sim.engine.amounts import COUNTS, usd_of
from sqz_sim.engine.result import Bill, Group, Share, structs
from sqz_sim.engine.tables import Tables
from sqz_sim.engine.threads import iso_time


def groups(tables: Tables, key: str, without_layers: int, with_layers: int) -> list[Group]:
    """The costliest first, or days in order."""
    scenarios = {"without": without_layers, "with": with_layers}
    rows = tables.by([key], pl.col("start_ms").min(), scenarios=scenarios)
    rows = rows.with_columns(name=pl.col(key).cast(pl.String).replace("", None).fill_null("unknown")).sort("name")
    rows = rows if key == "day" else rows.sort("cost", descending=True, maintain_order=True)
    counts = {name: rows[name] for name in COUNTS}
    weighted = [round(each / 1000) for each in rows["weighted_millitokens"]]
    return structs(
        Group,
        name=rows["name"],
        start=map(iso_time, rows["start_ms"]),
        recorded=structs(
            Bill, **counts, weighted_tokens=weighted, input_usd=usd_of(rows, "input_cost"), usd=usd_of(rows, "cost")
        ),
        without_layers_usd=usd_of(rows, "without"),
        with_layers_usd=usd_of(rows, "with"),
    )


def shares(tables: Tables, key: str) -> list[Share]:
    rows = tables.blocks.drop_nulls(key).group_by(name=key).agg(pl.col("blocks", "tokens").sum())
    rows = rows.filter(pl.col("tokens") > 0).sort("tokens", "name", descending=[True, False])
    return structs(Share, **rows.to_dict())
