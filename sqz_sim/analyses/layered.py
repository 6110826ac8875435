"""One cache mode's bills without layers, with each alone and with all: what every report opens with."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import msgspec
from msgspec import Struct

from sqz_sim.analyses.measures import Change, change
from sqz_sim.engine.result import Bill, Range, Result


class ItemisedBill(Bill, kw_only=True):
    usd_by_kind: dict[str, float | None] | None = None
    """Results saved by older releases lack it, and the next two."""
    usd_range: Range | None = None
    refetches: int | None = None


class LayerBill(Struct, kw_only=True):
    layer: str
    summary: str = ""
    basis: str = ""
    lossy: bool | None = None
    gated: bool | None = None
    bill: ItemisedBill | None = None
    """With this layer alone. None if it is unavailable."""
    change: Change | None = None


class Layered(Struct, kw_only=True):
    cache: str
    without_layers: ItemisedBill
    with_layers: ItemisedBill
    change: Change
    stack: list[str]
    layers: list[LayerBill]
    """Those of the stack that were replayed alone, or are unavailable."""


class _Scenario(Protocol):
    cache: str
    prices: str
    layers: list[str]


def itemised(bill: object) -> ItemisedBill:
    return msgspec.convert(bill, ItemisedBill, from_attributes=True)


def layered_of(result: Result, cache: str, prices: str) -> Layered:
    attribution = result.attribution(cache, prices)
    facts = [*attribution.layers, *attribution.cache_layers] if attribution else []
    return layered(result.scenarios, cache, prices, facts)


def layered(scenarios: Sequence[_Scenario], cache: str, prices: str, facts: Iterable[object]) -> Layered:
    """The scenarios must hold this mode and price table without layers."""
    bills = {tuple(row.layers): row for row in scenarios if row.cache == cache and row.prices == prices}
    stack = max(bills, key=len)
    bare, full = itemised(bills[()]), itemised(bills[stack])
    known = {each.layer: each for each in msgspec.convert(list(facts), list[LayerBill], from_attributes=True)}
    rows = [known.get(name) or LayerBill(layer=name) for name in stack]
    for row in rows:
        if row.basis != "unavailable" and (row.layer,) in bills:
            row.bill = itemised(bills[row.layer,])
            row.change = change(bare.usd, row.bill.usd)
    return Layered(
        cache=cache,
        without_layers=bare,
        with_layers=full,
        change=change(bare.usd, full.usd),
        stack=list(stack),
        layers=[row for row in rows if row.bill or row.basis == "unavailable"],
    )
