"""One shape for a logged call, and the files that hold them. Headers of requests are never decoded."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from sqz_sim.readers.litellm_usage import Metadata, is_true
from sqz_sim.readers.openai_usage import AnyUsage
from sqz_sim.readers.source import SQLITE_MAGIC, Source, Tokens, epoch_ms

Blobs = dict[str, Raw]
"""Large values that claude-tap stores once, by their hash."""

SESSION_ID = re.compile(r"(?:^|session(?:_id\W+|_))([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_BUNDLE_MARK = b'"__claude_tap_compact_trace__"'
_DOCUMENT_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:(\[)|\{[ \t]*\r?\n)")


class Request(Struct, gc=False):
    """A request's body, or the envelope around it. Values that every request repeats stay undecoded."""

    model: str | None = None
    system: Raw = Raw()
    instructions: Raw = Raw()
    tools: Raw = Raw()
    messages: list[Raw] | None = None
    input: str | list[Raw] | None = None
    contents: Raw = Raw()
    """The messages of Gemini's own API, which is not read."""
    previous_response_id: str | None = None
    generate: bool | None = None
    service_tier: str | None = None
    metadata: Any = None
    prompt_cache_key: Any = None

    body: "Request | str | list[Raw] | None" = None
    timestamp: str | float | None = None
    url: str | None = None
    path: str | None = None


class _Arguments(Struct, gc=False):
    cache_hit: Any = None


class Record(Request):
    """LiteLLM puts the request's fields at the top level."""

    request: Request | None = None
    response: Any = None
    time: str | float | None = None
    session: str | None = None
    duration_ms: float | None = None
    latency_sec: float | None = None
    start_time: str | float | None = msgspec.field(name="startTime", default=None)
    model_parameters: Request | None = None
    record: "Record | None" = None
    upstream_base_url: str | None = None
    api_base: str | None = None
    custom_llm_provider: str | None = None
    model_group: str | None = None
    cache_hit: Any = None
    status: Any = None
    kwargs: _Arguments | str | None = None
    id: Any = None
    trace_id: Any = None
    end_user: Any = None
    prompt_tokens: Tokens | None = 0
    completion_tokens: Tokens | None = 0
    total_tokens: Tokens | None = 0

    def usage_beside(self) -> AnyUsage | None:
        """LiteLLM keeps the counts even where it does not log the response."""
        if not self.prompt_tokens:
            return None
        metadata = msgspec.convert(self.metadata or {}, Metadata, strict=False)
        return metadata.usage(self.prompt_tokens, self.completion_tokens, self.total_tokens)

    def reached_no_provider(self) -> bool:
        """LiteLLM answered from its own cache of responses."""
        return is_true(self.cache_hit) or (isinstance(self.kwargs, _Arguments) and is_true(self.kwargs.cache_hit))

    def started_ms(self) -> int | None:
        if stated := epoch_ms(self.time or self.start_time or (self.request and self.request.timestamp)):
            return stated
        # claude-tap and LiteLLM stamp a call when it ends.
        ended, took_ms = epoch_ms(self.timestamp), self.duration_ms or (self.latency_sec or 0) * 1000
        return ended - round(took_ms) if ended and 0 < took_ms < ended else ended


class _Blob(Struct):
    payload: Raw


class _Bundle(Struct):
    records: list[Raw]
    blobs: dict[str, _Blob] = {}


def session_in(user: Any) -> str:
    """Claude Code writes its session's id into the name of the user."""
    found = SESSION_ID.search(user) if isinstance(user, str) and "session" in user else None
    return found[1] if found else ""


def is_claude_tap_store(head: bytes) -> bool:
    if head.startswith(SQLITE_MAGIC):
        return b"payload_json" in head and b"proxy_logs" in head
    return _BUNDLE_MARK in head[:200]


def records_of(source: Source) -> tuple[Iterator[Record], Blobs]:
    head = source.head(200)
    if head.startswith(SQLITE_MAGIC):
        blobs: Blobs = {}
        return _database_records(source, blobs), blobs
    if _BUNDLE_MARK in head:
        bundle = source.document(_Bundle)
        return source.each(bundle.records, Record), {name: blob.payload for name, blob in bundle.blobs.items()}
    if start := _DOCUMENT_START.match(head):
        return source.each(source.document(list[Raw]) if start[1] else [source.document(Raw)], Record), {}
    return source.records(Record), {}


def _database_records(source: Source, blobs: Blobs) -> Iterator[Record]:
    from sqz_sim.readers.database_copy import opened_copy

    with opened_copy(source, "claude-tap") as database:
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'record_blobs'").fetchone():
            rows = database.execute("SELECT hash, ifnull(CAST(payload_json AS BLOB), x'') FROM record_blobs")
            blobs.update((name, Raw(payload)) for name, payload in rows)
        rows = database.execute("SELECT ifnull(CAST(payload_json AS BLOB), x'') FROM records ORDER BY rowid")
        yield from source.each((payload for (payload,) in rows), Record)
