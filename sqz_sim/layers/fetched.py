"""Text that a layer removed and the model fetched again. It goes at the end of the prompt, and costs a request."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from sqz_sim.layers.blocks import Blocks, SizeEdit, edit_at


class _Return(NamedTuple):
    request: int
    until: int
    tokens: int
    is_whole: bool


class Fetched:
    def __init__(self, blocks: Blocks, edits: list[SizeEdit], rewrites: list[tuple[int, int]]) -> None:
        self.requests: list[int] = []
        """Those that an extra request comes before. One can fetch any number of results."""
        self.log: list[tuple[int, SizeEdit]] = []
        """The edits that it made, each with the result whose text it is."""
        self._blocks, self._edits, self._rewrites = blocks, edits, rewrites
        self._returns: dict[int, list[_Return]] = {}
        self._prepaid_tokens = self._prepaid_requests = 0
        self._last_asked = -1

    def __bool__(self) -> bool:
        return bool(self._returns)

    def is_whole(self, block: int, request: int) -> bool:
        return block in self._returns and any(each.is_whole and each.until > request for each in self._returns[block])

    def tokens(self, request: int, blocks: Iterable[int] | None = None) -> int:
        """Of these results, or of all, in the prompt."""
        returns = (each for block in blocks or self._returns for each in self._returns.get(block, ()))
        return sum(each.tokens for each in returns if each.until > request)

    def add(self, block: int, tokens: int, request: int, until: int, is_whole: bool) -> None:
        """Never more than the whole result, with what came back before."""
        blocks, behind = self._blocks, self._blocks.last_of[request]
        tokens = min(tokens, blocks.whole_tokens[block] - self.tokens(request, [block]))
        prepaid = min(tokens, self._prepaid_tokens)
        self._prepaid_tokens -= prepaid
        until = min(until, blocks.end[block], max(blocks.end[behind], request + 1))
        self._returns.setdefault(block, []).append(_Return(request, until, tokens - prepaid, is_whole))
        self._edit(block, edit_at(behind, tokens - prepaid, request, until))

    def ask(self, request: int) -> None:
        if request != self._last_asked:
            self._last_asked = request
            if self._prepaid_requests:
                self._prepaid_requests -= 1
            else:
                self.requests.append(request)

    def prepay(self, tokens: int, requests: int) -> None:
        """A layer has charged for this much fetching already, so the next fetches are free until it is used up."""
        self._prepaid_tokens, self._prepaid_requests = tokens, requests

    def drop(self, request: int, until: int, wanted: Callable[[int, int], bool]) -> None:
        """Take text out of the prompt again. `wanted` is given its result, and the request that fetched it."""
        for block in [block for block, returns in self._returns.items() if wanted(block, returns[-1].request)]:
            for each in self._returns.pop(block):
                if each.until > request and each.tokens:
                    behind = self._blocks.last_of[each.request]
                    self._edit(block, edit_at(behind, -each.tokens, request, min(until, each.until)))
                    if each.request < request:
                        self._rewrites.append((request, behind))

    def _edit(self, block: int, edit: SizeEdit) -> None:
        self._edits.append(edit)
        self.log.append((block, edit))
