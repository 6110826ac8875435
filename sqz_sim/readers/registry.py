"""The known formats, and reading one file of any of them into a trace."""

import contextlib
import importlib
import os
import re
import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Protocol, cast

from sqz_sim.core.errors import InputError, TooLargeError
from sqz_sim.readers.source import HEAD_BYTES, SHORT_HEAD_BYTES, SQLITE_MAGIC, Source
from sqz_sim.trace import FileStatus, Piece, digest
from sqz_sim.trace.builder.assemble import build_threads
from sqz_sim.trace.builder.conversation import Step
from sqz_sim.trace.schema import FileRow, pack

# Tried in this order, and imported only when tried.
MODULES = ("atif", "codex", "claude_code", "squeezy", "pi", "opencode", "gemini_cli", "api_log")

# A first record can be long, such as a pasted image, with the telling keys at its end.
_LONG_HEAD_BYTES = 16 * 2**20
_ONE_CALL = re.compile(rb'\A[^\[]*?"(?:messages"\s*:\s*\[\s*\{\s*"(?:role|content)"|call_type"|request"\s*:\s*\{)')


class Reader(Protocol):
    NAME: str

    def recognises(self, head: bytes) -> bool: ...

    def usual_folders(self) -> list[Path]: ...

    def read(self, source: Source) -> Iterable[Step]: ...


def readers() -> Iterator[Reader]:
    return map(_reader, MODULES)


@cache
def _reader(module: str) -> Reader:
    return cast(Reader, importlib.import_module(f"sqz_sim.readers.{module}"))


def read_alone(path: Path, named: bool, show_paths: bool) -> list[Piece]:
    """A file that the user `named` must be a transcript. One found in a folder is counted if it is not."""
    return _read(path, named, show_paths, lambda reader, source: reader.read(source))


def belongs_with_siblings(path: Path) -> bool:
    """Whether the file may hold a single API call, whose conversation goes on in the files beside it."""
    if ".jsonl" in path.name.lower():
        return False
    try:
        return _ONE_CALL.search(Source(path).head(SHORT_HEAD_BYTES)) is not None
    except (OSError, InputError):
        return False


def is_transcript(path: Path) -> bool:
    """Whether a reader would take the file, alone or as a part of a session."""
    try:
        if Source(path).head(SHORT_HEAD_BYTES).startswith(b"<!doctype html>"):
            # Most often the last run's report, which is not worth importing every reader for.
            return False
        from sqz_sim.readers.squeezy import is_beside_tape

        return is_beside_tape(path) or _recognise(Source(path)) is not None
    except (OSError, InputError):
        return False


def read_together(paths: Iterable[Path], named: bool, show_paths: bool) -> list[Piece]:
    """Like `read_alone` on each, but API calls are joined into conversations across the files."""
    from sqz_sim.readers import api_log
    from sqz_sim.readers.api_log.calls import CallLog

    log, pooled = CallLog(), []

    def pool(reader: Reader, source: Source) -> Iterable[Step]:
        if reader.NAME != api_log.NAME:
            return reader.read(source)
        log.add(source)
        pooled.append(str(source.path.absolute()))
        return ()

    pieces = [piece for path in paths for piece in _read(path, named, show_paths, pool)]
    return pieces + build_threads(log.steps(), api_log.NAME, digest(min(pooled, default="")), show_paths)


def _read(
    path: Path, named: bool, show_paths: bool, steps_of: Callable[[Reader, Source], Iterable[Step]]
) -> list[Piece]:
    location = str(path.absolute())
    row, source, threads, names = FileRow(digest(location), FileStatus.IGNORED), Source(path), [], {}
    try:
        row.bytes = source.status.st_size
        if stat.S_ISDIR(source.status.st_mode):
            os.listdir(path)  # noqa: PTH208
            raise InputError(f"{path}: a link back to a folder above it. Remove the link.")
        if reader := _recognise(source):
            threads = build_threads(steps_of(reader, source), reader.NAME, row.path, show_paths)
        # Prose or code that only quotes a log's keys is no transcript.
        if reader and (threads or _is_structured(source.head())):
            row.status, row.source = FileStatus.READ, digest(reader.NAME)
            row.skipped_lines, row.first_skipped_line = source.skipped_lines, source.first_skipped_line
            names[row.source] = reader.NAME
        elif named:
            raise InputError(f"{path}: {_why_not(source.head())}")
    except (OSError, InputError, RecursionError, MemoryError, struct.error) as error:
        refusal = _refusal(error, source)
        if named:
            raise InputError(refusal) from None
        # The cause is shown without --show-paths, so it must name no file.
        before, _, said = refusal.partition(f"{path}: ")
        cause = "a file beside it cannot be read" if before else said.partition(". ")[0]
        row.status, row.source = FileStatus.UNREADABLE, digest(cause)
        names[row.source] = cause
    if show_paths:
        names[row.path] = location.encode(errors="replace").decode()
    return [*threads, Piece({"files": pack("files", [row])}, names)]


def _refusal(error: Exception, source: Source) -> str:
    if isinstance(error, OSError):
        return f"{source.path}: {error.strerror or 'cannot be read'}. Check the path."
    if isinstance(error, TooLargeError):
        return f"{source.path}: {error}"
    if isinstance(error, struct.error):
        return f"{source.path}: a size or count of over 2 billion. Remove the record that holds it."
    if isinstance(error, MemoryError):
        return f"{source.path}: too large for the memory at hand. Split it, or use fewer --workers."
    return str(source.too_deep() if isinstance(error, RecursionError) else error)


def _recognise(source: Source) -> Reader | None:
    if reader := _reader_for(source.head(SHORT_HEAD_BYTES)):
        return reader
    head = source.head()
    reader = _reader_for(head)
    if reader is None and len(head) == HEAD_BYTES and _is_structured(head):
        reader = _reader_for(source.head(_LONG_HEAD_BYTES))
    if reader is None and head.startswith(SQLITE_MAGIC):
        # A young database has its tables only in the write-ahead log.
        with contextlib.suppress(FileNotFoundError):
            reader = _reader_for(head + Source(Path(f"{source.path.resolve()}-wal")).head(_LONG_HEAD_BYTES))
    return reader


def _is_structured(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in b"{[" or head.startswith(SQLITE_MAGIC)


def _reader_for(head: bytes) -> Reader | None:
    return next((reader for reader in readers() if reader.recognises(head)), None)


def _why_not(head: bytes) -> str:
    if not head.strip():
        return "the file is empty. Give a transcript that holds at least one request."
    cause = "binary or UTF-16 data, not a UTF-8 transcript" if b"\0" in head else "not a transcript in a known format"
    return f"{cause}. Known formats: {', '.join(reader.NAME for reader in readers())}."
