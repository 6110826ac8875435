"""A trace's blocks as layers read them, one value at a time, and the changes that are made to them."""

from collections.abc import Iterator

import numpy as np

from sqz_sim.trace import Array, Kind, LinkKind, Table, Trace
from sqz_sim.trace.places import HISTORY

Span = tuple[int, int]
"""A range of bytes in a result's body."""
SizeEdit = tuple[int, int, int, float, float]
"""From one request until another, so many tokens are added between two places."""


class Blocks:
    def __init__(self, trace: Trace) -> None:
        self.first, self.end, self.kind, self.bytes, self.body_bytes, self.tokens = (
            trace.blocks[name].copy().data for name in ("first", "end", "kind", "bytes", "body_bytes", "tokens")
        )
        self.text_tokens = trace.text_tokens.data
        recorded = trace.blocks.columns.get("recorded_tokens")
        self.whole_tokens = self.tokens if recorded is None else np.maximum(recorded, trace.blocks["tokens"]).data
        """What a result takes when it is fetched again, with nothing taken out by a text transform."""
        history = np.flatnonzero(trace.blocks["kind"] > Kind.SYSTEM)
        sent = trace.blocks["first"][history].searchsorted(np.arange(len(trace.requests)), "right")
        self.last_of = np.append(0, history)[sent].data
        """For each request, the block at the end of its prompt."""
        self.lot = lots(trace).data


def lots(trace: Trace) -> Array:
    """For each request a number from 0 to just under 1, which never changes. A share picks those that are below it."""
    found: Array = trace.requests["key"] % 10_000 / 10_000
    return found


def edit_at(block: int, tokens: int, request: int, until: int) -> SizeEdit:
    return request, until, tokens, HISTORY + block, HISTORY + block + 1


def links_by_block(trace: Trace, links: Table) -> Iterator[tuple[slice, int, int, int]]:
    """The rows of each result among these links, with that block, its thread and its first request.

    A result can have hundreds of links, so a proposal holds their rows and not their values.
    """
    starts = np.flatnonzero(np.diff(links["block"], prepend=-1))
    blocks, bounds = links["block"][starts], [*starts.tolist(), len(links)]
    columns = (blocks, trace.blocks["thread"][blocks], trace.blocks["first"][blocks])
    return zip(map(slice, bounds[:-1], bounds[1:]), *(column.tolist() for column in columns), strict=True)


def pointed_at(trace: Trace) -> list[tuple[int, int]]:
    """The request of each of the agent's own "file unchanged" stubs, with the latest read that it can stand for."""
    links = trace.links[trace.links["kind"] == LinkKind.POINTER]
    latest = dict(zip(links["block"].tolist(), links["view"].tolist(), strict=True))
    return [(int(trace.blocks["first"][stub]), view) for stub, view in latest.items()]
