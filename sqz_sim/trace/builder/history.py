"""The blocks after the opening that a thread's current prompt holds, and the ways in which they leave it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import repeat

from sqz_sim.trace import Kind, PrefixChange
from sqz_sim.trace.builder.blocks import Block
from sqz_sim.trace.builder.conversation import Item

_UNSEEN = Item(Kind.UNSEEN)
_NO_CHANGE = PrefixChange.NONE

# When a prompt shrinks with no marker, agents have let go of these, in this order. Results are spared
# if what the log cannot show is enough.
_FIRST_TO_GO = ((Kind.TOOL_RESULT, Kind.IMAGE, Kind.DOCUMENT), (Kind.THINKING,), (Kind.UNSEEN,), tuple(Kind))
_NOT_TEXT = (Kind.THINKING, Kind.UNSEEN)


class History:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        """Every block that the thread has had."""
        self.live: list[Block] = []
        self.tokens = 0
        self._passed: dict[tuple[Kind, ...], tuple[int, int]] = {}
        """For each group that `shed` takes from, the leading blocks that hold none of it, and their tokens."""
        self._counted = self._not_text_tokens = 0
        """How many leading blocks `shed` has counted, and the tokens of those that are not text."""
        self._blocks_of: dict[Item, list[Block]] = defaultdict(list)
        self._numbers: dict[Block, int] = {}
        """The blocks of each item and their places among `blocks`, which only a thread that drops items pays for."""
        self.start_request(0)

    def start_request(self, request: int) -> None:
        self.request = request
        self.extends = request - 1
        self.shared_tokens = self.tokens
        self.change = _NO_CHANGE

    def append(self, items: list[Item], tokens: list[int], growth: int) -> None:
        """Whatever of the growth the items do not take is text that the log does not show."""
        blocks = list(map(Block, items, repeat(self.request), tokens))
        if unseen := growth - sum(tokens):
            blocks.append(Block(_UNSEEN, self.request, unseen))
        self.blocks += blocks
        self.live += blocks
        self.tokens += growth

    def remove(self, change: PrefixChange, since: int, wanted: Callable[[Block], bool]) -> None:
        """Take out the wanted blocks among those that arrived with request `since` or later."""
        live = self.live
        start, offset = len(live), self.tokens
        while start and live[start - 1].first >= since:
            start -= 1
            offset -= live[start].tokens
        if self._counted > start:
            self._not_text_tokens -= _not_text(live[start : self._counted])
            self._counted = start
            self._passed = {kinds: min(passed, (start, offset)) for kinds, passed in self._passed.items()}
        tail, live[start:] = live[start:], []
        for block in tail:
            if not wanted(block):
                live.append(block)
                offset += block.tokens
                continue
            block.end = self.request
            self.tokens -= block.tokens
            if block.tokens or change is PrefixChange.REWIND:
                self.mark(change, block.first - 1, offset)

    def drop(self, items: Iterable[Item]) -> None:
        """Take out these items' blocks without a pass over the rest, since an agent may drop some at every request."""
        for block in self.blocks[len(self._numbers) :]:
            self._blocks_of[block.item].append(block)
            self._numbers[block] = len(self._numbers)
        number = self._numbers.__getitem__
        offset, is_cut = 0, False
        for block in sorted((block for item in items for block in self._blocks_of.pop(item, ())), key=number):
            at = bisect_left(self.live, number(block), key=number)
            if self.live[at : at + 1] == [block]:
                if not is_cut:
                    # Only the earliest loss limits what is shared, so later ones need no offset of their own.
                    offset, is_cut = self._tokens_before(at), block.tokens > 0
                self._take(at, PrefixChange.HISTORY_EDITED, offset)

    def _tokens_before(self, at: int) -> int:
        """Counted from the last place that was asked for, or from the end if that is nearer."""
        places = self._passed.get((), (0, 0)), (len(self.live), self.tokens)
        known, offset = min(places, key=lambda place: abs(place[0] - at))
        between = sum([block.tokens for block in self.live[min(known, at) : max(known, at)]])
        self._passed[()] = at, offset + (between if known < at else -between)
        return self._passed[()][1]

    def _take(self, at: int, change: PrefixChange, offset: int) -> None:
        block = self.live.pop(at)
        block.end = self.request
        self.tokens -= block.tokens
        if at < self._counted:
            self._counted -= 1
            self._not_text_tokens -= _not_text([block])
        for kinds, (count, tokens) in self._passed.items():
            if count > at:
                self._passed[kinds] = count - 1, tokens - block.tokens
        if block.tokens:
            self.mark(change, block.first - 1, offset)

    def clear(self) -> None:
        for block in self.live:
            block.end = self.request
        self.live, self._passed = [], {}
        self.tokens = self._counted = self._not_text_tokens = 0

    def mark(self, change: PrefixChange, extends: int, shared_tokens: int) -> None:
        self.extends = min(self.extends, extends)
        self.shared_tokens = min(self.shared_tokens, shared_tokens)
        self.change = self.change or change

    def shed(self, tokens: int) -> None:
        """Free at least this many tokens, if there are as many, for a prompt that shrank without saying how."""
        target = self.tokens - tokens
        if self._shed_from_tail(tokens):
            return
        self._not_text_tokens += _not_text(self.live[self._counted :])
        self._counted = len(self.live)
        unseen_explains_it = self._not_text_tokens >= tokens
        for kinds in _FIRST_TO_GO[unseen_explains_it:]:
            self._shed_oldest(kinds, target)

    def _shed_oldest(self, kinds: tuple[Kind, ...], target: int) -> None:
        """Goes on from where it last stopped, since a prompt may shrink at every request."""
        change = PrefixChange.THINKING_DROPPED if kinds == (Kind.THINKING,) else PrefixChange.HISTORY_EDITED
        live, (at, offset) = self.live, self._passed.get(kinds, (0, 0))
        while self.tokens > target and at < len(live):
            block = live[at]
            if block.item.kind in kinds:
                self._take(at, change, offset)
            else:
                at, offset = at + 1, offset + block.tokens
        self._passed[kinds] = at, offset

    def _shed_from_tail(self, tokens: int) -> bool:
        """A small loss is text that was sent once at the very end, such as a reminder."""
        last = self.live[-1] if self.live else None
        if last is None or last.first != self.request - 1 or last.item.kind != Kind.UNSEEN or last.tokens < tokens:
            return False
        self.remove(PrefixChange.HISTORY_EDITED, last.first, lambda block: block is last)
        return True


def _not_text(blocks: list[Block]) -> int:
    return sum([block.tokens for block in blocks if block.item.kind in _NOT_TEXT])
