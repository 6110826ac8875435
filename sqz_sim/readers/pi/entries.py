"""The entries of a pi session, as far as they bear on the bill."""

from typing import Any

from msgspec import Struct

from sqz_sim.readers.source import Tokens
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Item, Usage, text_item


class Counts(Struct, gc=False, rename={"read": "cacheRead", "write": "cacheWrite", "write_long": "cacheWrite1h"}):
    input: Tokens | None = 0
    output: Tokens | None = 0
    read: Tokens | None = 0
    write: Tokens | None = 0
    write_long: Tokens | None = 0

    def counts(self) -> Usage:
        long = min(self.write or 0, self.write_long or 0)
        return Usage(self.input or 0, self.read or 0, (self.write or 0) - long, long, self.output or 0)


class Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


class Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: str | list[Part] | None = None
    timestamp: str | float | None = None
    model: str | None = None
    usage: Counts | None = None
    stop_reason: str | None = None
    response_id: str | None = None
    tool_call_id: str = ""
    tool_name: str = ""
    is_error: bool | None = False
    command: str = ""
    output: str = ""
    exclude_from_context: bool | None = False

    def __post_init__(self) -> None:
        if self.stop_reason and self.role != "assistant":
            raise ValueError("a reply under an unknown role")


class Entry(Struct, gc=False, rename="camel"):
    type: str
    id: str = ""
    parent_id: str | None = ""
    """Null starts a conversation; an entry without the key follows the one before."""
    timestamp: str | float | None = None
    version: int = 1
    cwd: str = ""
    message: Message | None = None
    content: str | list[Part] | None = None
    summary: str = ""
    first_kept_entry_id: str | None = None
    first_kept_entry_index: int | None = None
    usage: Counts | None = None


def parts_of(content: str | list[Part] | None) -> list[Part]:
    return [Part("text", content)] if isinstance(content, str) else content or []


def items_of(content: str | list[Part] | None, kind: Kind) -> list[Item]:
    return [Item(Kind.IMAGE) if part.type == "image" else text_item(kind, part.text) for part in parts_of(content)]
