"""Bills, and the groups and causes that they split into."""

from typing import Literal

from msgspec import Struct

Range = tuple[float, float]
"""The lowest and the highest. The central figure lies between them."""
CacheVerdict = Literal["took money off the bill", "added to the bill", "made no difference", "has no price"]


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


class Group(Struct, kw_only=True):
    """By a key of blocks, output is a group of its own, which also counts the requests."""

    name: str
    keys: dict[str, str] = {}
    start: str | None
    recorded: Bill
    without_layers_usd: float | None
    with_layers_usd: float | None
    """Both under the headline mode."""
    usd: dict[str, tuple[float | None, float | None]] = {}
    """The same pair by mode."""
    estimates: dict[str, dict[str, tuple[float | None, float | None]]] = {}
    """The same as `usd`, for each other price table. Only with detail, and not by a key of blocks."""


class TokenShare(Struct, kw_only=True):
    name: str
    blocks: int
    tokens: int
    """Counting every request that carried them."""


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
