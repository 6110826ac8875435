"""The parts of Squeezy's two logs that bear on the bill."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Raw, Struct
from xxhash import xxh3_64_intdigest

from sqz_sim.readers.counts import usage_within
from sqz_sim.readers.source import Source, Tokens, TokenSum
from sqz_sim.trace.builder.conversation import Usage

TAPE_KINDS = frozenset(
    {"user_message", "model_request", "model_text_delta", "model_tool_call", "model_completed"}
    | {"tool_call", "tool_result", "cost_decision"}
)
EVENT_KINDS = frozenset(
    {"context_compacted", "context_micro_compacted", "context_expired_masked"}
    | {"subagent_completed", "subagent_failed", "session_resumed"}
)

Size = Annotated[int, Meta(ge=0, le=2**24)]


class Line(Struct):
    kind: str
    ts_unix_ms: int = 0
    schema_version: int = 1
    sequence: int | None = None
    payload: Raw = Raw(b"{}")


class CostSum(Struct, gc=False):
    input_tokens: TokenSum | None = None
    cached_input_tokens: TokenSum | None = None
    cache_write_input_tokens: TokenSum | None = None
    output_tokens: TokenSum | None = None

    def usage(self, long: bool = False) -> Usage:
        written = self.cache_write_input_tokens
        return usage_within(
            self.input_tokens, self.cached_input_tokens, self.output_tokens, written, written if long else 0
        )


class _LedgerEntry(Struct, gc=False):
    provider: str | None = None
    model: str | None = None
    subagent: CostSum | None = None
    reviewer: CostSum | None = None


class _Metrics(Struct, gc=False):
    subagent_calls: Annotated[int, Meta(ge=0, le=10_000)] = 0
    provider: CostSum | None = None
    model_ledger: dict[str, _LedgerEntry] = {}


class Metadata(Struct):
    session_id: str = ""
    cwd: str | None = None
    workspace_root: str | None = None
    branch: str | None = None
    provider: str | None = None
    model: str | None = None
    status: str | None = None
    metrics: _Metrics | None = None


class _Tape(Struct):
    events: list[Raw] = []
    warnings: Size = 0


class Export(Struct):
    metadata: Metadata | None = None
    events: list[Raw] = []
    event_warnings: Size = 0
    replay: _Tape | None = None


class Call(Struct, gc=False):
    call_id: str = ""
    name: str = ""
    arguments: Any = None


class HistoryItem(Call, gc=False):
    """A request wraps an item's fields in `data`; a snapshot has them flat."""

    type: str = ""
    text: str = ""
    output: str = ""
    data: "str | HistoryItem | None" = None

    def flat(self) -> "HistoryItem":
        if isinstance(self.data, HistoryItem):
            self.data.type = self.type
            return self.data
        return self if self.data is None else HistoryItem(type=self.type, text=self.data)


class _CacheChoice(Struct, gc=False):
    key: str | None = None
    retention: str | None = None


class Request(Struct):
    model: str | None = None
    instructions: str = ""
    tools: Raw = Raw(b"[]")
    input: list[HistoryItem] = []
    previous_response_id: str | None = None
    cache: _CacheChoice | None = None


class Cost(CostSum):
    """Of one request."""

    input_tokens: Tokens | None = None
    cached_input_tokens: Tokens | None = None
    cache_write_input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    reasoning_output_tokens: Tokens | None = None


class Payload(Struct):
    """The fields of every kind that is read. A line that was too long has only `original_bytes`."""

    original_bytes: Size = 0
    input: str = ""
    text: str = ""
    request: Request | None = None
    call: Call | None = None
    response_id: str | None = None
    model: str | None = None
    cost: Cost | None = None
    metrics: _Metrics | None = None
    result: Call | None = None
    model_output: str = ""
    conversation: list[HistoryItem] = []
    cleared_call_ids: list[str] = []
    masked_call_ids: list[str] = []
    bytes_saved: Size = 0


class Event(NamedTuple):
    kind: str
    time_ms: int
    payload: Payload


def events_of(lines: Iterable[Line], kinds: frozenset[str], source: Source) -> list[Event]:
    events, seen = [], set()
    for line in lines:
        identity = (line.sequence, line.ts_unix_ms, line.kind, xxh3_64_intdigest(line.payload))
        if line.schema_version != 1:
            source.skip()
        elif line.kind in kinds and identity not in seen:
            seen.add(identity)
            events += [Event(line.kind, line.ts_unix_ms, found) for found in source.each([line.payload], Payload)]
    return events
