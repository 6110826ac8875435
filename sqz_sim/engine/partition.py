"""Replays one partition, a set of whole threads, under every scenario of a job."""

from dataclasses import replace
from functools import cached_property

import msgspec
import numpy as np

from sqz_sim.cache.habits import Habits
from sqz_sim.cache.recorded import recorded_prompt, recorded_split
from sqz_sim.engine.backtest import thread_backtests
from sqz_sim.engine.causes import Explained, explain
from sqz_sim.engine.census import count_groups, count_requests, count_tokens
from sqz_sim.engine.figures import Biller, cost
from sqz_sim.engine.job import RECORDED_BILL, Job, Key
from sqz_sim.engine.modes import windows_of, with_subagents
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider, Recording
from sqz_sim.engine.scenario import Scenario, Tokens
from sqz_sim.engine.tally import MAX_MISSES, MAX_TIMELINES, Tally, thread_rank
from sqz_sim.engine.timelines import Describer
from sqz_sim.layers.base import assumptions_of
from sqz_sim.pricing.tables import RECORDED
from sqz_sim.trace import Ints, Mask, Trace


def replay_partition(trace: Trace, billed: Mask, habits: Habits, job: Job) -> Tally:
    return _Partition(trace, billed, habits, job).run()


class _Replayed:
    """One plan under one scenario. Its tokens take a megabyte, so they are kept only where they are asked for."""

    def __init__(self, biller: Biller, scenario: Scenario, plan: Plan, keep_tokens: bool) -> None:
        self.biller, self.scenario, self.plan = biller, scenario, plan
        self.figures = biller.figures(scenario, plan, self.tokens if keep_tokens else scenario.tokens(plan))

    @cached_property
    def tokens(self) -> Tokens:
        return self.scenario.tokens(self.plan)

    @cached_property
    def explained(self) -> Explained:
        return explain(self.biller, self.scenario.chain, self.scenario.windows, self.tokens.split, self.figures)

    @cached_property
    def repeat_cost(self) -> int:
        return self.biller.repeat_cost(self.scenario, self.tokens.sizes)


_Shared = tuple[Scenario, dict[Plan, _Replayed]]


class _Partition:
    def __init__(self, trace: Trace, billed: Mask, habits: Habits, job: Job) -> None:
        self.trace, self.billed, self.habits, self.job = trace, billed, habits, job
        self.tally = Tally()
        self.recording = Recording(trace, job.settings)
        self.provider = self.recording.provider(job.tables[0])
        self.biller = Biller(self.provider, billed)
        self.describer = Describer(self.provider, billed)
        self.explained: dict[str, Explained] = {}
        self.thread_costs: dict[Key, Ints] = {}
        self.headline_costs: dict[Key, Ints] = {}

    def run(self) -> Tally:
        recorded = self._recorded_bill()
        for table in self.job.tables:
            provider = self.provider if table.name == RECORDED else self.recording.provider(table)
            self._replay_table(provider, self.biller if provider is self.provider else Biller(provider, self.billed))
        count_requests(self.tally, self.provider, self.billed)
        self.tally.threads = self.describer.threads(self.job, recorded, self.thread_costs)
        if self.job.detail:
            self._timelines()
            count_tokens(self.tally, self.trace, self.billed)
            self.tally.backtests = thread_backtests(self.biller, recorded)
            self._other_reading()
        if self.job.by:
            headline = [self.headline_costs[Key(RECORDED, self.job.mode, stack)] for stack in ((), self.job.chosen)]
            count_groups(self.tally, self.provider, self.billed, self.job.by, headline)
        return self.tally

    def _keep(self, key: Key, figures: Ints) -> None:
        of_main = figures.compress(self.recording.main, axis=1).sum(axis=1)
        self.tally.figures[key] = np.stack([of_main, figures.sum(axis=1) - of_main], axis=1)
        if key.prices == RECORDED and key.layers in ((), self.job.chosen) and not key.variant:
            self.thread_costs[key] = cost(figures)

    def _keep_causes(self, key: Key, found: Explained) -> None:
        self.tally.causes[key], self.tally.misses[key] = found.by_cause, found.by_miss_cause
        if key.prices == RECORDED:
            self.explained[key.cache] = found

    def _recorded_bill(self) -> Ints:
        split = recorded_split(self.trace)
        figures = self.biller.plain(split, self.provider.rates.cards(recorded_prompt(self.trace)))
        self._keep(RECORDED_BILL, figures)
        if self.job.detail:
            windows = self.recording.windows
            chain = self.provider.chain.after(windows.lapses)
            self._keep_causes(RECORDED_BILL, explain(self.biller, chain, windows, split, figures))
            self.tally.costliest_misses = self.describer.misses(self.explained[RECORDED], MAX_MISSES)
        return figures

    def _scenario(self, mode: str, provider: Provider) -> Scenario:
        cache, policies = self.job.settings.cache, self.job.policies
        windows = windows_of(mode, provider, self.habits, policies)
        if mode != self.job.mode:
            return Scenario(provider, windows)
        if cache.subagent_mode not in (None, mode):
            windows = with_subagents(
                windows, windows_of(str(cache.subagent_mode), provider, self.habits, policies), provider
            )
        return Scenario(provider, windows, cache.keep_alive_minutes)

    def _scenarios(self, provider: Provider) -> dict[str, _Shared]:
        """Modes often come to the same windows, and stacks to the same plan."""
        alike: dict[bytes, _Shared] = {}
        by_mode = {}
        for mode in self.job.modes:
            scenario = self._scenario(mode, provider)
            if provider is self.provider:
                self.tally.switches += self.describer.switches(mode, scenario.windows)
            by_mode[mode] = alike.setdefault(_likeness(scenario), (scenario, {}))
        return by_mode

    def _replay_table(self, provider: Provider, biller: Biller) -> None:
        waiting = self._scenarios(provider)
        for mode in self.job.modes:
            # Taken out, so that a scenario's arrays are freed after its last mode.
            self._replay_mode(mode, biller, *waiting.pop(mode))
        self._count_limits(provider)

    def _replay_mode(self, mode: str, biller: Biller, scenario: Scenario, done: dict[Plan, _Replayed]) -> None:
        job, gate, prices = self.job, self.job.settings.gate, biller.provider.name
        runs = [(Key(prices, mode, stack), gate) for stack in job.stacks(prices)]
        if job.detail and prices == RECORDED and any(layer.gated for layer in job.layers):
            runs.append((Key(RECORDED, mode, job.saving, "gate off"), msgspec.structs.replace(gate, enabled=False)))
        for key, gate in runs:
            plan = scenario.plan(job.layers_of(key.layers), gate)
            if plan not in done:
                whole = not key.variant and key.layers in ((), job.saving, job.chosen)
                done[plan] = _Replayed(biller, scenario, plan, keep_tokens=whole)
            self._record(key, done[plan])

    def _record(self, key: Key, replayed: _Replayed) -> None:
        job = self.job
        self._keep(key, replayed.figures)
        if key.variant:
            return
        if job.by and key in (Key(RECORDED, job.mode), Key(RECORDED, job.mode, job.chosen)):
            self.headline_costs[key] = self.biller.request_costs(replayed.scenario, replayed.plan, replayed.tokens)
        if not key.layers and job.detail:
            self._keep_causes(key, replayed.explained)
        if key.layers and key.layers == job.saving:
            self.tally.repeat_costs[key] = replayed.repeat_cost

    def _count_limits(self, provider: Provider) -> None:
        counts, context = self.tally.counts, provider.rates.context_tokens
        too_long = (provider.scaled(provider.chain.lanes.prompt) > context) & (context > 0)
        counts["oversize", provider.name] += int((too_long & self.billed).sum())
        for layer in (*self.job.layers, *self.job.cache_layers):
            if (unavailable := layer.unavailable(provider.models)) is not None:
                counts["unavailable", provider.name, layer.name] = int((unavailable & self.billed).sum())
            if provider is self.provider:
                self.tally.assumptions |= {(layer.name, text) for text in assumptions_of(layer, self.trace)}

    def _other_reading(self) -> None:
        """The headline mode under the other reading of the unconfirmed rule for going from short to long."""
        chain = self.provider.chain
        scenario = self._scenario(self.job.mode, replace(self.provider, chain=chain.changed(extend=not chain.extend)))
        self._keep(Key(RECORDED, self.job.mode, (), "other reading"), self.biller.without_layers(scenario))

    def _timelines(self) -> None:
        ranked = sorted((thread_rank(thread), number) for number, thread in enumerate(self.tally.threads))
        self.tally.timelines = [
            (rank, self.describer.timeline(number, self.explained, self.tally.switches))
            for rank, number in ranked[:MAX_TIMELINES]
        ]


def _likeness(scenario: Scenario) -> bytes:
    chain, windows = scenario.chain, scenario.windows
    window_matters = chain.rule("breakpoints") | (chain.rule("short_s") != chain.rule("long_s"))
    long: Mask = windows.long & windows.cached & window_matters
    quirks = scenario.pings is None, windows.lapses, windows.long_opening is None
    return windows.cached.tobytes() + long.tobytes() + repr(quirks).encode()
