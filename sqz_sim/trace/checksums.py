"""A checksum for each thread, which is the same wherever the thread stands in a trace."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from xxhash import xxh3_64_intdigest

from sqz_sim.trace.schema import TABLES, columns
from sqz_sim.trace.table import Array, Ints
from sqz_sim.trace.trace import Trace


def thread_checksums(trace: Trace) -> Array:
    each_alone = np.arange(len(trace.threads) + 1)
    starts = {table: trace.starts(table) for table in TABLES if "thread" in columns(table)} | {"threads": each_alone}
    checksums = np.zeros(len(trace.threads), np.uint64)
    for table, own_starts in starts.items():
        rows = trace.table(table).columns
        from_thread_start = (
            rows[name] - starts[column.row_of].astype(np.int32).take(rows["thread"]) if column.row_of else rows[name]
            for name, column in columns(table).items()
        )
        checksums = extended(checksums, from_thread_start, own_starts)
    return checksums


def extended(checksums: Array, more: Iterable[Array], starts: Ints) -> Array:
    """Each checksum, with its run of rows in these columns taken in."""
    records = np.rec.fromarrays(list(more))
    data, runs = records.view(np.uint8, np.ndarray).data, pairwise((starts * records.itemsize).tolist())
    seeded = zip(checksums.tolist(), runs, strict=True)
    return np.array([xxh3_64_intdigest(data[start:end], seed) for seed, (start, end) in seeded], np.uint64)
