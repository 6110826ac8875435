"""The points of a sweep: every combination of the values asked for, each as checked settings."""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from sqz_sim.analyses.replay import one_table
from sqz_sim.core.datafiles import PathLike
from sqz_sim.core.errors import InputError
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import as_document, with_values

MAX_POINTS = 200
PRICES = "prices"
"""The key that sweeps the price table."""

_EXAMPLE = "as in `--set cache.keep_alive_minutes=0,30`"
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Combination(NamedTuple):
    values: dict[str, Any]
    settings: Settings
    prices: str


class Grid:
    def __init__(self, settings: Settings, values: Mapping[str, Iterable[Any]], prices: PathLike) -> None:
        if not (isinstance(values, Mapping) and values):
            raise InputError(f"A sweep needs a setting and its values, {_EXAMPLE}.")
        self.axes = {key: _listed(key, given) for key, given in values.items()}
        self.names = {key: _full_name(key, settings) for key in self.axes}
        """Each key as a config file spells it."""
        if len(set(self.names.values())) < len(self.names):
            raise InputError("A setting is swept twice. Give all its values in one `--set`.")
        if (count := prod(map(len, self.axes.values()))) > MAX_POINTS:
            raise InputError(f"That is {count:,} combinations, and a sweep takes {MAX_POINTS}. Give fewer values.")
        self._switches = dict(_switches(settings, self.names.values()))
        self.turned_on = list(dict.fromkeys(self._switches.values()))
        self.configured = Combination({}, settings, one_table(prices))
        self.points = [self._point(dict(zip(self.axes, each, strict=True))) for each in product(*self.axes.values())]

    def settings(self) -> list[Settings]:
        return [each.settings for each in (self.configured, *self.points)]

    def _point(self, values: dict[str, Any]) -> Combination:
        named: dict[str, Any] = dict.fromkeys(self._switches, True)
        named |= {self.names[key]: _or_unset(self.names[key], value) for key, value in values.items()}
        prices = one_table(str(named.pop(PRICES))) if PRICES in named else self.configured.prices
        return Combination(values, with_values(self.configured.settings, named, "--set"), prices)


def _switches(settings: Settings, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each `enabled` key that has to be set for the swept settings to change anything, and its layer."""
    for layer, name in product(settings.layers, names):
        # What comes before it is an agent's section, or nothing.
        before, section, _ = name.partition(f"layers.{layer}.")
        if section and not settings.layers[layer]["enabled"] and (switch := f"{before}{section}enabled") not in names:
            yield switch, layer


def _or_unset(name: str, value: object) -> object:
    """No model is the empty id."""
    return "" if value is None and "models" in name.split(".")[-2:-1] else value


def _listed(key: str, given: Any) -> list[Any]:
    """A string is a comma-separated list, as on the command line."""
    if isinstance(given, str):
        given = _parsed(given)
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping) else [given]
    if not values:
        raise InputError(f"--set `{key}` has no values. List them with commas between, {_EXAMPLE}.")
    plain = (as_document(value, str(key).rpartition(".")[2]) for value in values)
    return list({repr(value): value for value in plain}.values())


def _parsed(text: str) -> list[Any]:
    """As the items of a TOML array, in which text needs no quotes."""
    try:
        return list(tomllib.loads(f"values = [{text}]")["values"])
    except (tomllib.TOMLDecodeError, RecursionError):
        parts = text.split(",")
    if parts[1:]:
        return [value for part in parts for value in _parsed(part)]
    if re.fullmatch(r"0\d\d", text):
        raise InputError(f"--set: commas part the values, so `{text}` is one of its own. Write 10,000 as 10_000.")
    return [_WORDS.get(text.strip().lower(), text.strip())]


def _full_name(key: str, settings: Settings) -> str:
    """A layer's setting may go without `layers.`."""
    if not isinstance(key, str) or key in settings.layers or ("." not in key and key != PRICES):
        owners = [f"`layers.{name}.{key}`" for name, section in settings.layers.items() if key in section]
        hint = (
            f"Did you mean {' or '.join(owners)}?" if 0 < len(owners) <= 3 else f"Name it with its section, {_EXAMPLE}."
        )
        raise InputError(f"--set `{key}` is not a setting's full name. {hint}")
    if key == "prices.tables":
        return PRICES
    is_short = key.partition(".")[0] not in Settings.__struct_fields__
    return f"layers.{key}" if is_short and any(key.startswith(f"{name}.") for name in settings.layers) else key


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """The command's `--set KEY=V1,V2` options."""
    found: dict[str, str] = {}
    for text in texts:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise InputError(f"--set `{text}` is not KEY=V1,V2. Write it {_EXAMPLE}.")
        if key in found:
            raise InputError(f"--set `{key}` is given twice. Give all its values at once, with commas between.")
        found[key] = values
    return found
