"""Brings the tables of an earlier run up to date, by replaying only the threads for which anything has changed.

Most rows belong to one thread, and are kept or dropped with it. The rest are sums over threads. So a changed thread is
also replayed as it was, and that is taken off them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from sqz_sim.cache.policies import Policy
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


def can_keep(specs: Sequence[Spec]) -> bool:
    """Users' own code and files may change unseen, and the largest changes are no sum."""
    is_own = any(isinstance(spec.cache, Policy) or spec.largest_changes for spec in specs)
    return not is_own and all(map(is_self_contained, {spec.settings for spec in specs}))


def kept_tables(
    remembered: Remembered,
    index: Index,
    replay: Replay,
    specs: Sequence[Spec],
    dealer: Dealer,
    wanted: Mask,
    agent: str | None,
) -> Tables:
    """The tables of the `wanted` threads, which may be one `agent`'s. One set is kept for each question."""
    assert remembered.threads is not None
    memory, key = remembered.memory, key_of("tables", remembered.paths, index.filters, agent, _question(specs))
    now = _Run(dealer, _by_file(dealer.checksums(remembered.threads), index) * wanted, index.models)
    before: _Run | None = memory.get(key_of(key))
    tables = before and _updated(before, now, replay, specs, lambda: memory.get(key, _version(before)))
    if not (before and tables) or max(now.share_beyond(before), before.share_beyond(now)) > UNSAVED_SHARE:
        tables = tables or together(list(replay(specs, dealer, wanted)))
        memory.put(key, tables, _version(now))
        memory.put(key_of(key), now)
        memory.trim()
    return tables


def _version(run: _Run) -> str:
    return key_of(run.checksums.tolist(), run.dealer.lengths.tolist())


def _by_file(checksums: Array, index: Index) -> Array:
    """The threads of one file are replayed together, since a side call goes by what is known of the others."""
    _, file = np.unique(index.threads["path"], return_inverse=True)
    of_files = np.zeros(len(checksums), np.uint64)
    np.add.at(of_files, file, checksums)
    combined: Array = checksums + 2 * of_files[file]
    return combined


def _updated(
    before: _Run, now: _Run, replay: Replay, specs: Sequence[Spec], recall: Callable[[], Tables | None]
) -> Tables | None:
    """None if it is quicker to replay everything, or if the tables would not be exactly those of a first run."""
    gone, new, lengths = before.beyond(now), now.beyond(before), before.dealer.lengths
    stay = np.flatnonzero((before.checksums != 0) & ~gone)
    if lengths[gone].sum() >= lengths[stay].sum() or not before.models <= now.models:
        return None
    added = replay(specs, now.dealer, new)
    removed = replay([replace(spec, by_slice=False, drawn=False, charged="") for spec in specs], before.dealer, gone)
    if (kept := recall()) is None:
        return None
    order = now.checksums.argsort()
    places = order[now.checksums.searchsorted(before.checksums[stay], sorter=order)]
    numbers = pl.repeat(None, len(before.dealer.facts.billed), dtype=pl.Int64, eager=True)
    kept = kept.renumbered(numbers.scatter(before.dealer.requests_of(stay), now.dealer.requests_of(places)))
    plus, minus = list(added), list(removed)
    tables = together([kept, *plus, *map(_negative, minus)])
    # A sentence may have held only for a thread that is gone, and one that was not drawn may now be among the dearest.
    is_drawn = not tables.splits.width or drawn_requests(tables).is_in(tables.splits["request"].implode()).all()
    return tables if is_drawn and _sentences(minus) <= _sentences(plus) else None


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
