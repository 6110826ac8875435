"""What a layer may do to one thread's prompt. Each change is checked, and kept consistent with other layers'."""

from collections import deque
from collections.abc import Reversible, Sequence
from typing import Any

from sqz_sim.layers.base import Layer
from sqz_sim.layers.blocks import Blocks, Span
from sqz_sim.layers.clearing import Clearing, Due
from sqz_sim.layers.prompt import OPENING, Prompt, Summary
from sqz_sim.layers.proposals import OWN_ROWS, is_row, mistake
from sqz_sim.trace import Kind

_RESULT = Kind.TOOL_RESULT


class Context(Prompt):
    def __init__(self, blocks: Blocks, start: int, end: int) -> None:
        super().__init__(blocks, start, end)
        self.layer: Layer | None = None
        """The one whose proposal is being applied."""
        self.notes: dict[Any, Any] = {}
        """For a layer's own use between its proposals."""
        self.extra_requests: list[int] = []
        self.summary_calls: list[tuple[int, int]] = []
        """Each request before which the last prompt is summarised, and the tokens of that summary."""
        self.tails: list[tuple[int, int, int]] = []
        """Tokens behind the last breakpoint: from and until which request, and how many."""
        self.stable_openings: list[int] = []
        """Requests whose opening no longer differs from that of the request before."""

    def is_kept(self, block: int) -> bool:
        return block in self._kept

    def keep(self, block: int) -> None:
        """Something points at this block, so it is never held back or cleared."""
        self._require_carried(block)
        self._keep(block)

    def point_at(self, block: int) -> None:
        """The agent's own stub points at this block. If that has lost anything, the result is sent in its place."""
        self._keep(block)
        if not self.shows(block, 0, self.blocks.body_bytes[block]):
            self._bring_back(block, self.blocks.tokens[block], is_whole=True)

    def shrink(
        self, block: int, body_bytes: int, lossless: bool = False, removed: Sequence[Span] | None = None
    ) -> bool:
        """Send a new result with a smaller body. Refused if it is no smaller, or if something points at it.

        `removed` gives the bytes of the recorded body that the model no longer sees. Without it, that is all of them.
        """
        self._require_new(block)
        self._require_result(block)
        if body_bytes >= self.body_bytes(block) or block in self._kept:
            return False
        self._reshaped.add(block)
        if lossless or not self.layer or self.layer.lossless:
            self._resize(block, max(0, int(body_bytes)))
        else:
            self._cut(block, max(0, int(body_bytes)), removed, self.layer.returned_share)
        return True

    def clear(self, block: int, note_bytes: int, span: Span | None = None, until: int | None = None) -> None:
        """Replace an earlier result's body, or a span of it, with a note. A gated layer's clearing may wait."""
        layer = self._clearing_layer()
        self._require_carried(block)
        self._require_result(block)
        until = min(self.blocks.end[block], self.end if until is None else until)
        start, end = (max(0, int(span[0])), min(int(span[1]), self.blocks.body_bytes[block])) if span else (0, 0)
        note_bytes = max(0, int(note_bytes))
        if until > self.request and (not span or end - start > note_bytes):
            self._wait(block, Clearing(start, end, note_bytes, until, layer))

    def clear_under_pressure(self, results: Sequence[Due], note_bytes: int, from_tokens: Sequence[int]) -> None:
        """Clear results whole as they fall due, but only at a request that is cold or reaches its `from_tokens`."""
        self.from_tokens = from_tokens
        self._held.append((deque(results), note_bytes, self._clearing_layer()))

    def add(self, block: int, tokens: int) -> None:
        """Put more tokens at the end of a new block, or take some from one that is not a result."""
        self._require_new(block)
        kind = Kind(self.blocks.kind[block])
        if kind <= Kind.SYSTEM or (tokens < 0 and kind in (Kind.TOOL_RESULT, Kind.UNSEEN)):
            cause = f"cannot `add` {tokens} tokens to block {block}, of kind `{kind.name.lower()}`"
            raise mistake(self.layer, f"{cause}. Leave the opening and unseen blocks, and `shrink` a result.")
        self._grow(block, tokens := max(int(tokens), -self.tokens_now(block)))
        self._return(block, int(-tokens * self._returned_share()), self._returned_share())

    def insert_after(self, block: int, tokens: int) -> None:
        """Put tokens that stay until the thread ends behind a block that the cache has not seen yet."""
        self._edit(block, max(0, tokens), self.end)

    def compact(
        self, history: range, tokens: int, until: int, carried_tokens: int = 0, reread: tuple[int, int] = (0, 0)
    ) -> bool:
        """Put `tokens` in place of all the blocks sent before this request. Refused if that is no smaller.

        `carried_tokens` of them stand for the newest results that fit, which the model can still see. `reread` is the
        tokens and requests that the layer charges for reading again, which pay for the first fetches.
        """
        ends, last = self.blocks.end, self._summary()
        since = range(max(history.start, last.replaces.stop), history.stop)
        gone = {block: self.tokens_now(block) for block in since if ends[block] > self.request}
        if not gone or sum(gone.values()) + last.tokens + self.fetched.tokens(self.request) <= tokens:
            return False
        for block, size in gone.items():
            self._edit(block, -size, min(until, ends[block]))
            self._cancel_clearings(block)
        self.losses += gone
        if last.tokens:
            self._edit(last.replaces[-1], -last.tokens, until)
        self._edit(history[-1], tokens, until)
        for result in self.fetched.results(self.end):
            self.fetched.drop(result, self.request, until)
        self._summaries.append(Summary(history, until, tokens, self._newest_results(gone, carried_tokens)))
        self.fetched.prepay(*reread)
        if share := self._returned_share():
            for block in gone:
                if self.blocks.kind[block] == Kind.TOOL_RESULT and block not in self._summaries[-1].carries:
                    self._return(block, int(gone[block] * share), share)
        self.rewrites.append((self.request, history.start))
        if until < ends[history.start]:
            # A rewind brings back history that the cache has not held since this request.
            self.rewrites.append((until, history.start))
        return True

    def resize_opening(self, tokens: int, span: tuple[int, int], until: int, rewrites: bool = False) -> None:
        """Make a span of the opening's tokens longer or shorter. It `rewrites` if that opening was already sent."""
        tokens = max(tokens, span[0] - span[1])
        returned = int(max(0, -tokens) * self._returned_share())
        self.edits.append((self.request, until, tokens + returned, *span))
        if rewrites:
            self.rewrites.append((self.request, OPENING))

    def add_tail(self, tokens: int, until: int) -> None:
        """Send tokens at the back of each prompt, behind the part that is cached."""
        self.tails.append((self.request, max(self.request, min(int(until), self.end)), max(0, int(tokens))))

    def keep_opening_stable(self) -> None:
        self.stable_openings.append(self.request)

    def extra_request(self) -> None:
        self.extra_requests.append(self.request)

    def _clearing_layer(self) -> Layer:
        if not (self.layer and self.layer.clears_history):
            raise mistake(self.layer, "calls `clear`. Set `clears_history = True` in its class.")
        return self.layer

    def _returned_share(self) -> float:
        return self.layer.returned_share if self.layer and not self.layer.lossless else 0

    def _newest_results(self, blocks: Reversible[int], room_tokens: int) -> frozenset[int]:
        newest = []
        for block in reversed(blocks):
            if self.blocks.kind[block] == Kind.TOOL_RESULT and self.blocks.tokens[block] <= room_tokens:
                newest.append(block)
                room_tokens -= self.blocks.tokens[block]
        return frozenset(newest)

    def _keep(self, block: int) -> None:
        self._kept.add(block)
        self._cancel_clearings(block)

    def _require_carried(self, block: int) -> None:
        if not is_row(block, len(self.blocks.first)):
            raise mistake(self.layer, f"named block {block!r}, which is not in its trace. {OWN_ROWS}")
        first, end = self.blocks.first[block], self.blocks.end[block]
        if not first <= self.request < end:
            cause = f"changes block {block} at request {self.request}, but only requests {first} to {end - 1} carry it"
            raise mistake(self.layer, f"{cause}. Propose it from the block's `first` and before its `end`.")

    def _require_new(self, block: int) -> None:
        self._require_carried(block)
        if self.blocks.first[block] != self.request:
            raise mistake(self.layer, f"resizes block {block} after it was sent. Do so at its `first`, or `clear` it.")

    def _require_result(self, block: int) -> None:
        if self.blocks.kind[block] != _RESULT:
            cause = f"shrinks or clears block {block}, of kind `{Kind(self.blocks.kind[block]).name.lower()}`"
            raise mistake(self.layer, f"{cause}. Choose a `tool_result`, or `add` a negative number of tokens.")
