"""Threads, and what happened at their requests."""

from typing import Literal

from msgspec import Struct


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
