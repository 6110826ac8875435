"""Cache rules and list prices, in dollars per million tokens."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from sqz_sim.core.rules import Rules, ratios_for, rules_for


class Card(NamedTuple):
    input: Fraction
    cache_read: Fraction
    cache_write_short: Fraction
    cache_write_long: Fraction
    output: Fraction


def card(rates):
    return Card(*map(Fraction, rates.split()))


# Each tier is the prompt size above which it holds, and its rates.
LIST_PRICES = {
    "claude-sonnet-4-6": {0: card("3 0.3 3.75 6 15")},
    "claude-sonnet-4-5": {0: card("3 0.3 3.75 6 15"), 200_000: card("6 0.6 7.5 12 22.5")},
    "claude-opus-4-6": {0: card("5 0.5 6.25 10 25")},
    "claude-opus-4-8": {0: card("5 0.5 6.25 10 25")},
    "claude-haiku-5-5": {0: card("0.1 0.01 0.125 0.2 0.5"), 100_000: card("0.5 0.05 0.625 1 2.5")},
    "gpt-5.5": {0: card("5 0.5 5 5 30"), 272_000: card("10 1 10 10 45")},
    "gpt-6.2-sol": {0: card("2 0.1 2.5 5 10"), 272_000: card("4 0.2 5 10 15")},
}


@dataclass
class Table:
    """With no rules of its own, each request is priced as its own model."""

    name: str = "recorded"
    rules: Rules | None = None
    tiers: dict | None = None

    def rules_of(self, model):
        return self.rules or rules_for(model)

    def card(self, model, prompt):
        tiers = self.tiers or LIST_PRICES[model]
        return tiers[max(above for above in tiers if prompt > above)]

    def scaled(self, model, tokens):
        recorded, own = (ratios_for(rules.tokenizer).overall for rules in (rules_for(model), self.rules_of(model)))
        return round(tokens * (recorded / own))
