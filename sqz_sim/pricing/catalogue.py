"""Looks a model up in genai-prices, offline, and turns its entry into a schedule."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import genai_prices
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from sqz_sim.core.rates import Rates
from sqz_sim.core.rules import plain_model_id
from sqz_sim.pricing.own_prices import Correction, flat_schedule, midnight_ms, own_prices
from sqz_sim.pricing.schedule import Schedule, Tariff, per_token

SOURCE = f"genai-prices {genai_prices.__version__}"

_MINUTES_A_DAY = 24 * 60
_RATES = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")


def preload() -> None:
    get_snapshot()
    own_prices()


@lru_cache(maxsize=1024)
def schedule_for(model: str, variant: str = "") -> Schedule | None:
    """None for a model that has no known price."""
    name = plain_model_id(model).replace(".", "-")
    for own in own_prices().models:
        if re.search(own.match, name):
            return flat_schedule(own.rates, [], own.context_tokens, own.source)
    info = _find(model)
    if info is None:
        return None
    corrections = [correction for correction in own_prices().corrections if re.search(correction.match, name)]
    context = dict(pair.partition("=")[::2] for pair in variant.split(",") if pair)
    if name.startswith("claude") and name.endswith("-fast"):
        # Gateways offer fast mode as a model of its own, and some have an entry that holds its rates already.
        context["speed"] = "" if info.id.endswith("-fast") else "fast"
    periods, slots = _boundaries(info, corrections)
    tariffs = tuple(tuple(_tariff(info, start, slot, context, corrections) for slot in slots) for start in periods)
    if not all(tariff for period in tariffs for tariff in period):
        return None
    return Schedule(tariffs, periods, slots, info.context_window, SOURCE)


def _find(model: str) -> ModelInfo | None:
    spelled = re.sub(r"\[\w+\]$", "", model.strip().lower())
    routes, _, last = spelled.rpartition("/")
    plain = plain_model_id(model)
    attempts: list[tuple[str, str | None]] = []
    if re.match(r"([a-z-]+\.)?(anthropic|openai)\.", last):
        attempts.append((last, "aws"))
    elif routes:
        route, _, rest = spelled.partition("/")
        attempts += [(rest, route), (last, routes.rpartition("/")[2])]
    for reference, provider in (*attempts, (last, None), (plain, None)):
        try:
            info = get_snapshot().find_provider_model(reference, None, provider, None)[1]
        except LookupError:
            continue
        # Some entries match by prefix, which would price version 4.10 as 4.1.
        return None if re.search(re.escape(info.id) + r"(?<=\d)\d", reference) else info
    return None


def _boundaries(info: ModelInfo, corrections: list[Correction]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The dates, and the minutes of the week, at which any rate changes."""
    priced = [*(info.prices if isinstance(info.prices, list) else ()), *(info.price_variants or ())]
    constraints = [price.constraint for price in priced]
    days = [rule.start_date for rule in constraints if isinstance(rule, StartDateConstraint)]
    days += [correction.read_before[0] for correction in corrections if correction.read_before]
    minutes = {
        moment.hour * 60 + moment.minute
        for rule in constraints
        if isinstance(rule, TimeOfDateConstraint)
        for moment in (rule.start_time, rule.end_time)
    }
    slots = {day * _MINUTES_A_DAY + minute for day in range(7) for minute in minutes}
    return tuple(sorted({0, *map(midnight_ms, days)})), tuple(sorted({0, *slots}))


def _tariff(
    info: ModelInfo, start_ms: int, slot: int, context: dict[str, str], corrections: list[Correction]
) -> Tariff:
    day, minute = divmod(slot, _MINUTES_A_DAY)
    if day >= 5 and any(correction.weekends_off_peak for correction in corrections):
        minute = 0
    moment = datetime.fromtimestamp(start_ms / 1000, UTC) + timedelta(minutes=minute)
    prices = info.get_prices(moment, context)
    rates = [getattr(prices, name, None) for name in _RATES]
    if rates[0] is None:
        return ()
    starts = {0, *(tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers)}
    return tuple(
        (start, _rates([_above(rate, start) for rate in rates], start_ms, context, corrections))
        for start in sorted(starts)
    )


def _above(rate: Any, tokens: int) -> float | None:
    if isinstance(rate, TieredPrices):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= tokens), rate.base)
    return None if rate is None else float(rate)


def _rates(
    rates: list[float | None], start_ms: int, context: dict[str, str], corrections: list[Correction]
) -> Rates[int]:
    uncached, read, short, long, output = rates
    assert uncached is not None
    factor = 1.0
    for correction in corrections:
        if long is None and short is not None and correction.long_write_times_input:
            long = uncached * correction.long_write_times_input
        if correction.read_before and start_ms < midnight_ms(correction.read_before[0]):
            read = correction.read_before[1]
        if context.get("inference_geo") == "us":
            factor *= correction.us_region_times
        if context.get("speed") == "fast":
            factor *= correction.fast_times
    short = uncached if short is None else short
    filled = (uncached, uncached if read is None else read, short, short if long is None else long, output or 0)
    return Rates(*(per_token(rate * factor) for rate in filled))
