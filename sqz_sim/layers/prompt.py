"""One thread's prompt as the layers have left it so far: each block's size, and the changes that led to it."""

import heapq
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from sqz_sim.layers.base import Layer
from sqz_sim.layers.blocks import Blocks, SizeEdit, Span, edit_at
from sqz_sim.layers.clearing import Clearing, Due, body_after
from sqz_sim.layers.fetched import Fetched
from sqz_sim.trace.needs.find import GONE

OPENING = -1


class Summary(NamedTuple):
    replaces: range
    until: int
    tokens: int
    carries: frozenset[int] = frozenset()
    """The results that the agent puts back beside it."""


class Prompt:
    def __init__(self, blocks: Blocks, start: int, end: int) -> None:
        self.blocks = blocks
        self.request = self.start = start
        self.end = end
        """The thread's requests run from `start` up to this one."""
        self.edits: list[SizeEdit] = []
        self.rewrites: list[tuple[int, int]] = []
        """Each request that changes what was already sent, with the block changed or `OPENING`."""
        self.waiting: dict[int, list[Clearing]] = {}
        self.touched: set[int] = set()
        """Blocks whose waiting clearings changed since the gate last looked."""
        self.from_tokens: Sequence[int] = ()
        """For each request, the size at which its prompt is under pressure, if any clearing waits for that."""
        self._held: list[tuple[deque[Due], int, Layer]] = []
        self.fetched = Fetched(blocks, self.edits, self.rewrites)
        self.losses: list[int] = []
        """Results that lost text at the current request, until the engine has looked for what needs them."""
        self.refetches: list[tuple[int, int, int]] = []
        """Each request that fetched a result again for a need, that result, and the call that needed it."""
        self._body_now: dict[int, int] = {}
        self._spans: dict[int, list[Clearing]] = {}
        self._reshaped: set[int] = set()
        self._removed: dict[int, list[Span]] = {}
        self._cleared_by: dict[int, Layer] = {}
        self._kept: set[int] = set()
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

    def shows(self, block: int, start_byte: int, end_byte: int) -> bool:
        """Whether the model can see this part of a result, in its place, behind a pointer or fetched again."""
        summarised = self._summaries and self.is_compacted(block) and block not in self._summaries[-1].carries
        lost = summarised or start_byte == GONE
        for start, end in self._removed.get(block, ()):
            lost = lost or (start_byte < end and start < end_byte)
        return not lost or self.fetched.is_whole(block, self.request)

    def removed(self, block: int) -> Sequence[Span]:
        return self._removed.get(block, ())

    def fetch_again(self, block: int) -> None:
        self._bring_back(block, self.blocks.whole_tokens[block], is_whole=True)
        self.fetched.ask(self.request)

    def transformed(self, block: int, tokens: int, returned_share: float) -> None:
        """A text transform added these tokens to a new result. The block's own size has them already."""
        self.losses.append(block)
        self._edit(block, tokens, self.blocks.end[block])
        self._return(block, int(-tokens * returned_share), returned_share)

    def growth(self, request: int) -> int:
        """How much longer the edits so far make a prompt. Ask in order."""
        while self._edits_counted < len(self.edits) and self.edits[self._edits_counted][0] <= request:
            _, end, tokens, _, _ = self.edits[self._edits_counted]
            self._growth += tokens
            self._edits_counted += 1
            if end < self.end:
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
        body = self.body_bytes(block)
        return self._tokens_between(block, body, body_after(body, clearings))

    def release(self, request: int) -> None:
        """This request is under pressure. Most never are, so the clearings that need that are made only now."""
        self.request = request
        for results, note_bytes, layer in self._held:
            while results and results[0][0] <= request:
                _, block, until = results.popleft()
                if until > request:
                    self._wait(block, Clearing(0, 0, note_bytes, until, layer, needs_pressure=True))

    def run(self, block: int, clearings: list[Clearing]) -> None:
        whole, waiting = None, self.waiting[block]
        for each in clearings:
            if not each.end_byte and (whole is None or each.note_bytes < whole.note_bytes):
                whole = each
        if whole is None:
            self._spans.setdefault(block, []).extend(clearings)
        else:
            self._reshaped.add(block)
            self._cleared_by[block] = whole.layer
            self._clear_fetched(block, whole.layer)
        if len(waiting) == len(clearings):
            del self.waiting[block]
        else:
            self.waiting[block] = [each for each in waiting if not ((whole and each.end_byte) or each in clearings)]
        self.touched.add(block)
        before = self.body_bytes(block)
        if (body := body_after(before, clearings)) < before:
            spans = None if whole else [(each.start_byte, each.end_byte) for each in clearings]
            share = whole.layer.returned_share if whole else max(each.layer.returned_share for each in clearings)
            self._cut(block, body, spans, share)

    def _wait(self, block: int, clearing: Clearing) -> None:
        if block in self._kept or self.is_compacted(block):
            return
        waiting = self.waiting.get(block, ())
        if clearing.end_byte:
            taken = [*(other for other in waiting if other.until > self.request), *self._spans.get(block, ())]
            overlaps = (clearing.start_byte < each.end_byte and each.start_byte < clearing.end_byte for each in taken)
            if block in self._reshaped or any(overlaps):
                return
        elif self.body_bytes(block) <= clearing.note_bytes or clearing in waiting:
            return
        self.waiting[block] = [*waiting, clearing]
        self.touched.add(block)

    def _clear_fetched(self, block: int, layer: Layer) -> None:
        """A layer that clears a result also clears again what it had cleared and the model fetched before that."""
        for result in self.fetched.results(self.blocks.first[block]):
            if self._cleared_by.get(result) is layer and result not in self._kept:
                self.fetched.drop(result, self.request, self.end)

    def _cut(self, block: int, body_bytes: int, removed: Sequence[Span] | None, returned_share: float) -> None:
        """Resize a result, losing these spans of it or else all. The model at once fetches a share of what is lost."""
        lost_bytes = self.body_bytes(block) if removed is None else sum(end - start for start, end in removed)
        self._removed.setdefault(block, []).extend([(0, self.blocks.body_bytes[block])] if removed is None else removed)
        self.losses.append(block)
        self._resize(block, body_bytes)
        if returned_share:
            tokens = self.blocks.tokens[block] * int(lost_bytes * returned_share) // (self.blocks.bytes[block] or 1)
            self._return(block, tokens, returned_share)

    def _return(self, block: int, tokens: int, share: float) -> None:
        """These tokens are that share of what was removed. The same share of steps spend a request on fetching."""
        if tokens > 0:
            # Even a share of 1 spares no need its request, or the bill would fall as the share reached it.
            self._bring_back(block, tokens, is_whole=False)
            if self.blocks.lot[self.request] < share:
                self.fetched.ask(self.request)

    def _bring_back(self, block: int, tokens: int, is_whole: bool) -> None:
        until = self._summary().until if self.is_compacted(block) else self.end
        self.fetched.add(block, tokens, self.request, until, is_whole)

    def _summary(self) -> Summary:
        """The one in the current prompt. A rewind can bring back the one before."""
        while self._summaries and self._summaries[-1].until <= self.request:
            self._summaries.pop()
        return self._summaries[-1] if self._summaries else Summary(range(0), self.end, 0)

    def _tokens_between(self, block: int, larger: int, smaller: int) -> int:
        """Both sizes are measured from the recorded one, so that several cuts round as one would."""
        blocks = self.blocks
        tokens, size, body = blocks.text_tokens[block], blocks.bytes[block] or 1, blocks.body_bytes[block]
        return tokens * (body - smaller) // size - tokens * (body - larger) // size

    def _resize(self, block: int, body_bytes: int) -> None:
        self._grow(block, -self._tokens_between(block, self.body_bytes(block), body_bytes))
        self._body_now[block] = body_bytes
        if self.blocks.first[block] < self.request:
            self.rewrites.append((self.request, block))

    def _grow(self, block: int, tokens: int) -> None:
        self._grown[block] = self._grown.get(block, 0) + tokens
        self._edit(block, tokens, self.blocks.end[block])

    def _edit(self, block: int, tokens: int, until: int) -> None:
        self.edits.append(edit_at(block, tokens, self.request, until))

    def _cancel_clearings(self, block: int) -> None:
        if self.waiting.pop(block, None):
            self.touched.add(block)
