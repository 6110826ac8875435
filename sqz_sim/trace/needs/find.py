"""Finds the needs of one context: the blocks from a thread's start or a compaction until the next.

A quote is text that an edit replaces, or a distinctive name in any call. It is a need if earlier blocks hold it and
layers could remove them all. What the user or the agent wrote is never removed, so repeating that is no need.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation
from msgspec import Struct

from sqz_sim.trace import Action
from sqz_sim.trace.builder.tool_use import ToolUse
from sqz_sim.trace.needs.places import holds, is_short, longest_line, places
from sqz_sim.trace.needs.quotes import Names, quotes_of
from sqz_sim.trace.needs.replaced import replaced_by

# A name that more blocks have held is commonplace. An edit needs its text all the same, from one of the newest.
MAX_COPIES = 12
GONE = -1
"""The start and end of text that a transform has taken out of its result."""
# A DFA searches twice as fast, but takes six times as long to build. This is in times the bytes of its patterns.
_TEXT_WORTH_A_DFA = 150
_first = attrgetter("first")


class Text(Struct, gc=False, eq=False):
    """A block's text, carried from request `first` until just before `end`."""

    block: int
    first: int
    end: int
    data: bytes
    removable: bool = False
    is_result: bool = False
    new_call: ToolUse | None = None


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


def needs_of(context: Sequence[Text], working_folder: str) -> Iterator[Need]:
    """Removable blocks are searched first, since most quotes are in none of them."""
    if not (removable := [text for text in context if text.removable]):
        return
    quotes = list(_quotes(context, Names(working_folder), after=removable[0].first))
    in_results = _holders(removable, quotes)
    at_risk = [quote for quote in quotes if (held := in_results.get(quote.text)) and held[0].first < quote.call.first]
    elsewhere = _holders([text for text in context if not text.removable], at_risk)
    needed = [(quote, _copies(quote, in_results[quote.text], elsewhere[quote.text])) for quote in quotes]
    for (call, _, copies), run in groupby(needed, lambda found: _run_of(*found)):
        if copies:
            lines = [quote.text for quote, _ in run]
            yield Need(call.block, lines, [Copy(text.block, *at) for text in copies for at in places(text.data, lines)])


def copies_in(outputs: Mapping[int, bytes], need: Need) -> Iterator[Copy]:
    """Its copies once some results have these new bodies."""
    for block, recorded in groupby(need.copies, attrgetter("block")):
        if (data := outputs.get(block)) is None:
            yield from recorded
        elif all(holds(data, quote) for quote in need.quotes):
            yield from (Copy(block, *at) for at in places(data, need.quotes))
        else:
            yield Copy(block, GONE, GONE)


def _quotes(context: Sequence[Text], names: Names, after: int) -> Iterator[_Quote]:
    for call in context:
        if (use := call.new_call) and call.first > after:
            edits = [quotes_of(replaced) for replaced in replaced_by(use, call.data)]
            yield from (_Quote(call, line, edit) for edit, lines in enumerate(edits) for line in lines)
            quoted = b"\n".join(chain.from_iterable(edits))
            found = names.new_in(call.data, use.path.encode(), is_source=use.action in (Action.EDIT, Action.WRITE))
            yield from (_Quote(call, name, None) for name in found if name not in quoted)


def _holders(texts: Sequence[Text], quotes: Sequence[_Quote]) -> dict[bytes, list[Text]]:
    """The texts that hold each quote, in order."""
    holders: dict[bytes, list[Text]] = defaultdict(list)
    if not quotes:
        return holders
    wanted = list({quote.text for quote in quotes})
    short = {number for number, quote in enumerate(wanted) if is_short(quote)}
    patterns = [longest_line(quote) if number in short else quote for number, quote in enumerate(wanted)]
    texts = texts[: bisect_left(texts, quotes[-1].call.first, key=_first)]
    is_long = sum([len(text.data) for text in texts]) > _TEXT_WORTH_A_DFA * sum(map(len, patterns))
    automaton = Implementation.DFA if is_long else Implementation.ContiguousNFA
    search = BytesAhoCorasick(patterns, implementation=automaton).find_matches_as_indexes
    for text in texts:
        for number in {found[0] for found in search(text.data, overlapping=True)}:
            if number not in short or holds(text.data, wanted[number]):
                holders[wanted[number]].append(text)
    return holders


def _copies(quote: _Quote, removable: list[Text], others: list[Text]) -> list[Text]:
    """Those in the prompt whose reply made the call. None if the quote would be there whatever layers removed."""
    before = quote.call.first
    if not removable:
        return []
    in_removable, in_others = (bisect_left(texts, before, key=_first) for texts in (removable, others))
    if quote.edit is None and in_removable + in_others > MAX_COPIES:
        return []
    if any(text.new_call or (text.end >= before and not text.is_result) for text in islice(others, in_others)):
        return []
    newest = removable[max(0, in_removable - MAX_COPIES) : in_removable]
    if in_others:
        results = (text for text in others[max(0, in_others - MAX_COPIES) : in_others] if text.is_result)
        newest = sorted([*newest, *results], key=attrgetter("block"))[-MAX_COPIES:]
    copies = [text for text in newest if text.end >= before]
    return copies if all(text.removable for text in copies) else []


def _run_of(quote: _Quote, copies: list[Text]) -> tuple[Text, int | bytes, list[Text]]:
    """Successive lines of one edit that the same results hold are one need."""
    return quote.call, quote.text if quote.edit is None else quote.edit, copies
