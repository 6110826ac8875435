"""OpenCode's sessions, from `opencode export` or from its SQLite database."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sqz_sim.readers.opencode.messages import Export, Message, Session
from sqz_sim.readers.opencode.steps import session_steps
from sqz_sim.readers.opencode.version_2 import Row, as_messages
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import SQLITE_MAGIC, Source
from sqz_sim.trace.builder.conversation import Step, Total

NAME = "opencode"

_EXPORT = re.compile(rb'"info"\s*:\s*\{')
_TABLES = re.compile(rb"CREATE TABLE \W?(?:part\W?\s*\([^()]*message_id|session_message\b)", re.IGNORECASE)


def recognises(head: bytes) -> bool:
    if head.startswith(SQLITE_MAGIC):
        return _TABLES.search(head) is not None
    # A scrubber may have hidden the session's id.
    is_ours = any(mark in head for mark in (b'"ses_', b'"directory"'))
    return is_ours and (b'"messages"' in head or b'"parts"' in head) and _EXPORT.search(head) is not None


def usual_folders() -> list[Path]:
    """The databases themselves, since the folder also holds credentials and snapshots of the user's code."""
    folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"
    if chosen := os.environ.get("OPENCODE_DB"):
        return [folder / chosen]
    return [folder / "opencode.db", *sorted(folder.glob("opencode-*.db"))]


def read(source: Source) -> Iterator[Step | Total]:
    for session, messages in _sessions(source):
        yield from session_steps(session, messages)


def _sessions(source: Source) -> Iterable[tuple[Session, list[Message]]]:
    if source.head(len(SQLITE_MAGIC)) == SQLITE_MAGIC:
        from sqz_sim.readers.opencode.database import sessions

        return sessions(source)
    export = source.document(Export)
    # Only version 2 has a location.
    if export.info.location:
        return [(export.info, list(as_messages(source.each(export.messages, Row))))]
    return [(export.info, list(source.each(export.messages, Message)))]


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
