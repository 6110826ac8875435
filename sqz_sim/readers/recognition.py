"""Tells a file's format from its first bytes, and which other files go with it."""

import contextlib
import glob
import re
from pathlib import Path

from sqz_sim.core.errors import InputError
from sqz_sim.readers.registry import Reader, readers
from sqz_sim.readers.source import HEAD_BYTES, SHORT_HEAD_BYTES, SQLITE_MAGIC, Source

# A first record can be long, such as a pasted image, with the telling keys at its end.
_LONG_HEAD_BYTES = 16 * 2**20
# Most files are named after a session. They hold their conversations whole and are not worth opening to ask.
_AN_AGENTS_LOG = re.compile(r"(?:^agent-|^[\da-f]{10}|[\da-f]{8}-[\da-f]{4}-).*\.jsonl")


def recognise(source: Source) -> Reader | None:
    if reader := _reader_for(source.head(SHORT_HEAD_BYTES), is_short=True):
        return reader
    head = source.head()
    reader = _reader_for(head)
    if reader is None and len(head) == HEAD_BYTES and is_structured(head):
        reader = _reader_for(source.head(_LONG_HEAD_BYTES))
    if reader is None and head.startswith(SQLITE_MAGIC):
        # A young database has its tables only in the write-ahead log.
        with contextlib.suppress(FileNotFoundError):
            reader = _reader_for(head + Source(Path(f"{source.path.resolve()}-wal")).head(_LONG_HEAD_BYTES))
    return reader


def is_structured(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in b"{[" or head.startswith(SQLITE_MAGIC)


def _reader_for(head: bytes, is_short: bool = False) -> Reader | None:
    asked = (reader for reader in readers() if not (is_short and reader.is_general))
    return next((reader for reader in asked if reader.recognises(head)), None)


def is_transcript(path: Path) -> bool:
    """Whether a reader would take the file, alone or as a part of a session."""
    try:
        if Source(path).head(SHORT_HEAD_BYTES).startswith(b"<!doctype html>"):
            # Most often the last run's report, which is not worth importing every reader for.
            return False
        return recognise(Source(path)) is not None or any(reader.is_companion(path) for reader in readers())
    except (OSError, InputError):
        return False


def subagent_folders(path: Path) -> list[Path]:
    try:
        reader = recognise(source := Source(path))
        return reader.subagent_folders(source) if reader else []
    except (OSError, InputError):
        return []


def belongs_with_siblings(path: Path) -> bool:
    if _AN_AGENTS_LOG.search(path.name):
        return False
    try:
        source = Source(path)
        return any(reader.is_fragment(source) for reader in readers())
    except (OSError, InputError):
        return False


def companions(path: Path) -> list[tuple[Path, str]]:
    """The other files that reading this one may open, each as a folder and a glob."""
    try:
        found = [each for reader in readers() for each in reader.companions(path)]
        if ".jsonl" not in path.suffixes and (log := Path(f"{path.resolve()}-wal")).exists():
            found.append((log.parent, glob.escape(log.name)))
    except (OSError, InputError, RuntimeError):
        return []
    return found
