"""The one saveable value that a replay gives. Terminal, HTML, Markdown and JSON only format it.

Dollars are unrounded, cover the priced models, and are None where there are none. A saving is positive when
the bill falls.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct

from sqz_sim.engine.result.bills import (
    Bill,
    Breakdown,
    CacheEffect,
    CacheVerdict,
    Cost,
    Group,
    PricedBill,
    Range,
    ScenarioBill,
    TokenShare,
    Unitemised,
)
from sqz_sim.engine.result.savings import Attribution, GateOutcome, LayerSaving, MainAssumption, ModelChange, Saving
from sqz_sim.engine.result.threads import (
    Detail,
    Miss,
    Series,
    Switch,
    Thread,
    ThreadBills,
    ThreadContext,
    ThreadMisses,
    Timeline,
)
from sqz_sim.engine.result.trust import (
    SCHEMA_VERSION,
    Backtest,
    Errors,
    Inputs,
    PriceTableInfo,
    Provenance,
    SkippedFile,
)

__all__ = [
    "SCHEMA_VERSION", "Attribution", "Backtest", "Bill", "Breakdown", "CacheEffect", "CacheVerdict", "Cost", "Detail",
    "Errors", "GateOutcome", "Group", "Inputs", "LayerSaving", "MainAssumption", "Miss", "ModelChange",
    "PriceTableInfo", "PricedBill", "Provenance", "Range", "Result", "Saving", "ScenarioBill", "Series",
    "SkippedFile", "Switch", "Thread", "ThreadBills", "ThreadContext", "ThreadMisses", "Timeline", "TokenShare",
    "Unitemised",
]  # fmt: skip

LIST_PRICES = "Dollars are API list prices, whatever plan the work ran on."

S = TypeVar("S", bound=Struct)


def brief(usd: float | None) -> str:
    """For a repr."""
    return "no price" if usd is None else f"${usd:,.2f}"


def structs(shape: type[S], **columns: Iterable[Any]) -> list[S]:
    return [shape(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


class Result(Provenance, Struct, kw_only=True):
    recorded: PricedBill
    mode: str
    """The headline mode."""
    modes: list[str]
    layers: list[str]
    cache_layers: list[str] = []
    """Those of `layers` that count towards the cache's effect, and not the layers' saving."""
    tables: list[PriceTableInfo]
    scenarios: list[ScenarioBill]
    attributions: list[Attribution] = []
    backtest: Backtest | None = None
    backtest_by_source: list[Backtest] = []
    breakdowns: list[Breakdown] = []
    costliest_misses: list[Miss] = []
    """Of the recorded bill."""
    switches: list[Switch] = []
    tokens_by_kind: list[TokenShare] = []
    tokens_by_tool: list[TokenShare] = []
    tokens_by_file: list[TokenShare] = []
    """Only with `--show-paths`."""
    threads: list[Thread] = []
    """Dearest first."""
    timelines: list[Timeline] = []
    detail: Detail | None = None
    """Left out of the JSON."""
    grouped_by: str | None
    """The keys, with commas between."""
    groups: list[Group]
    spending: dict[str, list[Group]] = {}
    """The bill by each of `kind`, `tool`, `server`, `command`, `file`, `week` and `model`."""
    settings: dict[str, Any]
    model_change: ModelChange | None = None
    """Under the headline mode with all layers. Every scenario has it."""
    replayable: bool = True
    """False if the logs give only a bill. There are then no modes, scenarios or attributions."""

    def __repr__(self) -> str:
        bill = f"{'at least ' * (self.at_least and self.recorded.usd is not None)}{brief(self.recorded.usd)}"
        asked = f"modes {', '.join(self.modes)}; layers {', '.join(self.layers) or 'none'}"
        return f"<Result: requests {self.recorded.requests:,}, recorded bill {bill}; {asked}>"

    def scenario(self, cache: str, layers: list[str] | None = None, prices: str | None = None) -> ScenarioBill:
        """Without layers, and under the first price table, unless told otherwise."""
        stack, prices = sorted(layers or ()), prices or self.tables[0].name
        for row in self.scenarios:
            if row.prices == prices and row.cache == cache and sorted(row.layers) == stack:
                return row
        raise LookupError(f"no scenario {cache, stack, prices}")

    def attribution(self, cache: str, prices: str | None = None) -> Attribution | None:
        """None if no layer was chosen."""
        wanted = (cache, prices or self.tables[0].name)
        return next((row for row in self.attributions if (row.cache, row.prices) == wanted), None)
