"""Finds the needs of one context: the blocks from a thread's start or a compaction until the next.

A quote is text that an edit replaces, or a distinctive name in any call. It is a need if earlier blocks hold it and
layers could remove them all. What the user or the agent wrote is never removed, so repeating that is no need.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from sqz_sim.trace import Action
from sqz_sim.trace.builder.tool_use import UNKNOWN_USE
from sqz_sim.trace.needs.holders import Holders, Text
from sqz_sim.trace.needs.places import holds, places
from sqz_sim.trace.needs.quotes import Names, quotes_of
from sqz_sim.trace.needs.replaced import replaced_by
from sqz_sim.trace.needs.words import unusual_words

# A name that more blocks have held is commonplace. An edit needs its text all the same, from one of the newest.
MAX_COPIES = 12
_CHANGES = (Action.EDIT, Action.WRITE)
GONE = -1
"""The start and end of text that a transform has taken out of its result."""


class Copy(NamedTuple):
    block: int
    start_byte: int
    end_byte: int


class Need(NamedTuple):
    call: int
    quotes: list[bytes]
    """One name, or a run of an edit's lines. Each copy holds them all."""
    copies: list[Copy]


class _Quote(Struct, gc=False):
    call: Text
    text: bytes
    edit: int | None
    copies: Sequence[Text] = ()
    """Newest first."""


def needs_of(context: Sequence[Text], working_folder: str) -> Iterator[Need]:
    """Removable blocks are searched first, since most quotes are in none of them."""
    if not (removable := [text for text in context if text.removable]):
        return
    quotes = _quotes([text for text in context if text.new_call], Names(working_folder), after=removable[0].first)
    in_results = Holders(removable, [quote.text for quote in quotes])
    for quote in quotes:
        quote.copies = list(in_results.of(quote.text, quote.call.first, most=MAX_COPIES + 1))
    at_risk = [quote for quote in quotes if quote.copies]
    elsewhere = Holders([text for text in context if not text.removable], [quote.text for quote in at_risk])
    for quote in at_risk:
        quote.copies = _sole_copies(quote, elsewhere.of(quote.text, quote.call.first))
    for (call, _, copies), run in groupby(quotes, _run_of):
        if copies:
            lines = [quote.text for quote in run]
            found = [Copy(text.block, *at) for text in reversed(copies) for at in places(text.data, lines)]
            yield Need(call.block, lines, found)


def copies_in(outputs: Mapping[int, bytes], need: Need) -> Iterator[Copy]:
    """Its copies once some results have these new bodies."""
    for block, recorded in groupby(need.copies, attrgetter("block")):
        if (data := outputs.get(block)) is None:
            yield from recorded
        elif all(holds(data, quote) for quote in need.quotes):
            yield from (Copy(block, *at) for at in places(data, need.quotes))
        else:
            yield Copy(block, GONE, GONE)


def _quotes(calls: Sequence[Text], names: Names, after: int) -> list[_Quote]:
    """Of the calls made after that request. Earlier ones still decide which names are new."""
    quotes = []
    for call, words in zip(calls, unusual_words([call.data for call in calls]), strict=True):
        use = call.new_call or UNKNOWN_USE
        found = names.new_in(call.data, words, use.path.encode(), is_source=use.action in _CHANGES)
        if call.first > after:
            if edits := [quotes_of(replaced) for replaced in replaced_by(use, call.data)]:
                quotes += [_Quote(call, line, edit) for edit, lines in enumerate(edits) for line in lines]
                quoted = b"\n".join(chain.from_iterable(edits))
                found = [name for name in found if name not in quoted]
            quotes += [_Quote(call, name, None) for name in found]
    return quotes


def _sole_copies(quote: _Quote, others: Iterable[Text]) -> list[Text]:
    """Those in the prompt whose reply made the call. None if the quote would be there whatever layers removed."""
    before, holders = quote.call.first, list(quote.copies)
    for text in others:
        if text.new_call or (text.end >= before and not text.is_result):
            return []
        holders.append(text)
    if quote.edit is None and len(holders) > MAX_COPIES:
        return []
    if len(holders) > len(quote.copies):
        holders = sorted([text for text in holders if text.is_result], key=attrgetter("block"), reverse=True)
    copies = [text for text in holders[:MAX_COPIES] if text.end >= before]
    return copies if all(text.removable for text in copies) else []


def _run_of(quote: _Quote) -> tuple[Text, int | bytes, Sequence[Text]]:
    """Successive lines of one edit that the same results hold are one need."""
    return quote.call, quote.text if quote.edit is None else quote.edit, quote.copies
