"""What the layers save, together and each alone."""

from typing import Literal

from msgspec import Struct

from sqz_sim.engine.result.bills import Range


class Saving(Struct, kw_only=True):
    """One replay less another: `net_usd` = `gross_usd` - `rebill_usd` - `extra_requests_usd`."""

    gross_tokens: int
    rebill_tokens: int
    """Moved from cache reads to writes, so they change the cost and not the count."""
    extra_requests: int
    extra_request_tokens: int
    refetches: int | None
    net_tokens: int
    gross_usd: float | None
    rebill_usd: float | None
    extra_requests_usd: float | None
    net_usd: float | None
    net_usd_range: Range | None = None
    """With the same assumptions on both sides. None for a part of a layer."""
    share: float | None
    """Of the whole bill without layers."""
    main_usd: float | None
    subagents_usd: float | None


class LayerSaving(Struct, kw_only=True):
    layer: str
    summary: str = ""
    lossy: bool | None = None
    gated: bool | None = None
    """Whether its clearings waited until they should pay back. None if it clears no history."""
    basis: Literal["measured", "assumed", "unavailable"]
    assumptions: list[str]
    unavailable_requests: int
    unavailable_reasons: list[str] = []
    """Why it cannot be replayed at those requests: what their logs lack, or their models forbid."""
    alone: Saving | None
    left_out: Saving | None
    """What the full stack loses without it, at `recorded` prices only. Both are None if it is never available."""
    parts: dict[str, Saving] = {}
    """Of `alone`, what is lost without each part that has a figure of its own, such as `skills`."""


class MainAssumption(Struct, kw_only=True):
    """The one that moves a change in the bill most, while the others keep their values."""

    setting: str
    meaning: str
    value: float
    plausible: Range
    change_usd: tuple[float, float]
    """The change in the bill at those two values."""
    break_even: float | None
    """The value at which the change is zero. None if there is none among the plausible ones."""


class ModelChange(Struct, kw_only=True):
    """Some of the work on another model, against the same on the logs' own. Quality is not measured."""

    models: dict[str, str]
    """By the setting's name."""
    saved_usd: float | None
    requests: int
    """Those that are moved, or that rest on a summary which is."""
    erased_by_requests: int | None
    """How many more of those, at their mean cost, would use the saving up."""
    oversize_requests: int


class GateOutcome(Struct, kw_only=True):
    ran: int
    waited: int
    """Held back at least once; some of these ran later."""
    saved_usd: float | None
    """The bill with the gate off, less the bill with it on."""


class Attribution(Struct, kw_only=True):
    """The layers' saving under one mode and price table.

    Only `recorded` prices have all the parts. The others have each layer alone under the headline mode.
    """

    cache: str
    prices: str
    total: Saving
    basis: Literal["measured", "assumed"]
    unavailable: list[str]
    erased_by_requests: int | None
    """How many more requests, of the average size, would use the saving up."""
    main_assumption: MainAssumption | None = None
    """Only under the headline mode at recorded prices, and if any assumption moves `total`."""
    layers: list[LayerSaving] = []
    overlap_usd: float | None = None
    """The layers' savings alone, added up, less the total."""
    overlap_tokens: int = 0
    gate: GateOutcome | None = None
    cache_layers: list[LayerSaving] = []
    """Part of the cache's effect, not of `total`. The built-in ones are here whether they were chosen or not."""
    stable_prefix: LayerSaving | None = None
    """The first of those."""
