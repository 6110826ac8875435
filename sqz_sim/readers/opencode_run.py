"""The output of `opencode run --format json`: a line for each finished part of a reply, with no model and no prompt."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from sqz_sim.readers.opencode.messages import Info, Message, Part, Session, Times
from sqz_sim.readers.opencode.steps import session_steps
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step, Total
from sqz_sim.trace.schema import Recorder

_MARK = re.compile(rb'"type"\s*:\s*"step_(?:start|finish)"')
_PARTS = ("step_start", "step_finish", "text", "reasoning", "tool_use")


class _Event(Struct, gc=False, rename={"session": "sessionID"}):
    type: str
    session: str
    timestamp: float | None = None
    part: Part | None = None
    error: object = None


def recognises(head: bytes) -> bool:
    return b'"sessionID"' in head and _MARK.search(head) is not None


def read(source: Source) -> Iterator[Step | Total]:
    replies: dict[str, list[Message]] = {}
    seen: set[int] = set()
    for event in source.records(_Event, lambda line: line.get("type") in _PARTS):
        if (identity := xxh3_64_intdigest(msgspec.json.encode(event))) not in seen:
            seen.add(identity)
            _add(event, replies.setdefault(event.session, []))
    for name, messages in replies.items():
        yield from session_steps(Session(name), messages)


def _add(event: _Event, replies: list[Message]) -> None:
    if event.type == "error" and replies:
        replies[-1].info.error = event.error
    if (part := event.part) is None or event.type not in _PARTS:
        return
    is_finished = not replies or replies[-1].parts[-1].type == "step-finish"
    if part.type == "tool" and replies and is_finished:
        # A tool may end after the reply that called it.
        replies[-1].parts.insert(-1, part)
    elif is_finished or part.type == "step-start":
        replies.append(Message(Info("assistant", time=Times(event.timestamp)), [part]))
    else:
        replies[-1].parts.append(part)


# OpenCode keeps the same requests in its database, with their models and other times.
READER = Reader(name="opencode-run", recognises=recognises, read=read, recorder=Recorder.OBSERVER)
