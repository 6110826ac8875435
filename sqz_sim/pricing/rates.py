"""The rates of one price table for each request of a trace."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from sqz_sim.core.model_ids import is_same_model
from sqz_sim.core.rates import Rates
from sqz_sim.pricing.own_prices import midnight_ms, own_prices
from sqz_sim.pricing.schedule import Schedule, Tariff
from sqz_sim.pricing.tables import ANY_MODEL, PriceTable
from sqz_sim.trace import Ints, Mask, ThreadKind, Trace

_KINDS = {"main": ThreadKind.MAIN, "subagents": ThreadKind.SUBAGENT}
_NO_TIER = 2**60
_UNPRICED: Tariff = ((0, Rates(0, 0, 0, 0, 0)),)
# Policies still have to choose for a model with no price. They weigh by the usual multiples of the input rate.
_USUAL_MULTIPLES = Rates(100, 10, 125, 200, 500)


class RateTable:
    def __init__(self, trace: Trace, table: PriceTable, others: Mapping[str, PriceTable] = {}) -> None:
        """`others` has the models that take over part of the work, by their keys in `[models]`."""
        requests = trace.requests
        price_day = midnight_ms(own_prices().checked)
        times = np.where(requests["time_ms"] > 0, requests["time_ms"], price_day)
        self.tables = [table, *others.values()]
        self.table_of, self.summarised_elsewhere = _tables_in_use(trace, table, others)
        """Each request's place in `tables`, and whether a summary before it is another model's."""
        self.moved: Mask = self.table_of > 0
        tariffs: list[Tariff] = []
        self._tariff = np.empty(len(times), np.int64)
        self.priced: Mask = np.ones(len(times), bool)
        self.context_tokens = np.zeros(len(times), np.int64)
        """0 where it is unknown."""
        self._fees: list[dict[str, int]] = []
        for rows, schedule, is_dated in self._schedules(trace):
            if schedule is None:
                self._tariff[rows], self.priced[rows] = len(tariffs), False
                tariffs.append(_UNPRICED)
            else:
                dates = times[rows] if is_dated else np.full(rows.sum(), price_day)
                self._tariff[rows] = len(tariffs) + schedule.tariff_numbers(dates, times[rows])
                self.context_tokens[rows] = schedule.context_tokens or 0
                tariffs += [tariff for period in schedule.tariffs for tariff in period]
            self._fees += [schedule.fees if schedule else {}] * (len(tariffs) - len(self._fees))
        tiers = max(map(len, tariffs))
        padded = [[*tariff, *[(_NO_TIER, tariff[-1][1])] * (tiers - len(tariff))] for tariff in tariffs]
        self._cards = np.array([card for tariff in padded for _, card in tariff]).T.copy()
        self._thresholds = [np.take([tariff[tier][0] for tariff in padded], self._tariff) for tier in range(1, tiers)]
        self.smallest_cards: Ints = self._tariff * tiers

    def _schedules(self, trace: Trace) -> Iterator[tuple[Mask, Schedule | None, bool]]:
        """The requests that each schedule prices, and whether that is at the rates of their own day."""
        served, numbers = trace.served
        for place, table in enumerate(self.tables):
            rows = self.table_of == place
            if table.rules:
                yield rows, table.schedule_of(*ANY_MODEL), False
            else:
                yield from ((rows & (numbers == n), table.schedule_of(*each), True) for n, each in enumerate(served))

    def take_in(self, summariser: "RateTable") -> None:
        """Its cards follow these, so that one bill can hold both."""
        self.first_summary_card = self._cards.shape[1]
        self._cards = np.hstack([self._cards, summariser._cards])

    def fee(self, use: str) -> Ints:
        """Picodollars for one such use of a server's tool at each request; 0 where it has no known price."""
        return np.array([fees.get(use, 0) for fees in self._fees], np.int64).take(self._tariff)

    def cards(self, prompt: Ints) -> Ints:
        """A size tier covers the whole request, so it is chosen again for each scenario's prompts."""
        cards = self.smallest_cards
        for thresholds in self._thresholds:
            if (above := prompt > thresholds).any():
                cards = cards + above
        return cards

    @property
    def by_card(self) -> Rates[Ints]:
        return Rates(*self._cards)

    def of(self, cards: Ints) -> Rates[Ints]:
        return Rates(*self._cards.take(cards, axis=1))

    def at(self, prompt: Ints) -> Rates[Ints]:
        cards = self.cards(prompt)
        return self._smallest if cards is self.smallest_cards else self.of(cards)

    @cached_property
    def _smallest(self) -> Rates[Ints]:
        return self.of(self.smallest_cards)

    def weights(self, prompt: Ints) -> Rates[Ints]:
        rates = self.at(prompt)
        if self.priced.all():
            return rates
        return Rates(*(np.where(self.priced, rate, usual) for rate, usual in zip(rates, _USUAL_MULTIPLES, strict=True)))


def _tables_in_use(trace: Trace, table: PriceTable, others: Mapping[str, PriceTable]) -> tuple[Ints, Mask]:
    """A request stays where it is if it is on that model already, or has no price to compare with."""
    table_of, elsewhere = np.zeros(len(trace.requests), np.int64), np.zeros(len(trace.requests), bool)
    if not others:
        return table_of, elsewhere
    (served, numbers), kinds = trace.served, trace.threads["kind"][trace.requests["thread"]]
    priced = np.array([table.schedule_of(*each) is not None for each in served])[numbers]
    names = [table.name if table.rules else model for model, _ in served]

    def differs(other: PriceTable, models: Iterable[str]) -> Mask:
        return np.array([not is_same_model(model, other.name) for model in models])

    for place, (role, other) in enumerate(others.items(), 1):
        if role in _KINDS:
            table_of[(kinds == _KINDS[role]) & priced & differs(other, names)[numbers]] = place
    if summariser := others.get("summaries"):
        moved = differs(summariser, ["", *(each.name for each in others.values())])[table_of]
        elsewhere = priced & np.where(table_of > 0, moved, differs(summariser, names)[numbers])
    return table_of, elsewhere


def input_cost(split: tuple[Ints, Ints, Ints, Ints], rates: Rates[Ints]) -> Ints:
    uncached, read, write_short, write_long = split
    cost = uncached * rates.uncached
    cost += read * rates.read
    cost += write_short * rates.write_short
    cost += write_long * rates.write_long
    return cost
