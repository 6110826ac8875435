"""Fits each agent's `[usual_cache]`, and tests it on projects that had no part in the fit.

    python tests/measure/usual_cache.py CORPUS

Each constant is a ratio of two sums over the requests that it applies to, but `own_tokens`, which a project's files
set, is the median of the projects' medians. A project is a folder of claude-code/projects, and elsewhere a
working folder.
"""

import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

import sqz_sim as sqz
from sqz_sim.cache.entries import NOTHING, OPENING, Losses, entries_read
from sqz_sim.cache.recorded import recorded_split
from sqz_sim.cache.siblings import USUAL_ABOVE_TOKENS, siblings_of
from sqz_sim.cache.usual import occasions, siblings_window_ms
from sqz_sim.engine.cache_replay import CacheReplay
from sqz_sim.engine.plan import Plan
from sqz_sim.engine.provider import Recording
from sqz_sim.engine.summary.backtest import errors
from sqz_sim.pricing.rates import input_cost
from sqz_sim.pricing.tables import recorded_table
from sqz_sim.readers.agents import UsualCache, agent_named
from sqz_sim.trace import PrefixChange

FITTED = {
    "claude-code": set(UsualCache.__struct_fields__) - {"warm_tokens"},
    "codex": {"warm_tokens", "sibling_share", "turn_miss_share"},
}
"""Each agent's constants. The corpus has too few projects of any other agent."""
LEAST_PROJECTS = 2
"""A constant that fewer projects bear on stays 0."""


class Sample:
    """One agent's logs."""

    def __init__(self, corpus, agent):
        loaded = sqz.load(Path(corpus) / agent, workers=1, show_paths=True)
        index, self.trace, self.agent = loaded.index(), loaded.trace(), agent
        self.siblings, self.table = siblings_of(index), recorded_table(index.models)
        paths, folders = (map(self.trace.name, self.trace.threads[column]) for column in ("path", "project"))
        projects = list(map(project_of, paths)) if agent == "claude-code" else list(folders)
        self.projects = np.array(projects)[self.trace.requests["thread"]]
        recording = Recording(self.trace, self.siblings, False)
        self.counted = index.billed & recording.windows.cached
        self._ratios = _ratios(recording, self.siblings, "front_share" in FITTED[agent])

    def fit(self, without=None):
        constants = {}
        for name, (applies, part, whole) in self._ratios.items():
            used = applies & self.counted & (self.projects != without)
            projects = [used & (self.projects == project) for project in set(self.projects[used])]
            if len(projects) >= LEAST_PROJECTS and name in FITTED[self.agent]:
                value = part[used].sum() / whole[used].sum()
                if name == "own_tokens":
                    value = np.median([np.median(part[each]) for each in projects])
                constants[name] = int(round(value, -2)) if name.endswith("tokens") else float(f"{value:.3g}")
        return UsualCache(**constants)

    @contextmanager
    def holding_out(self, project):
        agent = agent_named(self.agent)
        shipped, agent.usual_cache = agent.usual_cache, self.fit(without=project)
        try:
            yield
        finally:
            agent.usual_cache = shipped

    def held_out_costs(self):
        """Each thread's blind input cost under the other projects' constants, and its recorded one."""
        blind = np.zeros(len(self.projects), np.int64)
        for project in set(self.projects):
            with self.holding_out(project):
                recording = Recording(self.trace, self.siblings, False)
            provider = replace(recording.provider(self.table), observed=recording.blind)
            split = CacheReplay(provider, replace(recording.windows, lapses=())).tokens(Plan.of(self.trace)).split
            rates = provider.rates.at(split.prompt)
            blind += input_cost(split, rates) * (self.projects == project)
        costs = np.stack([blind, input_cost(recorded_split(self.trace), rates)]) * self.counted
        by_thread = np.add.reduceat(costs, self.trace.thread_starts[:-1], axis=1).astype(float)
        return by_thread[:, by_thread[1] > 0]


def project_of(path):
    parts = Path(path).parts
    return parts[len(parts) - parts[::-1].index("projects")]


def _ratios(recording, siblings, has_front):
    """By constant: the requests that it applies to, and what each adds above and below the line."""
    trace, chain, prompts, long = recording.trace, recording.chain, recording.prompts, recording.windows.long
    entries = entries_read(chain, Losses.none(len(long)), long)
    read, opening, on = recorded_split(trace).read, prompts.opening, occasions(trace, chain)
    cold = (prompts.tokens > USUAL_ABOVE_TOKENS) & ~chain.opening_lost & (entries == NOTHING)
    sibling, twin = (siblings[age] <= siblings_window_ms(chain, long, long) for age in ("age_ms", "twin_age_ms"))
    late = cold & on["late_share"]
    alone, main, starts = cold & ~sibling & ~late, recording.in_main, prompts.previous < 0
    warm, smaller = np.minimum(read, opening), np.where(cold, np.minimum(opening, siblings["opening"]), opening)
    old = np.minimum(prompts.tokens, prompts.tokens[prompts.previous])
    missed, turns, loads = np.maximum(old - read, 0), on["turn_miss_share"], on["load_miss_share"]
    change = trace.requests["history_change"]
    plain = (entries == prompts.previous) & (change == PrefixChange.NONE) & ~on["front_share"]
    front, one = np.where(cold, main & sibling & ~twin, on["front_share"]), np.ones(len(long))
    dropped = on["dropped_thinking_share"] & (entries == OPENING) & ~on["front_share"]
    return {
        "front_share": (front, warm, smaller),
        "own_tokens": (front & cold, np.maximum(smaller - read, 0), one),
        "warm_tokens": (alone & main, warm, one),
        # A log that is replayed alone may be any of them, whatever siblings it had.
        "at_start_share": (cold & main & starts, warm, opening),
        "after_expiry_share": (alone & main & ~starts, warm, opening),
        "subagent_share": (alone & ~main, warm, opening),
        "sibling_share": (cold & sibling & ~twin & ~(main & has_front), warm, smaller),
        "twin_share": (cold & twin, warm, opening),
        "step_miss_share": (plain & on["step_miss_share"] & ~turns & ~loads, missed, old),
        "turn_miss_share": (plain & turns & ~loads, missed, old),
        "load_miss_share": (plain & loads, missed, old),
        "late_share": (late, np.minimum(read, old), old),
        "dropped_thinking_share": (dropped, np.minimum(read, old), old),
    }


if __name__ == "__main__":
    for name in FITTED:
        sample = Sample(sys.argv[1], name)
        print(
            f"# {name}, {len(set(sample.projects))} projects. Held out, by thread: {errors(*sample.held_out_costs())}"
        )
        print(*(f"{key} = {value}" for key, value in msgspec.structs.asdict(sample.fit()).items() if value), sep="\n")
