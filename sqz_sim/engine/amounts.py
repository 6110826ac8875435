"""Prices line items, and says what each amount of a bill is as a sum over them. Costs are whole picodollars."""

from collections.abc import Sequence
from operator import add, sub
from typing import Annotated

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import astuple

from sqz_sim.cache.reads import Split
from sqz_sim.core.rates import Rates
from sqz_sim.engine.billing import LINE_COLUMNS, LineKind
from sqz_sim.pricing.schedule import usd
from sqz_sim.trace import Array, Ints

WHOLE = pl.Int128
"""For sums, since picodollars overflow 64 bits at nine million dollars."""

_PROMPT = pl.sum_horizontal(Split._fields)
INPUT_COST = pl.sum_horizontal(f"{part}_cost" for part in Split._fields)
_COST = INPUT_COST + pl.col("output_cost")
_RATE = {part: pl.col(f"{part}_rate") for part in Rates._fields}
# With no cache there would be no ping, so one earns no discount and comes off that of the others.
_NO_CACHE_RATE = _RATE["uncached"] * (pl.col("item") != LineKind.PING)
_COSTS = {f"{part}_cost": pl.col(part) * rate for part, rate in _RATE.items()} | {
    "no_cache_cost": _PROMPT * _NO_CACHE_RATE,
    "read_discount": pl.col("read") * (_NO_CACHE_RATE - _RATE["read"]),
}
# In billionths of a token, so that how lines were added up changes no figure. With no price, every token weighs 1.
_WEIGHTED = (INPUT_COST.cast(WHOLE) * 10**9 // _RATE["uncached"]).fill_null(_PROMPT.cast(WHOLE) * 10**9)


def billed_lines(lines: Sequence[Ints], **more: Array) -> pl.LazyFrame:
    """Those of requests that are not billed are dropped."""
    return pl.LazyFrame(dict(zip(LINE_COLUMNS, np.hstack(lines), strict=True)) | more).filter(pl.col("slice") >= 0)


def priced_lines(lines: pl.LazyFrame, cards: Rates[Ints]) -> pl.LazyFrame:
    """`cards` has the rates that each line's `card` numbers."""
    rates = {f"{part}_rate": pl.lit(rate).gather(pl.col("card")) for part, rate in cards._asdict().items()}
    return lines.with_columns(**rates).with_columns(**_COSTS).with_columns(weighted=_WEIGHTED).drop("card", *rates)


def _of(value: str | pl.Expr, item: LineKind | None = None) -> pl.Expr:
    """Over the lines of one kind, or else over those that make up the bill."""
    counts = pl.col("item") <= LineKind.UNITEMISED if item is None else pl.col("item") == item
    return ((pl.col(value) if isinstance(value, str) else value) * counts.cast(pl.Int64)).sum()


class Amounts(Struct, frozen=True, kw_only=True):
    """Each can be taken over any set of lines, or of sums of lines."""

    requests: Annotated[int, _of("count")]
    priced_requests: Annotated[int, _of("priced")]
    input_tokens: Annotated[int, _of("uncached")]
    cache_read_tokens: Annotated[int, _of("read")]
    cache_write_short_tokens: Annotated[int, _of("write_short")]
    cache_write_long_tokens: Annotated[int, _of("write_long")]
    output_tokens: Annotated[int, _of("output")]
    prompt_tokens: Annotated[int, _of(_PROMPT)]
    weighted_millitokens: Annotated[int, ((_of("weighted") + 500_000) // 10**6).cast(pl.Int64)]
    """Prompt tokens, each at its own rate over the rate of uncached input."""
    uncached_cost: Annotated[int, _of("uncached_cost")]
    read_cost: Annotated[int, _of("read_cost")]
    write_short_cost: Annotated[int, _of("write_short_cost")]
    write_long_cost: Annotated[int, _of("write_long_cost")]
    output_cost: Annotated[int, _of("output_cost")]
    input_cost: Annotated[int, _of(INPUT_COST)]
    cost: Annotated[int, _of(_COST)]
    subagents_cost: Annotated[int, _of(_COST * pl.col("subagent").cast(pl.Int64))]
    no_cache_cost: Annotated[int, _of("no_cache_cost")]
    """What the same prompts cost at the input rate."""
    read_discount: Annotated[int, _of("read_discount")]
    extra_requests: Annotated[int, _of("count", LineKind.EXTRA_REQUEST)]
    """Those that layers add. The amounts above include them."""
    extra_tokens: Annotated[int, _of(_PROMPT, LineKind.EXTRA_REQUEST)]
    extra_cost: Annotated[int, _of(_COST, LineKind.EXTRA_REQUEST)]
    rebilled_tokens: Annotated[int, _of(0 - pl.col("read"), LineKind.REBILL)]
    rebilled_cost: Annotated[int, _of(_COST, LineKind.REBILL)]
    repeat_cost: Annotated[int, _of(_COST, LineKind.REPEAT)]
    moved_requests: Annotated[int, _of("count", LineKind.MOVED)]
    moved_cost: Annotated[int, _of(_COST, LineKind.MOVED)]
    refetches: Annotated[int, _of("count", LineKind.REFETCH)]
    clearings_run: Annotated[int, _of("count", LineKind.CLEARING_RUN)]
    clearings_waited: Annotated[int, _of("count", LineKind.CLEARING_WAITED)]
    oversize_requests: Annotated[int, _of("count", LineKind.OVERSIZE)]

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(**dict(zip(AMOUNTS, map(add, astuple(self), astuple(other)), strict=True)))

    def __sub__(self, other: "Amounts") -> "Amounts":
        return Amounts(**dict(zip(AMOUNTS, map(sub, astuple(self), astuple(other)), strict=True)))

    @property
    def has_price(self) -> bool:
        """An unitemised amount has a cost but is no request."""
        return bool(self.priced_requests or self.cost)

    def dollars(self, picodollars: int) -> float | None:
        return usd(picodollars) if self.has_price else None

    def dollar_range(self, low: int, high: int) -> tuple[float, float] | None:
        return (usd(low), usd(high)) if self.has_price else None


AMOUNTS: dict[str, pl.Expr] = {name: hint.__metadata__[0].alias(name) for name, hint in Amounts.__annotations__.items()}
COUNTS = (
    "requests",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_short_tokens",
    "cache_write_long_tokens",
    "output_tokens",
)
BILL = (*COUNTS, "priced_requests", "prompt_tokens", "weighted_millitokens", "input_cost", "cost")
"""The amounts that a `Bill` is made from."""


def usd_of(rows: pl.DataFrame, cost: str) -> list[float | None]:
    """A column of costs, with None where nothing in the row has a price."""
    pairs = zip(rows[cost].to_list(), rows["priced_requests"].to_list(), strict=True)
    return [usd(picodollars) if priced or picodollars else None for picodollars, priced in pairs]
