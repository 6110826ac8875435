"""A whole replay: index all requests, replay the partitions, and sum them up."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from sqz_sim.cache.habits import Habits, habits_before
from sqz_sim.core.collector import collector_paused
from sqz_sim.core.workers import Held, Workers
from sqz_sim.engine.job import Job
from sqz_sim.engine.partition import replay_partition
from sqz_sim.engine.result import Result
from sqz_sim.engine.summary import summarise
from sqz_sim.engine.tally import Tally
from sqz_sim.pricing.tables import PriceTable
from sqz_sim.trace import Mask, Table, Trace
from sqz_sim.trace.index import Index
from sqz_sim.trace.ipc import Parcel, joined
from sqz_sim.trace.reconcile import amend

A = TypeVar("A")
T = TypeVar("T")

# Large enough to spread numpy's cost per call, small enough for a scenario's arrays to stay in the CPU's cache.
PARTITION_REQUESTS = 20_000


def run(parts: Sequence[Held], index: Index, job: Job, workers: Workers) -> Result:
    if job.by == "day":
        workers.require_same("is in another time zone, so its days differ. Start it with the same TZ.", _time_zone)
    total = Tally()
    for tally in map_partitions(replay_partition, job, parts, index, job.tables, workers):
        total.absorb(tally)
    return summarise(total, index, job)


def map_partitions(
    function: Callable[[Trace, Mask, Habits, A], T],
    argument: A,
    parts: Sequence[Held],
    index: Index,
    tables: Sequence[PriceTable],
    workers: Workers,
) -> Iterator[T]:
    """Calls `function` on each partition's threads that have anything billed, in order."""
    rules = {table.rules_of(*served) for table in tables for served in index.models}
    habits = habits_before(index, {(each.short_s, each.long_s) for each in rules if each.breakpoints})
    parts, tasks = workers.reach(parts), []
    for first, end in _partitions(index):
        requests = slice(index.request_starts[first], index.request_starts[end])
        billed = index.billed[requests]
        threads = slice(index.thread_starts[first], index.thread_starts[end])
        if billed.any():
            own_habits = {windows: found[threads] for windows, found in habits.items()}
            tasks.append((function, argument, parts[first:end], billed, index.amendments[requests], own_habits))
    return workers.map("Replaying", _on_parts, tasks)


def _time_zone() -> tuple[int, int]:
    return time.timezone, time.altzone


def _partitions(index: Index) -> Iterator[tuple[int, int]]:
    starts = index.request_starts
    count = 1 if starts[-1] < PARTITION_REQUESTS / 2 else 2 * -(-starts[-1] // (2 * PARTITION_REQUESTS))
    edges = sorted(
        {0, *starts.searchsorted([starts[-1] * part // count for part in range(count)]).tolist(), len(starts) - 1}
    )
    return pairwise(edges)


def _on_parts(
    function: Callable[[Trace, Mask, Habits, A], T],
    argument: A,
    parts: Sequence[Parcel],
    billed: Mask,
    amendments: Table,
    habits: Habits,
) -> T:
    trace = amend(joined(parts), amendments)
    wanted = np.logical_or.reduceat(billed, trace.thread_starts[:-1])
    if not wanted.all():
        billed, trace = billed[wanted[trace.requests["thread"]]], trace.only_threads(wanted)
        habits = {windows: found[wanted] for windows, found in habits.items()}
    with collector_paused():
        return function(trace, billed, habits, argument)
