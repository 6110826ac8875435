"""Polars frames of a trace, a result and a sweep. Columns and their types never depend on the data.

Dollars are null where there is no price, and a saving is positive.
"""

from typing import Literal, get_args

import polars as pl

from sqz_sim.analyses.load.frames import table
from sqz_sim.analyses.sweep.result import Point, Sweep
from sqz_sim.core.datafiles import require_one_of
from sqz_sim.engine.job import SPENDING_KEYS
from sqz_sim.engine.result import (
    Cost,
    Group,
    MainAssumption,
    Miss,
    Result,
    Saving,
    ScenarioBill,
    Switch,
    Thread,
    TokenShare,
)
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.report.frames.flat import flat, labelled

__all__ = [
    "causes",
    "groups",
    "miss_causes",
    "misses",
    "points",
    "savings",
    "scenarios",
    "spending",
    "switches",
    "table",
    "threads",
    "tokens",
]

TokensBy = Literal["kind", "tool", "file"]

# Spelt as in a trace's frames.
_KIND = pl.col("kind").str.replace_all(" ", "_")


def scenarios(result: Result) -> pl.DataFrame:
    """A bill for each price table, mode and `layers`: `none`, `all` that were chosen, a name, or `all but` a name."""
    kinds = [f"{kind}_usd" for kind in result.recorded.usd_by_kind if kind != "input"]
    by_kind = [tuple(row.usd_by_kind.values()) for row in result.scenarios]
    costs = pl.DataFrame(by_kind, dict.fromkeys(["uncached_usd", *kinds], pl.Float64), orient="row")
    bills = flat(ScenarioBill, result.scenarios).hstack(costs)
    bills = labelled(bills, layers=(_stack_name(row.layers, result.layers) for row in result.scenarios))
    return _first(bills, "prices", "cache", "layers", "usd", "usd_low", "usd_high", "change_usd", "change_share")


def savings(result: Result) -> pl.DataFrame:
    """What the layers save, by `scope`: `together`, each `alone`, or each `left out` of the stack.

    A layer that only helps the cache has the scope `cache effect`, since it is no part of the layers' saving.
    Only the headline's row has a `main_assumption` and its `break_even`.
    """
    rows: list[tuple[tuple[str, ...], Saving | None]] = []
    for found in result.attributions:
        where = found.prices, found.cache
        rows.append(((*where, "all", "together", found.basis), found.total))
        rows += [((*where, row.layer, "alone", row.basis), row.alone) for row in found.layers]
        rows += [
            ((*where, row.layer, "left out", row.basis), row.left_out)
            for row in found.layers
            if found.prices == RECORDED
        ]
        rows += [((*where, row.layer, "cache effect", row.basis), row.alone) for row in found.cache_layers]
    names = ("prices", "cache", "layer", "scope", "basis")
    labels = {name: [texts[place] for texts, _ in rows] for place, name in enumerate(names)}
    frame = _first(flat(Saving, (saving for _, saving in rows)), "net_usd", "net_usd_low", "net_usd_high", "share")
    mains = {id(found.total): found.main_assumption for found in result.attributions}
    main = flat(MainAssumption, (mains.get(id(saving)) for _, saving in rows))
    return labelled(frame.hstack(main.select("break_even", main_assumption="setting")), **labels)


def threads(result: Result, cache: str | None = None) -> pl.DataFrame:
    """Dearest first, with each thread's bill under one mode: by default the headline one."""
    mode = require_one_of("cache mode", cache or result.mode, result.modes)
    bills = [thread.usd.get(mode, (None, None)) for thread in result.threads]
    replayed = pl.DataFrame(bills, {"without_layers_usd": pl.Float64, "with_layers_usd": pl.Float64}, orient="row")
    return flat(Thread, result.threads).rename({"id": "thread_id"}).with_columns(_KIND).hstack(replayed)


def tokens(result: Result, by: TokensBy = "kind") -> pl.DataFrame:
    """Prompt tokens, counting every request that carried them, and their `share` of all prompt tokens.

    By `file` it lists the 50 largest, and only if the transcripts were loaded with `show_paths`.
    """
    rows = getattr(result, f"tokens_by_{require_one_of('grouping', by, get_args(TokensBy))}")
    total = sum(row.tokens for row in result.tokens_by_kind)
    shares = flat(TokenShare, rows).rename({"name": by}).with_columns(share=pl.col("tokens") / total)
    return shares.with_columns(_KIND) if by == "kind" else shares


def causes(result: Result) -> pl.DataFrame:
    """Why each bill without layers cost what it did. Where `cache` is `recorded`, it is the bill in the logs."""
    return _costs(result, "causes")


def miss_causes(result: Result) -> pl.DataFrame:
    """Every cache miss of each bill without layers, added up by cause: what the tokens cost beyond a read."""
    return _costs(result, "misses")


def misses(result: Result) -> pl.DataFrame:
    """The 20 costliest cache misses of the recorded bill. `miss_causes` covers them all."""
    return _by_thread(flat(Miss, result.costliest_misses))


def switches(result: Result) -> pl.DataFrame:
    """Each change of window that a policy gave a reason for."""
    return _by_thread(flat(Switch, result.switches))


def groups(result: Result) -> pl.DataFrame:
    """For each group of `replay(by=...)`: its keys, the recorded bill, the headline mode's, and each mode's."""
    return _groups(result, result.groups, result.grouped_by.split(",") if result.grouped_by else [])


def spending(result: Result, by: str = "kind") -> pl.DataFrame:
    """As `groups`, by one of the keys that every result with detail has. Files beyond the 50 costliest are `other`."""
    return _groups(result, result.spending.get(require_one_of("grouping", by, SPENDING_KEYS), []), [by])


def points(sweep: Sweep) -> pl.DataFrame:
    """Each point's values, in a column for each key, whether it is the `best`, and its bill."""
    keys = sweep.points[0].values
    values = [pl.Series(key, [point.values[key] for point in sweep.points], strict=False) for key in keys]
    return flat(Point, sweep.points).select(*values, (pl.int_range(pl.len()) == sweep.best).alias("best"), pl.all())


def _groups(result: Result, rows: list[Group], keys: list[str]) -> pl.DataFrame:
    names = [f"{mode}_{side}_layers_usd" for mode in result.modes for side in ("without", "with")]
    pairs = [[usd for mode in result.modes for usd in row.usd.get(mode, (None, None))] for row in rows]
    by_mode = (pl.Series(name, [row[place] for row in pairs], pl.Float64) for place, name in enumerate(names))
    return labelled(flat(Group, rows), **{key: [row.keys[key] for row in rows] for key in keys}).with_columns(by_mode)


def _stack_name(stack: list[str], chosen: list[str]) -> str:
    if len(stack) in (0, len(chosen)):
        return "all" if stack else "none"
    return stack[0] if len(stack) == 1 else f"all but {', '.join(name for name in chosen if name not in stack)}"


def _costs(result: Result, field: str) -> pl.DataFrame:
    rows = [(breakdown, cost) for breakdown in result.breakdowns for cost in getattr(breakdown, field)]
    costs = flat(Cost, (cost for _, cost in rows)).rename({"name": "cause"})
    return labelled(costs, prices=(of.prices for of, _ in rows), cache=(of.cache for of, _ in rows))


def _by_thread(frame: pl.DataFrame) -> pl.DataFrame:
    """In a trace's frames `thread` and `request` are row numbers, which these are not."""
    return frame.rename({"thread": "thread_id", "request": "request_in_thread"})


def _first(frame: pl.DataFrame, *names: str) -> pl.DataFrame:
    return frame.select(*names, pl.exclude(names))
