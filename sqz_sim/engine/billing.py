"""A scenario's bill as line items: so many requests of one kind, in one slice, at one set of rates."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sqz_sim.cache import keep_alive
from sqz_sim.cache.observed import still_warm
from sqz_sim.cache.reads import Sizes, Split, repeated
from sqz_sim.engine.cache_replay import CacheReplay, Tokens
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider
from sqz_sim.trace import Array, Ints, Mask


class LineKind(IntEnum):
    """The first four make up the bill. The others are noted beside it."""

    REQUEST = 0
    EXTRA_REQUEST = 1
    PING = 2
    UNITEMISED = 3
    """What the logs state and no request explains, and fees."""
    REBILL = 4
    """Tokens that a rewrite of history moved: a negative read, and the write that took its place."""
    REPEAT = 5
    """What an extra request after every request would take."""
    CLEARING_RUN = 6
    CLEARING_WAITED = 7
    OVERSIZE = 8
    """A prompt that does not fit the model's context window."""
    REFETCH = 9
    """A result fetched again for a need. Its tokens and its request are in the lines of the bill."""
    MOVED = 10
    """Requests of the bill that go to another model, or whose thread's summaries do."""


LINE_COLUMNS = ("slice", "card", "priced", "item", "count", *Split._fields, "output")
"""Lines are arrays with a row for each of these. `card` numbers the rates in the provider's `RateTable`."""

_NO_TOKENS = (0, 0, 0, 0)


def run_starts(*columns: Array) -> Ints:
    """The rows at which any of the columns differs from the row before."""
    begins = np.zeros(len(columns[0]), bool)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(begins)


def billed_runs(billed: Mask, *columns: Array) -> Ints:
    """For each request, the first of those in a row with it that agree in these columns, or -1 if it is not billed."""
    starts = run_starts(billed, *columns)
    return np.where(billed, starts.repeat(np.diff(starts, append=len(billed))), -1)


class _Runs(NamedTuple):
    """Requests in a row that share a slice and rates."""

    starts: Ints
    lengths: Ints
    output: Ints


class Biller:
    def __init__(self, provider: Provider, slices: Ints) -> None:
        """`slices` has each request's slice, or -1 if it is not billed."""
        self._provider, self._slices, self._rates = provider, slices, provider.rates
        self._pings = np.flatnonzero(provider.recording.trace.requests["ping"])
        self._usual_runs = self._find_runs(self._rates.smallest_cards)
        self._oversize = self._too_long(provider.scaled(provider.chain.prompts.tokens))

    def recorded(self, split: Split) -> Iterator[Ints]:
        yield from self._requests(split, self._rates.cards(split.prompt))

    def replayed(self, cache: CacheReplay, plan: Plan, tokens: Tokens, extra_output: int) -> Iterator[Ints]:
        """`extra_output` is the output of each extra request."""
        sizes, chain, long = tokens.sizes, cache.chain, cache.windows.long
        cards = self._rates.cards(sizes.prompt)

        def sent_again(
            item: LineKind, at: Ints, output: Ints | int, count: Ints | int = 1, warm: Mask | bool = True
        ) -> Ints:
            split = Split(*(part * count for part in repeated(chain, sizes, cache.windows, at, warm)))
            return self._lines(item, at, cards, count, split, output * count)

        yield from self._requests(tokens.split, cards, tokens.unsent)
        if len(at := plan.extra_requests):
            yield sent_again(LineKind.EXTRA_REQUEST, at, extra_output)
        if len(plan.summary_calls):
            # The last prompt is summarised as the next request falls due, so after a pause nothing is left to read.
            at, summaries = plan.summary_calls.T
            warm = still_warm(chain, long, at) & (chain.prompts.previous[at] == at - 1)
            lines = sent_again(LineKind.EXTRA_REQUEST, at - 1, self._provider.scaled(summaries, at), warm=warm)
            if self._provider.summariser:
                lines = np.where(self._rates.summarised_elsewhere[at], self._summaries_elsewhere(plan), lines)
            lines[LINE_COLUMNS.index("slice")] = self._slices[at]
            yield lines
        if cache.pings is not None:
            at = np.flatnonzero(cache.pings)
            yield sent_again(LineKind.PING, at, keep_alive.OUTPUT_TOKENS, count=cache.pings[at])

    def noted(self, cache: CacheReplay, plan: Plan, tokens: Tokens) -> Iterator[Ints]:
        """The lines that stand beside the bill."""
        cards, (at, moved) = self._rates.cards(tokens.sizes.prompt), tokens.rebilled()
        yield self._too_long(tokens.sizes.prompt) if self._rates.moved.any() else self._oversize
        if self._provider.summariser or self._rates.moved.any():
            yield self._moved(plan, tokens.split, cards)
        if len(at):
            writes, long = cache.chain.rule("breakpoints")[at], cache.windows.long[at]
            split = Split(moved * ~writes, -moved, moved * (writes & ~long), moved * (writes & long))
            yield self._lines(LineKind.REBILL, at, cards, 1, split, 0)
        events = {
            LineKind.CLEARING_RUN: plan.ran,
            LineKind.CLEARING_WAITED: plan.waited,
            LineKind.REFETCH: plan.refetches[:, 0],
        }
        for item, at in events.items():
            if len(at):
                yield self._counted(item, at)

    def repeats(self, cache: CacheReplay, sizes: Sizes, extra_output: int) -> Ints:
        cards = self._rates.cards(sizes.prompt)
        runs, split = self._runs(cards), repeated(cache.chain, sizes, cache.windows, slice(None))
        return self._of_runs(LineKind.REPEAT, runs._replace(output=runs.lengths * extra_output), cards, split)

    def _summaries_elsewhere(self, plan: Plan) -> Ints:
        """The other model has none of the prompt in its cache, and no use for writing it there."""
        other, (at, summaries) = self._provider.summariser, plan.summary_calls.T
        assert other is not None
        prompts = other.scaled(other.chain.prompts.tokens + plan.growth)
        cards = other.rates.cards(prompts) + self._rates.first_summary_card
        uncached = (prompts[at - 1], *_NO_TOKENS[1:])
        return self._lines(LineKind.EXTRA_REQUEST, at - 1, cards, 1, uncached, other.scaled(summaries, at))

    def _moved(self, plan: Plan, split: Split, cards: Ints) -> Ints:
        threads, summarised = self._provider.chain.prompts.thread, plan.summary_calls[:, 0]
        summarised = summarised[self._rates.summarised_elsewhere[summarised]]
        moved = self._rates.moved | np.isin(threads, threads[summarised])
        runs = self._find_runs(cards, moved)
        return self._of_runs(LineKind.MOVED, runs, cards, split)[:, moved[runs.starts]]

    def _too_long(self, prompts: Ints) -> Ints:
        context = self._rates.context_tokens
        return self._counted(LineKind.OVERSIZE, np.flatnonzero((prompts > context) & (context > 0)))

    def _requests(self, split: Split, cards: Ints, unsent: ArrayLike = ()) -> Iterator[Ints]:
        """A log's pings are taken out of its requests, and billed as pings unless they are `unsent`."""
        yield self._of_runs(LineKind.REQUEST, self._runs(cards), cards, split)
        if len(pings := self._pings):
            for item, at, sign in ((LineKind.REQUEST, pings, -1), (LineKind.PING, np.setdiff1d(pings, unsent), 1)):
                tokens = Split(*(sign * part[at] for part in split))
                yield self._lines(item, at, cards, sign, tokens, sign * self._provider.output[at])

    def _runs(self, cards: Ints) -> _Runs:
        return self._usual_runs if cards is self._rates.smallest_cards else self._find_runs(cards)

    def _find_runs(self, cards: Ints, *more: Mask) -> _Runs:
        starts = run_starts(self._slices, cards, *more)
        return _Runs(starts, np.diff(starts, append=len(cards)), np.add.reduceat(self._provider.output, starts))

    def _of_runs(self, item: LineKind, runs: _Runs, cards: Ints, split: Split) -> Ints:
        totals = Split(*(np.add.reduceat(part, runs.starts) for part in split))
        return self._lines(item, runs.starts, cards, runs.lengths, totals, runs.output)

    def _counted(self, item: LineKind, at: Ints) -> Ints:
        starts = self._usual_runs.starts
        runs, counts = np.unique(starts.searchsorted(at, "right") - 1, return_counts=True)
        return self._lines(item, starts[runs], self._rates.smallest_cards, counts, _NO_TOKENS, 0)

    def _lines(
        self,
        item: LineKind,
        at: Ints,
        cards: Ints,
        count: Ints | int,
        split: tuple[Ints | int, ...],
        output: Ints | int,
    ) -> Ints:
        lines = np.empty((len(LINE_COLUMNS), len(at)), np.int64)
        columns = (self._slices[at], cards[at], self._rates.priced[at] * count, item, count, *split, output)
        for row, column in zip(lines, columns, strict=True):
            row[:] = column
        return lines
