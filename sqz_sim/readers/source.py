"""One transcript file: its bytes, decompressed, as typed JSON records, with a count of those that are unreadable."""

import contextlib
import io
import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar, cast

import msgspec
from msgspec import Meta

from sqz_sim.core.errors import InputError
from sqz_sim.readers import limits
from sqz_sim.readers.compression import BUFFER_BYTES, as_utf8, decompressed
from sqz_sim.trace.builder.conversation import being_read

T = TypeVar("T")
Matters = Callable[[dict[str, Any]], bool]

SHORT_HEAD_BYTES = 4096
HEAD_BYTES = 64 * 2**10
SQLITE_MAGIC = b"SQLite format 3\0"

Tokens = Annotated[int, Meta(ge=0, le=100_000_000)]
"""A count in a log. One outside this range makes its record unreadable."""
TokenSum = Annotated[int, Meta(ge=0, le=20_000_000_000)]
"""The same for a total over many requests."""

# A count's key, or the start of a record that ends in counts.
_HOLDS_USAGE = re.compile(
    rb'[".](?:\w{0,20}(?:[uU]sage|[tT]okens)\w{0,20}|token_count|assistant|request|call_type|resourceSpans)"'
)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_LATEST_MS = 4_102_444_800_000
# Python writes NaN, which JSON lacks. As text it spoils only a record that needs the number.
_LENIENT = json.JSONDecoder(strict=False, parse_constant=str)
_SPACE = re.compile(r"[\s\ufeff\x00]*")
_BOM = b"\xef\xbb\xbf"
_NOT_LINES = re.compile(rb'(?:\xef\xbb\xbf)?\s*+(?:(?P<array>\[\s*+\{)|\{\r?\n\s+")')
_INDENTED_RECORD = re.compile(rb"\S.*?(?:\n\}|\Z)", re.DOTALL)


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.line_number = 0
        self.is_midway = False
        """Whether `line_number` is that of the record in hand."""
        self.skipped_lines = 0
        self.first_skipped_line = 0
        self.skipped_usage = 0
        self.unlogged_calls = 0
        """Calls that logged no usage, for a reader that has no step to count them on."""
        self.ignores_counts = False
        """Set by a reader that passes over counts on purpose, as when another log holds those requests."""
        self.refers_to_others = False
        """Set by a reader that looks for other files which this one names. No stamp covers those."""
        self._repaired = 0
        self._is_plain = False
        """Once it has been opened, whether it is UTF-8 and not compressed."""
        self._heads: dict[int, bytes] = {}

    @cached_property
    def status(self) -> os.stat_result:
        return self.path.stat()

    def skip(self, lost: bytes | None = None) -> None:
        """Count the current line or record as unreadable. Unless what is `lost` shows otherwise, it held usage."""
        self.skipped_usage += lost is None or _HOLDS_USAGE.search(lost) is not None
        self.skipped_lines += 1
        self.first_skipped_line = self.first_skipped_line or self.line_number
        if self.skipped_lines > limits.MAX_SKIPPED_LINES:
            raise InputError(f"{self.path}: over {limits.MAX_SKIPPED_LINES:,} unreadable lines. Copy the file again.")

    @contextlib.contextmanager
    def open(self, buffer_bytes: int = BUFFER_BYTES) -> Iterator[IO[bytes]]:
        if not stat.S_ISREG(self.status.st_mode):
            # Opening a pipe would wait for ever.
            raise InputError(f"{self.path}: not a regular file. Save the transcript to a file first.")
        with self.path.open("rb", buffer_bytes) as file:
            plain = file if self._is_plain else as_utf8(decompressed(cast(io.BufferedReader, file), self.path))
            self._is_plain = plain is file
            yield plain

    def head(self, size: int = HEAD_BYTES) -> bytes:
        """The first bytes, by which readers know their format."""
        if size not in self._heads:
            with self.open(SHORT_HEAD_BYTES) as file:
                self._heads[size] = file.read(size)
        return self._heads[size]

    def records(self, shape: type[T], matters: Matters = lambda _: True) -> Iterator[T]:
        """Each line as `shape`. A line of another shape is counted as skipped if it `matters`.

        The same records may also come as one JSON array, or each indented over several lines.
        """
        self.line_number = 0
        being_read.set(self)
        layout = _NOT_LINES.match(self.head(SHORT_HEAD_BYTES))
        if layout is None:
            return self._lines(shape, matters)
        if layout["array"]:
            return self.each(self.document(list[msgspec.Raw]), shape, matters)
        return self.each((found[0] for found in _INDENTED_RECORD.finditer(self._whole())), shape, matters)

    def _lines(self, shape: type[T], matters: Matters) -> Iterator[T]:
        decode = msgspec.json.Decoder(shape, strict=False).decode
        with self.open() as file:
            # Only a file that could hold an overlong line pays for measuring each.
            small = file.seekable() and self.status.st_size < limits.MAX_LINE_BYTES
            lines = file if small else iter(partial(file.readline, limits.MAX_LINE_BYTES), b"")
            most, most_values = limits.most_lines(self.status.st_size), limits.MAX_LINE_VALUES
            self.is_midway = True
            for self.line_number, line in enumerate(islice(lines, most), 1):
                if len(line) > most_values and limits.has_more_values(line, most_values):
                    raise self._too_dense(f"line {self.line_number:,}", most_values)
                try:
                    record = decode(line)
                except _UNREADABLE:
                    if len(line) == limits.MAX_LINE_BYTES:
                        self.skip()
                        while line and not line.endswith(b"\n"):
                            line = file.readline(BUFFER_BYTES)
                    elif not line.isspace():
                        yield from self._recover(line, decode, matters)
                else:
                    yield record
            self.is_midway = False
            if self.line_number == most and file.read(1):
                raise self._too_many("lines", self.line_number)

    def document(self, shape: type[T]) -> T:
        """The whole file as one JSON value."""
        being_read.set(self)
        data = self._whole()
        decode = msgspec.json.Decoder(shape, strict=False).decode
        try:
            try:
                return decode(data)
            except (msgspec.DecodeError, ValueError):
                return decode(_clean(_LENIENT.decode(data.decode("utf-8", "replace"))))
        except RecursionError:
            raise self.too_deep() from None
        except (msgspec.DecodeError, ValueError) as error:
            cause = "unexpected content" if isinstance(error, msgspec.ValidationError) else "broken or cut-off JSON"
            raise InputError(f"{self.path}: {cause}. Export or copy the file again.") from None

    def each(
        self, values: Iterable[msgspec.Raw | bytes], shape: type[T], matters: Matters = lambda _: True
    ) -> Iterator[T]:
        """The records inside a document or a database as `shape`, so that a bad one costs only itself."""
        being_read.set(self)
        decode = msgspec.json.Decoder(shape, strict=False).decode
        most = limits.most_lines(self.status.st_size)
        for number, value in enumerate(values):
            if number == most:
                raise self._too_many("records", most)
            try:
                record = decode(value)
            except _UNREADABLE:
                yield from self._recover(bytes(value) or b"null", decode, matters)
            else:
                yield record

    def too_deep(self) -> InputError:
        return InputError(f"{self.path}: JSON nested too deeply. Remove that value, or leave the file out.")

    def _too_many(self, things: str, most: int) -> InputError:
        return InputError(f"{self.path}: over {most:,} {things}, too many for its size. Decompress or split it first.")

    def _too_dense(self, what: str, most: int) -> InputError:
        return InputError(f"{self.path}: {what} has over {most:,} JSON values. Remove the record that holds them.")

    def _whole(self) -> bytes:
        """Measured before it is held, so that refusing it takes no memory."""
        size = self.status.st_size if self._is_plain else self._unpacked_size()
        if max(size, self.status.st_size) > limits.MAX_DOCUMENT_BYTES:
            limit = limits.MAX_DOCUMENT_BYTES >> 30
            raise InputError(f"{self.path}: a JSON document over {limit} GB. Export less at a time.")
        with self.open() as file:
            data = file.read(size).removeprefix(_BOM)
        if limits.has_more_values(data, most := limits.most_held_values(size)):
            raise self._too_dense("the document", most)
        return data

    def _unpacked_size(self) -> int:
        """As far as the limit of a document."""
        size, values, most = 0, 0, limits.most_values(self.status.st_size)
        with self.open() as file:
            while size <= limits.MAX_DOCUMENT_BYTES and (chunk := file.read(BUFFER_BYTES)):
                size, values = size + len(chunk), values + chunk.count(b",")
                if values > most:
                    raise self._too_many("values", most)
        return size

    def _recover(self, line: bytes, decode: Callable[[bytes], T], matters: Matters) -> Iterator[T]:
        """The slow path: a byte-order mark, a lone surrogate, or several objects with no line break between."""
        text = line.decode("utf-8", "replace")
        at = 0
        while (space := _SPACE.match(text, at)) and space.end() < len(text):
            self._repaired += 1
            if self._repaired > limits.most_lines(self.status.st_size):
                raise self._too_many("records", self._repaired - 1)
            value, start = None, space.end()
            try:
                value, at = _LENIENT.raw_decode(text, start)
                record = decode(_clean(value))
            except (*_UNREADABLE, ValueError):
                if not isinstance(value, dict):
                    self.skip(text[start:].encode())
                    return
                if matters(value):
                    self.skip(text[start:at].encode())
            else:
                yield record


def _clean(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")


def epoch_ms(time: Any) -> int | None:
    """An ISO time (UTC unless it names a zone), or seconds or milliseconds since 1970."""
    try:
        if isinstance(time, str):
            moment = datetime.fromisoformat(time)
            found = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
        else:
            found = round(time if time > 1e11 else time * 1000)
    except (ValueError, TypeError, OverflowError):
        return None
    return found if 0 < found < _LATEST_MS else None
