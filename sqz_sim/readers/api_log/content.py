"""Messages of any of the three APIs as blocks whose digests ignore cache markers and spelling."""

import re
from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from sqz_sim.readers.claude_code.content import result_items
from sqz_sim.readers.claude_code.lines import Line, Part
from sqz_sim.readers.responses_items import (
    ItemMaker,
    ResponseItem,
    media_kind,
    message_item,
    parsed_arguments,
    text_and_opaque,
    with_server,
)
from sqz_sim.trace import Action, Kind
from sqz_sim.trace.builder.conversation import Item, utf8_size
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE, ToolUse

MALFORMED = (msgspec.DecodeError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
"""What untyped JSON of an unexpected shape raises."""

_FOLDER = re.compile(r"<cwd>([^<\n]+)</cwd>|orking directory: ([^\n]+)")
_encode = msgspec.json.Encoder(order="sorted").encode


class Message(ResponseItem):
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    function_call: dict[str, Any] | None = None
    """The one call of OpenAI's older API, whose result has the role `function`."""
    reasoning_content: str | None = None
    encrypted_content: str | None = None


class Block(Struct, gc=False):
    digest: int
    item: Item
    """A pattern: each place in a conversation gets a copy of its own."""


class Parsed(Struct, gc=False):
    blocks: list[Block]
    uses: dict[str | None, ToolUse]
    """The calls that the message makes."""
    message: Message | None = None
    """Kept if it would belong to the opening at the front of a prompt."""


class BlockMaker:
    def __init__(self) -> None:
        self.items = ItemMaker()
        self.delegated: set[int] = set()
        """The digests of tasks that were handed to subagents."""
        self._uses: dict[str | None, ToolUse] = {}

    def note_folder(self, text: str) -> None:
        if ("<cwd>" in text or "orking directory: " in text) and (found := _FOLDER.search(text)):
            self.items.cwd = (found[1] or found[2]).strip()

    def parse(self, message: Message) -> Parsed:
        self._uses = {}
        may_open = message.role in ("system", "developer") or message.type == "additional_tools"
        return Parsed(self._blocks(message), self._uses, message if may_open else None)

    def _blocks(self, message: Message) -> list[Block]:
        if message.type == "function_call" or message.type == "custom_tool_call":
            tool = message.name and with_server(message.namespace, message.name)
            return self._call(message.call_id, tool, message.arguments or message.input)
        if message.type != "message":
            items = self.items.items(message)
            if message.call_id in self.items.uses and message.by_model:
                self._uses[message.call_id] = self.items.uses[message.call_id]
            fields = message.arguments, message.action, message.output, message.tools, message.encrypted_content
            return _blocks(items, message.type, message.call_id, *fields)
        if message.role == "tool" or message.role == "function":
            items = self.items.result(message.tool_call_id, message.content)
            return _blocks(items, message.tool_call_id, text_and_opaque(message.content)[0])
        blocks = self._part(message.role, {"type": "thinking", "thinking": message.reasoning_content})
        for part in message.content if isinstance(message.content, list) else [message.content or ""]:
            blocks += self._part(message.role, {"text": part} if isinstance(part, str) else part)
        for call in message.tool_calls or ([{"function": message.function_call}] if message.function_call else ()):
            function = call.get("function") or call.get("custom") or {}
            arguments = function.get("arguments") or function.get("input")
            blocks += self._call(call.get("id"), function.get("name"), arguments)
        return blocks

    def _part(self, role: str | None, part: dict[str, Any]) -> list[Block]:
        kind = part.get("type", "")
        if (text := part.get("text")) is not None:
            item = message_item(role, text)
            if item.kind is Kind.REMINDER:
                self.note_folder(text)
            return _blocks([item] if text else [], role, text)
        if kind == "tool_use":
            return self._call(part.get("id"), part["name"], part.get("input"))
        if kind == "tool_result":
            call_id = part.get("tool_use_id")
            items = result_items(msgspec.convert(part, Part), self.items.uses.get(call_id, UNKNOWN_USE), Line())
            return _blocks(items, call_id, text_and_opaque(part.get("content"))[0])
        if kind == "thinking" or kind == "redacted_thinking":
            text, seal = part.get("thinking") or "", part.get("signature") or part.get("data")
            return _blocks([Item(Kind.THINKING, utf8_size(text))] if text or seal else [], kind, seal or text)
        content = _encode({name: value for name, value in part.items() if name != "cache_control"})
        if media := media_kind(kind):
            item = Item(media)
        elif not kind or "encrypted" in kind or kind.endswith("_tool_result") or b"base64" in content:
            item = Item(Kind.DOCUMENT)
        else:
            item = Item(Kind.ASSISTANT if role == "assistant" else Kind.REMINDER, len(content))
        return [Block(xxh3_64_intdigest(content), item)]

    def _call(self, call_id: str | None, tool: str | None, arguments: Any) -> list[Block]:
        arguments = parsed_arguments(arguments) or {}
        item = self.items.call(call_id, tool or "", arguments)
        self._uses[call_id] = use = self.items.uses[call_id]
        if use.action is Action.DELEGATE and isinstance(arguments, dict):
            self.delegated.add(_digest(0, "user", arguments.get("prompt") or arguments.get("message")))
        return _blocks([item], call_id, tool, arguments)


def _digest(*identity: Any) -> int:
    return xxh3_64_intdigest(_encode(identity))


def _blocks(items: list[Item], *identity: Any) -> list[Block]:
    return [Block(_digest(place, *identity), item) for place, item in enumerate(items)]
