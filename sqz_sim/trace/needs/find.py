"""Finds the needs of one context: the blocks from a thread's start or a compaction until the next.

A quote is a line that an edit replaces, or a distinctive name in any call. It is a need if earlier blocks hold it and
layers could remove them all. What the user or the agent wrote is never removed, so repeating that is no need.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation
from msgspec import Struct

from sqz_sim.trace.needs.quotes import WORD_BYTES, Names, replaced_lines

# Text that more blocks have held is commonplace. The limit also keeps the work linear.
MAX_COPIES = 12
GONE = -1
"""The start and end of text that a transform has taken out of its result."""
_AFTER_LINE_NUMBER = (b"\t", "→".encode())
_first = attrgetter("first")


class Text(Struct, gc=False, eq=False):
    """A block's text, carried from request `first` until just before `end`."""

    block: int
    first: int
    end: int
    data: bytes
    removable: bool = False
    is_new_call: bool = False
    replaces: Sequence[bytes] = ()
    """The old text of each of a call's edits."""


class Copy(NamedTuple):
    block: int
    start_byte: int
    end_byte: int


class Need(NamedTuple):
    call: int
    quotes: list[bytes]
    """One name, or a run of an edit's lines. Each copy holds them all."""
    copies: list[Copy]


class _Quote(NamedTuple):
    call: Text
    text: bytes
    edit: int | None


def needs_of(context: Sequence[Text]) -> Iterator[Need]:
    """Removable blocks are searched first, since most quotes are in none of them."""
    if not (removable := [text for text in context if text.removable]):
        return
    quotes = list(_quotes(context, after=removable[0].first))
    in_results = _holders(removable, quotes)
    elsewhere = _holders([text for text in context if not text.removable], [q for q in quotes if q.text in in_results])
    needed = [(quote, _copies(quote, in_results[quote.text], elsewhere[quote.text])) for quote in quotes]
    for (call, _, copies), run in groupby(needed, lambda found: _run_of(*found)):
        if copies:
            lines = [quote.text for quote, _ in run]
            yield Need(call.block, lines, [copy for text in copies for copy in _places(text.block, text.data, lines)])


def copies_in(outputs: Mapping[int, bytes], need: Need) -> Iterator[Copy]:
    """Its copies once some results have these new bodies."""
    for block, recorded in groupby(need.copies, attrgetter("block")):
        if (data := outputs.get(block)) is None:
            yield from recorded
        elif all(_holds_number(data, quote) if quote.isdigit() else quote in data for quote in need.quotes):
            yield from _places(block, data, need.quotes)
        else:
            yield Copy(block, GONE, GONE)


def _quotes(context: Sequence[Text], after: int) -> Iterator[_Quote]:
    names = Names()
    for call in (text for text in context if text.is_new_call and text.first > after):
        for edit, replaced in enumerate(call.replaces):
            yield from (_Quote(call, line, edit) for line in replaced_lines(replaced))
        replaced = b"\n".join(call.replaces)
        yield from (_Quote(call, name, None) for name in names.new_in(call.data) if name not in replaced)


def _holders(texts: Sequence[Text], quotes: Sequence[_Quote]) -> dict[bytes, list[Text]]:
    """The texts that hold each quote, in order."""
    holders: dict[bytes, list[Text]] = defaultdict(list)
    if not quotes:
        return holders
    patterns = list({quote.text for quote in quotes})
    search = BytesAhoCorasick(patterns, implementation=Implementation.ContiguousNFA).find_matches_as_indexes
    for text in texts[: bisect_left(texts, quotes[-1].call.first, key=_first)]:
        for pattern in {found[0] for found in search(text.data, overlapping=True)}:
            if not patterns[pattern].isdigit() or _holds_number(text.data, patterns[pattern]):
                holders[patterns[pattern]].append(text)
    return holders


def _holds_number(data: bytes, number: bytes) -> bool:
    """Not inside a longer one, nor as a read's line number: a long read holds every number by chance."""
    at = -1
    while (at := data.find(number, at + 1)) >= 0:
        before, after = data[at - 1 : at] or b" ", data[at + len(number) : at + len(number) + 3] or b" "
        if before[0] not in WORD_BYTES and after[0] not in WORD_BYTES and not after.startswith(_AFTER_LINE_NUMBER):
            return True
    return False


def _copies(quote: _Quote, removable: list[Text], others: list[Text]) -> list[Text]:
    """Those in the prompt whose reply made the call. None if the quote would be there whatever layers removed."""
    before = quote.call.first
    if not removable:
        return []
    earlier = [bisect_left(texts, before, key=_first) for texts in (removable, others)]
    if sum(earlier) > MAX_COPIES or any(text.end >= before or text.is_new_call for text in others[: earlier[1]]):
        return []
    return [text for text in removable[: earlier[0]] if text.end >= before]


def _run_of(quote: _Quote, copies: list[Text]) -> tuple[Text, int | bytes, list[Text]]:
    """Successive lines of one edit that the same results hold are one need."""
    return quote.call, quote.text if quote.edit is None else quote.edit, copies


def _places(block: int, data: bytes, quotes: list[bytes]) -> Iterator[Copy]:
    """The first and the last place, since a cap keeps a result's head and tail."""
    longest = max(quotes, key=len)
    at = quotes.index(longest)
    for start in sorted({data.find(longest), data.rfind(longest)}):
        end = start + len(longest)
        for quote in reversed(quotes[:at]):
            start = found if (found := data.rfind(quote, 0, start)) >= 0 else start
        for quote in quotes[at + 1 :]:
            end = found + len(quote) if (found := data.find(quote, end)) >= 0 else end
        yield Copy(block, start, end)
