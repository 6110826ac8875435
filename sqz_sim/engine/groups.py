"""Where the dollars went: the bill by any keys, of requests or of the blocks that they carried."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from sqz_sim.engine.amounts import BILL, COUNTS, WHOLE, usd_of
from sqz_sim.engine.job import BLOCK_KEYS, RECORDED_BILL, SPENDING_KEYS, THREAD_KEYS, TIME_KEYS, Job, Key
from sqz_sim.engine.result import Bill, Group, Share, structs
from sqz_sim.engine.tables import Tables
from sqz_sim.engine.threads import iso_time
from sqz_sim.pricing.tables import RECORDED

MAX_FILES = 50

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


class Spending:
    def __init__(self, tables: Tables, numbers: dict[Key, int], job: Job) -> None:
        self._tables, self._numbers, self._job = tables, numbers, job
        self._columns = {
            (mode, layered): f"{numbers[Key(RECORDED, mode, job.chosen if layered else ())]}"
            for mode in job.modes
            for layered in (False, True)
        }
        """The column of each mode's cost, without layers and with them."""

    def asked(self) -> list[Group]:
        """By the job's own keys."""
        job, numbers = self._job, self._numbers
        if not set(job.by) & set(BLOCK_KEYS):
            return self._groups(self._by_slice, job.by)
        scenarios = {self._columns[mode, False]: numbers[Key(RECORDED, mode, (), "charged")] for mode in job.modes}
        return self._groups(
            self._by_block(numbers[RECORDED_BILL._replace(variant="charged")], scenarios, _SLICE_KEYS), job.by
        )

    def usual(self) -> dict[str, list[Group]]:
        """Files beyond the costliest become one row."""
        blocks = self._by_block(self._numbers[RECORDED_BILL], {}, ())
        blocks = blocks.group_by(BLOCK_KEYS).agg(pl.col(BILL).cast(WHOLE).sum(), pl.col("start_ms").min())
        files = blocks.filter(~pl.col("kind").is_in(["output", "unitemised"])).drop_nulls("file")
        costs = files.group_by("file").agg(pl.col("cost").sum()).sort("cost", "file", descending=[True, False])
        rare = pl.col("file").is_in(costs["file"][MAX_FILES:].implode())
        blocks = blocks.with_columns(file=pl.when(rare).then(pl.lit("other")).otherwise("file"))
        return {key: self._groups(blocks if key in BLOCK_KEYS else self._by_slice, [key]) for key in SPENDING_KEYS}

    def shares(self, key: str) -> list[Share]:
        """Prompt tokens, with any saving of the recording agent undone."""
        rows = self._tables.charges.filter(scenario=self._numbers[RECORDED_BILL]).drop_nulls(key)
        rows = rows.group_by(name=key).agg(pl.col("blocks").sum(), tokens=pl.col("sent_tokens").sum())
        rows = rows.filter(pl.col("tokens") > 0).sort("tokens", "name", descending=[True, False])
        return structs(Share, **rows.to_dict())

    @cached_property
    def _by_slice(self) -> pl.DataFrame:
        return self._tables.beside({column: int(column) for column in self._columns.values()})

    def _by_block(self, recorded: int, scenarios: dict[str, int], keys: Sequence[str]) -> pl.DataFrame:
        """The charges, and a row for each slice's output, which also counts its requests. `keys` come from slices."""
        tables, cost = self._tables, pl.col("input_cost")
        slices = tables.beside(scenarios)
        prompts = tables.beside(scenarios, "input_cost")
        is_request = pl.col("thread").is_not_null()
        output = slices.with_columns(
            *(pl.col(column) - pl.lit(prompts[column]) * is_request for column in scenarios),
            pl.col("cost") - cost * is_request,
            pl.col(*_OF_PROMPT) * ~is_request,
            **dict.fromkeys(BLOCK_KEYS, pl.when(is_request).then(pl.lit("output")).otherwise(pl.lit("unitemised"))),
        )
        if tables.charges.is_empty():
            return output
        charges = [tables.charges.filter(scenario=recorded).with_columns(cost=cost)]
        for column, number in scenarios.items():
            charges.append(tables.charges.filter(scenario=number).select("slice", *BLOCK_KEYS, cost.alias(column)))
        facts = tables.slices.select("slice", "start_ms", *keys)
        return pl.concat([pl.concat(charges, how="diagonal").join(facts, "slice"), output], how="diagonal_relaxed")

    def _groups(self, rows: pl.DataFrame, keys: Sequence[str]) -> list[Group]:
        """Dates in order, and otherwise the costliest first."""
        replayed = [column for column in set(self._columns.values()) if column in rows]
        sums = pl.col(*BILL, *replayed).cast(WHOLE).sum()
        order = [*(key for key in keys if key in TIME_KEYS), "cost", *(key for key in keys if key not in TIME_KEYS)]
        rows = rows.group_by(map(_name, keys)).agg(sums, pl.col("start_ms").min())
        rows = rows.sort(order, descending=[column == "cost" for column in order])
        nothing = [None] * len(rows)
        usd = {
            asked: usd_of(rows, column) if column in replayed else nothing for asked, column in self._columns.items()
        }
        modes = [mode for mode in self._job.modes if self._columns[mode, False] in replayed]
        return structs(
            Group,
            name=map(" / ".join, rows[list(keys)].rows()),
            keys=rows[list(keys)].to_dicts(),
            start=map(iso_time, rows["start_ms"]),
            recorded=_bills(rows),
            without_layers_usd=usd.get((self._job.mode, False), nothing),
            with_layers_usd=usd.get((self._job.mode, True), nothing),
            usd=({mode: (usd[mode, False][row], usd[mode, True][row]) for mode in modes} for row in range(len(rows))),
        )


def _bills(rows: pl.DataFrame) -> list[Bill]:
    return structs(
        Bill,
        **{name: rows[name] for name in COUNTS},
        input_usd=usd_of(rows, "input_cost"),
        usd=usd_of(rows, "cost"),
        weighted_tokens=[round(each / 1000) for each in rows["weighted_millitokens"]],
    )
