"""A message of any of the three APIs, with what people log beside it."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Raw

from sqz_sim.readers.anthropic_usage import Refusal
from sqz_sim.readers.api_log.content import Message
from sqz_sim.readers.api_log.responses import Response, response_of
from sqz_sim.readers.openai_usage import AnyUsage
from sqz_sim.readers.source import Source, epoch_ms

_ITEM_ENDINGS = ("_call", "_call_output", "reasoning")
_ROLES = frozenset({"system", "developer", "user", "assistant", "tool"})
_OTHER_SPELLINGS = {"model": "assistant", "ai": "assistant", "human": "user"}


class Record(Message):
    """One message, a whole response, or a conversation with its `messages`."""

    id: Any = None
    model: str | None = None
    usage: AnyUsage | None = None
    service_tier: str | None = None
    stop_reason: Any = None
    stop_details: Refusal | None = None
    provider: Any = None
    timestamp: Any = None
    time: Any = None
    created: Any = None
    created_at: Any = None
    session_id: Any = None
    conversation_id: Any = None
    choices: list[dict[str, Any]] | None = None
    object: str | None = None
    extra: Any = None

    messages: list[Raw] | None = None
    system: Any = None
    instructions: Any = None
    response: Any = None

    def __post_init__(self) -> None:
        if self.role and self.role not in _ROLES:
            role = self.role.strip().lower()
            self.role = _OTHER_SPELLINGS.get(role, "assistant" if self.usage else role)

    def is_response(self) -> bool:
        return bool(self.choices) or self.object == "response"

    def is_message(self) -> bool:
        return bool(self.role) or self.type.endswith(_ITEM_ENDINGS) or self.is_response()

    def session(self) -> str:
        return str(self.session_id or self.conversation_id or "")

    def time_ms(self) -> int | None:
        return epoch_ms(self.timestamp or self.time or self.created or self.created_at)

    def stamp(self) -> str:
        marks = self.id, self.time_ms(), self.usage and self.usage.counts()
        return repr(marks) if any(marks) else ""

    def contents(self) -> list[Message]:
        if not self.is_response():
            return [self]
        response = msgspec.convert({"choices": self.choices, "output": self.output}, Response)
        return msgspec.convert(response.messages(), list[Message])

    def reply(self) -> "list[Record]":
        """The answer that is logged beside a conversation, if any."""
        if isinstance(self.response, str):
            return [Record(role="assistant", content=self.response)]
        if not self.response or (response := response_of(self.response)) is None:
            return []
        logged = [self.response] if "role" in self.response and not response.usage else response.messages()
        records = msgspec.convert(logged or [{"role": "assistant"}], list[Record], strict=False)
        for name in ("id", "model", "usage", "service_tier", "stop_reason", "stop_details"):
            setattr(records[-1], name, getattr(response, name))
        return records


def with_responses(messages: Iterable[Record], source: Source) -> Iterator[Record]:
    """mini-swe-agent keeps each response, with its usage, in the `extra` of a message."""
    for message in messages:
        extra = message.extra if isinstance(message.extra, dict) else {}
        message.timestamp = message.timestamp or extra.get("timestamp")
        if isinstance(logged := extra.get("response"), dict):
            try:
                response = msgspec.convert(logged, Record, strict=False)
            except msgspec.ValidationError:
                source.skip()
                response = Record()
            # A reply that the agent could not parse was paid for, but only the complaint about it is kept.
            reply = message if message.by_model else Record(role="assistant")
            for name in ("id", "model", "usage", "created", "service_tier"):
                setattr(reply, name, getattr(response, name))
            if reply is not message:
                yield reply
        if message.role != "exit":
            yield message


def matters(record: dict[str, Any]) -> bool:
    return not record.keys().isdisjoint(("role", "messages", "usage", "choices"))
