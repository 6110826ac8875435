"""Where the dollars went: the bill by any keys, of requests or of the blocks that they carried."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl
import polars.selectors as cs

from sqz_sim.engine.amounts import BILL, COUNTS, WHOLE, usd_of
from sqz_sim.engine.job import BLOCK_KEYS, RECORDED_BILL, SPENDING_KEYS, THREAD_KEYS, TIME_KEYS, Job, Key
from sqz_sim.engine.result import Bill, Group, TokenShare, structs
from sqz_sim.engine.summary.threads import iso_time
from sqz_sim.engine.tables import Tables
from sqz_sim.pricing.tables import RECORDED

MAX_FILES = 50
ADDED = "added by layers"
"""The group of their extra requests' prompts, and of text that the logs never sent."""

_OF_PROMPT = (*COUNTS[1:5], "prompt_tokens", "weighted_millitokens", "input_cost")
_SLICE_KEYS = (*THREAD_KEYS, "model", "branch", "day")
_DAY = pl.col("day")
_DATES = {
    "day": _DAY.cast(pl.String),
    "week": _DAY.dt.truncate("1w").cast(pl.String),
    "month": _DAY.dt.strftime("%Y-%m"),
}


def _name(key: str) -> pl.Expr:
    text = _DATES.get(key, pl.col(key))
    return pl.when(text != "").then(text).otherwise(pl.lit("none" if key in BLOCK_KEYS else "unknown")).alias(key)


def _labels(label: pl.Expr) -> dict[str, pl.Expr]:
    return dict.fromkeys(BLOCK_KEYS, label)


class Spending:
    """A replayed scenario's cost is in the column named by its number."""

    def __init__(self, tables: Tables, numbers: dict[Key, int], job: Job) -> None:
        self._tables, self._numbers, self._job = tables, numbers, job
        keys = [
            Key(table.name, mode, stack) for table in job.tables for mode in job.modes for stack in ((), job.chosen)
        ]
        self._columns = {key: str(numbers[key]) for key in keys if job.is_billed_by_thread(key)}

    def asked(self) -> list[Group]:
        """By the job's own keys."""
        job, numbers = self._job, self._numbers
        if not set(job.by) & set(BLOCK_KEYS):
            return self._groups(self._by_slice, job.by)
        own = {column: key for key, column in self._columns.items() if key.prices == RECORDED}
        scenarios = {column: numbers[key._replace(variant="charged")] for column, key in own.items()}
        rows = self._by_block(numbers[RECORDED_BILL._replace(variant="charged")], scenarios, _SLICE_KEYS)
        return self._groups(rows, job.by)

    def usual(self) -> dict[str, list[Group]]:
        """Files beyond the costliest become one row."""
        blocks = self._by_block(self._numbers[RECORDED_BILL], {}, ())
        files = blocks.filter(~pl.col("kind").is_in(["output", "unitemised"])).drop_nulls("file")
        costs = files.group_by("file").agg(pl.col("cost").sum()).sort("cost", "file", descending=[True, False])
        rare = pl.col("file").is_in(costs["file"][MAX_FILES:].implode())
        blocks = blocks.with_columns(file=pl.when(rare).then(pl.lit("other")).otherwise("file"))
        return {key: self._groups(blocks if key in BLOCK_KEYS else self._by_slice, [key]) for key in SPENDING_KEYS}

    def shares(self, key: str) -> list[TokenShare]:
        """Prompt tokens, with any saving of the recording agent undone."""
        rows = self._tables.charges.lazy().filter(scenario=self._numbers[RECORDED_BILL]).drop_nulls(key)
        rows = rows.group_by(name=key).agg(pl.col("blocks").sum(), tokens=pl.col("sent_tokens").sum())
        rows = rows.filter(pl.col("tokens") > 0).sort("tokens", "name", descending=[True, False])
        return structs(TokenShare, **rows.collect().to_dict())

    @cached_property
    def _by_slice(self) -> pl.DataFrame:
        return self._tables.beside({column: int(column) for column in self._columns.values()})

    def _by_block(self, recorded: int, scenarios: dict[str, int], keys: Sequence[str]) -> pl.DataFrame:
        """The charges, and a row for each slice's output, which also counts its requests. `keys` come from slices."""
        tables, cost = self._tables, pl.col("input_cost")
        prompts = tables.beside(scenarios, "input_cost")
        is_request = pl.col("thread").is_not_null()
        output = (
            tables.beside(scenarios)
            .with_columns(
                *(pl.col(column) - pl.lit(prompts[column]) * is_request for column in scenarios),
                pl.col("cost") - cost * is_request,
                pl.col(*_OF_PROMPT) * ~is_request,
                **_labels(pl.when(is_request).then(pl.lit("output")).otherwise(pl.lit("unitemised"))),
            )
            .select(*BLOCK_KEYS, *keys, *BILL, *scenarios, "start_ms")
        )
        if tables.charges.is_empty():
            return output
        charges = [tables.charges.lazy().filter(scenario=recorded).with_columns(cost=cost)]
        for column, number in scenarios.items():
            own = tables.charges.lazy().filter(scenario=number).select("slice", *BLOCK_KEYS, cost.alias(column))
            charges.append(own)
            if column not in (each for key, each in self._columns.items() if not key.layers):
                # Whatever the prompts cost beyond the logs' own blocks.
                whole = prompts.lazy().filter(is_request).select("slice", "priced_requests", column)
                rest = whole, own.select("slice", -pl.col(column))
                charges += [rows.with_columns(**_labels(pl.lit(ADDED))) for rows in rest]
        facts = tables.slices.lazy().select("slice", "start_ms", *keys)
        charged = pl.concat(charges, how="diagonal_relaxed").join(facts, "slice").group_by(*BLOCK_KEYS, *keys)
        sums = charged.agg(cs.by_name(*BILL, *scenarios, require_all=False).cast(WHOLE).sum(), pl.col("start_ms").min())
        rows = sums.cast({pl.Categorical: pl.String}).collect()
        return pl.concat([rows, output], how="diagonal_relaxed")

    def _groups(self, rows: pl.DataFrame, keys: Sequence[str]) -> list[Group]:
        """Dates in order, and otherwise the costliest first."""
        job, replayed = self._job, {key: column for key, column in self._columns.items() if column in rows}
        sums, costs = pl.col(*BILL, *replayed.values()).cast(WHOLE).sum(), pl.col("cost", *replayed.values())
        dates, size = [key for key in keys if key in TIME_KEYS], ("cost", "prompt_tokens")
        order = [*dates, *size, *(key for key in keys if key not in dates)]
        rows = rows.group_by(map(_name, keys)).agg(sums, pl.col("start_ms").min())
        if replayed and set(keys) & set(BLOCK_KEYS):
            rows = rows.filter(pl.any_horizontal(costs != 0) | ~pl.any_horizontal(pl.col(keys) == ADDED))
        rows = rows.sort(order, descending=[column in size for column in order])
        usd = {key: usd_of(rows, column) for key, column in replayed.items()}
        tables = dict.fromkeys(key.prices for key in replayed)

        def by_mode(table: str, row: int) -> dict[str, tuple[float | None, float | None]]:
            return {mode: (usd[Key(table, mode)][row], usd[Key(table, mode, job.chosen)][row]) for mode in job.modes}

        by_table = [{table: by_mode(table, row) for table in tables} for row in range(len(rows))]
        return structs(
            Group,
            name=map(" / ".join, rows[list(keys)].rows()),
            keys=rows[list(keys)].to_dicts(),
            start=map(iso_time, rows["start_ms"]),
            recorded=_bills(rows),
            without_layers_usd=usd.get(Key(RECORDED, job.mode), [None] * len(rows)),
            with_layers_usd=usd.get(Key(RECORDED, job.mode, job.chosen), [None] * len(rows)),
            usd=[each.pop(RECORDED, {}) for each in by_table],
            estimates=by_table,
        )


def _bills(rows: pl.DataFrame) -> list[Bill]:
    return structs(
        Bill,
        **{name: rows[name] for name in COUNTS},
        input_usd=usd_of(rows, "input_cost"),
        usd=usd_of(rows, "cost"),
        weighted_tokens=[round(each / 1000) for each in rows["weighted_millitokens"]],
    )
