"""The lines of a Qwen Code chat."""

from typing import Any

from msgspec import Struct, field

from sqz_sim.readers.counts import usage_within
from sqz_sim.readers.gemini_cli.records import Part
from sqz_sim.readers.source import Tokens
from sqz_sim.trace.builder.conversation import Usage


class Counts(Struct, gc=False, rename="camel"):
    prompt_token_count: Tokens | None = 0
    cached_content_token_count: Tokens | None = 0
    candidates_token_count: Tokens | None = 0
    total_token_count: Tokens | None = 0

    def usage(self) -> Usage:
        """Thoughts are inside the candidates' count or beside it, by provider, but always in the total."""
        prompt = self.prompt_token_count or 0
        output = max(self.candidates_token_count or 0, (self.total_token_count or 0) - prompt if prompt else 0)
        return usage_within(prompt, self.cached_content_token_count, output)


class Event(Struct, gc=False):
    """Every call to a model leaves one, also those that add no message to the chat."""

    name: str = field(name="event.name", default="")
    response_id: str | None = None
    prompt_id: str | None = None
    subagent_name: str | None = None
    model: str | None = None
    duration_ms: float | None = None
    input_token_count: Tokens | None = 0
    cached_content_token_count: Tokens | None = 0
    output_token_count: Tokens | None = 0
    total_token_count: Tokens | None = 0

    def usage(self) -> Usage:
        counts = self.input_token_count, self.cached_content_token_count, self.output_token_count
        return Counts(*counts, self.total_token_count).usage()


class Content(Struct, gc=False):
    role: str | None = None
    parts: list[Part] = []


class Payload(Struct, gc=False, rename="camel"):
    ui_event: Event | None = None
    compressed_history: list[Content] | None = None


class Outcome(Struct, gc=False):
    status: str | None = None


class Line(Struct, gc=False, rename="camel"):
    uuid: str
    type: str
    parent_uuid: str | None = None
    session_id: str = ""
    timestamp: str | None = None
    cwd: str = ""
    version: str = ""
    git_branch: str | None = None
    is_sidechain: bool | None = False
    model: str | None = None
    message: Content | None = None
    usage_metadata: Counts | None = None
    system_payload: Payload | None = None
    tool_call_result: Outcome | None = None

    def __post_init__(self) -> None:
        if self.usage_metadata and self.type != "assistant":
            raise ValueError("usage on something other than a reply")

    def call(self) -> Event | None:
        event = self.system_payload and self.system_payload.ui_event
        return event if event and event.name.endswith("api_response") else None


def matters(line: dict[str, Any]) -> bool:
    return "message" in line or "usageMetadata" in line or line.get("subtype") in ("ui_telemetry", "chat_compression")
