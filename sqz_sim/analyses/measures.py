"""What changed from base to head. Every change is head less base, so a saving is negative."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

# Below the price of any token, and above the noise of floats in a large bill.
_DECIMALS = 9


class Change(Struct, frozen=True, kw_only=True):
    base_usd: float | None
    head_usd: float | None
    usd: float | None
    share: float | None
    """Of base. None where base is free or either has no price."""


class SettingChange(Struct, frozen=True, kw_only=True):
    name: str
    """As in a config file, such as `cache.mode`."""
    base: Any
    head: Any


class SessionChange(Struct, kw_only=True):
    session: str
    start: str | None
    change: Change
    cause: str
    """What explains most of the change, in words. A name stands between backticks."""


class ThreadChange(Struct, kw_only=True):
    id: str
    session: str
    kind: str
    start: str | None
    requests: int
    change: Change


def without_noise(usd: float) -> float:
    return round(usd, _DECIMALS) or 0.0


def change(base_usd: float | None, head_usd: float | None) -> Change:
    usd = None if base_usd is None or head_usd is None else without_noise(head_usd - base_usd)
    share = usd / base_usd if usd is not None and base_usd else None
    return Change(base_usd=base_usd, head_usd=head_usd, usd=usd, share=share)


def changed_settings(base: Mapping[str, Any], head: Mapping[str, Any]) -> list[SettingChange]:
    """A setting that only one side has, as when releases differ, is None on the other."""
    before, after = dict(_flattened(base)), dict(_flattened(head))
    return [
        SettingChange(name=name, base=before.get(name), head=after.get(name))
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
