"""A model's schedule at a host and tier: genai-prices' entries, with our corrections."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from genai_prices.types import (
    ClauseEquals,
    ModelInfo,
    ModelPrice,
    StartDateConstraint,
    TieredPrices,
    TimeOfDateConstraint,
)

from sqz_sim.core.model_ids import is_free, serving_of
from sqz_sim.core.rates import Rates
from sqz_sim.core.serving import Serving
from sqz_sim.pricing.lookup import entries_for
from sqz_sim.pricing.own_prices import Correction, ListedRates, OwnModel, completed, midnight_ms, own_prices
from sqz_sim.pricing.price_list import price_source
from sqz_sim.pricing.schedule import FREE, Schedule, Tariff, per_token

_MINUTES_A_DAY = 24 * 60
_RATE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")
_FEE_KEYS = {"web_search": "web_searches_kcount", "file_search": "storage_searches_kcount"}
_SAME_TIER = {"fast": "priority", "priority": "fast"}


@lru_cache(maxsize=1024)
def schedule_for(model: str, variant: str = "") -> Schedule | None:
    """None if the model has no known price at that host and tier."""
    serving = serving_of(model, variant)
    if is_free(model, serving):
        return FREE
    own = next((own for own in own_prices().models if own.applies(model, serving.host)), None)
    entries = [_entry(own)] if own else entries_for(model, serving.host)
    corrections = [each for each in own_prices().corrections if each.applies(model, serving.host)]
    listing = _Listing(entries, corrections, serving)
    if not entries or not all(map(listing.knows, listing.options)):
        return None
    periods, slots = listing.boundaries()
    tariffs = tuple(tuple(listing.tariff(start, slot) for slot in slots) for start in periods)
    if not all(tariff for period in tariffs for tariff in period):
        return None
    context_tokens = next((entry.context_window for entry in entries if entry.context_window), None)
    source = own.source if own else price_source()
    return Schedule(tariffs, periods, slots, context_tokens, source=source, fees=listing.fees())


@dataclass
class _Listing:
    entries: list[ModelInfo]
    """The first has the standard rates. Any may have the cache's discounts, a tier's multiples or a fee."""
    corrections: list[Correction]
    serving: Serving

    @property
    def options(self) -> list[str]:
        return [value for value in (self.serving.service_tier, self.serving.speed) if value]

    def knows(self, option: str) -> bool:
        return bool(self._own_multiple(option) or self._variants(option))

    def _own_multiple(self, option: str) -> float | None:
        return next((each.times[option] for each in self.corrections if option in each.times), None)

    def _variants(self, option: str) -> list[tuple[ModelInfo, Any]]:
        for name in (option, _SAME_TIER.get(option) if option == self.serving.service_tier else None):
            keys = {"speed"} if option == self.serving.speed else {"service_tier", "processing"}
            for entry in self.entries:
                if found := [each for each in entry.price_variants or () if name in map(each.when.get, keys) and name]:
                    return [(entry, each) for each in found]
        return []

    def boundaries(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The dates, and the minutes of the week, at which any rate changes."""
        prices = self.entries[0].prices
        priced = [*(prices if isinstance(prices, list) else ())]
        priced += [variant for option in self.options for _, variant in self._variants(option)]
        constraints = [price.constraint for price in priced]
        days = [rule.start_date for rule in constraints if isinstance(rule, StartDateConstraint)]
        days += [each.read_before[0] for each in self.corrections if each.read_before]
        hours = [rule for rule in constraints if isinstance(rule, TimeOfDateConstraint)]
        minutes = {edge.hour * 60 + edge.minute for rule in hours for edge in (rule.start_time, rule.end_time)}
        slots = {day * _MINUTES_A_DAY + minute for day in range(7) for minute in minutes}
        return tuple(sorted({0, *map(midnight_ms, days)})), tuple(sorted({0, *slots}))

    def tariff(self, start_ms: int, slot: int) -> Tariff:
        day, minute = divmod(slot, _MINUTES_A_DAY)
        if day >= 5 and any(each.weekends_off_peak for each in self.corrections):
            minute = 0
        moment = datetime.fromtimestamp(start_ms / 1000, UTC) + timedelta(minutes=minute)
        listed = _raw_rates(self.entries[0], moment)
        if listed[0] is None:
            return ()
        starts = {0, *(tier.start for rate in listed if isinstance(rate, TieredPrices) for tier in rate.tiers)}
        return tuple((start, self._rates(moment, start)) for start in sorted(starts))

    def _rates(self, moment: datetime, tokens: int) -> Rates[int]:
        own, makers = (self._standard(entry, moment, tokens) for entry in (self.entries[0], self.entries[-1]))
        rates = list(completed(own, like=makers))
        for option in self.options:
            rates = [rate * times for rate, times in zip(rates, self._multiples(option, moment, tokens), strict=True)]
        in_region = [each.times.get(self.serving.inference_geo, 1.0) for each in self.corrections]
        return Rates(*(per_token(rate * max(in_region, default=1.0)) for rate in rates))

    def _standard(self, entry: ModelInfo, moment: datetime, tokens: int) -> ListedRates:
        rates = _listed(entry, moment, tokens)
        for correction in self.corrections:
            rates = correction.applied(rates, moment.date())
        return rates

    def _multiples(self, option: str, moment: datetime, tokens: int) -> list[float]:
        """A tier's rates over the standard ones. Before genai-prices first lists a tier, it is as on that day."""
        if not (variants := self._variants(option)):
            return [self._own_multiple(option) or 1.0] * len(Rates._fields)
        entry, variant = variants[0]
        first_day = min(getattr(each.constraint, "start_date", date.min) for _, each in variants)
        moment = max(moment, datetime.combine(first_day, time(), UTC))
        standard, tier = _listed(entry, moment, tokens), _listed(entry, moment, tokens, variant.when)
        of_input = (tier.uncached or 0) / (standard.uncached or 1)
        return [new / old if new and old else of_input for new, old in zip(tier, standard, strict=True)]

    def fees(self) -> dict[str, int]:
        fees = {use: usd for each in self.corrections for use, usd in each.fees.items()}
        for entry in reversed(self.entries):
            prices = entry.get_prices(datetime.combine(own_prices().checked, time(), UTC))
            fees |= {use: float(usd) for use, key in _FEE_KEYS.items() if (usd := getattr(prices, key, None))}
        return {use: per_token(usd_a_thousand * 1000) for use, usd_a_thousand in fees.items()}


def _entry(own: OwnModel) -> ModelInfo:
    rates = {
        key: Decimal(str(rate)) for key, rate in zip(_RATE_KEYS, own.rates.listed(), strict=True) if rate is not None
    }
    return ModelInfo(own.match, ClauseEquals(own.match), context_window=own.context_tokens, prices=ModelPrice(**rates))


def _raw_rates(entry: ModelInfo, moment: datetime, context: Any = None) -> list[Any]:
    prices = entry.get_prices(moment, context)
    return [getattr(prices, key, None) for key in _RATE_KEYS]


def _listed(entry: ModelInfo, moment: datetime, tokens: int, context: Any = None) -> ListedRates:
    return Rates(*(_above(rate, tokens) for rate in _raw_rates(entry, moment, context)))


def _above(rate: Any, tokens: int) -> float | None:
    if isinstance(rate, TieredPrices):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= tokens), rate.base)
    return None if rate is None else float(rate)
