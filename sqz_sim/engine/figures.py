"""Prices a scenario's tokens, and adds them up thread by thread in whole numbers."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sqz_sim.cache import keep_alive
from sqz_sim.cache.observed import still_warm
from sqz_sim.cache.reads import Sizes, Split, repeated
from sqz_sim.core.rates import Rates
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider
from sqz_sim.engine.scenario import Scenario, Tokens
from sqz_sim.pricing.rates import input_cost
from sqz_sim.trace import Ints, Mask


class F(IntEnum):
    """The rows of a table of figures. Costs are picodollars."""

    REQUESTS = 0
    UNCACHED = 1
    READ = 2
    WRITE_SHORT = 3
    WRITE_LONG = 4
    OUTPUT = 5
    INPUT_COST = 6
    OUTPUT_COST = 7
    PRICED_REQUESTS = 8
    NO_CACHE_COST = 9
    """What the same prompts cost at the input rate."""
    READ_DISCOUNT = 10
    EXTRA_REQUESTS = 11
    """Those that layers add. The rows above include them."""
    EXTRA_TOKENS = 12
    EXTRA_COST = 13
    REBILLED_TOKENS = 14
    REBILLED_COST = 15
    CLEARINGS_RUN = 16
    CLEARINGS_WAITED = 17


Figures = NDArray[Any]
"""A row for each of `F`."""


def cost(figures: Figures) -> Any:
    return figures[F.INPUT_COST] + figures[F.OUTPUT_COST]


def prompt_tokens(figures: Figures) -> Any:
    return figures[F.UNCACHED : F.WRITE_LONG + 1].sum(axis=0)


class _Runs(NamedTuple):
    """Requests in a row that share a thread and rates, and are all billed or all not. Each run is priced as one."""

    starts: Ints
    rates: Rates[Ints]
    billed: Ints
    output: Ints
    thread_starts: Ints


class Biller:
    def __init__(self, provider: Provider, billed: Mask) -> None:
        self.provider, self.billed = provider, billed
        self._thread = provider.chain.lanes.thread
        self._starts = provider.recording.trace.thread_starts[:-1]
        self._extra_output = provider.recording.settings.extra_request.output_tokens
        self._unbilled = np.flatnonzero(~billed)
        self._requests = self.by_thread(np.ones(len(billed), np.int64))
        self._priced = self.by_thread(provider.rates.priced.astype(np.int64))
        self._usual_runs = self._runs(provider.rates.smallest_cards)

    def by_thread(self, values: Ints) -> Ints:
        totals: Ints = np.add.reduceat(values, self._starts)
        np.subtract.at(totals, self._thread[self._unbilled], values[self._unbilled])
        return totals

    def _runs(self, cards: Ints) -> _Runs:
        begins = np.append(True, (cards[1:] != cards[:-1]) | (self.billed[1:] != self.billed[:-1]))
        begins[self._starts] = True
        starts = np.flatnonzero(begins)
        rates, output = self.provider.rates.of(cards[starts]), np.add.reduceat(self.provider.output, starts)
        return _Runs(starts, rates, self.billed[starts] * 1, output, starts.searchsorted(self._starts))

    def plain(self, split: Split, cards: Ints) -> Ints:
        """The figures of requests that no layer added."""
        runs = self._usual_runs if cards is self.provider.rates.smallest_cards else self._runs(cards)
        totals = Split(*(np.add.reduceat(part, runs.starts) for part in split))
        priced = _priced(totals, runs.output, runs.rates)
        figures = np.zeros((len(F), len(self._starts)), np.int64)
        figures[F.REQUESTS], figures[F.PRICED_REQUESTS] = self._requests, self._priced
        figures[_PRICED_ROWS] = np.add.reduceat(priced * runs.billed, runs.thread_starts, axis=1)
        return figures

    def figures(self, scenario: Scenario, plan: Plan, tokens: Tokens) -> Ints:
        """A row for each of `F`, and a column for each thread."""
        provider, cards = self.provider, self.provider.rates.cards(tokens.sizes.prompt)
        figures = self.plain(tokens.split, cards)

        def add(rows: F | slice, at: Ints, values: Ints | int) -> None:
            if len(at):
                np.add.at(figures[rows].T, self._thread[at], (values * self.billed[at].astype(np.int64)).T)

        for at, added in self._repeats(scenario, plan, tokens.sizes, cards):
            add(slice(None), at, added)
        if len(at := tokens.rebilled_at):
            rates = provider.rates.of(cards[at])
            written = np.where(scenario.windows.long[at], rates.write_long, rates.write_short)
            paid: Ints = np.where(provider.chain.rule("breakpoints")[at], written, rates.uncached)
            add(F.REBILLED_TOKENS, at, tokens.rebilled)
            add(F.REBILLED_COST, at, tokens.rebilled * (paid - rates.read))
        add(F.CLEARINGS_RUN, plan.ran, 1)
        add(F.CLEARINGS_WAITED, plan.waited, 1)
        return figures

    def without_layers(self, scenario: Scenario) -> Ints:
        plan = Plan.of(self.provider.recording.trace)
        return self.figures(scenario, plan, scenario.tokens(plan))

    def request_costs(self, scenario: Scenario, plan: Plan, tokens: Tokens) -> Ints:
        """What each request costs, with the extra requests and pings that go with it."""
        cards = self.provider.rates.cards(tokens.sizes.prompt)
        rates = self.provider.rates.of(cards)
        costs = input_cost(tokens.split, rates) + self.provider.output * rates.output
        for at, added in self._repeats(scenario, plan, tokens.sizes, cards):
            np.add.at(costs, at, cost(added))
        return costs

    def repeat_cost(self, scenario: Scenario, sizes: Sizes) -> int:
        """What an extra request after every request would cost."""
        rates = self.provider.rates.at(sizes.prompt)
        costs = input_cost(repeated(scenario.chain, sizes, scenario.windows, slice(None)), rates)
        return int((costs + self._extra_output * rates.output)[self.billed].sum())

    def _repeats(self, scenario: Scenario, plan: Plan, sizes: Sizes, cards: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The requests that pay for sending a prompt once more, and its figures."""

        def repeat(at: Ints, output_tokens: Ints | int, warm: Mask | bool = True) -> Ints:
            split = repeated(scenario.chain, sizes, scenario.windows, at, warm)
            added = np.zeros((len(F), len(at)), np.int64)
            added[F.REQUESTS], added[F.PRICED_REQUESTS] = 1, self.provider.rates.priced[at]
            added[_PRICED_ROWS] = _priced(split, np.full(len(at), output_tokens), self.provider.rates.of(cards[at]))
            return added

        if len(at := plan.extra_requests):
            yield at, _as_extra(repeat(at, self._extra_output))
        if len(plan.summary_calls):
            # The last prompt is summarised as the next request falls due, so after a pause nothing is left to read.
            at, summaries = plan.summary_calls.T
            warm = still_warm(scenario.chain, scenario.windows.long, at) & (scenario.chain.lanes.previous[at] == at - 1)
            yield at, _as_extra(repeat(at - 1, self.provider.scaled(summaries, at), warm))
        if scenario.pings is not None:
            at = np.flatnonzero(scenario.pings)
            yield at, repeat(at, keep_alive.OUTPUT_TOKENS) * scenario.pings[at]


def _as_extra(added: Ints) -> Ints:
    added[F.EXTRA_REQUESTS], added[F.EXTRA_TOKENS], added[F.EXTRA_COST] = 1, prompt_tokens(added), cost(added)
    return added


_PRICED_ROWS = np.array([*range(F.UNCACHED, F.OUTPUT_COST + 1), F.NO_CACHE_COST, F.READ_DISCOUNT])


def _priced(split: Split, output: Ints, rates: Rates[Ints]) -> Ints:
    """The `_PRICED_ROWS` of these tokens."""
    costs = input_cost(split, rates), output * rates.output
    return np.array([*split, output, *costs, sum(split) * rates.uncached, split.read * (rates.uncached - rates.read)])
