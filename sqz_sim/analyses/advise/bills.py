"""Each thread's bill under any settings, worked out once."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from sqz_sim.analyses.advise.trials import ThreadFacts, Trial, price_trials
from sqz_sim.core.settings import Settings
from sqz_sim.core.workers import Held, Workers
from sqz_sim.engine.run import map_partitions
from sqz_sim.engine.tally import Tally
from sqz_sim.layers.sections import enabled_layers
from sqz_sim.pricing.tables import PriceTable
from sqz_sim.trace import Ints
from sqz_sim.trace.index import Index


class Bills:
    """Threads do not affect one another, so main threads' bills and the others' are kept apart and mixed freely."""

    def __init__(self, parts: Sequence[Held], index: Index, table: PriceTable, workers: Workers) -> None:
        self._parts, self._index, self._table, self._workers = parts, index, table, workers
        self._costs: dict[Hashable, Ints] = {}
        self.threads: list[ThreadFacts] = []
        self.counted = Tally()
        """What the first pass counted in the logs."""
        self.tried = Tally()
        """What every pass found of the layers that it tried."""

    def of(self, settings: Settings) -> Ints:
        self.prepare([settings])
        main, others = (self._costs[key] for key in _keys(settings))
        return np.where([thread.main for thread in self.threads], main, others)

    def prepare(self, candidates: Iterable[Settings]) -> None:
        """Price all of these that are new in one pass."""
        new: dict[Hashable, Settings] = {}
        for settings in candidates:
            new |= {key: settings for key in _keys(settings) if key not in self._costs and key not in new}
        if not new:
            return
        trials = [Trial(settings, enabled_layers(settings)) for settings in dict.fromkeys(new.values())]
        asked = (self._table, trials)
        priced = list(map_partitions(price_trials, asked, self._parts, self._index, [self._table], self._workers))
        for part in priced:
            self.tried.absorb(part.tally)
        if not self.threads:
            for part in priced:
                self.threads += part.threads
                self.counted.absorb(part.tally)
        for trial, costs in zip(trials, np.hstack([part.costs for part in priced]), strict=True):
            self._costs |= dict.fromkeys(_keys(trial.settings), costs)


def _keys(settings: Settings) -> tuple[Hashable, Hashable]:
    """What main threads' bills depend on, and what the others' do."""
    cache = settings.cache
    main, others = replace(cache, subagent_mode=None), replace(cache, mode="as-recorded", keep_alive_minutes=0)
    return replace(settings, cache=main), replace(settings, cache=others)
