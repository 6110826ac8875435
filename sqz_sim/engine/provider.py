"""A trace under one price table: its cache rules, its rates, its tokenizer and what the recording says of it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
from msgspec.structs import asdict

from sqz_sim.cache.chain import Chain, Prompts, Windows
from sqz_sim.cache.observed import Observed, Prefixes, blind, observe, shared_prefixes
from sqz_sim.cache.recorded import recorded_windows, with_lapses
from sqz_sim.cache.usual import usual_cache
from sqz_sim.core.rates import Rates
from sqz_sim.core.rules import Rules, ratios_for, rules_for
from sqz_sim.core.settings import GateSettings, ModelSettings
from sqz_sim.engine.planner import Planner
from sqz_sim.layers.base import Models
from sqz_sim.pricing.rates import RateTable
from sqz_sim.pricing.tables import PriceTable, named_table
from sqz_sim.trace import Ints, Mask, Shows, Table, ThreadKind, Trace
from sqz_sim.trace.pauses import pauses
from sqz_sim.trace.places import Floats, Places


class Recording:
    """What every price table shares."""

    def __init__(self, trace: Trace, siblings: Table, extend: bool) -> None:
        """`siblings` has its rows of `siblings_of`. `extend` is the reading of the unconfirmed rule: see `Chain`."""
        self.trace, self.extend = trace, extend
        served, numbers = trace.served
        cache_of = [(model, rules_for(model, variant)) for model, variant in served]
        # A model has a cache for each host whose rules differ.
        caches = list(dict.fromkeys(cache_of))
        self.models = [model for model, _ in caches]
        self.prompts = Prompts.of(trace, np.array([caches.index(cache) for cache in cache_of], np.int64).take(numbers))
        self.main: Mask = trace.threads["kind"] == ThreadKind.MAIN
        """For each thread, whether it is a main one."""
        self.in_main: Mask = self.main[self.prompts.thread]
        self.bill_only: Mask = (trace.threads["shows"] == Shows.BILL)[trace.requests["thread"]]
        self.places = Places(trace)
        self.pauses = pauses(trace)
        self.chain = Chain.of(trace, self.prompts, [rules for _, rules in caches], self.extend)
        self.windows: Windows = with_lapses(trace, self.chain, recorded_windows(trace, self.chain))
        self.window_s = self.chain.window_s(self.windows.long)
        self.shared = shared_prefixes(trace, self.chain, self.places)
        usual = usual_cache(trace, self.chain, siblings)
        self.blind = blind(usual)
        self.observed = observe(trace, self.chain, self.places, self.shared, self.windows, usual)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.trace)

    @cached_property
    def warm(self) -> Mask:
        """The requests that would find an opening warm under the recorded windows."""
        return self.observed.usual.warm.under(self.chain, self.windows.long, self.windows.long) > 0

    @property
    def events(self) -> Mask:
        """The requests whose read is taken from the recording."""
        previous, observed = self.prompts.previous, self.observed
        events: Mask = ((previous < 0) | (self.chain.lapsed > self.windows.long[previous])) & self.warm
        events[observed.misses.requests] = events[observed.hits.requests] = True
        return events

    def provider(self, table: PriceTable, models: ModelSettings | None = None) -> Provider:
        """`models` take over their parts of the work from `table`."""
        others = {role: named_table(model) for role, model in asdict(models).items() if model} if models else {}
        rates = RateTable(self.trace, table, others)
        if table.rules is None and not others:
            return Provider(recording=self, chain=self.chain, rates=rates, shared=self.shared, observed=self.observed)
        caches = list(product(rates.tables, self.chain.rules))
        prompts = replace(self.prompts, model=rates.table_of * len(self.models) + self.prompts.model)
        chain = Chain.of(self.trace, prompts, [each.rules or own for each, own in caches], self.extend)
        same_provider = self.chain.rule("provider") == chain.rule("provider")
        # An assumed warm opening is no more one provider's than another's.
        observed = self.observed.only(same_provider | ~self.windows.cached)
        scale = np.array([token_scale(each, own) for each, own in caches])[prompts.model]
        if summariser := self.provider(others["summaries"]) if "summaries" in others else None:
            rates.take_in(summariser.rates)
        return Provider(
            recording=self,
            chain=chain,
            rates=rates,
            shared=shared_prefixes(self.trace, chain, self.places),
            observed=observed,
            scale=scale if (scale != 1).any() else None,
            summariser=summariser,
        )


def token_scale(table: PriceTable, own: Rules) -> float:
    other = table.rules if table.rules and table.rescales else own
    return ratios_for(own.tokenizer).overall / ratios_for(other.tokenizer).overall


@dataclass(frozen=True, eq=False)
class Provider:
    recording: Recording
    chain: Chain
    rates: RateTable
    shared: Prefixes
    observed: Observed
    scale: Floats | None = None
    """This tokenizer's tokens for each recorded one."""
    summariser: Provider | None = None
    _models: dict[bool, Models] = field(default_factory=dict)

    def scaled(self, tokens: Ints, at: Ints | slice = slice(None)) -> Ints:
        return tokens if self.scale is None else np.rint(tokens * self.scale[at]).astype(np.int64)

    @cached_property
    def output(self) -> Ints:
        return self.scaled(self.recording.trace.requests["output_tokens"].astype(np.int64))

    @cached_property
    def prices(self) -> Rates[Ints]:
        return self.rates.weights(self.scaled(self.chain.prompts.tokens))

    def models(self, gate: GateSettings) -> Models:
        if (rewrite := gate.rewrite_bound_thinking) not in self._models:
            context = self.rates.context_tokens
            self._models[rewrite] = Models(
                context_tokens=context if self.scale is None else (context / self.scale).astype(np.int64),
                inline_tools=self.chain.rule("inline_tools"),
                may_rewrite=~self.chain.rule("binds_thinking") | rewrite,
            )
        return self._models[rewrite]
