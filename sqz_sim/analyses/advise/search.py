"""Takes the knobs in turn. Each is judged on top of the changes already taken, so their savings add up."""

from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from sqz_sim.analyses.advise import options
from sqz_sim.analyses.advise.agent_settings import agent_settings
from sqz_sim.analyses.advise.bills import Bills
from sqz_sim.analyses.advise.halves import Halves
from sqz_sim.analyses.advise.options import Keys, Knob, Option
from sqz_sim.analyses.advise.result import PassedOver, Reason, Suggestion
from sqz_sim.cache.keep_alive import MARGIN_S
from sqz_sim.core.settings import Settings
from sqz_sim.engine.config import with_values
from sqz_sim.trace import Ints

MIN_SHARE = 0.005
"""A smaller part of the bill is not worth a change."""

_PINGS = (
    f"The agent stays open and pings {MARGIN_S} seconds before each expiry, after its last request too. "
    "Every ping is a read that renews the cache."
)
_PAUSES = "Pauses stay as they were, and the provider keeps the cache for the whole window."
_NO_CACHE_SEEN = "Threads that recorded no cache use could have had it. Check that your provider or gateway caches."


def cache_candidates(today: Settings) -> list[Settings]:
    """Enough for every bill that the cache's knobs can ask for."""
    return [
        with_values(today, {"cache.mode": mode, "cache.subagent_mode": mode, "cache.keep_alive_minutes": minutes})
        for mode in ("as-recorded", "off", "short", "long", "auto")
        for minutes in (0, *options.KEEP_ALIVE_MINUTES)
    ]


class Search:
    def __init__(self, bills: Bills, halves: Halves, today: Settings) -> None:
        self._bills, self._halves = bills, halves
        self.settings = today
        self.taken: Keys = {}
        self.changes: list[Suggestion] = []
        self.lossy: list[Suggestion] = []
        self.passed_over: list[PassedOver] = []

    def run(self) -> None:
        for knob in options.window_knobs(subagents=self._bills.threads["subagent"].any()):
            self._take(knob)
        for knob in options.policy_knobs(self.settings):
            self._take(knob)
        self._take(options.keep_alive_knob(self.settings.cache.mode))

        layers = self._shortlist(options.layer_knobs(self.settings, lossless=True))
        self._bills.prepare(accumulate((knob.options[0].keys for knob in layers), with_values, initial=self.settings))
        for knob in layers:
            self._take(knob)

        judged = map(self._judge, self._shortlist(options.layer_knobs(self.settings, lossless=False)))
        self.lossy = sorted(filter(None, judged), key=lambda found: -found.saving.usd)

    def _saved(self, option: Option) -> Ints:
        return self._bills.of(self.settings) - self._bills.of(with_values(self.settings, option.keys))

    def _earlier_share(self, option: Option) -> float:
        return self._halves.earlier.share(self._saved(option))

    def _shortlist(self, knobs: Sequence[Knob]) -> list[Knob]:
        """Each knob with only its best option, the most promising first."""
        self._bills.prepare(with_values(self.settings, option.keys) for knob in knobs for option in knob.options)
        best = [Knob(knob.name, [max(knob.options, key=self._earlier_share)]) for knob in knobs]
        best.sort(key=lambda knob: -self._earlier_share(knob.options[0]))
        return [knob for knob in best if self._is_large(knob.name, self._saved(knob.options[0]))]

    def _take(self, knob: Knob) -> None:
        if found := self._judge(knob):
            self.changes.append(found)
            self.taken |= found.settings
            self.settings = with_values(self.settings, found.settings)

    def _judge(self, knob: Knob) -> Suggestion | None:
        """The earlier threads alone pick the option. The later ones can only turn it down."""
        option = max(knob.options, key=self._earlier_share)
        saved = self._saved(option)
        if not self._is_large(knob.name, saved):
            return None
        saving = self._halves.estimate(saved)
        if saving.low_share <= 0:
            self._pass_over(knob.name, "within the noise", saved)
            return None
        return Suggestion(
            name=knob.name,
            title=option.title + " instead" * bool(option.keys.keys() & self.taken.keys()),
            settings=option.keys,
            saving=saving,
            assumptions=self._assumptions(knob.name, saved),
            agent_settings=agent_settings(option.keys, self._gaining_agents(saved)),
        )

    def _is_large(self, name: str, saved: Ints) -> bool:
        least = min(half.share(saved) for half in (self._halves.earlier, self._halves.later))
        if name in self._bills.unavailable:
            self._pass_over(name, "unavailable", saved)
        elif least < MIN_SHARE:
            self._pass_over(name, "too small" if least > 0 else "no saving", saved)
        return least >= MIN_SHARE

    def _pass_over(self, name: str, reason: Reason, saved: Ints) -> None:
        earlier, later = self._halves.earlier.share(saved), self._halves.later.share(saved)
        self.passed_over.append(PassedOver(name=name, reason=reason, earlier_share=earlier, later_share=later))

    def _gaining_agents(self, saved: Ints) -> list[str]:
        gains = self._halves.later.threads(saved).group_by("agent").agg(pl.col("saved").sum())
        return sorted(gains.filter(pl.col("saved") > 0)["agent"])

    def _assumptions(self, name: str, saved: Ints) -> list[str]:
        if name in self.settings.layers:
            return sorted(self._bills.assumptions[name]) or ["The agent acts the same with the layer on."]
        uncached = self._halves.later.threads(saved).filter(pl.col("saved") != 0, cached=False)
        return [_PINGS if name == "keep-alive" else _PAUSES, *[_NO_CACHE_SEEN] * bool(len(uncached))]
