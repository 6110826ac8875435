"""Text that a layer removed and the model fetched again. It goes at the end of the prompt, and costs a request."""

from msgspec import Struct

from sqz_sim.layers.blocks import Blocks, SizeEdit, edit_at


class _Return(Struct, gc=False):
    request: int
    until: int
    tokens: int
    is_whole: bool


def _tokens(returns: list[_Return], request: int) -> int:
    return sum(each.tokens for each in returns if each.until > request)


class Fetched:
    def __init__(self, blocks: Blocks, edits: list[SizeEdit], rewrites: list[tuple[int, int]]) -> None:
        self.requests: list[int] = []
        """Those that an extra request comes before. One can fetch any number of results."""
        self.log: list[tuple[int, SizeEdit]] = []
        """The edits that it made, each with the result whose text it is."""
        self._blocks, self._edits, self._rewrites = blocks, edits, rewrites
        self._returns: dict[int, list[_Return]] = {}
        """By result, in the order in which they were last fetched."""
        self._prepaid_tokens = self._prepaid_requests = 0
        self._last_asked = -1

    def is_whole(self, block: int, request: int) -> bool:
        for each in self._returns.get(block, ()):  # noqa: SIM110
            if each.is_whole and each.until > request:
                return True
        return False

    def results(self, request: int) -> list[int]:
        """Those that were last fetched no later than this request."""
        found = []
        for block, returns in self._returns.items():
            if returns[-1].request > request:
                break
            found.append(block)
        return found

    def tokens(self, request: int) -> int:
        """In the prompt."""
        return sum(_tokens(returns, request) for returns in self._returns.values())

    def add(self, block: int, tokens: int, request: int, until: int, is_whole: bool) -> None:
        """Never more than the whole result, with what came back before."""
        blocks, behind = self._blocks, self._blocks.last_of[request]
        earlier = self._returns.pop(block, [])
        tokens = min(tokens, blocks.whole_tokens[block] - (_tokens(earlier, request) if earlier else 0))
        prepaid = min(tokens, self._prepaid_tokens)
        self._prepaid_tokens -= prepaid
        until = min(until, blocks.end[block], max(blocks.end[behind], request + 1))
        self._returns[block] = [*earlier, _Return(request, until, tokens - prepaid, is_whole)]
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

    def drop(self, block: int, request: int, until: int) -> None:
        """Take a result's text out of the prompt again."""
        for each in self._returns.pop(block):
            if each.until > request and each.tokens:
                behind = self._blocks.last_of[each.request]
                self._edit(block, edit_at(behind, -each.tokens, request, min(until, each.until)))
                if each.request < request:
                    self._rewrites.append((request, behind))

    def _edit(self, block: int, edit: SizeEdit) -> None:
        self._edits.append(edit)
        self.log.append((block, edit))
