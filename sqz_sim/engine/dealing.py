"""Deals threads into partitions, each with the shards that hold it and what only the whole input can tell of it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from sqz_sim.cache.earlier_pauses import EarlierPauses
from sqz_sim.core.collector import collector_paused
from sqz_sim.core.workers import Handle
from sqz_sim.engine.partition import Partition, replay_partition
from sqz_sim.engine.spec import Spec
from sqz_sim.engine.tables import Tables
from sqz_sim.pricing.tables import PriceTable
from sqz_sim.trace import Array, Ints, Mask, Table, Trace
from sqz_sim.trace.checksums import extended
from sqz_sim.trace.ipc import Parcel
from sqz_sim.trace.reconcile import amend


class ThreadFacts(NamedTuple):
    """All that a thread's figures depend on besides its own trace and the specs. All but the last are by request."""

    billed: Mask
    days: Array
    amendments: Table
    siblings: Table
    earlier_pauses: EarlierPauses


class Dealer(NamedTuple):
    """All that it takes to replay any of the threads. They and their requests are numbered as in the index."""

    shards: Sequence[Handle]
    thread_starts: Ints
    """By shard, as in the index."""
    lengths: Ints
    agents: Array
    facts: ThreadFacts

    def partitions(self, wanted: Mask, least_to_split: int, most_requests: int) -> Iterator[Mask]:
        """These threads, cut between shards: one run if they are few, or an even number of about the same size."""
        before = np.append(0, (self.lengths * wanted).cumsum())[self.thread_starts]
        requests, numbers = int(before[-1]), np.arange(len(wanted))
        count = 1 if requests < least_to_split else 2 * -(-requests // (2 * most_requests))
        firsts = self.thread_starts[before.searchsorted([requests * number // count for number in range(count)])]
        for first, end in pairwise([*firsts.tolist(), len(wanted)]):
            if wanted[first:end].any():
                yield wanted & (numbers >= first) & (numbers < end)

    def task(self, threads: Mask) -> tuple[list[Handle], list[Mask], Ints, ThreadFacts]:
        """The first arguments of `replay_dealt`."""
        in_shards = zip(self.shards, np.split(threads, self.thread_starts[1:-1]), strict=True)
        shards, wanted = zip(*((shard, own) for shard, own in in_shards if own.any()), strict=True)
        rows = self.requests_of(np.flatnonzero(threads))
        pauses = {windows: found[threads] for windows, found in self.facts.earlier_pauses.items()}
        return list(shards), list(wanted), rows, ThreadFacts._make([*(each[rows] for each in self.facts[:-1]), pauses])

    def requests_of(self, threads: Ints) -> Ints:
        lengths = self.lengths[threads]
        shifts = self.lengths.cumsum()[threads] - lengths.cumsum()
        rows: Ints = np.arange(lengths.sum()) + shifts.repeat(lengths)
        return rows

    def checksums(self, of_traces: Array) -> Array:
        """For each thread, of its trace and its facts together."""
        by_request, earlier_pauses = self.facts[:-1], self.facts.earlier_pauses
        tables = (each if isinstance(each, Table) else Table(values=each) for each in by_request)
        columns = (column for table in tables for column in table.columns.values())
        checksums = extended(of_traces, columns, np.append(0, self.lengths.cumsum()))
        for windows in sorted(earlier_pauses):
            checksums = extended(checksums, earlier_pauses[windows].T, np.arange(len(checksums) + 1))
        return checksums


def replay_dealt(
    shards: Sequence[Parcel],
    wanted: Sequence[Mask],
    rows: Ints,
    facts: ThreadFacts,
    recorded: PriceTable,
    specs: Sequence[Spec],
) -> Tables:
    """`wanted` has the partition's threads in each shard, and `rows` the numbers of its requests."""
    opened = ((shard.open(), own) for shard, own in zip(shards, wanted, strict=True))
    trace = Trace.concat([each if own.all() else each.only_threads(own) for each, own in opened])
    trace = amend(trace, facts.amendments)
    with collector_paused():
        partition = Partition(trace, facts.billed, facts.days, facts.earlier_pauses, facts.siblings)
        return replay_partition(partition, recorded, specs).renumbered(pl.Series(rows))
