"""The entries of a pi session, as far as they bear on the bill."""

from typing import Any

from msgspec import Struct

from sqz_sim.readers.counts import up_to_total
from sqz_sim.readers.models import answering_model
from sqz_sim.readers.source import Tokens
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Item, Usage, text_item


class _Cost(Struct, gc=False):
    output: float | None = None


class Counts(
    Struct,
    gc=False,
    rename={"read": "cacheRead", "write": "cacheWrite", "write_long": "cacheWrite1h", "total": "totalTokens"},
):
    input: Tokens | None = 0
    output: Tokens | None = 0
    read: Tokens | None = 0
    write: Tokens | None = 0
    write_long: Tokens | None = 0
    total: Tokens | None = 0
    cost: _Cost | float | None = None

    def counts(self) -> Usage:
        long = min(self.write or 0, self.write_long or 0)
        usage = Usage(self.input or 0, self.read or 0, (self.write or 0) - long, long, self.output or 0)
        return up_to_total(usage, self.total)

    def output_rate(self) -> float | None:
        dollars = self.cost.output if isinstance(self.cost, _Cost) else None
        return dollars / self.output if dollars is not None and self.output else None


class Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


Content = str | list[Part] | None


class Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: Content = None
    timestamp: str | float | None = None
    provider: str | None = None
    model: str | None = None
    response_model: str | None = None
    usage: Counts | None = None
    stop_reason: str | None = None
    response_id: str | None = None
    tool_call_id: str = ""
    tool_name: str = ""
    is_error: bool | None = False
    command: str = ""
    output: str = ""
    exclude_from_context: bool | None = False
    sections: dict[str, str | None] | None = None
    tools_added: list[dict[str, Any]] | None = None
    tools_removed: list[dict[str, Any]] | None = None

    def __post_init__(self) -> None:
        if self.stop_reason and self.role != "assistant":
            raise ValueError("a reply under an unknown role")

    def answering_model(self) -> str | None:
        return answering_model(self.model, self.response_model)


class _Replacement(Struct, gc=False):
    content: Content = None


class Entry(Struct, gc=False, rename="camel"):
    type: str
    id: str = ""
    parent_id: str | None = ""
    """Null starts a conversation; an entry without the key follows the one before."""
    timestamp: str | float | None = None
    version: int = 1
    cwd: str = ""
    message: Message | None = None
    content: Content = None
    summary: str = ""
    first_kept_entry_id: str | None = None
    first_kept_entry_index: int | None = None
    system_message: Message | None = None
    target_id: str | None = None
    replacement: _Replacement | Content = None
    kind: str | None = None
    provider: str | None = None
    model: str | None = None
    usage: Counts | None = None

    def new_content(self) -> Content:
        return self.replacement.content if isinstance(self.replacement, _Replacement) else self.replacement


def parts_of(content: Content) -> list[Part]:
    return [Part("text", content)] if isinstance(content, str) else content or []


def text_of(content: Content) -> str:
    return "\n".join(part.text for part in parts_of(content) if part.text)


def items_of(content: Content, kind: Kind) -> list[Item]:
    return [Item(Kind.IMAGE) if part.type == "image" else text_item(kind, part.text) for part in parts_of(content)]
