"""Deals threads into partitions, each with the shards that hold it and what only the whole input can tell of it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from sqz_sim.cache.earlier_pauses import EarlierPauses
from sqz_sim.core.collector import collector_paused
from sqz_sim.engine.partition import Partition, replay_partition
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import Tables
from sqz_sim.pricing.tables import PriceTable
from sqz_sim.trace import Array, Ints, Mask, Table, Trace
from sqz_sim.trace.checksums import extended
from sqz_sim.trace.index import Index
from sqz_sim.trace.ipc import Parcel
from sqz_sim.trace.reconcile import amend


class ThreadFacts(NamedTuple):
    """All that a thread's figures depend on besides its own trace and the specs. All but the last are by request."""

    billed: Mask
    days: Array
    amendments: Table
    siblings: Table
    earlier_pauses: EarlierPauses

    def of(self, threads: Ints, index: Index) -> "ThreadFacts":
        rows = requests_of(threads, index)
        pauses = {windows: found[threads] for windows, found in self.earlier_pauses.items()}
        return ThreadFacts._make([*(each[rows] for each in self[:-1]), pauses])

    def checksums(self, of_traces: Array, index: Index) -> Array:
        """For each thread, of its trace and these facts together."""
        tables = (each if isinstance(each, Table) else Table(values=each) for each in self[:-1])
        columns = (column for table in tables for column in table.columns.values())
        checksums = extended(of_traces, columns, np.append(0, index.lengths.cumsum()))
        for windows in sorted(self.earlier_pauses):
            checksums = extended(checksums, self.earlier_pauses[windows].T, np.arange(len(checksums) + 1))
        return checksums


def partitions(wanted: Mask, index: Index, most_requests: int) -> Iterator[Ints]:
    """The numbers of these threads, cut between shards: one run, or an even number of about the same size."""
    before = np.append(0, (index.lengths * wanted).cumsum())[index.thread_starts]
    requests = int(before[-1])
    count = 1 if requests < most_requests / 2 else 2 * -(-requests // (2 * most_requests))
    firsts = index.thread_starts[before.searchsorted([requests * number // count for number in range(count)])]
    for first, end in pairwise([*firsts.tolist(), len(wanted)]):
        if wanted[first:end].any():
            yield first + np.flatnonzero(wanted[first:end])


def in_shards(threads: Ints, index: Index) -> dict[int, Mask]:
    """By the number of each shard that holds any of these threads, which of its own they are."""
    wanted = np.zeros(index.thread_starts[-1], bool)
    wanted[threads] = True
    return {shard: own for shard, own in enumerate(np.split(wanted, index.thread_starts[1:-1])) if own.any()}


def requests_of(threads: Ints, index: Index) -> Ints:
    lengths = index.lengths[threads]
    shifts = index.lengths.cumsum()[threads] - lengths.cumsum()
    rows: Ints = np.arange(lengths.sum()) + shifts.repeat(lengths)
    return rows


def replay_dealt(
    shards: Sequence[Parcel], wanted: Sequence[Mask], facts: ThreadFacts, recorded: PriceTable, specs: Sequence[Spec]
) -> Tables:
    """Requests are numbered from the partition's start."""
    opened = ((shard.open(), own) for shard, own in zip(shards, wanted, strict=True))
    trace = Trace.concat([each if own.all() else each.only_threads(own) for each, own in opened])
    trace = amend(trace, facts.amendments)
    with collector_paused():
        partition = Partition(trace, facts.billed, facts.days, facts.earlier_pauses, facts.siblings)
        return replay_partition(partition, recorded, specs)


def together(replayed: Sequence[tuple[Ints, Tables]], index: Index) -> Tables:
    """The tables of partitions, each with its threads, as if they had been one."""
    numbers = cs.by_name("request", "slice", "thread", require_all=False)

    def renumbered(threads: Ints, tables: Tables) -> Tables:
        rows = pl.lit(pl.Series(requests_of(threads, index)))
        columns = (cs.expand_selector(table, numbers) for table in tables)
        gathered = ({name: rows.gather(pl.col(name)) for name in names} for names in columns)
        return Tables(*(table.with_columns(**own) for table, own in zip(tables, gathered, strict=True)))

    tables = Tables.concat([renumbered(*each) for each in replayed])
    if (np.diff(np.concatenate([threads for threads, _ in replayed])) > 0).all():
        return tables
    keys = cs.by_name("request", "slice", require_all=False)
    return Tables(*(each.sort(keys, maintain_order=True) if each.select(keys).width else each for each in tables))
