"""The rates of one price table for each request of a trace."""

from functools import cached_property

import numpy as np

from sqz_sim.core.rates import Rates
from sqz_sim.pricing.own_prices import midnight_ms, own_prices
from sqz_sim.pricing.schedule import Tariff
from sqz_sim.pricing.tables import ANY_MODEL, PriceTable
from sqz_sim.trace import Ints, Mask, Trace

_NO_TIER = 2**60
_UNPRICED: Tariff = ((0, Rates(0, 0, 0, 0, 0)),)
# Policies still have to choose for a model with no price. They weigh by the usual multiples of the input rate.
_USUAL_MULTIPLES = Rates(100, 10, 125, 200, 500)


class RateTable:
    def __init__(self, trace: Trace, table: PriceTable) -> None:
        requests = trace.requests
        price_day = midnight_ms(own_prices().checked)
        times = np.where(requests["time_ms"] > 0, requests["time_ms"], price_day)
        dates = np.full(len(times), price_day) if table.rules else times
        served, numbers = trace.served if table.rules is None else ([ANY_MODEL], np.zeros(len(times)))
        tariffs: list[Tariff] = []
        self._tariff = np.empty(len(times), np.int64)
        self.priced: Mask = np.ones(len(times), bool)
        self.context_tokens = np.zeros(len(times), np.int64)
        """0 where it is unknown."""
        self._fees: list[dict[str, int]] = []
        for number, (model, variant) in enumerate(served):
            rows, schedule = numbers == number, table.schedule_of(model, variant)
            if schedule is None:
                self._tariff[rows], self.priced[rows] = len(tariffs), False
                tariffs.append(_UNPRICED)
            else:
                self._tariff[rows] = len(tariffs) + schedule.tariff_numbers(dates[rows], times[rows])
                self.context_tokens[rows] = schedule.context_tokens or 0
                tariffs += [tariff for period in schedule.tariffs for tariff in period]
            self._fees += [schedule.fees if schedule else {}] * (len(tariffs) - len(self._fees))
        tiers = max(map(len, tariffs))
        padded = [[*tariff, *[(_NO_TIER, tariff[-1][1])] * (tiers - len(tariff))] for tariff in tariffs]
        self._cards = np.array([card for tariff in padded for _, card in tariff]).T.copy()
        self._thresholds = [np.take([tariff[tier][0] for tariff in padded], self._tariff) for tier in range(1, tiers)]
        self.smallest_cards: Ints = self._tariff * tiers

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


def input_cost(split: tuple[Ints, Ints, Ints, Ints], rates: Rates[Ints]) -> Ints:
    uncached, read, write_short, write_long = split
    cost = uncached * rates.uncached
    cost += read * rates.read
    cost += write_short * rates.write_short
    cost += write_long * rates.write_long
    return cost
