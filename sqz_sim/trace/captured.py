"""Finds the calls behind a total in a proxy's log that does not name their session: they add up to it exactly."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sqz_sim.trace import stated
from sqz_sim.trace.schema import Recorder, TotalRow
from sqz_sim.trace.table import Ints

if TYPE_CHECKING:
    import polars as pl

# A large log has so many stretches that some have the right size by chance.
_ALSO_EQUAL = ("cache_read_tokens", "output_tokens")


def with_captured(
    members: "pl.DataFrame", requests: "pl.LazyFrame", totals: Sequence[TotalRow], family_of: dict[int, int]
) -> "pl.DataFrame":
    """`members` has the `row`s of each `family`. Those of the families that have none are added."""
    import polars as pl

    alone = set(family_of.values()) - set(members["family"])
    if not alone:
        return members
    is_spare = pl.col("original") & (pl.col("recorder") == Recorder.OBSERVER)
    prompt = pl.sum_horizontal(stated.COUNT_COLUMNS[:4])
    spare = requests.filter(is_spare).select("row", "path", "time_ms", *_ALSO_EQUAL, prompt=prompt).collect()
    spare = spare.join(members, on="row", how="anti")
    if spare.is_empty():
        return members
    # Calls are next to each other in time, or in their thread if several runs went on at once.
    orders = [_Calls(spare.sort("path", *keys)) for keys in (("time_ms", "row"), ("row",))]
    found: dict[int, int] = {}
    for family, by_model in sorted(stated.by_family(totals, family_of, {}).items()):
        parts = [each.counts for each in by_model.values()] if family in alone else []
        # A capture may lack the calls to one of the models.
        for counts in [stated.added(parts), *parts] if len(parts) > 1 else parts:
            stretches = (rows for calls in orders for rows in calls.adding_up_to(counts))
            rows = next((rows for rows in stretches if found.keys().isdisjoint(rows)), [])
            found |= dict.fromkeys(rows, family)
            if rows and counts not in parts:
                break
    return pl.concat([members, pl.DataFrame({"family": list(found.values()), "row": list(found)}, members.schema)])


class _Calls:
    def __init__(self, calls: "pl.DataFrame") -> None:
        self._rows = calls["row"].to_numpy()
        self._prompts = _running(calls["prompt"].to_numpy())
        self._reads, self._outputs = (_running(calls[name].to_numpy()) for name in _ALSO_EQUAL)

    def adding_up_to(self, total: stated.Counts) -> list[list[int]]:
        """The rows of each unbroken stretch that does."""
        prompts = self._prompts
        ends = np.minimum(np.searchsorted(prompts, prompts + total.prompt), len(prompts) - 1)
        starts = np.flatnonzero(prompts[ends] - prompts == total.prompt)
        for running, stated_sum in ((self._reads, total.read), (self._outputs, total.output)):
            starts = starts[running[ends[starts]] - running[starts] == stated_sum]
        return [self._rows[start : ends[start]].tolist() for start in starts]


def _running(counts: Ints) -> Ints:
    return np.append(0, counts.cumsum(dtype=np.int64))
