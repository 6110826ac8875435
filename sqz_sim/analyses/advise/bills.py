"""Each thread's bill under any settings, worked out once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
import polars as pl
from msgspec.structs import replace

from sqz_sim.core.settings import Settings
from sqz_sim.engine.driver import Driver
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import Tables
from sqz_sim.layers.sections import enabled_layers
from sqz_sim.trace import Ints


class Bills:
    """Threads do not affect one another, so main threads' bills and the others' are kept apart and mixed freely."""

    def __init__(self, driver: Driver, first: Iterable[Settings]) -> None:
        self._driver = driver
        self._costs: dict[Hashable, Ints] = {}
        self.unavailable: set[str] = set()
        """The layers tried that could work at no request."""
        self.assumptions: dict[str, set[str]] = defaultdict(set)
        tables = self._replay(self._new(first))
        self.slices = tables.slices
        # Without usage, times and a price, a log cannot show what a change would have saved.
        judged = pl.col("complete_requests").sum() > 0
        facts = pl.col("session_key", "agent", "subagent", "cached").first()
        self.threads = tables.by(["thread"], facts, pl.col("start_ms").min(), judged.alias("judged"))

    def of(self, settings: Settings) -> Ints:
        self.prepare([settings])
        main, others = (self._costs[key] for key in _keys(settings))
        return np.where(self.threads["subagent"].to_numpy(), others, main)

    def prepare(self, candidates: Iterable[Settings]) -> None:
        """Price all of these that are new in one pass."""
        if new := self._new(candidates):
            self._replay(new)

    def _new(self, candidates: Iterable[Settings]) -> list[Settings]:
        new: dict[Hashable, Settings] = {}
        for settings in candidates:
            new |= {key: settings for key in _keys(settings) if key not in self._costs and key not in new}
        return list(dict.fromkeys(new.values()))

    def _replay(self, trials: list[Settings]) -> Tables:
        prices = self._driver.recorded
        specs = [
            Spec(prices=prices, cache=each.cache.mode, layers=tuple(enabled_layers(each)), settings=each, by_slice=True)
            for each in trials
        ]
        tables = self._driver.run(specs)
        costs = tables.by(["thread"], scenarios={str(number): number for number in range(len(trials))})
        for number, settings in enumerate(trials):
            self._costs |= dict.fromkeys(_keys(settings), costs[str(number)].cast(pl.Int64).to_numpy())
        for (_, name), (unavailable, _, assumptions) in tables.layer_facts().items():
            self.assumptions[name].update(assumptions)
            self.unavailable |= {name} if unavailable == tables.slices["requests"].sum() else set()
        return tables


def _keys(settings: Settings) -> tuple[Hashable, Hashable]:
    """What main threads' bills depend on, and what the others' do."""
    cache = settings.cache
    main, others = replace(cache, subagent_mode=None), replace(cache, mode="as-recorded", keep_alive_minutes=0)
    return replace(settings, cache=main), replace(settings, cache=others)
