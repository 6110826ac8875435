"""The records of a Gemini CLI chat, and what the model received for each part of one."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from sqz_sim.readers.counts import up_to_total, usage_within
from sqz_sim.readers.dialogue import media_item, result_with_media
from sqz_sim.readers.source import Tokens
from sqz_sim.trace import Action
from sqz_sim.trace.builder.conversation import Item, Usage
from sqz_sim.trace.builder.tool_use import ToolUse

_SHELL_TRAILER = re.compile(r"(?:\n(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*)+\s*\Z")
_TRAILER_CHARACTERS = 1000
_CUT_READ = "--- FILE CONTENT (truncated) ---\n"


class _Counts(Struct, gc=False):
    input: Tokens | None = 0
    cached: Tokens | None = 0
    output: Tokens | None = 0
    thoughts: Tokens | None = 0
    tool: Tokens | None = 0
    total: Tokens | None = 0

    def usage(self) -> Usage:
        prompt = (self.input or 0) + (self.tool or 0)
        usage = usage_within(prompt, self.cached, (self.output or 0) + (self.thoughts or 0))
        return up_to_total(usage, self.total)


class _Function(Struct, gc=False):
    id: str = ""
    name: str = ""
    args: Any = None
    response: Any = None


class _Media(Struct, gc=False, rename="camel"):
    mime_type: str = ""


class Part(Struct, gc=False, rename="camel"):
    text: str = ""
    thought: bool | None = False
    inline_data: _Media | None = None
    function_call: _Function | None = None
    function_response: _Function | None = None


Content = str | Part | list[str | Part] | None


class Call(Struct, gc=False, rename="camel"):
    id: str = ""
    name: str = ""
    args: Any = None
    result: Content = None
    status: str = "success"
    timestamp: str | None = None
    agent_id: str | None = None


class _Changes(Struct, gc=False, rename="camel"):
    messages: list[Raw] | None = None
    remove_ids: list[str] = []


_NAMES = {
    "session": "sessionId", "project": "projectHash", "calls": "toolCalls",
    "set": "$set", "patch": "$patch", "rewind_to": "$rewindTo",
}  # fmt: skip


class Record(Struct, gc=False, rename=_NAMES):
    """A header, a message or a change. The older document is a header with all its messages."""

    session: str = ""
    project: str = ""
    kind: str | None = None
    messages: list[Raw] | None = None
    id: str = ""
    type: str = ""
    timestamp: str | None = None
    content: Content = None
    calls: list[Call] | None = None
    tokens: _Counts | None = None
    model: str | None = None
    set: _Changes | None = None
    patch: _Changes | None = None
    rewind_to: str | None = None

    def __post_init__(self) -> None:
        if self.tokens and self.type != "gemini":
            raise ValueError("usage on something other than a reply")


def parts_of(content: Content) -> list[Part]:
    listed = content if isinstance(content, list) else [content] if content else []
    return [Part(part) if isinstance(part, str) else part for part in listed]


def result_items(use: ToolUse, parts: list[Part], failed: bool) -> list[Item]:
    texts = [part.text for part in parts if part.text]
    for response in (part.function_response.response for part in parts if part.function_response):
        fields = response if isinstance(response, dict) else {"output": response}
        failed |= bool(fields.get("error"))
        shown = fields.get("error") or fields.get("output", fields)
        texts.append(shown if isinstance(shown, str) else msgspec.json.encode(shown).decode())
    text = "\n".join(texts)
    media = [media_item(part.inline_data.mime_type) for part in parts if part.inline_data]
    body = None
    if use.tool == "run_shell_command":
        trailer = _SHELL_TRAILER.search(text, max(0, len(text) - _TRAILER_CHARACTERS))
        failed |= bool(trailer and re.search(r"Exit Code: [1-9]", trailer[0]))
        body = text[: trailer.start() if trailer else None].split("Output: ", 1)[-1]
    elif use.action is Action.READ and text.startswith(("\nIMPORTANT:", "IMPORTANT:")):
        body = text.split(_CUT_READ, 1)[-1]
    return result_with_media(use, text, failed, media, body)
