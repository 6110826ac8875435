"""What the figures rest on: the input, the price tables and the back-test."""

from typing import Any

from msgspec import Struct

from sqz_sim.engine.result.bills import Unitemised

SCHEMA_VERSION = 1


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


class Provenance(Struct, kw_only=True):
    """What every analysis of some logs says of them, and of its prices."""

    schema_version: int = SCHEMA_VERSION
    at_least: bool
    """The logs leave some usage out, so the true bill is higher."""
    skipped_lines: int
    unpriced_models: list[str]
    inputs: Inputs
    unitemised: Unitemised | None = None
    """At recorded prices."""
    assumptions: list[str]
    price_source: str
    price_date: str


def provenance_of(source: Provenance, assumptions: list[str]) -> dict[str, Any]:
    """As keywords for another analysis of the same logs."""
    return {name: getattr(source, name) for name in Provenance.__struct_fields__} | {"assumptions": assumptions}
