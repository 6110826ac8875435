"""Price tables: `recorded`, another model, or a user's file of rates and cache rules."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from sqz_sim.core.datafiles import as_path, read_toml
from sqz_sim.core.errors import InputError
from sqz_sim.core.rules import Rules, rules_for, rules_with
from sqz_sim.pricing.own_prices import RatesInToml, Tier, flat_schedule
from sqz_sim.pricing.schedule import Schedule

RECORDED = "recorded"


class PriceTable(Struct, frozen=True):
    name: str
    rules: Rules | None
    """None where each request keeps its own model's rules."""
    schedules: dict[tuple[str, str], Schedule | None]
    """By model and variant. A table of one model has just the key `ANY_MODEL`."""
    rescales: bool = True
    """False for a file that names no tokenizer, whose counts are the recorded ones."""

    def rules_of(self, model: str) -> Rules:
        return self.rules or rules_for(model)

    def schedule_of(self, model: str, variant: str) -> Schedule | None:
        return self.schedules[ANY_MODEL if self.rules else (model, variant)]


ANY_MODEL = ("", "")


class _TableFile(Struct, forbid_unknown_fields=True, kw_only=True):
    rates: RatesInToml
    name: Annotated[str, Meta(min_length=1, max_length=80)] | None = None
    like: str = ""
    """A model whose cache rules and tokenizer are the starting point."""
    context_tokens: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None
    tiers: list[Tier] = []
    cache: dict[str, Any] = {}


def recorded_table(models: Iterable[tuple[str, str]]) -> PriceTable:
    from sqz_sim.pricing.catalogue import schedule_for

    return PriceTable(RECORDED, None, {(model, variant): schedule_for(model, variant) for model, variant in models})


def named_table(name: str) -> PriceTable:
    """A model id, or the path of a TOML file."""
    from sqz_sim.pricing.catalogue import schedule_for

    if name.lower().endswith(".toml") or as_path(name).is_file():
        return _from_file(as_path(name))
    if schedule := schedule_for(name):
        return PriceTable(name, rules_for(name), {ANY_MODEL: schedule})
    raise InputError(f"No price is known for `{name}`. Give `recorded`, a model id, or a TOML file of rates.")


def _from_file(path: Path) -> PriceTable:
    table = read_toml(path, _TableFile)
    if table.like and rules_for(table.like) == Rules():
        raise InputError(f"{path}: no cache rules are known for `like = {table.like}`. Name a known model, or drop it.")
    if table.name == RECORDED:
        raise InputError(f"{path}: the name `recorded` is taken. Choose another `name`.")
    rules = rules_with(rules_for(table.like), table.cache, f"{path} [cache]")
    schedule = flat_schedule(table.rates, table.tiers, table.context_tokens, "your price table")
    names_tokenizer = bool(table.like) or "tokenizer" in table.cache
    return PriceTable(table.name or path.stem, rules, {ANY_MODEL: schedule}, names_tokenizer)


def price_source() -> str:
    from sqz_sim.pricing.catalogue import SOURCE

    return SOURCE
