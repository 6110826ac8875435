"""Brings the tables of an earlier run up to date, by replaying only the threads for which anything has changed.

Most rows belong to one thread, and are kept or dropped with it. The rest are sums over threads. So a changed thread is
also replayed as it was, and that is taken off them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from sqz_sim.cache.policies import Policy
from sqz_sim.core.workers import Workers
from sqz_sim.engine.config_files import is_self_contained
from sqz_sim.engine.dealing import Dealer
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import Tables, drawn_requests, together
from sqz_sim.layers.base import Layer
from sqz_sim.layers.sections import described
from sqz_sim.pricing.tables import RECORDED, PriceTable
from sqz_sim.store.memory import Remembered, key_of
from sqz_sim.trace import Array, Mask
from sqz_sim.trace.index import Index

UNSAVED_SHARE = 0.02
"""Of the requests. Replaying up to so many again on the next run takes less time than saving all the tables."""

Replay = Callable[[Sequence[Spec], Dealer, Mask], Iterator[Tables]]
"""Starts to replay those threads, and gives each partition's tables."""


class _Run(NamedTuple):
    dealer: Dealer
    checksums: Array
    """For each thread, of all that its figures depend on, or 0 if it is not replayed."""
    models: set[tuple[str, str]]

    def beyond(self, other: "_Run") -> Mask:
        """The threads that the other run does not have as they are here."""
        return ~np.isin(self.checksums, np.append(other.checksums, np.uint64(0)))

    def share_beyond(self, other: "_Run") -> float:
        return float(np.average(self.beyond(other), weights=self.dealer.lengths))

    def version(self) -> str:
        return key_of(self.checksums.tolist(), self.dealer.lengths.tolist())


def can_keep(specs: Sequence[Spec]) -> bool:
    """Users' own code and files may change unseen, and the largest changes are no sum."""
    is_own = any(isinstance(spec.cache, Policy) or spec.largest_changes for spec in specs)
    return not is_own and all(map(is_self_contained, {spec.settings for spec in specs}))


class KeptTables:
    """One set is kept for each question about the same paths."""

    def __init__(self, remembered: Remembered, index: Index, specs: Sequence[Spec], agent: str | None) -> None:
        self._memory, self._of_traces, self._index, self._specs = remembered.memory, remembered.threads, index, specs
        self._key = key_of("tables", remembered.paths, index.filters, agent, _question(specs))

    def of(self, dealer: Dealer, wanted: Mask, replay: Replay, workers: Workers) -> Tables:
        assert self._of_traces is not None
        now = _Run(dealer, _by_file(dealer.checksums(self._of_traces), self._index) * wanted, self._index.models)
        before: _Run | None = self._memory.get(key_of(self._key))
        tables = before and self._updated(before, now, replay)
        if not (before and tables) or max(now.share_beyond(before), before.share_beyond(now)) > UNSAVED_SHARE:
            tables = tables or together(list(replay(self._specs, dealer, wanted)))
            workers.meanwhile(partial(self._save, now, Tables(*map(pl.DataFrame.clone, tables))))
        return tables

    def _save(self, run: _Run, tables: Tables) -> None:
        self._memory.put(self._key, tables, run.version())
        self._memory.put(key_of(self._key), run)
        self._memory.trim()

    def _updated(self, before: _Run, now: _Run, replay: Replay) -> Tables | None:
        """None if it is quicker to replay everything, or if the tables would not be exactly those of a first run."""
        gone, lengths = before.beyond(now), before.dealer.lengths
        stay = np.flatnonzero((before.checksums != 0) & ~gone)
        if lengths[gone].sum() >= lengths[stay].sum() or not before.models <= now.models:
            return None
        added = replay(self._specs, now.dealer, now.beyond(before))
        for_sums = [replace(spec, by_slice=False, drawn=False, charged="") for spec in self._specs]
        removed = replay(for_sums, before.dealer, gone)
        if (kept := self._memory.get(self._key, before.version())) is None:
            return None
        order = now.checksums.argsort()
        places = order[now.checksums.searchsorted(before.checksums[stay], sorter=order)]
        numbers = pl.repeat(None, len(before.dealer.facts.billed), dtype=pl.Int64, eager=True)
        kept = kept.renumbered(numbers.scatter(before.dealer.requests_of(stay), now.dealer.requests_of(places)))
        plus, minus = list(added), list(removed)
        tables = together([kept, *plus, *map(_negative, minus)])
        # A sentence may have held only for a thread that is gone, and one that was not drawn may now be a dearest.
        is_drawn = not tables.splits.width or drawn_requests(tables).is_in(tables.splits["request"].implode()).all()
        return tables if is_drawn and _sentences(minus) <= _sentences(plus) else None


def _by_file(checksums: Array, index: Index) -> Array:
    """The threads of one file are replayed together, since a side call goes by what is known of the others."""
    _, file = np.unique(index.threads["path"], return_inverse=True)
    of_files = np.zeros(len(checksums), np.uint64)
    np.add.at(of_files, file, checksums)
    combined: Array = checksums + 2 * of_files[file]
    return combined


def _negative(tables: Tables) -> Tables:
    negative = (cs.integer() - cs.by_name("scenario", "item", require_all=False)).as_expr() * -1
    sums = {name: getattr(tables, name).with_columns(negative) for name in ("items", "new_content", "layers")}
    return Tables(slices=pl.DataFrame(), bills=pl.DataFrame(), **sums)


def _sentences(parts: Sequence[Tables]) -> set[tuple[int, str, str]]:
    rows = (row for tables in parts for row in tables.layers.rows())
    return {(scenario, layer, each) for scenario, layer, _, reasons, assumed in rows for each in reasons + assumed}


def _question(specs: Sequence[Spec]) -> list[object]:
    """Hundreds of specs share a few settings, layers and price tables. The recorded one follows from the logs."""
    shared = {id(each): each for spec in specs for each in (spec.settings, spec.prices, *spec.layers)}
    keys = {at: key_of(described(each) if isinstance(each, Layer) else each) for at, each in shared.items()}
    keys |= {at: RECORDED for at, each in shared.items() if isinstance(each, PriceTable) and each.name == RECORDED}

    def stable(value: object) -> object:
        return list(map(stable, value)) if isinstance(value, tuple) else keys.get(id(value), value)

    return [[stable(value) for value in vars(spec).values()] for spec in specs]
