"""Each cache mode's windows under one price table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sqz_sim.cache.auto import Auto
from sqz_sim.cache.chain import Windows
from sqz_sim.cache.habits import Habits
from sqz_sim.cache.optimal import optimal_windows
from sqz_sim.cache.policies import Fixed, Policy, Work, chosen_windows
from sqz_sim.cache.reads import Sizes
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Provider
from sqz_sim.engine.scenario import Floors, sizes_under


def windows_of(mode: str, provider: Provider, habits: Habits, policies: Mapping[str, Policy]) -> Windows:
    recording, chain = provider.recording, provider.chain
    if mode == "as-recorded":
        windows = recording.windows
        if chain is not recording.chain:
            # Another provider's windows are other lengths, so its own default stands for "what you have today".
            same = recording.chain.rule("provider") == chain.rule("provider")
            long = np.where(same, windows.long, chain.rule("default_window") == "long")
            lapses = tuple(request for request in windows.lapses if same[request])
            long_opening = None if windows.long_opening is None else windows.long_opening * same
            windows = replace(windows, long=long, lapses=lapses, long_opening=long_opening)
    elif mode == "optimal":
        windows = _optimal(provider)
    else:
        policy = policies.get(mode) or (Auto(recording.settings.cache.auto) if mode == "auto" else Fixed(mode))
        work = Work(chain, provider.prices, recording.trace.thread_starts, recording.paces, habits, recording.trace)
        windows = chosen_windows(policy, work)
    return windows


def with_subagents(main: Windows, subagents: Windows, provider: Provider) -> Windows:
    recording = provider.recording
    theirs = ~recording.main[recording.lanes.thread]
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
        floors = Floors.of(provider, chain, np.full(count, was_long), np.full(count, long))
        return sizes_under(provider, Plan.of(provider.recording.trace), floors, np.arange(count))

    long = optimal_windows(chain, provider.observed.losses(provider.recording.trace), sizes_for, provider.prices)
    return Windows(np.ones(count, bool), long, {})
