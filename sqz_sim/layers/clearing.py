"""A request to replace an old result, or a span of it, with a note."""

from msgspec import Struct

from sqz_sim.layers.base import Layer

Due = tuple[int, int, int]
"""The request from which a result may be cleared, that result, and the request from which it may not."""


class Clearing(Struct, frozen=True, gc=False):
    start_byte: int
    end_byte: int
    """The same as `start_byte` for a whole block."""
    note_bytes: int
    until: int
    """The request from which it is no longer wanted."""
    layer: Layer
    needs_pressure: bool = False
    """It waits for a large prompt or a cold cache."""


def body_after(body: int, clearings: list[Clearing]) -> int:
    smallest = body
    for each in clearings:
        if each.end_byte:
            body -= each.end_byte - each.start_byte - each.note_bytes
        elif each.note_bytes < smallest:
            smallest = each.note_bytes
    return body if body < smallest else smallest
