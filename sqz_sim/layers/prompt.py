"""One thread's prompt as the layers have left it so far: each block's size, and the changes that led to it."""

import heapq
from typing import NamedTuple

from msgspec import Struct

from sqz_sim.trace import Trace
from sqz_sim.trace.places import HISTORY

OPENING = -1

Edit = tuple[int, int, int, float, float]
"""From one request until another, so many tokens are added between two places."""


class Clearing(Struct, frozen=True, gc=False):
    start_byte: int
    end_byte: int
    """The same as `start_byte` for a whole block."""
    note_bytes: int
    until: int
    """The request from which it is no longer wanted."""
    from_tokens: int
    """It waits for a prompt of this size, or for a cold cache."""
    gated: bool


class Summary(NamedTuple):
    replaces: range
    until: int
    tokens: int


class Blocks:
    """The columns that proposals read one value at a time."""

    def __init__(self, trace: Trace) -> None:
        self.first, self.end, self.kind, self.bytes, self.body_bytes, self.tokens = (
            trace.blocks[name].copy().data for name in ("first", "end", "kind", "bytes", "body_bytes", "tokens")
        )


class Prompt:
    def __init__(self, blocks: Blocks, start: int, end: int) -> None:
        self.blocks = blocks
        self.request = self.start = start
        self.end = end
        """The thread's requests run from `start` up to this one."""
        self.edits: list[Edit] = []
        self.rewrites: list[tuple[int, int]] = []
        """Each request that changes what was already sent, with the block changed or `OPENING`."""
        self.waiting: dict[int, list[Clearing]] = {}
        self.touched: set[int] = set()
        """Blocks whose waiting clearings changed since the gate last looked."""
        self._body_now: dict[int, int] = {}
        self._spans: dict[int, list[Clearing]] = {}
        self._reshaped: set[int] = set()
        self._cut: set[int] = set()
        self._grown: dict[int, int] = {}
        self._summaries: list[Summary] = []
        self._endings: list[tuple[int, int]] = []
        self._growth = self._edits_counted = 0

    def is_whole(self, block: int) -> bool:
        """Whether the block is in the current prompt, just as it was recorded."""
        if block in self._body_now or (self._summaries and self.is_compacted(block)):
            return False
        return self.blocks.first[block] <= self.request < self.blocks.end[block]

    def is_compacted(self, block: int) -> bool:
        return bool(self._summaries) and block in self._summary().replaces

    def growth(self, request: int) -> int:
        """How much longer the edits so far make a prompt. Ask in order, and of no request before the last edit."""
        while self._edits_counted < len(self.edits):
            _, end, tokens, _, _ = self.edits[self._edits_counted]
            self._growth += tokens
            self._edits_counted += 1
            heapq.heappush(self._endings, (end, tokens))
        while self._endings and self._endings[0][0] <= request:
            self._growth -= heapq.heappop(self._endings)[1]
        return self._growth

    def body_bytes(self, block: int) -> int:
        return self._body_now.get(block, self.blocks.body_bytes[block])

    def tokens_now(self, block: int) -> int:
        return self.blocks.tokens[block] + self._grown.get(block, 0)

    def reclaimed(self, block: int, clearings: list[Clearing]) -> int:
        """The tokens that these clearings would take from a block together."""
        return self._tokens_between(block, self.body_bytes(block), self._body_after(block, clearings))

    def run(self, block: int, clearings: list[Clearing]) -> None:
        body = self._body_after(block, clearings)
        if all(clearing.end_byte for clearing in clearings):
            self._spans.setdefault(block, []).extend(clearings)
            self.waiting[block] = [other for other in self.waiting[block] if other not in clearings]
        else:
            self._reshaped.add(block)
            self.waiting[block] = [each for each in self.waiting[block] if not (each.end_byte or each in clearings)]
        self.touched.add(block)
        if body < self.body_bytes(block):
            self._cut.add(block)
            self._resize(block, body)

    def _summary(self) -> Summary:
        """The one in the current prompt. A rewind can bring back the one before."""
        while self._summaries and self._summaries[-1].until <= self.request:
            self._summaries.pop()
        return self._summaries[-1] if self._summaries else Summary(range(0), self.end, 0)

    def _body_after(self, block: int, clearings: list[Clearing]) -> int:
        body = smallest = self.body_bytes(block)
        for each in clearings:
            if each.end_byte:
                body -= each.end_byte - each.start_byte - each.note_bytes
            elif each.note_bytes < smallest:
                smallest = each.note_bytes
        return body if body < smallest else smallest

    def _tokens_between(self, block: int, larger: int, smaller: int) -> int:
        """Both sizes are measured from the recorded one, so that several cuts round as one would."""
        blocks = self.blocks
        tokens, size, body = blocks.tokens[block], blocks.bytes[block] or 1, blocks.body_bytes[block]
        return tokens * (body - smaller) // size - tokens * (body - larger) // size

    def _resize(self, block: int, body_bytes: int) -> None:
        tokens = -self._tokens_between(block, self.body_bytes(block), body_bytes)
        self._body_now[block] = body_bytes
        self._grow(block, tokens)
        if self.blocks.first[block] < self.request:
            self.rewrites.append((self.request, block))

    def _grow(self, block: int, tokens: int) -> None:
        self._grown[block] = self._grown.get(block, 0) + tokens
        self._edit(block, tokens, self.blocks.end[block])

    def _edit(self, block: int, tokens: int, until: int) -> None:
        self.edits.append((self.request, until, tokens, HISTORY + block, HISTORY + block + 1))

    def _cancel_clearings(self, block: int) -> None:
        if self.waiting.pop(block, None):
            self.touched.add(block)
