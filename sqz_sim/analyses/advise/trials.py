"""Prices many candidate settings, thread by thread, in one pass over a partition."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from sqz_sim.cache.chain import Windows
from sqz_sim.cache.habits import Habits
from sqz_sim.core.settings import CacheSettings, Settings
from sqz_sim.engine.census import count_requests
from sqz_sim.engine.figures import Biller, cost
from sqz_sim.engine.modes import windows_of, with_subagents
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider, Recording
from sqz_sim.engine.scenario import Scenario
from sqz_sim.engine.tally import Tally
from sqz_sim.layers.base import Layer, assumptions_of
from sqz_sim.pricing.tables import PriceTable
from sqz_sim.trace import Ints, Mask, ThreadKind, Trace


class Trial(NamedTuple):
    settings: Settings
    layers: list[Layer]


class ThreadFacts(NamedTuple):
    start_ms: int
    session: int
    agent: str
    main: bool
    cached: bool
    """Whether it recorded any cache use."""
    judged: bool
    """Without usage, times and a price, a log cannot show what a change would have saved."""


class Priced(NamedTuple):
    threads: list[ThreadFacts]
    costs: Ints
    """Picodollars: a row for each trial, and a column for each thread."""
    tally: Tally


def price_trials(trace: Trace, billed: Mask, habits: Habits, asked: tuple[PriceTable, Sequence[Trial]]) -> Priced:
    table, trials = asked
    provider = Recording(trace, trials[0].settings).provider(table)
    biller = Biller(provider, billed)

    @cache
    def windows(mode: str) -> Windows:
        return windows_of(mode, provider, habits, {})

    @cache
    def scenario_of(chosen: CacheSettings) -> Scenario:
        both = with_subagents(windows(chosen.mode), windows(chosen.subagent_mode or chosen.mode), provider)
        return Scenario(provider, both, chosen.keep_alive_minutes)

    @cache
    def costs_of(scenario: Scenario, plan: Plan) -> Ints:
        costs: Ints = cost(biller.figures(scenario, plan, scenario.tokens(plan)))
        return costs

    rows = []
    for settings, layers in trials:
        scenario = scenario_of(settings.cache)
        rows.append(costs_of(scenario, scenario.plan(layers, settings.gate)))

    tally = Tally()
    count_requests(tally, provider, billed)
    for layer in {layer.made_from or id(layer): layer for trial in trials for layer in trial.layers}.values():
        tally.assumptions |= {(layer.name, text) for text in assumptions_of(layer, trace)}
        unavailable = layer.unavailable(provider.models)
        tally.counts["available", layer.name] += unavailable is None or bool((billed & ~unavailable).any())
    return Priced(_facts(provider, biller), np.array(rows), tally)


def _facts(provider: Provider, biller: Biller) -> list[ThreadFacts]:
    trace = provider.recording.trace
    requests, threads, starts = trace.requests, trace.threads, trace.thread_starts[:-1]
    known = ~requests["estimated"] & (requests["time_ms"] > 0) & provider.rates.priced
    columns = (
        np.minimum.reduceat(np.where(biller.billed, requests["time_ms"], np.iinfo(np.int64).max), starts).tolist(),
        np.where(threads["session"] != 0, threads["session"], requests["key"][starts]).tolist(),
        map(trace.name, threads["agent"].tolist()),
        (threads["kind"] == ThreadKind.MAIN).tolist(),
        provider.recording.windows.cached[starts].tolist(),
        (biller.by_thread(known.astype(np.int64)) > 0).tolist(),
    )
    return [ThreadFacts(*row) for row in zip(*columns, strict=True)]
