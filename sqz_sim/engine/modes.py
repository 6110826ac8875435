"""Each cache mode's windows under one price table."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from sqz_sim.cache.auto import Auto
from sqz_sim.cache.chain import Windows
from sqz_sim.cache.earlier_pauses import EarlierPauses
from sqz_sim.cache.optimal import optimal_windows
from sqz_sim.cache.own_policy import make_policy
from sqz_sim.cache.policies import Fixed, Policy, Work, chosen_windows
from sqz_sim.cache.reads import Sizes
from sqz_sim.core.parameters import Keys
from sqz_sim.core.settings import MODES, CacheSettings
from sqz_sim.engine.cache_replay import CacheReplay
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider
from sqz_sim.engine.sizes import StillCached, sizes_under
from sqz_sim.engine.spec import Spec


class Modes:
    def __init__(self, provider: Provider, earlier_pauses: EarlierPauses) -> None:
        self._provider, self._earlier_pauses = provider, earlier_pauses
        self._known: dict[Hashable, Windows] = {}

    def cache_replay(self, spec: Spec) -> CacheReplay:
        provider = replace(self._provider, observed=self._provider.recording.blind) if spec.blind else self._provider
        return CacheReplay(provider, self.windows(spec), spec.settings.cache.keep_alive_minutes)

    def likeness(self, spec: Spec) -> Hashable:
        """Equal for specs whose `cache_replay` would be, as modes often come to the same windows."""
        chain, windows = self._provider.chain, self.windows(spec)
        window_matters = chain.rule("breakpoints") | (chain.rule("short_s") != chain.rule("long_s"))
        flags = np.packbits([windows.cached, windows.long & windows.cached & window_matters]).tobytes()
        long_opening = None if windows.long_opening is None else windows.long_opening.tobytes()
        return flags, long_opening, windows.lapses, spec.settings.cache.keep_alive_minutes, spec.blind

    def windows(self, spec: Spec) -> Windows:
        cache = spec.settings.cache
        windows = self._of_mode(spec.cache, cache)
        if cache.subagent_mode not in (None, spec.cache):
            windows = _with_subagents(windows, self._of_mode(str(cache.subagent_mode), cache), self._provider)
        return replace(windows, lapses=()) if spec.blind else windows

    def _of_mode(self, mode: str | Policy, cache: CacheSettings) -> Windows:
        own = cache.auto if mode == "auto" else None if mode in MODES else (cache.policy, Keys(cache.parameters))
        key: Hashable = (mode, own) if isinstance(mode, str) else id(mode)
        if key not in self._known:
            self._known[key] = self._choose(mode, cache)
        return self._known[key]

    def _choose(self, mode: str | Policy, cache: CacheSettings) -> Windows:
        provider, recording = self._provider, self._provider.recording
        if mode == "as-recorded":
            return _as_recorded(provider)
        if mode == "optimal":
            return _optimal(provider)
        work = Work(
            chain=provider.chain,
            prices=provider.prices,
            thread_starts=recording.trace.thread_starts,
            pauses=recording.pauses,
            earlier_pauses=self._earlier_pauses,
            trace=recording.trace,
        )
        return chosen_windows(mode if isinstance(mode, Policy) else _policy(mode, cache), work)


def _policy(mode: str, cache: CacheSettings) -> Policy:
    if mode not in MODES:
        return make_policy(cache.policy, cache.parameters)
    return Auto(cache.auto) if mode == "auto" else Fixed(mode)


def _as_recorded(provider: Provider) -> Windows:
    recording, chain, windows = provider.recording, provider.chain, provider.recording.windows
    if chain is recording.chain:
        return windows
    # Another provider's windows are other lengths, so its own default stands for "what you have today".
    same = recording.chain.rule("provider") == chain.rule("provider")
    return replace(
        windows,
        long=np.where(same, windows.long, chain.rule("default_window") == "long"),
        lapses=tuple(request for request in windows.lapses if same[request]),
        long_opening=None if windows.long_opening is None else windows.long_opening * same,
    )


def _with_subagents(main: Windows, subagents: Windows, provider: Provider) -> Windows:
    theirs = ~provider.recording.in_main
    reasons = {request: reason for request, reason in main.reasons.items() if not theirs[request]}
    reasons |= {request: reason for request, reason in subagents.reasons.items() if theirs[request]}
    lapses = (*(at for at in main.lapses if not theirs[at]), *(at for at in subagents.lapses if theirs[at]))
    cached, long = np.where(theirs, subagents.cached, main.cached), np.where(theirs, subagents.long, main.long)
    fronts = [
        each.long_opening * own for each, own in ((main, ~theirs), (subagents, theirs)) if each.long_opening is not None
    ]
    return Windows(cached, long, reasons, lapses, np.sum(fronts, axis=0) if fronts else None)


def _optimal(provider: Provider) -> Windows:
    chain = provider.chain
    count = len(chain.gap_ms)

    def sizes_for(was_long: bool, long: bool) -> Sizes:
        still_cached = StillCached.of(provider, chain, np.full(count, was_long), np.full(count, long))
        return sizes_under(provider, Plan.of(provider.recording.trace), still_cached, np.arange(count))

    long = optimal_windows(chain, provider.observed.losses(provider.recording.trace), sizes_for, provider.prices)
    return Windows(np.ones(count, bool), long, {})
