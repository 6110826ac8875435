"""What one layer's change to each block is worth, in picodollars.

Tokens are priced at what their place in each prompt paid without the layer. A request's re-bill and extra requests are
shared equally among the changes that led to them. So the sum is close to the layer's saving, but is not that figure.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from sqz_sim.cache.reads import repeated
from sqz_sim.engine.cache_replay import CacheReplay
from sqz_sim.engine.plan import Plan
from sqz_sim.layers.blocks import SizeEdit
from sqz_sim.layers.context import Context
from sqz_sim.layers.prompt import OPENING
from sqz_sim.pricing.rates import input_cost
from sqz_sim.trace import Kind, Mask
from sqz_sim.trace.places import HISTORY

# Once the recording has moved a block, it counts as read if this much of the prompt before is.
_NEARLY_ALL = 0.9


@dataclass
class BlockChange:
    tokens: int = 0
    """Added to the block itself."""
    gross: float = 0
    """Saved by sending fewer."""
    lost: float = 0
    """To the re-bill, to extra requests and to text that came back."""
    is_billed: bool = False
    is_priced: bool = False


class ChangeCosts:
    def __init__(self, cache: CacheReplay, plan: Plan, billed: Mask, extra_output: int) -> None:
        provider = cache.provider
        self._trace, self._places = provider.recording.trace, provider.recording.places
        self._billed, self._priced = billed, billed & provider.rates.priced
        bare, layered = cache.tokens(Plan.of(self._trace)).split, cache.tokens(plan)
        rates, unread = provider.rates.at(bare.prompt), bare.prompt - bare.read
        self._read, self._read_rate = bare.read, rates.read * self._priced
        self._last_change = np.asarray(self._places.last_change)
        self._reads_history = bare.read > _NEARLY_ALL * np.roll(bare.prompt, 1)
        unread_cost = input_cost(bare, rates) - bare.read * rates.read
        self._unread_rate = np.where(unread > 0, unread_cost / np.maximum(unread, 1), rates.uncached) * self._priced
        self._rebill = np.zeros(len(billed))
        self._rebill.put(*layered.rebilled())
        self._rebill *= self._unread_rate - self._read_rate
        after = input_cost(layered.split, provider.rates.at(layered.split.prompt))
        self._saved = (input_cost(bare, rates) - after) * self._priced
        self._again = input_cost(repeated(cache.chain, layered.sizes, cache.windows, slice(None)), rates) * self._priced
        self._output_rate, self._extra_output = rates.output * self._priced, extra_output

    def as_one(self, context: Context) -> dict[int, BlockChange]:
        """For a layer that only changes the opening. All that follows from that in a thread, such as a load, counts."""
        lives = slice(context.start, context.end)
        change = BlockChange(
            tokens=sum(tokens for at, _, tokens, place, _ in context.edits if at == context.start and place < HISTORY),
            gross=float((self._saved[lives] + self._rebill[lives]).sum()),
            lost=sum(cost for _, cost, _ in self._overheads(context)),
            is_billed=bool(self._billed[lives].any()),
            is_priced=bool(self._priced[lives].any()),
        )
        return _worth_listing({OPENING: change})

    def of(self, context: Context) -> dict[int, BlockChange]:
        """By block, or `OPENING`, for one thread."""
        changes: dict[int, BlockChange] = defaultdict(BlockChange)
        edited: dict[int, list[int]] = defaultdict(list)
        fetched: dict[int, list[int]] = defaultdict(list)
        for block, edit in context.fetched.log:
            changes[block].lost += self._cost(edit)
            fetched[edit[0]] += [block] * (edit[2] >= 0)
        for edit in (Counter(context.edits) - Counter(edit for _, edit in context.fetched.log)).elements():
            request, until, tokens, place, _ = edit
            in_history = place >= HISTORY and self._trace.blocks["kind"][int(place - HISTORY)] > Kind.SYSTEM
            change = changes[block := int(place - HISTORY) if in_history else OPENING]
            change.tokens += tokens * (block != OPENING or request == context.start)
            change.gross -= self._cost(edit)
            change.is_billed |= bool(self._billed[request:until].any())
            change.is_priced |= bool(self._priced[request:until].any())
            edited[request].append(block)
        requests = sorted(edited)
        for request, cost, is_fetch in self._overheads(context) if requests else ():
            latest = requests[max(0, bisect_right(requests, request) - 1)]
            for block in (causes := (is_fetch and fetched[request]) or edited[latest]):
                changes[block].lost += cost / len(causes)
        return _worth_listing(changes)

    def _cost(self, edit: SizeEdit) -> float:
        request, until, tokens, place, end = edit
        lives = slice(request, until)
        read_share = np.clip((self._read[lives] - place) / (end - place), 0, 1)
        if place >= HISTORY:
            block = int(place - HISTORY)
            middle = self._places.offset(request, block) + self._trace.blocks["tokens"][block] / 2
            has_moved = self._last_change[lives] > request
            read_share = (self._read[lives] > middle) | (has_moved & self._reads_history[lives])
        unread_rate = self._unread_rate[lives]
        return tokens * float((unread_rate + read_share * (self._read_rate[lives] - unread_rate)).sum())

    def _overheads(self, context: Context) -> list[tuple[int, float, bool]]:
        """Each request that costs more, by how much, and whether that is for a fetch."""
        rebilled = context.start + np.flatnonzero(self._rebill[context.start : context.end])
        found = [(request, self._rebill[request], False) for request in rebilled.tolist()]
        for request in context.extra_requests + context.fetched.requests:
            found.append((request, self._again[request] + self._extra_output * self._output_rate[request], True))
        for request, output in context.summary_calls:
            found.append((request, self._again[request - 1] + output * self._output_rate[request], False))
        return found


def _worth_listing(changes: dict[int, BlockChange]) -> dict[int, BlockChange]:
    return {at: each for at, each in changes.items() if each.is_billed and (each.tokens or each.lost or each.gross)}
