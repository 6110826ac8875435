"""LiteLLM's spend logs: a row for each call with its model, time and usage.

Prompts are not read even where they were stored, since LiteLLM cuts the middle out of every long text in them.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from sqz_sim.core.serving import variant_of
from sqz_sim.readers.api_log.records import session_in
from sqz_sim.readers.bare_calls import steps_by_size
from sqz_sim.readers.counts import counted
from sqz_sim.readers.litellm_usage import Metadata, is_true
from sqz_sim.readers.models import first_known_host, host_prefix
from sqz_sim.readers.registry import observers_reader
from sqz_sim.readers.source import Source, Tokens, epoch_ms
from sqz_sim.trace.builder.conversation import Origin, Step

_UUID = re.compile(r"[\da-f-]{36}")
_KEYS = [re.compile(rb'"%s"\s*:' % key) for key in (b"request_id", b"call_type", b"spend", b"startTime")]


class _Row(Struct, gc=False, rename={"started": "startTime"}):
    request_id: str = ""
    call_type: str | None = None
    model: str | None = None
    custom_llm_provider: str | None = None
    api_base: str | None = None
    started: str | float | None = None
    prompt_tokens: Tokens | None = 0
    completion_tokens: Tokens | None = 0
    total_tokens: Tokens | None = 0
    spend: float | None = 0
    cache_hit: Any = None
    status: str | None = None
    session_id: str | None = None
    end_user: str | None = None
    metadata: Metadata | str | None = None
    """Text in a dump of the table."""
    data: list[Raw] | None = None
    """The rows, if this is a page of `/spend/logs/v2`."""

    def __post_init__(self) -> None:
        if not self.request_id and self.data is None:
            raise ValueError("neither a row nor a page")
        if isinstance(self.metadata, str):
            self.metadata = msgspec.json.decode(self.metadata or "{}", type=Metadata | None, strict=False)


class SpendLog:
    """The rows of one file, or of the pages of one export."""

    def __init__(self) -> None:
        self._steps: dict[str, Step] = {}

    def add(self, source: Source) -> None:
        self._steps |= {step.key: step for step in map(_step, _rows(source)) if step}

    def steps(self) -> list[Step]:
        return steps_by_size(self._steps.values())


def _rows(source: Source) -> Iterator[_Row]:
    for row in source.records(_Row):
        yield from [row] if row.data is None else source.each(row.data, _Row)


def _step(row: _Row) -> Step | None:
    """None for a call that cost nothing: one that failed, or that LiteLLM's own cache answered."""
    metadata = row.metadata if isinstance(row.metadata, Metadata) else Metadata()
    stated = metadata.usage(row.prompt_tokens, row.completion_tokens, row.total_tokens)
    usage = stated.counts()
    is_cache_hit = is_true(row.cache_hit) or "_cache_hit" in row.request_id
    if is_cache_hit or (not row.spend and (row.status == "failure" or not counted(usage))):
        return None
    host = first_known_host(row.api_base, row.custom_llm_provider, host_prefix(row.model))
    tier = "batch" if "batch" in (row.call_type or "") else stated.service_tier
    time_ms = epoch_ms(row.started)
    return Step(
        # Where a client names no session, LiteLLM makes up one for each call. Claude Code names its own as the user.
        origin=Origin("api", session=session_in(row.end_user) or row.session_id or ""),
        key=f"litellm/{row.request_id}/{time_ms}/{usage}",
        # A bare UUID is the proxy's own name for the call, which no other log has.
        reply_id=None if _UUID.fullmatch(row.request_id) else row.request_id,
        model=row.model or "unknown",
        variant=variant_of(host, tier, stated.speed, stated.inference_geo),
        time_ms=time_ms,
        searches=stated.searches(),
        usage=usage if counted(usage) else None,
    )


def recognises(head: bytes) -> bool:
    return b'"spend"' in head and all(key.search(head) for key in _KEYS)


READER = observers_reader("litellm-spend", recognises, SpendLog)
