"""What the model received for each part of a Claude Code line."""

import re
from typing import Any

from sqz_sim.readers.claude_code.lines import Attachment, Line, Part
from sqz_sim.trace import Action, Kind, digest
from sqz_sim.trace.builder.conversation import Item, result_item, text_item
from sqz_sim.trace.builder.tool_use import ToolUse

_OPAQUE = {"image": Kind.IMAGE, "document": Kind.DOCUMENT}
_REMINDER_START, _REMINDER_END = "<system-reminder>", "</system-reminder>"
_UNCHANGED_STUBS = ("File unchanged since last read", "Wasted call")
_AGENT_ID = re.compile(rb'"agentId"\s*:\s*"([^"]+)"')
_READ, _DELEGATE = Action.READ, Action.DELEGATE

# Attachments that are only shown to the person at the terminal.
_NOT_SENT = frozenset({"hook_system_message", "hook_non_blocking_error", "command_permissions", "prompt_snapshot"})


def user_item(part: Part, line: Line) -> Item:
    if part.type in _OPAQUE:
        return Item(_OPAQUE[part.type])
    return user_text_item(part.text or "", line)


def user_text_item(text: str, line: Line) -> Item:
    if line.is_compact_summary:
        return text_item(Kind.SUMMARY, text)
    return text_item(Kind.REMINDER if line.is_meta or text.startswith(_REMINDER_START) else Kind.USER, text)


def result_items(part: Part, use: ToolUse, line: Line) -> list[Item]:
    content = part.content
    opaque: list[Item] = []
    if isinstance(content, str):
        text = content
    else:
        listed = content if isinstance(content, list) else [content] if content else []
        parts = [Part("text", inner) if isinstance(inner, str) else inner for inner in listed]
        text = "\n".join(inner.text for inner in parts if inner.text)
        opaque = [Item(_OPAQUE[inner.type]) for inner in parts if inner.type in _OPAQUE]
    body = _without_reminders(text) if _REMINDER_END in text[-24:] else None
    item = result_item(use, text, part.is_error or False, body)
    if opaque:
        # Equal captions do not make equal pictures.
        item.digest, item.view = 0, None
    elif use.action is _READ and text.startswith(_UNCHANGED_STUBS):
        item.digest, item.view, item.is_pointer = 0, None, True
    if use.action is _DELEGATE and (agent := _AGENT_ID.search(memoryview(line.tool_use_result))):
        item.digest = digest(agent[1].decode(errors="replace"))
    return [item, *opaque]


def _without_reminders(text: str) -> str | None:
    """A result without the reminders that Claude Code appends to it, if it has any."""
    end = len(text)
    while _REMINDER_END in text[max(0, end - 24) : end] and (start := text.rfind("\n" + _REMINDER_START, 0, end)) >= 0:
        end = start
        while end and text[end - 1] == "\n":
            end -= 1
    return text[:end] if end < len(text) else None


def attachment_items(attachment: Attachment, line: Line) -> list[Item]:
    if attachment.type in _NOT_SENT:
        return []
    if rendered := attachment.rendered or line.rendered:
        text = _text(rendered)
    else:
        text = _text(
            attachment.content or attachment.text or attachment.snippet or attachment.prompt or attachment.skills
            or attachment.added_lines or attachment.added_blocks or attachment.files
        )  # fmt: skip
    item = text_item(Kind.REMINDER, text)
    item.instructions = attachment.type in ("instructions", "nested_memory")
    return [item] if text else []


def _text(value: Any) -> str:
    texts, pending = [], [value]
    for inner in pending:
        if isinstance(inner, str):
            texts.append(inner)
        elif isinstance(inner, list):
            pending += inner
        elif isinstance(inner, dict):
            pending.append(inner.get("content") or inner.get("text") or inner.get("file"))
    return "".join(texts)
