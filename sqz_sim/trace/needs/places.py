"""Where a text holds a quote. A long one may stand anywhere; a number or a short passage must be whole words."""

import re
from collections.abc import Iterator

from stringzilla import Str

from sqz_sim.trace.needs.words import WORD_BYTES

_AFTER_LINE_NUMBER = (b"\t", "→".encode())
# Indentation, blank lines, and what a read, a search or a diff puts before a line.
_BETWEEN_LINES = re.compile(r"[\s\d:|+→-]*".encode())
_MAX_BYTES_BETWEEN = 200


def is_short(quote: bytes) -> bool:
    return quote.endswith(b"\n") or quote.isdigit()


def longest_line(quote: bytes) -> bytes:
    return max(quote.split(b"\n"), key=len)


def holds(data: bytes, quote: bytes) -> bool:
    return any(_whole_words(data, quote)) if is_short(quote) else quote in data


def places(data: bytes, quotes: list[bytes]) -> list[tuple[int, int]]:
    """The first and the last place of a run of quotes that the text holds, since a cap keeps a head and a tail."""
    longest = max(quotes, key=len)
    if is_short(longest):
        found = list(_whole_words(data, longest))
        return sorted({found[0], found[-1]})
    text, at, found = Str(data), quotes.index(longest), []
    for start in sorted({text.find(longest), text.rfind(longest)}):
        end = start + len(longest)
        for quote in reversed(quotes[:at]):
            start = before if (before := data.rfind(quote, 0, start + len(quote) - 1)) >= 0 else start
        for quote in quotes[at + 1 :]:
            end = after + len(quote) if (after := data.find(quote, max(start, end - len(quote) + 1))) >= 0 else end
        found.append((start, end))
    return found


def _whole_words(data: bytes, quote: bytes) -> Iterator[tuple[int, int]]:
    """A read's line number does not count: a long read holds every number by chance."""
    first, *rest = quote.rstrip().split(b"\n")
    start = -1
    while (start := data.find(first, start + 1)) >= 0:
        end = start + len(first)
        for line in rest:
            at = data.find(line, end, end + _MAX_BYTES_BETWEEN)
            if at < 0 or not _BETWEEN_LINES.fullmatch(data, end, at):
                break
            end = at + len(line)
        else:
            is_line_number = first.isdigit() and data.startswith(_AFTER_LINE_NUMBER, end)
            if not (is_line_number or _is_inside_word(data, start) or _is_inside_word(data, end)):
                yield start, end


def _is_inside_word(data: bytes, at: int) -> bool:
    return 0 < at < len(data) and data[at - 1] in WORD_BYTES and data[at] in WORD_BYTES
