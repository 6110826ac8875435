"""Sums the line items of a partition's replays, many at a time, since each polars query has a fixed cost."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from sqz_sim.core.rates import Rates
from sqz_sim.engine.amounts import AMOUNTS, WHOLE, billed_lines, priced_lines
from sqz_sim.engine.tables import COSTS, side_by_side
from sqz_sim.pricing.rates import RateTable
from sqz_sim.trace import Ints, Mask

_LINES_AT_ONCE = 100_000


class Sums:
    """Scenarios that have the same lines are summed once, as a `replay` that is numbered as the first of them."""

    def __init__(self, subagent: Mask) -> None:
        """`subagent` is by request."""
        self._subagent = pl.lit(pl.Series(subagent)).gather(pl.col("slice"))
        self._cards = np.empty((len(Rates._fields), 0), np.int64)
        self._first_card = 0
        self._scenarios: list[tuple[int, int, bool]] = []
        self._waiting: list[tuple[Ints, int, int, bool]] = []
        self._waiting_lines = 0
        self._summed: list[Sequence[pl.DataFrame]] = []

    def priced_by(self, rates: RateTable) -> None:
        """For the lines that follow."""
        self._first_card, self._cards = self._cards.shape[1], np.hstack([self._cards, rates.by_card])

    def add(self, by_slice: dict[int, bool], lines: Iterable[Ints]) -> None:
        """`by_slice` has the scenarios that these are the lines of, and whether each wants its slices' bills."""
        if self._waiting_lines > _LINES_AT_ONCE:
            self._sum()
        replay, is_wanted = min(by_slice), any(by_slice.values())
        self._scenarios += [(replay, *each) for each in by_slice.items()]
        for some in lines:
            self._waiting.append((some, replay, self._first_card, is_wanted))
            self._waiting_lines += some.shape[1]

    def items_and_bills(self) -> list[pl.DataFrame]:
        """As in `Tables`."""
        self._sum()
        scenarios = pl.DataFrame(self._scenarios, ["replay", "scenario", "by_slice"], orient="row")
        items, bills = (pl.concat(some) for some in zip(*self._summed, strict=True))
        by_replay = bills.partition_by("replay", as_dict=True)
        wanted = {scenario: by_replay[replay,] for replay, scenario, by_slice in self._scenarios if by_slice}
        return [items.join(scenarios, "replay").drop("replay", "by_slice"), side_by_side(wanted)]

    def _sum(self) -> None:
        arrays, *facts = zip(*self._waiting, strict=True)
        self._waiting, self._waiting_lines = [], 0
        replay, first_card, by_slice = (np.repeat(each, [some.shape[1] for some in arrays]) for each in facts)
        lines = billed_lines(arrays, replay=replay, by_slice=by_slice, first_card=first_card)
        lines = lines.with_columns(pl.col("card") + pl.col("first_card")).drop("first_card")
        cards = Rates(*self._cards)
        # A line's cost is linear in its tokens, so those at the same rates are added up before they are priced.
        keys = "replay", "item", self._subagent.alias("subagent"), "card"
        alike = lines.group_by(keys).agg(pl.exclude("slice", "by_slice").sum().cast(WHOLE))
        items = priced_lines(alike, cards).group_by("replay", "item", "subagent").sum()
        bills = priced_lines(lines.filter("by_slice"), cards).group_by("replay", "slice")
        self._summed.append(pl.collect_all([items, bills.agg(AMOUNTS[name] for name in COSTS).sort("slice")]))
