"""Where a tool call or result stands in its log. Asked for only a few, so reading does no more than note a line.

A reader that decodes line by line has noted the right one. In a document, or after a reader that first gathers its
records, the place is found by the text itself.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from sqz_sim.readers.source import SQLITE_MAGIC, Source
from sqz_sim.trace import Kind
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.needs.table import text_of

_HEAD_BYTES = 160
_MAY_BE_ESCAPED = re.compile(rb"([^\w .,:;-]+)")
# As in `\\u001b`, where JSON holds JSON.
_LONGEST_ESCAPE = 7


class Place(NamedTuple):
    path: Path
    line: int | None = None
    """None in a database."""
    column: int | None = None
    """In bytes, and only where the place was found by its text."""

    def __str__(self) -> str:
        return f"{self.path}" + f", line {self.line}" * bool(self.line) + f", column {self.column}" * bool(self.column)


def locate(item: Item, items: Sequence[Item], paths: Sequence[Path]) -> Place:
    """`items` are all that were read with it, in order, and `paths` their files."""
    own = item.log.path if item.log else paths[0]
    if head := _head(item):
        for path in dict.fromkeys([own, *paths]):
            found = list(_places(head, path, is_whole=item.kind is Kind.TOOL_RESULT))
            if any(place[:2] == (own, item.line) for place, _ in found):
                break
            if found:
                own_strings = [place for place, starts_string in found if starts_string]
                return _ranked(own_strings or [place for place, _ in found], *_rank(item, items, head))
    return Place(own, item.line or None)


def _head(item: Item) -> bytes:
    """The start of a result, or of the longest line of a call's arguments."""
    text = text_of(item)
    return (text if item.kind is Kind.TOOL_RESULT else max(text.split(b"\n"), key=len))[:_HEAD_BYTES]


def _rank(item: Item, items: Sequence[Item], head: bytes) -> tuple[int, int]:
    """Its number among those that start alike, and how many they are."""
    peers = (other for other in items if other.log is item.log and other.kind is item.kind)
    alike = [other for other in dict.fromkeys(peers) if other is item or (not other.carried and _head(other) == head)]
    return alike.index(item), len(alike)


def _ranked(found: list[Place], number: int, alike: int) -> Place:
    """Equal texts stand in the order in which they were read. Many more of them mean that lines repeat the history."""
    lines = (list(places) for _, places in groupby(found, attrgetter("line")) if len(found) > 2 * alike)
    times_logged = 1 if len(found) % alike else len(found) // alike
    in_order = found[min(number * times_logged, len(found) - 1)]
    return next((places[number] for places in lines if number < len(places)), in_order)


def _places(head: bytes, path: Path, is_whole: bool) -> Iterator[tuple[Place, bool]]:
    """Each with whether a string starts there. Text that `is_whole` is no mere part of a command."""
    first, *rest = _MAY_BE_ESCAPED.split(head)
    pattern = re.escape(first) + b"".join(
        rb"(?>.{%d,%d}?%s)" % (len(gap), len(gap) * _LONGEST_ESCAPE, re.escape(word))
        for gap, word in zip(rest[::2], rest[1::2], strict=True)
        if word
    )
    ends = rb'(?=["<\\])' if len(head) < _HEAD_BYTES and (not rest or rest[-1]) else b""
    search = re.compile(rb'(?:(?<=[">])|(?<=\\n|: ))' + pattern + ends if is_whole else pattern).finditer
    source, longest = Source(path), max(first, *rest[1::2], b"", key=len)
    if longest and not source.head().startswith(SQLITE_MAGIC):
        with source.open() as file:
            for number, line in enumerate(file, 1):
                for found in search(line) if longest in line else ():
                    yield Place(path, number, found.start() + 1), line.endswith(b'"', 0, found.start())
