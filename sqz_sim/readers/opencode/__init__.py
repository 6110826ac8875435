"""OpenCode's sessions, from `opencode export` or from its SQLite database."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sqz_sim.readers.opencode.messages import Export, Message
from sqz_sim.readers.opencode.steps import session_steps
from sqz_sim.readers.registry import Reader
from sqz_sim.readers.source import SQLITE_MAGIC, Source
from sqz_sim.trace.builder.conversation import Step

NAME = "opencode"

_EXPORT = re.compile(rb'"info"\s*:\s*\{')
_TABLES = re.compile(rb"CREATE TABLE \W?(?:part\W?\s*\([^()]*message_id|session_message\b)", re.IGNORECASE)


def recognises(head: bytes) -> bool:
    if head.startswith(SQLITE_MAGIC):
        return _TABLES.search(head) is not None
    return b'"ses_' in head and (b'"messages"' in head or b'"parts"' in head) and _EXPORT.search(head) is not None


def usual_folders() -> list[Path]:
    """The databases themselves, since the folder also holds credentials and snapshots of the user's code."""
    folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"
    if chosen := os.environ.get("OPENCODE_DB"):
        return [folder / chosen]
    return [folder / "opencode.db", *sorted(folder.glob("opencode-*.db"))]


def read(source: Source) -> Iterator[Step]:
    if source.head(len(SQLITE_MAGIC)) == SQLITE_MAGIC:
        from sqz_sim.readers.opencode.database import sessions

        for session, messages in sessions(source):
            yield from session_steps(session, messages)
    else:
        export = source.document(Export)
        yield from session_steps(export.info, list(source.each(export.messages, Message)))


READER = Reader(name=NAME, recognises=recognises, read=read, usual_folders=usual_folders)
