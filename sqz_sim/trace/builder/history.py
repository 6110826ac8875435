"""The blocks after the opening that a thread's current prompt holds, and the ways in which they leave it."""

from collections.abc import Callable

from sqz_sim.trace import Change, Kind
from sqz_sim.trace.builder.conversation import Item
from sqz_sim.trace.schema import BlockRow

UNSEEN_ITEM = Item(Kind.UNSEEN)
_NO_CHANGE = Change.NONE

# When a prompt shrinks with no marker, agents have let go of these, in this order. Results are spared
# if what the log cannot show is enough.
_FIRST_TO_GO = ((Kind.TOOL_RESULT, Kind.IMAGE, Kind.DOCUMENT), (Kind.THINKING,), (Kind.UNSEEN,), tuple(Kind))
_NOT_TEXT = (Kind.THINKING, Kind.UNSEEN)


class History:
    def __init__(self) -> None:
        self.blocks: list[BlockRow] = []
        """Every block that the thread has had."""
        self.made_from: list[Item] = []
        """The item of each of those."""
        self.live: list[BlockRow] = []
        self.items: list[Item] = []
        """What each live block was made from."""
        self.tokens = 0
        self._passed: dict[tuple[Kind, ...], tuple[int, int]] = {}
        """For each group that `shed` takes from, the leading blocks that hold none of it, and their tokens."""
        self._counted = self._not_text_tokens = 0
        """How many leading blocks `shed` has counted, and the tokens of those that are not text."""
        self.start_request(0)

    def start_request(self, request: int) -> None:
        self.request = request
        self.extends = request - 1
        self.shared_tokens = self.tokens
        self.change = _NO_CHANGE

    def remove(self, change: Change, since: int, wanted: Callable[[BlockRow, Item], bool]) -> None:
        """Take out the wanted blocks among those that arrived with request `since` or later."""
        live, items = self.live, self.items
        start, offset = len(live), self.tokens
        while start and live[start - 1].first >= since:
            start -= 1
            offset -= live[start].tokens
        if self._counted > start:
            self._not_text_tokens -= _not_text(live[start : self._counted])
            self._counted = start
            self._passed = {kinds: min(passed, (start, offset)) for kinds, passed in self._passed.items()}
        tail = list(zip(live[start:], items[start:], strict=True))
        del live[start:], items[start:]
        for block, item in tail:
            if not wanted(block, item):
                live.append(block)
                items.append(item)
                offset += block.tokens
                continue
            block.end = self.request
            self.tokens -= block.tokens
            if block.tokens or change is Change.REWIND:
                self.mark(change, block.first - 1, offset)

    def clear(self) -> None:
        for block in self.live:
            block.end = self.request
        self.live, self.items, self._passed = [], [], {}
        self.tokens = self._counted = self._not_text_tokens = 0

    def mark(self, change: Change, extends: int, shared_tokens: int) -> None:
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
        change = Change.THINKING_DROPPED if kinds == (Kind.THINKING,) else Change.HISTORY_EDITED
        live, (at, offset) = self.live, self._passed.get(kinds, (0, 0))
        while self.tokens > target and at < len(live):
            block = live[at]
            if block.kind not in kinds:
                at, offset = at + 1, offset + block.tokens
                continue
            del live[at], self.items[at]
            block.end = self.request
            self.tokens -= block.tokens
            self._counted -= 1
            self._not_text_tokens -= _not_text([block])
            for other, (count, tokens) in self._passed.items():
                if count > at:
                    self._passed[other] = count - 1, tokens - block.tokens
            if block.tokens:
                self.mark(change, block.first - 1, offset)
        self._passed[kinds] = at, offset

    def _shed_from_tail(self, tokens: int) -> bool:
        """A small loss is text that was sent once at the very end, such as a reminder."""
        last = self.live[-1] if self.live else None
        if last is None or last.first != self.request - 1 or last.kind != Kind.UNSEEN or last.tokens < tokens:
            return False
        self.remove(Change.HISTORY_EDITED, last.first, lambda block, _: block is last)
        return True


def _not_text(blocks: list[BlockRow]) -> int:
    return sum([block.tokens for block in blocks if block.kind in _NOT_TEXT])
