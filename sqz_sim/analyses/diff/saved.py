"""Opens a saved result. Users keep these for years, so only version 1's contract keys are required."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from sqz_sim.analyses.layered import ItemisedBill, LayerBill, Layered, layered
from sqz_sim.core.datafiles import read_text
from sqz_sim.core.errors import InputError
from sqz_sim.engine.result import SCHEMA_VERSION, Bill
from sqz_sim.pricing.tables import RECORDED

_MAX_FIGURE = 10**18
_Count = Annotated[int, Meta(ge=0, le=_MAX_FIGURE)]
_HOW = "Make one with `squeezy-sim replay PATH --json FILE`."


class SavedScenario(ItemisedBill, kw_only=True):
    cache: str
    layers: list[str]
    prices: str


class SavedInputs(Struct):
    files: dict[str, _Count] = {}
    unpriced_requests: _Count | None = None
    unreadable_files: _Count = 0
    estimated_requests: _Count = 0
    placeholder_outputs: _Count = 0
    unlogged_calls: _Count = 0
    missing_subagents: _Count = 0
    skipped_usage: _Count | None = None
    """Skipped lines that take something off the bill. Older results do not say, so any of theirs may."""
    models: dict[str, _Count] = {}
    start: str | None = None
    end: str | None = None
    filters: dict[str, str] = {}


class SavedThread(Struct):
    session: str = ""
    start: str | None = None
    requests: _Count = 0
    recorded_usd: Annotated[float, Meta(ge=0, le=_MAX_FIGURE)] | None = None


class SavedAttribution(Struct):
    cache: str
    prices: str
    layers: list[LayerBill] = []
    cache_layers: list[LayerBill] = []


class Saved(Struct, kw_only=True):
    recorded: ItemisedBill
    skipped_lines: _Count
    unpriced_models: list[str]
    scenarios: list[SavedScenario]
    mode: str = ""
    threads: list[SavedThread] = []
    attributions: list[SavedAttribution] = []
    at_least: bool = False
    inputs: SavedInputs = msgspec.field(default_factory=SavedInputs)
    settings: dict[str, Any] | None = None
    price_source: str | None = None
    price_date: str | None = None

    @property
    def modes(self) -> list[str]:
        """Those replayed without layers at recorded prices."""
        return [row.cache for row in self.scenarios if row.prices == RECORDED and not row.layers]

    def layered(self, cache: str) -> Layered:
        found = (row for row in self.attributions if (row.cache, row.prices) == (cache, RECORDED))
        return layered(
            self.scenarios, cache, RECORDED, [each for row in found for each in row.layers + row.cache_layers]
        )

    @property
    def price_list(self) -> str | None:
        return ", ".join(filter(None, (self.price_source, self.price_date))) or None

    @property
    def price_tables(self) -> list[str]:
        return sorted({row.prices for row in self.scenarios})

    @property
    def priced_requests(self) -> int | None:
        """None if some have no price and the file does not say how many."""
        unpriced = self.inputs.unpriced_requests if self.unpriced_models else 0
        return None if unpriced is None else max(0, self.recorded.requests - unpriced)


class _Version(Struct):
    schema_version: Annotated[int, Meta(ge=1)]


def open_saved(path: Path) -> Saved:
    try:
        text = read_text(path)
        version = msgspec.json.decode(text, type=_Version).schema_version
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{path}: schema_version {version} is newer than this release reads ({SCHEMA_VERSION}). "
                "Upgrade squeezy-sim."
            )
        saved = msgspec.json.decode(text, type=Saved)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a saved result. {_HOW}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a saved result ({error}). {_HOW}") from None
    for bill in (saved.recorded, *saved.scenarios):
        for name in Bill.__struct_fields__:
            if not 0 <= (getattr(bill, name) or 0) <= _MAX_FIGURE:
                raise InputError(f"{path}: not a saved result (`{name}` is out of range). {_HOW}")
    return saved
