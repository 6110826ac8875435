"""A random replay: stories on disk, settings and a price table, with a slow simulator for each story."""

import json
import random as randomness
import shutil
from collections import Counter

import msgspec
import numpy as np
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from reading import read_file

from reference_simulator.prices import Table, card
from reference_simulator.prompts import requests_of, size
from reference_simulator.simulator import Simulator
from reference_simulator.stories import SKILLS, TOOLS, Story
from sqz_sim.analyses.replay import replay
from sqz_sim.cache.auto import Auto
from sqz_sim.cache.chain import Windows
from sqz_sim.cache.policies import Policy
from sqz_sim.core.rules import rules_for
from sqz_sim.engine.config import as_settings
from sqz_sim.layers import registry

LAYERS = tuple(registry.LAYERS)


def for_seeds(examples, check):
    """A smaller seed is no simpler a case, so nothing is shrunk."""

    @seed(1)
    @settings(max_examples=examples, phases=[Phase.generate])
    @given(st.integers(0, 2**32))
    def run(number):
        check(number)

    run()


class Watched(Policy):
    """Notes the windows that it chooses: for each call, a list for each thread."""

    def __init__(self, name, choose):
        self.name, self.choose, self.chosen = name, choose, []

    def windows(self, work):
        windows = self.choose(work)
        self.chosen.append([part.tolist() for part in np.split(windows.long, work.thread_starts[1:-1])])
        return windows


def watched_auto(settings):
    return Watched("watched", Auto(settings.cache.auto).windows)


def mixed(number):
    def choose(work):
        random = randomness.Random(number)
        flips = [random.random() < 0.3 for _ in work.chain.gap_ms]
        # Without breakpoints the long window costs no more, so nothing would mix the two.
        long = (np.cumsum(flips) % 2 == 1) | ~work.chain.rule("breakpoints")
        return Windows(np.ones(len(flips), bool), long, {})

    return Watched("mixed", choose)


class Case:
    def __init__(self, number, folder, requests=(6, 24), stories=(1, 1, 2), seen=None, openings=(), **cache):
        """Given `openings`, the stories are siblings."""
        self.random = random = randomness.Random(number)
        shutil.rmtree(folder / "s0", ignore_errors=True)
        parents = [None, None if openings else random.choice((None, "s0", "s0"))][: random.choice(stories)]
        self.stories = [
            Story(random, f"s{at}", random.randint(*requests), parent, openings) for at, parent in enumerate(parents)
        ]
        self.paths = [story.save(folder) for story in self.stories]
        self.traces = list(map(read_file, self.paths))
        (folder / "tools.json").write_text(json.dumps({"tools": TOOLS, "skills": SKILLS}))
        self.settings = self._settings(folder, cache)
        self.simulators = [
            Simulator(story, trace, self.settings, Counter() if seen is None else seen, self._siblings(story))
            for story, trace in zip(self.stories, self.traces, strict=True)
        ]
        self.table, self.table_path = self._table(folder)

    def _siblings(self, story):
        others = (pair for pair in zip(self.stories, self.traces, strict=True) if pair[0] is not story)
        return [each for pair in others if pair[0].chat.agent == story.chat.agent for each in requests_of(*pair)]

    def replay(self, cache, layers="none", prices=("recorded",), **options):
        return replay(
            self.paths, cache=cache, layers=layers, prices=prices, settings=self.settings, workers=1, **options
        )

    def _settings(self, folder, cache):
        pick = self.random.choice
        usual = {
            "mode": "short",
            "short_to_long": pick(("rewrite", "extend")),
            "keep_alive_minutes": pick((0, 0, 0, 20)),
        }
        layers = {
            "deferred-tools": {
                "load": pick(("inline", "tool-list")),
                "tools_file": str(folder / "tools.json"),
            },
            "step-cap": {"cap_bytes": pick((1500, 4000)), "returned_share": pick((0, 0.5, 0.5, 1))},
            "stale-spans": {"keep_recent": pick((0, 0, 1, 2)), "tail_bytes": pick((0, 0, 300))},
            "trim": {"keep_recent": pick((0, 2, 5)), "window_tokens": pick((12_000, 30_000, 60_000, 1_000_000))},
        }
        layers["deferred-tools"]["loads_a_first_use"] = 1.5 if usual["keep_alive_minutes"] else 1
        layers["trim"] |= {"returned_share": pick((0, 0, 0.3)), "gated": pick((True, True, False))}
        layers["output-cap"] = {"max_bytes": pick((800, 3000)), "by_tool": pick(({}, {"Bash": 400}))}
        layers["mask"] = {"keep_steps": pick((1, 4)), "batch_steps": pick((1, 3)), "gated": pick((False, False, True))}
        opening = self.stories[0].chat.opening
        layers["compact"] = {"at_tokens": opening + pick((2500, 6000)), "summary_tokens": 300, "reread_tokens": 200}
        layers["compact"] |= {"carried_tokens": pick((0, 600)), "reread_requests": pick((0, 2))}
        gate = {
            "enabled": self.random.random() < 0.8,
            "horizon": pick((1, 1, 8)),
            "rewrite_bound_thinking": pick((False, False, True)),
        }
        return as_settings({"cache": usual | cache, "layers": layers, "gate": gate})

    def _table(self, folder):
        pick = self.random.choice
        like = pick(("claude-sonnet-4-6", "gpt-6.2-sol", "gpt-5.5", "gemini-4-carbon", "deepseek-flash"))
        changes = {"minimum_tokens": pick((512, 4096)), "lookback_positions": pick((5, 20))}
        tier = size(pick(self.simulators[0].requests).pieces)
        tiers = {0: card("2 0.25 2.5 4 8"), tier: card("4 0.5 5 8 12")}
        lines = [f'like = "{like}"', "[cache]", *(f"{key} = {value}" for key, value in changes.items())]
        for above, rates in tiers.items():
            lines += ["[[tiers]]", f"above_tokens = {above}"] if above else ["[rates]"]
            lines += [f"{name} = {float(rate)}" for name, rate in rates._asdict().items()]
        (folder / "other.toml").write_text("\n".join(lines))
        return Table("other", msgspec.structs.replace(rules_for(like), **changes), tiers), str(folder / "other.toml")
