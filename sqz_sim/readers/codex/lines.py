"""The fields of a rollout's lines that matter here. All others are skipped without being decoded."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, json, msgpack
from xxhash import xxh3_64_intdigest

from sqz_sim.readers.counts import up_to_total, usage_within
from sqz_sim.readers.responses_items import ResponseItem
from sqz_sim.readers.source import Tokens
from sqz_sim.trace.builder.conversation import Usage

_LARGEST_GAP = 10**12
_pack = msgpack.Encoder().encode


class Counts(Struct, frozen=True, gc=False):
    input_tokens: Tokens = 0
    cached_input_tokens: Tokens | None = 0
    cache_write_input_tokens: Tokens | None = 0
    output_tokens: Tokens = 0
    reasoning_output_tokens: Tokens | None = 0
    total_tokens: Tokens | None = 0

    def usage(self) -> Usage:
        read, written = self.cached_input_tokens or 0, self.cache_write_input_tokens or 0
        return up_to_total(usage_within(self.input_tokens, read, self.output_tokens, written), self.total_tokens)


class Totals(Struct, frozen=True, gc=False):
    input_tokens: int = 0
    cached_input_tokens: int | None = 0
    cache_write_input_tokens: int | None = 0
    output_tokens: int = 0

    def gap(self, before: "Totals", last: Counts) -> Usage | None:
        """What the running total gained beyond its last request: the usage of lines that are lost."""
        if self.input_tokens <= before.input_tokens + last.input_tokens:
            return None
        prompt, read, written, output = (
            (getattr(self, name) or 0) - (getattr(before, name) or 0) - (getattr(last, name) or 0)
            for name in self.__struct_fields__
        )
        is_gap = min(read, written, output) >= 0 and max(prompt, read, written, output) < _LARGEST_GAP
        return usage_within(prompt, read, output, written) if is_gap else None


class Info(Struct, gc=False):
    total_token_usage: Totals | None = None
    last_token_usage: Counts | None = None


class Truncation(Struct, gc=False):
    mode: str = ""
    limit: int = 0


class ItemNotes(Struct, gc=False):
    """The two names are of one field: the most tokens of this result that the model receives."""

    history_truncation_token_limit: int | None = None
    fallback_token_limit_override: int | None = None


class HistoryBase(Struct, gc=False):
    thread_id: str = ""
    end_ordinal_exclusive: int = 0


class Git(Struct, gc=False):
    branch: str | None = None


class ThreadSettings(Struct, gc=False):
    model_provider_id: str | None = None
    model: str | None = None
    service_tier: str | None = None


class Payload(ResponseItem, omit_defaults=True):
    """The union of every kind of payload."""

    id: Any = None
    session_id: Any = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    subagent_history_start_ordinal: int | None = None
    history_base: HistoryBase | None = None
    source: Any = None
    cli_version: str | None = None
    base_instructions: Any = None
    dynamic_tools: Any = None
    git: Git | None = None
    cwd: str | None = None
    model_provider: str | None = None
    model: str | None = None
    service_tier: str | None = None
    thread_settings: ThreadSettings | None = None
    truncation_policy: Truncation | None = None
    turn_id: str | None = None
    num_turns: int = 0
    info: Info | None = None
    usage: Counts | None = None
    response_id: str | None = None
    message: Any = None
    replacement_history: list[ResponseItem] | None = None
    compaction_response_id: str | None = None


class Line(ResponseItem, omit_defaults=True):
    """Early files have no envelope: the first line has the session's id, and each other line is an item."""

    type: str = ""
    id: Any = None
    timestamp: str | float | None = None
    ordinal: int | None = None
    payload: Payload | None = None
    metadata: ItemNotes | None = None


def without_repeats(lines: Iterable[Line]) -> Iterator[Line]:
    """Lines have no ids. Equal ones can be real within one moment, as in a fork's copy, but not after a later one."""
    seen: set[int] = set()
    previous, moment, repeating = None, None, False
    for line in lines:
        try:
            identity = xxh3_64_intdigest(_pack(line))
        except OverflowError:
            # JSON is slower to write, but takes any integer.
            identity = xxh3_64_intdigest(json.encode(line))
        repeating = identity == previous or (identity in seen and (repeating or line.timestamp not in (None, moment)))
        previous = identity
        if not repeating:
            seen.add(identity)
            moment = line.timestamp
            yield line


def matters(line: dict[str, Any]) -> bool:
    payload = line.get("payload")
    if line.get("type") == "event_msg" and isinstance(payload, dict):
        return payload.get("type") == "token_count"
    return line.get("type") in ("session_meta", "turn_context", "response_item", "compacted", "token_usage_record")
