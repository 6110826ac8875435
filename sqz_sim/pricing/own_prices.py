"""Rates written in TOML: what genai-prices lacks or gets wrong, and users' own price tables."""

from datetime import UTC, date, datetime, time
from functools import cache
from typing import Annotated

from msgspec import Meta, Struct

from sqz_sim.core.datafiles import DATA, read_toml
from sqz_sim.core.rates import Rates
from sqz_sim.pricing.schedule import Schedule, per_token

_Rate = Annotated[float, Meta(ge=0, le=10_000)]


class RatesInToml(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Dollars per million tokens. A cache rate that is left out is the input rate."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write_short: _Rate | None = None
    cache_write_long: _Rate | None = None

    def per_token(self) -> Rates[int]:
        short = self.input if self.cache_write_short is None else self.cache_write_short
        read = self.input if self.cache_read is None else self.cache_read
        long = short if self.cache_write_long is None else self.cache_write_long
        return Rates(*map(per_token, (self.input, read, short, long, self.output)))


class Tier(RatesInToml, frozen=True, forbid_unknown_fields=True, kw_only=True):
    above_tokens: Annotated[int, Meta(ge=1, le=100_000_000)]


def flat_schedule(rates: RatesInToml, tiers: list[Tier], context_tokens: int | None, source: str) -> Schedule:
    tariff = ((0, rates.per_token()), *sorted((tier.above_tokens, tier.per_token()) for tier in tiers))
    return Schedule(((tariff,),), context_tokens=context_tokens, source=source)


class _Sourced(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    match: str
    source: str


class _Model(_Sourced, frozen=True, forbid_unknown_fields=True, kw_only=True):
    rates: RatesInToml
    context_tokens: int


class Correction(_Sourced, frozen=True, forbid_unknown_fields=True, kw_only=True):
    long_write_times_input: float | None = None
    """Used where genai-prices has a short write rate and no long one."""
    us_region_times: float = 1.0
    fast_times: float = 1.0
    read_before: tuple[date, float] | None = None
    weekends_off_peak: bool = False


class OwnPrices(Struct, frozen=True, forbid_unknown_fields=True):
    checked: date
    default_tables: list[str]
    models: list[_Model]
    corrections: list[Correction]


@cache
def own_prices() -> OwnPrices:
    return read_toml(DATA / "prices.toml", OwnPrices)


def midnight_ms(day: date) -> int:
    return round(datetime.combine(day, time(), UTC).timestamp() * 1000)
