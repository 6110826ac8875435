"""Rates written in TOML: what genai-prices lacks or gets wrong, and users' own price tables."""

from datetime import UTC, date, datetime, time
from functools import cache
from typing import Annotated

from msgspec import Meta, Struct

from sqz_sim.core.datafiles import DATA, read_toml
from sqz_sim.core.model_ids import matches
from sqz_sim.core.rates import Rates

_Rate = Annotated[float, Meta(ge=0, le=10_000)]
ListedRates = Rates[float | None]
"""Dollars per million tokens, as a price list gives them: with gaps."""


class RatesInToml(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write_short: _Rate | None = None
    cache_write_long: _Rate | None = None

    def listed(self) -> ListedRates:
        return Rates(self.input, self.cache_read, self.cache_write_short, self.cache_write_long, self.output)


def completed(rates: ListedRates, like: ListedRates) -> Rates[float]:
    """A missing cache rate is the same multiple of the input rate as in `like`. If that has none either, it is the
    input rate, or for the long write the short one."""
    uncached = rates.uncached or 0.0

    def filled(own: float | None, other: float | None, otherwise: float) -> float:
        if own is not None:
            return own
        return other * uncached / like.uncached if other is not None and like.uncached else otherwise

    short = filled(rates.write_short, like.write_short, uncached)
    read, long = filled(rates.read, like.read, uncached), filled(rates.write_long, like.write_long, short)
    return Rates(uncached, read, short, long, rates.output or 0.0)


class _Sourced(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    match: str
    source: str
    hosts: list[str] | None = None

    def applies(self, model: str, host: str) -> bool:
        return matches(self.match, model) and (self.hosts is None or host in self.hosts)


class OwnModel(_Sourced, frozen=True, forbid_unknown_fields=True, kw_only=True):
    rates: RatesInToml
    context_tokens: int


class Correction(_Sourced, frozen=True, forbid_unknown_fields=True, kw_only=True):
    long_write_times_input: float | None = None
    """Used where genai-prices has no long write rate."""
    no_write_premium: bool = False
    times: dict[str, float] = {}
    """The multiple of every rate for a tier, speed or region that genai-prices lacks."""
    fees: dict[str, float] = {}
    """Dollars for a thousand uses, where genai-prices lacks them."""
    read_before: tuple[date, float] | None = None
    weekends_off_peak: bool = False

    def applied(self, rates: ListedRates, day: date) -> ListedRates:
        if rates.write_long is None and rates.uncached and self.long_write_times_input:
            rates = rates._replace(write_long=rates.uncached * self.long_write_times_input)
        if self.no_write_premium:
            rates = rates._replace(write_short=rates.uncached, write_long=rates.uncached)
        if self.read_before and day < self.read_before[0]:
            rates = rates._replace(read=self.read_before[1])
        return rates


class OwnPrices(Struct, frozen=True, forbid_unknown_fields=True):
    checked: date
    default_tables: list[str]
    resellers: list[str]
    priced_as: dict[str, str]
    models: list[OwnModel]
    corrections: list[Correction]


@cache
def own_prices() -> OwnPrices:
    return read_toml(DATA / "prices.toml", OwnPrices)


def midnight_ms(day: date) -> int:
    return round(datetime.combine(day, time(), UTC).timestamp() * 1000)
