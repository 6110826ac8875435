"""How much one file may hold. Each limit is well above real logs, and docs/formats.md lists them all."""

import contextlib
import re
import sys
import traceback
from collections.abc import Iterator

MAX_LINE_BYTES = 128 * 2**20
MAX_DOCUMENT_BYTES = 2**30
MAX_DECOMPRESSED_BYTES = 2 * 2**30
MAX_SKIPPED_LINES = 100_000
MAX_NESTING = 1000
MAX_LINE_VALUES = 2_000_000

LINES_OF_ANY_FILE = 500_000
MAX_LINES = 5_000_000
# A real line has a time or an id of its own, which no compressor can pack into less.
_DISK_BYTES_A_LINE = 16
_VALUES_A_LINE = 16
# An empty array takes 3 bytes in a file and 64 once it is decoded. Real logs have over 20 bytes a value.
_BYTES_A_VALUE = 8
_UP_TO_A_VALUE = rb'(?:[^"\[{,]++|"(?:[^"\\]++|\\.)*+")*+[\[{,]'


def most_lines(disk_bytes: int) -> int:
    return min(MAX_LINES, max(LINES_OF_ANY_FILE, disk_bytes // _DISK_BYTES_A_LINE))


def most_values(disk_bytes: int) -> int:
    """In one JSON document. Only a compressed one can pass this."""
    return max(LINES_OF_ANY_FILE * _VALUES_A_LINE, disk_bytes)


def most_held_values(size: int) -> int:
    """In a JSON document of this many bytes."""
    return max(MAX_LINE_VALUES, size // _BYTES_A_VALUE)


def has_more_values(data: bytes, most: int) -> bool:
    """Counts the commas and opening brackets of JSON, and only if there are many leaves out those in strings."""
    if len(data) <= most or sum(map(data.count, b",[{")) <= most:
        return False
    return re.match(b"(?:%b){%d}+" % (_UP_TO_A_VALUE, most + 1), data) is not None


@contextlib.contextmanager
def fixed_nesting() -> Iterator[None]:
    """On Python 3.11 the parsers nest until the recursion limit stops them, so leave them the same room everywhere."""
    before = sys.getrecursionlimit()
    # Calls through C count too, so the frames give only a first guess at the depth.
    sys.setrecursionlimit(guess := sum(1 for _ in traceback.walk_stack(None)) * 2 + MAX_NESTING)
    sys.setrecursionlimit(guess - _room() + MAX_NESTING)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def _room(depth: int = 0) -> int:
    try:
        return _room(depth + 1)
    except RecursionError:
        return depth
