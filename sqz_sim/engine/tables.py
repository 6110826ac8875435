"""What the driver gives: tidy tables of tokens and money, from which every result is made.

`scenario` is a spec's place in the list. `request`, `slice` and `thread` number their first request through all the
input. Costs are whole picodollars.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from sqz_sim.engine.amounts import AMOUNTS, BILL, WHOLE, Amounts

COSTS = ("input_cost", "cost")
_NONE = pl.DataFrame()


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

    def totals(self, *where: pl.Expr) -> dict[int, Amounts]:
        """By scenario, over the items that pass. It gives zeros for one that has none."""
        totals = self.items.filter(True, *where).group_by("scenario").agg(*AMOUNTS.values())
        rows = totals.rows_by_key("scenario", named=True, unique=True)
        nothing = Amounts(**dict.fromkeys(AMOUNTS, 0))
        return defaultdict(lambda: nothing, {number: Amounts(**row) for number, row in rows.items()})

    def layer_facts(self) -> dict[tuple[int, str], LayerFacts]:
        """By scenario and layer."""
        sentences = pl.col("unavailable_reasons", "assumptions").explode().drop_nulls().unique().sort()
        facts = self.layers.group_by("scenario", "layer").agg(pl.col("unavailable_requests").sum(), sentences)
        return {(scenario, layer): LayerFacts(*rest) for scenario, layer, *rest in facts.rows()}

    def by(
        self, keys: Sequence[str], *more: pl.Expr, scenarios: Mapping[str, int] = {}, amount: str = "cost"
    ) -> pl.DataFrame:
        """The recorded `BILL` and `more` for each group of slices, with a named column for each of these scenarios."""
        sums = pl.col(*BILL, *scenarios).cast(WHOLE).sum()
        return self.beside(scenarios, amount).group_by(keys, maintain_order=True).agg(sums, *more)

    def beside(self, scenarios: Mapping[str, int], amount: str = "cost") -> pl.DataFrame:
        """The slices, with a named column for each of these scenarios."""
        return self.slices.hstack([self.bills[f"{amount} {number}"].alias(name) for name, number in scenarios.items()])


def side_by_side(by_scenario: Mapping[int, pl.DataFrame]) -> pl.DataFrame:
    """`Tables.bills`, from each scenario's own."""
    slices = [own["slice"] for own in by_scenario.values()]
    costs = [own[cost].alias(f"{cost} {number}") for number, own in by_scenario.items() for cost in COSTS]
    return pl.DataFrame(slices[:1] + costs)
