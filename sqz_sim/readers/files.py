"""Reads files of any known format into the rows of a trace, with a row for what became of each file."""

import os
import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sqz_sim.core.errors import InputError, TooLargeError
from sqz_sim.readers.lookalikes import understood
from sqz_sim.readers.recognition import is_structured, recognise
from sqz_sim.readers.registry import Joiner, Reader, known_formats
from sqz_sim.readers.source import SHORT_HEAD_BYTES, Source
from sqz_sim.trace import FileStatus, PackedRows, digest, is_unknown_model
from sqz_sim.trace.builder.assemble import build_threads
from sqz_sim.trace.builder.conversation import Step, Total
from sqz_sim.trace.schema import FileRow, pack


class Reading(NamedTuple):
    """The options that decide what a file gives."""

    show_paths: bool = False
    model: str | None = None
    """The model of the requests whose log names none."""


def read_alone(path: Path, named: bool, reading: Reading) -> list[PackedRows]:
    """A file that the user `named` must be a transcript. One found in a folder is counted if it is not."""
    return _read(path, named, reading, _records_of)


def _records_of(reader: Reader, source: Source) -> Iterable[Step | Total]:
    records = reader.read(source)
    return understood(records, source, reader.name) if is_structured(source.head(SHORT_HEAD_BYTES)) else records


def read_together(paths: Iterable[Path], named: bool, reading: Reading) -> list[PackedRows]:
    """Like `read_alone` on each, but a format's fragments are joined into conversations across the files."""
    joiners: dict[str, Joiner] = {}
    joined: dict[str, list[str]] = {}

    def join(reader: Reader, source: Source) -> Iterable[Step | Total]:
        if reader.joiner is None:
            return _records_of(reader, source)
        joiners.setdefault(reader.name, reader.joiner()).add(source)
        joined.setdefault(reader.name, []).append(str(source.path.absolute()))
        return ()

    packed = [each for path in paths for each in _read(path, named, reading, join)]
    for name, locations in joined.items():
        packed += _threads(joiners[name].steps(), name, digest(min(locations)), reading)
    return packed


def _read(
    path: Path, named: bool, reading: Reading, steps_of: Callable[[Reader, Source], Iterable[Step | Total]]
) -> list[PackedRows]:
    location = str(path.absolute())
    row, source, threads, names = FileRow(digest(location), FileStatus.IGNORED), Source(path), [], {}
    try:
        row.bytes = source.status.st_size
        if stat.S_ISDIR(source.status.st_mode):
            os.listdir(path)  # noqa: PTH208
            raise InputError(f"{path}: a link back to a folder above it. Remove the link.")
        if reader := recognise(source):
            threads = _threads(steps_of(reader, source), reader.name, row.path, reading)
        # Prose or code that only quotes a log's keys is no transcript.
        if reader and (threads or is_structured(source.head())):
            row.status, row.source = FileStatus.READ, digest(reader.name)
            row.skipped_lines, row.first_skipped_line = source.skipped_lines, source.first_skipped_line
            row.skipped_usage, row.unlogged_calls = source.skipped_usage, source.unlogged_calls
            row.refers_to_others = source.refers_to_others
            names[row.source] = reader.name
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
    if reading.show_paths:
        names[row.path] = location.encode(errors="replace").decode()
    return [*threads, PackedRows({"files": pack("files", [row])}, names)]


def _threads(steps: Iterable[Step | Total], source: str, path: int, reading: Reading) -> list[PackedRows]:
    return build_threads(_of_model(steps, reading.model) if reading.model else steps, source, path, reading.show_paths)


def _of_model(steps: Iterable[Step | Total], model: str) -> Iterator[Step | Total]:
    """Named before the builder sees them, since sizes depend on the model's tokenizer."""
    for step in steps:
        if is_unknown_model(step.model):
            step.model = model
        yield step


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


def _why_not(head: bytes) -> str:
    if not head.strip():
        return "the file is empty. Give a transcript that holds at least one request."
    cause = "binary data, not a transcript" if b"\0" in head else "not a transcript in a known format"
    return f"{cause}. Known formats: {known_formats()}."
