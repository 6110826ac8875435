"""One thread's prompt as the layers have left it so far. It keeps their changes consistent with one another."""

import heapq
from typing import Any, NamedTuple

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


class _Summary(NamedTuple):
    replaces: range
    until: int
    tokens: int


class Blocks:
    """The columns that proposals read one value at a time."""

    def __init__(self, trace: Trace) -> None:
        self.first, self.end, self.bytes, self.body_bytes, self.tokens = (
            trace.blocks[name].copy().data for name in ("first", "end", "bytes", "body_bytes", "tokens")
        )


class Context:
    def __init__(self, blocks: Blocks, start: int, end: int) -> None:
        self.request = self.start = start
        self.end = end
        """The thread's requests run from `start` up to this one."""
        self.edits: list[Edit] = []
        self.rewrites: list[tuple[int, int]] = []
        """Each request that changes what was already sent, with the block changed or `OPENING`."""
        self.extra_requests: list[int] = []
        self.summary_calls: list[tuple[int, int]] = []
        """Each request before which the last prompt is summarised, and the tokens of that summary."""
        self.tails: list[tuple[int, int, int]] = []
        """Tokens behind the last breakpoint: from and until which request, and how many."""
        self.steadied: list[int] = []
        self.waiting: dict[int, list[Clearing]] = {}
        self.touched: set[int] = set()
        """Blocks whose waiting clearings changed since the gate last looked."""
        self.notes: dict[Any, Any] = {}
        """For a layer's own use between its proposals."""
        self.blocks = blocks
        self._body_now: dict[int, int] = {}
        self._spans: dict[int, list[Clearing]] = {}
        self._reshaped: set[int] = set()
        self._kept: set[int] = set()
        self._cut: set[int] = set()
        self._grown: dict[int, int] = {}
        self._summaries: list[_Summary] = []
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

    def is_kept(self, block: int) -> bool:
        return block in self._kept

    def body_bytes(self, block: int) -> int:
        return self._body_now.get(block, self.blocks.body_bytes[block])

    def tokens_now(self, block: int) -> int:
        return self.blocks.tokens[block] + self._grown.get(block, 0)

    def keep(self, block: int) -> None:
        """Something points at this block, so it is never held back or cleared."""
        self._kept.add(block)
        if self.waiting.pop(block, None):
            self.touched.add(block)

    def point_at(self, block: int, stub: int) -> None:
        """The agent's own stub points at this block, so it has to bring whatever the block has lost."""
        self.keep(block)
        if block in self._cut and not self.is_compacted(block):
            self.add(stub, self.blocks.tokens[block] - self.tokens_now(block))
            self.keep(stub)

    def shrink(self, block: int, body_bytes: int, lossless: bool = False) -> bool:
        """Send a new result with a smaller body. Refused if it is no smaller, or if something points at it."""
        if self.blocks.first[block] != self.request:
            raise ValueError("only a block that is new at this request can be shrunk; use `clear` for an older one")
        if body_bytes >= self.body_bytes(block) or block in self._kept:
            return False
        self._reshaped.add(block)
        if not lossless:
            self._cut.add(block)
        self._resize(block, max(0, body_bytes))
        return True

    def clear(
        self,
        block: int,
        note_bytes: int,
        span: tuple[int, int] | None = None,
        until: int | None = None,
        from_tokens: int = 0,
    ) -> None:
        """Ask the gate to replace an earlier result's body, or a span of it, with a note."""
        until = min(self.blocks.end[block], self.end if until is None else until)
        if block in self._kept or until <= self.request or self.is_compacted(block):
            return
        start, end = span or (0, 0)
        clearing = Clearing(start, end, note_bytes, until, from_tokens)
        if span:
            if block in self._reshaped or end - start <= note_bytes:
                return
            taken = [other for other in self.waiting.get(block, ()) if other.until > self.request]
            taken += self._spans.get(block, ())
            if any(start < other.end_byte and other.start_byte < end for other in taken):
                return
        elif self.body_bytes(block) <= note_bytes or clearing in self.waiting.get(block, ()):
            return
        self.waiting.setdefault(block, []).append(clearing)
        self.touched.add(block)

    def add(self, block: int, tokens: int, until: int | None = None) -> None:
        """Put more tokens at the end of a block that the cache has not seen yet."""
        if until is None:
            until = self.blocks.end[block]
            self._grown[block] = self._grown.get(block, 0) + tokens
        self.edits.append((self.request, until, tokens, HISTORY + block, HISTORY + block + 1))

    def compact(self, history: range, tokens: int, until: int) -> bool:
        """Put `tokens` in place of all the blocks sent before this request. Refused if that is no smaller."""
        ends, last = self.blocks.end, self._summary()
        since = range(max(history.start, last.replaces.stop), history.stop)
        gone = {block: self.tokens_now(block) for block in since if ends[block] > self.request}
        if not gone or sum(gone.values()) + last.tokens <= tokens:
            return False
        for block, size in gone.items():
            self.add(block, -size, min(until, ends[block]))
            if self.waiting.pop(block, None):
                self.touched.add(block)
        if last.tokens:
            self.add(last.replaces[-1], -last.tokens, until)
        self.add(history[-1], tokens, until)
        self._summaries.append(_Summary(history, until, tokens))
        self.rewrites.append((self.request, history.start))
        return True

    def resize_opening(self, tokens: int, span: tuple[int, int], until: int, rewrites: bool = False) -> None:
        """Make a span of the opening's tokens longer or shorter. It `rewrites` if that opening was already sent."""
        self.edits.append((self.request, until, tokens, *span))
        if rewrites:
            self.rewrites.append((self.request, OPENING))

    def add_tail(self, tokens: int, until: int) -> None:
        """Send tokens at the back of each prompt, behind the part that is cached."""
        self.tails.append((self.request, until, tokens))

    def hold_opening_still(self) -> None:
        self.steadied.append(self.request)

    def extra_request(self) -> None:
        self.extra_requests.append(self.request)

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

    def _summary(self) -> _Summary:
        """The one in the current prompt. A rewind can bring back the one before."""
        while self._summaries and self._summaries[-1].until <= self.request:
            self._summaries.pop()
        return self._summaries[-1] if self._summaries else _Summary(range(0), self.end, 0)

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
        self.add(block, tokens)
        if self.blocks.first[block] < self.request:
            self.rewrites.append((self.request, block))
