"""The parts of a Copilot CLI event that bear on the bill."""

from typing import Any

from msgspec import Struct, field

from sqz_sim.readers.counts import usage_within
from sqz_sim.readers.source import Tokens, TokenSum
from sqz_sim.trace.builder.conversation import Usage


class Counts(Struct, gc=False, rename="camel"):
    """The input count includes cache reads and writes, and the output count reasoning."""

    input_tokens: TokenSum | None = 0
    cache_read_tokens: TokenSum | None = 0
    cache_write_tokens: TokenSum | None = 0
    output_tokens: TokenSum | None = 0
    model: str | None = None

    def usage(self) -> Usage:
        return usage_within(self.input_tokens, self.cache_read_tokens, self.output_tokens, self.cache_write_tokens)


class _Requests(Struct, gc=False):
    count: Tokens | None = 0


class Metrics(Struct, gc=False):
    requests: _Requests = field(default_factory=_Requests)
    usage: Counts = field(default_factory=Counts)


class ToolRequest(Struct, gc=False, rename="camel"):
    tool_call_id: str = ""
    name: str = ""
    arguments: Any = None


class _Binary(Struct, gc=False, rename="camel"):
    mime_type: str = ""


class Outcome(Struct, gc=False, rename="camel"):
    content: str | None = ""
    """What the model received. `detailedContent` is for the terminal."""
    message: str | None = ""
    binary_results_for_llm: list[_Binary] | None = None


class Workspace(Struct, gc=False):
    cwd: str | None = ""
    branch: str | None = ""


class Data(Struct, gc=False, rename="camel"):
    session_id: str | None = None
    copilot_version: str | None = None
    context: Workspace | None = None
    selected_model: str | None = None
    new_model: str | None = None
    model: str | None = None
    content: str | None = None
    transformed_content: str | None = None
    message_id: str | None = None
    api_call_id: str | None = None
    chunk_index: int | None = None
    output_tokens: Tokens | None = None
    reasoning_opaque: Any = None
    tool_requests: list[ToolRequest] | None = None
    tool_call_id: str | None = None
    parent_tool_call_id: str | None = None
    success: bool | None = None
    result: Outcome | str | None = None
    error: Outcome | str | None = None
    summary_content: str | None = None
    compaction_tokens_used: Counts | None = None
    model_metrics: dict[str, Metrics] | None = None


class Event(Struct, gc=False, rename="camel"):
    type: str = ""
    id: str | None = None
    timestamp: str | float | None = None
    agent_id: str | None = None
    data: Data = field(default_factory=Data)


def matters(event: dict[str, Any]) -> bool:
    """An event of another type may have any shape."""
    return str(event.get("type")).endswith((".message", "session.start", "session.shutdown", "_complete"))
