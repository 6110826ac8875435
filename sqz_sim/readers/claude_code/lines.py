"""The parts of a Claude Code line that bear on the bill. Everything else is passed over undecoded."""

from typing import Any

from msgspec import Raw, Struct, field

from sqz_sim.readers.anthropic_usage import AnthropicUsage, Refusal, written_by_window
from sqz_sim.readers.source import TokenSum
from sqz_sim.trace.builder.conversation import Usage

REQUEST_RECORDS = ("api-request", "api-request-shape")
_KNOWN = ("user", "assistant", "attachment", "progress", "system", "result", "cost-state", *REQUEST_RECORDS)


class Part(Struct, gc=False):
    type: str = ""
    text: str | None = ""
    thinking: str | None = ""
    id: str | None = ""
    name: str | None = ""
    input: Any = None
    tool_use_id: str | None = ""
    content: "str | list[Part | str] | Part | None" = None
    is_error: bool | None = False
    trigger: Refusal | str | None = None
    """Why a `fallback` block's first model declined."""


class _MissReason(Struct, gc=False):
    type: str = ""


class _Diagnostics(Struct, gc=False):
    cache_miss_reason: _MissReason | None = None


class Message(Struct, gc=False):
    content: str | list[Part] | None = None
    id: str | None = None
    model: str | None = None
    usage: AnthropicUsage | None = None
    stop_reason: str | None = None
    stop_details: Refusal | None = None
    diagnostics: _Diagnostics | None = None


class Event(Struct, gc=False):
    type: str = ""
    message: Message | None = None
    delta: Message | None = None
    usage: AnthropicUsage | None = None


class ModelUsage(Struct, gc=False, rename="camel"):
    input_tokens: TokenSum | None = 0
    cache_read_input_tokens: TokenSum | None = 0
    cache_creation_input_tokens: TokenSum | None = 0
    output_tokens: TokenSum | None = 0
    written_long: TokenSum | None = field(default=0, name="cacheCreationEphemeral1hInputTokens")
    web_search_requests: TokenSum | None = 0
    provider: str | None = None

    def counts(self) -> Usage:
        written = written_by_window(self.cache_creation_input_tokens, 0, self.written_long)
        return Usage(self.input_tokens or 0, self.cache_read_input_tokens or 0, *written, self.output_tokens or 0)


class TurnUsage(AnthropicUsage):
    """The sum of a turn's requests, which can be far more than any one of them."""

    input_tokens: TokenSum | None = 0
    cache_read_input_tokens: TokenSum | None = 0
    cache_creation_input_tokens: TokenSum | None = 0


class _Shape(Struct, gc=False):
    system: str | list[Part | str] | None = None
    tools: list[dict[str, Any]] | None = None


class Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    content: Any = None
    text: Any = None
    snippet: Any = None
    prompt: Any = None
    skills: Any = None
    added_lines: Any = None
    added_blocks: Any = None
    files: Any = None
    rendered: Any = None
    hook_name: Any = None


class _Progress(Struct, gc=False, rename="camel"):
    type: str = ""
    agent_id: str = ""
    hook_name: Any = None
    message: "Line | str | None" = None


class _Segment(Struct, gc=False, rename="camel"):
    head_uuid: str = ""
    tail_uuid: str = ""
    uuids: list[str] = []


class Compaction(Struct, gc=False, rename="camel"):
    preserved_segment: _Segment | None = None
    preserved_messages: _Segment | None = None
    compacted_tool_ids: list[str] = []


class Line(Struct, gc=False, rename="camel"):
    parent_uuid: str | None = ""
    """Null starts a conversation; a line without the key follows the line before."""
    is_sidechain: bool | None = False
    cwd: str | None = None
    session_id: str | None = None
    version: str | None = None
    git_branch: str | None = None
    agent_id: str | None = None
    type: str = ""
    subtype: str | None = None
    message: Message | str | None = None
    data: _Progress | None = None
    attachment: Attachment | None = None
    rendered: Any = None
    request_id: str | None = None
    uuid: str | None = None
    timestamp: str | float | None = None
    is_meta: bool | None = False
    is_compact_summary: bool | None = False
    logical_parent_uuid: str | None = None
    compact_metadata: Compaction | None = None
    microcompact_metadata: Compaction | None = None
    tool_use_result: Raw = Raw()
    stream_session: str | None = field(default=None, name="session_id")
    stream_agent: str | None = field(default=None, name="parent_tool_use_id")
    """These two are how `--output-format stream-json` names a session and a subagent."""
    stream_version: str | None = field(default=None, name="claude_code_version")
    tools: Any = None
    model: Any = None
    event: Event | str | None = None
    usage: TurnUsage | None = None
    model_usage: dict[str, ModelUsage] | None = None
    duration_ms: Any = field(default=None, name="duration_ms")
    start_time: Any = None
    id: Any = None
    request_ref: str | None = None
    shape_hash: str | None = None
    shape: _Shape | None = None


def matters(line: dict[str, Any]) -> bool:
    """A line of an unknown type may have any shape."""
    return line.get("type") in _KNOWN
