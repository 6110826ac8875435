"""Price tables: `recorded`, another model, or a user's file of rates and cache rules."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sqz_sim.core.datafiles import as_path, read_toml
from sqz_sim.core.errors import InputError
from sqz_sim.core.model_ids import plain_id, serving_of
from sqz_sim.core.rates import Rates
from sqz_sim.core.rules import UNKNOWN, Rules, rules_for, rules_with
from sqz_sim.pricing.own_prices import RatesInToml, completed
from sqz_sim.pricing.price_list import load_price_list
from sqz_sim.pricing.schedule import Schedule, per_token

RECORDED = "recorded"


class PriceTable(Struct, frozen=True):
    name: str
    rules: Rules | None
    """None where each request keeps its own model's rules."""
    schedules: dict[tuple[str, str], Schedule | None]
    """By model and variant. A table of one model has just the key `ANY_MODEL`."""
    rescales: bool = True
    """False for a file that names no tokenizer, whose counts are the recorded ones."""

    def rules_of(self, model: str, variant: str = "") -> Rules:
        return self.rules or rules_for(model, variant)

    def schedule_of(self, model: str, variant: str) -> Schedule | None:
        return self.schedules[ANY_MODEL if self.rules else (model, variant)]


ANY_MODEL = ("", "")


class _Tier(RatesInToml, frozen=True, forbid_unknown_fields=True, kw_only=True):
    above_tokens: Annotated[int, Meta(ge=1, le=100_000_000)]


class _TableFile(Struct, forbid_unknown_fields=True, kw_only=True):
    rates: RatesInToml
    name: Annotated[str, Meta(min_length=1, max_length=80)] | None = None
    like: str = ""
    """A model whose cache rules and tokenizer are the starting point."""
    context_tokens: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None
    tiers: list[_Tier] = []
    fees: dict[Literal["web_search", "file_search"], Annotated[float, Meta(ge=0, le=10_000)]] = {}
    """Dollars for a thousand uses."""
    cache: dict[str, Any] = {}


def schedule_for(model: str, variant: str = "") -> Schedule | None:
    load_price_list()
    from sqz_sim.pricing import catalogue

    return catalogue.schedule_for(model, variant)


def recorded_table(models: Iterable[tuple[str, str]]) -> PriceTable:
    return PriceTable(RECORDED, None, {served: schedule_for(*served) for served in sorted(models)})


def unpriced_name(model: str, variant: str) -> str:
    """The model, with its tier or host if that is what has no price."""
    serving = serving_of(model, variant)
    if not schedule_for(plain := plain_id(model), f"host={serving.host}"):
        return f"{model} (at {serving.host})" if schedule_for(plain) else model
    return f"{model} ({', '.join(filter(None, (serving.service_tier, serving.speed)))} tier)"


def named_table(name: str) -> PriceTable:
    """A model id, or the path of a TOML file."""
    if is_table_file(name):
        return _from_file(as_path(name))
    if schedule := schedule_for(name):
        return PriceTable(name, rules_for(name), {ANY_MODEL: schedule})
    raise InputError(f"No price is known for `{name}`. Give `recorded`, a model id, or a TOML file of rates.")


def is_table_file(name: str) -> bool:
    return name.lower().endswith(".toml") or as_path(name).is_file()


def _from_file(path: Path) -> PriceTable:
    table = read_toml(path, _TableFile)
    if table.like and rules_for(table.like).provider == UNKNOWN:
        raise InputError(f"{path}: no cache rules are known for `like = {table.like}`. Name a known model, or drop it.")
    if table.name == RECORDED:
        raise InputError(f"{path}: the name `recorded` is taken. Choose another `name`.")
    rules = rules_with(_starting_rules(table), table.cache, f"{path} [cache]")
    base = table.rates.listed()
    sizes = [(0, base), *((tier.above_tokens, tier.listed()) for tier in table.tiers)]
    tariff = tuple(sorted((above, Rates(*map(per_token, completed(rates, like=base)))) for above, rates in sizes))
    fees: dict[str, int] = {use: per_token(usd_a_thousand * 1000) for use, usd_a_thousand in table.fees.items()}
    schedule = Schedule(((tariff,),), context_tokens=table.context_tokens, source="your price table", fees=fees)
    names_tokenizer = bool(table.like) or "tokenizer" in table.cache
    return PriceTable(table.name or path.stem, rules, {ANY_MODEL: schedule}, names_tokenizer)


def _starting_rules(table: _TableFile) -> Rules:
    """A table that charges for writes has breakpoints, and one with a long write rate has two windows."""
    if table.like:
        return rules_for(table.like)
    rates, usual = table.rates, Rules()
    writes = rates.cache_write_short is not None or rates.cache_write_long is not None
    long_s = usual.long_s if rates.cache_write_long is not None else table.cache.get("short_s", usual.short_s)
    return rules_with(usual, {"breakpoints": writes, "long_s": long_s}, "[cache]")
