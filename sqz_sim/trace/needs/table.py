"""The `needs` table of a trace that has just been read, from the content of its blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np
from msgspec import Raw

from sqz_sim.trace import Kind, Mask, PackedRows, PrefixChange, Table, Trace
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.builder.tool_use import decoded
from sqz_sim.trace.needs.find import Need, copies_in, needs_of
from sqz_sim.trace.needs.holders import Text
from sqz_sim.trace.needs.quotes import plain_text
from sqz_sim.trace.places import starts_context
from sqz_sim.trace.schema import NeedRow, pack
from sqz_sim.trace.trace import Stages

Removable = Callable[[Trace], Mask]
"""Gives the blocks that layers may cut. The search is limited to those, since it costs about as much as reading."""


def every_result(trace: Trace) -> Mask:
    results: Mask = trace.blocks["kind"] == Kind.TOOL_RESULT
    return results


def add_needs(
    trace: Trace, items: Sequence[Item], removable: Removable, outputs: Mapping[Stages, Mapping[int, bytes]]
) -> None:
    """Also to what each stack of text transforms made of the trace, from its `outputs`. One search serves them all."""
    searched = removable(trace)
    for stages, changed in outputs.items():
        if changed:
            searched = searched | removable(trace.under(stages))
            searched[[block for block, data in changed.items() if text_of(items[block]).strip() not in data]] = True
    needs = list(find_needs(trace, items, searched))
    trace.blocks.columns["needs_known"], trace.needs = searched, _table(trace, needs, {})
    for stages, changed in outputs.items():
        trace.transformed[stages].needs = _table(trace, needs, changed) if changed else trace.needs


def _table(trace: Trace, needs: list[Need], outputs: Mapping[int, bytes]) -> Table:
    threads = trace.blocks["thread"].data
    rows = [
        NeedRow(threads[call], call, number, *copy)
        for call, of_call in groupby(needs, lambda need: need.call)
        for number, need in enumerate(of_call)
        for copy in (copies_in(outputs, need) if outputs else need.copies)
    ]
    return Trace.of([PackedRows({"needs": pack("needs", rows)})]).needs


def text_of(item: Item) -> bytes:
    content = item.content
    if type(content) is bytes:
        return content
    if type(content) is Raw:
        content = decoded(content)
    return (content if type(content) is str else plain_text(content)).encode()


def find_needs(trace: Trace, items: Sequence[Item], removable: Mask) -> Iterator[Need]:
    """Those that removing some of these results could leave unmet. `items` has the content of each block."""
    if not removable.any():
        return
    blocks, requests = trace.blocks, trace.requests
    context = starts_context(trace).cumsum()[blocks["first"]]
    in_history = blocks["kind"] > Kind.SYSTEM
    history = np.flatnonzero(in_history)
    history_context = context[history]
    # After a rewind a request repeats calls of a reply that is not the last one.
    is_new_call = (blocks["kind"] == Kind.TOOL_CALL) & ~blocks["carried"]
    is_new_call &= (requests["history_change"] != PrefixChange.REWIND)[blocks["first"]]
    columns = (blocks["first"], blocks["end"], removable, blocks["kind"] == Kind.TOOL_RESULT, is_new_call)
    openings = trace.starts("blocks")[blocks["thread"]]
    for number in np.unique(context[removable]).tolist():
        rows = history[history_context.searchsorted(number) : history_context.searchsorted(number, "right")]
        opening = int(openings[rows[0]])
        texts = [] if in_history[opening] else [Text(opening, -1, len(requests), text_of(items[opening]))]
        texts += [
            Text(block, first, end, text_of(item), at_risk, is_result, item.use if is_call else None)
            for block, first, end, at_risk, is_result, is_call in zip(
                rows.tolist(), *(column[rows].tolist() for column in columns), strict=True
            )
            if (item := items[block]).content
        ]
        last, after = int(rows[-1]), int(blocks["first"][rows[-1]]) + 1
        texts += [Text(last, after, after, text_of(call), new_call=call.use) for call in items[last].last_calls]
        yield from needs_of(texts, working_folder="" if in_history[opening] else items[opening].content[0])
