"""What the driver gives: tidy tables of tokens and money, from which every result is made.

`scenario` is a spec's place in the list. `request`, `slice` and `thread` number their first request through all the
input. Costs are whole picodollars.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from sqz_sim.engine.amounts import AMOUNTS, BILL, WHOLE, Amounts

COSTS = ("input_cost", "cost")
DRAWN_THREADS = 8

_NONE = pl.DataFrame()
_NUMBERS = ("request", "slice", "thread")


class LayerFacts(NamedTuple):
    unavailable_requests: int
    unavailable_reasons: list[str]
    assumptions: list[str]


class Tables(NamedTuple):
    slices: pl.DataFrame
    """Billed requests in a row that share a thread, model, branch and day: what `census.slices` knows of them, and
    their recorded `BILL`. An unitemised amount is a slice with no `thread`."""
    items: pl.DataFrame
    """Each scenario's priced lines, added up by `item` and by whether they are a `subagent`'s."""
    bills: pl.DataFrame
    """A row for each `slice`, in the same order, with the `COSTS` of each scenario that is wanted by slice."""
    layers: pl.DataFrame = _NONE
    """By scenario and `layer`: its `LayerFacts`."""
    misses: pl.DataFrame = _NONE
    """By scenario and request: the `cause`, and the `tokens` missed with their `cost` beyond a read."""
    new_content: pl.DataFrame = _NONE
    """By scenario: the `tokens` that no request had sent before, and their `cost`."""
    switches: pl.DataFrame = _NONE
    """By scenario and request: whether the window became `long`, and the `reason`."""
    splits: pl.DataFrame = _NONE
    """By scenario and request, for at least the dearest threads: tokens `read`, `written` and `uncached`."""
    requests: pl.DataFrame = _NONE
    """See `census.requests`. Only where a scenario is explained or drawn."""
    charges: pl.DataFrame = _NONE
    """By scenario: see `charges.charges`. A thread's charges go to its first slice unless they are by slice."""
    changes: pl.DataFrame = _NONE
    """By `layer`: see `changes.largest_changes`."""

    @classmethod
    def concat(cls, parts: Sequence["Tables"]) -> "Tables":
        return cls(*(pl.concat(frames, how="diagonal_relaxed") for frames in zip(*parts, strict=True)))

    def renumbered(self, numbers: pl.Series) -> "Tables":
        """`numbers` has each request's new number. The rows of one that has none are dropped."""
        lookup, tables = pl.lit(numbers.cast(pl.Int32)), []
        for table in self:
            if names := [name for name in _NUMBERS if name in table]:
                rows = table.lazy().with_columns(lookup.gather(pl.col(name)).alias(name) for name in names)
                table = rows.drop_nulls(names[0]).collect(engine="in-memory")
            tables.append(table)
        return Tables(*tables)

    def totals(self, *where: pl.Expr) -> dict[int, Amounts]:
        """By scenario, over the items that pass. It gives zeros for one that has none."""
        totals = self.items.filter(True, *where).group_by("scenario").agg(*AMOUNTS.values())
        rows = totals.rows_by_key("scenario", named=True, unique=True)
        nothing = Amounts(**dict.fromkeys(AMOUNTS, 0))
        return defaultdict(lambda: nothing, {number: Amounts(**row) for number, row in rows.items()})

    def layer_facts(self) -> dict[tuple[int, str], LayerFacts]:
        """By scenario and layer."""
        return {(scenario, layer): LayerFacts(*rest) for scenario, layer, *rest in _by_layer(self.layers).rows()}

    def by(
        self, keys: Sequence[str], *more: pl.Expr, scenarios: Mapping[str, int] = {}, amount: str = "cost"
    ) -> pl.DataFrame:
        """The recorded `BILL` and `more` for each group of slices, with a named column for each of these scenarios."""
        sums = pl.col(*BILL, *scenarios).cast(WHOLE).sum()
        return self.beside(scenarios, amount).group_by(keys, maintain_order=True).agg(sums, *more)

    def beside(self, scenarios: Mapping[str, int], amount: str = "cost") -> pl.DataFrame:
        """The slices, with a named column for each of these scenarios."""
        return self.slices.hstack([self.bills[f"{amount} {number}"].alias(name) for name, number in scenarios.items()])


def together(parts: Sequence[Tables]) -> Tables:
    """The tables of partitions, as if they had been one. Only `slices`, `bills` and `changes` are in order."""
    if len(parts) == 1:
        return parts[0]
    tables = Tables.concat(parts)
    items = tables.items.group_by("scenario", "item", "subagent").sum()
    tables = tables._replace(items=items, layers=_by_layer(tables.layers))
    if tables.new_content.width:
        tables = tables._replace(new_content=tables.new_content.group_by("scenario").agg(pl.all().cast(WHOLE).sum()))
    if tables.splits.width:
        tables = tables._replace(splits=tables.splits.filter(pl.col("request").is_in(drawn_requests(tables).implode())))
    return tables._replace(**{name: _in_order(getattr(tables, name)) for name in ("slices", "bills", "changes")})


def dearest_first(threads: pl.DataFrame) -> pl.DataFrame:
    return threads.sort("cost", "prompt_tokens", "thread_id", descending=[True, True, False])


def drawn_threads(slices: pl.DataFrame) -> pl.Series:
    threads = slices.group_by("thread", "thread_id").agg(pl.col("cost", "prompt_tokens").sum())
    return dearest_first(threads)["thread"][:DRAWN_THREADS]


def drawn_requests(tables: Tables) -> pl.Series:
    return tables.requests.filter(pl.col("thread").is_in(drawn_threads(tables.slices).implode()))["request"]


def _by_layer(layers: pl.DataFrame) -> pl.DataFrame:
    sentences = pl.col("unavailable_reasons", "assumptions").explode().drop_nulls().unique().sort()
    return layers.group_by("scenario", "layer").agg(pl.col("unavailable_requests").sum(), sentences)


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    keys = cs.expand_selector(table, cs.by_name("request", "slice", require_all=False))
    return table.sort(keys, maintain_order=True) if keys and not table[keys[0]].is_sorted() else table


def side_by_side(by_scenario: Mapping[int, pl.DataFrame]) -> pl.DataFrame:
    """`Tables.bills`, from each scenario's own."""
    slices = [own["slice"] for own in by_scenario.values()]
    costs = [own[cost].alias(f"{cost} {number}") for number, own in by_scenario.items() for cost in COSTS]
    return pl.DataFrame(slices[:1] + costs)
