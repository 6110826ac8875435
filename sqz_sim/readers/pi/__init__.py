"""pi's session logs: a header, then entries that form a list in version 1 and a tree from version 2."""

import os
import re
from pathlib import Path

from sqz_sim.readers.pi.entries import Entry
from sqz_sim.readers.pi.session import NAME, Session
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import Source
from sqz_sim.trace.builder.conversation import Step, Total

_HEADER = re.compile(rb'[^{]{0,64}\{(?=[^{}]*"type"\s*:\s*"session")(?=[^{}]*"(?:cwd|version)"\s*:)')
_USAGE = re.compile(rb'"usage"\s*:\s*\{[^{}]*"cacheRead"\s*:')
_BEAR_ON_THE_BILL = ("session", "message", "compaction", "branch_summary", "context_edit", "usage")


def recognises(head: bytes) -> bool:
    return _HEADER.match(head) is not None or (b'"stopReason"' in head and _USAGE.search(head) is not None)


def usual_folders() -> list[Path]:
    agent = Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi" / "agent")
    return [Path(os.environ.get("PI_CODING_AGENT_SESSION_DIR") or agent / "sessions").expanduser()]


def read(source: Source) -> list[Step | Total]:
    sessions: list[list[Entry]] = []
    seen: dict[tuple[object, ...], Entry] = {}
    for entry in source.records(Entry, lambda line: line.get("type") in _BEAR_ON_THE_BILL):
        message = entry.message
        identity = (entry.type, entry.id, entry.timestamp, message and (message.role, message.tool_call_id))
        if seen.get(identity) != entry:
            seen[identity] = entry
            if entry.type == "session" or not sessions:
                sessions.append([])
            sessions[-1].append(entry)
    return [record for entries in sessions for record in Session(entries).records()]


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
