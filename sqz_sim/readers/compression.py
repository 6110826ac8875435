"""gzip, zstd and UTF-16 files as plain UTF-8, up to the size limit."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from sqz_sim.core.errors import InputError
from sqz_sim.readers import limits

BUFFER_BYTES = 2**18
# zstd can expand 32,000 times over, so it is fed little at a time.
_ZSTD_INPUT_BYTES = 1024
_CUT_OFF = b"?"
"""Stands for whatever is lost, so that the last line is counted as skipped wherever the cut falls."""


def decompressed(file: io.BufferedReader, path: Path) -> io.BufferedReader:
    magic = file.peek(4)[:4]
    if magic.startswith(b"\x1f\x8b"):
        chunks = _gzip_chunks(file)
    elif magic == b"\x28\xb5\x2f\xfd":
        chunks = _zstd_chunks(file)
    else:
        return file
    return io.BufferedReader(_Stream(_bounded(chunks, path)), BUFFER_BYTES)


def as_utf8(file: io.BufferedReader) -> IO[bytes]:
    """Windows PowerShell's `>` saves UTF-16."""
    encoding = json.detect_encoding(file.peek(4)[:4])
    if encoding.startswith("utf-8"):
        return file
    texts = codecs.iterdecode(iter(partial(file.read, BUFFER_BYTES), b""), encoding, "replace")
    return io.BufferedReader(_Stream(text.encode() for text in texts), BUFFER_BYTES)


def _gzip_chunks(file: IO[bytes]) -> Iterator[bytes]:
    stream = gzip.GzipFile(fileobj=file)
    while chunk := stream.read1(BUFFER_BYTES):
        yield chunk


def _zstd_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The library's stream reader takes a cut-off frame for a whole one."""
    import zstandard

    decompressor, frame = zstandard.ZstdDecompressor(), None
    while data := file.read(_ZSTD_INPUT_BYTES):
        while data:
            frame = frame or decompressor.decompressobj()
            yield frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError


def _bounded(chunks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    size = 0
    try:
        for chunk in filter(None, chunks):
            size += len(chunk)
            if size > limits.MAX_DECOMPRESSED_BYTES:
                limit = limits.MAX_DECOMPRESSED_BYTES >> 30
                raise InputError(f"{path}: over {limit} GB when decompressed. Decompress or split it first.")
            yield chunk
    except (InputError, MemoryError):
        raise
    except Exception as error:  # gzip, zlib and zstandard share no error class.
        if not size:
            raise InputError(f"{path}: cannot be decompressed. Copy the file again.") from error
        yield _CUT_OFF


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(rest))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count
