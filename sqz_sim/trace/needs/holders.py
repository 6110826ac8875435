"""Which of a context's texts hold a quote."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice

from ahocorasick_rs import BytesAhoCorasick, Implementation
from msgspec import Struct
from stringzilla import Str

from sqz_sim.trace.builder.tool_use import ToolUse
from sqz_sim.trace.needs.places import holds, is_short, longest_line

# Scanning for each quote is quadratic, but faster than an automaton unless both the quotes and the text exceed these.
MAX_SCANS, MAX_SCANNED_BYTES = 500, 400_000
# This keeps the work linear where thousands of texts have one line and thousands of calls quote it.
MAX_CHECKED = 256
_NEVER_IN_TEXT = b"\xff"


class Text(Struct, gc=False, eq=False):
    """A block's text, carried from request `first` until just before `end`."""

    block: int
    first: int
    end: int
    data: bytes
    removable: bool = False
    is_result: bool = False
    new_call: ToolUse | None = None


_Having = Callable[[bytes, int], Iterator[Text]]
"""Gives the texts that have a line, among the first so many, newest first."""


class Holders:
    def __init__(self, texts: Sequence[Text], quotes: Sequence[bytes]) -> None:
        self._firsts = [text.first for text in texts]
        is_large = len(quotes) > MAX_SCANS and sum(len(text.data) for text in texts) > MAX_SCANNED_BYTES
        self._having = _indexed(texts, quotes) if is_large else _scanned(texts)

    def of(self, quote: bytes, before: int, most: int = MAX_CHECKED) -> Iterator[Text]:
        """Those sent before this request, newest first."""
        count = bisect_left(self._firsts, before)
        if not is_short(quote):
            return islice(self._having(quote, count), most)
        likely = islice(self._having(longest_line(quote), count), MAX_CHECKED)
        return islice((text for text in likely if holds(text.data, quote)), most)


def _scanned(texts: Sequence[Text]) -> _Having:
    starts = list(accumulate([len(text.data) + 1 for text in texts], initial=0))
    last_place = Str(_NEVER_IN_TEXT.join([text.data for text in texts])).rfind

    def having(line: bytes, count: int) -> Iterator[Text]:
        while count and (at := last_place(line, 0, starts[count])) >= 0:
            count = bisect_right(starts, at) - 1
            yield texts[count]

    return having


def _indexed(texts: Sequence[Text], quotes: Sequence[bytes]) -> _Having:
    lines = list(set(map(longest_line, quotes)))
    search = BytesAhoCorasick(lines, implementation=Implementation.ContiguousNFA).find_matches_as_indexes
    numbers = defaultdict(list)
    for number, text in enumerate(texts):
        for line in {found[0] for found in search(text.data, overlapping=True)}:
            numbers[lines[line]].append(number)

    def having(line: bytes, count: int) -> Iterator[Text]:
        found = numbers.get(line, ())
        return (texts[found[at]] for at in reversed(range(bisect_left(found, count))))

    return having
