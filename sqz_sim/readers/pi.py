"""pi's session logs: a header, then entries that form a list in version 1 and a tree from version 2."""

import os
import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from sqz_sim.readers.dialogue import Checkpoint, Dialogue, counted, result_with_media
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source, Tokens, epoch_ms
from sqz_sim.readers.tool_calls import describe
from sqz_sim.trace import Kind, ThreadKind
from sqz_sim.trace.builder.conversation import Item, Origin, Step, Usage, call_item, text_item
from sqz_sim.trace.builder.tool_use import ToolUse

NAME = "pi"

_HEADER = re.compile(rb'[^{]{0,64}\{(?=[^{}]*"type"\s*:\s*"session")(?=[^{}]*"(?:cwd|version)"\s*:)')
_USAGE = re.compile(rb'"usage"\s*:\s*\{[^{}]*"cacheRead"\s*:')
_FAILED = ("aborted", "error")
_FIRST_VERSION_TO_FORGET_FAILURES = 3


class _Usage(Struct, gc=False, rename={"read": "cacheRead", "write": "cacheWrite", "write_long": "cacheWrite1h"}):
    input: Tokens | None = 0
    output: Tokens | None = 0
    read: Tokens | None = 0
    write: Tokens | None = 0
    write_long: Tokens | None = 0

    def counts(self) -> Usage:
        long = min(self.write or 0, self.write_long or 0)
        return Usage(self.input or 0, self.read or 0, (self.write or 0) - long, long, self.output or 0)


class _Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


class _Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: str | list[_Part] | None = None
    timestamp: str | float | None = None
    model: str | None = None
    usage: _Usage | None = None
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


class _Entry(Struct, gc=False, rename="camel"):
    type: str
    id: str = ""
    parent_id: str | None = ""
    """Null starts a conversation; an entry without the key follows the one before."""
    timestamp: str | float | None = None
    version: int = 1
    cwd: str = ""
    message: _Message | None = None
    content: str | list[_Part] | None = None
    summary: str = ""
    first_kept_entry_id: str | None = None
    first_kept_entry_index: int | None = None
    usage: _Usage | None = None


def recognises(head: bytes) -> bool:
    return _HEADER.match(head) is not None or (b'"stopReason"' in head and _USAGE.search(head) is not None)


def usual_folders() -> list[Path]:
    agent = Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi" / "agent")
    return [Path(os.environ.get("PI_CODING_AGENT_SESSION_DIR") or agent / "sessions").expanduser()]


def read(source: Source) -> list[Step]:
    sessions: list[list[_Entry]] = []
    seen: dict[tuple[object, ...], _Entry] = {}
    for entry in source.records(_Entry, lambda line: line.get("type") in ("session", "message", "compaction")):
        message = entry.message
        identity = (entry.type, entry.id, entry.timestamp, message and (message.role, message.tool_call_id))
        if seen.get(identity) != entry:
            seen[identity] = entry
            if entry.type == "session" or not sessions:
                sessions.append([])
            sessions[-1].append(entry)
    return [step for entries in sessions for step in _Session(entries).steps()]


class _Session:
    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = entries
        self._header = header = entries[0] if entries[0].type == "session" else _Entry("session")
        metered = any(counted(e.message.usage.counts()) for e in entries if e.message and e.message.usage)
        self._dialogue = Dialogue(Origin(NAME, session=header.id, project=header.cwd), metered)
        self._before: dict[str | int | None, Checkpoint] = {}
        """The context before each entry, by its id and by its place in the file."""
        self._uses: dict[str, ToolUse] = {}
        self._summary_calls: list[Step] = []
        self._model: str | None = None

    def steps(self) -> list[Step]:
        dialogue = self._dialogue
        after: dict[str | None, Checkpoint] = {None: dialogue.tip}
        for place, entry in enumerate(self._entries):
            dialogue.tip = after.get(entry.parent_id, dialogue.tip)
            self._before[place] = self._before[entry.id] = dialogue.tip
            if entry.type == "message" and entry.message:
                self._add_message(entry, entry.message)
            elif entry.type == "custom_message":
                dialogue.add(_items(entry.content, Kind.REMINDER))
            elif entry.type in ("compaction", "branch_summary"):
                self._add_summary(entry)
            if entry.id:
                after[entry.id] = dialogue.tip
        return dialogue.finish() + self._summary_calls

    def _add_message(self, entry: _Entry, message: _Message) -> None:
        if message.role == "assistant":
            self._add_reply(entry, message)
        elif message.role == "toolResult":
            parts = _parts(message.content)
            use = self._uses.get(message.tool_call_id) or describe(message.tool_name, None)
            text = "\n".join(part.text for part in parts if part.text)
            images = [Item(Kind.IMAGE) for part in parts if part.type == "image"]
            self._dialogue.add(result_with_media(use, text, bool(message.is_error), images))
        elif message.role != "bashExecution":
            self._dialogue.add(_items(message.content, Kind.USER if message.role == "user" else Kind.REMINDER))
        elif not message.exclude_from_context:
            self._dialogue.add([text_item(Kind.USER, message.command + message.output)])

    def _add_reply(self, entry: _Entry, message: _Message) -> None:
        failed = message.stop_reason in _FAILED
        usage = message.usage.counts() if message.usage else None
        reply, calls = [], []
        for part in _parts(message.content):
            if part.type == "toolCall":
                self._uses[part.id] = use = describe(part.name, part.arguments, self._header.cwd)
                reply.append(call_item(use, part.arguments))
                calls.append(part.id)
            else:
                kind = Kind.THINKING if part.type == "thinking" else Kind.ASSISTANT
                reply.append(text_item(kind, part.text or part.thinking))
        if failed and self._header.version >= _FIRST_VERSION_TO_FORGET_FAILURES:
            reply = []
        if failed and not counted(usage):
            self._dialogue.add(reply)
            return
        # The message's own time is when the request left; the entry's is when the reply ended.
        time_ms = epoch_ms(message.timestamp) or epoch_ms(entry.timestamp)
        # A fork copies entries to a new session, and an upgrade gives them new ids, so the key has neither.
        key = f"pi/{time_ms or (self._header.id, len(self._before))}/{message.response_id}/{calls}/{usage}"
        if step := self._dialogue.request(key, message.model, time_ms, usage, reply):
            step.output_is_floor, self._model = failed, message.model
        else:
            self._dialogue.unlogged_calls += 1

    def _add_summary(self, entry: _Entry) -> None:
        dialogue, summary = self._dialogue, text_item(Kind.SUMMARY, entry.summary)
        if entry.type == "compaction":
            first_kept = self._before.get(entry.first_kept_entry_id or entry.first_kept_entry_index)
            dialogue.compact([summary, *dialogue.since(first_kept)])
        else:
            dialogue.add([summary])
        if entry.usage and counted(usage := entry.usage.counts()):
            side = Dialogue(Origin(NAME, session=self._header.id, project=self._header.cwd, kind=ThreadKind.SIDE_CALL))
            side.request(f"pi/{entry.timestamp}/{usage}", self._model, epoch_ms(entry.timestamp), usage, [])
            self._summary_calls += side.finish()
        else:
            dialogue.unlogged_calls += 1


def _parts(content: str | list[_Part] | None) -> list[_Part]:
    return [_Part("text", content)] if isinstance(content, str) else content or []


def _items(content: str | list[_Part] | None, kind: Kind) -> list[Item]:
    return [Item(Kind.IMAGE) if part.type == "image" else text_item(kind, part.text) for part in _parts(content)]


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
