"""The one saveable value that a replay gives. Terminal, HTML, Markdown and JSON only format it.

Dollars are unrounded, cover the priced models, and are None where there are none. A saving is positive when
the bill falls.
"""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from msgspec import Struct

SCHEMA_VERSION = 1
LIST_PRICES = "Dollars are API list prices, whatever plan the work ran on."

S = TypeVar("S", bound=Struct)

Range = tuple[float, float]
"""The lowest and the highest. The central figure lies between them."""
CacheVerdict = Literal["took money off the bill", "added to the bill", "made no difference", "has no price"]


def brief(usd: float | None) -> str:
    """For a repr."""
    return "no price" if usd is None else f"${usd:,.2f}"


def structs(shape: type[S], **columns: Iterable[Any]) -> list[S]:
    return [shape(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


class Bill(Struct, kw_only=True):
    requests: int
    input_tokens: int
    cache_read_tokens: int
    cache_write_short_tokens: int
    cache_write_long_tokens: int
    output_tokens: int
    input_usd: float | None
    usd: float | None
    weighted_tokens: int | None = None
    """Prompt tokens, each at its price over that of uncached input. A read at a tenth of the price counts as a tenth.
    Tokens with no price count in full. None in results of older releases."""

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_short_tokens + self.cache_write_long_tokens


class Unitemised(Bill, kw_only=True):
    """What the logs state and no request explains, and per-use fees. It is a part of every bill, and no request."""

    searches: int
    fees_usd: float
    """The part of `usd` that is fees for those web searches."""


class CacheEffect(Struct, kw_only=True):
    """The provider's part. It never enters the layers' saving."""

    read_discount_usd: float | None
    write_premium_usd: float | None
    net_usd: float | None
    served_share: float
    verdict: CacheVerdict


class PricedBill(Bill, kw_only=True):
    usd_by_kind: dict[str, float | None]
    """`usd` for each of the five counts, named without `_tokens`. Fees are in `output`."""
    cache_effect: CacheEffect
    subagents_usd: float | None
    """The part of `usd` that is subagents' and side calls'."""


class ScenarioBill(PricedBill, kw_only=True):
    cache: str
    layers: list[str]
    prices: str
    change_usd: float | None
    """From the recorded bill."""
    change_share: float | None
    usd_range: Range | None = None
    """From nothing coming back to everything, and over the plausible values of the layers' other assumptions."""
    refetches: int | None = None
    """Results fetched again for a need. None where a store does not say what was needed."""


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
    """For a saving against no layers: that of all together, and of each alone."""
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


class Cost(Struct, kw_only=True):
    name: str
    count: int
    tokens: int
    usd: float | None


class Breakdown(Struct, kw_only=True):
    """Why a bill without layers cost what it did. `cache` is a mode, or `recorded` for the bill itself."""

    cache: str
    prices: str
    causes: list[Cost]
    """Dearest first. They add up to the bill."""
    misses: list[Cost]
    """By cause: what the missed tokens cost beyond a read."""


class Miss(Struct, kw_only=True):
    thread: str
    request: int
    """Counted from 1 in its thread."""
    time: str | None
    cause: str
    gap_s: float
    tokens: int
    usd: float | None


class Switch(Struct, kw_only=True):
    cache: str
    thread: str
    request: int
    window: Literal["short", "long"]
    reason: str


class Series(Struct, kw_only=True):
    """Mean tokens a request at each point of a timeline."""

    read: list[int]
    written: list[int]
    uncached: list[int]
    misses: list[Miss]
    """The costliest."""
    switches: list[Switch]


class Timeline(Struct, kw_only=True):
    """One thread without layers, at recorded prices."""

    thread: str
    requests: list[int]
    """The first request of each point. A long thread has several to a point."""
    pauses: list[tuple[int, float]]
    """The longest ones past the short window: the request after it, and its seconds."""
    series: dict[str, Series]
    """By mode, and `recorded`."""


class Thread(Struct, kw_only=True, gc=False):
    id: str
    session: str
    project: str
    kind: Literal["main", "subagent", "side call"]
    source: str
    start: str | None
    requests: int
    prompt_tokens: int
    recorded_usd: float | None
    usd: dict[str, tuple[float, float]]
    """By mode at recorded prices: without layers, and with all the chosen ones. Empty if it has no price."""


class ThreadBills(Struct, kw_only=True):
    cache: str
    layers: list[str]
    prices: str
    usd: list[float | None]
    """One for each thread."""


class ThreadMisses(Struct, kw_only=True):
    """The misses without layers, as columns. `cache` is a mode, or `recorded`."""

    cache: str
    prices: str
    thread: list[int]
    request: list[int]
    cause: list[str]
    gap_s: list[float]
    tokens: list[int]
    usd: list[float | None]


class ThreadContext(Struct, kw_only=True):
    """Each thread's recorded bill by kind of block, as columns."""

    thread: list[int] = []
    kind: list[str] = []
    tokens: list[int] = []
    usd: list[float | None] = []


class Detail(Struct, kw_only=True):
    """Every thread, in the order of `Result.threads`. A `thread` here is a place in that list."""

    requests: list[int]
    """Each billed request's number in its thread, thread after thread."""
    prompt_tokens: list[int]
    """As recorded, for the same requests."""
    bills: list[ThreadBills]
    """Each mode and price table without layers and with all, and the headline mode with each alone."""
    misses: list[ThreadMisses]
    context: ThreadContext

    def usd(self, cache: str, layers: list[str], prices: str) -> list[float | None]:
        return next(row.usd for row in self.bills if (row.cache, row.layers, row.prices) == (cache, layers, prices))


class Share(Struct, kw_only=True):
    name: str
    blocks: int
    tokens: int
    """Counting every request that carried them."""


class Errors(Struct, kw_only=True):
    """Replayed input cost against the recorded one, as shares. Only `total` has a sign."""

    total: float
    median: float
    p90: float


class Backtest(Struct, kw_only=True):
    """A replay under the recorded windows, on priced threads that recorded cache use."""

    source: str
    threads: int
    blind: Errors
    """With nothing taken from the recorded split but the windows. This is the figure of trust."""
    observed: Errors
    event_request_share: float
    event_cost_share: float


class Group(Struct, kw_only=True):
    """By a key of blocks, output is a group of its own, which also counts the requests."""

    name: str
    keys: dict[str, str] = {}
    start: str | None
    recorded: Bill
    without_layers_usd: float | None
    with_layers_usd: float | None
    """Both under the headline mode. The bill with layers is not split among blocks."""
    usd: dict[str, tuple[float | None, float | None]] = {}
    """The same pair by mode."""


class PriceTableInfo(Struct, kw_only=True):
    name: str
    estimate: bool
    """The work is repriced under another model's cache rules and tokenizer."""
    off_is_hypothetical: bool
    short_s: int | None
    long_s: int | None
    """None where the recorded models differ."""
    oversize_requests: int
    """Prompts that would not fit this model's context window."""


class SkippedFile(Struct, kw_only=True):
    file: str
    """Its path with `--show-paths`, else a digest."""
    unreadable: bool
    skipped_lines: int
    first_line: int
    cause: str = ""
    """Why it is unreadable."""


class Inputs(Struct, kw_only=True):
    files: dict[str, int]
    """How many were read, by format."""
    ignored_files: int
    unreadable_files: int
    skipped: list[SkippedFile]
    copied_requests: int
    """Found more than once, and billed once."""
    unselected_requests: int
    """Left out by a filter. They still count as context."""
    estimated_requests: int
    untimed_requests: int
    placeholder_outputs: int
    unlogged_calls: int
    missing_subagents: int
    unpriced_requests: int
    models: dict[str, int]
    """Requests by model."""
    start: str | None
    end: str | None
    filters: dict[str, str] = {}
    """Those of `session`, `branch`, `since` and `until` that were given. A branch goes by its digest."""
    spread_requests: int = 0
    """Of the estimated requests, those whose counts are their part of a stated total, by size."""
    spread_output_tokens: int = 0
    """Stated output that went to requests with only a placeholder."""
    skipped_usage: int = 0
    """Skipped lines that held usage which no total makes up for."""
    bill_only_requests: int = 0
    """Their logs do not show which request each follows, so they keep their recorded use of the cache."""
    hints: list[str] = []
    """Which files to give for a replay, where a session has only totals."""


class Result(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    recorded: PricedBill
    at_least: bool
    """The logs leave some usage out, so the true bill is higher."""
    skipped_lines: int
    unpriced_models: list[str]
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
    tokens_by_kind: list[Share] = []
    tokens_by_tool: list[Share] = []
    tokens_by_file: list[Share] = []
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
    inputs: Inputs
    assumptions: list[str]
    settings: dict[str, Any]
    price_source: str
    price_date: str
    unitemised: Unitemised | None = None
    """At recorded prices."""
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
