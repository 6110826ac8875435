"""Sets the totals that logs state against the requests of all files, so that the bill holds each token once.

Output beyond the requests' own goes to those that had only a placeholder. The rest is unitemised, as are fees.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from sqz_sim.trace import stated
from sqz_sim.trace.builder.spread import shares
from sqz_sim.trace.captured import with_captured
from sqz_sim.trace.schema import TotalRow, pack
from sqz_sim.trace.stated import COUNT_COLUMNS, Counts, Stated, added
from sqz_sim.trace.table import Ints, Table
from sqz_sim.trace.trace import PackedRows, Trace

if TYPE_CHECKING:
    import polars as pl

# No model writes more in one reply.
_MOST_OUTPUT_TOKENS = 128_000


class _Used(NamedTuple):
    """The requests of one model in a family of sessions."""

    model: int
    variant: int
    counts: Counts
    rows: Ints


class Reconciliation:
    def __init__(self, totals: Table, requests: "pl.LazyFrame", billed_as: Ints) -> None:
        """`requests` has the columns of the outlines and of their threads."""
        import polars as pl

        self.amendments = Table(
            added_output=np.zeros(len(billed_as), np.int32),
            output_known=np.zeros(len(billed_as), bool),
            covered=np.zeros(len(billed_as), bool),
        )
        """For each request. It is `covered` if a total counts all the calls of its session, logged or not."""
        requests = requests.with_row_index("row").with_columns(billed_as=pl.Series(billed_as, dtype=pl.UInt32))
        requests = requests.with_columns(original=pl.col("row") == pl.col("billed_as"))
        rows = [TotalRow(*row) for row in totals.tolist()]
        amounts = [*_fees(requests), *(_as_row(each) for each in stated.apart(row for row in rows if not row.counter))]
        if counted := stated.once_each(row for row in rows if row.counter):
            replies = requests.select("output_is_floor", "reply_tokens").collect()
            self._is_placeholder, self._reply_tokens = (column.to_numpy() for column in replies)
            family_of = stated.families(counted)
            members = _members(requests, family_of)
            used = _used(requests, with_captured(members, requests, counted, family_of))
            logged = {(family, each.model): each.counts for family in used for each in used[family]}
            for family, by_model in stated.by_family(counted, family_of, logged).items():
                amounts += self._settle(by_model, used[family])
        self.unitemised = Trace.of([PackedRows({"totals": pack("totals", amounts)})]).totals
        """With the columns of `totals`, but these rows add up."""

    def _settle(self, by_model: dict[int, Stated], used: list[_Used]) -> Iterator[TotalRow]:
        covered = True
        for model, requests in _matched(by_model, used).items():
            total, row = by_model[model]
            logged = added([Counts(), *(each.counts for each in requests)])
            rest = _beyond(total, logged)
            # A total below its requests was stated before the last of them.
            is_current = total.prompt >= logged.prompt and total.output >= logged.output
            covered &= is_current and row.complete
            if requests:
                most = max(requests, key=lambda each: each.counts.prompt)
                row = replace(row, model=most.model, variant=most.variant)
                given = self._spread(rest.output, np.concatenate([each.rows for each in requests]), is_current)
                rest = rest._replace(output=rest.output - given)
            if any(rest):
                yield _as_row(Stated(rest, row))
        for each in used if covered else ():
            self.amendments["covered"][each.rows] = True

    def _spread(self, output: int, rows: Ints, is_current: bool) -> int:
        """Returns how much the placeholders among these requests took."""
        rows = rows[self._is_placeholder[rows]]
        output = min(output, _MOST_OUTPUT_TOKENS * len(rows))
        if len(rows):
            sizes = self._reply_tokens[rows].tolist()
            self.amendments["added_output"][rows] += np.array(shares(output, sizes), np.int32)
            self.amendments["output_known"][rows] |= is_current
        return output


def amend(trace: Trace, amendments: Table) -> Trace:
    """The trace, with its own part of the amendments made."""
    columns = trace.requests.columns
    columns["output_tokens"] = columns["output_tokens"] + amendments["added_output"]
    columns["output_is_floor"] = columns["output_is_floor"] & ~amendments["output_known"]
    columns["unlogged_calls"] = columns["unlogged_calls"] * ~amendments["covered"]
    return trace


def _members(requests: "pl.LazyFrame", family_of: dict[int, int]) -> "pl.DataFrame":
    """The `row`s of each `family`. They count even where the copy that is billed is another session's, or a proxy's."""
    import polars as pl

    members = pl.LazyFrame(
        [list(family_of), list(family_of.values())], dict.fromkeys(("scope", "family"), pl.UInt64), orient="col"
    )
    scope = pl.when(pl.col("session") != 0).then("session").otherwise("path")
    rows = requests.select(row="billed_as", scope=scope).join(members, on="scope")
    return rows.select("family", "row").unique().collect()


def _used(requests: "pl.LazyFrame", members: "pl.DataFrame") -> dict[int, list[_Used]]:
    import polars as pl

    billed = members.lazy().join(requests, on="row").sort("key", "row")
    usual_variant = pl.col("variant").mode().min()
    sums = billed.group_by("family", "model").agg(usual_variant, "row", pl.col(COUNT_COLUMNS).cast(pl.Int64).sum())
    used = defaultdict(list)
    for family, model, variant, rows, *counts in sums.sort("family", "model").collect().iter_rows():
        used[family].append(_Used(model, variant, Counts.of(*counts), np.array(rows, np.int64)))
    return used


def _matched(by_model: dict[int, Stated], used: list[_Used]) -> dict[int, list[_Used]]:
    """A total may name the model that was asked for, as a host or gateway spells it, and replies the one that
    answered. So replies of a model with no total count against the total whose rest is nearest to them."""
    matched: dict[int, list[_Used]] = {model: [] for model in by_model}
    rest = {model: each.counts.prompt for model, each in by_model.items()}
    for each in sorted(used, key=lambda each: (each.model not in by_model, -each.counts.prompt)):
        nearest = min(rest, key=lambda model: (model != each.model, abs(rest[model] - each.counts.prompt)))
        matched[nearest].append(each)
        rest[nearest] -= each.counts.prompt
    return matched


def _beyond(total: Counts, logged: Counts) -> Counts:
    """Where the two split their prompts differently, only the difference in size is unexplained."""
    rest = total.less(logged)
    uncached, read, written = shares(max(0, total.prompt - logged.prompt), rest[:3])
    return rest._replace(uncached=uncached, read=read, written=written, written_long=min(written, rest.written_long))


def _fees(requests: "pl.LazyFrame") -> Iterator[TotalRow]:
    import polars as pl

    about = ("path", "source", "session", "project", "branch", "time_ms", "model", "variant", "searches")
    for row in requests.filter("original", pl.col("searches") > 0).select(about).collect().iter_rows(named=True):
        yield TotalRow(counter=0, run=0, complete=False, **dict.fromkeys(COUNT_COLUMNS, 0) | row)


def _as_row(amount: Stated) -> TotalRow:
    uncached, read, written, long, output, searches = amount.counts
    counts = (uncached, read, written - long, long, output, searches)
    return replace(amount.row, **dict(zip(COUNT_COLUMNS, counts, strict=True)))
